// The lease that keeps a cluster to one pass at a time. Azure's shortest lasts 15 s, so a dead holder's is broken.
import { MINUTE, SECOND } from "../../util/time.ts";
import { HOLDER_BEATS_EVERY_MS, type Ports } from "../ports.ts";
import { openHeartbeat } from "./heartbeat.ts";
import { clusterPath } from "./registry.ts";

const DEAD_AFTER_MS = 3 * SECOND;
/** A pass that stalls keeps its lease for at least this long. */
export const LEASE_KEPT_FOR_MS = DEAD_AFTER_MS - HOLDER_BEATS_EVERY_MS;
/** Later, the lease may have run out and gone to a pass that has only just begun. */
const SAME_HOLDER_WITHIN_MS = 10 * SECOND;
/** A pass that computes for seconds on end looks dead too. Two of them must not keep taking over from each other. */
const TAKEOVERS_APART_MS = MINUTE;

/** Undefined while another pass is at work. The caller then tries again. */
export async function takeLease(ports: Ports, cluster: string) {
  const { blobs, cache } = ports;
  const [path, key] = [clusterPath(cluster, "lease"), `lease-holder:${cluster}`];
  const lease = await blobs.lease(path);
  if (lease) return lease;

  // A long pass changes the lease's blob, and a short one the heartbeat.
  const askedAtMs = ports.nowMs();
  const [blob, heartbeat] = await Promise.all([blobs.read(path), openHeartbeat(blobs, cluster)]);
  const signOfLife = `${blob?.etag} ${heartbeat.etag}`;
  const seen = cache.get(key) as { signOfLife: string; atMs: number } | undefined;
  if (!blob || seen?.signOfLife !== signOfLife || askedAtMs > seen.atMs + SAME_HOLDER_WITHIN_MS)
    return void cache.set(key, { signOfLife, atMs: ports.nowMs() });

  const wasJustTaken = Math.abs(askedAtMs - Date.parse(blob.text)) < TAKEOVERS_APART_MS;
  if (wasJustTaken || askedAtMs < seen.atMs + DEAD_AFTER_MS) return undefined;
  return blobs.lease(path, { etag: blob.etag, text: new Date(askedAtMs).toISOString() });
}
