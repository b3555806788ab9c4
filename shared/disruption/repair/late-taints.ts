// A node can start well and then lose its pods to a taint. It is removed as empty, and its like is bought again.
import { failuresOf, launchedAs, reportFailure, YOUNG_FOR_MS } from "../../lifecycle/breaker/failures.ts";
import type { Effect } from "../../model/effects.ts";
import type { Facts } from "../../model/facts.ts";
import { taintObstacle } from "../../model/nodes/new-nodes.ts";
import { isNodeReady } from "../../model/nodes/nodes.ts";
import { uidOf } from "../../model/objects.ts";
import { isMovable } from "../../model/workloads/pods.ts";
import { createdAtMs } from "../../util/time.ts";
import { disruptableNodes } from "../candidates/disruptable-nodes.ts";
import { startUpMs } from "../replacement/expiry.ts";

/** Tells the breaker, once, of each young node that stands empty while a taint keeps pods off it. */
export function reportLateTaints(facts: Facts): Effect[] {
  return disruptableNodes(facts).flatMap(({ name, claim, node, pool, isEmpty }) => {
    // A cordon is someone's own drain.
    if (!isEmpty || node.spec.unschedulable || !isNodeReady(node) || facts.ledger.trials[uidOf(claim)]) return [];
    const readyAtMs = createdAtMs(claim, 0) + startUpMs(claim);
    if (facts.nowMs > readyAtMs + YOUNG_FOR_MS) return [];
    if (failuresOf(facts, pool.metadata.name).some((failure) => failure.claim === name)) return [];
    const successors = facts.pendingPods.filter((pod) => isMovable(pod) && createdAtMs(pod, 0) >= readyAtMs);
    const obstacle = taintObstacle(facts, claim, node, successors);
    return obstacle ? reportFailure(facts, launchedAs(facts, claim), { kind: "waste", ...obstacle }) : [];
  });
}
