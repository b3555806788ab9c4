// The manifests' CapacityBuffers, and a plan that has room for them.
import type { CapacityBuffer } from "../../shared/api/resources/capacity-buffer.ts";
import type { PodTemplate } from "../../shared/api/core/kubernetes.ts";
import { bufferPods, targetRefOf } from "../../shared/lifecycle/room/buffer-pods.ts";
import { isVirtual } from "../../shared/model/room/room.ts";
import { plan } from "../../shared/scheduling/plan.ts";
import { idOf, namespaceOf } from "../../shared/scheduling/pods/pod-terms.ts";
import type { Plan, PlanInput } from "../../shared/scheduling/types.ts";
import { perObject } from "../../shared/util/memo.ts";
import type { Objects } from "../manifests/manifests.ts";
import type { Workload } from "../manifests/workload.ts";
import { admissionBy } from "./admission.ts";
import { withMorePods } from "./more-pods.ts";

export interface BufferResult {
  name: string;
  replicas: number;
  /** For how many of them the plan has room. */
  placed: number;
  reason?: string;
}

const byId = perObject(
  (targets: (Workload | Objects["PodTemplate"][number])[]) => new Map(targets.map((each) => [idOf(each), each])),
);

/** The template that a buffer names, if the input has it, and its workload's replicas. */
export function targetOf(buffer: CapacityBuffer, objects: Objects) {
  const ref = targetRefOf(buffer);
  const namespace = namespaceOf(buffer);
  if ("reason" in ref) return undefined;
  const found = byId(objects[ref.kind]).get(`${namespace}/${ref.name}`);
  const admitted = (template: PodTemplate) => ({ ...template, spec: admissionBy(objects)(template.spec, namespace) });
  if (!found) return undefined;
  return "template" in found
    ? { template: admitted(found.template) }
    : { spec: { replicas: found.spec.replicas ?? 1, template: admitted(found.spec.template) } };
}

export const buffersIn = (objects: Objects) =>
  objects.CapacityBuffer.map((buffer) => bufferPods(buffer, targetOf(buffer, objects)));

/** `first` is the plan for all that comes before the buffers, if that is more than the pods. */
export function planWithBuffers(
  input: PlanInput,
  sources: ReturnType<typeof buffersIn>,
  first?: Plan,
): { planned: Plan; buffers: BufferResult[] } {
  if (sources.length === 0) return { planned: first ?? plan(input), buffers: [] };
  const room = sources.flatMap(({ pods }) => pods);
  const together = first ? undefined : plan({ ...input, pods: [...input.pods, ...room] });
  const planned = together?.unschedulable.every(({ pod }) => isVirtual(pod))
    ? together
    : withMorePods(input, first ?? plan(input), room);
  const reasons = new Map(planned.unschedulable.map(({ pod, reason }) => [pod, reason]));
  const buffers = sources.map(({ owner, pods, unresolved }) => {
    const refusals = pods.flatMap((pod) => reasons.get(pod) ?? []);
    const reason = unresolved?.message ?? refusals[0];
    return { name: idOf(owner), replicas: pods.length, placed: pods.length - refusals.length, reason };
  });
  return {
    planned: { ...planned, unschedulable: planned.unschedulable.filter(({ pod }) => !isVirtual(pod)) },
    buffers,
  };
}
