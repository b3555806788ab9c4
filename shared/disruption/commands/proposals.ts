// A proposal is a choice of nodes that becomes a command only if it still holds after the validationPeriod.
import { forget, record, requeueAt, type Effect } from "../../model/effects.ts";
import type { Facts, Workloads } from "../../model/facts.ts";
import type { Proposal } from "../../model/ledger/disruption.ts";
import { durationMs } from "../../util/time.ts";
import { candidatesFor, isCandidate, podBudgetRefusal } from "../candidates/blockers.ts";
import { withinBudgets } from "../candidates/budgets.ts";
import {
  areFresh,
  disruptableAmong,
  informBoth,
  proposedClaims,
  uidsByClaim,
  type DisruptableNode,
} from "../candidates/disruptable-nodes.ts";
import type { Method, Search } from "../methods/method.ts";
import { methodOf } from "../methods/methods.ts";
import { describeMove, isRefusal, sentenceFor } from "./moves.ts";
import { concludeSearch } from "./searches.ts";
import { backOffNodes, startCommand } from "./start.ts";

/** Keyed by its first claim, which is in no other proposal. */
function propose(facts: Facts, { reason }: Method, candidates: DisruptableNode[]): Effect[] {
  const notBeforeMs = facts.nowMs + durationMs(facts.cluster.validationPeriod);
  return [
    record("proposals", candidates[0]!.name, { reason, claims: uidsByClaim(candidates), notBeforeMs }),
    requeueAt(notBeforeMs),
  ];
}

/** Each node has a proposal of its own, so that a change on one does not keep the others. */
export const proposeEach = (facts: Facts, method: Method): Effect[] =>
  withinBudgets(facts, candidatesFor(facts, method), method.budget)
    .filter(({ name }) => !proposedClaims(facts).has(name))
    .flatMap((candidate) => propose(facts, method, [candidate]));

export function proposeMove(facts: Facts, workloads: Workloads, search: Search): Effect[] {
  const outcome = search.method.validation!.findMove!(facts, workloads, search);
  const conclusion = concludeSearch(facts, workloads, search, outcome);
  if (!outcome.found) return conclusion;
  const { candidates } = outcome.found;
  const summary = describeMove(facts, outcome.found);
  return [
    ...conclusion,
    ...propose(facts, search.method, candidates),
    ...candidates.flatMap((candidate) => informBoth(candidate, "ConsolidationCandidate", summary)),
  ];
}

export const dueProposals = (facts: Facts): [key: string, proposal: Proposal][] =>
  Object.entries(facts.ledger.proposals).filter(([, { notBeforeMs }]) => notBeforeMs <= facts.nowMs);

/** Turns the due proposals that still hold into commands, and drops the rest. `id` is random. */
export function revalidate(facts: Facts, workloads: Workloads, id: string): Effect[][] {
  const taken: DisruptableNode[] = [];
  return dueProposals(facts).map(([key, proposal], index) => {
    const method = methodOf(proposal);
    const drop = forget("proposals", key);
    const candidates = disruptableAmong(facts, proposal.claims);
    const isWhole = candidates.length === Object.keys(proposal.claims).length;
    if (!method.validation || !isWhole || !candidates.every((each) => isCandidate(facts, each, method))) return [drop];
    if (!areFresh(facts, candidates)) return [];
    const affordable = withinBudgets(facts, [...taken, ...candidates], method.budget);
    if (!affordable.includes(candidates[0]!)) return [drop];

    const plan =
      candidates.map((each) => podBudgetRefusal(facts, workloads, each, method)).find(Boolean) ??
      method.validation.confirm(facts, workloads, candidates, `${id}${index}`);
    if (isRefusal(plan)) return [drop, ...backOffNodes(facts, candidates, sentenceFor(plan))];
    taken.push(...candidates);
    const queues = !candidates.every((each) => affordable.includes(each));
    return [drop, ...startCommand(facts, { ...method, queues }, `${id}${index}`, plan)];
  });
}
