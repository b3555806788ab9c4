import type { Pod } from "../api/core/kubernetes.ts";
import { LABEL } from "../api/names.ts";
import { cached } from "../util/memo.ts";
import { buyerFor } from "./buyer.ts";
import type { PlanState } from "./plan-state.ts";
import { accepts, ignoresDaemonsBelow, sharesNode, type PodConstraints } from "./pods/constraints.ts";
import type { Group } from "./pods/groups.ts";
import type { ExistingNode } from "./supply/existing-node.ts";
import { plus } from "./supply/need.ts";
import { NewNode, type Demand } from "./supply/new-node.ts";
import type { Choice } from "./supply/supply.ts";
import type { NodeVariant, VariantSet } from "./supply/variants.ts";
import type { DomainOption } from "./topology/domain-options.ts";
import { meetsHostRules } from "./topology/host-rules.ts";
import { countPod, unmetHostAffinity } from "./topology/topology.ts";

/** Pods whose topology domains are settled and which wait to be packed. */
export interface Batch extends Demand {
  pods: Pod[];
}

/** What may be done for a pod that has found no place otherwise. */
export interface Relaxation {
  /** A spread leaves out the domains that have no node and will get none, as kube-scheduler does. */
  fewerDomains?: boolean;
  /** DaemonSets may lose their room. */
  fewerDaemons?: boolean;
  downZones?: boolean;
}

export type Placer = ReturnType<typeof placerFor>;

/**
 * Finds each pod a place: an existing node if one has room, or else a new one. New nodes are `later`, left to the
 * packer, or `now`, which buys as it goes and packs less well, but never counts on a node that a limit then forbids.
 */
export function placerFor({ openNodes, steps, options, topology, stranded, supply }: PlanState) {
  const { bought, buyNow } = buyerFor(supply);
  const batches = new Map<DomainOption, Batch>();
  /** Pods that must share a node. They are packed as one. */
  const bundles: NewNode[] = [];
  /** The bundles that an option's pods may join, in the order of their turns. */
  const turnsOf = new Map<DomainOption, NewNode[]>();
  const firstOpen = new Map<PodConstraints, number>();
  const fullFor = new Map<DomainOption, Set<NewNode>>();
  let relaxation: Relaxation = {};

  /** Whether other pods' places may depend on where the group's pods go. */
  function affectsOthers(group: Group): boolean {
    return steps.of(group).some((step) => sharesNode(step) || step.domainCounters.length > 0);
  }

  /** Holds for each later call of `place`. */
  function relaxTo(next: Relaxation): void {
    relaxation = next;
    topology.expect(relaxation.fewerDomains ? coming() : "any");
  }

  /** For each new node so far, the variants among which only its zone remains to be chosen. */
  function coming(): VariantSet[] {
    const sets = new Set<VariantSet>();
    const unpacked = [...batches.keys()].map(({ variants, alone }) => ({ variants, choice: alone! }));
    for (const { variants, choice } of [...unpacked, ...bundles, ...bought]) {
      const { template, rank, labels } = choice.variant;
      const isAlike = (variant: NodeVariant) =>
        variant.template === template &&
        variant.rank === rank &&
        Object.keys(labels).every(
          (key) => key === LABEL.zone || key === LABEL.zoneNumber || variant.labels[key] === labels[key],
        );
      sets.add(supply().variants.setOf(variants.list.filter(isAlike)));
    }
    return [...sets];
  }

  function takeBatches(): Batch[] {
    const taken = [...batches.values()];
    for (const { need, variants, counts, pods } of bundles.splice(0))
      taken.push({ need, variants, hostRules: counts.rules(), pods });
    batches.clear();
    turnsOf.clear();
    return taken;
  }

  /** Puts a pod back on the node that an earlier plan chose, if it still suits. */
  function pin(pod: Pod, group: Group, node: ExistingNode): boolean {
    const constraints = steps.requiredWaysOf(group).find(
      (way) =>
        suits(way, node, ignoresDaemonsBelow(way)) &&
        // One plan's nodes are valid as a whole. Half-way through their launch they may not look it.
        (node.node.initialized ? topologyAllows(way, node) : keepsApart(way, node)),
    );
    if (!constraints || !node.canAttach(pod)) return false;
    addTo(node, pod, constraints);
    return true;
  }

  function place(pod: Pod, group: Group, buy: "now" | "later"): boolean {
    return steps.of(group).some((step) => onExisting(pod, step) || onNew(pod, step, buy));
  }

  function onExisting(pod: Pod, constraints: PodConstraints): boolean {
    if (openNodes.length === 0) return false;
    const usual = ignoresDaemonsBelow(constraints);
    const preemptsBelow = relaxation.fewerDaemons ? options.withFewerDaemons(constraints).preemptsBelow : usual;
    // Short of preemption, a node that does not suit never will, so the group's next pod starts after it.
    let first = preemptsBelow > usual ? 0 : (firstOpen.get(constraints) ?? 0);
    let found: ExistingNode | undefined;
    for (let index = first; index < openNodes.length && !found; index++) {
      const node = openNodes[index]!;
      if (!suits(constraints, node, preemptsBelow)) first += Number(index === first);
      else if (topologyAllows(constraints, node) && node.canAttach(pod, constraints.keepsDeviceChoice)) found = node;
    }
    firstOpen.set(constraints, first);
    if (found) addTo(found, pod, constraints);
    return found !== undefined;
  }

  function topologyAllows(constraints: PodConstraints, node: ExistingNode): boolean {
    return topology.allows(constraints, node) && !unmetHostAffinity(constraints, node.counts);
  }

  function keepsApart(constraints: PodConstraints, node: ExistingNode): boolean {
    const domainRules = constraints.domainRules.filter(({ kind }) => kind === "anti-affinity");
    return topology.allows({ ...constraints, domainRules }, node);
  }

  function onNew(pod: Pod, constraints: PodConstraints, buy: "now" | "later"): boolean {
    const option = allowedOptions(constraints).find((each) => {
      if (buy === "now") return buyNow(pod, each);
      if (!each.alone) return false;
      if (sharesNode(constraints)) return bundle(pod, each, each.alone);
      cached(batches, each, () => ({ ...each, pods: [] })).pods.push(pod);
      return true;
    });
    if (option) countPod(constraints, option.sample);
    return option !== undefined;
  }

  /** Where its followers can run first, then the heaviest pool, and then the emptiest domain. */
  function allowedOptions(constraints: PodConstraints): DomainOption[] {
    const { fewerDaemons, downZones } = relaxation;
    const all = fewerDaemons ? options.withFewerDaemons(constraints).options : options.of(constraints);
    const open = all.filter(({ down }) => downZones || !down);
    if (constraints.domainCounters.length === 0 && !downZones) return open;
    // Pods that others follow are spread too, which leaves the followers more choice.
    const spreads = constraints.domainCounters.filter(({ kinds }) => kinds.has("spread") || kinds.has("affinity"));
    const peers = ({ sample }: DomainOption) =>
      spreads.reduce((sum, each) => sum + each.count(each.domainOf(sample)), 0);
    const rank = ({ alone }: DomainOption) => alone?.variant.rank ?? -1;
    const allowed = open.filter(({ sample }) => topology.allows(constraints, sample));
    return allowed.sort(
      (a, b) =>
        Number(a.down) - Number(b.down) || stranded(a) - stranded(b) || rank(b) - rank(a) || peers(a) - peers(b),
    );
  }

  function bundle(pod: Pod, option: DomainOption, alone: Choice): boolean {
    if (!unmetHostAffinity(option.constraints)) {
      const node = new NewNode(alone, option, supply());
      node.add(option, [pod]);
      bundles.push(node);
      return true;
    }
    // Followers are shared out among the pods that they follow, the smallest bundle first.
    let turns = turnsOf.get(option) ?? [];
    for (;;) {
      if (turns.length === 0) {
        turns = hostsFor(option).sort((a, b) => b.pods.length - a.pods.length);
        turnsOf.set(option, turns);
      }
      const host = turns.pop();
      if (!host) return false;
      const variants = supply().variants.shared(host.variants, option.variants);
      if (meetsHostRules(option, host) && supply().best(variants, plus(host.need, option.need))) {
        host.add(option, [pod]);
        return true;
      }
      cached(fullFor, option, () => new Set()).add(host);
    }
  }

  function hostsFor(option: DomainOption): NewNode[] {
    const full = fullFor.get(option);
    return bundles.filter(
      (node) => !full?.has(node) && meetsHostRules(option, node) && !unmetHostAffinity(option.constraints, node.counts),
    );
  }

  return { bought, affectsOthers, relaxTo, takeBatches, pin, place };
}

function suits(constraints: PodConstraints, node: ExistingNode, preemptsBelow: number): boolean {
  const { rules, sample } = constraints.group;
  return (
    node.hasRoom(constraints.need, preemptsBelow) &&
    accepts(constraints, rules.terms, node) &&
    meetsHostRules(constraints, node) &&
    node.admits(sample, rules.ports)
  );
}

function addTo(node: ExistingNode, pod: Pod, constraints: PodConstraints): void {
  node.add(pod, constraints.need, constraints.hostRules);
  countPod(constraints, node);
}
