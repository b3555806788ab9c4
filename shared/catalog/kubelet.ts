import type { KubeletSettings } from "../api/resources/kubelet.ts";
import type { NodeClass } from "../api/resources/node-class.ts";
import { parseQuantity, type Resources } from "../api/core/quantity.ts";
import type { Size } from "./types.ts";

const DEFAULT_MAX_PODS = 110;

// A kubelet that is given one hard threshold forgets its defaults for the rest, so the disk's are spelled out.
const AKS_EVICTION = { "memory.available": "100Mi", "nodefs.available": "10%", "nodefs.inodesFree": "5%" };

const EVICTION_SIGNALS = new Map([
  ["memory", "memory.available"],
  ["ephemeral-storage", "nodefs.available"],
]);

/** What the node's kubelet is told: the user's settings, and AKS's for each value that they leave out. */
export function completeKubelet(given: KubeletSettings, size: Size, nodeClass: NodeClass): KubeletSettings {
  const settings = withImageGCInOrder(given);
  const maxPods = settings.maxPods ?? nodeClass.spec.maxPods ?? DEFAULT_MAX_PODS;
  const kubeReserved = {
    cpu: `${reservedMillicores(size.vcpus)}m`,
    memory: `${Math.min(20 * maxPods + 50, Math.floor(size.memoryMiB / 4))}Mi`,
  };
  // AKS configures its own nodes, whatever is asked for.
  if (nodeClass.kind === "AKSNodeClass") {
    return { ...settings, maxPods, kubeReserved, systemReserved: undefined, evictionHard: AKS_EVICTION };
  }
  return {
    ...settings,
    maxPods,
    kubeReserved: { ...kubeReserved, ...settings.kubeReserved },
    evictionHard: { ...AKS_EVICTION, ...settings.evictionHard },
  };
}

/** A kubelet exits unless low is below high, and it takes 80 and 85 for whichever is left out. */
function withImageGCInOrder(settings: KubeletSettings): KubeletSettings {
  const { imageGCHighThresholdPercent: high = 85, imageGCLowThresholdPercent: low = 80 } = settings;
  if (low < high) return settings;
  return {
    imageGCHighThresholdPercent: Math.min(100, low + 5),
    imageGCLowThresholdPercent: Math.max(0, high - 5),
    ...settings,
  };
}

/** 60m for the first core, 40m for the second, 20m each for the next two, and 10m for each one after. */
function reservedMillicores(vcpus: number): number {
  return vcpus <= 1 ? 60 : 100 + 20 * Math.min(vcpus - 2, 2) + 10 * Math.max(vcpus - 4, 0);
}

export function podSlots(kubelet: KubeletSettings, size: Size): number {
  return Math.min(kubelet.maxPods ?? DEFAULT_MAX_PODS, (kubelet.podsPerCore || Infinity) * size.vcpus);
}

/** The kubelet's own arithmetic: capacity less reservations, hard eviction thresholds and huge pages. */
export function allocatableOf(capacity: Resources, kubelet: KubeletSettings): Resources {
  const allocatable = { ...capacity };
  for (const resource of ["cpu", "memory", "ephemeral-storage"]) {
    const total = capacity[resource] ?? 0;
    const reserved =
      amount(resource, kubelet.kubeReserved?.[resource]) + amount(resource, kubelet.systemReserved?.[resource]);
    const threshold = kubelet.evictionHard?.[EVICTION_SIGNALS.get(resource) ?? ""];
    allocatable[resource] = Math.max(0, total - reserved - evictionAmount(resource, threshold, total));
  }
  for (const name in capacity) {
    if (!name.startsWith("hugepages-")) continue;
    allocatable.memory = Math.max(0, (allocatable.memory ?? 0) - (capacity[name] ?? 0));
  }
  return allocatable;
}

const amount = (resource: string, text: string | number | undefined) =>
  text === undefined ? 0 : parseQuantity(resource, text);

function evictionAmount(resource: string, threshold: string | undefined, total: number): number {
  if (!threshold?.endsWith("%")) return amount(resource, threshold);
  // To a kubelet, 100% switches the threshold off.
  if (threshold === "100%") return 0;
  // It keeps percentages as 32-bit floats, which moves the result by a few hundred bytes.
  return Math.floor(total * Math.fround(Math.fround(parseFloat(threshold)) / 100));
}
