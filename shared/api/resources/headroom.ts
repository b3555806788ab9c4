// A pool's settings for headroom that sizes itself.
import { ANNOTATION } from "../names.ts";

export interface HeadroomSettings {
  /** The share of its new pods that may wait for a boot. */
  waits: number;
  /** The most to pay for that: dollars an hour, or a share of what the pool costs without it. */
  budget: { dollars: number } | { share: number };
}

const DEFAULT_BUDGET = "10%";

const shareOf = (text: string, most: number): number | undefined =>
  /^\d{1,4}(\.\d+)?%$/.test(text) && parseFloat(text) <= most ? parseFloat(text) / 100 : undefined;

/** Undefined for a pool that asks for none. */
export function parseHeadroom(
  annotations: Record<string, string> = {},
): HeadroomSettings | { problem: string } | undefined {
  const { [ANNOTATION.headroomWaits]: asked, [ANNOTATION.headroomBudget]: most } = annotations;
  if (asked === undefined && most === undefined) return undefined;
  const waits = shareOf(asked ?? "", 100);
  if (waits === undefined)
    return {
      problem: `annotation ${ANNOTATION.headroomWaits} must be the percentage of new pods that may wait for a boot, such as 1%`,
    };
  const text = most ?? DEFAULT_BUDGET;
  if (/^\$\d{1,6}(\.\d+)?$/.test(text)) return { waits, budget: { dollars: Number(text.slice(1)) } };
  const share = shareOf(text, 1000);
  return share === undefined
    ? {
        problem: `annotation ${ANNOTATION.headroomBudget} must be a percentage of the pool's price, such as 8%, or dollars an hour, such as $1.50`,
      }
    : { waits, budget: { share } };
}
