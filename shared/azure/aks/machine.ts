// Reads, lists and tags AKS machines. The SDK's stable version lacks nearly all of them, so the shapes are written here.
import type { Read } from "../../api/read.ts";
import { providerIdOf } from "../../api/resource-id.ts";
import type { AksMachineSpec } from "../../model/kinds/aks-machine.ts";
import {
  AKS_VM_TAG,
  type ListedPart,
  type Machine,
  type Tags,
  type WriteResult,
} from "../../model/machines/machines.ts";
import { withAksVmTag } from "./machine-body.ts";
import { machineCreator, machineDeleter } from "./machine-writes.ts";
import {
  azureErrorFrom,
  MOST_PAGES,
  readList,
  readPage,
  readResource,
  succeeded,
  unsettledState,
  writeResultFrom,
  type Ask,
} from "../answers.ts";
import { parentOf } from "../arm.ts";
import type { LocationOf, MachineAdapter } from "../machine-adapter.ts";
import { zoneLabel } from "../zones.ts";

interface WireMachine {
  id: string;
  zones?: string[];
  properties: {
    tags?: Tags;
    eTag?: string;
    provisioningState?: string;
    resourceId?: string;
    priority?: string;
    nodeImageVersion?: string;
    hardware: { vmSize: string };
    network?: { ipAddresses?: unknown };
    kubernetes?: { nodeName?: string; currentOrchestratorVersion?: string };
    status?: {
      creationTimestamp?: string;
      vmState?: string;
      driftAction?: string;
      driftReason?: string;
      provisioningError?: Parameters<typeof azureErrorFrom>[0];
    };
  };
}

export const aksMachineAdapter = (
  ask: Ask,
  locationOf: LocationOf,
  nowMs: () => number,
): MachineAdapter<AksMachineSpec> => ({
  create: machineCreator(ask, nowMs),
  delete: machineDeleter(ask),
  read: (id) => readMachine(ask, id, locationOf),
  setTags: (id, tags) => tagMachine(ask, id, tags),
  list: (collectionId, part) => listMachines(ask, collectionId.replace(/\/\*\/machines$/, ""), part),
});

/** An evicted spot VM leaves its machine behind, still `Succeeded`. */
const hasLostVm = ({ status }: WireMachine["properties"]): boolean => /^Deleted$/i.test(status?.vmState ?? "");

const createdAtMsOf = ({ status }: WireMachine["properties"]): number | undefined =>
  Date.parse(status?.creationTimestamp ?? "") || undefined;

function stateOf(properties: WireMachine["properties"]): Machine["state"] {
  const { provisioningState } = properties;
  const isSettled = /^(Succeeded|Updating)$/i.test(provisioningState ?? "");
  if (!isSettled) return unsettledState(provisioningState) ?? "creating";
  return hasLostVm(properties) ? "stopped" : "running";
}

const driftReasonOf = ({ status: { driftAction, driftReason } = {} }: WireMachine["properties"]): string | undefined =>
  driftAction && driftAction !== "Synced" ? (driftReason || driftAction).slice(0, 200) : undefined;

const withoutAksVmTag = (tags: Tags = {}): Tags =>
  Object.fromEntries(Object.entries(tags).filter(([name]) => name.toLowerCase() !== AKS_VM_TAG));

async function readMachine(ask: Ask, id: string, locationOf: LocationOf): Promise<Read<Machine>> {
  const read = await readResource<WireMachine>(ask, { operation: "getAksMachine", path: id });
  if (read.state !== "found") return read;
  const location = await locationOf(parentOf(parentOf(id)));
  if (location.state !== "found") return location;

  const { properties, zones } = read.value;
  const state = stateOf(properties);
  const value: Machine = {
    id,
    tags: withoutAksVmTag(properties.tags),
    state,
    ...(["stopped", "failed"].includes(state) && hasLostVm(properties) && { hasLostVm: true }),
    failure: state === "failed" ? azureErrorFrom(properties.status?.provisioningError) : undefined,
    createdAtMs: createdAtMsOf(properties),
    providerID: properties.resourceId ? providerIdOf(properties.resourceId) : undefined,
    location: location.value,
    size: properties.hardware.vmSize,
    zone: zoneLabel(location.value, zones),
    capacityType: properties.priority === "Spot" ? "spot" : "on-demand",
  };
  return { state: "found", value };
}

/** AKS has no PATCH. The condition keeps this PUT from bringing back a machine that was deleted meanwhile. */
async function tagMachine(ask: Ask, id: string, tags: Tags): Promise<WriteResult> {
  const read = await ask({ operation: "getAksMachine", path: id });
  if (!succeeded(read)) return writeResultFrom(read);
  const { zones, properties } = read.body as WireMachine;
  const { eTag, provisioningState, status, resourceId, ...writable } = properties;
  const body = { zones, properties: { ...writable, tags: withAksVmTag(tags) } };
  return writeResultFrom(await ask({ operation: "tagAksMachine", path: id, ifMatch: eTag ?? "*", body }));
}

/** A cursor is the name of the pool to go on in, then the link to its next page, if it has been started. */
async function listMachines(
  ask: Ask,
  pools: string,
  { cursor = "", pages = MOST_PAGES } = {},
): Promise<Read<ListedPart>> {
  type WirePool = { name: string; properties: { mode?: string } };
  const all = await readList<WirePool>(ask, { operation: "listAgentPools", path: pools });
  if (all.state !== "found") return all;
  const [from = "", firstLink] = cursor.split(" ");
  const names = all.value.flatMap(({ name, properties }) =>
    properties.mode === "Machines" && name >= from ? name : [],
  );

  const machines: WireMachine[] = [];
  const rows = () =>
    machines.map(({ id, properties }) => ({
      id,
      kind: "machine" as const,
      tags: withoutAksVmTag(properties.tags),
      idle: stateOf(properties) === "stopped",
      createdAtMs: createdAtMsOf(properties),
      driftReason: driftReasonOf(properties),
    }));
  let left = pages;
  for (const name of names.sort()) {
    let link = name === from ? firstLink : undefined;
    do {
      if (left-- <= 0) return { state: "found", value: { rows: rows(), cursor: [name, link ?? []].flat().join(" ") } };
      const page = await readPage<WireMachine>(ask, {
        operation: "listAksMachines",
        path: `${pools}/${name}/machines`,
        link,
        isRoutine: pages < MOST_PAGES,
      });
      if (page.state === "unknown") return page;
      if (page.state === "found") machines.push(...page.value.rows);
      link = page.state === "found" ? page.value.link : undefined;
    } while (link);
  }
  return { state: "found", value: { rows: rows() } };
}

/** Deleting the pool would take its machines too, so both its mode and its emptiness are read first. */
export async function deleteEmptyPool(ask: Ask, path: string): Promise<WriteResult | { state: "absent" | "inUse" }> {
  const pool = await readResource<{ properties: { mode?: string } }>(ask, { operation: "getAgentPool", path });
  if (pool.state !== "found") return pool;
  if (pool.value.properties.mode !== "Machines") return { state: "absent" };
  const machines = await readList<WireMachine>(ask, { operation: "listAksMachines", path: `${path}/machines` });
  if (machines.state !== "found") return machines;
  if (machines.value.length > 0) return { state: "inUse" };
  return writeResultFrom(await ask({ operation: "deleteAgentPool", path }));
}
