import { GROUP, LABEL } from "../api/names.ts";
import type { Size } from "./types.ts";

export const SIZE_LABEL = {
  name: `${GROUP.azure}/sku-name`,
  family: `${GROUP.azure}/sku-family`,
  series: `${GROUP.azure}/sku-series`,
  version: `${GROUP.azure}/sku-version`,
  cpu: `${GROUP.azure}/sku-cpu`,
  memory: `${GROUP.azure}/sku-memory`,
  acceleratedNetworking: `${GROUP.azure}/sku-networking-accelerated`,
  premiumStorage: `${GROUP.azure}/sku-storage-premium-capable`,
  ephemeralDiskSize: `${GROUP.azure}/sku-storage-ephemeralos-maxsize`,
  gpuCount: `${GROUP.azure}/sku-gpu-count`,
  gpuManufacturer: `${GROUP.azure}/sku-gpu-manufacturer`,
  gpuName: `${GROUP.azure}/sku-gpu-name`,
} as const;

/** A row of ARM's Resource SKUs list, as far as it is read here. */
export interface Sku {
  resourceType?: string;
  name?: string;
  family?: string;
  locations?: string[];
  locationInfo?: { location?: string; zones?: string[]; zoneDetails?: ZoneDetails[] }[];
  capabilities?: { name: string; value: string }[];
  restrictions?: { type?: string; values?: string[]; restrictionInfo?: { locations?: string[]; zones?: string[] } }[];
}

/** Azure's answers spell the list of zones `Name`, and its specification `name`. */
interface ZoneDetails extends Pick<Sku, "capabilities"> {
  name?: string[];
  Name?: string[];
}

type Capabilities = Map<string, string>;

// Family, subfamily, vCPUs, features, accelerator, version. Constrained sizes (E8-4s_v5) do not match, on purpose.
export const SIZE_NAME =
  /^Standard_([A-Z])([A-Z]{0,2})\d+([a-z]*)(?:_(?![vV]\d(?:_|$)|Promo)(\w+?))??(?:_[vV](\d))?(?:_Promo)?$/;
// Confidential sizes need a special image, and the GPUs and FPGAs of NG, NP and NVv4 have no Linux device plugin.
export const UNUSABLE_SIZE = /^Standard_(DC|EC|NCC|NG|NP|NV\d+ah?s_v4|E64is?_v3$)/;
const AMD_GPU = /_(V710|MI\d+X?)_/;
export const ARCHITECTURES = new Map([
  ["x64", "amd64"],
  ["Arm64", "arm64"],
]);
const MIN_VCPUS = 2;
const MIN_MEMORY_MIB = 3584;

/** Azure marks a size that takes premium disks with an s, or in its oldest series as DS or GS. */
export function isNamedPremium(name: string): boolean {
  const [, , subfamily, features = ""] = SIZE_NAME.exec(name) ?? [];
  return features.includes("s") || subfamily === "S";
}

/** The size that a SKU row describes, or nothing if it cannot be a node in this region. */
export function sizeFrom(sku: Sku, location: string, prices: Size["prices"]): Size | undefined {
  const name = sku.name ?? "";
  const parts = sku.resourceType === "virtualMachines" && !UNUSABLE_SIZE.test(name) && SIZE_NAME.exec(name);
  const zones = parts && zonesOf(sku, location);
  if (!parts || !zones) return undefined;

  const can: Capabilities = new Map();
  for (const capability of sku.capabilities ?? []) can.set(capability.name, capability.value);
  const arch = ARCHITECTURES.get(can.get("CpuArchitectureType") ?? "");
  const vcpus = Number(can.get("vCPUs"));
  const memoryMiB = Math.floor(Number(can.get("MemoryGB")) * 1024);
  if (!arch || !(vcpus >= MIN_VCPUS && memoryMiB >= MIN_MEMORY_MIB)) return undefined;

  const size: Size = {
    name,
    family: sku.family ?? "",
    vcpus,
    memoryMiB,
    gpus: Math.floor(Number(can.get("GPUs"))) || 0,
    zones,
    labels: {},
    prices,
    acceleratedNetworking: can.get("AcceleratedNetworkingEnabled") === "True",
    premiumStorage: can.get("PremiumIO") === "True",
    encryptionAtHost: can.get("EncryptionAtHostSupported") === "True",
    trustedLaunch: Boolean(can.get("HyperVGenerations")?.includes("V2")) && can.get("TrustedLaunchDisabled") !== "True",
    spotCapable: can.has("LowPriorityCapable") ? can.get("LowPriorityCapable") === "True" : prices.spot !== undefined,
  };
  Object.assign(size, statedLimits(can));
  const ultraSsdZones = ultraSsdZonesOf(sku, location).filter((zone) => zones.includes(zone));
  if (ultraSsdZones.length > 0) size.ultraSsdZones = ultraSsdZones;
  size.labels = labelsOf(size, parts, arch, location);
  // A trimmed list of SKUs may not say, but the name does.
  if (!can.has("PremiumIO")) size.labels[SIZE_LABEL.premiumStorage] = String(isNamedPremium(name));

  // Azure counts a disk's "GB" in GiB. The label is in decimal GB, as Karpenter's is.
  const disks = localDisks(can);
  const [best, ...others] = disks.map(({ placement, bytes }) => ({ placement, sizeGB: Math.floor(bytes / 2 ** 30) }));
  if (best) {
    size.ephemeralDisk = best;
    if (others.length > 0) size.otherEphemeralDisks = others;
    size.labels[SIZE_LABEL.ephemeralDiskSize] = String(Math.floor(Math.max(...disks.map(({ bytes }) => bytes)) / 1e9));
  }
  return size;
}

/** What Azure says of some sizes only. */
function statedLimits(can: Capabilities): Partial<Size> {
  const size: Partial<Size> = {};
  if (can.has("HyperVGenerations")) size.generations = can.get("HyperVGenerations");
  if (can.has("DiskControllerTypes")) size.controllers = can.get("DiskControllerTypes")?.toLowerCase();
  // Month first. Most sizes have the year 9999.
  const [, month, day, year] = /^(\d\d)\/(\d\d)\/(2\d{3})/.exec(can.get("RetirementDateUtc") ?? "") ?? [];
  if (year) size.retiresAtMs = Date.UTC(Number(year), Number(month) - 1, Number(day));
  const maxDataDisks = Number(can.get("MaxDataDiskCount"));
  if (maxDataDisks > 0) size.maxDataDisks = maxDataDisks;
  return size;
}

function labelsOf(size: Size, parts: RegExpExecArray, arch: string, location: string): Record<string, string> {
  const [, family = "", subfamily, features, accelerator, version] = parts;
  const labels: Record<string, string> = {
    [LABEL.instanceType]: size.name,
    [LABEL.arch]: arch,
    [LABEL.os]: "linux",
    [LABEL.region]: location,
    [SIZE_LABEL.name]: size.name,
    [SIZE_LABEL.family]: family,
    [SIZE_LABEL.series]: `${family}${subfamily}${features}${version ? `_v${version}` : ""}`,
    [SIZE_LABEL.version]: version ?? "1",
    [SIZE_LABEL.cpu]: String(size.vcpus),
    [SIZE_LABEL.memory]: String(size.memoryMiB),
    [SIZE_LABEL.acceleratedNetworking]: String(size.acceleratedNetworking),
    [SIZE_LABEL.premiumStorage]: String(size.premiumStorage),
    [SIZE_LABEL.gpuCount]: String(size.gpus),
  };
  if (size.gpus > 0) {
    labels[SIZE_LABEL.gpuManufacturer] = AMD_GPU.test(size.name) ? "amd" : "nvidia";
    if (accelerator) labels[SIZE_LABEL.gpuName] = accelerator;
  }
  return labels;
}

/** The zones that this subscription may use, or nothing if the whole region is closed to it. */
function zonesOf(sku: Sku, location: string): string[] | undefined {
  const isHere = (name: string | undefined) => name?.toLowerCase() === location;
  const info = sku.locationInfo?.find((entry) => isHere(entry.location));
  if (!info && !sku.locations?.some(isHere)) return undefined;

  let zones = info?.zones ?? [];
  for (const { type, values, restrictionInfo } of sku.restrictions ?? []) {
    const locations = restrictionInfo?.locations ?? values;
    if (locations && !locations.some(isHere)) continue;
    if (type !== "Zone") return undefined;
    zones = zones.filter((zone) => !restrictionInfo?.zones?.includes(zone));
  }
  return zones.map((zone) => `${location}-${zone}`).sort();
}

const ultraSsdZonesOf = ({ locationInfo = [] }: Sku, location: string): string[] =>
  (locationInfo.find((entry) => entry.location?.toLowerCase() === location)?.zoneDetails ?? [])
    .filter(({ capabilities }) =>
      capabilities?.some(({ name, value }) => name === "UltraSSDAvailable" && value === "True"),
    )
    .flatMap(({ name, Name }) => name ?? Name ?? [])
    .map((zone) => `${location}-${zone}`)
    .sort();

function localDisks(can: Capabilities) {
  if (can.get("EphemeralOSDiskSupported") !== "True") return [];
  const allowed = can.get("SupportedEphemeralOSDiskPlacements") ?? "CacheDisk,ResourceDisk";
  const disks = [
    { placement: "NvmeDisk", bytes: Number(can.get("NvmeDiskSizeInMiB")) * 2 ** 20 },
    { placement: "CacheDisk", bytes: Number(can.get("CachedDiskBytes")) },
    { placement: "ResourceDisk", bytes: Number(can.get("MaxResourceVolumeMB")) * 2 ** 20 },
  ] as const;
  return disks.filter((disk) => disk.bytes > 0 && allowed.includes(disk.placement));
}
