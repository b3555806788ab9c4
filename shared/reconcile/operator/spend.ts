// Answers `joinery spend` from what passes have stored.
import type { Spend } from "../../report/answers.ts";
import { SpendSum, stepFor } from "../../report/spend/answer.ts";
import { commonSpan, DAYS, HOURS, periodAt, unitsOf, type Span } from "../../report/spend/periods.ts";
import { span as age } from "../../report/words.ts";
import { mapConcurrent } from "../../util/concurrent.ts";
import { messageOf } from "../../util/text.ts";
import { DAY, HOUR } from "../../util/time.ts";
import type { Ports } from "../ports.ts";
import { readHeartbeat } from "../store/heartbeat.ts";
import { clusterNames } from "../store/registry.ts";
import { endedBefore, keptBy, readMeter, readPage, removedClusters } from "../store/spend.ts";
import { namesFor, STALE_AFTER_MS, Unanswerable } from "./status.ts";

/** Each reads many pages at once. */
const CLUSTERS_AT_ONCE = 6;

/** A time, or how long ago. */
type Moment = { atMs: number } | { agoMs: number };

export interface SpendQuery {
  cluster?: string;
  by: string;
  /** As a length, it counts back from `until`. */
  since: Moment;
  until?: Moment;
}

export async function readSpend(ports: Ports, { cluster, by, since, until }: SpendQuery): Promise<Spend> {
  const nowMs = ports.nowMs();
  const timeOf = (moment: Moment, fromMs: number) => ("atMs" in moment ? moment.atMs : fromMs - moment.agoMs);
  const untilMs = until ? timeOf(until, nowMs) : nowMs;
  const asked = { fromMs: timeOf(since, untilMs), toMs: untilMs };
  if (asked.fromMs >= asked.toMs)
    throw new Unanswerable(400, "The period is empty: since must come before until, which is now by default.");
  const span = commonSpan(asked, { fromMs: keptBy(DAYS, nowMs).fromMs, toMs: nowMs });
  if (span.fromMs >= span.toMs)
    throw new Unanswerable(400, "Spend is kept for the last 400 days. Ask for a period within them.");

  const clusters = await clustersFor(ports, cluster, span);
  const sum = new SpendSum(by, span);
  const notes =
    span.fromMs > asked.fromMs ? ["Spend is kept for 400 days, so the period starts later than was asked."] : [];
  const add = (name: string) =>
    addCluster(ports, name, span, sum).catch((error: unknown) => {
      throw new Error(`Cluster ${name}: ${messageOf(error)}`);
    });
  for (const note of await mapConcurrent(clusters, add, CLUSTERS_AT_ONCE)) if (note) notes.push(note);
  return { clusters, ...sum.answer(), notes };
}

/** A cluster that was removed counts until the period has left it behind. */
async function clustersFor(ports: Ports, cluster: string | undefined, { fromMs }: Span): Promise<string[]> {
  const removed = await removedClusters(ports.blobs);
  if (cluster) return removed.includes(cluster) ? [cluster] : namesFor(ports, cluster);
  const former = await mapConcurrent(removed, async (name) =>
    (await endedBefore(ports.blobs, name, fromMs)) ? [] : name,
  );
  return [...new Set([...(await clusterNames(ports.blobs)), ...former.flat()])].sort();
}

async function addCluster(ports: Ports, name: string, span: Span, sum: SpendSum): Promise<string | undefined> {
  const { blobs } = ports;
  const nowMs = ports.nowMs();
  // The meter comes first, so that whatever leaves it meanwhile is found in the pages.
  const [{ value: meter }, last] = await Promise.all([readMeter(blobs, name, ports.cache), readHeartbeat(blobs, name)]);

  const pages = unitsOf(span, DAY).flatMap((day) => {
    const part = commonSpan(day, span);
    const isCut = part.fromMs > day.fromMs || part.toMs < Math.min(day.toMs, nowMs);
    const byHour = (isCut || stepFor(span) < DAY) && part.fromMs >= keptBy(HOURS, nowMs + HOUR).fromMs;
    return byHour ? unitsOf(part, HOUR).map((unit) => ({ tier: HOURS, unit })) : { tier: DAYS, unit: day };
  });
  let filedMs = -Infinity;
  await mapConcurrent(pages, async ({ tier, unit }) => {
    const page = await readPage(blobs, name, tier, unit);
    for (const period of page?.periods ?? []) sum.add(name, period);
    filedMs = Math.max(filedMs, page?.toMs ?? -Infinity);
  });
  if (!meter) return undefined;

  const lastPassMs = Math.max(meter.atMs, last ? last.startedAtMs + last.durationMs : 0);
  const running = periodAt(meter.rates, { fromMs: meter.atMs, toMs: lastPassMs });
  for (const period of [...meter.periods, running]) sum.add(name, period, { fromMs: filedMs, toMs: Infinity });
  const isStale = meter.rates.length > 0 && span.toMs > lastPassMs + STALE_AFTER_MS;
  return isStale ? `Cluster ${name} is counted up to its last pass, ${age(nowMs - lastPassMs)} ago.` : undefined;
}
