// The search in a large cluster. There one node is too small a share of the bill to matter, so groups come first, and
// the first move that pays is taken.
import type { Facts } from "../../model/facts.ts";
import type { BudgetRule } from "../candidates/budgets.ts";
import type { DisruptableNode } from "../candidates/disruptable-nodes.ts";
import { isRefusal, movablePodsOf, priceOfAll, type Move, type Refusal } from "../commands/moves.ts";
import { LEAST_SAMPLE, needsEveryNode, sampleFor } from "../commands/sample.ts";
import { workOf, type TrialCluster } from "../commands/trial-cluster.ts";
import type { Outcome } from "../methods/method.ts";
import { notWorthEvictions } from "./eviction-price.ts";
import { bestRehearsedMove, optionsFor, WORK } from "./options.ts";
import { largestGroup, nextGroupSize, pairs } from "./ranking.ts";

/** No group is begun, and no single node, once the search has done this much. */
const UNTIL_WORK = { groups: 350_000, singles: 500_000 };
/** Single nodes share a sample in batches of this many. */
const BATCH = 32;
const WORK_OF_A_VERDICT = 300;

type Refusals = Map<string, Refusal>;

/** No move saves more than its nodes' price. This takes no plan. */
function cannotPay(facts: Facts, candidates: DisruptableNode[]): Refusal | undefined {
  const refusal = notWorthEvictions(facts, candidates, priceOfAll(facts, candidates), 0);
  return refusal && { ...refusal, detail: `At best it could be deleted. ${refusal.detail}` };
}

const wasStuck = (facts: Facts, { name }: DisruptableNode) => facts.ledger.verdicts[name]?.reason === "PodsWouldNotFit";

function planAlone(trial: TrialCluster, batch: DisruptableNode[], refusals: Refusals): Move | undefined {
  const sampled = batch.filter(({ movable }) => !needsEveryNode(movable));
  const sample = sampled.length > 0 ? sampleFor(trial, sampled, { most: LEAST_SAMPLE }) : [];
  const options = batch.flatMap((node) => {
    if (trial.work > UNTIL_WORK.singles) return [];
    const found = optionsFor(trial, [node], refusals, sampled.includes(node) ? sample : trial.nodes);
    return isRefusal(found) ? [] : found;
  });
  return bestRehearsedMove(trial, options, refusals, WORK.singles);
}

function trySingles(trial: TrialCluster, alone: DisruptableNode[], refusals: Refusals): Move | undefined {
  const batch: DisruptableNode[] = [];
  for (const node of alone.filter(({ name }) => !refusals.has(name))) {
    if (trial.work > UNTIL_WORK.singles) return undefined;
    trial.work += WORK_OF_A_VERDICT;
    // Only a plan can tell whether it must still be kept out of groups.
    const refusal = wasStuck(trial.facts, node) ? undefined : cannotPay(trial.facts, [node]);
    if (refusal) refusals.set(node.name, refusal);
    else if (batch.push(node) === BATCH) {
      const move = planAlone(trial, batch.splice(0), refusals);
      if (move) return move;
    }
  }
  return planAlone(trial, batch, refusals);
}

function tryGroup(trial: TrialCluster, group: DisruptableNode[], refusals: Refusals): Move | Refusal | undefined {
  if (cannotPay(trial.facts, group)) return undefined;
  const sample = sampleFor(trial, group);
  if (workOf(sample, movablePodsOf(group)) > WORK.groups) return undefined;
  const options = optionsFor(trial, group, refusals, sample);
  return isRefusal(options) ? options : bestRehearsedMove(trial, options, refusals, WORK.singles);
}

function tryGroups(trial: TrialCluster, budget: BudgetRule, ranked: DisruptableNode[], refusals: Refusals) {
  let left = ranked;
  let size = Infinity;
  while (trial.work <= UNTIL_WORK.groups) {
    const group = largestGroup(trial.facts, budget, left).slice(0, size);
    if (group.length < 2) break;
    const result = tryGroup(trial, group, refusals);
    if (result && !isRefusal(result)) return result;
    // One node whose pods cannot move would spoil every group that it is in.
    const stuck = group.filter(({ node }) => result?.stuck?.has(node.metadata.name));
    const move = planAlone(trial, stuck.slice(0, BATCH), refusals);
    if (move) return move;
    const before = left.length;
    left = left.filter(({ name }) => refusals.get(name)?.reason !== "PodsWouldNotFit");
    if (left.length === before) size = nextGroupSize(group.length);
  }
  for (const pair of pairs(left)) {
    const result = trial.work <= UNTIL_WORK.groups ? tryGroup(trial, pair, refusals) : undefined;
    if (result && !isRefusal(result)) return result;
  }
  return undefined;
}

/** As `findConsolidation`. */
export function searchLargeCluster(
  trial: TrialCluster,
  budget: BudgetRule,
  ranked: DisruptableNode[],
  alone: DisruptableNode[],
): Outcome<Move> {
  const refusals: Refusals = new Map();
  const movable = ranked.filter((node) => !wasStuck(trial.facts, node));
  const ofGroup = tryGroups(trial, budget, movable, refusals);
  // The groups may do better without the nodes that have just proved stuck.
  const isProvisional = [...refusals.values()].some(({ stuck }) => stuck);
  return { found: ofGroup ?? trySingles(trial, alone, refusals), refusals, isProvisional };
}
