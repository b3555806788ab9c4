import { isTrue, timestampOf, type ConditionChange } from "../../api/core/conditions.ts";
import type { Node } from "../../api/core/kubernetes.ts";
import { ANNOTATION, FINALIZER } from "../../api/names.ts";
import type { NodeClaim } from "../../api/resources/node-claim.ts";
import { attemptOf, deleteClaim, removalOf, turnedAtMs } from "../../model/claims.ts";
import { annotate, inform, requeueAt, setFinalizer, setStatus, warn, type Effect } from "../../model/effects.ts";
import type { Facts } from "../../model/facts.ts";
import { keyOf, type Attempt, type Removal } from "../../model/ledger/ledger.ts";
import { deletedAtMs } from "../../model/objects.ts";
import { durationMs, parseTime } from "../../util/time.ts";
import { removeMachineOf } from "../launch/attempts.ts";
import { decideDrain } from "./drain.ts";
import { attachedVolumes, DETACH_WITHIN_MS, nextDetachCheckMs } from "./volumes.ts";

/** Deletes a claim whose pods cannot be kept past a deadline, whatever their budgets say. */
export function deleteClaimBy(
  facts: Facts,
  claim: NodeClaim,
  deadlineMs: number,
  reason: string,
  message: string,
): Effect[] {
  return [...tightenDeadline(claim, deadlineMs), ...deleteClaim(facts, claim, reason, message)];
}

export const deadlineOf = (claim: NodeClaim): number =>
  parseTime(claim.metadata.annotations?.[ANNOTATION.terminationTimestamp]) ?? Infinity;

export const tightenDeadline = (claim: NodeClaim, deadlineMs: number): Effect[] =>
  deadlineMs < deadlineOf(claim) ? annotate(claim, { [ANNOTATION.terminationTimestamp]: timestampOf(deadlineMs) }) : [];

/** Drains, waits for volumes, orders the machine's removal, and lets the claim go only once that is confirmed. */
export function decideTermination(facts: Facts, claim: NodeClaim): Effect[][] {
  const attempt = attemptOf(facts, claim);
  if (!attempt) return [setFinalizer(claim, FINALIZER.termination, false)];
  const nodes = facts.nodesByMachine.get(keyOf(attempt.machineId)) ?? [];
  const removal = removalOf(facts, claim);
  if (removal) return [awaitRemoval(facts, claim, removal, nodes.length > 0)];

  const graceMs = durationMs(claim.spec.terminationGracePeriod);
  if (Number.isFinite(graceMs) && deadlineOf(claim) === Infinity) {
    const deadlineMs = (deletedAtMs(claim) ?? facts.nowMs) + graceMs;
    const message = `All pods will be deleted by ${timestampOf(deadlineMs)}`;
    const warnings = [claim, ...nodes].map((each) => warn(each, "TerminationGracePeriodExpiring", message));
    return [[...tightenDeadline(claim, deadlineMs), ...warnings]];
  }

  const drains = nodes
    .map((node) => decideDrain(facts, node, deadlineOf(claim)))
    .filter((drain) => drain.state === "draining");
  if (drains[0]) {
    return [
      ...drains.flatMap(({ decisions }) => decisions),
      setStatus(
        claim,
        [{ type: "Drained", status: "Unknown", reason: "Draining", message: drains[0].message }],
        facts.nowMs,
      ),
    ];
  }
  // A machine with no Node may still join before it is deleted, so its removal includes a drain.
  return [
    nodes[0]
      ? awaitVolumes(facts, claim, attempt, nodes[0])
      : removeMachineOf(facts, claim, attempt, "ClaimDeleted", true),
  ];
}

function awaitVolumes(facts: Facts, claim: NodeClaim, attempt: Attempt, node: Node): Effect[] {
  const say = (state: Omit<ConditionChange, "type">) =>
    setStatus(
      claim,
      [
        { type: "Drained", status: "True" },
        { type: "VolumesDetached", ...state },
      ],
      facts.nowMs,
    );
  const removal = removeMachineOf(facts, claim, attempt, "ClaimDeleted", false);
  const attached = attachedVolumes(facts, node)?.join(", ");
  if (attached === "") return [...removal, ...say({ status: "True" })];

  const waitedMs = isTrue(claim, "Drained") ? facts.nowMs - turnedAtMs(facts, claim, "Drained") : 0;
  const isLate = facts.nowMs >= deadlineOf(claim);
  if (isLate || waitedMs >= DETACH_WITHIN_MS) {
    const reason = isLate ? "TerminationGracePeriodElapsed" : "VolumeDetachmentTimedOut";
    const message = `Its machine goes without waiting longer for ${attached ?? "its volumes"} to detach`;
    return [...removal, warn(claim, reason, message), ...say({ status: "False", reason })];
  }
  const reason = "AwaitingVolumeDetachment";
  const message = attached ? `Waiting for ${attached} to detach` : "Volume attachments cannot be read";
  const nextMs = Math.min(deadlineOf(claim), nextDetachCheckMs(facts.nowMs, waitedMs));
  return [requeueAt(nextMs), inform(node, reason, message), ...say({ status: "Unknown", reason, message })];
}

function awaitRemoval(facts: Facts, claim: NodeClaim, removal: Removal, hasNode: boolean): Effect[] {
  if (removal.goneAtMs !== undefined) return hasNode ? [] : setFinalizer(claim, FINALIZER.termination, false);
  const type = "InstanceTerminating";
  const message = removal.problem;
  if (message) {
    const change = {
      type,
      status: isTrue(claim, type) ? "True" : "Unknown",
      reason: "AwaitingAzure",
      message,
    } as const;
    return [warn(claim, "FailedTerminating", message), ...setStatus(claim, [change], facts.nowMs)];
  }
  return removal.deleteSentAtMs === undefined ? [] : setStatus(claim, [{ type, status: "True" }], facts.nowMs);
}
