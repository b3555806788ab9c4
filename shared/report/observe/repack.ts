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
import { among, isLarge, sampleFor } from "../../disruption/commands/sample.ts";
import { relocate, type TrialCluster } from "../../disruption/commands/trial-cluster.ts";
import { findConsolidation } from "../../disruption/consolidation/consolidate.ts";
import { mostWastefulFirst } from "../../disruption/consolidation/ranking.ts";
import { consolidationTrial, underutilized } from "../../disruption/methods/underutilized.ts";
import { perFacts, type Facts, type Workloads } from "../../model/facts.ts";
import { planStateOf } from "../../scheduling/plan-state.ts";
import type { ExistingNode } from "../../scheduling/supply/existing-node.ts";
import type { PlannedClaim } from "../../scheduling/types.ts";
import { finish, type Steps } from "../../util/steps.ts";
import { NO_POOL } from "./as-if-managed.ts";
import { methodToRemove, observeNodes, type ObservedNode } from "./fixed-nodes.ts";
import { afterLanding, settledCluster, withoutNodes } from "./settled-cluster.ts";

/** The search ends at the first of these. See `TrialCluster.work`. */
const MOST_WORK = { least: 40_000_000, perNode: 16_000 };
const DWINDLING = { work: 3_000_000, savedShare: 0.004, savedShareIfLarge: 0.01 };

/** Old nodes go one at a time, or in a large cluster in this many turns. */
const DRAIN_TURNS = 25;
const STUCK = "One of its pods would have nowhere to go";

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

export const repack = (observed: Facts, workloads: Workloads): Repacking => finish(repackInSteps(observed, workloads));

export function* repackInSteps(observed: Facts, workloads: Workloads): Steps<Repacking> {
  const { managed, nodes } = observeNodes(observed, workloads);
  const fixed = new Set(nodes.flatMap(({ row, fixedAs }) => (fixedAs ? row.name : [])));
  const mayGo = (facts: Facts) =>
    disruptableNodes(facts).filter((each) => {
      const method = methodToRemove(each);
      const isFree = method.appliesTo(facts, each) && !lastingBlocker(facts, each, method);
      return isFree && !fixed.has(each.node.metadata.name);
    });

  yield;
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
  const cordonedTrial = perFacts((known) => trialOn(known, workloads, oldNames));
  function* drain(nodes: DisruptableNode[]): Steps<void> {
    yield;
    const trial = cordonedTrial(facts);
    const move = among(trial, sampleFor(trial, nodes), (part) => relocate(part, nodes));
    if (!isRefusal(move)) return void (facts = afterMove(trial, move, asPlanned(trial, move), bought));
    if (nodes.length === 1) return void refusals.set(nodes[0]!.name, move);
    // To find each of a large cluster's stuck nodes by halving would take minutes.
    const stuck = isLarge(facts) ? nodes.filter(({ node }) => move.stuck?.has(node.metadata.name)) : [];
    for (const { name } of stuck) refusals.set(name, { reason: move.reason, detail: STUCK });
    const rest = nodes.filter((node) => !stuck.includes(node));
    for (const part of inTurns(rest, stuck.length > 0 ? 1 : 2)) yield* drain(part);
  }
  for (const nodes of inTurns(old, DRAIN_TURNS)) yield* drain(nodes);
  for (const { node } of old) fixed.add(node.metadata.name);

  const triedIn = new Map<string, number>();
  const lastTry = ({ name }: DisruptableNode) => triedIn.get(name) ?? -1;
  let [work, moves, isNew] = [0, 0, true];
  let lately = { work: 0, saved: 0 };
  const savedShare = isLarge(before) ? DWINDLING.savedShareIfLarge : DWINDLING.savedShare;
  const mostWork = Math.max(MOST_WORK.least, MOST_WORK.perNode * nodes.length);

  while (work < mostWork && lately.work < DWINDLING.work) {
    yield;
    const ranked = mostWastefulFirst(facts, mayGo(facts));
    // As in a pass, a large cluster's nodes are tried alone a few at a time, each in its turn.
    const alone = ranked.filter((each) => lastTry(each) < moves).sort((a, b) => lastTry(a) - lastTry(b));
    if (alone.length === 0) break;
    const trial = trialOn(facts, workloads);
    const movable = ranked.filter(({ name }) => refusals.get(name)?.reason !== "PodsWouldNotFit");
    yield;
    const outcome = findConsolidation(trial, underutilized.budget, isNew ? movable : [], alone);
    for (const [name, refusal] of outcome.refusals) {
      refusals.set(name, refusal);
      triedIn.set(name, moves);
    }
    const move = outcome.found;
    yield;
    const landing = move && landed(trial, move);
    const next = landing && afterMove(trial, move, landing, bought);
    work += trial.work;
    lately = { work: lately.work + trial.work, saved: lately.saved + (next ? savingOf(facts, move) : 0) };
    if (lately.saved > savedShare * priceOfAll(facts, ranked)) lately = { work: 0, saved: 0 };
    isNew = next !== undefined;
    if (next) [facts, moves] = [next, moves + 1];
    else if (!alone.some((each) => lastTry(each) === moves)) break;
  }
  const present = nodes.filter(({ row }) => observed.nodes.has(row.name));
  return { present, before, after: facts, bought, refusals, isComplete: work < mostWork };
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

function landed(trial: TrialCluster, move: Move): ExistingNode[] | undefined {
  if (movablePodsOf(move.candidates).length === 0) return asPlanned(trial, move);
  const sample = sampleFor(trial, move.candidates);
  const landing = among(trial, sample, (part) => landingOf(part, move));
  // The move may have been found on another sample.
  return landing ?? (sample === trial.nodes ? undefined : landingOf(trial, move));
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
