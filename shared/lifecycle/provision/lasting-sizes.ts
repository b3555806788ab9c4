// A plan fills its largest nodes with large pods. As pods come and go, every node ends up with the average mix, and a
// very large one then runs out of pod slots with CPU to spare. It can also shrink only by evicting a hundred pods.
import type { NodePool } from "../../api/resources/node-pool.ts";
import type { InstanceType } from "../../catalog/types.ts";
import { isReplica } from "../../model/workloads/pods.ts";
import { plan } from "../../scheduling/plan.ts";
import { podRequests } from "../../scheduling/pods/requests.ts";
import { uncoveredPrices } from "../../scheduling/supply/prepaid.ts";
import type { Limit, Plan, PlanInput, PlannedClaim } from "../../scheduling/types.ts";
import { sumOf } from "../../util/figures.ts";
import { plannedCharge } from "../pools/limits.ts";

/** The share of a size's pod slots that average pods may take when they fill it. */
const MOST_SLOTS = 0.55;
/** What smaller sizes may add to the price of the VMs, and to that with their disks. */
const MOST_EXTRA = { price: 0.015, withDisks: 0.025 };

/** The plan again without such sizes, if that costs little more. Otherwise the plan as it is. */
export function withLastingSizes(input: PlanInput, planned: Plan): Plan {
  const pods = planned.claims.flatMap((claim) => claim.pods);
  const consolidates = planned.claims.every(({ pool }) => pool.spec.disruption.consolidateAfter !== "Never");
  if (planned.claims.length < 2 || !consolidates || !pods.every(isReplica)) return planned;
  const meanOf = (name: string) => sumOf(pods, (pod) => podRequests(pod)[name] ?? 0) / pods.length;
  const mean = { cpu: meanOf("cpu"), memory: meanOf("memory") };
  const isTooLarge = ({ allocatable: { cpu = 0, memory = 0, pods: slots = 0 } }: InstanceType) =>
    Math.min(cpu / mean.cpu, memory / mean.memory) > MOST_SLOTS * slots;
  if (!planned.claims.some(({ instanceType }) => isTooLarge(instanceType))) return planned;

  const limit: Limit = { description: "the largest size", remaining: 0, charge: (_, type) => Number(isTooLarge(type)) };
  const smaller = plan({ ...input, limits: [...input.limits, limit] });
  return isAsGood(smaller, planned, input) ? smaller : planned;
}

function isAsGood(smaller: Plan, planned: Plan, { limits, commitments }: PlanInput): boolean {
  const uncovered = ({ claims }: Plan) => sumOf(uncoveredPrices(commitments, claims), Number);
  const growth = (amount: (claim: PlannedClaim) => number) =>
    sumOf(smaller.claims, amount) / sumOf(planned.claims, amount) - 1;
  const keepsItsPods = (pool: NodePool) => growth((claim) => (claim.pool === pool ? claim.pods.length : 0)) === 0;
  // More nodes must not use up a limit on their number, which later pods may need.
  const leavesRoom = (limit: Limit) => {
    const charge = (claim: PlannedClaim) => plannedCharge(limit, claim);
    return sumOf(smaller.claims, charge) <= limit.remaining / 2 || growth(charge) <= MOST_EXTRA.withDisks;
  };
  return (
    uncovered(smaller) <= uncovered(planned) * (1 + MOST_EXTRA.price) + 1e-9 &&
    growth(({ offering }) => offering.price) <= MOST_EXTRA.price &&
    growth(({ offering, instanceType }) => offering.price + instanceType.nodeCost) <= MOST_EXTRA.withDisks &&
    [...new Set(planned.claims.map(({ pool }) => pool))].every(keepsItsPods) &&
    limits.every(leavesRoom)
  );
}
