// How far each stored command has come.
import type { Node } from "../../api/core/kubernetes.ts";
import { TAINT } from "../../api/names.ts";
import type { NodeClaim } from "../../api/resources/node-claim.ts";
import { registrationTtlMs } from "../../lifecycle/launch/launch.ts";
import { longestWaitMs } from "../../lifecycle/remove/rolling-drain.ts";
import { isInitialized, isRegistered, nodeOf } from "../../model/claims.ts";
import { perFacts, type Facts } from "../../model/facts.ts";
import type { Command } from "../../model/ledger/disruption.ts";
import { findTaint, isNodeReady } from "../../model/nodes/nodes.ts";
import { isDeleting } from "../../model/objects.ts";
import { isVirtualUid } from "../../model/room/room.ts";
import { formatDuration } from "../../util/duration.ts";
import { durationMs, MINUTE } from "../../util/time.ts";
import { closedBudgetBlocker, contentsBlocker, pauseBlocker, preemptionBlocker } from "../candidates/blockers.ts";
import { disruptableAmong, isStatic, nodeNamesOf } from "../candidates/disruptable-nodes.ts";
import { methodOf } from "../methods/methods.ts";
import { movablePodsOf } from "./moves.ts";

export const SHORTEST_TIMEOUT_MS = 10 * MINUTE;
/** A command whose replacement takes longer gives up its place in the budget, or empty nodes would bill meanwhile. */
export const KEEPS_BUDGET_MS = 5 * MINUTE;

export const claimsNamed = (facts: Facts, names: string[]): NodeClaim[] =>
  names.flatMap((name) => facts.claims.get(name) ?? []);

/** A stored command, with its nodes as they are now. */
function progressOf(facts: Facts, id: string, command: Command) {
  const candidates = disruptableAmong(facts, command.claims);
  const pods = movablePodsOf(candidates);
  const awaited = claimsNamed(facts, Object.keys(command.destinations)).filter((claim) => !isInitialized(claim));
  // A terminationGracePeriod runs from the claim's deletion and cuts turns short, so such nodes take theirs before it.
  const hasGracePeriod = candidates.some(({ claim }) => claim.spec.terminationGracePeriod !== undefined);
  // A slow replacement that has just come must not shorten the time that it was given.
  const initializationMs = durationMs(facts.cluster.ttlAfterNotInitialized);
  const ttls = [...claimsNamed(facts, command.replacements), ...awaited].map(
    (claim) => registrationTtlMs(facts, claim) + (isRegistered(claim) ? initializationMs : 0),
  );
  const turnMs = awaited.length === 0 && (command.queued || hasGracePeriod) ? longestWaitMs(facts, pods) : 0;
  // A surge has a deadline of its own, and the move must outlast it.
  const surgeEnds = Object.values(facts.ledger.surges)
    .filter(({ node, atMs }) => atMs >= command.startedAtMs && nodeNamesOf(candidates).includes(node))
    .map(({ untilMs }) => untilMs + SHORTEST_TIMEOUT_MS);
  const deadlineMs = Math.max(command.startedAtMs + Math.max(SHORTEST_TIMEOUT_MS, ...ttls) + turnMs, ...surgeEnds);
  return { id, command, method: methodOf(command), candidates, pods, awaited, hasGracePeriod, deadlineMs };
}
export type Progress = ReturnType<typeof progressOf>;

export const allCommands = perFacts((facts): Progress[] =>
  Object.entries(facts.ledger.commands).map(([id, command]) => progressOf(facts, id, command)),
);

/** Why the command must be given up. */
export function failureOf(facts: Facts, progress: Progress): string | undefined {
  const { command, method, candidates, awaited, deadlineMs } = progress;
  if (candidates.some((candidate) => pauseBlocker(facts, candidate))) return "disruption was paused";
  for (const name of Object.keys(command.destinations)) {
    const claim = facts.claims.get(name);
    const node = claim ? nodeOf(facts, claim) : facts.nodes.get(name);
    // A node that is still starting may be NotReady or cordoned for now.
    const isOpen = (claim && !isInitialized(claim)) || (isNodeReady(node) && !node?.spec.unschedulable);
    if (isOpen && !(claim && isDeleting(claim))) continue;
    return command.replacements.includes(name)
      ? `replacement ${name} was lost or never made`
      : `${name} can no longer take its pods`;
  }

  if (facts.nowMs >= deadlineMs)
    return `${awaited.length > 0 ? "its replacements were not ready" : "its turn did not come"} in ${formatDuration(deadlineMs - command.startedAtMs)}`;

  const failure = method.failure?.(candidates);
  if (failure) return failure;
  // Room leaves a node as soon as its move begins.
  const movesRoom = Object.values(command.destinations).some((uids) => uids.some(isVirtualUid));
  const emptied =
    awaited.length > 0 && !movesRoom ? candidates.filter(({ isEmpty, pool }) => isEmpty && !isStatic(pool)) : [];
  if (emptied.length === candidates.length) return "no pod is left to move";
  if (emptied.length > 0 && facts.nowMs >= command.startedAtMs + KEEPS_BUDGET_MS)
    return "one of its nodes has emptied, and need not wait for a slow replacement";
  return whyOneMustStay(facts, progress);
}

function whyOneMustStay(facts: Facts, { command, method, candidates }: Progress): string | undefined {
  for (const candidate of candidates) {
    const blocker =
      contentsBlocker(facts, candidate, method) ??
      preemptionBlocker(facts, candidate) ??
      (command.queued && !method.queues ? closedBudgetBlocker(facts, candidate, method) : undefined);
    // Every node of the move is told this.
    if (blocker) return candidates.length > 1 ? `${candidate.name} must stay. ${blocker.message}` : blocker.message;
  }
  return undefined;
}

/** Commands whose pods have somewhere to go. */
export const provisioned = perFacts((facts): Progress[] =>
  allCommands(facts).filter(
    (each) => each.command.state === "replacing" && each.awaited.length === 0 && !failureOf(facts, each),
  ),
);

export const preparedCommands = (facts: Facts): Progress[] =>
  provisioned(facts).filter(
    ({ command, candidates }) => !command.queued && candidates.every(({ node }) => findTaint(node, TAINT.disrupted)),
  );

/** The nodes whose pods have somewhere to go, and cannot come back. */
export const preparedNodes = (facts: Facts): Node[] =>
  preparedCommands(facts).flatMap(({ candidates }) => candidates.map(({ node }) => node));
