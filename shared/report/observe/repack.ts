// Where consolidation would take a cluster. Its own search is run move after move, since a fresh plan is out of its reach.
import { LABEL } from "../../api/names.ts";
import { lastingBlocker } from "../../disruption/candidates/blockers.ts";
import { disruptableNodes, type DisruptableNode } from "../../disruption/candidates/disruptable-nodes.ts";
import {
  isRefusal,
  movablePodsOf,
  priceOfAll,
  savingOf,
  type Move,
  type Refusal,
} from "../../disruption/commands/moves.ts";
import { landingOf, replacementName, replacementNodes } from "../../disruption/commands/rehearse.ts";
import { relocate, type TrialCluster } from "../../disruption/commands/trial-cluster.ts";
import { findConsolidation } from "../../disruption/consolidation/consolidate.ts";
import { mostWastefulFirst } from "../../disruption/consolidation/ranking.ts";
import { consolidationTrial, underutilized } from "../../disruption/methods/underutilized.ts";
import type { Facts, Workloads } from "../../model/facts.ts";
import { planStateOf } from "../../scheduling/plan-state.ts";
import type { ExistingNode } from "../../scheduling/supply/existing-node.ts";
import type { PlannedClaim } from "../../scheduling/types.ts";
import { NO_POOL } from "./as-if-managed.ts";
import { methodToRemove, observeNodes, type ObservedNode } from "./fixed-nodes.ts";
import { afterLanding, settledCluster, withoutNodes } from "./settled-cluster.ts";

/** The search ends at the first of these. See `TrialCluster.work`. */
const MOST_WORK = 40_000_000;
const DWINDLING = { work: 3_000_000, savedShare: 0.004 };

/** Old nodes go one at a time, or in a large cluster in this many turns. */
const DRAIN_TURNS = 25;

export interface Repacking {
  /** The nodes that there are now. */
  present: ObservedNode[];
  /** The cluster before the first move and after the last. */
  before: Facts;
  after: Facts;
  /** By name: the nodes that were bought, some of which have gone again. */
  bought: Map<string, PlannedClaim>;
  /** By claim: why the search last passed a node over. */
  refusals: Map<string, Refusal>;
  /** False if the search ran out of work while it still found savings. */
  isComplete: boolean;
}

export function repack(observed: Facts, workloads: Workloads): Repacking {
  const steps = repackInSteps(observed, workloads);
  for (;;) {
    const { done, value } = steps.next();
    if (done) return value;
  }
}

/** It yields before each move, so that the app can serve other clusters meanwhile. */
export function* repackInSteps(observed: Facts, workloads: Workloads): Generator<void, Repacking> {
  const { managed, nodes } = observeNodes(observed, workloads);
  const fixed = new Set(nodes.flatMap(({ row, fixedAs }) => (fixedAs ? row.name : [])));
  const mayGo = (facts: Facts) =>
    disruptableNodes(facts).filter((each) => {
      const method = methodToRemove(each);
      const isFree = method.appliesTo(facts, each) && !lastingBlocker(facts, each, method);
      return isFree && !fixed.has(each.node.metadata.name);
    });

  const before = settledCluster(observed, managed, workloads);
  const bought = new Map<string, PlannedClaim>();
  const refusals = new Map<string, Refusal>();
  let facts = withoutNodes(
    before,
    mayGo(before).filter(({ isEmpty }) => isEmpty),
  );

  // Joinery never consolidates another autoscaler's scale sets. They are drained, and their pods get nodes as they come.
  const old = mayGo(facts).filter(({ node }) => !node.metadata.labels?.[LABEL.nodePool]);
  const oldNames = new Set(old.map(({ name }) => name));
  function* drain(nodes: DisruptableNode[]): Generator<void> {
    yield;
    const trial = trialOn(facts, workloads, oldNames);
    const move = relocate(trial, nodes);
    if (!isRefusal(move)) facts = afterMove(trial, move, asPlanned(trial, move), bought);
    else if (nodes.length === 1) refusals.set(nodes[0]!.name, move);
    else for (const part of inTurns(nodes, 2)) yield* drain(part);
  }
  for (const nodes of inTurns(old, DRAIN_TURNS)) yield* drain(nodes);
  for (const { node } of old) fixed.add(node.metadata.name);

  const triedIn = new Map<string, number>();
  const lastTry = ({ name }: DisruptableNode) => triedIn.get(name) ?? -1;
  let [work, moves, isNew] = [0, 0, true];
  let lately = { work: 0, saved: 0 };

  while (work < MOST_WORK && lately.work < DWINDLING.work) {
    yield;
    const ranked = mostWastefulFirst(facts, mayGo(facts));
    // As in a pass, a large cluster's nodes are tried alone a few at a time, each in its turn.
    const alone = ranked.filter((each) => lastTry(each) < moves).sort((a, b) => lastTry(a) - lastTry(b));
    if (alone.length === 0) break;
    const trial = trialOn(facts, workloads);
    const movable = ranked.filter(({ name }) => refusals.get(name)?.reason !== "PodsWouldNotFit");
    const outcome = findConsolidation(trial, underutilized.budget, isNew ? movable : [], alone);
    for (const [name, refusal] of outcome.refusals) {
      refusals.set(name, refusal);
      triedIn.set(name, moves);
    }
    const move = outcome.found;
    const landing =
      move && (movablePodsOf(move.candidates).length > 0 ? landingOf(trial, move) : asPlanned(trial, move));
    const next = landing && afterMove(trial, move, landing, bought);
    work += trial.work;
    lately = { work: lately.work + trial.work, saved: lately.saved + (next ? savingOf(facts, move) : 0) };
    if (lately.saved > DWINDLING.savedShare * priceOfAll(facts, ranked)) lately = { work: 0, saved: 0 };
    isNew = next !== undefined;
    if (next) [facts, moves] = [next, moves + 1];
    else if (!alone.some((each) => lastTry(each) === moves)) break;
  }
  const present = nodes.filter(({ row }) => observed.nodes.has(row.name));
  return { present, before, after: facts, bought, refusals, isComplete: work < MOST_WORK };
}

const inTurns = <T>(items: T[], most: number): T[][] => [
  ...Map.groupBy(items, (_, index) => Math.floor((index * most) / items.length)).values(),
];

function trialOn(facts: Facts, workloads: Workloads, cordoned = new Set<string>()): TrialCluster {
  const trial = consolidationTrial(facts, workloads);
  const { input } = trial.context;
  input.pools = input.pools.filter(({ pool }) => pool.metadata.name !== NO_POOL);
  return { ...trial, nodes: trial.nodes.map((node) => (cordoned.has(node.name) ? { ...node, closed: true } : node)) };
}

/** Pending pods are steered to the nodes that were bought for them, as a consolidation's pods are not. */
function asPlanned(trial: TrialCluster, { replacements, placements }: Move): ExistingNode[] {
  const nodes = [...trial.nodes, ...replacementNodes(trial, replacements)];
  const { openNodes } = planStateOf({ ...trial.context.input, nodes, pods: [] }, []);
  const targets = [...placements, ...replacements.map(({ pods }, index) => ({ node: replacementName(index), pods }))];
  const arriving = new Map(targets.map(({ node, pods }) => [node, pods]));
  for (const { node, added } of openNodes) added.push(...(arriving.get(node.name) ?? []));
  return openNodes;
}

function afterMove(trial: TrialCluster, move: Move, landing: ExistingNode[], bought: Repacking["bought"]): Facts {
  const others = new Map(landing.map((each) => [each.node.name, each]));
  const purchases = move.replacements.flatMap((planned, index) => {
    const [name, node] = [`new.${bought.size + 1}`, others.get(replacementName(index))!];
    others.delete(node.node.name);
    // One that gets no pod would go again as empty.
    if (node.added.length === 0) return [];
    bought.set(name, planned);
    return { name, planned, landing: node };
  });
  return withoutNodes(afterLanding(trial.facts, purchases, [...others.values()]), move.candidates);
}
