import { sameId } from "../../../shared/api/resource-id.ts";
import { type Call, ok, type Routes } from "../arm/call.ts";
import { matches, type State } from "../state.ts";
import type { AzureMachine } from "../types.ts";
import { freeUnits, hasFreeUnit, type Placement } from "./reservation-groups.ts";
import { sizesIn } from "./sizes.ts";

type Region = Pick<AzureMachine, "subscriptionID" | "location">;
type Demand = Region & Placement;

const TOTALS: Record<string, string> = { cores: "Total Regional Cores", lowPriorityCores: "LowPriorityCores" };

const bucketsOf = ({ size, spot }: Pick<Demand, "size" | "spot">) =>
  spot ? ["lowPriorityCores"] : [size.family, "cores"];
const keyOf = (region: Region, bucket: string) => `${region.subscriptionID}/${region.location}/${bucket}`;

function usageOf(state: State, region: Region, bucket: string) {
  const rule = state.quotas.findLast(
    (rule) => sameId(rule.bucket, bucket) && matches(rule.subscriptionID, region.subscriptionID),
  );
  const setAside = [...state.capacityReservations.values()]
    .filter((each) => bucketsOf({ ...each, spot: false }).some((own) => keyOf(each, own) === keyOf(region, bucket)))
    .reduce((sum, each) => sum + freeUnits(state, each) * each.size.vcpus, 0);
  return {
    used: (state.usage.get(keyOf(region, bucket)) ?? 0) + setAside,
    limit: rule?.limit ?? (TOTALS[bucket] ? 100_000 : 50_000),
  };
}

/** Failed and deallocated machines count too, until they are deleted. */
export function useQuota(state: State, demand: Demand, sign: 1 | -1): void {
  for (const bucket of bucketsOf(demand)) {
    const key = keyOf(demand, bucket);
    state.usage.set(key, (state.usage.get(key) ?? 0) + sign * demand.size.vcpus);
  }
}

/** The first bucket that has no room for the machine. `label` is how Compute names it in a refusal. */
export function quotaShortfall(state: State, demand: Demand) {
  if (hasFreeUnit(state, demand)) return undefined;
  return bucketsOf(demand)
    .map((bucket) => ({ bucket, label: TOTALS[bucket] ?? `${bucket} Cores`, ...usageOf(state, demand, bucket) }))
    .find(({ used, limit }) => used + demand.size.vcpus > limit);
}

function usages({ state, subscriptionID, names }: Call) {
  const location = names[0]?.toLowerCase() ?? "";
  const families = new Set([...sizesIn(state, location).values()].map((size) => size.shape.family));
  const value = [...Object.keys(TOTALS), ...families].map((bucket) => {
    const { used, limit } = usageOf(state, { subscriptionID, location }, bucket);
    return {
      name: { value: bucket, localizedValue: TOTALS[bucket] ?? bucket },
      currentValue: used,
      limit,
      unit: "Count",
    };
  });
  return ok({ value });
}

export const quotaRoutes: Routes = { "GET Microsoft.Compute/locations/*/usages": usages };
