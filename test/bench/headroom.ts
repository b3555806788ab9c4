// Headroom that sizes itself, beside none and beside fixed percentages, on a generated day or a given one.
import { parseArgs } from "node:util";
import { readFiles } from "../../cli/manifests/files.ts";
import { parseManifests } from "../../cli/manifests/manifests.ts";
import { catalogRows } from "../../cli/catalog/choose.ts";
import { dayFrom } from "../../cli/replay/day.ts";
import { demandInFile } from "../../cli/replay/demand.ts";
import { COLD_START_S, LONG_WAIT_S } from "../../cli/replay/result.ts";
import { framedTable } from "../../cli/terminal.ts";
import { playDay } from "../../sandbox/replay/play.ts";
import { buffer } from "../../sandbox/simulate/builders.ts";
import { Random } from "../../sandbox/simulate/random.ts";
import { ANNOTATION } from "../../shared/api/names.ts";
import { isMovable, sizeInCpus } from "../../shared/model/workloads/pods.ts";
import { sumOf } from "../../shared/util/figures.ts";
import { DAY_CLUSTER, generatedDay } from "./day-kinds.ts";

const text = { type: "string" } as const;
const OPTIONS = {
  cluster: text,
  demand: text,
  skus: text,
  prices: text,
  kind: { ...text, default: "web" },
  hours: { ...text, default: "24" },
  every: { ...text, default: "1" },
  seed: { ...text, default: "1" },
  ways: { ...text, default: "none,learnt:0.3:8,mean:4,mean:8,largest:4,largest:8" },
};
const HEAD = ["Headroom", "Bill $", "More", `Waited over ${LONG_WAIT_S} s`, "Evictions", "Machines", "CPU s"];

/** Each changes the day, and may give what to do after each of its minutes. */
const WAYS = {
  none: () => undefined,
  learnt(day, waits, budget) {
    const annotations = { [ANNOTATION.headroomWaits]: `${waits}%`, [ANNOTATION.headroomBudget]: `${budget}%` };
    day.objects = day.objects.map((each) =>
      each.kind === "NodePool" ? { ...each, metadata: { ...each.metadata, annotations } } : each,
    );
  },
  mean(day, percent) {
    const first = day.demand.filter(({ atS }) => atS === 0);
    const meanOf = (name) => sumOf(first, (row) => row[name] * row.replicas) / sumOf(first, (row) => row.replicas);
    return fixed(day, percent, { cpuMilli: meanOf("cpuMilli"), memoryMiB: meanOf("memoryMiB") });
  },
  largest: (day, percent) =>
    fixed(
      day,
      percent,
      day.demand.reduce((a, b) => (sizeOf(b) > sizeOf(a) ? b : a)),
    ),
};

const sizeOf = ({ cpuMilli, memoryMiB }) => cpuMilli / 1000 + memoryMiB / 4096;

/** A buffer of such pods, kept at a percentage of all that the real pods request. */
function fixed(day, percent, pod) {
  day.objects.push(
    ...buffer("fixed", 0, { cpu: `${Math.round(pod.cpuMilli)}m`, memory: `${Math.round(pod.memoryMiB)}Mi` }),
  );
  return ({ cluster }) => {
    const load = sumOf(cluster.list("Pod").filter(isMovable), sizeInCpus);
    const replicas = Math.ceil((load * percent) / 100 / sizeOf(pod));
    cluster.patch(cluster.get("CapacityBuffer", "fixed"), { spec: { replicas } });
  };
}

export async function run(args) {
  const { values } = parseArgs({ args, options: OPTIONS });
  const [seed, lengthS] = [Number(values.seed), values.hours * 3600];
  const files = values.cluster
    ? await readFiles([values.cluster])
    : [{ name: "generated", text: DAY_CLUSTER.map((object) => `---\n${JSON.stringify(object)}\n`).join("") }];
  const rows = values.demand ? (await demandInFile(values.demand)).rows : generatedDay(values.kind, new Random(seed));
  const demand = rows.filter(({ workload }) => Number(/\d+/.exec(workload)?.[0] ?? 0) % values.every === 0);
  const catalog = await catalogRows(values);

  const results = [];
  for (const way of values.ways.split(",")) {
    console.error(`Playing ${way}`);
    const [name, ...settings] = way.split(":");
    const day = { ...dayFrom(parseManifests(files, []), demand, catalog, seed), lengthS };
    const before = process.cpuUsage();
    const played = await playDay(day, WAYS[name](day, ...settings));
    const { user, system } = process.cpuUsage(before);
    results.push({ way, ...played, cpuS: Math.round((user + system) / 1e6) });
  }
  const table = results.map(({ way, bill, pods, machines, cpuS }) => {
    const later = pods.filter(({ createdS }) => createdS > COLD_START_S);
    const late = later.filter(({ createdS, boundS, endedS }) => (boundS ?? endedS ?? lengthS) - createdS > LONG_WAIT_S);
    const more = `${(100 * (bill / results[0].bill - 1)).toFixed(1)}%`;
    const evictions = pods.filter(({ evicted }) => evicted).length;
    return [way, bill.toFixed(2), more, `${late.length} of ${later.length}`, evictions, machines.length, cpuS];
  });
  console.log(framedTable(HEAD, table, 1));
}
