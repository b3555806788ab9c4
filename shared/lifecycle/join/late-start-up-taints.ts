// AKS cannot give an agent pool's node its start-up taints at boot, so they come when the Node is registered.
// By then the agent that should lift one may have looked for it, and found nothing.
import type { Node } from "../../api/core/kubernetes.ts";
import type { NodeClaim } from "../../api/resources/node-claim.ts";
import { attemptOf, turnedAtMs } from "../../model/claims.ts";
import { inform, requeueAt, type Effect } from "../../model/effects.ts";
import { podsOn, type Facts } from "../../model/facts.ts";
import { kindOf } from "../../model/kinds/kinds.ts";
import { runsWorkloads } from "../../model/nodes/new-nodes.ts";
import { findTaint } from "../../model/nodes/nodes.ts";
import { isDeleting } from "../../model/objects.ts";
import { isDaemonPod, isPodReady, readySince } from "../../model/workloads/pods.ts";
import { createdAtMs, MINUTE, parseTime } from "../../util/time.ts";

/** An agent that has been Ready for this long is not about to lift the taint. */
const PATIENCE_MS = 2 * MINUTE;

/** Restarts the daemons that are older than a start-up taint which stays. Their successors see it from their start. */
export function restartEarlyDaemons(facts: Facts, claim: NodeClaim, node: Node): Effect[] {
  const taint = claim.spec.startupTaints?.find((each) => findTaint(node, each));
  if (!taint || !kindOf(attemptOf(facts, claim)?.machineId ?? "")?.getsTaintsLate) return [];
  if (runsWorkloads(facts, node)) return [];

  const taintedAtMs = turnedAtMs(facts, claim, "Registered");
  // Agents often tolerate every taint, so nothing tells which one it is.
  return podsOn(facts, node)
    .filter(isDaemonPod)
    .filter((pod) => isPodReady(pod) && !isDeleting(pod) && createdAtMs(pod, Infinity) <= taintedAtMs)
    .flatMap((pod): Effect[] => {
      const dueAtMs = Math.max(taintedAtMs, parseTime(readySince(pod)) ?? 0) + PATIENCE_MS;
      if (facts.nowMs < dueAtMs) return [requeueAt(dueAtMs)];
      const message = `Restarted, since it began before its Node got the start-up taint ${taint.key}, which is still there`;
      return [{ kind: "delete", object: pod }, inform(pod, "RestartedForStartupTaint", message)];
    });
}
