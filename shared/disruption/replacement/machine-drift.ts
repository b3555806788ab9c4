// AKS's own signal that a machine no longer matches its cluster. The listings that look for leaks bring it.
import type { NodeClaim } from "../../api/resources/node-claim.ts";
import { attemptOf, launchedAtMs } from "../../model/claims.ts";
import { forget, forgetWhere, record, type Effect } from "../../model/effects.ts";
import type { Facts } from "../../model/facts.ts";
import { keyOf } from "../../model/ledger/ledger.ts";
import type { ListedResource } from "../../model/machines/machines.ts";
import { DAY, HOUR } from "../../util/time.ts";

/** Longer than it takes to list every machine, so that a replacement counts in the same wave. */
const REMEMBER_MS = 6 * HOUR;

export function noticeMachineDrift({ ledger, nowMs }: Facts, listed: ListedResource[]): Effect[] {
  const sinceMs = Math.min(nowMs, ...Object.values(ledger.machineDrift).map((each) => each.sinceMs));
  return [
    ...forgetWhere(ledger, "machineDrift", ({ seenAtMs }) => seenAtMs <= nowMs - REMEMBER_MS),
    ...listed.flatMap(({ id, driftReason: reason }) => {
      if (reason) return record("machineDrift", keyOf(id), { reason, seenAtMs: nowMs, sinceMs });
      return keyOf(id) in ledger.machineDrift ? forget("machineDrift", keyOf(id)) : [];
    }),
  ];
}

/** A machine that was made after the wave began may be no different from its replacement, so it is left for a day. */
export function machineDriftOf(facts: Facts, claim: NodeClaim): { reason: string; message: string } | undefined {
  const attempt = attemptOf(facts, claim);
  const drift = attempt && facts.ledger.machineDrift[keyOf(attempt.machineId)];
  if (!drift || launchedAtMs(facts, claim) >= Math.max(drift.sinceMs, facts.nowMs - DAY)) return undefined;
  return { reason: "ClusterConfigDrift", message: `AKS says that its machine must be made anew: ${drift.reason}` };
}
