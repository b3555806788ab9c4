import {
  azureClass,
  disruptionBudget,
  nodeClaim,
  onDemandPool,
  pendingPod,
} from "../../../sandbox/simulate/builders.ts";
import { MINUTE } from "../../../sandbox/simulate/clock.ts";
import { ANNOTATION, LABEL } from "../../../shared/api/names.ts";
import { expectInStep, scene, SMALL, web } from "../support.ts";
import {
  consolidating,
  faultsOf,
  journalOf,
  namesOf,
  passHours,
  quiet,
  serving,
  setDisruption,
  watchDisrupted,
  whyOf,
} from "./support.ts";

const cutOff = (world, nodes, isCut = true) =>
  nodes.forEach(({ metadata }) => world.cluster.kubelets.cutOff(metadata.name, isCut));
const deleting = (world) => world.cluster.claimsEverMade().filter(({ metadata }) => metadata.deletionTimestamp);
const noBudget = { consolidateAfter: "Never", budgets: [{ nodes: "0" }] };

describe("repair", () => {
  test("replaces a node after 10 minutes NotReady, past every budget and annotation", async () => {
    const world = await serving(1, {
      nodePools: [onDemandPool({ disruption: noBudget })],
      objects: [disruptionBudget("web", { minAvailable: 1 })],
    });
    const [node] = world.cluster.nodes();
    world.cluster.patch(node, { metadata: { annotations: { [ANNOTATION.doNotDisrupt]: "true" } } });
    const [claim] = world.cluster.claims();
    cutOff(world, [node]);
    await world.runFor(10 * MINUTE);
    expect(deleting(world)).toEqual([]);
    expect((await whyOf(world, claim)).reason).toBe("Unhealthy");

    await world.runUntil(() => deleting(world).length === 1, 2 * MINUTE);
    await quiet(world);
    expect(namesOf(world.cluster.nodes())).not.toContain(node.metadata.name);
    expect(world.cluster.running("web")).toBe(1);
    expectInStep(world, 1);
  });

  test.each([
    ["Ephemeral", 3],
    ["Managed", 0],
  ])("when Azure heals three VMs with %s OS disks, replaces %i at once", async (osDiskType, replaced) => {
    const nodePools = [onDemandPool({ sizes: ["Standard_D4ds_v5"] })];
    const world = await serving(4, { nodePools, nodeClasses: [azureClass("default", { osDiskType })] });

    for (const { name } of world.azure.machines().slice(1)) world.azure.control({ kind: "healMachine", machine: name });
    await world.runFor(30_000);
    expect(deleting(world)).toEqual([]);
    await world.runFor(2 * MINUTE);

    expect(deleting(world)).toHaveLength(replaced);
  });

  const markUnhealthy = (world, nodes) =>
    nodes.forEach(({ metadata }) =>
      world.cluster.kubelets.report(metadata.name, { type: "kubernetes.azure.com/NodeHealthy", status: "False" }),
    );

  test("replaces a Ready node at once when AKS marks it unhealthy", async () => {
    const world = await serving(2);
    const [sick, sound] = world.cluster.nodes();
    markUnhealthy(world, [sick]);
    await world.runUntil(() => deleting(world).length === 1, 2 * MINUTE);
    await quiet(world);

    expect(world.cluster.events("Unhealthy")).toMatchObject([{ message: "AKS reports its Node unhealthy" }]);
    expect(namesOf(world.cluster.nodes())).toContain(sound.metadata.name);
    expect(namesOf(world.cluster.nodes())).not.toContain(sick.metadata.name);
    expect(world.cluster.running("web")).toBe(2);
  });

  test("holds when AKS marks many nodes unhealthy", async () => {
    const world = await serving(2);
    markUnhealthy(world, world.cluster.nodes());
    await quiet(world);
    expect(deleting(world)).toEqual([]);
    expect((await whyOf(world)).reason).toBe("RepairBlocked");
  });

  test("slows down when each replacement is unhealthy too", async () => {
    const world = await serving(1);
    for (let minute = 0; minute < 30; minute++) {
      markUnhealthy(world, world.cluster.nodes());
      await world.runFor(MINUTE);
    }
    expect(world.azure.vmsEverCreated()).toHaveLength(4);
    expect(await faultsOf(world)).toMatch("the node before it failed too");
  });

  test("leaves a node that recovers in time", async () => {
    const world = await serving(1);
    const nodes = world.cluster.nodes();
    cutOff(world, nodes);
    await world.runFor(9 * MINUTE);
    cutOff(world, nodes, false);
    await passHours(world, 1);
    expect(deleting(world)).toEqual([]);
  });

  const patient = { tolerations: [{ operator: "Exists" as const, effect: "NoExecute" as const }] };

  test("holds through a partition, for one-node pools too, and gives the last nodes time to return", async () => {
    const pools = ["a", "b", "c"].map((name) => onDemandPool({ name, replicas: 1, sizes: [SMALL] }));
    const world = scene({ nodePools: pools });
    await quiet(world);
    const nodes = world.cluster.nodes();
    cutOff(world, nodes);
    await passHours(world, 3);
    expect(await whyOf(world)).toEqual({
      reason: "RepairBlocked",
      message: expect.stringContaining("3 of the 3 nodes of the cluster"),
    });
    expect(world.cluster.events("NodeRepairBlocked")).not.toEqual([]);
    expect(await journalOf(world, "hold")).toHaveLength(1);

    cutOff(world, nodes.slice(1), false);
    await world.runFor(4 * MINUTE);
    cutOff(world, nodes, false);
    await quiet(world);
    expect(deleting(world)).toEqual([]);
  });

  test("holds for a pool with over 20% unhealthy, in a cluster with less", async () => {
    const world = scene({
      nodePools: [
        onDemandPool({ name: "few", replicas: 3, sizes: [SMALL] }),
        onDemandPool({ replicas: 12, sizes: [SMALL] }),
      ],
    });
    await quiet(world);
    const of = (pool) => world.cluster.nodes().filter(({ metadata }) => metadata.labels[LABEL.nodePool] === pool);
    cutOff(world, [...of("few").slice(0, 2), of("general")[0]]);
    await passHours(world, 1);
    expect(deleting(world).map(({ metadata }) => metadata.labels[LABEL.nodePool])).toEqual(["general"]);
  });

  test("spares a Node with do-not-repair until the annotation goes", async () => {
    const world = await serving(1, { nodePools: [consolidating()] });
    const [node] = world.cluster.nodes();
    const annotate = (value) =>
      world.cluster.patch(node, { metadata: { annotations: { [ANNOTATION.doNotRepair]: value } } });
    annotate("true");
    cutOff(world, [node]);
    await world.runFor(8 * MINUTE);
    await passHours(world, 2);
    expect(deleting(world)).toEqual([]);
    expect(await whyOf(world)).toEqual({ reason: "RepairBlocked", message: expect.stringContaining("do-not-repair") });
    annotate(null);
    await world.runUntil(() => deleting(world).length === 1, 2 * MINUTE);
  });

  test("keeps to a budget that names Unhealthy", async () => {
    const budgets = (nodes) => ({ consolidateAfter: "Never", budgets: [{ nodes, reasons: ["Unhealthy"] }] });
    const world = await serving(10, { nodePools: [onDemandPool({ disruption: budgets("0") })] });
    markUnhealthy(world, world.cluster.nodes().slice(0, 2));
    await quiet(world);
    expect(deleting(world)).toEqual([]);

    const seen = watchDisrupted(world);
    setDisruption(world, budgets("1"));
    await quiet(world);
    expect([deleting(world).length, seen.most]).toEqual([2, 1]);
  });

  test("lets a third of the nodes go an hour after they fell silent, and holds no empty node meanwhile", async () => {
    const world = await serving(6, { nodePools: [consolidating({ budgets: [{ nodes: "10%" }] })] });
    const [guarded, ...dead] = world.cluster.nodes().slice(0, 3);
    world.cluster.add(pendingPod("patient", { cpu: "10m", nodeName: guarded.metadata.name, ...patient }));
    await world.runFor(MINUTE);
    cutOff(world, [guarded, ...dead]);
    await world.runFor(15 * MINUTE);
    world.cluster.scale("web", 1);
    await world.runFor(10 * MINUTE);
    expectInStep(world, 4);
    expect(await faultsOf(world)).toMatch("warning: Repair of");

    await world.runFor(34 * MINUTE);
    expectInStep(world, 4);
    await world.runFor(4 * MINUTE);
    expectInStep(world, 2);
    expect(namesOf(world.cluster.nodes())).toContain(guarded.metadata.name);
  });

  test("lets silent nodes go though the healthy ones that outlived them have gone for want of work", async () => {
    const world = await serving(4, { nodePools: [consolidating()] });
    cutOff(world, world.cluster.nodes().slice(0, 2));
    await world.runFor(30 * MINUTE);
    world.cluster.scale("web", 0);
    await world.runFor(25 * MINUTE);
    expectInStep(world, 2);

    await world.runFor(10 * MINUTE);
    expectInStep(world, 0);
  });

  test("lets silent nodes go a day after they failed, though no worker has been healthy since", async () => {
    const world = await serving(2, { nodePools: [consolidating()] });
    cutOff(world, world.cluster.nodes());
    await world.runFor(2 * MINUTE);
    world.cluster.scale("web", 0);
    await passHours(world, 23);
    expectInStep(world, 2);

    await passHours(world, 1);
    await world.runFor(10 * MINUTE);
    expectInStep(world, 0);
  });

  test("is not stalled by spot nodes that were all evicted", async () => {
    const world = scene({
      nodePools: [
        onDemandPool({ capacityTypes: ["spot"] }),
        onDemandPool({ name: "fixed", replicas: 1, sizes: [SMALL] }),
      ],
    });
    world.cluster.add(web(4, { nodeSelector: { [LABEL.capacityType]: "spot" }, ...patient }));
    await quiet(world);
    cutOff(
      world,
      world.cluster.nodes().filter(({ metadata }) => metadata.labels[LABEL.nodePool] === "fixed"),
    );
    await world.runFor(9 * MINUTE);
    world.azure.control({ kind: "evictSpot" });
    await world.runFor(4 * MINUTE);
    expect(deleting(world)).toHaveLength(5);
    expect(world.cluster.running("web")).toBe(4);
  });
});

describe("a claim of KAITO's", () => {
  const kaito = (name) =>
    nodeClaim({
      name,
      classKind: "AKSNodeClass",
      nodeClass: "kaito",
      sizes: [SMALL],
      expireAfter: "20m",
      labels: { [LABEL.kaitoWorkspace]: name, [LABEL.nodePool]: "kaito" },
    });

  test("is never consolidated or expired, but is lost after 10 minutes NotReady", async () => {
    const world = scene({ nodePools: [], objects: [kaito("phi")] });
    await passHours(world, 1);
    expect((await whyOf(world)).reason).toBe("Kaito");
    cutOff(world, world.cluster.nodes());
    expect(await world.runUntil(() => deleting(world).length === 1, 12 * MINUTE)).toBeGreaterThan(10 * MINUTE);
    await quiet(world);
    expect(world.azure.vmsEverCreated().map(({ state }) => state)).toEqual(["deleted"]);
  });

  test("survives a partition", async () => {
    const world = scene({ nodePools: [], objects: [kaito("phi"), kaito("llama")] });
    await quiet(world);
    cutOff(world, world.cluster.nodes());
    await passHours(world, 1);
    expect(world.cluster.claims()).toHaveLength(2);
    expect(deleting(world)).toEqual([]);
  });
});

test("a new node that takes 12 minutes to become Ready is not repaired", async () => {
  const world = scene();
  world.cluster.timing.readyMs = 12 * MINUTE;
  world.cluster.add(web(1));
  await world.runUntil(() => world.cluster.running() === 1, 15 * MINUTE);
  expect(world.azure.vmsEverCreated()).toHaveLength(1);
});
