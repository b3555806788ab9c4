// Reads a region's price list. Azure allows about ten pages a minute, so what has been read is kept, for every subscription.
import * as z from "zod";
import type { Read, Unknown } from "../api/read.ts";
import { priceRowSchema, type PriceRow } from "../catalog/prices.ts";
import type { Blobs } from "../reconcile/ports.ts";
import { defineDocument, readDocument, writeDocument } from "../reconcile/store/documents.ts";
import { sharedInFlight } from "../util/concurrent.ts";
import { HOUR } from "../util/time.ts";
import { MOST_PAGES, readPage, unreadable, type Ask } from "./answers.ts";

const PATH = "/api/retail/prices";
const KEPT_MS = HOUR;

const LISTS = [
  // The API has no `not`. These two leave a third of the rows.
  "serviceName eq 'Virtual Machines' and contains(productName, 'Windows') ne true and contains(skuName, 'Low Priority') ne true",
  "serviceName eq 'Storage' and productName eq 'Premium SSD Managed Disks'",
  "serviceName eq 'Storage' and productName eq 'Standard SSD Managed Disks'",
];

const listSchema = z.object({
  filter: z.string(),
  rows: z.array(priceRowSchema),
  isWhole: z.boolean(),
  /** To the next page. */
  link: z.string().optional(),
});
type List = z.infer<typeof listSchema>;

const PRICES = defineDocument({
  name: "prices",
  version: 1,
  schema: z.object({ startedAtMs: z.number(), lists: z.array(listSchema) }),
});
/** Of Azure's twenty fields. */
const KEPT_FIELDS = Object.keys(priceRowSchema.shape) as (keyof PriceRow)[];

export const quoted = (text: string) => `'${text.replaceAll("'", "''")}'`;

async function readRemainingPages(ask: Ask, list: List): Promise<{ list: List; problem?: Unknown }> {
  for (let pages = 0; !list.isWhole; pages++) {
    const { filter, rows, link } = list;
    const page =
      pages < MOST_PAGES && (await readPage<PriceRow>(ask, { operation: "listPrices", path: PATH, filter, link }));
    if (!page || page.state !== "found")
      return { list, problem: page && page.state === "unknown" ? page : unreadable(PATH) };
    list = { filter, rows: rows.concat(page.value.rows), link: page.value.link, isWhole: !page.value.link };
  }
  return { list };
}

const slimmed = (list: List): List => ({
  ...list,
  rows: list.rows.map((row) => Object.fromEntries(KEPT_FIELDS.map((field) => [field, row[field] ?? undefined]))),
});

export type ReadPrices = (location: string) => Promise<Read<PriceRow[]>>;

export function priceReader(ask: Ask, blobs: Blobs, nowMs: () => number): ReadPrices {
  async function read(location: string): Promise<Read<PriceRow[]>> {
    const path = `regions/prices/${encodeURIComponent(location)}.json`;
    const stored = await readDocument(blobs, PRICES, path);
    const inRegion = `armRegionName eq ${quoted(location)} and priceType eq 'Consumption'`;
    const none = LISTS.map((kind) => ({ filter: `${kind} and ${inRegion}`, rows: [], isWhole: false }));
    const isRecent = stored.value && nowMs() < stored.value.startedAtMs + KEPT_MS;
    const before = isRecent ? stored.value! : { startedAtMs: nowMs(), lists: none };

    const results = await Promise.all(before.lists.map((list) => readRemainingPages(ask, list)));
    const lists = results.map(({ list }) => list);
    if (lists.some((list, index) => list !== before.lists[index])) {
      // It only saves calls.
      await writeDocument(blobs, PRICES, path, { ...before, lists: lists.map(slimmed) }, stored.etag).catch(() => {});
    }
    const problem = results.find(({ problem }) => problem)?.problem;
    if (problem) return { ...problem, reason: `The price list could not be read. ${problem.reason}` };
    return { state: "found", value: lists.flatMap(({ rows }) => rows) };
  }
  const inFlight = sharedInFlight<Read<PriceRow[]>>();
  return (location) => inFlight(location, () => read(location));
}
