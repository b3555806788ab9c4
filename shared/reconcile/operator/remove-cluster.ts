import type { Cluster } from "../../api/cluster.ts";
import { MACHINES_POOL } from "../../model/kinds/aks-machine.ts";
import { mayReach } from "../../model/kinds/kinds.ts";
import { keyOf } from "../../model/ledger/ledger.ts";
import { isPartId } from "../../model/machines/machines.ts";
import { ownedBy } from "../../model/machines/ownership.ts";
import { counted } from "../../util/figures.ts";
import { MINUTE } from "../../util/time.ts";
import type { Ports } from "../ports.ts";
import { listOwned } from "../read/listings.ts";
import { releaseUsage } from "../store/commitments.ts";
import { readHeartbeat } from "../store/heartbeat.ts";
import { readLedger } from "../store/ledger.ts";
import { clusterPath, readCluster, registryPath } from "../store/registry.ts";
import { closeSpend } from "../store/spend.ts";
import { goesWithCluster } from "../store/sweep.ts";

type Needs = Pick<Ports, "installation" | "blobs" | "cloud" | "nowMs">;

const CURE = "Follow Uninstall in docs/deploy.md, which deletes only the nodes that are Joinery's.";

/** Refuses while anything of the cluster's remains in Azure, or while that cannot be told. Gives a note, if any. */
export async function removeCluster(ports: Needs, name: string): Promise<string | undefined> {
  const { blobs } = ports;
  const cluster = await readCluster(blobs, name);
  if (!cluster) throw new Error(`No cluster is named ${name}.`);

  // Resource Graph may not list a new machine yet, but the last pass knew of it.
  const { machines = 0, succeededAtMs = 0, startedAtMs = 0 } = (await readHeartbeat(blobs, name)) ?? {};
  if (machines > 0 && succeededAtMs > ports.nowMs() - 15 * MINUTE) {
    throw new Error(`Cluster ${name} still has ${counted(machines, "machine")}. ${CURE}`);
  }
  const left = await firstRemaining(ports, cluster);
  if (left) throw new Error(`Cluster ${name} still has machines or their parts, such as ${left}. ${CURE}`);

  await closeSpend(blobs, name, startedAtMs);
  await blobs.remove(registryPath(name));
  await releaseUsage(blobs, name);
  const state = (await blobs.list(clusterPath(name, ""))).filter((path) => goesWithCluster(name, path));
  // A pass that is under way holds its lease blob, and may write more. The daily sweep removes those.
  await Promise.allSettled(state.map((path) => blobs.remove(path)));
  return removeMachinesPool(ports, cluster);
}

/** An observed cluster's pool would be another Joinery's. */
async function removeMachinesPool({ cloud }: Needs, { aksID, mode }: Cluster): Promise<string | undefined> {
  if (!aksID || mode === "observe") return undefined;
  const id = `${aksID}/agentPools/${MACHINES_POOL}`;
  const result = await cloud.deleteMachinesPool(id);
  if (result.state === "absent") return undefined;
  if (result.state === "accepted") return `AKS is deleting the empty agent pool ${MACHINES_POOL}.`;
  if (result.state === "inUse")
    return `Agent pool ${MACHINES_POOL} stays, since it holds machines that are not this entry's.`;
  const why = "error" in result ? result.error.message : "reason" in result ? result.reason : "";
  return `Agent pool ${MACHINES_POOL} may remain (${why}). If it is empty, run: az resource delete --ids ${id}`;
}

async function firstRemaining(ports: Needs, cluster: Cluster): Promise<string | undefined> {
  const cannotTell = (reason: string) =>
    new Error(`Cannot tell whether cluster ${cluster.name} has machines: ${reason}`);
  const { listed, problems } = await listOwned(ports, cluster);
  if (problems[0]) throw cannotTell(problems[0]);

  const { ledger } = await readLedger(ports.blobs, cluster.name);
  const ids = [
    ...listed.map(({ id }) => id),
    ...Object.values(ledger.launches).flatMap(({ current }) => current?.attempt.machineId ?? []),
    ...Object.values(ledger.removals).map(({ machineId }) => machineId),
  ];
  for (const id of new Set(ids.filter((each) => mayReach(cluster, each)).map(keyOf))) {
    const read = await (isPartId(id) ? ports.cloud.part(id) : ports.cloud.machine(id));
    if (read.state === "unknown") throw cannotTell(read.reason);
    if (read.state === "found" && ownedBy({ installation: ports.installation, cluster }, read.value.tags)) return id;
  }
  return undefined;
}
