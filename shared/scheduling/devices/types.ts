import type {
  DeviceClass,
  DeviceTraits,
  ResourceClaim,
  ResourceClaimTemplate,
  ResourceSlice,
} from "../../api/core/devices.ts";
import type { Taint } from "../../api/core/kubernetes.ts";

export type Selector = (device: DeviceTraits) => boolean | { error: string };
export type CompileSelector = (expression: string) => Selector | { problem: string };

/** What a cluster holds of Dynamic Resource Allocation. It is replaced, never changed. */
export interface Devices {
  classes: DeviceClass[];
  claims: ResourceClaim[];
  templates: ResourceClaimTemplate[];
  slices: ResourceSlice[];
  /** By `POOL/SIZE`: what real nodes have published. */
  learnt: Record<string, DeviceCount[]>;
  compile: CompileSelector;
  /** Why the lists could not be read, in which case they are empty. */
  problem?: string;
}

export interface DeviceCount {
  device: DeviceTraits;
  count: number;
}

/** One device of a node that exists or could. */
export interface Device {
  /** `DRIVER/POOL/NAME`. */
  id: string;
  traits: DeviceTraits;
  taints?: Taint[];
  /** The counter sets that it draws on. Devices that draw on the same one are parts of one piece of hardware. */
  counterSets?: string[];
  /** Its node has yet to publish it. */
  isExpected?: boolean;
}
