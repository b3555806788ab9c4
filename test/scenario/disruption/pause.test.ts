import { deployment, onDemandPool, rollingDeployment } from "../../../sandbox/simulate/builders.ts";
import { HOUR, MINUTE, SECOND } from "../../../sandbox/simulate/clock.ts";
import { READY_SECONDS } from "../../../sandbox/simulate/kube/kubelets.ts";
import { LABEL, TAINT } from "../../../shared/api/names.ts";
import { explain, statusOf } from "../operate/support.ts";
import { deletedBy, expectInStep, scene, SMALL } from "../support.ts";
import {
  allowConsolidation,
  consolidating,
  driftPool,
  editPool,
  evictionsIn,
  expectNothingStray,
  faultsOf,
  namesOf,
  oversized,
  passHours,
  quiet,
  serving,
  taintedIn,
  watchDisrupted,
  watchReady,
} from "./support.ts";

async function pause(world, paused = true) {
  world.setPaused(paused);
  await world.runFor(1);
}

const scaleToZero = (world) => {
  world.cluster.scale("web", 0);
  allowConsolidation(world);
};

test.each([
  ["consolidation", allowConsolidation],
  ["drift", driftPool],
  ["emptiness", scaleToZero],
  ["expiry", ({ cluster }) => cluster.api.amend(cluster.claims()[0], { spec: { expireAfter: "5m" } })],
])("%s waits for the end of a pause", async (_, act) => {
  const world = await oversized();
  const [node] = world.cluster.nodes();
  await pause(world);
  act(world);
  await world.runFor(8 * MINUTE);
  expect([world.cluster.claimsEverMade().length, evictionsIn(world), deletedBy(world)]).toEqual([1, [], []]);
  expect(world.cluster.nodes()[0].spec.taints ?? []).toEqual([]);

  await pause(world, false);
  await world.runUntil(() => !world.cluster.api.current(node), 10 * MINUTE);
});

test("pods still get nodes, and status, doctor and explain say how to resume", async () => {
  const world = await serving(1);
  await pause(world);
  world.cluster.scale("web", 2);
  await world.runUntil(() => world.cluster.running("web") === 2, 3 * MINUTE);
  await world.runFor(MINUTE);

  const cure = expect.stringContaining("joinery cluster resume main");
  expect(await statusOf(world)).toMatchObject({ health: "ok", pausedAt: expect.any(String), warnings: [cure] });
  expect(await faultsOf(world)).toMatch(/^warning: Disruption has been paused since 2026/);
  const [name] = namesOf(world.cluster.nodes());
  expect(await explain(world, "node", name)).toMatchObject({ removalReason: "Paused", removal: [cure] });
});

test("a move that has evicted nothing is called off, and its replacement goes", async () => {
  const world = await oversized();
  const nodes = namesOf(world.cluster.nodes());
  driftPool(world);
  await world.runUntil(() => taintedIn(world).length > 0 && world.azure.machines().length === 2);
  await pause(world);
  await quiet(world);

  expect([namesOf(world.cluster.nodes()), evictionsIn(world)]).toEqual([nodes, []]);
  expectNothingStray(world);
  expectInStep(world, 1);
});

describe("a drain that has begun", () => {
  async function pausedInMidDrain(pool = {}) {
    const world = await oversized({ cpu: "200m", annotations: { [READY_SECONDS]: "30" } }, pool);
    world.cluster.scale("web", 4);
    await world.runUntil(() => world.cluster.ready("web") === 4);
    const [node] = world.cluster.nodes();
    const ready = watchReady(world, "web");
    driftPool(world);
    await world.runUntil(() => evictionsIn(world).length === 1);
    await pause(world);
    return { world, node, ready, isGone: () => !world.cluster.api.current(node) };
  }

  test("halts, and its pods take turns again however long the pause was", async () => {
    const { world, ready, isGone } = await pausedInMidDrain();
    await passHours(world, 3);
    expect([evictionsIn(world).length, world.cluster.ready("web")]).toEqual([1, 4]);
    expect(await faultsOf(world)).toContain("The pause has halted the drain");

    await pause(world, false);
    await world.runUntil(isGone, 10 * MINUTE);
    expect(ready.least).toBe(3);
  });

  test("goes on once its Node is deleted", async () => {
    const { world, node, isGone } = await pausedInMidDrain();
    world.cluster.delete(node);
    await world.runUntil(isGone, 10 * MINUTE);
  });

  test("goes on in turns if it has a deadline", async () => {
    const { world, ready, isGone } = await pausedInMidDrain({ terminationGracePeriod: "30m" });
    await world.runUntil(isGone, 10 * MINUTE);
    expect(ready.least).toBe(3);
  });
});

test("a lone replica whose successor is not Ready goes back to its ReplicaSet", async () => {
  const world = scene({ objects: [rollingDeployment("web", 1, { annotations: { [READY_SECONDS]: "120" } })] });
  const { cluster } = world;
  await world.runUntil(() => cluster.ready("web") === 1);
  const pods = namesOf(cluster.pods("web"));
  driftPool(world);
  await world.runUntil(() => cluster.running("web") === 2);
  await pause(world);
  await quiet(world);

  expect(namesOf(cluster.pods("web"))).toEqual(pods);
  expect(cluster.pods("web")[0].metadata.labels[LABEL.releasedFrom]).toBeUndefined();
  expectNothingStray(world);
});

test("nodes that came of age in a pause are renewed within the budget", async () => {
  const pool = onDemandPool({ expireAfter: "2h", disruption: { budgets: [{ nodes: "1" }] } });
  const world = await serving(3, { nodePools: [pool] });
  const old = world.cluster.nodes();
  await pause(world);
  await passHours(world, 3);
  const disrupted = watchDisrupted(world);
  await pause(world, false);
  await world.runUntil(() => !old.some((node) => world.cluster.api.current(node)), HOUR);
  expect(disrupted.most).toBe(1);
});

test("a static pool grows, and shrinks only afterwards", async () => {
  const world = scene({ nodePools: [onDemandPool({ replicas: 1, sizes: [SMALL] })] });
  await pause(world);
  editPool(world, { spec: { replicas: 2 } });
  await world.runUntil(() => world.cluster.nodes().length === 2);
  editPool(world, { spec: { replicas: 1 } });
  await quiet(world);
  expectInStep(world, 2);
  await pause(world, false);
  await quiet(world);
  expectInStep(world, 1);
});

test("new pods are no longer steered away from any node", async () => {
  const world = await serving(3, { nodePools: [consolidating({ consolidateAfter: "1h" })] });
  const marked = () =>
    world.cluster.nodes().filter(({ spec }) => spec.taints?.some(({ key }) => key === TAINT.deletionCandidate.key));
  await world.runUntil(() => marked().length > 0, 20 * MINUTE);
  await pause(world);
  await world.runFor(70 * SECOND);
  expect(marked()).toEqual([]);
});

test("a dead node is repaired and a deleted claim goes, but a running orphan waits", async () => {
  const world = await serving(3);
  const { cluster } = world;
  const [dead, deleted, orphaned] = cluster.claims();
  await pause(world);
  cluster.kubelets.stop(dead.status.nodeName);
  cluster.delete(deleted);
  cluster.forceDelete(orphaned);
  cluster.add(deployment("more", 1));
  await world.runFor(20 * MINUTE);
  const gone = () => deletedBy(world).map(({ name }) => name);
  expect(gone().sort()).toEqual([dead, deleted].map(({ status }) => status.nodeName).sort());

  await pause(world, false);
  await world.runUntil(() => gone().includes(orphaned.status.nodeName), 10 * MINUTE);
});
