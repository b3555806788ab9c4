// kube-scheduler would fill the first new node with pods that were planned for others, and leave its daemons no room.
// So a node joins cordoned, which lets only daemons land. Then its own pods get a toleration, and the cordon gives way
// to a taint, which goes once they are bound.
import type { Node, Pod } from "../../api/core/kubernetes.ts";
import { ANNOTATION, TAINT } from "../../api/names.ts";
import type { NodeClaim } from "../../api/resources/node-claim.ts";
import { claimsIn, nodeOf } from "../../model/claims.ts";
import { requeueAt, type Effect } from "../../model/effects.ts";
import { perFacts, podsByUid, podsOn, type Facts } from "../../model/facts.ts";
import {
  bookingTaintValue,
  cordonedSinceMs,
  heldUntilMs,
  isBookedOnly,
  isCordonedByUs,
  isHeld,
  openingPatch,
  otherTaints,
} from "../../model/nodes/held-nodes.ts";
import { podsWaitingFor } from "../../model/nodes/new-nodes.ts";
import { isDeleting, uidOf } from "../../model/objects.ts";
import { nominationTaint, tolerateNomination } from "../../model/workloads/pod-patches.ts";
import { isDaemonPod } from "../../model/workloads/pods.ts";
import { bookingOn, liveBookingOn } from "../../model/room/requests.ts";
import { tolerates } from "../../scheduling/matching/taints.ts";
import { daemonsOf, runsOn } from "../../scheduling/pods/daemons.ts";
import { durationMs, SECOND } from "../../util/time.ts";
import { whyStarting } from "./initialize.ts";

/** The taint eviction controller deletes a pod that lands before it has seen the unregistered taint go. */
const SHORTEST_CORDON_MS = SECOND;
/** A daemon may never come, as when admission refuses its pods. */
const LONGEST_CORDON_MS = 30 * SECOND;
const POLL_MS = 2 * SECOND;

const isoTime = (atMs: number) => new Date(atMs).toISOString();

/** The annotations of the cordon that a Node joins under. Someone else's is not ours to lift later. */
export function cordonFor({ nowMs, cluster }: Facts, node: Node): Record<string, string> | undefined {
  const forMs = Math.min(durationMs(cluster.joinTogetherWait), LONGEST_CORDON_MS);
  if (forMs === 0 || node.spec.unschedulable) return undefined;
  return { [ANNOTATION.heldSince]: isoTime(nowMs), [ANNOTATION.heldUntil]: isoTime(nowMs + forMs) };
}

/** The next step for each held Node. Repeat it on the result, which shows whether the pods took their tolerations. */
export function decideOpenings(facts: Facts): Effect[][] {
  const claims = claimsIn(facts, "launching", "registered", "initialized");
  const claimOf = new Map(claims.map((claim) => [nodeOf(facts, claim), claim]));
  const planned = podsByTarget(facts);
  return [...facts.nodes.values()].filter(isHeld).map((node) => {
    const claim = claimOf.get(node);
    if (!claim) return open(node);
    if (bookingOn(claim)) return openForBooking(facts, claim, node);
    const own = planned.get(claim.metadata.name);
    return decideOpening(facts, claim, node, own ?? [], planned.size > (own ? 1 : 0));
  });
}

/** A nomination lingers when its pods have been planned elsewhere, so the newest counts. */
const podsByTarget = perFacts((facts): Map<string, Pod[]> => {
  const oldestFirst = Object.entries(facts.ledger.nominations).sort(([, a], [, b]) => a.untilMs - b.untilMs);
  const targets = new Map(oldestFirst.flatMap(([name]) => podsWaitingFor(facts, name).map((pod) => [pod, name])));
  return Map.groupBy(targets.keys(), (pod) => targets.get(pod)!);
});

function decideOpening(facts: Facts, claim: NodeClaim, node: Node, own: Pod[], othersWait: boolean): Effect[] {
  const { nowMs, patchedPods } = facts;
  const { name } = claim.metadata;
  const isOverdue = nowMs >= heldUntilMs(node);
  // A pod that cannot be given the toleration gains nothing from the taint.
  const pods = othersWait ? own.filter((pod) => patchedPods?.get(uidOf(pod)) !== false) : [];
  const tolerations = pods
    .filter((pod) => !patchedPods?.has(uidOf(pod)) && !mayLand(pod, name))
    .map((pod) => tolerateNomination(pod, name));

  if (!isCordonedByUs(node)) {
    const isNeeded = pods.length > 0 || (othersWait && (hasLostPod(facts, name, node) || isAffinityAtStake(facts)));
    return isNeeded && !isOverdue ? [...tolerations, lookAgain(facts, claim, node)] : open(node);
  }
  const wait = isOverdue
    ? undefined
    : waitForDaemons(facts, claim, node, own.length > 0 && own.length >= waitingPods(facts));
  if (wait) return [wait];
  if (pods.length === 0) return open(node);
  // The pods come first, so that they can run whatever happens next.
  return tolerations.length > 0 && !isOverdue ? tolerations : swapCordonForTaint(facts, name, node);
}

/** The booking's taint takes over from the cordon, unless the Node may still need daemons that would not tolerate it. */
function openForBooking(facts: Facts, claim: NodeClaim, node: Node): Effect[] {
  const isOverdue = facts.nowMs >= heldUntilMs(node);
  if (isBookedOnly(node)) return isOverdue && !liveBookingOn(facts, claim) ? open(node) : [];
  const wait = isOverdue ? undefined : waitForDaemons(facts, claim, node, false);
  if (wait) return [wait];
  if (whyStarting(facts, claim, node)) return open(node);
  return swapCordonForTaint(facts, bookingTaintValue(bookingOn(claim)!), node);
}

/** Those with no node planned count too, since they land wherever they fit. */
const waitingPods = perFacts(({ pendingPods }) => pendingPods.filter((pod) => !isDaemonPod(pod)).length);

/** If only its own pods wait, they need not wait for the daemons, whose room the plan has left. */
function waitForDaemons(facts: Facts, claim: NodeClaim, node: Node, onlyOwnWait: boolean): Effect | undefined {
  const earliestMs = (cordonedSinceMs(node) ?? 0) + SHORTEST_CORDON_MS;
  if (facts.nowMs < earliestMs) return requeueAt(earliestMs);
  const isSet = onlyOwnWait || (!whyStarting(facts, claim, node) && hasItsDaemons(facts, claim, node));
  return isSet ? undefined : lookAgain(facts, claim, node);
}

/** A planned pod has been deleted, and its successor may need the room in a moment. */
const hasLostPod = (facts: Facts, claim: string, node: Node) =>
  facts.ledger.nominations[claim]?.pods.some((uid) => {
    // Most are on the node, which spares an index of every pod.
    const pod = podsOn(facts, node).find((each) => uidOf(each) === uid) ?? podsByUid(facts).get(uid);
    return !pod || isDeleting(pod);
  }) ?? false;

/** A pod that others must join could land in this node's spare room, where they would never fit. */
const isAffinityAtStake = perFacts((facts) =>
  [...podsByTarget(facts).values()]
    .flat()
    .some(
      ({ spec }) =>
        spec.affinity?.podAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.length ||
        spec.resourceClaims?.some(({ resourceClaimName }) => resourceClaimName),
    ),
);

export const mayLand = (pod: Pod, claim: string): boolean =>
  pod.toleratedClaims?.includes(claim) === true || tolerates(pod.spec.tolerations, nominationTaint(claim));

/** The relay reports a Node's progress, but not a pod being bound. */
const lookAgain = (facts: Facts, claim: NodeClaim, node: Node) =>
  requeueAt(Math.min(heldUntilMs(node), whyStarting(facts, claim, node) ? Infinity : facts.nowMs + POLL_MS));

const open = (node: Node): Effect[] => [{ kind: "patch", object: node, patch: openingPatch(node) }];

/** In two writes, so that a Node whose taint is refused opens all the same. */
function swapCordonForTaint({ nowMs, cluster }: Facts, claim: string, node: Node): Effect[] {
  const annotations = { [ANNOTATION.heldUntil]: isoTime(nowMs + durationMs(cluster.joinTogetherWait)) };
  const taint = { metadata: { annotations }, spec: { taints: [...otherTaints(node), nominationTaint(claim)] } };
  const uncordon = { metadata: { annotations: { [ANNOTATION.heldSince]: null } }, spec: { unschedulable: null } };
  // A pass that stopped between the two must not make the hold start again.
  const isTainted = node.spec.taints?.some(({ key, value }) => key === TAINT.nominated.key && value === claim);
  if (isTainted) return [{ kind: "patch", object: node, patch: uncordon }];
  return [
    { kind: "patch", object: node, patch: taint, optional: true },
    { kind: "patch", object: node, patch: uncordon },
  ];
}

function hasItsDaemons(facts: Facts, claim: NodeClaim, node: Node): boolean {
  const place = { name: node.metadata.name, labels: node.metadata.labels ?? {}, taints: claim.spec.taints ?? [] };
  const expected = daemonsOf(facts.daemonSets ?? [], []).filter((daemon) => runsOn(daemon, place));
  return podsOn(facts, node).filter(isDaemonPod).length >= expected.length;
}
