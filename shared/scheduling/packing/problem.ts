// Bin packing with bins of several sizes and prices. An item is a kind of pod, and a bin is a new node.
import type { Balance } from "../../commitments/cover.ts";
import { spend, type Charge } from "../supply/limits.ts";
import { holds, PODS, type Need } from "../supply/need.ts";
import type { Demand } from "../supply/new-node.ts";
import type { Choice } from "../supply/supply.ts";

/** A node that the packer may buy. */
export interface BinType {
  /** Its place in the problem's list. */
  index: number;
  choice: Choice;
  cost: number;
  /** Only for a twin, the copy of a size that a commitment pays for (see `invoice.ts`): how much less it costs. */
  prepaid?: number;
  room: Need;
  /** 1 for each item that may run on it. */
  takes: Uint8Array;
  charges: Charge[];
  /** Set where the pool has minValues: whether enough other sizes could hold these pods too. */
  keepsMinValues: ((contents: Contents) => boolean) | undefined;
}

export interface PackingProblem {
  items: Demand[];
  /** Cheapest first. */
  sizes: BinType[];
  /** Steps of work done so far. It stands in for a clock, so that equal input gives an equal plan. */
  work: number;
  /** Only where commitments change which sizes are best. */
  invoice?: Invoice;
}

/** What bins cost together, where that is not the sum of their costs. */
export interface Invoice {
  balance: Balance;
  /** What the bins add to it, and what they leave of the balance. */
  settle(bins: Bin[], balance?: Balance): { cost: number; balance: Balance };
  /** What no packing can beat, given the same at list prices. */
  boundFrom(listBound: number): number;
  /** What is left for more bins. Twins may use `stretch` times what is left of the commitments. */
  limitsBeside(bins: Bin[], limits: number[], stretch: number): number[];
  /** The sizes that may be cheapest for these contents: at list prices, and under each commitment. */
  choicesFor(contents: Contents, limits: number[]): BinType[];
  /** The bins, each with whichever of those adds least. */
  resized(bins: Bin[], beside: Bin[], limits: number[]): Bin[];
}

/** Some copies of an item, which is named by its index. */
interface Portion {
  item: number;
  count: number;
}

export type Contents = Portion[];

export interface Bin {
  size: BinType;
  contents: Contents;
}

export interface Packing {
  bins: Bin[];
  /** How many copies the limits left no node for. */
  unplaced: number;
}

/** So that of two packings at one price, the one with fewer nodes wins. */
export const NODE_PENALTY = 1e-7;

export const costOf = (bins: Bin[]): number => bins.reduce((sum, { size }) => sum + size.cost, 0);

export function leftOf(limits: number[], bins: Bin[]): number[] {
  const remaining = [...limits];
  for (const { size } of bins) spend(remaining, size.charges);
  return remaining;
}

export function isBetter(a: Packing, b: Packing, invoice?: Invoice): boolean {
  if (a.unplaced !== b.unplaced) return a.unplaced < b.unplaced;
  return invoice
    ? invoice.settle(a.bins).cost < invoice.settle(b.bins).cost - 1e-12
    : costOf(a.bins) < costOf(b.bins) - NODE_PENALTY / 2;
}

export const listCostOf = ({ cost, prepaid = 0 }: BinType): number => cost + prepaid;

/** Every copy of every item. */
export const allOf = (items: (Demand & { pods: unknown[] })[]): Contents =>
  items.map(({ pods, need }, item) => ({ item, count: pods.length / need[PODS]! }));

export function needOf(items: Demand[], contents: Contents): Need {
  const sum = items[0]!.need.map(() => 0);
  for (const { item, count } of contents) {
    const { need } = items[item]!;
    for (let at = 0; at < sum.length; at++) sum[at]! += need[at]! * count;
  }
  return sum;
}

/** The cheapest size that holds contents whose host rules are known to be met, among those that are `allowed`. */
export function cheapestFor(
  problem: PackingProblem,
  contents: Contents,
  allowed: (size: BinType) => boolean,
): BinType | undefined {
  const need = needOf(problem.items, contents);
  problem.work += problem.sizes.length + contents.length * 4;
  return problem.sizes.find(
    (size) =>
      holds(size.room, need) &&
      contents.every(({ item }) => size.takes[item]) &&
      allowed(size) &&
      (size.keepsMinValues?.(contents) ?? true),
  );
}

export function merge(contents: Contents): Contents {
  const merged = new Map<number, Portion>();
  for (const { item, count } of contents) {
    const portion = merged.get(item);
    if (portion) portion.count += count;
    else merged.set(item, { item, count });
  }
  return [...merged.values()];
}

/** Seeded, so that equal input gives an equal plan. */
export function seededRandom(): () => number {
  let seed = 1;
  return () => (seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0) / 2 ** 32;
}
