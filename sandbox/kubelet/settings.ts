import type { Labels, Taint, TaintEffect } from "../../shared/api/core/kubernetes.ts";

/** The part of a KubeletConfiguration that shows on the Node. */
export interface KubeletConfiguration {
  providerID?: string;
  maxPods?: number;
  podsPerCore?: number;
  kubeReserved?: Record<string, string>;
  systemReserved?: Record<string, string>;
  evictionHard?: Record<string, string>;
  registerWithTaints?: Taint[];
}

/** How a machine would sign in. An agent pool's machine has none of this, as AKS sees to it. */
export interface Credentials {
  token: string;
  /** The token that the cluster must have signed its address and CA with. */
  discoveryToken?: string;
  /** `host:port`. */
  endpoint: string;
  /** `sha256:HEX` of the CA's public key. */
  caHashes?: string[];
  /** PEM. */
  ca?: string;
}

export interface KubeletStart {
  nodeName?: string;
  labels: Labels;
  configuration: KubeletConfiguration;
  /** The Node then waits for the cloud's node manager. */
  externalCloud: boolean;
  credentials?: Credentials;
}

/** What stops a machine from joining, as its console would show it. */
export class BootFailure extends Error {}

const items = (text: string) => text.split(",").filter(Boolean);

function pairs(text: string, separator = "="): Record<string, string> {
  return Object.fromEntries(
    items(text)
      .map((item) => item.split(separator))
      .map(([key = "", value = ""]) => [key, value]),
  );
}

export function parseTaint(text: string): Taint {
  const [, key, value, effect] = /^([^=:]+)(?:=([^:]*))?:(NoSchedule|PreferNoSchedule|NoExecute)$/.exec(text) ?? [];
  if (!key) throw new BootFailure(`kubelet: invalid taint ${text}`);
  return { key, ...(value && { value }), effect: effect as TaintEffect };
}

const OWN_LABELS =
  /^((beta\.)?kubernetes\.io\/(arch|os)|kubernetes\.io\/hostname|beta\.kubernetes\.io\/instance-type|(topology|failure-domain\.beta)\.kubernetes\.io\/(zone|region)|([^/]*\.)?(kubelet|node)\.kubernetes\.io\/.*)$/;
const isRestricted = (key: string) => /(^|\.)(kubernetes|k8s)\.io\//.test(key) && !OWN_LABELS.test(key);

/** Flags win over the file, as they do on a kubelet. */
export function withFlags(file: KubeletConfiguration, flags: [name: string, value: string][]): KubeletStart {
  const start: KubeletStart = { labels: {}, configuration: { ...file }, externalCloud: false };
  const { configuration } = start;
  for (const [name, value] of flags) {
    if (name === "node-labels") Object.assign(start.labels, pairs(value));
    else if (name === "hostname-override") start.nodeName = value;
    else if (name === "cloud-provider") start.externalCloud = value === "external";
    else if (name === "provider-id") configuration.providerID = value;
    else if (name === "max-pods") configuration.maxPods = Number(value);
    else if (name === "pods-per-core") configuration.podsPerCore = Number(value);
    else if (name === "kube-reserved") configuration.kubeReserved = pairs(value);
    else if (name === "system-reserved") configuration.systemReserved = pairs(value);
    else if (name === "eviction-hard") configuration.evictionHard = pairs(value, "<");
    else if (name === "register-with-taints") configuration.registerWithTaints = items(value).map(parseTaint);
  }
  const restricted = Object.keys(start.labels).find(isRestricted);
  if (restricted) throw new BootFailure(`kubelet: --node-labels may not set ${restricted}`);
  return start;
}
