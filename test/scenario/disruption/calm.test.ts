import { deployment, disruptionBudget, job, onDemandPool, oneOf, overlay } from "../../../sandbox/simulate/builders.ts";
import { HOUR, MINUTE, SECOND } from "../../../sandbox/simulate/clock.ts";
import { conditionOf } from "../../../shared/api/core/conditions.ts";
import { ANNOTATION, LABEL, TAINT } from "../../../shared/api/names.ts";
import { expectInStep, MEDIUM, scene, sizesIn, SMALL } from "../support.ts";
import {
  allowConsolidation,
  consolidating,
  driftPool,
  editPool,
  evictionsIn,
  expectNothingStray,
  journalOf,
  LARGE,
  oversized,
  quiet,
  setDisruption,
  watchDisrupted,
  whyOf,
} from "./support.ts";

const whenEmpty = (options = {}, disruption = {}) =>
  consolidating({ consolidationPolicy: "WhenEmpty", ...disruption }, { sizes: [MEDIUM], ...options });
const candidatesIn = (world) =>
  world.cluster.nodes().filter(({ spec }) => spec.taints?.some(({ key }) => key === TAINT.deletionCandidate.key));
const costOf = ({ metadata }) => metadata.annotations?.[ANNOTATION.podDeletionCost];
const placesOf = (world, app, label) =>
  world.cluster.pods(app).map(({ spec }) => world.cluster.get("Node", spec.nodeName).metadata.labels[label]);
const spreadOver = (topologyKey, app, whenUnsatisfiable) => ({
  topologySpreadConstraints: [{ maxSkew: 1, topologyKey, whenUnsatisfiable, labelSelector: { matchLabels: { app } } }],
});

/** Six full nodes, each with one pod of each of four workloads. */
async function sixNodes(options = {}, pool = whenEmpty()) {
  const apps = ["a", "b", "c", "d"];
  const objects = apps.map((app) => deployment(app, 6, { cpu: "900m", ...(app === "a" && options) }));
  const world = scene({ nodePools: [pool], objects });
  await quiet(world);
  expect([world.cluster.nodes().length, world.cluster.running()]).toEqual([6, 24]);
  return { world, apps };
}

describe("the price of an eviction", () => {
  /** A node whose 20 small pods could run for 10% less. */
  async function nearlyRight(annotations = {}) {
    const world = scene({
      nodePools: [consolidating({ consolidateAfter: "Never" }, { sizes: [MEDIUM], annotations })],
    });
    world.cluster.add(deployment("web", 20, { cpu: "150m", memory: "100Mi" }));
    await quiet(world);
    const requirements = [oneOf(LABEL.instanceType, MEDIUM, CHEAPER), oneOf(LABEL.capacityType, "on-demand")];
    world.cluster.add(overlay("dear", { requirements: [oneOf(LABEL.instanceType, MEDIUM)], price: "1.00" }));
    world.cluster.add(overlay("cheap", { requirements: [oneOf(LABEL.instanceType, CHEAPER)], price: "0.90" }));
    editPool(world, { spec: { template: { spec: { requirements } } } });
    allowConsolidation(world);
    await quiet(world);
    return world;
  }
  const CHEAPER = "Standard_F4s_v2";

  test("holds back a small saving until the load has been steady for long enough to trust it", async () => {
    const world = await nearlyRight();
    expect(await whyOf(world)).toEqual({
      reason: "NotWorthEvictions",
      message: expect.stringMatching(/^Saving \$0\.100 an hour for an expected 1h15m would not pay for 20 evictions/),
    });
    await world.runFor(HOUR);
    expect([sizesIn(world), evictionsIn(world).length]).toEqual([[CHEAPER], 20]);
  });

  test.each([
    ["0s", CHEAPER],
    ["2h", MEDIUM],
  ])("can be set for a pool: at %s it ends on %s", async (price, size) => {
    const world = await nearlyRight({ [ANNOTATION.evictionPrice]: price });
    await world.runFor(price === "0s" ? 0 : 70 * MINUTE);
    expect(sizesIn(world)).toEqual([size]);
  });

  test("that is no duration is refused with its cure", async () => {
    const world = scene({ nodePools: [onDemandPool({ annotations: { [ANNOTATION.evictionPrice]: "$1" } })] });
    await world.runFor(MINUTE);
    expect(conditionOf(world.cluster.get("NodePool", "general"), "ValidationSucceeded").message).toContain(
      "joinery.dev/eviction-price must be a duration, such as 15m",
    );
  });
});

describe("with no eviction", () => {
  test("a scale-down empties nodes, and leaves each workload in two zones", async () => {
    const { world, apps } = await sixNodes();
    for (const app of apps) world.cluster.scale(app, 2);
    await quiet(world);
    expectInStep(world, 2);
    expect(evictionsIn(world)).toEqual([]);
    for (const app of apps) expect(new Set(placesOf(world, app, LABEL.zone)).size).toBe(2);
  });

  test.each(["DoNotSchedule", "ScheduleAnyway"])("a scale-down keeps a %s spread over zones", async (when) => {
    const { world, apps } = await sixNodes(spreadOver(LABEL.zone, "a", when));
    for (const app of apps) world.cluster.scale(app, 3);
    await quiet(world);
    expect(new Set(placesOf(world, "a", LABEL.zone)).size).toBe(3);
  });

  test("a scale-down keeps a spread over both zones and hosts", async () => {
    const { world } = await sixNodes();
    const topologySpreadConstraints = [LABEL.zone, LABEL.hostname].flatMap(
      (key) => spreadOver(key, "e", "DoNotSchedule").topologySpreadConstraints,
    );
    world.cluster.add(deployment("e", 12, { cpu: "50m", memory: "50Mi", topologySpreadConstraints }));
    await quiet(world);
    world.cluster.scale("e", 6);
    await world.runFor(MINUTE);
    expect(new Set(placesOf(world, "e", LABEL.hostname)).size).toBe(6);
  });

  test("a scale-down leaves the nodes that cost money before those that are free", async () => {
    const world = scene({ nodePools: [whenEmpty()], objects: [deployment("web", 6, { cpu: "2500m" })] });
    await quiet(world);
    const zone = candidatesIn(world)[0].metadata.labels[LABEL.zone];
    world.cluster.add(overlay("reserved", { requirements: [oneOf(LABEL.zone, zone)], price: "0" }));
    await quiet(world);
    expect(candidatesIn(world).map(({ metadata }) => metadata.labels[LABEL.zone])).not.toContain(zone);
    world.cluster.scale("web", 3);
    await world.runFor(MINUTE);
    expect(placesOf(world, "web", LABEL.zone).filter((each) => each === zone)).toHaveLength(2);
  });

  test("a user's own deletion costs are never touched, nor undercut", async () => {
    const { world } = await sixNodes();
    const [first] = world.cluster.pods("a");
    world.cluster.patch(first, { metadata: { annotations: { [ANNOTATION.podDeletionCost]: "-1" } } });
    await quiet(world);
    expect(world.cluster.pods("a").map(costOf).filter(Boolean)).toEqual(["-1"]);
    world.cluster.scale("a", 5);
    await world.runFor(MINUTE);
    expect(world.cluster.pods("a").map(({ metadata }) => metadata.name)).not.toContain(first.metadata.name);
  });

  test("a pool that never consolidates gets no costs and no taints, and loses those that it had", async () => {
    const { world } = await sixNodes();
    world.cluster.scale("a", 0);
    world.cluster.scale("b", 0);
    await quiet(world);
    expect([candidatesIn(world).length > 0, world.cluster.pods().some(costOf)]).toEqual([true, true]);
    setDisruption(world, { consolidateAfter: "Never" });
    await quiet(world);
    expect([candidatesIn(world), world.cluster.pods().filter(costOf)]).toEqual([[], []]);
  });

  test("rollouts gather a half-empty pool's pods on fewer nodes", async () => {
    const { world } = await sixNodes();
    for (const app of ["a", "b"]) world.cluster.scale(app, 0);
    await quiet(world);
    expectInStep(world, 6);
    for (const app of ["c", "d"]) {
      for (let moved = 1; moved <= 6; moved++) {
        world.cluster.add(deployment(`${app}2`, moved, { cpu: "900m" }));
        await world.runFor(20 * SECOND);
        world.cluster.scale(app, 6 - moved);
        await world.runFor(20 * SECOND);
      }
    }
    await quiet(world);
    expect(world.cluster.nodes().length).toBeLessThanOrEqual(4);
    expect([world.cluster.running(), evictionsIn(world)]).toEqual([12, []]);
  });

  test("new jobs go to the fuller nodes, so the others empty as their jobs end", async () => {
    const world = scene({ nodePools: [consolidating({}, { sizes: [MEDIUM] })] });
    world.cluster.add(job("first", 600, { cpu: "900m", completions: 24, parallelism: 24 }));
    await world.runFor(5 * MINUTE);
    for (let index = 0; index < 30; index++) {
      world.cluster.add(job(`next-${index}`, 400, { cpu: "900m" }));
      await world.runFor(MINUTE);
    }
    expect([world.cluster.nodes().length, evictionsIn(world)]).toEqual([2, []]);
  });

  test("a preference to be apart still has a node for each replica", async () => {
    const { world } = await sixNodes(spreadOver(LABEL.hostname, "a", "ScheduleAnyway"));
    for (const app of ["b", "c", "d"]) world.cluster.scale(app, 0);
    await quiet(world);
    world.cluster.delete(...world.cluster.pods("a").slice(0, 2));
    await quiet(world);
    expect(new Set(placesOf(world, "a", LABEL.hostname)).size).toBe(6);
  });

  test("a workload that prefers to be apart reaches more nodes as it grows", async () => {
    const { world } = await sixNodes();
    for (const app of ["b", "c", "d"]) world.cluster.scale(app, 0);
    await quiet(world);
    world.cluster.add(deployment("e", 1, { cpu: "100m", ...spreadOver(LABEL.hostname, "e", "ScheduleAnyway") }));
    for (let replicas = 2; replicas <= 6; replicas++) {
      await world.runFor(90 * SECOND);
      world.cluster.scale("e", replicas);
    }
    await world.runFor(MINUTE);
    expect(new Set(placesOf(world, "e", LABEL.hostname)).size).toBe(6);
  });

  test("without the right to patch pods, consolidation still shrinks the pool", async () => {
    const world = scene({ nodePools: [consolidating({}, { sizes: [MEDIUM] })] });
    world.host.failFor(HOUR, "kube.patch.Pod", { status: 403 });
    world.cluster.add(deployment("web", 16, { cpu: "900m" }));
    await quiet(world);
    world.cluster.scale("web", 4);
    await quiet(world);
    expectInStep(world, 1);
  });
});

test.each([1, 2, 3])("drift moves no pod twice (seed %i)", async (seed) => {
  const objects = ["chat", "pad"].map((app) => deployment(app, 16, { cpu: "900m" }));
  const world = scene({
    seed,
    nodePools: [whenEmpty({}, { consolidateAfter: "1m", budgets: [{ nodes: "1" }] })],
    objects,
  });
  await quiet(world);
  world.cluster.scale("pad", 0);
  await world.runFor(seed === 1 ? 0 : 5 * MINUTE);
  driftPool(world);
  await quiet(world);
  expect(world.cluster.nodes().map(({ metadata }) => metadata.labels.release)).toEqual(["2", "2", "2", "2"]);
  expect(evictionsIn(world)).toHaveLength(16);
});

test("a drift that cannot go on does not crowd new pods onto the one fresh node", async () => {
  const objects = [deployment("db", 4, { cpu: "2500m" }), disruptionBudget("db", { minAvailable: 4 })];
  const world = scene({ nodePools: [whenEmpty()], objects });
  await quiet(world);
  driftPool(world);
  world.cluster.add(deployment("large", 1, { cpu: "2" }));
  await quiet(world);
  world.cluster.add(deployment("web", 4, { cpu: "100m", ...spreadOver(LABEL.hostname, "web", "ScheduleAnyway") }));
  await world.runFor(MINUTE);
  expect(new Set(placesOf(world, "web", LABEL.hostname)).size).toBeGreaterThanOrEqual(3);
});

describe("a move that is larger than the budget", () => {
  /** Three nodes with a pod each. No node can go alone, but one larger node would hold all the pods. */
  async function threeSmallNodes() {
    const world = scene({ nodePools: [onDemandPool({ sizes: [SMALL, MEDIUM] })] });
    for (const app of ["a", "b", "c"]) {
      world.cluster.add(deployment(app, 1, { cpu: "1100m" }));
      await world.runFor(2 * MINUTE);
    }
    expect(sizesIn(world)).toEqual([SMALL, SMALL, SMALL]);
    return world;
  }

  test("is made one node at a time", async () => {
    const world = await threeSmallNodes();
    const seen = watchDisrupted(world);
    allowConsolidation(world);
    await quiet(world);
    expect([sizesIn(world), seen.most, evictionsIn(world).length]).toEqual([[MEDIUM], 1, 3]);
    expect(await journalOf(world, "disrupt")).toHaveLength(1);
    expectNothingStray(world);
  });

  test.each([0, 1, 2])("survives a crash after eviction %i", async (skip) => {
    const world = await threeSmallNodes();
    const seen = watchDisrupted(world);
    world.host.crashOnce({ after: "kube.evict.Pod", skip });
    allowConsolidation(world);
    await quiet(world);
    expect([world.host.crashCount(), sizesIn(world), seen.most]).toEqual([1, [MEDIUM], 1]);
  });

  test("stops when the budget closes, and harms no node that has become protected", async () => {
    const world = await threeSmallNodes();
    allowConsolidation(world);
    await world.runUntil(() => evictionsIn(world).length === 1);
    setDisruption(world, { budgets: [{ nodes: "0" }] });
    await world.runUntilQuiet(20 * MINUTE);
    expect([evictionsIn(world).length, world.cluster.running()]).toEqual([1, 3]);
    expectNothingStray(world);
    expect((await whyOf(world)).reason).toBe("Budget");
  });

  test("lets a node go that empties while the replacement fails to come", async () => {
    const world = await threeSmallNodes();
    world.azure.control({ kind: "neverJoin", count: 1 });
    allowConsolidation(world);
    await world.runUntil(() => world.azure.machines().length === 4);
    world.cluster.scale("a", 0);
    await world.runFor(9 * MINUTE);
    expect(sizesIn(world).filter((size) => size === SMALL)).toHaveLength(2);
  });

  test("is named as the reason when it does not pay", async () => {
    const world = await threeSmallNodes();
    editPool(world, { metadata: { annotations: { [ANNOTATION.evictionPrice]: "10h" } } });
    allowConsolidation(world);
    await quiet(world);
    expect(await whyOf(world)).toEqual({
      reason: "NotWorthEvictions",
      message: expect.stringMatching(/^It could go only together with 2 other nodes\. Saving/),
    });
  });
});

test("a stuck drain does not slow another pool's move", async () => {
  const taints = [{ key: "batch", effect: "NoSchedule" }];
  const tolerations = [{ key: "batch", operator: "Exists" }];
  const world = await oversized();
  world.cluster.add(
    consolidating({}, { name: "batch", taints }),
    deployment("db", 1, { tolerations, nodeSelector: { [LABEL.nodePool]: "batch" } }),
    disruptionBudget("db", { minAvailable: 1 }),
  );
  await quiet(world);
  world.cluster.delete(world.cluster.claimsEverMade().at(-1));
  await world.runFor(5 * SECOND);
  allowConsolidation(world);
  await world.runFor(20 * SECOND);
  expect((await journalOf(world, "disrupt")).map(({ pool }) => pool)).toEqual(["general"]);
});

test("lifting do-not-disrupt from a pod wakes the app", async () => {
  const world = await oversized({ annotations: { [ANNOTATION.doNotDisrupt]: "true" } });
  allowConsolidation(world);
  await quiet(world);
  world.host.switches.timer = false;
  await world.runFor(MINUTE);
  expect(sizesIn(world)).toEqual([LARGE]);
  world.cluster.patch(world.cluster.pods("web")[0], { metadata: { annotations: { [ANNOTATION.doNotDisrupt]: null } } });
  await world.runFor(2 * SECOND);
  expect((await whyOf(world)).reason).toBe("Proposed");
});

describe("a pool of 300 pods", () => {
  async function grownBy(steps, podsPerStep) {
    const world = scene({ nodePools: [onDemandPool({ disruption: {} })] });
    world.cluster.add(deployment("web", 300, { cpu: "900m", memory: "3Gi" }));
    await world.runFor(3 * MINUTE);
    const before = world.azure.vmsEverCreated().length;
    for (let step = 1; step <= steps; step++) {
      world.cluster.scale("web", 300 + step * podsPerStep);
      await world.runFor(90 * SECOND);
    }
    return world.azure
      .vmsEverCreated()
      .slice(before)
      .map(({ size }) => size.vcpus);
  }

  test("that keeps growing buys room for its next pods too", async () => {
    expect((await grownBy(30, 1)).at(-1)).toBeGreaterThanOrEqual(8);
  });

  test("that takes one step buys only what that needs", async () => {
    expect((await grownBy(1, 7)).reduce((sum, vcpus) => sum + vcpus, 0)).toBeLessThanOrEqual(8);
  });
});
