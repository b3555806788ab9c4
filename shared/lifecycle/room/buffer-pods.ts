// From a CapacityBuffer to its virtual pods. `joinery plan` shares this, so its imports stay light.
import type { CapacityBuffer } from "../../api/resources/capacity-buffer.ts";
import type { PodTemplate } from "../../api/core/kubernetes.ts";
import { parseResources } from "../../api/core/quantity.ts";
import { MOST_VIRTUAL_PODS, virtualPods } from "../../model/room/room.ts";
import { specRequests } from "../../scheduling/pods/requests.ts";
import { messageOf } from "../../util/text.ts";

const SCALABLE_KINDS = ["Deployment", "StatefulSet", "ReplicaSet"] as const;

export interface BufferProblem {
  reason: "PodTemplateNotFound" | "ScalableRefNotFound" | "ResolutionFailed";
  message: string;
}

/** The object that gives a buffer's pods their shape. */
export type BufferTarget = { template: PodTemplate } | { spec: { replicas?: number; template: PodTemplate } };

type TargetRef = { kind: "PodTemplate" | (typeof SCALABLE_KINDS)[number]; name: string };

const failed = (message: string): BufferProblem => ({ reason: "ResolutionFailed", message });

export function targetRefOf({ spec }: CapacityBuffer): TargetRef | BufferProblem {
  // Another project's CRD may let a buffer have no spec.
  const { podTemplateRef, scalableRef } = spec ?? {};
  if (podTemplateRef && !scalableRef) return { kind: "PodTemplate", name: podTemplateRef.name };
  if (podTemplateRef || !scalableRef) return failed("spec: set either podTemplateRef or scalableRef");
  const kind = SCALABLE_KINDS.find((each) => each === scalableRef.kind);
  return kind && (scalableRef.apiGroup || "apps") === "apps"
    ? { kind, name: scalableRef.name }
    : failed("spec.scalableRef: name a Deployment, StatefulSet or ReplicaSet, or else use podTemplateRef");
}

/** `target` is undefined if it does not exist. With a problem, there are no pods. */
export function bufferPods(buffer: CapacityBuffer, target: BufferTarget | undefined) {
  const set = podSetOf(buffer, target);
  const name = `capacity-buffer-${buffer.metadata.name}`;
  return "reason" in set
    ? { ...virtualPods(buffer, name, []), unresolved: set }
    : { ...virtualPods(buffer, name, [set]), unresolved: undefined };
}

function podSetOf(buffer: CapacityBuffer, target: BufferTarget | undefined) {
  const ref = targetRefOf(buffer);
  if ("reason" in ref) return ref;
  if (!target) {
    const reason = ref.kind === "PodTemplate" ? "PodTemplateNotFound" : "ScalableRefNotFound";
    const message = `There is no ${ref.kind} ${ref.name} in namespace ${buffer.metadata.namespace ?? "default"}`;
    return { reason, message } satisfies BufferProblem;
  }
  const { template, replicas } =
    "spec" in target ? { replicas: 1, ...target.spec } : { template: target.template, replicas: undefined };
  try {
    const count = countOf(buffer, template, replicas);
    if (count === Infinity)
      return failed("spec: set replicas, a percentage of a scalableRef, or limits on something that the pod requests");
    return count > MOST_VIRTUAL_PODS
      ? failed(`spec: it comes to ${count} pods, and a buffer may have ${MOST_VIRTUAL_PODS}`)
      : { template, count };
  } catch (error) {
    return failed(messageOf(error));
  }
}

/** Infinity if nothing bounds it. */
function countOf({ spec }: CapacityBuffer, template: PodTemplate, workloadReplicas: number | undefined): number {
  const asked = spec.replicas === undefined ? [] : [spec.replicas];
  if (spec.percentage !== undefined && workloadReplicas !== undefined)
    asked.push(Math.ceil((spec.percentage * workloadReplicas) / 100));
  const requests = specRequests(template.spec);
  const fitting = Object.entries(parseResources(spec.limits)).flatMap(([name, most]) =>
    requests[name] ? Math.floor(most / requests[name]) : [],
  );
  return Math.max(0, Math.min(asked.length > 0 ? Math.max(...asked) : Infinity, ...fitting));
}
