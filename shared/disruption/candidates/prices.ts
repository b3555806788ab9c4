import { LABEL } from "../../api/names.ts";
import type { NodeClaim } from "../../api/resources/node-claim.ts";
import type { NodePool } from "../../api/resources/node-pool.ts";
import { UNKNOWN_PRICE } from "../../catalog/offerings.ts";
import type { InstanceType } from "../../catalog/types.ts";
import { billedVm } from "../../commitments/billed-vms.ts";
import type { BilledVm } from "../../commitments/commitment.ts";
import { uncoveredShareOf } from "../../commitments/cover.ts";
import {
  addedShareOf,
  balanceWithout,
  intendedVms,
  otherClusters,
  placeOfPool,
} from "../../lifecycle/pools/commitments.ts";
import { resolvePool } from "../../lifecycle/pools/pool-status.ts";
import { attemptOf, poolOf } from "../../model/claims.ts";
import { perFacts, type Facts } from "../../model/facts.ts";
import type { PlannedClaim } from "../../scheduling/types.ts";
import { sumOf } from "../../util/figures.ts";
import { cached, perObject } from "../../util/memo.ts";

const byName = perObject((types: InstanceType[]) => new Map(types.map((type) => [type.name, type])));

const sizesByPool = perFacts((facts) =>
  perObject((pool: NodePool) => {
    const ready = resolvePool(facts, pool);
    return byName("problem" in ready ? [] : ready.instanceTypes);
  }),
);

export const sizesOf = (facts: Facts, pool: NodePool): Map<string, InstanceType> => sizesByPool(facts)(pool);

export const sizeOf = (claim: NodeClaim): string => claim.metadata.labels?.[LABEL.instanceType] ?? "";

export function typeOf(facts: Facts, claim: NodeClaim): InstanceType | undefined {
  const pool = poolOf(facts, claim);
  return pool && sizesOf(facts, pool).get(attemptOf(facts, claim)?.size ?? "");
}

/** Per hour, today and after overlays, so that old nodes and new are priced alike. 0 when it is unknown. */
export function priceOf(facts: Facts, claim: NodeClaim): number {
  const price = quoteFor(facts, claim) ?? 0;
  return price === UNKNOWN_PRICE ? 0 : price;
}

/** Per hour: what the fleet's invoice would fall by without these claims. */
export function addedPriceOf(facts: Facts, claims: NodeClaim[]): number {
  if (!facts.commitments) return sumOf(claims, (claim) => priceOf(facts, claim));
  const names = claims.map(({ metadata }) => metadata.name);
  const priced = claims.map((claim, at) => ({ price: priceOf(facts, claim), vm: intendedVms(facts).get(names[at]!) }));
  return addedBy(facts, priced, names);
}

/** Per hour: what these nodes would add to it, once those claims have gone. */
export function addedPriceOfNew(facts: Facts, planned: PlannedClaim[], going: string[]): number {
  const priced = planned.map((claim) => ({ price: claim.offering.price, vm: facts.commitments && vmIn(facts, claim) }));
  return addedBy(facts, priced, going);
}

export const vmIn = (facts: Facts, { pool, instanceType, offering }: PlannedClaim): BilledVm | undefined =>
  billedVm(instanceType.size, offering, placeOfPool(facts, pool));

function addedBy(facts: Facts, priced: { price: number; vm: BilledVm | undefined }[], without: string[]): number {
  const share = addedShareOf(
    facts,
    priced.map(({ vm }) => vm),
    without,
  );
  return sumOf(priced, ({ price, vm }) => (vm ? price * share : price));
}

const sharesOfOne = perFacts(() => new Map<BilledVm | undefined, number>());

/** From 0 to 1: the share of its price that this one claim adds. */
export function addedShareOfOne(facts: Facts, { metadata }: NodeClaim): number {
  if (!facts.commitments) return 1;
  const vm = intendedVms(facts).get(metadata.name);
  return cached(sharesOfOne(facts), vm, () => addedShareOf(facts, [vm], [metadata.name]));
}

/**
 * From 0 to 1: the share of this claim's price that other clusters might save with its commitment. They want none while
 * they pay for no VM, or leave as much unused already.
 */
export function wantedShareOf(facts: Facts, { metadata }: NodeClaim): number {
  if (!otherClusters(facts)?.arePaying) return 0;
  return uncoveredShareOf(unusedBalance(facts), intendedVms(facts).get(metadata.name));
}

const unusedBalance = perFacts((facts) => balanceWithout(facts, []));

/** Under an overlay that says so, or since commitments pay for most of it. */
export const isFree = (facts: Facts, claim: NodeClaim): boolean =>
  quoteFor(facts, claim) === 0 || addedShareOfOne(facts, claim) < 0.5;

function quoteFor(facts: Facts, claim: NodeClaim): number | undefined {
  const attempt = attemptOf(facts, claim);
  const offering = typeOf(facts, claim)?.offerings.find(
    ({ zone, capacityType }) => zone === attempt?.zone && capacityType === attempt.capacityType,
  );
  return offering?.price ?? attempt?.pricePerHour;
}
