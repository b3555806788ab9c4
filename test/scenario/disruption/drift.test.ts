import { deployment, disruptionBudget, onDemandPool, oneOf, overlay } from "../../../sandbox/simulate/builders.ts";
import { MINUTE } from "../../../sandbox/simulate/clock.ts";
import { simulate } from "../../../sandbox/simulate/world.ts";
import { conditionOf } from "../../../shared/api/core/conditions.ts";
import { ANNOTATION, LABEL } from "../../../shared/api/names.ts";
import { expectInStep, MEDIUM, sizesIn, SMALL, warningsIn } from "../support.ts";
import {
  driftPool,
  editPool,
  evictionsIn,
  expectNothingStray,
  faultsOf,
  journalOf,
  markedIn,
  namesOf,
  passHours,
  quiet,
  serving,
  watchDisrupted,
  watchRunning,
  whyOf,
} from "./support.ts";

const pool = (nodes, options = {}) =>
  onDemandPool({ sizes: [SMALL, MEDIUM], disruption: { consolidateAfter: "Never", budgets: [{ nodes }] }, ...options });
const editClass = (world, spec) => world.cluster.patch(world.cluster.get("AzureNodeClass", "default"), { spec });
const annotatePool = (world, kubelet) =>
  editPool(world, { metadata: { annotations: { [ANNOTATION.kubeletCompatibility]: kubelet } } });
const setRequirements = (world, ...requirements) => editPool(world, { spec: { template: { spec: { requirements } } } });
const frozen = () =>
  serving(1, {
    nodePools: [
      pool("0", {
        annotations: { [ANNOTATION.kubeletCompatibility]: '{"maxPods":50,"kubeReserved":{"memory":"1Gi"}}' },
      }),
    ],
  });
const reasonIn = (world) => conditionOf(world.cluster.claims()[0], "Drifted")?.reason;

test.each([
  ["NodePoolDrifted", (world) => driftPool(world)],
  ["RequirementsDrifted", (world) => setRequirements(world, oneOf(LABEL.instanceType, MEDIUM))],
  ["NodeClassDrift", (world) => editClass(world, { osDiskSizeGB: 200 })],
  ["KubeletDrifted", (world) => annotatePool(world, '{"maxPods":60}')],
])("%s is shown on the claim", async (reason, edit) => {
  const world = await frozen();
  edit(world);
  await world.runFor(2 * MINUTE);
  expect(reasonIn(world)).toBe(reason);
  expect(await whyOf(world)).toEqual({ reason: "Budget", message: expect.stringMatching(/^It is drifted: /) });
});

test.each([
  ["wider requirements", (world) => setRequirements(world)],
  ["limits and weight", (world) => editPool(world, { spec: { weight: 5, limits: { cpu: "100" } } })],
  ["tags", (world) => editClass(world, { tags: { team: "shop" } })],
  [
    "an overlay",
    (world) =>
      world.cluster.add(
        overlay("all", { requirements: [], priceAdjustment: "+10%", capacity: { "example.com/fuse": "1" } }),
      ),
  ],
  [
    "a reformatted kubelet annotation",
    (world) => annotatePool(world, '{ "kubeReserved": {"memory": "1024Mi"}, "maxPods": 50 }'),
  ],
  ["a kubelet annotation that cannot be read", (world) => annotatePool(world, "{")],
  [
    "equal kubelet settings moved into the class",
    (world) => {
      editClass(world, { kubelet: { maxPods: 50, kubeReserved: { memory: "1Gi" } } });
      annotatePool(world, null);
    },
  ],
])("no drift comes of %s", async (_, edit) => {
  const world = await frozen();
  edit(world);
  await world.runFor(2 * MINUTE);
  expect(reasonIn(world)).toBeUndefined();
});

test("drift clears when its cause is undone", async () => {
  const world = await frozen();
  editClass(world, { osDiskSizeGB: 200 });
  await world.runUntil(() => reasonIn(world));
  editClass(world, { osDiskSizeGB: null });
  await world.runUntil(() => !reasonIn(world), 2 * MINUTE);
});

test("a partial SKU list drifts nothing, until the size stays missing", async () => {
  const world = await frozen();
  world.azure.control({ kind: "partialSkus", omit: [SMALL] });
  await passHours(world, 13);
  expect(reasonIn(world)).toBeUndefined();
  await passHours(world, 25);
  expect(reasonIn(world)).toBe("InstanceTypeNotFound");
});

test("a roll replaces every node once, within both kinds of budget", async () => {
  const world = await serving(5, { nodePools: [pool("2")], objects: [disruptionBudget("web", { minAvailable: 4 })] });
  const [disrupted, running] = [watchDisrupted(world), watchRunning(world, "web")];
  driftPool(world);
  await quiet(world);

  expect(world.cluster.nodes().map(({ metadata }) => metadata.labels.release)).toEqual(Array(5).fill("2"));
  expect(world.azure.vmsEverCreated()).toHaveLength(10);
  expect([disrupted.most, running.least]).toEqual([2, 4]);
  expectInStep(world, 5);
  expectNothingStray(world);
});

test("a drifted node is replaced at any price, and an empty one by nothing", async () => {
  const world = await serving(2, { nodePools: [pool("1")] });
  world.cluster.scale("web", 1);
  await world.runFor(MINUTE);
  setRequirements(world, oneOf(LABEL.instanceType, MEDIUM));
  await quiet(world);
  expect(sizesIn(world)).toEqual([MEDIUM]);
  expect(world.azure.vmsEverCreated()).toHaveLength(3);
});

test("a drifted node stays while its pods would have nowhere to go", async () => {
  const world = await serving(1, { nodePools: [pool("1")] });
  editPool(world, { spec: { template: { spec: { taints: [{ key: "example.com/private", effect: "NoSchedule" }] } } } });
  await quiet(world);
  expect(evictionsIn(world)).toEqual([]);
  expect(await whyOf(world)).toEqual({
    reason: "PodsWouldNotFit",
    message: expect.stringContaining("example.com/private"),
  });
});

test("when new nodes are drifted from birth, the roll stops and says why", async () => {
  const world = await serving(3, { nodePools: [pool("1")] });
  // As a mutating webhook or a GitOps tool might.
  const meddled = new Set(namesOf(world.cluster.claims()));
  let isMeddling = true;
  world.cluster.api.watch("NodeClaim", (claim) => {
    if (!claim || !isMeddling || meddled.has(claim.metadata.name)) return;
    meddled.add(claim.metadata.name);
    world.clock.after(0, () =>
      world.cluster.patch(claim, { metadata: { annotations: { [ANNOTATION.poolHash]: "1" } } }),
    );
  });
  driftPool(world);
  await passHours(world, 3);

  expect(world.azure.vmsEverCreated()).toHaveLength(4);
  expect(warningsIn(world)).toContain("drifted from the start");
  expect((await whyOf(world)).reason).toBe("DriftedFromBirth");

  isMeddling = false;
  driftPool(world, "3");
  await quiet(world);
  expect(markedIn(world, "Drifted")).toEqual([]);
  expectInStep(world, 3);
});

test("a pool that is edited again in mid-roll ends up as last edited", async () => {
  const world = await serving(2, { nodePools: [pool("1")] });
  driftPool(world);
  await world.runUntil(() => world.azure.machines().length === 3);
  driftPool(world, "3");
  await quiet(world);
  expect(world.cluster.nodes().map(({ metadata }) => metadata.labels.release)).toEqual(["3", "3"]);
});

test.each([1, 2, 3, 4])("splits no node into two whose pods kube-scheduler would mix up (seed %i)", async (seed) => {
  const requirements = [oneOf("karpenter.azure.com/sku-family", "D", "E", "F")];
  const world = simulate({ seed, nodePools: [onDemandPool({ requirements })] });
  const labelSelector = { matchLabels: { app: "cart" } };
  const spread = { maxSkew: 1, topologyKey: LABEL.zone, whenUnsatisfiable: "DoNotSchedule", labelSelector };
  world.cluster.add(
    deployment("web", 20, { cpu: "1", memory: "1Gi" }),
    deployment("cart", 6, { cpu: "1500m", memory: "3Gi", topologySpreadConstraints: [spread] }),
    disruptionBudget("cart", { maxUnavailable: 1 }),
  );
  await world.runUntil(() => world.cluster.running() === 26);
  world.cluster.scale("web", 3);
  await world.runFor(MINUTE);
  const boughtForPods = async () => (await journalOf(world, "plan")).filter(({ reason }) => reason === "PendingPods");
  const before = await boughtForPods();

  driftPool(world);
  await world.runFor(20 * MINUTE);
  expect(markedIn(world, "Drifted")).toEqual([]);
  expect(await boughtForPods()).toEqual(before);
});

test("doctor warns of a drifted node that its pods have kept for an hour, and a pause does not hide the drift", async () => {
  const world = await serving(1, { nodePools: [pool("1")], objects: [disruptionBudget("web", { maxUnavailable: 0 })] });
  driftPool(world);
  await world.runFor(5 * MINUTE);
  expect(await faultsOf(world)).toBe("");
  await passHours(world, 1);
  expect(await faultsOf(world)).toMatch(/^warning: Drift has not replaced general-\w+ .* \(PodDisruptionBudget\)/);

  world.setPaused(true);
  await world.runFor(1);
  expect(await whyOf(world)).toEqual({ reason: "Paused", message: expect.stringMatching(/^It is drifted: .*paused/) });
});
