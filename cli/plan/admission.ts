// What the API server adds to a pod, from its own defaults and from the classes and LimitRanges in the input.
import type { Container, PodSpec, RuntimeClass } from "../../shared/api/core/kubernetes.ts";
import { LABEL } from "../../shared/api/names.ts";
import { namespaceOf } from "../../shared/scheduling/pods/pod-terms.ts";
import { priorityOf } from "../../shared/scheduling/pods/priority.ts";
import type { Objects } from "../manifests/manifests.ts";

export type Admit = (spec: PodSpec, namespace: string) => PodSpec;

/** AKS installs this RuntimeClass itself, so no manifest has it. */
const AKS_KATA: Pick<RuntimeClass, "overhead" | "scheduling"> = {
  overhead: { podFixed: { memory: "600Mi" } },
  scheduling: { nodeSelector: { [LABEL.kata]: "true" } },
};

export function admissionBy({ LimitRange, PriorityClass, RuntimeClass }: Objects): Admit {
  const ranges = Map.groupBy(LimitRange, namespaceOf);
  return (spec, namespace) => {
    const limits = (ranges.get(namespace) ?? []).flatMap((range) => range.spec.limits ?? []);
    // A LimitRange's default request falls back on its default limit, its maximum and then its minimum.
    const defaults = limits
      .filter(({ type }) => type === "Container")
      .reduce((first, each) => ({ ...each.min, ...each.max, ...each.default, ...each.defaultRequest, ...first }), {});
    // A limit stands in for a missing request, and on the host's network every port is a host port.
    const complete = ({ resources, ports, ...container }: Container): Container => ({
      ...container,
      resources: { ...resources, requests: { ...defaults, ...resources?.limits, ...resources?.requests } },
      ports: spec.hostNetwork ? ports?.map((port) => ({ ...port, hostPort: port.containerPort })) : ports,
    });
    const { overhead, scheduling } =
      RuntimeClass.find(({ metadata }) => metadata.name === spec.runtimeClassName) ??
      (spec.runtimeClassName === "kata-vm-isolation" ? AKS_KATA : {});
    const priorityClass = PriorityClass.find(({ metadata }) => metadata.name === spec.priorityClassName);
    return {
      ...spec,
      containers: spec.containers.map(complete),
      initContainers: spec.initContainers?.map(complete),
      priority: priorityOf(spec, PriorityClass),
      preemptionPolicy: spec.preemptionPolicy ?? priorityClass?.preemptionPolicy,
      overhead: spec.overhead ?? overhead?.podFixed,
      ...(scheduling && {
        nodeSelector: { ...scheduling.nodeSelector, ...spec.nodeSelector },
        tolerations: [...(spec.tolerations ?? []), ...(scheduling.tolerations ?? [])],
      }),
    };
  };
}
