// A command's life: it is stored, waits for its replacements, and is then committed or rolled back.
import { conditionOf } from "../../api/conditions.ts";
import type { Node, Pod } from "../../api/kubernetes.ts";
import { TAINT } from "../../api/names.ts";
import type { NodeClaim } from "../../api/node-claim.ts";
import { registrationTtlMs } from "../../lifecycle/launch/launch.ts";
import { NOMINATION_MS } from "../../lifecycle/provision/nominations.ts";
import { taintDisrupted } from "../../lifecycle/remove/drain.ts";
import { holdsMove } from "../../lifecycle/remove/lone-replicas.ts";
import { isTurnOf, longestWaitMs, spareReplicas } from "../../lifecycle/remove/rolling-drain.ts";
import { deleteClaim, isInitialized, isRegistered, journalFields, leavingNodes, nodeOf } from "../../model/claims.ts";
import { forget, inform, note, record, requeueAt, setStatus, type Effect } from "../../model/effects.ts";
import { podsOn, type Facts } from "../../model/facts.ts";
import type { Command } from "../../model/ledger/disruption.ts";
import { findTaint, isNodeReady, sameTaint } from "../../model/nodes.ts";
import { isDeleting, uidOf } from "../../model/objects.ts";
import { isMovable, podName } from "../../model/pods.ts";
import { isVirtualUid } from "../../model/room.ts";
import { formatDuration } from "../../util/duration.ts";
import { durationMs, HOUR, MINUTE, SECOND } from "../../util/time.ts";
import {
  closedBudgetBlocker,
  contentsBlocker,
  nominatedUntilMs,
  pauseBlocker,
  preemptionBlocker,
} from "../candidates/blockers.ts";
import { withinBudgets } from "../candidates/budgets.ts";
import {
  areFresh,
  commandedClaims,
  disruptableAmong,
  disruptableNodes,
  informBoth,
  isStatic,
  nodeNamesOf,
  uidsByClaim,
  type DisruptableNode,
} from "../candidates/disruptable-nodes.ts";
import type { Method } from "../methods/method.ts";
import { methodOf } from "../methods/methods.ts";
import { movablePodsOf, type CommandPlan } from "./moves.ts";

const SHORTEST_TIMEOUT_MS = 10 * MINUTE;
/** A command whose replacement takes longer gives up its place in the budget, or empty nodes would bill meanwhile. */
const KEEPS_BUDGET_MS = 5 * MINUTE;

/** The record comes first, so that a crash leaves nothing that no command accounts for. */
export function startCommand(facts: Facts, { reason, queues }: Method, id: string, plan: CommandPlan): Effect[] {
  const { candidates, replacements, destinations, summary, saving, events = [] } = plan;
  // Nodes that hold only room stay open to pods until their replacements are ready.
  const isForRoom = candidates.every(({ movable, room }) => movable.length === 0 && room.length > 0);
  const queued = queues || (isForRoom && replacements.length > 0);
  return [
    record("commands", id, {
      reason,
      claims: uidsByClaim(candidates),
      replacements: replacements.map(({ metadata }) => metadata.name),
      destinations,
      state: "replacing",
      ...(queued && { queued }),
      startedAtMs: facts.nowMs,
      summary,
    }),
    note({
      action: "disrupt",
      reason,
      decision: replacements.length > 0 ? "replace" : "delete",
      message: summary,
      ...(candidates.length === 1 ? journalFields(candidates[0]!.claim) : { pool: candidates[0]!.pool.metadata.name }),
      pods: movablePodsOf(candidates).slice(0, 20).map(podName),
      pricePerHour: saving && -saving,
    }),
    ...replacements.flatMap((claim): Effect[] => [
      { kind: "create", claim },
      note({ action: "plan", reason, message: summary, ...journalFields(claim) }),
    ]),
    ...events,
  ];
}

/** Keeps a failed move's nodes out of the next ones, for longer each time. Each machine that it bought counts as a try. */
export function backOffNodes(facts: Facts, candidates: DisruptableNode[], message: string, machines = 0): Effect[] {
  return candidates.map(({ name }) => {
    const failures = (facts.ledger.setbacks[name]?.failures ?? 0) + Math.max(1, machines);
    const untilMs = facts.nowMs + Math.min(HOUR, 10 * SECOND * 6 ** (failures - 1));
    return record("setbacks", name, { failures, untilMs, message, atMs: facts.nowMs });
  });
}

const claimsNamed = (facts: Facts, names: string[]): NodeClaim[] =>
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
type Progress = ReturnType<typeof progressOf>;

const allCommands = (facts: Facts): Progress[] =>
  Object.entries(facts.ledger.commands).map(([id, command]) => progressOf(facts, id, command));

/** Why the command must be given up. */
function failureOf(facts: Facts, { command, method, candidates, awaited, deadlineMs }: Progress): string | undefined {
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
  return candidates
    .map(
      (candidate) =>
        contentsBlocker(facts, candidate, method) ??
        preemptionBlocker(facts, candidate) ??
        (command.queued && !method.queues ? closedBudgetBlocker(facts, candidate, method) : undefined),
    )
    .find(Boolean)?.message;
}

function rollBack(facts: Facts, { id, command, candidates }: Progress, failure: string): Effect[] {
  const message = `Called off: ${failure}`;
  const isWanted = (claim: NodeClaim) => {
    const { name } = claim.metadata;
    const isPromised = Object.values(facts.ledger.commands).some(
      (other) => other !== command && name in other.destinations,
    );
    const isNominated = nominatedUntilMs(facts, name) > 0;
    return isPromised || isNominated || podsOn(facts, nodeOf(facts, claim)).some(isMovable);
  };
  const unused = claimsNamed(facts, command.replacements).filter((claim) => !isDeleting(claim) && !isWanted(claim));
  const pool = candidates[0]?.pool.metadata.name;
  // The command outlives its unused replacements, so a crash here loses none of them.
  return [
    ...unused.flatMap((claim) => deleteClaim(facts, claim, "ReplacementUnused", message, false)),
    {
      kind: "afterwards",
      records: [forget("commands", id), ...backOffNodes(facts, candidates, failure, command.replacements.length)],
    },
    note({ action: "rollBack", reason: command.reason, message: `${command.summary}. ${message}`, pool }),
    ...candidates.flatMap((candidate) => informBoth(candidate, "DisruptionBlocked", message)),
  ];
}

function advance(facts: Facts, progress: Progress): Effect[][] {
  const { id, command, candidates, awaited, deadlineMs } = progress;
  const { reason, summary } = command;
  if (command.state === "removing") {
    const left = claimsNamed(facts, Object.keys(command.claims)).filter(
      (claim) => uidOf(claim) === command.claims[claim.metadata.name] && !isDeleting(claim),
    );
    if (left.length === 0) return [[forget("commands", id)]];
    return left.map((claim) => [
      ...deleteClaim(facts, claim, reason, summary, false),
      ...[claim, nodeOf(facts, claim) ?? []]
        .flat()
        .map((object) => inform(object, "DisruptionTerminating", `${reason}: ${summary}`)),
    ]);
  }

  // Something else has taken its nodes, and their pods can use the replacements.
  if (candidates.length === 0) return [[forget("commands", id), ...nominatePods(facts, [progress])]];
  const failure = failureOf(facts, progress);
  if (failure) return [rollBack(facts, progress, failure)];
  const marks = (command.queued ? [] : candidates).map(({ claim, node }) => [
    ...taintDisrupted(node, facts.nowMs),
    ...setStatus(claim, [{ type: "DisruptionReason", status: "True", reason, message: summary }], facts.nowMs),
  ]);
  const waits = awaited.flatMap((claim) => [
    ...(command.replacements.includes(claim.metadata.name)
      ? [inform(claim, "DisruptionLaunching", `${reason}: ${summary}`)]
      : []),
    inform(claim, "DisruptionWaitingReadiness", "Nothing is drained until this node is initialized"),
  ]);
  const isSlow = awaited.length > 0 && !command.queued && facts.nowMs >= command.startedAtMs + KEEPS_BUDGET_MS;
  return [
    ...marks,
    waits,
    isSlow ? [record("commands", id, { ...command, queued: true })] : [],
    [requeueAt(deadlineMs)],
  ];
}

/** A taint or a condition with no command is left over from a roll-back or a lost ledger. */
function clearStrays(facts: Facts): Effect[][] {
  const commanded = commandedClaims(facts);
  const leaving = new Set(leavingNodes(facts));
  return disruptableNodes(facts)
    .filter(({ name, node }) => !commanded.has(name) && !leaving.has(node))
    .map(({ claim, node }) => {
      const effects: Effect[] = [];
      if (findTaint(node, TAINT.disrupted)) {
        const taints = node.spec.taints?.filter((taint) => !sameTaint(taint, TAINT.disrupted));
        effects.push({ kind: "patch", object: node, patch: { spec: { taints } } });
      }
      if (conditionOf(claim, "DisruptionReason"))
        effects.push(...setStatus(claim, [{ type: "DisruptionReason", status: "absent" }], facts.nowMs));
      return effects;
    });
}

/** Commands whose pods have somewhere to go. */
const provisioned = (facts: Facts): Progress[] =>
  allCommands(facts).filter(
    (each) => each.command.state === "replacing" && each.awaited.length === 0 && !failureOf(facts, each),
  );

/** A queued node's turn comes once the pods moved before are Ready, and the budget has room. */
function startTurns(facts: Facts): Effect[] {
  const waiting = provisioned(facts)
    .filter(({ command }) => command.queued)
    .sort((a, b) => a.command.startedAtMs - b.command.startedAtMs);
  const started: DisruptableNode[] = [];
  return waiting.flatMap((progress) => {
    const free = progress.candidates.filter(({ movable }) => movable.every((pod) => spareReplicas(facts, pod) > 0));
    const next = withinBudgets(facts, [...started, ...free], progress.method.budget).filter((node) =>
      free.includes(node),
    );
    started.push(...next);
    return [
      ...(next.length > 0 ? startTurn(facts, progress, next) : []),
      // Nothing reports a pod that turns Ready.
      ...(free.length < progress.candidates.length ? [requeueAt(facts.nowMs + 5 * SECOND)] : []),
    ];
  });
}

/** Nodes whose turn comes before that of the others get a command of their own. */
function startTurn(facts: Facts, { id, command, candidates }: Progress, next: DisruptableNode[]): Effect[] {
  const later = candidates.filter((node) => !next.includes(node));
  if (later.length === 0) return [record("commands", id, { ...command, queued: undefined })];
  const partFor = (nodes: DisruptableNode[]): Command => {
    const uids = new Set(movablePodsOf(nodes).map(uidOf));
    const destinations = Object.entries(command.destinations).map(
      ([name, pods]) => [name, pods.filter((uid) => uids.has(uid))] as const,
    );
    return {
      ...command,
      claims: uidsByClaim(nodes),
      destinations: Object.fromEntries(destinations),
      startedAtMs: facts.nowMs,
    };
  };
  return [
    record("commands", `${id}/${next[0]!.name}`, { ...partFor(next), queued: undefined }),
    record("commands", id, { ...partFor(later), begun: true }),
  ];
}

/** The next step of every command, short of the point of no return. */
export function followCommands(facts: Facts): Effect[][] {
  return [
    ...allCommands(facts).flatMap((each) => advance(facts, each)),
    startTurns(facts),
    readyCommands(facts).length < preparedCommands(facts).length ? [requeueAt(facts.nowMs + 5 * SECOND)] : [],
    ...clearStrays(facts),
  ];
}

const preparedCommands = (facts: Facts): Progress[] =>
  provisioned(facts).filter(
    ({ command, candidates }) => !command.queued && candidates.every(({ node }) => findTaint(node, TAINT.disrupted)),
  );

/** The nodes whose pods have somewhere to go, and cannot come back. */
export const preparedNodes = (facts: Facts): Node[] =>
  preparedCommands(facts).flatMap(({ candidates }) => candidates.map(({ node }) => node));

/** Commands whose nodes are tainted, and that need not wait for a successor, or for the pods that were moved before. */
export function readyCommands(facts: Facts): Progress[] {
  const ahead: Pod[] = [];
  return preparedCommands(facts).filter(({ candidates, pods, hasGracePeriod, deadlineMs }) => {
    if (candidates.some((candidate) => candidate.pods.some((pod) => holdsMove(facts, pod)))) return false;
    const mustWait =
      hasGracePeriod && facts.nowMs < deadlineMs - SHORTEST_TIMEOUT_MS / 2 && !isTurnOf(facts, pods, ahead);
    if (!mustWait) ahead.push(...pods);
    return !mustWait;
  });
}

/** The point of no return, taken only on pods that were read after the taint. */
export function commitCommands(facts: Facts): Effect[] {
  const ready = readyCommands(facts).filter(({ candidates }) => areFresh(facts, candidates));
  return [
    ...ready.map(({ id, command }) => record("commands", id, { ...command, state: "removing" })),
    ...nominatePods(facts, ready),
    ...[...Map.groupBy(ready, ({ method }) => method)].flatMap(
      ([method, all]) =>
        method.onCommit?.(
          facts,
          all.map(({ command }) => command),
        ) ?? [],
    ),
  ];
}

/** Turns the room that commands hold into nominations, which provisioning keeps up for as long as the drain lasts. */
function nominatePods(facts: Facts, commands: Progress[]): Effect[] {
  const destinations = commands.flatMap(({ command }) => Object.entries(command.destinations));
  return [...Map.groupBy(destinations, ([name]) => name)].map(([name, entries]) => {
    const moved = entries.flatMap(([, uids]) => uids).filter((uid) => !isVirtualUid(uid));
    const pods = [...(facts.ledger.nominations[name]?.pods ?? []), ...moved];
    return record("nominations", name, { pods, untilMs: facts.nowMs + NOMINATION_MS });
  });
}
