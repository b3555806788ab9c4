// A CapacityBuffer as a source of room, and its status.
import { ACTIVE_CAPACITY, type CapacityBuffer } from "../../api/resources/capacity-buffer.ts";
import type { ConditionChange } from "../../api/core/conditions.ts";
import type { ObjectMeta } from "../../api/core/kubernetes.ts";
import { setStatus, warn, type Effect } from "../../model/effects.ts";
import type { Facts } from "../../model/facts.ts";
import type { RoomSource } from "../../model/room/room.ts";
import { bufferPods, type BufferProblem, type BufferTarget } from "./buffer-pods.ts";
import { ORDER } from "./place-room.ts";
import { standingOf, standingWords, type Standing } from "./standing.ts";

export function bufferSource(buffer: CapacityBuffer, target?: BufferTarget & { metadata: ObjectMeta }): RoomSource {
  const { unresolved, ...source } = bufferPods(buffer, target);
  const report = (facts: Facts): Effect[] => {
    const standing = standingOf(facts, source);
    const podTemplateRef = unresolved ? undefined : buffer.spec.podTemplateRef;
    const fields = {
      replicas: unresolved ? undefined : source.pods.length,
      provisioningStrategy: buffer.spec?.provisioningStrategy ?? ACTIVE_CAPACITY,
      podTemplateRef,
      podTemplateGeneration: podTemplateRef && target?.metadata.generation,
    };
    const changed = setStatus(buffer, conditionsOf(standing, unresolved), facts.nowMs, fields);
    if (changed.length === 0 || (!unresolved && standing.missing === 0)) return changed;
    const { reason, message } = unresolved ?? { reason: "FailedScheduling", message: standingWords(standing) };
    return [...changed, warn(buffer, reason, message)];
  };
  return { ...source, order: ORDER.buffer, problem: unresolved?.message, report };
}

function conditionsOf(standing: Standing, unresolved: BufferProblem | undefined): ConditionChange[] {
  const provisioning = (): Omit<ConditionChange, "type"> => {
    if (unresolved) return { status: "False", reason: "NotReadyForProvisioning", message: unresolved.message };
    if (standing.wanted === 0) return { status: "False", reason: "BufferEmpty", message: "It asks for no pods" };
    const message = standingWords(standing);
    return standing.ready === standing.wanted
      ? { status: "True", reason: "FitsExistingCapacity", message }
      : { status: "False", reason: "RequiresNewCapacity", message };
  };
  return [
    { type: "ReadyForProvisioning", status: unresolved ? "False" : "True", reason: "Resolved", ...unresolved },
    { type: "Provisioning", ...provisioning() },
  ];
}
