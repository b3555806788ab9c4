import { conditionOf } from "../../api/core/conditions.ts";
import { ANNOTATION } from "../../api/names.ts";
import type { NodeClaim } from "../../api/resources/node-claim.ts";
import { DEFAULT_EXPIRE_AFTER } from "../../api/resources/node-fields.ts";
import type { NodePool } from "../../api/resources/node-pool.ts";
import { deleteClaim, isInitialized, isStandaloneKaito, ourClaims, ourPools, poolOf } from "../../model/claims.ts";
import { requeueAt, setStatus, warn, type Effect } from "../../model/effects.ts";
import type { Facts } from "../../model/facts.ts";
import { localVolumeOn } from "../../model/workloads/local-volumes.ts";
import { isDeleting } from "../../model/objects.ts";
import { isPaused, resumedAtMs } from "../../model/pause.ts";
import { createdAtMs, durationMs, HOUR, MINUTE, parseTime, SECOND } from "../../util/time.ts";

/** A machine takes about this long to start, so a shorter life would only be a loop of launches. */
const SHORTEST_LIFE_MS = 2 * MINUTE;
const SHORTEST_SERVICE_MS = 15 * SECOND;
/** How long a node serves instead. */
const FALLBACK_SERVICE_MS = HOUR;
/** The most time that overdue nodes get after a pause, to be renewed within their budget. */
const AFTER_PAUSE_MS = 6 * HOUR;
const CONDITION = "ExpireAfterUsable";

/** From a claim's creation to its initialization. */
export const startUpMs = (claim: NodeClaim): number =>
  Math.max(0, (parseTime(conditionOf(claim, "Initialized")?.lastTransitionTime) ?? 0) - createdAtMs(claim, 0));

const isTooShort = (claim: NodeClaim): boolean =>
  durationMs(claim.spec.expireAfter) < Math.max(SHORTEST_LIFE_MS, startUpMs(claim) + SHORTEST_SERVICE_MS);

/**
 * A claim that Joinery made would be made again, so it gets time to be of use.
 * KAITO's claims get the schema's default without asking for it.
 */
function endOfLifeMs(facts: Facts, claim: NodeClaim): number {
  if (isStandaloneKaito(facts, claim)) return Infinity;
  const madeAtMs = createdAtMs(claim, facts.nowMs);
  const askedMs = madeAtMs + durationMs(claim.spec.expireAfter);
  if (!claim.metadata.annotations?.[ANNOTATION.plan]) return askedMs;
  if (!isInitialized(claim)) return Math.max(askedMs, madeAtMs + FALLBACK_SERVICE_MS);
  return isTooShort(claim) ? madeAtMs + startUpMs(claim) + FALLBACK_SERVICE_MS : askedMs;
}

/** A pause stops renewal, so it must put off the deadline too. */
export function expiresAtMs(facts: Facts, claim: NodeClaim): number {
  if (isPaused(facts)) return Infinity;
  const endMs = endOfLifeMs(facts, claim);
  return Math.max(endMs, resumedAtMs(facts) + Math.min(AFTER_PAUSE_MS, (endMs - createdAtMs(claim, facts.nowMs)) / 3));
}

/** A default that nobody chose must not cost data. */
export function expiryBlocker(facts: Facts, { metadata, spec }: NodeClaim): string | undefined {
  const isDefault = durationMs(spec.expireAfter) === durationMs(DEFAULT_EXPIRE_AFTER) && !spec.terminationGracePeriod;
  return isDefault ? localVolumeOn(facts, metadata.name) : undefined;
}

export const expiredClaims = (facts: Facts): NodeClaim[] =>
  ourClaims(facts).filter((claim) => !isDeleting(claim) && expiresAtMs(facts, claim) <= facts.nowMs);

/** The deadline waits for no budget and no replacement. The drain still respects the pods. */
export function decideExpiry(facts: Facts): Effect[][] {
  return ourClaims(facts).map((claim) => {
    const atMs = isDeleting(claim) ? Infinity : expiresAtMs(facts, claim);
    if (atMs > facts.nowMs) return atMs < facts.nowMs + MINUTE ? [requeueAt(atMs)] : [];
    const blocker = expiryBlocker(facts, claim);
    if (blocker) return [warn(claim, "DisruptionBlocked", `It does not expire. ${blocker}`)];
    return deleteClaim(facts, claim, "Expired", `It is older than its expireAfter of ${claim.spec.expireAfter}`, false);
  });
}

/** Why the pool's `expireAfter` is set aside. */
export function expiryProblem(facts: Facts, pool: NodePool): string | undefined {
  const { expireAfter } = pool.spec.template.spec;
  const isSlow = (claim: NodeClaim) =>
    poolOf(facts, claim) === pool &&
    claim.spec.expireAfter === expireAfter &&
    isInitialized(claim) &&
    isTooShort(claim);
  const lifeMs = durationMs(expireAfter);
  if (lifeMs >= SHORTEST_LIFE_MS && (lifeMs > FALLBACK_SERVICE_MS || !ourClaims(facts).some(isSlow))) return undefined;
  return `spec.template.spec.expireAfter of ${expireAfter} leaves a node no time to work, so each is kept for an hour. Set it to 2m or more, and well above the time that a node takes to start`;
}

export function showExpiryProblems(facts: Facts): Effect[][] {
  return ourPools(facts).map((pool) => {
    const message = expiryProblem(facts, pool);
    if (isDeleting(pool) || message === conditionOf(pool, CONDITION)?.message) return [];
    if (!message) return setStatus(pool, [{ type: CONDITION, status: "absent" }], facts.nowMs);
    const reason = "ExpireAfterTooShort";
    return [
      ...setStatus(pool, [{ type: CONDITION, status: "False", reason, message }], facts.nowMs),
      warn(pool, reason, message),
    ];
  });
}
