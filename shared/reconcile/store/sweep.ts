// Once a day: removes what no pass will, since its cluster has left the registry or its passes fail.
import { clusterName } from "../../api/cluster.ts";
import { mapConcurrent } from "../../util/concurrent.ts";
import { messageOf } from "../../util/text.ts";
import { DAY } from "../../util/time.ts";
import type { Blobs, Ports } from "../ports.ts";
import { releaseUsage } from "./commitments.ts";
import { readHeartbeat } from "./heartbeat.ts";
import { hintsFolder } from "./hints.ts";
import { CLUSTERS_FOLDER, registryPath } from "./registry.ts";
import { closeSpend, endsFolder, expireRemoved, readEnds, spendFolder } from "./spend.ts";

/** Time enough to restore an entry that was deleted by mistake, or to reach a cluster again. */
const KEPT_MS = 7 * DAY;

const removeAll = (blobs: Blobs, paths: string[]) => mapConcurrent(paths, (path) => blobs.remove(path));

/** Spend outlives its cluster, but the notes of machines' ends are of use only to a pass. */
export const goesWithCluster = (name: string, path: string): boolean =>
  !path.startsWith(spendFolder(name)) || path.startsWith(endsFolder(name));

export async function sweepState({ blobs, telemetry }: Ports, registered: string[], nowMs: number): Promise<void> {
  const byCluster = Map.groupBy(await blobs.list(CLUSTERS_FOLDER), (path) => path.split("/")[1] ?? "");
  for (const [cluster, paths] of byCluster) {
    if (!clusterName.safeParse(cluster).success) continue;
    const sweep = registered.includes(cluster) ? dropUnreadEvents : dropState;
    await sweep(blobs, cluster, paths, nowMs - KEPT_MS).catch((error: unknown) =>
      telemetry.log("warn", "Could not remove old state", { cluster, error: messageOf(error) }),
    );
  }
  await expireRemoved(blobs, registered, nowMs);
}

/** Events about other people's machines keep coming, whether or not any pass takes them. */
async function dropUnreadEvents(blobs: Blobs, cluster: string, paths: string[], beforeMs: number): Promise<void> {
  const ends = paths.some((path) => path.startsWith(endsFolder(cluster))) ? await readEnds(blobs, cluster) : [];
  const hints = paths.filter((path) => path.startsWith(hintsFolder(cluster)));
  const isFailing = hints.length > 0 && ((await readHeartbeat(blobs, cluster))?.succeededAtMs ?? 0) < beforeMs;
  await removeAll(blobs, [
    ...ends.filter(({ atMs }) => atMs < beforeMs).map(({ path }) => path),
    ...(isFailing ? hints : []),
  ]);
}

/** What a pass wrote while its cluster was being removed, or what an entry that was deleted by hand left. */
async function dropState(blobs: Blobs, cluster: string, paths: string[], beforeMs: number): Promise<void> {
  const state = paths.filter((path) => goesWithCluster(cluster, path));
  if (state.length === 0) return;
  const { startedAtMs = 0 } = (await readHeartbeat(blobs, cluster)) ?? {};
  if (startedAtMs >= beforeMs || (await blobs.read(registryPath(cluster)))) return;
  await closeSpend(blobs, cluster, startedAtMs);
  await releaseUsage(blobs, cluster);
  await removeAll(blobs, state);
}
