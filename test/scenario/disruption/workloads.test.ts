import {
  daemonSet,
  deployment,
  job,
  localVolume,
  onDemandPool,
  pendingPod,
} from "../../../sandbox/simulate/builders.ts";
import { HOUR, MINUTE } from "../../../sandbox/simulate/clock.ts";
import { timestampOf } from "../../../shared/api/core/conditions.ts";
import { ANNOTATION } from "../../../shared/api/names.ts";
import { podCost } from "../../../shared/disruption/candidates/disruptable-nodes.ts";
import { expectInStep, scene, sizesIn, SMALL } from "../support.ts";
import {
  allowConsolidation,
  consolidating,
  driftPool,
  editPool,
  evictionsIn,
  faultsOf,
  LARGE,
  namesOf,
  oversized,
  passHours,
  quiet,
  serving,
  whyOf,
} from "./support.ts";

const safeToEvict = (value) => ({ annotations: { [ANNOTATION.safeToEvict]: value } });

test.each([{ priority: -1e9 }, { annotations: { [ANNOTATION.podDeletionCost]: "-2147483647" } }])(
  "a node is not empty for its pod having %j",
  async (options) => {
    const world = scene({ nodePools: [consolidating()], objects: [deployment("batch", 1, options)] });
    await world.runFor(5 * MINUTE);
    expect([world.azure.vmsEverCreated().length, evictionsIn(world)]).toEqual([1, []]);
  },
);

test.each([
  ["268435456", 3],
  ["lots", 1],
  ["99999999999", 1],
  [undefined, 2],
])("a disruption-cost of %s, beside a pod-deletion-cost, weighs %i", (value, cost) => {
  const annotations = { [ANNOTATION.disruptionCost]: value, [ANNOTATION.podDeletionCost]: "134217728" };
  expect(podCost(pendingPod("web", { annotations }))).toBe(cost);
});

describe("consolidation", () => {
  test.each([
    ["safe-to-evict false", deployment("task", 1, { cpu: "100m", ...safeToEvict("false") }), "DoNotDisrupt"],
    ["no controller", pendingPod("task", { cpu: "100m" }), "IrreplaceablePod"],
    ["a Job", job("task", 3600, { cpu: "100m" }), "IrreplaceablePod"],
  ])("evicts no pod with %s", async (_, workload, reason) => {
    const world = await oversized();
    world.cluster.add(workload);
    await world.runFor(MINUTE);
    allowConsolidation(world);
    await quiet(world);
    expect(evictionsIn(world)).toEqual([]);
    expect(await whyOf(world)).toEqual({ reason, message: expect.stringContaining("default/task") });
  });

  test.each([
    pendingPod("task", { cpu: "100m", ...safeToEvict("true") }),
    job("task", 3600, { cpu: "100m", ...safeToEvict("true") }),
    daemonSet("agent", safeToEvict("false")),
  ])("is not held by a $kind with safe-to-evict", async (workload) => {
    const world = await oversized();
    world.cluster.add(workload);
    allowConsolidation(world);
    await quiet(world);
    expect(sizesIn(world)).toEqual([SMALL]);
  });

  test("spares a Node with scale-down-disabled", async () => {
    const world = await oversized();
    world.cluster.patch(world.cluster.nodes()[0], {
      metadata: { annotations: { [ANNOTATION.scaleDownDisabled]: "true" } },
    });
    allowConsolidation(world);
    await quiet(world);
    expect(sizesIn(world)).toEqual([LARGE]);
  });

  test("does not trust a stored pod index that lacks the annotations", async () => {
    const world = await oversized(safeToEvict("false"));
    await world.runFor(2 * MINUTE);
    const path = "clusters/main/pods.json";
    const { version, value } = JSON.parse(world.blobs.read(path).text);
    for (const { metadata } of value.pods.shapes) metadata.annotations = {};
    world.blobs.write(path, JSON.stringify({ version, value: { ...value, slimRevision: undefined } }));
    world.host.restart();
    world.cluster.delete(world.cluster.claims()[0]);
    await quiet(world);
    expect(evictionsIn(world)).toEqual([]);
    expect(await faultsOf(world)).toMatch(`${ANNOTATION.safeToEvict}: "false"`);
  });
});

test("a pod for which kube-scheduler keeps room counts on that node", async () => {
  const world = await serving(1, { nodePools: [consolidating()] });
  world.cluster.add(pendingPod("urgent", { schedulingGates: [{ name: "example.com/wait" }] }));
  world.cluster.api.amend(world.cluster.pod("urgent"), {
    status: { nominatedNodeName: world.cluster.nodes()[0].metadata.name },
  });
  world.cluster.scale("web", 0);
  await quiet(world);
  expect(await whyOf(world)).toEqual({ reason: "Nominated", message: expect.stringContaining("default/urgent") });
});

describe("a local volume", () => {
  function addVolume(world, node = world.cluster.nodes()[0]) {
    const { objects } = localVolume("data", node.metadata.name);
    world.cluster.add(...objects);
    return objects;
  }

  test("keeps its node from consolidation, emptiness and drift though no pod uses it, until it is deleted", async () => {
    const world = await oversized({}, { terminationGracePeriod: "1m" });
    const objects = addVolume(world);
    for (const change of [allowConsolidation, () => world.cluster.scale("web", 0), driftPool]) {
      change(world);
      await quiet(world);
      expect(await whyOf(world)).toEqual({ reason: "LocalVolume", message: expect.stringContaining("default/data") });
    }
    expect(world.azure.vmsEverCreated()).toHaveLength(1);
    world.cluster.delete(...objects);
    await quiet(world);
    expectInStep(world, 0);
  });

  test("that is made while a replacement starts calls the move off", async () => {
    const world = await oversized();
    allowConsolidation(world);
    await world.runUntil(() => world.azure.machines().length === 2);
    addVolume(world);
    await quiet(world);
    expect([sizesIn(world), evictionsIn(world)]).toEqual([[LARGE], []]);
  });

  test("makes its node the last that a static pool gives up", async () => {
    const world = await serving(2, { nodePools: [onDemandPool({ replicas: 2, sizes: [SMALL] })] });
    world.cluster.scale("web", 1);
    await world.runFor(MINUTE);
    const idle = world.cluster.nodes().find(({ metadata }) => metadata.name !== world.cluster.pods()[0].nodeName);
    addVolume(world, idle);
    editPool(world, { spec: { replicas: 1 } });
    await quiet(world);
    expect(namesOf(world.cluster.nodes())).toEqual([idle.metadata.name]);
  });

  test("gives a node that falls silent a day to recover", async () => {
    const world = await serving(1);
    const [vm] = world.azure.machines();
    addVolume(world);
    world.cluster.kubelets.cutOff(vm.name);
    await passHours(world, 23);
    expect(await faultsOf(world)).toMatch("it holds a local volume");
    expect(vm.state).toBe("running");
    await passHours(world, 2);
    await world.runUntil(() => vm.state === "deleted", 5 * MINUTE);
  });

  test.each([
    [undefined, 720, "running"],
    ["48h", 48, "deleted"],
  ])("with expireAfter %s leaves its machine, %i hours on, %s", async (expireAfter, hours, state) => {
    const world = await serving(1, { nodePools: [onDemandPool({ expireAfter })] });
    addVolume(world);
    const creationTimestamp = timestampOf(world.nowMs - hours * HOUR + 5 * MINUTE);
    world.cluster.api.amend(world.cluster.claims()[0], { metadata: { creationTimestamp } });
    await world.runFor(4 * MINUTE);
    expect(world.azure.vmsEverCreated()).toHaveLength(1);
    await world.runFor(4 * MINUTE);
    expect(world.azure.vmsEverCreated()[0].state).toBe(state);
    expect(/past its expireAfter/.test(await faultsOf(world))).toBe(state === "running");
  });
});

test("a move whose pods have all gone does not wait for its replacement", async () => {
  const world = await oversized();
  world.cluster.timing.readyMs = HOUR;
  allowConsolidation(world);
  await world.runUntil(() => world.cluster.nodes().length === 2);
  world.cluster.scale("web", 0);
  await world.runFor(3 * MINUTE);
  expectInStep(world, 0);
});

test("an empty node does not wait out the pause after a move that was called off", async () => {
  const world = await oversized();
  world.host.failFor(HOUR, "kube.create.NodeClaim", { status: 403 });
  allowConsolidation(world);
  await world.runFor(12 * MINUTE);
  expect((await whyOf(world)).reason).toBe("BackingOff");
  world.cluster.scale("web", 0);
  await world.runFor(3 * MINUTE);
  expectInStep(world, 0);
});
