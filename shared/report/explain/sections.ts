import { priceWords, type RunnerUp } from "../../model/machines/quotes.ts";
import type { Decision, Explanation } from "../answers.ts";
import type { Amounts, NodeRow } from "../status/stored.ts";
import { amount, counted, dollars, monthly, offeringWords, percentUsed, priceChange, someOf, span } from "../words.ts";

export interface Section {
  title: string;
  lines: string[];
}

export const requestWords = ({ cpu, memory, gpus }: Amounts): string =>
  [
    `${amount("cpu", cpu)} CPU`,
    `${amount("memory", memory)} of memory`,
    ...(gpus > 0 ? [counted(gpus, "GPU")] : []),
  ].join(", ");

export const runnerUpWords = (other: RunnerUp): string => `${offeringWords(other)} at ${priceWords(other)}`;

function nodeLines(node: NodeRow, nowMs: number): string[] {
  const { pricePerHour: price, requested, allocatable, createdAtMs, room } = node;
  const share = (resource: keyof Amounts, name: string) =>
    `${amount(resource, requested[resource])} of ${amount(resource, allocatable[resource])} ${name} (${percentUsed(node, resource)}%)`;
  const names = [
    node.name !== node.claim && node.name,
    node.claim && `NodeClaim ${node.claim}`,
    node.pool && `pool ${node.pool}`,
    createdAtMs !== undefined && `${span(nowMs - createdAtMs)} old`,
  ];
  const shares = [share("cpu", "CPU"), share("memory", "memory"), ...(allocatable.gpus ? [share("gpus", "GPUs")] : [])];
  return [
    names.filter(Boolean).join(", "),
    ...(node.size
      ? [offeringWords(node) + (price ? `: ${dollars(price)} an hour, ${monthly(price)} a month` : "")]
      : []),
    ...(node.state === "launching" ? [] : [`${counted(requested.pods, "pod")}, requesting ${shares.join(", ")}`]),
    ...(room
      ? [`Room for ${counted(room.requests.pods, "pod")} of ${someOf(room.sources)}: ${requestWords(room.requests)}`]
      : []),
  ];
}

/** What was done, and why where that adds something: `would remove: Empty`, but only `launch`. */
export function decisionWords({ action, reason }: Decision): string {
  const what = action.replace(/[A-Z]/g, (capital) => ` ${capital.toLowerCase()}`);
  return reason.toLowerCase().startsWith(what) ? what : `${what}: ${reason}`;
}

function decisionLine({ atMs, message, pricePerHour }: Decision, nowMs: number): string {
  const change = priceChange(pricePerHour);
  return `${span(nowMs - atMs)} ago: ${message}${change && ` (${change})`}`;
}

/** An explanation as the terminal and the dashboard both lay it out, below its summary. */
export function sectionsOf(explanation: Explanation): Section[] {
  const { requests, scheduler, pools, node, origin, removal, journal, atMs } = explanation;
  const runnersUp = origin?.runnersUp.map((other) => `Runner-up: ${runnerUpWords(other)}`) ?? [];
  const sections = [
    { title: "Requests", lines: requests ? [requestWords(requests)] : [] },
    { title: "Pool by pool", lines: pools?.map(({ pool, reason }) => `${pool}: ${reason}`) ?? [] },
    { title: "kube-scheduler says", lines: scheduler ? [scheduler] : [] },
    { title: "Node", lines: node ? nodeLines(node, atMs) : [] },
    { title: "Why it was made", lines: origin ? [origin.purpose] : [] },
    { title: "Why this size", lines: origin?.choice ? [origin.choice, ...runnersUp] : [] },
    {
      title: !node ? "Why it went" : node.state === "leaving" ? "Why it is going" : "Whether it will go",
      lines: removal ?? [],
    },
    { title: "Journal", lines: journal.map((decision) => decisionLine(decision, atMs)) },
  ];
  return sections.filter(({ lines }) => lines.length > 0);
}
