import { isTrue } from "../../api/core/conditions.ts";
import { sharedClaimAmong } from "../../model/workloads/devices.ts";
import { inform } from "../../model/effects.ts";
import type { Facts, Workloads } from "../../model/facts.ts";
import { memoized } from "../../util/memo.ts";
import { durationMs, MINUTE } from "../../util/time.ts";
import { consolidatableAtMs, isConsolidatable } from "../candidates/activity.ts";
import { lastingBlocker, podBudgetRefusal, surgesByNode } from "../candidates/blockers.ts";
import { allowedDisruptions } from "../candidates/budgets.ts";
import { disruptableNode, type DisruptableNode } from "../candidates/disruptable-nodes.ts";
import { commandFor, isRefusal, type Move, type Refusal } from "../commands/moves.ts";
import { isLarge, withRoomSetAside } from "../commands/sample.ts";
import { untried } from "../commands/searches.ts";
import { trialClusterFor, type TrialCluster } from "../commands/trial-cluster.ts";
import { churnRefusal, lastMoveOf, rememberMove } from "../consolidation/churn-guard.ts";
import { findConsolidation } from "../consolidation/consolidate.ts";
import { consolidationOf } from "../consolidation/options.ts";
import { mostWastefulFirst } from "../consolidation/ranking.ts";
import { balancedScores } from "../consolidation/savings.ts";
import {
  isAmidMoves,
  mustSettle,
  placesToPropose,
  podsInFlight,
  poolsInMotion,
  proposedNodes,
} from "../consolidation/settling.ts";
import { empty } from "./empty.ts";
import type { Method, Outcome, Search, Validation } from "./method.ts";

/** In one search, for groups and again for single nodes. */
const MOST_CONSIDERED = 600;

const EVENTS: Record<string, string> = {
  PodDisruptionBudget: "DisruptionBlocked",
  NotWorthDisruption: "ConsolidationRejected",
};

/** A drifted node that stays only until its lone replica's successor can start. */
const awaitsSurge = (facts: Facts, { claim, node }: DisruptableNode): boolean =>
  isTrue(claim, "Drifted") && surgesByNode(facts.ledger.surges).has(node.metadata.name);

/** Pods move only to nodes that work, that are not about to go, and that have been unchanged for consolidateAfter. */
export const consolidationTrial = (facts: Facts, workloads: Workloads): TrialCluster =>
  trialClusterFor(facts, workloads, ({ name, initialized }) => {
    const node = disruptableNode(facts, name);
    const atMs = node ? consolidatableAtMs(facts, node) : 0;
    const isGoing =
      !!node && (awaitsSurge(facts, node) || (empty.appliesTo(facts, node) && !lastingBlocker(facts, node, empty)));
    return !initialized || isGoing || (atMs > facts.nowMs && atMs < Infinity);
  });

/** The trial cluster without the room that pods on the move will take. */
function trialBeside(facts: Facts, workloads: Workloads, proposed: DisruptableNode[]): TrialCluster {
  const trial = consolidationTrial(facts, workloads);
  if (!isLarge(facts)) return trial;
  const pools = new Set([...poolsInMotion(facts)].map((pool) => pool?.metadata.name));
  return { ...trial, nodes: withRoomSetAside(trial.nodes, pools, podsInFlight(facts, proposed)) };
}

function findMove(facts: Facts, workloads: Workloads, search: Search): Outcome<Move> {
  const blocked = new Map<string, Refusal>();
  const churn = churnRefusal(facts);
  const isFree = memoized((candidate: DisruptableNode) => {
    const refusal = churn ?? podBudgetRefusal(facts, workloads, candidate, underutilized);
    if (refusal) blocked.set(candidate.name, refusal);
    return !refusal;
  });
  const firstFree = (nodes: DisruptableNode[]) => {
    const free: DisruptableNode[] = [];
    for (const node of nodes) if (free.length < MOST_CONSIDERED && isFree(node)) free.push(node);
    return free;
  };
  const all = mostWastefulFirst(facts, search.candidates);
  const [ranked, alone] = [search.triesGroups ? firstFree(all) : [], firstFree(untried(facts, search, all))];
  if (ranked.length + alone.length === 0) return { refusals: blocked };

  const trial = trialBeside(facts, workloads, proposedNodes(facts));
  const { found, refusals, isProvisional } = findConsolidation(trial, underutilized.budget, ranked, alone);
  for (const { name } of found?.candidates ?? []) refusals.delete(name);
  return {
    found,
    refusals: new Map([...blocked, ...refusals]),
    work: trial.work,
    isProvisional: isProvisional === true || (isLarge(facts) && isAmidMoves(facts)),
  };
}

const confirm: Validation["confirm"] = (facts, workloads, candidates, id) => {
  const trial = trialBeside(facts, workloads, []);
  const move = consolidationOf(trial, candidates);
  if (isRefusal(move)) return move;
  const command = commandFor(facts, move, id, trial.context.pools);
  const events = balancedScores(facts, move).flatMap(({ pool, score }) => {
    const objects = candidates.flatMap((each) => (each.pool === pool ? [each.claim, each.node] : []));
    const message = `${command.summary}, which scores ${score.toFixed(2)}`;
    return [pool, ...objects].map((object) => inform(object, "ConsolidationApproved", message));
  });
  return { ...command, events };
};

export const underutilized: Method = {
  reason: "Underutilized",
  budget: { reason: "Underutilized", blockedDrainMs: 10 * MINUTE },
  appliesTo: (facts, candidate) =>
    !candidate.isEmpty &&
    candidate.pool.spec.disruption.consolidationPolicy !== "WhenEmpty" &&
    isConsolidatable(facts, candidate),
  blocker(_, { pods }) {
    const claim = sharedClaimAmong(pods);
    const message = `Its pods share ResourceClaim ${claim}, so all would stop before any could start elsewhere`;
    return claim ? { reason: "SharedClaim", message } : undefined;
  },
  ignoresBudget: (facts, { pool }) =>
    placesToPropose(facts, pool, underutilized.budget) > allowedDisruptions(facts, pool, underutilized.budget).left,
  validation: {
    state: "underused",
    mustWait: (facts, candidate) => mustSettle(facts, candidate, underutilized.budget),
    notBeforeMs: (facts) =>
      isLarge(facts) ? 0 : (lastMoveOf(facts)?.atMs ?? 0) + durationMs(facts.cluster.validationPeriod),
    findMove,
    confirm,
  },
  resultKey: (claim) => claim,
  refusalEvent: ({ reason }) => EVENTS[reason] ?? "Unconsolidatable",
  onCommit: rememberMove,
};
