import type { Node, Pod } from "../../api/core/kubernetes.ts";
import { ANNOTATION } from "../../api/names.ts";
import type { NodeClaim } from "../../api/resources/node-claim.ts";
import type { NodePool } from "../../api/resources/node-pool.ts";
import { addResources, parseResources, type Resources } from "../../api/core/quantity.ts";
import { isInitialized, nodeOf, ourClaims, poolOf } from "../../model/claims.ts";
import { inform, type Effect } from "../../model/effects.ts";
import { perFacts, podsOn, type Facts } from "../../model/facts.ts";
import type { Command } from "../../model/ledger/disruption.ts";
import { isDeleting, uidOf } from "../../model/objects.ts";
import { hasUsersDeletionCost } from "../../model/workloads/pod-patches.ts";
import { isDaemonPod, isIrreplaceable, isMovable, protectedUntil } from "../../model/workloads/pods.ts";
import { holdsRoom, roomOn, roomRequestsOn } from "../../model/room/room.ts";
import { BoundPods } from "../../scheduling/supply/bound-pods.ts";
import { sumOf } from "../../util/figures.ts";
import { perObject, perParts } from "../../util/memo.ts";

/** What a node's pods mean for its disruption. */
interface Load {
  pods: Pod[];
  movable: Pod[];
  /** Those with an annotation that protects them, whether or not it holds now. */
  annotated: Pod[];
  irreplaceable: Pod[];
  /** How much its removal disturbs: 1, and about 1 more for each pod. */
  cost: number;
  /** Changes when a pod other than a DaemonSet's comes, begins to end or finishes. */
  activity: number;
}

/** A working node of a pool. Only these are ever disrupted by choice. */
export interface DisruptableNode extends Load {
  /** The claim's. */
  name: string;
  claim: NodeClaim;
  node: Node;
  pool: NodePool;
  /** The virtual pods that it holds, and what they request. */
  room: Pod[];
  roomRequests: Resources;
  /** It holds neither pods nor room. */
  isEmpty: boolean;
}

export function podCost(pod: Pod): number {
  const { annotations = {} } = pod.metadata;
  const deletionCost = hasUsersDeletionCost(pod) ? annotations[ANNOTATION.podDeletionCost] : undefined;
  const text = annotations[ANNOTATION.disruptionCost] ?? deletionCost ?? "";
  const isInt32 = /^[+-]?\d+$/.test(text) && (Number(text) | 0) === Number(text);
  const cost = 1 + (isInt32 ? Number(text) : 0) / 2 ** 27 + (pod.spec.priority ?? 0) / 2 ** 25;
  return Math.max(-10, Math.min(10, cost));
}

/** The same for the same pods in any order, and 0 for none. */
function podsDigest(pods: Pod[]): number {
  let sum = 0;
  for (const { metadata } of pods) {
    const uid = metadata.uid ?? metadata.name;
    let hash = 0x811c9dc5;
    for (let index = 0; index < uid.length; index++) hash = Math.imul(hash ^ uid.charCodeAt(index), 0x01000193);
    sum = (sum + hash) >>> 0;
  }
  return sum;
}

/** A node's list of pods keeps its identity from pass to pass until they change. */
export const loadOf = perObject((pods: Pod[]): Load => {
  const living = pods.filter(({ metadata }) => !metadata.deletionTimestamp);
  const movable = pods.filter(isMovable);
  return {
    pods,
    movable,
    annotated: living.filter((pod) => protectedUntil(pod) !== 0),
    irreplaceable: living.filter(isIrreplaceable),
    cost: 1 + sumOf(movable, (pod) => Math.max(0, podCost(pod))),
    activity: podsDigest(living.filter((pod) => !isDaemonPod(pod))),
  };
});

export const allocatableOf = perObject((node: Node) => parseResources(node.status?.allocatable));

/** Room counts as in use. */
export function requestsOn({ pods, room, roomRequests }: DisruptableNode): Resources {
  const real = BoundPods.of(pods).requests()?.all ?? {};
  return room.length > 0 ? addResources(real, roomRequests) : real;
}

/** The share in use of whichever resource is scarcest there. */
export const fullnessOf = perObject((candidate: DisruptableNode): number => {
  const all = allocatableOf(candidate.node);
  return Math.max(0, ...Object.entries(requestsOn(candidate)).map(([name, used]) => used / (all[name] || Infinity)));
});

/** By claim: a node that has not changed stays the same object, so what is known of it lasts from pass to pass. */
const unchanged = new WeakMap<NodeClaim, DisruptableNode>();

function disruptable(facts: Facts, claim: NodeClaim): DisruptableNode | undefined {
  const [pool, node] = [poolOf(facts, claim), nodeOf(facts, claim)];
  if (!pool || !node) return undefined;
  const { name } = claim.metadata;
  const [pods, hasRoom, last] = [podsOn(facts, node), holdsRoom(facts, name), unchanged.get(claim)];
  if (last?.pool === pool && last.node === node && last.pods === pods && !hasRoom) return last;
  if (!isInitialized(claim) || [pool, claim, node].some(isDeleting)) return undefined;
  const load = loadOf(pods);
  const [room, roomRequests] = [roomOn(facts, name), roomRequestsOn(facts, name)];
  const isEmpty = load.movable.length === 0 && !hasRoom;
  const candidate = { name, claim, node, pool, room, roomRequests, isEmpty, ...load };
  if (!hasRoom) unchanged.set(claim, candidate);
  return candidate;
}

/** It stays the same object for as long as no node changes. */
export const nodesByClaim = perFacts(
  perParts(
    ({ claims, nodesByMachine, podsByNode, pools, ledger, roomSources }: Facts) => [
      claims,
      nodesByMachine,
      podsByNode,
      pools,
      ledger.launches,
      ledger.room,
      roomSources,
    ],
    (facts) => {
      const candidates = new Map<string, DisruptableNode>();
      for (const claim of ourClaims(facts)) {
        const candidate = disruptable(facts, claim);
        if (candidate) candidates.set(candidate.name, candidate);
      }
      return candidates;
    },
  ),
);

export const disruptableNodes = (facts: Facts): DisruptableNode[] => [...nodesByClaim(facts).values()];
export const disruptableNode = (facts: Facts, name: string): DisruptableNode | undefined =>
  nodesByClaim(facts).get(name);

/** How a proposal or a command names its nodes. */
export const uidsByClaim = (candidates: DisruptableNode[]): Record<string, string> =>
  Object.fromEntries(candidates.map(({ name, claim }) => [name, uidOf(claim)]));

/** Those of a proposal's or a command's nodes that are still disruptable. */
export const disruptableAmong = (facts: Facts, uids: Record<string, string>): DisruptableNode[] =>
  Object.entries(uids).flatMap(([name, uid]) => {
    const candidate = disruptableNode(facts, name);
    return candidate && uidOf(candidate.claim) === uid ? [candidate] : [];
  });

export const nodeNamesOf = (nodes: DisruptableNode[]): string[] => nodes.map(({ node }) => node.metadata.name);

/** Whether this pass has read their pods directly. */
export const areFresh = (facts: Facts, nodes: DisruptableNode[]): boolean =>
  nodeNamesOf(nodes).every((name) => facts.freshNodes.has(name));

const claimNames = (entries: Pick<Command, "claims">[]) =>
  new Set(entries.flatMap(({ claims }) => Object.keys(claims)));

export const proposedClaims = perFacts(({ ledger }) => claimNames(Object.values(ledger.proposals)));
/** The claims that commands are removing, but that work as usual until their turn comes. */
export const queuedClaims = perFacts(({ ledger }) =>
  claimNames(Object.values(ledger.commands).filter(({ queued }) => queued)),
);

const preemptors = perFacts((facts) =>
  Map.groupBy(
    facts.pendingPods.filter((pod) => pod.status?.nominatedNodeName && !isDeleting(pod) && !isDaemonPod(pod)),
    (pod) => pod.status?.nominatedNodeName,
  ),
);

/** The pending pods for which kube-scheduler keeps room on this node. */
export const expectedOn = (facts: Facts, node: Node | undefined): Pod[] =>
  preemptors(facts).get(node?.metadata.name) ?? [];

export const isStatic = (pool: NodePool): boolean => pool.spec.replicas !== undefined;

export const informBoth = ({ claim, node }: DisruptableNode, reason: string, message: string): Effect[] =>
  [claim, node].map((object) => inform(object, reason, message));
