import type { Size } from "../catalog/types.ts";
import { BoundedMap, cached } from "../util/memo.ts";
import type { BilledVm } from "./commitment.ts";

const known = new BoundedMap<BilledVm>(20_000);

/** One object for equal VMs, so that they are counted together. */
export function sameVm({ size, location, scope, listPrice, planRates, capacityReservation }: BilledVm): BilledVm {
  const key = `${size} ${location} ${scope} ${listPrice} ${planRates?.P1Y} ${planRates?.P3Y} ${capacityReservation}`;
  return cached(known, key, () => ({
    size,
    location,
    scope,
    listPrice,
    planRates,
    ...(capacityReservation && { capacityReservation }),
  }));
}

/** Where a VM is billed. */
export type Place = Pick<BilledVm, "location" | "scope">;

/** Undefined for spot. */
export function billedVm(
  { name, prices, planRates }: Pick<Size, "name" | "prices" | "planRates">,
  { capacityType, reservation }: { capacityType: string; reservation?: { key: string } },
  { location, scope }: Place,
): BilledVm | undefined {
  if (capacityType === "spot") return undefined;
  return sameVm({
    size: name,
    location,
    scope,
    listPrice: prices["on-demand"] ?? 0,
    planRates,
    capacityReservation: reservation?.key,
  });
}
