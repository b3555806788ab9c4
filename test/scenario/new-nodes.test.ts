import {
  azureClass,
  daemonSet,
  deployment,
  disruptionBudget,
  job,
  onDemandPool,
  oneOf,
  pendingPod,
} from "../../sandbox/simulate/builders.ts";
import { HOUR, MINUTE, SECOND } from "../../sandbox/simulate/clock.ts";
import { conditionOf } from "../../shared/api/core/conditions.ts";
import { ANNOTATION, LABEL, TAINT } from "../../shared/api/names.ts";
import { deletedBy, expectInStep, MEDIUM, saidOf, scene, sizesIn, SMALL, statusOf, web } from "./support.ts";

const AGENT = { key: "example.com/agent", effect: "NoSchedule" };
const bought = (world) => world.azure.vmsEverCreated().length;
const health = (world) => conditionOf(world.cluster.get("NodePool", "general"), "NodeRegistrationHealthy");

const joinWith = (world, taint) =>
  (world.cluster.alterNode = (node) => ({ ...node, spec: { ...node.spec, taints: [...node.spec.taints, taint] } }));

/** Lifts a taint from each new Node after a while, but for the first few. */
function lift(world, { key }, afterMs, skipped = 0) {
  world.cluster.api.watch("Node", (node, before) => {
    if (!node || before || skipped-- > 0) return;
    world.clock.after(afterMs, () => {
      const current = world.cluster.api.current(node);
      if (current) world.cluster.patch(current, { spec: { taints: current.spec.taints.filter((t) => t.key !== key) } });
    });
  });
}

test("a taint that outlasts its cordon is waited for, and is not blamed on the pool", async () => {
  const world = scene({ objects: [web(1)] });
  joinWith(world, TAINT.cordon);
  lift(world, TAINT.cordon, MINUTE);
  await world.runUntil(() => world.cluster.nodes().length === 1);
  await world.runFor(50 * SECOND);
  expect(conditionOf(world.cluster.claims()[0], "Initialized")).toMatchObject({
    status: "Unknown",
    message: "Kubernetes has yet to lift the taint of its cordon",
  });

  await world.runUntilQuiet();
  expect([world.cluster.running(), bought(world)]).toEqual([1, 1]);
});

describe("a node that does not initialize", () => {
  const nodePools = () => [onDemandPool({ startupTaints: [AGENT] })];

  test.each([
    [30, {}],
    [8, { ttlAfterNotInitialized: "8m" }],
  ])("is replaced after %i minutes, with a warning that names what it lacks", async (minutes, settings) => {
    const world = scene({ nodePools: nodePools(), objects: [web(1)], settings });
    lift(world, AGENT, 20 * SECOND, 1);

    const tookMs = await world.runUntil(() => world.cluster.running() === 1);
    await world.runUntilQuiet();

    expect(tookMs / MINUTE).toBeGreaterThan(minutes);
    expect(tookMs / MINUTE).toBeLessThan(minutes + 3);
    expect(saidOf(world, "NodeClaim")).toMatch(/InitializationTimedOut: .*example.com\/agent/);
    expectInStep(world, 1);
  });

  test("is followed by one machine at a time, ever more rarely, and by all once one works", async () => {
    const world = scene({ nodePools: nodePools(), objects: [web(8)] });
    await world.runFor(4 * HOUR);
    expect(bought(world)).toBeLessThanOrEqual(8 + 6);
    expect(health(world)).toMatchObject({ status: "False", reason: "StartupTaintsExist" });

    lift(world, AGENT, 20 * SECOND);
    await world.runUntil(() => world.cluster.running() === 1, 2 * HOUR);
    await world.runUntil(() => world.cluster.running() === 8, 90 * SECOND);
    await world.runUntilQuiet();
    expect(health(world).status).toBe("True");
  });

  test("has the full time in a static pool", async () => {
    const world = scene({ nodePools: [onDemandPool({ replicas: 3, startupTaints: [AGENT] })] });
    lift(world, AGENT, 10 * MINUTE);

    await world.runFor(15 * MINUTE);

    expect(world.cluster.claims().map((claim) => statusOf(claim, "Initialized"))).toEqual(["True", "True", "True"]);
    expect(bought(world)).toBe(3);
  });

  test("before its pods leave is not held against a pool that is merely slow", async () => {
    const world = scene({ nodePools: nodePools(), objects: [web(6)] });
    lift(world, AGENT, 7 * MINUTE);
    await world.runFor(4 * MINUTE);
    world.cluster.scale("web", 0);
    await world.runFor(3 * MINUTE);

    world.cluster.scale("web", 12);

    await world.runUntil(() => world.cluster.running() === 12, 8 * MINUTE);
    expect(world.cluster.events("BackingOff")).toEqual([]);
  });

  test("is followed by a probe for one pod", async () => {
    const world = scene({ nodePools: nodePools(), objects: [web(3), deployment("api", 30)] });

    await world.runFor(36 * MINUTE);

    expect(world.azure.machines().map(({ size }) => size.vcpus)).toEqual([2]);
  });

  test("sends all the pods to the next pool, if its like have failed too", async () => {
    const broken = onDemandPool({ name: "broken", weight: 9, startupTaints: [AGENT] });
    const world = scene({ nodePools: [broken, onDemandPool()], objects: [web(6)] });

    await world.runUntil(() => world.cluster.running() === 6, 34 * MINUTE);
  });

  test("is tried again at once when a DaemonSet changes", async () => {
    const world = scene({ nodePools: nodePools(), objects: [web(2)], settings: { ttlAfterNotInitialized: "2m" } });
    await world.runFor(90 * MINUTE);
    expect(world.azure.machines()).toEqual([]);

    lift(world, AGENT, 20 * SECOND);
    world.cluster.add(daemonSet("agent"));

    await world.runUntil(() => world.cluster.running("web") === 2, 4 * MINUTE);
  });

  test("is not kept for a small pod that it was not bought for", async () => {
    const world = scene({ nodePools: nodePools(), objects: [web(1, { cpu: "30" })] });
    await world.runFor(40 * MINUTE);
    world.cluster.add(deployment("stray", 1, { cpu: "100m", tolerations: [{ key: AGENT.key, operator: "Exists" }] }));
    await world.runFor(MINUTE);
    world.cluster.scale("web", 0);

    await world.runFor(90 * MINUTE);

    expect(world.cluster.running("stray")).toBe(1);
    expect(world.azure.machines().map(({ size }) => size.vcpus)).toEqual([2]);
  });

  test("goes at once when no pod wants it, though its pool never consolidates", async () => {
    const world = scene({ nodePools: nodePools(), objects: [web(3)] });
    await world.runFor(5 * MINUTE);
    world.cluster.scale("web", 0);

    await world.runFor(2 * MINUTE);

    expectInStep(world, 0);
  });

  test("is not bought afresh for each of a stream of short-lived pods", async () => {
    const world = scene({ nodePools: nodePools(), objects: [web(1)] });
    for (let round = 0; round < 30; round++) {
      await world.runFor(2 * MINUTE);
      world.cluster.scale("web", 0);
      await world.runFor(3 * MINUTE);
      world.cluster.scale("web", 1);
    }

    expect(bought(world)).toBeLessThanOrEqual(12);
  });

  test("goes at once when its pool is mended", async () => {
    const world = scene({ nodePools: nodePools(), objects: [web(2)] });
    await world.runFor(5 * MINUTE);
    const spec = { template: { spec: { startupTaints: null } } };
    world.cluster.patch(world.cluster.get("NodePool", "general"), { spec });

    await world.runUntil(() => world.cluster.running() === 2, 4 * MINUTE);
  });

  test("is drained under its pods' budget, and a replacement that is no better is kept", async () => {
    const tolerations = [{ key: AGENT.key, operator: "Exists" }];
    const budget = disruptionBudget("web", { maxUnavailable: 0 });
    const world = scene({ nodePools: nodePools(), objects: [web(1, { tolerations }), budget] });
    await world.runFor(45 * MINUTE);
    expect([world.cluster.running(), deletedBy(world)]).toEqual([1, []]);

    world.cluster.delete(budget);
    await world.runFor(2 * HOUR);
    expect([world.cluster.running(), bought(world)]).toEqual([1, 2]);
    expect(statusOf(world.cluster.claims()[0], "Initialized")).toBe("False");

    world.cluster.scale("web", 0);
    await world.runUntilQuiet();
    expectInStep(world, 0);
  });

  test("is kept until its Job has finished", async () => {
    const tolerations = [{ key: AGENT.key, operator: "Exists" }];
    const world = scene({
      nodePools: nodePools(),
      objects: [job("report", 45 * 60, { backoffLimit: 0, tolerations })],
    });

    await world.runFor(50 * MINUTE);

    expect(world.calls.made("kube.evict")).toEqual([]);
    expect(bought(world)).toBe(1);
    expectInStep(world, 0);
  });

  test("is kept while its Node says do-not-disrupt, and its pod gets another", async () => {
    const world = scene({ nodePools: nodePools(), objects: [web(1)] });
    lift(world, AGENT, 20 * SECOND, 1);
    await world.runFor(5 * MINUTE);
    world.cluster.patch(world.cluster.nodes()[0], { metadata: { annotations: { [ANNOTATION.doNotDisrupt]: "true" } } });

    await world.runFor(40 * MINUTE);

    expect([world.cluster.running(), world.azure.machines().length]).toEqual([1, 2]);
  });

  test("for want of a device plugin backs off GPU sizes, and no others", async () => {
    const world = scene({ nodeClasses: [azureClass("default", { imageFamily: "Ubuntu" })] });
    world.cluster.alterNode = (node) => {
      const { "nvidia.com/gpu": gpus, ...allocatable } = node.status.allocatable;
      return gpus ? { ...node, status: { ...node.status, allocatable } } : node;
    };
    world.cluster.add(deployment("train", 1, { gpus: 1 }));
    await world.runFor(5 * HOUR);
    expect(health(world).message).toMatch("nvidia.com/gpu");

    world.cluster.add(web(4, { cpu: "12" }));
    await world.runUntil(() => world.cluster.running("web") >= 3, 2 * MINUTE);
  });
});

describe("a node that differs from its plan", () => {
  test.each([
    ["node.cilium.io/agent-not-ready", 12],
    ["disk.csi.azure.com/agent-not-ready", 12],
    ["example.com/unheard-of", 3],
  ])("by the start-up taint %s, lifted after %i minutes, is the only one bought", async (key, minutes) => {
    const world = scene({ nodePools: [onDemandPool({ disruption: {} })], objects: [web(1)] });
    joinWith(world, { key, effect: "NoSchedule" });
    lift(world, { key }, minutes * MINUTE);

    await world.runUntil(() => world.cluster.running() === 1);

    expect(bought(world)).toBe(1);
  });

  test("by an unknown taint that is slow to go is given longer each time", async () => {
    const world = scene({ objects: [web(1)] });
    joinWith(world, AGENT);
    lift(world, AGENT, 8 * MINUTE);

    await world.runUntil(() => world.cluster.running() === 1, 20 * MINUTE);

    expect(bought(world)).toBe(2);
  });

  test("by a taint is not bought afresh each time that its pod is recreated", async () => {
    const world = scene({ nodePools: [onDemandPool({ disruption: {} })], objects: [web(1)] });
    joinWith(world, AGENT);
    for (let round = 0; round < 15; round++) {
      await world.runFor(2 * MINUTE);
      world.cluster.delete(...world.cluster.pods());
    }

    expect(bought(world)).toBeLessThanOrEqual(3);
  });

  test("by a taint on spot alone gives way to on-demand, though a pod that tolerates it runs on spot", async () => {
    const tolerant = deployment("tolerant", 1, { cpu: "1500m", tolerations: [{ key: AGENT.key, operator: "Exists" }] });
    const world = scene({
      nodePools: [onDemandPool({ capacityTypes: ["spot", "on-demand"], sizes: [SMALL, "Standard_D2s_v5"] })],
      objects: [web(2), tolerant],
    });
    const taint = joinWith(world, AGENT);
    const isSpot = ({ metadata }) => world.azure.machines().some(({ name, spot }) => spot && name === metadata.name);
    world.cluster.alterNode = (node) => (isSpot(node) ? taint(node) : node);

    await world.runUntil(() => world.cluster.running("web") === 2, 25 * MINUTE);
  });

  test("by a taint that its pods tolerate is used", async () => {
    const world = scene({ objects: [web(1, { tolerations: [{ key: AGENT.key, operator: "Exists" }] })] });
    joinWith(world, AGENT);

    await world.runFor(HOUR);

    expect([world.cluster.running(), bought(world), health(world).status]).toEqual([1, 1, "True"]);
  });

  const shrunk = (node) => {
    const { capacity, allocatable } = node.status;
    const status = {
      ...node.status,
      capacity: { ...capacity, cpu: "1" },
      allocatable: { ...allocatable, cpu: "500m" },
    };
    return { ...node, status };
  };
  const evictAfter = (afterMs) => (world) =>
    world.cluster.api.watch("Node", (node, before) => {
      const taints = [{ ...AGENT, effect: "NoExecute" }];
      if (!node || before) return;
      world.clock.after(afterMs, () => {
        if (!world.cluster.api.current(node)) return;
        world.cluster.patch(node, { spec: { taints } });
        world.cluster.delete(...world.cluster.api.podsOn(node.metadata.name));
      });
    });

  test.each([
    ["UndeclaredTaint", "example.com/agent:NoSchedule", (world) => joinWith(world, AGENT)],
    ["UndeclaredTaint", "example.com/agent:NoExecute", evictAfter(90 * SECOND)],
    ["NodeTooSmall", "500m cpu free", (world) => (world.cluster.alterNode = shrunk)],
    [
      "NodeCordoned",
      "cordoned",
      (world) => (world.cluster.alterNode = (node) => ({ ...node, spec: { ...node.spec, unschedulable: true } })),
    ],
  ])("for good (%s, %s) is bought only a few times, and the difference is named", async (reason, words, spoil) => {
    const world = scene({ objects: [web(1)] });
    spoil(world);

    await world.runFor(HOUR);

    expect(bought(world)).toBeLessThanOrEqual(8);
    expect(world.azure.machines().length).toBeLessThanOrEqual(1);
    expect(health(world)).toMatchObject({ status: "False", reason, message: expect.stringContaining(words) });
    expect(saidOf(world, "Pod")).toMatch(words);
  });

  test("only as spot is followed by on-demand after two rounds, however alike their sizes were", async () => {
    const requirements = [oneOf(LABEL.instanceType, "Standard_D2as_v5", "Standard_D4s_v5")];
    const pool = onDemandPool({ capacityTypes: ["spot", "on-demand"], requirements });
    const world = scene({ nodePools: [pool], objects: [web(1)] });
    world.cluster.alterNode = (node) => {
      const { spot } = world.azure.machines().find(({ name }) => name === node.metadata.name);
      return spot ? { ...node, spec: { ...node.spec, taints: [...node.spec.taints, AGENT] } } : node;
    };

    await world.runUntil(() => world.cluster.running() === 1, HOUR);

    expect(world.azure.vmsEverCreated().map(({ spot }) => spot)).toEqual([true, true, false]);
  });

  test("by a taint that comes only after its trial is bought ever more rarely", async () => {
    const world = scene({ nodePools: [onDemandPool({ disruption: {} })], objects: [web(1)] });
    evictAfter(6 * MINUTE)(world);
    await world.runFor(2 * HOUR);
    const before = bought(world);

    await world.runFor(HOUR);

    expect(bought(world) - before).toBeLessThanOrEqual(2);
  });
});

test("a pod that its scheduler never binds gets few machines, and backs off alone", async () => {
  const world = scene({ nodePools: [onDemandPool({ disruption: {} })] });
  const { api } = world.cluster;
  const amend = api.amend.bind(api);
  const refused = { status: { conditions: [{ type: "PodScheduled", status: "False", reason: "Unschedulable" }] } };
  api.amend = (object, patch) => amend(object, object.metadata.name === "stuck" && patch.spec ? refused : patch);
  world.cluster.add(pendingPod("stuck", { cpu: "3" }));

  await world.runFor(4 * HOUR);
  expect(bought(world)).toBeGreaterThan(1);
  expect(bought(world)).toBeLessThanOrEqual(8);
  expect(saidOf(world, "Pod")).toMatch(/FailedScheduling: .*its scheduler did not put it there/);

  world.cluster.add(web(3));
  await world.runUntil(() => world.cluster.running("web") === 3, 2 * MINUTE);
});

describe("capacity that was learnt from a misconfigured node", () => {
  async function afterShortNode() {
    const world = scene({ nodePools: [onDemandPool({ sizes: [MEDIUM, "Standard_D8as_v5"] })], objects: [web(1)] });
    world.cluster.alterNode = (node) => ({
      ...node,
      status: { ...node.status, allocatable: { ...node.status.allocatable, cpu: "2500m" } },
    });
    await world.runUntilQuiet();
    world.cluster.alterNode = (node) => node;
    return world;
  }
  async function sizeFor(world, cpu) {
    world.cluster.add(deployment("api", 1, { cpu }));
    await world.runUntil(() => world.cluster.running("api") === 1);
    return sizesIn(world).at(-1);
  }

  test("is heeded", async () => {
    expect(await sizeFor(await afterShortNode(), "3500m")).toBe("Standard_D8as_v5");
  });

  test("does not outlive an edit of the class", async () => {
    const world = await afterShortNode();
    const spec = { kubelet: { kubeReserved: { cpu: "300m" } } };
    world.cluster.patch(world.cluster.get("AzureNodeClass", "default"), { spec });
    await world.runUntilQuiet();

    expect(await sizeFor(world, "3500m")).toBe(MEDIUM);
  });

  test("is put right by the next sound node, or by time", async () => {
    const [mended, aged] = [await afterShortNode(), await afterShortNode()];
    mended.cluster.scale("web", 2);
    await mended.runUntilQuiet();
    await aged.runFor(7 * HOUR);

    expect([await sizeFor(mended, "3500m"), await sizeFor(aged, "3500m")]).toEqual([MEDIUM, MEDIUM]);
  });
});

test("a marketplace image's ID is its URN, in whatever order its fields come", async () => {
  const marketplaceImage = { offer: "ubuntu-24_04-lts", publisher: "Canonical", sku: "server", version: "latest" };
  const nodeClasses = [azureClass("default", { imageID: undefined, marketplaceImage })];
  const world = scene({ nodeClasses, nodePools: [onDemandPool({ sizes: [SMALL] })], objects: [web(1)] });

  await world.runUntil(() => world.cluster.running() === 1);

  expect(world.cluster.claims()[0].status.imageID).toBe("Canonical:ubuntu-24_04-lts:server:1.0.0");
});
