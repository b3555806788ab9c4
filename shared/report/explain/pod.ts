import type { Pod } from "../../api/core/kubernetes.ts";
import { ourPools } from "../../model/claims.ts";
import type { Facts, Workloads } from "../../model/facts.ts";
import { isFinished, isReleased } from "../../model/workloads/pods.ts";
import { claimedGpus } from "../../scheduling/devices/pod-claims.ts";
import { plan } from "../../scheduling/plan.ts";
import { groupPods } from "../../scheduling/pods/groups.ts";
import { heaviestFirst } from "../../scheduling/reasons/reasons.ts";
import type { PlanInput, PlanPool } from "../../scheduling/types.ts";
import type { Finding, PoolOutcome } from "../answers.ts";
import { assumesPools, inputFor, planPending } from "../observe/what-if.ts";
import { nodeRows, requestedBy } from "../status/node-rows.ts";
import { plannedWords, waitsUnder } from "../status/pending.ts";
import { launchStage, poolProblem } from "../status/report.ts";
import { sentence } from "../words.ts";

/** What each pool would do for this pod alone, heaviest first. */
function poolOutcomes(facts: Facts, input: Omit<PlanInput, "pods">, pod: Pod): PoolOutcome[] {
  const nodes = input.nodes.map((node) => ({ ...node, closed: true }));
  const tryAlone = (usable: PlanPool) => {
    const { claims, unschedulable } = plan({ ...input, nodes, pools: [usable], pods: [pod], effort: "quick" });
    const reason = claims[0] ? `Could launch ${plannedWords(claims[0])}` : (unschedulable[0]?.reason ?? "");
    return { canLaunch: claims.length > 0, reason: sentence(reason) };
  };
  return (assumesPools(facts) ? input.pools.map(({ pool }) => pool) : ourPools(facts))
    .sort(heaviestFirst)
    .map((pool) => {
      const usable = input.pools.find((each) => each.pool === pool);
      if (usable) return { pool: pool.metadata.name, ...tryAlone(usable) };
      const problem =
        pool.spec.replicas === undefined
          ? (poolProblem(facts, pool) ?? "is waiting, since Azure holds up its subscription's launches")
          : "is static, and launches no node for a pod";
      return { pool: pool.metadata.name, canLaunch: false, reason: sentence(`It ${problem}`) };
    });
}

function explainPending(given: Facts, workloads: Workloads, pod: Pod): Finding {
  const others = given.pendingPods.filter(({ metadata }) => metadata.uid !== pod.metadata.uid);
  const facts = { ...given, pendingPods: [...others, pod] };
  const { state, reason, target } = waitsUnder(facts, planPending(facts, workloads))(pod);
  const scheduler = pod.status?.conditions?.find(({ type }) => type === "PodScheduled")?.message;

  if (target !== undefined) {
    const node = nodeRows(facts).find(({ claim, name }) => (claim ?? name) === target);
    const claim = state === "waitingForNode" ? facts.claims.get(target) : undefined;
    const summary = claim
      ? `It waits for NodeClaim ${target}. ${launchStage(facts, claim)}`
      : `Node ${node?.name ?? target} has room for it, so it needs no new one. kube-scheduler has yet to put it there.`;
    return { state, summary, scheduler, node };
  }
  if (state === "ignored" || state === "waitingForScheduler") return { state, summary: reason, scheduler };

  const input = inputFor(facts, workloads);
  // What is wrong with the pod itself, such as a missing volume, is the same for every pool.
  const { refused } = groupPods([pod], input);
  if (refused.length > 0 && input.pools.length > 0) return { state, summary: reason, scheduler };
  const pools = poolOutcomes(facts, input, pod);
  let summary = reason;
  if (state === "unschedulable" && pools.length === 0)
    summary = "No node has room for it, and there is no NodePool to launch one. Apply one.";
  else if (state === "unschedulable" && !pools.some(({ canLaunch }) => canLaunch))
    summary = "No node has room for it, and no pool can launch one that suits it.";
  return { state, summary, scheduler, pools };
}

/** `pod` has just been read, so it outranks the facts' copy. */
export function explainPod(facts: Facts, workloads: Workloads, pod: Pod): Finding {
  const requested = requestedBy([pod]);
  const requests = { ...requested, gpus: requested.gpus + claimedGpus(pod, facts.devices) };
  const { nodeName } = pod.spec;
  if (isFinished(pod))
    return { state: "finished", summary: `It has ${pod.status?.phase?.toLowerCase()}, and needs no node.` };
  if (!nodeName) return { ...explainPending(facts, workloads, pod), requests };

  const node = nodeRows(facts).find(({ name }) => name === nodeName);
  let summary = `It runs on ${nodeName}.`;
  if (!node) summary = `It is bound to ${nodeName}, which no longer exists. Kubernetes will delete it shortly.`;
  else if (pod.metadata.deletionTimestamp) summary = `It is being stopped on ${nodeName}.`;
  else if (isReleased(pod))
    summary = `It runs on ${nodeName}, which is to go. It is evicted once its successor is Ready.`;
  else if (pod.status?.phase !== "Running")
    summary = `It is bound to ${nodeName}, and has not started. kubectl describe pod says why.`;
  return { state: "bound", summary, requests, node };
}
