// A resource group that was taken out of the registry is searched for leaks until it is empty.
import type { Scope } from "../../api/cluster.ts";
import { groupId, isWithin } from "../../api/resource-id.ts";
import { forgetWhere, record, type Effect } from "../../model/effects.ts";
import type { Facts } from "../../model/facts.ts";
import { keyOf } from "../../model/ledger/ledger.ts";
import type { ListedResource } from "../../model/machines/machines.ts";
import { HOUR } from "../../util/time.ts";
import { machinesOfInterest } from "../machine-reads.ts";

/** Resource Graph can be hours behind, so a scope counts as empty only once it has looked so for this long. */
const EMPTY_FOR_MS = 24 * HOUR;
const PREFIX = "empty";

/** Notes since when each retired scope has looked empty, and gives those that may now be forgotten. */
export function watchRetiredScopes(facts: Facts, listed: ListedResource[]): { records: Effect[]; empty: Scope[] } {
  const { times, orphans } = facts.ledger;
  const records = forgetWhere(facts.ledger, "times", (_, key) => key.startsWith(`${PREFIX}/`));
  const empty: Scope[] = [];
  for (const scope of facts.cluster.scopes.filter(({ retired }) => retired)) {
    const group = groupId(scope);
    const known = [...listed, ...machinesOfInterest(facts).values(), ...Object.values(orphans)];
    if (known.some(({ id }) => isWithin(id, group))) continue;
    const key = PREFIX + keyOf(group);
    const sinceMs = times[key] ?? facts.nowMs;
    records.push(record("times", key, sinceMs));
    if (facts.nowMs >= sinceMs + EMPTY_FOR_MS) empty.push(scope);
  }
  return { records, empty };
}
