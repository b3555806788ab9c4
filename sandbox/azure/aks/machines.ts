// AKS's Machines API. Its paths overlap those of ordinary pools and of VMs, whose routes answer for the rest.
import * as z from "zod";
import { nameIn, sameId } from "../../../shared/api/resource-id.ts";
import { type Call, checkConditions, etagOf, noContent, ok, paged, type Routes } from "../arm/call.ts";
import { operationHeaders, startOperation } from "../arm/operations.ts";
import { instanceView } from "../compute/vm-document.ts";
import { vmRoutes } from "../compute/vms.ts";
import { indexLater } from "../graph/lag.ts";
import { beginCreate, beginDelete, createOutcomeOf, evict, retag } from "../lifecycle.ts";
import { invalid, parseBody, Refusal } from "../refusal.ts";
import { iso, vmIdOf, type AksMachine, type Document } from "../state.ts";
import { clusterOf } from "./clusters.ts";
import { asPool, checkName, type MachineBody, readBatch, readMachine } from "./machine-body.ts";
import {
  checkMachinesApi,
  checkNotBusy,
  isPreview,
  machinePoolOf,
  machinesIn,
  poolKey,
  putMachinePool,
  showFeature,
} from "./machine-pools.ts";
import { isSpotPool, softwareChoiceOf } from "./pool-body.ts";
import { checkNewPool } from "./pool-checks.ts";
import { describeNode, poolNamesOf, poolRoutes } from "./pools.ts";
import { softwareFor } from "./releases.ts";

const POOL = "Microsoft.ContainerService/managedClusters/*/agentPools/*";
const VM = "Microsoft.Compute/virtualMachines/*";

const idOf = (call: Call, name: string) => `${clusterOf(call).id}/agentPools/${call.names[1]}/machines/${name}`;
const find = (call: Call, name = call.names[2] ?? "") => call.state.aksMachines.get(idOf(call, name).toLowerCase());

function requirePool(call: Call) {
  const pool = machinePoolOf(call);
  if (pool) return pool;
  if (!poolNamesOf(call).includes(call.names[1] ?? "")) throw new Refusal(404, "NotFound", "Agent Pool not found");
  throw new Refusal(400, "OperationNotAllowed", "Only a pool of mode Machines takes this call.");
}

/** A machine names its VM only once that has started. A stable API version shows little else. */
function show(call: Call, each: AksMachine): Document {
  const { machine, body, provisioning, failure, power } = each;
  const name = nameIn(machine.id);
  const type = "Microsoft.ContainerService/managedClusters/agentPools/machines";
  const common = { id: machine.id.replace("/resourceGroups/", "/resourcegroups/"), name, type, zones: body.zones };
  const resourceId = power === "starting" ? undefined : vmIdOf(machine);
  if (!isPreview(call)) return { ...common, properties: { resourceId } };
  const isExpanded = call.url.searchParams.get("$expand") === "instanceView";
  const status = {
    creationTimestamp: iso(machine.createdAtMs),
    ...(machine.createdAtMs <= call.state.machinesDriftedUntilMs
      ? { driftAction: "Recreate", driftReason: "ClusterConfigurationChanged" }
      : { driftAction: "Synced" }),
    vmState: isExpanded ? (machine.state === "deleted" ? "Deleted" : "Running") : undefined,
    provisioningError: provisioning === "Failed" ? { code: "CreateVMFailed", details: [failure] } : undefined,
  };
  const kubernetes = {
    ...(body.properties.kubernetes as object),
    nodeName: machine.name,
    currentOrchestratorVersion: machine.software?.kubernetesVersion,
  };
  const properties = {
    ...body.properties,
    kubernetes,
    resourceId,
    status,
    nodeImageVersion: machine.software?.nodeImage,
    provisioningState: provisioning,
  };
  const priority = machine.spot ? "Spot" : undefined;
  return { ...common, properties: { ...properties, priority, tags: machine.tags, eTag: etagOf(each) } };
}

/** It bears its machine's tags. */
function showVm(each: AksMachine): Document {
  const { machine, provisioning } = each;
  const { name, location, tags, zone, size, spot } = machine;
  const view = instanceView(each);
  const properties = {
    provisioningState: provisioning,
    hardwareProfile: { vmSize: size.name },
    priority: spot ? "Spot" : undefined,
    instanceView: view,
    extended: { instanceView: { powerState: view.statuses[1] } },
  };
  const type = "Microsoft.Compute/virtualMachines";
  return { id: vmIdOf(machine), name, type, location, tags, zones: zone && [zone], properties };
}

function create(call: Call, name: string, body: MachineBody): AksMachine {
  const { state } = call;
  const cluster = clusterOf(call);
  const pool = call.names[1] ?? "";
  checkName(name);
  const properties = asPool(call, body);
  const size = checkNewPool(call, cluster.location, properties).shape;
  const vm = `aks-${pool}-${name}-${10_000_000 + ++state.serial}-vm`.toLowerCase();
  const machine = describeNode(call, properties, size, {
    id: idOf(call, name),
    kind: "aksMachine",
    name: vm,
    vm: `virtualMachines/${vm}`,
    software: softwareFor(state, cluster, size, {
      ...softwareChoiceOf(properties),
      isTrusted: Boolean(properties.enableVTPM || properties.enableSecureBoot),
      nodeImageVersion: body.properties.nodeImageVersion as string | undefined,
    }),
  });
  const outcome = createOutcomeOf(state, machine);
  const made: AksMachine = {
    machine,
    properties,
    body,
    provisioning: "Creating",
    power: "starting",
    operation: startOperation(state),
    version: 0,
    changed: () => indexLater(state, vmIdOf(machine), machine.state === "deleted" ? undefined : showVm(made)),
    remove() {
      state.aksMachines.delete(machine.id.toLowerCase());
      made.changed();
    },
  };
  state.aksMachines.set(machine.id.toLowerCase(), made);
  beginCreate(state, made, outcome);
  return made;
}

/** The answer lists the machines that failed. The others are being made. */
function createBatch(call: Call, body: MachineBody, header: string) {
  const entries = readBatch(header).slice(0, call.state.machinesApi.dropsFromBatches ? -1 : undefined);
  const details = entries.flatMap(({ machineName, zones, tags }) => {
    try {
      if (find(call, machineName)) throw invalid("machineName", "A batch cannot update a machine.");
      create(call, machineName, { zones, properties: { ...body.properties, tags } });
      return [];
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      return { code: error.code, message: error.message, target: machineName };
    }
  });
  if (details.length === 0) return ok({ id: call.id });
  if (details.every(({ code }) => code.startsWith("Internal"))) {
    throw new Refusal(500, "BatchMachineInternalServerError", JSON.stringify({ details }));
  }
  throw new Refusal(400, "BatchMachineClientError", "Some machines failed.", { details });
}

function put(call: Call) {
  checkMachinesApi(call);
  const { readyAtMs } = requirePool(call);
  const body = readMachine(call);
  const existing = find(call);
  checkConditions(call, existing);
  // Machines can be made and deleted while the cluster itself is busy.
  if (readyAtMs > call.state.agenda.nowMs) checkNotBusy(call, readyAtMs);
  if (call.headers.batchputmachine) return createBatch(call, body, call.headers.batchputmachine);
  if (!existing) {
    const made = create(call, call.names[2] ?? "", body);
    return {
      status: 201,
      headers: operationHeaders(call, made.machine.location, made.operation),
      body: show(call, made),
    };
  }
  const { machine, provisioning } = existing;
  const after = asPool(call, body);
  if (provisioning === "Deleting") throw new Refusal(409, "OperationNotAllowed", "The machine is being deleted.");
  if (
    !sameId(after.vmSize, machine.size.name) ||
    body.zones?.[0] !== machine.zone ||
    isSpotPool(after) !== machine.spot
  ) {
    throw new Refusal(400, "OperationNotAllowed", "A machine's size, zone and priority cannot be changed.");
  }
  retag(call.state, existing, after.tags ?? {}, call.actor);
  return ok(show(call, existing));
}

function get(call: Call) {
  const machine = find(call);
  if (!machine) throw new Refusal(404, "NotFound", "Machine not found");
  return ok(show(call, machine));
}

/** As in a recording of the real one, the last machines come with a link to an empty page. */
function list(call: Call) {
  const machines = machinesIn(call);
  const padding = Array<undefined>(machines.length > 0 ? 50 : 0).fill(undefined);
  const page = paged(call, [...machines, ...padding], 50, (each) => each && show(call, each)).body as {
    value: unknown[];
  };
  return ok({ ...page, value: page.value.filter(Boolean) });
}

function deleteMachines(call: Call) {
  requirePool(call);
  const { machineNames } = parseBody(z.object({ machineNames: z.array(z.string()).min(1) }), call.body);
  const machines = machineNames.flatMap((name) => find(call, name) ?? []);
  if (!machines[0]) throw invalid("machineNames", "Cannot find any valid machines to delete.");
  for (const each of machines) beginDelete(call.state, each, call.actor, false);
  return { status: 202, headers: operationHeaders(call, machines[0].machine.location, machines[0].operation, true) };
}

function putPool(call: Call) {
  const { properties } = (call.body ?? {}) as { properties?: { mode?: string } };
  const isForMachines = properties?.mode === "Machines" || machinePoolOf(call);
  return isForMachines ? putMachinePool(call, poolNamesOf(call)) : poolRoutes[`PUT ${POOL}`]!(call);
}

/** A pool takes its machines with it. */
function deletePool(call: Call) {
  if (!machinePoolOf(call)) return poolRoutes[`DELETE ${POOL}`]!(call);
  checkNotBusy(call);
  for (const each of machinesIn(call)) beginDelete(call.state, each, call.actor, false);
  call.state.machinePools.delete(poolKey(call));
  return noContent();
}

const behindVm = ({ state, id }: Call) =>
  /-vm$/i.test(id)
    ? [...state.aksMachines.values()].find(({ machine }) => machine.state !== "deleted" && sameId(vmIdOf(machine), id))
    : undefined;

function getVm(call: Call) {
  const each = behindVm(call);
  return each ? ok(showVm(each)) : vmRoutes[`GET ${VM}`]!(call);
}

/** Nothing stops a caller from deleting the VM behind AKS's back. Its machine stays. */
function deleteVm(call: Call) {
  const each = behindVm(call);
  if (!each) return vmRoutes[`DELETE ${VM}`]!(call);
  evict(call.state, each, "Delete", 0);
  return { status: 202, headers: {} };
}

function notAllowed(): never {
  throw new Refusal(405, "MethodNotAllowed", "A machine is changed with PUT, and deleted with deleteMachines.");
}

export const machineRoutes: Routes = {
  [`PUT ${POOL}`]: putPool,
  [`DELETE ${POOL}`]: deletePool,
  [`POST ${POOL}/deleteMachines`]: deleteMachines,
  [`GET ${POOL}/machines`]: (call) => (machinePoolOf(call) ? list(call) : poolRoutes[`GET ${POOL}/machines`]!(call)),
  [`GET ${POOL}/machines/*`]: get,
  [`PUT ${POOL}/machines/*`]: put,
  [`PATCH ${POOL}/machines/*`]: notAllowed,
  [`DELETE ${POOL}/machines/*`]: notAllowed,
  [`GET ${VM}`]: getVm,
  [`DELETE ${VM}`]: deleteVm,
  "GET Microsoft.ContainerService/features/*": showFeature,
};
