import type { Sku } from "../../shared/catalog/sizes.ts";
import { UsageError } from "../errors.ts";
import { documentsIn, isFields } from "./documents.ts";
import { readSource } from "./files.ts";

/** The rows that a catalog is built from, as Azure sends them. */
export interface CatalogRows {
  location: string;
  skus: unknown[];
  prices: unknown[];
}

/** The region is that of the SKU file, and has to be named only if the file has several. */
export async function readCatalogFiles(skusPath: string, pricesPath: string, region?: string): Promise<CatalogRows> {
  const skus = await readRows(skusPath, "value", "az vm list-skus");
  const prices = await readRows(pricesPath, "Items", "the Retail Prices API");
  if (prices.length === 0) throw new UsageError(`${pricesPath}: has no rows; give the output of the Retail Prices API`);
  const quoted = prices.findIndex((row) => isFields(row) && typeof row.retailPrice === "string");
  if (quoted >= 0)
    throw new UsageError(`${pricesPath}, row ${quoted + 1}: retailPrice: must be a number, without quotes`);
  const machines = skus.filter<Sku>(isFields).filter((sku) => sku.resourceType === "virtualMachines");
  const places = machines.flatMap((sku) => sku.locations ?? sku.locationInfo?.map((info) => info.location) ?? []);
  const regions = [...new Set(places.map((name) => String(name).toLowerCase()))];
  if (regions.length === 0) throw new UsageError(`${skusPath}: has no rows with resourceType virtualMachines`);

  const location = region?.toLowerCase() ?? (regions.length === 1 ? regions[0] : undefined);
  if (!location || !regions.includes(location)) {
    throw new UsageError(`${skusPath}: has sizes for ${regions.join(", ")}; choose one with --region`);
  }
  return { location, skus, prices };
}

/** Takes a reply, several pages of replies in a row, or the bare array that the Azure CLI prints. */
async function readRows(path: string, field: string, origin: string): Promise<unknown[]> {
  return documentsIn(await readSource(path)).flatMap(({ value, where }) => {
    const rows = isFields(value) ? value[field] : (value ?? []);
    if (!Array.isArray(rows)) throw new UsageError(`${where}: has no "${field}" list; give the output of ${origin}`);
    return rows as unknown[];
  });
}
