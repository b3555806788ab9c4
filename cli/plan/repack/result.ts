import { LABEL } from "../../../shared/api/names.ts";
import { disruptableNode, requestsOn } from "../../../shared/disruption/candidates/disruptable-nodes.ts";
import { priceOf } from "../../../shared/disruption/candidates/prices.ts";
import { coveredPerHour } from "../../../shared/model/machines/commitments.ts";
import type { Facts } from "../../../shared/model/facts.ts";
import { isMovable, podName } from "../../../shared/model/workloads/pods.ts";
import { boughtNodes, keptNodes, repackNotes } from "../../../shared/report/observe/estimate.ts";
import { repack, type Repacking } from "../../../shared/report/observe/repack.ts";
import { counted, someOf } from "../../../shared/report/words.ts";
import { sumOf } from "../../../shared/util/figures.ts";
import { UsageError } from "../../errors.ts";
import type { CatalogRows } from "../../manifests/catalog-files.ts";
import type { Manifests } from "../../manifests/manifests.ts";
import { pricedCatalog } from "../pools.ts";
import { requestNotes } from "../price-notes.ts";
import { rounded, type PlanResult, type PlanSettings } from "../result.ts";
import { factsFrom } from "./facts.ts";

export interface PresentNode {
  name: string;
  nodePool?: string;
  instanceType?: string;
  zone?: string;
  capacityType?: string;
  /** Left out if the catalog has no price for it. */
  pricePerHour?: number;
  stays: boolean;
  /** Of a node that stays. */
  reason?: string;
  /** Of one that would stay however much room the others had. It completes "3 nodes ...". */
  mustStay?: string;
}

/** What `joinery plan --repack -o json` prints. `pricePerHour` is that of the new nodes and those that stay. */
export interface RepackResult extends PlanResult {
  presentPricePerHour: number;
  presentUncoveredPerHour?: number;
  presentNodes: PresentNode[];
  pods: number;
  movedPods: number;
}

const DUMP_COMMAND = "kubectl get all,nodes,pdb,pvc,pv -A -o json";

const workloadsOn = (facts: Facts, name: string) => (facts.podsByNode.get(name) ?? []).filter(isMovable);

function presentNodesOf(repacking: Repacking): PresentNode[] {
  const { present, before } = repacking;
  const kept = new Map(keptNodes(repacking).map((node) => [node.row.name, node]));
  return present.map(({ row: { name, pool, size, zone, capacityType, pricePerHour }, candidate }) => ({
    name,
    nodePool: pool ?? before.nodes.get(name)?.metadata.labels?.[LABEL.agentPool],
    instanceType: size,
    zone,
    capacityType,
    pricePerHour: candidate ? priceOf(before, candidate.claim) : pricePerHour,
    stays: kept.has(name),
    reason: kept.get(name)?.blocker,
    mustStay: kept.get(name)?.fixedAs,
  }));
}

function unpricedNotes(nodes: PresentNode[], location: string): string[] {
  const unpriced = nodes.filter(({ pricePerHour }) => pricePerHour === undefined);
  if (unpriced.length === 0) return [];
  const sizes = someOf([...new Set(unpriced.map(({ instanceType }) => instanceType ?? "no size in its labels"))]);
  return [
    `Both prices leave out ${counted(unpriced.length, "node")} (${sizes}): the catalog has only Linux prices, for its own sizes in ${location}.`,
  ];
}

export function repackManifests(manifests: Manifests, rows: CatalogRows, settings: PlanSettings = {}): RepackResult {
  const startMs = performance.now();
  const notes = [...manifests.notes];
  if (manifests.objects.Node.length === 0) {
    throw new UsageError(`--repack needs a cluster with Nodes, and this has none. A dump comes from: ${DUMP_COMMAND}`);
  }
  const { facts, workloads } = factsFrom(manifests, pricedCatalog(rows, notes), settings, notes);
  if (facts.podsByNode.size === 0 && manifests.fromFiles)
    notes.push(`The input has no Pod on these Nodes, so they all look empty. A whole dump comes from: ${DUMP_COMMAND}`);
  const repacking = repack(facts, workloads);
  const { before, after } = repacking;

  const presentNodes = presentNodesOf(repacking);
  const nodeClaims = boughtNodes(repacking).map(([name, { pool, instanceType, offering }]) => ({
    nodePool: pool.metadata.name,
    instanceType: instanceType.name,
    zone: offering.zone,
    capacityType: offering.capacityType,
    pricePerHour: offering.price,
    requests: requestsOn(disruptableNode(after, name)!),
    allocatable: instanceType.allocatable,
    pods: workloadsOn(after, name).map(podName),
  }));
  const staying = presentNodes.filter(({ stays }) => stays);
  const existingNodes = staying.flatMap(({ name }) => {
    const gained = workloadsOn(after, name).filter(({ spec }) => spec.nodeName !== name);
    return gained.length > 0 ? { name, pods: gained.map(podName) } : [];
  });
  const pods = presentNodes.flatMap(({ name }) => workloadsOn(facts, name));
  const priceOfAll = (nodes: { pricePerHour?: number }[]) => sumOf(nodes, ({ pricePerHour = 0 }) => pricePerHour);
  const [presentPrice, price] = [priceOfAll(presentNodes), priceOfAll([...staying, ...nodeClaims])];
  if (manifests.fromFiles && workloads.budgets.length === 0) {
    notes.push(
      "The input has no PodDisruptionBudget. If the cluster has any, the saving may be too high: add pdb to the dump.",
    );
  }
  notes.push(...unpricedNotes(presentNodes, rows.location), ...requestNotes(pods), ...repackNotes(facts, repacking));
  return {
    region: rows.location,
    presentPricePerHour: rounded(presentPrice),
    pricePerHour: rounded(price),
    ...(facts.commitments && {
      presentUncoveredPerHour: rounded(Math.max(0, presentPrice - coveredPerHour(before))),
      uncoveredPerHour: rounded(Math.max(0, price - coveredPerHour(after))),
    }),
    pods: pods.length,
    movedPods: sumOf([...nodeClaims, ...existingNodes], ({ pods }) => pods.length),
    presentNodes,
    nodeClaims,
    existingNodes,
    unschedulable: [],
    nodeCostPerHour: 0,
    skipped: manifests.skipped,
    notes: [...new Set(notes)],
    solveMs: Number((performance.now() - startMs).toFixed(1)),
  };
}
