// Reads Karpenter's Leases: with one list where the chart allows that, and otherwise namespace by namespace.
import type { Cluster } from "../../api/cluster.ts";
import type { Lease } from "../../api/core/kubernetes.ts";
import { KARPENTER_LEASE, likelyNamespaces, liveRivals, rememberLeases } from "../../lifecycle/rivals.ts";
import type { Effect } from "../../model/effects.ts";
import type { Facts } from "../../model/facts.ts";
import { mapConcurrent } from "../../util/concurrent.ts";
import { MINUTE } from "../../util/time.ts";
import { Superseded, type Pass } from "../pass-state.ts";
import { hasStatus, isResting, type Kube, type Ports } from "../ports.ts";
import { commit } from "../store/ledger.ts";

const REFUSAL_KEPT_MS = 10 * MINUTE;
/** A search of every namespace is repeated no sooner than this for each one, which bounds its load. */
const REST_PER_NAMESPACE_MS = 100;

export async function listLeases(ports: Ports, cluster: Cluster, kube: Kube): Promise<Pass["leases"]> {
  const key = `leases-refused:${cluster.name}`;
  if (cluster.mode === "observe" || isResting(ports, key)) return { found: [], areAll: false };
  try {
    const { items } = await kube.list("Lease", { fieldSelector: `metadata.name=${KARPENTER_LEASE}` });
    return { found: items, areAll: true };
  } catch (error) {
    if (!hasStatus(error, 403)) throw error;
    ports.cache.set(key, ports.nowMs() + REFUSAL_KEPT_MS);
    return { found: [], areAll: false };
  }
}

/** A Lease must not seem to have lapsed only because the pass that read it is slow. */
export const asWhenRead = (pass: Pass): Facts => ({ ...pass.facts, nowMs: pass.startedAtMs });

/** Given no namespaces, it searches all. */
export async function searchNamespaces({ kube, ports, cluster }: Pass, namespaces?: string[]): Promise<Lease[]> {
  const names = namespaces ?? (await kube.list("Namespace")).items.map(({ metadata }) => metadata.name);
  const found = await mapConcurrent(names, (namespace) => kube.get("Lease", KARPENTER_LEASE, namespace));
  if (!namespaces)
    ports.cache.set(`leases-searched:${cluster.name}`, ports.nowMs() + names.length * REST_PER_NAMESPACE_MS);
  return found.filter((lease) => lease !== undefined);
}

/** An idle pass that may not list Leases looks in one place. Before it writes to the cluster or launches, it looks in all. */
export async function confirmNoKarpenter(pass: Pass, effects: Effect[]): Promise<void> {
  const { ports, cluster, leases, rivals } = pass;
  if (leases.areAll || rivals.karpenter || cluster.mode === "observe" || !effects.some(acts)) return;
  const isRecent = isResting(ports, `leases-searched:${cluster.name}`);
  const usual = [...new Set(["kube-system", "karpenter", ...likelyNamespaces(pass.facts)])];
  const found = await searchNamespaces(pass, isRecent ? usual : undefined);
  pass.leases = { found, areAll: true };
  if (!liveRivals(asWhenRead(pass), found).karpenter) return;
  const news = rememberLeases(asWhenRead(pass), found);
  await commit(pass, news);
  for (const effect of news) if (effect.kind === "note") pass.notes.push({ ...effect.note, atMs: ports.nowMs() });
  throw new Superseded();
}

const acts = (effect: Effect): boolean =>
  effect.kind === "record"
    ? effect.value !== undefined && ["launches", "commands"].includes(effect.section)
    : ["create", "patch", "patchStatus", "patchPod", "delete", "evict"].includes(effect.kind);
