import * as z from "zod";
import { nameIn } from "../../../shared/api/resource-id.ts";
import { type Call, checkConditions, found, listed, noContent, ok, type Routes } from "../arm/call.ts";
import { endOperation, operationHeaders, startOperation } from "../arm/operations.ts";
import { groupId } from "../arm/path.ts";
import { checkTags, tagsSchema } from "../arm/tags.ts";
import { indexLater } from "../graph/lag.ts";
import {
  beginCreate,
  beginDelete,
  deallocate,
  evict,
  type CreateOutcome,
  createOutcomeOf,
  retag,
} from "../lifecycle.ts";
import { parseBody, Refusal } from "../refusal.ts";
import { nextAddress, nextGuid, type Part, type State, type Vm } from "../state.ts";
import type { AzureMachine, SizeShape } from "../types.ts";
import { newDisk, newNic, partId, removePart, savePart } from "./parts.ts";
import { IMAGE_SIZE_GB, isSpot, reservationGroupOf, type VmBody, vmSchema } from "./vm-body.ts";
import { checkNewVm, checkUnchanged } from "./vm-checks.ts";
import { graphRow, instanceView, showVm } from "./vm-document.ts";

const NIC_RESERVATION_MS = 180_000;

function attachParts(
  call: Call,
  { location, properties }: VmBody,
  machine: AzureMachine,
  outcome: CreateOutcome,
): Part[] {
  const { state } = call;
  const { networkInterfaces, networkInterfaceConfigurations = [] } = properties.networkProfile;
  const { osDisk } = properties.storageProfile;
  const suffix = nextGuid(state).slice(-8);
  const attach = (part: Part, deleteOption: string | undefined) => {
    const deleteWithVm = deleteOption === "Delete" && !(part.kind === "nic" && outcome.leavesNic);
    return savePart(state, Object.assign(part, { attachedTo: machine.id, deleteWithVm, reservedUntilMs: 0 }));
  };
  const nics = [
    ...networkInterfaces.map((nic) => attach(found(state.parts, nic.id), nic.properties?.deleteOption)),
    ...networkInterfaceConfigurations.map(({ name, tags, properties }) => {
      const id = partId(call, "nic", `${name}-${suffix}`);
      return attach(newNic(id, location, tags, properties, machine.privateIP), properties.deleteOption);
    }),
  ];
  if (osDisk.diffDiskSettings) return nics;
  const diskID = partId(call, "disk", osDisk.name ?? `${nameIn(machine.id)}_OsDisk_1_${suffix}`);
  return [...nics, attach(newDisk(state, diskID, location, machine.tags, machine.osDiskSizeGB), osDisk.deleteOption)];
}

function removeVm(state: State, vm: Vm): void {
  state.vms.delete(vm.machine.id.toLowerCase());
  indexLater(state, vm.machine.id, undefined);
  for (const part of vm.parts) {
    part.attachedTo = undefined;
    if (part.deleteWithVm) removePart(state, part);
    else savePart(state, part);
  }
}

function describe(call: Call, body: VmBody, size: SizeShape): AzureMachine {
  const { state, subscriptionID, resourceGroup = "" } = call;
  const { osProfile, storageProfile } = body.properties;
  const tail = `/providers/Microsoft.Compute/virtualMachines/${nameIn(call.id)}`;
  return {
    id: groupId(call) + tail,
    kind: "vm",
    name: osProfile.computerName.toLowerCase(),
    providerID: `azure://${groupId({ subscriptionID, resourceGroup: resourceGroup.toLowerCase() })}${tail}`,
    subscriptionID,
    resourceGroup,
    location: body.location,
    zone: body.zones?.[0],
    size,
    spot: isSpot(body),
    reservationGroupID: reservationGroupOf(body),
    osDiskSizeGB: storageProfile.osDisk.diskSizeGB ?? IMAGE_SIZE_GB,
    privateIP: nextAddress(state),
    tags: body.tags ?? {},
    customData: osProfile.customData && Buffer.from(osProfile.customData, "base64").toString(),
    joins: true,
    state: "creating",
    createdBy: call.actor,
    createdAtMs: state.agenda.nowMs,
  };
}

/** `outcome` overrides what the controls and the boot time would decide. */
export function createVm(call: Call, body: VmBody, outcome?: CreateOutcome): Vm {
  const { state } = call;
  const machine = describe(call, body, checkNewVm(call, body).shape);
  outcome ??= createOutcomeOf(state, machine);
  machine.createdAtMs -= outcome.ageMs ?? 0;
  const vm: Vm = {
    machine,
    body,
    vmId: nextGuid(state),
    parts: attachParts(call, body, machine, outcome),
    provisioning: "Creating",
    power: "starting",
    operation: startOperation(state),
    version: 0,
    changed: () => indexLater(state, machine.id, graphRow(state, vm)),
    remove: () => removeVm(state, vm),
  };
  state.vms.set(machine.id.toLowerCase(), vm);
  beginCreate(state, vm, outcome);
  return vm;
}

function checkNotDeleting({ provisioning, machine }: Vm): void {
  if (provisioning !== "Deleting") return;
  throw new Refusal(409, "OperationNotAllowed", `The VM '${nameIn(machine.id)}' is marked for deletion.`);
}

function put(call: Call) {
  const { state } = call;
  const existing = state.vms.get(call.id.toLowerCase());
  const body = parseBody(vmSchema, call.body);
  checkTags(body.tags);
  checkConditions(call, existing);
  if (existing) {
    checkNotDeleting(existing);
    checkUnchanged(existing.body, body);
    retag(state, existing, body.tags ?? {}, call.actor);
    const headers = operationHeaders(call, body.location, existing.operation);
    return { status: 200, headers, body: showVm(state, existing) };
  }
  try {
    const vm = createVm(call, body);
    return { status: 201, headers: operationHeaders(call, body.location, vm.operation), body: showVm(state, vm) };
  } catch (refusal) {
    for (const { id } of body.properties.networkProfile.networkInterfaces) {
      const nic = state.parts.get(id.toLowerCase());
      if (nic && !nic.attachedTo) nic.reservedUntilMs = state.agenda.nowMs + NIC_RESERVATION_MS;
    }
    throw refusal;
  }
}

const patchSchema = z.looseObject({ tags: tagsSchema, properties: z.looseObject({}).default({}) });

function patch(call: Call) {
  const vm = found(call.state.vms, call.id);
  const { tags = vm.machine.tags, properties, ...rest } = parseBody(patchSchema, call.body);
  checkTags(tags);
  checkConditions(call, vm);
  checkNotDeleting(vm);
  checkUnchanged(
    vm.body,
    parseBody(vmSchema, { ...vm.body, ...rest, properties: { ...vm.body.properties, ...properties } }),
  );
  retag(call.state, vm, tags, call.actor);
  return ok(showVm(call.state, vm));
}

function remove(call: Call) {
  const vm = call.state.vms.get(call.id.toLowerCase());
  if (!vm) return noContent();
  beginDelete(call.state, vm, call.actor, call.url.searchParams.get("forceDeletion") === "true");
  return { status: 202, headers: operationHeaders(call, vm.machine.location, vm.operation, true) };
}

/** The VM that an action or a view is of. */
const ownerOf = ({ state, id }: Call) => found(state.vms, id.slice(0, id.lastIndexOf("/")));

function simulateEviction(call: Call) {
  const vm = ownerOf(call);
  if (!vm.machine.spot) throw new Refusal(409, "OperationNotAllowed", "Only a spot VM can be evicted.");
  evict(call.state, vm, vm.body.properties.evictionPolicy, call.state.timing.deleteMs);
  return noContent();
}

function deallocateVm(call: Call) {
  const { state } = call;
  const vm = ownerOf(call);
  checkNotDeleting(vm);
  if (vm.body.properties.storageProfile.osDisk.diffDiskSettings) {
    throw new Refusal(409, "OperationNotAllowed", "A VM with an ephemeral OS disk cannot be deallocated.");
  }
  const operation = startOperation(state);
  state.agenda.after(state.timing.deleteMs, () => {
    deallocate(state, vm, call.actor);
    endOperation(state, operation, "Succeeded");
  });
  return { status: 202, headers: operationHeaders(call, vm.machine.location, operation, true) };
}

function show({ state, url, resourceGroup, names }: Call, vm: Vm) {
  const wanted = names.length
    ? /instanceView/i.test(url.searchParams.get("$expand") ?? "")
    : !resourceGroup && url.searchParams.get("statusOnly") === "true";
  return showVm(state, vm, wanted ? { instanceView: instanceView(vm) } : undefined);
}

export const vmRoutes: Routes = {
  "PUT Microsoft.Compute/virtualMachines/*": put,
  "PATCH Microsoft.Compute/virtualMachines/*": patch,
  "DELETE Microsoft.Compute/virtualMachines/*": remove,
  "POST Microsoft.Compute/virtualMachines/*/deallocate": deallocateVm,
  "GET Microsoft.Compute/virtualMachines": (call) => listed(call, call.state.vms, (vm) => show(call, vm)),
  "GET Microsoft.Compute/virtualMachines/*": (call) => ok(show(call, found(call.state.vms, call.id))),
  "GET Microsoft.Compute/virtualMachines/*/instanceView": (call) => ok(instanceView(ownerOf(call))),
  "POST Microsoft.Compute/virtualMachines/*/simulateEviction": simulateEviction,
};
