import type { CoreCondition, Node, Pod } from "../../../shared/api/core/kubernetes.ts";

export const isReady = (object: Pod | Node): boolean =>
  object.status?.conditions?.some(({ type, status }) => type === "Ready" && status === "True") ?? false;

export const isUnschedulable = (pod: Pod): boolean =>
  pod.status?.conditions?.some(({ type, reason }) => type === "PodScheduled" && reason === "Unschedulable") ?? false;

/** The object's conditions with one of them set. Its time moves only when its status does. */
export function withCondition(object: Pod | Node, condition: CoreCondition, timestamp: string): CoreCondition[] {
  const conditions = object.status?.conditions ?? [];
  const old = conditions.find(({ type }) => type === condition.type);
  const next = {
    ...condition,
    lastTransitionTime: old?.status === condition.status ? old.lastTransitionTime : timestamp,
  };
  return old ? conditions.map((each) => (each === old ? next : each)) : [...conditions, next];
}
