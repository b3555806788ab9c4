// A surge releases a pod from its ReplicaSet, which then makes the successor, and evicts it once that one is Ready.
// The pod's own label says that it is released, so a surge is finished or undone even if the ledger is lost.
import type { Deployment, Node, Pod } from "../../api/core/kubernetes.ts";
import { ANNOTATION, TAINT } from "../../api/names.ts";
import { leavingNodes } from "../../model/claims.ts";
import { deploymentKeyOf, deploymentOf, releasedPods } from "../../model/workloads/deployments.ts";
import { forgetWhere, inform, note, record, requeueAt, warn, type Effect } from "../../model/effects.ts";
import { podsOn, type Facts, type Workloads } from "../../model/facts.ts";
import type { Surge } from "../../model/ledger/disruption.ts";
import { findTaint } from "../../model/nodes/nodes.ts";
import { isDeleting, uidOf } from "../../model/objects.ts";
import { releasePod, returnPod } from "../../model/workloads/pod-patches.ts";
import { budgetRefusal, budgetsOver, isPodReady, isReleased, podName, readySince } from "../../model/workloads/pods.ts";
import { plan } from "../../scheduling/plan.ts";
import { formatDuration } from "../../util/duration.ts";
import { HOUR, MINUTE, parseTime, SECOND } from "../../util/time.ts";
import { planContextFor, type PlanContext } from "../provision/plan-context.ts";
import { limitsWithout } from "../room/freed-limits.ts";
import { drainedInHaste, isSurging, lacksSpare, surgeObstacle, UNDO_MS, willSurge } from "./lone-replicas.ts";
import { repelsSuccessor, withOverlap } from "./overlap.ts";
import { awaitingTurn, haltedNodes, spareReplicas, timeToReadyMs } from "./rolling-drain.ts";

/** Kubernetes' own default. */
const PROGRESS_DEADLINE_S = 600;
const LONGEST_PATIENCE_MS = 2 * HOUR;
/** How long a release, or an eviction that is due at the deadline, may go on being refused. */
const WRITE_WITHIN_MS = MINUTE;
/** Each try may buy a machine, so they soon become rare. */
const BACKOFF = { firstMs: 10 * MINUTE, factor: 3, longestMs: 6 * HOUR };
const LEAST_POLL_MS = 2 * SECOND;

const isBackingOff = (facts: Facts, surge: Surge | undefined): boolean =>
  surge?.failure !== undefined && facts.nowMs < surge.untilMs;

/** The pods that are released, and for each other Deployment on these nodes, the one whose turn has come. */
export function dueSurges(facts: Facts, moving: Node[]): Pod[] {
  const hasty = new Set(drainedInHaste(facts));
  const due = moving
    // Until the taint is on, a successor could land beside its pod.
    .filter((node) => findTaint(node, TAINT.disrupted) && !haltedNodes(facts).has(node))
    .flatMap((node) => podsOn(facts, node).filter((pod) => !hasty.has(node) || lacksSpare(facts, pod)))
    .filter((pod) => willSurge(facts, pod) && !isSurging(facts, pod))
    .filter((pod) => spareReplicas(facts, pod) > 0 && !awaitingTurn(facts).has(pod))
    .filter((pod) => !isBackingOff(facts, facts.ledger.surges[uidOf(pod)]));
  const firsts = [...Map.groupBy(due, deploymentKeyOf).values()].map(([first]) => first!);
  const all = [...releasedPods(facts), ...firsts];
  // A pod whose surge has failed before goes alone, so that the others are not moved for a node that stays again.
  const retried = all.filter((pod) => facts.ledger.surges[uidOf(pod)]?.failures);
  const mustWait = (pod: Pod) =>
    !isReleased(pod) && !retried.includes(pod) && retried.some(({ spec }) => spec.nodeName === pod.spec.nodeName);
  return all.filter((pod) => !mustWait(pod));
}

/** Its pod, if that is still where it was. */
export const podOfSurge = (facts: Facts, uid: string, { node }: Surge): Pod | undefined =>
  facts.podsByNode.get(node)?.find((pod) => uidOf(pod) === uid && !isDeleting(pod));

/** A surge that has ended well is kept while its node's move goes on, which it gives more time. */
export function tidySurges(facts: Facts, moving: Node[], due: Pod[]): Effect[] {
  return forgetWhere(facts.ledger, "surges", (surge, uid) => {
    const pod = podOfSurge(facts, uid, surge);
    const isMoving = moving.some(({ metadata }) => metadata.name === surge.node);
    if (!pod) return !isMoving || surge.failure !== undefined;
    if (due.includes(pod)) return false;
    return !surge.failure || (!isMoving && (!!surge.isWaived || surgeObstacle(facts, pod) !== undefined));
  });
}

const isServing = (pod: Pod) => isPodReady(pod) && !isDeleting(pod) && !isReleased(pod);

function newSurge(facts: Facts, pod: Pod, { spec }: Deployment, ready: number): Surge {
  const { progressDeadlineSeconds = PROGRESS_DEADLINE_S } = spec;
  const patienceMs = Math.max(progressDeadlineSeconds * SECOND, 2 * timeToReadyMs([pod]));
  return {
    node: pod.spec.nodeName!,
    ready,
    atMs: facts.nowMs,
    untilMs: facts.nowMs + Math.min(LONGEST_PATIENCE_MS, patienceMs),
    failures: facts.ledger.surges[uidOf(pod)]?.failures ?? 0,
  };
}

const tell = (pod: Pod, reason: string, message: string): Effect[] => [
  (reason === "SurgeFailed" ? warn : inform)(pod, reason, message),
  note({
    action: "surge",
    reason,
    message: `Pod ${podName(pod)}: ${message}`,
    node: pod.spec.nodeName,
    pods: [podName(pod)],
  }),
];

/** `siblings` are all the pods of its Deployment, read directly, as is `pod`. */
export function decideSurge(facts: Facts, workloads: Workloads, pod: Pod, siblings: Pod[]): Effect[] {
  if (isDeleting(pod)) return [];
  const known = facts.ledger.surges[uidOf(pod)];
  const obstacle = surgeObstacle(facts, pod);
  if (isReleased(pod) && known?.failure) return callOff(facts, pod, known.failure);
  if (isReleased(pod) && obstacle) {
    // Its move counted on the surge to get past the budget, and must be called off too.
    const isGuarded = known && budgetsOver(pod, workloads.budgets).length > 0;
    return [...(isGuarded ? [backOff(facts, pod, known, obstacle)] : []), ...callOff(facts, pod, obstacle)];
  }
  const deployment = deploymentOf(facts, pod);
  if (!deployment || obstacle) return [];

  const ready = isReleased(pod) ? deployment.spec.replicas : siblings.filter(isServing).length;
  const surge = known && !known.failure ? known : newSurge(facts, pod, deployment, ready);
  const next = isReleased(pod) ? follow(facts, workloads, pod, siblings, surge) : start(facts, workloads, pod, surge);
  // Nothing reports a pod that turns Ready.
  const poll = requeueAt(facts.nowMs + Math.max(LEAST_POLL_MS, (facts.nowMs - surge.atMs) / 10));
  return [record("surges", uidOf(pod), surge), ...next, poll];
}

function start(facts: Facts, workloads: Workloads, pod: Pod, surge: Surge): Effect[] {
  if (facts.nowMs >= surge.atMs + WRITE_WITHIN_MS)
    return giveUp(facts, pod, surge, "the API server did not let it be released from its ReplicaSet");
  if (repelsSuccessor(pod) && !fitsBeside(facts, workloads, pod)) {
    const cause = "its anti-affinity or spread leaves a successor no place while it runs";
    return budgetRefusal(pod, workloads.budgets) ? giveUp(facts, pod, surge, cause) : waive(pod, surge, cause);
  }
  return [
    releasePod(pod),
    ...tell(pod, "SurgeStarted", "Its successor starts first. It is evicted once that is Ready"),
  ];
}

function fitsBeside(facts: Facts, workloads: Workloads, pod: Pod): boolean {
  const { input } = planContextFor(facts, workloads);
  const nodes = withOverlap(input.nodes, [pod]);
  return plan({ ...input, nodes, pods: [pod], effort: "quick" }).unschedulable.length === 0;
}

/** Whether only a quota or a cap keeps the successor from a node, and the old node's going would cure that. */
function needsItsPlace(facts: Facts, workloads: Workloads, successor: Pod, nodeName: string): boolean {
  const context = planContextFor(facts, workloads);
  const old = context.input.nodes.filter((node) => node.nodeName === nodeName).map(({ name }) => name);
  const fits = (input: PlanContext["input"]) =>
    plan({ ...input, pods: [successor], effort: "quick" }).unschedulable.length === 0;
  const nodes = context.input.nodes.filter(({ name }) => !old.includes(name));
  return !fits(context.input) && fits({ ...context.input, nodes, limits: limitsWithout(facts, context, old) });
}

function follow(facts: Facts, workloads: Workloads, pod: Pod, siblings: Pod[], surge: Surge): Effect[] {
  const { replicas, minReadySeconds = 0 } = deploymentOf(facts, pod)!.spec;
  const isAvailable = (each: Pod) =>
    minReadySeconds === 0 || (parseTime(readySince(each)) ?? Infinity) + minReadySeconds * SECOND <= facts.nowMs;
  const isReplaced = siblings.filter(isServing).filter(isAvailable).length >= Math.min(surge.ready, replicas);
  if (isReplaced && facts.nowMs < surge.untilMs + WRITE_WITHIN_MS)
    return [{ kind: "evict", pod }, ...tell(pod, "Evicted", "Evicted, as its successor is Ready")];

  const isLeaving = leavingNodes(facts).some(({ metadata }) => metadata.name === surge.node);
  const isInMove = Object.values(facts.ledger.commands).some(({ claims }) =>
    Object.keys(claims).some((name) => facts.claims.get(name)?.status?.nodeName === surge.node),
  );
  if (!isLeaving && !isInMove) return callOff(facts, pod, "its node is to stay");
  if (facts.nowMs < surge.untilMs) return [requeueAt(surge.untilMs)];

  const within = formatDuration(surge.untilMs - surge.atMs);
  const successor = siblings.find((each) => !isReleased(each) && !isDeleting(each) && !isPodReady(each));
  if (isReplaced) return giveUp(facts, pod, surge, `it could not be evicted in ${within}`);
  if (successor?.spec.nodeName) return giveUp(facts, pod, surge, `its successor was not Ready in ${within}`);
  const cause = successor ? `its successor found no node in ${within}` : `no successor was made in ${within}`;
  // A pod that holds what its successor lacks would wait for ever. With none made, that is its share of a ResourceQuota.
  const isInTheWay = isLeaving && (!successor || needsItsPlace(facts, workloads, successor, surge.node));
  // Its budget would refuse the eviction, so only another try can move it.
  return isInTheWay && !budgetRefusal(pod, workloads.budgets)
    ? [returnPod(pod), ...waive(pod, surge, cause)]
    : giveUp(facts, pod, surge, cause);
}

const callOff = (facts: Facts, pod: Pod, cause: string): Effect[] => [
  returnPod(pod),
  ...tell(pod, "SurgeCalledOff", `It is back in its ReplicaSet, as ${cause}`),
  requeueAt(facts.nowMs + UNDO_MS),
];

const waive = (pod: Pod, surge: Surge, failure: string): Effect[] => [
  record("surges", uidOf(pod), { ...surge, failure, untilMs: surge.atMs, isWaived: true }),
  ...tell(pod, "SurgeFailed", `It is evicted with no successor, if its budget allows, as ${failure}`),
];

const backoffMs = ({ failures }: Surge) => Math.min(BACKOFF.longestMs, BACKOFF.firstMs * BACKOFF.factor ** failures);

const backOff = ({ nowMs }: Facts, pod: Pod, surge: Surge, failure: string): Effect =>
  record("surges", uidOf(pod), {
    ...surge,
    failure,
    failures: surge.failures + 1,
    atMs: nowMs,
    untilMs: nowMs + backoffMs(surge),
  });

function giveUp(facts: Facts, pod: Pod, surge: Surge, cause: string): Effect[] {
  const message =
    `It keeps running, as ${cause}. The next try is in ${formatDuration(backoffMs(surge))}. ` +
    `To let it go with no successor, annotate its Deployment ${ANNOTATION.surge}=false`;
  return [
    backOff(facts, pod, surge, cause),
    requeueAt(facts.nowMs + UNDO_MS),
    ...tell(pod, "SurgeFailed", message),
    ...(isReleased(pod) ? [returnPod(pod)] : []),
  ];
}
