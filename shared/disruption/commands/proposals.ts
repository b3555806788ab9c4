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
import { awaitsBudget, IN_TURNS } from "../consolidation/settling.ts";
import type { Method, Search } from "../methods/method.ts";
import { methodOf } from "../methods/methods.ts";
import { describeMove, isRefusal, sentenceFor } from "./moves.ts";
import { isLarge } from "./sample.ts";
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

const dueProposals = (facts: Facts): [key: string, proposal: Proposal][] =>
  Object.entries(facts.ledger.proposals).filter(([, { notBeforeMs }]) => notBeforeMs <= facts.nowMs);

export const isMove = (proposal: Proposal): boolean => methodOf(proposal).validation?.findMove !== undefined;

/** A move is planned on top of the commands that are stored, so only one is confirmed at a time. */
export function nextProposals(facts: Facts): [key: string, proposal: Proposal][] {
  const due = dueProposals(facts);
  const first = due.find(
    ([, proposal]) => isMove(proposal) && !awaitsBudget(facts, proposal, methodOf(proposal).budget),
  );
  return due.filter((entry) => entry === first || !isMove(entry[1]));
}

/** The proposed nodes, if all may still go. In a large cluster some have always changed, so the others go without them. */
function stillProposed(facts: Facts, workloads: Workloads, proposal: Proposal): DisruptableNode[] {
  const method = methodOf(proposal);
  const left = disruptableAmong(facts, proposal.claims).filter((each) => isCandidate(facts, each, method));
  if (!isLarge(facts)) return left.length === Object.keys(proposal.claims).length ? left : [];
  if (!isMove(proposal)) return left;
  const free = left.filter((each) => !podBudgetRefusal(facts, workloads, each, method));
  return free.length > IN_TURNS ? withinBudgets(facts, free, method.budget) : free;
}

/** Turns those of these proposals that still hold into commands, and drops the rest. `id` is random. */
export function revalidate(facts: Facts, workloads: Workloads, due: [string, Proposal][], id: string): Effect[][] {
  const taken: DisruptableNode[] = [];
  return due.map(([key, proposal], index) => {
    const method = methodOf(proposal);
    const drop = forget("proposals", key);
    const candidates = stillProposed(facts, workloads, proposal);
    if (!method.validation || candidates.length === 0) return [drop];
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
