// Spend as people read it, the same in the terminal and the dashboard.
import { dollars, figure } from "../../util/figures.ts";
import type { Saving, Spend, SpendRow } from "../answers.ts";

export const IDLE = "(idle)";
export const ESTIMATE =
  "An estimate from VM prices, not Azure's invoice. Net is after overlays, and at commitments' rates where they pay.";
export const NO_SAVINGS = "Nothing was found that stands in the way of a lower bill.";
export const SAVINGS_OVERLAP = "Each is what lifting that obstacle alone would save, so they may not add up.";

/** The rows, and then idle: together they make the total. */
export const rowsWithIdle = ({ rows, idle, net }: Spend): SpendRow[] => [
  ...rows,
  { name: IDLE, dollars: idle, net: net.idle },
];

export const bufferName = ({ name }: SpendRow): string => `of which kept for ${name}`;

/** With as many decimals as the total needs, so that a column lines up. */
export const moneyIn =
  ({ total }: Pick<Spend, "total">) =>
  (amount: number): string =>
    dollars(Math.max(0, amount), total > 0 && total < 1 ? 4 : 2);

export const percentOf = (part: number, whole: number): string =>
  `${figure(whole > 0 ? (100 * Math.max(0, part)) / whole : 0)}%`;

/** A label's value may be empty. */
export const rowName = ({ name }: Pick<SpendRow, "name">): string => name || '""';

export const savingAmount = ({ dollarsPerMonth }: Saving): string => `${dollars(dollarsPerMonth, 0)} a month`;
