import type { Labels } from "../../shared/api/core/kubernetes.ts";
import type { AzureMachine, SizeShape } from "../azure/types.ts";
import { type KubeletStart, parseTaint } from "./settings.ts";

interface AgentPoolProperties {
  maxPods?: number;
  mode?: string;
  osSKU?: string;
  enableFIPS?: boolean;
  nodeLabels?: Labels;
  nodeTaints?: string[];
}

const SPOT_TAINT = "kubernetes.azure.com/scalesetpriority=spot:NoSchedule";

/** AKS's published table of millicores by core count: 60, 100, 140 for four, then 10 more for each. */
const reservedCpu = (cores: number) => [60, 100, 120][cores - 1] ?? 100 + 10 * cores;

export function gpuMaker({ name, gpus }: SizeShape): "amd" | "nvidia" | undefined {
  if (gpus === 0) return undefined;
  return /V710|MI\d+/i.test(name) ? "amd" : "nvidia";
}

/** How AKS itself starts the kubelet of an agent pool's machine. */
export function agentPoolKubelet({ agentPool, kind, size, spot, resourceGroup }: AzureMachine): KubeletStart {
  const { name, properties } = agentPool!;
  const {
    maxPods = 250,
    mode = "User",
    osSKU = "Ubuntu",
    enableFIPS,
    nodeLabels,
    nodeTaints = [],
  }: AgentPoolProperties = properties;
  const reservedMiB = Math.min(20 * maxPods + 50, Math.floor(size.memoryGiB * 256));
  return {
    externalCloud: true,
    labels: {
      ...nodeLabels,
      agentpool: name,
      "kubernetes.azure.com/agentpool": name,
      "kubernetes.azure.com/cluster": resourceGroup.slice(0, 63),
      "kubernetes.azure.com/mode": mode.toLowerCase(),
      "kubernetes.azure.com/role": "agent",
      "kubernetes.azure.com/os-sku": osSKU.replace(/\d+$/, ""),
      "kubernetes.azure.com/priority": spot ? "spot" : "regular",
      "kubernetes.azure.com/sku-cpu": String(size.vcpus),
      "kubernetes.azure.com/sku-memory": String(Math.floor(size.memoryGiB * 1024)),
      ...(gpuMaker(size) === "nvidia" && { "kubernetes.azure.com/accelerator": "nvidia" }),
      ...(properties.workloadRuntime === "KataVmIsolation" && { "kubernetes.azure.com/kata-vm-isolation": "true" }),
      ...(enableFIPS && { "kubernetes.azure.com/fips_enabled": "true" }),
      ...(spot && { "kubernetes.azure.com/scalesetpriority": "spot" }),
    },
    configuration: {
      maxPods,
      kubeReserved: { cpu: `${reservedCpu(size.vcpus)}m`, memory: `${reservedMiB}Mi` },
      evictionHard: { "memory.available": "100Mi", "nodefs.available": "10%" },
      registerWithTaints: [...new Set([...nodeTaints, ...(spot && kind !== "aksMachine" ? [SPOT_TAINT] : [])])].map(
        parseTaint,
      ),
    },
  };
}
