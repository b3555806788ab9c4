import type { Node, Pod } from "../../api/core/kubernetes.ts";
import { preparedNodes } from "../../disruption/commands/progress.ts";
import { awaitsSuccessor, drainedInHaste, isLastServing } from "../../lifecycle/remove/lone-replicas.ts";
import { drainedByChoice } from "../../lifecycle/remove/rolling-drain.ts";
import { decideSurge, dueSurges, podOfSurge, tidySurges } from "../../lifecycle/remove/surge.ts";
import { deploymentKeyOf, deploymentOf, releasedPods } from "../../model/workloads/deployments.ts";
import type { Effect } from "../../model/effects.ts";
import { podsOn } from "../../model/facts.ts";
import { isDeleting, uidOf } from "../../model/objects.ts";
import { isReleased } from "../../model/workloads/pods.ts";
import { mapConcurrent } from "../../util/concurrent.ts";
import { SECOND } from "../../util/time.ts";
import { apply } from "../apply/apply.ts";
import { wakeBy, warnAndContinue, type Pass } from "../pass-state.ts";
import { readDeployments } from "../read/deployments.ts";
import { UNFINISHED } from "../read/list-pods.ts";
import { readQuota } from "../read/quota.ts";

const READ = "read/surges";
const RETRY_MS = 15 * SECOND;

/** Starts, finishes and undoes surges. While a read fails, the pods that may need one stay where they are. */
export async function surge(pass: Pass): Promise<void> {
  if (pass.tried.has(READ)) return;
  const decisions = await readAndDecide(pass).catch((error: unknown) => {
    pass.tried.set(READ, false);
    warnAndContinue(pass, "Could not read the Deployments whose pods are to move", error);
    wakeBy(pass, pass.ports.nowMs() + RETRY_MS);
    return [];
  });
  await apply(pass, decisions);
}

async function readAndDecide(pass: Pass): Promise<Effect[][]> {
  const chosen = [...preparedNodes(pass.facts), ...drainedByChoice(pass.facts)];
  const moving = [...chosen, ...drainedInHaste(pass.facts)];
  await readDeploymentsOn(pass, chosen, moving);
  const due = dueSurges(pass.facts, moving);
  const steps = await mapConcurrent(due, (pod) => nextStep(pass, pod));
  return [tidySurges(pass.facts, moving, due), ...steps];
}

async function readDeploymentsOn(pass: Pass, chosen: Node[], moving: Node[]): Promise<void> {
  const { facts, wake } = pass;
  const replicasOn = (nodes: Node[]) =>
    nodes.flatMap((node) => podsOn(facts, node)).filter((pod) => deploymentKeyOf(pod) && !isDeleting(pod));
  const replicas = replicasOn(moving);
  // A back-off ends early if its Deployment opts out, which the timer's pass is soon enough to see.
  const backedOff = Object.entries(wake.inline ? {} : facts.ledger.surges).flatMap(
    ([uid, each]) => (facts.nowMs < each.untilMs && podOfSurge(facts, uid, each)) || [],
  );
  const lone = replicasOn(chosen).filter((pod) => isLastServing(facts, pod) || awaitsSuccessor(facts, pod));
  const wanted = [...releasedPods(facts), ...lone, ...backedOff];
  if (wanted.length + replicas.length > 0) await readDeployments(pass, wanted, replicas);
}

/** One in a pass, on a direct read: the pod index may lag, and a pod must not go for a successor that has failed since. */
async function nextStep(pass: Pass, pod: Pod): Promise<Effect[]> {
  const key = `surge/${uidOf(pod)}`;
  if (pass.tried.has(key)) return [];
  pass.tried.set(key, true);
  const labels = Object.entries(deploymentOf(pass.facts, pod)?.spec.selector?.matchLabels ?? {});
  const { items } = await pass.kube.list("Pod", {
    namespace: pod.metadata.namespace,
    fieldSelector: UNFINISHED,
    ...(labels.length > 0 && { labelSelector: labels.map((label) => label.join("=")).join() }),
  });
  const siblings = items.filter((each) => deploymentKeyOf(each) === deploymentKeyOf(pod));
  if (pass.facts.nowMs >= (pass.facts.ledger.surges[uidOf(pod)]?.untilMs ?? Infinity)) await readQuota(pass);
  const fresh = siblings.find((each) => uidOf(each) === uidOf(pod));
  // A surge that has been undone may still show in the index, and is no reason for another.
  if (!fresh || (isReleased(pod) && !isReleased(fresh))) return [];
  return decideSurge(pass.facts, await pass.workloads(), fresh, siblings);
}
