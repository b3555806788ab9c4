// Faults that the simulation and its making brought to light, each as a short story.
import {
  aksClass,
  daemonSet,
  deployment,
  disruptionBudget,
  nodeClaim,
  onDemandPool,
  provisioningRequest,
  rollingDeployment,
  spotPool,
} from "../../sandbox/simulate/builders.ts";
import { HOUR, MINUTE, SECOND } from "../../sandbox/simulate/clock.ts";
import { READY_SECONDS } from "../../sandbox/simulate/kube/kubelets.ts";
import { isTrue } from "../../shared/api/core/conditions.ts";
import { ANNOTATION, FINALIZER, LABEL } from "../../shared/api/names.ts";
import { TAG } from "../../shared/model/machines/machines.ts";
import { refOf } from "../../shared/api/kinds.ts";
import { readLedger } from "../../shared/reconcile/store/ledger.ts";
import { createsIn, deletedBy, expectInStep, scene, serving, web } from "../scenario/support.ts";
import { tolerations } from "./workloads.ts";

test("a claim whose machine is lost half-way through registration gets no second one", async () => {
  const world = scene();
  world.cluster.add(web(1));
  world.host.crashOnce({ after: "kube.patch.Node" });
  await world.runUntil(() => world.host.crashCount() === 1);
  const [claim] = world.cluster.claims();
  world.azure.control({ kind: "deleteMachine", machine: world.azure.machines()[0].id });
  await world.runUntilQuiet();

  expect(createsIn(world).filter(({ target }) => target.includes(claim.metadata.name))).toHaveLength(1);
  expect(world.cluster.running("web")).toBe(1);
  expectInStep(world, 1);
});

test("a drained node that a restore puts back to work is drained again before its machine goes", async () => {
  const world = await serving(1);
  const [{ metadata }] = world.cluster.nodes();
  const backup = world.cluster.backup();
  world.host.failFor(2 * MINUTE, "azure.deleteVm", { status: 503 });
  world.cluster.delete(...world.cluster.claims());
  await world.runFor(110 * SECOND);
  world.host.switches.relay = false;
  world.cluster.restore(backup);
  const podsAtDelete = [];
  world.calls.observe(({ name, target }) => {
    if (name === "azure.deleteVm" && target.endsWith(metadata.name))
      podsAtDelete.push(world.cluster.api.podsOn(metadata.name).length);
  });
  await world.runUntilQuiet();

  expect(podsAtDelete).toEqual([0]);
  expectInStep(world, 1);
});

test("a claim that a restore brings back does not launch a machine whose name is condemned", async () => {
  const world = scene();
  world.cluster.add(nodeClaim());
  const backup = world.cluster.backup();
  await world.runUntil(() => world.cluster.nodes().length === 1);
  world.cluster.delete(...world.cluster.claims());
  await world.runUntil(() => world.cluster.claims().length === 0);
  world.cluster.restore(backup);
  await world.runUntilQuiet();

  expect(createsIn(world).map(({ target }) => target.at(-1))).toEqual(["1", "2"]);
  expectInStep(world, 1);
});

test("an order to delete a machine outside the scopes is forgotten with its claim", async () => {
  const world = await serving(1);
  const attempt = JSON.parse(world.cluster.claims()[0].metadata.annotations[ANNOTATION.attempt]);
  const machineId = attempt.machineId.replace("joinery-nodes", "elsewhere");
  const annotations = { [ANNOTATION.attempt]: JSON.stringify({ ...attempt, claim: "copy", machineId }) };
  const copy = nodeClaim({ name: "copy", annotations });
  world.cluster.add({ ...copy, metadata: { ...copy.metadata, finalizers: [FINALIZER.termination] } });
  world.cluster.delete(copy);
  const orders = async () => Object.keys((await readLedger(world.blobs.asOperator(), "main")).ledger.removals);
  await world.runFor(MINUTE);
  expect(await orders()).toHaveLength(1);

  world.cluster.forceDelete(world.cluster.get("NodeClaim", "copy"));
  await world.runFor(5 * MINUTE);
  expect(await orders()).toEqual([]);
});

test("a Node that its kubelet makes anew for a registered claim is opened to pods again", async () => {
  const world = await serving(1);
  const backup = world.cluster.backup();
  world.cluster.restore({ ...backup, objects: backup.objects.filter(({ kind }) => kind !== "Node") });
  await world.runUntilQuiet();

  const node = world.cluster.get("Node", world.azure.machines()[0].name);
  expect(node.spec.taints ?? []).toEqual([]);
  expect(node.metadata.finalizers).toEqual([FINALIZER.termination]);
  expect(world.cluster.running("web")).toBe(1);
});

test("the Node of an agent pool that has lost its claim in a restore goes when the pool does", async () => {
  const world = await serving(1, {
    nodeClasses: [aksClass()],
    nodePools: [onDemandPool({ classKind: "AKSNodeClass" })],
  });
  const objects = world.cluster.backup().objects.filter(({ kind }) => !["Node", "NodeClaim", "Pod"].includes(kind));
  world.host.switches.eventGrid = false;
  world.cluster.restore({ objects, deployments: [] });
  world.azure.control({ kind: "deleteMachine", machine: world.azure.machines()[0].id });
  expect(world.cluster.nodes()).toHaveLength(1);
  await world.runUntilQuiet();

  expectInStep(world, 0);
});

test("a node whose drain a restore calls off goes back into its load balancers", async () => {
  const world = await serving(1);
  const backup = world.cluster.backup();
  world.cluster.delete(...world.cluster.claims());
  world.host.stallOnce({ before: "kube.patch.Node" }, SECOND);
  await world.runFor(SECOND / 2);
  world.cluster.restore(backup);
  await world.runUntilQuiet();

  const { metadata } = world.cluster.get("Node", world.azure.machines()[0].name);
  expect(world.story()).toContain(`"${LABEL.excludeFromLoadBalancers}":"karpenter"`);
  expect(metadata.labels).not.toHaveProperty([LABEL.excludeFromLoadBalancers]);
});

test("a stalled pass is fenced though the ledger is lost both before it and after the next", async () => {
  const world = await serving(1);
  world.blobs.lose(/ledger/);
  world.host.stallOnce({ after: "kube.list.NodeClaim" }, 100 * SECOND);
  world.cluster.scale("web", 2);
  await world.runFor(95 * SECOND);
  expect(createsIn(world)).toHaveLength(2);
  world.blobs.lose(/ledger/);
  await world.runUntilQuiet();

  expect(world.cluster.claimsEverMade()).toHaveLength(2);
});

test("three working machines that Azure reports as failed wait for the operator when a restore loses their claims", async () => {
  const world = scene();
  world.host.switches.eventGrid = false;
  world.azure.control({ kind: "failCreate", stillBoots: true, count: 3 });
  world.cluster.add(web(3));
  await world.runUntil(() => world.cluster.running("web") === 3);
  await world.runFor(MINUTE);
  expect(createsIn(world)).toHaveLength(3);
  const backup = world.cluster.backup();
  world.cluster.restore({ ...backup, objects: backup.objects.filter(({ kind }) => kind !== "NodeClaim") });
  await world.runFor(20 * MINUTE);

  expect(deletedBy(world)).toEqual([]);
  expect(world.cluster.events("CollectionHeld")).not.toEqual([]);
});

test("a machine whose size is no longer listed when the ledger is lost does not hold its claim for good", async () => {
  const world = scene();
  world.cluster.add(web(1));
  world.host.crashOnce({ after: "azure.createVm" });
  await world.runUntil(() => world.host.crashCount() === 1);
  const [first] = world.azure.machines();
  world.azure.control({ kind: "partialSkus", omit: [first.size.name] });
  world.blobs.lose(/ledger|catalog/);
  await world.runFor(25 * MINUTE);

  expect(deletedBy(world).map(({ name }) => name)).toEqual([first.name]);
  expect(world.cluster.running("web")).toBe(1);
  expectInStep(world, 1);
});

test("a machine that a stalled pass makes again, after it was adopted and lost, is collected", async () => {
  const world = scene();
  world.cluster.add(nodeClaim());
  const backup = world.cluster.backup();
  await world.runUntil(() => world.azure.machines().length === 1);
  const [{ id, name }] = world.azure.machines();
  world.blobs.lose(/ledger/);
  world.cluster.restore(backup);
  world.host.stallOnce({ before: "azure.createVm" }, 4 * MINUTE);
  await world.runFor(3 * MINUTE);
  world.azure.control({ kind: "deleteMachine", machine: id });
  await world.runFor(6 * MINUTE);

  expect(world.azure.machinesEverMade().filter((machine) => machine.name === name)).toHaveLength(2);
  expect(world.azure.machines().map((machine) => machine.name)).not.toContain(name);
});

test("a claim that a restore takes back to before its launch does not stop its pool's drift for good", async () => {
  const world = scene({ nodePools: [onDemandPool({ disruption: {} })] });
  world.cluster.add(web(1));
  let unlaunched;
  world.cluster.api.watch("NodeClaim", () => (unlaunched ??= world.cluster.backup()));
  await world.runFor(10 * SECOND);
  const launched = world.cluster.backup();
  await world.runFor(10 * MINUTE);
  // The first restore rebuilds the launch's record, which then has no labels to give.
  world.cluster.restore(launched, { nodesReturn: false });
  await world.runFor(5 * SECOND);
  world.cluster.restore(unlaunched);
  await world.runUntilQuiet();

  expect(world.cluster.claims().map(({ metadata }) => metadata.labels[LABEL.arch])).toEqual(["amd64"]);
  expect(world.cluster.running("web")).toBe(1);
  expectInStep(world, 1);
});

/** A second machine for the one claim, which a listing will soon show. */
async function withStray() {
  const world = await serving(1);
  const [{ id }] = world.azure.machines();
  world.azure.control({ kind: "leakVm", name: "stray", like: id, tags: { [TAG.attempt]: "2" }, ageMs: HOUR });
  return { world, stray: world.azure.machines().find((machine) => machine.id !== id) };
}

test("a stray stays if a restore makes it its claim's machine while a pass is looking at it", async () => {
  const { world, stray } = await withStray();
  const [claim] = world.cluster.claims();
  const attempt = { ...JSON.parse(claim.metadata.annotations[ANNOTATION.attempt]), number: 2, machineId: stray.id };
  let restoredIn;
  world.calls.intercept(({ name, target, invocation }) => {
    if (name !== "azure.getVm" || !target.endsWith("/stray") || restoredIn) return;
    restoredIn = invocation;
    const annotations = { [ANNOTATION.attempt]: JSON.stringify(attempt) };
    world.cluster.patch(claim, { metadata: { annotations } });
    world.cluster.api.patch(refOf(claim), { status: { providerID: stray.providerID } }, "status");
  });

  await world.runUntil(() => restoredIn?.endedAtMs !== undefined);

  const { ledger } = await readLedger(world.blobs.asOperator(), "main");
  expect(ledger.removals[stray.id.toLowerCase()]).toBeUndefined();
});

test("a stray stays for as long as its claim cannot be read", async () => {
  const { world, stray } = await withStray();
  world.host.failFor(30 * MINUTE, "kube.get.NodeClaim", { status: 503 });

  await world.runFor(29 * MINUTE);
  expect(stray.state).toBe("running");

  await world.runFor(30 * MINUTE);
  expect(stray.state).toBe("deleted");
});

test("an agent pool whose pods landed before its cordon, and left a daemon no room, is replaced once", async () => {
  const nodePools = [
    onDemandPool({ classKind: "AKSNodeClass", sizes: ["Standard_D2as_v5"], disruption: { consolidateAfter: "Never" } }),
  ];
  const objects = [daemonSet("logs", { cpu: "300m" }), deployment("web", 2, { cpu: "900m" })];
  const world = scene({ nodeClasses: [aksClass()], nodePools, objects });
  await world.runUntil(() => world.azure.machines().length === 2);
  world.host.failFor(2 * MINUTE, "kube");
  await world.runFor(2 * MINUTE);
  const waiting = () => world.cluster.list("Pod").filter(({ spec }) => !spec.nodeName);
  expect(waiting()).toHaveLength(1);
  await world.runFor(HOUR);

  expect(waiting()).toEqual([]);
  expect(world.azure.machinesEverMade().length).toBeLessThanOrEqual(4);
});

test("a spot agent pool that AKS's failed upgrade has left cordoned drifts", async () => {
  const nodePools = [spotPool({ classKind: "AKSNodeClass", disruption: { consolidateAfter: "Never" } })];
  const objects = [deployment("web", 1, { tolerations }), disruptionBudget("web", { maxUnavailable: 0 })];
  const world = scene({ nodeClasses: [aksClass()], nodePools, objects });
  await world.runFor(10 * MINUTE);
  world.azure.control({ kind: "aksUpgradePools" });
  await world.runFor(45 * MINUTE);
  expect(world.cluster.nodes()[0].spec.unschedulable).toBe(true);
  world.cluster.delete(...world.cluster.list("PodDisruptionBudget"));
  await world.runFor(20 * MINUTE);

  expect(world.cluster.nodes().map(({ spec }) => !spec.unschedulable)).toEqual([true]);
  expect(world.cluster.running("web")).toBe(1);
});

test("a request is not promised the room on a Node that has lost its claim", async () => {
  const world = await serving(1);
  const [{ metadata }] = world.cluster.nodes();
  world.cluster.forceDelete(...world.cluster.claims());
  world.cluster.add(...provisioningRequest("tune", 1, { cpu: "100m", memory: "1Mi" }));
  await world.runUntil(() => isTrue(world.cluster.list("ProvisioningRequest")[0], "Provisioned"));

  expect(world.cluster.claims().map(({ status }) => status.nodeName !== metadata.name)).toEqual([true]);
});

test("a request is not promised the room on an agent pool whose claim went before it registered", async () => {
  const world = scene({ nodeClasses: [aksClass()], nodePools: [onDemandPool({ classKind: "AKSNodeClass" })] });
  world.cluster.add(web(1));
  world.host.failFor(3 * MINUTE, "kube.patch.Node", { status: 500 });
  await world.runFor(2 * MINUTE);
  const [{ metadata }] = world.cluster.nodes();
  world.cluster.forceDelete(...world.cluster.claims());
  world.cluster.add(...provisioningRequest("tune", 1, { cpu: "100m", memory: "1Mi" }));
  await world.runUntil(() => isTrue(world.cluster.list("ProvisioningRequest")[0], "Provisioned"));

  expect(world.cluster.claims().map(({ status }) => status.nodeName && status.nodeName !== metadata.name)).toEqual([
    true,
  ]);
});

test("an empty node that waits only for a daemon to go still uses up the budget", async () => {
  const disruption = { consolidateAfter: "0s", budgets: [{ nodes: "1" }] };
  const world = await serving(2, { nodePools: [onDemandPool({ disruption })], objects: [daemonSet("logs")] });
  world.host.failFor(10 * MINUTE, ({ name, target }) => name === "kube.evict.Pod" && target.startsWith("logs"));
  world.cluster.scale("web", 0);
  await world.runFor(5 * MINUTE);

  expect(world.cluster.claims().filter(({ metadata }) => metadata.deletionTimestamp)).toHaveLength(1);
  await world.runUntil(() => world.cluster.claims().length === 0);
});

test("a surge that was undone does not start again because the pod index still shows it", async () => {
  const world = scene({ objects: [rollingDeployment("web", 1, { annotations: { [READY_SECONDS]: "60" } })] });
  const { cluster } = world;
  const releases = () =>
    world.calls.made("kube.patch.Pod").filter(({ sent }) => sent.metadata?.labels?.[LABEL.releasedFrom]);
  await world.runUntilQuiet();
  cluster.patch(cluster.list("NodePool")[0], { spec: { template: { metadata: { labels: { edition: "2" } } } } });
  await world.runUntil(() => releases().length === 1);
  await world.runFor(20 * SECOND);

  cluster.api.podLagMs = 3 * MINUTE;
  cluster.delete(cluster.claims().find((claim) => !isTrue(claim, "Drifted")));
  await world.runUntil(() => cluster.events("SurgeCalledOff").length > 0, MINUTE);
  await world.runFor(70 * SECOND);

  expect(releases()).toHaveLength(1);
});

test("a node that a restore puts back to work is not drained again if its machine is someone else's", async () => {
  const world = await serving(1);
  const [vm] = world.azure.machines();
  const backup = world.cluster.backup();
  vm.tags[TAG.cluster] = "another";
  world.cluster.delete(...world.cluster.claims());
  await world.runUntil(() => world.cluster.events("FailedTerminating").length > 0);
  world.forgetHistory();

  world.cluster.restore(backup);
  await world.runFor(3 * MINUTE);

  expect(world.calls.made("kube.evict.Pod")).toEqual([]);
  expect(vm.state).toBe("running");
});
