// How soon a half-empty cluster comes within a tenth of a fresh plan's price, against what its budget allows.
import { HOUR, MINUTE, SECOND } from "../../../sandbox/simulate/clock.ts";
import { TAINT } from "../../../shared/api/names.ts";
import { planContextFor } from "../../../shared/lifecycle/provision/plan-context.ts";
import { annotatedAttempt } from "../../../shared/model/claims.ts";
import { isMovable } from "../../../shared/model/workloads/pods.ts";
import { plan } from "../../../shared/scheduling/plan.ts";
import { dollars, sumOf } from "../../../shared/util/figures.ts";
import { factsOf } from "../../scenario/disruption/inspect.ts";
import { result, seconds } from "../sandbox.ts";
import { TimedWorld } from "./huge-probes.ts";

/** The default budget, and how long a move waits to be checked again. */
const [BUDGET, VALIDATION_MS] = [0.1, 15 * SECOND];

async function freshPrice(world) {
  const { facts, workloads } = await factsOf(world);
  const pods = [...facts.podsByNode.values()].flat().filter(isMovable);
  const { claims } = plan({ ...planContextFor(facts, workloads).input, nodes: [], limits: [], pods });
  return sumOf(claims, ({ offering }) => offering.price);
}

/** Rounds in each of which the whole budget is used. */
function roundsToRemove(count, nodes) {
  let rounds = 0;
  for (let left = nodes; left > nodes - count; left -= Math.ceil(BUDGET * left)) rounds++;
  return rounds;
}

export async function shrink(_shared, nodes, cpuLimitMs) {
  const timed = Object.assign(await TimedWorld.of({ nodes, full: 0.5, disruption: {} }), { cpuLimitMs });
  const { world, cluster } = timed;
  const fresh = await freshPrice(world);
  const price = () => sumOf(cluster.claims(), (claim) => annotatedAttempt(claim)?.pricePerHour ?? 0);
  const [before, originals] = [price(), cluster.claims()];

  const taintedAtMs = new Map();
  let [quickestMs, evictions] = [Infinity, 0];
  cluster.api.watch("Node", (node, last) => {
    const { name } = (node ?? last).metadata;
    const isTainted = node?.spec.taints?.some(({ key }) => key === TAINT.disrupted.key);
    if (!node && taintedAtMs.has(name)) quickestMs = Math.min(quickestMs, world.nowMs - taintedAtMs.get(name));
    if (!isTainted) taintedAtMs.delete(name);
    else if (!taintedAtMs.has(name)) taintedAtMs.set(name, world.nowMs);
  });
  world.calls.observe(({ name }) => void (evictions += Number(name === "kube.evict.Pod")));

  timed.start();
  const startMs = world.nowMs;
  const standing = () => `${cluster.nodes().length} nodes, ${(price() / fresh).toFixed(2)} times a fresh plan`;
  const isClose = () => {
    if ((world.nowMs - startMs) % MINUTE === 0) console.error(`  ${seconds(world.nowMs - startMs)}: ${standing()}`);
    return price() <= 1.1 * fresh;
  };
  const tookMs = await timed.until("the price is within 10%", isClose, { everyMs: 5 * SECOND, withinMs: 2 * HOUR });

  const removed = originals.filter((claim) => !cluster.api.current(claim)).length;
  const allowedMs = roundsToRemove(removed, nodes) * (VALIDATION_MS + quickestMs);
  const figure = `${seconds(tookMs)} from ${dollars(before)} an hour to ${dollars(price())}, with ${removed} nodes removed and ${evictions} evictions`;
  const target = `twice the ${seconds(allowedMs)} that the budget allows`;
  result("A half-empty cluster shrinks to within 10% of a fresh plan", figure, target, tookMs <= 2 * allowedMs);
}
