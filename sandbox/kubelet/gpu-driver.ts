// What NVIDIA's DRA driver publishes for a node.
import { NVIDIA_DRIVER, type ResourceSlice } from "../../shared/api/core/devices.ts";
import type { Node } from "../../shared/api/core/kubernetes.ts";
import { knownGpuOf, UNKNOWN_GPU } from "../../shared/catalog/gpus.ts";
import type { SizeShape } from "../azure/types.ts";
import { gpuMaker } from "./agent-pool.ts";

export function gpuSlice({ metadata: { name, uid = "" } }: Node, size: SizeShape): ResourceSlice | undefined {
  if (gpuMaker(size) !== "nvidia") return undefined;
  const { attributes, capacity } = knownGpuOf(size.name) ?? UNKNOWN_GPU;
  const software = { driverVersion: { version: "580.95.5" }, cudaDriverVersion: { version: "13.0.0" } };
  const devices = Array.from({ length: size.gpus }, (_, index) => ({
    name: `gpu-${index}`,
    attributes: { ...attributes, ...software, uuid: { string: `GPU-${uid}-${index}` } },
    capacity,
  }));
  return {
    apiVersion: "resource.k8s.io/v1",
    kind: "ResourceSlice",
    metadata: {
      name: `${name}-${NVIDIA_DRIVER}`,
      ownerReferences: [{ apiVersion: "v1", kind: "Node", name, uid, controller: true }],
    },
    spec: { driver: NVIDIA_DRIVER, nodeName: name, pool: { name, generation: 1, resourceSliceCount: 1 }, devices },
  };
}
