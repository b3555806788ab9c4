import { isWholeGpu } from "../../api/core/devices.ts";
import type { Pod } from "../../api/core/kubernetes.ts";
import { NVIDIA_GPU } from "../../api/names.ts";
import { parseResources, type Resources } from "../../api/core/quantity.ts";
import { attemptOf, nodeOf } from "../../model/claims.ts";
import type { Facts } from "../../model/facts.ts";
import { podsWaitingFor, runsWorkloads } from "../../model/nodes/new-nodes.ts";
import { roomBySourceOn, roomOn } from "../../model/room/room.ts";
import { totalRequests } from "../../model/workloads/pods.ts";
import { allocate } from "../../scheduling/devices/allocate.ts";
import { expectedDevices } from "../../scheduling/devices/expected.ts";
import { ownClaimsOf } from "../../scheduling/devices/pod-claims.ts";
import { addTo } from "../../scheduling/pods/requests.ts";
import { sumOf } from "../../util/figures.ts";

function gpusOf({ claims, nodes, devices }: Facts, name: string) {
  const labels = (claims.get(name) ?? nodes.get(name))?.metadata.labels;
  return devices && labels ? expectedDevices(devices, labels).filter(({ traits }) => isWholeGpu(traits)) : [];
}

/** What virtual pods would take of a node. GPUs count whether they would request them or claim them. */
export function takenByRoom(facts: Facts, name: string, pods = roomOn(facts, name)): Resources {
  const { devices } = facts;
  const gpus = gpusOf(facts, name);
  const claimed = (pod: Pod) => (devices && allocate(ownClaimsOf(pod, devices), gpus, new Set())?.devices.length) ?? 0;
  const sum = totalRequests(pods);
  return gpus.length > 0 ? addTo(sum, { [NVIDIA_GPU]: sumOf(pods, claimed) }) : sum;
}

/**
 * What a source's room costs an hour at list prices. On a node with real pods, it is the room's share of whichever
 * resource it takes most of. A node with none is paid for by its room alone.
 */
export function roomCost(facts: Facts, key: string): { besidePods: number; alone: number } {
  const cost = { besidePods: 0, alone: 0 };
  for (const name of Object.keys(facts.ledger.room[key]?.nodes ?? {})) {
    const claim = facts.claims.get(name);
    if (!claim) continue;
    const node = nodeOf(facts, claim);
    const isAlone = !runsWorkloads(facts, node) && podsWaitingFor(facts, name).length === 0;
    const all = isAlone ? takenByRoom(facts, name) : { ...parseResources((node ?? claim).status?.allocatable) };
    all[NVIDIA_GPU] ||= gpusOf(facts, name).length;
    const { pods = [] } = roomBySourceOn(facts, name).find(({ source }) => source.key === key) ?? {};
    const own = Object.entries(takenByRoom(facts, name, pods));
    const share = Math.max(0, ...own.map(([resource, amount]) => amount / (all[resource] || Infinity)));
    cost[isAlone ? "alone" : "besidePods"] += share * (attemptOf(facts, claim)?.pricePerHour ?? 0);
  }
  return cost;
}
