// The capacity that real nodes reported, by size and by all in a class that shapes it.
import type { Resources } from "../../api/core/quantity.ts";
import { forget, record, type Effect } from "../../model/effects.ts";
import type { Facts } from "../../model/facts.ts";
import type { Attempt } from "../../model/ledger/ledger.ts";
import { HOUR } from "../../util/time.ts";

/** A size that was found short is passed over, so no new node would ever show that it has been put right. */
const KEPT_MS = { sound: 30 * 24 * HOUR, short: 6 * HOUR };
/** Hosts differ by less than this. */
const SPREAD = 0.02;

const expiryKey = (key: string): string => `learnt/${key}`;

/** A plan can count on the least that hosts like the newest have shown. */
export function learnCapacity(facts: Facts, { imageKey, size }: Attempt, seen: Resources, isShort: boolean): Effect[] {
  if (Object.keys(seen).length === 0) return [];
  const key = `${imageKey}/${size}`;
  const least = Object.entries(seen).map(([name, amount]) => {
    const known = facts.ledger.learnt[key]?.[name] ?? amount;
    return [name, known < amount * (1 - SPREAD) ? amount : Math.min(amount, known)] as const;
  });
  return [
    record("learnt", key, Object.fromEntries(least)),
    record("times", expiryKey(key), facts.nowMs + KEPT_MS[isShort ? "short" : "sound"]),
  ];
}

export function forgetOldCapacity({ ledger, nowMs }: Facts): Effect[] {
  return Object.keys(ledger.learnt)
    .filter((key) => nowMs >= (ledger.times[expiryKey(key)] ?? 0))
    .flatMap((key) => [forget("learnt", key), forget("times", expiryKey(key))]);
}
