import { sameId } from "../../../shared/api/resource-id.ts";
import { type Call, checkConditions, etagOf, noContent, ok, paged, type Routes } from "../arm/call.ts";
import { operationHeaders, startOperation } from "../arm/operations.ts";
import { groupId } from "../arm/path.ts";
import { beginCreate, beginDelete, createOutcomeOf, notify, retag } from "../lifecycle.ts";
import { notModelled, Refusal } from "../refusal.ts";
import { type Document, nextAddress, type Pool, type State, vmIdOf } from "../state.ts";
import type { AksCluster, AzureMachine, SizeShape } from "../types.ts";
import { clusterOf, versionOf } from "./clusters.ts";
import { machinePoolsOf } from "./machine-pools.ts";
import { isSpotPool, softwareChoiceOf, type PoolProperties } from "./pool-body.ts";
import { checkNewPool, checkPoolUnchanged, DEFAULT_DISK_GB, readPool } from "./pool-checks.ts";
import { softwareFor } from "./releases.ts";

const TYPE = "Microsoft.ContainerService/managedClusters/agentPools";
const SHAPE = "Microsoft.ContainerService/managedClusters/*/agentPools";
const MAX_POOLS = 100;

const documentOf = (cluster: AksCluster, name: string, properties: object): Document => ({
  id: `${cluster.id.replace("/resourceGroups/", "/resourcegroups/")}/agentPools/${name}`,
  name,
  type: TYPE,
  properties: { powerState: { code: "Running" }, ...properties },
});

/** The cluster's other pools, which no ARM call can change. */
function foreignPools(state: State, cluster: AksCluster): Document[] {
  const common = {
    count: 1,
    vmSize: "Standard_D4s_v5",
    osType: "Linux",
    provisioningState: "Succeeded",
    currentOrchestratorVersion: versionOf(state, cluster),
  };
  const others = Array.from({ length: state.foreignPools }, (_, index) => `team${index}`);
  return [
    documentOf(cluster, "system", { ...common, mode: "System" }),
    ...others.map((name) => documentOf(cluster, name, { ...common, mode: "User" })),
    ...[...(cluster === state.aks[0] ? state.userPools : [])].map(([name, pool]) =>
      documentOf(cluster, name, pool.properties),
    ),
    ...machinePoolsOf(state, cluster),
  ];
}

function show(cluster: AksCluster, pool: Pool): Document {
  const { machine, provisioning, failure } = pool;
  return documentOf(cluster, machine.agentPool?.name ?? "", {
    ...pool.properties,
    count: machine.state === "deleted" ? 0 : pool.surge ? 2 : 1,
    currentOrchestratorVersion: machine.software?.kubernetesVersion,
    nodeImageVersion: machine.software?.nodeImage,
    tags: machine.tags,
    eTag: etagOf(pool),
    provisioningState: provisioning,
    ...(failure && provisioning === "Failed" && { status: { provisioningError: { ...failure, details: [failure] } } }),
  });
}

const poolsOf = (state: State, cluster: AksCluster) =>
  [...state.pools.values()].filter((pool) => pool.machine.agentPool?.aksID === cluster.id);

export function poolNamesOf(call: Call): string[] {
  const cluster = clusterOf(call);
  const ours = poolsOf(call.state, cluster).map(({ machine }) => machine.agentPool?.name ?? "");
  return [...foreignPools(call.state, cluster).map(({ name }) => name), ...ours];
}

function lookUp(call: Call) {
  const cluster = clusterOf(call);
  const name = call.names[1] ?? "";
  const pool = call.state.pools.get(`${cluster.id}/agentPools/${name}`.toLowerCase());
  const foreign = pool ? undefined : foreignPools(call.state, cluster).find((each) => sameId(each.name, name));
  return { cluster, name, pool, foreign };
}

const poolNotFound = () => new Refusal(404, "NotFound", "Agent Pool not found");

const VERBS: Record<string, string> = { Creating: "create", Deleting: "delete" };

function checkIdle({ state }: Call, pool?: Pool): void {
  const busy = pool?.operation.status === "InProgress";
  if (!busy && state.aksBusyUntilMs <= state.agenda.nowMs) return;
  const what = busy ? `${VERBS[pool.provisioning] ?? "upgrade"} node pool` : "update managed cluster";
  throw new Refusal(
    409,
    "OperationNotAllowed",
    `Operation is not allowed because there's an in progress ${what} operation.`,
  );
}

/** A pool's node, or a machine. `vm` is the end of its VM's ID. */
export function describeNode(
  call: Call,
  properties: PoolProperties,
  size: SizeShape,
  { vm, ...own }: Pick<AzureMachine, "id" | "kind" | "name" | "software"> & { vm: string },
): AzureMachine {
  const { state, subscriptionID } = call;
  const [cluster, name = ""] = [clusterOf(call), call.names[1]];
  const group = groupId({ subscriptionID, resourceGroup: cluster.nodeResourceGroup.toLowerCase() });
  return {
    ...own,
    providerID: `azure://${group}/providers/Microsoft.Compute/${vm}`,
    subscriptionID,
    resourceGroup: cluster.nodeResourceGroup,
    location: cluster.location,
    zone: properties.availabilityZones?.[0],
    size,
    spot: isSpotPool(properties),
    reservationGroupID: properties.capacityReservationGroupID,
    osDiskSizeGB: properties.osDiskSizeGB || DEFAULT_DISK_GB,
    privateIP: nextAddress(state),
    tags: properties.tags ?? {},
    agentPool: { aksID: cluster.id, name, properties },
    joins: true,
    state: "creating",
    createdBy: call.actor,
    createdAtMs: state.agenda.nowMs,
  };
}

function create(call: Call, cluster: AksCluster, name: string, properties: PoolProperties): Pool {
  const { state } = call;
  const size = checkNewPool(call, cluster.location, properties);
  if (poolsOf(state, cluster).length + foreignPools(state, cluster).length >= MAX_POOLS) {
    throw new Refusal(400, "MaxAgentPoolCountReached", `A cluster can have at most ${MAX_POOLS} agent pools.`);
  }
  const scaleSet = `aks-${name}-${10_000_000 + ++state.serial}-vmss`;
  const machine = describeNode(call, properties, size.shape, {
    id: `${cluster.id}/agentPools/${name}`,
    kind: "agentPool",
    name: `${scaleSet}000000`,
    vm: `virtualMachineScaleSets/${scaleSet}/virtualMachines/0`,
    software: softwareFor(state, cluster, size.shape, softwareChoiceOf(properties)),
  });
  const outcome = createOutcomeOf(state, machine);
  const pool: Pool = {
    machine,
    properties,
    provisioning: "Creating",
    power: "starting",
    operation: startOperation(state),
    version: 0,
    // Resource Graph has no rows for agent pools.
    changed: () => undefined,
    remove() {
      if (pool.surge) notify(state, "stopped", pool.surge);
      state.pools.delete(machine.id.toLowerCase());
    },
  };
  state.pools.set(machine.id.toLowerCase(), pool);
  beginCreate(state, pool, outcome);
  return pool;
}

function put(call: Call) {
  const { cluster, name, pool, foreign } = lookUp(call);
  const properties = readPool(call.body);
  checkConditions(call, pool ?? (foreign && { version: 1 }));
  if (foreign) throw notModelled("changes to the cluster's other pools");
  checkIdle(call, pool);
  if (!pool) {
    const made = create(call, cluster, name, properties);
    return {
      status: 201,
      headers: operationHeaders(call, cluster.location, made.operation),
      body: show(cluster, made),
    };
  }
  checkPoolUnchanged(pool.properties, properties);
  // As in AKS, labels and taints that the PUT leaves out are removed.
  pool.properties = { ...pool.properties, nodeLabels: properties.nodeLabels, nodeTaints: properties.nodeTaints };
  retag(call.state, pool, properties.tags ?? {}, call.actor);
  return ok(show(cluster, pool));
}

function remove(call: Call) {
  const { cluster, pool, foreign } = lookUp(call);
  if (foreign?.name === "system") {
    throw new Refusal(400, "OperationNotAllowed", "There has to be at least one system agent pool.");
  }
  if (foreign) throw notModelled("changes to the cluster's other pools");
  if (!pool) return noContent();
  checkIdle(call);
  beginDelete(call.state, pool, call.actor, false);
  return { status: 202, headers: operationHeaders(call, cluster.location, pool.operation, true) };
}

function get(call: Call) {
  const { cluster, pool, foreign } = lookUp(call);
  if (pool) return ok(show(cluster, pool));
  if (foreign) return ok(foreign);
  throw poolNotFound();
}

function list(call: Call) {
  const cluster = clusterOf(call);
  const ours = poolsOf(call.state, cluster).map((pool) => show(cluster, pool));
  return paged(call, [...foreignPools(call.state, cluster), ...ours], 50);
}

/** A pool lists its machine only once that has started. */
function listMachines(call: Call) {
  const { pool, foreign } = lookUp(call);
  if (!pool && !foreign) throw poolNotFound();
  if (!pool || pool.power === "starting" || pool.machine.state === "deleted") return ok({ value: [] });
  const { id, name, zone, privateIP, resourceGroup } = pool.machine;
  const resourceId = vmIdOf(pool.machine).replace(resourceGroup.toLowerCase(), resourceGroup);
  const properties = { resourceId, network: { ipAddresses: [{ family: "IPv4", ip: privateIP }] } };
  return ok({
    value: [{ id: `${id}/machines/${name}`, name, type: `${TYPE}/machines`, zones: zone && [zone], properties }],
  });
}

export const poolRoutes: Routes = {
  [`GET ${SHAPE}`]: list,
  [`GET ${SHAPE}/*`]: get,
  [`PUT ${SHAPE}/*`]: put,
  [`DELETE ${SHAPE}/*`]: remove,
  [`GET ${SHAPE}/*/machines`]: listMachines,
};
