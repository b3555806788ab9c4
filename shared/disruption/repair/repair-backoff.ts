// When each replacement fails like the node before it, repair is a loop of launches, and must slow down.
import { timestampOf } from "../../api/core/conditions.ts";
import type { NodeClaim } from "../../api/resources/node-claim.ts";
import { poolNameOf } from "../../model/claims.ts";
import { record, type Effect } from "../../model/effects.ts";
import type { Facts } from "../../model/facts.ts";
import { createdAtMs, HOUR, MINUTE } from "../../util/time.ts";

/** A node that was bought and failed this soon after a repair shows that the repair cured nothing. */
const RECURS_WITHIN_MS = 30 * MINUTE;
const WAIT_MS = { first: 5 * MINUTE, longest: 4 * HOUR };

export const repairBackoffKey = (pool: string): string => `pool/${pool}`;

function repairBefore(facts: Facts, claim: NodeClaim, sinceMs: number) {
  const last = facts.ledger.setbacks[repairBackoffKey(poolNameOf(claim) ?? "")];
  const atMs = last?.atMs ?? Infinity;
  return createdAtMs(claim, 0) >= Math.floor(atMs / 1000) * 1000 && sinceMs < atMs + RECURS_WITHIN_MS
    ? last
    : undefined;
}

export function repairBackoff(facts: Facts, claim: NodeClaim, sinceMs: number): string | undefined {
  const last = repairBefore(facts, claim, sinceMs);
  if (!last || facts.nowMs >= last.untilMs) return undefined;
  return `the node before it failed too (${last.message}), so the next repair is at ${timestampOf(last.untilMs)}`;
}

export function rememberRepair(facts: Facts, claim: NodeClaim, sinceMs: number, message: string): Effect[] {
  const pool = poolNameOf(claim);
  if (!pool || !facts.pools.has(pool)) return [];
  const failures = (repairBefore(facts, claim, sinceMs)?.failures ?? 0) + 1;
  const untilMs = facts.nowMs + Math.min(WAIT_MS.longest, WAIT_MS.first * 2 ** (failures - 1));
  const backoff = record("setbacks", repairBackoffKey(pool), { failures, untilMs, message, atMs: facts.nowMs });
  return [{ kind: "afterwards", records: [backoff] }];
}
