import type { Read, Unknown } from "../api/read.ts";
import { resourceTypeOf } from "../api/resource-id.ts";
import { buildCatalog } from "../catalog/catalog.ts";
import { AGENT_POOL } from "../model/kinds/agent-pool.ts";
import { AKS_MACHINE } from "../model/kinds/aks-machine.ts";
import { kindOf } from "../model/kinds/kinds.ts";
import type { MachineKind } from "../model/kinds/machine-kind.ts";
import { VM } from "../model/kinds/vm.ts";
import type { MachineSpec, NicOrDisk, PartToList, Tags } from "../model/machines/machines.ts";
import type { Blobs, Cloud } from "../reconcile/ports.ts";
import { agentPoolAdapter } from "./aks/agent-pool.ts";
import { aksMachineAdapter, deleteEmptyPool } from "./aks/machine.ts";
import { readAksSettings, readMaintenanceWindow, readNodeImages } from "./aks/releases.ts";
import {
  errorOf,
  mapRead,
  readLocation,
  readResource,
  required,
  saysAbsent,
  writeResultFrom,
  type Ask,
} from "./answers.ts";
import { parentOf, type Operation, type Send } from "./arm.ts";
import { readCommitments } from "./commitments.ts";
import { readImage } from "./image.ts";
import type { LocationOf, MachineAdapter } from "./machine-adapter.ts";
import { paced } from "./pacing.ts";
import { priceReader } from "./prices.ts";
import { readCatalog, readQuota, readZoneMapping } from "./region.ts";
import { readReservationGroup } from "./reservation-groups.ts";
import { search } from "./search.ts";
import { vmAdapter } from "./vm.ts";

const PARTS: Record<string, Record<"get" | "tag" | "delete", Operation>> = {
  "microsoft.compute/disks": { get: "getDisk", tag: "tagDisk", delete: "deleteDisk" },
  "microsoft.network/networkinterfaces": { get: "getNic", tag: "tagNic", delete: "deleteNic" },
};

const notA = (what: string, id: string): Unknown => ({ state: "unknown", reason: `${id} is not the ID of ${what}.` });

const refusedAsNotA = (what: string, id: string) =>
  ({ state: "refused", error: { code: "InvalidResourceId", message: notA(what, id).reason } }) as const;

/** The Cloud port, over any way of sending one request. It remembers limits, so make one per process. */
export const cloudOver = (send: Send, blobs: Blobs, nowMs: () => number, build = buildCatalog): Cloud =>
  cloudAsking(paced(send, blobs, nowMs), blobs, nowMs, build);

export function cloudAsking(ask: Ask, blobs: Blobs, nowMs: () => number, build = buildCatalog): Cloud {
  const locationOf = aksLocations(ask);
  const readPrices = priceReader(ask, blobs, nowMs);
  const adapters = new Map<MachineKind | undefined, MachineAdapter>([
    [VM, vmAdapter(ask)],
    [AGENT_POOL, agentPoolAdapter(ask, locationOf)],
    [AKS_MACHINE, aksMachineAdapter(ask, locationOf, nowMs)],
  ]);
  const adapterOf = (id: string) => adapters.get(kindOf(id));
  const listPart = neverThrowing(
    async (id: string, part?: PartToList) =>
      adapterOf(`${id}/any`)?.list?.(id, part) ?? notA("an AKS cluster's machines", id),
  );

  return {
    create: neverThrowing((spec) => create(adapterOf(spec.id), spec)),
    machine: neverThrowing(async (id) => adapterOf(id)?.read(id) ?? notA("a machine", id)),
    part: neverThrowing((id) => readPart(ask, id)),
    delete: neverThrowing(async (id) => {
      const operation = PARTS[resourceTypeOf(id)]?.delete;
      const outcome = await (operation ? ask({ operation, path: id }) : adapterOf(id)?.delete(id));
      if (!outcome) return refusedAsNotA("a machine, a NIC or a disk", id);
      return saysAbsent(outcome) ? { state: "accepted" } : writeResultFrom(outcome);
    }),
    setTags: neverThrowing(async (id, tags) => {
      const operation = PARTS[resourceTypeOf(id)]?.tag;
      if (operation) return writeResultFrom(await ask({ operation, path: id, body: { tags } }));
      return adapterOf(id)?.setTags(id, tags) ?? refusedAsNotA("a machine, a NIC or a disk", id);
    }),
    search: neverThrowing((scopes, tags, isBrief) => search(ask, scopes, tags, isBrief)),
    list: async (id) => mapRead(await listPart(id), ({ rows }) => rows),
    listPart,
    deleteMachinesPool: neverThrowing((id) => deleteEmptyPool(ask, id)),
    aksSettings: neverThrowing((id) => readAksSettings(ask, id)),
    nodeImages: neverThrowing((region) => readNodeImages(ask, region)),
    maintenanceWindow: neverThrowing((id) => readMaintenanceWindow(ask, id)),
    catalog: neverThrowing((region) => readCatalog(ask, region, readPrices, build)),
    commitments: neverThrowing((kind, subscriptionID) => readCommitments(ask, kind, subscriptionID)),
    quota: neverThrowing((region) => readQuota(ask, region)),
    zoneMapping: neverThrowing((region) => readZoneMapping(ask, region)),
    image: neverThrowing((region, id) => readImage(ask, region, id)),
    reservationGroup: neverThrowing((id) => readReservationGroup(ask, id)),
    subnet: neverThrowing((id) => readSubnet(ask, id)),
  };
}

function aksLocations(ask: Ask): LocationOf {
  const locations = new Map<string, Read<string>>();
  return async (aksID) => {
    const read = locations.get(aksID) ?? (await readLocation(ask, { operation: "getAksCluster", path: aksID }));
    if (read.state === "found") locations.set(aksID, read);
    return required(read, aksID);
  };
}

/** An answer of a shape that we did not expect is one more kind of unknown. */
function neverThrowing<Args extends unknown[], Result>(method: (...args: Args) => Promise<Result>) {
  return (...args: Args): Promise<Result | Unknown> =>
    method(...args).catch((error: Error) => ({
      state: "unknown",
      reason: `Azure's answer could not be understood: ${error.message}`,
    }));
}

async function create(adapter: MachineAdapter | undefined, spec: MachineSpec): ReturnType<Cloud["create"]> {
  if (!adapter || kindOf(spec.id)?.name !== spec.kind) return refusedAsNotA("a machine", spec.id);
  const outcome = await adapter.create(spec);
  // The second is what a clash gives should Azure ever ignore the condition.
  if (outcome.status === 412 || errorOf(outcome).code === "PropertyChangeNotAllowed") return { state: "exists" };

  const result = writeResultFrom(outcome);
  const clean = (text: string) => adapter.redact?.(text, spec) ?? text;
  if (result.state === "refused")
    return { ...result, error: { ...result.error, message: clean(result.error.message) } };
  return result.state === "accepted" ? result : { ...result, reason: clean(result.reason) };
}

interface WirePart {
  tags?: Tags | null;
  managedBy?: string | null;
  properties?: { virtualMachine?: { id?: string } };
}

async function readPart(ask: Ask, id: string): Promise<Read<NicOrDisk>> {
  const operation = PARTS[resourceTypeOf(id)]?.get;
  if (!operation) return notA("a NIC or a disk", id);
  const read = await readResource<WirePart>(ask, { operation, path: id });
  return mapRead(read, ({ tags, managedBy, properties }) => ({
    id,
    tags: tags ?? {},
    attached: Boolean(managedBy || properties?.virtualMachine?.id),
  }));
}

/** A subnet has no region of its own: its network has. */
async function readSubnet(ask: Ask, id: string): Promise<Read<{ location: string }>> {
  if (resourceTypeOf(id) !== "microsoft.network/virtualnetworks/subnets") return notA("a subnet", id);
  const subnet = await readResource(ask, { operation: "getSubnet", path: id });
  if (subnet.state !== "found") return subnet;
  const network = await readLocation(ask, { operation: "getVirtualNetwork", path: parentOf(id) });
  return mapRead(required(network, parentOf(id)), (location) => ({ location }));
}
