import { usesTrustedLaunch } from "../api/resources/node-class.ts";
import { HOURS_PER_MONTH } from "../util/figures.ts";
import { DISK_TIERS } from "./prices.ts";
import type { Catalog, LocalDisk, Size } from "./types.ts";

interface DiskSettings {
  osDiskSizeGB?: number;
  /** Unset means ephemeral where it fits. */
  osDiskType?: "Managed" | "Ephemeral";
  security?: { trustedLaunch?: { vtpm?: boolean; secureBoot?: boolean } };
}

type OsDisk =
  | { kind: "ephemeral"; sizeGB: number; placement: LocalDisk["placement"] }
  | { kind: "managed"; sizeGB: number; storageAccountType: "Premium_LRS" | "StandardSSD_LRS" };

const DEFAULT_SIZE_GB = 128;
/** Azure's limit, however large the size's local disk is. */
const LARGEST_EPHEMERAL_GB = 2040;

/** A size that cannot hold a required ephemeral disk is never offered, so that case does not reach here. */
export function osDiskFor(settings: DiskSettings, size: Size): OsDisk {
  const sizeGB = settings.osDiskSizeGB ?? DEFAULT_SIZE_GB;
  if (settings.osDiskType !== "Managed" && size.ephemeralDisk && sizeGB <= LARGEST_EPHEMERAL_GB) {
    // Trusted Launch keeps its guest state on the same disk.
    const neededGB = sizeGB + (usesTrustedLaunch(settings) ? 1 : 0);
    const local = [size.ephemeralDisk, ...(size.otherEphemeralDisks ?? [])].find((each) => neededGB <= each.sizeGB);
    if (local) return { kind: "ephemeral", sizeGB, placement: local.placement };
  }
  return { kind: "managed", sizeGB, storageAccountType: size.premiumStorage ? "Premium_LRS" : "StandardSSD_LRS" };
}

/** Per hour. Azure bills a managed disk as the smallest tier that holds it. A catalog may have no disk rows. */
export function osDiskPrice(disk: OsDisk, listed: Catalog["disks"]): number {
  if (disk.kind === "ephemeral") return 0;
  const premium = disk.storageAccountType === "Premium_LRS";
  const tier = DISK_TIERS.find(({ sizeGB }) => sizeGB >= disk.sizeGB) ?? DISK_TIERS.at(-1)!;
  const row = listed.find((entry) => entry.premium === premium && entry.sizeGB === tier.sizeGB);
  return row?.pricePerHour ?? (premium ? tier.premium : tier.standard) / HOURS_PER_MONTH;
}
