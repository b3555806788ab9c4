// Consolidation plans on where pods are, so it leaves a pool alone while that pool's pods are on the move. A large
// cluster would take hours to shrink that way. There a move sets room aside for the pods of those before it.
import type { Pod } from "../../api/core/kubernetes.ts";
import type { NodePool } from "../../api/resources/node-pool.ts";
import { claimsIn, leavingNodes, nodeOf, poolOf } from "../../model/claims.ts";
import { perFacts, podsOn, type Facts } from "../../model/facts.ts";
import type { Command, Proposal } from "../../model/ledger/disruption.ts";
import { runsWorkloads } from "../../model/nodes/new-nodes.ts";
import { deletedAtMs } from "../../model/objects.ts";
import { gracePeriodMs, isMarkedUnschedulable, isMovable, isWorkload } from "../../model/workloads/pods.ts";
import { perObject } from "../../util/memo.ts";
import { MINUTE, SECOND } from "../../util/time.ts";
import { allowedDisruptions, withinBudgets, type BudgetRule } from "../candidates/budgets.ts";
import { disruptableAmong, type DisruptableNode } from "../candidates/disruptable-nodes.ts";
import { movablePodsOf } from "../commands/moves.ts";
import { isLarge } from "../commands/sample.ts";
import { lastMoveOf } from "./churn-guard.ts";

export const MOST_NODES = 100;
/** A move may have this many nodes whatever the budget, which then has them drained in turns. */
export const IN_TURNS = 8;
/** A drain can be held up for ever. */
const LONGEST_WAIT_MS = 2 * MINUTE;
/** By then an evicted pod's successor is among the pods that have been read. */
const SUCCESSION_MS = 5 * SECOND;

const nodesIn = (facts: Facts, moves: Pick<Command, "reason" | "claims">[]): DisruptableNode[] =>
  moves.filter(({ reason }) => reason === "Underutilized").flatMap(({ claims }) => disruptableAmong(facts, claims));

export const proposedNodes = (facts: Facts): DisruptableNode[] => nodesIn(facts, Object.values(facts.ledger.proposals));

/** The nodes of moves that have yet to take their place in the budget. */
export const promisedNodes = perFacts((facts) => {
  const queued = Object.values(facts.ledger.commands).filter((command) => command.queued);
  return new Set([...proposedNodes(facts), ...nodesIn(facts, queued)]);
});

export const poolsInMotion = perFacts((facts): Set<NodePool | undefined> => {
  const draining = claimsIn(facts, "terminating").filter(
    (claim) => facts.nowMs < (deletedAtMs(claim) ?? 0) + LONGEST_WAIT_MS && runsWorkloads(facts, nodeOf(facts, claim)),
  );
  const moving = [...proposedNodes(facts), ...nodesIn(facts, Object.values(facts.ledger.commands))];
  return new Set([...draining.map((claim) => poolOf(facts, claim)), ...moving.map(({ pool }) => pool)]);
});

const hasJustMoved = (facts: Facts): boolean => facts.nowMs < (lastMoveOf(facts)?.atMs ?? 0) + LONGEST_WAIT_MS;

/** Whether moves are taking room and budget that will soon be free again. */
export const isAmidMoves = (facts: Facts): boolean => hasJustMoved(facts) || proposedNodes(facts).length > 0;

/** While a large cluster shrinks, the next nodes sit out their validationPeriod as the last ones drain. */
export function placesToPropose(facts: Facts, pool: NodePool, budget: BudgetRule): number {
  const { most, left } = allowedDisruptions(facts, pool, budget);
  return isLarge(facts) && hasJustMoved(facts) && most >= IN_TURNS ? most : left;
}

/** Such a proposal then waits a while for most of its places. */
export function awaitsBudget(facts: Facts, { claims, notBeforeMs }: Proposal, budget: BudgetRule): boolean {
  if (!isLarge(facts) || !hasJustMoved(facts) || facts.nowMs >= notBeforeMs + LONGEST_WAIT_MS) return false;
  const nodes = disruptableAmong(facts, claims);
  const affordable = withinBudgets(facts, nodes, budget);
  return nodes.length > IN_TURNS && affordable.length < 0.75 * nodes.length;
}

const promisedIn = perFacts((facts) =>
  perObject((pool: NodePool) => [...promisedNodes(facts)].filter((node) => node.pool === pool).length),
);

/** Small moves seldom pay in a large pool, so the next waits until much of the budget is free. */
export function mustSettle(facts: Facts, candidate: DisruptableNode, budget: BudgetRule): boolean {
  const { pool } = candidate;
  if (!poolsInMotion(facts).has(pool)) return false;
  if (!isLarge(facts) || promisedNodes(facts).has(candidate)) return true;
  const enough = Math.max(IN_TURNS, Math.min(MOST_NODES, allowedDisruptions(facts, pool, budget).most) / 2);
  return placesToPropose(facts, pool, budget) - promisedIn(facts)(pool) < enough;
}

/** Pods that will soon take room, and for which no command or nomination holds any. */
export function podsInFlight(facts: Facts, proposed: DisruptableNode[]): Pod[] {
  const isJustEvicted = (pod: Pod) =>
    isWorkload(pod) && !isMovable(pod) && facts.nowMs < (deletedAtMs(pod) ?? 0) - gracePeriodMs(pod) + SUCCESSION_MS;
  return [
    ...movablePodsOf(proposed),
    ...leavingNodes(facts).flatMap((node) => podsOn(facts, node).filter(isJustEvicted)),
    ...facts.pendingPods.filter(
      (pod) => isMovable(pod) && !isMarkedUnschedulable(pod) && !pod.spec.schedulingGates?.length,
    ),
  ];
}
