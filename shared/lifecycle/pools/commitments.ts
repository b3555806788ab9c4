// What a node adds to the fleet's invoice. Every cluster judges by that one figure, so no move undoes another's.
import { ANNOTATION } from "../../api/names.ts";
import type { NodeClaim } from "../../api/resources/node-claim.ts";
import type { NodePool } from "../../api/resources/node-pool.ts";
import { sameId } from "../../api/resource-id.ts";
import { billedVm, sameVm, type Place } from "../../commitments/billed-vms.ts";
import type { BilledVm } from "../../commitments/commitment.ts";
import { cover, coverEach, merged, usagesOf, type Balance, type Usage } from "../../commitments/cover.ts";
import { claimsIn, classOf, classOfPool, isInPhase } from "../../model/claims.ts";
import { commandedClaims } from "../../model/commands.ts";
import { placeOfClass, presentMachines, vmOfAttempt } from "../../model/machines/commitments.ts";
import type { Effect } from "../../model/effects.ts";
import { perFacts, type Facts } from "../../model/facts.ts";
import type { Command } from "../../model/ledger/disruption.ts";
import type { Launch } from "../../model/ledger/ledger.ts";
import { reservationsFor } from "../../model/machines/reservation-groups.ts";
import { sizeIn } from "../../model/machines/sizes.ts";
import type { PlanCommitments } from "../../scheduling/types.ts";
import { sumOf } from "../../util/figures.ts";

type Vms = (BilledVm | undefined)[];

function firstChoiceOf(facts: Facts, claim: NodeClaim): BilledVm | undefined {
  const [name = "", zone, capacityType = ""] = claim.metadata.annotations?.[ANNOTATION.firstChoice]?.split("/") ?? [];
  const nodeClass = classOf(facts, claim);
  const place = nodeClass && placeOfClass(facts, nodeClass);
  const size = place && sizeIn(facts, place.location, name);
  if (!size) return undefined;
  const reservation = reservationsFor(facts, nodeClass).find((each) => each.zone === zone && sameId(each.size, name));
  return billedVm(size, { capacityType, reservation }, place);
}

/** By claim, or by machine key where there is none: the VMs that the cluster will have once all in flight is done. */
export const intendedVms = perFacts((facts): Map<string, BilledVm | undefined> => {
  const going = commandedClaims(facts);
  const staying = [...presentMachines(facts)].filter(
    ([, { claim }]) => !claim || !(going.has(claim.metadata.name) || isInPhase(facts, claim, "failed", "terminating")),
  );
  return new Map([
    ...staying.map(([key, { vm, claim }]) => [claim?.metadata.name ?? key, vm] as const),
    ...claimsIn(facts, "pending").map((claim) => [claim.metadata.name, firstChoiceOf(facts, claim)] as const),
  ]);
});

const ownUsage = perFacts((facts) => merged(usagesOf([...intendedVms(facts).values()])));

/** What the cluster is to tell the others before it acts on these decisions. */
export function usageAfter(facts: Facts, decisions: Effect[][]): Usage[] {
  const [added, going]: [Vms, Set<string>] = [[], new Set()];
  for (const effect of decisions.flat()) {
    if (effect.kind === "create") added.push(firstChoiceOf(facts, effect.claim));
    if (effect.kind !== "record" || !effect.value) continue;
    if (effect.section === "commands")
      for (const name of Object.keys((effect.value as Command).claims)) going.add(name);
    const attempt = effect.section === "launches" && (effect.value as Launch).current?.attempt;
    if (!attempt) continue;
    // It stands for the claim's first choice from now on.
    added.push(vmOfAttempt(facts, attempt));
    going.add(attempt.claim);
  }
  const usages = changed(ownUsage(facts), added, vmsNamed(facts, [...going]));
  return merged(usages.map(({ vm, count }) => ({ vm: sameVm({ ...vm, capacityReservation: undefined }), count })));
}

const vmsNamed = (facts: Facts, names: string[]): Vms => names.map((name) => intendedVms(facts).get(name));

function changed(usages: Usage[], added: Vms, removed: Vms): Usage[] {
  const negative = usagesOf(removed).map(({ vm, count }) => ({ vm, count: -count }));
  return merged([...usages, ...usagesOf(added), ...negative]).filter(({ count }) => count > 0);
}

const fleetUsage = perFacts((facts) => merged([...(facts.commitments?.otherClusters ?? []), ...ownUsage(facts)]));

const inForce = ({ commitments }: Facts): Balance | undefined =>
  commitments?.balance.left.some(Boolean) ? commitments.balance : undefined;

function invoiceOf(balance: Balance, usages: Usage[]): number {
  const { uncovered } = cover(balance, usages);
  return usages.reduce((sum, { vm, count }, at) => sum + vm.listPrice * count * uncovered[at]!, 0);
}

/**
 * All that this cluster's choices depend on in the others: what they leave, and whether they pay for any VM, and so
 * might use what this one frees. Undefined, as are the rest, where there are no commitments.
 */
export const otherClusters = perFacts((facts): { left: number[]; arePaying: boolean } | undefined => {
  const balance = inForce(facts);
  const usages = facts.commitments?.otherClusters ?? [];
  return balance && { left: cover(balance, usages).balance.left, arePaying: paysBeside(facts, balance) };
});

/** Whether the fleet pays for a VM of a size that another cluster runs. */
function paysBeside(facts: Facts, balance: Balance): boolean {
  const theirs = new Set(facts.commitments?.otherClusters.map(({ vm }) => vm));
  const { uncovered } = cover(balance, fleetUsage(facts));
  return fleetUsage(facts).some(({ vm }, at) => uncovered[at]! > 0 && theirs.has(vm));
}

/** For each claim: the share of its price that is uncovered, were they the cluster's only ones. */
export function uncoveredShares(facts: Facts, claims: NodeClaim[]): number[] {
  const balance = inForce(facts);
  if (!balance) return claims.map(() => 1);
  const machines = [...presentMachines(facts).values()];
  const unclaimed = usagesOf(machines.flatMap(({ vm, claim }) => (claim ? [] : vm)));
  const vms = new Map(machines.map(({ vm, claim }) => [claim, vm]));
  const left = cover(balance, [...facts.commitments!.otherClusters, ...unclaimed]).balance;
  return coverEach(
    left,
    claims.map((claim) => vms.get(claim)),
  ).uncovered;
}

/** What the fleet would leave without these claims' VMs, and with some others. */
export function balanceWithout(facts: Facts, claims: string[], added: Vms = []): Balance | undefined {
  const balance = inForce(facts);
  return balance && cover(balance, changed(fleetUsage(facts), added, vmsNamed(facts, claims))).balance;
}

/** For a pool that is ready. */
export const placeOfPool = (facts: Facts, pool: NodePool): Place => placeOfClass(facts, classOfPool(facts, pool)!);

export function commitmentsWithout(facts: Facts, claims: string[]): PlanCommitments | undefined {
  const balance = balanceWithout(facts, claims);
  return balance && { balance, placeOf: (pool) => placeOfPool(facts, facts.pools.get(pool)!) };
}

/**
 * From 0 to 1: the share of their price that some VMs would add to the invoice of the fleet without these claims.
 * A VM that takes a reservation from another adds what that one then pays.
 */
export function addedShareOf(facts: Facts, vms: Vms, claims: string[]): number {
  const balance = inForce(facts);
  const price = sumOf(vms, (vm) => vm?.listPrice ?? 0);
  if (!balance || price === 0) return 1;
  const invoiceWith = (added: Vms) => invoiceOf(balance, changed(fleetUsage(facts), added, vmsNamed(facts, claims)));
  // Rounded, so that floating-point error never decides between equal prices.
  return Math.max(0, Math.min(1, Number(((invoiceWith(vms) - invoiceWith([])) / price).toFixed(9))));
}
