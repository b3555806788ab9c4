// Why a plan's price may mislead.
import type { Node, Pod } from "../../shared/api/core/kubernetes.ts";
import { LABEL } from "../../shared/api/names.ts";
import type { Catalog } from "../../shared/catalog/types.ts";
import { podName } from "../../shared/model/workloads/pods.ts";
import { anyNodeCapacityType, isLinux } from "../../shared/report/status/node-rows.ts";
import { counted } from "../../shared/report/words.ts";
import { blockingTaint } from "../../shared/scheduling/matching/taints.ts";
import { podRequests } from "../../shared/scheduling/pods/requests.ts";
import { poolOffersOf } from "../../shared/scheduling/supply/offers.ts";
import type { PlannedClaim, PlanPool } from "../../shared/scheduling/types.ts";
import { sumOf } from "../../shared/util/figures.ts";
import { perObject } from "../../shared/util/memo.ts";

const some = (pods: Pod[]) =>
  pods.length > 1 ? `${counted(pods.length, "pod")}, such as ${podName(pods[0]!)}` : `pod ${podName(pods[0]!)}`;

export function requestNotes(pods: Pod[]): string[] {
  const weightless = pods.filter((pod) => !podRequests(pod).cpu && !podRequests(pod).memory);
  return weightless.length > 0
    ? [`The price is too low: no CPU or memory is requested by ${some(weightless)}, so none is bought.`]
    : [];
}

/** Of the pods that are on demand only since they do not tolerate a taint that comes with spot. */
export function spotNotes(claims: PlannedClaim[], pools: PlanPool[]): string[] {
  const spotTaints = pools.flatMap((each) => {
    const spot = poolOffersOf(each).offers.find(({ offering }) => offering.capacityType === "spot")?.offering;
    return spot ? [[...(each.pool.spec.template.spec.taints ?? []), ...(spot.taints ?? [])]] : [];
  });
  if (spotTaints.length === 0) return [];
  const barOf = perObject(({ tolerations = [] }: Pod["spec"]) => {
    const bars = spotTaints.map((taints) => blockingTaint(tolerations, taints));
    return bars.every(Boolean) ? bars.find((taint) => /spot/i.test(`${taint!.key}=${taint!.value}`)) : undefined;
  });
  const barred = claims
    .flatMap(({ offering, pods }) => (offering.capacityType === "spot" ? [] : pods))
    .filter(({ spec }) => barOf(spec));
  if (barred.length === 0) return [];
  const { key, value, effect } = barOf(barred[0]!.spec)!;
  return [
    `Spot is allowed, but not used for ${some(barred)}, for want of a toleration of ${key}${value ? `=${value}` : ""}:${effect}.`,
  ];
}

/** At list prices. Undefined if none of the Nodes has one. */
export function priceOfNodes(nodes: Node[], { sizes }: Catalog): number | undefined {
  if (nodes.length === 0) return undefined;
  const byName = new Map(sizes.map((size) => [size.name.toLowerCase(), size]));
  const prices = nodes.filter(isLinux).flatMap(({ metadata: { labels = {} } }) => {
    return byName.get(labels[LABEL.instanceType]?.toLowerCase() ?? "")?.prices[anyNodeCapacityType(labels)] ?? [];
  });
  return prices.length > 0 ? sumOf(prices, Number) : undefined;
}
