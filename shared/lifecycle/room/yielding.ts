// Real pods come first. Nodes that hold only room are given up when they keep a real pod from a limit, a cap or a quota.
// Failing any such pod, they are given up for a request, if all of it would then fit.
import type { Pod } from "../../api/kubernetes.ts";
import { attemptOf, poolNameOf } from "../../model/claims.ts";
import { forgetWhere, record, type Effect } from "../../model/effects.ts";
import type { Facts, Workloads } from "../../model/facts.ts";
import { uidOf } from "../../model/objects.ts";
import { isMovable } from "../../model/pods.ts";
import { holdsRoom, refusedRequests } from "../../model/room.ts";
import { plan } from "../../scheduling/plan.ts";
import type { Limit } from "../../scheduling/types.ts";
import { sumOf } from "../../util/figures.ts";
import { MINUTE } from "../../util/time.ts";
import { breakerLimits } from "../breaker/backoffs.ts";
import { planContextFor, type PlanContext } from "../provision/plan-context.ts";
import { occupiedNodes } from "./occupied-nodes.ts";

/** Long enough for the machines to go and their quota to come back. Then the choice is made again. */
const YIELD_FOR_MS = 10 * MINUTE;
const PODS_KEPT = 20;

/** `stranded` are the real pods for which this pass has found no node. */
export function decideYields(facts: Facts, workloads: Workloads, stranded: Pod[]): Effect[] {
  const { ledger, nowMs } = facts;
  const gangs = refusedRequests(facts).map(({ pods }) => pods);
  const uids = new Set([...stranded, ...gangs.flat()].map(uidOf));
  const isLive = ({ pods, atMs }: (typeof ledger.yields)[string]) =>
    nowMs < atMs + YIELD_FOR_MS && pods.some((uid) => uids.has(uid));
  if (Object.values(ledger.yields).some(isLive)) return [];
  let { names, helped } = nodesInTheWay(facts, workloads, stranded);
  for (const pods of gangs) if (names.length === 0) ({ names, helped } = nodesInTheWay(facts, workloads, pods, true));
  const entry = { atMs: nowMs, pods: helped.slice(0, PODS_KEPT).map(uidOf) };
  return [...forgetWhere(ledger, "yields"), ...names.map((name) => record("yields", name, entry))];
}

function nodesInTheWay(
  facts: Facts,
  workloads: Workloads,
  pods: Pod[],
  isAtomic = false,
): { names: string[]; helped: Pod[] } {
  if (pods.length === 0) return { names: [], helped: [] };
  const context = planContextFor(facts, workloads);
  const nodes = occupiedNodes(facts, workloads, context.input.nodes, ({ holdsNodes }) => !!holdsNodes);
  const spare = nodes
    .filter(({ name }) => holdsRoom(facts, name) || Object.hasOwn(facts.ledger.yields, name))
    .filter((node) => !node.pods.some(isMovable))
    .map(({ name }) => name);
  const placedWithout = (names: string[]) => {
    const [left, limits] = [nodes.filter(({ name }) => !names.includes(name)), limitsWithout(facts, context, names)];
    const { claims, unschedulable } = plan({ ...context.input, nodes: left, limits, pods, effort: "quick" });
    if (isAtomic) return unschedulable.length === 0 ? pods : [];
    return claims.flatMap((claim) => claim.pods);
  };
  const helped = spare.length > 0 ? placedWithout(spare) : [];

  // As few as will do: all are kept if they can be, or else each half in turn.
  let names = spare;
  const tryToKeep = (some: string[]) => {
    const others = names.filter((name) => !some.includes(name));
    if (helped.length === 0 || placedWithout(others).length >= helped.length) names = others;
    else if (some.length > 1) [some.slice(0, some.length >> 1), some.slice(some.length >> 1)].forEach(tryToKeep);
  };
  tryToKeep(spare);
  return { names, helped };
}

/** The limits as they would be if these nodes were gone. */
export function limitsWithout(facts: Facts, context: PlanContext, names: string[]): Limit[] {
  // Removing a node gives the breaker no try back.
  const tries = new Set(breakerLimits(facts).map(({ description }) => description));
  const freed = (limit: Limit) => sumOf(names, (name) => chargeOf(facts, context, name, limit));
  return context.input.limits.map((limit) =>
    tries.has(limit.description) ? limit : { ...limit, remaining: limit.remaining + freed(limit) },
  );
}

export function chargeOf(facts: Facts, { pools }: PlanContext, name: string, limit: Limit): number {
  const claim = facts.claims.get(name);
  const [pool = "", attempt] = claim ? [poolNameOf(claim), attemptOf(facts, claim)] : [];
  const type = pools.get(pool)?.instanceTypes.find((each) => each.name === attempt?.size);
  const offering = type?.offerings.find(({ capacityType }) => capacityType === attempt?.capacityType);
  return type && offering ? limit.charge(pool, type, offering) : 0;
}
