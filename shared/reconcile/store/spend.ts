// A cluster's spend in Blob: the meter, rings of hours and of days, and what events say of machines' ends.
import * as z from "zod";
import { keyOf } from "../../model/ledger/ledger.ts";
import { closedPeriods, stopped } from "../../report/spend/meter.ts";
import { commonSpan, DAYS, HOURS, pageSchema, unitsOf, withPeriods } from "../../report/spend/periods.ts";
import type { Page, Span, Tier } from "../../report/spend/periods.ts";
import { meterSchema, type Meter } from "../../report/spend/stored.ts";
import { mapConcurrent } from "../../util/concurrent.ts";
import { DAY } from "../../util/time.ts";
import type { Blobs, Ports } from "../ports.ts";
import { defineDocument, readDocument, replaceDocument, updateDocument, writeDocument } from "./documents.ts";
import { clusterPath } from "./registry.ts";

const METER = defineDocument({ name: "spend-meter", version: 1, schema: meterSchema });
const PAGE = defineDocument({ name: "spend-page", version: 1, schema: pageSchema });
const REMOVED = defineDocument({ name: "removed", version: 1, schema: z.object({ atMs: z.number() }) });
const REMOVED_FOLDER = "removed/";

export const spendFolder = (cluster: string): string => clusterPath(cluster, "spend/");
const meterPath = (cluster: string) => `${spendFolder(cluster)}meter.json`;
const removedPath = (cluster: string) => `${REMOVED_FOLDER}${cluster}.json`;
export const endsFolder = (cluster: string): string => `${spendFolder(cluster)}ends/`;
const pagePath = (cluster: string, { name, lengthMs, kept }: Tier, { fromMs }: Span) =>
  `${spendFolder(cluster)}${name}/${(fromMs / lengthMs) % kept}.json`;

export const readMeter = (blobs: Blobs, cluster: string, cache?: Ports["cache"]) =>
  readDocument(blobs, METER, meterPath(cluster), cache);

export const writeMeter = ({ blobs, cache }: Ports, cluster: string, meter: Meter, etag: string) =>
  writeDocument(blobs, METER, meterPath(cluster), meter, etag, cache);

/** Undefined if the ring holds another time in its place. */
export async function readPage(blobs: Blobs, cluster: string, tier: Tier, unit: Span): Promise<Page | undefined> {
  const { value } = await readDocument(blobs, PAGE, pagePath(cluster, tier, unit));
  return value?.fromMs === unit.fromMs ? value : undefined;
}

/** What a ring still holds. */
export const keptBy = ({ lengthMs, kept }: Tier, nowMs: number): Span => ({
  fromMs: (Math.floor(nowMs / lengthMs) - kept + 1) * lengthMs,
  toMs: Infinity,
});

/**
 * Copies the hours that are over to their pages, and gives the meter without them. It goes in order of time, so
 * that after a crash a reader needs the meter only for what follows the last page.
 */
export async function filePeriods(blobs: Blobs, cluster: string, meter: Meter): Promise<Meter> {
  const periods = closedPeriods(meter);
  if (periods.length === 0) return meter;
  const all = { fromMs: periods[0]!.fromMs, toMs: periods.at(-1)!.toMs };
  const spent = periods.filter(({ lines }) => lines.length > 0);
  for (const day of unitsOf(commonSpan(all, keptBy(DAYS, meter.atMs)), DAY)) {
    for (const tier of [HOURS, DAYS]) {
      for (const unit of unitsOf(commonSpan(commonSpan(day, all), keptBy(tier, meter.atMs)), tier.lengthMs)) {
        if (!spent.some(({ fromMs, toMs }) => fromMs < unit.toMs && toMs > unit.fromMs)) continue;
        await updateDocument(blobs, PAGE, pagePath(cluster, tier, unit), (page) =>
          withPeriods(page, tier, unit, periods),
        );
      }
    }
  }
  return { ...meter, periods: meter.periods.slice(periods.length) };
}

/** An empty blob, like a hint, so that writers never clash. */
export async function noteEnd(blobs: Blobs, cluster: string, machineId: string, atMs: number): Promise<void> {
  await blobs.write(`${endsFolder(cluster)}${atMs}.${Buffer.from(keyOf(machineId)).toString("base64url")}`, "", "any");
}

export async function readEnds(blobs: Blobs, cluster: string): Promise<{ path: string; key: string; atMs: number }[]> {
  return (await blobs.list(endsFolder(cluster))).map((path) => {
    const [atMs, key = ""] = path.slice(endsFolder(cluster).length).split(".");
    return { path, key: Buffer.from(key, "base64url").toString(), atMs: Number(atMs) };
  });
}

/** A cluster's spend outlives it, as its journal does. */
export async function closeSpend(blobs: Blobs, cluster: string, lastPassMs: number): Promise<void> {
  const { value } = await readMeter(blobs, cluster);
  if (!value) return;
  await replaceDocument(blobs, REMOVED, removedPath(cluster), { atMs: Math.max(lastPassMs, value.atMs) });
  await updateDocument(blobs, METER, meterPath(cluster), (meter = value) => stopped(meter, lastPassMs));
}

export const removedClusters = async (blobs: Blobs): Promise<string[]> =>
  (await blobs.list(REMOVED_FOLDER)).map((path) => path.slice(REMOVED_FOLDER.length, -".json".length));

/** Whether all that a removed cluster spent lies before that time. */
export async function endedBefore(blobs: Blobs, cluster: string, ms: number): Promise<boolean> {
  const { value } = await readDocument(blobs, REMOVED, removedPath(cluster));
  return value !== undefined && value.atMs < ms;
}

/** No pass turns the rings of a removed cluster. Its mark goes last, so that what a crash leaves goes the next time. */
export async function expireRemoved(blobs: Blobs, registered: string[], nowMs: number): Promise<void> {
  for (const cluster of await removedClusters(blobs)) {
    if (registered.includes(cluster) || !(await endedBefore(blobs, cluster, keptBy(DAYS, nowMs).fromMs))) continue;
    await mapConcurrent(await blobs.list(spendFolder(cluster)), (path) => blobs.remove(path));
    await blobs.remove(removedPath(cluster));
  }
}
