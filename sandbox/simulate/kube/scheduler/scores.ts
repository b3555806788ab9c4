// How kube-scheduler 1.34 ranks the nodes that may take a pod. Each score is a whole number from 0 to 100.
import type { Pod, PodAffinity, PodAffinityTerm } from "../../../../shared/api/core/kubernetes.ts";
import { LABEL } from "../../../../shared/api/names.ts";
import { matchesTerm, requestsOf, scoredRequestsOf, tolerationFor } from "../fit.ts";
import { controllerOf, covers, domainOf, type NodeInfo, type NodeCache } from "./cache.ts";
import { countsFor, coveredByDomain, hasKeys, isStaying } from "./rules.ts";

/** A score for each of the nodes that are open to the pod, or none if it has no opinion. */
type Scorer = (pod: Pod, open: NodeInfo[], cache: NodeCache) => number[];

const sum = (values: number[]) => values.reduce((total, value) => total + value, 0);
const percent = (part: number, whole: number) => (whole > 0 ? Math.floor((100 * part) / whole) : 0);

function percentOfMost(values: number[]): number[] {
  const most = Math.max(...values);
  return values.map((value) => percent(value, most));
}

const leastAllocated: Scorer = (pod, open) => {
  const requests = scoredRequestsOf(pod);
  const free = ({ allocatable, scored }: NodeInfo, name: string) => {
    const whole = allocatable[name] ?? 0;
    return percent(Math.max(0, whole - (scored[name] ?? 0) - (requests[name] ?? 0)), whole);
  };
  return open.map((info) => Math.floor((free(info, "cpu") + free(info, "memory")) / 2));
};

const balancedAllocation: Scorer = (pod, open) => {
  const requests = requestsOf(pod);
  if (!requests.cpu && !requests.memory) return [];
  const share = ({ allocatable, used }: NodeInfo, name: string) =>
    Math.min(1, ((used[name] ?? 0) + (requests[name] ?? 0)) / (allocatable[name] || 1));
  return open.map((info) => Math.floor((1 - Math.abs(share(info, "cpu") - share(info, "memory")) / 2) * 100));
};

const fewestTaints: Scorer = (pod, open) => {
  const counts = open.map(
    ({ node }) =>
      node.spec.taints?.filter((taint) => taint.effect === "PreferNoSchedule" && !tolerationFor(pod.spec, taint))
        .length ?? 0,
  );
  return percentOfMost(counts).map((score) => 100 - score);
};

const preferredNodes: Scorer = (pod, open) => {
  const terms = pod.spec.affinity?.nodeAffinity?.preferredDuringSchedulingIgnoredDuringExecution;
  if (!terms) return [];
  return percentOfMost(
    open.map(({ node }) => sum(terms.map(({ preference, weight }) => (matchesTerm(preference, node) ? weight : 0)))),
  );
};

const DEFAULT_SPREADS = [
  { topologyKey: LABEL.hostname, maxSkew: 3 },
  { topologyKey: LABEL.zone, maxSkew: 5 },
];
const SPREAD_BY_DEFAULT = ["ReplicaSet", "StatefulSet", "ReplicationController"];

/** A pod's own soft spreads. One that states no spread of either kind is spread among its controller's pods. */
function softSpreadsOf(pod: Pod, cache: NodeCache) {
  const [own = [], owner] = [pod.spec.topologySpreadConstraints, controllerOf(pod)];
  if (own.length > 0 || !owner || !SPREAD_BY_DEFAULT.includes(owner.kind)) {
    const soft = own.filter(({ whenUnsatisfiable }) => whenUnsatisfiable === "ScheduleAnyway");
    const spreads = soft.map((spread) => ({ ...spread, peers: cache.covered(spread, pod).filter(isStaying) }));
    return { spreads, needed: soft };
  }
  const peers = cache.siblingsOf(pod).filter(isStaying);
  return { spreads: DEFAULT_SPREADS.map((spread) => ({ ...spread, peers })), needed: [] };
}

const evenSpread: Scorer = (pod, open, cache) => {
  const { spreads, needed } = softSpreadsOf(pod, cache);
  if (spreads.length === 0) return [];
  const rated = open.filter(({ node }) => hasKeys(node, needed));
  const crowdings = spreads.map((spread) => {
    const { topologyKey: key, maxSkew, peers } = spread;
    const isByNode = key === LABEL.hostname;
    const counts = cache.census(
      peers,
      key,
      (node) => isByNode || (hasKeys(node, needed) && countsFor(spread, pod, node)),
    );
    // A peer weighs more where there are more domains to choose from.
    const weight = Math.log(2 + (isByNode ? rated.length : new Set(rated.map(({ node }) => domainOf(node, key))).size));
    return (info: NodeInfo) => {
      const domain = domainOf(info.node, key);
      return domain === undefined ? 0 : (counts.get(domain) ?? 0) * weight + maxSkew - 1;
    };
  });
  const crowding = new Map(rated.map((info) => [info, Math.round(sum(crowdings.map((of) => of(info))))]));
  const [least, most] = [Math.min(...crowding.values()), Math.max(...crowding.values())];
  const scoreFor = (value: number) => (most === 0 ? 100 : percent(most + least - value, most));
  return open.map((info) => (crowding.has(info) ? scoreFor(crowding.get(info)!) : 0));
};

interface WeightedTerm {
  term: PodAffinityTerm;
  /** Below zero, away from the pods that the term covers. */
  weight: number;
}

function preferredTermsOf({ spec: { affinity } }: Pod): WeightedTerm[] {
  const of = (side: PodAffinity | undefined, sign: number) =>
    (side?.preferredDuringSchedulingIgnoredDuringExecution ?? []).map(({ podAffinityTerm, weight }) => ({
      term: podAffinityTerm,
      weight: sign * weight,
    }));
  return [...of(affinity?.podAffinity, 1), ...of(affinity?.podAntiAffinity, -1)];
}

/** What a bound pod required draws later pods too, though faintly. */
const requiredTermsOf = ({ spec }: Pod): WeightedTerm[] =>
  (spec.affinity?.podAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? []).map((term) => ({
    term,
    weight: 1,
  }));

const preferredNeighbours: Scorer = (pod, open, cache) => {
  const pulls = new Map<string, Map<string | undefined, number>>();
  const pull = ({ term: { topologyKey }, weight }: WeightedTerm, domain: string | undefined, pods: number) => {
    if (domain === undefined) return;
    const byDomain = pulls.get(topologyKey) ?? new Map<string | undefined, number>();
    pulls.set(topologyKey, byDomain.set(domain, (byDomain.get(domain) ?? 0) + weight * pods));
  };
  for (const weighted of preferredTermsOf(pod))
    for (const [domain, pods] of coveredByDomain(weighted.term, pod, cache)) pull(weighted, domain, pods);
  for (const other of cache.withAffinityFor(pod)) {
    const host = cache.get(other.spec.nodeName!)?.node;
    for (const weighted of [...preferredTermsOf(other), ...requiredTermsOf(other)])
      if (host && covers(weighted.term, other, pod)) pull(weighted, domainOf(host, weighted.term.topologyKey), 1);
  }
  if (pulls.size === 0) return [];
  const totals = open.map(({ node }) => sum([...pulls].map(([key, by]) => by.get(domainOf(node, key)) ?? 0)));
  const least = Math.min(...totals);
  return percentOfMost(totals.map((total) => total - least));
};

/** ImageLocality is left out, since simulated nodes report no images. */
const WEIGHTED: [Scorer, number][] = [
  [fewestTaints, 3],
  [preferredNodes, 2],
  [evenSpread, 2],
  [preferredNeighbours, 2],
  [leastAllocated, 1],
  [balancedAllocation, 1],
];

/** The nodes that tie for the highest score. */
export function bestNodes(pod: Pod, open: NodeInfo[], cache: NodeCache): NodeInfo[] {
  if (open.length < 2) return open;
  const scores = open.map(() => 0);
  for (const [scorer, weight] of WEIGHTED)
    scorer(pod, open, cache).forEach((score, at) => (scores[at]! += weight * score));
  const highest = Math.max(...scores);
  return open.filter((_, at) => scores[at] === highest);
}
