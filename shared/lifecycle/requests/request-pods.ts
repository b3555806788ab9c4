// From a ProvisioningRequest to its virtual pods. `joinery plan` shares this, so its imports stay light.
import { isDeepStrictEqual } from "node:util";
import type { Pod, PodTemplate } from "../../api/core/kubernetes.ts";
import type { ProvisioningRequest } from "../../api/resources/provisioning-request.ts";
import { MOST_VIRTUAL_PODS, virtualPods } from "../../model/room/room.ts";
import { podRequests, specRequests } from "../../scheduling/pods/requests.ts";
import { sumOf } from "../../util/figures.ts";

export interface RequestProblem {
  message: string;
  /** Waiting will not cure it. */
  isFinal?: boolean;
}

/** `bound` are its pods that have their nodes already. With a problem, there are no pods. */
export function requestPods(request: ProvisioningRequest, templates: (PodTemplate | undefined)[], bound: Pod[] = []) {
  const { podSets } = request.spec;
  const unresolved = problemWith(request, templates);
  const sets = unresolved ? [] : podSets.map(({ count }, index) => ({ template: templates[index]!, count }));
  for (const pod of bound) {
    const open = sets.filter(({ count }) => count > 0);
    // Admission may have added to a pod, so it need not match any set exactly.
    const set = open.find(({ template }) => isDeepStrictEqual(specRequests(template.spec), podRequests(pod)));
    const taken = set ?? open.find(({ template }) => hasLabelsOf(template, pod)) ?? open[0];
    if (taken) taken.count--;
  }
  const name = `provisioning-request-${request.metadata.name}`;
  return { ...virtualPods(request, name, sets, true), unresolved };
}

const hasLabelsOf = ({ metadata }: PodTemplate, pod: Pod) =>
  Object.entries(metadata?.labels ?? {}).every(([key, value]) => pod.metadata.labels?.[key] === value);

function problemWith({ metadata, spec }: ProvisioningRequest, templates: unknown[]): RequestProblem | undefined {
  const count = sumOf(spec.podSets, (set) => set.count);
  if (count > MOST_VIRTUAL_PODS)
    return {
      message: `spec.podSets come to ${count} pods, and a request may have ${MOST_VIRTUAL_PODS}`,
      isFinal: true,
    };
  const name = spec.podSets.find((_, index) => !templates[index])?.podTemplateRef.name;
  if (name === undefined) return undefined;
  return { message: `There is no PodTemplate ${name} in namespace ${metadata.namespace ?? "default"}` };
}
