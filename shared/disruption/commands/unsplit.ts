// Agent pools are scarce, so a move takes no more of them than it has nodes to give up.
import { isTrue } from "../../api/core/conditions.ts";
import { poolTemplates } from "../../lifecycle/pools/limits.ts";
import type { Facts } from "../../model/facts.ts";
import { plan } from "../../scheduling/plan.ts";
import type { Plan, PlanInput } from "../../scheduling/types.ts";
import { counted } from "../../util/figures.ts";
import type { DisruptableNode } from "../candidates/disruptable-nodes.ts";

/** Only drift splits a node, and only when no one node can take its pods. */
export function planUnsplit(facts: Facts, input: PlanInput, going: DisruptableNode[]): Plan {
  const cheapest = plan(input);
  if (cheapest.claims.length <= going.length) return cheapest;
  const templates = poolTemplates(facts);
  const charge = (pool: string) => (templates.get(pool)?.kind.limit ? 1 : 0);
  if (cheapest.claims.filter(({ pool }) => charge(pool.metadata.name)).length <= going.length) return cheapest;

  const description = `the ${counted(going.length, "agent pool")} that the move would free`;
  const unsplit = plan({ ...input, limits: [...input.limits, { description, remaining: going.length, charge }] });
  const mustSplit = unsplit.unschedulable.length > 0 && going.every(({ claim }) => isTrue(claim, "Drifted"));
  return mustSplit ? cheapest : unsplit;
}
