import { closeOverdue, decideAcceptance, isUntaken } from "../../lifecycle/requests/accept.ts";
import { decideBookedNodes } from "../../lifecycle/requests/booked-nodes.ts";
import { pendingConsumers, waitForRequest } from "../../lifecycle/requests/consumers.ts";
import { CLUSTER_AUTOSCALER, signsOf } from "../../lifecycle/rivals.ts";
import { requeueAt } from "../../model/effects.ts";
import { requestsIn } from "../../model/room/requests.ts";
import { apply } from "../apply/apply.ts";
import { applyOnFreshPods } from "../apply/on-fresh-pods.ts";
import { update, type Pass } from "../pass-state.ts";
import { tolerantly } from "../read/optional-kinds.ts";
import { readRequests } from "../read/requests.ts";

/** It comes before the plan for real pods, which must know the pods and the nodes that belong to a request. */
export async function takeRequests(pass: Pass): Promise<void> {
  await readRequests(pass);
  const all = () => requestsIn(pass.facts).map(({ request }) => request);
  // Nothing is bought for a request until its status shows that it is ours.
  if (all().some(isUntaken)) {
    const isLive = await isAutoscalerLive(pass);
    if (await apply(pass, decideAcceptance(pass.facts, all(), isLive))) await readRequests(pass);
  }
  const waits = pendingConsumers(pass.facts).flatMap((pod) => waitForRequest(pass.facts, pod) ?? []);
  await apply(pass, [...closeOverdue(pass.facts, all()), waits.map(({ untilMs }) => requeueAt(untilMs))]);
}

async function isAutoscalerLive(pass: Pass): Promise<boolean> {
  const get = () => pass.kube.get("Lease", CLUSTER_AUTOSCALER.lease, "kube-system");
  const lease = await tolerantly(pass, "the Cluster Autoscaler's Lease", get);
  const { pods, leases } = signsOf(CLUSTER_AUTOSCALER, pass.facts, lease.state === "found" ? [lease.value] : []);
  return lease.state === "unknown" || pods.length + leases.length > 0;
}

/** It follows `keepRoom`, which shows whether another request can use a node that one has let go. */
export async function tendBookedNodes(pass: Pass): Promise<void> {
  const tend = () => applyOnFreshPods(pass, () => decideBookedNodes(update(pass)));
  if (await tend()) await tend();
}
