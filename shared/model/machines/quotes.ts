// A size's price as the journal gives it: the list price, and all else that its ranking counted.
import { dollars } from "../../util/figures.ts";

export interface Quote {
  /** The VM's list price. */
  pricePerHour: number;
  /** Only where an overlay changes it. */
  overlaidPricePerHour?: number;
  /** Left out for an ephemeral OS disk, which is free. */
  diskPricePerHour?: number;
}

export interface RunnerUp extends Quote {
  size: string;
  zone: string;
  capacityType: string;
}

const ofVm = (quote: Quote): number => quote.overlaidPricePerHour ?? quote.pricePerHour;
export const totalOf = (quote: Quote): number => ofVm(quote) + (quote.diskPricePerHour ?? 0);

export function priceWords({ pricePerHour, overlaidPricePerHour: overlaid, diskPricePerHour: disk }: Quote): string {
  const afterOverlays = overlaid === undefined ? "" : ` (${dollars(overlaid)} after overlays)`;
  return `${dollars(pricePerHour)} an hour${afterOverlays}${disk ? ` and ${dollars(disk)} for an OS disk` : ""}`;
}

/** Why a runner-up that looks cheaper lost, as a sentence without its full stop. Undefined if none looks so. */
export function whyNotCheaper(chosen: Quote, runnersUp: RunnerUp[]): string | undefined {
  const cheaper = runnersUp.find((other) => totalOf(other) < totalOf(chosen));
  if (cheaper)
    return `${cheaper.size} costs less, but the plan, a commitment, a limit, a quota or a recent failure put it behind`;
  const rival = runnersUp.find((other) => other.pricePerHour < chosen.pricePerHour || ofVm(other) < ofVm(chosen));
  if (!rival) return undefined;
  const causes = [
    [chosen, rival].some((quote) => quote.overlaidPricePerHour !== undefined) && "overlays",
    ofVm(rival) < ofVm(chosen) && "OS disks",
  ];
  return `It beats ${rival.size} once ${causes.filter(Boolean).join(" and ")} are counted`;
}
