import type { Cluster } from "../../shared/api/cluster.ts";
import type { Pod } from "../../shared/api/core/kubernetes.ts";
import type { Resources } from "../../shared/api/core/quantity.ts";
import type { Commitment } from "../../shared/commitments/commitment.ts";
import { coverEach } from "../../shared/commitments/cover.ts";
import type { CompileSelector } from "../../shared/scheduling/devices/types.ts";
import { isVirtual } from "../../shared/model/room/room.ts";
import { plan } from "../../shared/scheduling/plan.ts";
import { idOf } from "../../shared/scheduling/pods/pod-terms.ts";
import { uncoveredPrices, vmOfPlanned } from "../../shared/scheduling/supply/prepaid.ts";
import type { PlanCommitments, PlanInput, PlannedClaim } from "../../shared/scheduling/types.ts";
import { sumOf } from "../../shared/util/figures.ts";
import { lazy } from "../../shared/util/memo.ts";
import type { CatalogRows } from "../manifests/catalog-files.ts";
import type { Manifests } from "../manifests/manifests.ts";
import { agentPoolNotes, preferredVcpusFor } from "./agent-pools.ts";
import { buffersIn, planWithBuffers, type BufferResult } from "./buffers.ts";
import { planCommitments } from "./commitments.ts";
import { devicesFrom } from "./devices.ts";
import { clusterFrom } from "./pods.ts";
import { poolsFrom } from "./pools.ts";
import { requestsIn, withoutConsumers, withRequests, type RequestResult } from "./requests.ts";
import { priceOfNodes, requestNotes, spotNotes } from "./price-notes.ts";

/** What `joinery plan -o json` prints. Fields may be added, but never renamed or removed. */
export interface PlanResult {
  region: string;
  nodeClaims: {
    nodePool: string;
    instanceType: string;
    zone: string;
    capacityType: string;
    pricePerHour: number;
    uncoveredPerHour?: number;
    requests: Resources;
    /** Only where its pods have ResourceClaims. */
    claimed?: PlannedClaim["claimed"];
    allocatable: Resources;
    pods: string[];
    /** The virtual pods of buffers and ProvisioningRequests. `requests` includes them. */
    room?: string[];
  }[];
  existingNodes: { name: string; pods: string[]; room?: string[] }[];
  buffers?: BufferResult[];
  provisioningRequests?: RequestResult[];
  unschedulable: { pod: string; reason: string }[];
  pricePerHour: number;
  /** Of the Nodes in the input, if any has a price. */
  presentPricePerHour?: number;
  /** With commitments: the part of that price which they do not pay for, and what the plan leaves of each. */
  uncoveredPerHour?: number;
  commitments?: { name: string; kind: Commitment["kind"]; quantity: number; used: number; unused: number }[];
  nodeCostPerHour: number;
  skipped: Record<string, number>;
  notes: string[];
  solveMs: number;
}

export type PlanSettings = Pick<PlanInput, "preferencePolicy" | "minValuesPolicy" | "defaultSpread"> & {
  nodeCost?: number;
  aksNodes?: Cluster["aksNodes"];
  /** Needed where the manifests have ResourceClaims or their templates. */
  compileSelector?: CompileSelector;
  commitments?: Commitment[];
};

export const rounded = (value: number) => Number(value.toFixed(6));

function usesOf(commitments: PlanCommitments, claims: PlannedClaim[]): PlanResult["commitments"] {
  const { balance } = commitments;
  const { left } = coverEach(
    balance,
    claims.map((claim) => vmOfPlanned(commitments, claim)),
  ).balance;
  return balance.commitments.map(({ name, kind, quantity }, at) => ({
    name,
    kind,
    quantity,
    used: rounded(balance.left[at]! - left[at]!),
    unused: rounded(left[at]!),
  }));
}

const namesOf = (pods: Pod[]) =>
  pods.some(isVirtual)
    ? { pods: pods.filter((pod) => !isVirtual(pod)).map(idOf), room: pods.filter(isVirtual).map(idOf) }
    : { pods: pods.map(idOf) };

/** Everything between parsed input and the finished plan, all of which `solveMs` covers. */
export function planManifests(
  manifests: Manifests,
  rows: CatalogRows,
  { nodeCost = 0, aksNodes, compileSelector, commitments: given, ...policies }: PlanSettings = {},
): PlanResult {
  const startMs = performance.now();
  const notes = [...manifests.notes];
  const { objects, images } = manifests;
  const cluster = clusterFrom(objects, notes);
  const [sources, asked] = [buffersIn(objects), requestsIn(objects)];
  cluster.pods = withoutConsumers(cluster.pods, asked);
  cluster.devices = devicesFrom(
    objects,
    cluster.pods.concat(...[...sources, ...asked].map(({ pods }) => pods)),
    compileSelector,
    notes,
  );
  const preferredVcpus = aksNodes === "machines" ? undefined : lazy(() => preferredVcpusFor(objects, cluster));
  const { catalog, ...pools } = poolsFrom(objects, rows, nodeCost, notes, { aksNodes, images, preferredVcpus });
  const commitments =
    given && planCommitments(given, { objects, pools: pools.pools, catalog, nowMs: Date.now() }, notes);
  const input = { ...policies, commitments, ...pools, ...cluster };
  const first = asked.length > 0 ? withRequests(input, plan(input), asked) : undefined;
  const { planned, buffers } = planWithBuffers(input, sources, first?.planned);
  const { claims, placements, unschedulable, leftOut = [] } = planned;
  notes.push(...leftOut.map(({ reason }) => reason));
  if (aksNodes !== "machines") notes.push(...agentPoolNotes(claims, objects));
  const present = priceOfNodes(objects.Node, catalog);
  notes.push(...requestNotes(cluster.pods), ...spotNotes(claims, pools.pools));
  if (cluster.nodes.some(({ pods }) => pods.length > 0))
    notes.push(
      "Pods that run already stay where they are. Add --repack to see what Joinery would save on their nodes.",
    );
  const uncovered = commitments && uncoveredPrices(commitments, claims);
  return {
    region: rows.location,
    nodeClaims: claims.map(({ pool, instanceType, offering, requests, claimed, pods }, at) => ({
      nodePool: pool.metadata.name,
      instanceType: instanceType.name,
      zone: offering.zone,
      capacityType: offering.capacityType,
      pricePerHour: offering.price,
      uncoveredPerHour: uncovered && rounded(uncovered[at]!),
      requests,
      claimed,
      allocatable: instanceType.allocatable,
      ...namesOf(pods),
    })),
    existingNodes: placements.map(({ node, pods }) => ({ name: node, ...namesOf(pods) })),
    ...(buffers.length > 0 && { buffers }),
    ...(first && { provisioningRequests: first.results }),
    unschedulable: unschedulable.map(({ pod, reason }) => ({ pod: idOf(pod), reason })),
    pricePerHour: rounded(sumOf(claims, ({ offering }) => offering.price)),
    presentPricePerHour: present && rounded(present),
    uncoveredPerHour: uncovered && rounded(sumOf(uncovered, Number)),
    commitments: commitments && usesOf(commitments, claims),
    nodeCostPerHour: rounded(claims.length * nodeCost),
    skipped: manifests.skipped,
    notes: [...new Set(notes)],
    solveMs: Number((performance.now() - startMs).toFixed(1)),
  };
}
