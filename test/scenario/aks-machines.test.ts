import { APP_ROLES } from "../../sandbox/app-role.ts";
import { aksClusterIn, DEFAULT_SCOPES } from "../../sandbox/azure/layout.ts";
import { aksClass, deployment, onDemandPool, oneOf, spotPool } from "../../sandbox/simulate/builders.ts";
import { HOUR, MINUTE, SECOND } from "../../sandbox/simulate/clock.ts";
import { TAINT } from "../../shared/api/names.ts";
import { MODE_LABEL, ULTRA_SSD_LABEL } from "../../shared/catalog/node-options.ts";
import { TAG } from "../../shared/model/machines/machines.ts";
import { arm } from "./rival.ts";
import { deletedBy, expectInStep, saidOf, scene, serving, sizesIn, SMALL, statusOf, web } from "./support.ts";

const [HOME] = DEFAULT_SCOPES;
/** As `cluster add` leaves it, AKS's own group is a scope. Once it is onboarded, the app sees the machines' VMs. */
const scopes = [HOME.resourceGroup, aksClusterIn(HOME).nodeResourceGroup].map((resourceGroup) => ({
  subscriptionID: HOME.subscriptionID,
  resourceGroup,
}));

const onMachines = (pool = {}, settings = {}, makePool = onDemandPool) => ({
  nodeClasses: [aksClass()],
  nodePools: [makePool({ classKind: "AKSNodeClass", ...pool })],
  settings: { aksNodes: "machines", scopes, ...settings },
});
const onboardNodeGroup = (world) => world.azure.control({ kind: "role", actions: APP_ROLES.group, ...scopes[1] });
const aksCalls = (world) => world.azure.calls().filter(({ path }) => path.includes("Microsoft.ContainerService"));
const throttled = (world) => world.azure.calls().filter(({ status }) => status === 429);
const kindsIn = (world) => world.azure.machines().map(({ kind }) => kind);

test("each claim gets a machine, whose VM is left to AKS however long it bears our tags", async () => {
  const world = await serving(2, onMachines());
  onboardNodeGroup(world);
  await world.runFor(HOUR / 2);
  expect(kindsIn(world)).toEqual(["aksMachine", "aksMachine"]);
  expect(world.cluster.claims().map((claim) => statusOf(claim, "Ready"))).toEqual(["True", "True"]);
  expect(world.calls.made("azure.getAksMachine")).toEqual([]);

  world.cluster.delete(world.cluster.get("NodePool", "general"));
  await world.runUntilQuiet();

  expectInStep(world, 0);
  expect(world.calls.made("azure.deleteVm")).toEqual([]);
});

test("start-up taints are in place from boot", async () => {
  const startupTaints = [{ key: "node.cilium.io/agent-not-ready", value: "true", effect: "NoExecute" }];
  const world = scene({ ...onMachines({ startupTaints }), objects: [web(1)] });

  await world.runUntil(() => world.cluster.nodes().length > 0);

  expect(world.cluster.nodes()[0].spec.taints).toEqual(expect.arrayContaining([...startupTaints, TAINT.unregistered]));
});

test("a machine that outlives its evicted VM is deleted", async () => {
  const world = await serving(1, onMachines({}, {}, spotPool));
  expect(world.azure.machines()).toMatchObject([{ spot: true }]);

  world.azure.control({ kind: "evictSpot" });
  await world.runFor(3 * MINUTE);

  expect(world.cluster.running()).toBe(1);
  expectInStep(world, 1);
});

test("a machine whose VM is stopped is replaced at once, where the app may read that VM", async () => {
  const world = await serving(1, onMachines());
  onboardNodeGroup(world);

  world.azure.control({ kind: "stopMachine", machine: world.azure.machines()[0].name });
  await world.runFor(3 * MINUTE);

  expect([deletedBy(world).length, world.cluster.running()]).toEqual([1, 1]);
});

test("once a spot Node shows AKS's taint, only pods that tolerate it get spot", async () => {
  const world = scene({ ...onMachines({ capacityTypes: ["spot", "on-demand"] }), objects: [web(1)] });
  world.azure.control({ kind: "aksMachines", spotTaint: true });

  await world.runUntilQuiet();

  expect(world.azure.vmsEverCreated().map(({ spot }) => spot)).toEqual([true, false]);
  expect(world.cluster.running()).toBe(1);
});

describe.each(["machines", "agent-pools"])("with %s", (aksNodes) => {
  const propertiesIn = (world) => world.azure.machines().map(({ agentPool }) => agentPool.properties);

  test("a pool that asks for system mode gets system nodes", async () => {
    const world = await serving(1, onMachines({ labels: { [MODE_LABEL]: "system" } }, { aksNodes }));

    expect(propertiesIn(world)).toMatchObject([{ mode: "System" }]);
    expect(world.cluster.nodes()[0].metadata.labels[MODE_LABEL]).toBe("system");
  });

  test.each([
    ["true", true],
    ["false", undefined],
  ])("Ultra SSD is %s as the pool requires", async (value, sent) => {
    const world = await serving(1, onMachines({ requirements: [oneOf(ULTRA_SSD_LABEL, value)] }, { aksNodes }));

    expect(propertiesIn(world).map(({ enableUltraSSD }) => enableUltraSSD)).toEqual([sent]);
    expect(world.azure.calls().filter(({ status }) => status === 400)).toEqual([]);
  });

  test.each([
    [MODE_LABEL, "system", { mode: "System" }],
    [ULTRA_SSD_LABEL, "true", { enableUltraSSD: true }],
  ])("a pod that selects %s=%s gets such a node, and no other pod does", async (key, value, sent) => {
    const objects = [web(2), deployment("picky", 1, { cpu: "3", nodeSelector: { [key]: value } })];
    const world = scene({ ...onMachines({}, { aksNodes }), objects });

    await world.runFor(20 * MINUTE);

    const special = propertiesIn(world).filter(({ mode, enableUltraSSD }) => mode === "System" || enableUltraSSD);
    expect(special).toMatchObject([sent]);
    expect([world.cluster.running(), deletedBy(world)]).toEqual([3, []]);
  });

  test("a pool can rule system nodes out", async () => {
    const objects = [web(1, { nodeSelector: { [MODE_LABEL]: "system" } })];
    const world = scene({ ...onMachines({ requirements: [oneOf(MODE_LABEL, "user")] }, { aksNodes }), objects });

    await world.runUntilQuiet();

    expect(world.azure.machines()).toEqual([]);
    expect(saidOf(world, "Pod")).toContain(`${MODE_LABEL}=system`);
  });

  test("nodes get the cluster's pod subnet", async () => {
    const podSubnet = { id: DEFAULT_SCOPES[0].vnetSubnetID, allocation: "StaticBlock" };
    const aks = [{ ...aksClusterIn(HOME), podSubnetID: podSubnet.id }];
    const world = await serving(1, { ...onMachines({}, { aksNodes, podSubnet }), azure: { aks } });

    expect(propertiesIn(world)).toMatchObject([{ podSubnetID: podSubnet.id, podIPAllocationMode: "StaticBlock" }]);
  });
});

test("a late failure falls back with no event, too", async () => {
  const world = scene({ ...onMachines({ sizes: [SMALL, "Standard_D2s_v5"] }), objects: [web(1)] });
  world.azure.control({ kind: "events", dropShare: 1 });
  world.azure.control({ kind: "failCreate", code: "AllocationFailed" });

  await world.runUntilQuiet();

  expect(sizesIn(world)).toEqual(["Standard_D2s_v5"]);
  expectInStep(world, 1);
});

test("without the feature, nothing is made and the pool says how to get it", async () => {
  const world = scene({ ...onMachines(), objects: [web(1)] });
  world.azure.control({ kind: "aksMachines", registered: false });

  await world.runFor(5 * MINUTE);

  expect(saidOf(world, "NodeClaim")).toContain("az feature register");
  expect(world.azure.vmsEverCreated()).toEqual([]);
});

test("a machine with no claim and no Node is found on a later page of the listing", async () => {
  const world = await serving(1, onMachines());
  const { id, tags } = world.azure.machines()[0];
  world.azure.control({ kind: "neverJoin", count: 101 });
  const make = (name, properties) =>
    arm(world.azure, "createAksMachine", id.replace(/[^/]+$/, name), {
      properties: { hardware: { vmSize: SMALL }, ...properties },
    });
  for (let count = 0; count < 100; count++) {
    make(`theirs${count}`, {});
    if (count % 50 === 49) await world.runFor(MINUTE);
  }
  make("leaked", { tags: { ...tags, [TAG.claim]: "lost", [TAG.claimUid]: "lost" } });

  await world.runFor(15 * MINUTE);

  expect(deletedBy(world)).toMatchObject([{ tags: { [TAG.claim]: "lost" } }]);
});

test.each([
  ["agent-pools", "machines", "aksMachine"],
  ["machines", "agent-pools", "agentPool"],
])("a switch from %s to %s replaces nodes within the budget", async (before, after, kind) => {
  const world = await serving(3, onMachines({ disruption: { budgets: [{ nodes: "1" }] } }, { aksNodes: before }));
  let most = 0;

  world.configure({ aksNodes: after });
  await world.runUntil(() => {
    most = Math.max(most, world.azure.machines().filter(({ state }) => state !== "deleting").length);
    return kindsIn(world).every((each) => each === kind);
  });
  await world.runUntilQuiet();

  expect([most, world.azure.vmsEverCreated().length]).toEqual([4, 6]);
  expectInStep(world, 3);
});

describe("AKS's buckets", () => {
  const large = (replicas) => deployment("web", replicas, { cpu: "1500m" });

  test("are shared by a subscription's clusters, and a launch takes little more than one call", async () => {
    const aks = ["one", "two"].map((name) => aksClusterIn(HOME, name));
    const cluster = (at) => ({ ...onMachines({ sizes: [SMALL] }, { aksID: aks[at].id }), objects: [large(36)] });
    const world = scene({ ...cluster(0), azure: { aks } });
    const other = world.addCluster({ ...cluster(1), name: "two" });

    await world.runFor(110 * SECOND);

    expect([world.cluster.running(), other.running(), throttled(world)]).toEqual([36, 36, []]);
    expect(aksCalls(world).length).toBeLessThan(72 * 1.25);
  });

  test("hold agent pools too, up and down", async () => {
    const world = scene({ ...onMachines({ sizes: [SMALL] }, { aksNodes: "agent-pools" }), objects: [large(35)] });
    await world.runFor(2 * MINUTE);
    expect(world.cluster.running()).toBe(35);

    world.cluster.scale("web", 0);
    world.cluster.delete(world.cluster.get("NodePool", "general"));
    await world.runFor(5 * MINUTE);

    expect(throttled(world)).toEqual([]);
    expectInStep(world, 0);
  });

  test("keep a launch waiting for as long as others empty them, without failing its claim", async () => {
    const world = scene(onMachines());
    await world.runFor(MINUTE);
    world.cluster.add(web(1));
    for (let seconds = 0; seconds < 7 * 60; seconds += 10) {
      const value = { subscription: world.nowMs + 60 * SECOND };
      world.blobs.write(`throttles/${HOME.subscriptionID}.aks.json`, JSON.stringify({ version: 1, value }), "any");
      await world.runFor(10 * SECOND);
    }
    expect(saidOf(world, "NodeClaim")).toContain("Waiting its turn");

    await world.runFor(2 * MINUTE);

    expect([world.cluster.running(), world.cluster.claimsEverMade().length]).toEqual([1, 1]);
  });
});

describe("in a batch", () => {
  const batching = () => scene({ ...onMachines({}, { aksBatches: "on" }), objects: [web(5)] });

  test.each([
    ["VMSizeNotSupported", 400],
    ["InternalOperationError", 500],
  ])("one machine that fails with %s spoils no other", async (code, status) => {
    const world = batching();
    world.azure.control({ kind: "refuseCreate", code, status });

    await world.runUntil(() => world.cluster.running() === 5, 150 * SECOND);

    expect(world.azure.vmsEverCreated()).toHaveLength(5);
    expect(world.calls.made("azure.createAksMachine")).toHaveLength(3);
  });

  test("a name that AKS drops without a word is launched again", async () => {
    const world = batching();
    world.azure.control({ kind: "aksMachines", dropsFromBatches: true });

    await world.runUntil(() => world.cluster.running() === 5, 6 * MINUTE);

    expectInStep(world, 5);
  });
});

test("a drift that agent pools held up goes on as soon as the cluster is switched to machines", async () => {
  const world = await serving(1, onMachines({}, { aksNodes: "agent-pools" }));
  // The pod does not tolerate a spot agent pool's taint.
  const { spec } = spotPool({ classKind: "AKSNodeClass" });
  world.cluster.patch(world.cluster.get("NodePool", "general"), { spec });
  await world.runFor(MINUTE);
  expect(world.azure.machinesEverMade()).toHaveLength(1);

  world.configure({ aksNodes: "machines" });
  await world.runFor(2 * MINUTE);

  expect(world.azure.machinesEverMade().at(-1)).toMatchObject({ kind: "aksMachine", spot: true });
});
