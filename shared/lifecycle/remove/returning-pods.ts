// No taint or cordon keeps out a pod that tolerates them all, so an evicted pod's successor can land on the same node.
import { timestampOf } from "../../api/core/conditions.ts";
import type { Node, Pod, PodDisruptionBudget } from "../../api/core/kubernetes.ts";
import { ANNOTATION, TAINT } from "../../api/names.ts";
import { annotate, type Effect } from "../../model/effects.ts";
import { podsOn, type Facts } from "../../model/facts.ts";
import { isDeleting } from "../../model/objects.ts";
import { controllerOf, evictionBlocker, isPodReady, isWorkload, protectedUntil } from "../../model/workloads/pods.ts";
import { tolerates } from "../../scheduling/matching/taints.ts";
import { createdAtMs, MINUTE, parseTime, SECOND } from "../../util/time.ts";

const LEAST_STAY_MS = 2 * SECOND;
const LONGEST_STAY_MS = 15 * MINUTE;

export const mayReturn = (pod: Pod): boolean => isWorkload(pod) && tolerates(pod.spec.tolerations, TAINT.disrupted);

/**
 * Shows kube-scheduler a node with no room. The kubelet puts that right within seconds, so it is done just before the
 * evictions, and not while they are held up.
 */
export function showAsFull(node: Node, pods: Pod[], budgets: PodDisruptionBudget[], nowMs: number): Effect[] {
  const isDue = pods.some((pod) => mayReturn(pod) && !evictionBlocker(pod, budgets, nowMs));
  if (!isDue || String(node.status?.allocatable?.pods) === "0") return [];
  return [{ kind: "patchStatus", object: node, status: { allocatable: { pods: "0" } } }];
}

/** Whether a controller made the pod after the drain began. Creation times are in whole seconds. */
export const hasReturned = (pod: Pod, sinceMs: number): boolean =>
  isWorkload(pod) && controllerOf(pod) !== undefined && createdAtMs(pod, 0) > sinceMs - SECOND;

/** A pod that has come back stays twice as long each time, so that its evictions cannot run hot. */
export function staysUntilMs(pod: Pod, sinceMs: number): number {
  if (!hasReturned(pod, sinceMs)) return 0;
  const madeAtMs = createdAtMs(pod, 0);
  return madeAtMs + Math.min(LONGEST_STAY_MS, Math.max(LEAST_STAY_MS, madeAtMs - sinceMs));
}

/** To follow the evictions of all these pods in one go, which proves that their budgets can spare the whole node. */
export const markEmptied = (node: Node, pods: Pod[], nowMs: number): Effect[] =>
  annotate(node, { [ANNOTATION.emptied]: [timestampOf(nowMs), ...new Set(pods.map(controllerOf))].join(" ") });

/** The successors of those pods do not hold the machine again. */
export function cameAfterEmptying(node: Node, pod: Pod): boolean {
  const mark = node.metadata.annotations?.[ANNOTATION.emptied];
  if (!mark) return false;
  const [time, ...owners] = mark.split(" ");
  return (
    owners.includes(controllerOf(pod) ?? "") &&
    createdAtMs(pod, 0) >= (parseTime(time) ?? Infinity) &&
    protectedUntil(pod) !== Infinity
  );
}

/** To go just before the machine's delete. A successor that has turned Ready counts in its budget, which must be asked again. */
export const evictReturned = (facts: Facts, node: Node): Effect[] =>
  podsOn(facts, node)
    .filter((pod) => cameAfterEmptying(node, pod) && isPodReady(pod) && !isDeleting(pod))
    .map((pod) => ({ kind: "evict", pod }));
