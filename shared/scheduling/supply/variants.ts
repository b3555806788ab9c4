import type { Labels } from "../../api/core/kubernetes.ts";
import type { NodePool } from "../../api/resources/node-pool.ts";
import type { Resources } from "../../api/core/quantity.ts";
import type { InstanceType } from "../../catalog/types.ts";
import { cached, memoized } from "../../util/memo.ts";
import { stableKey } from "../matching/requirements.ts";
import { fitsIn, fittingOn, loadOf, runsOn, type Daemon, type NodeWithDaemons } from "../pods/daemons.ts";
import type { Group } from "../pods/groups.ts";
import type { HostPort } from "../pods/host-ports.ts";
import type { PlanPool } from "../types.ts";
import { customLabelChoices } from "./custom-labels.ts";
import type { NodeContext } from "./existing-node.ts";
import { futureNode } from "./node-template.ts";
import { offerGroupsOf, poolOffersOf, type Offer, type OfferGroup, type PoolOffers } from "./offers.ts";

/** A pool with its custom labels filled in. One claim can range over the variants of one template. */
export interface PoolTemplate {
  pool: NodePool;
  poolOffers: PoolOffers;
  customLabels: Labels;
  offerGroups: OfferGroup[];
  variants: Map<OfferGroup, NodeVariant>;
}

/** A kind of new node. A pod's rules accept all of its offers or none, so only size and price remain to be chosen. */
export interface NodeVariant extends NodeWithDaemons {
  index: number;
  template: PoolTemplate;
  offerGroup: OfferGroup;
  /** Higher is tried first: by the pool's weight, then zonal before regional. */
  rank: number;
  /** What DaemonSets keep from pods on a node of this size. */
  overheadOn(type: InstanceType): Resources;
  daemonPorts: HostPort[];
}

/** Equal sets are one object. */
export interface VariantSet {
  id: number;
  list: NodeVariant[];
  members: Set<NodeVariant>;
}

export type NodeVariants = ReturnType<typeof nodeVariants>;

/** Every kind of new node that the groups' pods, or the DaemonSets, can tell apart. */
export function nodeVariants(pools: PlanPool[], groups: Group[], context: NodeContext, topologyKeys: Set<string>) {
  const terms = groups.flatMap(({ rules, volumes }) => [
    ...rules.preferredTerms.flatMap((preferred) => rules.terms.map((term) => [...term, ...preferred])),
    ...rules.terms,
    ...volumes.flatMap((volume) => volume.terms),
  ]);
  const daemons = context.daemons();
  const asked = [...terms, ...daemons.flatMap((daemon) => daemon.terms)].flat();
  const repelling = daemons.flatMap(({ repels }) => repels.map(({ topologyKey }) => topologyKey));
  const keys = [...new Set([...topologyKeys, ...repelling, ...asked.map(({ key }) => stableKey(key))])].sort();
  const oversized = new Map<Daemon, Set<string>>();

  const drafts = pools.flatMap((planPool) => {
    const { pool, isLastResort } = planPool;
    const poolOffers = poolOffersOf(planPool);
    const offerGroups = offerGroupsOf(poolOffers, keys);
    const weightOf = ({ offers }: OfferGroup) =>
      offers.every(({ type, offering }) => isLastResort?.(type, offering)) ? 0 : (pool.spec.weight ?? 0) + 1;
    return customLabelChoices(poolOffers.custom, terms, topologyKeys).map((customLabels) => {
      const claim = { labels: { ...poolOffers.labels, ...customLabels }, taints: pool.spec.template.spec.taints };
      const nodes = offerGroups.map((offerGroup) => {
        const { labels, taints } = futureNode("(new)", claim, offerGroup);
        const rank = weightOf(offerGroup) * 2 + Number(!offerGroup.regional);
        return { offerGroup, rank, labels: context.withComingLabels(labels), taints, daemons: [] as Daemon[] };
      });
      for (const daemon of daemons) {
        const meant = nodes.filter((node) => runsOn(daemon, node));
        const holdsIt = ({ type }: Offer) => fitsIn(daemon.requests, type.allocatable);
        if (meant.some(({ offerGroup }) => offerGroup.offers.some(holdsIt)))
          for (const node of meant) node.daemons.push(daemon);
        else if (meant.length > 0) cached(oversized, daemon, () => new Set()).add(pool.metadata.name);
      }
      return { nodes, pool, poolOffers, customLabels, offerGroups };
    });
  });

  const all: NodeVariant[] = [];
  const lists = new Map<string, NodeVariant[]>();
  /** The variants that keep room for the DaemonSets of this priority or more, or for `onlyFitting` ones of those. */
  function keepingRoomFor(priority: number, onlyFitting = false): NodeVariant[] {
    const keeps = (daemon: Daemon) => daemon.priority >= priority;
    return cached(lists, `${daemons.filter(keeps).length} ${onlyFitting}`, () =>
      drafts.flatMap(({ nodes, ...draft }) => {
        const template: PoolTemplate = { ...draft, variants: new Map() };
        return nodes.map((node) => {
          const overheadOn = overheadOf(node.daemons.filter(keeps), onlyFitting);
          const daemonPorts = node.daemons.flatMap(({ ports }) => ports);
          const variant = { ...node, template, index: all.length, overheadOn, daemonPorts };
          all.push(variant);
          template.variants.set(node.offerGroup, variant);
          return variant;
        });
      }),
    );
  }

  const sets = new Map<string, VariantSet>();
  const intersections = new Map<string, VariantSet>();
  const setOf = (list: NodeVariant[]): VariantSet =>
    cached(sets, list.map(({ index }) => index).join(), () => ({ id: sets.size, list, members: new Set(list) }));
  function shared(a: VariantSet, b: VariantSet): VariantSet {
    if (a === b) return a;
    return cached(intersections, `${a.id} ${b.id}`, () => setOf(a.list.filter((each) => b.members.has(each))));
  }

  return {
    /** Those of every list that `keepingRoomFor` has made so far. */
    all,
    /** For most pods: with room for every DaemonSet but placeholders, whose priority is negative. */
    usual: keepingRoomFor(0),
    /** By DaemonSet, the pools that have no size which could hold its pod. */
    oversized,
    keepingRoomFor,
    setOf,
    shared,
  };
}

/** With `onlyFitting`, a size keeps no room for a DaemonSet that would not fit on it, unless that one is critical. */
function overheadOf(daemons: Daemon[], onlyFitting: boolean): NodeVariant["overheadOn"] {
  const whole = loadOf(daemons);
  if (!onlyFitting) return () => whole;
  return memoized(({ allocatable }) => {
    const fitting = fittingOn(allocatable, daemons);
    return loadOf(daemons.filter((daemon) => daemon.critical || fitting.includes(daemon)));
  });
}
