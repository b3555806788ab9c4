// The pod index may lag. What is launched or deleted rests on these direct reads.
import type { Pod } from "../../api/core/kubernetes.ts";
import { mapConcurrent } from "../../util/concurrent.ts";
import { update, type Pass } from "../pass-state.ts";
import { UNFINISHED } from "./list-pods.ts";
import { listPods } from "./pod-index.ts";
import { podSlimmer } from "./slim-pods.ts";

/** Past this many small reads, one large read is cheaper. */
export const MOST_SMALL_READS = 16;

/** Reads these Nodes' pods directly, once in a pass. */
export async function refreshPods(pass: Pass, nodeNames: string[]): Promise<void> {
  const { ports, cluster, kube } = pass;
  const names = [...new Set(nodeNames)].filter((name) => !pass.facts.freshNodes.has(name));
  if (names.length === 0) return;
  const readAtMs = ports.nowMs();
  const isMost = names.length > Math.max(MOST_SMALL_READS, pass.facts.nodes.size / 2);
  const all = isMost ? await listPods(ports, cluster, kube) : undefined;
  const lists = await mapConcurrent(names, async (name): Promise<[string, Pod[]]> => {
    if (all) return [name, all.byNode.get(name) ?? []];
    const { items } = await kube.list("Pod", { fieldSelector: `spec.nodeName=${name},${UNFINISHED}` }, podSlimmer());
    return [name, items];
  });
  update(pass, {
    podsByNode: new Map([...pass.facts.podsByNode, ...lists]),
    freshNodes: new Map([...pass.facts.freshNodes, ...names.map((name) => [name, readAtMs] as const)]),
  });
}

/** Drops from the facts those of these pods that are pending no longer. */
export async function confirmPending(pass: Pass, pods: Pod[]): Promise<void> {
  const { kube } = pass;
  const found =
    pods.length > Math.max(MOST_SMALL_READS, pass.facts.pendingPods.length / 10)
      ? (await kube.list("Pod", { fieldSelector: `spec.nodeName=,${UNFINISHED}` }, podSlimmer())).items
      : await mapConcurrent(pods, ({ metadata }) => kube.get("Pod", metadata.name, metadata.namespace));
  const pending = new Set(
    found.map((pod) => pod && !pod.spec.nodeName && !pod.metadata.deletionTimestamp && pod.metadata.uid),
  );
  const stale = new Set(pods.filter((pod) => !pending.has(pod.metadata.uid)));
  if (stale.size > 0) update(pass, { pendingPods: pass.facts.pendingPods.filter((pod) => !stale.has(pod)) });
}
