import type { Taint } from "../../api/core/kubernetes.ts";
import { LABEL, REGIONAL_ZONE } from "../../api/names.ts";
import type { PlanNode } from "../types.ts";

/** What Kubernetes puts on a node that is not Ready. */
export const NOT_READY: Taint = { key: "node.kubernetes.io/not-ready", effect: "NoSchedule" };

export const isFailing = ({ initialized, taints }: PlanNode): boolean =>
  initialized && taints.some(({ key }) => key === NOT_READY.key || key === "node.kubernetes.io/unreachable");

const zoneOf = ({ labels }: PlanNode) => labels[LABEL.zone] ?? "";

/** A node that has failed still counts, or its zone would draw new nodes as the emptiest. */
export function nodesByZone(nodes: PlanNode[]): Map<string, number> {
  const counted = nodes.filter((node) => !node.closed || isFailing(node));
  return new Map([...Map.groupBy(counted, zoneOf)].map(([zone, { length }]) => [zone, length]));
}

/** The zones where most nodes have failed. A node without a zone might stand in one of them. */
export function downZonesOf(nodes: PlanNode[]): Set<string> {
  const down = [...Map.groupBy(nodes.filter(isFailing), zoneOf)]
    .filter(([zone]) => zone !== "" && zone !== REGIONAL_ZONE)
    .filter(
      ([zone, { length }]) => length > nodes.filter((node) => node.initialized && zoneOf(node) === zone).length / 2,
    )
    .map(([zone]) => zone);
  return new Set(down.length > 0 ? [...down, REGIONAL_ZONE] : []);
}
