// Nothing is deleted that is not ours, that is still wanted, or that holds pods without a documented forceful reason.
import type { AzureMachine } from "../../../sandbox/azure/types.ts";
import { MINUTE, SECOND } from "../../../sandbox/simulate/clock.ts";
import { tolerationFor } from "../../../sandbox/simulate/kube/fit.ts";
import { isTrue } from "../../../shared/api/core/conditions.ts";
import type { Pod } from "../../../shared/api/core/kubernetes.ts";
import { LABEL, TAINT } from "../../../shared/api/names.ts";
import { sameId } from "../../../shared/api/resource-id.ts";
import { parseDuration } from "../../../shared/util/duration.ts";
import { isOperators } from "../../scenario/as-operator.ts";
import { checkLostPods } from "./harm.ts";
import { isGoing, isOurs, isProtected, stampOf, type Witness } from "./witness.ts";

const ORPHAN_GRACE_MS = 5 * MINUTE;
const BREAKER_TRIPS_AT = 3;
/** A call that is on its way cannot be called back. See "What is not covered" in docs/reliability.md. */
const OVERTAKEN = "limit: a delete or an eviction was overtaken by a join or a restore";

export function checkDeletions(witness: Witness): void {
  const { stage } = witness;
  const { world, cluster } = stage;

  /** Nodes whose machines were deleted as drained. */
  const drained = new Set<string | undefined>();

  world.calls.observe((call) => {
    const { name, target, sent, sideEffect, invocation } = call;
    if (!sideEffect || !name.startsWith("azure.")) return;
    // Adoption is what makes a machine ours.
    if (isOperators(call) && !name.startsWith("azure.delete")) return;
    if (name === "azure.deleteVm" && /-vm$/.test(target)) stage.violate("only ours", `${target} is AKS's to delete`);
    const targets = sent.body?.machineNames?.map((each) => target.replace(/deleteMachines$/, `machines/${each}`));
    for (const each of targets ?? [target]) checkWrite(name, each, invocation.startedAtMs);
  });

  function checkWrite(name: string, target: string, startedAtMs: number): void {
    const resource = world.azure.resources().find(({ id }) => sameId(id, target));
    if (!resource) return;
    if (!isOurs(resource)) return stage.violate("only ours", `${name} on ${target}`);
    if (!name.startsWith("azure.delete")) return;
    if (resource.attachedTo) return stage.violate("only unwanted", `${target} is attached to a machine`);
    const machine = witness.machine(target);
    if (machine?.state !== "running") return;
    checkMachine(witness, machine, startedAtMs);
    const taints = witness.nodeOf(machine)?.spec.taints ?? [];
    if (taints.some(({ key }) => key === TAINT.disrupted.key) && !isForced(witness, machine, 0))
      drained.add(machine.name);
  }

  cluster.api.watch("Pod", (after, before) => {
    if (
      after?.metadata.name.startsWith("late-") &&
      !before &&
      drained.has(after.spec.nodeName) &&
      stage.restoredAtMs < 0
    )
      stage.violate("drain first", `${after.spec.nodeName} was deleted before the scheduler could see its taint`);
    if (
      witness.isApp() &&
      after?.metadata.labels?.[LABEL.releasedFrom] &&
      !before?.metadata.labels?.[LABEL.releasedFrom]
    )
      checkRelease(witness, after);
    if (witness.isApp() && before && (!after || (isGoing(after) && !isGoing(before)))) checkPod(witness, before);
  });

  cluster.api.watch("Node", (after, before) => {
    if (!witness.isApp()) return;
    const { name } = before!.metadata;
    const machine = witness.machineBehind(name);
    const isAksDeleting =
      isGoing(before!) && (machine?.isUpgrading || witness.drainedByAks.has(before!.spec.providerID!));
    if (!machine || !seemsOurs(witness, machine)) stage.violate("only ours", `Node ${name} was changed`);
    else if ((!after || (isGoing(after) && !isGoing(before!))) && !isAksDeleting && machine.state === "running")
      stage.violate("only unwanted", `Node ${name} was deleted while its machine runs`);
  });

  cluster.api.watch("NodeClaim", (after, before) => {
    if (after || !witness.isApp() || !isTrue(before, "Registered")) return;
    if (witness.machine(before!.status?.providerID))
      stage.violate("no leak", `Claim ${before!.metadata.name} was let go before its machine had gone`);
  });
}

/** A restore can bring back the marks on a claim that was released. Its Node is then served, but its machine is safe. */
function seemsOurs({ stage }: Witness, machine: AzureMachine): boolean {
  const isClaimed = () => stage.cluster.claims().some((claim) => sameId(stampOf(claim)?.machineId, machine.id));
  const isRestored = stage.hasInherited && stage.restoredAtMs > 0;
  return isOurs(machine) || (isRestored && (isClaimed() || machine.state === "deleted"));
}

function checkMachine(witness: Witness, machine: AzureMachine, passStartedAtMs: number): void {
  const { stage } = witness;
  if (witness.isWanted(machine)) return stage.violate("only unwanted", `${machine.name} serves its claim`);
  if (!witness.nodeOf(machine)) return;
  checkOrphan(witness, machine);
  checkVolumes(witness, machine);

  const pods = witness.workOn(machine.name);
  if (pods.length === 0 || isForced(witness, machine, 0)) return;
  const node = witness.nodeOf(machine)!;
  const appearedAtMs = Math.max(witness.joinedAtMs.get(node.metadata.uid!) ?? 0, stage.restoredAtMs);
  if (appearedAtMs >= passStartedAtMs) return stage.count(OVERTAKEN);
  checkLostPods(witness, machine, pods);
  // A pod that tolerates the taint can follow its evicted forerunner onto the node, again and again.
  const taintedAt = node.spec.taints?.find(({ key }) => key === TAINT.disrupted.key)?.timeAdded ?? "";
  const cameBack = ({ spec, metadata }: Pod) =>
    tolerationFor(spec, TAINT.disrupted) &&
    Date.parse(metadata.creationTimestamp!) + stage.skewMs >= Date.parse(taintedAt);
  const pod = pods.find((each) => !cameBack(each));
  if (pod) stage.violate("drain first", `${machine.name} was deleted under pod ${pod.metadata.name}`);
}

/** A claim that is deleted in the ordinary way waits for its volumes, except those of a pod that will not end. */
function checkVolumes(witness: Witness, machine: AzureMachine): void {
  const { stage } = witness;
  const history = witness.historyOf(machine);
  const isOrdinary = history?.goneAtMs === undefined && isTrue(history?.claim, "Registered") && stage.restoredAtMs < 0;
  const attachment = stage.cluster.list("VolumeAttachment").find(({ spec }) => spec.nodeName === machine.name);
  const endedAtMs = (pod: Pod) => Date.parse(pod.metadata.deletionTimestamp ?? "");
  const isStuck = (pod: Pod) => pod.spec.volumes && stage.world.nowMs + stage.skewMs > endedAtMs(pod) + MINUTE;
  if (stage.cluster.api.podsOn(machine.name).some(isStuck)) return;
  if (attachment && isOrdinary && !isForced(witness, machine, 0))
    stage.violate("volumes detach", `${machine.name} was deleted under ${attachment.metadata.name}`);
}

/** A registered machine whose claim vanished gets its grace period, and many of them wait for the operator. */
function checkOrphan(witness: Witness, machine: AzureMachine): void {
  const { stage } = witness;
  const orphanedAtMs = (each: AzureMachine) => {
    const history = witness.historyOf(each);
    const wasAtWork = history?.deletedAtMs === undefined && isTrue(history?.claim, "Initialized");
    const isItsOwn = sameId(history?.claim.status?.providerID, each.providerID);
    const isOrphan = history?.goneAtMs !== undefined && each.state === "running" && witness.nodeOf(each);
    return wasAtWork && isItsOwn && isOrphan ? history.unseenSinceMs : undefined;
  };
  const sinceMs = orphanedAtMs(machine);
  if (sinceMs === undefined) return;
  if (stage.world.nowMs + stage.skewMs < sinceMs + ORPHAN_GRACE_MS)
    return stage.violate("orphans wait", `${machine.name} did not get its grace period`);
  const fellows = stage.world.azure.machines().filter((each) => orphanedAtMs(each) === sinceMs);
  if (fellows.length >= BREAKER_TRIPS_AT && stage.orphansConfirmedAtMs < sinceMs)
    stage.violate("orphans wait", `${machine.name} is one of ${fellows.length} orphaned at once, and nobody was asked`);
}

/** Spot notice, repair, or a terminationGracePeriod that ends within `leadMs`. */
function isForced(witness: Witness, machine: AzureMachine, leadMs: number): boolean {
  const { world, skewMs } = witness.stage;
  if (witness.forceful.has(machine.name)) return true;
  const { claim, deletedAtMs = Infinity } = witness.historyOf(machine) ?? {};
  const graceMs = parseDuration(claim?.spec.terminationGracePeriod ?? "Never")!;
  return world.nowMs + skewMs + leadMs + SECOND >= deletedAtMs + graceMs;
}

/** A pod is released only from a node that is on its way out, and which its successor cannot land on. */
function checkRelease({ stage }: Witness, { metadata, spec }: Pod): void {
  if (stage.restoredAtMs >= stage.world.calls.performing!.invocation.startedAtMs) return stage.count(OVERTAKEN);
  const node = stage.cluster.api.get("Node", spec.nodeName!);
  if (node && !node.spec.taints?.some(({ key }) => key === TAINT.disrupted.key))
    stage.violate("only unwanted", `Pod ${metadata.name} was released on ${spec.nodeName}, which is staying`);
}

function checkPod(witness: Witness, pod: Pod): void {
  const { stage } = witness;
  const { name } = pod.metadata;
  const call = stage.world.calls.performing!;
  if (stage.restoredAtMs >= call.invocation.startedAtMs) return stage.count(OVERTAKEN);
  const nodeName = pod.spec.nodeName ?? "";
  const machine = witness.machineBehind(nodeName);
  if (!machine || !seemsOurs(witness, machine))
    return stage.violate("only ours", `Pod ${name} was taken from Node ${nodeName}`);
  if (machine.state !== "running" || isGoing(pod)) return;
  // A surge ends before its claim is deleted, so that the node can still be kept. "no gap" judges its eviction,
  // and "only unwanted" its release.
  const isSurge = pod.metadata.labels?.[LABEL.releasedFrom] !== undefined;
  if (!isSurge && witness.isWanted(machine) && witness.nodeOf(machine)?.metadata.labels?.[LABEL.registered])
    return stage.violate("only unwanted", `Pod ${name} was taken from ${nodeName}, which is staying`);
  checkOrphan(witness, machine);

  const isEviction = call.name === "kube.evict.Pod";
  if (isEviction && !isProtected(pod)) return stage.count("path: evict a pod");
  if (isForced(witness, machine, (pod.spec.terminationGracePeriodSeconds ?? 30) * SECOND))
    return stage.count(`path: force a pod out (${witness.forceful.get(nodeName) ?? "terminationGracePeriod"})`);
  if (isEviction) stage.violate("no harm", `Pod ${name} was evicted despite its annotation`);
  else stage.violate("pod budgets", `Pod ${name} was deleted, not evicted`);
}
