// Sums periods into what `joinery spend` shows.
import { cached } from "../../util/memo.ts";
import { DAY, HOUR, MINUTE } from "../../util/time.ts";
import type { Spend, SpendRow } from "../answers.ts";
import {
  dearest,
  dearestFirst,
  dimensionOf,
  inDimension,
  lineName,
  listOf,
  MACHINES,
  nameOf,
  netOf,
  OTHER,
  OTHER_LABELS,
  PER_DOLLAR,
  ROOM,
  Sum,
  withinMachines,
  type Line,
} from "./lines.ts";
import { commonSpan, shareIn, unitsOf, type Period, type Span } from "./periods.ts";

const STEPS_MS = [MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, DAY];
const MOST_STEPS = 62;
const MOST_ROWS = 10_000;
const CHARTED_ROWS = 6;
const NO_LABEL = "(none)";
/** Less than this is what rounding leaves. */
const NOISE = 1e-6;

export const stepFor = ({ fromMs, toMs }: Span): number =>
  STEPS_MS.find((stepMs) => toMs - fromMs <= stepMs * MOST_STEPS) ?? 7 * DAY;

const inDollars = (amount: number) => amount / PER_DOLLAR;

const ofCluster = (cluster: string, line: Line): Line =>
  dimensionOf(line) === ROOM ? line : [lineName(dimensionOf(line), cluster), line[1], line[2]];

/** Takes periods in any order, and keeps only what the question needs of them. */
export class SpendSum {
  readonly #by: string;
  readonly #span: Span;
  readonly #steps = new Map<number, Sum>();

  constructor(by: string, span: Span) {
    [this.#by, this.#span] = [by, span];
  }

  /** Counts the part of a cluster's period that lies `within`. */
  add(cluster: string, period: Period, within = this.#span): void {
    const span = commonSpan(commonSpan(period, within), this.#span);
    if (span.toMs <= span.fromMs) return;
    const lines = [...new Set([MACHINES, "pool", OTHER_LABELS, ROOM, this.#by])].flatMap((each) =>
      inDimension(period.lines, each),
    );
    const named = this.#by === "cluster" ? lines.map((line) => ofCluster(cluster, line)) : lines;
    for (const step of unitsOf(span, stepFor(this.#span)))
      cached(this.#steps, step.fromMs, () => new Sum()).addAll(named, shareIn(period, commonSpan(step, span)));
  }

  answer(): Omit<Spend, "clusters" | "notes"> {
    const by = this.#by;
    const steps = unitsOf(this.#span, stepFor(this.#span)).map((step) => ({
      ...commonSpan(step, this.#span),
      lines: this.#steps.get(step.fromMs)?.lines() ?? [],
    }));
    const all = steps.reduce((sum, { lines }) => sum.addAll(lines), new Sum()).lines();
    const { rows, ...totals } = tableOf(all, by);
    const charted = rows.slice(0, CHARTED_ROWS).map(({ name }) => name);
    const series = steps.map(({ lines, ...span }) => {
      const { total, idle, rows: some } = tableOf(lines, by);
      return {
        ...span,
        total,
        idle,
        dollars: charted.map((name) => some.find((row) => row.name === name)?.dollars ?? 0),
      };
    });
    return { by, ...this.#span, ...totals, rows, buffers: buffersIn(all, totals.idle), series };
  }
}

const rowOf = (line: Line): SpendRow => ({ name: nameOf(line), dollars: inDollars(line[1]), net: inDollars(line[2]) });

/** Room counts until a pass sees that pods have taken it, so it may have to be cut down to what was idle. */
function buffersIn(lines: Line[], idle: number): SpendRow[] {
  const room = inDimension(lines, ROOM);
  const kept = new Sum().addAll(room, Math.min(1, (idle * PER_DOLLAR) / listOf(room))).lines();
  return dearest(kept, MOST_ROWS).sort(dearestFirst).map(rowOf);
}

function tableOf(given: Line[], by: string): Pick<Spend, "total" | "idle" | "net" | "rows"> {
  const lines = withinMachines(given);
  const machines = inDimension(lines, MACHINES);
  const isWhole = by === "pool" || by === "cluster";
  const shares = isWhole
    ? inDimension(lines, "pool")
    : by.startsWith("label:")
      ? withUnlabelled(lines, by)
      : inDimension(lines, by);
  const rows = dearest(
    shares.filter(([, list, net]) => Math.max(list, net) > 0),
    MOST_ROWS,
  )
    .sort(dearestFirst)
    .map(rowOf);
  const sum = (field: "dollars" | "net") => rows.reduce((total, row) => total + row[field], 0);
  const [total, net] = [inDollars(listOf(machines)), inDollars(netOf(machines))];
  return {
    total,
    idle: total - sum("dollars"),
    net: { total: net, idle: net - sum("net") },
    rows: isWhole ? withIdle(rows, machines) : rows,
  };
}

/** A pool or a cluster has machines of its own, and so idle of its own, even if it runs no pod. */
function withIdle(rows: SpendRow[], machines: Line[]): SpendRow[] {
  const named = new Map(rows.map((row) => [row.name, row]));
  for (const line of machines.toSorted(dearestFirst)) {
    const row = named.get(nameOf(line)) ?? { name: nameOf(line), dollars: 0, net: 0 };
    named.set(row.name, { ...row, idle: inDollars(line[1]) - row.dollars });
  }
  return [...named.values()];
}

function withUnlabelled(lines: Line[], by: string): Line[] {
  const [labelled, pods] = [inDimension(lines, by), inDimension(lines, "pool")];
  const [list, net] = [listOf(pods) - listOf(labelled), netOf(pods) - netOf(labelled)];
  if (list <= NOISE * listOf(pods) + 1000) return labelled;
  // Where keys were left out, this may have been one of them.
  const name = labelled.length === 0 && inDimension(lines, OTHER_LABELS).length > 0 ? OTHER : NO_LABEL;
  return [...labelled, [lineName(by, name), list, net]];
}
