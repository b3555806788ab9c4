import {
  azureClass,
  daemonSet,
  deployment,
  onDemandPool,
  oneOf,
  pendingPod,
  spotPool,
} from "../../sandbox/simulate/builders.ts";
import { MINUTE, SECOND } from "../../sandbox/simulate/clock.ts";
import { simulate, type World } from "../../sandbox/simulate/world.ts";
import { LABEL } from "../../shared/api/names.ts";
import { addStrangeNode } from "../scenario/operate/support.ts";

const disruption = { consolidateAfter: "2m" };
const modest = [
  oneOf("karpenter.azure.com/sku-cpu", "4", "8", "16"),
  oneOf("karpenter.azure.com/sku-family", "D", "E", "F"),
];

/** An hour of three simulated clusters: a busy one, a quiet one, and one that is only observed. */
export async function busyFleet(): Promise<World> {
  const world = simulate({
    name: "production",
    nodePools: [
      onDemandPool({ weight: 10, limits: { cpu: "400" }, requirements: modest, disruption }),
      spotPool({ name: "batch", requirements: modest, disruption }),
    ],
    objects: [
      daemonSet("agent"),
      deployment("checkout", 12, { cpu: "1500m", memory: "3Gi" }),
      deployment("search", 4, { cpu: "2", memory: "20Gi" }),
      deployment("reports", 0, { cpu: "3", memory: "6Gi", nodeSelector: { [LABEL.capacityType]: "spot" } }),
    ],
  });
  const staging = world.addCluster({
    name: "staging",
    nodePools: [onDemandPool()],
    nodeClasses: [azureClass()],
    objects: [deployment("api", 12)],
  });
  const trial = world.addCluster({ name: "trial", nodeClasses: [], settings: { mode: "observe" } });
  for (const index of [0, 1, 2, 3]) addStrangeNode(world, `aks-workers-1843-vmss00000${index}`, 8, {}, trial);
  await world.runFor(MINUTE);
  trial.add(deployment("shop", 14, { memory: "2Gi" }));

  for (const [checkout, reports] of [
    [20, 0],
    [36, 8],
    [48, 16],
    [30, 16],
    [18, 4],
    [32, 10],
  ]) {
    await world.runFor(9 * MINUTE);
    world.cluster.scale("checkout", checkout);
    world.cluster.scale("reports", reports);
  }
  staging.scale("api", 3);
  world.cluster.add(pendingPod("trainer", { cpu: "24", memory: "64Gi" }));
  await world.runFor(4 * MINUTE);
  world.cluster.scale("search", 6);
  await world.runFor(20 * SECOND);
  return world;
}
