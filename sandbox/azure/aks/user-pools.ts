// Ordinary agent pools of several nodes, as a cluster has before Joinery. No autoscaler runs: a control sets the count.
import { groupId } from "../arm/path.ts";
import { sizesIn } from "../compute/sizes.ts";
import { notify } from "../lifecycle.ts";
import { nextAddress, type ControlOf, type State, type UserPool } from "../state.ts";
import type { AksCluster, AzureMachine, SizeShape } from "../types.ts";
import { versionOf } from "./clusters.ts";
import { isSpotPool, softwareChoiceOf } from "./pool-body.ts";
import { DEFAULT_DISK_GB, readPool } from "./pool-checks.ts";
import { softwareFor } from "./releases.ts";

const DRAIN_STEP_MS = 2000;

/** Makes the pool in the first cluster. Of one that exists, only the counts change. */
export function setUserPool(state: State, control: ControlOf<"userPool">): void {
  const [cluster] = state.aks;
  if (!cluster) throw new Error("There is no AKS cluster.");
  const { name, count, minCount = 0, maxCount } = control;
  const pool = state.userPools.get(name) ?? newPool(state, cluster, control);
  state.userPools.set(name, pool);
  const autoscaler = maxCount ? { minCount, maxCount } : { minCount: undefined, maxCount: undefined };
  Object.assign(pool.properties, { count, enableAutoScaling: Boolean(maxCount), ...autoscaler });

  for (const machine of pool.machines.splice(count)) remove(state, machine);
  while (pool.machines.length < count) {
    const machine = newMachine(state, cluster, name, pool);
    pool.machines.push(machine);
    state.agenda.after(state.timing.bootMs, () => pool.machines.includes(machine) && notify(state, "started", machine));
  }
}

function newPool(state: State, cluster: AksCluster, control: ControlOf<"userPool">): UserPool {
  const { size: vmSize = "Standard_D4s_v5", count, zones, spot, labels, taints } = control;
  const size: SizeShape | undefined = sizesIn(state, cluster.location).get(vmSize.toLowerCase())?.shape;
  if (!size) throw new Error(`There is no size ${vmSize} in ${cluster.location}.`);
  const properties = readPool({
    properties: {
      count,
      vmSize,
      osSKU: "Ubuntu",
      osDiskSizeGB: DEFAULT_DISK_GB,
      maxPods: 110,
      availabilityZones: zones,
      scaleSetPriority: spot ? "Spot" : undefined,
      nodeLabels: labels,
      nodeTaints: taints,
      provisioningState: "Succeeded",
      currentOrchestratorVersion: versionOf(state, cluster),
    },
  });
  return {
    properties,
    size,
    scaleSet: `aks-${control.name}-${10_000_000 + ++state.serial}-vmss`,
    made: 0,
    machines: [],
  };
}

function newMachine(state: State, cluster: AksCluster, name: string, pool: UserPool): AzureMachine {
  const { properties, size, scaleSet } = pool;
  const [index, zones = []] = [pool.made++, properties.availabilityZones];
  const [subscriptionID = "", resourceGroup] = [cluster.id.split("/")[2], cluster.nodeResourceGroup];
  const group = groupId({ subscriptionID, resourceGroup: resourceGroup.toLowerCase() });
  return {
    id: `${cluster.id}/agentPools/${name}`,
    kind: "agentPool",
    name: scaleSet + index.toString(36).padStart(6, "0"),
    providerID: `azure://${group}/providers/Microsoft.Compute/virtualMachineScaleSets/${scaleSet}/virtualMachines/${index}`,
    subscriptionID,
    resourceGroup,
    location: cluster.location,
    zone: zones[index % zones.length],
    size,
    spot: isSpotPool(properties),
    osDiskSizeGB: DEFAULT_DISK_GB,
    privateIP: nextAddress(state),
    tags: {},
    agentPool: { aksID: cluster.id, name, properties },
    software: softwareFor(state, cluster, size, softwareChoiceOf(properties)),
    joins: true,
    state: "running",
    createdBy: "outside",
    createdAtMs: state.agenda.nowMs,
  };
}

/** AKS drains a node before it takes it away. */
function remove(state: State, machine: AzureMachine): void {
  let isGone = false;
  notify(state, "drain", machine, () => (isGone = true));
  state.agenda.after(DRAIN_STEP_MS, () => (isGone ? notify(state, "stopped", machine) : remove(state, machine)));
}
