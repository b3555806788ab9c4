import type { Resources } from "../../api/core/quantity.ts";
import type { Requirement } from "../../api/core/requirement.ts";
import type { InstanceType } from "../../catalog/types.ts";
import { cached, memoized } from "../../util/memo.ts";
import { isDeviceResource } from "../devices/new-node-devices.ts";
import { labelOf } from "../matching/requirements.ts";
import type { PlanInput } from "../types.ts";
import { isAttachResource } from "./attach-limits.ts";
import type { NodeContext } from "./existing-node.ts";
import { RemainingLimits } from "./limits.ts";
import { holds, largest, type Need } from "./need.ts";
import { compareOffers, type Offer } from "./offers.ts";
import { Prepaid, type OfferRange } from "./prepaid.ts";
import type { NodeVariant, NodeVariants, PoolTemplate, VariantSet } from "./variants.ts";

export interface Choice {
  variant: NodeVariant;
  offer: Offer;
}

/** Answers "what can be bought that holds this much?", within the limits and each pool's minValues. */
export class Supply {
  readonly resources: string[];
  readonly variants: NodeVariants;
  readonly limits: RemainingLimits;
  readonly allocatableOf: (type: InstanceType) => Resources;
  /** Only while anything is left of a commitment. */
  readonly prepaid: Prepaid | undefined;
  /** The Pareto front: the offers that no cheaper one matches in every resource. */
  readonly front: (range: OfferRange) => Offer[];
  readonly largestRooms = memoized((variant: NodeVariant) =>
    largest(this.#roomsOf(variant, variant.offerGroup.offers)),
  );
  readonly #strictMinValues: boolean;

  constructor(input: PlanInput, { resources, attachLimits, newDevices }: NodeContext, variants: NodeVariants) {
    this.resources = resources;
    this.variants = variants;
    this.limits = new RemainingLimits(input.limits);
    this.#strictMinValues = input.minValuesPolicy !== "BestEffort";
    const attaches = resources.some(isAttachResource);
    this.allocatableOf =
      attaches || newDevices
        ? memoized((type) => ({ ...attachLimits.roomOf(type, resources), ...newDevices?.roomOf(type) }))
        : (type) => type.allocatable;
    const id = resources.join() + (attaches ? attachLimits.id() : "") + (newDevices?.id ?? "");
    this.front = memoized(({ offers, fronts }) =>
      cached(fronts, id, () => paretoFront(offers, resources, this.allocatableOf)),
    );
    this.prepaid = input.commitments?.balance.left.some(Boolean) ? new Prepaid(input.commitments) : undefined;
  }

  /** What is left for pods on an empty node. */
  room(variant: NodeVariant, { type }: Offer): Need {
    const allocatable = this.allocatableOf(type);
    const overhead = variant.overheadOn(type);
    return this.resources.map((name) => Math.max(0, (allocatable[name] ?? 0) - (overhead[name] ?? 0)));
  }

  fits(variant: NodeVariant, { type }: Offer, need: Need): boolean {
    const allocatable = this.allocatableOf(type);
    const overhead = variant.overheadOn(type);
    for (let index = 0; index < need.length; index++) {
      const name = this.resources[index]!;
      if (need[index]! > 0 && need[index]! + (overhead[name] ?? 0) > (allocatable[name] ?? 0)) return false;
    }
    return true;
  }

  /** The cheapest node of the highest rank that has one. */
  best(variants: VariantSet, need: Need): Choice | undefined {
    let best: Choice | undefined;
    const varied = new Map<PoolTemplate, boolean>();
    for (const variant of variants.list) {
      if (best && variant.rank < best.variant.rank) continue;
      const offer = this.#cheapestAt(variant, need);
      if (!offer || (best && variant.rank === best.variant.rank && compareOffers(offer, best.offer) >= 0)) continue;
      if (cached(varied, variant.template, () => this.keepsMinValues(variant, variants, need)))
        best = { variant, offer };
    }
    return best;
  }

  #cheapestAt(variant: NodeVariant, need: Need): Offer | undefined {
    const cheapest = this.front(variant.offerGroup).find((offer) => this.fits(variant, offer, need));
    if (!cheapest || this.limits.affords(cheapest)) return cheapest;
    return this.limits.affordable(variant.offerGroup.offers).find((offer) => this.fits(variant, offer, need));
  }

  /** Whether some size of the variant has room for this much, on sale or not. */
  couldHold(variant: NodeVariant, need: Need): boolean {
    return this.largestRooms(variant).some((room) => holds(room, need));
  }

  /** The largest rooms among all that can still be bought of these variants. */
  affordableRooms(variants: NodeVariant[]): Need[] {
    return largest(variants.flatMap((each) => this.#roomsOf(each, this.limits.affordable(each.offerGroup.offers))));
  }

  #roomsOf(variant: NodeVariant, offers: Offer[]): Need[] {
    const byShape = new Map(offers.map((offer) => [this.allocatableOf(offer.type), offer]));
    return [...byShape.values()].map((offer) => this.room(variant, offer));
  }

  hasMinValues({ template }: NodeVariant): boolean {
    return this.#strictMinValues && template.poolOffers.requirements.some(({ minValues }) => minValues);
  }

  keepsMinValues(variant: NodeVariant, variants: VariantSet, need: Need): boolean {
    return !this.hasMinValues(variant) || !this.unmetMinValues(variant, variants, need);
  }

  /** A requirement of the variant's pool for which too few values are left among the sizes that hold `need`. */
  unmetMinValues({ template, rank }: NodeVariant, variants: VariantSet, need: Need): Requirement | undefined {
    const siblings = variants.list.filter((variant) => variant.template === template && variant.rank === rank);
    return template.poolOffers.requirements.find(({ key, minValues }) => {
      if (!minValues) return false;
      const values = new Set<string>();
      for (const variant of siblings) {
        for (const offer of variant.offerGroup.offers) {
          if (!offer.offering.available || !this.fits(variant, offer, need)) continue;
          for (const value of valuesOf(offer.type, key)) values.add(value);
          if (values.size >= minValues) return false;
        }
      }
      return true;
    });
  }

  /** Without volumes and claimed devices, which no Node lists among its resources. */
  requestsOf(need: Need): Resources {
    return Object.fromEntries(
      this.resources
        .map((name, index) => [name, need[index]!] as const)
        .filter(([name, amount]) => amount > 0 && !isAttachResource(name) && !isDeviceResource(name)),
    );
  }
}

function paretoFront(offers: Offer[], resources: string[], allocatableOf: Supply["allocatableOf"]): Offer[] {
  const front: Offer[] = [];
  const seen = new Set<object>();
  for (const offer of offers) {
    const allocatable = allocatableOf(offer.type);
    if (!offer.offering.available || seen.has(allocatable)) continue;
    seen.add(allocatable);
    const matched = ({ type }: Offer) =>
      resources.every((name) => (allocatableOf(type)[name] ?? 0) >= (allocatable[name] ?? 0));
    if (!front.some(matched)) front.push(offer);
  }
  return front;
}

/** minValues counts over sizes, so a size brings all its zones, even to a pod that is tied to one. */
export function valuesOf(type: InstanceType, key: string): string[] {
  const own = labelOf(type.labels, key);
  return own === undefined ? type.offerings.flatMap(({ labels }) => labelOf(labels, key) ?? []) : [own];
}
