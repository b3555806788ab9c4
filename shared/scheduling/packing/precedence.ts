// Pools of different weights are packed one after another, but share the commitments.
import type { Balance } from "../../commitments/cover.ts";
import type { Batch } from "../placer.ts";
import type { Supply } from "../supply/supply.ts";
import { prepaidProblem, settle } from "./invoice.ts";
import { allOf, type Bin } from "./problem.ts";
import { budgetsFor, solve } from "./solve.ts";

type Turn = [rank: number, items: Batch[]];

/** What the first turn may use: all of the balance, or what the later turns leave if they gain more by it. */
export function balanceForFirst([first, ...later]: Turn[], supply: Supply, balance: Balance): Balance {
  if (later.length === 0) return balance;
  const inOrder = (turns: Turn[], before: Bin[] = []) =>
    turns.reduce((bins, [rank, items]) => {
      const left = settle(supply.prepaid!, balance, bins).balance;
      const all = allOf(items);
      const { problem, limits } = prepaidProblem(items, all, rank, supply, left);
      return [...bins, ...solve(problem, all, limits, budgetsFor([all], "quick")[0]!).bins];
    }, before);
  const after = (bins: Bin[]) => settle(supply.prepaid!, balance, bins);

  const ofFirst = inOrder([first!]);
  if (after(ofFirst).balance.left.every((left, at) => left === balance.left[at])) return balance;
  const ofLater = inOrder(later);
  return after(inOrder([first!], ofLater)).cost < after(inOrder(later, ofFirst)).cost
    ? after(ofLater).balance
    : balance;
}
