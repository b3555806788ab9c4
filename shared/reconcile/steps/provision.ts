import type { Pod, PodDisruptionBudget } from "../../api/core/kubernetes.ts";
import { countFailures } from "../../lifecycle/breaker/count.ts";
import { probeAfterDaemonSetChange } from "../../lifecycle/breaker/probes.ts";
import { removeUnwanted, timeOutUninitialized } from "../../lifecycle/join/initialize.ts";
import { judgeTrials } from "../../lifecycle/join/trials.ts";
import { displacedPods } from "../../lifecycle/provision/displaced-pods.ts";
import { nominate, nominatedPods } from "../../lifecycle/provision/nominations.ts";
import { decideProvisioning } from "../../lifecycle/provision/provision.ts";
import { waitingPods } from "../../lifecycle/provision/waiting-pods.ts";
import type { Facts } from "../../model/facts.ts";
import { uidOf } from "../../model/objects.ts";
import { SECOND } from "../../util/time.ts";
import { apply } from "../apply/apply.ts";
import { applyOnFreshPods } from "../apply/on-fresh-pods.ts";
import { update, wakeBy, type Pass } from "../pass-state.ts";
import { confirmPending } from "../read/fresh-pods.ts";
import { readQuota } from "../read/quota.ts";
import { rotated } from "../turns.ts";
import { agreeOn } from "./commitments.ts";

/** New pods wait for the plan and its claims. A plan of this many already packs as well as a larger one. */
const MOST_DISPLACED = 2000;

/** Gives up on the new nodes that have failed, plans for the pods, and removes the stuck nodes that no pod wants. */
export async function provision(pass: Pass): Promise<void> {
  await applyOnFreshPods(pass, (facts) => [...judgeTrials(facts), ...timeOutUninitialized(facts)]);
  await apply(pass, [countFailures(pass.facts)]);
  await planForPods(pass);
  await applyOnFreshPods(pass, removeUnwanted);
}

/** Plans for the pods that are pending or about to be, and writes a claim for each new node. */
async function planForPods(pass: Pass): Promise<void> {
  const waiting = waitingPods(pass.facts);
  if (waiting.length === 0 && displacedPods(pass.facts, []).length === 0) {
    return void (await apply(pass, [nominate(pass.facts, [])]));
  }

  // Most passes see only pods whose nodes are on their way. Those need neither Azure nor a second look.
  const expected = nominatedPods(pass.facts);
  const unexpected = new Set(waiting.filter((pod) => !expected.has(uidOf(pod))));
  const prepare = (pods: Pod[]) => Promise.all([readQuota(pass), confirmPending(pass, pods)]);
  const [workloads] = await Promise.all([pass.workloads(), unexpected.size > 0 && prepare([...unexpected])]);
  await apply(pass, [probeAfterDaemonSetChange(pass.facts, workloads.daemonSets)]);
  const planId = pass.ports.randomText(8);
  const podsIn = (facts: Facts) => [...waitingPods(facts), ...nextDisplaced(pass, facts, workloads.budgets)];
  const decide = (facts: Facts) => decideProvisioning(facts, workloads, podsIn(facts), planId);

  let provisioning = decide(update(pass));
  const seconds = (pass.ports.nowMs() - pass.facts.nowMs) / 1000;
  pass.ports.telemetry.metric("karpenter_scheduler_scheduling_duration_seconds", seconds, {
    cluster: pass.cluster.name,
  });
  const isUnconfirmed = (pod: Pod) => unexpected.size === 0 || !(pod.spec.nodeName || unexpected.has(pod));
  if (provisioning.plan.claims.some(({ pods }) => pods.some(isUnconfirmed))) {
    await prepare(waiting.filter((pod) => !unexpected.has(pod)));
    provisioning = decide(update(pass));
  }
  // Pods do not wait for the fleet to agree.
  if (provisioning.plan.claims.length > 0) provisioning = await agreeOn(pass, provisioning, decide);
  pass.plan = provisioning.plan;
  await apply(pass, provisioning.decisions);
}

/** The pods of leaving nodes that have a place, and as many others as one pass plans for. Later passes take the rest. */
function nextDisplaced(pass: Pass, facts: Facts, budgets: PodDisruptionBudget[]): Pod[] {
  const pods = displacedPods(facts, budgets);
  const unplanned = pods.filter((pod) => !nominatedPods(facts).has(uidOf(pod)));
  const later = new Set(rotated(pass, unplanned, MOST_DISPLACED).slice(MOST_DISPLACED));
  if (later.size > 0) wakeBy(pass, facts.nowMs + SECOND);
  return pods.filter((pod) => !later.has(pod));
}
