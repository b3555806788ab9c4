import type { Node, Pod } from "../../api/core/kubernetes.ts";
import { LABEL, TAINT } from "../../api/names.ts";
import type { NodeClaim } from "../../api/resources/node-claim.ts";
import { parseResources } from "../../api/core/quantity.ts";
import { platformTaints } from "../../catalog/offerings.ts";
import {
  attemptOf,
  classOf,
  isInitialized,
  isInPhase,
  leavingNodes,
  nodeOf,
  openLaunchOf,
  ourClaims,
} from "../../model/claims.ts";
import { commandedClaims } from "../../model/commands.ts";
import { podsOn, type Facts } from "../../model/facts.ts";
import { isCordonedByUs, otherTaints } from "../../model/nodes/held-nodes.ts";
import { kindOf } from "../../model/kinds/kinds.ts";
import { undeclaredTaints } from "../../model/nodes/new-nodes.ts";
import { isNodeReady, isTransient, sameTaint } from "../../model/nodes/nodes.ts";
import { isDeleting, uidOf } from "../../model/objects.ts";
import { offeredBy } from "../../scheduling/devices/extended-resource.ts";
import { futureNode } from "../../scheduling/supply/node-template.ts";
import type { PlanNode } from "../../scheduling/types.ts";
import { cached } from "../../util/memo.ts";
import { isKeptUninitialized } from "../join/initialize.ts";
import { sparesSpotTaint } from "../join/spot-taint.ts";
import type { LaunchChoice } from "../launch/choose-offering.ts";
import type { Unready } from "../pools/class-status.ts";

/** Every node that exists or is on its way. One with a claim goes by the claim's name, from first to last. */
export function planNodes(facts: Facts, choices: Map<NodeClaim, LaunchChoice | Unready>): PlanNode[] {
  const leaving = new Set(leavingNodes(facts));
  const claimOf = new Map<Node, NodeClaim>();
  const coming: PlanNode[] = [];

  for (const claim of ourClaims(facts)) {
    const node = nodeOf(facts, claim);
    if (node) claimOf.set(node, claim);
    if (!isInPhase(facts, claim, "pending", "launching")) continue;
    const choice = choices.get(claim);
    const expected =
      choice && "offering" in choice
        ? { labels: choice.labels, allocatable: choice.instanceType.allocatable }
        : openLaunchOf(facts, claim)?.current?.shape;
    if (!expected) continue;
    const { name, labels = {} } = claim.metadata;
    const kind =
      choice && "template" in choice ? choice.template.kind : kindOf(attemptOf(facts, claim)?.machineId ?? "");
    const taints = platformTaints(
      (classOf(facts, claim) ?? claim.spec.nodeClassRef).kind,
      expected.labels[LABEL.capacityType],
      sparesSpotTaint(facts, kind),
    );
    const future = futureNode(name, { labels, taints: claim.spec.taints }, { ...expected, taints });
    coming.push({ ...future, ...occupancy(facts, name, node) });
  }

  const named = new Set(coming.map(({ name }) => name));
  const existing = [...facts.nodes.values()]
    .filter((node) => !named.has(claimOf.get(node)?.metadata.name ?? ""))
    .map((node) => registered(facts, node, claimOf.get(node), leaving.has(node)));
  return afterCommands(facts, withPreemptors(facts, [...existing, ...coming]));
}

/** kube-scheduler keeps room for a pod on the node where it has preempted others. */
function withPreemptors({ pendingPods }: Facts, nodes: PlanNode[]): PlanNode[] {
  const preemptors = pendingPods.filter(
    ({ status, metadata }) => status?.nominatedNodeName && !metadata.deletionTimestamp,
  );
  const byNode = Map.groupBy(preemptors, ({ status }) => status?.nominatedNodeName);
  return nodes.map((node) => {
    const coming = byNode.get(node.nodeName);
    return coming ? { ...node, pods: [...node.pods, ...coming] } : node;
  });
}

/** Nodes that a command is about to remove are closed, and their pods hold the room that it found for them. */
function afterCommands(facts: Facts, nodes: PlanNode[]): PlanNode[] {
  const commands = Object.values(facts.ledger.commands);
  const going = commandedClaims(facts);
  // Once a node is leaving, its pods are planned for like those of any other drain.
  const isGoing = ({ name, closed }: PlanNode) => going.has(name) && !closed;
  const promised = new Map<string, string[]>();
  for (const { state, destinations } of commands)
    for (const [name, uids] of state === "replacing" ? Object.entries(destinations) : [])
      cached(promised, name, () => []).push(...uids);
  return reserveRoom(
    nodes.map((node) => (isGoing(node) ? { ...node, closed: true } : node)),
    Object.fromEntries(promised),
    nodes.filter(isGoing).flatMap(({ pods }) => pods),
  );
}

/** The nodes as if these pods were already where their UIDs are promised. */
export function reserveRoom(nodes: PlanNode[], promised: Record<string, string[]>, pods: Pod[]): PlanNode[] {
  if (pods.length === 0) return nodes;
  const targetOf = new Map(Object.entries(promised).flatMap(([name, uids]) => uids.map((uid) => [uid, name] as const)));
  const moved = new Set(pods.filter((pod) => targetOf.has(uidOf(pod))));
  const arriving = Map.groupBy(moved, (pod) => targetOf.get(uidOf(pod)));
  return nodes.map((node) => {
    const staying = node.closed ? node.pods.filter((pod) => !moved.has(pod)) : node.pods;
    const added = arriving.get(node.name) ?? [];
    return added.length > 0 || staying.length < node.pods.length ? { ...node, pods: [...staying, ...added] } : node;
  });
}

const occupancy = (facts: Facts, name: string, node: Node | undefined) => ({
  nodeName: node?.metadata.name,
  pods: podsOn(facts, node),
  plannedPods: facts.ledger.nominations[name]?.pods ?? [],
});

function registered(facts: Facts, node: Node, claim: NodeClaim | undefined, isLeaving: boolean): PlanNode {
  const name = (claim ?? node).metadata.name;
  const isStarting = claim !== undefined && !isInitialized(claim) && !isKeptUninitialized(claim);
  const passing = isStarting ? [...(claim.spec.startupTaints ?? []), ...undeclaredTaints(facts, claim, node)] : [];
  // Joinery's own hold gives way to whichever pods are planned here.
  const isCordoned = node.spec.unschedulable === true && !isCordonedByUs(node);
  const taints = otherTaints(node).filter((taint) => isCordoned || !sameTaint(taint, TAINT.cordon));
  const allocatable = offeredBy(node, facts.devices);
  // A device plugin reports its resource some time after the node joins.
  if (isStarting)
    for (const [resource, amount] of Object.entries(parseResources(claim.status?.allocatable)))
      allocatable[resource] ||= amount;
  return {
    name,
    ...occupancy(facts, name, node),
    labels: node.metadata.labels ?? {},
    taints: isStarting
      ? taints.filter(
          (taint) => !isTransient(taint, claim.spec.taints) && !passing.some((each) => sameTaint(each, taint)),
        )
      : taints,
    allocatable,
    initialized: !isStarting,
    closed: isLeaving || isDeleting(node) || isCordoned || (!isStarting && !isNodeReady(node)),
  };
}
