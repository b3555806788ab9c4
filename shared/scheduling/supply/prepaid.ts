// The offers that reservations and savings plans would pay for.
import { billedVm, type Place } from "../../commitments/billed-vms.ts";
import type { BilledVm, Commitment } from "../../commitments/commitment.ts";
import { coverEach, drawsOn, type Balance } from "../../commitments/cover.ts";
import { sumOf } from "../../util/figures.ts";
import { BoundedMap, cached, memoized, perObject } from "../../util/memo.ts";
import type { Plan, PlanCommitments, PlannedClaim } from "../types.ts";
import { compareOffers, type Offer, type OfferGroup } from "./offers.ts";

/** Some of a group's offers, best first. */
export type OfferRange = Pick<OfferGroup, "offers" | "fronts">;

const MAX_CACHED = 64;
const knownRanges = perObject<Commitment[], (group: OfferGroup) => Map<string, OfferRange>>(() =>
  perObject(() => new Map()),
);

export class Prepaid {
  /** Before the plan's nodes. */
  readonly balance: Balance;
  readonly vmOf: (offer: Offer) => BilledVm | undefined;
  readonly #placeOf: (poolName: string) => Place;

  constructor({ balance, placeOf }: PlanCommitments) {
    this.balance = balance;
    this.#placeOf = memoized(placeOf);
    this.vmOf = memoized(({ type, offering, poolName }) => billedVm(type.size, offering, this.#placeOf(poolName)));
  }

  /** What the offer would take from a commitment, which is named by its place in the balance. */
  drawOf(offer: Offer, commitment: number): number {
    const vm = this.vmOf(offer);
    return vm ? drawsOn(this.balance, vm)[commitment]! : 0;
  }

  /** Says of each offer in turn whether it takes a free unit of a capacity reservation, which ties it to its zone. */
  unitTaker(): (offer: Offer) => boolean {
    const { commitments, left } = this.balance;
    const units = new Map(
      commitments.map((each, at) => [each.kind === "reservation" && each.capacityReservation, left[at]!]),
    );
    return ({ offering: { reservation } }) => {
      const free = (reservation && units.get(reservation.key)) ?? 0;
      if (free >= 1) units.set(reservation!.key, free - 1);
      return free >= 1;
    };
  }

  /** Whichever takes less from the commitment first. */
  compare(a: Offer, b: Offer, commitment: number): number {
    return this.drawOf(a, commitment) - this.drawOf(b, commitment) || compareOffers(a, b);
  }

  coveredIn(group: OfferGroup, commitment: number): OfferRange {
    const { location, scope } = this.#placeOf(group.offers[0]!.poolName);
    return cached(knownRanges(this.balance.commitments)(group), `${commitment} ${location} ${scope}`, () => ({
      offers: group.offers
        .filter((offer) => offer.offering.available && this.drawOf(offer, commitment) > 0)
        .sort((a, b) => this.compare(a, b, commitment)),
      fronts: new BoundedMap(MAX_CACHED),
    }));
  }
}

export const vmOfPlanned = ({ placeOf }: PlanCommitments, { pool, instanceType, offering }: PlannedClaim) =>
  billedVm(instanceType.size, offering, placeOf(pool.metadata.name));

/** For each claim, the part of its price that commitments do not pay for. */
export function uncoveredPrices(commitments: PlanCommitments | undefined, claims: PlannedClaim[]): number[] {
  const vms = commitments ? claims.map((claim) => vmOfPlanned(commitments, claim)) : [];
  const shares = commitments && coverEach(commitments.balance, vms).uncovered;
  return claims.map(({ offering }, at) => offering.price * (shares?.[at] ?? 1));
}

/** Per hour, the nodes' own costs included. */
export const addedPriceOfPlan = (commitments: PlanCommitments | undefined, { claims }: Plan): number =>
  sumOf(uncoveredPrices(commitments, claims), Number) + sumOf(claims, ({ instanceType }) => instanceType.nodeCost);
