import { isTrue } from "../../api/conditions.ts";
import { sharedClaimAmong } from "../../model/devices.ts";
import { inform } from "../../model/effects.ts";
import type { Facts, Workloads } from "../../model/facts.ts";
import { durationMs, MINUTE } from "../../util/time.ts";
import { consolidatableAtMs, isConsolidatable } from "../candidates/activity.ts";
import { lastingBlocker, podBudgetRefusal } from "../candidates/blockers.ts";
import { disruptableNode, type DisruptableNode } from "../candidates/disruptable-nodes.ts";
import { commandFor, isRefusal, type Move, type Refusal } from "../commands/moves.ts";
import { untried } from "../commands/searches.ts";
import { trialClusterFor, type TrialCluster } from "../commands/trial-cluster.ts";
import { churnRefusal, lastMoveOf, rememberMove } from "../consolidation/churn-guard.ts";
import { consolidationOf, findConsolidation, mostWastefulFirst } from "../consolidation/consolidate.ts";
import { balancedScores } from "../consolidation/savings.ts";
import { poolsInMotion } from "../consolidation/settling.ts";
import { empty } from "./empty.ts";
import type { Method, Outcome, Search, Validation } from "./method.ts";

const EVENTS: Record<string, string> = {
  PodDisruptionBudget: "DisruptionBlocked",
  NotWorthDisruption: "ConsolidationRejected",
};

/** A drifted node that stays only until its lone replica's successor can start. */
const awaitsSurge = (facts: Facts, { claim, node }: DisruptableNode): boolean =>
  isTrue(claim, "Drifted") && Object.values(facts.ledger.surges).some((surge) => surge.node === node.metadata.name);

/** Pods move only to nodes that work, that are not about to go, and that have been unchanged for consolidateAfter. */
export const consolidationTrial = (facts: Facts, workloads: Workloads): TrialCluster =>
  trialClusterFor(facts, workloads, ({ name, initialized }) => {
    const node = disruptableNode(facts, name);
    const atMs = node ? consolidatableAtMs(facts, node) : 0;
    const isGoing =
      !!node && (awaitsSurge(facts, node) || (empty.appliesTo(facts, node) && !lastingBlocker(facts, node, empty)));
    return !initialized || isGoing || (atMs > facts.nowMs && atMs < Infinity);
  });

function findMove(facts: Facts, workloads: Workloads, search: Search): Outcome<Move> {
  const blocked = new Map<string, Refusal>();
  const churn = churnRefusal(facts);
  for (const candidate of search.candidates) {
    const refusal = churn ?? podBudgetRefusal(facts, workloads, candidate, underutilized);
    if (refusal) blocked.set(candidate.name, refusal);
  }
  const free = search.candidates.filter(({ name }) => !blocked.has(name));
  if (free.length === 0) return { refusals: blocked };

  const ranked = mostWastefulFirst(facts, free);
  const trial = consolidationTrial(facts, workloads);
  const { found, refusals } = findConsolidation(
    trial,
    underutilized.budget,
    search.isNew ? ranked : [],
    untried(facts, search, ranked),
  );
  for (const { name } of found?.candidates ?? []) refusals.delete(name);
  return { found, refusals: new Map([...blocked, ...refusals]), work: trial.work };
}

const confirm: Validation["confirm"] = (facts, workloads, candidates, id) => {
  const trial = consolidationTrial(facts, workloads);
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
  validation: {
    state: "underused",
    // One move at a time in a pool, so that each starts from where the last one's pods really went.
    mustWait: (facts, { pool }) => poolsInMotion(facts).has(pool),
    notBeforeMs: (facts) => (lastMoveOf(facts)?.atMs ?? 0) + durationMs(facts.cluster.validationPeriod),
    findMove,
    confirm,
  },
  resultKey: (claim) => claim,
  refusalEvent: ({ reason }) => EVENTS[reason] ?? "Unconsolidatable",
  onCommit: rememberMove,
};
