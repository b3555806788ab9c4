import type { Cluster } from "../../shared/api/cluster.ts";
import type { Resources } from "../../shared/api/quantity.ts";
import type { CompileSelector } from "../../shared/scheduling/devices/types.ts";
import { plan } from "../../shared/scheduling/plan.ts";
import { idOf } from "../../shared/scheduling/pods/pod-terms.ts";
import type { PlanInput, PlannedClaim } from "../../shared/scheduling/types.ts";
import { lazy } from "../../shared/util/memo.ts";
import type { CatalogRows } from "../manifests/catalog-files.ts";
import type { Manifests } from "../manifests/manifests.ts";
import { agentPoolNotes, preferredVcpusFor } from "./agent-pools.ts";
import { devicesFrom } from "./devices.ts";
import { clusterFrom } from "./pods.ts";
import { poolsFrom } from "./pools.ts";

/** What `joinery plan -o json` prints. Fields may be added, but never renamed or removed. */
export interface PlanResult {
  region: string;
  nodeClaims: {
    nodePool: string;
    instanceType: string;
    zone: string;
    capacityType: string;
    pricePerHour: number;
    requests: Resources;
    /** Only where its pods have ResourceClaims. */
    claimed?: PlannedClaim["claimed"];
    allocatable: Resources;
    pods: string[];
  }[];
  existingNodes: { name: string; pods: string[] }[];
  unschedulable: { pod: string; reason: string }[];
  pricePerHour: number;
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
};

const rounded = (value: number) => Number(value.toFixed(6));

/** Everything between parsed input and the finished plan, all of which `solveMs` covers. */
export function planManifests(
  manifests: Manifests,
  rows: CatalogRows,
  { nodeCost = 0, aksNodes, compileSelector, ...policies }: PlanSettings = {},
): PlanResult {
  const startMs = performance.now();
  const notes = [...manifests.notes];
  const { objects, images } = manifests;
  const cluster = clusterFrom(objects, notes);
  cluster.devices = devicesFrom(objects, cluster.pods, compileSelector, notes);
  const preferredVcpus = aksNodes === "machines" ? undefined : lazy(() => preferredVcpusFor(objects, cluster));
  const pools = poolsFrom(objects, rows, nodeCost, notes, { aksNodes, images, preferredVcpus });
  const { claims, placements, unschedulable, leftOut = [] } = plan({ ...policies, ...pools, ...cluster });
  notes.push(...leftOut.map(({ reason }) => reason));
  if (aksNodes !== "machines") notes.push(...agentPoolNotes(claims, objects));
  return {
    region: rows.location,
    nodeClaims: claims.map(({ pool, instanceType, offering, requests, claimed, pods }) => ({
      nodePool: pool.metadata.name,
      instanceType: instanceType.name,
      zone: offering.zone,
      capacityType: offering.capacityType,
      pricePerHour: offering.price,
      requests,
      claimed,
      allocatable: instanceType.allocatable,
      pods: pods.map(idOf),
    })),
    existingNodes: placements.map(({ node, pods }) => ({ name: node, pods: pods.map(idOf) })),
    unschedulable: unschedulable.map(({ pod, reason }) => ({ pod: idOf(pod), reason })),
    pricePerHour: rounded(claims.reduce((sum, claim) => sum + claim.offering.price, 0)),
    nodeCostPerHour: rounded(claims.length * nodeCost),
    skipped: manifests.skipped,
    notes: [...new Set(notes)],
    solveMs: Number((performance.now() - startMs).toFixed(1)),
  };
}
