// What a subscription offers in a region, and what it has lately refused. Every cluster there shares both.
import * as z from "zod";
import type { Region } from "../../api/cluster.ts";
import { CAPACITY_TYPES } from "../../api/names.ts";
import { mergeCatalog } from "../../catalog/catalog.ts";
import type { Catalog, UnavailableOffering } from "../../catalog/types.ts";
import { regionKey, type RegionFacts } from "../../model/facts.ts";
import { HOUR, MINUTE } from "../../util/time.ts";
import { update, type Pass } from "../pass-state.ts";
import type { Ports } from "../ports.ts";
import { defineDocument, readDocument, updateDocument, writeDocument } from "./documents.ts";

const REFRESH_MS = 12 * HOUR;

const strings = z.record(z.string(), z.string());
const catalogSchema = z.looseObject({
  location: z.string(),
  sizes: z.array(
    z.looseObject({
      name: z.string(),
      family: z.string(),
      vcpus: z.number(),
      memoryMiB: z.number(),
      gpus: z.number(),
      zones: z.array(z.string()),
      labels: strings,
      prices: z.record(z.string(), z.number().optional()),
    }),
  ),
  disks: z.array(z.object({ premium: z.boolean(), sizeGB: z.number(), pricePerHour: z.number() })),
}) as unknown as z.ZodType<Catalog>;

const storedCatalogSchema = z.object({
  catalog: catalogSchema.optional(),
  missingSince: z.record(z.string(), z.number()),
  zones: strings.optional(),
  /** Why the last refresh failed. */
  problem: z.string().optional(),
  refreshAtMs: z.number(),
});
type StoredCatalog = z.infer<typeof storedCatalogSchema>;

const unavailableSchema = z.object({
  size: z.string().optional(),
  andAlike: z.boolean().optional(),
  family: z.string().optional(),
  minVcpus: z.number().optional(),
  arch: z.string().optional(),
  imageKey: z.string().optional(),
  zone: z.string().optional(),
  capacityType: z.enum(CAPACITY_TYPES).optional(),
  reason: z.string(),
  untilMs: z.number(),
});

const CATALOG = defineDocument({ name: "catalog", version: 1, schema: storedCatalogSchema });
const UNAVAILABLE = defineDocument<UnavailableOffering[]>({
  name: "unavailable",
  version: 1,
  schema: z.array(unavailableSchema),
});

const pathOf = (region: Region, file: string) =>
  `regions/${regionKey(region).split("/").map(encodeURIComponent).join("/")}/${file}`;

/** A pass that someone waits for puts up with an old catalog, since a fresh one takes seconds. */
export async function readRegion(ports: Ports, region: Region, isInline: boolean): Promise<RegionFacts> {
  const { blobs, cache } = ports;
  const path = pathOf(region, "catalog.json");
  const [stored, blocks] = await Promise.all([
    readDocument(blobs, CATALOG, path, cache),
    readDocument(blobs, UNAVAILABLE, pathOf(region, "unavailable.json"), cache),
  ]);
  let known = stored.value;
  if (!known || (ports.nowMs() >= known.refreshAtMs && !(isInline && known.catalog))) {
    known = await refresh(ports, region, known);
    await writeDocument(blobs, CATALOG, path, known, stored.etag, cache);
  }
  return {
    region,
    catalog: known.catalog
      ? { state: "found", value: known.catalog }
      : { state: "unknown", reason: known.problem ?? "" },
    zones: known.zones,
    blocks: blocks.value ?? [],
  };
}

async function refresh(ports: Ports, region: Region, old: StoredCatalog | undefined): Promise<StoredCatalog> {
  const [fresh, mapping] = await Promise.all([ports.cloud.catalog(region), ports.cloud.zoneMapping(region)]);
  const nowMs = ports.nowMs();
  const zones = mapping.state === "found" ? mapping.value : old?.zones;
  if (fresh.state !== "found" || fresh.value.sizes.length === 0) {
    const problem = fresh.state === "unknown" ? fresh.reason : "Azure lists none there; check spec.location";
    const askedForMs = (fresh.state === "unknown" && fresh.retryAtMs) || 0;
    const refreshAtMs = Math.max(askedForMs, nowMs + (old?.catalog ? 10 * MINUTE : MINUTE / 4));
    return { missingSince: {}, ...old, zones, problem, refreshAtMs };
  }
  return {
    ...mergeCatalog(old?.catalog, fresh.value, old?.missingSince ?? {}, nowMs),
    zones,
    refreshAtMs: nowMs + REFRESH_MS,
  };
}

const scopeOf = ({ size, family, minVcpus, arch, imageKey, zone, capacityType }: UnavailableOffering) =>
  JSON.stringify([size, family, minVcpus, arch, imageKey, zone, capacityType]);

export async function markUnavailable(
  pass: Pass,
  { region, offering }: { region: Region; offering: UnavailableOffering },
): Promise<void> {
  const { blobs, cache } = pass.ports;
  const nowMs = pass.ports.nowMs();
  const has = (blocks: UnavailableOffering[]) =>
    blocks.some((each) => each.untilMs > nowMs && scopeOf(each) === scopeOf(offering));
  const adding = (blocks: UnavailableOffering[] = []) =>
    has(blocks) ? blocks : [...blocks.filter(({ untilMs }) => untilMs > nowMs), offering];

  // In the facts first, so that this pass avoids the offering even if it cannot tell the others.
  const known = pass.facts.regions.get(regionKey(region));
  if (known && has(known.blocks)) return;
  if (known)
    update(pass, {
      regions: new Map(pass.facts.regions).set(regionKey(region), { ...known, blocks: adding(known.blocks) }),
    });
  await updateDocument(blobs, UNAVAILABLE, pathOf(region, "unavailable.json"), adding, cache);
}
