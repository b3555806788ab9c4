// An option is a move that would pay. It is made only if it also survives a rehearsal.
import type { Facts } from "../../model/facts.ts";
import type { PlanNode } from "../../scheduling/types.ts";
import { counted } from "../../util/figures.ts";
import type { DisruptableNode } from "../candidates/disruptable-nodes.ts";
import { priceOf, sizeOf } from "../candidates/prices.ts";
import { costOfAll, isRefusal, newPriceOf, savingOf, sentenceFor, type Move, type Refusal } from "../commands/moves.ts";
import { survivesScheduler } from "../commands/rehearse.ts";
import { among, sampleFor } from "../commands/sample.ts";
import { relocate, SPARE_ROOM_STEPS, withMoreRoom, type TrialCluster } from "../commands/trial-cluster.ts";
import { marginFor } from "./churn-guard.ts";
import { notWorthEvictions } from "./eviction-price.ts";
import { whyNotWorthwhile, withCheapFallbacks } from "./savings.ts";

/** Each stage of a search stops once it has done this much. Pairs get what the others have left. See `TrialCluster.work`. */
export const WORK = { singles: 120_000, groups: 250_000, rehearsals: 300_000, all: 1_000_000 };

export interface Option {
  move: Move;
  /** The plan that it came from, with no room to spare. */
  tightest: Move;
  /** An index into SPARE_ROOM_STEPS. */
  step: number;
  score: number;
  /** Those that it was planned on. */
  nodes: PlanNode[];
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

function optionFor(trial: TrialCluster, candidates: DisruptableNode[], nodes: PlanNode[]): Option | Refusal {
  return among(trial, nodes, (part) => {
    const tightest = relocate(part, candidates);
    return isRefusal(tightest) ? tightest : optionFrom(part, tightest, 0);
  });
}

function optionFrom(trial: TrialCluster, tightest: Move, step: number): Option | Refusal {
  const move = withMoreRoom(trial, tightest, SPARE_ROOM_STEPS[step]!);
  if (isRefusal(move)) return move;
  const refusal = whyNotWorthwhile(trial.facts, move) ?? whyNotSwap(trial.facts, move);
  if (refusal) return refusal;
  // Squared, so that a large move beats a small one only if it saves nearly as much for each pod.
  const score = savingOf(trial.facts, move) ** 2 / costOfAll(move.candidates);
  return { move, tightest, step, score, nodes: trial.nodes };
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
export function bestRehearsedMove(
  trial: TrialCluster,
  options: Option[],
  refusals: Map<string, Refusal>,
  work = WORK.rehearsals,
): Move | undefined {
  const margin = marginFor(trial.facts);
  const mostWork = trial.work + work;
  while (options.length > 0 && trial.work <= mostWork) {
    const { move, tightest, step, nodes } = options.sort((a, b) => a.score - b.score).pop()!;
    const workBefore = trial.work;
    if (among(trial, nodes, (part) => survivesScheduler(part, move, margin))) {
      const confined = withCheapFallbacks(trial.facts, move);
      if (!isRefusal(confined)) return confined;
      refuse(refusals, move.candidates, confined);
      continue;
    }
    // A very large move gives way to a smaller one instead.
    if (move.candidates.length > 1 && trial.work - workBefore > WORK.rehearsals / 4) continue;
    const safer =
      step + 1 < SPARE_ROOM_STEPS.length && move.placements.length > 0
        ? among(trial, nodes, (part) => optionFrom(part, tightest, step + 1))
        : undefined;
    if (safer && !isRefusal(safer)) options.push(safer);
    else refuse(refusals, move.candidates, { reason: "FitTooTight" });
  }
  return undefined;
}

/** The best way to remove just these nodes. */
export function consolidationOf(trial: TrialCluster, candidates: DisruptableNode[]): Move | Refusal {
  const option = optionFor(trial, candidates, sampleFor(trial, candidates));
  return isRefusal(option) ? option : (bestRehearsedMove(trial, [option], new Map()) ?? { reason: "FitTooTight" });
}

/** The ways to remove these nodes. If there is none, `refusals` is told why. */
export function optionsFor(
  trial: TrialCluster,
  candidates: DisruptableNode[],
  refusals: Map<string, Refusal>,
  nodes = sampleFor(trial, candidates),
): Option[] | Refusal {
  const option = optionFor(trial, candidates, nodes);
  if (isRefusal(option)) {
    refuse(refusals, candidates, option);
    return option;
  }
  // A node is swapped for its like only if the move does not work with that node kept.
  const going = reallyGoing(trial.facts, option.move);
  const smaller = going.length > 0 && going.length < candidates.length ? optionFor(trial, going, nodes) : undefined;
  return [option, ...(smaller && !isRefusal(smaller) ? [smaller] : [])];
}
