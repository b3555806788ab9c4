import { deployment, disruptionBudget, manifest } from "../../../sandbox/simulate/builders.ts";
import { HOUR, MINUTE, SECOND } from "../../../sandbox/simulate/clock.ts";
import { START_MS } from "../../../sandbox/simulate/world.ts";
import { ANNOTATION, LABEL } from "../../../shared/api/names.ts";
import { expectInStep, saidOf, scene, sizesIn, SMALL } from "../support.ts";
import {
  allowConsolidation,
  consolidating,
  driftPool,
  evictionsIn,
  expectNothingStray,
  journalOf,
  LARGE,
  markedIn,
  oversized,
  passHours,
  quiet,
  serving,
  setDisruption,
  taintedIn,
  watchDisrupted,
  whyOf,
} from "./support.ts";

const doNotDisrupt = (value) => ({ annotations: { [ANNOTATION.doNotDisrupt]: value } });

describe("a pool's budgets", () => {
  test.each([
    [[{ nodes: "2" }], 2],
    [[{ nodes: "10%" }], 1],
    [[{ nodes: "100%" }, { nodes: "50%" }, { nodes: "0", reasons: ["Drifted"] }], 3],
  ])("%j let %i of 5 nodes go at once", async (budgets, most) => {
    const world = await serving(5, { nodePools: [consolidating({ budgets })] });
    const seen = watchDisrupted(world);
    world.cluster.scale("web", 0);
    await quiet(world);
    expect(seen.most).toBe(most);
    expectInStep(world, 0);
  });

  test("hold while a schedule is active, and no longer", async () => {
    const budgets = [{ nodes: "0", schedule: "0 9 * * mon-fri", duration: "2h" }];
    const world = await serving(1, { nodePools: [consolidating({ budgets })] });
    world.cluster.scale("web", 0);
    await passHours(world, 1);
    expect(await whyOf(world)).toEqual({
      reason: "Budget",
      message: expect.stringContaining("spec.disruption.budgets[0]"),
    });
    expect(saidOf(world, "NodePool")).toContain("DisruptionBlocked");

    await world.runUntil(() => taintedIn(world).length > 0, 2 * HOUR);
    expect(Math.floor((world.nowMs - START_MS) / MINUTE)).toBe(120);
  });

  test("allow nothing while a schedule cannot be read, whatever its reasons", async () => {
    const budgets = [{ nodes: "5", reasons: ["Drifted"], schedule: "61 * * * *", duration: "1h" }];
    const world = await serving(1, { nodePools: [consolidating({ budgets })] });
    world.cluster.scale("web", 0);
    await quiet(world);
    expectInStep(world, 1);
    expect(saidOf(world, "NodePool")).toContain("cannot be read");
  });

  test("are used up by nodes that are not Ready", async () => {
    const world = await serving(3, { nodePools: [consolidating({ budgets: [{ nodes: "1" }] })] });
    world.cluster.kubelets.cutOff(world.cluster.nodes()[0].metadata.name);
    await world.runFor(2 * MINUTE);
    world.cluster.scale("web", 0);
    await world.runFor(5 * MINUTE);
    expectInStep(world, 3);
  });

  test("are asked again before acting", async () => {
    const world = await serving(2, { nodePools: [consolidating()] });
    world.cluster.scale("web", 0);
    await world.runFor(10 * SECOND);
    expect((await whyOf(world)).reason).toBe("Proposed");
    setDisruption(world, { budgets: [{ nodes: "0" }] });
    await quiet(world);
    expectInStep(world, 2);
  });
});

describe("do-not-disrupt", () => {
  test("on a pod keeps its node, and says so", async () => {
    const world = await oversized(doNotDisrupt("true"));
    allowConsolidation(world);
    await passHours(world, 1);
    expect(world.cluster.claimsEverMade()).toHaveLength(1);
    expect(
      world.cluster
        .events("DisruptionBlocked")
        .map(({ involvedObject }) => involvedObject.kind)
        .sort(),
    ).toEqual(["Node", "NodeClaim"]);
    expect(await whyOf(world)).toEqual({
      reason: "DoNotDisrupt",
      message: expect.stringContaining("Pod default/web-"),
    });
  });

  test("as a duration keeps it for that long from the pod's start", async () => {
    const world = await oversized(doNotDisrupt("30m"));
    const startedAtMs = Date.parse(world.cluster.pods("web")[0].status.startTime);
    allowConsolidation(world);
    await world.runUntil(() => taintedIn(world).length > 0);
    expect(Math.floor((world.nowMs - startedAtMs) / MINUTE)).toBe(30);
  });

  test("with any other value keeps nothing", async () => {
    const world = await oversized(doNotDisrupt("yes"));
    allowConsolidation(world);
    await quiet(world);
    expect(sizesIn(world)).toEqual([SMALL]);
    expect(world.cluster.events("InvalidDoNotDisruptAnnotation")).not.toEqual([]);
  });

  test("on a Node keeps it even when it is empty and drifted, and has a grace period", async () => {
    const world = await serving(1, { nodePools: [consolidating({}, { terminationGracePeriod: "1m" })] });
    world.cluster.patch(world.cluster.nodes()[0], { metadata: doNotDisrupt("true") });
    world.cluster.scale("web", 0);
    driftPool(world);
    await quiet(world);
    expect(markedIn(world, "Drifted")).toHaveLength(1);
    expectInStep(world, 1);
  });

  test("on a pod does not keep a drifted node that has a grace period", async () => {
    const world = await oversized(doNotDisrupt("true"), { terminationGracePeriod: "5m" });
    driftPool(world);
    await world.runFor(6 * MINUTE);
    await quiet(world);
    expect(sizesIn(world)).toEqual([SMALL]);
    expect(world.cluster.running("web")).toBe(1);
  });

  test("set while the replacement starts calls the move off, and the replacement goes", async () => {
    const world = await oversized();
    allowConsolidation(world);
    await world.runUntil(() => world.azure.machines().length === 2);
    world.cluster.patch(world.cluster.pods("web")[0], { metadata: doNotDisrupt("true") });
    await quiet(world);
    expect(sizesIn(world)).toEqual([LARGE]);
    expect(evictionsIn(world)).toEqual([]);
    expect(saidOf(world, "NodeClaim")).toMatch(/^ReplacementUnused: Called off: Pod default\/web-/m);
    expectNothingStray(world);
  });

  test("calls a move off, but keeps a replacement whose first pod the index has yet to show", async () => {
    const world = await oversized();
    const { cluster } = world;
    allowConsolidation(world);
    const [old] = cluster.nodes();
    await world.runUntil(() => world.azure.machines().length === 2);
    // The move cannot go on while its node's pods cannot be read.
    const unblock = world.calls.intercept(({ name, target }) =>
      name === "kube.list.Pod" && target.includes(old.metadata.name)
        ? { kind: "error", when: "before", status: 503 }
        : undefined,
    );
    await world.runFor(2 * MINUTE);
    const nodeName = cluster.nodes().find((node) => node.metadata.name !== old.metadata.name).metadata.name;
    cluster.api.podLagMs = 3 * MINUTE;
    cluster.add(deployment("early", 1, { cpu: "10m", nodeSelector: { [LABEL.hostname]: nodeName } }));
    await world.runUntil(() => cluster.running("early") === 1, 10 * SECOND);

    cluster.patch(old, { metadata: doNotDisrupt("true") });
    unblock();
    await world.runFor(2 * MINUTE);

    expect(saidOf(world, "Node")).toMatch("Called off");
    expect(evictionsIn(world)).toEqual([]);
    expectInStep(world, 2);
  });

  test("on one node of a move names that node to the others", async () => {
    const world = scene({ nodePools: [consolidating({ consolidateAfter: "Never" })] });
    for (const app of ["one", "two"]) {
      world.cluster.add(deployment(app, 1), deployment(`${app}-filler`, 1, { cpu: "6" }));
      await world.runUntilQuiet();
    }
    for (const app of ["one", "two"]) world.cluster.scale(`${app}-filler`, 0);
    await world.runFor(MINUTE);
    const [kept] = world.cluster.claims();
    allowConsolidation(world);
    await world.runUntil(() => world.azure.machines().length === 3);
    world.cluster.patch(world.cluster.get("Node", kept.status.nodeName), { metadata: doNotDisrupt("true") });
    await world.runFor(MINUTE);
    const [{ message }] = await journalOf(world, "rollBack");
    expect(message).toMatch(`Called off: ${kept.metadata.name} must stay. Its Node has the annotation`);
  });

  test("on a pod that lands just before the taint is seen in time", async () => {
    const world = await serving(1, { nodePools: [consolidating()] });
    const nodeName = world.cluster.nodes()[0].metadata.name;
    const spec = { nodeName, containers: [{ name: "main", image: "job" }] };
    world.calls.observe(({ name }) => {
      if (name === "kube.patch.Node" && world.cluster.pods().length === 0)
        world.cluster.add(manifest("Pod", "job", { spec }, doNotDisrupt("true")));
    });
    world.cluster.scale("web", 0);
    await quiet(world);
    expect(world.cluster.pod("job").phase).toBe("Running");
    expectNothingStray(world);
  });
});

describe("a pod disruption budget", () => {
  test("that allows no eviction keeps the node, until it is relaxed", async () => {
    const world = await oversized();
    world.cluster.add(disruptionBudget("web", { minAvailable: 1 }));
    allowConsolidation(world);
    await quiet(world);
    expect(world.cluster.claimsEverMade()).toHaveLength(1);
    expect(await whyOf(world)).toEqual({
      reason: "PodDisruptionBudget",
      message: expect.stringContaining("web allows no eviction"),
    });

    world.cluster.patch(world.cluster.get("PodDisruptionBudget", "web"), { spec: { minAvailable: 0 } });
    await quiet(world);
    expect(sizesIn(world)).toEqual([SMALL]);
  });

  test("and a second over the same pod keep the node", async () => {
    const world = await oversized();
    world.cluster.add(
      disruptionBudget("web", { minAvailable: 0 }),
      disruptionBudget("all", { minAvailable: 0, selector: {} }),
    );
    allowConsolidation(world);
    await quiet(world);
    expect((await whyOf(world)).message).toContain("two PodDisruptionBudgets");
    expect(sizesIn(world)).toEqual([LARGE]);
  });

  test("that holds pods on a draining node gets them one replacement at most, and does not keep it", async () => {
    const world = await oversized();
    allowConsolidation(world);
    await world.runUntil(() => world.cluster.claims().length === 2);
    world.cluster.add(disruptionBudget("web", { minAvailable: 1 }));
    await passHours(world, 2);

    expect(world.cluster.claims().filter(({ metadata }) => metadata.deletionTimestamp)).toHaveLength(1);
    expect(world.azure.vmsEverCreated()).toHaveLength(2);
    expect(sizesIn(world)).toEqual([LARGE]);
  });
});

test("an empty node stays while pods are planned onto it, but not for a drain that gets nowhere", async () => {
  const world = await oversized();
  world.host.failFor(HOUR, "kube.evict", { status: 403 });
  allowConsolidation(world);
  world.cluster.delete(world.cluster.claims()[0]);
  await world.runFor(9 * MINUTE);

  const [, waiting] = world.cluster.claimsEverMade();
  expect((await whyOf(world, waiting)).reason).toBe("Nominated");
  await world.runFor(5 * MINUTE);
  expect(sizesIn(world)).toEqual([LARGE]);
  expect(world.azure.vmsEverCreated()).toHaveLength(2);
});
