import {
  azureClass,
  daemonSet,
  deployment,
  nodeClaim,
  onDemandPool,
  oneOf,
  overlay,
  pendingPod,
} from "../../sandbox/simulate/builders.ts";
import { HOUR, MINUTE, SECOND } from "../../sandbox/simulate/clock.ts";
import { conditionOf } from "../../shared/api/core/conditions.ts";
import { poolHash } from "../../shared/api/resources/hash.ts";
import { ANNOTATION, FINALIZER, LABEL } from "../../shared/api/names.ts";
import { parseQuantity } from "../../shared/api/core/quantity.ts";
import { TAG } from "../../shared/model/machines/machines.ts";
import { createsIn, expectInStep, MEDIUM, poolOf, saidOf, scene, serving, SMALL, statusOf, web } from "./support.ts";

describe("pending pods", () => {
  test("a pod gets a VM, whose Node is tied to its claim", async () => {
    const taints = [{ key: "team", value: "shop", effect: "NoSchedule" }];
    const world = scene({ nodePools: [onDemandPool({ labels: { team: "shop" }, taints })] });
    world.cluster.add(pendingPod("checkout", { cpu: "2", tolerations: [{ key: "team", operator: "Exists" }] }));

    await world.runUntilQuiet();

    expect(world.cluster.pod("checkout").phase).toBe("Running");
    expectInStep(world, 1);
    const [[claim], [node], [vm]] = [world.cluster.claims(), world.cluster.nodes(), world.azure.machines()];
    const pool = world.cluster.get("NodePool", "general");
    for (const type of ["Launched", "Registered", "Initialized", "Ready"]) expect(statusOf(claim, type)).toBe("True");
    expect(claim.status).toMatchObject({ providerID: node.spec.providerID, nodeName: node.metadata.name });
    expect(claim.metadata).toMatchObject({
      finalizers: [FINALIZER.termination],
      ownerReferences: [{ kind: "NodePool", uid: pool.metadata.uid, blockOwnerDeletion: true }],
      annotations: { [ANNOTATION.poolHash]: poolHash(pool) },
    });
    expect(node.metadata).toMatchObject({
      finalizers: [FINALIZER.termination],
      ownerReferences: [{ kind: "NodeClaim", uid: claim.metadata.uid }],
      labels: { team: "shop", [LABEL.nodePool]: "general", [LABEL.registered]: "true", [LABEL.initialized]: "true" },
    });
    expect(node.spec.taints).toEqual(taints);
    expect(vm.tags).toMatchObject({ [TAG.cluster]: "main", [TAG.claimUid]: claim.metadata.uid });
    expect(pool.status).toMatchObject({ nodes: 1, resources: { cpu: String(vm.size.vcpus) } });
    expect(world.cluster.events("Nominated")[0].involvedObject.name).toBe("checkout");
  });

  test("a lone pod's VM is asked for within a second", async () => {
    const world = scene();
    await world.runFor(90 * SECOND);
    world.cluster.add(pendingPod("checkout"));

    expect(await world.runUntil(() => createsIn(world).length > 0)).toBeLessThan(SECOND);
  });

  test("passes over pods whose nodes are on their way launch nothing more", async () => {
    const world = scene({ objects: [deployment("api", 37, { cpu: "700m" }), deployment("db", 5, { memory: "20Gi" })] });
    world.azure.control({ kind: "bootTime", ms: 8 * MINUTE, spread: 0.1 });
    await world.runFor(30 * SECOND);
    const launched = createsIn(world).length;
    world.host.restart();

    await world.runFor(5 * MINUTE);
    expect(world.cluster.running()).toBe(0);
    await world.runUntilQuiet();

    expect(world.cluster.running()).toBe(42);
    expect(world.azure.vmsEverCreated()).toHaveLength(launched);
  });

  test("a pod that fits on a node that is on its way waits for it", async () => {
    const world = scene({ nodePools: [onDemandPool({ sizes: [MEDIUM] })], objects: [pendingPod("first")] });
    await world.runUntil(() => createsIn(world).length === 1);
    world.cluster.add(pendingPod("second"));

    await world.runUntilQuiet();

    expect(world.cluster.running()).toBe(2);
    expect(world.azure.vmsEverCreated()).toHaveLength(1);
  });

  test("a pod whose node turns out not to suit it gets the next only once that one has joined", async () => {
    const world = scene({ objects: [deployment("api", 1, { cpu: "1500m" })] });
    await world.runUntil(() => world.azure.machines().length === 1);
    world.cluster.add(daemonSet("logs", { cpu: "1", tolerations: [{ operator: "Exists" }] }));
    world.host.deliverHint("main", {}, () => undefined);

    await world.runUntil(() => world.cluster.nodes().length === 1);
    expect(world.cluster.claimsEverMade()).toHaveLength(1);

    await world.runUntilQuiet();
    expect(world.cluster.running("api")).toBe(1);
    expect(world.cluster.claimsEverMade()).toHaveLength(2);
  });

  test("room is left for DaemonSets", async () => {
    const world = scene({ objects: [daemonSet("logs", { cpu: "1" }), pendingPod("checkout", { cpu: "1500m" })] });

    await world.runUntilQuiet();

    expect([world.cluster.running("logs"), world.cluster.running("checkout")]).toEqual([1, 1]);
    expect(world.azure.vmsEverCreated()).toHaveLength(1);
  });

  test("pods that must spread get a node in each zone", async () => {
    const spread = { maxSkew: 1, topologyKey: LABEL.zone, whenUnsatisfiable: "DoNotSchedule" };
    const topologySpreadConstraints = [{ ...spread, labelSelector: { matchLabels: { app: "api" } } }];
    const world = scene({ objects: [deployment("api", 6, { cpu: "500m", topologySpreadConstraints })] });

    await world.runUntilQuiet();

    expect(world.cluster.running()).toBe(6);
    expect(
      world.azure
        .vmsEverCreated()
        .map(({ zone }) => zone)
        .sort(),
    ).toEqual(["1", "2", "3"]);
  });

  test("a pod that nothing can hold is told why, and holds up no other", async () => {
    const world = scene({ objects: [pendingPod("giant", { cpu: "5000" }), pendingPod("checkout")] });

    await world.runUntilQuiet();

    expect(world.cluster.pod("checkout").phase).toBe("Running");
    const [event] = world.cluster.events("FailedScheduling");
    expect(event).toMatchObject({ type: "Warning", involvedObject: { name: "giant" } });
    expect(event.message).toMatch(/cpu/i);
    expect(world.cluster.events("FailedScheduling").length).toBeLessThanOrEqual(4);
  });

  test("the heavier pool is filled to its limit, and then the next", async () => {
    const first = onDemandPool({ name: "first", weight: 50, sizes: [SMALL], limits: { cpu: "4" } });
    const world = await serving(5, { nodePools: [first, onDemandPool({ name: "second" })] });

    expect(world.cluster.nodes().map(poolOf).sort()).toEqual(["first", "first", "second", "second", "second"]);
  });

  test("a node with a start-up taint is waited for, and is initialized once that is lifted", async () => {
    const startupTaints = [{ key: "cni/not-ready", effect: "NoSchedule" }];
    const world = scene({ nodePools: [onDemandPool({ startupTaints })], objects: [web(1)] });
    await world.runFor(30 * MINUTE);
    expect(conditionOf(world.cluster.claims()[0], "Initialized")?.reason).toBe("StartupTaintsExist");

    world.cluster.patch(world.cluster.nodes()[0], { spec: { taints: null } });
    await world.runUntilQuiet();

    expect(statusOf(world.cluster.claims()[0], "Initialized")).toBe("True");
    expect(world.cluster.running()).toBe(1);
    expect(world.azure.vmsEverCreated()).toHaveLength(1);
  });

  test("a claim made by hand launches, and takes its VM with it", async () => {
    const world = scene({ nodePools: [], objects: [nodeClaim({ sizes: [MEDIUM] })] });
    await world.runUntilQuiet();
    expect(statusOf(world.cluster.claims()[0], "Ready")).toBe("True");
    expect(world.azure.machines()).toMatchObject([{ size: { name: MEDIUM } }]);

    world.cluster.delete(world.cluster.claims()[0]);
    await world.runUntilQuiet();

    expectInStep(world, 0);
  });

  test("another provider's pools and claims are left alone", async () => {
    const [pool, claim] = [onDemandPool(), nodeClaim()];
    const nodeClassRef = { group: "karpenter.k8s.aws", kind: "EC2NodeClass", name: "default" };
    pool.spec.template.spec.nodeClassRef = claim.spec.nodeClassRef = nodeClassRef;
    const world = scene({ nodePools: [pool], objects: [claim, web(1)] });

    await world.runFor(HOUR);

    expect(statusOf(world.cluster.get("AzureNodeClass", "default"), "Ready")).toBe("True");
    expect(world.calls.made(({ name, sideEffect }) => sideEffect && /Node(Pool|Claim)|azure/.test(name))).toEqual([]);
  });

  test("a quiet cluster causes no write to Kubernetes or Azure", async () => {
    const world = await serving(3);
    const [sinceMs, runs] = [world.nowMs, world.host.invocations.length];

    await world.runFor(2 * HOUR);

    const writes = world.calls.made(({ name, sideEffect }) => sideEffect && /^(kube|azure)/.test(name));
    expect(writes.filter(({ atMs }) => atMs > sinceMs)).toEqual([]);
    expect(world.host.invocations.length - runs).toBeGreaterThanOrEqual(120);
    expect(world.host.invocations.length - runs).toBeLessThanOrEqual(3 * 120);
  });

  test.each(
    [["relay"], ["eventGrid"], ["relay", "eventGrid"], ["timer", "queue"], ["timer", "eventGrid"]].map((off) => [off]),
  )("nodes come and go with %j off", async (off) => {
    const world = scene({ objects: [web(3)] });
    for (const trigger of off) world.host.switches[trigger] = false;
    await world.runUntilQuiet();
    expect(world.cluster.running()).toBe(3);

    world.cluster.delete(world.cluster.get("NodePool", "general"));
    await world.runUntilQuiet();

    expectInStep(world, 0);
    expect(world.azure.vmsEverCreated()).toHaveLength(3);
  });

  test("one seed tells one story", async () => {
    const stories = [];
    for (const seed of [5, 5, 6]) stories.push((await serving(4, { seed })).story());

    expect(stories[1]).toBe(stories[0]);
    expect(stories[2]).not.toBe(stories[0]);
  });
});

describe("what the planner believes", () => {
  const GIB = 2 ** 30;
  /** Makes every node's memory differ from the prediction by this much. */
  const shiftMemory = (world, bytes: number) => {
    const shifted = (list) => ({ ...list, memory: String(parseQuantity("memory", list.memory) + bytes) });
    world.cluster.alterNode = (node) => {
      const { capacity, allocatable } = node.status;
      return { ...node, status: { ...node.status, capacity: shifted(capacity), allocatable: shifted(allocatable) } };
    };
  };
  const predictedMemory = async (size: string) => {
    const world = scene({ objects: [nodeClaim({ sizes: [size] })] });
    await world.runUntil(() => world.cluster.claims()[0].status?.allocatable);
    return parseQuantity("memory", world.cluster.claims()[0].status.allocatable.memory);
  };

  test("a size with less memory than predicted is not bought again for the pod that did not fit", async () => {
    const world = scene({ nodePools: [onDemandPool({ sizes: [SMALL, MEDIUM] })] });
    shiftMemory(world, -0.6 * GIB);
    world.cluster.add(pendingPod("cache", { memory: String(await predictedMemory(SMALL)) }));

    await world.runUntilQuiet();

    expect(world.cluster.pod("cache").phase).toBe("Running");
    expect(world.azure.vmsEverCreated().map(({ size }) => size.name)).toEqual([SMALL, MEDIUM]);
  });

  test("a large size with more memory than predicted is filled to what it really has, even after a restart", async () => {
    const size = "Standard_E64as_v5";
    const world = scene({ nodePools: [onDemandPool({ sizes: [size] })], objects: [nodeClaim({ sizes: [size] })] });
    shiftMemory(world, 8 * GIB);
    await world.runUntilQuiet();
    world.cluster.delete(...world.cluster.claims());
    await world.runUntilQuiet();
    world.host.restart();

    world.cluster.add(deployment("cache", 2, { memory: String(Math.floor((await predictedMemory(size)) / 2) + GIB) }));
    await world.runUntilQuiet();

    expect(world.cluster.running()).toBe(2);
    expect(world.azure.vmsEverCreated()).toHaveLength(2);
  });

  test("one broken pool stops only itself, with overlays on", async () => {
    const twice = { key: "team", effect: "NoSchedule" };
    const nodePools = [
      onDemandPool({ name: "classless", weight: 90, nodeClass: "missing" }),
      onDemandPool({ name: "invalid", weight: 80, taints: [twice], startupTaints: [twice] }),
      onDemandPool(),
    ];
    const objects = [overlay("discount", { requirements: [oneOf(LABEL.arch, "amd64")], priceAdjustment: "-10%" })];
    const world = await serving(2, { nodePools, objects });

    const pool = (name: string) => world.cluster.get("NodePool", name);
    expect(world.cluster.nodes().map(poolOf)).toEqual(["general", "general"]);
    expect(conditionOf(pool("classless"), "NodeClassReady")).toMatchObject({ reason: "NodeClassNotFound" });
    expect(conditionOf(pool("invalid"), "ValidationSucceeded")).toMatchObject({ reason: "NodePoolValidationFailed" });
    expect(statusOf(world.cluster.get("NodeOverlay", "discount"), "Ready")).toBe("True");
  });

  test("on-demand is launched when an overlay makes it cheaper than spot", async () => {
    const nodePools = [onDemandPool({ capacityTypes: ["spot", "on-demand"] })];
    const reserved = overlay("reserved", {
      requirements: [oneOf(LABEL.capacityType, "on-demand")],
      priceAdjustment: "-99%",
    });

    const [plain, overlaid] = [await serving(1, { nodePools }), await serving(1, { nodePools, objects: [reserved] })];

    expect(plain.azure.vmsEverCreated()).toMatchObject([{ spot: true }]);
    expect(overlaid.azure.vmsEverCreated()).toMatchObject([{ spot: false }]);
    expect(overlaid.cluster.claims()[0].metadata.annotations[ANNOTATION.priceOverlayApplied]).toBe("true");
  });

  test("a class's kubelet settings reach both the plan and the node", async () => {
    const nodeClasses = [azureClass("default", { kubelet: { maxPods: 10 } })];
    const world = scene({ nodeClasses, objects: [deployment("tiny", 25, { cpu: "10m", memory: "16Mi" })] });

    await world.runUntilQuiet();

    expect(world.cluster.running()).toBe(25);
    expect(world.cluster.nodes().map((node) => Number(node.status.allocatable.pods))).toEqual([10, 10, 10]);
  });

  test("pods are told when their pool is at its limit", async () => {
    const world = scene({ nodePools: [onDemandPool({ limits: { nodes: "2" } })], objects: [web(3)] });

    await world.runUntilQuiet();

    expectInStep(world, 2);
    expect(saidOf(world, "Pod")).toMatch(/FailedScheduling: .*limit/);
  });
});
