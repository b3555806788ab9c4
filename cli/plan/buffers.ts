// The manifests' CapacityBuffers, and a plan that has room for them.
import type { CapacityBuffer } from "../../shared/api/capacity-buffer.ts";
import type { Pod, PodTemplate } from "../../shared/api/kubernetes.ts";
import { bufferPods, targetRefOf } from "../../shared/lifecycle/room/buffer-pods.ts";
import { isVirtual } from "../../shared/model/room.ts";
import { plan } from "../../shared/scheduling/plan.ts";
import { idOf, namespaceOf } from "../../shared/scheduling/pods/pod-terms.ts";
import { addTo, podRequests } from "../../shared/scheduling/pods/requests.ts";
import { plannedNode } from "../../shared/scheduling/supply/node-template.ts";
import type { Plan, PlanInput } from "../../shared/scheduling/types.ts";
import { sumOf } from "../../shared/util/figures.ts";
import type { Objects } from "../manifests/manifests.ts";
import { admissionBy } from "./admission.ts";

export interface BufferResult {
  name: string;
  replicas: number;
  /** For how many of them the plan has room. */
  placed: number;
  reason?: string;
}

/** The template that a buffer names, if the input has it, and its workload's replicas. */
export function targetOf(buffer: CapacityBuffer, objects: Objects) {
  const ref = targetRefOf(buffer);
  const namespace = namespaceOf(buffer);
  if ("reason" in ref) return undefined;
  const found = objects[ref.kind].find((each) => each.metadata.name === ref.name && namespaceOf(each) === namespace);
  const admitted = (template: PodTemplate) => ({ ...template, spec: admissionBy(objects)(template.spec, namespace) });
  if (!found) return undefined;
  return "template" in found
    ? { template: admitted(found.template) }
    : { spec: { replicas: found.spec.replicas ?? 1, template: admitted(found.spec.template) } };
}

export const buffersIn = (objects: Objects) =>
  objects.CapacityBuffer.map((buffer) => bufferPods(buffer, targetOf(buffer, objects)));

export function planWithBuffers(
  input: PlanInput,
  sources: ReturnType<typeof buffersIn>,
): { planned: Plan; buffers: BufferResult[] } {
  if (sources.length === 0) return { planned: plan(input), buffers: [] };
  const room = sources.flatMap(({ pods }) => pods);
  const together = plan({ ...input, pods: [...input.pods, ...room] });
  const planned = together.unschedulable.every(({ pod }) => isVirtual(pod)) ? together : realFirst(input, room);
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

/** The room gets only what the real pods leave of the nodes and the limits. */
function realFirst(input: PlanInput, room: Pod[]): Plan {
  const real = plan(input);
  const podsOn = ({ placements }: Plan, name: string) => placements.find(({ node }) => node === name)?.pods ?? [];
  const nodes = [
    ...input.nodes.map((node) => ({ ...node, pods: [...node.pods, ...podsOn(real, node.name)] })),
    ...real.claims.map((claim, index) => ({ ...plannedNode(`claim/${index}`, claim), pods: claim.pods })),
  ];
  const limits = input.limits.map((limit) => {
    const used = sumOf(real.claims, (each) => limit.charge(each.pool.metadata.name, each.instanceType, each.offering));
    return { ...limit, remaining: limit.remaining - used };
  });
  const spare = plan({ ...input, nodes, limits, pods: room });
  const claims = real.claims.map((claim, index) => {
    const added = podsOn(spare, `claim/${index}`);
    const requests = added.reduce((sum, pod) => addTo(sum, podRequests(pod)), { ...claim.requests });
    return { ...claim, requests, pods: [...claim.pods, ...added] };
  });
  const placements = input.nodes
    .map(({ name }) => ({ node: name, pods: [...podsOn(real, name), ...podsOn(spare, name)] }))
    .filter(({ pods }) => pods.length > 0);
  const unschedulable = [...real.unschedulable, ...spare.unschedulable];
  return { ...real, claims: [...claims, ...spare.claims], placements, unschedulable };
}
