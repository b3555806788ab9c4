// An agent pool's settings, in the words of an AKSNodeClass.
import { MOST_TAGS, TAG } from "../../shared/model/machines/machines.ts";
import { isFields, type Fields } from "../manifests/documents.ts";
import type { AgentPool } from "./agent-pools.ts";

const IMAGE_FAMILIES = new Map([
  ...["Ubuntu", "Ubuntu2204", "Ubuntu2404"].map((name) => [name.toLowerCase(), name] as const),
  ...["azurelinux", "azurelinux3", "cblmariner", "mariner"].map((name) => [name, "AzureLinux"] as const),
]);

export const imageFamilyOf = ({ osSKU = "Ubuntu" }: AgentPool) => IMAGE_FAMILIES.get(osSKU.toLowerCase());

/** An AKS machine takes one more of Joinery's tags than other kinds. */
export const TAGS_KEPT = MOST_TAGS - Object.keys(TAG).length - 1;

const inUnit = (amount: number | undefined, unit: string) => (amount === undefined ? undefined : `${amount}${unit}`);

export function classSpecOf(pool: AgentPool): Fields {
  const { gpuProfile: gpu = {}, localDNSProfile: dns } = pool;
  const { enableVTPM, enableSecureBoot } = pool.securityProfile ?? {};
  const skipsDriver =
    gpu.driver === "None" || gpu.installGPUDriver === false || /^true$/i.test(pool.tags?.SkipGPUDriverInstall ?? "");
  return withoutEmpty({
    imageFamily: imageFamilyOf(pool),
    fipsMode: pool.enableFIPS ? "FIPS" : undefined,
    osDiskSizeGB: pool.osDiskSizeGB || undefined,
    maxPods: pool.maxPods || undefined,
    vnetSubnetID: pool.vnetSubnetID || undefined,
    capacityReservationGroupID: pool.capacityReservationGroupID || undefined,
    security: {
      encryptionAtHost: pool.enableEncryptionAtHost || undefined,
      trustedLaunch: { vtpm: enableVTPM || undefined, secureBoot: enableSecureBoot || undefined },
    },
    gpu: { mode: skipsDriver ? "None" : undefined },
    workloadRuntime: pool.workloadRuntime?.replace("KataMshv", "Kata").replace("OCIContainer", "") || undefined,
    artifactStreaming: { enabled: pool.artifactStreamingProfile?.enabled || undefined },
    kubelet: kubeletOf(pool),
    linuxOSConfig: osConfigOf(pool),
    localDNS: dns?.mode && {
      mode: dns.mode,
      vnetDNSOverrides: zoneList(dns.vnetDNSOverrides),
      kubeDNSOverrides: zoneList(dns.kubeDNSOverrides),
    },
    tags: Object.fromEntries(Object.entries(pool.tags ?? {}).slice(0, TAGS_KEPT)),
  });
}

const kubeletOf = ({ kubeletConfig: kubelet = {} }: AgentPool) => ({
  cpuManagerPolicy: kubelet.cpuManagerPolicy || undefined,
  cpuCFSQuota: kubelet.cpuCFSQuota,
  cpuCFSQuotaPeriod: kubelet.cpuCFSQuotaPeriod || undefined,
  imageGCHighThresholdPercent: kubelet.imageGcHighThreshold,
  imageGCLowThresholdPercent: kubelet.imageGcLowThreshold,
  topologyManagerPolicy: kubelet.topologyManagerPolicy || undefined,
  allowedUnsafeSysctls: kubelet.allowedUnsafeSysctls,
  containerLogMaxSize: inUnit(kubelet.containerLogMaxSizeMB || undefined, "Mi"),
  containerLogMaxFiles: kubelet.containerLogMaxFiles || undefined,
  podPidsLimit: kubelet.podMaxPids || undefined,
  failSwapOn: kubelet.failSwapOn,
});

const osConfigOf = ({ linuxOSConfig: os = {} }: AgentPool) => ({
  swapFileSize: inUnit(os.swapFileSizeMB || undefined, "Mi"),
  transparentHugePageEnabled: os.transparentHugePageEnabled || undefined,
  transparentHugePageDefrag: os.transparentHugePageDefrag || undefined,
  sysctls: os.sysctls,
});

const zoneList = (overrides: NonNullable<AgentPool["localDNSProfile"]>["vnetDNSOverrides"] = {}) =>
  Object.entries(overrides).map(([zone, { cacheDurationInSeconds, serveStaleDurationInSeconds, ...rest }]) =>
    withoutEmpty({
      zone,
      ...rest,
      cacheDuration: inUnit(cacheDurationInSeconds, "s"),
      serveStaleDuration: inUnit(serveStaleDurationInSeconds, "s"),
    }),
  );

/** Without the fields that are unset, and the maps and lists that hold nothing. */
export function withoutEmpty(fields: Fields): Fields {
  const entries = Object.entries(fields).map(
    ([key, value]) => [key, isFields(value) ? withoutEmpty(value) : value] as const,
  );
  const isEmpty = (value: unknown) =>
    value === undefined || (typeof value === "object" && Object.keys(value!).length === 0);
  return Object.fromEntries(entries.filter(([, value]) => !isEmpty(value)));
}
