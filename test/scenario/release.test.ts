import { aksClass, pendingPod } from "../../sandbox/simulate/builders.ts";
import { HOUR, MINUTE } from "../../sandbox/simulate/clock.ts";
import { isOurs } from "../../shared/model/claims.ts";
import { release, surveyRelease } from "../../shared/reconcile/operator/release.ts";
import { asOperator } from "./as-operator.ts";
import { gpuPool, identities, inherited, isWrite, KAITO, runAdopt, vm } from "./inherited.ts";
import { karpenterLease, karpenterMachine } from "./rival.ts";
import { deletedBy, expectInStep } from "./support.ts";

const HASH = "karpenter.azure.com/aksnodeclass-hash";

function startKarpenter(world) {
  const lease = karpenterLease(world.nowMs, 99_999);
  world.cluster.add(lease);
  return lease;
}

const start = (world, meanwhile = () => {}) =>
  asOperator(world, async (ports, cluster) => {
    const found = await surveyRelease(ports, cluster);
    meanwhile();
    return { ...found, failures: await release(ports, cluster, found.releases) };
  });

async function runRelease(world, meanwhile?) {
  const result = start(world, meanwhile);
  await world.runFor(1);
  return result;
}

const marksIn = ({ azure, cluster }) =>
  JSON.stringify([azure.resources(), cluster.claims(), cluster.nodes()]).match(/joinery(_|\.dev\/)[\w-]+/g) ?? [];

async function adopted(makers = [vm("general-a")], settings?) {
  const world = await inherited(makers, settings);
  await runAdopt(world);
  await world.runFor(3 * MINUTE);
  return world;
}

test("every kind of machine goes back with its node, pods and tags, and Joinery then leaves it alone", async () => {
  const makers = [vm("general-a"), gpuPool, ({ azure }) => karpenterMachine(azure, "general-b")];
  const world = await inherited(makers, { aksNodes: "machines" });
  const { azure, cluster } = world;
  cluster.scale("web", 2);
  cluster.add(pendingPod("gp", { cpu: "10m", labels: { "app.kubernetes.io/name": "later" } }));
  await world.runFor(MINUTE);
  const [before, tagsBefore] = [identities(world), azure.resources().map(({ tags }) => tags)];
  await runAdopt(world);
  await world.runFor(3 * MINUTE);

  const lease = startKarpenter(world);
  await world.runFor(MINUTE);
  cluster.patch(aksClass(), { metadata: { annotations: { [HASH]: "42", [`${HASH}-version`]: "v3" } } });
  expect(await runRelease(world)).toMatchObject({
    failures: [],
    refusals: [{ claim: KAITO, message: expect.stringMatching(/^gpu-provisioner is not running/) }],
  });
  cluster.patch(cluster.pod("gp"), { metadata: { labels: { "app.kubernetes.io/name": "gpu-provisioner" } } });
  expect(await runRelease(world)).toMatchObject({ failures: [], refusals: [], releases: [{}] });
  expect(cluster.get("NodeClaim", "general-a").metadata.annotations[HASH]).toBe("42");

  const writes = world.calls.made(isWrite).length;
  expect(await runRelease(world)).toEqual({ releases: [], refusals: [], kept: [], failures: [] });
  expect(world.calls.made(isWrite)).toHaveLength(writes);

  cluster.delete(lease);
  await world.runFor(20 * MINUTE);
  expect([identities(world), marksIn(world)]).toEqual([before, []]);
  expect(azure.resources().map(({ tags }) => tags)).toMatchObject(tagsBefore);

  cluster.claims().forEach((claim) => cluster.forceDelete(claim));
  await world.runFor(20 * MINUTE);
  expect(deletedBy(world)).toEqual([]);
});

test("nothing goes back while nobody would own it", async () => {
  const world = await adopted();
  expect(await runRelease(world)).toMatchObject({
    releases: [],
    refusals: [{ message: expect.stringMatching(/^Karpenter is not/) }],
  });
});

describe.each([0, 1, 2, 3, 4])("cut off after write %i", (skip) => {
  async function cutOff() {
    const world = await adopted();
    const [before, lease] = [identities(world), startKarpenter(world)];
    let left = skip;
    const stop = world.calls.intercept((call) =>
      isWrite(call) && left-- === 0 ? { when: "after", kind: "stall", forMs: 99 * HOUR } : undefined,
    );
    void start(world);
    await world.runFor(10 * MINUTE);
    stop();
    expect([left, identities(world)]).toEqual([-1, before]);
    return { world, lease };
  }

  test("it loses nothing, and a second run finishes", async () => {
    const { world } = await cutOff();
    expect(await runRelease(world)).toMatchObject({ refusals: [], failures: [] });
    expect([marksIn(world), deletedBy(world)]).toEqual([[], []]);
  });

  test("if Karpenter then stops for good, the machine is Joinery's or can be adopted", async () => {
    const { world, lease } = await cutOff();
    world.cluster.delete(lease);
    await world.runFor(5 * MINUTE);
    expect(await runAdopt(world)).toMatchObject({ refusals: [], failures: [] });
    world.cluster.scale("web", 0);
    await world.runFor(MINUTE);
    world.cluster.delete(...world.cluster.claims());
    await world.runFor(10 * MINUTE);
    expectInStep(world, 0);
  });
});

test("a claim that a restore makes Joinery's again can be adopted again, and then deleted", async () => {
  const world = await adopted();
  const backup = world.cluster.backup();
  startKarpenter(world);
  await runRelease(world);
  world.cluster.restore(backup);
  world.cluster.scale("web", 0);
  await world.runFor(5 * MINUTE);
  expect(deletedBy(world)).toEqual([]);

  expect(await runAdopt(world)).toMatchObject({ adoptions: [{}], failures: [] });
  world.cluster.delete(...world.cluster.claims());
  await world.runFor(10 * MINUTE);
  expectInStep(world, 0);
});

test("a claim that is deleted meanwhile stays Joinery's to remove", async () => {
  const world = await adopted();
  startKarpenter(world);
  world.cluster.scale("web", 0);
  const { failures } = await runRelease(world, () => world.cluster.delete(...world.cluster.claims()));
  expect(failures).toMatchObject([{ claim: "general-a" }]);
  await world.runFor(10 * MINUTE);
  expectInStep(world, 0);
});

test("the machines that Joinery made stay its own, and it deletes them beside Karpenter", async () => {
  const world = await adopted();
  world.cluster.scale("web", 2);
  await world.runFor(3 * MINUTE);
  startKarpenter(world);
  const { kept } = await runRelease(world);
  const ours = world.cluster.claims().filter(isOurs);
  expect([kept, kept.length]).toEqual([ours.map(({ metadata }) => metadata.name), 1]);

  world.cluster.delete(...ours);
  await world.runFor(10 * MINUTE);
  expect(world.azure.machines().map(({ name }) => name)).toEqual(["aks-general-a"]);
});
