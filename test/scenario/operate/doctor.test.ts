import { APP_ROLE } from "../../../sandbox/app-role.ts";
import { DEFAULT_SCOPES } from "../../../sandbox/azure/layout.ts";
import {
  aksClass,
  azureClass,
  classIn,
  manifest,
  nodeClaim,
  onDemandPool,
  pendingPod,
} from "../../../sandbox/simulate/builders.ts";
import { HOUR, MINUTE } from "../../../sandbox/simulate/clock.ts";
import { noteCall } from "../../../shared/reconcile/store/last-heard.ts";
import { saidOf, scene } from "../support.ts";
import { explain, get, handlerFor } from "./support.ts";

function sendEvents(world, functionIDs = ["/sites/joinery/functions/vmEvents"]) {
  for (const { subscriptionID } of world.azure.scopes) {
    const topicType = "Microsoft.Resources.Subscriptions";
    world.azure.control({ kind: "systemTopic", subscriptionID, name: "joinery-resources", topicType, functionIDs });
  }
}

/** A cluster with one node, and nothing wrong. */
async function healthy(options = {}) {
  const world = scene({ objects: [pendingPod("api")], ...options });
  sendEvents(world);
  await world.runFor(3 * MINUTE);
  await noteCall({ blobs: world.blobs.asOperator(), cache: new Map(), nowMs: () => world.nowMs }, "main", "relay");
  return world;
}

/** A line for each check that did not pass. */
async function faultsIn(world, probes) {
  const { body, writes } = await get(world, "/doctor", handlerFor(world, probes));
  const faults = body.checks.filter(({ result }) => result === "failed" || result === "warning");
  expect(writes).toEqual([]);
  expect(faults.filter(({ cure }) => !cure)).toEqual([]);
  expect(body.healthy).toBe(!faults.some(({ result }) => result === "failed"));
  return faults.map(({ result, check, message, cure }) => `${result} ${check}: ${message} ${cure}`);
}

const lease = (world, name) =>
  manifest(
    "Lease",
    name,
    { spec: { holderIdentity: "rival-0", renewTime: new Date(world.nowMs).toISOString() } },
    { namespace: "kube-system" },
  );
const without = (pattern) => ({ kind: "role", actions: APP_ROLE.filter((action) => !pattern.test(action)) });

test("a sound set-up passes every check", async () => {
  const world = await healthy();
  const { checks } = (await get(world, "/doctor")).body;
  expect(checks.filter(({ result }) => result !== "ok")).toEqual([]);
  expect([...new Set(checks.map(({ check }) => check))].join(" ")).toBe(
    "settings registry access passes crds permissions pools subnets quota relay event-grid rivals",
  );
  expect(checks.find(({ check }) => check === "event-grid").message).toMatch("A VM event came");
});

const FAULTS = {
  "an Azure role that cannot delete": [
    (world) => world.azure.control(without(/virtualMachines\/delete/)),
    /^failed permissions: .*virtualMachines\/delete.*--node-groups/,
  ],
  "a subnet that may not be joined": [
    (world) => world.azure.control(without(/subnets\/join/)),
    /^failed permissions: .*subnets\/join.*--shared-groups/,
  ],
  "spent quota": [
    (world) => world.azure.control({ kind: "quota", bucket: "cores", limit: 2 }),
    /^failed quota: .*2 of 2 vCPUs/,
  ],
  "a pool with no class": [
    (world) => world.cluster.add(onDemandPool({ name: "x", nodeClass: "y" })),
    /^failed pools: Pool x .*y does not exist/,
  ],
  "no Event Grid subscription": [(world) => sendEvents(world, []), /^failed event-grid: .*sends no VM events.*onboard/],
  "Karpenter's lease": [
    (world) => world.cluster.add(lease(world, "karpenter-leader-election")),
    /^failed rivals: Karpenter.*joinery adopt/,
  ],
  "the cluster autoscaler's lease": [
    (world) => world.cluster.add(lease(world, "cluster-autoscaler")),
    /^failed rivals: The cluster autoscaler/,
  ],
  "gpu-provisioner's pod": [
    (world) =>
      world.cluster.add(pendingPod("gpu", { cpu: "10m", labels: { "app.kubernetes.io/name": "gpu-provisioner" } })),
    /^failed rivals: KAITO's gpu-provisioner.*default\/gpu/,
  ],
  "a silent relay": [
    (world) => world.runFor(25 * MINUTE),
    /^failed relay: .*last heard 25m ago.*kubectl logs -n joinery/,
  ],
};

test.each(Object.keys(FAULTS))("it finds %s, and nothing else", async (name) => {
  const [cause, said] = FAULTS[name];
  const world = await healthy();
  await cause(world);
  const faults = await faultsIn(world);
  expect(faults).not.toEqual([]);
  for (const fault of faults) expect(fault).toMatch(said);
});

test("it does not take an outage of Azure for a missing role", async () => {
  const world = await healthy();
  world.azure.control({ kind: "outage", forMs: 10 * MINUTE });
  const faults = await faultsIn(world);
  expect(faults.length).toBeGreaterThan(3);
  for (const fault of faults) expect(fault).toMatch("If Azure is busy or down, try again later");
});

test("the cluster autoscaler is a fault only for the agent pools whose pods Joinery would buy for too", async () => {
  const world = await healthy({ nodePools: [onDemandPool({ taints: [{ key: "gpu", effect: "PreferNoSchedule" }] })] });
  const add = (name, fields) => world.azure.control({ kind: "userPool", name, count: 0, maxCount: 3, ...fields });
  world.cluster.add(lease(world, "cluster-autoscaler"));
  add("critical", { taints: ["CriticalAddonsOnly=true:NoSchedule"] });
  add("manual", { maxCount: undefined });
  expect(await faultsIn(world)).toEqual([]);
  const windows = { state: "found", value: [{ name: "win", isWindows: true, taints: [] }] };
  expect(await faultsIn(world, { autoscaledPools: async () => windows })).toEqual([]);

  add("apps");
  add("gpu", { taints: ["gpu=true:NoSchedule"] });
  add("spot", { spot: true });
  expect(await faultsIn(world)).toEqual([expect.stringMatching(/^failed rivals: .*agent pools apps, gpu, spot\./)]);
});

test("it names what Kubernetes does not allow, and a subnet with no addresses left", async () => {
  const probes = {
    kubeAllows: async (_, { subresource }) => subresource !== "eviction",
    subnetRoom: async () => ({ state: "found", value: { free: 0, size: 27 } }),
    hasTelemetry: false,
  };
  expect(await faultsIn(await healthy(), probes)).toEqual([
    expect.stringMatching("^warning settings: .*APPLICATIONINSIGHTS_CONNECTION_STRING"),
    expect.stringMatching("^failed permissions: In Kubernetes, the app may not create pods/eviction\\."),
    expect.stringMatching("^failed subnets: .*0 of 27"),
  ]);
});

test("it names the right to patch pods, which an old chart lacks, and the cure", async () => {
  const probes = { kubeAllows: async (_, { verb, resource }) => verb !== "patch" || resource !== "pods" };
  expect(await faultsIn(await healthy(), probes)).toEqual([
    expect.stringMatching("^failed permissions: .* may not patch pods\\. Install or upgrade the chart"),
  ]);
});

test("a chart that lets it watch only pods is slower, and no failure", async () => {
  const probes = { kubeAllows: async (_, { verb, resource }) => verb !== "watch" || resource === "pods" };
  expect(await faultsIn(await healthy(), probes)).toEqual([
    expect.stringMatching("^warning permissions: .* may not watch nodes, watch nodeclaims\\. That only makes a large"),
  ]);
});

test("it tells apart subnets of one name", async () => {
  const world = await healthy();
  const { subscriptionID, resourceGroup, location, vnetSubnetID } = world.azure.scopes[1];
  world.cluster.add(azureClass("other", { subscriptionID, resourceGroup, location, vnetSubnetID }));
  const { checks } = (await get(world, "/doctor")).body;
  expect(checks.filter(({ check }) => check === "subnets").map(({ message }) => message)).toEqual(
    world.azure.scopes.slice(0, 2).map((scope) => expect.stringContaining(` in ${scope.subscriptionID}/`)),
  );
});

test("it finds a subnet that does not exist", async () => {
  const world = await healthy();
  world.cluster.add(azureClass("other", { vnetSubnetID: `${world.azure.scopes[0].vnetSubnetID}-gone` }));
  expect(await faultsIn(world)).toEqual([expect.stringMatching("^failed subnets: .*-gone does not exist")]);
});

test("it finds launches that Event Grid never told of", async () => {
  const world = scene({ objects: [pendingPod("api")] });
  sendEvents(world);
  world.host.switches.eventGrid = false;
  await world.runFor(10 * MINUTE);
  expect(await faultsIn(world)).toContainEqual(
    expect.stringMatching("^failed event-grid: No VM event has come since a launch"),
  );
});

test("it finds a missing CRD", async () => {
  const world = await healthy();
  world.host.failFor(HOUR, "kube.list.NodeOverlay", { status: 404 });
  expect(await faultsIn(world)).toContainEqual(
    expect.stringMatching("^failed crds: Not served: NodeOverlay\\. Install or upgrade the chart"),
  );
});

test("a cluster out of reach, or rebuilt, is one failure, and Azure is checked all the same", async () => {
  const world = await healthy();
  world.host.failFor(MINUTE / 2, ({ name }) => name.startsWith("kube."));
  world.azure.control({ kind: "quota", bucket: "cores", limit: 2 });
  expect(await faultsIn(world)).toEqual([
    expect.stringMatching("^failed access: .*a route to the API server"),
    expect.stringMatching("^failed quota"),
  ]);

  await world.runFor(MINUTE);
  world.cluster.rebuild();
  expect((await faultsIn(world))[0]).toMatch(/^failed access: .*not the one that was registered/);
});

test("a cluster that takes only agent pools needs no rights over VMs, but does over them", async () => {
  const world = await healthy({ nodeClasses: [aksClass()], nodePools: [onDemandPool({ classKind: "AKSNodeClass" })] });
  world.azure.control(without(/virtualMachines\/write|agentPools\/write/));
  expect(await faultsIn(world)).toEqual([
    expect.stringMatching("^failed permissions: .*agentPools/write.*--aks-clusters"),
  ]);
});

test("a cluster that takes AKS machines needs their feature, and the right to delete them", async () => {
  const nodePools = [onDemandPool({ classKind: "AKSNodeClass" })];
  const world = await healthy({ nodeClasses: [aksClass()], nodePools, settings: { aksNodes: "machines" } });
  expect(await faultsIn(world)).toEqual([]);
  world.azure.control(without(/deleteMachines/));
  world.azure.control({ kind: "aksMachines", registered: false });
  expect(await faultsIn(world)).toEqual([
    expect.stringMatching("^failed permissions: .*deleteMachines/action.*--aks-clusters"),
    expect.stringMatching("^failed permissions: .*az feature register"),
  ]);
});

test("a rival's lapsed lease is no fault, and its claims are a warning", async () => {
  const world = await healthy();
  world.cluster.add(lease(world, "karpenter-leader-election"));
  world.host.switches.relay = false;
  world.cluster.add(nodeClaim({ name: "theirs" }));
  world.cluster.api.amend(world.cluster.get("NodeClaim", "theirs"), { status: { providerID: "azure:///theirs" } });
  await world.runFor(3 * MINUTE);
  expect(await faultsIn(world)).toEqual([expect.stringMatching("^warning rivals: Another controller launched theirs")]);
});

test("an observed cluster needs neither write permissions, nor events, nor to be alone", async () => {
  const world = await healthy({ nodePools: [], settings: { mode: "observe" } });
  world.azure.control(without(/write|delete/));
  sendEvents(world, []);
  world.cluster.add(lease(world, "karpenter-leader-election"));
  expect(await faultsIn(world, { kubeAllows: async (_, { verb }) => ["get", "list", "watch"].includes(verb) })).toEqual(
    [],
  );
});

test("a class outside the registry gets one command as its cure, and its pods a short reason", async () => {
  const [home, away] = DEFAULT_SCOPES;
  const odd = `${away.identityID}$(reboot)`;
  const world = scene({
    nodeClasses: [classIn("default", away, { managedIdentities: [away.identityID, odd] })],
    nodePools: [onDemandPool(), onDemandPool({ name: "second" })],
    settings: { scopes: [{ subscriptionID: home.subscriptionID, resourceGroup: home.resourceGroup }], allowedIDs: [] },
    objects: [pendingPod("api")],
  });
  await world.runFor(3 * MINUTE);

  const allows = [away.vnetSubnetID, away.imageID, away.identityID, `'${odd}'`].map((id) => `--allow ${id}`);
  const command = `joinery cluster update main --scope ${away.subscriptionID}/${away.resourceGroup} ${allows.join(" ")}`;
  expect((await faultsIn(world)).find((fault) => fault.includes("Pool general"))).toContain(command);
  expect(saidOf(world, "AzureNodeClass")).toContain(command);

  const [{ message }] = world.cluster.events("FailedScheduling").filter(({ message }) => message.includes("registry"));
  expect(message.match(/cluster update --scope and --allow/g)).toHaveLength(1);
  expect(message.length).toBeLessThan(450);
  expect((await explain(world, "pod", "api")).text).not.toContain(away.subscriptionID);
});
