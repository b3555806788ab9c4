// The search for the nodes whose removal saves most.
import type { BudgetRule } from "../candidates/budgets.ts";
import type { DisruptableNode } from "../candidates/disruptable-nodes.ts";
import { isRefusal, type Move, type Refusal } from "../commands/moves.ts";
import { isLarge } from "../commands/sample.ts";
import type { TrialCluster } from "../commands/trial-cluster.ts";
import type { Outcome } from "../methods/method.ts";
import { searchLargeCluster } from "./large-clusters.ts";
import { bestRehearsedMove, optionsFor, WORK, type Option } from "./options.ts";
import { pairs, prefixes } from "./ranking.ts";

/**
 * Tries groups from the top of the ranking and nodes alone, and failing those, pairs. `alone` is the order in which
 * to try single nodes, of which a large cluster gets through only some. An empty `ranked` skips the groups.
 */
export function findConsolidation(
  trial: TrialCluster,
  budget: BudgetRule,
  ranked: DisruptableNode[],
  alone: DisruptableNode[],
): Outcome<Move> {
  const { facts } = trial;
  if (isLarge(facts)) return searchLargeCluster(trial, budget, ranked, alone);
  const refusals = new Map<string, Refusal>();
  const stage = (groups: Iterable<DisruptableNode[]>, work: number): Option[] => {
    const options: Option[] = [];
    const mostWork = trial.work + work;
    for (const candidates of groups) {
      if (trial.work > mostWork) break;
      const found = optionsFor(trial, candidates, refusals);
      if (!isRefusal(found)) options.push(...found);
    }
    return options;
  };

  const singles = stage(
    alone.map((candidate) => [candidate]),
    WORK.singles,
  );
  // One node whose pods cannot move would spoil every group that it is in.
  const movable = ranked.filter(
    ({ name }) => (refusals.get(name) ?? facts.ledger.verdicts[name])?.reason !== "PodsWouldNotFit",
  );
  const move = bestRehearsedMove(
    trial,
    [...singles, ...stage(prefixes(facts, budget, movable), WORK.groups)],
    refusals,
  );
  if (move) return { found: move, refusals };
  const ofPairs = stage(pairs(movable), WORK.all * 0.6 - trial.work);
  return { found: bestRehearsedMove(trial, ofPairs, refusals, WORK.all - trial.work), refusals };
}
