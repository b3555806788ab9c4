import type { NodePool } from "../../api/resources/node-pool.ts";
import { parseQuantity, type Resources } from "../../api/core/quantity.ts";
import { cached, memoized } from "../../util/memo.ts";
import type { Limit } from "../types.ts";
import type { Offer } from "./offers.ts";

/** A pool's `spec.limits`, less the capacity (and the number of `nodes`) that it already has. */
export function poolLimits(pool: NodePool, used: Resources): Limit[] {
  const { name } = pool.metadata;
  return Object.entries(pool.spec.limits ?? {}).map(([resource, text]) => ({
    description: `pool ${name}'s limit of ${text} ${resource}`,
    remaining: parseQuantity(resource, text) - (used[resource] ?? 0),
    charge: (poolName, type) => (poolName !== name ? 0 : resource === "nodes" ? 1 : (type.capacity[resource] ?? 0)),
  }));
}

/** What one node takes from one limit, which is named by its place in the list. */
export interface Charge {
  limit: number;
  amount: number;
}

export const covers = (remaining: number[], charges: Charge[], copies = 1): boolean =>
  charges.every(({ limit, amount }) => amount * copies <= remaining[limit]!);

/** A negative number of copies gives back. */
export function spend(remaining: number[], charges: Charge[], copies = 1): void {
  for (const { limit, amount } of charges) remaining[limit]! -= amount * copies;
}

/** What is left of the limits as a plan grows. */
export class RemainingLimits {
  readonly remaining: number[];
  readonly #limits: Limit[];
  /** Holds until something is taken or given back. */
  #affordable = new Map<Offer[], Offer[]>();
  readonly chargesOf = memoized(({ poolName, type, offering }: Offer): Charge[] =>
    this.#limits
      .map((each, limit) => ({ limit, amount: each.charge(poolName, type, offering) }))
      .filter(({ amount }) => amount > 0),
  );

  constructor(limits: Limit[]) {
    this.#limits = limits;
    this.remaining = limits.map((limit) => limit.remaining);
  }

  affords(offer: Offer, copies = 1): boolean {
    return this.#limits.length === 0 || covers(this.remaining, this.chargesOf(offer), copies);
  }

  /** Those of the offers that are on sale, and that the limits leave room for. */
  affordable(offers: Offer[]): Offer[] {
    return cached(this.#affordable, offers, () =>
      offers.filter((each) => each.offering.available && this.affords(each)),
    );
  }

  exceededBy(offer: Offer): Limit[] {
    const exceeded = this.chargesOf(offer).filter((charge) => !covers(this.remaining, [charge]));
    return exceeded.map(({ limit }) => this.#limits[limit]!);
  }

  take(offer: Offer): void {
    this.#spend(offer, 1);
  }

  /** Looks at the limits as they would be if a node that is already charged were given up. */
  without<T>(offer: Offer, look: () => T): T {
    const affordable = this.#affordable;
    this.giveBack(offer);
    const result = look();
    this.take(offer);
    this.#affordable = affordable;
    return result;
  }

  giveBack(offer: Offer): void {
    this.#spend(offer, -1);
  }

  #spend(offer: Offer, copies: number): void {
    const charges = this.chargesOf(offer);
    spend(this.remaining, charges, copies);
    if (charges.length > 0) this.#affordable = new Map();
  }
}
