import { aksClass, daemonSet, onDemandPool, oneOf } from "../../sandbox/simulate/builders.ts";
import { LABEL } from "../../shared/api/names.ts";
import { saidOf, scene, statusOf, web } from "./support.ts";

const onAks = (spec = {}, pool = {}) => ({
  nodeClasses: [aksClass("default", spec)],
  nodePools: [onDemandPool({ classKind: "AKSNodeClass", ...pool })],
});

test.each([
  [undefined, false],
  [["spot", "on-demand"], true],
])("a static AKS pool with capacity types %j gets spot: %s", async (capacityTypes, spot) => {
  const options = onAks({}, { replicas: 1 });
  options.nodePools[0].spec.template.spec.requirements = [
    oneOf(LABEL.instanceType, "Standard_NC24ads_A100_v4"),
    ...(capacityTypes ? [oneOf(LABEL.capacityType, ...capacityTypes)] : []),
  ];
  const world = scene(options);

  await world.runUntilQuiet();

  expect(world.azure.machines()).toMatchObject([{ spot }]);
});

test.each([
  ["1.35.4", "Disabled", 2],
  ["1.36.0", "Required", 4],
])("on Kubernetes %s, LocalDNS's Preferred means %s", async (version, mode, vcpus) => {
  const world = scene({ ...onAks({ localDNS: { mode: "Preferred" } }), objects: [web(1)] });
  world.azure.control({ kind: "aksKubernetesVersion", version });

  await world.runUntilQuiet();

  expect(world.azure.machines()).toMatchObject([
    { size: { vcpus }, agentPool: { properties: { localDNSProfile: { mode } } } },
  ]);
});

test("Preferred leaves LocalDNS off beside node-local-dns", async () => {
  const objects = [web(1), daemonSet("node-local-dns")];
  const world = scene({ ...onAks({ localDNS: { mode: "Preferred" } }), objects });
  await world.runUntilQuiet();

  world.azure.control({ kind: "aksKubernetesVersion", version: "1.36.0" });
  await world.runUntilQuiet();

  expect(world.cluster.get("AKSNodeClass", "default").status).toMatchObject({
    kubernetesVersion: "1.36.0",
    localDNSState: "Disabled",
  });
});

test("a sandboxed pod gets a Kata node", async () => {
  const spec = { imageFamily: "AzureLinux", workloadRuntime: "KataVmIsolation" };
  const objects = [web(1, { nodeSelector: { [LABEL.kata]: "true" } })];
  const world = scene({ ...onAks(spec), settings: { aksNodes: "machines" }, objects });

  await world.runUntilQuiet();

  expect([world.cluster.running(), world.cluster.claims()[0].status.imageID]).toEqual([
    1,
    expect.stringContaining("kata"),
  ]);
});

test.each([
  ["Driver", 0],
  ["None", 1],
])("with Secure Boot on Ubuntu and gpu.mode %s, %i GPU nodes are launched", async (mode, machines) => {
  const spec = { security: { trustedLaunch: { secureBoot: true } }, gpu: { mode } };
  const world = scene(onAks(spec, { replicas: 1, sizes: ["Standard_NC24ads_A100_v4"] }));

  await world.runUntilQuiet();

  expect(world.azure.machines()).toHaveLength(machines);
});

test("a pool that asks for another cluster's nodes is unready, until it asks for this one's", async () => {
  const key = "kubernetes.azure.com/cluster";
  const world = scene({ ...onAks({}, { labels: { [key]: "MC_other" } }), objects: [web(1)] });
  await world.runUntilQuiet();
  const pool = world.cluster.get("NodePool", "general");
  const { nodeResourceGroup } = world.azure.aks[0];
  expect([statusOf(pool, "Ready"), world.azure.machines()]).toEqual(["False", []]);
  expect(saidOf(world, "NodePool")).toContain(nodeResourceGroup);

  world.cluster.patch(pool, { spec: { template: { metadata: { labels: { [key]: nodeResourceGroup } } } } });
  await world.runUntilQuiet();

  expect(world.cluster.running()).toBe(1);
});

test("a pod that selects a zone by number runs on an AKS machine there", async () => {
  const objects = [web(1, { nodeSelector: { [LABEL.zoneNumber]: "2" } })];
  const world = scene({ ...onAks(), settings: { aksNodes: "machines" }, objects });

  await world.runUntilQuiet();

  expect(world.cluster.running("web")).toBe(1);
  expect(world.azure.machinesEverMade()).toMatchObject([{ zone: "2" }]);
});
