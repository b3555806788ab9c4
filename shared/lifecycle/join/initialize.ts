import { conditionOf, isTrue } from "../../api/core/conditions.ts";
import type { Node } from "../../api/core/kubernetes.ts";
import { LABEL } from "../../api/names.ts";
import type { NodeClaim } from "../../api/resources/node-claim.ts";
import {
  attemptOf,
  claimsIn,
  deleteClaim,
  isStandaloneKaito,
  nodeOf,
  poolNameOf,
  poolOf,
  turnedAtMs,
} from "../../model/claims.ts";
import { commandDestinations } from "../../model/commands.ts";
import { AWAITS_DRIVER, driverObstacle, driversOf } from "../../model/workloads/devices.ts";
import { requeueAt, setStatus, warn, type Effect } from "../../model/effects.ts";
import { perFacts, podsOn, type Facts } from "../../model/facts.ts";
import { isBookedOnly, isHeld } from "../../model/nodes/held-nodes.ts";
import { localVolumeOn } from "../../model/workloads/local-volumes.ts";
import {
  isBoughtForPods,
  runsWorkloads,
  taintObstacle,
  UNDECLARED_TAINT,
  type Obstacle,
} from "../../model/nodes/new-nodes.ts";
import { protectionOf } from "../../model/nodes/node-protection.ts";
import { findTaint, isLeftByCordon, isNodeReady, isTransient } from "../../model/nodes/nodes.ts";
import { isDeleting, uidOf } from "../../model/objects.ts";
import { isPaused } from "../../model/pause.ts";
import { isIrreplaceable } from "../../model/workloads/pods.ts";
import { holdsRoom } from "../../model/room/room.ts";
import { offeredBy } from "../../scheduling/devices/extended-resource.ts";
import { BoundPods } from "../../scheduling/supply/bound-pods.ts";
import { formatDuration } from "../../util/duration.ts";
import { durationMs, MINUTE, SECOND } from "../../util/time.ts";
import { failuresOf, wavesOf } from "../breaker/failures.ts";
import { isCurrent } from "../breaker/generations.ts";
import { backOffWorkspace, endWorkspaceBackoff } from "../breaker/other-backoffs.ts";
import { requestsOf } from "../launch/choose-offering.ts";

const type = "Initialized";
/** Most nodes initialize in this time, and a pod that is being recreated is back. */
const UNWANTED_AFTER_MS = MINUTE;
const FIRST_PATIENCE_MS = 5 * MINUTE;
const SAME_WAVE_MS = MINUTE / 2;

/** Its time is up, but it is of some use as it is, or its Node asks to be kept. */
export const isKeptUninitialized = (claim: NodeClaim): boolean => conditionOf(claim, type)?.status === "False";

export function decideInitialization(facts: Facts, claim: NodeClaim, node: Node): Effect[] {
  const unmet = firstUnmet(facts, claim, node);
  const status = isKeptUninitialized(claim) ? "False" : "Unknown";
  if (unmet)
    return [...setStatus(claim, [{ type, status, ...unmet }], facts.nowMs), ...pollForDriver(facts, claim, unmet)];
  return [
    ...(isStandaloneKaito(facts, claim) ? [endWorkspaceBackoff(claim)] : []),
    { kind: "patch", object: node, patch: { metadata: { labels: { [LABEL.initialized]: "true" } } } },
    ...setStatus(claim, [{ type, status: "True" }], facts.nowMs),
  ];
}

/** The relay does not watch slices. The longer that a driver has taken, the less often it is looked for. */
function pollForDriver(facts: Facts, claim: NodeClaim, { reason }: Obstacle): Effect[] {
  if (reason !== AWAITS_DRIVER) return [];
  return [requeueAt(facts.nowMs + Math.max(2 * SECOND, (facts.nowMs - registeredAtMs(facts, claim)) / 4))];
}

const HELD = { reason: "NodeHeld", message: "The Node is kept for its daemons and the pods that were planned onto it" };

const OPENING = { reason: "KnownEphemeralTaintsExist", message: "Kubernetes has yet to lift the taint of its cordon" };

const firstUnmet = (facts: Facts, claim: NodeClaim, node: Node): Obstacle | undefined =>
  whyStarting(facts, claim, node) ??
  (isHeld(node) && !isBookedOnly(node) ? HELD : taintObstacle(facts, claim, node)) ??
  (node.spec.taints?.some((taint) => isLeftByCordon(node, taint)) ? OPENING : undefined);

/** What the Node itself has yet to do before its pods can run. */
export function whyStarting(facts: Facts, claim: NodeClaim, node: Node): Obstacle | undefined {
  if (!isNodeReady(node)) return { reason: "NodeNotReady", message: "Node status is NotReady" };

  const startup = claim.spec.startupTaints?.find((taint) => findTaint(node, taint));
  if (startup)
    return { reason: "StartupTaintsExist", message: `Start-up taint ${startup.key}:${startup.effect} is still there` };

  const transient = node.spec.taints?.find((taint) => isTransient(taint, claim.spec.taints));
  if (transient)
    return {
      reason: "KnownEphemeralTaintsExist",
      message: `Taint ${transient.key}:${transient.effect} is still there`,
    };

  const offered = offeredBy(node, facts.devices);
  const [missing] =
    Object.entries(requestsOf(facts, claim)).find(([name, amount]) => amount > 0 && !offered[name]) ?? [];
  // Slices that cannot be read may well be there, so no node times out for want of them.
  const isExcused = facts.devices?.problem && facts.nowMs >= initializationDeadlineMs(facts, claim) - MINUTE;
  if (!missing) return isExcused ? undefined : driverObstacle(facts, claim, node);
  return {
    reason: "ResourceNotRegistered",
    message: `Resource ${missing} was requested, but the Node does not offer it yet`,
  };
}

/** Nobody has said that such a taint will go, so the wait is short at first. It doubles in case the taint is just slow. */
export function patienceWithTaintsMs(facts: Facts, claim: NodeClaim): number {
  const earlier = failuresOf(facts, poolNameOf(claim) ?? "").filter(
    ({ reason, atMs }) => reason === UNDECLARED_TAINT && atMs <= (attemptOf(facts, claim)?.recordedAtMs ?? 0),
  );
  return Math.min(FIRST_PATIENCE_MS * 2 ** wavesOf(earlier), durationMs(facts.cluster.ttlAfterNotInitialized));
}

export const registeredAtMs = (facts: Facts, claim: NodeClaim): number => turnedAtMs(facts, claim, "Registered");

const patienceMs = (facts: Facts, claim: NodeClaim): number =>
  conditionOf(claim, type)?.reason === UNDECLARED_TAINT
    ? patienceWithTaintsMs(facts, claim)
    : durationMs(facts.cluster.ttlAfterNotInitialized);

const registrationTimes = perFacts((facts) => {
  const byPool = Map.groupBy(claimsIn(facts, "registered"), poolNameOf);
  return new Map([...byPool].map(([pool, claims]) => [pool, claims.map((claim) => registeredAtMs(facts, claim))]));
});

/** Nodes that joined at about the same time fail together. One failure alone would only be replaced by its like. */
export function initializationDeadlineMs(facts: Facts, claim: NodeClaim): number {
  const ownMs = registeredAtMs(facts, claim);
  const times = registrationTimes(facts).get(poolNameOf(claim)) ?? [];
  return Math.max(ownMs, ...times.filter((atMs) => atMs <= ownMs + SAME_WAVE_MS)) + patienceMs(facts, claim);
}

/** Someone may be looking into what is wrong with it, or it holds data or work that would be lost, or that a pause keeps. */
export function mustBeKept(facts: Facts, claim: NodeClaim): boolean {
  const node = nodeOf(facts, claim);
  if (protectionOf(node) ?? localVolumeOn(facts, claim.metadata.name)) return true;
  if (isPaused(facts) && isNodeReady(node) && runsWorkloads(facts, node)) return true;
  return isNodeReady(node) && podsOn(facts, node).some((pod) => isIrreplaceable(pod) && !isDeleting(pod));
}

/** Its Node works, and its condition is only out of date: a busy pass may plan before it has advanced every claim. */
function isAboutToInitialize(facts: Facts, claim: NodeClaim): boolean {
  const node = nodeOf(facts, claim);
  return !!node && !firstUnmet(facts, claim, node) && !facts.refusedNodes.has(node.metadata.name);
}

/** Deletes the claims whose nodes have not initialized in time. Termination drains them first. */
export function timeOutUninitialized(facts: Facts): Effect[][] {
  return claimsIn(facts, "registered").map((claim) => {
    const deadlineMs = initializationDeadlineMs(facts, claim);
    if (facts.nowMs < deadlineMs) return [requeueAt(deadlineMs)];
    if (isAboutToInitialize(facts, claim)) return [];
    const { reason = "NotInitialized", message: cause = "" } = conditionOf(claim, type) ?? {};
    const time = formatDuration(patienceMs(facts, claim));
    const message = `Node ${claim.status?.nodeName} did not initialize within ${time}. ${cause}`;

    if (mustBeKept(facts, claim) || isAsGoodAsAny(facts, claim, reason)) {
      const kept = setStatus(claim, [{ type, status: "False", reason, message: cause }], facts.nowMs);
      return kept.length > 0 ? [...kept, warn(claim, "InitializationTimedOut", `${message}. It is kept for now`)] : [];
    }
    return [
      ...(isStandaloneKaito(facts, claim) ? backOffWorkspace(facts, claim, { reason, message }, "billed") : []),
      ...deleteClaim(facts, claim, "InitializationTimedOut", message),
    ];
  });
}

/** It runs what it was bought for, and has replaced a node that failed in the same way. Another move would gain nothing. */
function isAsGoodAsAny(facts: Facts, claim: NodeClaim, reason: string): boolean {
  const node = nodeOf(facts, claim);
  const used = BoundPods.of(podsOn(facts, node)).requests()?.all ?? {};
  const isUsed = ([name, amount]: [string, number]) => name === "pods" || (used[name] ?? 0) >= amount / 2;
  if (
    isTrue(claim, "Drifted") ||
    !runsWorkloads(facts, node) ||
    !Object.entries(requestsOf(facts, claim)).every(isUsed)
  )
    return false;
  const launchedAtMs = attemptOf(facts, claim)?.recordedAtMs ?? 0;
  const failures = failuresOf(facts, poolNameOf(claim) ?? "");
  return isKeptUninitialized(claim) || failures.some((each) => each.reason === reason && each.atMs <= launchedAtMs);
}

/**
 * Deletes the empty nodes that are stuck starting when no pod is planned onto them, or when their pool has since been
 * edited, perhaps to cure just that. The nominations must be up to date.
 */
export function removeUnwanted(facts: Facts): Effect[][] {
  const { nominations, trials } = facts.ledger;
  return claimsIn(facts, "registered").map((claim) => {
    const { name } = claim.metadata;
    if (!poolOf(facts, claim) || runsWorkloads(facts, nodeOf(facts, claim)) || mustBeKept(facts, claim)) return [];
    if (commandDestinations(facts).has(name)) return [];
    // No plan could tell whether its pods still want it.
    if (facts.devices?.problem && driversOf(claim).length > 0) return [];

    const trial = trials[uidOf(claim)];
    const isOutdated = isTrue(claim, "Drifted") && trial !== undefined && !isCurrent(facts, trial);
    const isUnwanted = isBoughtForPods(claim) && !nominations[name]?.pods.length && !holdsRoom(facts, name);
    if (!isOutdated && !isUnwanted) return [];
    const wantedUntilMs = isOutdated ? 0 : (nominations[name]?.untilMs ?? 0);
    const dueAtMs = Math.max(registeredAtMs(facts, claim), wantedUntilMs) + UNWANTED_AFTER_MS;
    if (facts.nowMs < dueAtMs) return [requeueAt(dueAtMs)];
    const why = isUnwanted ? "no pod waits for it" : "its pool or class has changed";
    const message = `Its Node has not initialized, and ${why}. ${conditionOf(claim, type)?.message}`;
    return deleteClaim(facts, claim, "NeverInitialized", message);
  });
}
