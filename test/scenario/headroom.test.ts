import { deployment, oneOf, onDemandPool, provisioningRequest } from "../../sandbox/simulate/builders.ts";
import { HOUR, MINUTE, SECOND } from "../../sandbox/simulate/clock.ts";
import { ANNOTATION, CONSUMES_REQUEST, LABEL } from "../../shared/api/names.ts";
import { sizeHeadroom } from "../../shared/lifecycle/headroom/sizing.ts";
import { consolidating, editPool, passHours } from "./disruption/support.ts";
import { statusOf } from "./operate/support.ts";
import { expectInStep, MEDIUM, saidOf, scene } from "./support.ts";

const asking = (waits, budget) => ({ [ANNOTATION.headroomWaits]: waits, [ANNOTATION.headroomBudget]: budget });
const poolWith = (annotations) => consolidating({ consolidateAfter: "1m" }, { sizes: [MEDIUM], annotations });
const roomIn = async (world) => (await statusOf(world)).room?.[0];

/** Two full nodes. */
async function started(pool, pod = {}) {
  const world = scene({ nodePools: [pool], objects: [deployment("web", 6, pod)] });
  await world.runFor(5 * MINUTE);
  return world;
}

/** Three more pods for a while. Gives how long they waited. */
async function burst(world) {
  world.cluster.scale("web", 9);
  const tookMs = await world.runUntil(() => world.cluster.running() === 9);
  await world.runFor(4 * MINUTE);
  world.cluster.scale("web", 6);
  await world.runFor(8 * MINUTE);
  return tookMs;
}

test("the first burst waits and the next does not, and the room goes a day after the last", async () => {
  const world = await started(poolWith(asking("1%", "100%")));
  expect(await roomIn(world)).toMatchObject({ source: "NodePool/general", wanted: 0 });

  expect(await burst(world)).toBeGreaterThan(20 * SECOND);
  expect(await roomIn(world)).toMatchObject({ wanted: 3, ready: 3, pricePerHour: expect.closeTo(0.206, 2) });
  expect(await burst(world)).toBeLessThan(3 * SECOND);
  expectInStep(world, 3);

  await passHours(world, 24);
  await world.runFor(5 * MINUTE);
  expectInStep(world, 2);
});

test("a request's pods, which never wait for a boot, teach it nothing", async () => {
  const world = await started(poolWith(asking("1%", "100%")));
  world.cluster.add(...provisioningRequest("train", 3));
  await world.runFor(2 * MINUTE);
  world.cluster.add(deployment("train", 3, { annotations: { [CONSUMES_REQUEST[0]]: "train" } }));
  await world.runFor(4 * MINUTE);
  expect([world.cluster.running("train"), (await roomIn(world)).wanted]).toEqual([3, 0]);
});

test.each(["20%", "$0.1"])("a budget of %s buys no node that costs more, and the pool says so", async (budget) => {
  const world = await started(poolWith(asking("1%", budget)));
  await burst(world);
  const bought = world.azure.vmsEverCreated().length;
  await world.runFor(20 * MINUTE);
  expectInStep(world, 2);
  expect(world.azure.vmsEverCreated()).toHaveLength(bought);
  expect(saidOf(world, "NodePool")).toMatch(/HeadroomLimited/);
  expect((await roomIn(world)).message).toMatch(/too little/);
});

test("a lower budget gives the node up, and so does turning headroom off", async () => {
  for (const annotations of [asking("1%", "10%"), asking(null, null)]) {
    const world = await started(poolWith(asking("1%", "100%")));
    await burst(world);
    expectInStep(world, 3);
    editPool(world, { metadata: { annotations } });
    await world.runFor(5 * MINUTE);
    expectInStep(world, 2);
  }
});

test("the room is on nodes that the pool's pods can use", async () => {
  const pool = onDemandPool({ annotations: asking("1%", "$5"), taints: [{ key: "team", effect: "NoSchedule" }] });
  pool.spec.template.spec.requirements = [oneOf(LABEL.capacityType, "on-demand", "spot")];
  const pod = { nodeSelector: { [LABEL.capacityType]: "on-demand" }, tolerations: [{ operator: "Exists" }] };
  const world = await started(pool, pod);
  await burst(world);
  world.cluster.scale("web", 12);
  await world.runFor(5 * MINUTE);
  expect((await roomIn(world)).ready).toBeGreaterThan(2);
  expect(new Set(world.cluster.nodes().map(({ metadata }) => metadata.labels[LABEL.capacityType])).size).toBe(1);
});

test("a burst counts even if it is what ends the first window", async () => {
  const world = scene({ nodePools: [poolWith(asking("1%", "100%"))], objects: [deployment("web", 6)] });
  world.host.switches.timer = false;
  await world.runFor(50 * SECOND);
  world.host.switches.relay = false;
  await world.runFor(5 * MINUTE);
  world.host.switches.relay = true;
  await burst(world);
  expect(await roomIn(world)).toMatchObject({ wanted: 3 });
});

test("pods that only replace others are no burst", async () => {
  const world = await started(poolWith(asking("0%", "100%")));
  world.cluster.delete(...world.cluster.pods("web").slice(0, 3));
  await world.runFor(5 * MINUTE);
  expect(await roomIn(world)).toMatchObject({ wanted: 0 });
});

test.each([
  [asking("few", "8%"), /headroom-waits must be the percentage/],
  [asking(undefined, "8%"), /headroom-waits must be the percentage/],
  [asking("1%", "8"), /headroom-budget must be a percentage of the pool's price/],
])("%j is refused", async (annotations, words) => {
  const world = scene({ nodePools: [poolWith(JSON.parse(JSON.stringify(annotations)))] });
  await world.runFor(SECOND);
  expect(saidOf(world, "NodePool")).toMatch(words);
});

describe("sizing", () => {
  const shapes = { small: { requests: { cpu: 1000 } }, large: { requests: { cpu: 4000 } } };
  const burstOf = (pods, atMs = 0) => ({ atMs, pods, made: Object.values(pods).reduce((a, b) => a + b) });
  const usual = Array.from({ length: 90 }, () => burstOf({ small: 2 }));

  test.each([
    ["small pods share a large one's room", [burstOf({ small: 4 }), burstOf({ large: 1 })], 0, { large: 1 }],
    [
      "a loose target leaves rare bursts out",
      [...usual, burstOf({ small: 8 }), burstOf({ small: 8 })],
      0.07,
      { small: 2 },
    ],
    ["a strict one does not", [...usual, burstOf({ small: 8 }), burstOf({ small: 8 })], 0, { small: 8 }],
    ["one huge burst is no pattern", [...usual, burstOf({ small: 500 })], 0, { small: 4 }],
    ["old bursts count for less", [burstOf({ small: 8 }), burstOf({ small: 2 }, 20 * HOUR)], 0.25, { small: 2 }],
    ["a target of 100% needs none", usual, 1, {}],
  ])("%s", (_, bursts, target, room) => {
    expect(sizeHeadroom(bursts, shapes, target, Infinity).room).toEqual(room);
  });
});

test("a spot node for room is not replaced by a prepaid one that the budget would give up again", async () => {
  const options = { sizes: [MEDIUM], capacityTypes: ["spot", "on-demand"], annotations: asking("1%", "$0.1") };
  const world = scene({ nodePools: [consolidating({ consolidateAfter: "1m" }, options)] });
  world.applyCommitments([{ kind: "savingsPlan", name: "plan", quantity: 5, discount: 0.3 }]);
  world.cluster.add(deployment("web", 6));
  await world.runFor(5 * MINUTE);
  await burst(world);

  expect(world.azure.vmsEverCreated().map(({ spot }) => spot)).toEqual([false, false, false, true]);
  expectInStep(world, 3);
});
