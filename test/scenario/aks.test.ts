import { aksClass, azureClass, daemonSet, onDemandPool, spotPool } from "../../sandbox/simulate/builders.ts";
import { HOUR, MINUTE } from "../../sandbox/simulate/clock.ts";
import { ANNOTATION, LABEL, TAINT } from "../../shared/api/names.ts";
import { TAG } from "../../shared/model/machines/machines.ts";
import { deletedBy, expectInStep, saidOf, scene, serving, sizesIn, SMALL, statusOf, web } from "./support.ts";

const onAks = (pool = {}, spec = {}) => ({
  nodeClasses: [aksClass("default", spec)],
  nodePools: [onDemandPool({ classKind: "AKSNodeClass", ...pool })],
});
const puts = (world) => world.calls.made("azure.putAgentPool");

test("an AKSNodeClass gives one-node agent pools, which go with their claims", async () => {
  const world = await serving(2, onAks({ labels: { team: "shop" } }, { osDiskSizeGB: 200, maxPods: 50 }));
  for (const { agentPool, providerID } of world.azure.machines()) {
    expect(agentPool.name).toMatch(/^[a-z][a-z0-9]{0,11}$/);
    expect(agentPool.properties).toMatchObject({
      count: 1,
      osDiskSizeGB: 200,
      maxPods: 50,
      nodeLabels: { team: "shop" },
    });
    const claim = world.cluster.claims().find(({ status }) => status.providerID === providerID);
    expect(statusOf(claim, "Ready")).toBe("True");
  }
  expect(puts(world)).toHaveLength(2);

  world.cluster.delete(world.cluster.get("NodePool", "general"));
  await world.runUntilQuiet();

  expectInStep(world, 0);
});

test("start-up taints are applied at registration, never given to AKS", async () => {
  const startupTaints = [{ key: "cni/not-ready", value: "true", effect: "NoSchedule" }];
  const world = scene({ ...onAks({ startupTaints }), objects: [web(1)] });

  await world.runUntilQuiet();

  expect(world.cluster.nodes()[0].spec.taints).toEqual(startupTaints);
  const { nodeTaints = [], nodeLabels } = world.azure.machines()[0].agentPool.properties;
  expect(nodeTaints).toEqual([]);
  expect(Object.keys(nodeLabels).filter((key) => /kubernetes\.(io|azure\.com)/.test(key))).toEqual([]);
});

describe("a start-up taint on an agent pool", () => {
  const taint = { key: "cni/not-ready", effect: "NoExecute" };
  const lift = (world, { metadata }) => {
    const node = world.cluster.get("Node", metadata.name);
    world.cluster.patch(node, { spec: { taints: node.spec.taints.filter(({ key }) => key !== taint.key) } });
  };
  const hasTaint = (node) => node?.spec.taints?.some(({ key }) => key === taint.key);

  test("is there before the Node is Ready, so no pod lands early", async () => {
    const world = scene({ ...onAks({ startupTaints: [taint] }), objects: [web(1)] });
    // AKS calls a pool made only once its node is Ready.
    world.azure.control({ kind: "events", dropShare: 1 });

    await world.runUntil(() => hasTaint(world.cluster.nodes()[0]), 5 * MINUTE);

    expect(statusOf(world.cluster.nodes()[0], "Ready")).toBe("False");
    expect(world.cluster.pods().map(({ spec }) => spec.nodeName)).toEqual([undefined]);
  });

  test("is lifted by an agent that looks for it only when it starts", async () => {
    const agent = daemonSet("agent", { tolerations: [{ operator: "Exists" }] });
    const world = scene({ ...onAks({ startupTaints: [taint] }), objects: [web(1), agent] });
    const started = new Map();
    world.cluster.api.watch("Pod", (pod) => {
      if (!pod?.spec.nodeName || started.has(pod.metadata.uid)) return;
      started.set(pod.metadata.uid, pod.metadata.labels.app);
      const node = world.cluster.get("Node", pod.spec.nodeName);
      const isSecond = [...started.values()].filter((app) => app === "agent").length > 1;
      if (pod.metadata.labels.app === "agent" && isSecond && hasTaint(node)) lift(world, node);
    });

    await world.runFor(10 * MINUTE);

    expect(world.cluster.claimsEverMade().map((claim) => statusOf(claim, "Initialized"))).toEqual(["True"]);
    expect([...started.values()].filter((app) => app !== "web")).toEqual(["agent", "agent"]);
    expect(world.cluster.running("web")).toBe(1);
  });
});

test("only pods that tolerate AKS's spot taint get a spot pool", async () => {
  const options = { nodeClasses: [aksClass()], nodePools: [spotPool({ classKind: "AKSNodeClass" })] };
  const world = scene({ ...options, objects: [web(1)] });
  await world.runUntilQuiet();
  expect(puts(world)).toEqual([]);
  expect(saidOf(world, "Pod")).toContain(TAINT.aksSpot.key);

  world.cluster.add(web(1, { tolerations: [{ key: TAINT.aksSpot.key, operator: "Exists" }] }));
  world.cluster.delete(...world.cluster.pods());
  await world.runUntilQuiet();

  expect(world.cluster.running()).toBe(1);
  expect(world.azure.vmsEverCreated()).toMatchObject([{ spot: true }]);
});

test("a kubelet setting that an agent pool cannot carry makes the pool unready", async () => {
  const annotations = { [ANNOTATION.kubeletCompatibility]: JSON.stringify({ systemReserved: { cpu: "1" } }) };
  const world = scene({ ...onAks({ annotations }), objects: [web(1)] });

  await world.runUntilQuiet();

  expect(statusOf(world.cluster.get("NodePool", "general"), "Ready")).toBe("False");
  expect(saidOf(world, "NodePool")).toContain("systemReserved");
  expect(puts(world)).toEqual([]);
});

test("an AKSNodeClass in a cluster that is not AKS is unready, and says so", async () => {
  const world = scene({ ...onAks(), settings: { aksID: undefined }, objects: [web(1)] });

  await world.runUntilQuiet();

  expect(statusOf(world.cluster.get("AKSNodeClass", "default"), "Ready")).toBe("False");
  expect(saidOf(world, "AKSNodeClass")).toMatch(/AKS/);
  expect(puts(world)).toEqual([]);
});

test("what is left of AKS's 100 pools limits the plan, pods are told, and other people's pools are not touched", async () => {
  const world = scene({ ...onAks(), objects: [web(5)] });
  world.azure.control({ kind: "otherAgentPools", count: 96 });

  await world.runFor(2 * HOUR);

  expect([puts(world).length, world.cluster.running()]).toEqual([3, 3]);
  expect(saidOf(world, "Pod")).toMatch(/FailedScheduling: .*100/);
  expect(world.calls.made("azure.deleteAgentPool")).toEqual([]);
});

test("a launch waits for an operation on the cluster to end", async () => {
  const world = scene({ ...onAks(), objects: [web(1)] });
  world.azure.control({ kind: "aksBusy", forMs: 3 * MINUTE });

  await world.runUntil(() => world.cluster.running() === 1, 6 * MINUTE);

  expect(world.azure.calls().some(({ status }) => status === 409)).toBe(true);
  expect(world.cluster.claimsEverMade()).toHaveLength(1);
});

test("a size that AKS refuses gives way to the next", async () => {
  const world = scene({ ...onAks({ sizes: [SMALL, "Standard_D2s_v5"] }), objects: [web(1)] });
  world.azure.control({ kind: "refuseCreate", size: SMALL, count: 100, code: "VMSizeNotSupported", status: 400 });

  await world.runUntil(() => world.cluster.running() === 1, 2 * MINUTE);

  expect([puts(world).length, sizesIn(world)]).toEqual([2, ["Standard_D2s_v5"]]);
});

test("a crash just after AKS accepts the pool still ends with one", async () => {
  const world = scene({ ...onAks(), objects: [web(1)] });
  world.host.crashOnce({ after: "azure.putAgentPool" });

  await world.runUntilQuiet();

  expect([world.host.crashCount(), world.azure.vmsEverCreated().length]).toEqual([1, 1]);
  expectInStep(world, 1);
});

test("a pool whose Node never comes is deleted and replaced", async () => {
  const world = scene({ ...onAks(), objects: [web(1)] });
  world.azure.control({ kind: "neverJoin" });

  await world.runUntilQuiet(20 * MINUTE);

  expect([deletedBy(world).length, world.cluster.running()]).toEqual([1, 1]);
  expectInStep(world, 1);
});

test("tags reach running agent pools", async () => {
  const world = await serving(1, onAks({}, { tags: { team: "shop" } }));

  world.cluster.patch(world.cluster.get("AKSNodeClass", "default"), { spec: { tags: { team: "search" } } });
  await world.runUntilQuiet();

  expect(world.azure.vmsEverCreated()).toMatchObject([{ tags: { team: "search", [TAG.cluster]: "main" } }]);
});

test("VMs and agent pools serve one cluster side by side", async () => {
  const pools = onDemandPool({ name: "pools", classKind: "AKSNodeClass", weight: 50, limits: { nodes: "1" } });
  const world = await serving(2, { nodeClasses: [aksClass(), azureClass()], nodePools: [pools, onDemandPool()] });

  expect(
    world.azure
      .machines()
      .map(({ kind }) => kind)
      .sort(),
  ).toEqual(["agentPool", "vm"]);
  expect(
    world.cluster
      .nodes()
      .map(({ metadata }) => metadata.labels[LABEL.nodePool])
      .sort(),
  ).toEqual(["general", "pools"]);
});

describe("where AKS refuses a Node its reserved labels", () => {
  const RESERVED = { "kubernetes.azure.com/ebpf-dataplane": "cilium" };

  function guarded(...objects) {
    const world = scene({ ...onAks({ labels: { "node-role.kubernetes.io/shop": "", ...RESERVED } }), objects });
    world.calls.intercept(({ name, target, sent }) => {
      if (name !== "kube.patch.Node") return undefined;
      const { labels } = world.cluster.get("Node", target).metadata;
      const changed = Object.entries(sent.metadata?.labels ?? {}).filter(([key, value]) => labels[key] !== value);
      const isRefused = changed.some(([key]) => key.startsWith("kubernetes.azure.com/"));
      return isRefused ? { when: "before", kind: "error", status: 400 } : undefined;
    });
    return world;
  }

  test("it registers with the others", async () => {
    const world = guarded(web(1));

    await world.runFor(10 * MINUTE);

    expect(world.calls.log.filter(({ fault }) => fault)).toHaveLength(1);
    expect(statusOf(world.cluster.claims()[0], "Ready")).toBe("True");
    expect(world.cluster.nodes()[0].metadata.labels).toHaveProperty(["node-role.kubernetes.io/shop"]);
  });

  test("a pod that needs one gets a single node, whose claim says why it waits, and is timed out", async () => {
    const world = guarded(web(1, { nodeSelector: RESERVED }));

    await world.runFor(15 * MINUTE);
    expect(puts(world)).toHaveLength(1);
    expect(saidOf(world, "NodeClaim")).toContain("WriteRefused: Could not patch Node");

    await world.runFor(10 * MINUTE);
    expect(deletedBy(world)).toHaveLength(1);
    expect(saidOf(world, "NodeClaim")).toContain("could not be registered");
  });
});
