// The values of the metrics, in Karpenter's units and with its labels.
import { LABEL } from "../../api/names.ts";
import type { KubeObject, Note } from "../../model/effects.ts";
import { sumOf } from "../../util/figures.ts";
import { percentUsed, sumOfPrices } from "../words.ts";
import { alertFor, type Alert } from "./alerts.ts";
import type { Point } from "./metric-names.ts";
import type { Report, Stall } from "./stored.ts";

const poolGauge = (name: "usage" | "limit", nodepool: string, resource: string, amount: number): Point => [
  `karpenter_nodepools_${name}`,
  resource === "cpu" ? amount / 1000 : amount,
  { nodepool, resource_type: resource.toLowerCase().replaceAll("-", "_") },
];

function stallGauges(stalls: Stall[], atMs: number): Point[] {
  const under = (alert: Alert) => stalls.filter((stall) => alertFor(stall) === alert);
  const longest = ([oldest]: Stall[]) => Math.max(0, Math.round((atMs - (oldest?.sinceMs ?? atMs)) / 1000));
  const unused = under("MachinesUnused");
  return [
    ["joinery_pod_wait_seconds", longest(under("PodsWaitLong"))],
    ["joinery_drain_blocked_seconds", longest(under("DrainStuck"))],
    ["joinery_unused_price_per_hour", sumOfPrices(unused)],
    ...[...Map.groupBy(unused, ({ kind }) => reasonLabel(kind))].flatMap(([reason, machines]): Point[] => [
      ["joinery_unused_machines", machines.length, { reason }],
      ["joinery_unused_machine_seconds", longest(machines), { reason }],
    ]),
  ];
}

/** `atMs` is when the report was last true. */
export function gaugesOf(report: Omit<Report, "nodes">, atMs: number): Point[] {
  const { totals, pools, pending, launches, estimate } = report;
  const unschedulable = sumOf(pending, ({ state, count }) => (state === "unschedulable" ? count : 0));
  return [
    ["karpenter_cluster_state_node_count", totals.nodes],
    ["karpenter_scheduler_unschedulable_pods_count", unschedulable],
    ...(["cpu", "memory", "pods"] as const).map((resource): Point => [
      "karpenter_cluster_utilization_percent",
      percentUsed(totals, resource),
      { resource_type: resource },
    ]),
    ...pools.flatMap(({ name: nodepool, pricePerHour, limits, capacity }): Point[] => [
      ["karpenter_nodepools_cost_total", pricePerHour, { nodepool }],
      ...Object.entries({ cpu: 0, memory: 0, nodes: 0, ...capacity }).map(([resource, used]) =>
        poolGauge("usage", nodepool, resource, used),
      ),
      ...limits.map(({ resource, limit }) => poolGauge("limit", nodepool, resource, limit)),
    ]),
    ["joinery_price_per_hour", totals.pricePerHour],
    ["joinery_pending_pods", totals.pendingPods],
    ["joinery_launches_in_flight", launches.length],
    ...stallGauges(report.stalls ?? [], atMs),
    ...(estimate ? [["joinery_estimated_price_per_hour", estimate.joinery.pricePerHour] satisfies Point] : []),
  ];
}

/** Where Karpenter's word for why a claim was made or deleted is not simply ours in snake case. */
const KARPENTER_REASONS: Record<string, string> = {
  PendingPods: "provisioned",
  RegistrationTimedOut: "registration_timeout",
  InsufficientCapacityError: "insufficient_capacity",
};

const reasonLabel = (reason: string) =>
  KARPENTER_REASONS[reason] ?? reason.replace(/(?<=[a-z])(?=[A-Z])/g, "_").toLowerCase();

/** Each decision counts once in `joinery_decisions_total`, and in Karpenter's counter for it if there is one. */
export function countersOf({ action, reason, decision, claim, capacityType, pool: nodepool }: Note): Point[] {
  const why = reasonLabel(reason);
  // A move of several nodes names no claim.
  const consolidation = { Empty: "empty", Underutilized: claim ? "single" : "multi" }[reason];
  const karpenters: Record<string, Point> = {
    plan: ["karpenter_nodeclaims_created_total", 1, { nodepool, reason: why }],
    register: ["karpenter_nodes_created_total", 1, { nodepool }],
    retire: ["karpenter_nodeclaims_disrupted_total", 1, { nodepool, reason: why, capacity_type: capacityType }],
    disrupt: [
      "karpenter_voluntary_disruption_decisions_total",
      1,
      { reason: why, decision, consolidation_type: consolidation },
    ],
    launchFailed: ["karpenter_cloudprovider_errors_total", 1, { method: "Create", error: reason }],
  };
  const counter = karpenters[action];
  return [["joinery_decisions_total", 1, { action, reason }], ...(counter ? [counter] : [])];
}

/** For a claim or a Node whose finalizer Joinery has dropped. */
export function departureOf({ kind, metadata: { labels = {} } }: KubeObject): Point[] {
  const { [LABEL.nodePool]: nodepool, [LABEL.capacityType]: capacityType, [LABEL.zone]: zone } = labels;
  if (kind === "Node") return [["karpenter_nodes_terminated_total", 1, { nodepool }]];
  if (kind !== "NodeClaim") return [];
  return [["karpenter_nodeclaims_terminated_total", 1, { nodepool, capacity_type: capacityType, zone }]];
}
