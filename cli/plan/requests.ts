// The manifests' ProvisioningRequests, each of which is added to a plan whole or not at all.
import type { Pod } from "../../shared/api/core/kubernetes.ts";
import { requestPods } from "../../shared/lifecycle/requests/request-pods.ts";
import { consumedBy, isClosed, isOfOurClasses, mayBuy } from "../../shared/model/room/requests.ts";
import { idOf, namespaceOf } from "../../shared/scheduling/pods/pod-terms.ts";
import type { Plan, PlanInput } from "../../shared/scheduling/types.ts";
import type { Objects } from "../manifests/manifests.ts";
import { admissionBy } from "./admission.ts";
import { withMorePods } from "./more-pods.ts";

export interface RequestResult {
  name: string;
  pods: number;
  provisioned: boolean;
  reason?: string;
}

export function requestsIn(objects: Objects) {
  const admit = admissionBy(objects);
  const byId = new Map(objects.PodTemplate.map((each) => [idOf(each), each.template]));
  const consumers = Map.groupBy(objects.Pod, (pod) => pod.spec.nodeName && consumedBy(pod));
  return objects.ProvisioningRequest.filter((each) => isOfOurClasses(each) && !isClosed(each)).map((request) => {
    const namespace = namespaceOf(request);
    const templates = request.spec.podSets.map(({ podTemplateRef: { name } }) => {
      const template = byId.get(`${namespace}/${name}`);
      return template && { ...template, spec: admit(template.spec, namespace) };
    });
    const bound = consumers.get(idOf(request)) ?? [];
    return { ...requestPods(request, templates, bound), buys: mayBuy(request) };
  });
}

type Requests = ReturnType<typeof requestsIn>;

/** A request stands for the pods that consume it. */
export function withoutConsumers(pods: Pod[], requests: Requests): Pod[] {
  const names = new Set<string | undefined>(requests.map(({ owner }) => idOf(owner)));
  return names.size > 0 ? pods.filter((pod) => !names.has(consumedBy(pod))) : pods;
}

export function withRequests(input: PlanInput, given: Plan, requests: Requests) {
  let planned = given;
  const results = requests.map(({ owner, pods, unresolved, buys }): RequestResult => {
    const more = withMorePods(buys ? input : { ...input, pools: [] }, planned, pods, { onNewNodes: buys });
    const refusal = more.unschedulable[planned.unschedulable.length]?.reason;
    const reason =
      unresolved?.message ?? (refusal && (buys ? refusal : "Its pods do not all fit on the existing nodes"));
    if (!reason) planned = more;
    return { name: idOf(owner), pods: pods.length, provisioned: !reason, reason };
  });
  return { planned, results };
}
