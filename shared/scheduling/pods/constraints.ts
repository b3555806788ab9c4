import type { Resources } from "../../api/core/quantity.ts";
import type { Requirement } from "../../api/core/requirement.ts";
import { cached, memoized } from "../../util/memo.ts";
import type { NewNodeDevices } from "../devices/new-node-devices.ts";
import { allows, labelOf } from "../matching/requirements.ts";
import { blockingTaint } from "../matching/taints.ts";
import type { Need } from "../supply/need.ts";
import type { DaemonRule, DomainCounter, DomainCounters, TopologyRule } from "../topology/domain-counters.ts";
import { HostCounts, type Counter, type HostRule } from "../topology/host-rules.ts";
import type { PlanInput } from "../types.ts";
import type { NodeWithDaemons } from "./daemons.ts";
import type { Group } from "./groups.ts";
import type { HostPort } from "./host-ports.ts";
import { meetsAny, type Terms } from "./node-rules.ts";

/** What a group's pods ask for at one step of giving up their preferences. */
export interface PodConstraints {
  group: Group;
  need: Need;
  /** The required terms that a new node may meet at this step. An existing node may meet any. */
  terms: Terms;
  preferred: Requirement[];
  /** Still keeps away from `PreferNoSchedule` taints. */
  heedsSoftTaints: boolean;
  /** Still takes no later entry of a `firstAvailable` than it has now. */
  keepsDeviceChoice: boolean;
  /** Its rules about zones and other domains that are wider than a node. */
  domainRules: TopologyRule[];
  hostRules: HostRule[];
  hostAffinities: TopologyRule[];
  daemonRules: DaemonRule[];
  /** The counters that count its pods. */
  countedBy: DomainCounter[];
  /** The counters whose domain must be fixed before the pod can be counted or judged. */
  domainCounters: DomainCounter[];
}

export function accepts(constraints: PodConstraints, terms: Terms, host: NodeWithDaemons): boolean {
  const { group, preferred, heedsSoftTaints, daemonRules } = constraints;
  const { labels, taints } = host;
  return (
    !blockingTaint(group.rules.tolerations, taints, heedsSoftTaints) &&
    meetsAny(terms, labels) &&
    allows(preferred, labels) &&
    group.volumes.every((volume) => meetsAny(volume.terms, labels)) &&
    daemonRules.every((rule) => meetsDaemonRule(rule, host))
  );
}

export const meetsDaemonRule = ({ near, topologyKey, daemons }: DaemonRule, host: NodeWithDaemons): boolean =>
  near === (labelOf(host.labels, topologyKey) !== undefined && daemons.some((daemon) => host.daemons.includes(daemon)));

const asDaemonRule = ({ kind, counter, daemons }: TopologyRule): DaemonRule => ({
  near: kind === "affinity",
  topologyKey: counter.selection.topologyKey,
  daemons,
});

const followsDaemons = ({ kind, daemons }: TopologyRule) => kind === "affinity" && daemons.length > 0;

/** Affinity that selects DaemonSets' pods is met on any node that has them. That way comes first, if there is one. */
function waysToMeet(constraints: PodConstraints): PodConstraints[] {
  const met = [...constraints.domainRules, ...constraints.hostAffinities].filter(followsDaemons);
  if (met.length === 0) return [constraints];
  const besideDaemons = {
    ...constraints,
    domainRules: constraints.domainRules.filter((rule) => !followsDaemons(rule)),
    hostAffinities: constraints.hostAffinities.filter((rule) => !followsDaemons(rule)),
    daemonRules: [...constraints.daemonRules, ...met.map(asDaemonRule)],
  };
  return [besideDaemons, constraints];
}

/** A DaemonSet of negative priority is a placeholder, which keeps no room from a pod that can preempt it. */
export const ignoresDaemonsBelow = ({ group }: PodConstraints): number => Math.min(0, group.rules.preemptsBelow);

/** Whether it must share a node with some pods, or others with it. */
export const sharesNode = (constraints: PodConstraints): boolean =>
  constraints.hostAffinities.length > 0 ||
  constraints.countedBy.some((counter) => counter.perHost && counter.kinds.has("affinity"));

const NO_DEVICES: Resources[] = [{}];

export type ConstraintSteps = ReturnType<typeof constraintSteps>;

export function constraintSteps(
  { pools, preferencePolicy }: PlanInput,
  resources: string[],
  counters: DomainCounters,
  devices?: NewNodeDevices,
) {
  const ignorePreferences = preferencePolicy === "Ignore";
  const hasSoftTaints = pools.some(({ pool }) =>
    pool.spec.template.spec.taints?.some(({ effect }) => effect === "PreferNoSchedule"),
  );
  const portCounters = new Map<string, Counter>();

  /** One for each way in which its claims can be met on a new node, the best first. */
  const needsOf = (group: Group): Need[] =>
    (devices?.takenBy(group) ?? NO_DEVICES).map((taken) =>
      resources.map((name) => group.rules.requests[name] ?? group.attached[name] ?? taken[name] ?? 0),
    );

  /** From every preference down to none. */
  const of = memoized((group: Group) => {
    const ways = needsOf(group).map((need) => ({ need, keepsDeviceChoice: false }));
    if (group.devices?.held) ways.unshift({ ...ways[0]!, keepsDeviceChoice: true });
    const repelling = counters.daemonsRepelling(group.sample);
    const countedBy = counters.selecting(group.sample);
    let rules = counters.rulesOf(group).filter(({ required }) => required || !ignorePreferences);
    let preferredTerms = ignorePreferences ? [] : group.rules.preferredTerms;
    let heedsSoftTaints = hasSoftTaints;

    const steps: PodConstraints[] = [];
    for (;;) {
      const involved = new Set([...countedBy, ...rules.map(({ counter }) => counter)]);
      const avoided = rules.filter(({ kind, daemons }) => kind === "anti-affinity" && daemons.length > 0);
      const step = {
        group,
        terms: group.rules.terms,
        countedBy,
        heedsSoftTaints,
        preferred: preferredTerms[0] ?? [],
        domainRules: rules.filter(({ counter }) => !counter.perHost),
        domainCounters: [...involved].filter(({ perHost }) => !perHost),
        hostRules: hostRulesOf(rules, countedBy, group.rules.ports, portCounters),
        hostAffinities: rules.filter(({ counter, kind }) => counter.perHost && kind === "affinity"),
        daemonRules: [...repelling, ...avoided.map(asDaemonRule)],
      };
      for (const way of ways)
        for (const term of group.rules.terms) steps.push(...waysToMeet({ ...step, ...way, terms: [term] }));

      const optional = rules.find(({ required }) => !required);
      if (optional && (optional.kind !== "spread" || preferredTerms.length === 0))
        rules = rules.filter((rule) => rule !== optional);
      else if (preferredTerms.length > 0) preferredTerms = preferredTerms.slice(1);
      else if (heedsSoftTaints) heedsSoftTaints = false;
      else return steps;
    }
  });
  /** Only what kube-scheduler insists on, in each way that it can be met. */
  const requiredWaysOf = memoized((group: Group) => waysToMeet({ ...of(group).at(-1)!, terms: group.rules.terms }));
  return { of, needsOf, requiredWaysOf, requiredOf: (group: Group) => requiredWaysOf(group).at(-1)! };
}

function hostRulesOf(
  rules: TopologyRule[],
  countedBy: DomainCounter[],
  ports: HostPort[],
  portCounters: Map<string, Counter>,
): HostRule[] {
  if (rules.length + countedBy.length + ports.length === 0) return [];
  const merged = new HostCounts();
  const add = (counter: Counter, adds: number, max: number, required = true) =>
    merged.add([{ counter, adds, max, requiredMax: required ? max : Infinity }]);

  for (const counter of countedBy) if (counter.perHost) add(counter, 1, Infinity);
  for (const rule of rules) {
    if (!rule.counter.perHost || rule.kind === "affinity") continue;
    // A new node is always possible, so the emptiest host has none, and the skew is the count.
    add(rule.counter, 0, rule.kind === "spread" ? rule.source.maxSkew : Number(rule.selectsItself), rule.required);
  }

  // A pod on every address must be the port's only user; a pod on one address, that address's only user.
  const uses = new Map<string, number>();
  for (const { port, address } of ports) {
    uses.set(port, address ? (uses.get(port) ?? Infinity) : 1);
    if (address) uses.set(`${port} ${address}`, 1);
  }
  const counterOf = (name: string) => cached(portCounters, name, () => ({ id: -1 - portCounters.size }));
  for (const [name, max] of uses) add(counterOf(name), 1, max);
  return merged.rules();
}
