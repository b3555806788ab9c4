import { timestampOf } from "../../api/core/conditions.ts";
import type { Node, Pod } from "../../api/core/kubernetes.ts";
import { ANNOTATION, LABEL, TAINT } from "../../api/names.ts";
import { annotate, inform, requeueAt, warn, type Effect } from "../../model/effects.ts";
import { perFacts, podsOn, type Facts } from "../../model/facts.ts";
import { findTaint, taintsWithout } from "../../model/nodes/nodes.ts";
import { deletedAtMs, isDeleting } from "../../model/objects.ts";
import { pauseWords, resumedAtMs } from "../../model/pause.ts";
import {
  gracePeriodMs,
  isDaemonPod,
  isPodReady,
  isStaticPod,
  isWorkload,
  podName,
  protectedUntil,
  sizeInCpus,
} from "../../model/workloads/pods.ts";
import { tolerates } from "../../scheduling/matching/taints.ts";
import { createdAtMs, MINUTE, parseTime, SECOND } from "../../util/time.ts";
import { awaitsSuccessor } from "./lone-replicas.ts";
import { cameAfterEmptying, hasReturned, markEmptied, staysUntilMs } from "./returning-pods.ts";
import { awaitingTurn, haltedNodes, timeToReadyMs } from "./rolling-drain.ts";

/** Catches a pod that the scheduler bound just after the taint. */
const SETTLE_MS = 5 * SECOND;
const STUCK_AFTER_MS = MINUTE;
const CRITICAL = ["system-cluster-critical", "system-node-critical"];

export type Drain = { state: "drained" } | { state: "draining"; message: string; decisions: Effect[][] };

const drainingSinceMs = (node: Node): number | undefined =>
  parseTime(node.metadata.annotations?.[ANNOTATION.drainingSince]);

export function taintDisrupted(node: Node, nowMs: number, labels: Record<string, string> = {}): Effect[] {
  const taint = findTaint(node, TAINT.disrupted);
  if (taint?.timeAdded && Object.keys(labels).every((key) => node.metadata.labels?.[key])) return [];
  const others = taintsWithout(node, TAINT.disrupted);
  const taints = [...others, { ...TAINT.disrupted, timeAdded: taint?.timeAdded ?? timestampOf(nowMs) }];
  // What is left from a drain that was undone says nothing of this one.
  const isStale = !taint && drainingSinceMs(node) !== undefined;
  const annotations = isStale ? { [ANNOTATION.drainingSince]: null, [ANNOTATION.emptied]: null } : undefined;
  return [{ kind: "patch", object: node, patch: { metadata: { labels, annotations }, spec: { taints } } }];
}

/** A Node that never opened takes no pods, so a policy that refuses it our taint need not keep its machine alive. */
export const staysClosed = (facts: Facts, node: Node): boolean =>
  facts.refusedNodes.has(node.metadata.name) && findTaint(node, TAINT.unregistered) !== undefined;

/** The pods that a drain waits for. Evicting the others would only bring them back, or has been tried for long enough. */
export const podsToDrain = (facts: Facts, node: Node): Pod[] =>
  podsOn(facts, node).filter(
    (pod) =>
      !isStaticPod(pod) &&
      !(isDaemonPod(pod) && tolerates(pod.spec.tolerations, TAINT.disrupted)) &&
      !cameAfterEmptying(node, pod) &&
      facts.nowMs <= (deletedAtMs(pod) ?? Infinity) + STUCK_AFTER_MS,
  );

const claimNames = perFacts(
  (facts) => new Map([...facts.claims].map(([name, { status }]) => [status?.nodeName, name])),
);

/** For how long a leaving node has had pods to evict, and none has gone. */
export function blockedForMs(facts: Facts, node: Node): number {
  const sinceMs = drainingSinceMs(node);
  if (sinceMs === undefined || facts.evictedFrom?.has(node.metadata.name)) return 0;
  if (podsToDrain(facts, node).every(isDeleting)) return 0;
  const changedAtMs = facts.ledger.activity[claimNames(facts).get(node.metadata.name) ?? ""]?.atMs ?? 0;
  return facts.nowMs - Math.max(sinceMs, changedAtMs, resumedAtMs(facts));
}

/** Ordinary pods go first, so that the daemons and critical pods they rely on outlive them. */
function firstTier(pods: Pod[]): Pod[] {
  const tierOf = (pod: Pod) =>
    2 * Number(CRITICAL.includes(pod.spec.priorityClassName ?? "")) + Number(isDaemonPod(pod));
  const lowest = Math.min(...pods.map(tierOf));
  return pods.filter((pod) => tierOf(pod) === lowest);
}

export function decideDrain(facts: Facts, node: Node, deadlineMs = Infinity): Drain {
  const { nowMs } = facts;
  const draining = (message: string, decisions: Effect[][]): Drain => ({ state: "draining", message, decisions });
  const taint = taintDisrupted(node, nowMs, { [LABEL.excludeFromLoadBalancers]: "karpenter" });
  if (taint.length > 0 && !staysClosed(facts, node)) return draining("Draining", [taint]);

  // Stamped once the taint has landed, so that a stall on its way cannot eat into the wait.
  const taintedAtMs = parseTime(findTaint(node, TAINT.disrupted)?.timeAdded) ?? createdAtMs(node, nowMs);
  const sinceMs = drainingSinceMs(node) ?? (facts.refusedNodes.has(node.metadata.name) ? taintedAtMs : undefined);
  if (sinceMs === undefined)
    return draining("Draining", [annotate(node, { [ANNOTATION.drainingSince]: new Date(nowMs).toISOString() })]);
  // The relay reports each pod that goes, so the timer is enough for a long drain.
  const recheck = nowMs - sinceMs < 2 * MINUTE ? [requeueAt(nowMs + SETTLE_MS)] : [];

  const pods = podsToDrain(facts, node);
  if (pods.length === 0) {
    const settledAtMs = Math.min(sinceMs + SETTLE_MS, deadlineMs);
    const readAtMs = facts.freshNodes.get(node.metadata.name);
    if (readAtMs !== undefined && readAtMs >= settledAtMs) return { state: "drained" };
    return draining("Draining", [readAtMs !== undefined || nowMs < settledAtMs ? [requeueAt(settledAtMs)] : recheck]);
  }

  if (haltedNodes(facts).has(node) && pods.some(isWorkload)) return draining(pauseWords(facts.cluster), []);

  const names = firstTier(pods).map(podName);
  const isTakingTurns = pods.some((pod) => awaitingTurn(facts).has(pod));
  const lone = pods.find((pod) => awaitsSuccessor(facts, pod));
  const message =
    `Waiting for ${names.slice(0, 3).join(", ")}${pods.length > 3 ? " and others" : ""} to go` +
    (isTakingTurns ? ", in turn with the other replicas" : "") +
    (lone ? `. Pod ${podName(lone)} goes once it has a Ready successor` : "");
  // Nothing reports a pod that turns Ready.
  const nextTurn = requeueAt(nowMs + Math.max(SETTLE_MS, (nowMs - sinceMs) / 30));
  const slow = nowMs - sinceMs > MINUTE ? [warn(node, "FailedDraining", message)] : [];
  return draining(message, [
    ...removePods(facts, node, pods, sinceMs, deadlineMs),
    isTakingTurns ? [nextTurn] : [...slow, ...recheck],
  ]);
}

function removePods(facts: Facts, node: Node, pods: Pod[], sinceMs: number, deadlineMs: number): Effect[][] {
  const { nowMs } = facts;
  const first = new Set(firstTier(pods));
  const left = pods.filter((pod) => isWorkload(pod) && !isDeleting(pod));
  // Evicting one by one never ends if every pod comes back to this node. Pods that restart quickly then go all at once.
  const endsTurns =
    left.length > 1 &&
    left.every((pod) => hasReturned(pod, sinceMs) && isPodReady(pod)) &&
    timeToReadyMs(left) < SETTLE_MS;
  const decisions = pods.map((pod) => {
    const untilMs = staysUntilMs(pod, sinceMs);
    const mustWait = (!endsTurns && awaitingTurn(facts).has(pod)) || awaitsSuccessor(facts, pod);
    const isItsTurn = first.has(pod) && untilMs <= nowMs && !mustWait;
    return [...(untilMs > nowMs ? [requeueAt(untilMs)] : []), ...removePod(pod, isItsTurn, deadlineMs, nowMs)];
  });
  const evicted = new Set(decisions.flat().flatMap((effect) => (effect.kind === "evict" ? effect.pod : [])));
  const isLastRound = left.length > 0 && left.every((pod) => hasReturned(pod, sinceMs) && evicted.has(pod));
  if (!isLastRound) return decisions;
  // One decision stops at the first eviction that is refused.
  const isLeft = (index: number) => left.includes(pods[index]!);
  return [
    ...decisions.filter((_, index) => !isLeft(index)),
    [...decisions.filter((_, index) => isLeft(index)).flat(), ...markEmptied(node, left, nowMs)],
  ];
}

/** kube-scheduler takes pods as they come, and small ones fit into the gaps that large ones leave. */
export function largestEvictionsFirst(decisions: Effect[][]): Effect[][] {
  const bulk = (effects: Effect[]) => {
    const eviction = effects.find((effect) => effect.kind === "evict");
    return eviction ? sizeInCpus(eviction.pod) : Number.MAX_VALUE;
  };
  return decisions.toSorted((a, b) => bulk(b) - bulk(a));
}

function removePod(pod: Pod, isItsTurn: boolean, deadlineMs: number, nowMs: number): Effect[] {
  const endsAtMs = deletedAtMs(pod);
  const forceAtMs = deadlineMs - gracePeriodMs(pod);
  const gracePeriodSeconds = Math.max(1, Math.floor((deadlineMs - nowMs) / SECOND));
  const force: Effect = { kind: "delete", object: pod, gracePeriodSeconds };

  if (endsAtMs !== undefined) return endsAtMs > Math.max(deadlineMs, nowMs) + 2 * SECOND ? [force] : [];
  if (nowMs >= forceAtMs)
    return [force, inform(pod, "Disrupted", `Deleted to meet its node's deadline of ${timestampOf(deadlineMs)}`)];

  const wake = Number.isFinite(forceAtMs) ? [requeueAt(forceAtMs)] : [];
  if (!isItsTurn) return wake;
  const untilMs = protectedUntil(pod);
  if (untilMs === Infinity) return wake;
  if (untilMs !== "invalid" && nowMs < untilMs) {
    const message = `Holds up its node's drain until ${timestampOf(untilMs)}`;
    return [...wake, requeueAt(untilMs), inform(pod, "DoNotDisruptUntil", message)];
  }
  const complaint = `Annotation ${ANNOTATION.doNotDisrupt} must be "true" or a duration such as 30m`;
  return [
    ...wake,
    ...(untilMs === "invalid" ? [warn(pod, "InvalidDoNotDisruptAnnotation", complaint)] : []),
    ...(Number(untilMs) > 0 ? [inform(pod, "DoNotDisruptGracePeriodElapsed", "Its do-not-disrupt time is over")] : []),
    { kind: "evict", pod },
    inform(pod, "Evicted", "Evicted, as its node is being removed"),
  ];
}
