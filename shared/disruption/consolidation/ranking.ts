// Which nodes a search tries first, alone and together.
import type { NodePool } from "../../api/resources/node-pool.ts";
import type { Facts } from "../../model/facts.ts";
import { sumOf } from "../../util/figures.ts";
import { perObject } from "../../util/memo.ts";
import { compareText } from "../../util/text.ts";
import { withinBudgets, type BudgetRule } from "../candidates/budgets.ts";
import { allocatableOf, requestsOn, type DisruptableNode } from "../candidates/disruptable-nodes.ts";
import { addedShareOfOne, priceOf, wantedShareOf } from "../candidates/prices.ts";
import { IN_TURNS, MOST_NODES, placesToPropose, promisedNodes } from "./settling.ts";

const PAIRED_NODES = 7;

const unusedShareOf = perObject((candidate: DisruptableNode): number => {
  const [all, used] = [allocatableOf(candidate.node), requestsOn(candidate)];
  return 1 - sumOf(["cpu", "memory"], (name) => (used[name] ?? 0) / (all[name] || 1)) / 2;
});

/** The money that a node wastes each hour on room that no pod asks for. */
export function wasteOn(facts: Facts, candidate: DisruptableNode): number {
  // A covered node wastes something only while other clusters could use its commitment.
  const share = Math.max(addedShareOfOne(facts, candidate.claim), wantedShareOf(facts, candidate.claim) / 2);
  return priceOf(facts, candidate.claim) * share * unusedShareOf(candidate);
}

/** By the waste for each pod that would have to move. */
export function mostWastefulFirst(facts: Facts, candidates: DisruptableNode[]): DisruptableNode[] {
  return candidates
    .map((candidate) => ({ candidate, waste: wasteOn(facts, candidate) / candidate.cost }))
    .sort((a, b) => b.waste - a.waste || compareText(a.candidate.name, b.candidate.name))
    .map(({ candidate }) => candidate);
}

/** The first nodes of the ranking, as many as the budgets allow beside the moves that are under way. */
export function largestGroup(facts: Facts, budget: BudgetRule, ranked: DisruptableNode[]): DisruptableNode[] {
  const promised = promisedNodes(facts);
  const placesIn = (pool: NodePool) => placesToPropose(facts, pool, budget);
  const atOnce = withinBudgets(facts, [...promised, ...ranked], budget, placesIn).filter((node) => !promised.has(node));
  return atOnce.length < IN_TURNS ? ranked.slice(0, IN_TURNS) : atOnce.slice(0, MOST_NODES);
}

export const nextGroupSize = (size: number): number => (size > IN_TURNS ? Math.ceil(size / 3) : size - 1);

/** The largest group, a third of it, and so on down to two. */
export function* prefixes(facts: Facts, budget: BudgetRule, ranked: DisruptableNode[]): Generator<DisruptableNode[]> {
  const most = largestGroup(facts, budget, ranked);
  for (let size = most.length; size > 1; size = nextGroupSize(size)) yield most.slice(0, size);
}

/** Pairs, the most promising first. Two nodes that each suit their pods badly may suit them well as one. */
export function* pairs(ranked: DisruptableNode[]): Generator<DisruptableNode[]> {
  for (const [index, second] of ranked.slice(0, PAIRED_NODES).entries())
    for (const first of ranked.slice(0, index)) yield [first, second];
}
