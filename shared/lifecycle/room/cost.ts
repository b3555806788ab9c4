import { parseResources } from "../../api/quantity.ts";
import { attemptOf, nodeOf } from "../../model/claims.ts";
import type { Facts } from "../../model/facts.ts";
import { podsWaitingFor, runsWorkloads } from "../../model/new-nodes.ts";
import { roomBySourceOn, roomRequestsOn } from "../../model/room.ts";
import { addTo, podRequests } from "../../scheduling/pods/requests.ts";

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
    const all = isAlone ? roomRequestsOn(facts, name) : parseResources((node ?? claim).status?.allocatable);
    const { pods = [] } = roomBySourceOn(facts, name).find(({ source }) => source.key === key) ?? {};
    const own = Object.entries(pods.reduce((sum, pod) => addTo(sum, podRequests(pod)), {} as typeof all));
    const share = Math.max(0, ...own.map(([resource, amount]) => amount / (all[resource] || Infinity)));
    cost[isAlone ? "alone" : "besidePods"] += share * (attemptOf(facts, claim)?.pricePerHour ?? 0);
  }
  return cost;
}
