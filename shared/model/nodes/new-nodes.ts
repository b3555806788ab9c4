// Which pods a new node is for, and what keeps them from it.
import type { Node, Pod, Taint } from "../../api/core/kubernetes.ts";
import { ANNOTATION, TAINT } from "../../api/names.ts";
import type { NodeClaim } from "../../api/resources/node-claim.ts";
import { formatQuantity } from "../../api/core/quantity.ts";
import { isReservedByAks } from "../../bootstrap/agent-pool.ts";
import { offeredBy } from "../../scheduling/devices/extended-resource.ts";
import { blockingTaint, describeTaint } from "../../scheduling/matching/taints.ts";
import { podRequests } from "../../scheduling/pods/requests.ts";
import { BoundPods } from "../../scheduling/supply/bound-pods.ts";
import { perObject } from "../../util/memo.ts";
import { podsByUid, podsOn, type Facts } from "../facts.ts";
import { isBookingTaint } from "./held-nodes.ts";
import { isLeftByCordon, sameTaint } from "./nodes.ts";
import { isDeleting, uidOf } from "../objects.ts";
import { isMovable, podName } from "../workloads/pods.ts";
import { roomOn } from "../room/room.ts";

export interface Obstacle {
  reason: string;
  message: string;
}

const byUid = perObject((pods: Pod[]) => new Map(pods.map((pod) => [pod.metadata.uid, pod])));

/** The pending pods that are planned onto a claim. */
export const podsWaitingFor = (facts: Facts, claim: string): Pod[] =>
  (facts.ledger.nominations[claim]?.pods ?? [])
    .flatMap((uid) => byUid(facts.pendingPods).get(uid) ?? [])
    .filter((pod) => !isDeleting(pod));

/** Those, and the running pods that are to move there. Failing any, the virtual pods that it holds. */
function podsBoundFor(facts: Facts, claim: string): Pod[] {
  const { nominations, commands } = facts.ledger;
  const uids = new Set<string | undefined>([
    ...(nominations[claim]?.pods ?? []),
    ...Object.values(commands).flatMap(({ destinations }) => destinations[claim] ?? []),
  ]);
  const waiting = podsWaitingFor(facts, claim);
  if (uids.size === 0) return roomOn(facts, claim);
  if (waiting.length === uids.size) return waiting;
  const known = [...uids].flatMap((uid) => podsByUid(facts).get(uid) ?? []);
  return [...waiting, ...known.filter(({ spec }) => spec.nodeName)];
}

export const runsWorkloads = (facts: Facts, node: Node | undefined): boolean => podsOn(facts, node).some(isMovable);

/** As opposed to a static pool's claim, or one made by hand. */
export const isBoughtForPods = ({ metadata, spec }: NodeClaim): boolean =>
  metadata.annotations?.[ANNOTATION.plan] !== undefined && spec.resources?.requests !== undefined;

function taintsBeyond({ spec }: NodeClaim, node: Node | undefined): Taint[] {
  const declared = [...(spec.taints ?? []), TAINT.aksSpot, TAINT.disrupted];
  if (!node?.spec.taints) return [];
  return node.spec.taints.filter(
    (taint) =>
      !isBookingTaint(taint) && !isLeftByCordon(node, taint) && !declared.some((each) => sameTaint(each, taint)),
  );
}

/** The taints of a Node that has yet to take the pods that it was bought for, and that its plan knew nothing of. */
export const undeclaredTaints = (facts: Facts, claim: NodeClaim, node: Node): Taint[] =>
  isBoughtForPods(claim) && !runsWorkloads(facts, node) ? taintsBeyond(claim, node) : [];

export const UNDECLARED_TAINT = "UndeclaredTaint";

/** A node that works only because its pods tolerate an undeclared taint is no proof that others would. */
export const flawOf = (claim: NodeClaim, node: Node | undefined): string | undefined =>
  blockingTaint([], taintsBeyond(claim, node)) && UNDECLARED_TAINT;

/** By default for the pods that are planned onto the Node. While there are none, it is for any pod that may come. */
export function taintObstacle(facts: Facts, claim: NodeClaim, node: Node, given?: Pod[]): Obstacle | undefined {
  const taints = undeclaredTaints(facts, claim, node);
  if (taints.length === 0) return undefined;
  const pods = given ?? podsBoundFor(facts, claim.metadata.name);
  for (const pod of given || pods.length > 0 ? pods : [undefined]) {
    const taint = blockingTaint(pod?.spec.tolerations, taints);
    if (!taint) continue;
    const message =
      `The Node has the taint ${describeTaint(taint)}, which its pool does not declare${pod ? ` and pod ${podName(pod)} does not tolerate` : ""}. ` +
      `Add it to the pool's startupTaints if something lifts it, and to its taints if not`;
    return { reason: UNDECLARED_TAINT, message };
  }
  return undefined;
}

/** Set if not one of the pods fits into what the Node really has free. */
export function roomObstacle(facts: Facts, node: Node, pods: Pod[]): Obstacle | undefined {
  const allocatable = offeredBy(node, facts.devices);
  const used = BoundPods.of(podsOn(facts, node)).requests()?.all;
  const shortages = pods.map((pod) => {
    const free = (name: string) => Math.max(0, (allocatable[name] ?? 0) - (used?.[name] ?? 0));
    const [name, amount = 0] = Object.entries(podRequests(pod)).find(([each, wanted]) => wanted > free(each)) ?? [];
    return (
      name &&
      `The Node has ${formatQuantity(name, free(name))} ${name} free, and pod ${podName(pod)} asks for ${formatQuantity(name, amount)}`
    );
  });
  return shortages[0] && shortages.every(Boolean) ? { reason: "NodeTooSmall", message: shortages[0] } : undefined;
}

/** How else a Node differs from the one that was planned. */
export function otherObstacle(claim: NodeClaim, node: Node): Obstacle | undefined {
  if (node.spec.unschedulable) return { reason: "NodeCordoned", message: "Something has cordoned the Node" };
  const labels = Object.entries(claim.metadata.labels ?? {});
  // On AKS, a Node may go without the reserved labels that its claim has.
  const [key, value] =
    labels.find(([each, planned]) => node.metadata.labels?.[each] !== planned && !isReservedByAks(each)) ?? [];
  return key
    ? { reason: "LabelMissing", message: `The Node lacks the label ${key}=${value} that was planned` }
    : undefined;
}

/** Whether the claim's node is on trial, and has yet to take a pod. */
export function isUnproven(facts: Facts, claim: NodeClaim): boolean {
  const trial = facts.ledger.trials[uidOf(claim)];
  return trial !== undefined && !trial.served;
}
