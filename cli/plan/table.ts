import { REGIONAL_ZONE } from "../../shared/api/names.ts";
import { amountOf } from "../../shared/commitments/commitment.ts";
import { HOURS_PER_MONTH, sumOf } from "../../shared/util/figures.ts";
import { counted, dollars, figure, sentence, someOf } from "../../shared/report/words.ts";
import { framedTable } from "../terminal.ts";
import type { PlanResult } from "./result.ts";

type Claims = PlanResult["nodeClaims"];

const cost = (perHour: number) => `${dollars(perHour, 3)} an hour, ${dollars(perHour * HOURS_PER_MONTH, 2)} a month`;
const podCount = (nodes: { pods: string[] }[]) => sumOf(nodes, (node) => node.pods.length);

export function planTable(result: PlanResult): string {
  const sections = [
    result.nodeClaims.length > 0 ? nodeTable(result.nodeClaims) : "",
    summary(result),
    requestLines(result),
    bufferLines(result),
    leftOut(result),
  ];
  const skipped = Object.entries(result.skipped).map(([kind, count]) => `${count} ${kind}`);
  const notes = skipped.length > 0 ? [...result.notes, `Skipped: ${skipped.join(", ")}.`] : result.notes;
  return [...sections, notes.join("\n")].filter(Boolean).join("\n\n");
}

function nodeTable(claims: Claims): string {
  const price = (group: Claims) => sumOf(group, (claim) => claim.pricePerHour);
  const alike = Map.groupBy(claims, (claim) => `${claim.nodePool} ${claim.instanceType} ${claim.capacityType}`);
  const dearestFirst = [...alike].sort(([, a], [, b]) => price(b) - price(a));
  const rows = dearestFirst.map(([key, group]) => {
    const zones = new Set(group.map(({ zone }) => (zone === REGIONAL_ZONE ? "none" : zone.replace(/.*-/, ""))));
    return [
      ...key.split(" "),
      [...zones].sort().join(","),
      group.length,
      podCount(group),
      fullness(group, "cpu"),
      fullness(group, "memory"),
      price(group).toFixed(3),
      (price(group) * HOURS_PER_MONTH).toFixed(2),
    ];
  });
  return framedTable(["Pool", "Size", "Type", "Zones", "Nodes", "Pods", "CPU", "Memory", "$/hour", "$/month"], rows, 4);
}

function fullness(claims: Claims, resource: string): string {
  const requested = sumOf(claims, (claim) => claim.requests[resource] ?? 0);
  const allocatable = sumOf(claims, (claim) => claim.allocatable[resource] ?? 0);
  return `${Math.round((100 * requested) / (allocatable || 1))}%`;
}

function summary({ nodeClaims, existingNodes, unschedulable, region, ...result }: PlanResult): string {
  const lines: string[] = [];
  if (nodeClaims.length > 0) {
    const nodes = `${counted(nodeClaims.length, "new node")} in ${region} for ${counted(podCount(nodeClaims), "pod")}`;
    lines.push(
      `${nodes}: ${cost(result.pricePerHour)}.`,
      `Pods ${nodeClaims.some(({ room }) => room) ? "and the room kept " : ""}request ${fullness(nodeClaims, "cpu")} of the allocatable CPU and ${fullness(nodeClaims, "memory")} of the memory.`,
    );
  }
  if (result.uncoveredPerHour !== undefined && nodeClaims.length > 0) {
    lines.push(`Not covered by commitments: ${cost(result.uncoveredPerHour)}.`);
    for (const { name, kind, used, unused } of result.commitments?.filter(({ used }) => used > 0) ?? [])
      lines.push(`  ${name}: the plan uses ${amountOf(kind, used)}, and leaves ${amountOf(kind, unused)}.`);
  }
  if (result.nodeCostPerHour > 0)
    lines.push(`With the cost per node: ${cost(result.pricePerHour + result.nodeCostPerHour)}.`);
  if (podCount(existingNodes) > 0) {
    lines.push(
      `Room for ${counted(podCount(existingNodes), "pod")} on ${counted(existingNodes.length, "existing node")}.`,
    );
  }
  if (result.presentPricePerHour !== undefined) {
    const more = lines.length === 0 && unschedulable.length === 0 ? " No pod needs another." : "";
    lines.push(`The Nodes in the input cost ${cost(result.presentPricePerHour)}.${more}`);
  }
  if (lines.length === 0 && unschedulable.length === 0)
    return "No pods to place: the input has no unbound Pod and no workload with replicas.";
  return lines.join("\n");
}

const requestLines = ({ provisioningRequests = [] }: PlanResult): string =>
  provisioningRequests
    .map(({ name, pods, reason }) => {
      const all = pods > 0 ? `its ${counted(pods, "pod")}` : "its pods";
      return `ProvisioningRequest ${name}: ${reason ? `no room for all of ${all}, so nothing is bought.\n    ${sentence(reason)}` : `room for ${all}.`}`;
    })
    .join("\n");

const bufferLines = ({ buffers = [] }: PlanResult): string =>
  buffers
    .map(({ name, replicas, placed, reason }) => {
      const room = `CapacityBuffer ${name}: room for ${figure(placed)} of ${counted(replicas, "pod")}.`;
      return reason ? `${room}\n    ${sentence(reason)}` : room;
    })
    .join("\n");

function leftOut({ unschedulable }: PlanResult): string {
  if (unschedulable.length === 0) return "";
  const reasons = [...Map.groupBy(unschedulable, ({ reason }) => reason)].map(
    ([reason, pods]) => `  ${someOf(pods.map(({ pod }) => pod))}\n    ${sentence(reason)}`,
  );
  return [`${counted(unschedulable.length, "pod")} cannot be placed:`, ...reasons].join("\n");
}
