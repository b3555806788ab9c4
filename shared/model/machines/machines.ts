import type { CapacityType } from "../../api/names.ts";
import type { Unknown } from "../../api/read.ts";
import { resourceTypeOf } from "../../api/resource-id.ts";
import type { Size } from "../../catalog/types.ts";

export type Tags = Record<string, string>;

/** Names that say whose a resource is. Azure ignores their case and allows no slash in them. */
export const TAG = {
  installation: "joinery_installation",
  cluster: "joinery_cluster",
  clusterUid: "joinery_cluster-uid",
  claim: "joinery_claim",
  claimUid: "joinery_claim-uid",
  attempt: "joinery_attempt",
  nodePool: "karpenter.sh_nodepool",
} as const;

/**
 * AKS copies a machine's tags to its VM and disk, which are AKS's to delete. This one tells them apart: the machine's
 * adapter writes it, and hides it from reads of the machine itself.
 */
export const AKS_VM_TAG = "joinery_managed-by-aks";

export const tagNamed = (tags: Tags, name: string): string | undefined =>
  Object.entries(tags).find(([each]) => each.toLowerCase() === name)?.[1];

/** On one resource, ours included. */
export const MOST_TAGS = 50;

/** Azure's own words. `message` includes the details' messages; `code` is the most specific one. */
export interface AzureError {
  code: string;
  message: string;
  status?: number;
}

/** `unknown` may have happened. `throttled` and `refused` did not. A call that `isQueued` only waits its turn. */
export type WriteResult =
  | { state: "accepted" }
  | { state: "refused"; error: AzureError }
  | { state: "throttled"; reason: string; retryAtMs: number; isQueued?: boolean }
  | Unknown;

/** A machine of any kind, as a direct read shows it. */
export interface Machine {
  id: string;
  tags: Tags;
  /** `stopped` covers deallocated. `failed` describes only the last operation, so the machine may yet boot. */
  state: "creating" | "running" | "stopped" | "failed" | "deleting";
  failure?: AzureError;
  /** An agent pool or an AKS machine outlives its evicted VM, and costs nothing then. It may count as failed. */
  hasLostVm?: boolean;
  /** AKS is upgrading it in place. */
  isUpgrading?: boolean;
  createdAtMs?: number;
  /** An agent pool or an AKS machine has none until its VM exists. */
  providerID?: string;
  location: string;
  size: string;
  /** As the Node's label: `westus2-1`, or `0`. */
  zone: string;
  capacityType: CapacityType;
  /** A VM's NICs and OS disk. Its data disks belong to the pods. */
  partIds?: string[];
  /** What an agent pool labels its nodes with. */
  nodeLabels?: Record<string, string>;
}

/** A VM's parts, which can outlive it. */
export const PART_TYPES = ["microsoft.network/networkinterfaces", "microsoft.compute/disks"];

export interface NicOrDisk {
  id: string;
  tags: Tags;
  attached: boolean;
}

/** A row of a listing, which may be hours out of date. */
export interface ListedResource {
  id: string;
  kind: "machine" | "part";
  tags: Tags;
  /** A VM that is stopped or deallocated, or a part that is attached to nothing. */
  idle: boolean;
  createdAtMs?: number;
  /** Why AKS says that this machine should be made anew. */
  driftReason?: string;
}

/** Some of a listing. With no cursor, it is the last part. */
export interface ListedPart {
  rows: ListedResource[];
  cursor?: string;
}

/** Where to go on from, and how many pages to read at most. A kind whose listings are short ignores both. */
export interface PartToList {
  cursor?: string;
  pages?: number;
}

/** What to create. Each kind of machine adds its own fields. */
export interface MachineSpec {
  /** The name of its `MachineKind`. */
  kind: string;
  id: string;
  location: string;
  size: Size;
  zone: string;
  capacityType: CapacityType;
  reservationGroupID?: string;
  tags: Tags;
}

/** vCPUs by lower-case bucket: a family, `cores` or `lowprioritycores`. */
export type Quota = Record<string, { used: number; limit: number }>;

/** What users call the buckets that span every family. */
export const QUOTA_TOTALS = [
  ["cores", "regional"],
  ["lowprioritycores", "spot"],
] as const;

export const isPartId = (id: string): boolean => PART_TYPES.includes(resourceTypeOf(id));
