// How VMs and agent pools are created, stopped, evicted and deleted over time.
import { endOperation, startOperation } from "./arm/operations.ts";
import type { Tags } from "./arm/tags.ts";
import { useQuota } from "./compute/quota.ts";
import { hasFreeUnit } from "./compute/reservation-groups.ts";
import { type Failure, Refusal } from "./refusal.ts";
import { emitHealthEvents, emitResourceEvent } from "./services/events.ts";
import { type Actor, type ControlOf, type CreateFault, type Instance, matches, type State, vmIdOf } from "./state.ts";
import type { AzureMachine, MachineChange } from "./types.ts";

/** How a create that has been accepted will turn out. */
export interface CreateOutcome {
  bootMs: number;
  joins: boolean;
  failure?: Failure;
  stillBoots?: boolean;
  leavesNic?: boolean;
  /** How long ago it was made. */
  ageMs?: number;
}

const TYPES = {
  vm: "Microsoft.Compute/virtualMachines",
  agentPool: "Microsoft.ContainerService/managedClusters/agentPools",
  aksMachine: "Microsoft.ContainerService/managedClusters/agentPools/machines",
};
const PREEMPTED = { code: "OperationPreempted", message: "The operation was preempted by a more recent one." };

const jittered = ({ timing, options }: State, ms: number) => ms * (1 + timing.spread * (2 * options.random() - 1));

function takeFault<Kind extends CreateFault["kind"]>(state: State, kind: Kind, machine: AzureMachine) {
  const fault = state.createFaults.find(
    (fault) =>
      fault.kind === kind &&
      fault.count > 0 &&
      matches(fault.size, machine.size.name) &&
      matches(fault.subscriptionID, machine.subscriptionID) &&
      machine.name.includes(fault.nameContains ?? ""),
  );
  if (fault) fault.count--;
  return fault as ControlOf<Kind> | undefined;
}

function lacksCapacity(state: State, machine: AzureMachine): boolean {
  const rule = state.capacity.findLast(
    (rule) =>
      matches(rule.size, machine.size.name) &&
      matches(rule.zone, machine.zone) &&
      matches(rule.subscriptionID, machine.subscriptionID) &&
      matches(rule.location, machine.location) &&
      (rule.spot ?? machine.spot) === machine.spot,
  );
  return rule?.available === false && !hasFreeUnit(state, machine);
}

function allocationFailure({ zone, spot, size }: AzureMachine): Failure {
  const message = `Allocation failed. There is not enough capacity for ${size.name} in this ${zone ? "zone" : "region"}.`;
  if (spot)
    return { code: zone ? "OverconstrainedZonalAllocationRequest" : "OverconstrainedAllocationRequest", message };
  return { code: zone ? "ZonalAllocationFailed" : "AllocationFailed", message };
}

/** Throws if a control refuses the create. */
export function createOutcomeOf(state: State, machine: AzureMachine): CreateOutcome {
  const refused = takeFault(state, "refuseCreate", machine);
  if (refused) {
    const { code = "SkuNotAvailable", message = `The request for ${machine.size.name} was refused with ${code}.` } =
      refused;
    const usual = /Authorization|Policy/.test(code) ? 403 : /^Invalid|^BadRequest/.test(code) ? 400 : 409;
    throw new Refusal(refused.status ?? usual, code, message);
  }
  const bootMs = jittered(state, state.timing.bootMs);
  if (lacksCapacity(state, machine)) return { bootMs, joins: true, failure: allocationFailure(machine) };
  const failed = takeFault(state, "failCreate", machine);
  if (!failed) return { bootMs, joins: !takeFault(state, "neverJoin", machine) };
  const { stillBoots, leavesNic, code = stillBoots ? "OSProvisioningTimedOut" : undefined } = failed;
  const failure = code ? { code, message: `Provisioning failed with ${code}.` } : allocationFailure(machine);
  return {
    bootMs,
    joins: true,
    stillBoots,
    leavesNic,
    failure: { ...failure, message: failed.message ?? failure.message },
  };
}

export function notify(
  state: State,
  change: MachineChange["change"],
  machine: AzureMachine,
  onNodeGone?: () => void,
): void {
  for (const listener of state.machineListeners) listener({ change, machine, ...(onNodeGone && { onNodeGone }) });
}

export function record(
  instance: Instance,
  change: Partial<Pick<Instance, "provisioning" | "power" | "failure">>,
): void {
  Object.assign(instance, change);
  const { machine, provisioning, power } = instance;
  instance.version++;
  if (machine.state !== "deleted") {
    if (provisioning === "Deleting") machine.state = "deleting";
    else if (power !== "starting") machine.state = power;
    else machine.state = provisioning === "Failed" ? "failed" : "creating";
  }
  instance.changed();
}

export function beginCreate(state: State, instance: Instance, outcome: CreateOutcome): void {
  const { machine, operation } = instance;
  const { failure } = outcome;
  machine.joins = outcome.joins;
  state.everMade.push(machine);
  useQuota(state, machine, 1);
  record(instance, {});

  state.agenda.after(failure ? outcome.bootMs / 3 : outcome.bootMs, () => {
    if (operation.status !== "InProgress") return;
    endOperation(state, operation, failure ? "Failed" : "Succeeded", failure);
    record(instance, { provisioning: failure ? "Failed" : "Succeeded", failure });
    const action = `${TYPES[machine.kind]}/write`;
    emitResourceEvent(state, machine.createdBy, machine.id, action, failure ? "Failure" : "Success");
  });
  if (failure && !outcome.stillBoots) return;
  state.agenda.after(outcome.bootMs, () => {
    if (machine.state !== "creating" && machine.state !== "failed") return;
    record(instance, { power: "running" });
    notify(state, "started", machine);
  });
}

export function retag(state: State, instance: Instance, tags: Tags, actor: Actor): void {
  const { machine } = instance;
  machine.tags = tags;
  record(instance, {});
  emitResourceEvent(state, actor, machine.id, `${TYPES[machine.kind]}/write`, "Success");
}

function powerOff(state: State, instance: Instance, power: "stopped" | "deallocated"): void {
  const wasRunning = instance.power === "running";
  record(instance, { power });
  if (wasRunning) notify(state, "stopped", instance.machine);
}

function destroy(state: State, { machine }: Instance, actor: Actor): void {
  if (machine.state === "deleted") return;
  useQuota(state, machine, -1);
  Object.assign(machine, { state: "deleted", deletedBy: actor, deletedAtMs: state.agenda.nowMs });
}

const isDeleting = ({ machine }: Instance) => machine.state === "deleting" || machine.state === "deleted";

/** A forced delete cuts the power at once. Otherwise the guest runs on while it shuts down. */
export function beginDelete(state: State, instance: Instance, actor: Actor, force: boolean): void {
  if (instance.provisioning === "Deleting") return;
  const { machine } = instance;
  if (instance.operation.status === "InProgress") {
    endOperation(state, instance.operation, "Canceled", PREEMPTED);
    emitResourceEvent(state, machine.createdBy, machine.id, `${TYPES[machine.kind]}/write`, "Cancel");
  }
  instance.operation = startOperation(state);
  machine.deletedBy ??= actor;
  record(instance, { provisioning: "Deleting" });
  const takesMs = jittered(state, state.timing.deleteMs);
  state.agenda.after(force ? 0 : takesMs / 2, () => powerOff(state, instance, "stopped"));
  state.agenda.after(takesMs, () => {
    destroy(state, instance, actor);
    instance.remove();
    endOperation(state, instance.operation, "Succeeded");
    // An AKS machine has no delete of its own, so only its VM's is heard of.
    if (machine.kind === "aksMachine")
      emitResourceEvent(state, "outside", vmIdOf(machine), `${TYPES.vm}/delete`, "Success");
    else emitResourceEvent(state, actor, machine.id, `${TYPES[machine.kind]}/delete`, "Success");
  });
}

export function deallocate(state: State, instance: Instance, actor: Actor): void {
  if (isDeleting(instance)) return;
  const { machine } = instance;
  if (machine.kind === "vm") emitResourceEvent(state, actor, machine.id, `${TYPES.vm}/deallocate/action`, "Success");
  emitHealthEvents(state, machine, "VirtualMachineDeallocationInitiated");
  powerOff(state, instance, "deallocated");
}

export function stopInside(state: State, instance: Instance): void {
  if (isDeleting(instance)) return;
  emitHealthEvents(state, instance.machine, "VirtualMachineStoppedInternally");
  powerOff(state, instance, "stopped");
}

/** The VM runs on, as Azure sees it. */
export function heal(state: State, instance: Instance): void {
  if (isDeleting(instance)) return;
  instance.machine.wasHealed = true;
  emitHealthEvents(state, instance.machine, "VirtualMachineMigrationInitiatedForRepair");
  notify(state, "stopped", instance.machine);
}

/** No ARM call is made, so only health events tell of it. An agent pool or an AKS machine outlives its VM. */
export function evict(state: State, instance: Instance, policy: string | undefined, noticeMs: number): void {
  const { machine } = instance;
  state.agenda.after(noticeMs, () => {
    if (isDeleting(instance)) return;
    if (instance.operation.status === "InProgress") {
      endOperation(state, instance.operation, "Failed", PREEMPTED);
      record(instance, { provisioning: "Failed", failure: PREEMPTED });
    }
    emitHealthEvents(state, machine, "VirtualMachinePreempted");
    powerOff(state, instance, "deallocated");
    if (policy !== "Delete") return;
    destroy(state, instance, "outside");
    if (machine.kind === "vm") instance.remove();
    else instance.changed();
  });
  if (noticeMs) notify(state, "evictionNotice", machine);
}
