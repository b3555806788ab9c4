// What AKS can and cannot put on a node that it sets up.
import type { Cluster } from "../api/cluster.ts";
import type { KubeletSettings } from "../api/resources/kubelet.ts";
import type { Labels, Taint } from "../api/core/kubernetes.ts";
import { isUnder } from "../api/core/labels.ts";
import { AKS_DOMAIN, LABEL, SET_BY_AKS, TAINT } from "../api/names.ts";
import type { AKSNodeClass } from "../api/resources/node-class.ts";
import { parseQuantity } from "../api/core/quantity.ts";
import { isKubernetesLabel, isWellFormed } from "./join.ts";

const AKS_LABELS = [...SET_BY_AKS, "accelerator"];
const CARRIED_SETTINGS = ["maxPods", "cpuCFSQuota", "imageGCHighThresholdPercent", "imageGCLowThresholdPercent"];

/** All that AKS is told about a node. */
export interface AksNode {
  nodeClass: AKSNodeClass["spec"];
  kubelet: KubeletSettings;
  labels: Labels;
  taints: Taint[];
  podSubnet?: Cluster["podSubnet"];
}

export const mayCarryLabel = ([key, value]: [string, string]): boolean =>
  isWellFormed(key, value) && !isKubernetesLabel(key) && !isUnder(key, AKS_DOMAIN) && !AKS_LABELS.includes(key);

export const mayCarryTaint = ({ key, value }: Taint): boolean =>
  isWellFormed(key, value) && key !== TAINT.unregistered.key && !isUnder(key, AKS_DOMAIN);

const SYSTEM_LABELS: string[] = [...AKS_LABELS, LABEL.arch, LABEL.os, LABEL.instanceType, LABEL.region, LABEL.zone];

/** AKS's admission webhook refuses a write that adds or changes one of these on a Node. */
export const isReservedByAks = (key: string): boolean => isUnder(key, AKS_DOMAIN) || SYSTEM_LABELS.includes(key);

export const mebibytes = (size: string | undefined) => (size ? parseQuantity("memory", size) / 2 ** 20 : undefined);

/** Whatever in the class an agent pool cannot carry as written. */
export function agentPoolProblems(nodeClass: AKSNodeClass): string[] {
  const { kubelet, linuxOSConfig, localDNS } = nodeClass.spec;
  const sizes = {
    "spec.kubelet.containerLogMaxSize": kubelet?.containerLogMaxSize,
    "spec.linuxOSConfig.swapFileSize": linuxOSConfig?.swapFileSize,
  };
  const problems = Object.entries(sizes)
    .filter(([, size]) => !Number.isInteger(mebibytes(size) ?? 0))
    .map(([field, size]) => `${field}: an agent pool takes whole mebibytes, such as 50Mi, and ${size} is not`);

  if (linuxOSConfig?.swapFileSize && kubelet?.failSwapOn !== false) {
    problems.push("spec.linuxOSConfig.swapFileSize: also set spec.kubelet.failSwapOn to false");
  }
  if (Math.abs(kubelet?.podPidsLimit ?? 0) >= 2 ** 31) {
    problems.push("spec.kubelet.podPidsLimit: an agent pool takes at most 2147483647; use -1 for no limit");
  }
  for (const list of ["vnetDNSOverrides", "kubeDNSOverrides"] as const) {
    const zones = localDNS?.[list]?.map(({ zone }) => zone) ?? [];
    if (new Set(zones).size < zones.length) problems.push(`spec.localDNS.${list}: name each zone only once`);
  }
  return problems;
}

/** For the settings as the user gave them, before `completeKubelet`. */
export function agentPoolKubeletProblems(kubelet: KubeletSettings): string[] {
  const problems = Object.entries(kubelet)
    .filter(([name, value]) => value !== undefined && !CARRIED_SETTINGS.includes(name))
    .map(([name]) => `kubelet setting ${name}: an AKS agent pool cannot carry it; remove it, or use an AzureNodeClass`);
  const { maxPods = 10 } = kubelet;
  if (maxPods < 10 || maxPods > 250) problems.push("kubelet setting maxPods: an AKS agent pool takes 10 to 250");
  return problems;
}
