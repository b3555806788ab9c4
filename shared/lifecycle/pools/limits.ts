import type { CapacityType } from "../../api/names.ts";
import type { NodeClaim } from "../../api/resources/node-claim.ts";
import { addResources, parseQuantity, parseResources, type Resources } from "../../api/core/quantity.ts";
import { parseResourceId } from "../../api/resource-id.ts";
import { isUnavailable } from "../../catalog/offerings.ts";
import { attemptOf, classOfPool, isOurs, openLaunchOf, ourAttempts, ourPools, poolNameOf } from "../../model/claims.ts";
import { perClaims, regionKey, type Facts, type RegionFacts } from "../../model/facts.ts";
import { kindOf, launchTemplateOf, MACHINE_KINDS } from "../../model/kinds/kinds.ts";
import type { LaunchTemplate } from "../../model/kinds/machine-kind.ts";
import { keyOf, type Attempt } from "../../model/ledger/ledger.ts";
import { QUOTA_TOTALS } from "../../model/machines/machines.ts";
import { isDeleting } from "../../model/objects.ts";
import { reservationsFor } from "../../model/machines/reservation-groups.ts";
import { poolLimits } from "../../scheduling/supply/limits.ts";
import type { Limit, PlannedClaim } from "../../scheduling/types.ts";
import { sumOf } from "../../util/figures.ts";
import { cached, perObject } from "../../util/memo.ts";
import { capLimits } from "./caps.ts";

/** The capacity of each pool's launched nodes: those that stay, or else those on their way out. */
export const poolUsage = (facts: Facts, going = false): ReadonlyMap<string, Resources> =>
  usages(facts)[going ? "going" : "staying"];

const usages = perClaims((facts) => {
  const totals = { staying: new Map<string, Resources>(), going: new Map<string, Resources>() };
  for (const claim of facts.claims.values()) {
    const [pool, capacity] = [poolNameOf(claim), capacityOf(facts, claim)];
    if (!pool || !capacity) continue;
    const total = cached(totals[isDeleting(claim) ? "going" : "staying"], pool, () => ({}));
    for (const name in capacity) total[name] = (total[name] ?? 0) + capacity[name]!;
    total.nodes = (total.nodes ?? 0) + 1;
  }
  return totals;
});

const statedCapacityOf = perObject((claim: NodeClaim) => parseResources(claim.status?.capacity));

function capacityOf(facts: Facts, claim: NodeClaim): Resources | undefined {
  const launch = openLaunchOf(facts, claim);
  if (launch) return launch.current?.shape.capacity;
  return attemptOf(facts, claim) || !isOurs(claim) ? statedCapacityOf(claim) : undefined;
}

/** A pool at its limit can replace all its nodes at once. Nodes that are going count beyond that, so nothing runs away. */
export function limitsOfPools(facts: Facts): Limit[] {
  const [staying, going] = [poolUsage(facts), poolUsage(facts, true)];
  return ourPools(facts).flatMap((pool) => {
    const { name } = pool.metadata;
    const excess = Object.entries(pool.spec.limits ?? {}).map(([resource, text]) => {
      const amount = (going.get(name)?.[resource] ?? 0) - parseQuantity(resource, text);
      return [resource, Math.max(0, amount)] as const;
    });
    return poolLimits(pool, addResources(Object.fromEntries(excess), staying.get(name) ?? {}));
  });
}

/** What a planned node would take of a limit. */
export const plannedCharge = (limit: Limit, { pool, instanceType, offering }: PlannedClaim): number =>
  limit.charge(pool.metadata.name, instanceType, offering);

/** The template of the pool or the claim that a limit is charged for. */
type TemplateOf = (name: string) => LaunchTemplate | undefined;

/** What all pools draw on: caps, quota, and the number of machines that AKS allows. */
export function sharedLimits(facts: Facts, templateOf: TemplateOf): Limit[] {
  const attempts = ourAttempts(facts);
  return [
    ...capLimits(facts),
    ...[...facts.regions.values()].flatMap((region) => quotas(region, attempts, templateOf)),
    ...reservedUnits(facts),
    ...machineCounts(facts, attempts, templateOf),
  ];
}

function machineCounts(
  { listedMachines: listed }: Facts,
  attempts: readonly Attempt[],
  templateOf: TemplateOf,
): Limit[] {
  if (!listed) return [];
  const keys = new Set([...listed, ...attempts.map(({ machineId }) => machineId)].map(keyOf));
  const byKind = Map.groupBy(keys, kindOf);
  return MACHINE_KINDS.flatMap((kind) => {
    if (!kind.limit) return [];
    return {
      description: `AKS's limit of ${kind.limit} ${kind.noun}s in a cluster`,
      remaining: kind.limit - (byKind.get(kind)?.length ?? 0),
      charge: (pool) => (templateOf(pool)?.kind === kind ? 1 : 0),
    } satisfies Limit;
  });
}

/** By pool name. */
export function poolTemplates(facts: Facts): Map<string, LaunchTemplate> {
  return new Map(
    ourPools(facts).flatMap((pool) => {
      const nodeClass = classOfPool(facts, pool);
      return nodeClass ? [[pool.metadata.name, launchTemplateOf(nodeClass, facts.cluster)] as const] : [];
    }),
  );
}

/** The vCPU quotas that a machine of a family draws on. */
const QUOTA_BUCKETS: Record<CapacityType, (family: string) => string[]> = {
  "on-demand": (family) => ["cores", family.toLowerCase()],
  spot: () => ["lowprioritycores"],
};

function quotas(
  { region, quota, catalog }: RegionFacts,
  attempts: readonly Attempt[],
  templateOf: TemplateOf,
): Limit[] {
  if (!quota || catalog.state !== "found") return [];
  const key = regionKey(region);
  const uncounted = attempts.filter(({ machineId, location, recordedAtMs, reservationGroupID }) => {
    if (reservationGroupID || recordedAtMs < quota.readAtMs) return false;
    const subscriptionID = parseResourceId(machineId)?.subscriptionID ?? "";
    return regionKey({ subscriptionID, location }) === key;
  });
  const names = new Map([
    ...QUOTA_TOTALS,
    ...catalog.value.sizes.map(({ family }) => [family.toLowerCase(), family] as const),
  ]);
  const isHere = (pool: string) => {
    const where = templateOf(pool)?.region;
    return where?.location === region.location && where.subscriptionID === region.subscriptionID.toLowerCase();
  };

  return [...names].flatMap(([bucket, name]) => {
    const known = quota.buckets[bucket];
    if (!known) return [];
    const draws = (family: string, capacityType: CapacityType) => QUOTA_BUCKETS[capacityType](family).includes(bucket);
    const inFlight = sumOf(uncounted, ({ family, capacityType, vcpus }) => (draws(family, capacityType) ? vcpus : 0));
    return {
      description: `the ${name} quota of ${known.limit} vCPUs in ${key}`,
      remaining: known.limit - known.used - inFlight,
      charge: (pool, { size }, { capacityType, reservation }) =>
        isHere(pool) && !reservation?.hasFreeUnit && draws(size.family, capacityType) ? size.vcpus : 0,
    } satisfies Limit;
  });
}

/** A reservation's free units need neither quota nor spare capacity, but the machines past them need both. */
function reservedUnits(facts: Facts): Limit[] {
  const limits = [...facts.classes.values()].flatMap((nodeClass) => {
    const region = facts.regions.get(regionKey(launchTemplateOf(nodeClass, facts.cluster).region));
    if (region?.catalog.state !== "found") return [];
    const { sizes } = region.catalog.value;
    return reservationsFor(facts, nodeClass).flatMap(({ key, zone, free, size: name }) => {
      const size = sizes.find((each) => keyOf(each.name) === keyOf(name));
      if (!size || free <= 0) return [];
      const blocks = region.blocks.filter(({ untilMs }) => untilMs > facts.nowMs);
      const buckets = QUOTA_BUCKETS["on-demand"](size.family).flatMap((bucket) => region.quota?.buckets[bucket] ?? []);
      const vcpus = Math.max(0, Math.min(...buckets.map(({ limit, used }) => limit - used)));
      const more = isUnavailable(blocks, size, zone, "on-demand") ? 0 : Math.floor(vcpus / size.vcpus);
      const limit: Limit = {
        description: `the ${free} reserved units of ${size.name} that are free in zone ${zone}, and Azure has room or quota for ${more} more`,
        remaining: free + more,
        charge: (_pool, _type, { reservation }) => Number(reservation?.key === key),
      };
      return Number.isFinite(more) ? [[key, limit] as const] : [];
    });
  });
  return [...new Map(limits).values()];
}
