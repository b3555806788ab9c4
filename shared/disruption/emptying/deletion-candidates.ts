// A PreferNoSchedule taint sends new pods to the nodes that are to stay, so that the others empty with no eviction.
import { conditionOf } from "../../api/core/conditions.ts";
import type { Pod } from "../../api/core/kubernetes.ts";
import { LABEL, TAINT } from "../../api/names.ts";
import type { NodePool } from "../../api/resources/node-pool.ts";
import type { Resources } from "../../api/core/quantity.ts";
import { claimsIn, poolOf } from "../../model/claims.ts";
import { commandDestinations, commandedClaims } from "../../model/commands.ts";
import type { Effect } from "../../model/effects.ts";
import type { Facts } from "../../model/facts.ts";
import { localVolumeOn } from "../../model/workloads/local-volumes.ts";
import { protectionOf } from "../../model/nodes/node-protection.ts";
import { findTaint, isNodeReady, taintsWithout } from "../../model/nodes/nodes.ts";
import { isPaused } from "../../model/pause.ts";
import { controllerOf } from "../../model/workloads/pods.ts";
import { podTermsOf } from "../../scheduling/pods/pod-terms.ts";
import { addTo } from "../../scheduling/pods/requests.ts";
import { perObject } from "../../util/memo.ts";
import { compareText } from "../../util/text.ts";
import { MINUTE } from "../../util/time.ts";
import { consolidatableAtMs } from "../candidates/activity.ts";
import { lastingBlocker, nominatedUntilMs } from "../candidates/blockers.ts";
import {
  allocatableOf,
  disruptableNodes,
  fullnessOf,
  requestsOn,
  type DisruptableNode,
} from "../candidates/disruptable-nodes.ts";
import { isFree } from "../candidates/prices.ts";
import { isLarge } from "../commands/sample.ts";
import { searchResultOn } from "../commands/searches.ts";
import { poolTotals } from "../consolidation/eviction-price.ts";
import { poolsInMotion } from "../consolidation/settling.ts";
import { empty } from "../methods/empty.ts";
import { METHODS } from "../methods/methods.ts";

/** A node is a candidate while it is less full than the first share, and stays one up to the second. */
const FULL = { marked: 0.8, unmarked: 0.9 };
/** So that a workload's new replicas need not all share one node. */
const LEAST_UNMARKED = 2;
const SOON_MS = 2 * MINUTE;

export const isMarked = ({ node }: DisruptableNode): boolean => findTaint(node, TAINT.deletionCandidate) !== undefined;

/** Whether it would be removed, were its pods to leave. A free node keeps them while its pool pays for others. */
export const paysToEmpty = (facts: Facts, candidate: DisruptableNode): boolean =>
  consolidatableAtMs(facts, candidate) < Infinity &&
  !(isFree(facts, candidate.claim) && poolTotals(facts)(candidate.pool).paysForAny) &&
  !protectionOf(candidate.node) &&
  !localVolumeOn(facts, candidate.name);

/** Those that are about to go, whatever their load. A pod that came there now would soon have to move. */
function dueAmong(facts: Facts, pool: NodePool, nodes: DisruptableNode[]): DisruptableNode[] {
  const rolled = METHODS.filter((method) => method.findCommand !== undefined).flatMap((method) => {
    const waiting = nodes.filter((node) => method.appliesTo(facts, node) && !lastingBlocker(facts, node, method));
    // A PodDisruptionBudget or a limit can stop a roll for weeks, and new pods must not crowd onto the few other nodes.
    const isMoving =
      waiting.some(({ name }) => commandedClaims(facts).has(name) || !searchResultOn(facts, method, name)) ||
      claimsIn(facts, "terminating").some(
        (claim) => poolOf(facts, claim) === pool && conditionOf(claim, "DisruptionReason")?.reason === method.reason,
      );
    return isMoving ? waiting : [];
  });
  return [...new Set([...nodes.filter(({ name }) => commandedClaims(facts).has(name)), ...rolled])];
}

const isEmptyAndDue = (facts: Facts, candidate: DisruptableNode): boolean =>
  candidate.isEmpty &&
  consolidatableAtMs(facts, candidate) < facts.nowMs + SOON_MS &&
  !lastingBlocker(facts, candidate, empty);

/** kube-scheduler weighs the taint above any preference of a pod's, so those are kept by leaving enough nodes unmarked. */
const preferencesOn = perObject((pods: Pod[]) => {
  const soft = pods.flatMap((pod) =>
    podTermsOf(pod.spec).flatMap(({ required, source }) => (required ? [] : { pod, key: source.topologyKey })),
  );
  const prefersNodes = pods.some(
    ({ spec }) => spec.affinity?.nodeAffinity?.preferredDuringSchedulingIgnoredDuringExecution?.length,
  );
  const byHost = soft.filter(({ key }) => key === LABEL.hostname);
  return {
    byZone: prefersNodes || soft.length > byHost.length,
    byHost: [...new Set(byHost.map(({ pod }) => pod))],
  };
});

/** The emptiest node, and the next emptiest for as long as the others could hold all the pods. */
function surplusAmong(facts: Facts, nodes: DisruptableNode[], leastUnmarked: number): DisruptableNode[] {
  const apart = nodes.flatMap(({ movable }) => preferencesOn(movable).byHost);
  // A node for each replica, and one for the next.
  const spans = [...Map.groupBy(apart, controllerOf).values()].map(({ length }) => length + 1);
  const most = nodes.length - Math.max(leastUnmarked, ...spans);
  const [all, used]: [Resources, Resources] = [{}, {}];
  for (const each of nodes) {
    addTo(all, allocatableOf(each.node));
    addTo(used, requestsOn(each));
  }
  const names = Object.keys(used);
  const spare = names.map((name) => (all[name] ?? 0) - used[name]!);
  const emptiest = nodes
    .map((node) => ({ node, room: (isMarked(node) ? FULL.unmarked : FULL.marked) - fullnessOf(node) }))
    .filter(({ node, room }) => room > 0 && paysToEmpty(facts, node))
    .sort((a, b) => b.room - a.room || compareText(a.node.name, b.node.name));

  const surplus: DisruptableNode[] = [];
  for (const { node } of emptiest) {
    names.forEach((name, index) => (spare[index]! -= allocatableOf(node.node)[name] ?? 0));
    if (surplus.length >= most || (surplus.length > 0 && spare.some((amount) => amount < 0))) break;
    surplus.push(node);
  }
  return surplus;
}

function toMarkIn(facts: Facts, pool: NodePool, nodes: DisruptableNode[]): DisruptableNode[] {
  const due = dueAmong(facts, pool, nodes);
  const awaitsPods = ({ name }: DisruptableNode) =>
    nominatedUntilMs(facts, name) > 0 || commandDestinations(facts).has(name);
  const emptied = nodes.filter((node) => isEmptyAndDue(facts, node) && !awaitsPods(node));
  // Moves are rehearsed with the marks as they stand. Those of a roll are not, and its pods should find new nodes first.
  const isRolling = due.some(({ name }) => !commandedClaims(facts).has(name));
  if (isRolling) return [...due, ...emptied];
  const isInMotion = poolsInMotion(facts).has(pool);
  if (isInMotion && !isLarge(facts)) return [...due, ...emptied, ...nodes.filter(isMarked)];
  // A large pool may never be at rest, so there the marks are only kept from flapping.
  const kept = isInMotion
    ? nodes.filter((node) => isMarked(node) && fullnessOf(node) < FULL.unmarked && paysToEmpty(facts, node))
    : [];

  const going = new Set([...due, ...emptied]);
  const others = nodes.filter((each) => !going.has(each) && isNodeReady(each.node) && !awaitsPods(each));
  const byZone = nodes.some(({ movable }) => preferencesOn(movable).byZone);
  const groups = Map.groupBy(others, ({ node }) => byZone && node.metadata.labels?.[LABEL.zone]);
  const leastUnmarked = groups.size > 1 ? 1 : LEAST_UNMARKED;
  return [...going, ...kept, ...[...groups.values()].flatMap((group) => surplusAmong(facts, group, leastUnmarked))];
}

export function markDeletionCandidates(facts: Facts): Effect[][] {
  return [...Map.groupBy(disruptableNodes(facts), ({ pool }) => pool)].flatMap(([pool, nodes]) => {
    const wanted = new Set(isPaused(facts) ? [] : toMarkIn(facts, pool, nodes));
    return nodes
      .filter((each) => wanted.has(each) !== isMarked(each))
      .map((each): Effect[] => {
        const others = taintsWithout(each.node, TAINT.deletionCandidate);
        const taints = wanted.has(each) ? [...others, TAINT.deletionCandidate] : others;
        return [{ kind: "patch", object: each.node, patch: { spec: { taints } }, optional: true }];
      });
  });
}
