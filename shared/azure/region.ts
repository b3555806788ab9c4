// Reads a region's sizes, prices, quota and zones.
import type { Usage } from "@azure/arm-compute/models/compute";
import type { Region } from "../api/cluster.ts";
import type { Read } from "../api/read.ts";
import type { Quota } from "../model/machines/machines.ts";
import { mapRead, readList, required, type Ask } from "./answers.ts";
import type { ArmCall } from "./arm.ts";
import { quoted, type ReadPrices } from "./prices.ts";

const subscriptionPath = (region: Region) => `/subscriptions/${encodeURIComponent(region.subscriptionID)}`;

const readAll = async <T>(ask: Ask, call: ArmCall) => required(await readList<T>(ask, call), call.path);

export async function readCatalog<T>(
  ask: Ask,
  region: Region,
  readPrices: ReadPrices,
  build: (location: string, skus: unknown[], prices: unknown[]) => T,
): Promise<Read<T>> {
  const location = region.location.toLowerCase();
  const path = `${subscriptionPath(region)}/providers/Microsoft.Compute/skus`;
  const [skus, prices] = await Promise.all([
    readAll(ask, { operation: "listSkus", path, filter: `location eq ${quoted(location)}` }),
    readPrices(location),
  ]);
  if (skus.state !== "found") return skus;
  if (skus.value.length === 0) {
    return { state: "unknown", reason: `Azure lists no VM sizes in "${location}". Check the region's name.` };
  }
  return mapRead(prices, (rows) => build(location, skus.value, rows));
}

export async function readQuota(ask: Ask, region: Region): Promise<Read<Quota>> {
  const location = encodeURIComponent(region.location);
  const path = `${subscriptionPath(region)}/providers/Microsoft.Compute/locations/${location}/usages`;
  return mapRead(await readAll<Usage>(ask, { operation: "listUsages", path }), (usages) =>
    Object.fromEntries(
      usages.map(({ name, currentValue, limit }) => [
        name.value!.toLowerCase(),
        { used: Number(currentValue), limit: Number(limit) },
      ]),
    ),
  );
}

interface Location {
  name: string;
  availabilityZoneMappings?: { logicalZone: string; physicalZone: string }[];
}

export async function readZoneMapping(ask: Ask, region: Region): Promise<Read<Record<string, string>>> {
  const path = `${subscriptionPath(region)}/locations`;
  const read = await readAll<Location>(ask, { operation: "listLocations", path });
  if (read.state !== "found") return read;
  const location = read.value.find(({ name }) => name.toLowerCase() === region.location.toLowerCase());
  if (!location) return { state: "absent" };
  const zones = location.availabilityZoneMappings ?? [];
  return { state: "found", value: Object.fromEntries(zones.map((zone) => [zone.logicalZone, zone.physicalZone])) };
}
