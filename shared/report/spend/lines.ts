// Money by what it was spent on. Each way of grouping has lines of its own, so each can be bounded on its own.
import * as z from "zod";
import { sumOf } from "../../util/figures.ts";
import { compareText } from "../../util/text.ts";

/** `DIMENSION NAME`, then billionths of a dollar at list prices, and after commitments and overlays. */
export const linesSchema = z.array(z.tuple([z.string(), z.number(), z.number()]));
export type Line = z.infer<typeof linesSchema>[number];

export const PER_DOLLAR = 1e9;
/** What was too small to keep by name. */
export const OTHER = "(other)";
/** By pool: the machines' whole price. Every other dimension holds shares of it. */
export const MACHINES = "machines";
/** By source: the part of idle that is kept free on purpose. */
export const ROOM = "room";
/** Stands for the label keys that were left out. */
export const OTHER_LABELS = "label:*";

const MOST = { names: 5000, labelKeys: 300, labelValues: 10_000 };

export const lineName = (dimension: string, name: string): string => `${dimension} ${name}`;
export const dimensionOf = ([name]: Line): string => name.slice(0, name.indexOf(" "));
export const nameOf = ([name]: Line): string => name.slice(name.indexOf(" ") + 1);
export const inDimension = (lines: Line[], dimension: string): Line[] =>
  lines.filter(([name]) => name.startsWith(dimension) && name[dimension.length] === " ");

export const listOf = (lines: Line[]): number => sumOf(lines, ([, list]) => list);
export const netOf = (lines: Line[]): number => sumOf(lines, ([, , net]) => net);
export const dearestFirst = (a: Line, b: Line): number => b[1] - a[1] || compareText(a[0], b[0]);

export class Sum {
  readonly #lines = new Map<string, Line>();

  add(name: string, list: number, net: number): void {
    const line = this.#lines.get(name);
    if (!line) return void this.#lines.set(name, [name, list, net]);
    line[1] += list;
    line[2] += net;
    if (line[1] === 0 && line[2] === 0) this.#lines.delete(name);
  }

  addAll(lines: Line[], factor = 1): this {
    if (factor !== 0) for (const [name, list, net] of lines) this.add(name, list * factor, net * factor);
    return this;
  }

  lines(): Line[] {
    return [...this.#lines.values()]
      .map(([name, list, net]): Line => [name, Math.round(list) + 0, Math.round(net) + 0])
      .filter(([, list, net]) => list !== 0 || net !== 0);
  }
}

/** The dearest lines of one dimension, and one for all the rest. */
export function dearest(lines: Line[], most: number): Line[] {
  if (lines.length <= most) return lines;
  const other = lineName(dimensionOf(lines[0]!), OTHER);
  const named = lines.filter(([name]) => name !== other).sort(dearestFirst);
  const kept = named.slice(0, most - 1);
  return [...kept, [other, listOf(lines) - listOf(kept), netOf(lines) - netOf(kept)]];
}

/** No dimension's sum changes. Label keys with few values keep them all, whatever other keys do. */
export function bounded(lines: Line[]): Line[] {
  if (lines.length <= MOST.labelKeys) return lines;
  const dimensions = [...Map.groupBy(lines, dimensionOf)];
  const labels = dimensions
    .filter(([dimension]) => dimension.startsWith("label:") && dimension !== OTHER_LABELS)
    .map(([, values]) => ({ values, list: listOf(values) }))
    .sort((a, b) => b.list - a.list);
  const leftOut = [
    ...labels.splice(MOST.labelKeys).flatMap(({ values }) => values),
    ...inDimension(lines, OTHER_LABELS),
  ];

  let room = MOST.labelValues;
  const kept = labels
    .sort((a, b) => a.values.length - b.values.length)
    .flatMap(({ values }, index) => {
      const some = dearest(values, Math.floor(room / (labels.length - index)));
      room -= some.length;
      return some;
    });
  if (leftOut.length > 0) kept.push([lineName(OTHER_LABELS, OTHER), listOf(leftOut), netOf(leftOut)]);
  const rest = dimensions.filter(([dimension]) => !dimension.startsWith("label:"));
  return [...rest.flatMap(([, values]) => dearest(values, MOST.names)), ...kept];
}

/** Pods whose end nobody saw are counted for too long. Together they can have had no more than the machines cost. */
export function withinMachines(lines: Line[]): Line[] {
  const [machines, pods] = [inDimension(lines, MACHINES), inDimension(lines, "pool")];
  const [list = 1, net = 1] = [listOf, netOf].map((of) => {
    const [whole, shares] = [Math.max(0, of(machines)), of(pods)];
    return shares > whole ? whole / shares : 1;
  });
  if (list === 1 && net === 1) return lines;
  return lines.map((line) =>
    dimensionOf(line) === MACHINES ? line : [line[0], Math.floor(line[1] * list), Math.floor(line[2] * net)],
  );
}
