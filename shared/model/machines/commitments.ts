// What this cluster's machines take from the commitments, beside those of the other clusters.
import type { Node } from "../../api/core/kubernetes.ts";
import { capacityTypeOf, LABEL, TAINT } from "../../api/names.ts";
import type { NodeClaim } from "../../api/resources/node-claim.ts";
import type { NodeClass } from "../../api/resources/node-class.ts";
import { groupId, machineIdOf, parseResourceId } from "../../api/resource-id.ts";
import type { Size } from "../../catalog/types.ts";
import { billedVm, type Place } from "../../commitments/billed-vms.ts";
import type { BilledVm, Commitment } from "../../commitments/commitment.ts";
import { coverByVm, NOT_COVERED, usagesOf, type PriceShares } from "../../commitments/cover.ts";
import { sumOf } from "../../util/figures.ts";
import { perText } from "../../util/memo.ts";
import { attemptOf, ourClaims } from "../claims.ts";
import { perFacts, type Facts } from "../facts.ts";
import { kindOf, launchTemplateOf } from "../kinds/kinds.ts";
import { VM } from "../kinds/vm.ts";
import { keyOf, type Attempt } from "../ledger/ledger.ts";
import { reservationOf } from "./reservation-groups.ts";
import { sizeIn } from "./sizes.ts";

const groupOf = perText((id) => id.toLowerCase().split("/").slice(0, 5).join("/"));

/** AKS puts its VMs in the node resource group, which is the cluster's default. */
const scopeOf = ({ cluster }: Facts, subscriptionID: string, resourceGroup = cluster.defaults.resourceGroup) =>
  groupId({ subscriptionID, resourceGroup }).toLowerCase();

export function placeOfClass(facts: Facts, nodeClass: NodeClass): Place {
  const { subscriptionID, location } = launchTemplateOf(nodeClass, facts.cluster).region;
  const group = nodeClass.kind === "AzureNodeClass" ? nodeClass.spec.resourceGroup : undefined;
  return { location, scope: scopeOf(facts, subscriptionID, group) };
}

export function vmOfAttempt(facts: Facts, attempt: Attempt): BilledVm | undefined {
  const { machineId, location, size: name, capacityType, pricePerHour } = attempt;
  const scope =
    kindOf(machineId) === VM ? groupOf(machineId) : scopeOf(facts, parseResourceId(machineId)?.subscriptionID ?? "");
  const size = sizeIn(facts, location, name) ?? { name, prices: { "on-demand": pricePerHour } };
  const key = reservationOf(attempt);
  return billedVm(size, { capacityType, reservation: key ? { key } : undefined }, { location, scope });
}

/** For a Node that is no claim's, such as one of AKS's own pools. */
export function vmOfNode(
  { metadata: { labels = {} }, spec }: Node,
  sizeOf: (location: string, name: string) => Size | undefined,
  defaultLocation: string,
): BilledVm | undefined {
  const [id, name] = [machineIdOf(spec?.providerID), labels[LABEL.instanceType]];
  if (!name || labels[TAINT.aksSpot.key] === "spot") return undefined;
  const location = labels[LABEL.region]?.toLowerCase() ?? defaultLocation;
  const size = sizeOf(location, name) ?? { name, prices: {} };
  return billedVm(size, { capacityType: capacityTypeOf(labels) }, { location, scope: id && groupOf(id) });
}

export interface CoveredMachine {
  /** Undefined for spot. */
  vm: BilledVm | undefined;
  claim?: NodeClaim;
}

/** By machine key: the machines of our claims, and those of all other Nodes. */
export const presentMachines = perFacts((facts): Map<string, CoveredMachine> => {
  const machines = new Map<string, CoveredMachine>();
  for (const claim of ourClaims(facts)) {
    const attempt = attemptOf(facts, claim);
    if (attempt) machines.set(keyOf(attempt.machineId), { vm: vmOfAttempt(facts, attempt), claim });
  }
  const sizeOf = (location: string, name: string) => sizeIn(facts, location, name);
  for (const [key, nodes] of facts.nodesByMachine) {
    if (machines.has(key)) continue;
    // The Nodes of an agent pool share its key.
    for (const [at, node] of nodes.entries())
      machines.set(at > 0 ? `${key}#${at}` : key, { vm: vmOfNode(node, sizeOf, facts.cluster.defaults.location) });
  }
  return machines;
});

export interface PresentCover {
  /** Equal VMs of all clusters share alike. */
  sharesOf: (vm: BilledVm | undefined) => PriceShares;
  /** What the whole fleet leaves unused of each commitment in force, in the commitment's own unit. */
  unused: { commitment: Commitment; amount: number }[];
}

/** How commitments pay for `presentMachines` now. Without any, nothing is covered. */
export const presentCover = perFacts((facts): PresentCover => {
  if (!facts.commitments) return { sharesOf: () => NOT_COVERED, unused: [] };
  const own = usagesOf([...presentMachines(facts).values()].map(({ vm }) => vm));
  const { balance, sharesOf } = coverByVm(facts.commitments.balance, [...facts.commitments.otherClusters, ...own]);
  return {
    sharesOf,
    unused: balance.commitments.map((commitment, at) => ({ commitment, amount: balance.left[at]! })),
  };
});

/** The part of the list price of `presentMachines` that commitments pay for. */
export const coveredPerHour = (facts: Facts): number =>
  sumOf([...presentMachines(facts).values()], ({ vm }) =>
    vm ? vm.listPrice * (1 - presentCover(facts).sharesOf(vm).uncovered) : 0,
  );
