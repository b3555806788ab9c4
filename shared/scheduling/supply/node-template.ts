// The one model of a node that does not exist yet: what its pool or claim asks for, and what its machine adds.
import type { Labels, Taint } from "../../api/core/kubernetes.ts";
import { LABEL, nodeClassLabel } from "../../api/names.ts";
import type { NodePool } from "../../api/resources/node-pool.ts";
import type { Resources } from "../../api/core/quantity.ts";
import type { PlanNode, PlannedClaim } from "../types.ts";

interface Part {
  labels: Labels;
  taints?: Taint[];
  allocatable?: Resources;
}

export type LaunchCandidate = Pick<PlannedClaim, "instanceType" | "offering">;

/** The labels that a pool gives to each of its claims. */
export const poolLabels = ({ metadata, spec: { template } }: NodePool): Labels => ({
  ...template.metadata?.labels,
  [LABEL.nodePool]: metadata.name,
  [nodeClassLabel(template.spec.nodeClassRef)]: template.spec.nodeClassRef.name,
});

export const labelsOf = (own: Labels, { instanceType, offering }: LaunchCandidate): Labels => ({
  ...own,
  ...instanceType.labels,
  ...offering.labels,
});

export const futureNode = (name: string, claim: Part, machine: Part): PlanNode => ({
  name,
  labels: { [LABEL.hostname]: name, ...claim.labels, ...machine.labels },
  taints: [...(claim.taints ?? []), ...(machine.taints ?? [])],
  allocatable: machine.allocatable ?? {},
  initialized: false,
  closed: false,
  pods: [],
  plannedPods: [],
});

/** The node that a planned claim's first choice would become. */
export function plannedNode(name: string, planned: PlannedClaim): PlanNode {
  const { pool, labels, instanceType, offering } = planned;
  return futureNode(
    name,
    { labels: { ...labels, ...poolLabels(pool) }, taints: pool.spec.template.spec.taints },
    { labels: labelsOf({}, planned), taints: offering.taints, allocatable: instanceType.allocatable },
  );
}
