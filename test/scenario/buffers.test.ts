import {
  buffer,
  deployment,
  manifest,
  onDemandPool,
  onePerNode,
  pendingPod,
  podTemplate,
} from "../../sandbox/simulate/builders.ts";
import { HOUR, MINUTE, SECOND } from "../../sandbox/simulate/clock.ts";
import { conditionOf, isTrue } from "../../shared/api/core/conditions.ts";
import { consolidating, driftPool, evictionsIn, LARGE, quiet, taintedIn, whyOf } from "./disruption/support.ts";
import { explain, statusOf } from "./operate/support.ts";
import { expectInStep, MEDIUM, saidOf, scene, sizesIn, SMALL, warningsIn } from "./support.ts";

const bought = (world) => world.azure.vmsEverCreated().length;
const spare = (world, name = "spare") => world.cluster.get("CapacityBuffer", name);
const stateOf = (world, name = "spare") => conditionOf(spare(world, name), "Provisioning")?.reason;
const isFull = (world) => stateOf(world) === "FitsExistingCapacity";
const resize = (world, replicas) => world.cluster.patch(spare(world), { spec: { replicas } });
const eager = (options = {}, disruption = {}) => consolidating({ consolidateAfter: "0s", ...disruption }, options);

async function filled(replicas, pod = {}, pool = eager(), objects = []) {
  const world = scene({ nodePools: [pool], objects: [...objects, ...buffer("spare", replicas, pod)] });
  await world.runUntil(() => isFull(world));
  await quiet(world);
  return world;
}

test("room is bought, kept, taken with no wait, refilled at once, and given up with the buffer", async () => {
  const world = await filled(3);
  expect(sizesIn(world)).toEqual([MEDIUM]);
  expect(spare(world).status).toMatchObject({
    replicas: 3,
    podTemplateRef: { name: "spare" },
    podTemplateGeneration: 1,
    conditions: [{ type: "ReadyForProvisioning", status: "True", reason: "Resolved" }, { status: "True" }],
  });
  await world.runFor(20 * MINUTE + 5 * SECOND);
  expect(bought(world)).toBe(1);

  world.cluster.add(deployment("web", 3));
  await world.runUntil(() => world.cluster.running("web") === 3, 3 * SECOND);
  await world.runUntil(() => bought(world) === 2, 5 * SECOND);
  await world.runUntil(() => !isFull(world), SECOND);
  await world.runUntil(() => isFull(world));

  world.cluster.delete(spare(world));
  await quiet(world);
  expectInStep(world, 1);
  expect([evictionsIn(world), warningsIn(world)]).toEqual([[], ""]);
});

test("status and explain say whose room a node holds, and what it costs", async () => {
  const world = await filled(3);
  const { room, nodes } = await statusOf(world);
  const source = "CapacityBuffer/default/spare";
  expect(room).toMatchObject([{ source, wanted: 3, ready: 3, pricePerHour: nodes[0].pricePerHour }]);
  const { text } = await explain(world, "node", nodes[0].name);
  expect(text).toContain(`Room for 3 pods of ${source}: 3 CPU`);
  expect(text).toContain(`Planned ${MEDIUM} for room for 3 pods of ${source}`);
  expect(text).toContain("its spare room");
});

test("an idle pass does not plan, and without a buffer it seldom looks for one", async () => {
  const world = await filled(3);
  const callsIn = async (name) => {
    const before = world.calls.made(name).length;
    await world.runFor(10 * MINUTE);
    return world.calls.made(name).length - before;
  };
  await world.runFor(3 * MINUTE);
  expect(await callsIn("kube.list.DaemonSet")).toBeLessThanOrEqual(1);
  world.cluster.delete(spare(world));
  await quiet(world);
  expect(await callsIn("kube.list.CapacityBuffer")).toBeLessThanOrEqual(3);

  world.cluster.add(...buffer("late", 1));
  await world.runUntil(() => bought(world) === 2, 2 * SECOND);
});

test.each([
  [{ percentage: 25 }, 3],
  [{ percentage: 25, replicas: 5 }, 5],
  [{ percentage: 50, replicas: 1, limits: { cpu: "450m", "nvidia.com/gpu": "0" } }, 4],
  [{ limits: { memory: "512Mi" } }, 2],
  [{ replicas: 0 }, 0],
])("%j of ten replicas is %i pods", async (spec, replicas) => {
  const scalableRef = { kind: "Deployment", name: "web" };
  const object = manifest("CapacityBuffer", "spare", { spec: { scalableRef, ...spec } });
  const world = scene({ objects: [deployment("web", 10, { cpu: "100m" }), object] });
  await world.runFor(SECOND);
  expect([spare(world).status.replicas, stateOf(world)]).toEqual([
    replicas,
    replicas > 0 ? "RequiresNewCapacity" : "BufferEmpty",
  ]);
});

test.each([
  [{ podTemplateRef: { name: "gone" }, replicas: 1 }, "PodTemplateNotFound"],
  [{ scalableRef: { kind: "StatefulSet", name: "gone" }, replicas: 1 }, "ScalableRefNotFound"],
  [{ scalableRef: { kind: "Job", name: "shape" }, replicas: 1 }, "ResolutionFailed"],
  [{ podTemplateRef: { name: "shape" }, limits: { "nvidia.com/gpu": 4 } }, "ResolutionFailed"],
  [{ podTemplateRef: { name: "shape" }, replicas: 2_000_000_000 }, "ResolutionFailed"],
])("%j is %s, and buys nothing", async (spec, reason) => {
  const world = scene({ objects: [podTemplate("shape"), manifest("CapacityBuffer", "spare", { spec })] });
  await world.runFor(SECOND);
  expect(spare(world).status.conditions).toMatchObject([
    { status: "False", reason },
    { status: "False", reason: "NotReadyForProvisioning" },
  ]);
  expect(bought(world)).toBe(0);
});

describe("disruption", () => {
  test("a buffer that shrinks gets a smaller node, once, and has its room throughout", async () => {
    const world = await filled(7);
    expect(sizesIn(world)).toEqual([LARGE]);
    resize(world, 1);
    await world.runUntil(() => taintedIn(world).length > 0);
    expect(world.cluster.claims().filter((claim) => isTrue(claim, "Initialized"))).toHaveLength(2);
    await world.runFor(HOUR);
    expect([sizesIn(world), bought(world), isFull(world)]).toEqual([[SMALL], 2, true]);
  });

  test("consolidation leaves the room that a buffer has beside real pods", async () => {
    const objects = [deployment("web", 1), deployment("filler", 1, { cpu: "6" })];
    const world = scene({ nodePools: [eager()], objects });
    await world.runUntil(() => world.cluster.running() === 2);
    world.cluster.add(...buffer("spare", 2));
    world.cluster.scale("filler", 0);
    await world.runFor(HOUR);
    expect([sizesIn(world), isFull(world)]).toEqual([[MEDIUM], true]);
    expect(bought(world)).toBeLessThanOrEqual(3);
  });

  test("room moves to where pods have left some, so that its own node goes as empty", async () => {
    const pool = eager({ sizes: [MEDIUM] }, { consolidationPolicy: "WhenEmpty" });
    const world = await filled(2, {}, pool, [deployment("web", 3)]);
    expectInStep(world, 2);
    world.cluster.scale("web", 1);
    await quiet(world);
    expectInStep(world, 1);
    expect([bought(world), isFull(world)]).toEqual([2, true]);
  });

  test.each([{}, { limits: { cpu: "4" } }])("a drifted node is replaced, with limits of %j", async (options) => {
    const world = await filled(3, {}, eager(options));
    driftPool(world);
    await world.runFor(20 * MINUTE);
    expect(world.cluster.nodes().map(({ metadata }) => metadata.labels.release)).toEqual(["2"]);
    expect([bought(world), isFull(world)]).toEqual([2, true]);
  });

  test("a buffer that cannot be placed says why, and blocks nothing", async () => {
    const objects = [deployment("web", 1), deployment("filler", 1, { cpu: "6" })];
    const world = scene({ nodePools: [eager()], objects: [...objects, ...buffer("huge", 2, { cpu: "100" })] });
    await world.runUntil(() => world.cluster.running() === 2);
    world.cluster.scale("filler", 0);
    await world.runFor(HOUR);
    expect([sizesIn(world), stateOf(world, "huge")]).toEqual([[SMALL], "RequiresNewCapacity"]);
    expect(saidOf(world, "CapacityBuffer")).toMatch(/FailedScheduling: .*2 cannot be placed: needs 100 CPU/);
  });

  test.each([
    ["kube.list.CapacityBuffer", 403],
    ["kube.get.PodTemplate", 403],
  ])("nothing is deleted while %s gives %i", async (call, status) => {
    const world = await filled(3);
    world.host.failFor(HOUR, call, { status });
    await world.runFor(10 * MINUTE);
    expectInStep(world, 1);
    expect((await whyOf(world)).reason).toBe("RoomUnknown");
    expect(world.host.logs.filter(({ message }) => message === "Pass failed")).toEqual([]);
  });
});

describe("under a limit", () => {
  test("pods that come with a buffer are served first", async () => {
    const objects = [...buffer("spare", 7), pendingPod("real", { cpu: "7" })];
    const world = scene({ nodePools: [eager({ limits: { cpu: "8" } })], objects });
    await world.runFor(10 * MINUTE);
    expect([world.cluster.running(), bought(world), isFull(world)]).toEqual([1, 1, false]);
  });

  test("as few nodes as will do give way to a pod that fits on none of them", async () => {
    const pool = onDemandPool({ sizes: [SMALL, MEDIUM], limits: { cpu: "8" } });
    const world = await filled(4, onePerNode("spare"), pool);
    world.cluster.add(pendingPod("real", { cpu: "3" }));
    await world.runUntil(() => world.cluster.running() === 1, 10 * MINUTE);
    await world.runFor(20 * MINUTE);
    expect([sizesIn(world).sort(), bought(world)]).toEqual([[SMALL, SMALL, MEDIUM], 5]);
  });
});

describe("nodes that are of no use to a buffer are bought ever more rarely", () => {
  const taint = { key: "example.com/agent", effect: "NoSchedule" };
  const later = (world, afterMs, act) =>
    world.cluster.api.watch("Node", (node, before) => {
      if (node && !before) world.clock.after(afterMs, () => world.cluster.api.current(node) && act(node));
    });

  test.each([
    [
      "tainted late",
      (world) => later(world, 7 * MINUTE, (node) => world.cluster.patch(node, { spec: { taints: [taint] } })),
    ],
    ["deleted by something else", (world) => later(world, 2 * MINUTE, (node) => world.cluster.delete(node))],
    [
      "too small",
      (world) =>
        (world.cluster.alterNode = (node) => ({
          ...node,
          status: { ...node.status, allocatable: { ...node.status.allocatable, cpu: "500m" } },
        })),
    ],
  ])("%s", async (_, spoil) => {
    const world = scene({ nodePools: [eager()], objects: buffer("spare", 1) });
    spoil(world);
    await world.runFor(2 * HOUR);
    const before = bought(world);
    await world.runFor(HOUR);
    expect(bought(world) - before).toBeLessThanOrEqual(2);
    expect(saidOf(world, "NodePool")).toMatch(/BackingOff/);
  });
});
