// Plays a move out as kube-scheduler would, since it packs less tightly than the plan does.
import type { Pod } from "../../api/core/kubernetes.ts";
import type { Resources } from "../../api/core/quantity.ts";
import { sizeInCpus } from "../../model/workloads/pods.ts";
import { isVirtual } from "../../model/room/room.ts";
import { isAvoided } from "../../scheduling/matching/taints.ts";
import { placerFor, type Placer } from "../../scheduling/placer.ts";
import { planStateOf } from "../../scheduling/plan-state.ts";
import { groupPods, type Group } from "../../scheduling/pods/groups.ts";
import { comingLabelsBeside } from "../../scheduling/supply/coming-labels.ts";
import type { ExistingNode } from "../../scheduling/supply/existing-node.ts";
import { plannedNode } from "../../scheduling/supply/node-template.ts";
import type { PlanNode } from "../../scheduling/types.ts";
import { cached } from "../../util/memo.ts";
import { movablePodsOf, type Move } from "./moves.ts";
import { without, withoutRoom, workOf, type TrialCluster } from "./trial-cluster.ts";

/** A node, and what its pods request so far. */
interface Host {
  node: ExistingNode;
  cpu: number;
  memory: number;
}

/** The shares of a node's CPU and memory that would be in use, to a score. The lowest wins. */
type Scoring = (cpu: number, memory: number) => number;

/** More than any other score, as kube-scheduler weighs a PreferNoSchedule taint. */
const AVOIDED = 10;

/** Evictions go out largest first but this many at a time, so among those the successors come in any order. */
const EVICTED_AT_ONCE = 16;

function smallestFirstInBatches(groups: Group[]): Group[] {
  let before = 0;
  const batches = Map.groupBy(groups, ({ pods }) =>
    Math.floor(((before += pods.length) - pods.length) / EVICTED_AT_ONCE),
  );
  return [...batches.values()].flatMap((batch) => batch.reverse());
}

/** kube-scheduler's LeastAllocated, alone and with BalancedAllocation. What else it weighs cannot be foreseen. */
const REHEARSALS: { scoring: Scoring; order: (groups: Group[]) => Group[] }[] = [
  { scoring: (cpu, memory) => cpu + memory, order: smallestFirstInBatches },
  { scoring: (cpu, memory) => cpu + memory + Math.abs(cpu - memory), order: smallestFirstInBatches },
  { scoring: (cpu, memory) => cpu + memory, order: (groups) => groups },
];

/** A move that takes more work than this is rehearsed only in the first way. */
const REHEARSED_ONCE = 100_000;

/**
 * Whether the pods would all find a place when kube-scheduler, which knows nothing of the plan, sends each to the
 * emptiest node that suits it, and whether the spare room would still be there afterwards. `margin` is the share of each node to keep clear.
 */
export const survivesScheduler = (trial: TrialCluster, move: Move, margin: number): boolean =>
  rehearsed(trial, move, margin, REHEARSALS) !== undefined;

/** The open nodes with the pods that each would gain. Undefined if a pod is left over. */
export const landingOf = (trial: TrialCluster, move: Move): ExistingNode[] | undefined =>
  rehearsed(trial, move, 0, REHEARSALS.slice(0, 1));

export const replacementName = (index: number): string => `replacement/${index}`;

export function replacementNodes(trial: TrialCluster, replacements: Move["replacements"]): PlanNode[] {
  const withComingLabels = comingLabelsBeside(trial.nodes);
  return replacements.map((planned, index) => {
    const node = plannedNode(replacementName(index), planned);
    return { ...node, labels: withComingLabels(node.labels), initialized: true };
  });
}

function rehearsed(trial: TrialCluster, move: Move, margin: number, ways: typeof REHEARSALS) {
  const pods = movablePodsOf(move.candidates);
  let landing: ExistingNode[] = [];
  if (pods.length === 0) return landing;
  const bought = replacementNodes(trial, move.replacements);
  const staying = without(trial.nodes, move.candidates);
  const places = roomPlaces(trial, move, staying);
  // kube-scheduler knows nothing of virtual pods.
  const open = places.size > 0 ? staying.map((node) => (node.closed ? node : withoutRoom(node))) : staying;
  const nodes = [...open, ...bought].map((node) =>
    margin > 0 ? { ...node, allocatable: shrunk(node.allocatable, margin) } : node,
  );
  const input = { ...trial.context.input, nodes, pods: [...pods, ...places.keys()] };
  const all = groupPods(input.pods, input).groups.sort((a, b) => sizeInCpus(b.sample) - sizeInCpus(a.sample));
  const realOf = new Map(all.map((group) => [group, group.pods.filter((pod) => !places.has(pod))]));
  const groups = all.filter((group) => realOf.get(group)!.length > 0);

  const work = workOf(nodes, input.pods);
  const survives = ways.slice(0, work > REHEARSED_ONCE ? 1 : undefined).every(({ scoring, order }) => {
    trial.work += work;
    const state = planStateOf(input, all);
    const placer = placerFor(state);
    landing = state.openNodes;
    const hosts = state.openNodes.map((node) => {
      const { cpu = 0, memory = 0 } = node.bound.requests()?.all ?? {};
      return { node, cpu, memory };
    });
    const waiting = new Map<Group, Pod[]>();
    const schedule = (group: Group) => {
      const { need } = state.steps.requiredOf(group);
      const before = cached(waiting, group, () => realOf.get(group)!);
      const roomy = before.length > 0 ? hosts.filter(({ node }) => node.hasRoom(need)) : [];
      const left = spread(group, before, roomy, scoring, placer);
      waiting.set(group, left);
      return left.length < before.length;
    };
    // A pod that waits for its peers or its company is tried again once others have landed.
    while (order(groups).filter(schedule).length > 0);
    return [...waiting.values()].every((left) => left.length === 0) && fitsRoom(all, places, state.openNodes, placer);
  });
  return survives ? landing : undefined;
}

/** The node that the move means each virtual pod for, of those that real pods could push aside. */
function roomPlaces({ facts }: TrialCluster, move: Move, staying: PlanNode[]): Map<Pod, string> {
  if (!facts.roomSources) return new Map();
  const targets = [
    ...staying.flatMap(({ name, closed, pods }) => (closed ? [] : { node: name, pods })),
    ...move.placements,
    ...move.replacements.map(({ pods }, index) => ({ node: replacementName(index), pods })),
  ];
  return new Map(targets.flatMap(({ node, pods }) => pods.filter(isVirtual).map((pod) => [pod, node] as const)));
}

/** As the next pass would place them: where they were if they still fit, and otherwise anywhere. */
function fitsRoom(groups: Group[], places: Map<Pod, string>, nodes: ExistingNode[], placer: Placer): boolean {
  if (places.size === 0) return true;
  const byName = new Map(nodes.map((each) => [each.node.name, each]));
  return groups
    .flatMap((group) => group.pods.flatMap((pod) => (places.has(pod) ? { pod, group } : [])))
    .filter(({ pod, group }) => {
      const node = byName.get(places.get(pod)!);
      return !node || !placer.pin(pod, group, node);
    })
    .every(({ pod, group }) => nodes.some((node) => placer.pin(pod, group, node)));
}

/** Returns the pods that found no place. */
function spread(group: Group, pods: Pod[], hosts: Host[], scoring: Scoring, placer: Placer): Pod[] {
  const { cpu = 0, memory = 0 } = group.rules.requests;
  const rated = (host: Host) => {
    const { allocatable, taints } = host.node.node;
    const score = scoring(
      (host.cpu + cpu) / (allocatable.cpu || 1),
      (host.memory + memory) / (allocatable.memory || 1),
    );
    return { host, score: score + (isAvoided(taints) ? AVOIDED : 0) };
  };
  const queue = hosts.map(rated).sort((a, b) => a.score - b.score);
  for (const [index, pod] of pods.entries()) {
    const at = queue.findIndex(({ host }) => placer.pin(pod, group, host.node));
    if (at < 0) return pods.slice(index);
    const { host } = queue.splice(at, 1)[0]!;
    host.cpu += cpu;
    host.memory += memory;
    const again = rated(host);
    const next = queue.findIndex(({ score }) => score > again.score);
    queue.splice(next < 0 ? queue.length : next, 0, again);
  }
  return [];
}

const shrunk = (all: Resources, margin: number): Resources => ({
  ...all,
  cpu: (all.cpu ?? 0) * (1 - margin),
  memory: (all.memory ?? 0) * (1 - margin),
});
