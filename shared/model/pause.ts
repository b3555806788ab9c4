// The operator's switch that stops all disruption by choice. It is in the cluster's entry, which the cluster cannot change.
import type { Cluster } from "../api/cluster.ts";
import { parseTime } from "../util/time.ts";
import type { Facts } from "./facts.ts";

export const isPaused = ({ cluster }: Facts): boolean => cluster.pausedAt !== undefined;

/** Waits that ran out in a pause start again from here, so that not everything goes at once. */
export const resumedAtMs = ({ cluster }: Facts): number => parseTime(cluster.resumedAt) ?? -Infinity;

export const pauseWords = ({ name, pausedAt }: Cluster): string =>
  `Disruption has been paused since ${pausedAt}. To end that, run: joinery cluster resume ${name}`;

/** The entry as it came, if it is in that state already. */
export function withPause(cluster: Cluster, paused: boolean, at: string): Cluster {
  if (paused === (cluster.pausedAt !== undefined)) return cluster;
  return paused ? { ...cluster, pausedAt: at } : { ...cluster, pausedAt: undefined, resumedAt: at };
}
