// What a scrape gives. It reads three blobs for each cluster, and asks nothing of the cluster or of Azure.
import type { Point } from "../../report/status/metric-names.ts";
import { gaugesOf } from "../../report/status/metrics.ts";
import { seriesOf, type Series } from "../../report/status/series.ts";
import { mapConcurrent } from "../../util/concurrent.ts";
import { messageOf } from "../../util/text.ts";
import type { Ports } from "../ports.ts";
import { healthOf, namesFor, readStored, STALE_AFTER_MS } from "./status.ts";

async function clusterSeries(ports: Ports, name: string): Promise<Series[]> {
  const { cluster, last, report, reportedAtMs = 0 } = await readStored(ports, name);
  const nowMs = ports.nowMs();
  // An old report is left out, so that a chart shows a gap and not a calm line.
  const isRecent = report !== undefined && nowMs - reportedAtMs <= STALE_AFTER_MS;
  const points: Point[] = [
    ["joinery_up", Number(isRecent && healthOf(last, nowMs).health === "ok")],
    ["joinery_paused", Number(cluster?.pausedAt !== undefined)],
    ["joinery_report_timestamp_seconds", reportedAtMs / 1000],
    ...(isRecent ? gaugesOf(report, reportedAtMs) : []),
  ];
  return [...points.flatMap(seriesOf), ...(last?.counters ?? [])];
}

export async function readMetrics(ports: Ports, name: string | undefined): Promise<Series[]> {
  const byCluster = await mapConcurrent(await namesFor(ports, name), async (cluster) => {
    const series = await clusterSeries(ports, cluster).catch((error: unknown) => {
      ports.telemetry.log("warn", "Could not read the metrics", { cluster, error: messageOf(error) });
      return seriesOf(["joinery_up", 0]);
    });
    return series.map((each) => ({ ...each, labels: { ...each.labels, cluster } }));
  });
  return byCluster.flat();
}
