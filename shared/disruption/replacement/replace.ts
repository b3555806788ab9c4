// Replaces each node with a command of its own, at any price, for drift and expiry.
import { isTrue } from "../../api/core/conditions.ts";
import { REGIONAL_ZONE } from "../../api/names.ts";
import { failuresOf } from "../../lifecycle/breaker/failures.ts";
import { attemptOf, leavingNodes, nodeOf } from "../../model/claims.ts";
import type { Facts, Workloads } from "../../model/facts.ts";
import { isBoughtForPods, runsWorkloads } from "../../model/nodes/new-nodes.ts";
import { allows } from "../../scheduling/matching/requirements.ts";
import { counted } from "../../util/figures.ts";
import { createdAtMs, MINUTE } from "../../util/time.ts";
import { placesLeft, podBudgetRefusal } from "../candidates/blockers.ts";
import { isStatic, type DisruptableNode } from "../candidates/disruptable-nodes.ts";
import { sizeOf } from "../candidates/prices.ts";
import { commandFor, isRefusal, type CommandPlan, type Move, type Refusal } from "../commands/moves.ts";
import { survivesScheduler } from "../commands/rehearse.ts";
import { among, isLarge, sampleFor } from "../commands/sample.ts";
import { untried } from "../commands/searches.ts";
import {
  afterCommand,
  ontoOneNode,
  relocate,
  SPARE_ROOM_STEPS,
  trialClusterFor,
  withMoreRoom,
  withoutRoom,
  type TrialCluster,
} from "../commands/trial-cluster.ts";
import { WORK } from "../consolidation/options.ts";
import type { Method, Outcome, Search } from "../methods/method.ts";
import { staticClaims } from "../static-pools.ts";
import { expiresAtMs, startUpMs } from "./expiry.ts";
import { renewalAtMs } from "./renewal-times.ts";

/** A node that has been starting for longer may never take a pod. */
const STARTING_FOR_MS = 10 * MINUTE;
/** In a large cluster, one search replaces up to this share of the nodes. */
const BATCH_SHARE = 0.005;
const BATCH_WORK = 400_000;
const MOST_REFUSALS = 600;

/** The search is repeated because it may be waiting for quota, which only Azure knows of. */
export const byReplacement = { findCommand, retryMs: 15 * MINUTE } satisfies Partial<Method>;

/** The nodes that a search is to try, and those that it passes over for a PodDisruptionBudget on the way. */
export function nextInLine(facts: Facts, workloads: Workloads, search: Search) {
  const { method, candidates } = search;
  const [batch, refusals] = [[] as DisruptableNode[], new Map<string, Refusal>()];
  for (const candidate of untried(facts, search, candidates)) {
    if (batch.length >= facts.nodes.size * BATCH_SHARE || refusals.size >= MOST_REFUSALS) break;
    const taken = batch.filter(({ pool }) => pool === candidate.pool).length;
    if (taken >= placesLeft(facts, candidate.pool, method) && !method.ignoresBudget?.(facts, candidate)) continue;
    const refusal = podBudgetRefusal(facts, workloads, candidate, method);
    if (refusal) refusals.set(candidate.name, refusal);
    else batch.push(candidate);
  }
  return { batch, refusals };
}

function replacementTrial(facts: Facts, workloads: Workloads): TrialCluster {
  const arePodsMoving = Object.keys(facts.ledger.commands).length > 0 || leavingNodes(facts).length > 0;
  return trialClusterFor(facts, workloads, ({ name, initialized }) => {
    const claim = facts.claims.get(name);
    if (!claim) return false;
    const isNew = facts.nowMs <= createdAtMs(claim, 0) + STARTING_FOR_MS;
    if (!isNew) return !initialized;
    // kube-scheduler may have put its pods on another command's replacement, whose own pods then need this one.
    return arePodsMoving && initialized && isBoughtForPods(claim) && !runsWorkloads(facts, nodeOf(facts, claim));
  });
}

function findCommand(facts: Facts, workloads: Workloads, search: Search, id: string): Outcome<CommandPlan[]> {
  if (isLarge(facts)) return findBatch(facts, workloads, search, id);
  const trial = replacementTrial(facts, workloads);
  const refusals = new Map<string, Refusal>();
  for (const candidate of untried(facts, search, search.candidates)) {
    if (trial.work > WORK.singles) break;
    const found = podBudgetRefusal(facts, workloads, candidate, search.method) ?? replacementOf(trial, candidate, id);
    if (!isRefusal(found)) return { found: [found.command], refusals };
    refusals.set(candidate.name, found);
  }
  return { refusals };
}

/** Many commands from one sample of a large cluster. */
function findBatch(facts: Facts, workloads: Workloads, search: Search, id: string): Outcome<CommandPlan[]> {
  const { batch, refusals } = nextInLine(facts, workloads, search);
  if (batch.length === 0) return { refusals };
  let trial = replacementTrial(facts, workloads);
  trial.nodes = sampleFor(trial, batch, { most: 3 * batch.length, mark: ({ name }) => isDue(facts, name, 0) });
  const found: CommandPlan[] = [];
  for (const [index, candidate] of batch.entries()) {
    if (trial.work > BATCH_WORK) break;
    // As a last resort, an earlier command's pods may be moving to it.
    if (found.some(({ destinations }) => Object.hasOwn(destinations, candidate.name))) continue;
    const result = replacementOf(trial, candidate, `${id}${index}`);
    if (isRefusal(result)) {
      refusals.set(candidate.name, result);
      continue;
    }
    const { move, command } = result;
    found.push(command);
    // The trial cannot follow a static pool's count, or what a purchase takes of an unused commitment.
    if (!move || trial.context.input.commitments?.balance.left.some(Boolean)) break;
    trial = afterCommand(trial, move, command);
  }
  return { found: found.length > 0 ? found : undefined, refusals };
}

function replacementOf(
  trial: TrialCluster,
  candidate: DisruptableNode,
  id: string,
): { command: CommandPlan; move?: Move } | Refusal {
  const { facts } = trial;
  if (!isStatic(candidate.pool)) {
    let move = newHomeFor(trial, candidate);
    // Spare room never keeps a node that is due.
    if (isRefusal(move) && facts.roomSources)
      move = newHomeFor({ ...trial, nodes: trial.nodes.map(withoutRoom) }, { ...candidate, room: [] });
    if (isRefusal(move)) return move;
    move = inOwnZone(facts, move, candidate);
    return { move, command: commandFor(facts, move, id, trial.context.pools) };
  }

  const { claims, problem } = staticClaims(facts, candidate.pool, 1, id, candidate.claim);
  if (problem) return { reason: "NoHeadroom", detail: `Its replacement cannot be made: ${problem}` };
  const command = {
    candidates: [candidate],
    replacements: claims,
    destinations: Object.fromEntries(claims.map(({ metadata }) => [metadata.name, []])),
    summary: `Replacing 1 node (${sizeOf(candidate.claim)}) of a static pool moves ${counted(candidate.movable.length, "pod")}`,
  };
  return { command };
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

function isDue(facts: Facts, name: string, endsByMs: number): boolean {
  const claim = facts.claims.get(name);
  if (!claim) return false;
  return isTrue(claim, "Drifted") || renewalAtMs(facts, name) <= facts.nowMs || expiresAtMs(facts, claim) < endsByMs;
}

function newHomeFor(trial: TrialCluster, candidate: DisruptableNode): Move | Refusal {
  const { facts } = trial;
  // Pods that went to a node that is itself due would have to move twice, so those are counted on only as a last resort.
  const { claim: own } = candidate;
  // Nodes that were bought with it expire with it, give or take the time that a launch takes.
  const endsByMs = renewalAtMs(facts, candidate.name) <= facts.nowMs ? expiresAtMs(facts, own) + startUpMs(own) : 0;
  const nodes = trial.nodes.map((node) =>
    !node.closed && isDue(facts, node.name, endsByMs) ? { ...node, closed: true } : node,
  );
  const tightest = among(trial, nodes, (lasting) => relocate(lasting, [candidate]));
  if (isRefusal(tightest)) return relocate(trial, [candidate]);
  let best = tightest;
  for (const spareShare of SPARE_ROOM_STEPS) {
    const move = among(trial, nodes, (lasting) => withMoreRoom(lasting, tightest, spareShare));
    if (isRefusal(move)) break;
    best = move;
    if (survivesScheduler(trial, move, 0)) return move;
  }
  if (best.replacements.length < 2) return best;
  const unsplit = ontoOneNode(trial, best);
  return !isRefusal(unsplit) && survivesScheduler(trial, unsplit, 0) ? unsplit : best;
}
