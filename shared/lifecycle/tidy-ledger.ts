import { ourClaims, removalOf } from "../model/claims.ts";
import { forgetWhere, type Effect } from "../model/effects.ts";
import type { Facts } from "../model/facts.ts";
import { mayReach } from "../model/kinds/kinds.ts";
import type { Removal } from "../model/ledger/ledger.ts";
import { uidOf } from "../model/objects.ts";
import { HOUR, MINUTE } from "../util/time.ts";
import { isRelevant } from "./breaker/failures.ts";
import { tidyPodBackoffs } from "./breaker/pod-backoffs.ts";
import { forgetOldCapacity } from "./join/learnt-capacity.ts";
import { rememberDevices } from "./join/learnt-devices.ts";
import { machinesOfInterest } from "./machine-reads.ts";
import { isMachineOf } from "./remove/removals.ts";

/** Long enough for Resource Graph to stop listing a deleted machine, as a rule. */
const REMEMBER_REMOVAL_MS = 15 * MINUTE;
const REMEMBER_TOMBSTONE_MS = HOUR;

/** Drops what the ledger need not remember any longer, so that it stays small. */
export function tidyLedger(facts: Facts): Effect[] {
  const { ledger, nowMs } = facts;
  const known = machinesOfInterest(facts);
  const uids = new Set(ourClaims(facts).map(uidOf));

  return [
    ...forgetWhere(ledger, "removals", (removal, key) => isOver(facts, key, removal) && !facts.nodesByMachine.has(key)),
    ...forgetWhere(ledger, "reads", (_, key) => (known.get(key)?.interest ?? "hinted") === "hinted"),
    ...forgetWhere(ledger, "upgrades", (_, uid) => !uids.has(uid)),
    ...forgetWhere(ledger, "collections", ({ atMs }) => atMs <= nowMs - HOUR),
    ...forgetWhere(
      ledger,
      "backoffs",
      ({ untilMs, probeUntilMs = 0 }) => nowMs >= Math.max(untilMs + 6 * HOUR, probeUntilMs),
    ),
    ...forgetWhere(ledger, "failures", (failure) => !isRelevant(facts, failure)),
    ...tidyPodBackoffs(facts),
    ...forgetOldCapacity(facts),
    ...rememberDevices(facts),
    ...forgetWhere(ledger, "outcomes", (_, pool) => !facts.pools.has(pool)),
    ...forgetWhere(ledger, "images", ({ checkedAtMs }) => checkedAtMs <= nowMs - 24 * HOUR),
    ...forgetWhere(ledger, "reservationGroups", ({ checkedAtMs }) => checkedAtMs <= nowMs - 24 * HOUR),
    ...forgetWhere(ledger, "subnets", ({ checkedAtMs }) => checkedAtMs <= nowMs - 24 * HOUR),
  ];
}

function isOver(facts: Facts, key: string, removal: Removal): boolean {
  const claim = facts.claims.get(removal.claim);
  if (claim && removalOf(facts, claim) === removal) return false;
  const read = facts.machines.get(key);
  const isForeign = read?.state === "found" && !isMachineOf(facts, read.value, removal.claim);
  if ((removal.problem && isForeign) || !mayReach(facts.cluster, removal.machineId)) return true;
  const rememberMs = removal.tombstone ? REMEMBER_TOMBSTONE_MS : REMEMBER_REMOVAL_MS;
  return removal.goneAtMs !== undefined && removal.goneAtMs <= facts.nowMs - rememberMs;
}
