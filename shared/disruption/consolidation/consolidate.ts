// The search for the nodes whose removal saves most.
import type { Facts } from "../../model/facts.ts";
import { counted, sumOf } from "../../util/figures.ts";
import { compareText } from "../../util/text.ts";
import { withinBudgets, type BudgetRule } from "../candidates/budgets.ts";
import { allocatableOf, requestsOn, type DisruptableNode } from "../candidates/disruptable-nodes.ts";
import { addedShareOfOne, priceOf, sizeOf, wantedShareOf } from "../candidates/prices.ts";
import { costOfAll, isRefusal, newPriceOf, savingOf, sentenceFor, type Move, type Refusal } from "../commands/moves.ts";
import { survivesScheduler } from "../commands/rehearse.ts";
import { relocate, SPARE_ROOM_STEPS, withMoreRoom, type TrialCluster } from "../commands/trial-cluster.ts";
import type { Outcome } from "../methods/method.ts";
import { marginFor } from "./churn-guard.ts";
import { notWorthEvictions } from "./eviction-price.ts";
import { whyNotWorthwhile, withCheapFallbacks } from "./savings.ts";

const MOST_NODES = 100;
/** A move may have this many nodes whatever the budget, which then has them drained in turns. */
const IN_TURNS = 8;
const PAIRED_NODES = 7;
/** Each stage of a search stops once it has done this much. Pairs get what the others have left. See `TrialCluster.work`. */
export const WORK = { singles: 120_000, groups: 250_000, rehearsals: 300_000, all: 1_000_000 };

interface Option {
  move: Move;
  /** The plan that it came from, with no room to spare. */
  tightest: Move;
  /** An index into SPARE_ROOM_STEPS. */
  step: number;
  score: number;
}

/** The money that a node wastes each hour on room that no pod asks for. */
export function wasteOn(facts: Facts, candidate: DisruptableNode): number {
  const [all, used] = [allocatableOf(candidate.node), requestsOn(candidate)];
  const load = sumOf(["cpu", "memory"], (name) => (used[name] ?? 0) / (all[name] || 1)) / 2;
  // A covered node wastes something only while other clusters could use its commitment.
  const share = Math.max(addedShareOfOne(facts, candidate.claim), wantedShareOf(facts, candidate.claim) / 2);
  return priceOf(facts, candidate.claim) * share * (1 - load);
}

/** By the waste for each pod that would have to move. */
export function mostWastefulFirst(facts: Facts, candidates: DisruptableNode[]): DisruptableNode[] {
  return candidates
    .map((candidate) => ({ candidate, waste: wasteOn(facts, candidate) / candidate.cost }))
    .sort((a, b) => b.waste - a.waste || compareText(a.candidate.name, b.candidate.name))
    .map(({ candidate }) => candidate);
}

/** The nodes that the move does not merely swap for their like. */
function reallyGoing(facts: Facts, { candidates, replacements }: Move): DisruptableNode[] {
  const bought = replacements.map(({ instanceType, offering }) => `${instanceType.name} ${offering.price}`);
  // The last are the least promising, and so the best to keep.
  const going = candidates.toReversed().filter(({ claim }) => {
    const twin = bought.indexOf(`${sizeOf(claim)} ${priceOf(facts, claim)}`);
    if (twin >= 0) bought.splice(twin, 1);
    return twin < 0;
  });
  return going.reverse();
}

/** Swapping a node for its like only makes room for others' pods, which the next change of load often does for nothing. */
function whyNotSwap(facts: Facts, move: Move): Refusal | undefined {
  const going = reallyGoing(facts, move);
  const swapped = move.candidates.filter((node) => !going.includes(node));
  if (swapped.length === 0) return undefined;
  return notWorthEvictions(facts, move.candidates, savingOf(facts, move), newPriceOf(move), swapped);
}

function optionFor(trial: TrialCluster, candidates: DisruptableNode[]): Option | Refusal {
  const tightest = relocate(trial, candidates);
  return isRefusal(tightest) ? tightest : optionFrom(trial, tightest, 0);
}

function optionFrom(trial: TrialCluster, tightest: Move, step: number): Option | Refusal {
  const move = withMoreRoom(trial, tightest, SPARE_ROOM_STEPS[step]!);
  if (isRefusal(move)) return move;
  const refusal = whyNotWorthwhile(trial.facts, move) ?? whyNotSwap(trial.facts, move);
  if (refusal) return refusal;
  // Squared, so that a large move beats a small one only if it saves nearly as much for each pod.
  return { move, tightest, step, score: savingOf(trial.facts, move) ** 2 / costOfAll(move.candidates) };
}

const inWordsFor = ({ room }: DisruptableNode, refusal: Refusal): Refusal =>
  refusal.reason === "NoCheaperWay" && room.length > 0
    ? {
        ...refusal,
        detail: "Its pods and its spare room do not fit on the other nodes, and no cheaper node would hold them",
      }
    : refusal;

/** A node's own refusal comes first. But "no cheaper way" is untrue of it once a group that it is in has one. */
function refuse(refusals: Map<string, Refusal>, candidates: DisruptableNode[], refusal: Refusal): void {
  if (candidates.length === 1) return void refusals.set(candidates[0]!.name, inWordsFor(candidates[0]!, refusal));
  if (["NoCheaperWay", "PodsWouldNotFit"].includes(refusal.reason)) return;
  const detail = `It could go only together with ${counted(candidates.length - 1, "other node")}. ${sentenceFor(refusal)}`;
  for (const { name } of candidates)
    if (refusals.get(name)?.reason === "NoCheaperWay") refusals.set(name, { ...refusal, detail });
}

/** The best option that kube-scheduler would not spoil. One that it would is planned again with more room to spare. */
function bestRehearsedMove(
  trial: TrialCluster,
  options: Option[],
  refusals: Map<string, Refusal>,
  work = WORK.rehearsals,
): Move | undefined {
  const margin = marginFor(trial.facts);
  const mostWork = trial.work + work;
  while (options.length > 0 && trial.work <= mostWork) {
    const { move, tightest, step } = options.sort((a, b) => a.score - b.score).pop()!;
    const workBefore = trial.work;
    if (survivesScheduler(trial, move, margin)) {
      const confined = withCheapFallbacks(trial.facts, move);
      if (!isRefusal(confined)) return confined;
      refuse(refusals, move.candidates, confined);
      continue;
    }
    // A very large move gives way to a smaller one instead.
    if (move.candidates.length > 1 && trial.work - workBefore > WORK.rehearsals / 4) continue;
    const safer =
      step + 1 < SPARE_ROOM_STEPS.length && move.placements.length > 0
        ? optionFrom(trial, tightest, step + 1)
        : undefined;
    if (safer && !isRefusal(safer)) options.push(safer);
    else refuse(refusals, move.candidates, { reason: "FitTooTight" });
  }
  return undefined;
}

/** The best way to remove just these nodes. */
export function consolidationOf(trial: TrialCluster, candidates: DisruptableNode[]): Move | Refusal {
  const option = optionFor(trial, candidates);
  return isRefusal(option) ? option : (bestRehearsedMove(trial, [option], new Map()) ?? { reason: "FitTooTight" });
}

/** The first nodes of the ranking: as many as the budgets allow, a third as many, and so on down to two. */
function* prefixes(facts: Facts, budget: BudgetRule, ranked: DisruptableNode[]): Generator<DisruptableNode[]> {
  const atOnce = withinBudgets(facts, ranked, budget).slice(0, MOST_NODES);
  const most = atOnce.length < IN_TURNS ? ranked.slice(0, IN_TURNS) : atOnce;
  for (let size = most.length; size > 1; size = size > IN_TURNS ? Math.ceil(size / 3) : size - 1)
    yield most.slice(0, size);
}

/** Pairs, the most promising first. Two nodes that each suit their pods badly may suit them well as one. */
function* pairs(ranked: DisruptableNode[]): Generator<DisruptableNode[]> {
  for (const [index, second] of ranked.slice(0, PAIRED_NODES).entries())
    for (const first of ranked.slice(0, index)) yield [first, second];
}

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
  const refusals = new Map<string, Refusal>();
  const stage = (groups: Iterable<DisruptableNode[]>, work: number): Option[] => {
    const options: Option[] = [];
    const mostWork = trial.work + work;
    for (const candidates of groups) {
      if (trial.work > mostWork) break;
      const option = optionFor(trial, candidates);
      if (isRefusal(option)) {
        refuse(refusals, candidates, option);
        continue;
      }
      // A node is swapped for its like only if the move does not work with that node kept.
      const going = reallyGoing(facts, option.move);
      const smaller = going.length > 0 && going.length < candidates.length ? optionFor(trial, going) : undefined;
      options.push(option, ...(smaller && !isRefusal(smaller) ? [smaller] : []));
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
