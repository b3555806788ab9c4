// How kube-scheduler 1.34 ranks the nodes that may take a pod. Each mark is a whole number from 0 to 100.
import type { Pod, PodAffinity, PodAffinityTerm } from "../../../../shared/api/core/kubernetes.ts";
import { LABEL } from "../../../../shared/api/names.ts";
import { matchesTerm, requestsOf, scoredRequestsOf, tolerationFor } from "../fit.ts";
import { controllerOf, covers, domainOf, type Room, type Rooms } from "./rooms.ts";
import { countsFor, coveredByDomain, hasKeys, isStaying } from "./rules.ts";

/** A mark for each of the rooms that are open to the pod, or none if it has no opinion. */
type Marker = (pod: Pod, open: Room[], rooms: Rooms) => number[];

const sum = (values: number[]) => values.reduce((total, value) => total + value, 0);
const percent = (part: number, whole: number) => (whole > 0 ? Math.floor((100 * part) / whole) : 0);

function percentOfMost(values: number[]): number[] {
  const most = Math.max(...values);
  return values.map((value) => percent(value, most));
}

const leastAllocated: Marker = (pod, open) => {
  const requests = scoredRequestsOf(pod);
  const free = ({ allocatable, scored }: Room, name: string) => {
    const whole = allocatable[name] ?? 0;
    return percent(Math.max(0, whole - (scored[name] ?? 0) - (requests[name] ?? 0)), whole);
  };
  return open.map((room) => Math.floor((free(room, "cpu") + free(room, "memory")) / 2));
};

const balancedAllocation: Marker = (pod, open) => {
  const requests = requestsOf(pod);
  if (!requests.cpu && !requests.memory) return [];
  const share = ({ allocatable, used }: Room, name: string) =>
    Math.min(1, ((used[name] ?? 0) + (requests[name] ?? 0)) / (allocatable[name] || 1));
  return open.map((room) => Math.floor((1 - Math.abs(share(room, "cpu") - share(room, "memory")) / 2) * 100));
};

const fewestTaints: Marker = (pod, open) => {
  const counts = open.map(
    ({ node }) =>
      node.spec.taints?.filter((taint) => taint.effect === "PreferNoSchedule" && !tolerationFor(pod.spec, taint))
        .length ?? 0,
  );
  return percentOfMost(counts).map((mark) => 100 - mark);
};

const preferredNodes: Marker = (pod, open) => {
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
function softSpreadsOf(pod: Pod, rooms: Rooms) {
  const [own = [], owner] = [pod.spec.topologySpreadConstraints, controllerOf(pod)];
  if (own.length > 0 || !owner || !SPREAD_BY_DEFAULT.includes(owner.kind)) {
    const soft = own.filter(({ whenUnsatisfiable }) => whenUnsatisfiable === "ScheduleAnyway");
    const spreads = soft.map((spread) => ({ ...spread, peers: rooms.covered(spread, pod).filter(isStaying) }));
    return { spreads, needed: soft };
  }
  const peers = rooms.siblingsOf(pod).filter(isStaying);
  return { spreads: DEFAULT_SPREADS.map((spread) => ({ ...spread, peers })), needed: [] };
}

const evenSpread: Marker = (pod, open, rooms) => {
  const { spreads, needed } = softSpreadsOf(pod, rooms);
  if (spreads.length === 0) return [];
  const rated = open.filter(({ node }) => hasKeys(node, needed));
  const crowdings = spreads.map((spread) => {
    const { topologyKey: key, maxSkew, peers } = spread;
    const isByNode = key === LABEL.hostname;
    const counts = rooms.census(
      peers,
      key,
      (node) => isByNode || (hasKeys(node, needed) && countsFor(spread, pod, node)),
    );
    // A peer weighs more where there are more domains to choose from.
    const weight = Math.log(2 + (isByNode ? rated.length : new Set(rated.map(({ node }) => domainOf(node, key))).size));
    return (room: Room) => {
      const domain = domainOf(room.node, key);
      return domain === undefined ? 0 : (counts.get(domain) ?? 0) * weight + maxSkew - 1;
    };
  });
  const crowding = new Map(rated.map((room) => [room, Math.round(sum(crowdings.map((of) => of(room))))]));
  const [least, most] = [Math.min(...crowding.values()), Math.max(...crowding.values())];
  const markFor = (value: number) => (most === 0 ? 100 : percent(most + least - value, most));
  return open.map((room) => (crowding.has(room) ? markFor(crowding.get(room)!) : 0));
};

interface Leaning {
  term: PodAffinityTerm;
  /** Below zero, away from the pods that the term covers. */
  weight: number;
}

function leaningsOf({ spec: { affinity } }: Pod): Leaning[] {
  const of = (side: PodAffinity | undefined, sign: number) =>
    (side?.preferredDuringSchedulingIgnoredDuringExecution ?? []).map(({ podAffinityTerm, weight }) => ({
      term: podAffinityTerm,
      weight: sign * weight,
    }));
  return [...of(affinity?.podAffinity, 1), ...of(affinity?.podAntiAffinity, -1)];
}

/** What a bound pod required draws later pods too, though faintly. */
const drawsOf = ({ spec }: Pod): Leaning[] =>
  (spec.affinity?.podAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? []).map((term) => ({
    term,
    weight: 1,
  }));

const preferredNeighbours: Marker = (pod, open, rooms) => {
  const pulls = new Map<string, Map<string | undefined, number>>();
  const pull = ({ term: { topologyKey }, weight }: Leaning, domain: string | undefined, pods: number) => {
    if (domain === undefined) return;
    const byDomain = pulls.get(topologyKey) ?? new Map<string | undefined, number>();
    pulls.set(topologyKey, byDomain.set(domain, (byDomain.get(domain) ?? 0) + weight * pods));
  };
  for (const leaning of leaningsOf(pod))
    for (const [domain, pods] of coveredByDomain(leaning.term, pod, rooms)) pull(leaning, domain, pods);
  for (const other of rooms.mindfulOf(pod)) {
    const host = rooms.get(other.spec.nodeName!)?.node;
    for (const leaning of [...leaningsOf(other), ...drawsOf(other)])
      if (host && covers(leaning.term, other, pod)) pull(leaning, domainOf(host, leaning.term.topologyKey), 1);
  }
  if (pulls.size === 0) return [];
  const totals = open.map(({ node }) => sum([...pulls].map(([key, by]) => by.get(domainOf(node, key)) ?? 0)));
  const least = Math.min(...totals);
  return percentOfMost(totals.map((total) => total - least));
};

/** ImageLocality is left out, since simulated nodes report no images. */
const WEIGHTED: [Marker, number][] = [
  [fewestTaints, 3],
  [preferredNodes, 2],
  [evenSpread, 2],
  [preferredNeighbours, 2],
  [leastAllocated, 1],
  [balancedAllocation, 1],
];

/** The rooms that tie for the highest score. */
export function bestRooms(pod: Pod, open: Room[], rooms: Rooms): Room[] {
  if (open.length < 2) return open;
  const scores = open.map(() => 0);
  for (const [marker, weight] of WEIGHTED)
    marker(pod, open, rooms).forEach((mark, at) => (scores[at]! += weight * mark));
  const highest = Math.max(...scores);
  return open.filter((_, at) => scores[at] === highest);
}
