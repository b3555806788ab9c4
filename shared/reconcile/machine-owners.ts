import type { Cluster } from "../api/cluster.ts";
import { nameIn, parseResourceId, sameId } from "../api/resource-id.ts";
import { AGENT_POOL, poolNameIn } from "../model/kinds/agent-pool.ts";
import { AKS_MACHINE } from "../model/kinds/aks-machine.ts";
import { kindOf } from "../model/kinds/kinds.ts";
import { keyOf } from "../model/ledger/ledger.ts";
import { mapConcurrent } from "../util/concurrent.ts";
import { MINUTE } from "../util/time.ts";
import type { Ports } from "./ports.ts";
import { clusterNames, readCluster } from "./store/registry.ts";

const subscriptionOf = (id = "") => parseResourceId(id)?.subscriptionID;

/** The clusters that a machine may belong to, judged by its ID alone. Most other people's VMs cost no call at all. */
export async function clustersOf(ports: Ports, machineId: string): Promise<Cluster[]> {
  // The VM of an agent pool names its pool, but not its cluster.
  const pool = poolNameIn(keyOf(machineId));
  const [kind, name] = pool ? [AGENT_POOL, pool] : [kindOf(machineId), nameIn(keyOf(machineId))];
  const named = kind?.clustersNamedBy(name);
  if (!kind || named === "none" || (pool && !kind.isOurName(pool, ports.installation, ""))) return [];

  const mayHold = (cluster: Cluster) =>
    pool
      ? sameId(subscriptionOf(machineId), subscriptionOf(cluster.aksID))
      : kind.mayReach(cluster, machineId) || AKS_MACHINE.idFromVm(machineId, cluster) !== undefined;
  const mayOwn = (cluster: Cluster | undefined): cluster is Cluster => cluster?.mode === "manage" && mayHold(cluster);
  const names =
    named === "one"
      ? (await clusterNames(ports.blobs)).filter((each) => kind.isOurName(name, ports.installation, each))
      : (await recentRegistry(ports)).filter(mayOwn).map((cluster) => cluster.name);
  return (await mapConcurrent(names, (each) => readCluster(ports.blobs, each, ports.cache))).filter(mayOwn);
}

async function recentRegistry(ports: Ports): Promise<(Cluster | undefined)[]> {
  const atMs = ports.nowMs();
  const known = ports.cache.get("registry") as { atMs: number; clusters: (Cluster | undefined)[] } | undefined;
  if (known && atMs < known.atMs + MINUTE) return known.clusters;
  // An entry that cannot be read fails its own cluster's passes, and is reported there.
  const clusters = await mapConcurrent(await clusterNames(ports.blobs), (name) =>
    readCluster(ports.blobs, name).catch(() => undefined),
  );
  ports.cache.set("registry", { atMs, clusters });
  return clusters;
}
