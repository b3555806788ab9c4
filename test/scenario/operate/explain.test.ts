import {
  daemonSet,
  deployment,
  disruptionBudget,
  nodeClaim,
  onDemandPool,
  pendingPod,
} from "../../../sandbox/simulate/builders.ts";
import { HOUR, MINUTE, SECOND } from "../../../sandbox/simulate/clock.ts";
import { ANNOTATION, LABEL } from "../../../shared/api/names.ts";
import { MEDIUM, scene, serving, SMALL } from "../support.ts";
import { addStrangeNode, explain, get, SECOND_CHOICE } from "./support.ts";

const claimIn = (world) => world.cluster.claims()[0];

describe("a pod", () => {
  test("that cannot be placed gets each pool's reason, heaviest first", async () => {
    const world = scene({
      nodePools: [
        onDemandPool({ name: "small", sizes: [SMALL] }),
        onDemandPool({ name: "tainted", weight: 30, taints: [{ key: "team", value: "a", effect: "NoSchedule" }] }),
        onDemandPool({ name: "capped", weight: 20, limits: { cpu: "4" } }),
        onDemandPool({ name: "broken", weight: 10, nodeClass: "missing" }),
        onDemandPool({ name: "static", replicas: 0 }),
      ],
    });
    world.cluster.add(pendingPod("big", { cpu: "6" }));
    await world.runFor(MINUTE);

    const { state, pools, requests, name } = await explain(world, "pod", "big");
    expect({ state, name, cpu: requests.cpu }).toEqual({ state: "unschedulable", name: "default/big", cpu: 6000 });
    expect(pools.map(({ pool, canLaunch, reason }) => `${pool} ${canLaunch} ${reason}`)).toEqual([
      expect.stringMatching(/^tainted false .*taint team=a/),
      expect.stringMatching(/^capped false .*limit of 4 cpu/),
      expect.stringMatching(/^broken false .*AzureNodeClass missing does not exist/),
      expect.stringMatching(/^small false Needs 6 CPU/),
      expect.stringMatching(/^static false It is static/),
    ]);
  });

  test("is explained by the cluster as it is now, even while no pass runs", async () => {
    const world = scene({ nodePools: [] });
    world.cluster.add(pendingPod("api"));
    await world.runFor(MINUTE);
    expect((await explain(world, "pod", "api")).summary).toMatch(/no NodePool/);

    Object.assign(world.host.switches, { relay: false, timer: false, queue: false });
    world.cluster.add(onDemandPool({ sizes: [MEDIUM] }));
    expect((await explain(world, "pod", "api")).summary).toMatch(`Next to be launched: ${MEDIUM}`);
    expect(world.cluster.claims()).toEqual([]);
  });

  test("that quota keeps out is told which", async () => {
    const world = scene();
    world.azure.control({ kind: "quota", bucket: "cores", limit: 2 });
    world.cluster.add(pendingPod("big", { cpu: "6" }));
    await world.runFor(MINUTE);
    expect((await explain(world, "pod", "big")).pools[0].reason).toMatch("the regional quota of 2 vCPUs");
  });

  test("names the claim that it waits for, and then where it runs and why that node was made", async () => {
    const world = scene();
    world.cluster.add(pendingPod("api", { namespace: "kube-system" }));
    await world.runFor(15 * SECOND);
    const waiting = await explain(world, "pod", "kube-system/api");
    expect(waiting.state).toBe("waitingForNode");
    expect(waiting.summary).toMatch(`waits for NodeClaim ${claimIn(world).metadata.name}. Standard_`);

    await world.runUntilQuiet();
    const running = await explain(world, "pod", "api");
    expect(running.summary).toBe(`It runs on ${world.cluster.nodes()[0].metadata.name}.`);
    expect(running.origin.purpose).toMatch("kube-system/api");
  });

  test("whose volume is missing is told that, and not that the pools are at fault", async () => {
    const world = scene();
    world.cluster.add(
      pendingPod("db", { volumes: [{ name: "data", persistentVolumeClaim: { claimName: "ledger" } }] }),
    );
    await world.runFor(MINUTE);
    const { state, summary, pools } = await explain(world, "pod", "db");
    expect([state, summary, pools]).toEqual(["unschedulable", expect.stringMatching("ledger"), undefined]);
  });

  test("behind a scheduling gate is not called unschedulable", async () => {
    const world = scene();
    world.cluster.add(pendingPod("held", { schedulingGates: [{ name: "example.com/quota" }] }));
    await world.runFor(MINUTE);
    expect(await explain(world, "pod", "held")).toMatchObject({
      state: "ignored",
      summary: expect.stringMatching("example.com/quota"),
    });
  });

  test("whose name is in two namespaces, or in none, is an error that says so", async () => {
    const world = scene({ nodePools: [] });
    world.cluster.add(pendingPod("api"), pendingPod("api", { namespace: "kube-system" }));
    await world.runFor(MINUTE);
    expect(await get(world, "/explain?kind=pod&name=api")).toMatchObject({
      status: 400,
      body: { error: "Say which pod: default/api, kube-system/api." },
    });
    expect(await get(world, "/explain?kind=pod&name=nothing")).toMatchObject({
      status: 404,
      body: { error: expect.stringContaining("no pod nothing in any namespace") },
    });
  });

  test("that is gone is found in the journal by its bare name, whatever its namespace", async () => {
    const pod = pendingPod("job");
    const world = scene({ objects: [{ ...pod, metadata: { ...pod.metadata, namespace: "kube-system" } }] });
    await world.runUntilQuiet();
    world.cluster.delete(...world.cluster.pods());
    await world.runFor(2 * MINUTE);
    expect(await explain(world, "pod", "job")).toMatchObject({ state: "gone", journal: [{ action: "plan" }] });
  });
});

describe("a node", () => {
  test("days old, behind a long journal, still has its reason, price and runners-up", async () => {
    const world = scene({ objects: [daemonSet("agent")] });
    world.cluster.add(pendingPod("db", { cpu: "3" }));
    await world.runUntilQuiet();
    const { metadata, status } = claimIn(world);
    for (let hour = 1; hour <= 72; hour++) {
      const atMs = world.nowMs + hour * HOUR;
      const page = new Date(atMs).toISOString().slice(0, 15).replace(":", "");
      const value = [{ atMs, action: "plan", reason: "PendingPods", message: "Another", claim: "other" }];
      world.blobs.write(`journal/main/${page}0.json`, JSON.stringify({ version: 1, value }));
    }
    Object.assign(world.host.switches, { relay: false, timer: false });
    await world.runFor(72 * HOUR);

    const { node, origin, removal, removalReason, text } = await explain(world, "node", status.nodeName);
    const [{ size }] = world.azure.machines();
    expect(node).toMatchObject({ claim: metadata.name, size: size.name, requested: { cpu: 3100, pods: 2 } });
    expect(origin.purpose).toMatch("default/db");
    expect(origin.choice).toMatch(`3.1 CPU`);
    expect(origin.choice).toMatch(
      new RegExp(`${size.name}, at .${node.pricePerHour.toFixed(3)} an hour.*, was the cheapest`),
    );
    expect(origin.runnersUp).toHaveLength(3);
    expect(removal).toEqual(["Pool general has consolidateAfter: Never.", expect.stringMatching("It expires in 26d")]);
    expect(removalReason).toBe("ConsolidationOff");
    expect(text).toMatch("3d old");
    expect((await explain(world, "nodeclaim", metadata.name)).origin).toEqual(origin);
  });

  test("whose journal is lost says so, and invents nothing", async () => {
    const world = await serving(1);
    expect(world.blobs.lose(/^journal\//)).not.toEqual([]);
    const { origin } = await explain(world, "nodeclaim", claimIn(world).metadata.name);
    expect(origin).toMatchObject({ purpose: expect.stringMatching("no record"), runnersUp: [] });
    expect(origin.choice).not.toMatch("cheapest");
  });

  test("that was second choice says what Azure refused", async () => {
    const world = scene({ nodePools: [onDemandPool({ sizes: [SMALL, SECOND_CHOICE] })] });
    world.azure.control({ kind: "capacity", available: false, size: SMALL });
    world.cluster.add(pendingPod("api"));
    await world.runUntilQuiet();
    const { origin, node } = await explain(world, "nodeclaim", claimIn(world).metadata.name);
    expect(node.size).toBe(SECOND_CHOICE);
    expect(origin.choice).toMatch(`Azure had refused ${SMALL}`);
  });

  test("that is kept by a pod names the pod", async () => {
    const world = scene({ nodePools: [onDemandPool({ disruption: { consolidateAfter: "0s" } })] });
    world.cluster.add(pendingPod("job", { annotations: { [ANNOTATION.doNotDisrupt]: "true" } }));
    await world.runUntilQuiet();
    expect((await explain(world, "nodeclaim", claimIn(world).metadata.name)).removal[0]).toMatch(
      /default\/job.*do-not-disrupt/,
    );
  });

  test("whose drain is stuck names the budget, and once gone is still explained", async () => {
    const budget = disruptionBudget("web", { maxUnavailable: 0 });
    const world = await serving(1, { objects: [budget] });
    const claim = claimIn(world);
    world.cluster.delete(claim);
    await world.runFor(2 * MINUTE);
    const stuck = await explain(world, "nodeclaim", claim.metadata.name);
    expect(stuck).toMatchObject({ state: "leaving", removalReason: "Terminating" });
    expect(stuck.removal.join(" ")).toMatch(
      /Someone deleted.*Waiting for default\/web.*PodDisruptionBudget web allows no eviction/,
    );

    world.cluster.scale("web", 0);
    await world.runUntilQuiet();
    const { state, journal } = await explain(world, "node", claim.status.nodeName);
    expect(state).toBe("gone");
    expect(journal.map(({ action }) => action)).toEqual(["deleteMachine", "deleted", "register", "launch", "plan"]);
  });

  test("that replaced a dearer one says so", async () => {
    const world = scene({ nodePools: [onDemandPool({ disruption: { consolidateAfter: "0s" } })] });
    world.cluster.add(deployment("web", 7));
    await world.runUntilQuiet();
    world.cluster.scale("web", 1);
    await world.runUntilQuiet();
    expect((await explain(world, "nodeclaim", claimIn(world).metadata.name)).origin.purpose).toMatch(/^Replacing/);
  });

  test("whose claim was forced away is not said to be someone else's", async () => {
    const world = scene({ objects: [deployment("web", 1)] });
    await world.runUntilQuiet();
    const { name } = world.cluster.nodes()[0].metadata;
    world.cluster.forceDelete(claimIn(world));
    await world.runFor(4 * MINUTE);

    const { summary, removalReason, removal } = await explain(world, "node", name);
    expect(summary).not.toMatch("did not make it");
    expect([removalReason, removal[1]]).toEqual(["Orphaned", expect.stringContaining("grace period of 5m")]);
  });

  test("made by hand, or by someone else, is said to be", async () => {
    const world = scene({ objects: [nodeClaim({ sizes: [SMALL] })] });
    addStrangeNode(world, "system-0", 4, { labels: { [LABEL.capacityType]: "spot" } });
    await world.runUntilQuiet();
    expect((await explain(world, "nodeclaim", "by-hand")).origin.purpose).toMatch("by hand");

    const strange = await explain(world, "node", "system-0");
    expect(strange.node).toMatchObject({ managed: false, capacityType: "spot", pricePerHour: expect.any(Number) });
    expect(strange.removalReason).toBe("NotOurs");
    expect(strange.summary).toMatch("Joinery did not make it");
  });
});
