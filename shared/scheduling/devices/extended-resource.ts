// A DeviceClass can serve requests for nvidia.com/gpu in place of the device plugin, and NVIDIA's does by default.
import { EXTENDED_RESOURCE_CLAIM, type ResourceClaim } from "../../api/core/devices.ts";
import type { Node, Pod } from "../../api/core/kubernetes.ts";
import { NVIDIA_GPU } from "../../api/names.ts";
import { parseResources, type Resources } from "../../api/core/quantity.ts";
import { perObject } from "../../util/memo.ts";
import { publishedGpus } from "./slices.ts";
import type { Devices } from "./types.ts";

/**
 * A Node's allocatable, with the GPUs that a DeviceClass serves there. The API server drops `extendedResourceName`
 * where it has no effect.
 */
export function offeredBy({ metadata, status }: Node, devices: Devices | undefined): Resources {
  const offered = parseResources(status?.allocatable);
  if (!offered[NVIDIA_GPU] && devices?.classes.some(({ spec }) => spec.extendedResourceName === NVIDIA_GPU))
    offered[NVIDIA_GPU] = publishedGpus(devices, metadata.name).length;
  return offered;
}

const owners = perObject((claims: ResourceClaim[]) => {
  const made = claims.filter(
    ({ metadata, status }) => metadata.annotations?.[EXTENDED_RESOURCE_CLAIM] && status?.allocation,
  );
  return new Set(made.map(({ metadata }) => metadata.ownerReferences?.[0]?.uid));
});

/** Whether a claim already holds the GPUs that the pod requests. */
export const isServedByClaim = ({ metadata }: Pod, { claims }: Devices): boolean => owners(claims).has(metadata.uid);
