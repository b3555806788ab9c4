import { createHash, X509Certificate } from "node:crypto";
import type { Cluster } from "../api/cluster.ts";
import type { KubeletSettings } from "../api/resources/kubelet.ts";
import type { Labels, Taint } from "../api/core/kubernetes.ts";
import { isLabelKey, isLabelValue, isUnder } from "../api/core/labels.ts";
import { LABEL, TAINT } from "../api/names.ts";
import { BoundedMap, cached } from "../util/memo.ts";

/** All that one machine needs in order to join. */
export interface Join {
  cluster: Cluster;
  nodeName: string;
  providerID: string;
  labels: Labels;
  taints: Taint[];
  /** Complete: what the planner assumed. */
  kubelet: KubeletSettings;
  /** `id.secret`. */
  token?: string;
}

export function joinAddress({ joinAddress, server }: Cluster): string {
  const { hostname, port } = new URL(server);
  return joinAddress ?? `${hostname}:${port || 443}`;
}

const knownHashes = new BoundedMap<string[]>(128);

/** kubeadm's pin for each certificate in the bundle. Empty when it cannot be read. */
export const caCertHashes = (ca: string): string[] => cached(knownHashes, ca, () => hashesOf(ca));

function hashesOf(ca: string): string[] {
  const certificates = ca.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];
  try {
    return certificates.map((pem) => {
      const key = new X509Certificate(pem).publicKey.export({ type: "spki", format: "der" });
      return `sha256:${createHash("sha256").update(key).digest("hex")}`;
    });
  } catch {
    return [];
  }
}

export const isKubernetesLabel = (key: string): boolean => isUnder(key, "kubernetes.io") || isUnder(key, "k8s.io");

const KUBELET_MAY_SET: string[] = [LABEL.arch, LABEL.os, LABEL.zone, LABEL.region];

// A kubelet exits when it is given any other Kubernetes label. Those are applied at registration.
const kubeletMaySet = (key: string): boolean =>
  !isKubernetesLabel(key) ||
  KUBELET_MAY_SET.includes(key) ||
  isUnder(key, "node.kubernetes.io") ||
  isUnder(key, "kubelet.kubernetes.io");

// No Node can hold a malformed label or taint, and in a list its commas would read as further entries.
export const isWellFormed = (key: string, value = ""): boolean => isLabelKey(key) && isLabelValue(value);

/** The value of `--node-labels`. */
export const labelList = ({ labels }: Join): string =>
  Object.entries(labels)
    .filter(([key, value]) => isWellFormed(key, value) && kubeletMaySet(key))
    .map(([key, value]) => `${key}=${value}`)
    .sort()
    .join();

/** The claim's taints, and the one that keeps pods off until registration. */
export function registrationTaints({ taints }: Join): Taint[] {
  const all: Taint[] = [...taints, TAINT.unregistered];
  const unique = new Map(all.map((taint) => [`${taint.key}:${taint.effect}`, taint]));
  return [...unique.values()]
    .filter(({ key, value }) => isWellFormed(key, value))
    .map(({ key, value, effect }) => ({ key, ...(value && { value }), effect }));
}

/** The kubelet's flag for each setting. */
export const KUBELET_FLAGS: Record<keyof KubeletSettings, string> = {
  clusterDNS: "cluster-dns",
  maxPods: "max-pods",
  podsPerCore: "pods-per-core",
  systemReserved: "system-reserved",
  kubeReserved: "kube-reserved",
  evictionHard: "eviction-hard",
  evictionSoft: "eviction-soft",
  evictionSoftGracePeriod: "eviction-soft-grace-period",
  evictionMaxPodGracePeriod: "eviction-max-pod-grace-period",
  imageGCHighThresholdPercent: "image-gc-high-threshold",
  imageGCLowThresholdPercent: "image-gc-low-threshold",
  cpuCFSQuota: "cpu-cfs-quota",
};
