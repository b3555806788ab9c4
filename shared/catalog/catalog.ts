import { compareText } from "../util/text.ts";
import { HOUR } from "../util/time.ts";
import { currentRows, diskPrices, linuxPrices, type PriceRow } from "./prices.ts";
import { sizeFrom, type Sku } from "./sizes.ts";
import type { Catalog, Size } from "./types.ts";

/** When each size (`NAME`) or price (`NAME/spot`) was first missed, in milliseconds. */
type MissingSince = Record<string, number>;

const MISSING_GRACE_MS = 24 * HOUR;

const isObject = (row: unknown): row is object => typeof row === "object" && row !== null;
const byName = (a: Size, b: Size) => compareText(a.name, b.name);

/** Joins Resource SKUs and Retail Prices rows, both as Azure sends them. */
export function buildCatalog(location: string, skus: unknown[], priceRows: unknown[]): Catalog {
  const region = location.toLowerCase();
  const rows = currentRows(priceRows.filter<PriceRow>(isObject), region);
  const prices = linuxPrices(rows);
  const sizes = new Map<string, Size>();
  for (const sku of skus.filter<Sku>(isObject)) {
    const listed = prices.get(sku.name?.toLowerCase() ?? "");
    const size = sizeFrom(sku, region, listed?.prices ?? {});
    if (size && listed?.planRates) size.planRates = listed.planRates;
    if (size) sizes.set(size.name, size);
  }
  return { location: region, sizes: [...sizes.values()].sort(byName), disks: diskPrices(rows) };
}

/** Azure's lists sometimes come back partial, so a size or a price goes only once it has stayed missing for a day. */
export function mergeCatalog(
  previous: Catalog | undefined,
  fresh: Catalog,
  missingSince: MissingSince,
  nowMs: number,
): { catalog: Catalog; missingSince: MissingSince } {
  const stillMissing: MissingSince = {};
  const keeps = (key: string) => {
    const sinceMs = missingSince[key] ?? nowMs;
    if (nowMs - sinceMs >= MISSING_GRACE_MS) return false;
    stillMissing[key] = sinceMs;
    return true;
  };

  const sizes = new Map(fresh.sizes.map((size) => [size.name, size]));
  for (const old of previous?.sizes ?? []) {
    const size = sizes.get(old.name);
    if (!size) {
      if (keeps(old.name)) sizes.set(old.name, old);
      continue;
    }
    const kept = Object.entries(old.prices).filter(([type]) => !(type in size.prices) && keeps(`${old.name}/${type}`));
    const rates = !size.prices["on-demand"] && old.planRates && { planRates: old.planRates };
    sizes.set(old.name, { ...size, ...rates, prices: { ...size.prices, ...Object.fromEntries(kept) } });
  }

  const oldDisks = (previous?.disks ?? []).filter(
    (old) => !fresh.disks.some((disk) => disk.premium === old.premium && disk.sizeGB === old.sizeGB),
  );
  const disks = [...fresh.disks, ...oldDisks].sort((a, b) => a.sizeGB - b.sizeGB);
  return {
    catalog: { location: fresh.location, sizes: [...sizes.values()].sort(byName), disks },
    missingSince: stillMissing,
  };
}
