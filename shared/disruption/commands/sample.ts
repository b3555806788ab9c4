// A plan costs time for each node, so in a large cluster a move is tried on a sample of the roomiest. The others are
// merged into a few closed nodes, which hold the pods that the move's spreads and affinities must still count.
import type { Labels, Pod } from "../../api/core/kubernetes.ts";
import { LABEL } from "../../api/names.ts";
import type { Facts } from "../../model/facts.ts";
import { totalRequests } from "../../model/workloads/pods.ts";
import { labelOf } from "../../scheduling/matching/requirements.ts";
import { describeTaint, isAvoided } from "../../scheduling/matching/taints.ts";
import { groupPods, type Group } from "../../scheduling/pods/groups.ts";
import { podRulesOf } from "../../scheduling/pods/pod-rules.ts";
import { selectionOf, type Selection } from "../../scheduling/pods/pod-terms.ts";
import { BoundPods } from "../../scheduling/supply/bound-pods.ts";
import { downZonesOf, isFailing } from "../../scheduling/supply/zones.ts";
import type { PlanNode } from "../../scheduling/types.ts";
import { cached, perObject } from "../../util/memo.ts";
import type { DisruptableNode } from "../candidates/disruptable-nodes.ts";
import { movablePodsOf } from "./moves.ts";
import type { TrialCluster } from "./trial-cluster.ts";

const MOST_UNSAMPLED = 200;
export const LEAST_SAMPLE = 48;
/** A sample has room for this many times the pods that move, if it can. */
const SPARE_FACTOR = 2;
/** For each pod that keeps apart, since many nodes have one of its like already. */
const HOSTS_FOR_EACH = 4;
const MOST_FOR_EACH_GOING = 10;
/** kube-scheduler fills a node that should empty last. */
const AVOIDED_SHARE = 0.5;

export const isLarge = (facts: Facts): boolean => facts.nodes.size > MOST_UNSAMPLED;

/** Whether a pod there may fit only on certain nodes, which a sample could miss. */
export const needsEveryNode = perObject((pods: Pod[]): boolean =>
  pods.some((pod) => {
    const rules = podRulesOf(pod);
    if ("problem" in rules) return false;
    return (
      Boolean(pod.spec.resourceClaims?.length) ||
      rules.terms.flat().some(({ key, operator }) => key === LABEL.hostname && operator === "In") ||
      rules.podTerms.some(
        ({ kind, required, source }) => kind === "affinity" && required && source.topologyKey === LABEL.hostname,
      )
    );
  }),
);

/** How many average pods a node has room for. What it lacks altogether, such as a GPU, is for other nodes to give. */
function roomFor(pods: Pod[]): (node: PlanNode) => number {
  const wanted = Object.entries(totalRequests(pods));
  return ({ closed, allocatable, pods: bound }) => {
    const used = closed ? undefined : BoundPods.of(bound).requests()?.all;
    if (!used) return 0;
    let share = 1;
    for (const [name, amount] of wanted)
      if (amount > 0 && allocatable[name]) share = Math.min(share, (allocatable[name] - (used[name] ?? 0)) / amount);
    return share * pods.length;
  };
}

/** The roomiest of each kind of node, then the second of each, and so on. */
function roomiestFirst(kinds: Iterable<PlanNode[]>, pods: Pod[]): { node: PlanNode; room: number }[] {
  const roomOn = roomFor(pods);
  const rated = (node: PlanNode) => {
    const room = roomOn(node);
    return { node, room, score: isAvoided(node.taints) ? room * AVOIDED_SHARE : room };
  };
  return [...kinds]
    .flatMap((nodes) =>
      nodes
        .map(rated)
        .filter(({ room }) => room > 0)
        .sort((a, b) => b.score - a.score)
        .map(({ node, room }, place) => ({ node, room, place })),
    )
    .sort((a, b) => a.place - b.place);
}

const poolNameOf = ({ labels }: PlanNode) => labels[LABEL.nodePool];

/** Closes as many roomy nodes of these pools as the pods need, for pods that will land where kube-scheduler chooses. */
export function withRoomSetAside(nodes: PlanNode[], pools: Set<string | undefined>, pods: Pod[]): PlanNode[] {
  const readable = pods.filter((pod) => "id" in podRulesOf(pod));
  if (readable.length === 0) return nodes;
  const ofPools = nodes.filter((node) => pools.has(poolNameOf(node)));
  const byZone = Map.groupBy(ofPools, (node) => `${poolNameOf(node)} ${node.labels[LABEL.zone]}`);
  const taken = new Set<PlanNode>();
  let left = readable.length;
  for (const { node, room } of roomiestFirst(byZone.values(), readable)) {
    if (left <= 0) break;
    taken.add(node);
    left -= Math.floor(room);
  }
  return nodes.map((node) => (taken.has(node) ? { ...node, closed: true } : node));
}

/** The pods that these groups' rules count beyond a single node. */
const selectionsOf = (groups: Group[]): Selection[] =>
  groups.flatMap(({ rules, sample }) =>
    rules.podTerms
      .filter(({ kind, source }) => kind === "affinity" || source.topologyKey !== LABEL.hostname)
      .map(({ source }) => selectionOf(source, sample)),
  );

/** The most pods of one group that may each need a node of their own. */
function mostKeptApart(groups: Group[]): number {
  const keepsApart = ({ rules }: Group) =>
    rules.ports.length > 0 || rules.podTerms.some(({ source }) => source.topologyKey === LABEL.hostname);
  return Math.max(0, ...groups.filter(keepsApart).map(({ pods }) => pods.length));
}

/** Nodes are of one kind if no rule of these groups, and no rule against them, can tell them apart. */
function kindsAmong(nodes: PlanNode[], groups: Group[], selections: Selection[], mark?: (node: PlanNode) => unknown) {
  const repelling = nodes.flatMap(({ pods }) => BoundPods.of(pods).domainRepellers.map(({ selection }) => selection));
  const terms = groups.flatMap(({ rules, volumes }) => [
    ...rules.terms,
    ...rules.preferredTerms,
    ...volumes.flatMap((volume) => volume.terms),
  ]);
  const named = [
    ...terms.flat().map(({ key }) => key),
    ...[...selections, ...repelling].map(({ topologyKey }) => topologyKey),
  ];
  const keys = [...new Set([LABEL.nodePool, LABEL.zone, ...named])].filter((key) => key !== LABEL.hostname);
  const kinds = Map.groupBy(nodes, (node) => {
    const taints = node.taints.filter(({ effect }) => effect !== "PreferNoSchedule").map(describeTaint);
    return JSON.stringify([keys.map((key) => labelOf(node.labels, key)), taints, mark?.(node)]);
  });
  return [...kinds.values()];
}

/** One closed node in the place of many of a kind. */
function merged(nodes: PlanNode[], selections: Selection[]): PlanNode {
  const wanted = new Map<string, Set<string | undefined>>();
  for (const { needed } of selections) if (needed) cached(wanted, needed.key, () => new Set()).add(needed.value);
  const [labels, takesAll] = [[...wanted], selections.some(({ needed }) => !needed)];
  const counts = ({ metadata }: Pod) => takesAll || labels.some(([key, values]) => values.has(metadata.labels?.[key]));

  // Replicas share their labels, and one of them is quicker to count many times than each is once.
  const firsts = new Map<Labels | undefined, Pod>();
  const firstLike = (pod: Pod) => {
    const first = cached(firsts, pod.metadata.labels, () => pod);
    return first.metadata.namespace === pod.metadata.namespace ? first : pod;
  };

  const pods: Pod[] = [];
  for (const node of nodes) {
    const repellers = BoundPods.of(node.pods).domainRepellers.map(({ pod }) => pod);
    pods.push(...new Set(repellers));
    for (const pod of selections.length > 0 ? node.pods : [])
      if (!pod.metadata.deletionTimestamp && counts(pod) && !repellers.includes(pod)) pods.push(firstLike(pod));
  }
  const first = nodes[0]!;
  // Or a few failed nodes, merged, could seem to be most of a zone.
  return { ...first, initialized: first.initialized && !isFailing(first), closed: true, pods };
}

interface Sampling {
  most?: number;
  /** Nodes that differ in this are sampled apart. */
  mark?: (node: PlanNode) => unknown;
}

/** The nodes on which to try moves of some or all of `going`. */
export function sampleFor(trial: TrialCluster, going: DisruptableNode[], { most, mark }: Sampling = {}): PlanNode[] {
  const { nodes, context } = trial;
  if (!isLarge(trial.facts) || going.some(({ movable }) => needsEveryNode(movable))) return nodes;
  if (downZonesOf(nodes).size > 0) return nodes;
  const moving = [...movablePodsOf(going), ...going.flatMap(({ room }) => room)];
  const { groups } = groupPods(moving, { ...context.input, nodes: [] });
  const [pods, selections] = [groups.flatMap((group) => group.pods), selectionsOf(groups)];

  const names = new Set(going.map(({ name }) => name));
  const pools = new Set<string | undefined>(going.map(({ pool }) => pool.metadata.name));
  const kinds = kindsAmong(
    nodes.filter(({ name }) => !names.has(name)),
    groups,
    selections,
    mark,
  );
  const sample = new Set<PlanNode>();
  const hosts = Math.max(going.length, HOSTS_FOR_EACH * mostKeptApart(groups));
  let lacking = SPARE_FACTOR * pods.length;
  for (const { node, room } of roomiestFirst(kinds, pods)) {
    const isEnough =
      (lacking <= 0 && sample.size >= hosts) || sample.size >= (most ?? MOST_FOR_EACH_GOING * going.length);
    if (isEnough && sample.size >= Math.max(LEAST_SAMPLE, kinds.length)) break;
    sample.add(node);
    if (pools.has(poolNameOf(node))) lacking -= room;
  }

  const others = kinds.map((kind) => kind.filter((node) => !sample.has(node))).filter(({ length }) => length > 0);
  trial.work += nodes.length * (selections.length > 0 ? 10 : 4);
  return [
    ...nodes.filter((node) => names.has(node.name) || sample.has(node)),
    ...others.map((kind) => merged(kind, selections)),
  ];
}

/** Does something on these nodes alone, at the trial's expense. */
export function among<T>(trial: TrialCluster, nodes: PlanNode[], act: (part: TrialCluster) => T): T {
  const part = { ...trial, nodes };
  const result = act(part);
  trial.work = part.work;
  return result;
}
