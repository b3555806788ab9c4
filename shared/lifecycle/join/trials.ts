// A new node is on trial until it has worked for a few minutes. One that fails is deleted, and the breaker is told.
import { conditionOf } from "../../api/core/conditions.ts";
import type { Node, Pod } from "../../api/core/kubernetes.ts";
import type { NodeClaim } from "../../api/resources/node-claim.ts";
import { deleteClaim, isInitialized, nodeOf, poolNameOf, turnedAtMs } from "../../model/claims.ts";
import { deviceObstacle } from "../../model/workloads/devices.ts";
import { forget, record, requeueAt, type Effect } from "../../model/effects.ts";
import type { Facts } from "../../model/facts.ts";
import type { Trial } from "../../model/ledger/breaker.ts";
import {
  flawOf,
  isUnproven,
  otherObstacle,
  podsWaitingFor,
  roomObstacle,
  runsWorkloads,
  taintObstacle,
  UNDECLARED_TAINT,
  type Obstacle,
} from "../../model/nodes/new-nodes.ts";
import { hasSpotNotice, isNodeReady, readinessChangedAtMs } from "../../model/nodes/nodes.ts";
import { isDeleting, uidOf } from "../../model/objects.ts";
import { isMovable, podName } from "../../model/workloads/pods.ts";
import { holdsRoom } from "../../model/room/room.ts";
import { createdAtMs, MINUTE, SECOND } from "../../util/time.ts";
import { SPOT_EVICTED } from "../breaker/blame.ts";
import { countSuccesses } from "../breaker/count.ts";
import { failuresOf, launchedAs, reportFailure, wavesOf, YOUNG_FOR_MS, type Cause } from "../breaker/failures.ts";
import { isCurrent } from "../breaker/generations.ts";
import { recordOutcomes, type Outcome } from "../breaker/outcomes.ts";
import { giveUpOnUnfit, unfitSinceMs } from "../room/unfit-nodes.ts";
import { initializationDeadlineMs, mustBeKept, patienceWithTaintsMs, registeredAtMs } from "./initialize.ts";

const TRIAL_MS = 5 * MINUTE;
/** kube-scheduler can take this long over a pod whose volumes are being made. */
const BINDING_MS = 10 * MINUTE;
/** A node that was given up after starting for this long was not merely slow. Nor were this many rounds of them. */
const STUCK = { afterMs: 15 * MINUTE, rounds: 3 };

type TrialResult =
  | { state: "open"; untilMs?: number }
  | { state: "served" | "passed" | "void" }
  | { state: "failed"; cause: Cause; deletes?: boolean };

const failed = (obstacle: Obstacle, deletes = false): TrialResult => ({
  state: "failed",
  cause: { kind: "waste", ...obstacle },
  deletes,
});

export function judgeTrials(facts: Facts): Effect[][] {
  const judged = Object.entries(facts.ledger.trials).map(([uid, trial]) => {
    const found = facts.claims.get(trial.claim);
    const claim = found && uidOf(found) === uid ? found : undefined;
    return { uid, trial, claim, result: resultOf(facts, trial, claim) };
  });
  const decisions = judged.map(({ uid, trial, claim, result }): Effect[] => {
    if (result.state === "open") return result.untilMs ? [requeueAt(result.untilMs)] : [];
    if (result.state === "served")
      return [record("trials", uid, { ...trial, served: true, heldRoom: holdsRoom(facts, trial.claim) || undefined })];
    const ended = forget("trials", uid);
    if (result.state !== "failed") return [ended];
    const { cause, deletes } = result;
    const counted = [ended, ...reportFailure(facts, trial, cause)];
    // Counted once the claim is deleted, since a node that has left its trial is not deleted for it again.
    return claim && deletes && !mustBeKept(facts, claim)
      ? [...deleteClaim(facts, claim, cause.reason, cause.message), { kind: "afterwards", records: counted }]
      : counted;
  });
  const passed = judged.flatMap(({ trial, claim, result }) =>
    result.state === "passed" ? { ...trial, flaw: claim && flawOf(claim, nodeOf(facts, claim)) } : [],
  );
  const outcomes = judged.flatMap(({ trial: { pool }, result }): Outcome[] => {
    if (result.state === "failed" && result.cause.kind !== "abandoned") return [{ pool, failure: result.cause.reason }];
    return result.state === "served" ? [{ pool }] : [];
  });
  return [
    ...decisions,
    giveUpOnUnscheduled(facts),
    ...giveUpOnUnfit(facts),
    [...countSuccesses(facts, passed), ...recordOutcomes(facts, outcomes)],
  ];
}

const wasTainted = (facts: Facts, pool: string): boolean =>
  failuresOf(facts, pool).some(({ reason, poolWorks }) => reason === UNDECLARED_TAINT && !poolWorks);

function resultOf(facts: Facts, trial: Trial, claim: NodeClaim | undefined): TrialResult {
  const pods = podsWaitingFor(facts, trial.claim);
  const node = claim && nodeOf(facts, claim);
  if (!claim || !node || isDeleting(claim)) return judgeDeleted(facts, trial, claim, pods);
  if (!isInitialized(claim)) {
    const isOverdue = facts.nowMs >= initializationDeadlineMs(facts, claim);
    return isOverdue ? failed(whyUninitialized(claim)) : { state: "open" };
  }
  if (isNodeReady(node) && unfitSinceMs(facts, trial.claim) < Infinity) return { state: "open" };
  if (trial.served) return judgeServing(facts, claim, node);
  if (runsWorkloads(facts, node) || pods.length === 0) return { state: "served" };
  return judgeUnused(facts, claim, node, pods);
}

function whyUninitialized(claim: NodeClaim): Obstacle {
  const { reason = "NotInitialized", message } = conditionOf(claim, "Initialized") ?? {};
  return { reason, message: `Node ${claim.status?.nodeName} did not initialize. ${message}` };
}

/** Whoever deletes new nodes before they are of use, buying more will not help. */
function judgeDeleted(facts: Facts, trial: Trial, claim: NodeClaim | undefined, pods: Pod[]): TrialResult {
  const node = claim && nodeOf(facts, claim);
  if (trial.served && (!trial.heldRoom || runsWorkloads(facts, node)))
    return { state: isNodeReady(node) && !wasTainted(facts, trial.pool) ? "passed" : "void" };
  if (!isCurrent(facts, trial)) return { state: "void" };
  const isWanted =
    pods.length > 0 || holdsRoom(facts, trial.claim) || facts.pools.get(trial.pool)?.spec.replicas !== undefined;
  if (claim && !isInitialized(claim) && !isWanted) {
    const earlier = failuresOf(facts, trial.pool).filter(
      ({ kind, poolWorks, atMs }) => kind === "abandoned" && !poolWorks && atMs <= trial.launchedAtMs,
    );
    const isStuck = facts.nowMs >= registeredAtMs(facts, claim) + STUCK.afterMs || wavesOf(earlier) + 1 >= STUCK.rounds;
    return { state: "failed", cause: { kind: isStuck ? "waste" : "abandoned", ...whyUninitialized(claim) } };
  }
  const message = `The node of claim ${trial.claim} was deleted or lost before it took a pod`;
  if (!isWanted) return { state: "void" };
  const isLost = Object.values(facts.ledger.removals).some(
    (each) => each.claim === trial.claim && !each.drain && each.reason !== "ClaimDeleted",
  );
  if (trial.traits.spot && (isLost || (node && hasSpotNotice(node))))
    return { state: "failed", cause: { kind: "shortage", reason: SPOT_EVICTED, message } };
  const wasStuck = claim && !isInitialized(claim) && facts.nowMs >= registeredAtMs(facts, claim) + TRIAL_MS;
  return failed(wasStuck ? whyUninitialized(claim) : { reason: "NodeDeleted", message });
}

function judgeServing(facts: Facts, claim: NodeClaim, node: Node): TrialResult {
  if (!isNodeReady(node)) {
    const downAtMs = readinessChangedAtMs(node) ?? facts.nowMs;
    const message = `Node ${node.metadata.name} stopped being Ready within minutes of its start`;
    return facts.nowMs < downAtMs + TRIAL_MS ? { state: "open" } : failed({ reason: "NodeNotReady", message });
  }
  const readyAtMs = turnedAtMs(facts, claim, "Initialized");
  const successors = facts.pendingPods.filter((pod) => isMovable(pod) && createdAtMs(pod, 0) >= readyAtMs);
  // A cordon here is someone's own drain.
  const taint = !node.spec.unschedulable && taintObstacle(facts, claim, node, successors);
  if (taint) return failed(taint, true);
  const trialMs = wasTainted(facts, poolNameOf(claim) ?? "") ? YOUNG_FOR_MS : TRIAL_MS;
  return { state: facts.nowMs < readyAtMs + trialMs ? "open" : "passed" };
}

/** It is initialized and empty, and its pods still wait. */
function judgeUnused(facts: Facts, claim: NodeClaim, node: Node, pods: Pod[]): TrialResult {
  const tooSmall = roomObstacle(facts, node, pods) ?? deviceObstacle(facts, node, pods);
  if (tooSmall) return failed(tooSmall, true);

  const notReady = isNodeReady(node) ? undefined : { reason: "NodeNotReady", message: "The Node is no longer Ready" };
  const obstacle = notReady ?? taintObstacle(facts, claim, node, pods) ?? otherObstacle(claim, node);
  const readyAtMs = turnedAtMs(facts, claim, "Initialized");
  const deadlineMs = readyAtMs + (obstacle ? patienceWithTaintsMs(facts, claim) : BINDING_MS);
  if (facts.nowMs >= deadlineMs) {
    return obstacle ? failed(obstacle, true) : { state: "failed", cause: unscheduled(node, pods), deletes: true };
  }
  // The relay does not report a pod being bound, and other pods may be waiting for this node to prove its pool.
  const isProbe = Object.keys(facts.ledger.failures).length > 0 && facts.nowMs < readyAtMs + 30 * SECOND;
  return { state: "open", untilMs: isProbe ? facts.nowMs + 3 * SECOND : deadlineMs };
}

const unscheduled = (node: Node, pods: Pod[]): Cause => ({
  kind: "unscheduled",
  reason: "PodsNotScheduled",
  message: `Node ${node.metadata.name} had room for pod ${podName(pods[0]!)}, but its scheduler did not put it there. kubectl describe pod says why`,
});

/** An older node that is empty is kept for the pods that are planned onto it, but not for ever. */
function giveUpOnUnscheduled(facts: Facts): Effect[] {
  return Object.entries(facts.ledger.nominations).flatMap(([name, { idleSinceMs = Infinity }]) => {
    const claim = facts.claims.get(name);
    if (!claim || facts.nowMs < idleSinceMs + BINDING_MS || isUnproven(facts, claim)) return [];
    const [node, pods] = [nodeOf(facts, claim), podsWaitingFor(facts, name)];
    if (!node || pods.length === 0 || runsWorkloads(facts, node)) return [];
    const failure = reportFailure(facts, launchedAs(facts, claim), unscheduled(node, pods));
    return [...failure, forget("nominations", name)];
  });
}
