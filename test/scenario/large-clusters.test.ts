// What keeps a large cluster's passes short, and its new pods from waiting.
import { onDemandPool, pendingPod } from "../../sandbox/simulate/builders.ts";
import { MINUTE, SECOND } from "../../sandbox/simulate/clock.ts";
import { LABEL, TAINT } from "../../shared/api/names.ts";
import { largeWorld } from "../bench/scale/large-world.ts";
import { createsIn, expectInStep, scene, serving, web } from "./support.ts";

const listsIn = (world) => world.calls.made(({ name }) => /^kube\.list\.Node(Claim)?$/.test(name));
const takes = (world, match, forMs) =>
  world.calls.intercept(({ name }) => (match.test(name) ? { kind: "delay", when: "before", forMs } : undefined));

async function followed(nodes) {
  const world = await serving(nodes);
  world.cluster.api.cheapListSize = 1;
  world.forgetHistory();
  return world;
}

test("Nodes and claims are not listed again, and every change to them is still seen", async () => {
  const world = await followed(3);

  world.cluster.delete(world.cluster.claims()[0]);
  world.cluster.add(pendingPod("large", { cpu: "6" }));
  await world.runUntilQuiet();

  expect(world.cluster.running("web")).toBe(3);
  expect(world.cluster.pod("large").status.phase).toBe("Running");
  expectInStep(world, world.cluster.nodes().length);
  // Only the instance that Event Grid starts has no copy yet.
  expect(listsIn(world).filter(({ invocation }) => invocation.trigger !== "vmEvents")).toEqual([]);
});

test("under a chart that allows no watch, they are listed, and the watch is seldom tried", async () => {
  const world = await followed(3);
  world.host.failFor(30 * MINUTE, "kube.watch", { status: 403 });

  world.cluster.scale("web", 4);
  await world.runFor(5 * MINUTE);

  expect(world.cluster.running("web")).toBe(4);
  expect(world.host.invocations.filter(({ outcome }) => outcome === "failed")).toEqual([]);
  const tries = world.calls.log.filter(({ name }) => name === "kube.watch.Node");
  expect(tries.map(({ invocation }) => invocation.trigger).sort()).toEqual(["clusterEvents", "work"]);
});

test("a watch that lags behind what an earlier pass wrote is not believed", async () => {
  const world = await followed(3);
  world.cluster.scale("web", 4);
  await world.runUntil(() => createsIn(world).length === 1);
  await world.runFor(5 * SECOND);
  world.forgetHistory();

  // The count of claims stays right, so only the ledger's version can show that the copy is old.
  world.cluster.api.lagMs = 3 * SECOND;
  await world.runUntilQuiet();

  expect(listsIn(world).filter(({ name }) => name === "kube.list.NodeClaim").length).toBeGreaterThan(0);
  expect(createsIn(world)).toEqual([]);
  expectInStep(world, 4);
});

test("a new pod does not wait for hundreds of nodes to join, and they still all do", async () => {
  const world = scene({ nodePools: [onDemandPool({ sizes: ["Standard_D2as_v5", "Standard_D8as_v5"] })] });
  const { cluster, host, azure } = world;
  for (const bucket of ["cores", "standardDASv5Family"]) azure.control({ kind: "quota", bucket, limit: 10_000 });
  host.switches.relay = host.switches.eventGrid = false;
  cluster.add(web(160));
  await world.runUntil(() => createsIn(world).length === 160);
  host.switches.timer = host.switches.queue = false;
  await world.runFor(3 * MINUTE);
  expect(
    cluster.nodes().filter(({ spec }) => spec.taints.some(({ key }) => key === TAINT.unregistered.key)),
  ).toHaveLength(160);
  takes(world, /^(kube\.patch|azure\.getVm)/, 100);
  host.switches.relay = host.switches.timer = host.switches.queue = true;
  await world.runUntil(() => world.calls.made("kube.patch.Node").length > 0);

  cluster.add(pendingPod("urgent", { cpu: "6" }));
  const waitedMs = await world.runUntil(() => createsIn(world).length > 160);

  expect(waitedMs).toBeLessThan(5 * SECOND);
  await world.runUntil(() => cluster.running("web") === 160, 3 * MINUTE);
}, 60_000);

test("a new pod's launch does not queue behind a burst", async () => {
  const world = scene({ nodePools: [onDemandPool({ sizes: ["Standard_D2as_v5"] }), onDemandPool({ name: "large" })] });
  const { cluster, azure } = world;
  for (const bucket of ["cores", "standardDASv5Family"]) azure.control({ kind: "quota", bucket, limit: 10_000 });
  takes(world, /^azure\.createVm/, SECOND);
  cluster.add(web(130, { nodeSelector: { [LABEL.nodePool]: "general" } }));
  await world.runUntil(() => createsIn(world).length > 0);

  cluster.add(pendingPod("urgent", { cpu: "6" }));
  await world.runUntil(() => createsIn(world).length === 131);

  expect(
    createsIn(world)
      .slice(0, 80)
      .filter(({ target }) => target.includes("large")),
  ).toHaveLength(1);
});

test("when thousands of pods lose their nodes at once, a few passes share the planning", async () => {
  const world = await largeWorld({ nodes: 100, podsPerNode: 52, full: 0.9, sizes: ["Standard_D16as_v5"] });
  await world.runFor(MINUTE);
  world.forgetHistory();

  for (const claim of world.cluster.claims()) world.cluster.delete(claim);
  await world.runFor(15 * SECOND);

  const created = world.calls.made("kube.create.NodeClaim");
  const ofFirstPass = created.filter(({ invocation }) => invocation === created[0].invocation);
  expect(ofFirstPass.length).toBeLessThan(created.length / 2);
  // They filled up to 90 nodes, and none is planned for twice.
  expect(created.length).toBeGreaterThanOrEqual(80);
  expect(created.length).toBeLessThanOrEqual(90);
}, 60_000);

describe("with over 500 nodes", () => {
  let world;
  beforeAll(async () => {
    world = await largeWorld({ nodes: 510, podsPerNode: 3, full: 0.5 });
    await world.runFor(MINUTE);
  }, 60_000);

  test("a new instance lists, sweeps and stores its pods before it takes the lease", async () => {
    world.host.restart();
    world.forgetHistory();
    world.cluster.add(pendingPod("small", { cpu: "1m" }));
    // Another message comes while the first is reading.
    world.host.stallOnce({ before: "kube.list.Node" }, 5 * SECOND);
    for (const inMs of [0, 2 * SECOND]) world.queue.send({ version: 1, cluster: "main", dueAtMs: world.nowMs }, inMs);
    await world.runFor(3 * MINUTE);

    const timers = world.calls.log.filter(({ invocation }) => invocation.trigger === "work");
    const isSlow = ({ name, target }) =>
      ["kube.list.Node", "kube.list.NodeClaim", "azure.search"].includes(name) || target.endsWith("/pods.json");
    const leased = new Set();
    const slow = timers.flatMap((call) => {
      if (call.name === "blob.lease") leased.add(call.invocation);
      return isSlow(call) ? [`${call.name} ${leased.has(call.invocation) ? "under" : "before"} the lease`] : [];
    });
    const names = ["azure.search", "blob.read", "blob.write", "kube.list.Node", "kube.list.NodeClaim"];
    expect([...new Set(slow)].sort()).toEqual(names.map((name) => `${name} before the lease`));
  });

  test("an instance that waits for the lease keeps up meanwhile, so that it has no backlog to read under it", async () => {
    await world.runFor(MINUTE - (world.nowMs % MINUTE) + 35 * SECOND);
    const lift = world.calls.intercept(({ name, invocation }) =>
      invocation.trigger === "clusterEvents" && name === "kube.get.Namespace"
        ? { kind: "delay", when: "before", forMs: 15 * SECOND }
        : undefined,
    );
    world.forgetHistory();
    world.cluster.add(pendingPod("vast", { cpu: "5000" }));
    await world.runFor(2 * SECOND);
    lift();
    world.host.switches.relay = false;
    world.queue.send({ version: 1, cluster: "main", dueAtMs: world.nowMs }, 0);
    await world.runFor(5 * SECOND);

    world.cluster.add(pendingPod("meanwhile", { cpu: "1m" }));
    const version = Number(world.cluster.pod("meanwhile").metadata.resourceVersion);
    await world.runFor(15 * SECOND);
    world.host.switches.relay = true;

    const timers = world.calls.log.filter(({ invocation }) => invocation.trigger === "work");
    const leased = timers.slice(timers.findLastIndex(({ name }) => name === "blob.lease"));
    expect(timers.filter(({ name }) => name === "blob.lease").length).toBeGreaterThan(3);
    expect(Number(leased.find(({ name }) => name === "kube.podChanges").target)).toBeGreaterThanOrEqual(version);
    world.cluster.delete(world.cluster.pod("vast"));
  });

  test("a new instance whose first read is slow reads once, and catches up again before it takes the lease", async () => {
    world.host.switches.relay = false;
    world.host.restart();
    world.forgetHistory();
    let lists = 0;
    const lift = world.calls.intercept(({ name }) =>
      name === "kube.list.Node" && ++lists ? { kind: "delay", when: "before", forMs: 3.5 * MINUTE } : undefined,
    );
    await world.runFor(2 * MINUTE);

    world.cluster.add(pendingPod("during-the-read", { cpu: "1m" }));
    const version = Number(world.cluster.pod("during-the-read").metadata.resourceVersion);
    await world.runUntil(() => world.calls.made("blob.lease").length > 0, 4 * MINUTE);
    await world.runFor(10 * SECOND);
    lift();
    world.host.switches.relay = true;

    const leased = world.calls.log.slice(world.calls.log.findIndex(({ name }) => name === "blob.lease"));
    expect(lists).toBe(1);
    expect(Number(leased.find(({ name }) => name === "kube.podChanges").target)).toBeGreaterThanOrEqual(version);
  });

  test("a sweep leaves out the NICs and disks that are in use, and so takes one page", async () => {
    world.forgetHistory();

    await world.runFor(2 * MINUTE);

    const pages = world.calls.made("azure.search").map(({ sent }) => sent.body.options.skipToken);
    expect([...new Set(pages)]).toEqual([undefined]);
  });

  test("a lost machine is left to an instance that knows the cluster", async () => {
    const [claim] = world.cluster.claims();
    world.forgetHistory();

    world.azure.control({ kind: "deleteMachine", machine: claim.status.nodeName });
    await world.runUntil(() => !world.cluster.api.current(claim), 20 * SECOND);

    expect(world.host.invocations.map(({ trigger }) => trigger)).toContain("vmEvents");
    expect(world.calls.made("blob.lease").map(({ invocation }) => invocation.trigger)).not.toContain("vmEvents");
  });

  test("the relay's instance is kept within the API server's history", async () => {
    world.cluster.add(pendingPod("impossible", { cpu: "5000" }));
    await world.runFor(MINUTE);
    world.forgetHistory();

    await world.runFor(3 * MINUTE);

    expect(world.host.invocations.filter(({ trigger }) => trigger === "clusterEvents").length).toBeGreaterThan(1);
    expect(listsIn(world)).toEqual([]);
  });
});

test("the timer's upkeep is not put off for ever by a relay that is always first", async () => {
  const world = await serving(1);
  world.forgetHistory();
  // Each message is read only after a pass of the relay's has begun and ended.
  world.calls.intercept(({ name, target, invocation }) =>
    invocation.trigger === "work" && name === "blob.read" && target.endsWith("heartbeat.json")
      ? { kind: "delay", when: "before", forMs: 8 * SECOND }
      : undefined,
  );

  for (let index = 0; index < 60; index++) {
    world.cluster.add(pendingPod(`impossible-${index}`, { cpu: "5000" }));
    await world.runFor(5 * SECOND);
  }

  const upkeeps = world.calls.made("blob.lease").filter(({ invocation }) => invocation.trigger === "work");
  expect(upkeeps.length).toBeGreaterThanOrEqual(1);
  expect(upkeeps.length).toBeLessThan(4);
});
