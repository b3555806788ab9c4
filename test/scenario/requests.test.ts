import {
  buffer,
  daemonSet,
  deployment,
  job,
  manifest,
  onDemandPool,
  pendingPod,
  podTemplate,
  provisioningRequest,
} from "../../sandbox/simulate/builders.ts";
import { HOUR, MINUTE, SECOND } from "../../sandbox/simulate/clock.ts";
import { conditionOf, isTrue } from "../../shared/api/core/conditions.ts";
import { ANNOTATION, CONSUMES_REQUEST, REQUEST_CLASS } from "../../shared/api/names.ts";
import { evictionsIn, namesOf } from "./disruption/support.ts";
import { explain, statusOf } from "./operate/support.ts";
import { expectInStep, MEDIUM, saidOf, scene, SMALL, SMALL_FAMILY, warningsIn } from "./support.ts";

/** One to a node. */
const WORKER = { cpu: "3" };
const CHECK = { provisioningClassName: REQUEST_CLASS.check };

const bought = (world) => world.azure.vmsEverCreated().length;
const requestOf = (world, name = "train") => world.cluster.get("ProvisioningRequest", name);
const said = (world, type, name = "train") => conditionOf(requestOf(world, name), type);
const is = (world, type, name = "train") => isTrue(requestOf(world, name), type);
const until = (world, type, name = "train", limitMs = 5 * MINUTE) =>
  world.runUntil(() => is(world, type, name), limitMs);
const consuming = (name = "train", key = CONSUMES_REQUEST[0]) => ({ ...WORKER, annotations: { [key]: name } });
const poolOf = (nodes, options = {}) =>
  onDemandPool({ sizes: [MEDIUM], limits: { cpu: String(4 * nodes) }, ...options });
const eager = { disruption: { consolidateAfter: "0s" } };
const asking = (count, pool = poolOf(20), more = []) =>
  scene({ nodePools: [pool], objects: [...provisioningRequest("train", count, WORKER), ...more] });
const taintsIn = (world) => world.cluster.nodes().flatMap(({ spec }) => spec.taints ?? []);

test.each(CONSUMES_REQUEST)("its nodes are bought, held, and taken by pods with %s", async (key) => {
  const world = asking(3, poolOf(20, eager), [daemonSet("agent")]);
  await until(world, "Provisioned");
  expect(world.cluster.claims().map((claim) => isTrue(claim, "Initialized"))).toEqual([true, true, true]);
  expect([said(world, "Accepted").status, said(world, "Provisioned").reason]).toEqual([
    "True",
    "CapacityIsProvisioned",
  ]);
  await world.runFor(8 * MINUTE);
  expect(world.cluster.running("agent")).toBe(3);
  expect((await explain(world, "node", world.cluster.nodes()[0].metadata.name)).summary).toContain(
    "kept for the pods of",
  );

  world.cluster.add(deployment("train", 3, consuming("train", key)));
  await world.runUntil(() => world.cluster.running("train") === 3, 10 * SECOND);
  await until(world, "BookingExpired", "train", 5 * SECOND);
  expect(said(world, "BookingExpired").reason).toBe("CapacityBookingConsumed");
  await world.runUntilQuiet();
  expect([bought(world), taintsIn(world), warningsIn(world)]).toEqual([3, [], ""]);
  expect(JSON.stringify([world.cluster.claims(), world.cluster.nodes()])).not.toContain(ANNOTATION.booking);
});

test("other pods, buffers and requests get nodes of their own", async () => {
  const world = asking(2);
  await world.runUntil(() => bought(world) === 2);
  world.cluster.add(deployment("early", 1, WORKER));
  await until(world, "Provisioned");
  world.cluster.add(
    deployment("late", 1, WORKER),
    ...buffer("spare", 1, WORKER),
    ...provisioningRequest("next", 1, WORKER),
  );
  await until(world, "Provisioned", "next");
  await world.runUntil(() => world.cluster.running("late") === 1);
  world.cluster.add(deployment("train", 2, consuming()));
  await world.runUntil(() => world.cluster.running("train") === 2, 10 * SECOND);
  await world.runFor(MINUTE);
  expect([bought(world), evictionsIn(world)]).toEqual([6, []]);
});

test.each([
  [
    "limit",
    (world, nodes) =>
      world.cluster.patch(world.cluster.list("NodePool")[0], { spec: { limits: { cpu: String(4 * nodes) } } }),
  ],
  ["cap", (world, nodes) => world.configure({ caps: { nodes } })],
  ["quota", (world, nodes) => world.azure.control({ kind: "quota", bucket: SMALL_FAMILY, limit: 4 * nodes })],
])("nothing is bought, even for its pods, until the %s allows all", async (word, allow) => {
  const world = scene({ nodePools: [poolOf(20)] });
  allow(world, 3);
  world.cluster.add(...provisioningRequest("train", 4, WORKER), deployment("train", 4, consuming()));
  await world.runFor(4 * MINUTE);
  expect(world.cluster.claimsEverMade()).toEqual([]);
  expect(said(world, "Provisioned")).toMatchObject({ status: "False", message: expect.stringContaining(word) });
  const { name } = world.cluster.list("Pod")[0].metadata;
  expect((await explain(world, "pod", `default/${name}`)).summary).toMatch(
    /default\/train, which is not provisioned yet.*exceed/,
  );
  expect((await statusOf(world)).room).toMatchObject([
    { source: "ProvisioningRequest/default/train", wanted: 4, ready: 0 },
  ]);
  allow(world, 4);
  await world.runUntil(() => world.cluster.running("train") === 4, 3 * MINUTE);
  expect(bought(world)).toBe(4);
});

test("the quota that a machine has just freed is used at once", async () => {
  const world = scene({ nodePools: [poolOf(20)], objects: [deployment("web", 1, WORKER)] });
  world.azure.control({ kind: "quota", bucket: SMALL_FAMILY, limit: 8 });
  world.azure.control({ kind: "bootTime", ms: 5 * SECOND, deleteMs: 2 * SECOND });
  await world.runUntil(() => world.cluster.running("web") === 1);
  world.cluster.scale("web", 0);
  await world.runFor(20 * SECOND);
  world.cluster.delete(...world.cluster.claims());
  // This one only has the quota read while the machine still counts.
  world.cluster.add(...provisioningRequest("never", 9, WORKER));
  await world.runUntil(() => world.cluster.claims().length === 0);
  await world.runFor(SECOND);
  world.cluster.add(...provisioningRequest("train", 2, WORKER));
  await world.runUntil(() => bought(world) === 3, 3 * SECOND);
  expect(warningsIn(world)).not.toContain("its 2 pods");
});

test("nothing is bought while the quota cannot be read", async () => {
  const world = scene();
  world.azure.control({ kind: "outage", forMs: 3 * MINUTE, pathContains: "usages" });
  world.cluster.add(...provisioningRequest("train", 2, WORKER));
  await world.runFor(2 * MINUTE);
  expect([bought(world), said(world, "Provisioned").message]).toEqual([0, expect.stringContaining("cannot be read")]);
  await until(world, "Provisioned");
});

test("a create that fails, or a node that never joins, is made up for, though the quota has nothing to spare", async () => {
  const world = scene({ nodePools: [poolOf(3, eager)] });
  world.azure.control({ kind: "quota", bucket: SMALL_FAMILY, limit: 12 });
  world.azure.control({ kind: "failCreate", code: "ZonalAllocationFailed" });
  world.cluster.add(...provisioningRequest("train", 3, WORKER));
  await world.runUntil(() => bought(world) === 3);
  world.azure.control({ kind: "neverJoin" });
  await world.runFor(10 * MINUTE);
  expect(is(world, "Provisioned")).toBe(false);
  await until(world, "Provisioned", "train", 10 * MINUTE);
  expect(saidOf(world, "ProvisioningRequest")).not.toContain("given back");
  expectInStep(world, 3);
});

test("when Azure runs short, the rest is given back, ever more seldom, until it can have all", async () => {
  const world = scene({ nodePools: [poolOf(20)] });
  let most = 3;
  world.calls.observe(({ name }) => {
    if (name === "azure.createVm")
      world.azure.control({ kind: "capacity", available: world.azure.machines().length < most });
  });
  world.cluster.add(...provisioningRequest("train", 4, WORKER));
  await world.runUntil(() => /given back/.test(said(world, "Provisioned")?.message));
  await world.runUntil(() => world.azure.machines().length === 0, MINUTE);

  let billed = 0;
  for (let minute = 0; minute < 120; minute++) {
    await world.runFor(MINUTE);
    billed += world.azure.machines().length;
  }
  expect(is(world, "Provisioned")).toBe(false);
  expect(billed).toBeLessThan(0.15 * 3 * 120);
  most = 4;
  await until(world, "Provisioned", "train", 2 * HOUR);
  expectInStep(world, 4);
});

test("a node that another pod runs on is not given back", async () => {
  const world = asking(2);
  await until(world, "Provisioned");
  world.cluster.add(pendingPod("guest", { tolerations: [{ operator: "Exists" }] }));
  await world.runFor(5 * SECOND);
  world.cluster.delete(requestOf(world));
  await world.runUntil(() => world.azure.machines().length === 1, MINUTE);
  await world.runUntilQuiet();
  expect([world.cluster.running("guest"), evictionsIn(world), taintsIn(world), warningsIn(world)]).toEqual([
    1,
    [],
    [],
    "",
  ]);
  expectInStep(world, 1);
});

test.each([
  [
    "deleted while they start",
    (world) => world.runUntil(() => bought(world) === 2).then(() => world.cluster.delete(requestOf(world))),
  ],
  ["never used", (world) => until(world, "BookingExpired", "train", 12 * MINUTE)],
])("its nodes go when it is %s, even from a pool that never consolidates", async (_, end) => {
  const world = asking(2);
  await end(world);
  await world.runUntil(() => world.cluster.claims().length === 0, 2 * MINUTE);
  await world.runUntilQuiet();
  expectInStep(world, 0);
  expect(bought(world)).toBe(2);
});

test("a lost node is replaced before its pods come, and after", async () => {
  const world = asking(3);
  await until(world, "Provisioned");
  const lose = () => world.azure.control({ kind: "deleteMachine", machine: world.azure.machines()[0].name });
  lose();
  await world.runUntil(() => bought(world) === 4, 2 * MINUTE);
  await world.runFor(2 * MINUTE);
  lose();
  await world.runFor(SECOND);
  world.cluster.add(deployment("train", 3, consuming()));
  await world.runFor(4 * MINUTE);
  expect([world.cluster.running("train"), bought(world)]).toEqual([3, 5]);
});

test("pods are not stranded by a request that is missing, has failed or does not suit them", async () => {
  const world = scene({
    objects: [
      ...provisioningRequest("huge", 1, { cpu: "9000" }, { parameters: { ValidUntilSeconds: "120" } }),
      ...provisioningRequest("small", 1),
      ...["none", "huge", "small"].map((name) =>
        deployment(name, 1, { ...consuming(name), nodeSelector: { "node.kubernetes.io/instance-type": MEDIUM } }),
      ),
    ],
  });
  await world.runUntil(() => world.cluster.running("none") === 1, 2 * MINUTE);
  expect(world.cluster.running("huge")).toBe(0);
  await world.runUntil(() => world.cluster.running("huge") === 1, 3 * MINUTE);
  expect(said(world, "Failed", "huge").reason).toBe("Expired");
  await world.runUntil(() => world.cluster.running("small") === 1, 12 * MINUTE);
});

test("pods that refuse the toleration get their nodes all the same", async () => {
  const world = asking(2);
  await until(world, "Provisioned");
  world.host.failFor(HOUR, "kube.patch.Pod", { status: 403 });
  world.cluster.add(deployment("train", 2, consuming()));
  await world.runUntil(() => world.cluster.running("train") === 2, 10 * SECOND);
});

test("pods that can preempt find the nodes open, and so evict none elsewhere", async () => {
  const world = scene({
    objects: [
      manifest("PriorityClass", "high", { value: 100 }),
      ...provisioningRequest("train", 2, { ...WORKER, priorityClassName: "high" }),
    ],
  });
  await until(world, "Provisioned");
  await world.runFor(SECOND / 2);
  expect(taintsIn(world)).toEqual([]);
});

test("of two that cannot both fit the older goes first, and hands its nodes on", async () => {
  const world = asking(3, poolOf(4));
  await world.runFor(SECOND);
  world.cluster.add(...provisioningRequest("next", 3, WORKER));
  await until(world, "Provisioned");
  expect([is(world, "Provisioned", "next"), bought(world)]).toEqual([false, 3]);
  world.cluster.delete(requestOf(world));
  await until(world, "Provisioned", "next", 5 * SECOND);
  world.cluster.add(deployment("next", 3, consuming("next")));
  await world.runUntil(() => world.cluster.running("next") === 3, 10 * SECOND);
  expect(bought(world)).toBe(3);
});

test("two that share what Azure has left are served in turn", async () => {
  const world = scene({ nodePools: [poolOf(20)] });
  let creates = 0;
  // Of their first eight launches, each loses one.
  world.calls.observe(({ name }) => {
    if (name !== "azure.createVm") return;
    const available = ++creates > 8 ? world.azure.machines().length < 6 : creates % 4 !== 0;
    world.azure.control({ kind: "capacity", available });
  });
  world.cluster.add(...provisioningRequest("a", 4, WORKER), ...provisioningRequest("b", 4, WORKER));
  const served = () => ["a", "b"].filter((name) => is(world, "Provisioned", name)).length;
  await world.runUntil(() => served() === 1, 2 * HOUR);
  await world.runUntil(() => served() === 2, 2 * HOUR);
});

test("small requests overtake a large one only for a while, and one that can never fit holds up none", async () => {
  const world = scene({
    nodePools: [poolOf(2, { sizes: [SMALL, MEDIUM], ...eager })],
    objects: provisioningRequest("never", 9, WORKER),
  });
  const admitted = new Set<string>();
  world.cluster.api.watch("ProvisioningRequest", (request) => {
    const name = request?.metadata.name ?? "";
    if (!name.startsWith("small") || !isTrue(request, "Provisioned") || admitted.has(name)) return;
    admitted.add(name);
    world.clock.after(0, () => world.cluster.add(job(name, 420, { annotations: { [CONSUMES_REQUEST[0]]: name } })));
  });
  for (let turn = 0; turn < 7; turn++) {
    world.cluster.add(...provisioningRequest(`small-${turn}`, 1));
    if (turn === 1) world.cluster.add(...provisioningRequest("train", 2, WORKER));
    await world.runFor(4 * MINUTE);
  }
  expect([is(world, "Provisioned"), admitted.size]).toEqual([true, 5]);
  world.cluster.delete(requestOf(world));
  await until(world, "Provisioned", "small-6");
});

test("a buffer's nodes give way to it", async () => {
  const world = scene({ nodePools: [poolOf(1, { sizes: [SMALL, MEDIUM], ...eager })], objects: buffer("spare", 1) });
  await world.runUntilQuiet();
  world.cluster.add(...provisioningRequest("train", 1, WORKER));
  await until(world, "Provisioned");
});

test("the empty nodes that it counts on are held too, and are not its to give back", async () => {
  const world = scene({ nodePools: [poolOf(3)], objects: [deployment("web", 1, WORKER)] });
  await world.runUntil(() => world.cluster.running("web") === 1);
  const [warm] = world.cluster.nodes();
  world.cluster.scale("web", 0);
  await world.runFor(MINUTE);
  world.cluster.add(...provisioningRequest("train", 3, WORKER));
  await world.runFor(10 * SECOND);
  world.cluster.scale("web", 1);
  await until(world, "Provisioned");
  expect([world.cluster.running("web"), bought(world)]).toEqual([0, 3]);

  world.cluster.scale("web", 0);
  await world.runFor(MINUTE);
  world.cluster.delete(requestOf(world));
  await world.runFor(3 * MINUTE);
  expect([namesOf(world.cluster.nodes()), taintsIn(world)]).toEqual([[warm.metadata.name], []]);
  expect(JSON.stringify([world.cluster.claims(), world.cluster.nodes()])).not.toContain(ANNOTATION.borrowed);
});

test("a node that it no longer needs goes to a buffer that was waiting for the limit", async () => {
  const world = asking(2, poolOf(2), buffer("spare", 1, WORKER));
  await until(world, "Provisioned");
  world.cluster.delete(requestOf(world));
  await world.runFor(3 * MINUTE);
  expect([isTrue(world.cluster.get("CapacityBuffer", "spare"), "Provisioning"), bought(world)]).toEqual([true, 2]);
  expectInStep(world, 1);
});

test("check-capacity buys nothing, and books what it finds", async () => {
  const world = scene({ nodePools: [poolOf(20)], objects: [deployment("web", 2, WORKER)] });
  await world.runUntilQuiet();
  const check = (name, count, parameters = {}) => provisioningRequest(name, count, WORKER, { ...CHECK, parameters });
  world.cluster.add(...check("train", 2));
  await world.runFor(MINUTE);
  expect(said(world, "Provisioned")).toMatchObject({ status: "False", reason: "CapacityIsNotFound" });
  world.cluster.scale("web", 0);
  await until(world, "Provisioned");
  expect(said(world, "Provisioned").reason).toBe("CapacityIsFound");
  world.cluster.add(...check("once", 1, { noRetry: "true" }), ...check("later", 1));
  await until(world, "Failed", "once", 5 * SECOND);
  await until(world, "Provisioned", "later", 11 * MINUTE);
  expect(said(world, "BookingExpired").reason).toBe("CapacityReservationTimeExpired");
  expectInStep(world, 2);
});

test("other classes and other processors are left alone, with their pods", async () => {
  const world = scene({
    objects: [
      ...provisioningRequest("train", 1, {}, { provisioningClassName: "queued-provisioning.gke.io" }),
      ...provisioningRequest("other", 1, {}, { ...CHECK, parameters: { processorInstance: "other" } }),
      deployment("train", 1, consuming()),
    ],
  });
  await world.runFor(5 * MINUTE);
  expect([requestOf(world).status, requestOf(world, "other").status, bought(world)]).toEqual([undefined, undefined, 0]);
});

test("a live Cluster Autoscaler gets the requests, unless it shows no interest", async () => {
  const spec = { holderIdentity: "ca", leaseDurationSeconds: 3600, renewTime: "" };
  const world = scene();
  spec.renewTime = new Date(world.nowMs).toISOString();
  world.cluster.add(manifest("Lease", "cluster-autoscaler", { spec }, { namespace: "kube-system" }));
  world.cluster.add(...provisioningRequest("ignored", 1));
  await world.runFor(MINUTE);
  expect(requestOf(world, "ignored").status).toBeUndefined();
  await until(world, "Provisioned", "ignored");

  world.cluster.add(...provisioningRequest("train", 1, WORKER), ...provisioningRequest("queued", 1, WORKER));
  const conditions = [{ type: "Accepted", status: "True", reason: "Accepted", message: "Theirs" }];
  world.cluster.api.amend(requestOf(world), { status: { conditions } });
  await world.runFor(10 * MINUTE);
  expect([requestOf(world).status.conditions, requestOf(world, "queued").status, bought(world)]).toEqual([
    conditions,
    undefined,
    1,
  ]);
});

test("a template may come late, and bad input is named", async () => {
  const [template, request] = provisioningRequest("train", 1, {}, { parameters: { ValidUntilSeconds: "1h" } });
  const podSets = [{ podTemplateRef: { name: "vast" }, count: 2_000_000_000 }];
  const world = scene({ objects: [request, podTemplate("vast"), provisioningRequest("vast", 1, {}, { podSets })[1]] });
  await world.runFor(3 * SECOND);
  expect(saidOf(world, "ProvisioningRequest")).toMatch(
    /no PodTemplate train[^]*may have 10000[^]*ValidUntilSeconds must/,
  );
  expect(is(world, "Failed", "vast")).toBe(true);
  world.cluster.add(template);
  await world.runUntil(() => bought(world) === 1, 5 * SECOND);
});

test.each([
  ["the ledger is lost", (world) => world.blobs.lose(/ledger\.json$/)],
  [
    "requests cannot be read",
    (world) => world.host.failFor(3 * MINUTE, "kube.list.ProvisioningRequest", { status: 403 }),
  ],
  ["its template cannot be read", (world) => world.host.failFor(3 * MINUTE, "kube.get.PodTemplate", { status: 503 })],
])("when %s, its nodes are neither lost nor bought twice", async (_, fault) => {
  const world = asking(2, poolOf(20, eager));
  await world.runUntil(() => bought(world) === 2);
  await world.runFor(5 * SECOND);
  fault(world);
  await until(world, "Provisioned");
  fault(world);
  await world.runFor(2 * MINUTE);
  world.cluster.add(deployment("train", 2, consuming()));
  await world.runUntil(() => world.cluster.running("train") === 2, 3 * MINUTE);
  expect(bought(world)).toBe(2);
});

test("without the right to its status, nothing is bought", async () => {
  const world = scene();
  world.host.failFor(HOUR, ({ name }) => name.includes("patch") && name.includes("ProvisioningRequest"), {
    status: 403,
  });
  world.cluster.add(...provisioningRequest("train", 1));
  await world.runFor(2 * MINUTE);
  expect([bought(world), warningsIn(world)]).toEqual([0, expect.stringContaining("WriteRefused")]);
});
