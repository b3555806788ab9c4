import type { Pod } from "../../api/core/kubernetes.ts";
import { warn, type Effect } from "../../model/effects.ts";
import type { Facts } from "../../model/facts.ts";
import { isDeleting } from "../../model/objects.ts";
import { isMarkedUnschedulable, isWorkload } from "../../model/workloads/pods.ts";
import { avoidsPools } from "../../scheduling/pods/pod-rules.ts";
import type { Plan } from "../../scheduling/types.ts";
import { waitForRequest } from "../requests/consumers.ts";

/**
 * Pending pods that may need a node. kube-scheduler marks a big rollout's pods slowly, and small batches pack badly,
 * so once it has marked one, those still in its queue are planned for too.
 */
export function waitingPods(facts: Facts): Pod[] {
  const waiting = facts.pendingPods.filter(
    (pod) =>
      isWorkload(pod) &&
      !isDeleting(pod) &&
      !pod.status?.nominatedNodeName &&
      !pod.spec.schedulingGates?.length &&
      !waitForRequest(facts, pod),
  );
  const schedulers = new Set(waiting.filter(isMarkedUnschedulable).map((pod) => pod.spec.schedulerName));
  return waiting.filter(
    (pod) => isMarkedUnschedulable(pod) || (schedulers.has(pod.spec.schedulerName) && !pod.status?.conditions?.length),
  );
}

export const failedScheduling = (unschedulable: Plan["unschedulable"]): Effect[] =>
  unschedulable
    .filter(({ pod }) => isMarkedUnschedulable(pod) && !avoidsPools(pod))
    .map(({ pod, reason }) => warn(pod, "FailedScheduling", `Failed to schedule pod: ${reason}`));
