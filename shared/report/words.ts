// Figures as people read them, the same in the journal, the terminal and the dashboard.
import { REGIONAL_ZONE } from "../api/names.ts";
import { fullName } from "../model/objects.ts";
import { counted, dollars, figure, HOURS_PER_MONTH, sumOf } from "../util/figures.ts";
import type { Amounts, Estimate, PoolRow, Usage } from "./status/stored.ts";

export { counted, dollars, figure };

export const monthly = (perHour: number): string => dollars(perHour * HOURS_PER_MONTH, 0);

/** What a decision does to the bill. */
export const priceChange = (perHour: number | undefined): string =>
  perHour ? `${perHour > 0 ? "+" : ""}${dollars(perHour)}/h` : "";

/** Sums of prices pick up noise, which would look like a change. */
export const sumOfPrices = (items: { pricePerHour?: number }[]): number =>
  Math.round(sumOf(items, (item) => item.pricePerHour ?? 0) * 1e6) / 1e6;

export const percentUsed = (usage: Pick<Usage, "requested" | "allocatable">, resource: keyof Amounts): number =>
  usage.allocatable[resource] > 0 ? Math.round((100 * usage.requested[resource]) / usage.allocatable[resource]) : 0;

export const fullness = (usage: Pick<Usage, "requested" | "allocatable">): number =>
  Math.max(percentUsed(usage, "cpu"), percentUsed(usage, "memory"));

export function amount(resource: string, value: number): string {
  if (resource === "cpu") return figure(value / 1000, 2);
  if (!/memory|storage|hugepages/.test(resource)) return figure(value);
  return value >= 2 ** 30 ? `${figure(value / 2 ** 30, 1)} GiB` : `${figure(value / 2 ** 20)} MiB`;
}

export const limitsOf = (pool: PoolRow): string[] => [
  ...(pool.replicas === undefined ? [] : [`static, ${counted(pool.replicas, "replica")}`]),
  ...pool.limits.map(
    ({ resource, used, limit }) => `${resource} ${amount(resource, used)} of ${amount(resource, limit)}`,
  ),
];

const UNITS = [
  ["d", 86_400_000],
  ["h", 3_600_000],
  ["m", 60_000],
] as const;

/** In the largest unit of which there are two or more, much as kubectl shows ages. */
export function span(ms: number): string {
  const [unit, unitMs] = UNITS.find(([, each]) => ms >= 2 * each) ?? ["s", 1000];
  return `${Math.floor(Math.max(0, ms) / unitMs)}${unit}`;
}

/** The first few of `count` names. */
export function someOf(names: string[], count = names.length, most = 3): string {
  const shown = names.slice(0, most);
  return shown.join(", ") + (count > shown.length ? ` and ${figure(count - shown.length)} more` : "");
}

/** Gives a test of whether a text holds every word of a search, in any order and case. */
export function hasWords(search: string): (text: string) => boolean {
  const words = search.toLowerCase().split(/\s+/);
  return (text) => words.every((word) => text.toLowerCase().includes(word));
}

export const namesOf = (objects: Parameters<typeof fullName>[0][]): string => someOf(objects.map(fullName));

/** For a journal entry, which keeps only some of its pods' names, and so cannot say how many more there were. */
export const podWords = (pods: string[]): string =>
  pods.slice(0, 3).join(", ") + (pods.length > 3 ? " and others" : "");

export const offeringWords = (offering: { size?: string; capacityType?: string; zone?: string }): string => {
  const zone = offering.zone === REGIONAL_ZONE ? "no zone" : offering.zone;
  const details = [offering.capacityType, zone].filter(Boolean).join(", ");
  return `${offering.size ?? "unknown size"}${details && ` (${details})`}`;
};

export const sentence = (text: string): string =>
  text.replace(/(?<=^|\. )[a-z](?=[a-z]* )/g, (first) => first.toUpperCase()) + (/[.?!]$/.test(text) ? "" : ".");

export function changeWords(fromPerHour: number, toPerHour: number): string {
  const saving = fromPerHour - toPerHour;
  const share = Math.round((100 * Math.abs(saving)) / (fromPerHour || toPerHour || 1));
  return share === 0
    ? "about the same"
    : `${share}% ${saving > 0 ? "less, saving" : "more, adding"} ${monthly(Math.abs(saving))} a month`;
}

export function estimateWords({ pods, present, joinery }: Pick<Estimate, "pods" | "present" | "joinery">): string {
  const change = changeWords(present.pricePerHour, joinery.pricePerHour);
  const cost = (side: Estimate["present"]) => `${dollars(side.pricePerHour)} an hour on ${counted(side.nodes, "node")}`;
  return `Running ${counted(pods, "pod")} costs ${cost(present)} now, and would cost ${cost(joinery)} under Joinery: ${change}.`;
}

export const agentPoolWords = ({ used, limit }: { used: number; limit: number }): string =>
  `${Math.max(0, limit - used)} of the cluster's ${limit} agent pools ${limit - used === 1 ? "is" : "are"} left, and each new node takes one.`;

export const MORE_THAN_POOLS = "AKS machines have no such limit: see docs/aks.md.";
