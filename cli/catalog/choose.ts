// The sizes and prices that a command works with: from files, from `joinery catalog`, or built in.
import { Option } from "commander";
import { pricesIn, REGIONS, skusIn } from "../../sandbox/catalog/catalog.ts";
import type { Node } from "../../shared/api/core/kubernetes.ts";
import { LABEL } from "../../shared/api/names.ts";
import { regionName } from "../../shared/api/resource-id.ts";
import { HOUR } from "../../shared/util/time.ts";
import { UsageError } from "../errors.ts";
import { readCatalogFiles, type CatalogRows } from "../manifests/catalog-files.ts";
import { keptCatalog, type Fetched } from "./cache.ts";

export interface CatalogFlags {
  skus?: string;
  prices?: string;
  region?: string;
}

const DEFAULT_REGION = "southcentralus";
const STALE_MS = 30 * 24 * HOUR;

export const catalogOptions = () => [
  new Option("--region <name>", "the region (default: that of the Nodes, the SKU file or the last joinery catalog)"),
  new Option("--skus <file>", "VM sizes, as az vm list-skus prints them, in place of joinery catalog's"),
  new Option("--prices <file>", "their prices, as the Retail Prices API gives them"),
];

/** The files, or else the built-in catalog. */
export async function catalogRows({ skus, prices, region }: CatalogFlags): Promise<CatalogRows> {
  if (skus && prices) return readCatalogFiles(skus, prices, region);
  if (skus || prices) throw new UsageError("--skus and --prices go together; give both, or neither");
  const location = region ?? DEFAULT_REGION;
  if (!REGIONS.includes(location)) {
    throw new UsageError(
      `The built-in catalog has ${REGIONS.join(", ")}; for another, run joinery catalog --region ${location}`,
    );
  }
  return { location, skus: skusIn(location), prices: pricesIn(location) };
}

/** `notes` say whose prices they are, unless the user named the files. */
export async function chooseCatalog(
  flags: CatalogFlags,
  nodes: Node[] = [],
): Promise<{ rows: CatalogRows; notes: string[] }> {
  const asked = flags.region && regionName(flags.region);
  if (flags.skus ?? flags.prices) return { rows: await catalogRows({ ...flags, region: asked }), notes: [] };
  const region = asked ?? regionOf(nodes);
  const kept = await keptCatalog(region);
  if (kept) return { rows: kept, notes: [originOf(kept)] };

  // A cluster in any region gets a first answer.
  const isBorrowed = !asked && region !== undefined && !REGIONS.includes(region);
  const builtIn = await catalogRows({ region: isBorrowed ? undefined : region });
  const rows = isBorrowed
    ? (JSON.parse(JSON.stringify(builtIn).replaceAll(DEFAULT_REGION, region)) as CatalogRows)
    : builtIn;
  return { rows, notes: [`Prices are illustrative. For real ones, run joinery catalog --region ${region ?? "NAME"}.`] };
}

function regionOf(nodes: Node[]): string | undefined {
  const named = nodes.flatMap(({ metadata }) => metadata.labels?.[LABEL.region]?.toLowerCase() ?? []);
  const byName = Map.groupBy(
    named.filter((name) => /^[a-z0-9]+$/.test(name)),
    (name) => name,
  );
  return [...byName.values()].sort((a, b) => b.length - a.length)[0]?.[0];
}

function originOf({ location, fetchedAt, fromSandbox }: Fetched): string {
  const fetch = `run joinery catalog --region ${location}`;
  if (fromSandbox) return `Prices are a sandbox's, so they are illustrative. For real ones, ${fetch}.`;
  const origin = `Prices are Azure's for ${location}, as of ${fetchedAt.slice(0, 10)}.`;
  return Date.now() > Date.parse(fetchedAt) + STALE_MS ? `${origin} For today's, ${fetch}.` : origin;
}
