import type { Pod, Toleration, TopologySpreadConstraint } from "../../api/core/kubernetes.ts";
import { LABEL } from "../../api/names.ts";
import { cached, lazy } from "../../util/memo.ts";
import { labelOf } from "../matching/requirements.ts";
import { blockingTaint } from "../matching/taints.ts";
import type { Daemon } from "../pods/daemons.ts";
import type { Group } from "../pods/groups.ts";
import { meetsAny, type LabelsAndTaints, type NodeRules, type Terms } from "../pods/node-rules.ts";
import { selectionAmong, type PodTerm, type Selection } from "../pods/pod-terms.ts";
import type { ExistingNode, NodeContext } from "../supply/existing-node.ts";
import type { Counter } from "./host-rules.ts";
import { nodeIndex, type NodeIndex } from "./node-index.ts";

interface Filter {
  terms: Terms;
  tolerations?: Toleration[];
}

/** How many of the pods that a rule selects are in each domain. Equal rules share one. */
export class DomainCounter implements Counter {
  readonly id: number;
  readonly selection: Selection;
  readonly perHost: boolean;
  readonly perZone: boolean;
  /** The kinds of rule that the pods being placed have about it. */
  readonly kinds = new Set<PodTerm["kind"]>();
  /** Domains that hold a pod whose required anti-affinity keeps the selected pods out. */
  readonly barred = new Set<string>();
  /** Every domain that has a node. Hosts are counted by their nodes, and here only in total, under one name. */
  readonly counts: () => Map<string, number>;
  readonly #filter: Filter | undefined;

  constructor(id: number, selection: Selection, nodes: NodeIndex, filter?: Filter) {
    this.id = id;
    this.selection = selection;
    this.perHost = selection.topologyKey === LABEL.hostname;
    this.perZone = selection.topologyKey === LABEL.zone;
    this.#filter = filter;
    nodes.expect(selection);
    this.counts = lazy(() => {
      const domains = nodes.domains(JSON.stringify([selection.topologyKey, filter]), (node) => this.domainOf(node));
      const counts = new Map(domains.map((domain) => [domain, 0]));
      for (const node of nodes.mayHold(selection)) {
        const count = node.countBound(selection);
        const domain = count > 0 ? this.domainOf(node) : undefined;
        if (domain !== undefined) counts.set(domain, counts.get(domain)! + count);
      }
      return counts;
    });
  }

  /** Undefined where pods do not count. */
  domainOf({ labels, taints }: LabelsAndTaints): string | undefined {
    if (this.perHost) return ANY_HOST;
    const filter = this.#filter;
    if (filter && !meetsAny(filter.terms, labels)) return undefined;
    if (filter?.tolerations && blockingTaint(filter.tolerations, taints)) return undefined;
    return labelOf(labels, this.selection.topologyKey);
  }

  count(domain: string | undefined): number {
    return domain === undefined ? 0 : (this.counts().get(domain) ?? 0);
  }

  record(domain: string | undefined): void {
    if (domain !== undefined) this.counts().set(domain, this.count(domain) + 1);
  }
}

export const ANY_HOST = "*";

/** A group's term, joined to the count that it is about. */
export type TopologyRule = PodTerm & { counter: DomainCounter; selectsItself: boolean; daemons: Daemon[] };

/** A rule that is met, or broken, by the DaemonSets of the node itself. */
export interface DaemonRule {
  near: boolean;
  topologyKey: string;
  daemons: Daemon[];
}

export type DomainCounters = ReturnType<typeof domainCounters>;

/** The counters of one plan, and each group's part in them. */
export function domainCounters(groups: Group[], nodes: ExistingNode[], context: NodeContext) {
  const all = new Map<string, DomainCounter>();
  const byLabel = new Map<string, DomainCounter[]>();
  const index = nodeIndex(nodes);

  const counterFor = (selection: Selection, filter?: Filter) =>
    cached(all, selection.id + (filter ? JSON.stringify(filter) : ""), () => {
      const counter = new DomainCounter(all.size, selection, index, filter);
      const { needed } = selection;
      cached(byLabel, needed ? `${needed.key}=${needed.value}` : "", () => []).push(counter);
      return counter;
    });

  function ruleFor(term: PodTerm, { rules, sample }: Group): TopologyRule {
    const selection = selectionAmong(rules.podTerms, term, sample);
    const isWideSpread = term.kind === "spread" && selection.topologyKey !== LABEL.hostname;
    const counter = counterFor(selection, isWideSpread ? spreadFilter(term.source, rules) : undefined);
    counter.kinds.add(term.kind);
    const isSelected = (pod: Pod) => context.selects(selection, pod);
    const daemons = term.kind === "spread" ? [] : context.daemons().filter(({ pod }) => isSelected(pod));
    return { ...term, counter, selectsItself: isSelected(sample), daemons };
  }

  const rules = new Map(groups.map((group) => [group, group.rules.podTerms.map((term) => ruleFor(term, group))]));
  for (const node of nodes) {
    for (const { pod, selection } of node.bound.domainRepellers) {
      const domain = labelOf(node.labels, selection.topologyKey);
      if (domain !== undefined && !context.isBeingPlaced(pod)) counterFor(selection).barred.add(domain);
    }
  }

  return {
    topologyKeys: () =>
      [...all.values()].filter(({ perHost }) => !perHost).map(({ selection }) => selection.topologyKey),
    rulesOf: (group: Group) => rules.get(group) ?? [],

    selecting(pod: Pod): DomainCounter[] {
      if (all.size === 0) return [];
      const labels = Object.entries(pod.metadata.labels ?? {}).map(([key, value]) => `${key}=${value}`);
      const likely = ["", ...labels].flatMap((label) => byLabel.get(label) ?? []);
      return likely.filter(({ selection }) => context.selects(selection, pod));
    },

    /** The DaemonSets whose own anti-affinity keeps the pod away. */
    daemonsRepelling: (pod: Pod): DaemonRule[] =>
      context.daemons().flatMap((daemon) => {
        const selecting = daemon.repels.filter((selection) => context.selects(selection, pod));
        return selecting.map(({ topologyKey }) => ({ near: false, topologyKey, daemons: [daemon] }));
      }),
  };
}

/** A spread looks only at the nodes that its policies let in. */
const spreadFilter = (spread: TopologySpreadConstraint, { terms, tolerations }: NodeRules): Filter => ({
  terms: spread.nodeAffinityPolicy === "Ignore" ? [[]] : terms,
  tolerations: spread.nodeTaintsPolicy === "Honor" ? tolerations : undefined,
});
