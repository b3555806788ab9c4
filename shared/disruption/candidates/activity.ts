// When a node's pods last changed, which is what consolidateAfter counts from.
import { conditionOf, timestampOf } from "../../api/core/conditions.ts";
import { isInitialized, nodeOf, ourClaims } from "../../model/claims.ts";
import { record, requeueAt, setStatus, type Effect } from "../../model/effects.ts";
import { podsOn, type Facts } from "../../model/facts.ts";
import { holdsRoom } from "../../model/room/room.ts";
import { durationMs, parseTime, SECOND } from "../../util/time.ts";
import { isStatic, loadOf, type DisruptableNode } from "./disruptable-nodes.ts";

const STAMP_EVERY_MS = 10 * SECOND;

/** When a pod last came, began to end or finished there, or else when the node was initialized. */
function lastEventMs(facts: Facts, { name, claim }: DisruptableNode): number {
  return (
    facts.ledger.activity[name]?.atMs ??
    parseTime(claim.status?.lastPodEventTime ?? conditionOf(claim, "Initialized")?.lastTransitionTime) ??
    facts.nowMs
  );
}

/** Infinity where the pool never consolidates. */
export function consolidatableAtMs(facts: Facts, candidate: DisruptableNode): number {
  const { pool } = candidate;
  return isStatic(pool) ? Infinity : lastEventMs(facts, candidate) + durationMs(pool.spec.disruption.consolidateAfter);
}

export const isConsolidatable = (facts: Facts, candidate: DisruptableNode): boolean =>
  consolidatableAtMs(facts, candidate) <= facts.nowMs;

/** Nothing watches pods for us, so a change in a node's set of pods stands for the event. */
export function noticePodEvents(facts: Facts): Effect[] {
  // Those that are going are followed too, to tell a slow drain from a stuck one.
  return ourClaims(facts)
    .filter(isInitialized)
    .flatMap((claim) => {
      const { name } = claim.metadata;
      // A node that loses its room waits like one that loses its last pod.
      const pods = loadOf(podsOn(facts, nodeOf(facts, claim))).activity || Number(holdsRoom(facts, name));
      const isSame = pods === (facts.ledger.activity[name]?.pods ?? 0);
      return isSame ? [] : record("activity", name, { pods, atMs: facts.nowMs });
    });
}

/** Keeps `lastPodEventTime` and `Consolidatable` up to date. */
export function showActivity(facts: Facts, candidate: DisruptableNode): Effect[] {
  const { name, claim } = candidate;
  const eventMs = facts.ledger.activity[name]?.atMs ?? -Infinity;
  const isStale = eventMs >= (parseTime(claim.status?.lastPodEventTime) ?? 0) + STAMP_EVERY_MS;
  const atMs = consolidatableAtMs(facts, candidate);
  const isDue = atMs <= facts.nowMs;
  const wake = isDue || atMs === Infinity ? [] : [requeueAt(atMs)];
  if (!isStale && isDue === (conditionOf(claim, "Consolidatable") !== undefined)) return wake;
  const fields = isStale ? { lastPodEventTime: timestampOf(eventMs) } : {};
  return [
    ...wake,
    ...setStatus(claim, [{ type: "Consolidatable", status: isDue ? "True" : "absent" }], facts.nowMs, fields),
  ];
}
