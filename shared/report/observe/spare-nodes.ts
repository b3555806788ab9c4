// Observe mode: the nodes that could go with nothing in their place. Replacements show only in the estimate.
import { isRefusal } from "../../disruption/commands/moves.ts";
import { sampleFor } from "../../disruption/commands/sample.ts";
import { relocate, without } from "../../disruption/commands/trial-cluster.ts";
import { consolidationOf } from "../../disruption/consolidation/options.ts";
import { consolidationTrial } from "../../disruption/methods/underutilized.ts";
import type { Note } from "../../model/effects.ts";
import type { Facts, Workloads } from "../../model/facts.ts";
import { podName } from "../../model/workloads/pods.ts";
import { MINUTE } from "../../util/time.ts";
import type { NodeRow } from "../status/stored.ts";
import { counted, fullness } from "../words.ts";
import { methodToRemove, observeNodes, type ObservedNode } from "./fixed-nodes.ts";

/** Whoever made a new node has pods in mind for it. */
const NEW_FOR_MS = 10 * MINUTE;
const MOST_TRIALS = 20;

export const isSettled = (row: NodeRow, nowMs: number): boolean =>
  row.state === "ready" && nowMs >= (row.createdAtMs ?? nowMs) + NEW_FOR_MS;

const blockerOn = ({ row, blocker }: ObservedNode, nowMs: number): string | undefined =>
  blocker ?? (isSettled(row, nowMs) ? undefined : "It is new, or not taking pods");

export const spareNodeNotes = (facts: Facts, workloads: Workloads): Note[] =>
  spareAmong(facts, workloads, observeNodes(facts, workloads));

/**
 * Emptiest first, each on top of those before it, so that all of them could go together. One that is `asked`
 * about, and too full to get a turn, is tried alone.
 */
function spareAmong(
  facts: Facts,
  workloads: Workloads,
  { managed, nodes }: ReturnType<typeof observeNodes>,
  asked?: ObservedNode,
): Note[] {
  const free = nodes.filter((node) => !blockerOn(node, facts.nowMs)) as Required<ObservedNode>[];
  const empty = free.filter(({ candidate }) => candidate.isEmpty);
  const occupied = free.filter(({ candidate }) => !candidate.isEmpty).sort((a, b) => fullness(a.row) - fullness(b.row));
  const candidatesOf = (some: typeof free) => some.map(({ candidate }) => candidate);

  const trial = consolidationTrial(managed, workloads);
  trial.context.input.pools = [];
  trial.nodes = without(trial.nodes, candidatesOf(empty));
  const isRefused = (some: typeof free) => some.length > 0 && isRefusal(consolidationOf(trial, candidatesOf(some)));
  const alone = occupied.slice(MOST_TRIALS).filter((node) => node === asked);
  const tried = alone.length > 0 ? alone : occupied.slice(0, MOST_TRIALS);
  if (tried.length > 0) trial.nodes = sampleFor(trial, candidatesOf(tried));
  let spare = tried;
  if (isRefused(tried)) {
    // A rehearsal is costly, so the nodes are picked by the plan alone, and then cut back until they pass one.
    spare = [];
    for (const node of tried) if (!isRefusal(relocate(trial, candidatesOf([...spare, node])))) spare.push(node);
    while (isRefused(spare)) spare = spare.slice(0, Math.floor((spare.length * 2) / 3));
  }

  return [...empty, ...spare].map(({ row, candidate }) => {
    const pods = candidate.movable;
    const why = candidate.isEmpty ? "it is empty" : `other nodes have room for its ${counted(pods.length, "pod")}`;
    return {
      action: "wouldRemove",
      reason: methodToRemove(candidate).reason,
      message: `Would remove ${row.name} (${row.size}): ${why}`,
      node: row.name,
      pool: row.pool,
      pods: pods.slice(0, 20).map(podName),
      pricePerHour: -(row.pricePerHour ?? 0),
    };
  });
}

export function whetherSpare(facts: Facts, workloads: Workloads, row: NodeRow): string {
  const all = observeNodes(facts, workloads);
  const observed = all.nodes.find((node) => node.row.name === row.name);
  const blocker = blockerOn(observed!, facts.nowMs);
  if (blocker) return `It would be kept. ${blocker}`;
  const spare = spareAmong(facts, workloads, all, observed).find(({ node }) => node === row.name);
  return spare?.message ?? "No room was found for its pods on other nodes, so it would stay or be replaced";
}
