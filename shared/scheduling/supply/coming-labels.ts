// Where a node's labels will differ from its claim's. Pods and DaemonSets go by the node's.
import type { Labels } from "../../api/core/kubernetes.ts";
import { AKS_DOMAIN, GROUP, LABEL, nodeClassLabel, TAINT } from "../../api/names.ts";
import { lazy } from "../../util/memo.ts";
import type { PlanNode } from "../types.ts";

const FROM_JOINERY = { [LABEL.registered]: "true", [LABEL.initialized]: "true" };

const AKS_CLASS = nodeClassLabel({ group: GROUP.azure, kind: "AKSNodeClass" });
/** The value of `cluster` is the node resource group, which only a node that exists can tell. */
const FROM_AKS = { [`${AKS_DOMAIN}/cluster`]: "(unknown)", [`${AKS_DOMAIN}/role`]: "agent" };
const ALIKE_IN_A_CLUSTER = ["cluster", "managedby", "ebpf-dataplane", "azure-cni-overlay", "podnetwork-type"].map(
  (name) => `${AKS_DOMAIN}/${name}`,
);

const OWN_NAME = "(a new name for each node)";

/** AKS writes `scalesetpriority` on spot nodes only. A claim keeps Karpenter's `regular`, which its pool may require. */
export function withoutRegularPriority(labels: Labels): Labels {
  const kept = Object.entries(labels).filter(([key, value]) => key !== TAINT.aksSpot.key || value === "spot");
  return Object.fromEntries(kept);
}

export type WithComingLabels = (labels: Labels) => Labels;

/** Gives a function from the labels of a node that is planned or starting to those that it will end up with. */
export function comingLabelsBeside(nodes: PlanNode[]): WithComingLabels {
  const fromAks = lazy(() => {
    const labels: Labels = { ...FROM_AKS };
    for (const key of ALIKE_IN_A_CLUSTER) {
      const value = nodes.find((node) => node.initialized && node.labels[key])?.labels[key];
      if (value) labels[key] = value;
    }
    return labels;
  });
  return (labels) => {
    if (!labels[AKS_CLASS]) return { ...FROM_JOINERY, ...labels };
    // A Node that has registered shows its real labels.
    const own = labels[LABEL.registered]
      ? labels
      : { ...withoutRegularPriority(labels), agentpool: OWN_NAME, [LABEL.agentPool]: OWN_NAME };
    return { ...FROM_JOINERY, ...fromAks(), ...own };
  };
}
