import type { Meter } from "@opentelemetry/api";
import type { Telemetry } from "../../shared/reconcile/ports.ts";
import { METRICS, type Point } from "../../shared/report/status/metric-names.ts";
import { BoundedMap } from "../../shared/util/memo.ts";

export interface Exporter {
  meter: Meter;
  flush(): Promise<void>;
}

export interface Metrics {
  record: Telemetry["metric"];
  /** Returns at once. What has been recorded is sent in the background. */
  flushSoon(): void;
}

// Application Insights bills by the point sent.
const FLUSH_EVERY_MS = 60_000;
const REPEAT_GAUGE_AFTER_MS = 10 * 60_000;
const MOST_HELD = 10_000;

export const NO_METRICS: Metrics = { record() {}, flushSoon() {} };

/** Points wait in memory, so that the exporter is first loaded after a reply has gone. */
export function bufferedMetrics(load: () => Promise<Exporter>, onError: (error: unknown) => void): Metrics {
  const gauges = new BoundedMap<{ value: number; atMs: number }>(MOST_HELD);
  let waiting: Point[] = [];
  let exporter: Promise<Exporter> | undefined;
  let timer: NodeJS.Timeout | undefined;
  let nextFlushAtMs = 0;

  async function flush() {
    const points = waiting;
    [waiting, timer, nextFlushAtMs] = [[], undefined, Date.now() + FLUSH_EVERY_MS];
    const loaded = await (exporter ??= load());
    for (const [name, value, labels] of points) {
      const [kind] = METRICS[name];
      if (kind === "counter") loaded.meter.createCounter(name).add(value, labels);
      else if (kind === "gauge") loaded.meter.createGauge(name).record(value, labels);
      else loaded.meter.createHistogram(name).record(value, labels);
    }
    await loaded.flush();
  }

  function isRepeat(series: string, value: number): boolean {
    const last = gauges.get(series);
    if (last?.value === value && Date.now() < last.atMs + REPEAT_GAUGE_AFTER_MS) return true;
    gauges.set(series, { value, atMs: Date.now() });
    return false;
  }

  return {
    record(name, value, labels) {
      if (waiting.length >= MOST_HELD) return;
      if (METRICS[name][0] === "gauge" && isRepeat(name + JSON.stringify(labels), value)) return;
      waiting.push([name, value, labels]);
    },
    flushSoon() {
      if (timer || waiting.length === 0) return;
      timer = setTimeout(() => void flush().catch(onError), Math.max(50, nextFlushAtMs - Date.now())).unref();
    },
  };
}
