import type { Pod, PodDisruptionBudget } from "../../api/core/kubernetes.ts";
import type { Resources } from "../../api/core/quantity.ts";
import { ANNOTATION, LABEL } from "../../api/names.ts";
import { matchesSelector } from "../../scheduling/matching/selectors.ts";
import { addTo, podRequests } from "../../scheduling/pods/requests.ts";
import { parseDuration } from "../../util/duration.ts";
import { perObject } from "../../util/memo.ts";
import { parseTime, SECOND } from "../../util/time.ts";
import { fullName, isDeleting } from "../objects.ts";

export const podName: (pod: Pod) => string = fullName;

export const isOwnedBy = (pod: Pod, kind: string): boolean =>
  pod.metadata.ownerReferences?.some((owner) => owner.kind === kind) ?? false;

export const isDaemonPod = (pod: Pod): boolean => isOwnedBy(pod, "DaemonSet");
export const isStaticPod = (pod: Pod): boolean => isOwnedBy(pod, "Node");
export const isFinished = (pod: Pod): boolean => pod.status?.phase === "Succeeded" || pod.status?.phase === "Failed";

/** A pod that has finished or been deleted. `version` is that of the change which showed it. */
export interface EndedPod {
  pod: Pod;
  endedAtMs: number;
  version: bigint;
}

/** When its last container ended, or else when it was due to go. No later than `seenAtMs`. */
export function endedAtMs({ metadata, status }: Pod, seenAtMs: number): number {
  const ends = (status?.containerStatuses ?? []).map(({ state }) =>
    parseTime((state?.terminated as { finishedAt?: string } | undefined)?.finishedAt),
  );
  const isKnown = ends.length > 0 && ends.every((ms) => ms !== undefined && ms > 0);
  return Math.min(
    seenAtMs,
    isKnown ? Math.max(...(ends as number[])) : (parseTime(metadata.deletionTimestamp) ?? Infinity),
  );
}

const readiness = (pod: Pod) =>
  pod.status?.conditions?.find(({ type, status }) => type === "Ready" && status === "True");
export const isPodReady = (pod: Pod): boolean => readiness(pod) !== undefined;
export const readySince = (pod: Pod): string | undefined => readiness(pod)?.lastTransitionTime;

export const gracePeriodMs = (pod: Pod): number => (pod.spec.terminationGracePeriodSeconds ?? 30) * SECOND;

/** As opposed to the pods that come with a node. */
export const isWorkload = (pod: Pod): boolean => !isDaemonPod(pod) && !isStaticPod(pod);

export const controllerOf = (pod: Pod): string | undefined =>
  pod.metadata.ownerReferences?.find(({ controller }) => controller)?.uid;

/** Whether a controller would make its like at no loss. A pod that runs to completion loses its work, and may fail its Job. */
export const isReplica = (pod: Pod): boolean =>
  controllerOf(pod) !== undefined && !isOwnedBy(pod, "Job") && (pod.spec.restartPolicy ?? "Always") === "Always";

/** Whether Joinery has taken the pod out of its ReplicaSet, which has made a successor that stands for it. */
export const isReleased = (pod: Pod): boolean => pod.metadata.labels?.[LABEL.releasedFrom] !== undefined;

/** Whether the pod will need room elsewhere when its node goes. A StatefulSet's pod comes back only once it has ended. */
export const isMovable = (pod: Pod): boolean =>
  isWorkload(pod) && !isReleased(pod) && (!isDeleting(pod) || isOwnedBy(pod, "StatefulSet"));

export const totalRequests = (pods: Pod[]): Resources =>
  pods.reduce<Resources>((sum, pod) => addTo(sum, podRequests(pod)), {});

/** One figure for how hard a pod is to fit, in CPUs. 4 GiB count as one, as on a general-purpose VM. */
export function sizeInCpus(pod: Pod): number {
  const { cpu = 0, memory = 0 } = podRequests(pod);
  return cpu / 1000 + memory / 2 ** 32;
}

export const isMarkedUnschedulable = (pod: Pod): boolean =>
  pod.status?.conditions?.some(({ type, reason }) => type === "PodScheduled" && reason === "Unschedulable") ?? false;

/** As in the cluster autoscaler, a DaemonSet's pod cannot say so. */
const isUnsafeToEvict = (pod: Pod): boolean =>
  ["false", "on-completion"].includes(pod.metadata.annotations?.[ANNOTATION.safeToEvict] ?? "") && isWorkload(pod);

/** Names the annotation that protects a pod. */
export function protectionWords(pod: Pod): string {
  const key = ANNOTATION.safeToEvict;
  const annotation = isUnsafeToEvict(pod) ? `${key}: "${pod.metadata.annotations?.[key]}"` : ANNOTATION.doNotDisrupt;
  return `Pod ${podName(pod)} has the annotation ${annotation}`;
}

/** Until when the pod's annotations protect it. `invalid` protects nothing. */
export function protectedUntil(pod: Pod): number | "invalid" {
  if (isUnsafeToEvict(pod)) return Infinity;
  const value = pod.metadata.annotations?.[ANNOTATION.doNotDisrupt];
  if (value === undefined) return 0;
  if (value === "true") return Infinity;
  const forMs = parseDuration(value);
  if (forMs === undefined || forMs <= 0 || forMs === Infinity) return "invalid";
  return (parseTime(pod.status?.startTime) ?? Infinity) + forMs;
}

export function isProtected(pod: Pod, nowMs: number): boolean {
  const untilMs = protectedUntil(pod);
  return untilMs !== "invalid" && nowMs < untilMs;
}

/** Whether an eviction would end the pod for good, and its owner has not said that it may. */
export const isIrreplaceable = (pod: Pod): boolean =>
  isWorkload(pod) &&
  !isDeleting(pod) &&
  !isReplica(pod) &&
  !isReleased(pod) &&
  pod.metadata.annotations?.[ANNOTATION.safeToEvict] !== "true";

export const irreplaceableWords = (pod: Pod): string =>
  `Pod ${podName(pod)} ${controllerOf(pod) ? "would lose its work, as it runs to completion" : "has no controller to make it again"}. ` +
  `To let it be evicted, annotate it ${ANNOTATION.safeToEvict}=true`;

/** By one of their labels, since trying each budget on each pod is too slow in a large cluster. */
const byLabel = perObject((budgets: PodDisruptionBudget[]) =>
  Map.groupBy(budgets, ({ spec }) => Object.entries(spec.selector?.matchLabels ?? {})[0]?.join("=") ?? ""),
);

export function budgetsOver(pod: Pod, budgets: PodDisruptionBudget[]): PodDisruptionBudget[] {
  if (budgets.length === 0) return [];
  const { namespace, labels = {} } = pod.metadata;
  return ["", ...Object.entries(labels).map((label) => label.join("="))]
    .flatMap((key) => byLabel(budgets).get(key) ?? [])
    .filter(
      ({ metadata, spec }) =>
        metadata.namespace === namespace && spec.selector && matchesSelector(spec.selector, labels),
    );
}

/** Why Kubernetes would refuse to evict the pod now. */
export function budgetRefusal(pod: Pod, budgets: PodDisruptionBudget[]): string | undefined {
  const [budget, second] = isDeleting(pod) ? [] : budgetsOver(pod, budgets);
  if (!budget) return undefined;
  const { name } = budget.metadata;
  if (second)
    return `Pod ${podName(pod)} is under two PodDisruptionBudgets, ${name} and ${second.metadata.name}, so Kubernetes refuses to evict it`;
  const isFree = budget.spec.unhealthyPodEvictionPolicy === "AlwaysAllow" && !isPodReady(pod);
  if (isFree || budget.status?.disruptionsAllowed) return undefined;
  return `PodDisruptionBudget ${name} allows no eviction of pod ${podName(pod)}`;
}

/** Whether no number of replicas would let a pod go. */
export const forbidsEviction = ({ spec }: PodDisruptionBudget): boolean =>
  [0, "0%"].includes(spec.maxUnavailable ?? "") || spec.minAvailable === "100%";

/** Whether waiting cannot help: its budgets would refuse even with every pod healthy. */
export function isNeverEvictable(pod: Pod, budgets: PodDisruptionBudget[]): boolean {
  const [budget, second] = budgetsOver(pod, budgets);
  if (!budget || second) return second !== undefined;
  const { desiredHealthy = 0, expectedPods } = budget.status ?? {};
  return forbidsEviction(budget) || desiredHealthy >= (expectedPods || Infinity);
}

/** Why the pod cannot be evicted now. */
export const evictionBlocker = (pod: Pod, budgets: PodDisruptionBudget[], nowMs: number): string | undefined =>
  !isDeleting(pod) && isProtected(pod, nowMs) ? protectionWords(pod) : budgetRefusal(pod, budgets);
