import { cached } from "../../util/memo.ts";
import type { Charge } from "../supply/limits.ts";
import { holds, PODS, type Need } from "../supply/need.ts";
import type { Demand } from "../supply/new-node.ts";
import { compareOffers, type Offer } from "../supply/offers.ts";
import type { Supply } from "../supply/supply.ts";
import type { NodeVariant } from "../supply/variants.ts";
import { needOf, NODE_PENALTY, type BinType, type Contents } from "./problem.ts";

/**
 * The sizes of one rank that are worth trying: those that no other beats on price, room, pods and limits at once.
 * Given a commitment, the same among the sizes that it covers, with what they take from it as their price.
 */
export function sizesFor(items: Demand[], all: Contents, rank: number, supply: Supply, commitment?: number): BinType[] {
  const isListed = commitment === undefined;
  const byOffer = ({ choice: a }: BinType, { choice: b }: BinType) =>
    isListed ? compareOffers(a.offer, b.offer) : supply.prepaid!.compare(a.offer, b.offer, commitment);
  const total = needOf(items, all);
  const variantSets = [...new Set(items.map(({ variants }) => variants))];
  const variants = supply.variants.all.filter(
    (variant) => variant.rank === rank && variantSets.some(({ members }) => members.has(variant)),
  );
  // Pools with minValues can hold less than their room, so their sizes are compared only with each other.
  const kindOf = (variant: NodeVariant) =>
    variantSets.map(({ members }) => Number(members.has(variant))).join("") +
    (supply.hasMinValues(variant) ? variant.template.pool.metadata.name : "");

  // A limit matters only if it could run out: were the plan made of this size alone, with room to spare.
  const apart = items.some(({ hostRules }) => hostRules.length > 0) || variantSets.length > 1;
  const copiesOf = (room: Need) =>
    apart
      ? total[PODS]!
      : Math.min(
          total[PODS]!,
          2 * Math.ceil(Math.max(...total.map((amount, index) => (room[index] ? amount / room[index] : 0)))),
        );

  const sizes = [...Map.groupBy(variants, kindOf).values()].flatMap((alike) => {
    const takes = Uint8Array.from(items, (item) => Number(item.variants.members.has(alike[0]!)));
    const isPlentiful = ({ choice, room }: BinType) => supply.limits.affords(choice.offer, copiesOf(room));
    const sizeOf = (variant: NodeVariant, offer: Offer): BinType => ({
      index: 0,
      choice: { variant, offer },
      cost: offer.cost + NODE_PENALTY,
      room: supply.room(variant, offer),
      takes,
      charges: supply.limits.chargesOf(offer),
      keepsMinValues: supply.hasMinValues(variant) ? minValuesCheck(variant, items, supply) : undefined,
    });
    const candidates = alike.flatMap((variant) => {
      const range = isListed ? variant.offerGroup : supply.prepaid!.coveredIn(variant.offerGroup, commitment);
      const front = supply.front(range).map((offer) => sizeOf(variant, offer));
      if (front.every(isPlentiful)) return front;
      return supply.limits.affordable(range.offers).map((offer) => sizeOf(variant, offer));
    });
    return undominated(candidates.sort(byOffer), total, isPlentiful);
  });
  return sizes.sort(byOffer).map((size, index) => ({ ...size, index }));
}

function undominated(sorted: BinType[], total: Need, isPlentiful: (size: BinType) => boolean): BinType[] {
  const kept: BinType[] = [];
  const plentiful = new Map<BinType, boolean>();
  for (const size of sorted) {
    // Room beyond what all the pods need together is worth nothing.
    const useful = size.room.map((amount, index) => Math.min(amount, total[index]!));
    const beats = (other: BinType) =>
      holds(other.room, useful) &&
      (cached(plentiful, other, () => isPlentiful(other)) || chargesNoMore(other.charges, size.charges));
    if (!kept.some(beats)) kept.push(size);
  }
  return kept;
}

const chargesNoMore = (a: Charge[], b: Charge[]) =>
  a.every(({ limit, amount }) => b.some((other) => other.limit === limit && other.amount >= amount));

function minValuesCheck(variant: NodeVariant, items: Demand[], supply: Supply) {
  return (contents: Contents) => {
    const variants = contents.map(({ item }) => items[item]!.variants).reduce((a, b) => supply.variants.shared(a, b));
    return supply.keepsMinValues(variant, variants, needOf(items, contents));
  };
}
