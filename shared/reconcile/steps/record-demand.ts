// Keeps the last day's demand for `joinery replay`, from the pods that the pass has read anyway.
import type { Pod } from "../../api/core/kubernetes.ts";
import type { Facts } from "../../model/facts.ts";
import { censusOf } from "../../report/demand/census.ts";
import {
  changesSinceCensus,
  lastChangeMs,
  lastDay,
  newPage,
  pageSchema,
  withCensus,
} from "../../report/demand/pages.ts";
import type { RecordedDemand } from "../../report/demand/rows.ts";
import { mapConcurrent } from "../../util/concurrent.ts";
import { HOUR, SECOND } from "../../util/time.ts";
import { warning, type Pass } from "../pass-state.ts";
import type { Ports } from "../ports.ts";
import { defineDocument, readDocument, replaceDocument, writeDocument } from "../store/documents.ts";
import { clusterPath } from "../store/registry.ts";
import { isDueNow } from "./reporting-rests.ts";

/** At most one page is closed in an hour, and it takes the place of the one from this many hours before. */
const CLOSED_PAGES = 25;
/** A page with this many changes, beyond the census with which it starts, waits for the next hour. */
const MOST_CHANGES = 20_000;
/** The larger a page is, the less often it is written. */
const REST = { leastMs: 10 * SECOND, perChangeMs: 10 };

const PAGE = defineDocument({ name: "demand", version: 1, schema: pageSchema });
const pathOf = (cluster: string, page: number | "open") => clusterPath(cluster, `demand/${page}.json`);
const hourOf = (ms: number) => Math.floor(ms / HOUR);

/** Takes the facts as the pass opened, since later ones mix pods read at different times. It never fails a pass. */
export const recordDemand = (pass: Pass, facts: Facts): Promise<void> =>
  record(pass, facts).catch(warning(pass, "Could not record demand"));

async function record(pass: Pass, facts: Facts): Promise<void> {
  if (!isDueNow(pass, "demand")) return;
  const { ports, cluster } = pass;
  const { blobs, cache } = ports;
  const { nowMs } = facts;
  const path = pathOf(cluster.name, "open");
  // The index replaces a list only when its pods change, so an idle cluster costs not even a read.
  const lists = [facts.pendingPods, ...facts.podsByNode.values()].filter(({ length }) => length > 0);
  const recorded = cache.get(path) as Pod[][] | undefined;
  if (recorded?.length === lists.length && lists.every((pods, index) => pods === recorded[index])) return;

  const { value: open, etag } = await readDocument(blobs, PAGE, path, cache);
  // A pass that stalled holds older news than the page. Only a clock that was far ahead is overruled.
  const sinceMs = open ? nowMs - lastChangeMs(open) : Infinity;
  if (sinceMs > -HOUR && sinceMs < REST.leastMs + (open?.changes.length ?? 0) * REST.perChangeMs) return;
  const closes = open && hourOf(nowMs) > hourOf(open.fromMs);
  if (open && !closes && changesSinceCensus(open) >= MOST_CHANGES) return;

  const census = censusOf(lists);
  const next = open && withCensus(open, census, nowMs);
  if (!open || next !== open) {
    if (closes) await replaceDocument(blobs, PAGE, pathOf(cluster.name, hourOf(nowMs) % CLOSED_PAGES), open);
    const page = next && !closes ? next : newPage(census, nowMs);
    if (!(await writeDocument(blobs, PAGE, path, page, etag, cache))) return;
  }
  cache.set(path, lists);
}

export async function readDemand(ports: Ports, cluster: string): Promise<RecordedDemand> {
  // The open page goes first, so that it is found among the closed ones if it closes meanwhile.
  const read = async (path: string) => (await readDocument(ports.blobs, PAGE, path)).value ?? [];
  const open = await read(pathOf(cluster, "open"));
  const closed = await mapConcurrent(
    Array.from({ length: CLOSED_PAGES }, (_, page) => pathOf(cluster, page)),
    read,
  );
  return { cluster, ...lastDay([open, ...closed].flat(), ports.nowMs()) };
}
