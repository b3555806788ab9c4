// A removal is the recorded order to delete a machine. It is carried out here, with or without a claim.
import type { Node } from "../../api/core/kubernetes.ts";
import { FINALIZER, TAINT } from "../../api/names.ts";
import { nameIn } from "../../api/resource-id.ts";
import { forget, note, record, requeueAt, setFinalizer, type Effect } from "../../model/effects.ts";
import { podsOn, type Facts } from "../../model/facts.ts";
import { keyOf, type Removal } from "../../model/ledger/ledger.ts";
import type { ListedResource, Machine, WriteResult } from "../../model/machines/machines.ts";
import { findTaint } from "../../model/nodes/nodes.ts";
import { ownedBy } from "../../model/machines/ownership.ts";
import { durationMs, MINUTE } from "../../util/time.ts";
import { releaseForUpgrade } from "../upgrades.ts";
import { decideDrain, podsToDrain, staysClosed, taintDisrupted } from "./drain.ts";
import { evictReturned } from "./returning-pods.ts";
import { deadlineOf } from "./terminate.ts";
import { attachedVolumes, DETACH_WITHIN_MS, nextDetachCheckMs } from "./volumes.ts";

/** Resource Graph has, as a rule, dropped a deleted machine by then. */
const LISTING_LAG_MS = MINUTE;

/** A delete would break off AKS's upgrade, and perhaps the whole cluster's. One node's takes less than this. */
const UPGRADE_MS = 90 * MINUTE;

const NOT_OURS =
  "The machine does not carry this claim's tags, so Joinery will not delete it. Delete it yourself, or restore its tags.";

export const isMachineOf = (facts: Facts, { tags }: Machine, claim: string): boolean =>
  ownedBy(facts, tags)?.claim === claim;

/** The only way that a machine is deleted: on a recorded order, after a direct read shows our tags. */
export function decideRemoval(facts: Facts, key: string, removal: Removal): Effect[][] {
  const nodes = facts.nodesByMachine.get(key) ?? [];
  const read = facts.machines.get(key);
  const update = (changes: Partial<Removal>) => record("removals", key, { ...removal, ...changes });

  if (read?.state === "absent") {
    const gone = removal.goneAtMs === undefined ? [update({ goneAtMs: facts.nowMs, problem: undefined })] : [];
    return [gone, ...nodes.map((node) => deleteNodeAndPods(facts, node))];
  }
  const isOurs = read?.state === "found" && isMachineOf(facts, read.value, removal.claim);
  const isRunning = isOurs && mayRunPods(facts, read.value);
  if (!removal.drain && isRunning && nodes.some((node) => isBackAtWork(facts, node)))
    return [[update({ drain: true })]];
  const isAlive = read?.state !== "found" || read.value.state !== "stopped";
  const claim = facts.claims.get(removal.claim);
  const deadlineMs = claim?.metadata.uid === removal.claimUid ? deadlineOf(claim) : Infinity;
  const drains = removal.drain && isAlive ? nodes.map((node) => decideDrain(facts, node, deadlineMs)) : [];
  const draining = drains.filter((drain) => drain.state === "draining");
  if (draining.length > 0) return draining.flatMap(({ decisions }) => decisions);
  if (drains.length > 0) return [awaitVolumes(facts, key, removal, nodes, deadlineMs)];

  if (!read) return [];
  if (read.state === "unknown") return [[update({ problem: `The machine cannot be read: ${read.reason}` })]];
  const lastPods = isRunning && facts.nowMs < deadlineMs ? nodes.flatMap((node) => evictReturned(facts, node)) : [];
  return [deleteMachine(facts, removal, read.value, update, lastPods)];
}

function awaitVolumes(facts: Facts, key: string, removal: Removal, nodes: Node[], deadlineMs: number): Effect[] {
  const { nowMs } = facts;
  const { drainedAtMs = nowMs } = removal;
  const isLate = nowMs >= Math.min(deadlineMs, drainedAtMs + DETACH_WITHIN_MS);
  if (isLate || nodes.every((node) => attachedVolumes(facts, node)?.length === 0))
    return [record("removals", key, { ...removal, drain: false, drainedAtMs: undefined }), forget("reads", key)];
  return [
    record("removals", key, { ...removal, drainedAtMs }),
    requeueAt(nextDetachCheckMs(nowMs, nowMs - drainedAtMs)),
  ];
}

/** A machine that Azure reports as failed may have booted all the same, and keeps that state for as long as it works. */
export const mayRunPods = (facts: Facts, { id, state }: Machine): boolean =>
  state === "running" || (state !== "stopped" && state !== "deleting" && facts.nodesByMachine.has(keyOf(id)));

/** A delete can be held up for long enough that the cluster is restored, or a stopped machine is started again. */
const isBackAtWork = (facts: Facts, node: Node): boolean =>
  !(findTaint(node, TAINT.disrupted) || staysClosed(facts, node)) || podsToDrain(facts, node).length > 0;

function deleteMachine(
  facts: Facts,
  removal: Removal,
  machine: Machine,
  update: (changes: Partial<Removal>) => Effect,
  evictions: Effect[],
): Effect[] {
  if (!isMachineOf(facts, machine, removal.claim)) return [update({ problem: NOT_OURS })];
  if (machine.state === "deleting")
    return [update({ goneAtMs: undefined, problem: undefined, deleteSentAtMs: removal.deleteSentAtMs ?? facts.nowMs })];
  if (machine.isUpgrading && facts.nowMs < removal.sinceMs + UPGRADE_MS) {
    const nodes = facts.nodesByMachine.get(keyOf(machine.id)) ?? [];
    return [
      update({ problem: "It is deleted once AKS has finished upgrading it" }),
      ...releaseForUpgrade(facts, nodes),
    ];
  }
  const { reason, claim } = removal;
  return [
    ...(removal.goneAtMs === undefined ? [] : [update({ goneAtMs: undefined })]),
    ...evictions,
    { kind: "deleteResource", id: removal.machineId },
    note({ action: "deleteMachine", reason, message: `Deleted ${machine.size} ${nameIn(machine.id)}`, claim }),
  ];
}

/** A stalled pass can make a machine again under a name that was found gone. One that is still listed is read anew. */
export function reopenRemovals(facts: Facts, listed: ListedResource[]): Effect[] {
  return listed.flatMap(({ id }) => {
    const removal = facts.ledger.removals[keyOf(id)];
    const isOverdue = removal?.goneAtMs !== undefined && removal.goneAtMs + LISTING_LAG_MS <= facts.nowMs;
    return isOverdue ? record("removals", keyOf(id), { ...removal, goneAtMs: undefined }) : [];
  });
}

/** What Azure's answer to a delete means for the order. */
export function decideDeletion(facts: Facts, key: string, result: WriteResult): Effect[] {
  const removal = facts.ledger.removals[key];
  if (!removal) return [];
  const nextPollMs = facts.nowMs + durationMs(facts.cluster.pollInterval);
  const then = (changes: Partial<Removal>, atMs: number) => [
    record("removals", key, { ...removal, ...changes }),
    record("reads", key, atMs),
    requeueAt(atMs),
  ];
  if (result.state === "accepted") return then({ deleteSentAtMs: facts.nowMs, problem: undefined }, nextPollMs);
  if (result.state === "refused")
    return then(
      { problem: `Azure refused to delete it: ${result.error.code}: ${result.error.message}` },
      facts.nowMs + MINUTE,
    );
  return then({ problem: `It could not be deleted yet: ${result.reason}` }, result.retryAtMs ?? nextPollMs);
}

/** With the machine confirmed gone, no kubelet will end its pods, and their owners need not wait to replace them. */
export function deleteNodeAndPods(facts: Facts, node: Node): Effect[] {
  const pods = podsOn(facts, node);
  return [
    // The Node still looks Ready, so kube-scheduler would put their replacements straight back on it.
    ...(pods.length > 0 && !staysClosed(facts, node) ? taintDisrupted(node, facts.nowMs) : []),
    ...pods.map((pod): Effect => ({ kind: "delete", object: pod, gracePeriodSeconds: 0 })),
    ...setFinalizer(node, FINALIZER.termination, false),
    { kind: "delete", object: node },
  ];
}
