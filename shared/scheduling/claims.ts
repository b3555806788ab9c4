// Writes the nodes that a plan buys as claims, with requirements as wide as their pods allow.
import { LABEL } from "../api/names.ts";
import { addResources } from "../api/core/quantity.ts";
import type { Requirement } from "../api/core/requirement.ts";
import { lazy } from "../util/memo.ts";
import { claimedIn } from "./devices/new-node-devices.ts";
import { inclusive, requirementsFrom } from "./matching/requirements.ts";
import type { PlanState } from "./plan-state.ts";
import { allowedFor, fallbacksOf, inEachZone, type Fallback, type FallbackLists } from "./supply/fallbacks.ts";
import { holds } from "./supply/need.ts";
import type { NewNode } from "./supply/new-node.ts";
import type { Offer } from "./supply/offers.ts";
import { valuesOf, type Choice, type Supply } from "./supply/supply.ts";
import type { PlannedClaim } from "./types.ts";

/** Enough to fall back on, and few enough to read. minValues may ask for more. */
const MAX_SIZES = 60;

/** Without `opensZones`, a node that is free to choose keeps out of zones that have none. */
export function claimsFor(nodes: NewNode[], state: PlanState, opensZones: boolean): PlannedClaim[] {
  const supply = state.supply();
  const { limits } = supply;
  const nodesInZone = new Map(state.nodesInZone());
  const nodesBeside = ({ offer }: Choice) => nodesInZone.get(offer.offering.zone) ?? 0;
  const order = (choice: Choice) => nodesBeside(choice) || (opensZones ? 0 : Number.MAX_SAFE_INTEGER);

  // Nodes that are tied to a zone are counted first, and the free ones then go to the emptiest.
  const takesUnit = supply.prepaid?.unitTaker();
  const movable = nodes.map((node) => ({
    node,
    choices: takesUnit?.(node.choice.offer) ? [node.choice] : inEachZone(node, supply),
  }));
  for (const { node, choices } of movable.sort((a, b) => a.choices.length - b.choices.length)) {
    limits.giveBack(node.choice.offer);
    node.choice = choices.sort((a, b) => order(a) - order(b)).find(({ offer }) => limits.affords(offer)) ?? node.choice;
    limits.take(node.choice.offer);
    nodesInZone.set(node.choice.offer.offering.zone, nodesBeside(node.choice) + 1);
  }
  const lists: FallbackLists = new Map();
  return nodes.map((node) => claimFor(node, supply, lists));
}

function claimFor(node: NewNode, supply: Supply, lists: FallbackLists): PlannedClaim {
  const { variant, offer } = node.choice;
  // Most of a small plan's work, and never looked at in most of the plans that a search for a move tries.
  const widest = lazy(() => supply.limits.without(offer, () => requirementsFor(node, supply, lists)));
  return {
    pool: variant.template.pool,
    instanceType: offer.type,
    offering: offer.offering,
    get requirements() {
      return widest().requirements;
    },
    labels: variant.template.customLabels,
    requests: addResources(supply.requestsOf(node.need), variant.overheadOn(offer.type)),
    claimed: claimedIn(node.need, supply.resources),
    pods: node.pods,
    get minValuesRelaxed() {
      return widest().isRelaxed || undefined;
    },
  };
}

/** A minValues of the pool, and the values that the claim's sizes have for its key. */
interface Variety {
  key: string;
  minValues: number;
  seen: Set<string>;
}

const isLacking = ({ seen, minValues }: Variety) => seen.size < minValues;

function requirementsFor(node: NewNode, supply: Supply, lists: FallbackLists) {
  const { variant, offer } = node.choice;
  const { poolOffers, customLabels } = variant.template;
  const allowed = allowedFor(node, supply);
  const variety = poolOffers.requirements.flatMap(({ key, minValues }) =>
    minValues ? [{ key, minValues, seen: new Set(valuesOf(offer.type, key)) }] : [],
  );
  const narrowed = new Map<string, string[]>([
    [LABEL.instanceType, sizeNames(node, fallbacksOf(node, allowed, supply, lists), variety, supply)],
    [LABEL.zone, allowed.zones],
    [LABEL.capacityType, allowed.capacityTypes],
  ]);
  const requirements = [
    ...poolOffers.requirements.filter(({ key }) => !narrowed.has(key)).map(inclusive),
    ...[...narrowed].map(([key, values]) => ({ key, operator: "In" as const, values })),
    ...requirementsFrom(customLabels),
  ];
  return {
    requirements: variety.length > 0 ? requirements.map((each) => withMinValues(each, variety)) : requirements,
    isRelaxed: variety.some(isLacking),
  };
}

/** The first choice, and then the cheapest others that hold the pods. Adds their values to `variety`. */
function sizeNames(
  { choice, need }: NewNode,
  fallbackAt: (position: number) => Fallback | undefined,
  variety: Variety[],
  { limits }: Supply,
): string[] {
  const names = [choice.offer.type.name];
  const isAffordable = (offer: Offer) => limits.affords(offer);
  const addsVariety = (offer: Offer) =>
    variety.some((each) => isLacking(each) && valuesOf(offer.type, each.key).some((value) => !each.seen.has(value)));
  for (let position = 0; names.length < MAX_SIZES || variety.some(isLacking); position++) {
    const fallback = fallbackAt(position);
    if (!fallback) break;
    const offer = fallback.onSale[0]!;
    if (!holds(fallback.room, need) || offer.type === choice.offer.type) continue;
    if (!(names.length < MAX_SIZES && fallback.onSale.some(isAffordable)) && !addsVariety(offer)) continue;
    names.push(offer.type.name);
    for (const { key, seen } of variety) for (const value of valuesOf(offer.type, key)) seen.add(value);
  }
  return names;
}

/** The pool's minValues, or as many values as the claim has left. */
function withMinValues({ key, operator, values }: Requirement, variety: Variety[]): Requirement {
  const wanted = variety.filter((each) => each.key === key);
  const left = Math.min(wanted[0]?.seen.size ?? 0, operator === "In" ? values!.length : Infinity);
  const minValues = Math.min(left, Math.max(0, ...wanted.map((each) => each.minValues)));
  return { key, operator, ...(values && { values }), ...(minValues > 0 && { minValues }) };
}
