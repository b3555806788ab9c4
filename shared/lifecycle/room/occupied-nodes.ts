import type { Pod } from "../../api/core/kubernetes.ts";
import type { Facts, Workloads } from "../../model/facts.ts";
import { roomBySourceOn, type RoomSource } from "../../model/room/room.ts";
import type { PlanNode } from "../../scheduling/types.ts";
import { displacedPods } from "../provision/displaced-pods.ts";
import { reserveRoom } from "../provision/plan-nodes.ts";
import { waitingPods } from "../provision/waiting-pods.ts";

/** The nodes with the real pods that are on their way there, and with the room of the sources that count. */
export function occupiedNodes(
  facts: Facts,
  workloads: Workloads,
  nodes: PlanNode[],
  counts: (source: RoomSource) => boolean = () => true,
): PlanNode[] {
  const onTheirWay = [...waitingPods(facts), ...displacedPods(facts, workloads.budgets)];
  const promised = Object.fromEntries(nodes.map(({ name, plannedPods }) => [name, plannedPods]));
  return reserveRoom(nodes, promised, onTheirWay).map((node) => {
    const room: Pod[] = roomBySourceOn(facts, node.name).flatMap(({ source, pods }) => (counts(source) ? pods : []));
    return { ...node, pods: room.length > 0 ? [...node.pods, ...room] : node.pods, plannedPods: [] };
  });
}
