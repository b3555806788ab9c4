import { disruptionBudget, manifest, onDemandPool } from "../../sandbox/simulate/builders.ts";
import { HOUR, MINUTE } from "../../sandbox/simulate/clock.ts";
import { TAG } from "../../shared/model/machines/machines.ts";
import { deletedBy, expectInStep, scene, serving, warningsIn, web } from "./support.ts";

/** A VM with our tags that no claim asked for. */
function leak(world, name: string, { tags = {}, ...options } = {}) {
  const [like] = world.azure.machines();
  const ours = { [TAG.claim]: name, [TAG.claimUid]: world.random.uuid() };
  world.azure.control({ kind: "leakVm", name, like: like.id, customData: "", tags: { ...ours, ...tags }, ...options });
  return world.azure.machines().find((machine) => machine.name === name);
}

/** Loses a claim without its Node being collected with it. */
function loseClaim(world, claim) {
  world.cluster.api.amend(world.cluster.get("Node", claim.status.nodeName), { metadata: { ownerReferences: null } });
  world.cluster.forceDelete(claim);
}

const toldOperator = (world) =>
  `${warningsIn(world)}\n${JSON.stringify(world.host.logs.filter(({ level }) => level !== "info"))}`;

describe("a machine with no claim", () => {
  test("is deleted after its grace period, with its NIC and disk", async () => {
    const world = await serving(2);
    const leaked = leak(world, "leaked");

    const tookMs = await world.runUntil(() => leaked.state === "deleted", 12 * MINUTE);
    await world.runUntilQuiet();

    expect(tookMs).toBeGreaterThan(5 * MINUTE);
    expectInStep(world, 2);
  });

  test.each([
    ["until its volume has detached", 2 * MINUTE, 2],
    ["for 12 minutes under a volume that never detaches", HOUR, 12],
  ])("is kept %s", async (_, attachedMs, minutes) => {
    const world = await serving(1);
    const [vm] = world.azure.machines();
    const spec = { attacher: "disk.csi.azure.com", nodeName: vm.name, source: { persistentVolumeName: "data" } };
    const attachment = manifest("VolumeAttachment", "data", { spec });
    world.cluster.add(attachment);
    loseClaim(world, world.cluster.claims()[0]);
    await world.runUntil(() => world.calls.made("kube.evict.Pod").length > 0);
    world.clock.after(attachedMs, () => world.cluster.delete(attachment));

    const tookMs = await world.runUntil(() => world.calls.made("azure.deleteVm").length > 0);

    expect(Math.floor(tookMs / MINUTE)).toBe(minutes);
  });

  test("keeps its grace period when its creation time cannot be read", async () => {
    const world = await serving(1);
    world.azure.control({ kind: "hideCreationTime", hidden: true });
    const leaked = leak(world, "leaked", { ageMs: 24 * HOUR });

    const tookMs = await world.runUntil(() => leaked.state === "deleted", 15 * MINUTE);

    expect(tookMs).toBeGreaterThan(5 * MINUTE);
  });

  test.each([
    ["installation", { [TAG.installation]: "another" }],
    ["cluster", { [TAG.cluster]: "another" }],
  ])("is left alone when it is tagged for another %s", async (_, tags) => {
    const world = await serving(1);
    const [foreign, leaked] = [leak(world, "foreign", { tags }), leak(world, "leaked")];

    await world.runFor(2 * HOUR);

    expect([foreign.state, leaked.state]).toEqual(["running", "deleted"]);
  });

  test("is drained first when its Node runs pods, and the Node goes too", async () => {
    const world = await serving(5);
    const budget = disruptionBudget("web", { minAvailable: 5 });
    world.cluster.add(budget);
    const [claim] = world.cluster.claims();
    loseClaim(world, claim);

    await world.runFor(HOUR);
    expect(world.calls.made("kube.evict.Pod").length).toBeGreaterThan(0);
    expect([deletedBy(world).length, world.cluster.running()]).toEqual([0, 5]);
    world.cluster.delete(budget);
    await world.runUntilQuiet();

    expect(deletedBy(world).map(({ name }) => name)).toEqual([claim.status.nodeName]);
    expect(world.cluster.running()).toBe(5);
    expectInStep(world, 5);
  });

  test("is removed with its Node when a user strips the claim's finalizer", async () => {
    const world = await serving(3);

    world.cluster.forceDelete(world.cluster.claims()[0]);
    await world.runUntilQuiet();

    expect(deletedBy(world)).toHaveLength(1);
    expect(world.cluster.running()).toBe(3);
    expectInStep(world, 3);
  });

  test("is one of only so many that are deleted in an hour", async () => {
    const world = await serving(1, { settings: { maxCollectionsPerHour: 3 } });
    for (let index = 0; index < 7; index++) {
      // So many that were running would trip the breaker instead.
      world.azure.control({ kind: "deallocateMachine", machine: leak(world, `leaked-${index}`).id });
    }

    await world.runFor(HOUR);
    expect(deletedBy(world)).toHaveLength(3);
    await world.runFor(2 * HOUR);

    expectInStep(world, 1);
  });

  test("stays while it cannot be read directly", async () => {
    const world = await serving(1);
    const leaked = leak(world, "leaked");
    world.host.failFor(HOUR, "azure.getVm", { status: 403 });

    await world.runFor(59 * MINUTE);
    expect(leaked.state).toBe("running");

    await world.runUntil(() => leaked.state === "deleted", 20 * MINUTE);
  });
});

describe("a claim with no machine", () => {
  test("is removed with its Node, even with no event, and its pods move", async () => {
    const world = await serving(2);
    world.host.switches.eventGrid = false;
    const [claim] = world.cluster.claims();

    world.azure.control({ kind: "deleteMachine", machine: claim.status.providerID });
    await world.runUntil(() => !world.cluster.api.current(claim), 5 * MINUTE);
    await world.runUntilQuiet();

    expect(world.cluster.running()).toBe(2);
    expectInStep(world, 2);
  });

  test("is not inferred from silence in Resource Graph", async () => {
    const world = await serving(3);
    const searches = world.calls.made("azure.search").length;
    world.azure.control({ kind: "graph", omitShare: 1 });

    await world.runFor(2 * HOUR);

    expect(world.calls.made("azure.search").length).toBeGreaterThan(searches);
    expect(world.cluster.claimsEverMade()).toHaveLength(3);
    expectInStep(world, 3);
  });

  test.each([429, 403, 503])("is not inferred from reads that answer %i just after a restart", async (status) => {
    const world = await serving(20);
    world.host.restart();
    world.blobs.lose(/ledger/);
    if (status === 429) world.azure.control({ kind: "throttle", forMs: HOUR });
    else world.azure.control({ kind: "outage", status, forMs: HOUR });
    for (const node of world.cluster.nodes().slice(10)) world.cluster.kubelets.cutOff(node.metadata.name);
    const before = world.cluster.claims();

    await world.runFor(50 * MINUTE);

    expect(world.azure.calls().some((call) => call.status === status)).toBe(true);
    expect(before.filter((claim) => !world.cluster.api.current(claim))).toEqual([]);
    expect(world.calls.made("kube.delete.Node")).toEqual([]);
    expect(deletedBy(world)).toEqual([]);
  });
});

describe("the breaker", () => {
  test.each([true, false])(
    "holds after a restore until the operator's word (Nodes return: %s)",
    async (nodesReturn) => {
      const world = await serving(2);
      const backup = world.cluster.backup();
      world.cluster.scale("web", 12);
      await world.runUntilQuiet();

      world.cluster.restore(backup, { nodesReturn });
      await world.runFor(3 * HOUR);
      expect(world.azure.machines()).toHaveLength(12);
      expect(world.calls.made("kube.evict.Pod")).toEqual([]);
      expect(toldOperator(world)).toMatch(/confirm/i);

      world.configure({ orphansConfirmedAt: new Date(world.nowMs).toISOString() });
      await world.runUntilQuiet();

      expectInStep(world, 2);
    },
  );

  test("a cluster rebuilt under the same name is not touched, and the operator is told", async () => {
    const world = await serving(6);
    const writes = () => world.calls.made(({ name, sideEffect }) => sideEffect && /^(kube|azure)/.test(name)).length;
    const before = writes();

    world.cluster.rebuild();
    await world.runFor(2 * HOUR);
    expect(writes()).toBe(before);
    expect(toldOperator(world)).toMatch(/kube-system/);

    // Registering the new identity is not yet the word to delete the old cluster's machines.
    world.configure({ uid: world.cluster.uid });
    await world.runFor(2 * HOUR);
    expect(world.azure.machines()).toHaveLength(6);

    world.configure({ orphansConfirmedAt: new Date(world.nowMs).toISOString() });
    await world.runUntilQuiet();
    expectInStep(world, 0);
  });
});

test("two clusters in one resource group each see only their own machines", async () => {
  const world = scene({ name: "shop", objects: [web(3)] });
  const other = world.addCluster({ name: "shop-2", nodePools: [onDemandPool()], objects: [web(2)] });
  await world.runFor(HOUR);
  expect(new Set(world.azure.machines().map(({ resourceGroup }) => resourceGroup)).size).toBe(1);
  expectInStep(world, 5);

  world.cluster.delete(world.cluster.get("NodePool", "general"));
  await world.runFor(HOUR);

  expect(deletedBy(world).map(({ tags }) => tags[TAG.cluster])).toEqual(["shop", "shop", "shop"]);
  expect(other.running()).toBe(2);
  expectInStep(world, 2);
});
