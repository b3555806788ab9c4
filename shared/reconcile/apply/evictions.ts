import pLimit, { type LimitFunction } from "p-limit";
import type { Pod, PodDisruptionBudget } from "../../api/core/kubernetes.ts";
import { budgetsOver } from "../../model/workloads/pods.ts";
import { cached, perObject } from "../../util/memo.ts";
import { update, type Pass } from "../pass-state.ts";

const queuesOf = perObject<Pass, Map<PodDisruptionBudget, LimitFunction>>(() => new Map());

/** An eviction writes to its pod's budget. Of two at once one clashes, and the API server holds it for half a second. */
export async function onePerBudget<T>(pass: Pass, pod: Pod, evict: () => Promise<T>): Promise<T> {
  const workloads = await pass.workloads().catch(() => undefined);
  const [budget] = budgetsOver(pod, workloads?.budgets ?? []);
  return budget ? cached(queuesOf(pass), budget, () => pLimit(1))(evict) : evict();
}

export function countEviction(pass: Pass, { spec: { nodeName } }: Pod): void {
  pass.evictions++;
  const { evictedFrom } = pass.facts;
  if (!evictedFrom?.has(nodeName)) update(pass, { evictedFrom: new Set(evictedFrom).add(nodeName) });
}
