// The nodes that are kept for a request: tainted against all but its pods while it needs them, and then let go.
import type { Node } from "../../api/core/kubernetes.ts";
import { ANNOTATION } from "../../api/names.ts";
import type { NodeClaim } from "../../api/resources/node-claim.ts";
import { deleteClaim, isInitialized, nodeOf, ourClaims } from "../../model/claims.ts";
import { commandDestinations } from "../../model/commands.ts";
import { annotate, forget, requeueAt, type Effect } from "../../model/effects.ts";
import type { Facts } from "../../model/facts.ts";
import {
  bookingTaintValue,
  heldUntilMs,
  isBookingTaint,
  isCordonedByUs,
  openingPatch,
  otherTaints,
} from "../../model/nodes/held-nodes.ts";
import { podsWaitingFor, runsWorkloads } from "../../model/nodes/new-nodes.ts";
import { isDeleting, uidOf } from "../../model/objects.ts";
import { nominationTaint, tolerateNomination } from "../../model/workloads/pod-patches.ts";
import { bookingOn, isBooked, liveBookingOn, requestNameIn } from "../../model/room/requests.ts";
import { roomBySourceOn, roomSourcesOf, sourceKeyOf, type RoomSource } from "../../model/room/room.ts";
import { durationMs, MINUTE, SECOND } from "../../util/time.ts";
import { mustBeKept } from "../join/initialize.ts";
import { mayLand } from "../join/open-nodes.ts";
import { standingOf } from "../room/standing.ts";
import { consumersOf } from "./consumers.ts";
import { claimsFor } from "./progress.ts";

/** The taint is renewed half-way, so that the relay lifts it should the app die. */
const HOLD_MS = 4 * MINUTE;
/** For the pods that kube-scheduler was binding as the taint came. */
const SETTLE_MS = 2 * SECOND;

/** Repeat it on the result, which shows whether the pods took their tolerations. */
export function decideBookedNodes(facts: Facts): Effect[][] {
  const claims = ourClaims(facts).filter((claim) => bookingOn(claim) && !isDeleting(claim));
  const byBooking = Map.groupBy(claims, (claim) => liveBookingOn(facts, claim));
  const booked = [...byBooking].flatMap(([booking, each]) =>
    booking ? hold(facts, booking, each) : each.map((claim) => letGo(facts, claim)),
  );
  return [...booked, ...roomSourcesOf(facts).flatMap((source) => borrow(facts, source))];
}

/** While a request waits for new nodes, one pod on an empty node that it counts on could cost it them all. */
function borrow(facts: Facts, { key, request }: RoomSource): Effect[][] {
  const names = request?.buys ? Object.keys(facts.ledger.room[key]?.nodes ?? {}) : [];
  if (!request || names.length === 0 || claimsFor(facts, request.object).length === 0) return [];
  return names
    .flatMap((name) => facts.claims.get(name) ?? [])
    .filter((claim) => !bookingOn(claim) && !isDeleting(claim) && !servesPods(facts, claim))
    .filter((claim) => bookingsWithRoomOn(facts, claim).length === 1)
    .map((claim) => annotate(claim, { [ANNOTATION.booking]: request.booking, [ANNOTATION.borrowed]: "true" }));
}

const bookingsWithRoomOn = (facts: Facts, { metadata }: NodeClaim): string[] =>
  roomBySourceOn(facts, metadata.name).flatMap(({ source }) => source.request?.booking ?? []);

function servesPods(facts: Facts, claim: NodeClaim): boolean {
  const { name } = claim.metadata;
  return (
    runsWorkloads(facts, nodeOf(facts, claim)) ||
    podsWaitingFor(facts, name).length > 0 ||
    commandDestinations(facts).has(name)
  );
}

const taintOn = (node: Node) => node.spec.taints?.find(isBookingTaint);

function taint(node: Node, value: string, untilMs: number, optional = true): Effect {
  const annotations = { [ANNOTATION.heldUntil]: new Date(untilMs).toISOString() };
  const patch = { metadata: { annotations }, spec: { taints: [...otherTaints(node), nominationTaint(value)] } };
  return { kind: "patch", object: node, patch, optional };
}

const open = (node: Node | undefined): Effect[] =>
  node && taintOn(node) ? [{ kind: "patch", object: node, patch: openingPatch(node) }] : [];

function hold(facts: Facts, booking: string, claims: NodeClaim[]): Effect[][] {
  const { requests, nowMs, patchedPods } = facts;
  const { request, preempts } = (requests === "unknown" ? undefined : requests?.get(requestNameIn(booking))) ?? {};
  if (!request || durationMs(facts.cluster.joinTogetherWait) === 0) return [];
  const value = bookingTaintValue(booking);
  const consumers = isBooked(request) ? consumersOf(facts, request) : [];
  const outside = consumers.filter((pod) => !pod.spec.nodeName && !mayLand(pod, value));
  const source = facts.roomSources?.get(sourceKeyOf(request));
  const isReady = isBooked(request) || (source && standingOf(facts, source).ready === source.pods.length);
  // The nodes open to all for a pod that cannot be given the toleration, or that would preempt elsewhere before it is.
  if ((preempts && isReady) || outside.some((pod) => patchedPods?.get(uidOf(pod)) === false))
    return claims.map((claim) => open(nodeOf(facts, claim)));

  const taints = claims.map((claim) => {
    const node = nodeOf(facts, claim);
    if (!node || isCordonedByUs(node)) return [];
    const renewAtMs = heldUntilMs(node) - HOLD_MS / 2;
    if (taintOn(node)?.value === value && nowMs < renewAtMs) return [requeueAt(renewAtMs)];
    // Until then it may need daemons that do not tolerate the taint.
    const isDue = taintOn(node) ?? (isInitialized(claim) && consumers.length === 0);
    return isDue ? [taint(node, value, nowMs + HOLD_MS)] : [];
  });
  return [outside.map((pod) => tolerateNomination(pod, value)), ...taints];
}

/** A node that is of use to anyone stays, as an ordinary one or for the next request. Any other is given back. */
function letGo(facts: Facts, claim: NodeClaim): Effect[] {
  const { name, annotations } = claim.metadata;
  const node = nodeOf(facts, claim);
  const booking = bookingOn(claim)!;
  const others = bookingsWithRoomOn(facts, claim).filter((each) => each !== booking);
  const isWanted =
    facts.requests === "unknown" ||
    annotations?.[ANNOTATION.borrowed] !== undefined ||
    servesPods(facts, claim) ||
    mustBeKept(facts, claim) ||
    (others.length === 0 && roomBySourceOn(facts, name).some(({ source }) => !source.request));
  const unbook = (object: Node | NodeClaim): Effect => ({
    kind: "patch",
    object,
    patch: { metadata: { annotations: { [ANNOTATION.booking]: null, [ANNOTATION.borrowed]: null } } },
  });
  if (isWanted) return [...open(node), ...(node ? [unbook(node)] : []), unbook(claim)];

  if (others.length === 1) return annotate(claim, { [ANNOTATION.booking]: others[0]! });
  // Several requests share it, so it can be kept for none alone.
  if (others.length > 1) return open(node);

  const isClosed = !node || taintOn(node) !== undefined || node.spec.unschedulable === true;
  if (!isClosed && !facts.refusedNodes.has(node.metadata.name))
    return [taint(node, bookingTaintValue(booking), facts.nowMs + HOLD_MS, false), requeueAt(facts.nowMs + SETTLE_MS)];
  const settledAtMs = node && taintOn(node) ? heldUntilMs(node) - HOLD_MS + SETTLE_MS : 0;
  if (facts.nowMs < settledAtMs && settledAtMs <= facts.nowMs + SETTLE_MS) return [requeueAt(settledAtMs)];
  const message = `It was bought for ProvisioningRequest ${requestNameIn(booking)}, which has no more use for it`;
  // It is not at fault, so the breaker must not hear of it.
  return [
    forget("trials", uidOf(claim)),
    ...deleteClaim(facts, claim, "GivenBack", message, false),
    requeueAt(facts.nowMs),
  ];
}
