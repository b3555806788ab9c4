import type { AgentPool, Machine as AksMachine } from "@azure/arm-containerservice/models";
import type { CapacityType } from "../../api/names.ts";
import type { Read } from "../../api/read.ts";
import { providerIdOf } from "../../api/resource-id.ts";
import type { AgentPoolSpec } from "../../model/kinds/agent-pool.ts";
import type { Machine, Tags, WriteResult } from "../../model/machines/machines.ts";
import { agentPoolSettings } from "./agent-pool-settings.ts";
import {
  azureErrorFrom,
  mapRead,
  readList,
  readResource,
  succeeded,
  unsettledState,
  writeResultFrom,
  type Ask,
} from "../answers.ts";
import { parentOf } from "../arm.ts";
import type { LocationOf, MachineAdapter } from "../machine-adapter.ts";
import { armZones, zoneLabel } from "../zones.ts";

export function agentPoolAdapter(ask: Ask, locationOf: LocationOf): MachineAdapter<AgentPoolSpec> {
  return {
    create: (spec) => ask({ operation: "putAgentPool", path: spec.id, ifNoneMatch: "*", body: agentPoolBody(spec) }),
    read: (id) => readAgentPool(ask, id, locationOf),
    setTags: (id, tags) => tagAgentPool(ask, id, tags),
    delete: (path) => ask({ operation: "deleteAgentPool", path }),
    list: async (path) =>
      mapRead(await readList<WirePool>(ask, { operation: "listAgentPools", path }), (pools) => ({
        rows: pools.map((pool) => ({
          id: pool.id,
          kind: "machine",
          tags: pool.properties.tags ?? {},
          idle: stateOf(pool) === "stopped",
        })),
      })),
  };
}

const PRIORITIES: Record<CapacityType, AgentPool> = {
  "on-demand": {},
  spot: { scaleSetPriority: "Spot", scaleSetEvictionPolicy: "Delete", spotMaxPrice: -1 },
};

/** The SDK's model, but for the three names that it spells in its own way. */
interface WirePool {
  id: string;
  systemData?: { createdAt?: string };
  properties: AgentPool & { vmSize: string; enableFIPS?: boolean; securityProfile?: { enableVTPM?: boolean } };
}

const agentPoolBody = (spec: AgentPoolSpec): AgentPool => ({
  ...agentPoolSettings(spec),
  ...PRIORITIES[spec.capacityType],
  typePropertiesType: "VirtualMachineScaleSets",
  count: 1,
  vmSize: spec.size.name,
  availabilityZones: armZones(spec.zone),
  capacityReservationGroupID: spec.reservationGroupID,
  tags: spec.tags,
});

/** An evicted spot node leaves its pool behind, empty. */
const stateOf = ({ properties: { provisioningState, powerState, count } }: WirePool): Machine["state"] =>
  unsettledState(provisioningState) ?? (powerState?.code === "Stopped" || count === 0 ? "stopped" : "running");

async function readAgentPool(ask: Ask, id: string, locationOf: LocationOf): Promise<Read<Machine>> {
  const pool = await readResource<WirePool>(ask, { operation: "getAgentPool", path: id });
  if (pool.state !== "found") return pool;
  const { properties, systemData } = pool.value;
  const state = stateOf(pool.value);
  // `Upgrading` or `UpgradingNodeImageVersion`. It then has two VMs, and either may be the one that stays.
  const isUpgrading = /^upgrading/i.test(properties.provisioningState ?? "");

  const [location, vms] = await Promise.all([
    locationOf(parentOf(id)),
    state === "deleting" || isUpgrading
      ? undefined
      : readList<AksMachine>(ask, { operation: "listAgentPoolMachines", path: `${id}/machines` }),
  ]);
  if (location.state !== "found") return location;
  if (vms?.state === "unknown") return vms;

  const vmId = vms?.state === "found" ? vms.value[0]?.properties?.resourceId : undefined;
  const value: Machine = {
    id,
    tags: properties.tags ?? {},
    state,
    failure: state === "failed" ? azureErrorFrom(properties.status?.provisioningError) : undefined,
    ...(isUpgrading && { isUpgrading }),
    ...(["stopped", "failed"].includes(state) && properties.count === 0 && { hasLostVm: true }),
    createdAtMs: Date.parse(systemData?.createdAt ?? "") || undefined,
    providerID: vmId ? providerIdOf(vmId) : undefined,
    location: location.value,
    size: properties.vmSize,
    zone: zoneLabel(location.value, properties.availabilityZones),
    capacityType: properties.scaleSetPriority === "Spot" ? "spot" : "on-demand",
    nodeLabels: properties.nodeLabels ?? {},
  };
  return { state: "found", value };
}

/** AKS has no PATCH. The condition keeps this PUT from bringing back a pool that was deleted meanwhile. */
async function tagAgentPool(ask: Ask, id: string, tags: Tags): Promise<WriteResult> {
  const read = await ask({ operation: "getAgentPool", path: id });
  if (!succeeded(read)) return writeResultFrom(read);
  const { eTag, provisioningState, status, type, enableFIPS, ...pool } = (read.body as WirePool).properties;
  const securityProfile = pool.securityProfile && {
    ...pool.securityProfile,
    enableVtpm: pool.securityProfile.enableVTPM,
  };
  const body: AgentPool = { ...pool, typePropertiesType: type, enableFips: enableFIPS, securityProfile, tags };
  return writeResultFrom(await ask({ operation: "putAgentPool", path: id, ifMatch: eTag ?? "*", body }));
}
