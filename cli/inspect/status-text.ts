import type { ClusterStatus, Fleet, RegionQuota } from "../../shared/report/answers.ts";
import type { Estimate, NodeRow, PendingGroup, PoolRow, Report, Usage } from "../../shared/report/status/stored.ts";
import { troubledFirst } from "../../shared/report/status/states.ts";
import {
  agentPoolWords,
  counted,
  dollars,
  estimateWords,
  figure,
  limitsOf,
  monthly,
  percentUsed,
  someOf,
  span,
  sumOfPrices,
} from "../../shared/report/words.ts";
import { columns, indented, paint, section, stateText, wrapped } from "../terminal.ts";

export const NO_CLUSTERS = "No clusters yet. See `joinery cluster add --help`.";
const MOST_LISTED = 10;
/** More nodes than this would push all else off a terminal. */
const MOST_ON_SCREEN = 100;

/** It gets a line for each cluster. */
export const isLargeFleet = ({ clusters }: Pick<Fleet, "clusters">): boolean => clusters.length > MOST_LISTED;

const fullness = (usage: Pick<Usage, "requested" | "allocatable">) => [
  `${percentUsed(usage, "cpu")}%`,
  `${percentUsed(usage, "memory")}%`,
];

const firstOf = <T>(items: T[], lines: (shown: T[]) => string[], flag = "-o json") => [
  ...lines(items.slice(0, MOST_LISTED)),
  ...(items.length > MOST_LISTED
    ? [paint.dim(`and ${figure(items.length - MOST_LISTED)} more, which ${flag} lists`)]
    : []),
];

function totalLines(totals: Report["totals"]): string[] {
  const [cpu, memory] = fullness(totals);
  const unpriced =
    totals.unpricedNodes > 0 ? `, without ${counted(totals.unpricedNodes, "node")} of unknown price` : "";
  return [
    `${counted(totals.nodes, "node")} (${figure(totals.managedNodes)} by Joinery): ${dollars(totals.pricePerHour)} an hour, ${monthly(totals.pricePerHour)} a month${unpriced}.`,
    `${counted(totals.requested.pods, "pod")} on them, requesting ${cpu} of the CPU and ${memory} of the memory.`,
  ];
}

const poolLines = (pools: PoolRow[]) => [
  ...columns(
    pools.map((pool) => [
      pool.name,
      figure(pool.nodes),
      ...fullness(pool),
      dollars(pool.pricePerHour),
      limitsOf(pool).join(", ") || "none",
    ]),
    ["NAME", "NODES", "CPU", "MEMORY", "PER HOUR", "LIMITS"],
  ),
  ...[...Map.groupBy(pools, ({ problem }) => problem)].flatMap(([problem, alike]) =>
    problem ? wrapped(`${alike.map(({ name }) => name).join(", ")}: ${problem}`).map(paint.red) : [],
  ),
];

function nodeLines(nodes: NodeRow[], nowMs: number): string[] {
  const rows = nodes.map((node) => [
    node.name,
    stateText(node.state),
    node.pool ?? "-",
    node.size ?? "-",
    node.capacityType ?? "-",
    node.zone ?? "-",
    node.requested.pods,
    ...fullness(node),
    node.pricePerHour === undefined ? "-" : dollars(node.pricePerHour),
    span(nowMs - (node.createdAtMs ?? nowMs)),
  ]);
  return columns(rows, ["NAME", "STATE", "POOL", "SIZE", "TYPE", "ZONE", "PODS", "CPU", "MEMORY", "PER HOUR", "AGE"]);
}

function someNodeLines(nodes: NodeRow[], nowMs: number, everyNode: boolean): string[] {
  const isTooLong = process.stdout.isTTY && nodes.length > MOST_ON_SCREEN;
  if (nodes.length <= MOST_LISTED || (everyNode && !isTooLong)) return nodeLines(nodes, nowMs);
  const readyLast = nodes.toSorted((a, b) => Number(a.state === "ready") - Number(b.state === "ready"));
  return firstOf(readyLast, (shown) => nodeLines(shown, nowMs), isTooLong ? "--cluster NAME | less" : "--cluster");
}

const pendingLines = (groups: PendingGroup[]) =>
  groups.flatMap(({ state, pods, count, reason }) => [
    `${someOf(pods, count)}: ${stateText(state)}`,
    ...indented(wrapped(reason, 4)),
  ]);

const roomLines = (rows: NonNullable<Report["room"]>) =>
  rows.flatMap(({ source, pricePerHour, message }) => [
    `${source}: ${dollars(pricePerHour)} an hour`,
    ...indented(wrapped(message, 4)),
  ]);

const quotaLines = (regions: RegionQuota[]) =>
  regions.flatMap(({ region, buckets, problem }) => [
    region,
    ...indented(
      problem
        ? wrapped(problem, 4)
        : columns(buckets.map(({ name, used, limit }) => [name, `${figure(used)} of ${figure(limit)}`])),
    ),
  ]);

const estimateLines = (estimate: Estimate) => [
  ...wrapped(estimateWords(estimate)),
  ...firstOf(estimate.sizes, (sizes) =>
    columns(
      sizes.map(({ pool, size, capacityType, nodes, pricePerHour }) => [
        pool,
        size,
        capacityType,
        nodes,
        dollars(pricePerHour),
      ]),
      ["POOL", "SIZE", "TYPE", "NODES", "PER HOUR"],
    ),
  ),
  ...wrapped(estimate.notes),
];

function clusterText(cluster: ClusterStatus, nowMs: number, everyNode: boolean): string {
  const { name, mode, health, problem, lastPassAtMs, totals, estimate, quota, agentPools } = cluster;
  const { nodes = [], pools = [], pending = [], launches = [], blocked = [], warnings = [] } = cluster;
  const states = [
    stateText(health),
    ...(mode === "observe" ? [stateText(mode)] : []),
    ...(cluster.pausedAt ? [stateText("paused")] : []),
    ...(lastPassAtMs === undefined ? [] : [`last pass ${span(nowMs - lastPassAtMs)} ago`]),
  ];
  const launchLines = (shown: typeof launches) =>
    columns(shown.map(({ claim, sinceMs = nowMs, stage }) => [claim, span(nowMs - sinceMs), stage]));
  const blockLines = (shown: typeof blocked) =>
    columns(
      shown.map(({ offerings, reason, untilMs, region }) => [
        offerings,
        reason,
        `for ${span(untilMs - nowMs)}`,
        region,
      ]),
    );
  return [
    `${paint.bold(`Cluster ${name}`)}: ${states.join(", ")}`,
    ...indented(wrapped(problem || []).map(paint.red)),
    ...indented(wrapped(cluster.alerts?.map(({ detail }) => detail) ?? []).map(paint.red)),
    ...indented(wrapped(warnings).map(paint.yellow)),
    ...indented(totals ? totalLines(totals) : []),
    ...indented(agentPools ? [agentPoolWords(agentPools)] : []),
    ...section("The same pods under Joinery", estimate ? estimateLines(estimate) : []),
    ...section(
      "Pools",
      totals && pools.length === 0 ? ["There is no NodePool. Joinery launches nodes only for one."] : poolLines(pools),
    ),
    ...section("Nodes", someNodeLines(nodes, nowMs, everyNode)),
    ...section("Spare room", firstOf(cluster.room ?? [], roomLines)),
    ...section("Launches in flight", firstOf(launches, launchLines)),
    ...section("Pending pods", firstOf(pending, pendingLines)),
    ...section("Blocked offerings", firstOf(blocked, blockLines)),
    ...section("Quota, in vCPUs", quotaLines(quota)),
  ].join("\n");
}

/** Those in trouble come last, where a long list leaves them in view. */
function fleetLines(clusters: ClusterStatus[]): string[] {
  const rows = clusters.map(({ name, health, mode, pausedAt, totals }) => [
    name,
    stateText(health !== "ok" ? health : mode === "observe" ? mode : pausedAt ? "paused" : health),
    ...(totals
      ? [figure(totals.nodes), figure(totals.pendingPods), ...fullness(totals), dollars(totals.pricePerHour)]
      : []),
  ]);
  const troubles = troubledFirst(clusters).flatMap(({ name, problem, alerts, warnings }) => {
    const worst = problem ?? alerts?.[0]?.detail ?? warnings?.[0];
    return worst ? `${name}: ${worst}` : [];
  });
  return [
    ...columns(rows, ["CLUSTER", "STATE", "NODES", "PENDING", "CPU", "MEMORY", "PER HOUR"]),
    ...section("Trouble", firstOf(troubles, wrapped)),
  ];
}

export function fleetText({ clusters, atMs }: Fleet, everyNode = false): string {
  if (clusters.length === 0) return NO_CLUSTERS;
  if (clusters.length === 1) return clusterText(clusters[0]!, atMs, everyNode);
  const price = sumOfPrices(clusters.flatMap(({ totals }) => totals ?? []));
  const total = `${counted(clusters.length, "cluster")}: ${dollars(price)} an hour, ${monthly(price)} a month.`;
  if (isLargeFleet({ clusters }))
    return [...fleetLines(clusters), "", `${total} --cluster shows one in full.`].join("\n");
  const texts = clusters.map((cluster) => clusterText(cluster, atMs, everyNode));
  return [...texts, total].join(`\n\n${paint.dim("─".repeat(60))}\n`);
}
