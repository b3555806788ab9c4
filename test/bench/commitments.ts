// Three clusters that share commitments, beside one cluster with all their pods, and beside the same ignoring them.
// With `--cases N` it plans N small random cases instead, and compares each with the best plan there is.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { parseCommitments } from "../../cli/commitments/file.ts";
import { readFiles } from "../../cli/manifests/files.ts";
import { parseManifests } from "../../cli/manifests/manifests.ts";
import { catalogRows } from "../../cli/catalog/choose.ts";
import { pricedCatalog } from "../../cli/plan/pools.ts";
import { invoiceByHour } from "../../cli/replay/commitments.ts";
import { dayFrom } from "../../cli/replay/day.ts";
import { demandInFile } from "../../cli/replay/demand.ts";
import { framedTable } from "../../cli/terminal.ts";
import { playDay } from "../../sandbox/replay/play.ts";
import { recordPods } from "../../sandbox/replay/records.ts";
import { runDemand } from "../../sandbox/replay/workloads.ts";
import { Random } from "../../sandbox/simulate/random.ts";
import { reservedShareOf } from "../../shared/commitments/commitment.ts";
import { sumOf } from "../../shared/util/figures.ts";
import { planAndOptimum } from "./commitment-cases.ts";
import { DAY_CLUSTER, DAY_KINDS, generatedDay } from "./day-kinds.ts";

const text = { type: "string" } as const;
const OPTIONS = {
  days: text,
  skus: text,
  prices: text,
  cases: text,
  /** The one day whose workloads are dealt to the three clusters. By default each cluster plays a day of its own. */
  split: text,
  hours: { ...text, default: "24" },
  seed: { ...text, default: "1" },
};

/** Shares of the average bill at list prices. Neither size is the cheapest of its kind. */
const RESERVED = [
  { size: "Standard_E32s_v5", share: 0.2, flexible: true },
  { size: "Standard_D16s_v5", share: 0.2 },
];
const PLAN = { share: 0.2, discount: 0.3 };
const TARGET = { used: 0.97, overOneCluster: 0.05 };

export async function run(args) {
  const { values } = parseArgs({ args, options: OPTIONS });
  if (values.cases) return comparePlans(Number(values.cases));
  const [seed, lengthS] = [Number(values.seed), Number(values.hours) * 3600];
  const [rows, { manifests, demands }] = [await catalogRows(values), await daysOf(values, seed)];
  const catalog = pricedCatalog(rows, []);

  async function play(name, clusters, commitments?) {
    console.error(`Playing ${name}`);
    const [first, ...others] = clusters.map((demand) => dayFrom(manifests, demand, rows, seed));
    const ofOthers = [];
    const played = await playDay({ ...first, lengthS, commitments }, (world, atS) => {
      for (const [at, day] of atS === 0 ? others.entries() : []) {
        const cluster = world.addCluster({ name: `other-${at}`, nodeClasses: [], objects: day.objects });
        const view = Object.create(world, { cluster: { value: cluster } });
        ofOthers.push(recordPods(view, runDemand(view, day.demand, day.templates)));
      }
    });
    if (played.problems.length > 0) console.error(played.problems.join("\n"));
    return { name, ...played, evictions: [played.pods, ...ofOthers].flat().filter(({ evicted }) => evicted).length };
  }

  const ignoring = await play("Three clusters that ignore them", demands);
  const perHour = ignoring.bill / (lengthS / 3600);
  const priceOf = (size) => catalog.sizes.find(({ name }) => name === size).prices["on-demand"];
  const reservations = RESERVED.map(({ share, ...rest }) => ({
    ...rest,
    location: catalog.location,
    quantity: Math.max(1, Math.round((share * perHour) / priceOf(rest.size))),
  }));
  const savingsPlans = [{ dollarsPerHour: PLAN.share * perHour * (1 - PLAN.discount), discount: PLAN.discount }];
  const commitments = parseCommitments({ name: "bench", text: JSON.stringify({ reservations, savingsPlans }) });
  const prepaid = commitments.map((each) =>
    each.size ? each.quantity * priceOf(each.size) * reservedShareOf(each) : each.quantity,
  );

  const all = demands.flat().sort((a, b) => a.atS - b.atS);
  const runs = [
    await play("Three clusters that share them", demands, commitments),
    await play("One cluster with all the pods", [all], commitments),
    ignoring,
    await play("One cluster that ignores them", [all]),
  ].map((played) => {
    const hours = invoiceByHour(played.machines, commitments, catalog, lengthS);
    const used = hours.map(
      (hour) =>
        sumOf([...prepaid.entries()], ([at, cost]) => cost * hour.used.get(commitments[at].name)) /
        sumOf(prepaid, Number),
    );
    const uncovered = sumOf(hours, (hour) => hour.uncovered);
    const invoice = uncovered + (sumOf(prepaid, Number) * lengthS) / 3600;
    return { ...played, uncovered, invoice, used: sumOf(used, Number) / used.length, least: Math.min(...used) };
  });

  const percent = (share) => `${(100 * share).toFixed(1)}%`;
  const head = ["", "Invoice $", "Uncovered $", "Used", "In the worst hour", "Machines", "Evictions"];
  const lines = runs.map(({ name, invoice, uncovered, used, least, machines, evictions }) => [
    name,
    invoice.toFixed(2),
    uncovered.toFixed(2),
    percent(used),
    percent(least),
    machines.length,
    evictions,
  ]);
  const [shared, one, ignored] = runs;
  const over = shared.invoice / one.invoice - 1;
  console.log(commitments.map(({ name, quantity }) => `${name}: ${Number(quantity.toFixed(2))}`).join(", "));
  console.log(framedTable(head, lines, 1));
  console.log(
    `Over one cluster: ${percent(over)}. Saved against ignoring them: ${percent(1 - shared.invoice / ignored.invoice)}.`,
  );
  if (shared.used < TARGET.used || over > TARGET.overOneCluster) process.exitCode = 1;
}

async function daysOf({ days: dir, split }, seed) {
  const files = dir
    ? await readFiles([join(dir, "cluster.yaml")])
    : DAY_CLUSTER.map((each) => ({ name: "cluster", text: JSON.stringify(each) }));
  const names = dir ? readdirSync(dir).flatMap((name) => /^(.*)\.csv$/.exec(name)?.[1] ?? []) : Object.keys(DAY_KINDS);
  const rowsOf = async (name) =>
    (dir ? (await demandInFile(join(dir, `${name}.csv`))).rows : generatedDay(name, new Random(seed))).map((row) => ({
      ...row,
      workload: `${name}-${row.workload}`,
    }));
  const days = await Promise.all((split ? [split] : names).map(rowsOf));
  const workloads = [...new Set(days[0].map(({ workload }) => workload))];
  const dealt = Map.groupBy(days[0], ({ workload }) => workloads.indexOf(workload) % 3);
  return { manifests: parseManifests(files, []), demands: split ? [...dealt.values()] : days };
}

async function comparePlans(count) {
  const gaps = [];
  for (let seed = 1; seed <= count; seed++) {
    const { result, optimum } = await planAndOptimum(seed);
    gaps.push((result.uncoveredPerHour - optimum) / result.pricePerHour);
  }
  const [mean, worst] = [sumOf(gaps, Number) / count, Math.max(...gaps)].map((gap) => `${(100 * gap).toFixed(2)}%`);
  console.log(`${gaps.filter((gap) => gap < 0.0005).length} of ${count} plans are the best there is.`);
  console.log(
    `Uncovered beyond the best, as a share of the plan's list price: ${mean} on average, and ${worst} at most.`,
  );
  if (gaps.some((gap) => gap < -0.0005)) process.exitCode = 1;
}
