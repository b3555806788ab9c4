import { LABEL, REGIONAL_ZONE } from "../../api/names.ts";
import { cached, lazy, memoized } from "../../util/memo.ts";
import { accepts, ignoresDaemonsBelow, type PodConstraints } from "../pods/constraints.ts";
import { fitsIn } from "../pods/daemons.ts";
import { clashingPort } from "../pods/host-ports.ts";
import type { Demand } from "../supply/new-node.ts";
import { compareOffers } from "../supply/offers.ts";
import type { Choice, Supply } from "../supply/supply.ts";
import type { NodeVariant, VariantSet } from "../supply/variants.ts";

/**
 * Variants that suit a pod and lie in the same domain for every rule that concerns it. Once a pod has its option,
 * spread and affinity are settled, and packing may put it on any node there.
 */
export interface DomainOption extends Demand {
  constraints: PodConstraints;
  /** Any one of the variants, since they are all in the same domains. */
  sample: NodeVariant;
  /** The best node for one such pod, when the option was first looked at. */
  alone: Choice | undefined;
  /** In a zone where most nodes have failed. */
  down: boolean;
}

export type DomainOptions = ReturnType<typeof domainOptions>;

export function domainOptions(
  supply: () => Supply,
  nodesInZone: () => Map<string, number>,
  downZones: () => Set<string>,
) {
  const suitableSets = new Map<string, VariantSet>();
  const isDown = ({ labels }: NodeVariant) => downZones().has(labels[LABEL.zone] ?? "");

  function byDomain(all: NodeVariant[], constraints: PodConstraints): VariantSet[] {
    const { setOf } = supply().variants;
    const { group, terms, preferred, heedsSoftTaints, daemonRules, domainCounters } = constraints;
    const { tolerations, ports } = group.rules;
    const id = JSON.stringify([
      [all[0]?.index, terms, preferred, heedsSoftTaints, tolerations, ports],
      group.volumes.map((volume) => volume.terms),
      daemonRules.map(({ near, topologyKey, daemons }) => [near, topologyKey, daemons.map(({ id }) => id)]),
    ]);
    const suitable = cached(suitableSets, id, () =>
      setOf(all.filter((each) => accepts(constraints, terms, each) && !clashingPort(ports, each.daemonPorts))),
    );
    if (domainCounters.length === 0 && downZones().size === 0) return suitable.list.length > 0 ? [suitable] : [];
    const domainsOf = (variant: NodeVariant) =>
      `${isDown(variant)} ${domainCounters.map((counter) => counter.domainOf(variant) ?? "?").join()}`;
    return [...Map.groupBy(suitable.list, domainsOf).values()].map(setOf);
  }

  /** Cheapest first, and then in the zone with the fewest nodes. */
  function compare({ alone: a }: DomainOption, { alone: b }: DomainOption): number {
    if (!a || !b) return Number(!a) - Number(!b);
    const nodesBeside = ({ offer }: Choice) => nodesInZone().get(offer.offering.zone) ?? 0;
    return a.offer.cost - b.offer.cost || nodesBeside(a) - nodesBeside(b) || compareOffers(a.offer, b.offer);
  }

  function among(all: NodeVariant[], constraints: PodConstraints): DomainOption[] {
    const { need, hostRules, domainRules } = constraints;
    const options = byDomain(all, constraints).map((variants) => {
      const sample = variants.list[0]!;
      const alone = supply().best(variants, need);
      return { constraints, need, hostRules, variants, sample, alone, down: isDown(sample) };
    });
    // A regional node may stand in any zone, so it keeps nothing apart. It counts once kube-scheduler counts it.
    const keptApart = domainRules.some(
      ({ kind, counter }) =>
        kind !== "affinity" && counter.perZone && !(kind === "spread" && counter.counts().has(REGIONAL_ZONE)),
    );
    const zonal = options.filter(({ sample }) => sample.labels[LABEL.zone] !== REGIONAL_ZONE);
    return (keptApart && zonal.some(({ alone }) => alone) ? zonal : options).sort(compare);
  }

  const of = memoized((constraints: PodConstraints) =>
    among(supply().variants.keepingRoomFor(ignoresDaemonsBelow(constraints)), constraints),
  );
  const hasSizeTooSmallForDaemons = lazy(() =>
    supply().variants.usual.some((variant) =>
      variant.offerGroup.offers.some(({ type }) => !fitsIn(variant.overheadOn(type), type.allocatable)),
    ),
  );

  /**
   * For a pod that DaemonSets leave no node for: the options where those too large for a size do without it. If no
   * size at all holds the pod beside them, it also counts on preempting those of a lower priority.
   */
  const withFewerDaemons = memoized((constraints: PodConstraints) => {
    const usual = { options: of(constraints), preemptsBelow: ignoresDaemonsBelow(constraints) };
    if (usual.options.length === 0 || constraints.daemonRules.some(({ near }) => near)) return usual;
    const holdsPod = (variant: NodeVariant) => supply().couldHold(variant, constraints.need);
    const fits = usual.options.some(({ variants }) => variants.list.some(holdsPod));
    if (fits && !hasSizeTooSmallForDaemons()) return usual;
    const { preemptsBelow } = fits ? usual : constraints.group.rules;
    return { options: among(supply().variants.keepingRoomFor(preemptsBelow, true), constraints), preemptsBelow };
  });

  return { of, withFewerDaemons };
}
