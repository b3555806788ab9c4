// What a failed launch tells of the capacity reservation group that it was to join.
import { record, type Effect } from "../../model/effects.ts";
import type { Facts } from "../../model/facts.ts";
import { keyOf, type Attempt } from "../../model/ledger/ledger.ts";
import { reservationOf, reservationsIn } from "../../model/machines/reservation-groups.ts";
import { MINUTE } from "../../util/time.ts";
import { RESERVATION_REFUSED } from "./launch-errors.ts";

const REFUSAL_MS = 10 * MINUTE;

export function learnFromFailure(facts: Facts, attempt: Attempt, reason: string, message: string): Effect[] {
  const key = keyOf(attempt.reservationGroupID ?? "");
  const group = facts.ledger.reservationGroups[key];
  if (!group) return [];
  if (reason === RESERVATION_REFUSED)
    return [record("reservationGroups", key, { ...group, refusal: { message, untilMs: facts.nowMs + REFUSAL_MS } })];

  // A unit that seemed free was not. Unless it counts as taken, the next attempt would be the same.
  const reservations = reservationsIn(facts, key).map(({ key, free, ...stored }) =>
    key === reservationOf(attempt) && free >= 0 ? { ...stored, others: stored.others + free + 1 } : stored,
  );
  return [record("reservationGroups", key, { ...group, reservations })];
}
