// What a machine becomes when it starts. Only the machine is looked at, never the claim, so a wrong bootstrap shows.
import type { Labels, Node } from "../../shared/api/core/kubernetes.ts";
import { formatResources, parseQuantity, type Resources } from "../../shared/api/core/quantity.ts";
import type { AzureMachine } from "../azure/types.ts";
import { agentPoolKubelet, gpuMaker } from "./agent-pool.ts";
import { customDataKubelet } from "./custom-data.ts";
import type { Credentials, KubeletConfiguration } from "./settings.ts";

export const UNINITIALIZED = "node.cloudprovider.kubernetes.io/uninitialized";

const MIB = 2 ** 20;
const DEFAULT_EVICTION = { "memory.available": "100Mi", "nodefs.available": "10%" };

export interface Booted {
  /** The Node as its kubelet registers it. */
  node: Node;
  credentials?: Credentials;
  /** What the cloud's node manager then adds, as it lifts the UNINITIALIZED taint. */
  cloud: { labels: Labels; providerID: string };
  /** What a device plugin then adds to capacity and allocatable. */
  devices: Record<string, string>;
}

export interface BootOptions {
  /** The share of nominal memory that the kubelet never sees. Default: 110 MiB and 1.7%. */
  memoryOverhead?: number;
}

/** In bytes: what a kubelet sees of its size's memory. */
export function visibleMemory(nominalMiB: number, { memoryOverhead }: BootOptions = {}): number {
  const lostMiB = memoryOverhead === undefined ? 110 + nominalMiB * 0.017 : nominalMiB * memoryOverhead;
  return Math.floor((nominalMiB - lostMiB) * 256) * 4096;
}

function capacityOf({ size, osDiskSizeGB }: AzureMachine, kubelet: KubeletConfiguration, options: BootOptions) {
  return {
    cpu: size.vcpus * 1000,
    memory: visibleMemory(size.memoryGiB * 1024, options),
    // The disk is sized in GiB, and the file system takes some of it.
    "ephemeral-storage": Math.floor(osDiskSizeGB * 1024 * 0.968) * MIB,
    pods: Math.min(kubelet.maxPods || 110, (kubelet.podsPerCore || Infinity) * size.vcpus),
  };
}

function allocatableOf(capacity: ReturnType<typeof capacityOf>, kubelet: KubeletConfiguration): Resources {
  const eviction: Record<string, string> = kubelet.evictionHard ?? DEFAULT_EVICTION;
  function left(resource: keyof typeof capacity, threshold = "0"): number {
    const amounts = [kubelet.kubeReserved?.[resource], kubelet.systemReserved?.[resource], threshold].map(
      (text = "0") => {
        if (!String(text).endsWith("%")) return parseQuantity(resource, text);
        const share = Math.fround(Math.fround(parseFloat(text)) / 100);
        return share === 1 ? 0 : Math.floor(capacity[resource] * share);
      },
    );
    return Math.max(
      0,
      amounts.reduce((rest, amount) => rest - amount, capacity[resource]),
    );
  }
  return {
    cpu: left("cpu"),
    memory: left("memory", eviction["memory.available"]),
    "ephemeral-storage": left("ephemeral-storage", eviction["nodefs.available"]),
    pods: capacity.pods,
  };
}

function cloudLabels({ size, location, zone }: AzureMachine): Labels {
  // Outside a zone, the node manager gives the fault domain.
  const zoneLabel = zone ? `${location}-${zone}` : "0";
  return {
    "node.kubernetes.io/instance-type": size.name,
    "beta.kubernetes.io/instance-type": size.name,
    "topology.kubernetes.io/region": location,
    "failure-domain.beta.kubernetes.io/region": location,
    "topology.kubernetes.io/zone": zoneLabel,
    "failure-domain.beta.kubernetes.io/zone": zoneLabel,
  };
}

function devicesOf({ size, agentPool }: AzureMachine): Record<string, string> {
  const profile = agentPool?.properties.gpuProfile as { driver?: string } | undefined;
  if (size.gpus === 0 || profile?.driver === "None") return {};
  return { [`${gpuMaker(size)}.com/gpu`]: String(size.gpus) };
}

function start(machine: AzureMachine, options: BootOptions): Booted {
  const kubelet = machine.agentPool ? agentPoolKubelet(machine) : customDataKubelet(machine.customData ?? "");
  const { configuration, externalCloud, credentials } = kubelet;
  const name = (kubelet.nodeName ?? machine.name).toLowerCase();
  const { architecture } = machine.size;
  const capacity = capacityOf(machine, configuration, options);
  const taints = [...(configuration.registerWithTaints ?? [])];
  if (externalCloud) taints.push({ key: UNINITIALIZED, value: "true", effect: "NoSchedule" });

  const node: Node = {
    apiVersion: "v1",
    kind: "Node",
    metadata: {
      name,
      labels: {
        "kubernetes.io/hostname": name,
        "kubernetes.io/os": "linux",
        "kubernetes.io/arch": architecture,
        "beta.kubernetes.io/os": "linux",
        "beta.kubernetes.io/arch": architecture,
        ...kubelet.labels,
        ...(machine.software && { "kubernetes.azure.com/node-image-version": machine.software.nodeImage }),
      },
    },
    spec: {
      ...(configuration.providerID && { providerID: configuration.providerID }),
      ...(taints.length > 0 && { taints }),
    },
    status: {
      capacity: formatResources(capacity),
      allocatable: formatResources(allocatableOf(capacity, configuration)),
      addresses: [
        { type: "InternalIP", address: machine.privateIP },
        { type: "Hostname", address: name },
      ],
      nodeInfo: {
        kubeletVersion: `v${machine.software?.kubernetesVersion ?? "1.34.3"}`,
        architecture,
        operatingSystem: "linux",
        osImage: "Simulated",
      },
    },
  };
  const cloud = {
    labels: externalCloud ? cloudLabels(machine) : {},
    providerID: configuration.providerID ?? machine.providerID,
  };
  return { node, credentials, cloud, devices: devicesOf(machine) };
}

export function boot(machine: AzureMachine, options: BootOptions = {}): Booted | { problem: string } {
  if (!machine.joins) return { problem: "a control said that it never joins" };
  try {
    return start(machine, options);
  } catch (error) {
    // Whatever is wrong with custom data, the machine just sits there.
    return { problem: (error as Error).message.split("\n")[0]! };
  }
}

/** The Node once the cloud's node manager and the device plugin have both done their part. */
export function settled({ node, cloud, devices }: Booted): Node {
  const taints = node.spec.taints?.filter(({ key }) => key !== UNINITIALIZED) ?? [];
  const managed = taints.length < (node.spec.taints?.length ?? 0);
  const { capacity, allocatable } = node.status ?? {};
  return {
    ...node,
    metadata: { ...node.metadata, labels: { ...node.metadata.labels, ...cloud.labels } },
    spec: managed ? { providerID: cloud.providerID, ...(taints.length > 0 && { taints }) } : node.spec,
    status: { ...node.status, capacity: { ...capacity, ...devices }, allocatable: { ...allocatable, ...devices } },
  };
}
