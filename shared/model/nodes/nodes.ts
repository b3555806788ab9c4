import type { CoreCondition, Node, Taint } from "../../api/core/kubernetes.ts";
import { TAINT } from "../../api/names.ts";

export const nodeCondition = (node: Node, type: string): CoreCondition | undefined =>
  node.status?.conditions?.find((condition) => condition.type === type);

export const isNodeReady = (node: Node | undefined): boolean =>
  !!node && nodeCondition(node, "Ready")?.status === "True";

export const hasSpotNotice = (node: Node): boolean => nodeCondition(node, "PreemptionScheduled")?.status === "True";

export const sameTaint = (a: Taint, b: Taint): boolean => a.key === b.key && a.effect === b.effect;

export const findTaint = (node: Node, wanted: Taint): Taint | undefined =>
  node.spec.taints?.find((taint) => sameTaint(taint, wanted));

/** Kubernetes lifts a cordon's taint some time after the cordon, which in a busy cluster is many seconds. */
export const isLeftByCordon = (node: Node, taint: Taint): boolean =>
  !node.spec.unschedulable && sameTaint(taint, TAINT.cordon);

const TRANSIENT = [
  /^node\.kubernetes\.io\/(not-ready|unreachable|network-unavailable)$/,
  // Cilium, Istio, the CSI drivers, cloud-node-manager and Cluster API all name theirs so.
  /\/((agent-)?not-ready|uninitialized)$/,
  /^readiness\.k8s\.io\//,
  /^(startup|ignore)-taint\.cluster-autoscaler\.kubernetes\.io\//,
];

/** Taints that a new node is known to shed by itself, unless its claim has `declared` that they stay. */
export const isTransient = (taint: Taint, declared: Taint[] = []): boolean =>
  (sameTaint(taint, TAINT.unregistered) || TRANSIENT.some((known) => known.test(taint.key))) &&
  taint.effect !== "PreferNoSchedule" &&
  !declared.some((each) => sameTaint(each, taint));
