// How often a pass stops to report. A large cluster changes with every pass, and new pods wait for each to end.
import { SECOND } from "../../util/time.ts";
import type { Pass } from "../pass-state.ts";

/** Up to this many nodes, every pass reports. */
const SMALL_CLUSTER_NODES = 100;
const REST_PER_NODE_MS = 20;
/** So the timer's pass reports each minute. In the largest clusters, one that someone waits for only stands in for it. */
const TIMERS_LONGEST_REST_MS = 30 * SECOND;

/** Whether this pass is to do the work, which then counts as done. `storedAtMs` is when any instance last stored it. */
export function isDueNow({ ports: { cache }, cluster, facts, wake }: Pass, work: string, storedAtMs = 0): boolean {
  const key = `reported:${cluster.name}/${work}`;
  const { nowMs } = facts;
  const restMs = (facts.nodes.size - SMALL_CLUSTER_NODES) * REST_PER_NODE_MS;
  // A new instance has everything to work out afresh, so it serves the pods first.
  if (wake.inline && !cache.has(key)) cache.set(key, nowMs);
  const leastMs = wake.inline ? restMs : Math.min(restMs, TIMERS_LONGEST_REST_MS);
  if ([storedAtMs, (cache.get(key) ?? 0) as number].some((atMs) => Math.abs(nowMs - atMs) < leastMs)) return false;
  cache.set(key, nowMs);
  return true;
}
