import type { Effect } from "../../model/effects.ts";
import type { Facts, Workloads } from "../../model/facts.ts";
import type { Command, DisruptionReason } from "../../model/ledger/disruption.ts";
import type { BudgetRule } from "../candidates/budgets.ts";
import type { DisruptableNode } from "../candidates/disruptable-nodes.ts";
import type { CommandPlan, Move, Refusal } from "../commands/moves.ts";

/** Why a node stays. */
export interface Blocker {
  reason: string;
  message: string;
  /** When it ends by itself. */
  untilMs?: number;
}

/** A search for a move that is due now. */
export interface Search {
  method: Method;
  candidates: DisruptableNode[];
  fingerprint: string;
  /** False when it continues one that ran out of work. */
  isNew: boolean;
  triesGroups: boolean;
  /** Results from this time on still count. */
  sinceMs: number;
}

/** What a search found, and by claim, why it passed nodes over. */
export interface Outcome<T> {
  found?: T;
  refusals: Map<string, Refusal>;
  /** Given if the search need not be repeated at every change. See `TrialCluster.work`. */
  work?: number;
  /** That it found no group is not the last word, even if nothing changes. */
  isProvisional?: boolean;
}

/** How a method whose choice must still hold after the validationPeriod makes that choice. */
export interface Validation {
  /** Completes "It is ...", of a proposed node. */
  state: string;
  /** Without it, each candidate is proposed as it is. With it, each search proposes one move. */
  findMove?(facts: Facts, workloads: Workloads, search: Search): Outcome<Move>;
  /** Whether a node must be left out of searches for now. */
  mustWait?(facts: Facts, candidate: DisruptableNode): boolean;
  /** No search starts before this time. */
  notBeforeMs?(facts: Facts): number;
  /** Plans a due proposal again. `id` is random. */
  confirm(facts: Facts, workloads: Workloads, candidates: DisruptableNode[], id: string): CommandPlan | Refusal;
}

/** One reason for disrupting nodes by choice, as in Karpenter. It has either `findCommand` or `validation`. */
export interface Method {
  reason: DisruptionReason;
  budget: BudgetRule;
  /** Whether the pool's settings would have the node go. */
  appliesTo(facts: Facts, candidate: DisruptableNode): boolean;
  /** The sentence that opens an explanation of such a node. */
  describe?(candidate: DisruptableNode): string;
  /** The candidates, in the order in which to try them. */
  rank?(facts: Facts, candidates: DisruptableNode[]): DisruptableNode[];

  /** Finds commands to start at once, each planned on top of those before it. `id` is random. */
  findCommand?(facts: Facts, workloads: Workloads, search: Search, id: string): Outcome<CommandPlan[]>;
  validation?: Validation;
  /** A search that found nothing is repeated this often, even if nothing has changed. */
  retryMs?: number;
  /** The ledger's key for a search's result. By default `CLAIM/REASON`. */
  resultKey?(claim: string): string;
  /** The event for a node that a search passed over. By default DisruptionBlocked. */
  refusalEvent?(refusal: Refusal): string | undefined;

  /** A lasting blocker of its own, besides those that all methods share. */
  blocker?(facts: Facts, candidate: DisruptableNode): Blocker | undefined;
  /** Whether pods' annotations and PodDisruptionBudgets are left to the drain. */
  ignoresPods?(candidate: DisruptableNode): boolean;
  ignoresBudget?(facts: Facts, candidate: DisruptableNode): boolean;
  evictsIrreplaceablePods?: boolean;
  /** The longest that a failed command keeps its nodes from this method. */
  longestBackoffMs?: number;

  /** Whether its commands launch first, and then wait for their turn in the budget. */
  queues?: boolean;
  /** Why a command must be called off, besides the causes that all methods share. */
  failure?(candidates: DisruptableNode[]): string | undefined;
  /** What to record at a command's point of no return. */
  onCommit?(facts: Facts, commands: Command[]): Effect;
}
