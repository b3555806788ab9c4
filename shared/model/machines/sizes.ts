// VM sizes by name, in the catalogs that the pass has read.
import { parseResourceId } from "../../api/resource-id.ts";
import type { Catalog, Size } from "../../catalog/types.ts";
import { perObject } from "../../util/memo.ts";
import { regionKey, type Facts } from "../facts.ts";

export const sizesByName = perObject(
  ({ sizes }: Catalog) => new Map(sizes.map((size) => [size.name.toLowerCase(), size])),
);

/** Prices are the same in every subscription. */
export function sizeIn(facts: Facts, location: string, name: string): Size | undefined {
  for (const { region, catalog } of facts.regions.values()) {
    const isHere = catalog.state === "found" && region.location === location;
    const size = isHere && sizesByName(catalog.value).get(name.toLowerCase());
    if (size) return size;
  }
  return undefined;
}

/** In the catalog of the machine's own subscription. */
export function sizeOfMachine(facts: Facts, machineId: string, location = "", name = ""): Size | undefined {
  const subscriptionID = parseResourceId(machineId)?.subscriptionID ?? "";
  const catalog = facts.regions.get(regionKey({ subscriptionID, location }))?.catalog;
  return catalog?.state === "found" ? sizesByName(catalog.value).get(name.toLowerCase()) : undefined;
}
