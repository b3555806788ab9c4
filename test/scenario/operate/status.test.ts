import { priceOf } from "../../../cli/sandbox/demo-stage.ts";
import { deployment, onDemandPool, pendingPod } from "../../../sandbox/simulate/builders.ts";
import { HOUR, MINUTE, SECOND } from "../../../sandbox/simulate/clock.ts";
import { scene, serving, SMALL } from "../support.ts";
import { addStrangeNode, get, handlerFor, journalOf, scrape, SECOND_CHOICE, statusOf } from "./support.ts";

const smallOnly = (options = {}) => ({ nodePools: [onDemandPool({ sizes: [SMALL], ...options })] });
const writesTo = (world, file) =>
  world.calls.log.filter(({ name, target }) => name === "blob.write" && target.endsWith(file));

test("status adds up what Azure bills and what pods request", async () => {
  const world = await serving(3, smallOnly({ limits: { cpu: "10" } }));
  addStrangeNode(world, "on-premises", 4, { size: "rack-server", taints: [{ key: "a", effect: "NoSchedule" }] });
  await world.runFor(2 * MINUTE);

  const { health, totals, pools, nodes, quota, history } = await statusOf(world);
  const price = 3 * priceOf(world.azure.machines()[0]);
  expect(health).toBe("ok");
  expect(totals).toMatchObject({ nodes: 4, managedNodes: 3, unpricedNodes: 1, requested: { cpu: 3000, pods: 3 } });
  expect(totals.pricePerHour).toBeCloseTo(price);
  expect(pools).toMatchObject([
    { name: "general", nodes: 3, limits: [{ resource: "cpu", used: 6000, limit: 10_000 }] },
  ]);
  expect(nodes.map(({ name }) => name).sort()).toEqual(
    world.cluster
      .nodes()
      .map(({ metadata }) => metadata.name)
      .sort(),
  );
  expect(quota[0].buckets).toMatchObject([
    { name: "regional", used: 6 },
    { name: "spot", used: 0 },
    { name: "dasv5 family", used: 6 },
  ]);
  expect([history[0].nodes, history.at(-1).nodes]).toEqual([0, 4]);
});

test("status shows a launch in flight, the offering that was refused, and who waits", async () => {
  const world = scene({ nodePools: [onDemandPool({ sizes: [SMALL, SECOND_CHOICE] })] });
  world.azure.control({ kind: "capacity", available: false, size: SMALL });
  world.cluster.add(pendingPod("api"), deployment("huge", 12, { cpu: "500" }));
  await world.runUntil(() => world.azure.machines().some(({ size }) => size.name === SECOND_CHOICE));
  await world.runFor(5 * SECOND);

  const { launches, blocked, pending, totals } = await statusOf(world);
  expect(launches).toMatchObject([{ stage: expect.stringMatching(`^${SECOND_CHOICE}.*attempt`) }]);
  expect(blocked[0].offerings).toMatch(/D2as_v5|DASv5/);
  expect(totals).toMatchObject({ nodes: 0, pendingPods: 13 });
  expect(pending).toMatchObject([
    { state: "unschedulable", count: 12, reason: expect.stringMatching("Needs 500 CPU") },
    { state: "waitingForNode", pods: ["default/api"] },
  ]);
});

test("a cluster at rest stores no report, and journals a pod that cannot be placed once", async () => {
  const world = await serving(2, { objects: [pendingPod("huge", { cpu: "500" })] });
  const before = [writesTo(world, "report.json").length, writesTo(world, "history.json").length];
  await world.runFor(HOUR);
  expect(before).not.toContain(0);
  expect([writesTo(world, "report.json").length, writesTo(world, "history.json").length]).toEqual(before);
  expect(await journalOf(world, "cannotPlace")).toMatchObject([{ pods: ["default/huge"] }]);
});

test("a large cluster's nodes are all shown, though neither a scrape nor the fleet's list reads them", async () => {
  const world = await serving(1);
  const before = await statusOf(world);
  for (let index = 0; index < 120; index++) addStrangeNode(world, `other-${index}`, 2);
  await world.runFor(2 * MINUTE);

  const { nodes, totals } = await statusOf(world);
  expect([nodes.length, totals.nodes]).toEqual([121, 121]);
  expect(nodes.filter(({ managed }) => managed)).toEqual(before.nodes);
  expect(nodes.find(({ name }) => name === "other-7")).not.toHaveProperty("claim");
  world.host.failFor(MINUTE, ({ target }) => target.endsWith("/node-rows.json"));
  expect((await get(world)).body.clusters).toMatchObject([{ health: "ok", totals: { nodes: 121 } }]);
  expect(await scrape(world)).toMatchObject({ 'karpenter_cluster_state_node_count{cluster="main"}': 121 });
});

test("a report that cannot be stored stops no launch, and is stored later", async () => {
  const world = scene();
  world.host.failFor(3 * MINUTE, ({ name, target }) => name === "blob.write" && /report|history/.test(target));
  world.cluster.add(pendingPod("api"));
  await world.runFor(2.5 * MINUTE);
  expect(world.cluster.running()).toBe(1);
  expect(await statusOf(world)).toMatchObject({
    health: "ok",
    warnings: [expect.stringMatching("Could not store the report")],
  });
  await world.runFor(2 * MINUTE);
  expect((await statusOf(world)).totals.nodes).toBe(1);
});

test("a failing cluster, a corrupt entry and a stopped timer each show, and hide no other cluster", async () => {
  const world = await serving(1);
  world.addCluster({ name: "lab" });
  world.blobs.write("registry/old.json", "{");
  world.host.failFor(3 * MINUTE, ({ cluster }) => cluster === "lab", { status: 503 });
  await world.runFor(2.5 * MINUTE);
  expect((await get(world)).body.clusters).toMatchObject([
    { name: "lab", health: "failing", problem: expect.stringMatching("503") },
    { name: "main", health: "ok", totals: { nodes: 1 } },
    { name: "old", health: "failing", problem: expect.stringMatching("corrupt") },
  ]);

  Object.assign(world.host.switches, { relay: false, timer: false });
  await world.runFor(10 * MINUTE);
  expect(await statusOf(world)).toMatchObject({ health: "stale", totals: { nodes: 1 } });
});

test("the journal can be read back in steps", async () => {
  const world = await serving(2);
  const all = await journalOf(world);
  const until = new Date(all[0].atMs - 1).toISOString();
  const older = all.filter(({ atMs }) => atMs < all[0].atMs);
  expect(older.length).toBeGreaterThan(2);
  expect((await get(world, `/journal?limit=2&until=${until}`)).body.entries).toEqual(older.slice(0, 2));
});

test("metrics carry Karpenter's names", async () => {
  const world = await serving(2, smallOnly({ limits: { cpu: "10" }, disruption: { consolidateAfter: "0s" } }));
  world.cluster.scale("web", 1);
  world.cluster.add(pendingPod("huge", { cpu: "500" }));
  await world.runUntilQuiet();
  expect(Object.fromEntries(world.host.metrics)).toMatchObject({
    karpenter_cluster_state_node_count: 1,
    karpenter_nodeclaims_created_total: 2,
    karpenter_nodes_created_total: 2,
    karpenter_voluntary_disruption_decisions_total: 1,
    karpenter_nodeclaims_disrupted_total: 1,
    karpenter_nodeclaims_terminated_total: 1,
    karpenter_nodes_terminated_total: 1,
    karpenter_nodepools_limit: 10,
    karpenter_nodepools_cost_total: priceOf(world.azure.machines()[0]),
    karpenter_scheduler_unschedulable_pods_count: 1,
  });
});

test("a claim that comes and goes between two reports is counted as terminated", async () => {
  const world = scene({ objects: [deployment("web", 1)] });
  world.host.failFor(HOUR, ({ target }) => target.endsWith("/report.json"));
  await world.runFor(5 * MINUTE);
  world.cluster.scale("web", 0);
  world.cluster.delete(...world.cluster.claims());
  await world.runFor(5 * MINUTE);
  expect(world.host.metrics.get("karpenter_nodeclaims_terminated_total")).toBe(1);
});

test.each([
  ["?cluster=Prod", 400, 'The parameter "cluster" must be 1 to 40'],
  ["?cluster=prod", 400, "No cluster is named prod. The registry has: lab, main."],
  ["?clutser=main", 400, "clutser"],
  ["?code=secret", 400, "never in the address"],
  [`?cluster=${"a".repeat(1024)}`, 414, "1024"],
  ["/journal", 400, "Say which cluster: lab, main."],
  ["/journal?cluster=main&limit=1001", 400, "from 1 to 1000"],
  ["/journal?cluster=main&until=yesterday", 400, 'The parameter "until" must be a time'],
  ["/explain?kind=secret&name=a", 400, "must be one of pod, node, nodeclaim"],
  ["/explain?kind=pod", 400, 'The parameter "name" is missing'],
  ["/explain?kind=pod&name=../../secrets", 400, "must be a Kubernetes name"],
  ["/other", 404, "The routes are"],
])("a bad question is refused with the reason: %#", async (path, status, words) => {
  const world = scene();
  world.addCluster({ name: "lab" });
  await world.runFor(1);
  expect(await get(world, path)).toMatchObject({ status, body: { error: expect.stringContaining(words) } });
});

test("a flood of live questions is turned away, while status still answers", async () => {
  const world = scene();
  await world.runFor(1);
  const handler = handlerFor(world);
  const flood = await Promise.all(
    Array.from({ length: 40 }, () => handler({ url: "https://a.invalid/", params: { view: "explain" } }, {})),
  );
  expect(new Set(flood.map(({ status }) => status))).toEqual(new Set([400, 429]));
  expect((await get(world, "", handler)).status).toBe(200);
});

test("a cluster that does not answer is an error, and never an empty answer", async () => {
  const world = await serving(1);
  world.host.failFor(MINUTE, "kube.list.Node", { status: 503 });
  expect(await get(world, "/explain?kind=node&name=any")).toMatchObject({
    status: 502,
    body: { error: expect.stringMatching("503") },
  });
});
