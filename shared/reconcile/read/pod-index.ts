// Every unfinished pod, kept in memory and in Blob, and caught up from its resourceVersion instead of listed again.
import * as z from "zod";
import type { Cluster } from "../../api/cluster.ts";
import type { Pod } from "../../api/core/kubernetes.ts";
import { endedAtMs, isFinished, type EndedPod } from "../../model/workloads/pods.ts";
import { MINUTE, SECOND } from "../../util/time.ts";
import type { Wake } from "../pass-state.ts";
import type { Change, Kube, Ports } from "../ports.ts";
import { defineDocument, readDocument, replaceDocument } from "../store/documents.ts";
import { clusterPath } from "../store/registry.ts";
import { caughtUp, isDueForRelist } from "./followed-lists.ts";
import { listUnfinished } from "./list-pods.ts";
import { packedPodsSchema, packPods, podSlimmer, SLIM_REVISION, unpackPods } from "./slim-pods.ts";

/** An API server keeps only a short history, so a much older copy would be of no use to a new instance. */
const STORE_EVERY_MS = MINUTE;
/** The timer's pass keeps the copy fresh. One that someone waits for only stands in for it. */
const INLINE_STORE_EVERY_MS = 4 * MINUTE;
/** A tick that comes this much too soon still stores. */
const TICK_EARLY_MS = 5 * SECOND;

/** Longer than spend goes unrecorded. */
const ENDED_KEPT_MS = 4 * MINUTE;

export interface PodIndex {
  clusterUid: string;
  resourceVersion: string;
  listedAtMs: number;
  /** By Node name; pending pods are under "". A list is replaced only when its pods change, so caches can key on it. */
  byNode: Map<string, Pod[]>;
  /** The pods that ended lately, which may have come and gone between two passes. */
  ended?: (EndedPod & { seenAtMs: number })[];
  /** The version that it had before this pass. */
  caughtUpFrom?: string;
  stored?: { resourceVersion: string; atMs: number; etag: string | undefined };
}

const INDEX = defineDocument({
  name: "pods",
  version: 1,
  schema: z.object({
    clusterUid: z.string(),
    resourceVersion: z.string().regex(/^\d+$/),
    listedAtMs: z.number(),
    slimRevision: z.int().optional(),
    pods: packedPodsSchema,
  }),
});
const pathOf = (cluster: Cluster) => clusterPath(cluster.name, "pods.json");
const nodeNameOf = (pod: Pod) => pod.spec.nodeName ?? "";
const inMemory = (ports: Ports, cluster: Cluster) => ports.cache.get(pathOf(cluster)) as PodIndex | undefined;

export async function readPods(ports: Ports, cluster: Cluster, kube: Kube, wake: Wake): Promise<PodIndex> {
  async function catchUp(known: PodIndex | undefined): Promise<PodIndex | undefined> {
    if (known?.clusterUid !== cluster.uid || isDueForRelist(known.listedAtMs, ports.nowMs(), wake)) return undefined;
    return caughtUp<PodIndex, "Pod">(
      { ...known, caughtUpFrom: known.resourceVersion },
      ({ resourceVersion }) => kube.podChanges(resourceVersion, wake.podsVersion),
      (index, part) => withChanges(index, part, ports.nowMs()),
    );
  }
  const ours = inMemory(ports, cluster);
  // Another instance may have stored a newer copy, which is cheaper than a list unless there are few pods.
  const isListCheap = ours !== undefined && ours.byNode.size <= kube.cheapListSize;
  const index = (await catchUp(ours)) ?? (isListCheap ? undefined : await catchUp(await load(ports, cluster)));
  if (!index) return listPods(ports, cluster, kube);
  ports.cache.set(pathOf(cluster), index);
  return index;
}

/** Brings the copy a step forward while a pass is at work, which spares the next one the backlog. Gives the pending pods. */
export async function followPods(ports: Ports, cluster: Cluster, kube: Kube): Promise<Pod[] | undefined> {
  const known = inMemory(ports, cluster);
  const news = known && (await kube.podChanges(known.resourceVersion));
  if (!news || news.state === "expired") return undefined;
  if (inMemory(ports, cluster) === known) ports.cache.set(pathOf(cluster), withChanges(known, news, ports.nowMs()));
  return inMemory(ports, cluster)?.byNode.get("") ?? [];
}

export async function listPods(ports: Ports, cluster: Cluster, kube: Kube): Promise<PodIndex> {
  const listedAtMs = ports.nowMs();
  const { items, resourceVersion } = await listUnfinished(ports, kube);
  const index = { clusterUid: cluster.uid, resourceVersion, listedAtMs, byNode: Map.groupBy(items, nodeNameOf) };
  ports.cache.set(pathOf(cluster), index);
  return index;
}

export const hasPodIndex = (ports: Ports, cluster: Cluster): boolean => inMemory(ports, cluster) !== undefined;

/** For a pass that found it was talking to another cluster. */
export const forgetPods = (ports: Ports, cluster: Cluster): void => void ports.cache.delete(pathOf(cluster));

function withChanges(
  index: PodIndex,
  { changes, resourceVersion }: { changes: Change<"Pod">[]; resourceVersion: string },
  nowMs: number,
): PodIndex {
  if (changes.length === 0) return index;
  const latest = new Map(changes.map((change) => [change.object.metadata.uid, change]));
  const living = [...latest.values()].filter(({ type, object }) => type === "changed" && !isFinished(object));
  const added = Map.groupBy(living.map(({ object }) => object).map(podSlimmer()), nodeNameOf);

  const byNode = new Map(index.byNode);
  for (const name of new Set(["", ...changes.map(({ object }) => nodeNameOf(object))])) {
    const kept = (byNode.get(name) ?? []).filter((pod) => !latest.has(pod.metadata.uid));
    const pods = kept.concat(added.get(name) ?? []);
    if (pods.length > 0) byNode.set(name, pods);
    else byNode.delete(name);
  }
  const ended = [
    ...(index.ended ?? []).filter(({ seenAtMs }) => seenAtMs > nowMs - ENDED_KEPT_MS),
    ...endsAmong(index, changes, nowMs),
  ];
  return { ...index, resourceVersion, byNode, ended };
}

/** A pod ends once: when it finishes, or when it is deleted unfinished. */
function endsAmong(index: PodIndex, changes: Change<"Pod">[], seenAtMs: number) {
  const slim = podSlimmer();
  const living = new Map<string | undefined, boolean>();
  return changes.flatMap(({ type, object: pod }) => {
    const { uid, resourceVersion = "0" } = pod.metadata;
    const [was, is] = [living.get(uid), type === "changed" && !isFinished(pod)];
    living.set(uid, is);
    if (is || !(was ?? index.byNode.get(nodeNameOf(pod))?.some(({ metadata }) => metadata.uid === uid))) return [];
    return { pod: slim(pod), endedAtMs: endedAtMs(pod, seenAtMs), version: BigInt(resourceVersion), seenAtMs };
  });
}

/** As of this instance's last read of the cluster's pods. */
export function endedPods(ports: Ports, cluster: Cluster): { resourceVersion: string; ended: EndedPod[] } {
  const { resourceVersion = "0", ended = [] } = inMemory(ports, cluster) ?? {};
  return { resourceVersion, ended };
}

async function load(ports: Ports, cluster: Cluster): Promise<PodIndex | undefined> {
  const { value, etag } = await readDocument(ports.blobs, INDEX, pathOf(cluster));
  if (value?.slimRevision !== SLIM_REVISION) return undefined;
  const { clusterUid, resourceVersion, listedAtMs, pods } = value;
  return {
    clusterUid,
    resourceVersion,
    listedAtMs,
    byNode: Map.groupBy(unpackPods(pods), nodeNameOf),
    stored: { resourceVersion, atMs: 0, etag },
  };
}

export async function storePods(ports: Ports, cluster: Cluster, wake: Wake): Promise<void> {
  const index = inMemory(ports, cluster);
  if (!index) return;
  const { clusterUid, resourceVersion, listedAtMs, byNode, stored } = index;
  const atMs = ports.nowMs();
  const everyMs = wake.inline ? INLINE_STORE_EVERY_MS : STORE_EVERY_MS;
  if (stored && (stored.resourceVersion === resourceVersion || atMs < stored.atMs + everyMs - TICK_EARLY_MS)) return;
  const pods = packPods([...byNode.values()].flat());
  const value = { clusterUid, resourceVersion, listedAtMs, slimRevision: SLIM_REVISION, pods };
  const etag = await replaceDocument(ports.blobs, INDEX, pathOf(cluster), value, stored?.etag);
  index.stored = { resourceVersion, atMs, etag };
}
