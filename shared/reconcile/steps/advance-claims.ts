import { LABEL } from "../../api/names.ts";
import type { Read } from "../../api/read.ts";
import { machineIdOf } from "../../api/resource-id.ts";
import { decideClaims } from "../../lifecycle/advance-claims.ts";
import { machinesOfInterest } from "../../lifecycle/machine-reads.ts";
import { podsToDrain } from "../../lifecycle/remove/drain.ts";
import { mayReturn, showAsFull } from "../../lifecycle/remove/returning-pods.ts";
import { noteMoves } from "../../lifecycle/wiped-disks.ts";
import { leavingNodes } from "../../model/claims.ts";
import { forget, record, requeueAt, type Effect } from "../../model/effects.ts";
import { kindOf, mayReach } from "../../model/kinds/kinds.ts";
import type { Machine } from "../../model/machines/machines.ts";
import { mapConcurrent } from "../../util/concurrent.ts";
import { durationMs, SECOND } from "../../util/time.ts";
import { apply } from "../apply/apply.ts";
import { applyInTurn } from "../apply/in-turn.ts";
import { update, wakeBy, warnAndContinue, warning, type Pass } from "../pass-state.ts";
import { refreshPods } from "../read/fresh-pods.ts";
import { movedHint, removeHint } from "../store/hints.ts";
import { rotated, startTurn } from "../turns.ts";
import { surge } from "./surge.ts";

const READ_EMPTIED = "read/emptiedNodes";
const MOST_ROUNDS = 12;
/** In one round. */
const MOST_EMPTIED = 128;

/** Takes every claim and removal as far as it can go without waiting. */
export async function advanceClaims(pass: Pass): Promise<void> {
  await surge(pass);
  const isOver = startTurn(pass);
  for (let round = 0; round < MOST_ROUNDS; round++) {
    const nextReads = await readMachines(pass);
    await noteHostChanges(pass);
    await readLostNodes(pass);
    await readEmptiedNodes(pass);
    await keepOutReplacements(pass);
    const decisions = decideClaims(update(pass));
    // The times of the next reads go first, so that a decision can ask for an earlier one.
    const hasChanged = await applyInTurn(pass, [nextReads, ...decisions]);
    const evicted = decisions.flat().flatMap((effect) => (effect.kind === "evict" ? [effect.pod.metadata.uid] : []));
    if (evicted.length > 0) update(pass, { evictedPods: new Set([...(pass.facts.evictedPods ?? []), ...evicted]) });
    if (!hasChanged || isOver()) return;
  }
  wakeBy(pass, pass.ports.nowMs() + SECOND);
}

/** Apart from the evictions, which must come after it, and go ahead even if it is refused. */
async function keepOutReplacements(pass: Pass): Promise<void> {
  const { facts } = pass;
  const nodes = leavingNodes(facts).filter((node) => podsToDrain(facts, node).some(mayReturn));
  if (nodes.length === 0) return;
  const budgets = await pass.workloads().then(
    (workloads) => workloads.budgets,
    () => [],
  );
  await apply(
    pass,
    nodes.map((node) => showAsFull(node, podsToDrain(facts, node), budgets, facts.nowMs)),
  );
}

/** The hint goes before the read, so one that comes later is never taken as answered. */
export async function takeHint(pass: Pass, key: string): Promise<void> {
  if (!pass.hints.delete(key)) return;
  await removeHint(pass.ports.blobs, pass.cluster.name, key).catch(warning(pass, "Could not remove a hint"));
}

/** Of the machines that Azure has moved to another host, which wipes their local disks. */
async function noteHostChanges(pass: Pass): Promise<void> {
  const keys = [...pass.facts.machines.keys()].filter((key) => pass.hints.has(movedHint(key)));
  if (keys.length === 0) return;
  await apply(pass, noteMoves(pass.facts, keys));
  await mapConcurrent(keys, (key) => takeHint(pass, movedHint(key)));
}

/** Reads the machines that are due, each once in a pass, and gives the records of when each may next be read. */
async function readMachines(pass: Pass): Promise<Effect[]> {
  const { cluster, facts } = pass;
  const pollMs = durationMs(cluster.pollInterval);
  const waits: Effect[] = [];
  const due = [...machinesOfInterest(facts)].filter(([key, { interest }]) => {
    if (facts.machines.has(key)) return false;
    if (pass.hints.has(key) || interest === "now") return true;
    const nextMs = facts.ledger.reads[key] ?? 0;
    if (interest === "polled" && nextMs > facts.nowMs) waits.push(requeueAt(nextMs));
    return interest === "polled" && nextMs <= facts.nowMs;
  });
  if (due.length === 0) return waits;
  // When reads are scarce, a machine that is being deleted can wait: it is the others that go on billing.
  const isGoing = (key: string) => Number(facts.ledger.removals[key]?.deleteSentAtMs !== undefined);
  const dueAtMs = (key: string) => facts.ledger.reads[key] ?? 0;
  due.sort(([a], [b]) => isGoing(a) - isGoing(b) || dueAtMs(a) - dueAtMs(b));

  const isOver = startTurn(pass);
  const answers = await mapConcurrent(due, async ([key, { id }]): Promise<[string, Read<Machine>] | undefined> => {
    if (isOver()) return undefined;
    await takeHint(pass, key);
    if (mayReach(cluster, id)) return [key, await readMachine(pass, id)];
    return [key, { state: "unknown", reason: `${id} lies outside the scopes that the registry gives this cluster` }];
  });
  const reads = answers.filter((answer) => answer !== undefined);
  const { nowMs } = update(pass, { machines: new Map([...pass.facts.machines, ...reads]) });
  const nextReads = reads.flatMap(([key, read]) => {
    if (read.state === "absent") return [forget("reads", key)];
    const nextMs = (read.state === "unknown" && read.retryAtMs) || nowMs + pollMs;
    return [record("reads", key, nextMs), ...(read.state === "unknown" ? [requeueAt(nextMs)] : [])];
  });
  return [...waits, ...nextReads];
}

/** AKS does not say that a machine's VM is stopped, so the VM is asked, where it lies in the cluster's scopes. */
async function readMachine({ ports: { cloud }, cluster }: Pass, id: string): Promise<Read<Machine>> {
  const read = await cloud.machine(id);
  if (read.state !== "found" || read.value.state !== "running" || !kindOf(id)?.isProvedByNode) return read;
  const vmId = machineIdOf(read.value.providerID);
  const vm = vmId && mayReach(cluster, vmId) ? await cloud.machine(vmId) : undefined;
  const isDown = vm?.state === "absent" || (vm?.state === "found" && vm.value.state === "stopped");
  return isDown ? { ...read, value: { ...read.value, state: "stopped" } } : read;
}

/** A pod that the index misses would outlive its Node, and go unreplaced for a minute. A drained Node has none. */
async function readLostNodes(pass: Pass): Promise<void> {
  const { machines, nodesByMachine } = pass.facts;
  const names = [...machines]
    .flatMap(([key, { state }]) => (state === "absent" && nodesByMachine.get(key)) || [])
    .filter((node) => !node.metadata.labels?.[LABEL.excludeFromLoadBalancers])
    .map((node) => node.metadata.name);
  await refreshPods(pass, names).catch(warning(pass, "Could not read a lost node's pods"));
}

/** A leaving node that looks empty is read directly, and so are the volumes, before its machine may go. */
async function readEmptiedNodes(pass: Pass): Promise<void> {
  const { facts, kube } = pass;
  const drained = new Set(
    Object.entries(facts.ledger.removals).flatMap(([key, { drain }]) =>
      drain ? [] : (facts.nodesByMachine.get(key) ?? []),
    ),
  );
  const names = leavingNodes(facts)
    .filter((node) => !drained.has(node) && podsToDrain(facts, node).length === 0)
    .map((node) => node.metadata.name);
  if (names.length === 0 || pass.tried.has(READ_EMPTIED)) return;
  const unread = names.filter((name) => !facts.freshNodes.has(name));
  if (unread.length > MOST_EMPTIED) wakeBy(pass, facts.nowMs + SECOND);
  try {
    await refreshPods(pass, rotated(pass, unread, MOST_EMPTIED).slice(0, MOST_EMPTIED));
    if (pass.facts.volumes) return;
    const { items: attachments } = await kube.list("VolumeAttachment");
    const claims = attachments.length > 0 ? (await kube.list("PersistentVolumeClaim")).items : [];
    update(pass, { volumes: { attachments, claims } });
  } catch (error) {
    pass.tried.set(READ_EMPTIED, false);
    warnAndContinue(pass, "Could not read what is left on the nodes that are being drained", error);
  }
}
