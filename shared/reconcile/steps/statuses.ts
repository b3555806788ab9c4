import { decideClass } from "../../lifecycle/pools/class-status.ts";
import { poolUsage } from "../../lifecycle/pools/limits.ts";
import { decidePool } from "../../lifecycle/pools/pool-status.ts";
import { ourPools } from "../../model/claims.ts";
import { decideEach, type Effect } from "../../model/effects.ts";
import type { Facts } from "../../model/facts.ts";

export const classStatuses = (facts: Facts): Effect[][] =>
  decideEach(facts.classes.values(), (nodeClass) => [decideClass(facts, nodeClass)]);

export function poolStatuses(facts: Facts): Effect[][] {
  const usage = poolUsage(facts);
  return decideEach(ourPools(facts), (pool) => [decidePool(facts, pool, usage.get(pool.metadata.name))]);
}
