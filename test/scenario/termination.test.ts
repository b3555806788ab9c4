import {
  boundVolume,
  daemonSet,
  deployment,
  disruptionBudget,
  onDemandPool,
  pendingPod,
} from "../../sandbox/simulate/builders.ts";
import { HOUR, MINUTE, SECOND } from "../../sandbox/simulate/clock.ts";
import { STOP_SECONDS } from "../../sandbox/simulate/kube/kubelets.ts";
import { conditionOf } from "../../shared/api/core/conditions.ts";
import { ANNOTATION, LABEL, TAINT } from "../../shared/api/names.ts";
import { expectInStep, saidOf, scene, serving, statusOf } from "./support.ts";

const PROTECTED = { annotations: { [ANNOTATION.doNotDisrupt]: "true" } };

/** These objects running on one node, whose claim has just been deleted. */
async function draining(objects, pool = {}) {
  const world = scene({ nodePools: [onDemandPool({ sizes: ["Standard_D8as_v5"], ...pool })], objects });
  await world.runUntilQuiet();
  expectInStep(world, 1);
  const [[claim], [node], [vm]] = [world.cluster.claims(), world.cluster.nodes(), world.azure.machines()];
  const goneAtMs = {};
  world.cluster.api.watch("Pod", (after, pod) => {
    if (!after && pod.spec.nodeName === node.metadata.name) goneAtMs[pod.metadata.labels.app] ??= world.nowMs;
  });
  world.cluster.delete(claim);
  const now = (object) => world.cluster.api.current(object);
  return { world, vm, goneAtMs, startMs: world.nowMs, claim: () => now(claim), node: () => now(node) };
}

const calledAtMs = (world, name: string, app = "") =>
  world.calls.made(name).find(({ target }) => target.startsWith(app))?.atMs;

describe("deleting", () => {
  test.each(["Node", "NodeClaim"])("a %s drains it, deletes the VM, and only then drops finalizers", async (kind) => {
    const world = await serving(1);
    const [[node], [claim], [vm]] = [world.cluster.nodes(), world.cluster.claims(), world.azure.machines()];
    const steps = [];
    world.calls.observe(({ name }) => {
      if (name === "azure.deleteVm") steps.push(`VM, with ${world.cluster.api.podsOn(vm.name).length} pods`);
      if (name !== "kube.evict.Pod") return;
      const { spec, metadata } = world.cluster.api.current(node);
      expect(spec.taints).toContainEqual(expect.objectContaining(TAINT.disrupted));
      expect(metadata.labels[LABEL.excludeFromLoadBalancers]).toBe("karpenter");
      steps.push("eviction");
    });
    for (const each of ["Node", "NodeClaim"]) {
      world.cluster.api.watch(each, (after) => after || steps.push(`${each}, VM ${vm.state}`));
    }

    world.cluster.delete(kind === "Node" ? node : claim);
    await world.runUntilQuiet();

    expect(steps).toEqual(["eviction", "VM, with 0 pods", "Node, VM deleted", "NodeClaim, VM deleted"]);
    expect(world.cluster.running()).toBe(1);
    expectInStep(world, 1);
  });

  test("a pool removes all its nodes", async () => {
    const world = await serving(4);

    world.cluster.delete(world.cluster.get("NodePool", "general"));
    await world.runUntil(() => world.cluster.claims().length === 0, 2 * MINUTE);

    expect(world.calls.made("kube.evict.Pod")).toHaveLength(4);
    expectInStep(world, 0);
  });

  test("a class waits for its claims", async () => {
    const world = await serving(1);

    world.cluster.delete(world.cluster.get("AzureNodeClass", "default"));
    await world.runFor(30 * MINUTE);
    expect(world.cluster.running()).toBe(1);
    expect(saidOf(world, "AzureNodeClass")).toMatch("WaitingOnNodeClaimTermination");
    expect(saidOf(world, "NodePool")).toMatch("NodeClassTerminating");
    world.cluster.delete(...world.cluster.claims());
    await world.runUntilQuiet();

    expect(world.cluster.list("AzureNodeClass")).toEqual([]);
    expectInStep(world, 0);
  });

  test("a claim whose Node, VM and disk have all gone finishes", async () => {
    const world = await serving(1);
    world.host.failFor(3 * MINUTE, "kube");
    world.cluster.scale("web", 0);
    world.cluster.delete(...world.cluster.claims());
    world.cluster.forceDelete(world.cluster.nodes()[0]);
    world.azure.control({ kind: "deleteMachine", machine: world.azure.machines()[0].id });
    await world.runFor(2 * MINUTE);
    expect([world.azure.resources().length, world.cluster.claims().length]).toEqual([0, 1]);

    await world.runFor(4 * MINUTE);

    expectInStep(world, 0);
  });

  test.each([
    { after: "kube.patch.Node" },
    { after: "kube.evict.Pod" },
    { before: "azure.deleteVm" },
    { after: "azure.deleteVm" },
  ])("goes on after a crash %j", async (moment) => {
    const world = await serving(1);
    world.host.crashOnce(moment);

    world.cluster.delete(world.cluster.get("NodePool", "general"));
    await world.runUntil(() => world.cluster.claims().length === 0, 5 * MINUTE);

    expect(world.host.crashCount()).toBe(1);
    expectInStep(world, 0);
  });

  test("a VM is asked for again when Azure fails the first time", async () => {
    const world = await serving(1);
    world.host.failOnce({ before: "azure.deleteVm" }, { status: 500 });

    world.cluster.delete(world.cluster.get("NodePool", "general"));
    await world.runUntil(() => world.cluster.claims().length === 0, 5 * MINUTE);

    expect(world.calls.log.filter(({ name }) => name === "azure.deleteVm")).toHaveLength(2);
    expectInStep(world, 0);
  });
});

describe("a drain", () => {
  test("takes ordinary pods, daemons, critical pods and critical daemons, each after the last has gone", async () => {
    const slow = { annotations: { [STOP_SECONDS]: "20" } };
    const { world, goneAtMs } = await draining([
      daemonSet("cni", { ...slow, priorityClassName: "system-node-critical" }),
      pendingPod("dns", { ...slow, priorityClassName: "system-cluster-critical" }),
      daemonSet("logs", slow),
      pendingPod("api", { ...slow, priority: 1_000_000 }),
    ]);

    await world.runUntilQuiet();

    const order = ["api", "logs", "dns", "cni"];
    const asked = [
      ...order.map((app) => calledAtMs(world, "kube.evict.Pod", app)),
      calledAtMs(world, "azure.deleteVm"),
    ];
    order.forEach((app, index) => {
      expect(goneAtMs[app] - asked[index]).toBe(20 * SECOND);
      expect(asked[index + 1]).toBeGreaterThanOrEqual(goneAtMs[app]);
    });
    expectInStep(world, 0);
  });

  test("passes over pods that tolerate the taint", async () => {
    const { world, vm } = await draining([
      pendingPod("api"),
      daemonSet("agent", { tolerations: [{ operator: "Exists" }] }),
    ]);

    await world.runUntil(() => vm.state === "deleted", MINUTE);

    expect(world.calls.made("kube.evict.Pod").map(({ target }) => target)).toEqual(["api"]);
  });

  test("keeps to a disruption budget, moving pods one at a time", async () => {
    const { world, vm } = await draining([deployment("api", 4), disruptionBudget("api", { maxUnavailable: 1 })]);
    let fewest = 4;
    world.cluster.api.watch("Pod", () => (fewest = Math.min(fewest, world.cluster.running())));

    await world.runUntil(() => vm.state === "deleted", 5 * MINUTE);
    await world.runUntilQuiet();

    expect(fewest).toBe(3);
    expect(world.cluster.running()).toBe(4);
    expect(world.calls.made("kube.delete.Pod")).toEqual([]);
  });

  test("that a budget blocks says so, and gets one replacement at most", async () => {
    const budget = disruptionBudget("api", { minAvailable: 2 });
    const { world, vm, claim } = await draining([deployment("api", 2), budget]);

    await world.runFor(2 * HOUR);
    expect([vm.state, world.cluster.running()]).toEqual(["running", 2]);
    expect(world.azure.vmsEverCreated().length).toBeLessThanOrEqual(2);
    expect(conditionOf(claim(), "Drained")).toMatchObject({ status: "Unknown", reason: "Draining" });
    expect(saidOf(world, "Node")).toMatch("FailedDraining");

    world.cluster.delete(budget);
    await world.runUntil(() => vm.state === "deleted", 2 * MINUTE);
  });

  test("waits for a do-not-disrupt pod to finish", async () => {
    const { world, vm } = await draining([pendingPod("job", PROTECTED), pendingPod("api")]);

    await world.runFor(3 * HOUR);
    expect(world.cluster.pods().map(({ metadata }) => metadata.name)).toEqual(["job"]);
    expect(vm.state).toBe("running");

    world.cluster.api.amend(world.cluster.pod("job"), { status: { phase: "Succeeded" } });
    await world.runUntil(() => vm.state === "deleted", 2 * MINUTE);
  });

  test("waits out a do-not-disrupt duration, counted from the pod's start", async () => {
    const { world } = await draining([pendingPod("job", { annotations: { [ANNOTATION.doNotDisrupt]: "40m" } })]);
    const startedAtMs = Date.parse(world.cluster.pod("job").status.startTime);

    await world.runUntil(() => calledAtMs(world, "kube.evict.Pod"));

    expect(Math.floor((world.nowMs - startedAtMs) / MINUTE)).toBe(40);
  });

  test("ends at terminationGracePeriod, and each held pod still gets its own grace period", async () => {
    const { world, startMs, goneAtMs, claim } = await draining(
      [
        pendingPod("job", {
          terminationGracePeriodSeconds: 300,
          annotations: { ...PROTECTED.annotations, [STOP_SECONDS]: "9999" },
        }),
        deployment("api", 1, { terminationGracePeriodSeconds: 60 }),
        disruptionBudget("api", { minAvailable: 1 }),
      ],
      { terminationGracePeriod: "20m" },
    );
    await world.runFor(MINUTE);
    const deadlineMs = Date.parse(claim().metadata.annotations[ANNOTATION.terminationTimestamp]);

    await world.runUntil(() => !claim());

    const earlyBy = (app: string) => (deadlineMs - calledAtMs(world, "kube.delete.Pod", app)) / SECOND;
    expect(Math.abs(deadlineMs - startMs - 20 * MINUTE)).toBeLessThan(SECOND);
    expect(earlyBy("job")).toBeCloseTo(298, -1);
    expect(earlyBy("api")).toBeCloseTo(58, -1);
    expect(goneAtMs.job).toBeLessThanOrEqual(deadlineMs + SECOND);
    expect(world.nowMs - deadlineMs).toBeLessThan(MINUTE);
  });

  test("does not wait for ever on a kubelet that has fallen silent", async () => {
    const { world, vm } = await draining([pendingPod("api")]);
    world.cluster.kubelets.cutOff(vm.name);

    const tookMs = await world.runUntil(() => vm.state === "deleted", 3 * MINUTE);

    expect(tookMs).toBeGreaterThan(90 * SECOND);
  });

  test("is followed by a wait for volumes to detach", async () => {
    const { objects, volumes } = boundVolume("data");
    const { world, vm, claim } = await draining([...objects, pendingPod("db", { volumes })]);
    world.cluster.timing.detachMs = 10 * MINUTE;

    await world.runFor(9 * MINUTE);
    expect([vm.state, statusOf(claim(), "Drained")]).toEqual(["running", "True"]);
    expect(conditionOf(claim(), "VolumesDetached")?.reason).toBe("AwaitingVolumeDetachment");

    await world.runUntil(() => !claim(), 3 * MINUTE);
  });

  test("stops waiting for a volume at terminationGracePeriod", async () => {
    const { objects, volumes } = boundVolume("data");
    const { world, claim } = await draining([...objects, pendingPod("db", { volumes })], {
      terminationGracePeriod: "5m",
    });
    world.cluster.timing.detachMs = HOUR;

    const tookMs = await world.runUntil(() => !claim(), 6 * MINUTE);

    expect(tookMs).toBeGreaterThan(5 * MINUTE);
    expect(conditionOf(world.cluster.claimsEverMade()[0], "VolumesDetached")).toMatchObject({
      status: "False",
      reason: "TerminationGracePeriodElapsed",
    });
  });
});
