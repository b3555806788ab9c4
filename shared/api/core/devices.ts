// The kinds of Dynamic Resource Allocation, cut down to the fields that we read.
import type { KubernetesObject, NodeSelector, Taint, Toleration } from "./kubernetes.ts";

type OfKind<Kind> = KubernetesObject<"resource.k8s.io/v1", Kind>;

export interface DeviceSelector {
  cel?: { expression: string };
}

export interface DeviceClass extends OfKind<"DeviceClass"> {
  spec: { selectors?: DeviceSelector[]; extendedResourceName?: string };
}

/** An `exactly`, or one entry of a `firstAvailable`. */
export interface DeviceRequest {
  name?: string;
  deviceClassName: string;
  selectors?: DeviceSelector[];
  allocationMode?: string;
  count?: number;
  tolerations?: Toleration[];
  adminAccess?: boolean;
  capacity?: object;
}

export interface ResourceClaimSpec {
  devices?: {
    requests?: { name: string; exactly?: DeviceRequest; firstAvailable?: DeviceRequest[] }[];
    constraints?: { requests?: string[]; matchAttribute?: string }[];
  };
}

export interface ResourceClaim extends OfKind<"ResourceClaim"> {
  spec: ResourceClaimSpec;
  status?: {
    allocation?: {
      devices?: {
        results?: { request: string; driver: string; pool: string; device: string; adminAccess?: boolean }[];
      };
      nodeSelector?: NodeSelector;
    };
    reservedFor?: { resource: string; name: string; uid: string }[];
  };
}

export interface ResourceClaimTemplate extends OfKind<"ResourceClaimTemplate"> {
  spec: { spec: ResourceClaimSpec };
}

/** What a selector can see of a device. A name without a domain is in its driver's. */
export interface DeviceTraits {
  driver: string;
  attributes?: Record<string, { string?: string; int?: number; bool?: boolean; version?: string }>;
  capacity?: Record<string, { value: string | number }>;
}

interface SliceDevice extends Omit<DeviceTraits, "driver"> {
  name: string;
  taints?: Taint[];
  consumesCounters?: { counterSet: string }[];
}

export interface ResourceSlice extends OfKind<"ResourceSlice"> {
  spec: {
    driver: string;
    nodeName?: string;
    pool: { name: string; generation: number; resourceSliceCount: number };
    devices?: SliceDevice[];
  };
}

/** On a claim that was made from a template: its name in its pod's `resourceClaims`. */
export const POD_CLAIM_NAME = "resource.kubernetes.io/pod-claim-name";

/** On a claim that kube-scheduler made for a pod's extended resources. */
export const EXTENDED_RESOURCE_CLAIM = "resource.kubernetes.io/extended-resource-claim";

export const NVIDIA_DRIVER = "gpu.nvidia.com";

export const isWholeGpu = ({ driver, attributes }: DeviceTraits): boolean =>
  driver === NVIDIA_DRIVER && attributes?.type?.string === "gpu";
