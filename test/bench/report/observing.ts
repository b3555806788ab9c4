// The long work: savings, and observe mode's estimate. Its longest step is how long another call may have to wait.
import { workloadsToMove } from "../../../shared/reconcile/read/deployments.ts";
import { inspect } from "../../../shared/reconcile/read/inspect.ts";
import { readCluster } from "../../../shared/reconcile/store/registry.ts";
import { explainNode, findNode } from "../../../shared/report/explain/node.ts";
import { estimateCost } from "../../../shared/report/observe/estimate.ts";
import { repackInSteps } from "../../../shared/report/observe/repack.ts";
import { spareNodeNotes } from "../../../shared/report/observe/spare-nodes.ts";
import { savingsIn } from "../../../shared/report/savings/savings.ts";
import { estimateWords } from "../../../shared/report/words.ts";
import { cpuMs, onInstance, show } from "./measure.ts";

function timed(what, work) {
  const beforeMs = cpuMs();
  const result = work();
  show(what, cpuMs() - beforeMs);
  return result;
}

function timedSteps(what, steps) {
  const times = [cpuMs()];
  let step;
  do {
    step = steps.next();
    times.push(cpuMs());
  } while (!step.done);
  const lengths = times.slice(1).map((ms, at) => Math.round(ms - times[at]));
  show(what, times.at(-1) - times[0], `${lengths.length} steps, the longest of ${Math.max(...lengths)} ms`);
  return step.value;
}

const read = (world) =>
  onInstance(world, async (ports) => {
    const pass = await inspect(ports, await readCluster(ports.blobs, "main"));
    const workloads = await workloadsToMove(pass);
    return { facts: pass.facts, workloads };
  });

export async function timeObserving(world) {
  const managed = await read(world);
  for (const { obstacle } of timedSteps("Savings", savingsIn(managed.facts, managed.workloads)))
    console.log(`    ${obstacle}`);

  world.configure({ mode: "observe" });
  await world.runFor(1);
  world.cluster.patch(world.cluster.get("NodePool", "general"), { spec: { disruption: { consolidateAfter: "0s" } } });
  const { facts, workloads } = await read(world);
  const [{ node: name }] = timed("Observing: the removable nodes", () => spareNodeNotes(facts, workloads));
  timed("Observing: explaining a node", () => explainNode({ ...facts }, workloads, findNode(facts, name), []));
  const estimate = estimateCost(facts, timedSteps("Observing: the estimate", repackInSteps(facts, workloads)));
  console.log(`    ${[estimateWords(estimate), ...estimate.notes.slice(1)].join(" ")}`);
}
