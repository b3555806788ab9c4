import type { Cluster } from "../api/cluster.ts";
import { METRICS, type Point } from "../report/status/metric-names.ts";
import { withPoints } from "../report/status/series.ts";
import { messageOf } from "../util/text.ts";
import { MINUTE } from "../util/time.ts";
import type { Wake } from "./pass-state.ts";
import { runPass, type PassResult } from "./pass.ts";
import type { Ports, WorkMessage } from "./ports.ts";
import { openHeartbeat, writeHeartbeat, type Heartbeat } from "./store/heartbeat.ts";
import { takeLease } from "./store/lease.ts";

/** Anything later is left to the timer, whose pass will ask again. */
const QUEUED_WITHIN_MS = MINUTE;
const MOST_WARNINGS = 10;

export interface Call extends Wake {
  /** The caller will come back by itself, so no message need be queued. */
  callsAgain?: boolean;
  /** When the message that started this pass was due. */
  dueAtMs?: number;
}

export const queuePass = (ports: Ports, message: Omit<WorkMessage, "version">): Promise<void> =>
  ports.queue.send({ version: 1, ...message }, Math.max(message.dueAtMs - ports.nowMs(), 0));

/** The same ports, which also keep each point that adds to a total. */
function counting(ports: Ports, counted: Point[]): Ports {
  const metric = (...point: Point) => {
    if (METRICS[point[0]][0] !== "gauge") counted.push(point);
    ports.telemetry.metric(...point);
  };
  return { ...ports, telemetry: { ...ports.telemetry, metric } };
}

/** Runs a pass under the cluster's lease, sees to the next one, and stores how it went. */
export async function serve(ports: Ports, cluster: Cluster, call: Call): Promise<"busy" | PassResult> {
  const lease = await takeLease(ports, cluster.name);
  if (!lease) return "busy";
  try {
    const startedAtMs = ports.nowMs();
    const counted: Point[] = [];
    const [stored, result] = await Promise.all([
      openHeartbeat(ports.blobs, cluster.name, ports.cache).catch(() => undefined),
      runPass(counting(ports, counted), cluster, call).catch((error: unknown): PassResult => ({
        wakeAtMs: Infinity,
        warnings: [],
        machines: 0,
        errors: [error],
      })),
    ]);
    const last = stored?.value;
    const error = result.errors.length > 0 ? result.errors.map(messageOf).join("; ") : undefined;
    const durationMs = ports.nowMs() - startedAtMs;
    if (error) ports.telemetry.log("error", "Pass failed", { cluster: cluster.name, durationMs, error });
    else ports.telemetry.log("info", "Pass finished", { cluster: cluster.name, durationMs });

    await writeHeartbeat(ports, cluster.name, stored?.etag, {
      startedAtMs,
      durationMs,
      error,
      failures: error ? (last?.failures ?? 0) + 1 : 0,
      warnings: result.warnings.slice(0, MOST_WARNINGS),
      succeededAtMs: error ? last?.succeededAtMs : startedAtMs,
      machines: error ? last?.machines : result.machines,
      nodes: result.nodes,
      upkeepAtMs: call.inline ? last?.upkeepAtMs : startedAtMs,
      confirmedReportAtMs: result.confirmedReportAtMs ?? last?.confirmedReportAtMs,
      counters: withPoints(last?.counters, counted),
      wakeAtMs: await arrangeWake(ports, cluster, call, last, result.wakeAtMs),
    });
    if (error) throw result.errors[0];
    return result;
  } finally {
    await lease.release();
  }
}

/** Keeps one message waiting at most, as a rule, and gives the time when it is due. */
async function arrangeWake(ports: Ports, cluster: Cluster, call: Call, last: Heartbeat | undefined, wantedMs: number) {
  const nowMs = ports.nowMs();
  const queuedMs =
    last?.wakeAtMs !== undefined && last.wakeAtMs > nowMs && last.wakeAtMs !== call.dueAtMs ? last.wakeAtMs : undefined;
  if (call.callsAgain || wantedMs >= nowMs + QUEUED_WITHIN_MS || wantedMs >= (queuedMs ?? Infinity)) return queuedMs;
  const dueAtMs = Math.max(wantedMs, nowMs);
  await queuePass(ports, { cluster: cluster.name, dueAtMs, fromPass: true });
  return dueAtMs;
}
