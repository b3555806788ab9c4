import type {
  CSINode,
  DaemonSet,
  Namespace,
  PersistentVolume,
  PersistentVolumeClaim,
  Pod,
  StorageClass,
  Taint,
  TopologySpreadConstraint,
} from "../api/core/kubernetes.ts";
import type { NodePool } from "../api/resources/node-pool.ts";
import type { Resources } from "../api/core/quantity.ts";
import type { Requirement } from "../api/core/requirement.ts";
import type { NodeOptions } from "../catalog/node-options.ts";
import type { InstanceType, Offering } from "../catalog/types.ts";
import type { Place } from "../commitments/billed-vms.ts";
import type { Balance } from "../commitments/cover.ts";
import type { Devices } from "./devices/types.ts";

export interface PlanInput {
  /** The pods to place. Equal pods may share one `spec` and one `labels` object, which saves work. */
  pods: Pod[];
  /** Ready, dynamic pools. */
  pools: PlanPool[];
  nodes: PlanNode[];
  limits: Limit[];
  /** With these, nodes are chosen by what they add to the invoice. */
  commitments?: PlanCommitments;
  daemonSets: DaemonSet[];
  namespaces: Namespace[];
  storage: Storage;
  /** Only where some pod has ResourceClaims. */
  devices?: Devices;
  /** `quick` spends less work on price, for callers that try many plans. */
  effort?: "quick" | "full";
  /** `Ignore` drops preferred terms and soft spreads from the start. */
  preferencePolicy?: "Respect" | "Ignore";
  /** `BestEffort` launches even where too few sizes are left for a pool's minValues. */
  minValuesPolicy?: "Strict" | "BestEffort";
  /** kube-scheduler's default constraints, with no selectors, for replicated pods that have none of their own. */
  defaultSpread?: TopologySpreadConstraint[];
}

export interface PlanCommitments {
  /** What all other machines leave. */
  balance: Balance;
  placeOf: (poolName: string) => Place;
}

export interface Storage {
  claims: PersistentVolumeClaim[];
  volumes: PersistentVolume[];
  classes: StorageClass[];
  csiNodes: CSINode[];
}

export interface PlanPool {
  pool: NodePool;
  /** All that the class offers. The planner applies the pool's requirements. */
  instanceTypes: InstanceType[];
  /** Where the class has options: all that it offers with these. */
  sizesWith?: (options: NodeOptions) => InstanceType[];
  /** Whatever its weight, such offerings get only the pods that no other can take. */
  isLastResort?: (type: InstanceType, offering: Offering) => boolean;
}

/** A node that exists or is on its way. */
export interface PlanNode {
  name: string;
  /** Its Node's name, once it has one, which is also its CSINode's. */
  nodeName?: string;
  labels: Record<string, string>;
  /** Without start-up and transient taints while the node is not initialized. */
  taints: Taint[];
  allocatable: Resources;
  initialized: boolean;
  /** Takes no more pods, but those on it still count for topology. */
  closed: boolean;
  /** Bound pods that have not finished, DaemonSet pods included. */
  pods: Pod[];
  /** UIDs of the pods that an earlier plan put here. They are tried here first, so a plan repeats itself. */
  plannedPods: string[];
  /** Nodes with a lower one are filled first. */
  order?: number;
}

/** Anything that new nodes use up: a pool's limit, a quota, a cap on the cluster. */
export interface Limit {
  /** Completes "... would exceed": `pool general's limit of 100 cpu`. */
  description: string;
  remaining: number;
  /** What one node takes from it, or 0 when it does not apply. */
  charge(poolName: string, instanceType: InstanceType, offering: Offering): number;
}

export interface Plan {
  claims: PlannedClaim[];
  /** Pods that fit on nodes which exist or are on their way. */
  placements: { node: string; pods: Pod[] }[];
  unschedulable: { pod: Pod; reason: string }[];
  /** DaemonSets that new nodes keep no room for. Each reason is a sentence that names its DaemonSet. */
  leftOut?: { daemonSet: DaemonSet; reason: string }[];
}

export interface PlannedClaim {
  pool: NodePool;
  /** The first choice, which is what the limits were charged. */
  instanceType: InstanceType;
  offering: Offering;
  /** For the NodeClaim. Every size, zone and capacity type that these allow suits the pods. */
  requirements: Requirement[];
  /** The value chosen for each custom requirement key. */
  labels: Record<string, string>;
  /** The pods' requests and DaemonSet overhead. */
  requests: Resources;
  /** The drivers whose devices its pods claim, and how many of those are whole GPUs. */
  claimed?: { drivers: string[]; gpus: number };
  pods: Pod[];
  /** Set when the claim keeps fewer values than its pool's minValues. */
  minValuesRelaxed?: boolean;
}
