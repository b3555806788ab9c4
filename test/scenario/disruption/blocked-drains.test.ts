import { deployment, disruptionBudget, manifest, onDemandPool } from "../../../sandbox/simulate/builders.ts";
import { HOUR, MINUTE } from "../../../sandbox/simulate/clock.ts";
import { ANNOTATION } from "../../../shared/api/names.ts";
import { expectInStep, saidOf, sizesIn, SMALL } from "../support.ts";
import {
  allowConsolidation,
  driftPool,
  evictionsIn,
  faultsOf,
  LARGE,
  oversized,
  quiet,
  serving,
  watchReady,
  whyOf,
} from "./support.ts";

const tolerant = { cpu: "200m", tolerations: [{ operator: "Exists" as const }] };

describe("pods that tolerate every taint", () => {
  test("hold their machine by their budget, and leave within it, though it is the emptiest node", async () => {
    const world = await oversized(tolerant);
    const budget = disruptionBudget("web", { maxUnavailable: 0 });
    world.cluster.scale("web", 4);
    world.cluster.add(budget);
    await world.runFor(MINUTE);
    const seen = watchReady(world, "web");
    driftPool(world);
    await quiet(world);
    expect((await whyOf(world)).reason).toBe("PodDisruptionBudget");

    world.cluster.patch(budget, { spec: { maxUnavailable: 1 } });
    await quiet(world);
    const evicted = new Set(evictionsIn(world).map(({ target }) => target));
    expect([sizesIn(world), seen.least, evicted.size]).toEqual([[SMALL], 3, 4]);
  });

  test("hold a drain by do-not-disrupt", async () => {
    const world = await oversized({ ...tolerant, annotations: { [ANNOTATION.doNotDisrupt]: "true" } });
    world.cluster.delete(...world.cluster.claims());
    await world.runFor(5 * MINUTE);
    expect([sizesIn(world), evictionsIn(world)]).toEqual([[LARGE], []]);
    expect(await faultsOf(world)).toMatch(/^warning: The drain of node .* Pod default\/web-\w+ has the annotation/);
  });

  test("do not make a drain endless when their node cannot be shown as full", async () => {
    const world = await oversized(tolerant);
    const [vm] = world.azure.machines();
    world.cluster.scale("web", 2);
    world.host.failFor(HOUR, "kube.patch.Node.status", { status: 403 });
    allowConsolidation(world);
    await world.runUntil(() => vm.state === "deleted", 5 * MINUTE);
    await quiet(world);
    expect(evictionsIn(world).length).toBeGreaterThan(2);
    expect(evictionsIn(world).length).toBeLessThan(9);
    expect([sizesIn(world), world.cluster.running("web")]).toEqual([[SMALL], 2]);
  });

  test("are not lost with their machine when they have come back and their budget has none to spare", async () => {
    const world = await oversized(tolerant);
    const { cluster, host } = world;
    const [vm] = world.azure.machines();
    const budget = disruptionBudget("web", { maxUnavailable: 1 });
    cluster.add(budget);
    host.failFor(HOUR, "kube.patch.Node.status", { status: 403 });
    allowConsolidation(world);
    await world.runUntil(() => cluster.get("Node", vm.name).metadata.annotations[ANNOTATION.emptied]);

    cluster.patch(budget, { spec: { maxUnavailable: 0 } });
    await world.runFor(5 * MINUTE);
    expect([vm.state, cluster.pods("web")[0].spec.nodeName]).toEqual(["running", vm.name]);

    cluster.patch(budget, { spec: { maxUnavailable: 1 } });
    await world.runUntil(() => vm.state === "deleted", 2 * MINUTE);
  });
});

test("a drain that a budget blocks keeps no other machine, is left to the timer, and fails doctor", async () => {
  const world = await serving(1, {
    nodePools: [onDemandPool({ disruption: {} })],
    objects: [disruptionBudget("web", { minAvailable: 1 })],
  });
  world.cluster.delete(...world.cluster.claims());
  world.cluster.add(deployment("burst", 3, { cpu: "40" }));
  await world.runUntil(() => world.cluster.running("burst") === 3);
  world.cluster.scale("burst", 0);
  await world.runFor(4 * MINUTE);
  expectInStep(world, 1);
  expect(await faultsOf(world)).toMatch(/^failed: .* PodDisruptionBudget web allows no eviction/);

  const before = evictionTries(world);
  await world.runFor(10 * MINUTE);
  expect(evictionTries(world) - before).toBeLessThanOrEqual(11);
});

const evictionTries = (world) => world.calls.log.filter(({ name }) => name === "kube.evict.Pod").length;

test("a volume attachment that nothing will detach keeps a drained machine for 12 minutes", async () => {
  const world = await serving(1, { nodePools: [onDemandPool({ disruption: {} })] });
  const [vm] = world.azure.machines();
  const spec = { attacher: "disk.csi.azure.com", nodeName: vm.name, source: { persistentVolumeName: "lost" } };
  world.cluster.add(manifest("VolumeAttachment", "leaked", { spec }));
  world.cluster.scale("web", 0);
  const tookMs = await world.runUntil(() => vm.state === "deleted", HOUR);
  expect(Math.abs(tookMs - 13 * MINUTE)).toBeLessThan(MINUTE);
  expect(saidOf(world, "NodeClaim")).toMatch("VolumeDetachmentTimedOut");
});

test("a drain that has been blocked for ten minutes holds back no consolidation", async () => {
  const world = await serving(1, {
    nodePools: [onDemandPool({ sizes: [SMALL, LARGE], terminationGracePeriod: "48h", disruption: {} })],
    objects: [disruptionBudget("web", { minAvailable: 1 })],
  });
  world.cluster.delete(...world.cluster.claims());
  world.cluster.add(deployment("filler", 1, { cpu: "6" }), deployment("crumb", 1));
  await world.runUntil(() => world.cluster.running() === 3);
  world.cluster.scale("filler", 0);
  const tookMs = await world.runUntil(() => !sizesIn(world).includes(LARGE), HOUR);
  expect(Math.abs(tookMs - 11 * MINUTE)).toBeLessThan(3 * MINUTE);
});

test("a long-blocked drain counts against the budget again in the very pass in which it moves", async () => {
  const budget = disruptionBudget("web", { minAvailable: 1 });
  const disruption = { consolidateAfter: "Never", budgets: [{ nodes: "1" }] };
  const world = await serving(1, { nodePools: [onDemandPool({ disruption })], objects: [budget] });
  const { cluster, host } = world;
  const [blocked] = cluster.claims();
  cluster.add(deployment("other", 1, { cpu: "6" }));
  await world.runUntil(() => cluster.running("other") === 1);
  cluster.delete(blocked);
  await world.runFor(HOUR + MINUTE);
  const driftMoves = () =>
    host.logs.filter(({ fields }) => fields?.action === "disrupt" && fields.reason === "Drifted");

  // So that one pass finds both changes.
  host.switches.relay = false;
  cluster.delete(budget);
  driftPool(world);
  await world.runUntil(() => !cluster.api.current(blocked) || driftMoves().length > 0);

  expect(world.azure.machinesEverMade()[0].state).toMatch(/^delet/);
  await world.runUntil(() => driftMoves().length > 0, 10 * MINUTE);
});
