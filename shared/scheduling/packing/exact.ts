import type { Balance } from "../../commitments/cover.ts";
import { covers, spend } from "../supply/limits.ts";
import { binFor } from "./greedy.ts";
import type { Bin, Contents, Invoice, Packing, PackingProblem } from "./problem.ts";

/**
 * The cheapest packing there is, for a handful of pods, or nothing if that breaks a limit. Each subset of the pods
 * is a number, whose digits say how many copies of each item it has.
 */
export function exact(problem: PackingProblem, wanted: Contents, limits: number[]): Packing | undefined {
  let subsets: number[][] = [[]];
  for (const { count } of wanted) {
    subsets = subsets.flatMap((digits) => Array.from({ length: count + 1 }, (_, digit) => [...digits, digit]));
  }
  const contentsOf = (digits: number[]) =>
    wanted.map(({ item }, at) => ({ item, count: digits[at]! })).filter(({ count }) => count > 0);
  const alone = subsets.map((digits, subset) =>
    subset > 0 ? binFor(problem, contentsOf(digits), (size) => covers(limits, size.charges)) : undefined,
  );
  const isPart = (part: number, whole: number) => subsets[part]!.every((digit, at) => digit <= subsets[whole]![at]!);
  problem.work += subsets.length ** 2;
  const bins = problem.invoice ? leastInvoiced(problem.invoice, alone, isPart, limits) : cheapest(alone, isPart);

  const remaining = [...limits];
  for (const { size } of bins ?? []) {
    if (!covers(remaining, size.charges)) return undefined;
    spend(remaining, size.charges);
  }
  return bins && { bins, unplaced: 0 };
}

type IsPart = (part: number, whole: number) => boolean;

/** `alone` has each subset's bin, if one holds it. */
function cheapest(alone: (Bin | undefined)[], isPart: IsPart): Bin[] | undefined {
  const costs = [0];
  const firstPart = [0];
  for (let whole = 1; whole < alone.length; whole++) {
    costs[whole] = Infinity;
    for (let part = whole; part > 0; part--) {
      const cost = (alone[part]?.size.cost ?? Infinity) + costs[whole - part]!;
      if (cost < costs[whole]! && isPart(part, whole)) [costs[whole], firstPart[whole]] = [cost, part];
    }
  }
  if (costs.at(-1) === Infinity) return undefined;

  const bins: Bin[] = [];
  for (let whole = alone.length - 1; whole > 0; whole -= firstPart[whole]!) bins.push(alone[firstPart[whole]!]!);
  return bins;
}

/** One way to pack a subset. */
interface Way {
  bins: Bin[];
  cost: number;
  balance: Balance;
}

const MOST_WAYS = 8;

/** What a bin costs depends on what the others have left, so a subset keeps each way that no other beats in both. */
function leastInvoiced(invoice: Invoice, alone: (Bin | undefined)[], isPart: IsPart, limits: number[]) {
  const choices = alone.map((bin) =>
    bin ? invoice.choicesFor(bin.contents, limits).map((size) => ({ ...bin, size })) : [],
  );
  const ways: Way[][] = [[{ bins: [], cost: 0, balance: invoice.balance }]];
  for (let whole = 1; whole < alone.length; whole++) {
    const found: Way[] = [];
    for (let part = whole; part > 0; part--) {
      if (!isPart(part, whole)) continue;
      for (const way of ways[whole - part]!) {
        for (const bin of choices[part]!) {
          const { cost, balance } = invoice.settle([bin], way.balance);
          found.push({ bins: [...way.bins, bin], cost: way.cost + cost, balance });
        }
      }
    }
    const kept: Way[] = [];
    for (const way of found.sort((a, b) => a.cost - b.cost)) {
      const leavesMore = (other: Way) => way.balance.left.some((left, at) => left > other.balance.left[at]! + 1e-9);
      if (kept.every(leavesMore)) kept.push(way);
    }
    const step = Math.max(1, (kept.length - 1) / (MOST_WAYS - 1));
    ways[whole] = kept.slice(0, MOST_WAYS).map((_, at) => kept[Math.round(at * step)]!);
  }
  return ways.at(-1)![0]?.bins;
}

export const subsetCount = (wanted: Contents): number =>
  wanted.reduce((product, { count }) => product * (count + 1), 1);
