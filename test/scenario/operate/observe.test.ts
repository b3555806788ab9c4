import { priceOf } from "../../../cli/sandbox/demo-stage.ts";
import {
  daemonSet,
  deployment,
  localVolume,
  nodeClaim,
  onDemandPool,
  oneOf,
  onePerNode,
  overlay,
  pendingPod,
} from "../../../sandbox/simulate/builders.ts";
import { HOUR, MINUTE } from "../../../sandbox/simulate/clock.ts";
import { ANNOTATION, LABEL } from "../../../shared/api/names.ts";
import { MEDIUM, scene, serving, SMALL } from "../support.ts";
import { addStrangeNode, explain, journalOf, statusOf } from "./support.ts";

const observed = (options = {}) => scene({ ...options, settings: { mode: "observe", ...options.settings } });
const bare = (settings = {}) => observed({ nodePools: [], nodeClasses: [], settings });
const replica = (name, options = {}) =>
  pendingPod(name, { ...options, annotations: { [ANNOTATION.safeToEvict]: "true" } });
const changesBy = (world) =>
  world.calls.log.filter(({ name, sideEffect }) => sideEffect && /^(kube|azure)\./.test(name)).map(({ name }) => name);

test("it journals a launch once, with its price and runners-up, and changes nothing", async () => {
  const world = observed({ objects: [nodeClaim({ name: "rivals" })] });
  world.cluster.add(deployment("web", 3));
  await world.runFor(20 * MINUTE);
  world.host.restart();
  await world.runFor(20 * MINUTE);

  const entries = await journalOf(world);
  expect(entries.flatMap(({ pods }) => pods).sort()).toEqual(
    world.cluster
      .pods()
      .map(({ metadata }) => `default/${metadata.name}`)
      .sort(),
  );
  expect(entries[0]).toMatchObject({ action: "wouldLaunch", pool: "general", pricePerHour: expect.any(Number) });
  expect(entries[0].runnersUp).toHaveLength(3);
  expect(await statusOf(world)).toMatchObject({
    mode: "observe",
    health: "ok",
    launches: [],
    pending: [{ state: "wouldLaunch" }],
  });
  expect((await explain(world, "pod", entries[0].pods[0])).summary).toMatch("Joinery would launch Standard_");
  expect((await explain(world, "nodeclaim", "rivals")).summary).toMatch("only observes");
  expect(changesBy(world)).toEqual([]);
});

test("beside Karpenter, it prices and explains Karpenter's nodes, and touches nothing of theirs", async () => {
  const labels = { [LABEL.nodePool]: "general" };
  const world = observed({
    objects: [
      nodeClaim({ name: "theirs", labels }),
      ...["a", "b"].map((name) => overlay(name, { price: "1", requirements: [oneOf(LABEL.arch, "amd64")] })),
    ],
  });
  world.cluster.api.amend(world.cluster.claims()[0], { status: { providerID: "other:///aks-1" } });
  addStrangeNode(world, "aks-1", 8, { labels });
  addStrangeNode(world, "windows", 8, { labels: { [LABEL.os]: "windows" } });
  await world.runFor(HOUR);

  const { pools, totals } = await statusOf(world);
  expect(pools).toMatchObject([{ name: "general", nodes: 1, pricePerHour: totals.pricePerHour }]);
  expect(totals).toMatchObject({ nodes: 2, managedNodes: 0, unpricedNodes: 1 });
  expect((await explain(world, "nodeclaim", "theirs")).node.name).toBe("aks-1");
  expect(changesBy(world)).toEqual([]);
});

test("its estimate keeps a node that a reservation pays for, and says what is uncovered", async () => {
  const world = observed();
  addStrangeNode(world, "aks-1", 8, { labels: { [LABEL.nodePool]: "general" } });
  world.cluster.add(deployment("web", 1));
  const size = "Standard_D8s_v5";
  world.applyCommitments([{ kind: "reservation", name: "big", size, location: "southcentralus", quantity: 1 }]);
  await world.runFor(15 * MINUTE);

  const { present, joinery, notes } = (await statusOf(world)).estimate;
  expect(joinery).toEqual(present);
  expect(notes.join("\n")).toMatch(/uncovered: \$0.000 an hour now, and \$0.000 then/);
});

test("its estimate is within 5 points of what Joinery would spend on those pods from the start", async () => {
  const workloads = [
    daemonSet("agent"),
    deployment("web", 9, { memory: "1Gi" }),
    deployment("db", 2, onePerNode("db")),
  ];
  const world = observed();
  for (const name of ["a", "b", "c"]) addStrangeNode(world, name, 16);
  await world.runFor(MINUTE);
  world.cluster.add(...workloads);
  await world.runFor(5 * MINUTE);
  const { estimate, totals, history } = await statusOf(world);

  const managed = scene({ objects: workloads });
  await managed.runUntilQuiet();
  expect(managed.cluster.running("web")).toBe(9);
  const spent = managed.azure.machines().reduce((sum, machine) => sum + priceOf(machine), 0);
  expect(estimate).toMatchObject({ pods: 11, present: { nodes: 3, pricePerHour: totals.pricePerHour } });
  expect(Math.abs(estimate.joinery.pricePerHour - spent) / totals.pricePerHour).toBeLessThan(0.05);
  expect(spent).toBeLessThan(totals.pricePerHour / 2);
  expect(history.at(-1).joineryPricePerHour).toBe(estimate.joinery.pricePerHour);
  expect(changesBy(world)).toEqual([]);
});

test.each([
  ["AKS", {}],
  ["self-managed", { aksID: undefined }],
])("with no NodePool and no CRDs, a cluster's own nodes are the model: %s", async (_, settings) => {
  const world = bare(settings);
  world.host.failFor(HOUR, ({ name }) => /^kube\.list\.(Node[A-Z]|\w+NodeClass)/.test(name), { status: 404 });
  const taints = [{ key: "team", value: "data", effect: "NoSchedule" }];
  addStrangeNode(world, "system", 2, {
    labels: { "kubernetes.azure.com/mode": "system" },
    taints: [{ key: "CriticalAddonsOnly", effect: "NoSchedule" }],
  });
  addStrangeNode(world, "plain", 16);
  addStrangeNode(world, "data", 16, { taints, labels: { team: "data", [LABEL.capacityType]: "spot" } });
  await world.runFor(MINUTE);
  world.cluster.add(
    deployment("web", 2),
    replica("etl", { nodeSelector: { team: "data" }, tolerations: [{ operator: "Exists" }] }),
  );
  world.cluster.add(replica("big", { cpu: "20" }));
  await world.runFor(5 * MINUTE);

  const { health, estimate, pending } = await statusOf(world);
  expect(health).toBe("ok");
  expect(estimate.sizes.map(({ capacityType }) => capacityType).sort()).toEqual(expect.arrayContaining(["spot"]));
  expect(estimate.sizes.map(({ size }) => size).join()).not.toMatch("Standard_B");
  expect(estimate.joinery.nodes).toBe(1 + estimate.sizes.reduce((sum, { nodes }) => sum + nodes, 0));
  expect(estimate.notes.join(" ")).toMatch(/pools were assumed.*Left as they are: 1 node/);
  expect(estimate.notes.join(" ")).not.toMatch("no pool can take");
  expect(pending).toMatchObject([{ state: "wouldLaunch", pods: ["default/big"] }]);
  expect((await explain(world, "pod", "big")).pools.some(({ canLaunch }) => canLaunch)).toBe(true);
});

test("a pod that no pool can take keeps its node in the estimate, and is never counted as a saving", async () => {
  const world = observed({ nodePools: [onDemandPool({ sizes: [MEDIUM] })] });
  addStrangeNode(world, "large", 16);
  await world.runFor(MINUTE);
  world.cluster.add(replica("db", { cpu: "10" }), replica("web"));
  await world.runFor(5 * MINUTE);
  const { estimate } = await statusOf(world);
  expect(estimate.joinery).toEqual(estimate.present);
  expect(estimate.notes.at(-1)).toMatch(/1 node with a pod that no pool can take\. Pod default\/db .*: needs 10 CPU/);
});

const inPool = (disruption) => ({
  nodePools: [onDemandPool({ disruption })],
  labels: { [LABEL.nodePool]: "general" },
});
const GPU_OF_KAITO = { [LABEL.nodePool]: "kaito", [LABEL.kaitoWorkspace]: "chat" };

test.each([
  ["of KAITO's", { labels: GPU_OF_KAITO, size: "Standard_NC24ads_A100_v4", isIdle: true }],
  ["whose NodeClaim is in no pool", { hasClaim: true, isIdle: true }],
  ["kept by a pool's", { ...inPool({ consolidateAfter: "Never" }), isIdle: true }],
  ["kept by a pool's", inPool({ consolidateAfter: "0s", consolidationPolicy: "WhenEmpty" })],
  ["kept by a pool's", inPool({ consolidateAfter: "0s", budgets: [{ nodes: "0", reasons: ["Underutilized"] }] })],
  ["kept by do-not-disrupt", { annotations: { [ANNOTATION.doNotDisrupt]: "true" } }],
])("a node %s is no saving, since Joinery would keep it (%#)", async (words, options) => {
  const { nodePools = [onDemandPool()], labels, size, annotations, hasClaim, isIdle } = options;
  const world = observed({ nodePools, objects: hasClaim ? [nodeClaim()] : [] });
  const status = { providerID: "other:///kept", nodeName: "kept" };
  if (hasClaim) world.cluster.api.amend(world.cluster.claims()[0], { status });
  addStrangeNode(world, "kept", 16, { labels, size });
  await world.runFor(MINUTE);
  if (!isIdle) world.cluster.add(pendingPod("job", { nodeName: "kept", annotations }));
  await world.runFor(15 * MINUTE);

  const { estimate } = await statusOf(world);
  expect(estimate.present.pricePerHour).toBeGreaterThan(0);
  expect(estimate.joinery).toEqual(estimate.present);
  expect(estimate.notes.at(-1)).toMatch(`Left as they are: 1 node ${words}`);
  expect(await journalOf(world, "wouldRemove")).toEqual([]);
});

test("a node with a bare pod or a local volume is not promised as a saving", async () => {
  const world = bare();
  for (const name of ["task", "data", "empty"]) addStrangeNode(world, name, 4);
  await world.runFor(MINUTE);
  const { objects, volumes } = localVolume("cache", "data");
  world.cluster.add(
    ...objects,
    pendingPod("task", { nodeName: "task" }),
    replica("cache", { nodeName: "data", volumes }),
  );
  await world.runFor(15 * MINUTE);

  expect((await journalOf(world, "wouldRemove")).map(({ node }) => node)).toEqual(["empty"]);
  expect((await explain(world, "node", "task")).removal[1]).toMatch("has no controller");
  expect((await explain(world, "node", "data")).removal[1]).toMatch("default/cache is on this node alone");
});

test("a budget of 0 at times, and consolidateAfter, delay the journal's entry but not the saving", async () => {
  const { nodePools, labels } = inPool({ consolidateAfter: "30m" });
  const world = observed({ nodePools });
  const hour = new Date(world.nowMs).getUTCHours();
  const budgets = [{ nodes: "0", schedule: `0 ${hour} * * *`, duration: "2h" }];
  world.cluster.patch(world.cluster.get("NodePool", "general"), { spec: { disruption: { budgets } } });
  addStrangeNode(world, "idle", 16, { labels });
  await world.runFor(45 * MINUTE);
  expect((await statusOf(world)).estimate.joinery).toEqual({ nodes: 0, pricePerHour: 0 });
  expect(await journalOf(world, "wouldRemove")).toEqual([]);
  await world.runFor(3 * HOUR);
  expect(await journalOf(world, "wouldRemove")).toHaveLength(1);
});

test("it journals, once, the nodes that could all go together", async () => {
  const world = bare();
  for (const name of ["a", "b", "kept", "empty"]) addStrangeNode(world, name, 4);
  await world.runFor(MINUTE);
  world.cluster.add(
    replica("one", { nodeName: "a", cpu: "1500m" }),
    replica("two", { nodeName: "b", cpu: "3" }),
    pendingPod("job", { nodeName: "kept", annotations: { [ANNOTATION.doNotDisrupt]: "true" } }),
  );
  await world.runFor(5 * MINUTE);
  expect(await journalOf(world)).toEqual([]);

  await world.runFor(2 * HOUR);
  const entries = await journalOf(world);
  expect(entries.map(({ action, node, reason }) => `${action} ${node} ${reason}`).sort()).toEqual([
    "wouldRemove a Underutilized",
    "wouldRemove empty Empty",
  ]);
  expect(entries[0].pricePerHour).toBeLessThan(0);
  expect((await explain(world, "node", "a")).removal[1]).toMatch("Would remove a");
  expect((await explain(world, "node", "kept")).removal[1]).toMatch("default/job");
  expect(changesBy(world)).toEqual([]);
});

test("a cluster that is put back to observing keeps even the machines that Joinery would delete", async () => {
  const world = await serving(2, {
    nodePools: [onDemandPool({ sizes: [SMALL], disruption: { consolidateAfter: "0s" } })],
  });
  world.configure({ mode: "observe" });
  await world.runFor(MINUTE);
  const before = changesBy(world).length;
  world.cluster.scale("web", 0);
  world.cluster.delete(world.cluster.claims()[0]);
  await world.runFor(30 * MINUTE);
  expect(changesBy(world)).toHaveLength(before);
  expect(world.azure.machines()).toHaveLength(2);
  expect(await journalOf(world, "wouldRemove")).toHaveLength(1);
});
