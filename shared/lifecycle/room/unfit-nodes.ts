// No virtual pod ever waits in vain for a node, so this stands in for the trial of one that was bought for room.
import { deleteClaim, isInitialized, nodeOf, turnedAtMs } from "../../model/claims.ts";
import { commandedClaims } from "../../model/commands.ts";
import { forget, requeueAt, type Effect } from "../../model/effects.ts";
import type { Facts } from "../../model/facts.ts";
import { otherObstacle, runsWorkloads, taintObstacle } from "../../model/nodes/new-nodes.ts";
import { isNodeReady } from "../../model/nodes/nodes.ts";
import { isDeleting, uidOf } from "../../model/objects.ts";
import { sourceKeysOn } from "../../model/room/room.ts";
import { MINUTE } from "../../util/time.ts";
import { launchedAs, reportFailure, YOUNG_FOR_MS } from "../breaker/failures.ts";
import { mustBeKept } from "../join/initialize.ts";

/** For the labels and devices that come a moment late. */
const PATIENCE_MS = MINUTE;

/** Whether it would be the node's own fault if it could not hold its room. */
export function mustSuitItsRoom(facts: Facts, name: string): boolean {
  const { yields, trials } = facts.ledger;
  const claim = facts.claims.get(name);
  const isGoing = Object.hasOwn(yields, name) || commandedClaims(facts).has(name);
  if (!claim || isDeleting(claim) || isGoing || mustBeKept(facts, claim)) return false;
  if (!isInitialized(claim)) return true;
  const node = nodeOf(facts, claim);
  // A cordon here is someone's own drain.
  if (!node || node.spec.unschedulable) return false;
  if (trials[uidOf(claim)]) return true;
  const isYoung = facts.nowMs < turnedAtMs(facts, claim, "Initialized") + YOUNG_FOR_MS;
  return isYoung && isNodeReady(node) && taintObstacle(facts, claim, node) !== undefined;
}

export const unfitSinceMs = (facts: Facts, name: string): number =>
  Math.min(...sourceKeysOn(facts, name).map((key) => facts.ledger.room[key]!.unfit?.[name] ?? Infinity));

/** Deletes the nodes that work but cannot hold their room, and tells the breaker. */
export function giveUpOnUnfit(facts: Facts): Effect[][] {
  const names = new Set(Object.values(facts.ledger.room).flatMap(({ unfit = {} }) => Object.keys(unfit)));
  return [...names].map((name) => {
    const claim = facts.claims.get(name);
    const node = claim && nodeOf(facts, claim);
    if (!claim || !node || !isInitialized(claim) || !isNodeReady(node) || runsWorkloads(facts, node)) return [];
    if (!mustSuitItsRoom(facts, name)) return [];
    const dueAtMs = Math.max(unfitSinceMs(facts, name), turnedAtMs(facts, claim, "Initialized")) + PATIENCE_MS;
    if (facts.nowMs < dueAtMs) return [requeueAt(dueAtMs)];
    const obstacle = taintObstacle(facts, claim, node) ??
      otherObstacle(claim, node) ?? {
        reason: "NodeTooSmall",
        message: `Node ${node.metadata.name} cannot hold one pod of ${sourceKeysOn(facts, name)[0]}, which it was bought for`,
      };
    const counted = reportFailure(facts, launchedAs(facts, claim), { kind: "waste", ...obstacle });
    return [
      ...deleteClaim(facts, claim, obstacle.reason, obstacle.message),
      { kind: "afterwards", records: [forget("trials", uidOf(claim)), ...counted] },
    ];
  });
}
