// The fleet and the journal, from what passes have stored. Only quota is read afresh, so an idle cluster never pays for it.
import type { Cluster, Region } from "../../api/cluster.ts";
import { regionKey } from "../../model/facts.ts";
import { pauseWords } from "../../model/pause.ts";
import type { ClusterStatus, Decision, Fleet, Journal, RegionQuota } from "../../report/answers.ts";
import { decisionWords } from "../../report/explain/sections.ts";
import { dueAlerts } from "../../report/status/alerts.ts";
import { quotaRows } from "../../report/status/quota.ts";
import { hasWords, sentence, span } from "../../report/words.ts";
import { mapConcurrent } from "../../util/concurrent.ts";
import { messageOf } from "../../util/text.ts";
import { MINUTE } from "../../util/time.ts";
import type { Ports } from "../ports.ts";
import { readHeartbeat, type Heartbeat } from "../store/heartbeat.ts";
import { readJournal, readJournalPart } from "../store/journal.ts";
import { clusterNames, readCluster } from "../store/registry.ts";
import { openReport, readHistory, readNodeRows } from "../store/reports.ts";

/** The timer asks for a pass each minute. */
export const STALE_AFTER_MS = 5 * MINUTE;
const QUOTA_KEPT_MS = MINUTE / 4;
const RECENT_DECISIONS = { limit: 100, pages: 25 };

/** A question that has no answer as it was put. `status` is the HTTP status for it. */
export class Unanswerable extends Error {
  readonly status: number;

  constructor(status: 400 | 404, message: string) {
    super(message);
    this.status = status;
  }
}

/** All registered clusters, or the one that is named. */
export async function namesFor(ports: Ports, name: string | undefined): Promise<string[]> {
  const names = await clusterNames(ports.blobs);
  if (name === undefined) return names;
  if (names.includes(name)) return [name];
  throw new Unanswerable(400, `No cluster is named ${name}. The registry has: ${names.join(", ") || "none"}.`);
}

/** The cluster that is named, or the only one. */
export async function oneCluster(ports: Ports, name: string | undefined): Promise<Cluster> {
  const [first, ...others] = await namesFor(ports, name);
  if (others.length > 0) throw new Unanswerable(400, `Say which cluster: ${[first, ...others].join(", ")}.`);
  const cluster = first && (await readCluster(ports.blobs, first));
  if (!cluster) throw new Unanswerable(400, "No cluster is registered. Add one with joinery cluster add.");
  return cluster;
}

export function healthOf(last: Heartbeat | undefined, nowMs: number): Pick<ClusterStatus, "health" | "problem"> {
  if (!last) return { health: "waiting", problem: "No pass has run yet. The timer starts one within a minute." };
  const ageMs = nowMs - last.startedAtMs;
  if (ageMs > STALE_AFTER_MS)
    return { health: "stale", problem: `No pass has run for ${span(ageMs)}, so nothing is being scaled.` };
  if (!last.error) return { health: "ok" };
  const which = last.failures > 1 ? `${last.failures} passes` : "pass";
  return { health: "failing", problem: sentence(`The last ${which} failed: ${last.error}`) };
}

function quotaOf(ports: Ports, region: Region): Promise<RegionQuota> {
  const { cache, cloud } = ports;
  const key = `status-quota:${regionKey(region)}`;
  const known = cache.get(key) as { atMs: number; quota: Promise<RegionQuota> } | undefined;
  if (known && ports.nowMs() < known.atMs + QUOTA_KEPT_MS) return known.quota;
  const quota = cloud.quota(region).then((read) => quotaRows(region, read));
  cache.set(key, { atMs: ports.nowMs(), quota });
  return quota;
}

/** `reportedAtMs` is when the report was last known to be true. */
export async function readStored(ports: Ports, name: string) {
  const [cluster, last, { value: stored }] = await Promise.all([
    readCluster(ports.blobs, name, ports.cache),
    readHeartbeat(ports.blobs, name),
    openReport(ports, name),
  ]);
  const reportedAtMs = stored && Math.max(stored.atMs, last?.confirmedReportAtMs ?? 0);
  return { cluster, last, report: stored?.report, reportedAtMs };
}

async function clusterStatus(ports: Ports, name: string, inFull: boolean, withNodes: boolean): Promise<ClusterStatus> {
  const [{ cluster, last, report, reportedAtMs }, history, journal] = await Promise.all([
    readStored(ports, name),
    inFull ? readHistory(ports, name) : undefined,
    inFull ? readJournal(ports.blobs, name, RECENT_DECISIONS) : undefined,
  ]);
  const { regions = [], nodes, warnings = [], ...rest } = report ?? {};
  return {
    name,
    mode: cluster?.mode,
    pausedAt: cluster?.pausedAt,
    ...healthOf(last, ports.nowMs()),
    lastPassAtMs: last?.startedAtMs,
    reportedAtMs,
    ...rest,
    alerts: dueAlerts(report?.stalls, reportedAtMs ?? 0),
    warnings: [...(cluster?.pausedAt ? [pauseWords(cluster)] : []), ...warnings, ...(last?.warnings ?? [])],
    quota: await mapConcurrent(regions, (region) => quotaOf(ports, region)),
    nodes: report && (inFull || withNodes) ? (nodes ?? (await readNodeRows(ports, name))) : undefined,
    history,
    journal,
  };
}

export async function readFleet(ports: Ports, name?: string, withNodes = false): Promise<Fleet> {
  const clusters = await mapConcurrent(await namesFor(ports, name), (each) =>
    clusterStatus(ports, each, name !== undefined, withNodes).catch((error: unknown): ClusterStatus => ({
      name: each,
      health: "failing",
      problem: messageOf(error),
      quota: [],
    })),
  );
  return { installation: ports.installation, atMs: ports.nowMs(), clusters };
}

const textOf = (entry: Decision): string =>
  [
    decisionWords(entry),
    entry.action,
    entry.reason,
    entry.message,
    entry.claim,
    entry.node,
    entry.pool,
    entry.pods,
  ].join(" ");

/** Reads back from `until` or `before`, through a day's worth of busy pages at most. */
export async function readDecisions(
  ports: Ports,
  query: { cluster?: string; limit: number; until?: number; before?: string; search?: string },
): Promise<Journal> {
  const { limit, until: untilMs, before, search = "" } = query;
  const cluster = (await oneCluster(ports, query.cluster)).name;
  const isFound = hasWords(search);
  const matches = (entry: Decision) => entry.atMs <= (untilMs ?? Infinity) && isFound(textOf(entry));
  return { cluster, ...(await readJournalPart(ports.blobs, cluster, { limit, untilMs, before, matches, pages: 144 })) };
}
