import type { Labels, Taint } from "../../api/core/kubernetes.ts";
import { GROUP, LABEL, REGIONAL_ZONE } from "../../api/names.ts";
import type { Requirement } from "../../api/core/requirement.ts";
import type { InstanceType, Offering } from "../../catalog/types.ts";
import { BoundedMap, cached, perObject } from "../../util/memo.ts";
import { compareText } from "../../util/text.ts";
import { allowsValue, labelOf, requirementsFrom, stableKey } from "../matching/requirements.ts";
import type { PlanPool } from "../types.ts";
import { poolLabels } from "./node-template.ts";

/** One size, in one zone, bought one way, by one pool. */
export interface Offer {
  poolName: string;
  type: InstanceType;
  offering: Offering;
  /** Per hour, the node's own cost included. */
  cost: number;
}

/** Offers that differ in nothing that the pods of a plan look at, but for their resources. */
export interface OfferGroup {
  labels: Labels;
  taints: Taint[];
  regional: boolean;
  /** Best first. */
  offers: Offer[];
  /** What `Supply.front` found, by list of resources. */
  fronts: Map<string, Offer[]>;
}

/** All that a pool may launch. It outlives a plan, since making it is most of a small plan's work. */
export interface PoolOffers {
  /** Best first, available or not. */
  offers: Offer[];
  /** The labels that every node of the pool gets. */
  labels: Labels;
  /** The pool's requirements on labels that come with the machine. */
  requirements: Requirement[];
  /** Its requirements on labels that only a claim sets. */
  custom: Requirement[];
  /** By the label keys that were asked for. */
  groups: Map<string, OfferGroup[]>;
}

const MAX_CACHED = 64;
const knownOffers = perObject<InstanceType[], BoundedMap<PoolOffers>>(() => new BoundedMap(MAX_CACHED));

export const poolOffersOf = perObject(({ pool, instanceTypes }: PlanPool): PoolOffers => {
  const { requirements } = pool.spec.template.spec;
  const labels = poolLabels(pool);
  const key = JSON.stringify([labels, requirements]);
  return cached(knownOffers(instanceTypes), key, () => makePoolOffers(labels, requirements, instanceTypes));
});

function makePoolOffers(given: Labels, asked: Requirement[], types: InstanceType[]): PoolOffers {
  const comesWithMachine = ({ key }: Requirement) =>
    isWellKnown(key) || types.some((type) => labelOf(type.labels, key) ?? labelOf(type.offerings[0]?.labels, key));
  const stable = (each: Requirement) => ({ ...each, key: stableKey(each.key) });
  const fromLabels = requirementsFrom(given).map(stable);
  const fromPool = asked.map(stable);
  const labels = Object.fromEntries(
    fromLabels.filter((each) => !comesWithMachine(each)).map(({ key, values }) => [key, values![0]!]),
  );
  const requirements = [...fromPool, ...fromLabels].filter(comesWithMachine);
  const rest = fromPool.filter((each) => !comesWithMachine(each));
  const contradicted = rest.some((each) => Object.hasOwn(labels, each.key) && !allowsValue(each, labels[each.key]));

  const poolName = given[LABEL.nodePool]!;
  const offers: Offer[] = [];
  for (const type of contradicted ? [] : types) {
    // Most requirements are settled once for the size, and the rest for each offering.
    const open = requirements.filter((each) => labelOf(type.labels, each.key) === undefined);
    if (!requirements.every((each) => open.includes(each) || allowsValue(each, type.labels[each.key]))) continue;
    for (const offering of type.offerings) {
      if (!open.every((each) => allowsValue(each, labelOf(offering.labels, each.key)))) continue;
      offers.push({ poolName, type, offering, cost: offering.price + type.nodeCost });
    }
  }
  const custom = rest.filter(({ key }) => !Object.hasOwn(labels, key));
  return { offers: offers.sort(compareOffers), labels, requirements, custom, groups: new BoundedMap(MAX_CACHED) };
}

const WELL_KNOWN = new Set<string>([
  LABEL.zone,
  LABEL.region,
  LABEL.instanceType,
  LABEL.arch,
  LABEL.os,
  LABEL.capacityType,
  "node.kubernetes.io/windows-build",
]);
const isWellKnown = (key: string) => WELL_KNOWN.has(key) || key.startsWith(`${GROUP.azure}/sku-`);

/** Cheapest first; then spot, the larger size, and the pool whose name comes later. */
export function compareOffers(a: Offer, b: Offer): number {
  return (
    a.cost - b.cost ||
    compareText(b.offering.capacityType, a.offering.capacityType) ||
    b.type.size.vcpus - a.type.size.vcpus ||
    b.type.size.memoryMiB - a.type.size.memoryMiB ||
    compareText(b.poolName, a.poolName) ||
    compareText(a.type.name, b.type.name) ||
    compareText(a.offering.zone, b.offering.zone)
  );
}

const offerLabel = ({ type, offering }: Offer, key: string): string | undefined =>
  labelOf(type.labels, key) ?? labelOf(offering.labels, key);

/** Groups a pool's offers by their taints and by their values for the `asked` label keys. */
export function offerGroupsOf({ offers, groups }: PoolOffers, asked: string[]): OfferGroup[] {
  return cached(groups, asked.join(), () => {
    const keys = asked.filter((key) => offers.some((offer) => offerLabel(offer, key) !== undefined));
    const idOf = (offer: Offer) => {
      const { zone, taints } = offer.offering;
      let id = `${zone === REGIONAL_ZONE}${taints.length > 0 ? JSON.stringify(taints) : ""}`;
      for (const key of keys) id += ` ${offerLabel(offer, key) ?? "?"}`;
      return id;
    };
    return [...Map.groupBy(offers, idOf).values()].map((alike) => {
      const first = alike[0]!;
      const { offering } = first;
      const labels = keys
        .map((key) => [key, offerLabel(first, key)!] as const)
        .filter(([, value]) => value !== undefined);
      return {
        labels: Object.fromEntries(labels),
        taints: offering.taints,
        regional: offering.zone === REGIONAL_ZONE,
        offers: alike,
        fronts: new BoundedMap(MAX_CACHED),
      };
    });
  });
}
