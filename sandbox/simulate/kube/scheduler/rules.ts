// What keeps a pod off a node, under the names of kube-scheduler's plugins.
import type { Node, Pod, PodAffinityTerm, TopologySpreadConstraint } from "../../../../shared/api/core/kubernetes.ts";
import type { Resources } from "../../../../shared/api/core/quantity.ts";
import { cached } from "../../../../shared/util/memo.ts";
import { allocationOn } from "../devices.ts";
import { hostPortsOf, requestsOf, selectsNode, toleratesNode, tolerationFor, wantsNode } from "../fit.ts";
import type { ApiServer } from "../server.ts";
import { DISK_DRIVER, disksOf, volumesOf } from "../volumes.ts";
import { countPods, covers, domainOf, type NodeInfo, type NodeCache } from "./cache.ts";

const CORDON = { key: "node.kubernetes.io/unschedulable", effect: "NoSchedule" } as const;

/** The plugins that need nothing but the pod and the Node. */
export const NODE_RULES = {
  NodeUnschedulable: (pod: Pod, node: Node) => !node.spec.unschedulable || Boolean(tolerationFor(pod.spec, CORDON)),
  TaintToleration: (pod: Pod, node: Node) => toleratesNode(pod.spec, node),
  NodeAffinity: (pod: Pod, node: Node) => wantsNode(pod.spec, node),
};
export const NODE_PLUGINS = Object.keys(NODE_RULES) as (keyof typeof NODE_RULES)[];

export type Plugin =
  | keyof typeof NODE_RULES
  | "NodePorts"
  | "NodeResourcesFit"
  | "Volumes"
  | "PodTopologySpread"
  | "InterPodAffinity"
  | "DynamicResources";

type Test = (info: NodeInfo) => boolean;

/** In the order in which they are asked. A node's refusal is put down to the first that fails. */
export function rulesFor(pod: Pod, cache: NodeCache, api: ApiServer): { plugin: Plugin; allows: Test }[] {
  const named = (plugin: Plugin, tests: Test[]) => tests.map((allows) => ({ plugin, allows }));
  const requests = requestsOf(pod);
  return [
    ...NODE_PLUGINS.map((plugin) => ({ plugin, allows: ({ node }: NodeInfo) => NODE_RULES[plugin](pod, node) })),
    ...named("NodePorts", portTests(pod)),
    ...named("NodeResourcesFit", [({ allocatable, used }) => hasSpace(allocatable, used, requests)]),
    ...named("Volumes", volumeTests(pod, api)),
    ...named("PodTopologySpread", spreadTests(pod, cache)),
    ...named("InterPodAffinity", affinityTests(pod, cache)),
    ...named(
      "DynamicResources",
      pod.spec.resourceClaims ? [({ node }) => allocationOn(api, pod, node) !== undefined] : [],
    ),
  ];
}

export function hasSpace(allocatable: Resources, used: Resources, requests: Resources): boolean {
  for (const name in requests)
    if (requests[name]! > 0 && (used[name] ?? 0) + requests[name]! > (allocatable[name] ?? 0)) return false;
  return true;
}

const portTests = (pod: Pod): Test[] =>
  hostPortsOf(pod).map((port) => (info) => countPods(info, (other) => hostPortsOf(other).includes(port)) === 0);

function volumeTests(pod: Pod, api: ApiServer): Test[] {
  const tests = volumesOf(api, pod).map(
    ({ spec }): Test =>
      ({ node }) =>
        selectsNode(spec.nodeAffinity?.required, node),
  );
  const hasSlots: Test = ({ node, pods }) => {
    const drivers = api.get("CSINode", node.metadata.name)?.spec.drivers;
    const disks = new Set([pod, ...pods.values()].flatMap((each) => disksOf(api, each)));
    return disks.size <= (drivers?.find(({ name }) => name === DISK_DRIVER)?.allocatable?.count ?? Infinity);
  };
  return disksOf(api, pod).length > 0 ? [...tests, hasSlots] : tests;
}

/** Whether the pods on a node count towards a spread of this pod's. */
export const countsFor = (spread: Partial<TopologySpreadConstraint>, pod: Pod, node: Node): boolean =>
  (spread.nodeAffinityPolicy === "Ignore" || wantsNode(pod.spec, node)) &&
  (spread.nodeTaintsPolicy !== "Honor" || toleratesNode(pod.spec, node));

export const isStaying = (pod: Pod): boolean => !pod.metadata.deletionTimestamp;

export const hasKeys = (node: Node, spreads: { topologyKey: string }[]): boolean =>
  spreads.every(({ topologyKey }) => domainOf(node, topologyKey) !== undefined);

function spreadTests(pod: Pod, cache: NodeCache): Test[] {
  const binding = (pod.spec.topologySpreadConstraints ?? []).filter((c) => c.whenUnsatisfiable === "DoNotSchedule");
  return binding.map((spread) => {
    const isEligible = (node: Node) => hasKeys(node, binding) && countsFor(spread, pod, node);
    const counts = cache.census(cache.covered(spread, pod).filter(isStaying), spread.topologyKey, isEligible);
    for (const { node } of cache.all()) {
      const domain = domainOf(node, spread.topologyKey);
      if (!counts.has(domain) && isEligible(node)) counts.set(domain, 0);
    }
    const fewest = counts.size < (spread.minDomains ?? 1) ? 0 : Math.min(...counts.values());
    const most = fewest + spread.maxSkew - (covers(spread, pod, pod) ? 1 : 0);
    return ({ node }) => (counts.get(domainOf(node, spread.topologyKey)) ?? Infinity) <= most;
  });
}

const antiAffinityOf = (pod: Pod) =>
  pod.spec.affinity?.podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? [];

export const coveredByDomain = (term: PodAffinityTerm, pod: Pod, cache: NodeCache) =>
  cache.census(cache.covered(term, pod), term.topologyKey);

function affinityTests(pod: Pod, cache: NodeCache): Test[] {
  const tests: Test[] = [];
  for (const term of antiAffinityOf(pod)) {
    const counts = coveredByDomain(term, pod, cache);
    tests.push(({ node }) => !counts.get(domainOf(node, term.topologyKey)));
  }
  for (const term of pod.spec.affinity?.podAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? []) {
    const counts = coveredByDomain(term, pod, cache);
    const firstOfItsKind = covers(term, pod, pod) && counts.size === 0;
    tests.push(({ node }) => (firstOfItsKind ? hasKeys(node, [term]) : counts.has(domainOf(node, term.topologyKey))));
  }
  const taken = new Map<string, Set<string | undefined>>();
  for (const other of cache.withAffinityFor(pod)) {
    const host = cache.get(other.spec.nodeName!)?.node;
    for (const term of antiAffinityOf(other)) {
      const domain = host && covers(term, other, pod) && domainOf(host, term.topologyKey);
      if (domain) cached(taken, term.topologyKey, () => new Set<string | undefined>()).add(domain);
    }
  }
  for (const [key, domains] of taken) tests.push(({ node }) => !domains.has(domainOf(node, key)));
  return tests;
}
