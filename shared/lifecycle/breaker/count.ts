// From failures to back-offs, and from successes to their end.
import { timestampOf } from "../../api/core/conditions.ts";
import type { NodePool } from "../../api/resources/node-pool.ts";
import { attemptOf, classOfPool, isInitialized, isInPhase, nodeOf, ourClaims, poolNameOf } from "../../model/claims.ts";
import { forget, note, record, warn, type Effect } from "../../model/effects.ts";
import type { Facts } from "../../model/facts.ts";
import { launchImageId } from "../../model/machines/images.ts";
import type { Backoff, Failure } from "../../model/ledger/breaker.ts";
import { flawOf, runsWorkloads } from "../../model/nodes/new-nodes.ts";
import { isNodeReady } from "../../model/nodes/nodes.ts";
import { DAY, MINUTE } from "../../util/time.ts";
import { backoffKey, backoffsOf, subjectOf } from "./backoffs.ts";
import { blame, type Blame } from "./blame.ts";
import { afterSuccesses, besideOlderNodes, isRelevant, MOST_FAILURES_KEPT, type Success } from "./failures.ts";
import { generationOf, howToRetry } from "./generations.ts";
import { backOffPods } from "./pod-backoffs.ts";
import { covers, isEmpty, traitsOfLabels } from "./traits.ts";
import { waitAfterRefusalsMs, waitAfterWasteMs } from "./waits.ts";

/** How long launches go one at a time after the wait, if none works. */
const PROBE_MS = { cheap: 10 * MINUTE, costly: 7 * DAY };

export const REGISTRATION_FAILED = "RegistrationFailed";

/** Clears what these nodes have shown to work. */
export function countSuccesses(facts: Facts, successes: Success[]): Effect[] {
  if (successes.length === 0) return [];
  const cleared = Object.entries(facts.ledger.failures).map(([key, failure]) =>
    record("failures", key, afterSuccesses(failure, successes)),
  );
  const ended = [...Map.groupBy(successes, ({ pool }) => facts.pools.get(pool))].flatMap(([pool, ofPool]) =>
    (pool ? backoffsOf(facts, pool) : []).filter(([, { scope, failedAtMs, reason }]) =>
      ofPool.some((each) => each.launchedAtMs >= failedAtMs && covers(scope, each.traits) && each.flaw !== reason),
    ),
  );
  return [...cleared, ...ended.map(([key]) => forget("backoffs", key))];
}

/** Counts each new failure once. Those that came together are weighed together. */
export function countFailures(facts: Facts): Effect[] {
  const all = Object.entries(facts.ledger.failures);
  const fresh = all.filter(([, { pods }]) => pods);
  if (fresh.length === 0) return [];

  const working = workingNodes(facts);
  const weighed = all.map(([key, failure]) => {
    const left = failure.pods ? afterSuccesses(besideOlderNodes(facts, failure, working), working) : failure;
    return { key, pool: failure.pool, failure: left && isRelevant(facts, left) ? left : undefined };
  });
  const ofPools = [...Map.groupBy(weighed, ({ pool }) => pool)].flatMap(([name, entries]) => {
    const failures = entries.flatMap(({ failure }) => failure ?? []);
    const kept = new Set(failures.slice(-MOST_FAILURES_KEPT));
    const pool = facts.pools.get(name);
    return [
      ...entries.map(({ key, failure }) =>
        record("failures", key, failure && kept.has(failure) ? { ...failure, pods: undefined } : undefined),
      ),
      ...(pool ? backOff(facts, pool, failures) : []),
    ];
  });
  const failures = fresh.map(([, failure]) => failure);
  return [...ofPools, ...backOffPods(facts, failures)];
}

function workingNodes(facts: Facts): Success[] {
  return ourClaims(facts).flatMap((claim) => {
    const [node, pool, attempt] = [nodeOf(facts, claim), poolNameOf(claim), attemptOf(facts, claim)];
    const works = isInPhase(facts, claim, "initialized") && isNodeReady(node);
    return pool && attempt && works && runsWorkloads(facts, node)
      ? {
          pool,
          traits: traitsOfLabels(claim.metadata.labels),
          launchedAtMs: attempt.recordedAtMs,
          flaw: flawOf(claim, node),
        }
      : [];
  });
}

function backOff(facts: Facts, pool: NodePool, failures: Failure[]): Effect[] {
  const blamed = failures.flatMap((failure) => {
    const found =
      failure.pods && failure.kind !== "unscheduled" && failure.kind !== "abandoned" && blame(failure, failures);
    return found ? { ...found, failure } : [];
  });
  const known = new Map(backoffsOf(facts, pool));
  const byScope = Map.groupBy(blamed, ({ scope }) => backoffKey(pool.metadata.name, scope));
  return [...byScope].flatMap(([key, group]) => {
    const newest = group.reduce((a, b) => (b.failure.launchedAtMs >= a.failure.launchedAtMs ? b : a));
    const backoff = nextBackoff(facts, pool, newest.failure, newest, known.get(key));
    if (!backoff) return [];
    // These were first guesses at the same fault.
    const narrower = [...known].filter(
      ([other, { scope = {}, failures: count }]) => !byScope.has(other) && count === 1 && covers(newest.scope, scope),
    );
    const pods = new Set<string | undefined>(group.flatMap(({ failure }) => failure.pods ?? []));
    return [
      ...narrower.map(([other]) => forget("backoffs", other)),
      record("backoffs", key, backoff),
      ...announce(facts, pool, backoff, pods),
    ];
  });
}

/** Undefined when the failure says nothing that the last back-off did not. */
function nextBackoff(
  facts: Facts,
  pool: NodePool,
  failure: Failure,
  found: Blame,
  last?: Backoff,
): Backoff | undefined {
  const { kind, reason, message, launchedAtMs } = failure;
  const { scope, explained } = found;
  const isRepeat = last !== undefined && launchedAtMs < last.untilMs;
  if (isRepeat && last.probeUntilMs !== undefined) return undefined;

  const failures = isRepeat ? last.failures : (last?.failures ?? 0) + 1;
  const isCostly = kind === "waste" || undefined;
  // One machine that fails may be bad luck, so it is replaced at once, unless its like work in every other zone.
  const isLone = !last && explained.length === 1;
  const isBadLuck = isCostly && isLone && (scope.size !== undefined || scope.zone === undefined);
  const untilMs = facts.nowMs + (isBadLuck ? 0 : (isCostly ? waitAfterWasteMs : waitAfterRefusalsMs)(failures));
  return {
    ...{ failures, failedAtMs: facts.nowMs, untilMs, reason, message, isCostly },
    generation: generationOf(facts, pool),
    scope: isEmpty(scope) ? undefined : scope,
    image: isEmpty(scope) && reason === REGISTRATION_FAILED ? suspectImage(facts, pool) : undefined,
    probeUntilMs: isBadLuck ? undefined : untilMs + PROBE_MS[isCostly && !isLone ? "costly" : "cheap"],
  };
}

/** The image explains machines that never join if the pool worked with another, or another pool fails with this one. */
function suspectImage(facts: Facts, pool: NodePool): string | undefined {
  const imageOf = (each: NodePool | undefined) => {
    const nodeClass = each && classOfPool(facts, each);
    return nodeClass && launchImageId(facts, nodeClass);
  };
  const { name } = pool.metadata;
  const image = imageOf(pool);
  const images = ourClaims(facts)
    .filter((claim) => poolNameOf(claim) === name && isInitialized(claim))
    .map(({ status }) => status?.imageID);
  const failsElsewhere = Object.values(facts.ledger.failures).some(
    (other) =>
      other.pool !== name && other.reason === REGISTRATION_FAILED && imageOf(facts.pools.get(other.pool)) === image,
  );
  return !images.includes(image) && (images.length > 0 || failsElsewhere) ? image : undefined;
}

function announce(facts: Facts, pool: NodePool, backoff: Backoff, pods: Set<string | undefined>): Effect[] {
  const { reason, untilMs } = backoff;
  const { name } = pool.metadata;
  const waiting = facts.pendingPods.filter(({ metadata }) => pods.has(metadata.uid));
  if (untilMs <= facts.nowMs) return [pool, ...waiting].map((object) => warn(object, reason, backoff.message));
  const message = `Backing off ${subjectOf(name, backoff)} until ${timestampOf(untilMs)}: ${backoff.message}`;
  return [
    warn(pool, "BackingOff", `${message.replace(/\.?$/, ".")} ${howToRetry(pool)}`),
    ...waiting.map((pod) => warn(pod, "BackingOff", message)),
    note({ action: "backOff", reason, message, pool: name }),
  ];
}
