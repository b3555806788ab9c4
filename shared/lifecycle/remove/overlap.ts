// A pod that runs beside its successor counts in that one's anti-affinity and spread.
import type { Pod } from "../../api/core/kubernetes.ts";
import { LABEL } from "../../api/names.ts";
import { uidOf } from "../../model/objects.ts";
import { matchesSelector } from "../../scheduling/matching/selectors.ts";
import type { PlanNode } from "../../scheduling/types.ts";

/** Whether the pod could keep its successor from other nodes than its own, such as those of its zone. */
export function repelsSuccessor({ metadata, spec }: Pod): boolean {
  const apart = spec.affinity?.podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? [];
  const spread = spec.topologySpreadConstraints?.filter((each) => each.whenUnsatisfiable === "DoNotSchedule") ?? [];
  return [...apart, ...spread].some(
    ({ topologyKey, labelSelector }) =>
      topologyKey !== LABEL.hostname && matchesSelector(labelSelector, metadata.labels),
  );
}

function asReleased(pod: Pod): Pod {
  const labels = Object.entries(pod.metadata.labels ?? {}).filter(([key]) => key !== LABEL.templateHash);
  return { ...pod, metadata: { ...pod.metadata, uid: `${uidOf(pod)}/released`, labels: Object.fromEntries(labels) } };
}

/** The nodes as these pods' successors would find them. */
export function withOverlap(nodes: PlanNode[], pods: Pod[]): PlanNode[] {
  const uids = new Set(pods.map(uidOf));
  return nodes.map((node) => {
    const released = pods.filter(({ spec }) => spec.nodeName === node.nodeName).map(asReleased);
    const others = node.pods.filter((pod) => !uids.has(uidOf(pod)));
    return released.length > 0 || others.length < node.pods.length ? { ...node, pods: [...others, ...released] } : node;
  });
}
