// Real pods come first. Nodes that hold only room are given up when they keep a real pod from a limit, a cap or a quota.
// Failing any such pod, they are given up for a request, if all of it would then fit.
import type { Pod } from "../../api/core/kubernetes.ts";
import { forgetWhere, record, type Effect } from "../../model/effects.ts";
import type { Facts, Workloads } from "../../model/facts.ts";
import { uidOf } from "../../model/objects.ts";
import { isMovable } from "../../model/workloads/pods.ts";
import { holdsRoom, refusedRequests } from "../../model/room/room.ts";
import { plan } from "../../scheduling/plan.ts";
import { MINUTE } from "../../util/time.ts";
import { planContextFor } from "../provision/plan-context.ts";
import { limitsWithout } from "./freed-limits.ts";
import { occupiedNodes } from "./occupied-nodes.ts";

/** Long enough for the machines to go and their quota to come back. Then the choice is made again. */
const YIELD_FOR_MS = 10 * MINUTE;
const PODS_KEPT = 20;

/** `stranded` are the real pods for which this pass has found no node. */
export function decideYields(facts: Facts, workloads: Workloads, stranded: Pod[]): Effect[] {
  const { ledger, nowMs } = facts;
  const requested = refusedRequests(facts).map(({ pods }) => pods);
  const uids = new Set([...stranded, ...requested.flat()].map(uidOf));
  const isLive = ({ pods, atMs }: (typeof ledger.yields)[string]) =>
    nowMs < atMs + YIELD_FOR_MS && pods.some((uid) => uids.has(uid));
  if (Object.values(ledger.yields).some(isLive)) return [];
  let { names, helped } = nodesInTheWay(facts, workloads, stranded);
  for (const pods of requested)
    if (names.length === 0) ({ names, helped } = nodesInTheWay(facts, workloads, pods, true));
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
