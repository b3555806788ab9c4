import type { Pod } from "../../api/core/kubernetes.ts";
import { commitmentsWithout } from "../../lifecycle/pools/commitments.ts";
import { plannedCharge } from "../../lifecycle/pools/limits.ts";
import { planContextFor, type PlanContext } from "../../lifecycle/provision/plan-context.ts";
import { reserveRoom } from "../../lifecycle/provision/plan-nodes.ts";
import { lacksSpare, willSurge } from "../../lifecycle/remove/lone-replicas.ts";
import { repelsSuccessor, withOverlap } from "../../lifecycle/remove/overlap.ts";
import { occupiedNodes } from "../../lifecycle/room/occupied-nodes.ts";
import type { Facts, Workloads } from "../../model/facts.ts";
import { controllerOf, isMovable, podName, sizeInCpus } from "../../model/workloads/pods.ts";
import { isVirtual } from "../../model/room/room.ts";
import { plannedNode } from "../../scheduling/supply/node-template.ts";
import type { Plan, PlanNode } from "../../scheduling/types.ts";
import { sumOf } from "../../util/figures.ts";
import { proposedClaims, type DisruptableNode } from "../candidates/disruptable-nodes.ts";
import { isRefusal, movablePodsOf, uidsByNode, type CommandPlan, type Move, type Refusal } from "./moves.ts";
import { planUnsplit } from "./unsplit.ts";

/** How much of what fits on existing nodes gets new room all the same, from the tightest plan to the safest. */
export const SPARE_ROOM_STEPS = [0, 0.1, 0.2, 0.35, 0.5, 0.75, 1];

/** The cluster on which moves are tried out. */
export interface TrialCluster {
  facts: Facts;
  context: PlanContext;
  /** Pods that are already on their way somewhere hold their room, as do virtual pods. */
  nodes: PlanNode[];
  /** What the tries have cost so far, in units of about one look at one node. */
  work: number;
}

/** Proposed nodes take no pods, nor do those that `isClosed`. */
export function trialClusterFor(
  facts: Facts,
  workloads: Workloads,
  isClosed: (node: PlanNode) => boolean,
): TrialCluster {
  const context = planContextFor(facts, workloads);
  const nodes = occupiedNodes(facts, workloads, context.input.nodes).map((node) =>
    !node.closed && (proposedClaims(facts).has(node.name) || isClosed(node)) ? { ...node, closed: true } : node,
  );
  return { facts, context, nodes, work: 0 };
}

export const withoutRoom = (node: PlanNode): PlanNode =>
  node.pods.some(isVirtual) ? { ...node, pods: node.pods.filter((pod) => !isVirtual(pod)) } : node;

/** The nodes as they would be with these nodes' pods gone. */
export function without(nodes: PlanNode[], candidates: DisruptableNode[]): PlanNode[] {
  const going = new Set(candidates.map(({ name }) => name));
  return nodes.map((node) =>
    going.has(node.name) ? { ...node, closed: true, pods: node.pods.filter((pod) => !isMovable(pod)) } : node,
  );
}

/** The trial as it would be once the move's command is stored. */
export function afterCommand(trial: TrialCluster, move: Move, command: CommandPlan): TrialCluster {
  const { context } = trial;
  const bought = move.replacements.map((planned, at) => plannedNode(command.replacements[at]!.metadata.name, planned));
  const pods = [...move.placements, ...move.replacements].flatMap((target) => target.pods);
  const nodes = reserveRoom([...without(trial.nodes, move.candidates), ...bought], command.destinations, pods);
  const limits = context.input.limits.map((limit) => ({
    ...limit,
    remaining: limit.remaining - sumOf(move.replacements, (claim) => plannedCharge(limit, claim)),
  }));
  return { ...trial, nodes, context: { ...context, input: { ...context.input, limits } } };
}

/** Plans for the nodes' pods and room as if the nodes were gone. Limits still count them, so none is ever overshot. */
export function relocate(trial: TrialCluster, candidates: DisruptableNode[]): Move | Refusal {
  const pods = [...movablePodsOf(candidates), ...candidates.flatMap(({ room }) => room)];
  const planned = planOn(trial, candidates, without(trial.nodes, candidates), pods);
  return isRefusal(planned) ? planned : { candidates, replacements: planned.claims, placements: planned.placements };
}

/** Buys room for more of a move's pods. It takes the largest, as kube-scheduler will put those on an empty node. */
export function withMoreRoom(trial: TrialCluster, move: Move, spareShare: number): Move | Refusal {
  const placed = move.placements.flatMap(({ pods }) => pods).sort((a, b) => sizeInCpus(b) - sizeInCpus(a));
  if (spareShare === 0 || placed.length === 0) return move;
  let bulk = spareShare === 1 ? Infinity : spareShare * sumOf(placed, sizeInCpus);
  const shifted = new Set<Pod>();
  for (const pod of placed) {
    if (sizeInCpus(pod) > bulk) continue;
    shifted.add(pod);
    bulk -= sizeInCpus(pod);
  }
  const placements = move.placements
    .map(({ node, pods }) => ({ node, pods: pods.filter((pod) => !shifted.has(pod)) }))
    .filter(({ pods }) => pods.length > 0);
  const nodes = reserveRoom(without(trial.nodes, move.candidates), uidsByNode(placements), placed);
  const pods = [...shifted, ...move.replacements.flatMap(({ pods }) => pods)];
  const planned = planOn(trial, move.candidates, allClosed(nodes), pods);
  return isRefusal(planned) ? planned : { candidates: move.candidates, replacements: planned.claims, placements };
}

/** Buys one node for all of a move's pods, so that kube-scheduler cannot mix up their places. */
export function ontoOneNode(trial: TrialCluster, { candidates }: Move): Move | Refusal {
  const { context } = trial;
  const limits = [...context.input.limits, { description: "one replacement", remaining: 1, charge: () => 1 }];
  const limited = {
    ...trial,
    context: { ...context, input: { ...context.input, limits } },
    nodes: allClosed(trial.nodes),
  };
  const move = relocate(limited, candidates);
  trial.work = limited.work;
  return move;
}

const allClosed = (nodes: PlanNode[]): PlanNode[] => nodes.map((node) => ({ ...node, closed: true }));

/** A pod that will surge is planned beside itself. If that leaves it no place, it goes first, unless its budget says no. */
function planOn(trial: TrialCluster, going: DisruptableNode[], nodes: PlanNode[], pods: Pod[]): Plan | Refusal {
  const { facts } = trial;
  const overlapping = facts.surging ? pods.filter((pod) => repelsSuccessor(pod) && willSurge(facts, pod)) : [];
  if (overlapping.length > 0) {
    const beside = planAsGiven(trial, going, withOverlap(nodes, overlapping), pods);
    if (!isRefusal(beside) || overlapping.some((pod) => lacksSpare(facts, pod))) return beside;
  }
  return planAsGiven(trial, going, nodes, pods);
}

function planAsGiven(trial: TrialCluster, going: DisruptableNode[], nodes: PlanNode[], pods: Pod[]): Plan | Refusal {
  const { context } = trial;
  const commitments = commitmentsWithout(
    trial.facts,
    going.map(({ name }) => name),
  );
  const planned = planUnsplit(trial.facts, { ...context.input, commitments, nodes, pods, effort: "quick" }, going);
  trial.work += workOf(nodes, pods) + (planned.claims.length > 0 ? 2000 : 0);
  const [first] = planned.unschedulable;
  if (!first) return planned;
  const causes = [first.reason, ...context.unusable].join("; ");
  const what = isVirtual(first.pod) ? `The room for ${controllerOf(first.pod)}` : `Pod ${podName(first.pod)}`;
  const stuck = new Set(planned.unschedulable.map(({ pod }) => pod.spec.nodeName));
  return { reason: "PodsWouldNotFit", detail: `${what} would have nowhere to go: ${causes}`, stuck };
}

/** Fitted to measurements. Replicas share their containers, and the nodes are searched once for each kind of pod. */
export function workOf(nodes: PlanNode[], pods: Pod[]): number {
  const kinds = new Set(pods.map(({ spec }) => spec.containers)).size;
  return 500 + 20 * pods.length + nodes.length * (3 + kinds / 4);
}
