// Replaces one node at a time, at any price, for drift and expiry.
import { isTrue } from "../../api/conditions.ts";
import { REGIONAL_ZONE } from "../../api/names.ts";
import { failuresOf } from "../../lifecycle/breaker/failures.ts";
import { attemptOf } from "../../model/claims.ts";
import type { Facts, Workloads } from "../../model/facts.ts";
import { allows } from "../../scheduling/matching/requirements.ts";
import { counted } from "../../util/figures.ts";
import { createdAtMs, MINUTE } from "../../util/time.ts";
import { podBudgetRefusal } from "../candidates/blockers.ts";
import { isStatic, type DisruptableNode } from "../candidates/disruptable-nodes.ts";
import { sizeOf } from "../candidates/prices.ts";
import { commandFor, isRefusal, type CommandPlan, type Move, type Refusal } from "../commands/moves.ts";
import { survivesScheduler } from "../commands/rehearse.ts";
import { untried } from "../commands/searches.ts";
import {
  relocate,
  SPARE_ROOM_STEPS,
  trialClusterFor,
  withMoreRoom,
  withoutRoom,
  type TrialCluster,
} from "../commands/trial-cluster.ts";
import { WORK } from "../consolidation/consolidate.ts";
import type { Method, Outcome, Search } from "../methods/method.ts";
import { staticClaims } from "../static-pools.ts";
import { expiresAtMs, startUpMs } from "./expiry.ts";
import { renewalAtMs } from "./renewal-times.ts";

/** A node that has been starting for longer may never take a pod. */
const STARTING_FOR_MS = 10 * MINUTE;

/** The search is repeated because it may be waiting for quota, which only Azure knows of. */
export const byReplacement = { findCommand, retryMs: 15 * MINUTE } satisfies Partial<Method>;

function findCommand(facts: Facts, workloads: Workloads, search: Search, id: string): Outcome<CommandPlan> {
  const trial = trialClusterFor(facts, workloads, ({ name, initialized }) => {
    const claim = facts.claims.get(name);
    return !initialized && !!claim && facts.nowMs > createdAtMs(claim, 0) + STARTING_FOR_MS;
  });
  const refusals = new Map<string, Refusal>();
  for (const candidate of untried(facts, search, search.candidates)) {
    if (trial.work > WORK.singles) break;
    const found = podBudgetRefusal(facts, workloads, candidate, search.method) ?? replacementOf(trial, candidate, id);
    if (!isRefusal(found)) return { found, refusals };
    refusals.set(candidate.name, found);
  }
  return { refusals };
}

function replacementOf(trial: TrialCluster, candidate: DisruptableNode, id: string): CommandPlan | Refusal {
  const { facts } = trial;
  if (!isStatic(candidate.pool)) {
    let move = newHomeFor(trial, candidate);
    // Spare room never keeps a node that is due.
    if (isRefusal(move) && facts.roomSources)
      move = newHomeFor({ ...trial, nodes: trial.nodes.map(withoutRoom) }, { ...candidate, room: [] });
    return isRefusal(move) ? move : commandFor(facts, inOwnZone(facts, move, candidate), id, trial.context.pools);
  }

  const { claims, problem } = staticClaims(facts, candidate.pool, 1, id, candidate.claim);
  if (problem) return { reason: "NoHeadroom", detail: `Its replacement cannot be made: ${problem}` };
  return {
    candidates: [candidate],
    replacements: claims,
    destinations: Object.fromEntries(claims.map(({ metadata }) => [metadata.name, []])),
    summary: `Replacing 1 node (${sizeOf(candidate.claim)}) of a static pool moves ${counted(candidate.movable.length, "pod")}`,
  };
}

/** Replicas that were in several zones stay so, where that costs no more and no launch of the pool has failed. */
function inOwnZone(facts: Facts, move: Move, { name, claim, pool }: DisruptableNode): Move {
  const zone = attemptOf(facts, claim)?.zone;
  const [planned, ...others] = move.replacements;
  if (!planned || zone === REGIONAL_ZONE) return move;
  if (facts.ledger.setbacks[name] || failuresOf(facts, pool.metadata.name).length > 0) return move;
  const { capacityType, price } = planned.offering;
  const offering = planned.instanceType.offerings
    .filter((each) => each.available && each.zone === zone && each.capacityType === capacityType && each.price <= price)
    .find(({ labels }) =>
      allows(
        planned.requirements.filter(({ key }) => key in labels),
        labels,
      ),
    );
  return offering ? { ...move, replacements: [{ ...planned, offering }, ...others] } : move;
}

function newHomeFor(trial: TrialCluster, candidate: DisruptableNode): Move | Refusal {
  const { facts } = trial;
  // Pods that went to a node that is itself due would have to move twice, so those are counted on only as a last resort.
  const { claim: own } = candidate;
  // Nodes that were bought with it expire with it, give or take the time that a launch takes.
  const endsByMs = renewalAtMs(facts, candidate.name) <= facts.nowMs ? expiresAtMs(facts, own) + startUpMs(own) : 0;
  const isDue = (name: string) => {
    const claim = facts.claims.get(name);
    return (
      claim &&
      (isTrue(claim, "Drifted") || renewalAtMs(facts, name) <= facts.nowMs || expiresAtMs(facts, claim) < endsByMs)
    );
  };
  const nodes = trial.nodes.map((node) => (isDue(node.name) ? { ...node, closed: true } : node));
  const lasting: TrialCluster = { ...trial, nodes, work: 0 };
  const tightest = relocate(lasting, [candidate]);
  if (isRefusal(tightest)) return relocate(trial, [candidate]);
  let best = tightest;
  for (const spareShare of SPARE_ROOM_STEPS) {
    const move = withMoreRoom(lasting, tightest, spareShare);
    if (isRefusal(move)) break;
    best = move;
    if (survivesScheduler(trial, move, 0)) break;
  }
  return best;
}
