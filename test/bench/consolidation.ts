// `npm run bench -- consolidation [--only shrink|choose|large] [--nodes N] [--pods-per-node N]
// [--shape NAME | --workload FILE] [--skus FILE --prices FILE] [--seeds N]`
import { readFileSync } from "node:fs";
import { basename } from "node:path";
import { parseArgs } from "node:util";
import { parseAllDocuments } from "yaml";
import { readCatalogFiles } from "../../cli/manifests/catalog-files.ts";
import { framedTable } from "../../cli/terminal.ts";
import { choose, CHOICES } from "./consolidation-choose.ts";
import { shrinking } from "./consolidation-large.ts";
import { shrink } from "./consolidation-shrink.ts";
import { workloadText } from "./workloads.ts";

const MOST_COST = 1.1;
const MOST_CHOOSING_MS = 1000;

const manifestsIn = (text) => parseAllDocuments(text).flatMap((document) => document.toJS() ?? []);

const print = (head, rows) => console.log(framedTable(head, rows));

export async function run(args: string[]) {
  const text = { type: "string" } as const;
  const { values } = parseArgs({
    args,
    options: {
      only: text,
      workload: text,
      shape: text,
      skus: text,
      prices: text,
      seeds: text,
      nodes: text,
      "pods-per-node": text,
    },
  });
  const { shape = "services-1k" } = values;
  const rows = values.skus && (await readCatalogFiles(values.skus, values.prices));
  const azure = rows ? { catalog: { skusIn: () => rows.skus, pricesIn: () => rows.prices } } : {};

  if ((values.only ?? "shrink") === "shrink") {
    const results = [];
    for (let seed = 1; seed <= Number(values.seeds ?? 3); seed++) {
      const manifests = manifestsIn(
        values.workload ? readFileSync(values.workload, "utf8") : workloadText(shape, seed),
      );
      const result = await shrink(manifests, { seed, azure });
      const { before, after, fresh, pods, evictions, leftOver, moves, minutes, later } = result;
      if (after > fresh * MOST_COST || later > 0) process.exitCode = 1;
      results.push([
        seed,
        ...[before, after, fresh, after / fresh].map((each) => each.toFixed(3)),
        pods,
        evictions,
        leftOver,
        moves,
        minutes,
        later,
      ]);
    }
    console.log(
      `Halving every Deployment of ${basename(values.workload ?? shape)}. Targets: a ratio of at most ${MOST_COST}, and no eviction later.`,
    );
    print(
      [
        "Seed",
        "$/h before",
        "$/h after",
        "$/h fresh",
        "Ratio",
        "Pods",
        "Evictions",
        "Had to wait",
        "Moves",
        "Minutes",
        "In 24 h after",
      ],
      results,
    );
  }

  if ((values.only ?? "choose") === "choose") {
    const [nodes, results] = [Number(values.nodes ?? 5000), []];
    for (const [name, choice] of Object.entries(CHOICES)) {
      const { coldMs, worstMs, usualMs, surveyMs, totalMs, ledgerKb, outcome } = await choose(
        { ...choice, nodes },
        azure,
      );
      if (worstMs > MOST_CHOOSING_MS) process.exitCode = 1;
      const figures = [coldMs, worstMs, usualMs, surveyMs, totalMs, ledgerKb].map((each) => each && Math.round(each));
      results.push([name, ...figures.map((each) => each ?? ""), outcome]);
    }
    console.log(`The step that disrupts, at ${nodes} nodes, in CPU ms. Target: at worst ${MOST_CHOOSING_MS}.`);
    print(["Cluster", "First pass", "Worst later", "Usual", "At most", "In all", "Ledger kB", "Outcome"], results);
  }

  if (values.only === "large") {
    const [nodes, podsPerNode] = [Number(values.nodes ?? 1000), Number(values["pods-per-node"] ?? 30)];
    const result = await shrinking({ nodes, podsPerNode, constrained: true }, MOST_COST);
    const { before, after, fresh, minutes, budgetMinutes, pods, evictions, waited } = result;
    if (minutes === Infinity) process.exitCode = 1;
    console.log(`${nodes} half-empty nodes, until they cost at most ${MOST_COST} of a fresh plan.`);
    print(
      ["$/h before", "$/h after", "$/h fresh", "Minutes", "At a full budget", "Pods", "Evicted", "Had to wait"],
      [[...[before, after, fresh, minutes, budgetMinutes].map((each) => each.toFixed(1)), pods, evictions, waited]],
    );
  }
}
