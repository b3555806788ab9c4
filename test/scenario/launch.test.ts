import { azureClass, daemonSet, nodeClaim, onDemandPool, pendingPod } from "../../sandbox/simulate/builders.ts";
import { HOUR, MINUTE, SECOND } from "../../sandbox/simulate/clock.ts";
import { conditionOf } from "../../shared/api/core/conditions.ts";
import { ANNOTATION } from "../../shared/api/names.ts";
import {
  createsIn,
  deletedBy,
  expectInStep,
  poolOf,
  saidOf,
  scene,
  serving,
  statusOf,
  tokensIn,
  web,
} from "./support.ts";

describe("a launch that is cut short", () => {
  test("a crash just after Azure accepts the create still ends with one VM", async () => {
    const world = scene({ seed: 7, objects: [pendingPod("checkout", { cpu: "2" })] });
    world.host.crashOnce({ after: "azure.createVm" });

    await world.runUntilQuiet();

    expect(world.host.crashCount()).toBe(1);
    expect(world.cluster.pod("checkout").phase).toBe("Running");
    expect(world.azure.vmsEverCreated()).toHaveLength(1);
    expectInStep(world, 1);
  });

  test.each([
    { before: "kube.create.NodeClaim" },
    { after: "kube.create.NodeClaim" },
    { after: "kube.create.Secret" },
    { before: "azure.createVm" },
    { after: "kube.patch.NodeClaim.status" },
    { after: "kube.patch.Node" },
  ])("a crash %j delays the pod by minutes at most, and leaves nothing over", async (moment) => {
    const world = scene({ objects: [web(1)] });
    world.host.crashOnce(moment);

    await world.runUntil(() => world.cluster.running() === 1, 5 * MINUTE);
    await world.runUntilQuiet();

    expect(world.host.crashCount()).toBe(1);
    expect(world.azure.vmsEverCreated()).toHaveLength(1);
    expectInStep(world, 1);
  });

  test.each(["azure.createVm", "kube.create.NodeClaim", "kube.create.Secret"])(
    "a lost reply to %s makes no second VM",
    async (name) => {
      const world = scene({ objects: [web(1)] });
      world.host.failOnce({ after: name });

      await world.runUntil(() => world.cluster.running() === 1, 5 * MINUTE);
      await world.runUntilQuiet();

      expect(world.calls.made(name)[0].fault).toMatchObject({ kind: "error" });
      expect(world.azure.vmsEverCreated()).toHaveLength(1);
      expectInStep(world, 1);
    },
  );

  test.each([2, 30])("a pass that stalls for %i minutes before its create leaves one machine", async (minutes) => {
    const world = scene({ objects: [web(1)] });
    world.host.stallOnce({ before: "azure.createVm" }, minutes * MINUTE);

    await world.runFor((minutes + 10) * MINUTE);

    expect(createsIn(world).length).toBeGreaterThan(1);
    expect(world.cluster.kubelets.joined).toHaveLength(1);
    expect(world.cluster.running()).toBe(1);
    expectInStep(world, 1);
  });

  test("a VM that a stalled pass creates after its claim has gone never joins, and is collected", async () => {
    const world = scene({ nodePools: [], objects: [nodeClaim()] });
    world.host.stallOnce({ before: "azure.createVm" }, 20 * MINUTE);
    await world.runUntil(() => world.host.invocations.some(({ stall }) => stall));
    world.cluster.delete(world.cluster.claims()[0]);
    await world.runFor(19 * MINUTE);
    expectInStep(world, 0);

    await world.runUntil(() => world.azure.machines().length === 1);
    await world.runUntil(() => world.azure.resources().length === 0, 6 * MINUTE);

    expect(world.cluster.kubelets.joined).toEqual([]);
  });

  test("a claim deleted before it has a provider ID takes its machine with it", async () => {
    const world = scene({ nodePools: [], objects: [nodeClaim()] });
    world.host.crashOnce({ after: "azure.createVm" });
    await world.runUntil(() => world.host.crashCount() === 1);
    const [claim] = world.cluster.claims();
    expect(claim.status?.providerID).toBeUndefined();

    world.cluster.delete(claim);
    await world.runUntil(() => world.cluster.claims().length === 0);

    expect(world.azure.vmsEverCreated()).toMatchObject([{ state: "deleted" }]);
    await world.runUntilQuiet();
    expectInStep(world, 0);
  });

  test("losing the ledger in mid-launch loses no machine", async () => {
    const world = scene({ objects: [web(3)] });
    await world.runUntil(() => createsIn(world).length === 3);

    expect(world.blobs.lose(/ledger/)).not.toEqual([]);
    world.host.restart();
    await world.runUntilQuiet();

    expect(world.cluster.running()).toBe(3);
    expect(world.azure.vmsEverCreated()).toHaveLength(3);
    expectInStep(world, 3);
  });

  test("nothing is launched while its record cannot be written", async () => {
    const world = scene({ objects: [web(1)] });
    world.host.failFor(20 * MINUTE, "blob.write", { status: 503 });

    await world.runFor(19 * MINUTE);
    expect(createsIn(world)).toEqual([]);
    await world.runUntilQuiet();

    expect(world.cluster.running()).toBe(1);
    expectInStep(world, 1);
  });
});

describe("a create that fails late", () => {
  test("a VM that is reported failed but takes pods is never deleted under them", async () => {
    const world = scene({ objects: [web(1)] });
    world.azure.control({ kind: "failCreate", code: "OSProvisioningTimedOut", stillBoots: true });
    // Joinery hears of the failure only once the Node is there.
    await world.runUntil(() => createsIn(world).length === 1);
    world.host.failFor(3 * MINUTE, "azure.getVm", { status: 503 });
    const [first] = world.azure.machines();
    await world.runUntil(() => first.state === "failed");
    await world.runUntil(() => world.cluster.running() === 1);
    const podsAtDeletion = [];
    world.calls.observe(
      ({ name }) => name === "azure.deleteVm" && podsAtDeletion.push(...world.cluster.api.podsOn(first.name)),
    );

    await world.runUntilQuiet();

    expect(podsAtDeletion).toEqual([]);
    expect(world.cluster.running()).toBe(1);
    expectInStep(world, 1);
  });

  test("a VM that boots after it was given up leaves no Node behind", async () => {
    const world = scene({ objects: [web(1)] });
    world.azure.control({ kind: "failCreate", code: "OSProvisioningTimedOut", stillBoots: true });

    await world.runUntilQuiet();

    expect(world.cluster.running()).toBe(1);
    expectInStep(world, 1);
  });

  test("a NIC that a failed create leaves is removed", async () => {
    const world = scene({ objects: [web(1)] });
    world.azure.control({ kind: "failCreate", leavesNic: true, count: 2 });

    await world.runUntilQuiet(20 * MINUTE);

    expect(world.calls.made("azure.deleteNic")).toHaveLength(2);
    expect(world.cluster.running()).toBe(1);
    expectInStep(world, 1);
  });
});

describe("joining", () => {
  test("each launch has a token of its own, which is stored nowhere and goes at registration", async () => {
    const world = scene({ objects: [web(1)] });
    const tokens = new Map();
    world.cluster.api.watch("Secret", (secret) => secret && tokens.set(secret.metadata.name, secret));
    await world.runUntil(() => world.cluster.running() === 1);
    await world.runFor(5 * SECOND);
    expect(tokensIn(world)).toEqual([]);

    await world.runFor(25 * HOUR);
    world.cluster.scale("web", 2);
    await world.runUntilQuiet();

    expect(world.cluster.running()).toBe(2);
    expect([...tokens.values()].map(({ metadata }) => metadata.ownerReferences[0].kind)).toEqual([
      "NodeClaim",
      "NodeClaim",
    ]);
    const kept = world.calls.made(({ name }) => !/^(azure.createVm|kube.create.Secret)$/.test(name));
    const told = JSON.stringify([kept.map(({ sent }) => sent), world.host.logs]);
    for (const { data } of tokens.values()) expect(told.includes(atob(data["token-secret"]))).toBe(false);
  });

  test.each([
    { source: "the default", minutes: 15 },
    { source: "the cluster's setting", minutes: 6, settings: { ttlAfterNotRegistered: "6m" } },
    {
      source: "the pool's annotation",
      minutes: 3,
      settings: { ttlAfterNotRegistered: "6m" },
      nodePools: [onDemandPool({ annotations: { [ANNOTATION.registrationTtl]: "3m" } })],
    },
  ])("a VM that never joins is replaced after $source of $minutes minutes", async ({ minutes, ...options }) => {
    const world = scene({ ...options, objects: [web(1)] });
    world.azure.control({ kind: "neverJoin" });

    const tookMs = await world.runUntil(() => world.calls.made("azure.deleteVm").length > 0);
    await world.runUntilQuiet();

    expect(tookMs).toBeGreaterThanOrEqual(minutes * MINUTE);
    expect(tookMs).toBeLessThan(minutes * MINUTE + 20 * SECOND);
    expect(world.azure.vmsEverCreated()).toMatchObject([{ joins: false, state: "deleted" }, { state: "running" }]);
    expect(world.cluster.running()).toBe(1);
    expectInStep(world, 1);
  });

  test("a node that joined while Joinery was away is kept, though its time is up", async () => {
    const world = scene({ objects: [web(1)] });
    await world.runUntil(() => createsIn(world).length === 1);
    world.host.failFor(40 * MINUTE, "kube");

    await world.runFor(HOUR);

    expect(world.cluster.running()).toBe(1);
    expect(world.azure.vmsEverCreated()).toHaveLength(1);
  });

  test("a Node that a policy lets nobody change is timed out with its machine, and its pool backs off", async () => {
    const world = scene({ objects: [web(1), daemonSet("logs", { tolerations: [{ operator: "Exists" }] })] });
    world.host.failFor(HOUR, "kube.patch.Node", { status: 403 });
    await world.runFor(15 * MINUTE);
    const [first] = world.cluster.claims();
    expect(deletedBy(world)).toEqual([]);

    await world.runFor(5 * MINUTE);
    expect(deletedBy(world)).toHaveLength(1);
    expect(world.cluster.api.current(first)).toBeUndefined();
    expect(saidOf(world, "NodeClaim")).toMatch(/RegistrationTimedOut: Node \S+ could not be registered within 15m/);

    await world.runFor(HOUR);
    expect(world.cluster.running("web")).toBe(1);
    expectInStep(world, 1);
  });

  test("a machine with two Nodes is timed out, and both go", async () => {
    const world = scene({ objects: [web(1)] });
    world.host.switches.relay = false;
    await world.runUntil(() => world.cluster.nodes().length === 1);
    const [{ apiVersion, kind, spec, status }] = world.cluster.nodes();
    world.cluster.kubelets.start({ apiVersion, kind, spec, status, metadata: { name: "twin" } });

    await world.runFor(30 * MINUTE);

    expect(saidOf(world, "NodeClaim")).toMatch(/RegistrationTimedOut: .*same provider ID/);
    expect(world.cluster.running("web")).toBe(1);
    expectInStep(world, 1);
  });

  test("a pool whose nodes never register says so, and the next pool is tried", async () => {
    const world = scene({
      nodePools: [onDemandPool({ name: "broken", weight: 50 }), onDemandPool()],
      objects: [web(1)],
    });
    world.azure.control({ kind: "neverJoin", nameContains: "broken", count: 1000 });

    await world.runUntil(() => world.cluster.running() === 1, 50 * MINUTE);
    await world.runUntilQuiet();

    expect(world.cluster.nodes().map(poolOf)).toEqual(["general"]);
    expect(conditionOf(world.cluster.get("NodePool", "broken"), "NodeRegistrationHealthy")).toMatchObject({
      status: "False",
      reason: "RegistrationFailed",
    });
    expect(statusOf(world.cluster.get("NodePool", "general"), "NodeRegistrationHealthy")).toBe("True");
  });

  test("failures to register are retried ever more slowly, across restarts, until the class is mended", async () => {
    const nodeClasses = [azureClass("default", { bootstrap: undefined, userData: "#!/bin/sh\ntrue\n" })];
    const world = scene({ nodeClasses, objects: [web(1)], settings: { ttlAfterNotRegistered: "2m" } });
    world.azure.control({ kind: "neverJoin", count: 1000 });
    for (let minutes = 0; minutes < 180; minutes += 10) {
      await world.runFor(10 * MINUTE);
      world.host.restart();
    }
    const times = createsIn(world).map(({ atMs }) => atMs);
    expect(times.at(-1) - times.at(-2)).toBeGreaterThan(4 * (times[1] - times[0]));
    expect(times.length).toBeLessThan(20);

    await world.runUntil(() => world.cluster.claims().length === 0);
    world.azure.control({ kind: "neverJoin", count: 0 });
    world.cluster.patch(world.cluster.get("AzureNodeClass", "default"), {
      spec: { bootstrap: { kind: "kubeadm" }, userData: null },
    });

    await world.runUntil(() => world.cluster.running() === 1, 2 * MINUTE);
  });

  test("a Node that has a dead machine's name but another provider ID is not ours", async () => {
    const world = await serving(1);
    const [[node], [claim]] = [world.cluster.nodes(), world.cluster.claims()];
    const providerID = node.spec.providerID.replace("joinery-nodes", "someone-else");
    world.host.failFor(2 * MINUTE, "kube");
    world.azure.control({ kind: "deleteMachine", machine: node.metadata.name });
    await world.runUntil(() => world.azure.machines().length === 0);
    world.cluster.forceDelete(node);
    const { apiVersion, kind, status } = node;
    world.cluster.kubelets.start({
      apiVersion,
      kind,
      status,
      metadata: { name: node.metadata.name },
      spec: { providerID },
    });

    await world.runUntilQuiet();

    expect(world.cluster.api.current(claim)).toBeUndefined();
    const namesake = world.cluster.get("Node", node.metadata.name);
    expect(namesake.spec).toEqual({ providerID });
    expect(namesake.metadata.finalizers).toBeUndefined();
  });

  test("IDs that differ only in letter case name the same machine", async () => {
    const world = scene({
      nodeClasses: [azureClass("default", { resourceGroup: "JOINERY-Nodes" })],
      objects: [web(2)],
    });
    world.cluster.alterNode = (node) => {
      const providerID = node.spec.providerID.replace("resourceGroups/joinery-nodes", "resourcegroups/Joinery-NODES");
      return { ...node, spec: { ...node.spec, providerID } };
    };

    await world.runFor(2 * HOUR);

    expect(world.cluster.nodes()[0].spec.providerID).toContain("Joinery-NODES");
    expect(world.cluster.running()).toBe(2);
    expect(deletedBy(world)).toEqual([]);
  });
});
