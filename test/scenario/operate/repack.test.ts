// The saving that `plan --repack` and observe mode quote, beside the one that the real pass then makes.
import { catalogRows } from "../../../cli/catalog/choose.ts";
import { parseManifests } from "../../../cli/manifests/manifests.ts";
import { repackManifests } from "../../../cli/plan/repack/result.ts";
import { priceOf } from "../../../cli/sandbox/demo-stage.ts";
import {
  aksClass,
  buffer,
  daemonSet,
  deployment,
  disruptionBudget,
  job,
  localVolume,
  onDemandPool,
  oneOf,
  onePerNode,
} from "../../../sandbox/simulate/builders.ts";
import { MINUTE } from "../../../sandbox/simulate/clock.ts";
import { ANNOTATION, LABEL } from "../../../shared/api/names.ts";
import { SIZE_LABEL } from "../../../shared/catalog/sizes.ts";
import { sumOf } from "../../../shared/util/figures.ts";
import { scene } from "../support.ts";
import { addStrangeNode, statusOf } from "./support.ts";

/** With FIGURES=1, each case prints the two quotes and the saving that was reached, in percent. */
const SEED = Number(process.env.SEED ?? 1);
const DUMPED =
  "Pod Node DaemonSet NodePool AzureNodeClass AKSNodeClass PodDisruptionBudget PersistentVolume PersistentVolumeClaim CapacityBuffer PodTemplate";
const requirements = [oneOf(SIZE_LABEL.family, "D", "E", "F")];
const zonal = (app) => ({
  topologySpreadConstraints: [
    {
      maxSkew: 1,
      topologyKey: LABEL.zone,
      whenUnsatisfiable: "DoNotSchedule",
      labelSelector: { matchLabels: { app } },
    },
  ],
});

/** Services of many shapes, which come one after another and then shrink. */
async function growAndShrink(world, { apps = 6, most = 14, left = 0.45, mibPerCpu = 4096, rules = () => ({}) }) {
  const { random, cluster } = world;
  const replicas = Array.from({ length: apps }, () => 3 + Math.floor(random.fraction() * most));
  for (const [index, count] of replicas.entries()) {
    const cpu = 0.25 + random.fraction() * 2;
    const requests = {
      cpu: `${Math.round(cpu * 1000)}m`,
      memory: `${Math.round(cpu * mibPerCpu * (0.3 + random.fraction()))}Mi`,
    };
    cluster.add(deployment(`app${index}`, count, { ...requests, ...rules(`app${index}`, index) }));
    await world.runFor(3 * MINUTE);
  }
  for (const [index, count] of replicas.entries()) cluster.scale(`app${index}`, Math.ceil(count * left));
  await world.runFor(2 * MINUTE);
}

async function quotes(world) {
  const items = DUMPED.split(" ").flatMap((kind) => world.cluster.list(kind));
  const dump = parseManifests([{ name: "dump.json", text: JSON.stringify({ kind: "List", items }) }], []);
  const result = repackManifests(dump, await catalogRows({}));
  world.configure({ mode: "observe" });
  await world.runFor(2 * MINUTE);
  const { estimate } = await statusOf(world);
  world.configure({ mode: "manage" });
  expect(estimate.present.pricePerHour).toBeCloseTo(result.presentPricePerHour, 3);
  return { present: result.presentPricePerHour, plan: result.pricePerHour, observe: estimate.joinery.pricePerHour };
}

async function expectReached(world, { present, plan, observe }, least) {
  await world.runFor(80 * MINUTE);
  const savingOf = (price) => 100 * (1 - price / present);
  const reached = savingOf(sumOf(world.azure.machines(), priceOf));
  if (process.env.FIGURES)
    process.stdout.write(
      `${[savingOf(plan), savingOf(observe), reached].map((n) => n.toFixed(1).padStart(6)).join("")}  $${present} ${expect.getState().currentTestName.slice(0, 40)}\n`,
    );
  expect(world.cluster.running()).toBe(world.cluster.pods().length);
  expect(reached).toBeGreaterThanOrEqual(least);
  expect(Math.abs(savingOf(plan) - reached)).toBeLessThan(5);
  expect(Math.abs(savingOf(observe) - reached)).toBeLessThan(5);
}

const protect = ({ cluster }) => {
  const { objects } = localVolume("cache", cluster.nodes()[0].metadata.name);
  cluster.add(...objects, job("batch", 86_400), disruptionBudget("app0", { maxUnavailable: 0 }));
  cluster.patch(cluster.pods("app1")[0], { metadata: { annotations: { [ANNOTATION.doNotDisrupt]: "true" } } });
};
const small = { requirements: [...requirements, oneOf(SIZE_LABEL.cpu, "2", "4", "8")] };

test.each([
  ["is nearly full", { left: 0.9 }, 0],
  [
    "has shrunk and is short of memory, on AKS,",
    { mibPerCpu: 9000, pool: { classKind: "AKSNodeClass" }, nodeClasses: [aksClass()] },
    20,
  ],
  ["spreads its pods", { rules: (app, index) => [zonal(app), onePerNode(app), {}][index % 3] }, 10],
  ["has protected pods, a Job and a local volume", { pool: small, then: protect }, 5],
  ["prices evictions highly", { left: 0.7, pool: { annotations: { [ANNOTATION.evictionPrice]: "2h" } } }, 0],
  ["keeps a buffer", { pool: small, then: ({ cluster }) => cluster.add(...buffer("spare", 6, { cpu: "2" })) }, 5],
])("a cluster that %s saves what was quoted", async (_, shape, least) => {
  const pool = onDemandPool({ requirements, disruption: { consolidateAfter: "720h" }, ...shape.pool });
  const objects = [daemonSet("agent", { cpu: "200m", memory: "300Mi" })];
  const world = scene({ seed: SEED, nodePools: [pool], nodeClasses: shape.nodeClasses, objects });
  await growAndShrink(world, shape);
  shape.then?.(world);
  await world.runFor(3 * MINUTE);

  const quoted = await quotes(world);
  world.cluster.patch(world.cluster.get("NodePool", "general"), { spec: { disruption: { consolidateAfter: "1m" } } });
  await expectReached(world, quoted, least);
});

test("a cluster that leaves the Cluster Autoscaler, a node at a time, saves what was quoted", async () => {
  const world = scene({ seed: SEED, nodePools: [], nodeClasses: [], objects: [daemonSet("agent")] });
  const { cluster } = world;
  const old = Array.from({ length: 12 }, (_, index) => `aks-user-${index}`);
  for (const name of old) addStrangeNode(world, name, 8, { labels: { [LABEL.agentPool]: "user" } });
  await growAndShrink(world, { most: 8, left: 1 });
  const quoted = await quotes(world);

  cluster.add(aksClass(), onDemandPool({ classKind: "AKSNodeClass", requirements, disruption: {} }));
  for (const node of cluster.nodes()) cluster.patch(node, { spec: { unschedulable: true } });
  for (const name of old) {
    cluster.delete(...cluster.pods().filter(({ spec }) => spec.nodeName === name));
    await world.runFor(4 * MINUTE);
    cluster.kubelets.stop(name);
    cluster.delete(cluster.get("Node", name));
  }
  await expectReached(world, quoted, 20);
});
