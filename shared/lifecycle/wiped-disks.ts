// A VM that Azure moves to another host loses an ephemeral OS disk. Its token is gone, so it can never join again.
import { conditionOf } from "../api/core/conditions.ts";
import type { NodeClaim } from "../api/resources/node-claim.ts";
import { resourceTypeOf } from "../api/resource-id.ts";
import { attemptOf, isRegistered, ourClaims } from "../model/claims.ts";
import { setStatus, type Effect } from "../model/effects.ts";
import type { Facts } from "../model/facts.ts";
import { keyOf } from "../model/ledger/ledger.ts";
import { MINUTE, parseTime } from "../util/time.ts";

const type = "OSDiskLost";
/** The event may come well before the Node falls silent, or well after. */
const SAME_FAULT_MS = 15 * MINUTE;

/** For the machines that events say were moved, by key. Nothing follows from it unless their Nodes fall silent. */
export function noteMoves(facts: Facts, keys: string[]): Effect[][] {
  return ourClaims(facts).flatMap((claim) => {
    const attempt = attemptOf(facts, claim);
    if (!attempt?.hasToken || !isRegistered(claim) || !keys.includes(keyOf(attempt.machineId))) return [];
    const read = facts.machines.get(keyOf(attempt.machineId));
    if (read?.state !== "found") return [];
    if (read.value.partIds?.some((id) => resourceTypeOf(id) === "microsoft.compute/disks")) return [];
    const message = "Azure is moving its VM to another host, which wipes its ephemeral OS disk";
    const anew = [{ type, status: "absent" } as const, { type, status: "True", reason: "VMMoved", message } as const];
    return [setStatus(claim, anew, facts.nowMs)];
  });
}

/** Whether a move explains why the claim's Node has been down since then. */
export function hasLostItsDisk(claim: NodeClaim, sinceMs: number): boolean {
  const movedAtMs = parseTime(conditionOf(claim, type)?.lastTransitionTime);
  return movedAtMs !== undefined && Math.abs(sinceMs - movedAtMs) <= SAME_FAULT_MS;
}
