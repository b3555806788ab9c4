import type { ConditionChange } from "../../api/core/conditions.ts";
import type { Labels, Node, Pod } from "../../api/core/kubernetes.ts";
import { isUnder } from "../../api/core/labels.ts";
import { AKS_DOMAIN, FINALIZER, LABEL, TAINT } from "../../api/names.ts";
import { allTaints, type NodeClaim } from "../../api/resources/node-claim.ts";
import { formatQuantity, formatResources, parseResources, type Resources } from "../../api/core/quantity.ts";
import { isReservedByAks } from "../../bootstrap/agent-pool.ts";
import { classOf, isInitialized, journalFields, nodesOf } from "../../model/claims.ts";
import { note, setStatus, warn, type Effect } from "../../model/effects.ts";
import type { Facts } from "../../model/facts.ts";
import { launchTemplateOf } from "../../model/kinds/kinds.ts";
import type { Attempt } from "../../model/ledger/ledger.ts";
import { runsWorkloads } from "../../model/nodes/new-nodes.ts";
import { findTaint, taintsWithout } from "../../model/nodes/nodes.ts";
import { isDeleting, uidOf } from "../../model/objects.ts";
import { tokenId } from "../../model/machines/ownership.ts";
import { withoutRegularPriority } from "../../scheduling/supply/coming-labels.ts";
import { learnCapacity } from "./learnt-capacity.ts";
import { cordonFor } from "./open-nodes.ts";
import { learnSpotTaint } from "./spot-taint.ts";

const duplicateNodes = ([node, second]: Node[]): string | undefined =>
  node &&
  second &&
  `Nodes ${node.metadata.name} and ${second.metadata.name} have the same provider ID; delete the stale one`;

/** What keeps a claim's Node from being registered, unless it serves pods all the same. */
export function obstacleToRegistration(facts: Facts, nodes: Node[]): string | undefined {
  if (nodes.some((node) => runsWorkloads(facts, node))) return undefined;
  return duplicateNodes(nodes) ?? facts.refusedNodes.get(nodes[0]?.metadata.name ?? "");
}

export function decideRegistration(facts: Facts, claim: NodeClaim, attempt: Attempt): Effect[] {
  const nodes = nodesOf(facts, claim);
  const [node] = nodes;
  if (!node) return [];
  const message = duplicateNodes(nodes);
  if (message) {
    return setStatus(
      claim,
      [{ type: "Registered", status: "False", reason: "MultipleNodesFound", message }],
      facts.nowMs,
    );
  }

  if (!isSynced(node)) return joinNode(facts, claim, node);

  const { capacity, allocatable, shortfall, learnt } = measure(claim, node);
  const consistency: ConditionChange = shortfall
    ? { type: "ConsistentStateFound", status: "False", reason: "ConsistencyCheckFailed", message: shortfall }
    : { type: "ConsistentStateFound", status: "True" };
  return [
    ...learnCapacity(facts, attempt, learnt, shortfall !== undefined),
    ...learnSpotTaint(facts, claim, attempt, node),
    ...(attempt.hasToken ? [{ kind: "revokeToken", id: tokenId(uidOf(claim), attempt.number) } as const] : []),
    ...setStatus(claim, [{ type: "Registered", status: "True" }, consistency], facts.nowMs, {
      nodeName: node.metadata.name,
      imageID: node.metadata.labels?.[LABEL.nodeImage] ?? claim.status?.imageID,
      capacity: formatResources(capacity),
      allocatable: formatResources(allocatable),
    }),
    ...(shortfall ? [warn(claim, "FailedConsistencyCheck", shortfall)] : []),
    note({
      action: "register",
      reason: "Registered",
      message: `Node ${node.metadata.name} joined`,
      ...journalFields(claim),
      node: node.metadata.name,
    }),
  ];
}

const isSynced = (node: Node) =>
  node.metadata.labels?.[LABEL.registered] === "true" && !findTaint(node, TAINT.unregistered);

function joinNode(facts: Facts, claim: NodeClaim, node: Node): Effect[] {
  const nodeClass = classOf(facts, claim);
  const lacksTaint =
    nodeClass && launchTemplateOf(nodeClass, facts.cluster).joinsTainted && !findTaint(node, TAINT.unregistered);
  const warning = `Node joined without the taint ${TAINT.unregistered.key}, so pods may land early`;
  return [
    ...syncNode(facts, claim, node, cordonFor(facts, node)),
    ...(lacksTaint ? [warn(claim, "UnregisteredTaintMissing", warning)] : []),
  ];
}

/** A kubelet makes its Node anew after a restore or AKS's upgrade, and the new one lacks all that the first was given. */
export function reopenNode(facts: Facts, claim: NodeClaim, node: Node): Effect[] {
  if (!isSynced(node)) {
    const imageID = node.metadata.labels?.[LABEL.nodeImage];
    return [...(imageID ? setStatus(claim, [], facts.nowMs, { imageID }) : []), ...syncNode(facts, claim, node)];
  }
  const labels = node.metadata.labels ?? {};
  const changes = {
    ...(isInitialized(claim) && !labels[LABEL.initialized] && { [LABEL.initialized]: "true" }),
    // Left by a drain that a restore has called off.
    ...(labels[LABEL.excludeFromLoadBalancers] === "karpenter" && { [LABEL.excludeFromLoadBalancers]: null }),
  };
  return Object.keys(changes).length > 0
    ? [{ kind: "patch", object: node, patch: { metadata: { labels: changes } } }]
    : [];
}

function syncNode(facts: Facts, claim: NodeClaim, node: Node, cordon?: Record<string, string>): Effect[] {
  const own = claim.metadata.labels ?? {};
  const labels = Object.entries(facts.cluster.aksID ? withoutRegularPriority(own) : own);
  const isReserved = ([key]: [string, string]) => facts.cluster.aksID !== undefined && isReservedByAks(key);
  const sync = syncPatch(claim, node, Object.fromEntries(labels.filter((label) => !isReserved(label))), cordon);
  const reserved = labels.filter(isReserved).filter(([key, value]) => node.metadata.labels?.[key] !== value);
  if (reserved.length === 0) return [sync];

  // A pod that needs a label which AKS withholds would get one useless node after another, so then this one waits.
  const planned = new Set<string | undefined>(facts.ledger.nominations[claim.metadata.name]?.pods);
  const pods = facts.pendingPods.filter(({ metadata }) => planned.has(metadata.uid));
  const optional = !reserved.some(([key]) => isUnder(key, AKS_DOMAIN) && pods.some((pod) => needsLabel(pod, key)));
  return [
    { kind: "patch", object: node, patch: { metadata: { labels: Object.fromEntries(reserved) } }, optional },
    sync,
  ];
}

function needsLabel({ spec }: Pod, key: string): boolean {
  const terms = spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms ?? [];
  const needs = ({ matchExpressions = [] }: (typeof terms)[number]) =>
    matchExpressions.some((each) => each.key === key && !["NotIn", "DoesNotExist"].includes(each.operator));
  return spec.nodeSelector?.[key] !== undefined || (terms.length > 0 && terms.every(needs));
}

function syncPatch(claim: NodeClaim, node: Node, labels: Labels, cordon?: Record<string, string>): Effect {
  const { apiVersion, kind, metadata } = claim;
  const kept = taintsWithout(node, TAINT.unregistered);
  // On a Node that has come back, a start-up taint would evict pods, and its agent may not lift it a second time.
  const taints = isInitialized(claim) ? (claim.spec.taints ?? []) : allTaints(claim);
  const wanted = node.metadata.labels?.[LABEL.doNotSyncTaints] === "true" ? [] : taints;
  const owners = (node.metadata.ownerReferences ?? []).filter((owner) => owner.kind !== kind);
  const { "kubectl.kubernetes.io/last-applied-configuration": applied, ...annotations } = metadata.annotations ?? {};
  return {
    kind: "patch",
    object: node,
    patch: {
      metadata: {
        labels: { ...labels, [LABEL.registered]: "true" },
        annotations: { ...annotations, ...cordon },
        finalizers: [
          ...new Set([...(node.metadata.finalizers ?? []), ...(isDeleting(node) ? [] : [FINALIZER.termination])]),
        ],
        ownerReferences: [
          ...owners,
          { apiVersion, kind, name: metadata.name, uid: metadata.uid, blockOwnerDeletion: true },
        ],
      },
      spec: {
        taints: [...kept, ...wanted.filter((taint) => !findTaint(node, taint))],
        ...(cordon && { unschedulable: true }),
      },
    },
  };
}

const ESTIMATED = ["memory", "ephemeral-storage"];
const CHECKED = ["cpu", "memory", "pods"];

/** Compares a Node with what was predicted. Memory and disk were estimates, but the kubelet's reservations must match. */
function measure(claim: NodeClaim, node: Node) {
  const [capacity, allocatable] = [parseResources(claim.status?.capacity), parseResources(claim.status?.allocatable)];
  const [real, realFree] = [parseResources(node.status?.capacity), parseResources(node.status?.allocatable)];
  const learnt: Resources = {};
  const shortfalls: string[] = [];

  for (const name of new Set([...ESTIMATED, ...CHECKED])) {
    const [predicted, predictedFree] = [capacity[name], allocatable[name]];
    const [actual, actualFree] = [real[name], realFree[name]];
    if (!predicted || !predictedFree || !actual || !actualFree) continue;
    const reserved = predicted - predictedFree;
    const isEstimate = ESTIMATED.includes(name);
    const expected = isEstimate ? actual - reserved : predictedFree;
    const isShort = CHECKED.includes(name) && (actualFree < expected * 0.99 || actual < predicted * 0.9);
    if (isShort)
      shortfalls.push(
        `${formatQuantity(name, actualFree)} ${name} where ${formatQuantity(name, Math.max(expected, predictedFree))} was expected`,
      );
    if (isEstimate) {
      capacity[name] = actual;
      allocatable[name] = CHECKED.includes(name) ? expected : actualFree;
    }
    // The capacity that would have predicted this Node. A figure far off is one faulty machine, and teaches nothing.
    const effective = Math.min(actual, actualFree + reserved);
    if ((isEstimate || isShort) && actual > predicted * 0.75) learnt[name] = effective;
  }
  const shortfall =
    shortfalls.length > 0
      ? `The Node offers ${shortfalls.join(", and ")}. Make its kubelet's settings agree with the class's.`
      : undefined;
  return { capacity, allocatable, shortfall, learnt };
}
