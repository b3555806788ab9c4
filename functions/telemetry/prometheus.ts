import { Registry } from "@prometheus-io/client";
import { METRICS } from "../../shared/report/status/metric-names.ts";
import type { Series } from "../../shared/report/status/series.ts";

/** In Prometheus' text format. */
export async function exposition(series: Series[]): Promise<{ type: string; text: string }> {
  const byName = Map.groupBy(series, ({ name }) => name);
  const metrics = Object.entries(METRICS).flatMap(([name, [type, help]]) => {
    const values = byName
      .get(name)
      ?.map(({ suffix = "", labels, value }) => ({ metricName: name + suffix, labels, value }));
    return values ? { name, type, help, values } : [];
  });
  const registry = Registry.aggregate([metrics]);
  return { type: registry.contentType, text: await registry.metrics() };
}
