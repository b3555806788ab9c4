// Once faults stop: every pod runs, nothing is left over, and it goes quiet.
import { HOUR, MINUTE, SECOND } from "../../../sandbox/simulate/clock.ts";
import { hasFinished } from "../../../sandbox/simulate/kube/server.ts";
import { isTrue } from "../../../shared/api/core/conditions.ts";
import { LABEL, TAINT } from "../../../shared/api/names.ts";
import { parseResources } from "../../../shared/api/core/quantity.ts";
import { sameId } from "../../../shared/api/resource-id.ts";
import { podRequests } from "../../../shared/scheduling/pods/requests.ts";
import { sumOf } from "../../../shared/util/figures.ts";
import { Violation, type Stage } from "../stage.ts";
import { openRequests } from "./requests.ts";
import { isNeededForRoom, roomFor, sparePods } from "./room.ts";
import { isDaemon, isGoing, isOurs, poolNameOf } from "./witness.ts";

/** A size that Azure refused is avoided for an hour, and so is a pool that kept failing. */
const PATIENCE_MS = 3 * HOUR;
const OUR_TAINTS: string[] = [TAINT.disrupted.key, TAINT.unregistered.key, TAINT.nominated.key];

type Complaint = [rule: string, message: string];

/** The Nodes of agent pools that have drifted, and that their pool's budget of 0 keeps. */
function keptByBudget({ cluster }: Stage, isCause: (claim) => boolean = () => true): Set<string> {
  const isClosed = (claim) => cluster.api.get("NodePool", poolNameOf(claim))?.spec.disruption.budgets[0]?.nodes === "0";
  const claims = cluster.claims().filter((claim) => isTrue(claim, "Drifted") && isClosed(claim) && isCause(claim));
  const poolOf = (node) => node?.metadata.labels?.[LABEL.agentPool];
  const pools = claims.map((claim) => poolOf(cluster.api.get("Node", claim.status?.nodeName ?? ""))).filter(Boolean);
  return new Set(cluster.nodes().flatMap((node) => (pools.includes(poolOf(node)) ? node.metadata.name : [])));
}

function* leftovers(stage: Stage): Generator<Complaint> {
  const { world, cluster } = stage;
  const rule = "nothing left over";
  // A hand-back that is cut off leaves our tags on the NIC and disk of what is now another's machine.
  const others = world.azure.machines().flatMap((machine) => (isOurs(machine) ? [] : machine.id));
  for (const resource of world.azure.unownedResources())
    if (isOurs(resource) && !others.some((id) => sameId(id, resource.attachedTo))) yield [rule, resource.id];
  for (const { metadata } of cluster.list("Secret")) yield [rule, `token ${metadata.name}`];
  for (const kind of ["NodeClaim", "Node", "AzureNodeClass", "AKSNodeClass"] as const) {
    for (const { metadata } of cluster.list(kind))
      if (metadata.deletionTimestamp) yield [rule, `a finalizer on ${kind} ${metadata.name}`];
  }
  for (const { metadata, spec } of cluster.deployments.all()) {
    const pods = cluster.pods(metadata.name).filter((pod) => !hasFinished(pod));
    if (pods.length > spec.replicas || pods.some((pod) => pod.metadata.labels?.[LABEL.releasedFrom]))
      yield ["no extra pod", `${metadata.name} has a released pod, or more than its ${spec.replicas}`];
  }
  const running = new Set(world.azure.machines().map(({ name, state }) => state === "running" && name));
  for (const claim of cluster.claims()) {
    const nodeName = claim.status?.nodeName ?? "";
    if (!isTrue(claim, "Initialized") || !running.has(nodeName) || !cluster.api.get("Node", nodeName))
      yield [rule, `claim ${claim.metadata.name}, which has no working node`];
  }
  // AKS's cordon and surge node go only with their agent pool.
  const failed = cluster.events("UpgradeFailed").map(({ involvedObject }) => involvedObject.name);
  const leftByAks = keptByBudget(stage, (claim) => failed.includes(claim.metadata.name));
  for (const { metadata, spec } of cluster.nodes()) {
    const isLeft = leftByAks.has(metadata.name);
    if (spec.providerID?.startsWith("azure:") && !running.has(metadata.name) && !isLeft)
      yield [rule, `Node ${metadata.name}`];
    if (spec.taints?.some(({ key }) => OUR_TAINTS.includes(key))) yield [rule, `a taint on ${metadata.name}`];
    if (spec.unschedulable && !isLeft) yield [rule, `a cordon on ${metadata.name}`];
    if (metadata.labels?.[LABEL.excludeFromLoadBalancers]) yield [rule, `a drain's label on ${metadata.name}`];
  }
}

/** A pod whose shared claim is on a node that others have filled can run nowhere. It must have been told so. */
function isTiedToFullNode({ cluster }: Stage, pod): boolean {
  const claimOf = ({ spec }) => spec.resourceClaims?.[0]?.resourceClaimName;
  const holder =
    claimOf(pod) && cluster.list("Pod").find((each) => each.spec.nodeName && claimOf(each) === claimOf(pod));
  const node = holder && !pod.spec.nodeName && cluster.api.get("Node", holder.spec.nodeName);
  if (!node) return false;
  const pods = [pod, ...cluster.api.podsOn(node.metadata.name).filter((each) => !hasFinished(each))];
  const isFull = Object.entries(parseResources(node.status.allocatable)).some(
    ([name, amount]) => sumOf(pods, (each) => podRequests(each)[name] ?? 0) > amount,
  );
  const isTold = ({ involvedObject, message }) =>
    involvedObject.name === pod.metadata.name && message.includes("that node alone");
  return isFull && cluster.events("FailedScheduling").some(isTold);
}

function* unfinished(stage: Stage): Generator<Complaint> {
  const { cluster } = stage;
  if (sparePods(stage) > 0 && roomFor(stage) < sparePods(stage)) yield ["pools settle", "the buffer lacks room"];
  for (const { metadata } of openRequests(stage)) yield ["pods run", `request ${metadata.name} is still open`];
  const crowded = keptByBudget(stage);
  const nodeNameFor = ({ spec }) =>
    spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms[0].matchFields?.[0]
      .values[0];
  for (const pod of cluster.list("Pod")) {
    if (isDaemon(pod) && !pod.spec.nodeName && crowded.has(nodeNameFor(pod))) continue;
    if (!hasFinished(pod) && (pod.status?.phase !== "Running" || isGoing(pod)) && !isTiedToFullNode(stage, pod))
      yield ["pods run", `pod ${pod.metadata.name} does not`];
  }
  for (const { metadata, spec } of cluster.list("NodePool")) {
    const claims = cluster.claims().filter((claim) => poolNameOf(claim) === metadata.name);
    if (spec.replicas !== undefined && spec.replicas !== claims.length)
      yield ["pools settle", `pool ${metadata.name} has ${claims.length} of ${spec.replicas} replicas`];
    if (spec.disruption.budgets[0]?.nodes === "0") continue;
    for (const claim of claims) {
      const pods = cluster.api.podsOn(claim.status?.nodeName ?? "none");
      const isEmpty =
        pods.every((pod) => isDaemon(pod) || hasFinished(pod)) && !isNeededForRoom(stage, claim.status?.nodeName);
      if (isEmpty && spec.replicas === undefined && spec.disruption.consolidateAfter !== "Never")
        yield ["pools settle", `claim ${claim.metadata.name} is empty`];
      if (isTrue(claim, "Drifted")) yield ["pools settle", `claim ${claim.metadata.name} is drifted`];
    }
  }
}

/** The operator confirms orphans when asked to, and does nothing else. */
function answerWarning(stage: Stage): void {
  const { world, cluster } = stage;
  const askedAt = cluster.events("CollectionHeld").at(-1)?.metadata.creationTimestamp;
  if (!askedAt || Date.parse(askedAt) <= stage.orphansConfirmedAtMs) return;
  world.remark("* the operator confirms the orphans");
  stage.orphansConfirmedAtMs = world.nowMs;
  world.configure({ orphansConfirmedAt: new Date(world.nowMs).toISOString() });
}

export async function checkCalm(stage: Stage, quietMs: number): Promise<void> {
  const { world } = stage;
  const limitMs = world.nowMs + PATIENCE_MS;
  const startMs = world.nowMs;
  for (;;) {
    await world.runFor(MINUTE + SECOND);
    const [complaint] = [...leftovers(stage), ...unfinished(stage)];
    if (!complaint && world.nowMs >= Math.max(startMs, world.changedAtMs) + quietMs) return;
    if (world.nowMs > limitMs) throw new Violation(...(complaint ?? ["goes quiet", "it is still making changes"]));
    if (complaint) answerWarning(stage);
  }
}
