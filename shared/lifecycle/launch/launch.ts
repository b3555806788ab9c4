import { ANNOTATION, FINALIZER } from "../../api/names.ts";
import type { NodeClaim } from "../../api/resources/node-claim.ts";
import { isStandaloneKaito, poolNameOf, poolOf } from "../../model/claims.ts";
import { record, requeueAt, setStatus, type Effect } from "../../model/effects.ts";
import type { Facts } from "../../model/facts.ts";
import { kaitoBackoffKey } from "../../model/kaito.ts";
import { keyOf, type CurrentLaunch } from "../../model/ledger/ledger.ts";
import type { WriteResult } from "../../model/machines/machines.ts";
import { uidOf } from "../../model/objects.ts";
import { cached } from "../../util/memo.ts";
import { createdAtMs, durationMs, MINUTE, SECOND } from "../../util/time.ts";
import { isBeingRefused } from "../breaker/backoffs.ts";
import { backoffAt, lastQueuedAtMs, queueKey, subscriptionKey } from "../breaker/other-backoffs.ts";
import type { Unready } from "../pools/class-status.ts";
import { describeAttempt, failAttempt, failLaunch, launchOf, revokeToken, updateLaunch } from "./attempts.ts";
import { chooseAll, type LaunchChoice } from "./choose-offering.ts";
import { launchNote } from "./launch-note.ts";

export const LAUNCH_TIMEOUT_MS = 5 * MINUTE;
/** AKS takes a minute or two over a machine, and an event tells of one that fails. */
const POLLS_UNTIL_OVERDUE = 3;
const RETRY_MS = 5 * SECOND;
/** A claim and its class are often applied together, in either order. */
const CLASS_GRACE_MS = 30 * SECOND;

export interface LaunchOrder {
  claim: NodeClaim;
  choice: LaunchChoice;
  current: CurrentLaunch;
}

export function registrationTtlMs(facts: Facts, claim: NodeClaim): number {
  const ofPool = durationMs(poolOf(facts, claim)?.metadata.annotations?.[ANNOTATION.registrationTtl]);
  return ofPool > 0 && Number.isFinite(ofPool) ? ofPool : durationMs(facts.cluster.ttlAfterNotRegistered);
}

/** The attempts to send now, and what to tell the claims that cannot have one. */
export function decideLaunches(facts: Facts): { orders: LaunchOrder[]; decisions: Effect[][] } {
  const orders: LaunchOrder[] = [];
  const decisions: Effect[][] = [];
  const [refused, tried] = [new Map<string, boolean>(), new Set<string>()];
  for (const [claim, choice] of chooseAll(facts).choices) {
    // Without its finalizer, a claim could vanish and leave its machine behind.
    if (!claim.metadata.finalizers?.includes(FINALIZER.termination)) continue;
    const pool = poolNameOf(claim) ?? "";
    const obstacle = obstacleTo(facts, claim, choice);
    if (obstacle) decisions.push(obstacle);
    else if ("offering" in choice && !tried.has(pool)) {
      if (cached(refused, pool, () => isBeingRefused(facts, pool))) tried.add(pool);
      orders.push({
        claim,
        choice,
        current: describeAttempt(facts, claim, choice, nextAttempt(facts, claim, choice)),
      });
    }
  }
  return { orders: interleaved(orders), decisions };
}

/** Plans take turns, so that one pod's launch does not queue behind a burst that Azure's limits stretch out. */
function interleaved(orders: LaunchOrder[]): LaunchOrder[] {
  const byPlan = Map.groupBy(orders, ({ claim }) => claim.metadata.annotations?.[ANNOTATION.plan]);
  return [...byPlan.values()]
    .flatMap((ofPlan) => ofPlan.map((order, place) => ({ order, place })))
    .sort((a, b) => a.place - b.place)
    .map(({ order }) => order);
}

/** A claim that a restore has brought back starts from 1 again, and that machine's name may be on its way out. */
function nextAttempt(facts: Facts, claim: NodeClaim, { template }: LaunchChoice): number {
  let number = launchOf(facts, claim).attempts + 1;
  while (facts.ledger.removals[keyOf(template.machineId(facts, claim, number))]) number++;
  return number;
}

function obstacleTo(facts: Facts, claim: NodeClaim, choice: LaunchChoice | Unready): Effect[] | undefined {
  const { failure } = launchOf(facts, claim);
  const say = (reason: string, message: string, untilMs: number) => [
    ...setLaunched(facts, claim, "Unknown", reason, message, { providerID: undefined }),
    requeueAt(untilMs),
  ];
  const wait = (reason: string, message: string, untilMs: number) => {
    const sinceMs = Math.max(failure?.atMs ?? createdAtMs(claim, facts.nowMs), lastQueuedAtMs(facts, claim));
    const deadlineMs = sinceMs + LAUNCH_TIMEOUT_MS;
    return facts.nowMs < deadlineMs
      ? say(reason, message, untilMs)
      : failLaunch(facts, claim, "LaunchTimeout", `Not launched in 5 minutes: ${message}`, "refusal");
  };

  const ofWorkspace = isStandaloneKaito(facts, claim) && backoffAt(facts, kaitoBackoffKey(claim));
  if (ofWorkspace) return say(ofWorkspace.reason, `Backing off after: ${ofWorkspace.message}`, ofWorkspace.untilMs);

  if ("status" in choice) {
    const { status, reason, message } = choice;
    const classMayCome =
      reason === "NodeClassNotFound" && facts.nowMs < createdAtMs(claim, facts.nowMs) + CLASS_GRACE_MS;
    return status === "Unknown" || classMayCome
      ? wait(reason, message, facts.nowMs + 2 * RETRY_MS)
      : failLaunch(facts, claim, reason, message, choice.isKnown ? "known" : "refusal");
  }

  const throttle = backoffAt(facts, subscriptionKey(choice.template));
  if (throttle) return wait(throttle.reason, throttle.message, throttle.untilMs);
  // A queue moves, so however long it is, it has no deadline.
  const queue = backoffAt(facts, queueKey(choice.template));
  if (queue) return say(queue.reason, queue.message, queue.untilMs);
  if (failure?.reason === "CreateInstanceFailed" && facts.nowMs < failure.atMs + RETRY_MS) {
    return say(failure.reason, failure.message, failure.atMs + RETRY_MS);
  }
  return undefined;
}

export const recordAttempt = (facts: Facts, { claim, current }: LaunchOrder): Effect[] => [
  updateLaunch(facts, claim, { attempts: current.attempt.number, current }),
];

export const setLaunched = (
  facts: Facts,
  claim: NodeClaim,
  status: "False" | "Unknown",
  reason: string,
  message: string,
  fields = {},
): Effect[] =>
  setStatus(claim, [{ type: "Launched", status, reason, message: message.slice(0, 300) }], facts.nowMs, fields);

/** `unsent` means that Azure was never called. */
export type Submission = WriteResult | { state: "exists" } | { state: "unsent"; reason: string };

export function decideSubmission(facts: Facts, order: LaunchOrder, result: Submission): Effect[] {
  const { claim, choice, current } = order;
  const { attempt } = current;
  const uid = uidOf(claim);
  const readAt = (atMs: number) => [record("reads", keyOf(attempt.machineId), atMs), requeueAt(atMs)];
  const pause = (key: string, reason: string, message: string, untilMs: number) =>
    record("backoffs", key, { failures: 1, failedAtMs: facts.nowMs, untilMs, reason, message });
  const holdOff = (reason: string, message: string, untilMs: number) => [
    updateLaunch(facts, claim, { current: undefined }),
    pause(subscriptionKey(choice.template), reason, message, untilMs),
    ...revokeToken(uid, attempt),
  ];

  switch (result.state) {
    case "accepted":
      return [
        updateLaunch(facts, claim, { current: { ...current, state: "submitted" } }),
        ...readAt(
          facts.nowMs +
            durationMs(facts.cluster.pollInterval) * (choice.template.kind.isProvedByNode ? POLLS_UNTIL_OVERDUE : 1),
        ),
        launchNote(claim, choice, attempt),
      ];
    case "refused":
      return [...revokeToken(uid, attempt), ...failAttempt(facts, claim, attempt, result.error)];
    case "throttled":
      if (!result.isQueued) return holdOff("Throttled", result.reason, result.retryAtMs);
      // Nothing was sent, so the attempt's name is still unused.
      return [
        updateLaunch(facts, claim, { current: undefined, attempts: attempt.number - 1 }),
        pause(
          queueKey(choice.template),
          "Queued",
          "Waiting its turn, as AKS takes about one launch a second",
          result.retryAtMs,
        ),
      ];
    case "unsent":
      return holdOff("LaunchFailed", result.reason, facts.nowMs + RETRY_MS);
    // In both cases the attempt stays as recorded, and a read of its machine settles it.
    case "unknown":
      return readAt(result.retryAtMs ?? facts.nowMs + RETRY_MS);
    case "exists":
      return [];
  }
}
