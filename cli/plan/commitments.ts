// Commitments for manifests, which may not say in which subscription their nodes would be.
import type { NodePool } from "../../shared/api/resources/node-pool.ts";
import type { Catalog } from "../../shared/catalog/types.ts";
import { billedVm, type Place } from "../../shared/commitments/billed-vms.ts";
import { drawOf, whyNotInForce, type Commitment } from "../../shared/commitments/commitment.ts";
import { balanceAt, coverEach } from "../../shared/commitments/cover.ts";
import { vmOfNode } from "../../shared/model/machines/commitments.ts";
import { poolOffersOf } from "../../shared/scheduling/supply/offers.ts";
import type { PlanCommitments, PlanPool } from "../../shared/scheduling/types.ts";
import { classNamed, type Objects } from "../manifests/manifests.ts";

export function placeOfPool({ spec }: NodePool, objects: Objects, location: string): Place {
  const found = classNamed(objects, spec.template.spec.nodeClassRef);
  const { subscriptionID, resourceGroup } = found?.kind === "AzureNodeClass" ? found.spec : {};
  const group = resourceGroup ? `/resourceGroups/${resourceGroup}` : "";
  return { location, scope: subscriptionID && `/subscriptions/${subscriptionID}${group}`.toLowerCase() };
}

interface Setting {
  objects: Objects;
  pools: PlanPool[];
  catalog: Catalog;
  nowMs: number;
}

/** Those that could pay for a node of these pools. `notes` learns why any other cannot. */
export function usableCommitments(all: Commitment[], setting: Setting, notes: string[]): Commitment[] {
  const { objects, pools, catalog, nowMs } = setting;
  const { location } = catalog;
  const allowed = pools.flatMap((planPool) => {
    const place = placeOfPool(planPool.pool, objects, location);
    const onDemand = poolOffersOf(planPool).offers.filter(({ offering }) => offering.capacityType !== "spot");
    return [...new Set(onDemand.map(({ type }) => type.size))].map((size) =>
      billedVm(size, { capacityType: "on-demand" }, place)!,
    );
  });

  function whyUseless(commitment: Commitment): string | undefined {
    if (allowed.some((vm) => drawOf(commitment, vm) > 0)) return undefined;
    if (allowed.some((vm) => drawOf({ ...commitment, scopes: undefined }, vm) > 0)) return "No class is in its scope";
    if (commitment.kind === "savingsPlan")
      return allowed.length > 0 ? "The price list has no rates for it. Give it a discount" : "No pool allows on-demand";
    if (commitment.location !== location) return `It is for ${commitment.location}, and the catalog for ${location}`;
    return catalog.sizes.some(({ name }) => name.toLowerCase() === commitment.size.toLowerCase())
      ? `No pool allows ${commitment.size} on demand`
      : `The catalog has no size ${commitment.size}`;
  }

  return all.filter((commitment) => {
    const why = whyNotInForce(commitment, nowMs) ?? whyUseless(commitment);
    if (why) notes.push(`Commitment ${commitment.name} is not used. ${why}.`);
    else if (commitment.scopes && allowed.some(({ scope }) => !scope))
      notes.push(`A class that names no subscriptionID is taken to be in the scope of commitment ${commitment.name}.`);
    return !why;
  });
}

/** The Nodes of the manifests are paid for first. */
export function planCommitments(all: Commitment[], setting: Setting, notes: string[]): PlanCommitments {
  const { objects, pools, catalog, nowMs } = setting;
  usableCommitments(all, setting, notes);
  const sizes = new Map(catalog.sizes.map((size) => [size.name.toLowerCase(), size]));
  const running = objects.Node.map((node) =>
    vmOfNode(node, (_, name) => sizes.get(name.toLowerCase()), catalog.location),
  );
  const places = new Map(pools.map(({ pool }) => [pool.metadata.name, placeOfPool(pool, objects, catalog.location)]));
  return { balance: coverEach(balanceAt(all, nowMs), running).balance, placeOf: (name) => places.get(name)! };
}
