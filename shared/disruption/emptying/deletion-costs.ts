// Left alone, a ReplicaSet that shrinks thins out every node and empties none. Deletion costs make all ReplicaSets
// leave the same nodes first.
import type { Pod } from "../../api/core/kubernetes.ts";
import { LABEL } from "../../api/names.ts";
import { parseResources } from "../../api/core/quantity.ts";
import type { Effect } from "../../model/effects.ts";
import type { Facts } from "../../model/facts.ts";
import { isDeleting } from "../../model/objects.ts";
import { hasUsersDeletionCost, setDeletionCost } from "../../model/workloads/pod-patches.ts";
import { controllerOf, isOwnedBy } from "../../model/workloads/pods.ts";
import { podTermsOf } from "../../scheduling/pods/pod-terms.ts";
import { digest } from "../../util/digest.ts";
import { sumOf } from "../../util/figures.ts";
import { perObject, perText } from "../../util/memo.ts";
import { compareText } from "../../util/text.ts";
import { MINUTE } from "../../util/time.ts";
import { disruptableNodes, type DisruptableNode } from "../candidates/disruptable-nodes.ts";
import { paysToEmpty, isMarked } from "./deletion-candidates.ts";

/** A cost is a pod's tier times this, plus its node's rank. */
const TIER = 2_000_000;
const MOST_TIERS = 1000;

/**
 * Marked nodes rank lowest, then small ones, which have most overhead and cost fewest evictions to remove. The rank
 * does not depend on other nodes, so that most pods are written once.
 */
function rankOf(candidate: DisruptableNode): number {
  return (isMarked(candidate) ? 0 : TIER / 2) + rankBySize(candidate.node);
}

const rankBySize = perObject(({ metadata, status }: DisruptableNode["node"]): number => {
  const cpus = Math.ceil((parseResources(status?.allocatable).cpu ?? 0) / 1000);
  return Math.min(cpus, 999) * 1000 + (parseInt(digest(4, metadata.name), 36) % 1000);
});

interface Replica {
  pod: Pod;
  labels: Record<string, string>;
  /** Undefined on a node that it does not pay to empty. */
  rank: number | undefined;
}

/** For each replica, how many of those before it are in its domain. */
function placesIn(key: string, replicas: Replica[]): Map<Replica, number> {
  const domains = Map.groupBy(replicas, ({ labels }) => labels[key]);
  return new Map([...domains.values()].flatMap((domain) => domain.map((replica, place) => [replica, place] as const)));
}

/** For replicas in the order in which they should stay. The highest tier goes first, whatever its nodes. */
function tiersOf(replicas: Replica[]): number[] {
  const keys = podTermsOf(replicas[0]!.pod.spec).flatMap(({ kind, source }) =>
    kind === "affinity" ? [] : source.topologyKey,
  );
  // Each domain's first pod outlasts any domain's second, so a spread is as even after a scale-down as it can be.
  // Hosts come first, so that they are even within each wider domain.
  const nested = [...new Set(keys)].sort((a, b) => Number(b === LABEL.hostname) - Number(a === LABEL.hostname));
  let [order, places] = [replicas, new Map<Replica, number>()];
  for (const key of nested) {
    places = placesIn(key, order);
    order = order.toSorted((a, b) => places.get(a)! - places.get(b)!);
  }
  if (keys.length > 0) return replicas.map((replica) => Math.min(places.get(replica)!, MOST_TIERS));
  // With no spread of their own, the last two to go are still on two nodes, and in two zones if they were before.
  const apartBy = (label: string) => replicas.findIndex(({ labels }) => labels[label] !== replicas[0]!.labels[label]);
  const second = apartBy(LABEL.zone) > 0 ? apartBy(LABEL.zone) : apartBy(LABEL.hostname);
  return replicas.map((_, index) => (index === 0 || index === second ? 0 : 1));
}

function costsFor(replicas: Replica[]): Effect[] {
  // Ours would outrank or undercut theirs, so a user's cost on one pod leaves the whole order to them.
  if (replicas.some(({ pod }) => hasUsersDeletionCost(pod)))
    return replicas.flatMap(({ pod }) => setDeletionCost(pod, undefined));
  const isOnOneNode = replicas.every(({ labels }) => labels === replicas[0]!.labels);
  if (isOnOneNode && replicas[0]!.rank !== undefined) return [];
  const rankOrTop = ({ rank }: Replica) => rank ?? TIER;
  replicas.sort((a, b) => rankOrTop(b) - rankOrTop(a) || compareText(a.pod.metadata.name, b.pod.metadata.name));
  const isOurs = replicas.some(({ rank }) => rank !== undefined);
  const tiers = tiersOf(replicas);
  return replicas.flatMap((replica, index) => {
    // Never above 0, so that a pod with no cost yet, or on a node that stays anyway, is the last to go.
    const cost = rankOrTop(replica) - (tiers[index]! + 1) * TIER;
    return setDeletionCost(replica.pod, isOurs && cost < 0 ? cost : undefined);
  });
}

const replicasOn = perObject((pods: Pod[]) => pods.filter((pod) => isOwnedBy(pod, "ReplicaSet") && !isDeleting(pod)));
const lotOf = perText((controller) => parseInt(digest(4, controller), 36));
const lotsOn = perObject((replicas: Pod[]) => replicas.map((pod) => lotOf(controllerOf(pod) ?? "")));

/** Beyond this many pods, ReplicaSets take turns by the minute. */
const PODS_IN_A_TURN = 30_000;

export function setDeletionCosts(facts: Facts): Effect[] {
  const ranks = new Map(
    disruptableNodes(facts).flatMap((each) => (paysToEmpty(facts, each) ? [[each.node, rankOf(each)] as const] : [])),
  );
  const turns = Math.ceil(sumOf([...facts.podsByNode.values()], ({ length }) => length) / PODS_IN_A_TURN);
  const turn = Math.floor(facts.nowMs / MINUTE) % turns;
  const replicas = [...facts.nodes].flatMap(([name, node]) => {
    const place = { labels: node.metadata.labels ?? {}, rank: ranks.get(node) };
    const pods = replicasOn(facts.podsByNode.get(name) ?? []);
    const lots = turns > 1 ? lotsOn(pods) : undefined;
    return pods.filter((_, at) => !lots || lots[at]! % turns === turn).map((pod) => ({ pod, ...place }));
  });
  return [...Map.groupBy(replicas, ({ pod }) => controllerOf(pod)).values()].flatMap(costsFor);
}
