// Spend over time. Within a period, it is taken to have been even.
import * as z from "zod";
import { sumOf } from "../../util/figures.ts";
import { DAY, HOUR } from "../../util/time.ts";
import { bounded, linesSchema, Sum, type Line } from "./lines.ts";

export const periodSchema = z.object({ fromMs: z.number(), toMs: z.number(), lines: linesSchema });
export type Period = z.infer<typeof periodSchema>;

export interface Span {
  fromMs: number;
  toMs: number;
}

/** An hour or a day, which is whole up to `toMs`. */
export const pageSchema = z.object({ fromMs: z.number(), toMs: z.number(), periods: z.array(periodSchema) });
export type Page = z.infer<typeof pageSchema>;

/** Each is a ring of `kept` pages, in which the newest takes the place of the oldest. */
export const HOURS = { name: "hours", lengthMs: HOUR, kept: 8 * 24, mostLines: 600 };
export const DAYS = { name: "days", lengthMs: DAY, kept: 402, mostLines: 3000 };
export type Tier = typeof HOURS;

const MOST_PERIODS = 30;

export const floorTo = (ms: number, unitMs: number): number => Math.floor(ms / unitMs) * unitMs;

export const overlapMs = (a: Span, b: Span): number =>
  Math.max(0, Math.min(a.toMs, b.toMs) - Math.max(a.fromMs, b.fromMs));

/** The whole units that a span touches. */
export function unitsOf({ fromMs, toMs }: Span, unitMs: number): Span[] {
  const firstMs = floorTo(fromMs, unitMs);
  const length = toMs > fromMs ? Math.ceil((toMs - firstMs) / unitMs) : 0;
  return Array.from({ length }, (_, at) => ({ fromMs: firstMs + at * unitMs, toMs: firstMs + (at + 1) * unitMs }));
}

export const commonSpan = (a: Span, b: Span): Span => ({
  fromMs: Math.max(a.fromMs, b.fromMs),
  toMs: Math.min(a.toMs, b.toMs),
});

export const shareIn = (period: Span, span: Span): number => overlapMs(period, span) / (period.toMs - period.fromMs);

/** What hourly rates come to. */
export const periodAt = (rates: Line[], { fromMs, toMs }: Span): Period => ({
  fromMs,
  toMs,
  lines: new Sum().addAll(rates, (toMs - fromMs) / HOUR).lines(),
});

export const clipped = (periods: Period[], span: Span): Period[] =>
  periods.flatMap((period) => {
    const share = shareIn(period, span);
    if (!(share > 0)) return [];
    return share === 1 ? period : { ...commonSpan(period, span), lines: new Sum().addAll(period.lines, share).lines() };
  });

/** Joins the shortest neighbours until there is room, so that a small cluster keeps more detail than a large one. */
export function compacted(given: Period[], { mostLines }: Tier): Period[] {
  const periods = [...given];
  const isTooLarge = () => periods.length > MOST_PERIODS || sumOf(periods, ({ lines }) => lines.length) > mostLines;
  while (periods.length > 1 && isTooLarge()) {
    const spans = periods.slice(1).map(({ toMs }, at) => toMs - periods[at]!.fromMs);
    const at = spans.indexOf(Math.min(...spans));
    const [first, second] = [periods[at]!, periods[at + 1]!];
    const lines = bounded(new Sum().addAll(first.lines).addAll(second.lines).lines());
    periods.splice(at, 2, { fromMs: first.fromMs, toMs: second.toMs, lines });
  }
  return periods;
}

/** Adds only what lies past the page's end, so that filing a period twice counts it once. */
export function withPeriods(stored: Page | undefined, tier: Tier, unit: Span, periods: Period[]): Page {
  if (stored && stored.fromMs > unit.fromMs) return stored;
  const page = stored?.fromMs === unit.fromMs ? stored : { fromMs: unit.fromMs, toMs: unit.fromMs, periods: [] };
  const added = clipped(periods, { fromMs: page.toMs, toMs: unit.toMs });
  const last = added.at(-1);
  return last ? { ...page, toMs: last.toMs, periods: compacted([...page.periods, ...added], tier) } : page;
}
