import { note } from "../../model/effects.ts";
import { dueAlerts } from "../../report/status/alerts.ts";
import type { Point } from "../../report/status/metric-names.ts";
import { countersOf, departureOf, gaugesOf } from "../../report/status/metrics.ts";
import { newlyUnschedulable } from "../../report/status/pending.ts";
import { buildReport } from "../../report/status/report.ts";
import { withRivals } from "../../report/status/rivals.ts";
import type { Estimate, Report } from "../../report/status/stored.ts";
import { digest } from "../../util/digest.ts";
import { MINUTE } from "../../util/time.ts";
import { apply } from "../apply/apply.ts";
import { warnAndContinue, type Pass } from "../pass-state.ts";
import { isResting } from "../ports.ts";
import { openReport, writeReport } from "../store/reports.ts";
import { isDueNow } from "./reporting-rests.ts";

/** Well within the window of the alert that looks for the line. */
const LOG_ALERTS_EVERY_MS = 5 * MINUTE;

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
  const { ports, facts, cluster } = pass;
  const { value: last, etag } = await openReport(ports, cluster.name);
  if (!isDueNow(pass, "report", last?.atMs)) return;

  const built = withRivals(buildReport(facts, pass.plan, estimate), pass.rivals);
  record(pass, gaugesOf(built, facts.nowMs));
  logAlerts(pass, built);
  const next = { atMs: facts.nowMs, digest: digest(12, built), report: built };
  if (next.digest === last?.digest) return void (pass.confirmedReportAtMs = facts.nowMs);

  if (await writeReport(ports, cluster.name, next, etag)) {
    await apply(pass, [newlyUnschedulable(last?.report.pending ?? [], built.pending).map(note)]);
  }
}
