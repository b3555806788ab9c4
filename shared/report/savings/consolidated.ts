// What consolidation would save on some nodes, were nothing in its way.
import { type DisruptableNode } from "../../disruption/candidates/disruptable-nodes.ts";
import { invoiceSavingOf, isRefusal, uidsByNode, type Move } from "../../disruption/commands/moves.ts";
import { without } from "../../disruption/commands/trial-cluster.ts";
import { consolidationOf } from "../../disruption/consolidation/options.ts";
import { mostWastefulFirst } from "../../disruption/consolidation/ranking.ts";
import { consolidationTrial } from "../../disruption/methods/underutilized.ts";
import { reserveRoom } from "../../lifecycle/provision/plan-nodes.ts";
import { type Facts, type Workloads } from "../../model/facts.ts";
import type { Steps } from "../../util/steps.ts";
import type { Saving } from "../answers.ts";

/** The answer must come in seconds, so a large cluster's savings are those of its most wasteful nodes. */
export const MOST = { obstacles: 20, nodesInMove: 30, work: 150_000, pods: 2000, pools: 8 };

export interface Found extends Omit<Saving, "dollarsPerMonth"> {
  perHour: number;
}

/** What consolidation itself would do with these nodes: each move planned, priced and rehearsed on top of the last. */
export function* consolidated(
  facts: Facts,
  workloads: Workloads,
  held: DisruptableNode[],
): Steps<{ nodes: number; perHour: number; isCutShort: boolean }> {
  yield;
  const empty = held.filter(({ isEmpty }) => isEmpty);
  const all: Move = { candidates: [...empty], replacements: [], placements: [] };
  const trial = consolidationTrial(facts, workloads);
  trial.nodes = without(trial.nodes, empty);
  let left = mostWastefulFirst(
    facts,
    held.filter(({ isEmpty }) => !isEmpty),
  );
  for (let size = MOST.nodesInMove; left.length > 0 && trial.work < MOST.work;) {
    yield;
    const some = left.slice(0, size);
    const move = consolidationOf(trial, some);
    if (isRefusal(move)) {
      if (some.length === 1) left = left.slice(1);
      size = some.length > 4 ? Math.ceil(some.length / 2) : Math.max(1, some.length - 1);
      continue;
    }
    all.candidates.push(...some);
    all.replacements.push(...move.replacements);
    const filled = uidsByNode(move.placements);
    trial.nodes = reserveRoom(
      without(trial.nodes, some),
      filled,
      move.placements.flatMap(({ pods }) => pods),
    );
    left = left.slice(some.length).filter(({ name }) => !Object.hasOwn(filled, name));
  }
  // As one, since the moves may count on the same commitment.
  return { nodes: all.candidates.length, perHour: invoiceSavingOf(facts, all), isCutShort: left.length > 0 };
}
