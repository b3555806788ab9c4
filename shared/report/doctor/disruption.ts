// Doctor's checks of machines that should have gone, and bill until someone acts.

import type { Cluster } from "../../api/cluster.ts";
import { isTrue } from "../../api/core/conditions.ts";
import type { PodDisruptionBudget } from "../../api/core/kubernetes.ts";
import { dueFaultOf, repairBlocker } from "../../disruption/repair/repair.ts";
import { driftedSinceMs } from "../../disruption/replacement/drift.ts";
import { expiredClaims, expiryBlocker, expiryProblem } from "../../disruption/replacement/expiry.ts";
import { whyKept } from "../../disruption/why-kept.ts";
import { blockedForMs, podsToDrain } from "../../lifecycle/remove/drain.ts";
import { awaitingTurn, haltedNodes } from "../../lifecycle/remove/rolling-drain.ts";
import { deadlineOf } from "../../lifecycle/remove/terminate.ts";
import { leavingNodes, nodeOf, ourClaims, ourPools } from "../../model/claims.ts";
import type { Facts, Workloads } from "../../model/facts.ts";
import { isDeleting, uidOf } from "../../model/objects.ts";
import { evictionBlocker, isNeverEvictable, isReleased, podName } from "../../model/workloads/pods.ts";
import { HOUR, MINUTE } from "../../util/time.ts";
import { namesOf, someOf, span } from "../words.ts";
import { failed, warning, type CheckResult } from "./checks.ts";

/** A drain may wait this long for a new node, or for a pod that it has moved. */
const SLOW_AFTER_MS = 10 * MINUTE;
/** Why drift may never replace a node, as against why its turn has not come. */
const LASTING_BLOCKERS = new Set([
  "PodDisruptionBudget",
  "DoNotDisrupt",
  "LocalVolume",
  "SharedClaim",
  "SurgeFailed",
  "PodsWouldNotFit",
  "NoHeadroom",
  "DriftedFromBirth",
]);

function blockedDrains(facts: Facts, budgets: PodDisruptionBudget[]): CheckResult[] {
  const bounded = new Set(
    ourClaims(facts).flatMap((claim) => (deadlineOf(claim) < Infinity && nodeOf(facts, claim)) || []),
  );
  return leavingNodes(facts).flatMap((node) => {
    if (haltedNodes(facts).has(node))
      return warning(
        `The pause has halted the drain of node ${node.metadata.name}, whose machine still bills`,
        `To finish it in the pause, run kubectl delete node ${node.metadata.name}.`,
      );
    const forMs = blockedForMs(facts, node);
    const pods = podsToDrain(facts, node).filter((pod) => !isDeleting(pod));
    const hopeless = pods.find((pod) => isNeverEvictable(pod, budgets) && !isReleased(pod));
    const blocker = (hopeless ? [hopeless] : pods)
      .map((pod) => evictionBlocker(pod, budgets, facts.nowMs))
      .find(Boolean);
    if (forMs === 0 || (!hopeless && forMs < (blocker ? MINUTE : SLOW_AFTER_MS))) return [];
    if (!blocker && pods.some((pod) => awaitingTurn(facts).has(pod))) return [];
    const stuck = pods.find((pod) => facts.ledger.surges[uidOf(pod)]?.failure);
    const failure =
      stuck && `Pod ${podName(stuck)} cannot be spared, and ${facts.ledger.surges[uidOf(stuck)]!.failure}`;
    const cause = failure ?? blocker ?? `It waits for ${someOf(pods.map(podName))}`;
    return (hopeless && !bounded.has(node) ? failed : warning)(
      `The drain of node ${node.metadata.name} has been blocked for ${span(forMs)}, and its machine still bills. ${cause}`,
      "Relax that protection, add a replica, or delete the pod. A terminationGracePeriod on the pool bounds later drains.",
    );
  });
}

function blockedRepairs(facts: Facts): CheckResult[] {
  const byBlocker = Map.groupBy(ourClaims(facts), (claim) => {
    const fault = dueFaultOf(facts, claim);
    return fault && repairBlocker(facts, claim, fault);
  });
  const cure = "If they will not come back, run kubectl delete nodeclaim on them.";
  return [...byBlocker].flatMap(([blocker, claims]) =>
    blocker ? warning(`Repair of ${namesOf(claims)} is paused: ${blocker}`, cure) : [],
  );
}

function blockedDrift(facts: Facts, workloads: Workloads): CheckResult[] {
  const overdue = ourClaims(facts).filter(
    (claim) => isTrue(claim, "Drifted") && driftedSinceMs(claim) <= facts.nowMs - HOUR,
  );
  const byReason = Map.groupBy(overdue, (claim) => whyKept(facts, workloads, claim).reason);
  return [...byReason].flatMap(([reason, claims]) =>
    LASTING_BLOCKERS.has(reason)
      ? warning(
          `Drift has not replaced ${namesOf(claims)} for over an hour (${reason}), so changes and patches are held up`,
          `To see what to relax, run joinery explain node ${claims[0]!.metadata.name}.`,
        )
      : [],
  );
}

export const checkPause = ({ name, pausedAt }: Cluster): CheckResult[] =>
  pausedAt
    ? [
        warning(
          `Disruption has been paused since ${pausedAt}, so no node is patched, and empty ones bill`,
          `Run joinery cluster resume ${name}.`,
        ),
      ]
    : [];

export function checkDisruption(facts: Facts, workloads: Workloads): CheckResult[] {
  if (facts.cluster.mode === "observe") return [];
  const shortLives = ourPools(facts).flatMap((pool) => {
    const [{ name }, problem] = [pool.metadata, expiryProblem(facts, pool)];
    return problem ? warning(`In pool ${name}, ${problem}`, `Put that right with kubectl edit nodepool ${name}.`) : [];
  });
  const overdue = expiredClaims(facts).flatMap((claim) => {
    const [{ name }, blocker] = [claim.metadata, expiryBlocker(facts, claim)];
    const cure = `Move the data and delete the PersistentVolumeClaim, or give it up with kubectl delete nodeclaim ${name}.`;
    return blocker ? warning(`Claim ${name} is past its expireAfter, and is kept. ${blocker}`, cure) : [];
  });
  return [
    ...blockedDrains(facts, workloads.budgets),
    ...blockedRepairs(facts),
    ...blockedDrift(facts, workloads),
    ...shortLives,
    ...overdue,
  ];
}
