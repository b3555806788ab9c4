import type { CoreCondition, Node, Taint } from "../../api/core/kubernetes.ts";
import { TAINT } from "../../api/names.ts";
import { parseTime } from "../../util/time.ts";

export const nodeCondition = (node: Node, type: string): CoreCondition | undefined =>
  node.status?.conditions?.find((condition) => condition.type === type);

export const isNodeReady = (node: Node | undefined): boolean =>
  !!node && nodeCondition(node, "Ready")?.status === "True";

/** Its kubelet has stopped reporting, as opposed to reporting that it is not Ready. */
export const isSilent = (node: Node): boolean => nodeCondition(node, "Ready")?.status === "Unknown";

export const readinessChangedAtMs = (node: Node): number | undefined =>
  parseTime(nodeCondition(node, "Ready")?.lastTransitionTime);

export const hasSpotNotice = (node: Node): boolean => nodeCondition(node, "PreemptionScheduled")?.status === "True";

export const sameTaint = (a: Taint, b: Taint): boolean => a.key === b.key && a.effect === b.effect;

export const findTaint = (node: Node, wanted: Taint): Taint | undefined =>
  node.spec.taints?.find((taint) => sameTaint(taint, wanted));

export const taintsWithout = (node: Node, unwanted: Taint): Taint[] =>
  (node.spec.taints ?? []).filter((taint) => !sameTaint(taint, unwanted));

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
