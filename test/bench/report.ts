// What reporting adds to a pass, and what observe mode and `explain` take, on 1,000 nodes with 30,000 pods.
import { censusOf } from "../../shared/report/demand/census.ts";
import { explainNode, findNode } from "../../shared/report/explain/node.ts";
import { estimateCost } from "../../shared/report/observe/estimate.ts";
import { repack } from "../../shared/report/observe/repack.ts";
import { spareNodeNotes } from "../../shared/report/observe/spare-nodes.ts";
import { buildReport } from "../../shared/report/status/report.ts";
import { estimateWords } from "../../shared/report/words.ts";
import { digest } from "../../shared/util/digest.ts";
import { CHOICES, largeCluster } from "./consolidation-choose.ts";

function timed(what, work) {
  const before = process.cpuUsage();
  const result = work();
  const { user, system } = process.cpuUsage(before);
  console.log(`  ${what.padEnd(32)}${String(Math.round((user + system) / 1000)).padStart(7)} ms of CPU`);
  return result;
}

export async function run() {
  for (const name of ["half empty", "half empty, with spread, anti-affinity and PDBs"]) {
    const { facts: young, workloads } = await largeCluster(CHOICES[name]);
    const facts = { ...young, nowMs: young.nowMs + 3_600_000 };
    console.log(name);
    const report = timed("The report, cold", () => buildReport(facts));
    timed("The report and its digest, warm", () => digest(12, buildReport(facts)));
    for (const when of ["cold", "warm"])
      timed(`Counting demand, ${when}`, () => censusOf([...facts.podsByNode.values()]));
    timed("Explaining a node", () => explainNode(facts, workloads, findNode(facts, report.nodes[0].name), []));
    const spare = timed("Observing: spare nodes", () => spareNodeNotes(facts, workloads));
    const estimate = timed("Observing: the estimate", () => estimateCost(facts, repack(facts, workloads)));
    console.log(
      `  The report is ${Math.round(JSON.stringify(report).length / 1024)} KiB. ${spare.length} nodes are spare.`,
    );
    console.log(`  ${estimateWords(estimate)}`);
  }
}
