// Disruption in a large simulated cluster, timed by the simulation's clock.
import { MINUTE, SECOND } from "../../sandbox/simulate/clock.ts";
import { isUnschedulable } from "../../sandbox/simulate/kube/conditions.ts";
import { planContextFor } from "../../shared/lifecycle/provision/plan-context.ts";
import { annotatedAttempt } from "../../shared/model/claims.ts";
import { isMovable } from "../../shared/model/workloads/pods.ts";
import { plan } from "../../shared/scheduling/plan.ts";
import { sumOf } from "../../shared/util/figures.ts";
import { factsOf } from "../scenario/disruption/inspect.ts";
import { largeWorld } from "./scale/large-world.ts";

const STEP_MS = 5 * SECOND;
const costOf = (world) => sumOf(world.cluster.claims(), (claim) => annotatedAttempt(claim)?.pricePerHour ?? 0);

/** Gives the minutes that it took, or Infinity. */
async function minutesUntil(world, done, mostMinutes) {
  const startMs = world.nowMs;
  while (!done()) {
    if (world.nowMs >= startMs + mostMinutes * MINUTE) return Infinity;
    await world.runFor(STEP_MS);
    if (process.env.STORY)
      for (const { atMs, fields } of world.host.logs.filter((line) => line.fields?.action === "disrupt"))
        console.log(`${Math.round((atMs - startMs) / SECOND)} s: ${fields.detail}`);
    world.forgetHistory();
  }
  return (world.nowMs - startMs) / MINUTE;
}

/** A half-empty cluster, until it costs at most `mostRatio` of a fresh plan. */
export async function shrinking(options, mostRatio) {
  const world = await largeWorld({ full: 0.45, disruption: {}, ...options });
  const { facts, workloads } = await factsOf(world);
  const pods = [...facts.podsByNode.values()].flat().filter(isMovable);
  const { claims } = plan({ ...planContextFor(facts, workloads).input, nodes: [], limits: [], pods });
  const [before, fresh] = [costOf(world), sumOf(claims, ({ offering }) => offering.price)];

  // A node is in the budget from its taint until its machine is being deleted.
  const [sinceMs, heldMs, waited] = [new Map(), new Map(), new Set()];
  const evicted = new Set();
  let budgetMinutes = 0;
  world.calls.observe(({ name, target }) => name === "kube.evict.Pod" && evicted.add(target));
  world.cluster.api.watch("Pod", (pod) => pod && isUnschedulable(pod) && waited.add(pod.metadata.uid));
  world.cluster.api.watch("NodeClaim", (claim) => {
    const has = (wanted) => claim?.status?.conditions?.some(({ type }) => type === wanted);
    const name = claim?.metadata.name;
    if (has("DisruptionReason") && !sinceMs.has(name)) sinceMs.set(name, world.nowMs);
    if (!has("InstanceTerminating") || !sinceMs.has(name) || heldMs.has(name)) return;
    heldMs.set(name, world.nowMs - sinceMs.get(name));
    budgetMinutes += heldMs.get(name) / MINUTE / Math.ceil((facts.nodes.size - heldMs.size) / 10);
  });
  const minutes = await minutesUntil(world, () => costOf(world) <= mostRatio * fresh, options.mostMinutes ?? 30);
  const after = costOf(world);
  return {
    before,
    after,
    fresh,
    minutes,
    budgetMinutes,
    pods: pods.length,
    evictions: evicted.size,
    waited: waited.size,
  };
}
