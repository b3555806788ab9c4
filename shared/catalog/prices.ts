import * as z from "zod";
import { HOURS_PER_MONTH } from "../util/figures.ts";
import { cached } from "../util/memo.ts";
import { compareText } from "../util/text.ts";
import type { Catalog, PlanTerm, Size } from "./types.ts";

/** A row of the Retail Prices API, as far as it is read here. */
export const priceRowSchema = z
  .object({
    type: z.string(),
    armRegionName: z.string(),
    armSkuName: z.string(),
    productName: z.string(),
    skuName: z.string(),
    meterName: z.string(),
    retailPrice: z.number(),
    effectiveStartDate: z.string(),
    savingsPlan: z.array(z.object({ term: z.string(), retailPrice: z.number() }).partial()),
  })
  .partial();
export type PriceRow = z.infer<typeof priceRowSchema>;

/** The managed disk tiers (P10, E10) that OS disks range over, with monthly list prices in eastus. */
export const DISK_TIERS = [
  { tier: 4, sizeGB: 32, premium: 5.28, standard: 2.4 },
  { tier: 6, sizeGB: 64, premium: 10.21, standard: 4.8 },
  { tier: 10, sizeGB: 128, premium: 19.71, standard: 9.6 },
  { tier: 15, sizeGB: 256, premium: 38.02, standard: 19.2 },
  { tier: 20, sizeGB: 512, premium: 73.22, standard: 38.4 },
  { tier: 30, sizeGB: 1024, premium: 135.17, standard: 76.8 },
  { tier: 40, sizeGB: 2048, premium: 259.05, standard: 153.6 },
  { tier: 50, sizeGB: 4096, premium: 495.57, standard: 307.2 },
];

// Cloud Services rows carry a VM's name and the Windows price, without saying "Windows".
const OTHER_PRODUCT = /Windows|Cloud ?Services|Dedicated ?Host/i;
const DISK_PRODUCT = /^(Premium|Standard) SSD Managed Disks$/;
// The same tier also has meters for mounts and operations.
const DISK_METER = /^([PE])(\d+)(?: LRS)? Disks?$/;

/** The pay-as-you-go rows of one region, oldest first, so that a newer price replaces an older one. */
export function currentRows(rows: PriceRow[], location: string): PriceRow[] {
  return rows
    .filter(
      (row) =>
        row.type === "Consumption" &&
        typeof row.retailPrice === "number" &&
        row.retailPrice > 0 &&
        (row.armRegionName?.toLowerCase() ?? location) === location,
    )
    .sort((a, b) => compareText(a.effectiveStartDate ?? "", b.effectiveStartDate ?? ""));
}

const TERMS = new Map<string | undefined, PlanTerm>([
  ["1 Year", "P1Y"],
  ["3 Years", "P3Y"],
]);

function planRatesOf(listed: NonNullable<PriceRow["savingsPlan"]>): Size["planRates"] {
  const rates = listed.filter((each) => TERMS.has(each?.term) && Number(each.retailPrice) > 0);
  return Object.fromEntries(rates.map(({ term, retailPrice }) => [TERMS.get(term)!, Number(retailPrice)]));
}

type Prices = Pick<Size, "prices" | "planRates">;

/** Linux prices by lower-case size name. */
export function linuxPrices(rows: PriceRow[]): Map<string, Prices> {
  const bySize = new Map<string, Prices>();
  for (const row of rows) {
    const meter = `${row.skuName} ${row.meterName}`;
    if (!row.armSkuName || OTHER_PRODUCT.test(row.productName ?? "") || meter.includes("Low Priority")) continue;
    const size = cached(bySize, row.armSkuName.toLowerCase(), () => ({ prices: {} }));
    const isSpot = meter.includes(" Spot");
    size.prices[isSpot ? "spot" : "on-demand"] = row.retailPrice;
    if (!isSpot && Array.isArray(row.savingsPlan)) size.planRates = planRatesOf(row.savingsPlan);
  }
  return bySize;
}

export function diskPrices(rows: PriceRow[]): Catalog["disks"] {
  const byTier = new Map<string, Catalog["disks"][number]>();
  for (const row of rows) {
    const meter = DISK_PRODUCT.test(row.productName ?? "") && DISK_METER.exec(row.meterName ?? "");
    const sizeGB = meter && DISK_TIERS.find(({ tier }) => tier === Number(meter[2]))?.sizeGB;
    if (!meter || !sizeGB || !row.retailPrice || row.skuName?.includes("ZRS")) continue;
    const pricePerHour = row.retailPrice / HOURS_PER_MONTH;
    byTier.set(`${meter[1]}${meter[2]}`, { premium: meter[1] === "P", sizeGB, pricePerHour });
  }
  return [...byTier.values()].sort((a, b) => a.sizeGB - b.sizeGB);
}
