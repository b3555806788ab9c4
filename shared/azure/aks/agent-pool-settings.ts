// An AKSNodeClass, in the words of AKS's API.
import type { AgentPool, KubeletConfig, LinuxOSConfig, LocalDNSOverride } from "@azure/arm-containerservice/models";
import type { KubeletSettings } from "../../api/resources/kubelet.ts";
import { mayCarryLabel, mayCarryTaint, mebibytes, type AksNode } from "../../bootstrap/agent-pool.ts";
import { optionsAskedBy } from "../../catalog/node-options.ts";
import { parseDuration } from "../../util/duration.ts";

type Spec = AksNode["nodeClass"];

export function agentPoolSettings({ nodeClass: spec, kubelet, labels, taints, podSubnet }: AksNode): AgentPool {
  const { security, gpu, localDNS } = spec;
  const { system, ultraSsd } = optionsAskedBy(labels);
  const launch = security?.trustedLaunch;
  return {
    osType: "Linux",
    mode: system ? "System" : "User",
    enableUltraSSD: ultraSsd || undefined,
    osSKU: spec.imageFamily,
    orchestratorVersion: spec.versions?.kubernetesVersion,
    workloadRuntime: spec.workloadRuntime,
    osDiskSizeGB: spec.osDiskSizeGB,
    vnetSubnetID: spec.vnetSubnetID,
    podSubnetID: podSubnet?.id,
    podIPAllocationMode: podSubnet?.id && podSubnet.allocation,
    maxPods: kubelet.maxPods ?? spec.maxPods,
    nodeLabels: Object.fromEntries(Object.entries(labels).filter(mayCarryLabel)),
    nodeTaints: taints.filter(mayCarryTaint).map(({ key, value = "", effect }) => `${key}=${value}:${effect}`),
    enableFips: spec.fipsMode && spec.fipsMode === "FIPS",
    enableEncryptionAtHost: security?.encryptionAtHost,
    securityProfile: launch && { enableVtpm: launch.vtpm, enableSecureBoot: launch.secureBoot },
    gpuProfile: gpu && { driver: gpu.mode === "None" ? "None" : "Install" },
    artifactStreamingProfile: spec.artifactStreaming,
    kubeletConfig: kubeletConfig(spec.kubelet, kubelet),
    linuxOSConfig: spec.linuxOSConfig && linuxOSConfig(spec.linuxOSConfig),
    localDNSProfile: localDNS && {
      mode: localDNS.mode,
      vnetDNSOverrides: byZone(localDNS.vnetDNSOverrides),
      kubeDNSOverrides: byZone(localDNS.kubeDNSOverrides),
    },
  };
}

const seconds = (duration: string | undefined) => (duration ? (parseDuration(duration) ?? 0) / 1000 : undefined);

function kubeletConfig(own: Spec["kubelet"], settings: KubeletSettings): KubeletConfig | undefined {
  const config: KubeletConfig = {
    cpuCfsQuota: settings.cpuCFSQuota,
    imageGcHighThreshold: settings.imageGCHighThresholdPercent,
    imageGcLowThreshold: settings.imageGCLowThresholdPercent,
    cpuManagerPolicy: own?.cpuManagerPolicy,
    cpuCfsQuotaPeriod: own?.cpuCFSQuotaPeriod,
    topologyManagerPolicy: own?.topologyManagerPolicy,
    allowedUnsafeSysctls: own?.allowedUnsafeSysctls,
    containerLogMaxSizeMB: mebibytes(own?.containerLogMaxSize),
    containerLogMaxFiles: own?.containerLogMaxFiles,
    podMaxPids: own?.podPidsLimit,
    failSwapOn: own?.failSwapOn,
  };
  return Object.values(config).some((value) => value !== undefined) ? config : undefined;
}

function linuxOSConfig({ swapFileSize, sysctls, ...hugePages }: NonNullable<Spec["linuxOSConfig"]>): LinuxOSConfig {
  const renamed = Object.entries(sysctls ?? {}).map(([name, value]) => [armSysctl(name), value] as const);
  return { ...hugePages, swapFileSizeMB: mebibytes(swapFileSize), sysctls: sysctls && Object.fromEntries(renamed) };
}

// ARM really does spell that one with a small k.
const armSysctl = (name: string): string =>
  name.replaceAll("IP", "Ip").replace("TCP", "Tcp").replace("KeepaliveIntvl", "keepaliveIntvl");

function byZone(overrides: NonNullable<Spec["localDNS"]>["vnetDNSOverrides"]) {
  const entries = overrides?.map(({ zone, cacheDuration, serveStaleDuration, ...rest }): [string, LocalDNSOverride] => [
    zone,
    {
      ...rest,
      cacheDurationInSeconds: seconds(cacheDuration),
      serveStaleDurationInSeconds: seconds(serveStaleDuration),
    },
  ]);
  return entries && Object.fromEntries(entries);
}
