// An agent pool's Node joins open. If the app is late to cordon it, pods may take its daemons' room for good.
import type { Pod } from "../../api/core/kubernetes.ts";
import type { NodeClaim } from "../../api/resources/node-claim.ts";
import { parseResources } from "../../api/core/quantity.ts";
import { attemptOf, nodeOf } from "../../model/claims.ts";
import { perFacts, podsOn, type Facts } from "../../model/facts.ts";
import { kindOf } from "../../model/kinds/kinds.ts";
import { isDaemonPod, isMarkedUnschedulable, isWorkload, podName, totalRequests } from "../../model/workloads/pods.ts";
import { fitsIn } from "../../scheduling/pods/daemons.ts";
import { createdAtMs, MINUTE } from "../../util/time.ts";

export const CROWDED_OUT = "DaemonCrowdedOut";

/** A DaemonSet that comes later replaces no node. */
const JOINS_WITHIN_MS = 5 * MINUTE;
/** Time for the scheduler to preempt. */
const PATIENCE_MS = 2 * MINUTE;

const nodeNameFor = ({ spec }: Pod): string | undefined =>
  spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms[0]?.matchFields?.[0]
    ?.values?.[0];

/** By Node name. One with a negative priority is meant to give way. */
const waitingDaemons = perFacts(({ pendingPods, nowMs }) => {
  const isStuck = (pod: Pod) => isMarkedUnschedulable(pod) && createdAtMs(pod, nowMs) + PATIENCE_MS <= nowMs;
  const pods = pendingPods.filter((pod) => isDaemonPod(pod) && (pod.spec.priority ?? 0) >= 0 && isStuck(pod));
  return Map.groupBy(pods, nodeNameFor);
});

export function crowdingDriftOf(facts: Facts, claim: NodeClaim) {
  const waiting = waitingDaemons(facts).get(claim.status?.nodeName ?? "");
  const node = waiting && kindOf(attemptOf(facts, claim)?.machineId ?? "")?.getsTaintsLate && nodeOf(facts, claim);
  if (!node) return undefined;
  const [pods, allocatable] = [podsOn(facts, node), parseResources(node.status?.allocatable)];
  const fit = (some: Pod[]) => fitsIn(totalRequests(some), allocatable);
  const daemons = pods.filter((pod) => !isWorkload(pod));
  const daemon = waiting.find(
    (each) =>
      createdAtMs(each, Infinity) < createdAtMs(node, 0) + JOINS_WITHIN_MS &&
      !fit([each, ...pods]) &&
      // Otherwise the plan may have left it out on purpose, and would again.
      pods.filter(isWorkload).every((pod) => fit([each, ...daemons, pod])),
  );
  return (
    daemon && {
      reason: CROWDED_OUT,
      message: `Pods that landed before it was cordoned left ${podName(daemon)} no room`,
    }
  );
}
