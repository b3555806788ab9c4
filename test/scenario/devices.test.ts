import {
  azureClass,
  buffer,
  claiming,
  claimTemplate,
  daemonSet,
  deployment,
  GPU_CLASS,
  gpuRequest,
  manifest,
  onDemandPool,
  pendingPod,
  resourceClaim,
} from "../../sandbox/simulate/builders.ts";
import { HOUR, MINUTE, SECOND } from "../../sandbox/simulate/clock.ts";
import { conditionOf } from "../../shared/api/core/conditions.ts";
import { EXTENDED_RESOURCE_CLAIM } from "../../shared/api/core/devices.ts";
import { refOf } from "../../shared/api/kinds.ts";
import { ANNOTATION } from "../../shared/api/names.ts";
import { explain, get, statusOf } from "./operate/support.ts";
import { createsIn, expectInStep, saidOf, scene, sizesIn, warningsIn } from "./support.ts";

const [T4, T4_X4, V100] = ["Standard_NC4as_T4_v3", "Standard_NC64as_T4_v3", "Standard_NC6s_v3"];
const CONSOLIDATING = { disruption: { consolidateAfter: "30s", budgets: [{ nodes: "100%" }] } };

function gpuScene(source, replicas, pool = {}) {
  return scene({
    nodeClasses: [azureClass("default", { imageFamily: "Ubuntu" })],
    nodePools: [onDemandPool(pool)],
    objects: [GPU_CLASS, source, deployment("model", replicas, claiming(source))],
  });
}
const oneGpu = (expression?) => claimTemplate("gpu", gpuRequest(1, expression));
const bought = (world) => world.azure.machinesEverMade().map(({ size }) => size.name);
const initialized = (world) => conditionOf(world.cluster.claims()[0] ?? {}, "Initialized");
const failLists = (world, status) =>
  world.calls.intercept(({ name }) =>
    name === "kube.list.ResourceSlice" ? { when: "before", kind: "error", status } : undefined,
  );

test("a node waits for a slow driver, is bought once, and goes with its pods", async () => {
  const world = gpuScene(oneGpu(), 2, CONSOLIDATING);
  world.cluster.gpuDriver.startMs = 6 * MINUTE;

  await world.runFor(5 * MINUTE);
  expect(world.cluster.claims()[0].metadata.annotations[ANNOTATION.requestedDrivers]).toBe("gpu.nvidia.com");
  expect(initialized(world)).toMatchObject({ status: "Unknown", reason: "DRADriverPoolsNotPublished" });

  await world.runUntilQuiet();
  expect([initialized(world).status, world.cluster.running(), bought(world)]).toEqual(["True", 2, [T4, T4]]);
  expect(warningsIn(world)).toBe("");

  world.cluster.scale("model", 0);
  await world.runUntilQuiet();
  expectInStep(world, 0);
  world.forgetHistory();
  await world.runFor(3 * MINUTE);
  expect(world.calls.made(({ name }) => /Resource|Device/.test(name) && name.startsWith("kube"))).toEqual([]);
});

test("a driver that never publishes trips the breaker, and the pod runs once it is cured", async () => {
  const world = gpuScene(oneGpu(), 1);
  world.cluster.gpuDriver.alter = () => undefined;

  await world.runFor(6 * HOUR);
  expect(warningsIn(world)).toMatch(/InitializationTimedOut: .*Driver gpu.nvidia.com has not published/);
  expect(warningsIn(world)).toMatch("BackingOff");
  const launchesMs = createsIn(world).map(({ atMs }) => atMs);
  // Each is timed out after half an hour, and the wait for the next grows.
  expect(launchesMs.at(-1) - launchesMs.at(-2)).toBeGreaterThan(HOUR);

  world.cluster.gpuDriver.alter = (slice) => slice;
  await world.runUntil(() => world.cluster.running() === 1, 7 * HOUR);
});

test("a node whose GPU differs from the catalog is replaced, and the lesson outlives it", async () => {
  const world = gpuScene(
    oneGpu("device.capacity['gpu.nvidia.com'].memory.compareTo(quantity('16Gi')) >= 0"),
    1,
    CONSOLIDATING,
  );
  world.cluster.gpuDriver.alter = (slice) => {
    for (const device of slice.spec.devices)
      if (device.attributes.productName.string === "Tesla T4") device.capacity = { memory: { value: "15Gi" } };
    return slice;
  };

  await world.runUntil(() => world.cluster.running() === 1, 5 * MINUTE);
  world.cluster.scale("model", 0);
  await world.runFor(8 * HOUR);
  world.cluster.scale("model", 1);
  await world.runUntil(() => world.cluster.running() === 1, 3 * MINUTE);

  expect(bought(world)).toEqual([T4, V100, V100]);
});

test("consolidation moves pods only to nodes with free devices that suit them", async () => {
  const world = gpuScene(oneGpu(), 4, { ...CONSOLIDATING, sizes: [T4_X4, "Standard_D2as_v5"] });
  await world.runUntilQuiet();
  world.cluster.scale("model", 5);
  await world.runUntilQuiet(HOUR);
  // Both nodes have CPU to spare, but not GPUs.
  expect(bought(world)).toEqual([T4_X4, T4_X4]);
  expect(world.calls.made("kube.evict")).toEqual([]);

  const pool = world.cluster.get("NodePool", "general");
  world.cluster.patch(pool, { spec: onDemandPool({ ...CONSOLIDATING, sizes: [T4, T4_X4, "Standard_D2as_v5"] }).spec });
  await world.runUntilQuiet(HOUR);
  expect(sizesIn(world)).toContain(T4);
  expect(bought(world)).not.toContain("Standard_D2as_v5");
  expect(world.cluster.running()).toBe(5);
});

test("consolidation does not move a pod to a later entry of firstAvailable", async () => {
  const volta = gpuRequest(1, "device.attributes['gpu.nvidia.com'].architecture == 'Volta'");
  const world = gpuScene(claimTemplate("choice", volta, gpuRequest()), 1, { ...CONSOLIDATING, sizes: [V100, T4_X4] });
  await world.runUntilQuiet();
  const pair = claimTemplate("pair", gpuRequest(2));
  world.cluster.add(pair, deployment("pair", 1, claiming(pair)));

  await world.runUntilQuiet(HOUR);

  expect(sizesIn(world)).toEqual([V100, T4_X4]);
  expect(world.calls.made("kube.evict")).toEqual([]);
});

test("pods that share a claim are not moved to save money, but drift moves them together", async () => {
  const world = gpuScene(resourceClaim("gpu", gpuRequest()), 3, { ...CONSOLIDATING, sizes: [T4_X4] });
  const allow = (...sizes) =>
    world.cluster.patch(world.cluster.get("NodePool", "general"), {
      spec: onDemandPool({ ...CONSOLIDATING, sizes }).spec,
    });
  await world.runUntilQuiet();

  allow(T4, T4_X4);
  await world.runUntilQuiet(HOUR);
  expect(bought(world)).toEqual([T4_X4]);
  expect(saidOf(world, "NodeClaim")).toMatch("Its pods share ResourceClaim default/gpu");

  allow(T4);
  await world.runUntil(() => sizesIn(world).join() === T4 && world.cluster.running() === 3, 20 * MINUTE);
  expect(bought(world)).toEqual([T4_X4, T4]);
});

test("a class that serves nvidia.com/gpu stands in for the device plugin, and its claims are counted once", async () => {
  const world = gpuScene(oneGpu(), 0, { sizes: [T4_X4] });
  const { cluster } = world;
  cluster.patch(cluster.list("DeviceClass")[0], { spec: { extendedResourceName: "nvidia.com/gpu" } });
  cluster.alterNode = (node) => {
    delete node.status.allocatable["nvidia.com/gpu"];
    return node;
  };
  cluster.add(pendingPod("plain", { gpus: 2 }));
  await world.runUntil(() => initialized(world)?.status === "True", 3 * MINUTE);

  // The simulated scheduler lacks the feature, so this does as the real one would.
  const [pod, pool] = [cluster.get("Pod", "plain"), cluster.nodes()[0].metadata.name];
  const results = ["gpu-0", "gpu-1"].map((device) => ({ driver: "gpu.nvidia.com", pool, device }));
  const annotations = { [EXTENDED_RESOURCE_CLAIM]: "true" };
  const ownerReferences = [{ apiVersion: "v1", ...refOf(pod) }];
  cluster.add(
    manifest(
      "ResourceClaim",
      "plain",
      { spec: {}, status: { allocation: { devices: { results } } } },
      { annotations, ownerReferences },
    ),
  );
  cluster.api.amend(pod, { spec: { nodeName: pool } });
  cluster.add(pendingPod("second", { gpus: 2 }));
  await world.runFor(2 * MINUTE);
  expect(bought(world)).toEqual([T4_X4]);

  cluster.add(pendingPod("third", { gpus: 1 }));
  await world.runFor(2 * MINUTE);
  expect(bought(world)).toEqual([T4_X4, T4_X4]);
});

test("a buffer keeps a device free, and keeps it while the slices cannot be read", async () => {
  const world = gpuScene(oneGpu(), 0, CONSOLIDATING);
  const { template } = deployment("model", 1, claiming(oneGpu())).spec;
  const spec = { podTemplateRef: { name: "model" }, replicas: 1 };
  world.cluster.add(manifest("PodTemplate", "model", { template }), manifest("CapacityBuffer", "spare", { spec }));
  await world.runUntilQuiet();

  world.cluster.scale("model", 1);
  await world.runUntil(() => world.cluster.running() === 1, 5 * SECOND);
  await world.runUntilQuiet();
  failLists(world, 500);
  await world.runFor(HOUR);

  expect([bought(world), sizesIn(world)]).toEqual([
    [T4, T4],
    [T4, T4],
  ]);
});

test.each([
  [403, "upgrade its Helm chart"],
  [404, "does not serve resource.k8s.io/v1"],
])("after a %i, pods with claims are told why, and others get their nodes", async (status, words) => {
  const world = gpuScene(oneGpu(), 1);
  failLists(world, status);
  world.cluster.add(deployment("web", 1));

  await world.runUntilQuiet();

  expect([bought(world).length, world.cluster.running("web")]).toEqual([1, 1]);
  expect(saidOf(world, "Pod")).toMatch(words);
  expect(world.host.invocations.filter(({ outcome }) => outcome === "failed")).toEqual([]);
});

test("no node is deleted because its slices cannot be read", async () => {
  const world = gpuScene(oneGpu(), 1);
  world.cluster.gpuDriver.startMs = 5 * MINUTE;
  await world.runUntil(() => world.cluster.nodes().length === 1);
  await world.runFor(20 * SECOND);
  failLists(world, 500);

  await world.runFor(HOUR);

  expect([bought(world), world.cluster.running(), initialized(world).status]).toEqual([[T4], 1, "True"]);
});

test("a node keeps the devices that a DaemonSet claims", async () => {
  const world = gpuScene(oneGpu(), 4, { sizes: [T4] });
  const { cluster } = world;
  cluster.add(daemonSet("agent", claiming(oneGpu())));
  await world.runFor(MINUTE);
  expect([bought(world), warningsIn(world)]).toEqual([[], expect.stringContaining("once DaemonSets have claimed")]);

  cluster.patch(cluster.get("NodePool", "general"), { spec: onDemandPool({ sizes: [T4, T4_X4] }).spec });
  await world.runUntil(() => bought(world).length > 0);
  cluster.scale("model", 7);
  await world.runFor(20 * SECOND);
  expect(bought(world)).toEqual([T4_X4, T4_X4, T4_X4]);
  await world.runUntil(() => cluster.running("model") === 7 && cluster.running("agent") === 3, 3 * MINUTE);
});

test("a buffer's claimed GPUs count in status, explain and spend", async () => {
  const world = gpuScene(oneGpu(), 1, { sizes: [T4_X4] });
  world.cluster.add(...buffer("spare", 2, claiming(oneGpu())));
  await world.runFor(10 * MINUTE);

  const { node, text } = await explain(world, "node", world.cluster.nodes()[0].metadata.name);
  expect(text).toMatch(/Room for 2 pods .* 2 GPUs/);
  expect((await statusOf(world)).room[0].pricePerHour).toBeCloseTo(node.pricePerHour / 2, 3);
  const { rows, buffers } = (await get(world, "/spend?by=namespace")).body;
  expect(buffers[0].dollars / rows[0].dollars).toBeCloseTo(2, 0);
});

test("a pod whose shared claim is on a full node gets no node, and is told what would help", async () => {
  const world = gpuScene(resourceClaim("gpu", gpuRequest()), 1, { sizes: [T4] });
  await world.runUntil(() => world.cluster.running() === 1);
  world.cluster.add(deployment("web", 1, { cpu: "2" }));
  await world.runUntil(() => world.cluster.running() === 2);
  world.cluster.scale("model", 2);
  await world.runFor(MINUTE);
  expect(bought(world)).toEqual([T4]);
  expect(warningsIn(world)).toMatch(/ResourceClaim gpu .* that node alone.* a higher priority/);
});
