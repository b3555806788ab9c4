// Agent pools of mode Machines, and the preview feature that they need.
import { type Call, checkConditions, ok } from "../arm/call.ts";
import { invalid, Refusal } from "../refusal.ts";
import type { Document, State } from "../state.ts";
import type { AksCluster } from "../types.ts";
import { clusterOf } from "./clusters.ts";

const FEATURE = "Microsoft.ContainerService/PutMachinePreview";

export const isPreview = ({ url }: Call) => url.searchParams.get("api-version")?.endsWith("-preview") === true;

export function checkMachinesApi(call: Call): void {
  if (!isPreview(call)) throw new Refusal(400, "UnsupportedApiVersion", "Machines need a preview API version.");
  if (call.state.machinesApi.registered) return;
  throw new Refusal(400, "PreviewFeatureNotRegistered", `Preview feature ${FEATURE} not registered.`);
}

export function showFeature({ state, id }: Call) {
  if (!id.endsWith("/PutMachinePreview")) throw new Refusal(404, "FeatureNotFound", "There is no such feature.");
  return ok({
    id,
    name: FEATURE,
    properties: { state: state.machinesApi.registered ? "Registered" : "NotRegistered" },
  });
}

export const poolKey = (call: Call) => `${clusterOf(call).id}/agentPools/${call.names[1]}`.toLowerCase();

export const machinePoolOf = (call: Call) => call.state.machinePools.get(poolKey(call));

export const machinesIn = (call: Call) =>
  [...call.state.aksMachines].flatMap(([key, each]) => (key.startsWith(`${poolKey(call)}/`) ? each : []));

export const machinePoolsOf = ({ machinePools, agenda }: State, cluster: AksCluster): Document[] =>
  [...machinePools]
    .filter(([key]) => key.startsWith(`${cluster.id.toLowerCase()}/`))
    .map(([, { name, readyAtMs }]) => ({
      id: `${cluster.id}/agentPools/${name}`,
      name,
      type: "Microsoft.ContainerService/managedClusters/agentPools",
      properties: { mode: "Machines", provisioningState: readyAtMs > agenda.nowMs ? "Creating" : "Succeeded" },
    }));

export function checkNotBusy({ state }: Call, readyAtMs = 0): void {
  if (Math.max(readyAtMs, state.aksBusyUntilMs) <= state.agenda.nowMs) return;
  throw new Refusal(409, "OperationNotAllowed", "Operation is not allowed because there's an in progress operation.");
}

/** `pools` is the names of all the cluster's pools. Only an administrator stands in for AKS's own Karpenter. */
export function putMachinePool(call: Call, pools: string[]) {
  const { state, actor } = call;
  const name = call.names[1] ?? "";
  checkMachinesApi(call);
  checkConditions(call, pools.includes(name) ? { version: 1 } : undefined);
  if (pools.includes(name)) throw new Refusal(400, "OperationNotAllowed", "Such a pool cannot be changed or upgraded.");
  if (!/^[a-z][a-z0-9]{0,11}$/.test(name) || (name === "aksmanagedap" && actor === "app")) {
    throw invalid("agentPoolProfile.name", `The name '${name}' is malformed or reserved.`);
  }
  checkNotBusy(call);
  if (pools.length >= 100) throw new Refusal(400, "MaxAgentPoolCountReached", "A cluster can have at most 100 pools.");
  state.machinePools.set(poolKey(call), { name, readyAtMs: state.agenda.nowMs + state.timing.bootMs / 10 });
  return { status: 201, headers: {}, body: machinePoolsOf(state, clusterOf(call)).at(-1) };
}
