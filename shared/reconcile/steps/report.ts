import * as z from "zod";
import { note } from "../../model/effects.ts";
import { dueAlerts } from "../../report/status/alerts.ts";
import { withSample } from "../../report/status/history.ts";
import type { Point } from "../../report/status/metric-names.ts";
import { countersOf, departureOf, gaugesOf } from "../../report/status/metrics.ts";
import { newlyUnschedulable } from "../../report/status/pending.ts";
import { buildReport } from "../../report/status/report.ts";
import { withRivals } from "../../report/status/rivals.ts";
import { reportSchema, samplesSchema, type Estimate, type Report, type Sample } from "../../report/status/stored.ts";
import { digest } from "../../util/digest.ts";
import { MINUTE } from "../../util/time.ts";
import { apply } from "../apply/apply.ts";
import { warnAndContinue, type Pass } from "../pass-state.ts";
import { isResting, type Ports } from "../ports.ts";
import { defineDocument, readDocument, updateDocument, writeDocument } from "../store/documents.ts";
import { clusterPath } from "../store/registry.ts";

/** A large cluster changes with every pass, and its report is large: at 1,000 nodes, one is stored each 18 s at most. */
const REST = { beyondNodes: 100, perNodeMs: 20 };

/** Well within the window of the alert that looks for the line. */
const LOG_ALERTS_EVERY_MS = 5 * MINUTE;

const REPORT = defineDocument({
  name: "report",
  version: 1,
  schema: z.object({ atMs: z.number(), digest: z.string(), report: reportSchema }),
});
const HISTORY = defineDocument({ name: "history", version: 1, schema: samplesSchema });
const reportPath = (cluster: string) => clusterPath(cluster, "report.json");
const historyPath = (cluster: string) => clusterPath(cluster, "history.json");

export async function readReport({ blobs, cache }: Ports, cluster: string) {
  return (await readDocument(blobs, REPORT, reportPath(cluster), cache)).value;
}

export async function readHistory({ blobs, cache }: Ports, cluster: string): Promise<Sample[]> {
  return (await readDocument(blobs, HISTORY, historyPath(cluster), cache)).value ?? [];
}

/** Stores what `status` shows, if that has changed, and records the metrics. It never fails a pass. */
export async function report(pass: Pass, estimate?: Estimate): Promise<void> {
  await store(pass, estimate).catch((error: unknown) => warnAndContinue(pass, "Could not store the report", error));
}

function record({ ports, cluster }: Pass, points: Point[]): void {
  for (const [name, value, labels] of points) ports.telemetry.metric(name, value, { ...labels, cluster: cluster.name });
}

function logAlerts({ ports, cluster, facts }: Pass, { stalls }: Report): void {
  for (const { alert, detail } of dueAlerts(stalls, facts.nowMs)) {
    const key = `alert:${cluster.name}/${alert}`;
    if (isResting(ports, key)) continue;
    ports.cache.set(key, facts.nowMs + LOG_ALERTS_EVERY_MS);
    ports.telemetry.log("warn", "Stalled", { cluster: cluster.name, alert, detail });
  }
}

/** Apart from the report, since decisions count even when their pass ends early. */
export function countDecisions(pass: Pass): void {
  const departures = pass.events.flatMap(({ reason, object }) => (reason === "Finalized" ? departureOf(object) : []));
  record(pass, [...pass.notes.flatMap(countersOf), ...departures]);
}

async function store(pass: Pass, estimate: Estimate | undefined): Promise<void> {
  const { facts, cluster } = pass;
  const { blobs, cache } = pass.ports;
  const { value: last, etag } = await readDocument(blobs, REPORT, reportPath(cluster.name), cache);
  const restMs = (facts.nodes.size - REST.beyondNodes) * REST.perNodeMs;
  if (last && Math.abs(facts.nowMs - last.atMs) < restMs) return;

  const built = withRivals(buildReport(facts, pass.plan, estimate), pass.rivals);
  record(pass, gaugesOf(built, facts.nowMs));
  logAlerts(pass, built);
  const next = { atMs: facts.nowMs, digest: digest(12, built), report: built };
  if (next.digest === last?.digest) return void (pass.confirmedReportAtMs = facts.nowMs);

  // The history goes first: should it fail, the report still differs, and the next pass tries again.
  const addSample = (history: Sample[] = []) => withSample(history, built, facts.nowMs);
  await updateDocument(blobs, HISTORY, historyPath(cluster.name), addSample, cache);
  if (await writeDocument(blobs, REPORT, reportPath(cluster.name), next, etag, cache)) {
    await apply(pass, [newlyUnschedulable(last?.report.pending ?? [], built.pending).map(note)]);
  }
}
