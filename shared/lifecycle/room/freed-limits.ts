// What removing nodes would give back of the limits, caps and quota.
import { attemptOf, poolNameOf } from "../../model/claims.ts";
import type { Facts } from "../../model/facts.ts";
import type { Limit } from "../../scheduling/types.ts";
import { sumOf } from "../../util/figures.ts";
import { breakerLimits } from "../breaker/backoffs.ts";
import { type PlanContext } from "../provision/plan-context.ts";

/** The limits as they would be if these nodes were gone. */
export function limitsWithout(facts: Facts, context: PlanContext, names: string[]): Limit[] {
  // Removing a node gives the breaker no try back.
  const tries = new Set(breakerLimits(facts).map(({ description }) => description));
  const freed = (limit: Limit) => sumOf(names, (name) => chargeOf(facts, context, name, limit));
  return context.input.limits.map((limit) =>
    tries.has(limit.description) ? limit : { ...limit, remaining: limit.remaining + freed(limit) },
  );
}

export function chargeOf(facts: Facts, { pools }: PlanContext, name: string, limit: Limit): number {
  const claim = facts.claims.get(name);
  const [pool = "", attempt] = claim ? [poolNameOf(claim), attemptOf(facts, claim)] : [];
  const type = pools.get(pool)?.instanceTypes.find((each) => each.name === attempt?.size);
  const offering = type?.offerings.find(({ capacityType }) => capacityType === attempt?.capacityType);
  return type && offering ? limit.charge(pool, type, offering) : 0;
}
