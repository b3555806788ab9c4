import { spendCsv, spendText } from "../../../cli/inspect/spend.ts";
import { DEFAULT_SCOPES } from "../../../sandbox/azure/layout.ts";
import {
  aksClass,
  azureClass,
  buffer,
  claiming,
  claimTemplate,
  deployment,
  GPU_CLASS,
  gpuRequest,
  job,
  manifest,
  oneOf,
  onDemandPool,
  overlay,
  pendingPod,
  spotPool,
} from "../../../sandbox/simulate/builders.ts";
import { HOUR, MINUTE, SECOND } from "../../../sandbox/simulate/clock.ts";
import { LABEL } from "../../../shared/api/names.ts";
import { removeCluster } from "../../../shared/reconcile/operator/remove-cluster.ts";
import { onTick } from "../../../shared/reconcile/triggers.ts";
import { sumOf } from "../../../shared/util/figures.ts";
import { GPU_SIZE, priceOf } from "../../simulation/stage.ts";
import { MEDIUM, scene, web } from "../support.ts";
import { addStrangeNode, get, statusOf } from "./support.ts";

const medium = (options = {}) => onDemandPool({ sizes: [MEDIUM], disruption: { consolidateAfter: "30s" }, ...options });

/** Every answer adds up, and writes nothing. */
async function spendOf(world, query = "") {
  const { status, body, writes } = await get(world, `/spend?${query}`);
  expect({ status, error: body.error, writes }).toEqual({ status: 200, error: undefined, writes: [] });
  expect(sumOf(body.rows, ({ dollars }) => dollars) + body.idle).toBeCloseTo(body.total, 9);
  expect(sumOf(body.series, ({ total }) => total)).toBeCloseTo(body.total, 6);
  expect(body.idle).toBeGreaterThanOrEqual(0);
  return { ...body, of: Object.fromEntries(body.rows.map(({ name, dollars }) => [name, dollars])) };
}

async function expectTheBill(world, query = "", within = 0.0005) {
  const [{ total, fromMs, toMs }, { lastPassAtMs }] = [await spendOf(world, query), await statusOf(world)];
  const bill = sumOf(world.azure.machinesEverMade(), (machine) => {
    const endMs = Math.min(machine.deletedAtMs ?? lastPassAtMs, toMs);
    return (priceOf(machine) * Math.max(0, endMs - Math.max(machine.createdAtMs, fromMs))) / HOUR;
  });
  expect(bill).toBeGreaterThan(0);
  expect(Math.abs(total / bill - 1)).toBeLessThan(within);
}

/** What a pod's requests cost for an hour on the only node, by OpenCost's ratios. */
function hourly(world, cpus, gib, gpus = 0) {
  const [machine] = world.azure.machinesEverMade();
  const memory = parseInt(world.cluster.nodes()[0].status.capacity.memory);
  const nodeGib =
    memory / { Ki: 2 ** 20, Mi: 2 ** 10, Gi: 1 }[world.cluster.nodes()[0].status.capacity.memory.slice(-2)];
  const worth = (c, m, g) => 0.031611 * c + 0.004237 * m + 0.95 * g;
  return (priceOf(machine) * worth(cpus, gib, gpus)) / worth(machine.size.vcpus, nodeGib, machine.size.gpus);
}

test("a node's price is shared by requests, however it is grouped, and an overlay changes only the net price", async () => {
  const world = scene({
    nodePools: [medium()],
    objects: [
      ...["shop", "lab"].map((name) => manifest("Namespace", name)),
      overlay("half", { requirements: [oneOf(LABEL.instanceType, MEDIUM)], priceAdjustment: "-50%" }),
      deployment("cart", 2, { namespace: "shop", memory: "1Gi", labels: { team: "sales" } }),
      pendingPod("notebook", { namespace: "lab", cpu: "500m", memory: "8Gi" }),
    ],
  });
  await world.runFor(2 * HOUR + 5 * MINUTE);
  await expectTheBill(world);

  const hour = "since=2026-03-02T09:30:00Z&until=2026-03-02T10:30:00Z";
  const [cart, notebook] = [2 * hourly(world, 1, 1), hourly(world, 0.5, 8)].map((each) => expect.closeTo(each, 6));
  const spend = await spendOf(world, hour);
  expect(spend.of).toEqual({ shop: cart, lab: notebook });
  expect(spend.net.total).toBeCloseTo(spend.total / 2, 6);
  expect(spend.rows[0].net).toBeCloseTo(spend.rows[0].dollars / 2, 6);
  expect((await spendOf(world, `${hour}&by=workload`)).of).toEqual({ "shop/cart": cart, "lab/notebook": notebook });
  expect((await spendOf(world, `${hour}&by=label:team`)).of).toEqual({ sales: cart, "(none)": notebook });
  for (const [by, name] of [
    ["pool", "general"],
    ["cluster", "main"],
  ])
    expect((await spendOf(world, `${hour}&by=${by}`)).rows).toMatchObject([
      { name, idle: expect.closeTo(spend.idle, 6) },
    ]);
  expect(spendText(spend)).toMatch(
    /shop +\$0\.0\d+ +\$0\.0\d+ +\d+%\n.*lab.*\n.*\(idle\).*\n.*Total +\$0\.\d{4} .*100%/,
  );
});

const reserved = { kind: "reservation", name: "reserved", size: MEDIUM, location: "southcentralus", quantity: 1 };
const plan = { kind: "savingsPlan", name: "plan", quantity: 9, discount: 0.3 };

test.each([
  ["a reservation of known cost", [{ ...reserved, discount: 0.5 }], 0, (0.5 + 1) / 2],
  ["one for three years, and a savings plan", [{ ...reserved, term: "P3Y" }, plan], 0, (0.4 + 0.7) / 2],
  ["a capacity reservation", [], 2, 1],
  ["a capacity reservation that a reservation half pays for", [reserved], 2, (0.6 + 1) / 2],
])("under %s, two nodes' net price is what was paid for them", async (_, commitments, quantity, share) => {
  const [{ subscriptionID, resourceGroup }] = DEFAULT_SCOPES;
  const capacityReservationGroupID = `/subscriptions/${subscriptionID}/resourceGroups/${resourceGroup}/providers/Microsoft.Compute/capacityReservationGroups/steady`;
  const nodeClasses = [azureClass("default", { capacityReservationGroupID })];
  const world = scene({ nodePools: [medium()], nodeClasses, objects: [web(2)] });
  world.azure.control({ kind: "capacityReservation", group: "steady", size: MEDIUM, zone: "2", quantity });
  world.applyCommitments(commitments);
  await world.runFor(10 * MINUTE);
  const { total, net, rows } = await spendOf(world, "since=5m");
  expect([net.total / total, rows[0].net / rows[0].dollars]).toEqual([expect.closeTo(share), expect.closeTo(share)]);
});

const claim = claimTemplate("gpu", gpuRequest(1));

test.each([
  ["requested", [deployment("train", 1, { gpus: 1, memory: "1Gi" })]],
  ["claimed", [GPU_CLASS, claim, deployment("train", 1, { ...claiming(claim), memory: "1Gi" })]],
])("a GPU that is %s takes its part of the price", async (_, objects) => {
  const nodeClasses = [azureClass("default", { imageFamily: "Ubuntu" })];
  const world = scene({ nodePools: [medium({ sizes: [GPU_SIZE] })], nodeClasses, objects });
  await world.runFor(40 * MINUTE + 10 * SECOND);
  const { of, total } = await spendOf(world, "since=30m&until=1m");
  expect(of.default).toBeCloseTo(hourly(world, 1, 1, 1) / 2, 6);
  expect(of.default / total).toBeGreaterThan(0.8);
});

test("a buffer's room is a part of idle", async () => {
  const world = scene({ nodePools: [medium()], objects: buffer("spare", 2, { memory: "1Gi" }) });
  await world.runFor(40 * MINUTE + 10 * SECOND);
  const spend = await spendOf(world, "since=30m&until=1m");
  const buffers = [{ name: "CapacityBuffer/default/spare", dollars: expect.closeTo(hourly(world, 1, 1), 6) }];
  expect(spend).toMatchObject({ rows: [], idle: spend.total, buffers });
  expect(spendText(spend)).toMatch(/\(idle\).*\n +of which kept for CapacityBuffer\/default\/spare +\$0\.0/);
});

test.each([true, false])("pods that live for seconds count once each (relay: %s)", async (relay) => {
  const world = scene({ nodePools: [medium()], objects: [web(1), manifest("Namespace", "ci")] });
  await world.runFor(5 * MINUTE);
  world.host.switches.relay = relay;
  for (let round = 0; round < 10; round++) {
    const pod = pendingPod(`brief-${round}`, { namespace: "ci", memory: "1Gi", terminationGracePeriodSeconds: 0 });
    world.cluster.add(pod);
    await world.runUntil(() => world.cluster.api.get("Pod", pod.metadata.name, "ci").status?.startTime);
    await world.runFor(20 * SECOND);
    world.cluster.api.amend(world.cluster.api.get("Pod", pod.metadata.name, "ci"), {
      status: {
        phase: "Succeeded",
        containerStatuses: [{ name: "main", state: { terminated: { finishedAt: world.clock.timestamp() } } }],
      },
    });
    await world.runFor(17 * SECOND);
  }
  await world.runFor(3 * MINUTE);
  expect((await spendOf(world)).of.ci / hourly(world, 1, 1)).toBeCloseTo(200 / 3600, 3);
});

test("a node of two minutes, one that never joins, a preempted one and a leak all count", async () => {
  const world = scene({ nodePools: [spotPool({ sizes: [MEDIUM], disruption: { consolidateAfter: "0s" } })] });
  world.azure.control({ kind: "neverJoin" });
  world.cluster.add(job("report", 60));
  await world.runUntilQuiet();
  world.cluster.add(web(1));
  await world.runUntilQuiet();
  const [like] = world.azure.machines();
  world.azure.control({
    kind: "leakVm",
    name: "leak",
    like: like.id,
    tags: { joinery_claim: "x", "joinery_claim-uid": "x" },
  });
  world.azure.control({ kind: "evictSpot", machine: like.id });
  await world.runFor(3 * MINUTE);
  expect(world.azure.machinesEverMade()).toHaveLength(4);
  await expectTheBill(world);
});

test("a leak counts from its start, though the catalog lacks its size for a while", async () => {
  const world = scene({ nodePools: [medium()], objects: [web(1)] });
  await world.runFor(5 * MINUTE);
  world.azure.control({ kind: "partialSkus", omit: [MEDIUM] });
  world.blobs.lose(/catalog\.json$/);
  world.host.restart();
  const tags = { joinery_claim: "x", "joinery_claim-uid": "x" };
  world.azure.control({ kind: "leakVm", name: "leak", like: world.azure.machines()[0].id, tags });
  await world.runFor(20 * MINUTE);
  // No event tells of a machine with such a name.
  await expectTheBill(world, "", 0.02);
});

test("a machine whose deletion no event tells of ends when its kubelet stopped, and not when that was noticed", async () => {
  const world = scene({ nodePools: [medium()], objects: [web(1)] });
  await world.runFor(30 * MINUTE);
  world.host.switches.eventGrid = false;
  world.azure.control({ kind: "deleteMachine", machine: world.azure.machines()[0].id });
  await world.runFor(10 * MINUTE);
  await expectTheBill(world, "", 0.005);
});

test.each([
  ["as long as the last one did", 10 * SECOND, 1, 0.005],
  ["at least until a read last found it under way", 10 * MINUTE, 2, 0.02],
])("a delete that no event tells of is taken to last %s", async (_, deleteMs, unheardFrom, within) => {
  const world = scene({ nodePools: [medium()], objects: [web(2)] });
  await world.runFor(5 * MINUTE);
  world.azure.control({ kind: "bootTime", ms: 30 * SECOND, deleteMs });
  for (const replicas of [2, 1]) {
    world.host.switches.eventGrid = replicas > unheardFrom;
    world.cluster.scale("web", replicas - 1);
    await world.runUntil(() => world.cluster.claims().length < replicas);
  }
  await world.runFor(2 * MINUTE);
  await expectTheBill(world, "", within);
});

test("a slow clock does not make an agent pool older than its claim", async () => {
  const world = scene({ nodePools: [medium({ classKind: "AKSNodeClass" })], nodeClasses: [aksClass()] });
  await world.runFor(5 * MINUTE);
  world.host.skewMs.clusterEvents = -2 * MINUTE;
  world.cluster.add(web(1));
  await world.runFor(40 * MINUTE);
  await expectTheBill(world);
});

test("an outage of hours, with the ledger lost and a machine deleted meanwhile, loses and doubles nothing", async () => {
  const world = scene({ nodePools: [medium()], objects: [web(2)] });
  await world.runFor(10 * MINUTE);
  world.host.failFor(3 * HOUR, "kube");
  await world.runFor(HOUR);
  world.azure.control({ kind: "deleteMachine", machine: world.azure.machines()[0].id });
  world.blobs.lose(/ledger\.json$/);
  world.host.restart();
  await world.runFor(2 * HOUR + 10 * MINUTE);
  await expectTheBill(world);
  await expectTheBill(world, "since=2026-03-02T11:00:00Z&until=2026-03-02T12:00:00Z");
});

test.each([0, 1, 2, 3].flatMap((skip) => ["before", "after"].map((when) => [when, skip])))(
  "a crash %s write %i of an hour's filing changes no answer",
  async (when, skip) => {
    const world = scene({ nodePools: [medium()], objects: [web(1)], startMs: Date.parse("2026-03-02T23:55:00Z") });
    await world.runFor(4.5 * MINUTE);
    world.host.crashOnce({ [when]: ({ name, target }) => name === "blob.write" && target.includes("/spend/"), skip });
    await world.runUntil(() => world.host.crashCount() === 1);
    for (const since of ["24h", "30d"]) await expectTheBill(world, `since=${since}&until=2026-03-02T23:59:00Z`);
    await world.runFor(3 * MINUTE);
    for (const since of ["24h", "30d"]) await expectTheBill(world, `since=${since}`);
  },
);

test("an idle cluster's spend is current, though it is written only when the hour turns", async () => {
  const world = scene({ nodePools: [medium()], objects: [web(1)] });
  await world.runFor(30 * MINUTE);
  world.forgetHistory();
  await world.runFor(HOUR);
  expect(world.calls.made(({ name, target }) => name === "blob.write" && target.includes("/spend/"))).toHaveLength(4);
  expect(world.calls.made(({ target }) => target.includes("/spend/")).length).toBeLessThan(20);
  await expectTheBill(world);
});

test("others' nodes count too, and a removed cluster keeps its past and stops billing", async () => {
  const world = scene();
  const trial = world.addCluster({ name: "trial", nodeClasses: [], settings: { mode: "observe" } });
  addStrangeNode(world, "aks-workers-0", 4, { labels: { [LABEL.agentPool]: "workers" } }, trial);
  trial.add(deployment("shop", 1));
  await world.runFor(30 * MINUTE + 5 * SECOND);
  const before = await spendOf(world, "by=pool");
  const { pricePerHour } = (await statusOf(world, "trial")).totals;
  expect(before).toMatchObject({
    total: expect.closeTo(pricePerHour / 2, 3),
    rows: [{ name: "workers (not Joinery's)" }],
  });

  const cloud = { search: async () => ({ state: "found", value: [] }) };
  await removeCluster(
    { installation: "any", blobs: world.blobs.asOperator(), cloud, nowMs: () => world.nowMs },
    "trial",
  );
  await world.runFor(HOUR);
  for (const query of ["by=cluster", "by=cluster&cluster=trial"])
    expect(await spendOf(world, query)).toMatchObject({
      total: expect.closeTo(before.total, 4),
      rows: [{ name: "trial" }],
      notes: [],
    });
  expect((await spendOf(world, "since=30m")).clusters).toEqual(["main"]);

  const blobs = world.blobs.asOperator();
  const keptAfter = async (days) => {
    const nowMs = () => Date.parse("2026-03-02") + days * 24 * HOUR;
    await onTick({ blobs, nowMs, cache: new Map(), queue: { send: async () => {} } });
    return [...(await blobs.list("clusters/trial/spend/")), ...(await blobs.list("removed/"))].length > 0;
  };
  expect([await keptAfter(400), await keptAfter(403)]).toEqual([true, false]);
});

test("a bad question says what is wrong with it", async () => {
  const world = scene();
  await world.runFor(MINUTE);
  for (const [query, words] of [
    ["by=team", /"by" must be namespace, workload, pool, cluster or label:KEY/],
    ["since=yesterday", /"since" must be a length such as 24h/],
    ["since=2026-02-30", /"since" must be/],
    ["since=2026-03-02&until=2026-03-01", /since must come before until/],
    ["until=2020-01-01", /kept for the last 400 days/],
    ["cluster=other", /No cluster is named other/],
  ])
    expect(await get(world, `/spend?${query}`)).toMatchObject({
      status: 400,
      body: { error: expect.stringMatching(words) },
    });
});

test("a name that looks like a formula stays text in CSV", () => {
  const rows = ["=1+1", "@a,b", "-x", "plain"].map((name) => ({ name, dollars: 10, net: 0 }));
  expect(spendCsv({ by: "workload", rows, idle: 1e-7, net: { idle: -1e-12 } })).toBe(
    `workload,dollars,net\n'=1+1,10,0\n"'@a,b",10,0\n'-x,10,0\nplain,10,0\n(idle),0.0000001,0\n`,
  );
});

test("a large cluster is recorded about once a minute, and no less exactly", async () => {
  const world = scene({ nodePools: [medium({ disruption: { consolidateAfter: "0s" } })] });
  const taints = [{ key: "full", effect: "NoSchedule" }];
  for (let index = 0; index < 300; index++) addStrangeNode(world, `own-${index}`, 2, { size: "unpriced", taints });
  world.cluster.add(job("report", 20, { completions: 3, parallelism: 3, cpu: "3" }));
  await world.runFor(3 * MINUTE + 5 * SECOND);
  expect(world.azure.machines()).toEqual([]);
  await expectTheBill(world);
  expect((await spendOf(world)).of.default).toBeGreaterThan(0);
  expect(
    world.calls.made(({ name, target }) => name === "blob.write" && target.endsWith("meter.json")).length,
  ).toBeLessThan(10);
});

test("an evicted agent pool costs nothing while it waits to be deleted", async () => {
  const nodePools = [spotPool({ classKind: "AKSNodeClass", sizes: [MEDIUM], replicas: 1 })];
  const world = scene({ nodeClasses: [aksClass()], nodePools });
  await world.runFor(HOUR);

  world.azure.control({ kind: "aksBusy", forMs: 4 * MINUTE });
  world.azure.control({ kind: "evictSpot" });
  await world.runFor(30 * MINUTE);

  expect(world.azure.machinesEverMade()).toHaveLength(2);
  await expectTheBill(world, "", 0.005);
});

test("a machine counts from its launch, though the very first pass crashed and the next came an hour later", async () => {
  const world = scene({ nodePools: [medium()], objects: [web(1)] });
  world.host.crashOnce({ after: "azure.createVm" });
  await world.runUntil(() => world.host.crashCount() === 1);
  world.host.failFor(HOUR, "kube", { status: 503 });

  await world.runFor(90 * MINUTE);

  await expectTheBill(world, "", 0.005);
});
