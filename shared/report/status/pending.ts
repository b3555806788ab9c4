import type { Pod } from "../../api/core/kubernetes.ts";
import { quoteOf } from "../../lifecycle/launch/launch-note.ts";
import { waitForRequest } from "../../lifecycle/requests/consumers.ts";
import { isInitialized } from "../../model/claims.ts";
import type { Note } from "../../model/effects.ts";
import type { Facts } from "../../model/facts.ts";
import { isDaemonPod, isMarkedUnschedulable, isStaticPod, podName } from "../../model/workloads/pods.ts";
import { priceWords } from "../../model/machines/quotes.ts";
import type { Plan, PlannedClaim } from "../../scheduling/types.ts";
import { compareText } from "../../util/text.ts";
import { parseTime } from "../../util/time.ts";
import { counted, offeringWords, sentence } from "../words.ts";
import type { PendingGroup, PendingState } from "./stored.ts";

interface Wait {
  state: PendingState;
  reason: string;
  /** The claim, or the Node, that it was planned onto. */
  target?: string;
}

const MOST_GROUPS = 50;
const MOST_NAMES = 10;
const WORST_FIRST: PendingState[] = [
  "unschedulable",
  "wouldLaunch",
  "waitingForNode",
  "waitingForScheduler",
  "ignored",
];

export const plannedWords = (claim: PlannedClaim): string =>
  `${offeringWords({ ...claim.offering, size: claim.instanceType.name })} at ${priceWords(quoteOf(claim))}`;

/** Why a pod that is not in the plan was left out of it. */
function unplanned(facts: Facts, pod: Pod): Wait {
  const ignored = (reason: string): Wait => ({ state: "ignored", reason });
  const gates = pod.spec.schedulingGates?.map(({ name }) => name) ?? [];
  const nominated = pod.status?.nominatedNodeName;
  if (pod.metadata.deletionTimestamp) return ignored("It is being deleted.");
  if (gates.length > 0) return ignored(`It is held by a scheduling gate (${gates.join(", ")}), so gets no node yet.`);
  if (isDaemonPod(pod) || isStaticPod(pod)) return ignored("It belongs on one given node, so no other would help it.");
  if (nominated) return ignored(`kube-scheduler is preempting other pods to make room for it on ${nominated}.`);
  const request = waitForRequest(facts, pod);
  if (request) return ignored(sentence(request.reason));
  if (isMarkedUnschedulable(pod)) return { state: "waitingForNode", reason: "Joinery has yet to plan for it." };
  const scheduler = pod.spec.schedulerName ?? "default-scheduler";
  return { state: "waitingForScheduler", reason: `Its scheduler, ${scheduler}, has not asked for a node for it yet.` };
}

/** Gives a function that says what a pending pod waits for, going by the plan and by earlier plans' nominations. */
export function waitsUnder(facts: Facts, plan: Plan | undefined): (pod: Pod) => Wait {
  const waits = new Map<string | undefined, Wait>();
  const set = (pods: Pod[], wait: Wait) => pods.forEach((pod) => waits.set(pod.metadata.uid, wait));
  const on = (target: string): Wait => {
    const claim = facts.claims.get(target);
    return claim && !isInitialized(claim)
      ? { state: "waitingForNode", reason: "A node is on its way.", target }
      : { state: "waitingForScheduler", reason: "A node has room, and kube-scheduler has yet to use it.", target };
  };

  for (const [target, { pods, untilMs }] of Object.entries(facts.ledger.nominations)) {
    if (untilMs > facts.nowMs) for (const uid of pods) waits.set(uid, on(target));
  }
  for (const { node, pods } of plan?.placements ?? []) set(pods, on(node));
  for (const { pod, reason } of plan?.unschedulable ?? [])
    set([pod], { state: "unschedulable", reason: sentence(reason) });
  for (const claim of plan?.claims ?? []) {
    const node = `${plannedWords(claim)}, in pool ${claim.pool.metadata.name}`;
    const isClaimed = (pod: Pod) => waits.get(pod.metadata.uid)?.state === "waitingForNode";
    if (facts.cluster.mode === "observe")
      set(claim.pods, { state: "wouldLaunch", reason: `Joinery would launch ${node}.` });
    else if (!claim.pods.every(isClaimed))
      set(claim.pods, { state: "waitingForNode", reason: `Next to be launched: ${node}.` });
  }
  return (pod) => waits.get(pod.metadata.uid) ?? unplanned(facts, pod);
}

export function pendingGroups(facts: Facts, plan: Plan | undefined): PendingGroup[] {
  const waitOf = waitsUnder(facts, plan);
  const waiting = facts.pendingPods.map((pod) => ({ pod, ...waitOf(pod) }));
  const groups = [...Map.groupBy(waiting, ({ reason }) => reason)].map(([reason, rows]) => {
    const created = rows.flatMap(({ pod }) => pod.metadata.creationTimestamp ?? []).sort();
    const names = rows.map(({ pod }) => podName(pod)).sort();
    const { state } = rows[0]!;
    return { state, reason, count: names.length, pods: names.slice(0, MOST_NAMES), sinceMs: parseTime(created[0]) };
  });
  const rank = ({ state }: PendingGroup) => WORST_FIRST.indexOf(state);
  return groups
    .sort((a, b) => rank(a) - rank(b) || b.count - a.count || compareText(a.reason, b.reason))
    .slice(0, MOST_GROUPS);
}

/** For the journal: pods that cannot be placed, once and not again while either they or their reason stay. */
export function newlyUnschedulable(before: PendingGroup[], after: PendingGroup[]): Note[] {
  const stuck = (groups: PendingGroup[]) => groups.filter(({ state }) => state === "unschedulable");
  const known = new Set(stuck(before).flatMap(({ reason, pods }) => [reason, ...pods]));
  return stuck(after)
    .filter(({ reason, pods }) => ![reason, ...pods].some((each) => known.has(each)))
    .map(({ reason, count, pods }) => ({
      action: "cannotPlace",
      reason: "Unschedulable",
      message: `No node for ${counted(count, "pod")}. ${reason}`,
      pods,
    }));
}
