import {
  boundVolume,
  deployment,
  disruptionBudget,
  manifest,
  rollingDeployment,
  type PoolOptions,
} from "../../../sandbox/simulate/builders.ts";
import { HOUR, MINUTE, SECOND } from "../../../sandbox/simulate/clock.ts";
import { READY_SECONDS } from "../../../sandbox/simulate/kube/kubelets.ts";
import { ANNOTATION, LABEL } from "../../../shared/api/names.ts";
import { scene, SMALL_FAMILY } from "../support.ts";
import {
  allowConsolidation,
  consolidating,
  driftPool,
  evictionsIn,
  expectNothingStray,
  faultsOf,
  namesOf,
  quiet,
  taintedIn,
  watchReady,
  whyOf,
} from "./support.ts";

const app = (replicas = 1, options = {}, spec = {}, readySeconds = 20) =>
  rollingDeployment("web", replicas, { annotations: { [READY_SECONDS]: String(readySeconds) }, ...options }, spec);
const neverReady = (replicas = 1) => app(replicas, {}, {}, 1e6);
const atLeast = (minAvailable) => disruptionBudget("web", { minAvailable });

/** `web` is Ready on one node, which is too large for it. */
async function serving(objects = [app()], pool: PoolOptions = {}) {
  const world = scene({ nodePools: [consolidating({ consolidateAfter: "Never" }, pool)] });
  const { cluster } = world;
  cluster.add(...objects, deployment("filler", 1, { cpu: "5" }));
  await world.runUntil(() => cluster.ready("web") === objects[0].spec.replicas && cluster.ready("filler") === 1);
  cluster.scale("filler", 0);
  await world.runFor(MINUTE);
  expect(cluster.nodes()).toHaveLength(1);
  const [first] = cluster.nodes();
  const hasMoved = () => !cluster.api.current(first);
  return { world, cluster, hasMoved, ready: watchReady(world, "web"), old: namesOf(cluster.pods("web")) };
}

const releasedIn = ({ cluster }) => cluster.pods().filter(({ metadata }) => metadata.labels[LABEL.releasedFrom]);
const untilReleased = (world) => world.runUntil(() => releasedIn(world).length > 0 && world.cluster.running("web") > 1);
const protect = (world) =>
  world.cluster.patch(world.cluster.get("Node", releasedIn(world)[0].nodeName), {
    metadata: { annotations: { [ANNOTATION.doNotDisrupt]: "true" } },
  });
const expire = ({ cluster }) => cluster.api.amend(cluster.claims()[0], { spec: { expireAfter: "10m" } });
const expireNow = ({ cluster }) => cluster.api.amend(cluster.claims()[0], { spec: { expireAfter: "2m" } });

describe("a lone replica moves with no gap", () => {
  test.each([
    ["consolidation", allowConsolidation, []],
    ["consolidation, under minAvailable: 1", allowConsolidation, [atLeast(1)]],
    ["drift, under minAvailable: 50%", driftPool, [atLeast("50%")]],
    ["drift, under maxUnavailable: 1", driftPool, [disruptionBudget("web", { maxUnavailable: 1 })]],
    ["renewal, under minAvailable: 1", expire, [atLeast(1)]],
    ["expiry with no time to renew", expireNow, []],
    ["expiry with no time to renew, under minAvailable: 1", expireNow, [atLeast(1)]],
    ["a claim's deletion, under minAvailable: 1", ({ cluster }) => cluster.delete(...cluster.claims()), [atLeast(1)]],
  ])("on %s", async (_, act, budgets) => {
    const { world, cluster, hasMoved, ready } = await serving([app(), ...budgets]);
    // Without the taint, the successor could land on the old node.
    let isEarly = false;
    cluster.api.watch("Pod", () => (isEarly ||= releasedIn(world).length > 0 && taintedIn(world).length === 0));
    act(world);
    await world.runUntil(hasMoved, 15 * MINUTE);
    await quiet(world);

    expect([ready.least, isEarly]).toEqual([1, false]);
    expect([cluster.pods("web").length, cluster.claimsEverMade().length, cluster.nodes().length]).toEqual([1, 2, 1]);
    expect(cluster.events("SurgeStarted")).toHaveLength(1);
  });

  test("and so do replicas whose budget spares none, with one extra pod at a time", async () => {
    const { world, cluster, hasMoved, ready } = await serving([app(2), atLeast(2)]);
    let most = 0;
    cluster.api.watch("Pod", () => (most = Math.max(most, cluster.running("web"))));
    driftPool(world);
    await world.runUntil(hasMoved, 10 * MINUTE);
    expect([ready.least, most, cluster.pods("web").length]).toEqual([2, 3, 2]);
  });

  test("and is evicted only after minReadySeconds, while explain says what it waits for", async () => {
    const { world, cluster, old } = await serving([app(1, {}, { minReadySeconds: 60 })]);
    driftPool(world);
    await world.runUntil(() => cluster.ready("web") === 2);
    expect(await whyOf(world)).toEqual({ reason: "Surging", message: expect.stringContaining(old[0]) });
    expect(await world.runUntil(() => evictionsIn(world).length > 0)).toBeGreaterThan(59 * SECOND);
  });

  test("into another zone, where its anti-affinity asks for that, with one new machine", async () => {
    const term = { topologyKey: LABEL.zone, labelSelector: { matchLabels: { app: "web" } } };
    const affinity = { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] } };
    const { world, cluster, hasMoved, ready } = await serving([app(1, { affinity })]);
    driftPool(world);
    await world.runUntil(hasMoved, 10 * MINUTE);
    expect([ready.least, cluster.claimsEverMade().length]).toEqual([1, 2]);
  });

  test("and replicas that can spare one take turns, with no extra pod", async () => {
    const { world, cluster, hasMoved, ready } = await serving([app(2)]);
    driftPool(world);
    await world.runUntil(hasMoved);
    expect([ready.least, cluster.events("SurgeStarted").length]).toEqual([1, 0]);
  });
});

describe("no successor starts first", () => {
  const disk = boundVolume("data");
  const [container] = app().spec.template.spec.containers;
  const term = { topologyKey: LABEL.region, labelSelector: { matchLabels: { app: "web" } } };
  const affinity = { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] } };

  test.each([
    ["strategy allows no extra pod", [app(1, {}, { strategy: { type: "Recreate" } })]],
    ["strategy allows no extra pod", [app(1, {}, { strategy: { rollingUpdate: { maxSurge: "0%" } } })]],
    ["volume data", [app(1, { volumes: disk.volumes }), ...disk.objects]],
    ["host port 80/TCP", [app(1, { containers: [{ ...container, ports: [{ containerPort: 80, hostPort: 80 }] }] })]],
    [ANNOTATION.surge, [app(1, { annotations: { [ANNOTATION.surge]: "false" } })]],
    [
      "Service blue selects by",
      [app(), manifest("Service", "blue", { spec: { selector: { [LABEL.templateHash]: "1" } } })],
    ],
    ["nowhere to go", [app(1, { affinity })]],
  ])("and explain says %s, until the budget is lifted", async (words, objects) => {
    const { world, cluster, hasMoved } = await serving([...objects, atLeast(1)]);
    driftPool(world);
    await world.runFor(2 * MINUTE);
    expect((await whyOf(world)).message).toContain(words);
    expect(cluster.claimsEverMade()).toHaveLength(1);

    cluster.delete(...cluster.list("PodDisruptionBudget"));
    await world.runUntil(hasMoved, 20 * MINUTE);
    expect(cluster.events("SurgeStarted")).toEqual([]);
  });

  test.each([{ maxUnavailable: 0 }, { minAvailable: "100%" }])("under %j, even at expiry", async (spec) => {
    const { world, cluster, old } = await serving([app(), disruptionBudget("web", spec)]);
    expireNow(world);
    await world.runFor(5 * MINUTE);
    expect(namesOf(cluster.pods("web"))).toEqual(old);
    expect(releasedIn(world)).toEqual([]);
  });

  test("under a chart that does not let Deployments be read, and the node moves as any other", async () => {
    const { world, cluster, hasMoved } = await serving();
    world.host.failFor(HOUR, "kube.list.Deployment", { status: 403 });
    driftPool(world);
    await world.runUntil(hasMoved, 5 * MINUTE);
    expect(cluster.events("SurgeStarted")).toEqual([]);
    expect(world.host.logs.filter(({ level }) => level !== "info")).toEqual([]);
  });
});

describe("a surge that cannot finish leaves the old pod serving, and no other", () => {
  test("when the successor is never Ready: the node is kept, and its replacement given back", async () => {
    const { world, cluster, old, ready, hasMoved } = await serving([app(), atLeast(1)]);
    cluster.add(neverReady());
    driftPool(world);
    await world.runFor(15 * MINUTE);

    expect(namesOf(cluster.pods("web"))).toEqual(old);
    expect([releasedIn(world).length, cluster.claims().length, cluster.claimsEverMade().length]).toEqual([0, 1, 2]);
    expect(cluster.events("SurgeFailed")).toMatchObject([{ type: "Warning" }]);
    expect(await whyOf(world)).toEqual({ reason: "SurgeFailed", message: expect.stringContaining("not Ready in 10m") });
    expectNothingStray(world);

    cluster.add(app());
    await world.runUntil(hasMoved, 15 * MINUTE);
    expect(ready.least).toBe(1);
  });

  test("and the next try moves no other pod of its node", async () => {
    const { world, cluster } = await serving();
    cluster.add(app(1, {}, { progressDeadlineSeconds: 60 }, 1e6));
    driftPool(world);
    await world.runUntil(() => cluster.events("SurgeFailed").length === 1);
    await world.runUntil(() => cluster.nodes().length === 1);
    cluster.add(rollingDeployment("api", 1, { cpu: "100m" }));
    await world.runUntil(() => cluster.events("SurgeFailed").length === 2);
    expect([cluster.ready("api"), evictionsIn(world).length]).toEqual([1, 0]);
  });

  test("when the last of an expired node's replicas has no Ready successor, until it opts out", async () => {
    const { world, cluster, ready, hasMoved } = await serving([app(3, { cpu: "500m" })]);
    cluster.add(neverReady(3));
    expireNow(world);
    await world.runUntil(() => cluster.events("SurgeFailed").length > 0);
    await world.runFor(2 * MINUTE);
    expect([ready.least, cluster.pods("web").length]).toEqual([1, 3]);
    expect(await faultsOf(world)).toContain("cannot be spared");

    cluster.patch(cluster.get("Deployment", "web"), { metadata: { annotations: { [ANNOTATION.surge]: "false" } } });
    await world.runUntil(hasMoved, 3 * MINUTE);
  });

  test("and consolidation moves no pod onto its drifted node meanwhile", async () => {
    const { world, cluster } = await serving();
    cluster.add(app(1, {}, { progressDeadlineSeconds: 60 }, 1e6));
    driftPool(world);
    await world.runUntil(() => cluster.events("SurgeFailed").length === 1);
    await world.runUntil(() => cluster.nodes().length === 1);
    cluster.add(deployment("filler", 1, { cpu: "6" }));
    await world.runUntil(() => cluster.ready("filler") === 1);
    cluster.add(deployment("api", 1));
    await world.runUntil(() => cluster.ready("api") === 1);
    cluster.scale("filler", 0);
    allowConsolidation(world);
    await world.runFor(4 * MINUTE);
    expect([cluster.nodes().length, evictionsIn(world).length]).toEqual([2, 0]);
  });

  test("when its node has expired and Azure has no other, which an eviction would not cure", async () => {
    const { world, cluster, old, ready } = await serving([app(1, {}, { progressDeadlineSeconds: 120 })]);
    world.azure.control({ kind: "capacity", available: false });
    expireNow(world);
    await world.runUntil(() => cluster.events("SurgeFailed").length > 0);
    await world.runFor(2 * MINUTE);
    expect([namesOf(cluster.pods("web")), ready.least]).toEqual([old, 1]);
  });

  test.each([
    ["the move is called off", protect],
    ["a budget comes to forbid it", ({ cluster }) => cluster.add(disruptionBudget("web", { maxUnavailable: 0 }))],
    [
      "the ledger is lost, and the node is to stay",
      (world) => {
        world.blobs.remove("clusters/main/ledger.json");
        protect(world);
      },
    ],
  ])("when %s", async (_, act) => {
    const { world, cluster, old, ready } = await serving();
    cluster.add(app(1, {}, {}, 200));
    driftPool(world);
    await untilReleased(world);
    act(world);
    await world.runFor(5 * MINUTE);
    expect([namesOf(cluster.pods("web")), releasedIn(world).length, ready.least]).toEqual([old, 0, 1]);
    expectNothingStray(world);
  });

  test("when a webhook refuses the release", async () => {
    const { world, cluster, old } = await serving();
    world.host.failFor(HOUR, "kube.patch.Pod", { status: 403 });
    driftPool(world);
    await world.runFor(6 * MINUTE);
    expect([namesOf(cluster.pods("web")), cluster.claims().length]).toEqual([old, 1]);
    expect((await whyOf(world)).message).toContain("did not let it be released");
  });

  test("while its Deployment cannot be read", async () => {
    const { world, hasMoved, ready } = await serving();
    world.host.failFor(4 * MINUTE, "kube.list.Deployment", { status: 500 });
    expireNow(world);
    await world.runUntil(hasMoved, 10 * MINUTE);
    expect(ready.least).toBe(1);
  });
});

test("a pod whose expired node holds the quota that its successor needs is evicted in the end", async () => {
  const { world, cluster, hasMoved } = await serving([app(1, {}, { progressDeadlineSeconds: 120 })]);
  world.azure.control({ kind: "quota", bucket: SMALL_FAMILY, limit: 8 });
  expireNow(world);
  await world.runUntil(() => hasMoved() && cluster.ready("web") === 1, 8 * MINUTE);
  expect(cluster.events("SurgeFailed")).toMatchObject([{ message: expect.stringContaining("with no successor") }]);
});

test("a scale to zero in mid-surge leaves no pod", async () => {
  const { world, cluster } = await serving([app(), atLeast(1)]);
  allowConsolidation(world);
  await untilReleased(world);
  cluster.scale("web", 0);
  await world.runUntil(() => cluster.pods("web").length === 0, 20 * SECOND);
  await quiet(world);
  expect(cluster.claims()).toEqual([]);
});

test("a budget that lacks only a spare replica does not keep a leaked machine", async () => {
  const { world, cluster, hasMoved, ready } = await serving([app(), atLeast(1)]);

  cluster.forceDelete(cluster.claims()[0]);
  await world.runUntil(hasMoved, HOUR);

  expect([ready.least, cluster.ready("web")]).toEqual([1, 1]);
});
