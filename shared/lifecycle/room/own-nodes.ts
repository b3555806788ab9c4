// Keeps the nodes that hold nothing but a source's room within what it may pay for them.
import { attemptOf } from "../../model/claims.ts";
import type { Facts } from "../../model/facts.ts";
import type { Limit, PlanNode } from "../../scheduling/types.ts";
import { dollars } from "../../util/figures.ts";
import { listPrice } from "../pools/offerings.ts";

/** A purchase leaves some of the budget, so that the next small change does not undo it. */
export const SPENT_AT_MOST = 0.85;

/** `holding` have its room now, and `empty` could take it. Gives those that it may not use, and the limit on new ones. */
export function withinBudget(facts: Facts, most: number, holding: PlanNode[], empty: PlanNode[]) {
  const priceOf = ({ name }: PlanNode) => {
    const claim = facts.claims.get(name);
    return (claim && attemptOf(facts, claim)?.pricePerHour) ?? 0;
  };
  let spent = 0;
  const barred = new Set<string>();
  for (const node of [...holding, ...empty].filter(({ closed }) => !closed)) {
    if (spent + priceOf(node) > most) barred.add(node.name);
    else spent += priceOf(node);
  }
  const limit: Limit = {
    description: `the ${dollars(Math.max(0, most))} an hour that its budget leaves for nodes with no pods`,
    remaining: most * SPENT_AT_MOST - spent,
    charge: (_, type, offering) => listPrice(type, offering),
  };
  return { barred, limit };
}
