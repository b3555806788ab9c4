import type { Pod, PodDisruptionBudget } from "../../api/core/kubernetes.ts";
import { claimsIn, leavingNodes } from "../../model/claims.ts";
import { podsOn, type Facts } from "../../model/facts.ts";
import { isDeleting } from "../../model/objects.ts";
import { gracePeriodMs, isMovable, isNeverEvictable, isProtected } from "../../model/workloads/pods.ts";
import { MINUTE } from "../../util/time.ts";
import { blockedForMs } from "../remove/drain.ts";
import { rollingPods } from "../remove/rolling-drain.ts";
import { deadlineOf } from "../remove/terminate.ts";

/** A drain that has moved nothing for this long may never, so no room is kept for its pods. */
const KEEP_ROOM_FOR_MS = 10 * MINUTE;
/** Time enough for a new node to start. */
const AHEAD_OF_DEADLINE_MS = 5 * MINUTE;

/** Pods on leaving nodes, which will be pending soon. Those that no drain will move, or no owner remake, get no node. */
export function displacedPods(facts: Facts, budgets: PodDisruptionBudget[]): Pod[] {
  const { nowMs } = facts;
  const deadlines = new Map(claimsIn(facts, "terminating").map((claim) => [claim.status?.nodeName, deadlineOf(claim)]));
  return leavingNodes(facts).flatMap((node) => {
    const leftMs = (deadlines.get(node.metadata.name) ?? Infinity) - nowMs;
    const isForcedSoon = (pod: Pod) => leftMs < AHEAD_OF_DEADLINE_MS + gracePeriodMs(pod);
    const isStuck = blockedForMs(facts, node) >= KEEP_ROOM_FOR_MS;
    const isHeld = (pod: Pod) =>
      (isStuck && !rollingPods(facts).has(pod)) || isProtected(pod, nowMs) || isNeverEvictable(pod, budgets);
    return podsOn(facts, node).filter(
      (pod) =>
        pod.metadata.ownerReferences?.length &&
        isMovable(pod) &&
        (isDeleting(pod) || isForcedSoon(pod) || !isHeld(pod)),
    );
  });
}
