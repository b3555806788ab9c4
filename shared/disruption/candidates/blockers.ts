// What keeps a node that a method would otherwise remove.
import { timestampOf } from "../../api/core/conditions.ts";
import type { Pod, PodDisruptionBudget } from "../../api/core/kubernetes.ts";
import type { NodePool } from "../../api/resources/node-pool.ts";
import { podsToDrain } from "../../lifecycle/remove/drain.ts";
import { lacksSpare, surgeObstacle, UNDO_MS, willSurge } from "../../lifecycle/remove/lone-replicas.ts";
import { mayBeUpgrading } from "../../lifecycle/upgrades.ts";
import { leavingNodes } from "../../model/claims.ts";
import { commandDestinations, commandedClaims } from "../../model/commands.ts";
import { releasedAmong } from "../../model/workloads/deployments.ts";
import { perFacts, podsOn, type Facts, type Workloads } from "../../model/facts.ts";
import { localVolumeOn } from "../../model/workloads/local-volumes.ts";
import { protectionOf } from "../../model/nodes/node-protection.ts";
import { isNodeReady } from "../../model/nodes/nodes.ts";
import { uidOf } from "../../model/objects.ts";
import { isPaused, pauseWords } from "../../model/pause.ts";
import {
  budgetRefusal,
  irreplaceableWords,
  isProtected,
  podName,
  protectedUntil,
  protectionWords,
} from "../../model/workloads/pods.ts";
import { sourceKeysOn } from "../../model/room/room.ts";
import { perObject } from "../../util/memo.ts";
import type { Refusal } from "../commands/moves.ts";
import type { Blocker, Method } from "../methods/method.ts";
import { allowedDisruptions } from "./budgets.ts";
import { disruptableNode, disruptableNodes, expectedOn, type DisruptableNode } from "./disruptable-nodes.ts";

type Check = (facts: Facts, candidate: DisruptableNode, method: Method) => Blocker | undefined;

const roomBlocker: Check = (facts, { name }, method) => {
  for (const key of sourceKeysOn(facts, name)) {
    const source = facts.roomSources?.get(key);
    if (source?.holdsNodes) return { reason: "Booked", message: `It is held for the pods of ${key}` };
    if (!source && method.validation)
      return { reason: "RoomUnknown", message: `It holds room for ${key}, which cannot be read. Run joinery doctor` };
  }
  return undefined;
};

/** What the node holds that must not be lost or disturbed. */
export const contentsBlocker: Check = (facts, candidate, method) => {
  const key = protectionOf(candidate.node);
  if (key) return { reason: "DoNotDisrupt", message: `Its Node has the annotation ${key}` };
  if (mayBeUpgrading(facts, candidate.claim))
    return { reason: "Upgrading", message: "AKS is upgrading its agent pool" };
  const volume = localVolumeOn(facts, candidate.name);
  if (volume) return { reason: "LocalVolume", message: volume };
  const room = roomBlocker(facts, candidate, method);
  if (room || method.ignoresPods?.(candidate)) return room;
  const pod = candidate.annotated.find((each) => isProtected(each, facts.nowMs));
  if (pod) {
    const [message, untilMs] = [protectionWords(pod), Number(protectedUntil(pod))];
    if (untilMs === Infinity) return { reason: "DoNotDisrupt", message };
    return { reason: "DoNotDisrupt", message: `${message}, until ${timestampOf(untilMs)}`, untilMs };
  }
  const [unique] = method.evictsIrreplaceablePods ? [] : candidate.irreplaceable;
  return unique ? { reason: "IrreplaceablePod", message: irreplaceableWords(unique) } : failedSurge(facts, candidate);
};

export const surgesByNode = perObject((surges: Facts["ledger"]["surges"]) =>
  Map.groupBy(Object.entries(surges), ([, { node }]) => node),
);

function failedSurge(facts: Facts, { node, pods }: DisruptableNode): Blocker | undefined {
  for (const [uid, { failure, atMs, untilMs }] of surgesByNode(facts.ledger.surges).get(node.metadata.name) ?? []) {
    if (!failure || facts.nowMs < atMs + UNDO_MS || facts.nowMs >= untilMs) continue;
    const pod = pods.find((each) => uidOf(each) === uid);
    if (!pod) continue;
    const message = `Pod ${podName(pod)} cannot be spared, and ${failure}. The next try is at ${timestampOf(untilMs)}`;
    return { reason: "SurgeFailed", message, untilMs };
  }
  return undefined;
}

export function preemptionBlocker(facts: Facts, { node }: DisruptableNode): Blocker | undefined {
  const [pod] = expectedOn(facts, node);
  return pod && { reason: "Nominated", message: `kube-scheduler keeps room on it for pod ${podName(pod)}` };
}

const queuedNodes = perFacts((facts) => {
  const names = Object.values(facts.ledger.commands).flatMap(({ queued, reason, claims }) =>
    queued ? Object.keys(claims).map((name) => `${reason}/${disruptableNode(facts, name)?.pool.metadata.name}`) : [],
  );
  return Map.groupBy(names, (name) => name);
});

/** A queued command keeps a place from others of its method, so that launches do not run ahead of drains. */
export function placesLeft(facts: Facts, pool: NodePool, { budget, reason }: Method): number {
  const queued = queuedNodes(facts);
  const taken = queued.size > 0 ? (queued.get(`${reason}/${pool.metadata.name}`)?.length ?? 0) : 0;
  return allowedDisruptions(facts, pool, budget).left - taken;
}

const budgetBlocker: Check = (facts, candidate, method) => {
  if (placesLeft(facts, candidate.pool, method) > 0 || method.ignoresBudget?.(facts, candidate)) return undefined;
  return { reason: "Budget", message: `The ${allowedDisruptions(facts, candidate.pool, method.budget).words}` };
};

export const closedBudgetBlocker: Check = (facts, candidate, method) =>
  allowedDisruptions(facts, candidate.pool, method.budget).most > 0
    ? undefined
    : budgetBlocker(facts, candidate, method);

/** A node that holds only spare room still makes way for pods that wait, since launches go on. */
export const pauseBlocker = (facts: Facts, { name, isEmpty }: DisruptableNode): Blocker | undefined =>
  isPaused(facts) && !(isEmpty && Object.hasOwn(facts.ledger.yields, name))
    ? { reason: "Paused", message: pauseWords(facts.cluster) }
    : undefined;

/** What the user has asked for or must put right, as opposed to what will pass by itself. */
export const lastingBlocker: Check = (facts, candidate, method) =>
  pauseBlocker(facts, candidate) ??
  contentsBlocker(facts, candidate, method) ??
  method.blocker?.(facts, candidate) ??
  closedBudgetBlocker(facts, candidate, method);

/** Claims and Nodes that a command removes, or counts on. */
export const inCommands = perFacts((facts) => new Set([...commandedClaims(facts), ...commandDestinations(facts)]));

const unsettledPods = perFacts((facts) => {
  const pods = [...facts.pendingPods, ...leavingNodes(facts).flatMap((node) => podsOn(facts, node))];
  return new Set(pods.map(({ metadata }) => metadata.uid));
});

/** Until when pods that have yet to land are planned onto this claim. 0 if none are. */
export function nominatedUntilMs(facts: Facts, name: string): number {
  const nomination = facts.ledger.nominations[name];
  const isLive =
    nomination && nomination.untilMs > facts.nowMs && nomination.pods.some((uid) => unsettledPods(facts).has(uid));
  return isLive ? nomination.untilMs : 0;
}

function backoffBlocker(facts: Facts, name: string, method: Method): Blocker | undefined {
  const backoff = facts.ledger.setbacks[name];
  if (!backoff) return undefined;
  const untilMs = Math.min(backoff.untilMs, (backoff.atMs ?? 0) + (method.longestBackoffMs ?? Infinity));
  const message = `The last try failed: ${backoff.message}. The next is at ${timestampOf(untilMs)}`;
  return untilMs > facts.nowMs ? { reason: "BackingOff", message, untilMs } : undefined;
}

/** All that keeps a node from being chosen, but for pod disruption budgets, which take a read. */
export const blockerOf: Check = (facts, candidate, method) => {
  const { name, node } = candidate;
  if (inCommands(facts).has(name))
    return { reason: "Nominated", message: "Pods of a node that is being replaced are to move here" };
  const lasting = lastingBlocker(facts, candidate, method);
  if (lasting) return lasting;
  const [released] = releasedAmong(candidate.pods);
  if (released) return { reason: "Surging", message: `Pod ${podName(released)} is going back to its ReplicaSet` };
  // It may only be cut off, and repair knows how to tell.
  if (!isNodeReady(node)) return { reason: "Unhealthy", message: "Its Node is not Ready" };
  const untilMs = nominatedUntilMs(facts, name);
  if (untilMs) return { reason: "Nominated", message: "Pods have just been planned onto it", untilMs };
  return (
    backoffBlocker(facts, name, method) ??
    preemptionBlocker(facts, candidate) ??
    budgetBlocker(facts, candidate, method)
  );
};

/** A budget that lacks only a spare replica keeps no pod whose successor can start first. */
function lastingRefusal(facts: Facts, pod: Pod, budgets: PodDisruptionBudget[]): string | undefined {
  const refusal = budgetRefusal(pod, budgets);
  if (!refusal || !lacksSpare(facts, pod)) return refusal;
  if (willSurge(facts, pod)) return undefined;
  const obstacle = surgeObstacle(facts, pod);
  return obstacle ? `${refusal}, and no successor can start first, as ${obstacle}` : refusal;
}

export function podBudgetRefusal(
  facts: Facts,
  { budgets }: Workloads,
  candidate: DisruptableNode,
  method: Method,
): Refusal | undefined {
  if (budgets.length === 0 || method.ignoresPods?.(candidate)) return undefined;
  const detail = podsToDrain(facts, candidate.node)
    .map((pod) => lastingRefusal(facts, pod, budgets))
    .find(Boolean);
  return detail ? { reason: "PodDisruptionBudget", detail } : undefined;
}

export const isCandidate = (facts: Facts, node: DisruptableNode, method: Method): boolean =>
  method.appliesTo(facts, node) && !blockerOf(facts, node, method);

export function candidatesFor(facts: Facts, method: Method): DisruptableNode[] {
  const candidates = disruptableNodes(facts).filter((node) => isCandidate(facts, node, method));
  return method.rank?.(facts, candidates) ?? candidates;
}
