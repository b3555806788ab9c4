import { useState } from "preact/hooks";
import type { Spend } from "../../shared/report/answers.ts";
import { IDLE, rowName } from "../../shared/report/spend/words.ts";
import { dollars, roundUp, sumOf } from "../../shared/util/figures.ts";
import { HOUR, MINUTE } from "../../shared/util/time.ts";
import { timeOf } from "./time.tsx";

/** The rows that are charted by name each have a colour, and the rest share one. */
export const toneOf = ({ series }: Spend, row: number): string =>
  row < (series[0]?.dollars.length ?? 0) ? `row-${row}` : "rest";

/** Stacked bars of dollars an hour, so that the part-steps at either end compare with the others. */
export function SpendChart({ spend }: { spend: Spend }) {
  const [pointed, setPointed] = useState<number>();
  const firstAt = spend.series.findIndex(({ total }) => total > 0);
  // A step that has just begun may have had no pass yet, and would look like a fall.
  const series = spend.series.slice(firstAt).filter(({ fromMs }, at) => at === 0 || fromMs < spend.toMs - MINUTE);
  const named = spend.rows.slice(0, series[0]!.dollars.length);
  const hasRest = spend.rows.length > named.length;
  const layers = [
    ...named.map((row, at) => ({ name: rowName(row), tone: toneOf(spend, at) })),
    ...(hasRest ? [{ name: "the rest", tone: "rest" }] : []),
    { name: IDLE, tone: "idle" },
  ];
  const bars = series.map(({ fromMs, toMs, total, idle, dollars: amounts }) => {
    const rest = hasRest ? [total - idle - sumOf(amounts, Number)] : [];
    return [...amounts, ...rest, idle].map((amount) => (Math.max(0, amount) * HOUR) / (toMs - fromMs));
  });
  const top = roundUp(Math.max(...bars.map((rates) => sumOf(rates, Number))));
  const step = series[pointed ?? -1];

  return (
    <figure class="chart stacked">
      <figcaption>
        {layers.map(({ name, tone }, at) => (
          <span class={`key ${tone}`}>
            {name} {step && <strong>{dollars(bars[pointed!]![at]!)}</strong>}
          </span>
        ))}
      </figcaption>
      <div class="scale quiet">
        {[top, top / 2, 0].map((value) => (
          <span>{dollars(value, top < 0.1 ? 3 : 2)}/h</span>
        ))}
      </div>
      <svg
        viewBox={`0 0 ${bars.length} 100`}
        preserveAspectRatio="none"
        role="img"
        aria-label="Dollars an hour over time"
        onPointerLeave={() => setPointed(undefined)}
      >
        <path class="grid" d={[0, 50, 100].map((y) => `M0 ${y}H${bars.length}`).join("")} />
        {bars.map((rates, x) => (
          <g class={step && x !== pointed ? "faded" : ""} onPointerEnter={() => setPointed(x)}>
            <rect x={x} width={1} height={100} />
            {rates.map((rate, at) => (
              <rect
                class={layers[at]!.tone}
                x={x + 0.08}
                width={0.84}
                y={100 - (100 * sumOf(rates.slice(0, at + 1), Number)) / top}
                height={(100 * rate) / top}
              />
            ))}
          </g>
        ))}
      </svg>
      <div class="times quiet">
        <span>{timeOf((step ?? series[0]!).fromMs)}</span>
        <span>{timeOf((step ?? spend).toMs)}</span>
      </div>
    </figure>
  );
}
