import type { Taint } from "../api/core/kubernetes.ts";
import type { CapacityType } from "../api/names.ts";
import type { Resources } from "../api/core/quantity.ts";

/** How long a savings plan runs. */
export const PLAN_TERMS = ["P1Y", "P3Y"] as const;
export type PlanTerm = (typeof PLAN_TERMS)[number];

/** A VM size as one subscription sees it in one region. Plain data, stored in Blob. */
export interface Size {
  name: string;
  /** The quota bucket, such as `standardDASv5Family`. */
  family: string;
  vcpus: number;
  memoryMiB: number;
  gpus: number;
  /** Unrestricted zones, as label values such as `westus2-1`. Empty where the size has none. */
  zones: string[];
  /** Those of them in which it can attach Ultra SSDs, if any. */
  ultraSsdZones?: string[];
  /** The well-known labels that do not depend on the class, the zone or the capacity type. */
  labels: Record<string, string>;
  /** Linux list prices per hour. */
  prices: Partial<Record<CapacityType, number>>;
  /** What an hour takes from a savings plan, where the price list says. */
  planRates?: Partial<Record<PlanTerm, number>>;
  acceleratedNetworking: boolean;
  premiumStorage: boolean;
  encryptionAtHost: boolean;
  trustedLaunch: boolean;
  spotCapable: boolean;
  /** The Hyper-V generations of image that it boots, such as `V1,V2`, where Azure says. */
  generations?: string;
  /** The disk controllers that it boots from, in lower case, such as `scsi,nvme`, where Azure says. */
  controllers?: string;
  /** When Azure stops running it, if it has said. */
  retiresAtMs?: number;
  /** How many data disks it can attach, where Azure says. */
  maxDataDisks?: number;
  /** The best place for an ephemeral OS disk. */
  ephemeralDisk?: LocalDisk;
  /** The next best, for a disk that is too large for it. */
  otherEphemeralDisks?: LocalDisk[];
}

export interface LocalDisk {
  placement: "NvmeDisk" | "CacheDisk" | "ResourceDisk";
  sizeGB: number;
}

export interface Catalog {
  location: string;
  sizes: Size[];
  /** Managed disk tiers, smallest first. */
  disks: { premium: boolean; sizeGB: number; pricePerHour: number }[];
}

/** A size as one pool or claim would get it: after its class, kubelet settings and overlays. */
export interface InstanceType {
  name: string;
  size: Size;
  labels: Record<string, string>;
  capacity: Resources;
  allocatable: Resources;
  /** What a node costs per hour beyond its VM. */
  nodeCost: number;
  /** The part of that which nobody pays. It stands for a scarce agent pool spent on a small node. */
  scarcityCost?: number;
  offerings: Offering[];
  capacityOverlaid: boolean;
}

export interface Offering {
  zone: string;
  capacityType: CapacityType;
  /** Per hour, after overlays. */
  price: number;
  priceOverlaid: boolean;
  available: boolean;
  /** Zone, capacity type and what follows from them. */
  labels: Record<string, string>;
  /** Taints that the platform adds by itself. */
  taints: Taint[];
  /** The capacity reservation that such a machine joins, even if it is full: it then gets the next unit to come free. */
  reservation?: ReservedPlace;
}

/** One reservation of a class's capacity reservation group. */
export interface ReservedPlace {
  key: string;
  size: string;
  zone: string;
  hasFreeUnit: boolean;
}

/** Offerings that Azure has refused lately. A field that is left out matches all. */
export interface UnavailableOffering {
  size?: string;
  /** With `size`: also every size that boots the same images. */
  andAlike?: boolean;
  family?: string;
  /** With `family`: sizes with at least this many vCPUs. */
  minVcpus?: number;
  arch?: string;
  /** It holds only for machines made from this image. */
  imageKey?: string;
  zone?: string;
  capacityType?: CapacityType;
  reason: string;
  untilMs: number;
}
