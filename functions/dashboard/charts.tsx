import { useState } from "preact/hooks";
import type { Sample } from "../../shared/report/status/stored.ts";
import { dollars, figure } from "../../shared/report/words.ts";
import { roundUp } from "../../shared/util/figures.ts";
import { HOUR, MINUTE } from "../../shared/util/time.ts";
import { Card, Choice } from "./parts.tsx";
import { timeOf } from "./time.tsx";

const HOURS = { "1h": 1, "24h": 24, "7d": 168, "30d": 720 };
type Range = keyof typeof HOURS;
const RANGES = Object.keys(HOURS) as Range[];
const msOf = (range: Range) => HOURS[range] * HOUR;

interface Line {
  name: string;
  tone: string;
  valueOf: (sample: Sample) => number | undefined;
}

interface ChartProps {
  samples: Sample[];
  fromMs: number;
  toMs: number;
  lines: Line[];
  format: (value: number) => string;
  /** The top of the scale is at least this. */
  least: number;
}

function Chart({ samples, fromMs, toMs, lines, format, least }: ChartProps) {
  const [pointedMs, setPointedMs] = useState<number>();
  const shown = samples.filter((_, index) => (samples[index + 1]?.atMs ?? Infinity) > fromMs);
  const top = roundUp(
    1.05 * Math.max(least, ...lines.flatMap(({ valueOf }) => shown.map((each) => valueOf(each) ?? 0))),
  );
  const x = (ms: number) => (100 * Math.max(0, ms - fromMs)) / (toMs - fromMs);
  const pointed = pointedMs === undefined ? shown.at(-1) : shown.findLast(({ atMs }) => atMs <= pointedMs);

  const steps = ({ valueOf, tone }: Line) => {
    const known = shown.filter((sample) => valueOf(sample) !== undefined);
    if (!known[0]) return null;
    const y = (sample: Sample) => 100 - (100 * valueOf(sample)!) / top;
    const path = `M${x(known[0].atMs)} ${y(known[0])}${known.map((each) => `H${x(each.atMs)}V${y(each)}`).join("")}H100`;
    return (
      <g class={tone}>
        <path class="area" d={`${path}V100H${x(known[0].atMs)}Z`} />
        <path class="line" d={path} />
      </g>
    );
  };
  const point = ({ clientX, currentTarget }: PointerEvent) => {
    const { left, width } = (currentTarget as Element).getBoundingClientRect();
    setPointedMs(fromMs + ((clientX - left) / width) * (toMs - fromMs));
  };

  return (
    <figure class="chart">
      <figcaption>
        {lines.map(({ name, tone, valueOf }) => {
          const value = pointed && valueOf(pointed);
          return (
            <span class={`key ${tone}`}>
              {name} <strong>{value === undefined ? "–" : format(value)}</strong>
            </span>
          );
        })}
        {pointedMs !== undefined && <span class="quiet">{timeOf(pointedMs)}</span>}
      </figcaption>
      <div class="scale quiet">
        {[top, top / 2, 0].map((value) => (
          <span>{format(value)}</span>
        ))}
      </div>
      <svg
        viewBox="0 0 100 100"
        preserveAspectRatio="none"
        role="img"
        aria-label={`${lines[0]?.name} over time`}
        onPointerMove={point}
        onPointerLeave={() => setPointedMs(undefined)}
      >
        <path class="grid" d="M0 0H100M0 50H100M0 100H100" />
        {lines.map(steps)}
        {pointedMs !== undefined && <path class="pointer" d={`M${x(pointedMs)} 0V100`} />}
      </svg>
      <div class="times quiet">
        <span>{timeOf(fromMs)}</span>
        <span>{timeOf(toMs)}</span>
      </div>
    </figure>
  );
}

const PRICE: Line = { name: "Price per hour", tone: "price", valueOf: (sample) => sample.pricePerHour };
const ESTIMATE: Line = { name: "Under Joinery", tone: "estimate", valueOf: (sample) => sample.joineryPricePerHour };
const NODES: Line = { name: "Nodes", tone: "cpu", valueOf: (sample) => sample.nodes };

export function History({ samples, nowMs }: { samples: Sample[]; nowMs: number }) {
  const firstMs = samples[0]?.atMs ?? nowMs;
  const [range, setRange] = useState<Range>(nowMs - firstMs > msOf("1h") ? "24h" : "1h");
  // A young cluster's few minutes would otherwise be a sliver at the edge.
  const fromMs = Math.max(nowMs - msOf(range), Math.min(firstMs, nowMs - MINUTE));
  const common = { samples, fromMs, toMs: nowMs };
  const prices = samples.at(-1)?.joineryPricePerHour === undefined ? [PRICE] : [PRICE, ESTIMATE];
  return (
    <Card title="Over time" tools={<Choice label="Period" options={RANGES} value={range} onChange={setRange} />}>
      <div class="pair">
        <Chart {...common} lines={prices} format={(value) => dollars(value, 2)} least={0.1} />
        <Chart {...common} lines={[NODES]} format={figure} least={1} />
      </div>
    </Card>
  );
}
