// Pods and sizes as a linear program sees them, in which both may be split. It knows sizes, DaemonSets, selectors,
// taints and rules per host, and leaves out zone rules, weights and limits, so its price is a lower bound.
import type { Pod } from "../../shared/api/core/kubernetes.ts";
import { LABEL } from "../../shared/api/names.ts";
import { blockingTaint } from "../../shared/scheduling/matching/taints.ts";
import { daemonsOf, fittingOn, loadOf, runsOn } from "../../shared/scheduling/pods/daemons.ts";
import { groupPods, type Group } from "../../shared/scheduling/pods/groups.ts";
import { meetsAny } from "../../shared/scheduling/pods/node-rules.ts";
import { selectionOf, selects } from "../../shared/scheduling/pods/pod-terms.ts";
import { poolOffersOf, type Offer } from "../../shared/scheduling/supply/offers.ts";
import type { PlanInput } from "../../shared/scheduling/types.ts";

export type RelaxedInput = Pick<PlanInput, "pods" | "pools" | "daemonSets" | "storage">;

export interface RelaxedSize {
  cost: number;
  /** For each resource, less the DaemonSets. */
  room: number[];
  groups: Set<Group>;
}

export interface PodShape {
  pods: Pod[];
  /** For each resource. */
  need: number[];
  /** Each rule per host that counts it, and the share of a node that it takes under that rule. */
  perHost: [rule: string, share: number][];
  /** The indexes of the sizes that can take it. */
  homes: number[];
}

/** Pods that no size can take are left out. */
export function relaxed(
  input: RelaxedInput,
  costOf: (offer: Offer) => number,
): { sizes: RelaxedSize[]; shapes: PodShape[] } {
  const { groups } = groupPods(input.pods, { ...input, nodes: [], daemonSets: [], defaultSpread: [] });
  const resources = [...new Set(groups.flatMap(({ rules }) => Object.keys(rules.requests)))];
  const sizes = sizesFor(input, groups, resources, costOf);
  const shapes = groups.map((group) => shapeOf(group, sizes, resources)).filter(({ homes }) => homes.length > 0);
  return { sizes, shapes };
}

/** Those that no cheaper size matches in room and in the pods that it takes. */
function sizesFor(
  input: RelaxedInput,
  groups: Group[],
  resources: string[],
  costOf: (offer: Offer) => number,
): RelaxedSize[] {
  const alike = [...Map.groupBy(groups, ({ rules }) => JSON.stringify([rules.terms, rules.tolerations])).values()];
  const daemons = daemonsOf(input.daemonSets, []);
  const all = input.pools.flatMap((planPool) => {
    const poolOffers = poolOffersOf(planPool);
    return poolOffers.offers.map((offer) => {
      const { type, offering } = offer;
      const labels = { ...poolOffers.labels, ...type.labels, ...offering.labels };
      const taints = [...(planPool.pool.spec.template.spec.taints ?? []), ...offering.taints];
      const running = daemons.filter((daemon) => runsOn(daemon, { labels, taints }));
      const overhead = loadOf(fittingOn(type.allocatable, running));
      const room = resources.map((name) => Math.max(0, (type.allocatable[name] ?? 0) - (overhead[name] ?? 0)));
      // A pool may give a custom label any value that it allows, so terms on those are taken as met.
      const isFixed = ({ key }: { key: string }) => !poolOffers.custom.some((each) => each.key === key);
      const takes = alike.filter(([first]) => {
        const { terms, tolerations } = first!.rules;
        return (
          meetsAny(
            terms.map((term) => term.filter(isFixed)),
            labels,
          ) && !blockingTaint(tolerations, taints)
        );
      });
      return { cost: costOf(offer), room, takes };
    });
  });
  const kept: typeof all = [];
  for (const size of all.sort((a, b) => a.cost - b.cost)) {
    const beats = ({ room, takes }: typeof size) =>
      size.room.every((amount, at) => amount <= room[at]!) && size.takes.every((each) => takes.includes(each));
    if (!kept.some(beats)) kept.push(size);
  }
  return kept.map(({ cost, room, takes }) => ({ cost, room, groups: new Set(takes.flat()) }));
}

function shapeOf(group: Group, sizes: RelaxedSize[], resources: string[]): PodShape {
  const need = resources.map((name) => group.rules.requests[name] ?? 0);
  const fits = ({ room, groups }: RelaxedSize) => groups.has(group) && need.every((amount, at) => amount <= room[at]!);
  const perHost = group.rules.podTerms.flatMap(({ kind, required, source }): PodShape["perHost"] => {
    const selection = selectionOf(source, group.sample);
    const counts = required && kind !== "affinity" && source.topologyKey === LABEL.hostname;
    const most = "maxSkew" in source ? source.maxSkew : 1;
    return counts && selects(selection, group.sample, () => ({})) ? [[`${selection.id} ${most}`, 1 / most]] : [];
  });
  return { pods: group.pods, need, perHost, homes: [...sizes.keys()].filter((at) => fits(sizes[at]!)) };
}
