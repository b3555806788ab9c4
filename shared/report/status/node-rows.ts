import type { Labels, Node, Pod } from "../../api/core/kubernetes.ts";
import { capacityTypeOf, LABEL, TAINT, type CapacityType } from "../../api/names.ts";
import type { NodeClaim } from "../../api/resources/node-claim.ts";
import { parseResources, type Resources } from "../../api/core/quantity.ts";
import type { Size } from "../../catalog/types.ts";
import { attemptOf, isInitialized, leavingNodes, nodeOf, ourClaims, poolNameOf } from "../../model/claims.ts";
import { perFacts, podsOn, type Facts } from "../../model/facts.ts";
import { sizesByName } from "../../model/machines/sizes.ts";
import { isNodeReady } from "../../model/nodes/nodes.ts";
import { isDeleting } from "../../model/objects.ts";
import { claimedGpus } from "../../scheduling/devices/pod-claims.ts";
import { publishedGpus } from "../../scheduling/devices/slices.ts";
import { podRequests } from "../../scheduling/pods/requests.ts";
import { sumOf } from "../../util/figures.ts";
import { perObject } from "../../util/memo.ts";
import { compareText } from "../../util/text.ts";
import { parseTime } from "../../util/time.ts";
import { sumOfPrices } from "../words.ts";
import type { Amounts, NodeRow, Usage } from "./stored.ts";

export const amountsOf = (resources: Resources): Amounts => ({
  cpu: resources.cpu ?? 0,
  memory: resources.memory ?? 0,
  pods: resources.pods ?? 0,
  gpus: (resources["nvidia.com/gpu"] ?? 0) + (resources["amd.com/gpu"] ?? 0),
});

function sum(parts: Amounts[]): Amounts {
  const total = { cpu: 0, memory: 0, pods: 0, gpus: 0 };
  for (const { cpu, memory, pods, gpus } of parts) {
    total.cpu += cpu;
    total.memory += memory;
    total.pods += pods;
    total.gpus += gpus;
  }
  return total;
}

export const requestedBy = perObject((pods: Pod[]): Amounts => sum(pods.map((pod) => amountsOf(podRequests(pod)))));
const allocatableOf = perObject(({ status }: Node | NodeClaim) => amountsOf(parseResources(status?.allocatable)));

/** GPUs count whether pods request them or claim them. */
function roomOn(
  facts: Facts,
  node: Node | undefined,
  offering: Node | NodeClaim,
): Pick<NodeRow, "requested" | "allocatable"> {
  const { devices } = facts;
  const pods = podsOn(facts, node);
  const [requested, allocatable] = [requestedBy(pods), allocatableOf(offering)];
  if (!devices) return { requested, allocatable };
  const claimed = Math.round(sumOf(pods, (pod) => claimedGpus(pod, devices)));
  return {
    requested: { ...requested, gpus: requested.gpus + claimed },
    allocatable: { ...allocatable, gpus: allocatable.gpus || publishedGpus(devices, node?.metadata.name).length },
  };
}

/** A claim that has no Node yet is billed, but offers nothing. */
export function usageOf(rows: NodeRow[]): Usage {
  const joined = rows.filter(({ state }) => state !== "launching");
  return {
    nodes: joined.length,
    pricePerHour: sumOfPrices(rows),
    requested: sum(joined.map(({ requested }) => requested)),
    allocatable: sum(joined.map(({ allocatable }) => allocatable)),
  };
}

export const anyNodeCapacityType = (labels: Labels = {}): CapacityType =>
  labels[TAINT.aksSpot.key] === "spot" ? "spot" : capacityTypeOf(labels);

export const isLinux = (node: Node): boolean => (node.metadata.labels?.[LABEL.os] ?? "linux") === "linux";

/** For a node that someone else made, whose labels are all that there is to go by. */
export function catalogSizeOf(facts: Facts, { metadata: { labels = {} } }: Node): Size | undefined {
  const location = (labels[LABEL.region] ?? facts.cluster.defaults.location).toLowerCase();
  for (const { region, catalog } of facts.regions.values()) {
    if (region.location !== location || catalog.state !== "found") continue;
    const size = sizesByName(catalog.value).get(labels[LABEL.instanceType]?.toLowerCase() ?? "");
    if (size) return size;
  }
  return undefined;
}

function stateOf(node: Node | undefined, claim: NodeClaim | undefined, isLeaving: boolean): NodeRow["state"] {
  if (!node) return "launching";
  if (isLeaving || isDeleting(node)) return "leaving";
  if (claim && !isInitialized(claim)) return "starting";
  if (!isNodeReady(node)) return "notReady";
  return node.spec.unschedulable ? "cordoned" : "ready";
}

function claimRow(facts: Facts, claim: NodeClaim, node: Node | undefined): NodeRow {
  const { size, zone, capacityType, pricePerHour } = attemptOf(facts, claim) ?? {};
  return {
    name: (node ?? claim).metadata.name,
    state: isDeleting(claim) ? "leaving" : stateOf(node, claim, false),
    managed: true,
    claim: claim.metadata.name,
    pool: poolNameOf(claim),
    size,
    zone,
    capacityType,
    pricePerHour,
    createdAtMs: parseTime(claim.metadata.creationTimestamp),
    ...roomOn(facts, node, node?.status?.allocatable ? node : claim),
  };
}

function otherRow(facts: Facts, node: Node, isLeaving: boolean): NodeRow {
  const { name, labels = {}, creationTimestamp } = node.metadata;
  const capacityType = anyNodeCapacityType(labels);
  return {
    name,
    state: stateOf(node, undefined, isLeaving),
    managed: isLeaving,
    pool: labels[LABEL.nodePool],
    size: labels[LABEL.instanceType],
    zone: labels[LABEL.zone],
    capacityType,
    // The catalog has Linux prices only.
    pricePerHour: isLinux(node) ? catalogSizeOf(facts, node)?.prices[capacityType] : undefined,
    createdAtMs: parseTime(creationTimestamp),
    ...roomOn(facts, node, node),
  };
}

/** Every Node, whoever made it, and each claim of ours that has none yet. */
export const nodeRows = perFacts((facts): readonly NodeRow[] => {
  const ours = ourClaims(facts).map((claim) => ({ claim, node: nodeOf(facts, claim) }));
  const claimed = new Set(ours.map(({ node }) => node));
  const leaving = new Set(leavingNodes(facts));
  const others = [...facts.nodes.values()].filter((node) => !claimed.has(node));
  return [
    ...ours.map(({ claim, node }) => claimRow(facts, claim, node)),
    ...others.map((node) => otherRow(facts, node, leaving.has(node))),
  ].sort((a, b) => compareText(a.name, b.name));
});
