// Which pods need a Ready successor before they go, and which of those can have one. surge.ts gives it to them.
import type { Pod, PodDisruptionBudget } from "../../api/core/kubernetes.ts";
import { ANNOTATION, LABEL } from "../../api/names.ts";
import { claimsIn, leavingNodes, nodeOf } from "../../model/claims.ts";
import {
  deploymentKeyOf,
  deploymentOf,
  optsOutOfSurge,
  releasedAmong,
  rollsWithSurge,
  siblingsOf,
} from "../../model/workloads/deployments.ts";
import { perFacts, podsOn, type Facts } from "../../model/facts.ts";
import { fullName, isDeleting, uidOf } from "../../model/objects.ts";
import { budgetsOver, forbidsEviction, isProtected, isReleased } from "../../model/workloads/pods.ts";
import { matchesSelector, selectorKeys } from "../../scheduling/matching/selectors.ts";
import { hostPortsOf } from "../../scheduling/pods/host-ports.ts";
import { SECOND } from "../../util/time.ts";
import { mayReturn } from "./returning-pods.ts";
import { drainedByChoice, isServing, rollingPods, spareReplicas } from "./rolling-drain.ts";

/** By then the ReplicaSet has deleted a successor that was given up, and its node is seen to be unused. */
export const UNDO_MS = 5 * SECOND;

const servesBeside = (facts: Facts, pod: Pod, other: Pod): boolean =>
  uidOf(other) !== uidOf(pod) && !isReleased(other) && isServing(facts, other);

export const isLastServing = (facts: Facts, pod: Pod): boolean =>
  deploymentKeyOf(pod) !== undefined &&
  isServing(facts, pod) &&
  !siblingsOf(facts, pod).some((other) => servesBeside(facts, pod, other));

/** Whether the budget is just met, so that one more Ready pod would let one go. */
export const isJustMet = (budget: PodDisruptionBudget): boolean =>
  budget.status?.disruptionsAllowed === 0 &&
  (budget.status.currentHealthy ?? 0) >= (budget.status.desiredHealthy ?? Infinity) &&
  !forbidsEviction(budget);

/** Whether the pod's budget allows no eviction only because there is no spare replica, and not for an ailing one. */
export function lacksSpare(facts: Facts, pod: Pod): boolean {
  const [budget, second] = budgetsOver(pod, facts.surging?.budgets ?? []);
  if (!budget || second || !isJustMet(budget) || !deploymentKeyOf(pod) || !isServing(facts, pod)) return false;
  const { desiredHealthy = 0, expectedPods = 0 } = budget.status!;
  return desiredHealthy >= Math.min(expectedPods, deploymentOf(facts, pod)?.spec.replicas ?? Infinity);
}

function isShared(facts: Facts, pod: Pod, claimName: string): boolean {
  const claim = facts.surging?.volumeClaims.find((each) => fullName(each) === `${pod.metadata.namespace}/${claimName}`);
  return claim?.spec.accessModes?.some((mode) => mode.endsWith("Many")) ?? false;
}

function podObstacle(facts: Facts, pod: Pod): string | undefined {
  const { volumes = [], resourceClaims = [] } = pod.spec;
  const volume = volumes.find(
    ({ azureDisk, persistentVolumeClaim: claim }) => azureDisk ?? (claim && !isShared(facts, pod, claim.claimName)),
  );
  if (volume) return `its volume ${volume.name} attaches to one node at a time`;
  const [port] = hostPortsOf(pod.spec);
  if (port) return `it has host port ${port.port}`;
  const device = resourceClaims.find((claim) => claim.resourceClaimName);
  if (device) return `its device claim ${device.name} is not made for each pod`;
  if (mayReturn(pod)) return "it tolerates the taint that would keep its successor off its node";
  const [budget, second] = budgetsOver(pod, facts.surging?.budgets ?? []);
  if (budget && (second || forbidsEviction(budget))) return "its budgets forbid every eviction";
  if (selectorKeys(budget?.spec.selector).includes(LABEL.templateHash))
    return `its budget selects by ${LABEL.templateHash}`;
  const service = facts.surging?.services?.find(
    ({ metadata, spec }) =>
      metadata.namespace === pod.metadata.namespace &&
      matchesSelector({ matchLabels: spec.selector }, pod.metadata.labels),
  );
  if (service) return `its Service ${service.metadata.name} selects by ${LABEL.templateHash}`;
  return isProtected(pod, facts.nowMs) ? "it must not be disrupted" : undefined;
}

/** Why no successor may start beside the pod. A Deployment that has not been read gives no reason. */
export function surgeObstacle(facts: Facts, pod: Pod): string | undefined {
  const read = facts.surging?.deployments.get(deploymentKeyOf(pod) ?? "");
  if (read === "forbidden") return "Joinery may not list Deployments and Services until its chart is upgraded";
  if (read === "absent" || (read && isDeleting(read))) return "it has no Deployment";
  if (read?.spec.replicas === 0) return "its Deployment is scaled to zero";
  if (read && !rollsWithSurge(read.spec.strategy)) return "its Deployment's strategy allows no extra pod";
  const pool = facts.pools.get(facts.nodes.get(pod.spec.nodeName ?? "")?.metadata.labels?.[LABEL.nodePool] ?? "");
  const settings = [read?.spec.template, read, pool].map((each) => each?.metadata?.annotations);
  if (read && optsOutOfSurge(...settings)) return `the annotation ${ANNOTATION.surge} turns that off`;
  return podObstacle(facts, pod);
}

const maySurge = (facts: Facts, pod: Pod): boolean =>
  !facts.ledger.surges[uidOf(pod)]?.isWaived && !surgeObstacle(facts, pod);

const needsSurge = (facts: Facts, pod: Pod): boolean =>
  !isReleased(pod) && (isLastServing(facts, pod) || lacksSpare(facts, pod)) && maySurge(facts, pod);

/** The same, and known to be possible, so that a move may count on it. */
export const willSurge = (facts: Facts, pod: Pod): boolean => !!deploymentOf(facts, pod) && needsSurge(facts, pod);

/** Whether the pod, or another of its Deployment, is waiting for its successor. */
export const isSurging = (facts: Facts, pod: Pod): boolean => releasedAmong(siblingsOf(facts, pod)).length > 0;

/** Whether a move must stay short of its point of no return, so that it can still be called off for this pod's sake. */
export function holdsMove(facts: Facts, pod: Pod): boolean {
  if (!deploymentKeyOf(pod) || isDeleting(pod)) return false;
  if (isSurging(facts, pod)) return true;
  const { failure, atMs = 0, untilMs = 0 } = facts.ledger.surges[uidOf(pod)] ?? {};
  if (failure && facts.nowMs < untilMs) return facts.nowMs < atMs + UNDO_MS;
  return needsSurge(facts, pod) && spareReplicas(facts, pod) > 0;
}

/** Nodes that go for their health, as leaks, or at someone's word. Only a pod that its budget would hold there surges. */
export const drainedInHaste = perFacts((facts) => {
  const byChoice = new Set(drainedByChoice(facts));
  const claimed = claimsIn(facts, "terminating").flatMap((claim) => nodeOf(facts, claim) ?? []);
  return [...new Set([...claimed, ...leavingNodes(facts)])].filter((node) => !byChoice.has(node));
});

const drainedPods = perFacts((facts) => new Set(drainedByChoice(facts).flatMap((node) => podsOn(facts, node))));

/** Whether a drain must leave the pod to its surge. Of replicas that would all go at once, one stays. */
export function awaitsSuccessor(facts: Facts, pod: Pod): boolean {
  if (!deploymentKeyOf(pod) || !isServing(facts, pod)) return false;
  if (isReleased(pod)) return true;
  const [drained, rolling] = [drainedPods(facts), rollingPods(facts)];
  const goesFirst = (other: Pod) =>
    drained.has(other) &&
    !rolling.has(other) &&
    !isProtected(other, facts.nowMs) &&
    (rolling.has(pod) || uidOf(other) < uidOf(pod));
  const stays = (other: Pod) => servesBeside(facts, pod, other) && !goesFirst(other);
  return drained.has(pod) && !siblingsOf(facts, pod).some(stays) && maySurge(facts, pod);
}
