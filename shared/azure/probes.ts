// The reads that only doctor makes.
import type { AgentPool } from "@azure/arm-containerservice/models";
import type { SubnetPropertiesFormat } from "@azure/arm-network";
import type { Read } from "../api/read.ts";
import { MACHINES_FEATURE } from "../model/kinds/aks-machine.ts";
import type { AzureProbes } from "../reconcile/operator/doctor-probes.ts";
import type { Grant } from "../report/doctor/permissions.ts";
import { sumOf } from "../util/figures.ts";
import { mapRead, readList, readResource, type Ask } from "./answers.ts";
import { subscriptionOf } from "./arm.ts";

/** Azure keeps five addresses of each range for itself. */
const RESERVED_ADDRESSES = 5;

/** An Event Grid topic, or one of its subscriptions. */
interface WireEventGrid {
  id: string;
  properties?: { topicType?: string; destination?: { properties?: { resourceId?: string } } };
}

type WirePool = { name: string; properties?: AgentPool };
type WireSubnet = { properties?: SubnetPropertiesFormat };

function roomIn({ properties = {} }: WireSubnet) {
  const ranges = properties.addressPrefixes ?? [properties.addressPrefix ?? ""];
  const lengths = ranges.flatMap((range) => /^[\d.]+\/(\d+)$/.exec(range)?.[1] ?? []);
  const size = sumOf(lengths, (bits) => 2 ** (32 - Number(bits)) - RESERVED_ADDRESSES);
  return size > 0 ? { size, free: Math.max(0, size - (properties.ipConfigurations?.length ?? 0)) } : undefined;
}

async function sendsEvents(ask: Ask, subscriptionID: string): Promise<Read<boolean>> {
  const list = (path: string) => readList<WireEventGrid>(ask, { operation: "listEventGrid", path });
  const topics = await list(`/subscriptions/${subscriptionID}/providers/Microsoft.EventGrid/systemTopics`);
  if (topics.state !== "found") return topics;
  const topic = topics.value.find(({ properties }) =>
    /^Microsoft\.Resources\.Subscriptions$/i.test(properties?.topicType ?? ""),
  );
  if (!topic) return { state: "found", value: false };
  return mapRead(await list(`${topic.id}/eventSubscriptions`), (all) =>
    all.some(({ properties }) => /\/functions\/vmEvents$/i.test(properties?.destination?.properties?.resourceId ?? "")),
  );
}

/** Whether the cluster's subscription may make AKS machines. */
export async function hasMachinesFeature(ask: Ask, aksID: string): Promise<Read<boolean>> {
  const path = `/subscriptions/${subscriptionOf(aksID)}/providers/Microsoft.Features/providers/Microsoft.ContainerService/features/${MACHINES_FEATURE}`;
  const read = await readResource<{ properties?: { state?: string } }>(ask, { operation: "getFeature", path });
  return mapRead(read, ({ properties }) => properties?.state === "Registered");
}

export const probesOver = (ask: Ask): AzureProbes => ({
  grants: (id) =>
    readList<Grant>(ask, { operation: "listPermissions", path: `${id}/providers/Microsoft.Authorization/permissions` }),
  subnetRoom: async (id) => mapRead(await readResource<WireSubnet>(ask, { operation: "getSubnet", path: id }), roomIn),
  isRegistered: async (subscriptionID, namespace) => {
    const path = `/subscriptions/${subscriptionID}/providers/${namespace}`;
    const read = await readResource<{ registrationState?: string }>(ask, { operation: "getProvider", path });
    return mapRead(read, ({ registrationState }) => /^Register(ed|ing)$/.test(registrationState ?? ""));
  },
  hasMachines: (aksID) => hasMachinesFeature(ask, aksID),
  autoscaledPools: async (aksID) =>
    mapRead(await readList<WirePool>(ask, { operation: "listAgentPools", path: `${aksID}/agentPools` }), (pools) =>
      pools.flatMap(({ name, properties: { enableAutoScaling, osType = "", nodeTaints } = {} }) =>
        enableAutoScaling ? { name, isWindows: /^windows$/i.test(osType), taints: nodeTaints ?? [] } : [],
      ),
    ),
  sendsEvents: (subscriptionID) => sendsEvents(ask, subscriptionID),
});
