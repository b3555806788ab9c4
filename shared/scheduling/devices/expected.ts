// The devices that a node will have before it has published them: the catalog's, corrected by its pool's real nodes.
import { isWholeGpu, NVIDIA_DRIVER } from "../../api/core/devices.ts";
import type { Labels } from "../../api/core/kubernetes.ts";
import { LABEL } from "../../api/names.ts";
import { knownGpuOf, UNKNOWN_GPU } from "../../catalog/gpus.ts";
import { SIZE_LABEL } from "../../catalog/sizes.ts";
import { cached, perObject } from "../../util/memo.ts";
import { learntKey } from "./slices.ts";
import type { Device, DeviceCount, Devices } from "./types.ts";

const known = perObject<Devices["learnt"], Map<string, Device[]>>(() => new Map());

/** Equal pools and sizes give the same list. */
export function expectedDevices({ learnt }: Devices, labels: Labels): Device[] {
  const key = learntKey(labels);
  return cached(known(learnt), key, () => {
    const seen = learnt[key] ?? [];
    const hasGpus = seen.some(({ device }) => device.driver === NVIDIA_DRIVER);
    return [...seen, ...(hasGpus ? [] : gpusOf(labels, learnt))]
      .flatMap(({ device, count }) => Array.from({ length: count }, () => device))
      .map((traits, index) => ({ id: `${traits.driver}//${index}`, traits, isExpected: true }));
  });
}

function gpusOf(labels: Labels, learnt: Devices["learnt"]): DeviceCount[] {
  if (labels[SIZE_LABEL.gpuManufacturer] !== "nvidia") return [];
  const model = knownGpuOf(labels[LABEL.instanceType] ?? "");
  // What one size has shown of a model holds for the pool's other sizes with that model.
  const seen = Object.entries(learnt)
    .filter(
      ([key]) => model && key.startsWith(`${labels[LABEL.nodePool]}/`) && knownGpuOf(key.split("/")[1]!) === model,
    )
    .flatMap(([, counts]) => counts)
    .find(({ device }) => isWholeGpu(device));
  return [{ device: seen?.device ?? model ?? UNKNOWN_GPU, count: Number(labels[SIZE_LABEL.gpuCount]) }];
}
