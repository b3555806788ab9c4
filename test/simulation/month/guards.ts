// What the month must notice the lack of.
import { guard } from "../guards.ts";

export const MONTH_GUARDS = [
  guard("a pool's outcomes go with it", "nothing grows", "lifecycle/tidy-ledger.ts", "!facts.pools.has(pool)"),
  guard("finished removals are forgotten", "nothing grows", "lifecycle/tidy-ledger.ts", "isOver(facts, key, removal)"),
  guard(
    "a removed cluster's state is swept",
    "nothing grows",
    "reconcile/store/sweep.ts",
    "await removeAll(blobs, state)",
  ),
  guard("a cache drops what is not used", "nothing grows", "util/recent-map.ts", "!this.#used.has(key)"),
  guard("orphans are collected", "nothing left over", "reconcile/steps/collect.ts", "others.length > 0"),
];
