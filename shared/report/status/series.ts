// Counters and histograms as running totals. They are stored, since no instance lives to keep them.
import * as z from "zod";
import { BUCKETS, METRICS, type Point } from "./metric-names.ts";

/** `name` is the metric's, and `suffix` tells a histogram's series apart. */
export const seriesSchema = z.object({
  name: z.string(),
  suffix: z.string().optional(),
  labels: z.record(z.string(), z.string()),
  value: z.number(),
});

export type Series = z.infer<typeof seriesSchema>;

/** Pools come and go, so those that changed longest ago make way. */
const MOST_SERIES = 1000;

export function seriesOf([name, value, given = {}]: Point): Series[] {
  const labels = Object.fromEntries(Object.entries(given).filter((pair): pair is [string, string] => !!pair[1]));
  if (METRICS[name][0] !== "histogram") return [{ name, labels, value }];
  return [
    ...[...BUCKETS, Infinity].map((bound) => ({
      name,
      suffix: "_bucket",
      labels: { ...labels, le: bound === Infinity ? "+Inf" : String(bound) },
      value: Number(value <= bound),
    })),
    { name, suffix: "_sum", labels, value },
    { name, suffix: "_count", labels, value: 1 },
  ];
}

const keyOf = ({ name, suffix, labels }: Series) => JSON.stringify([name, suffix, Object.entries(labels).sort()]);

export function withPoints(totals: Series[] | undefined, points: Point[]): Series[] | undefined {
  if (points.length === 0) return totals;
  const byKey = new Map(totals?.map((series) => [keyOf(series), series]));
  for (const series of points.flatMap(seriesOf)) {
    const key = keyOf(series);
    const value = series.value + (byKey.get(key)?.value ?? 0);
    byKey.delete(key);
    byKey.set(key, { ...series, value });
  }
  return [...byKey.values()].slice(-MOST_SERIES);
}
