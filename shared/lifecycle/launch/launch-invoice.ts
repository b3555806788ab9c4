// A claim with no first choice, or one that cannot have it, gets whatever adds least to the invoice.
import type { NodeClaim } from "../../api/resources/node-claim.ts";
import type { NodeClass } from "../../api/resources/node-class.ts";
import { billedVm } from "../../commitments/billed-vms.ts";
import type { BilledVm } from "../../commitments/commitment.ts";
import { uncoveredShareOf } from "../../commitments/cover.ts";
import { placeOfClass } from "../../model/machines/commitments.ts";
import type { Facts } from "../../model/facts.ts";
import type { LaunchCandidate } from "../../scheduling/supply/node-template.ts";
import { memoized } from "../../util/memo.ts";
import { balanceWithout } from "../pools/commitments.ts";

export type LaunchInvoice = ReturnType<typeof launchInvoice>;

/** For claims that are given their offerings in turn. */
export function launchInvoice(facts: Facts) {
  const taken = new Map<string, BilledVm | undefined>();
  const placeOf = memoized((nodeClass: NodeClass) => placeOfClass(facts, nodeClass));
  const vmOf = (nodeClass: NodeClass, { instanceType, offering }: LaunchCandidate) =>
    billedVm(instanceType.size, offering, placeOf(nodeClass));
  return {
    take({ metadata }: NodeClaim, choice: LaunchCandidate & { nodeClass: NodeClass }): void {
      if (facts.commitments) taken.set(metadata.name, vmOf(choice.nodeClass, choice));
    },
    /** Those that add the same keep their order. */
    cheapestFirst({ metadata }: NodeClaim, nodeClass: NodeClass, candidates: LaunchCandidate[]): LaunchCandidate[] {
      const balance = facts.commitments && balanceWithout(facts, [...taken.keys(), metadata.name], [...taken.values()]);
      if (!balance?.left.some(Boolean)) return candidates;
      const shareOf = memoized((vm: BilledVm | undefined) => uncoveredShareOf(balance, vm));
      return candidates
        .map((candidate) => {
          const { nodeCost, scarcityCost = 0 } = candidate.instanceType;
          const cost = (candidate.offering.price + nodeCost - scarcityCost) * shareOf(vmOf(nodeClass, candidate));
          return { candidate, cost: cost + scarcityCost };
        })
        .sort((a, b) => a.cost - b.cost)
        .map(({ candidate }) => candidate);
    },
  };
}
