import { daemonSet, disruptionBudget, onDemandPool, pendingPod } from "../../../sandbox/simulate/builders.ts";
import { HOUR, MINUTE } from "../../../sandbox/simulate/clock.ts";
import { ANNOTATION, LABEL } from "../../../shared/api/names.ts";
import { ALERT_AFTER_MS } from "../../../shared/report/status/alerts.ts";
import { scene, serving, web } from "../support.ts";
import { scrape, statusOf } from "./support.ts";

const of = (name, labels = "") => `${name}{${labels && `${labels},`}cluster="main"}`;
const logged = (world) => world.host.logs.filter(({ message }) => message === "Stalled").map(({ fields }) => fields);
const shrinking = () => ({ nodePools: [onDemandPool({ disruption: { consolidateAfter: "30s" } })] });
const SIGNALS = /_(wait|blocked|machine)_seconds/;

/** Only this signal is past its alert's limit, and Azure Monitor and `status` are told the same. */
async function expectAlert(world, alert, series, words) {
  const overdue = Object.entries(await scrape(world)).filter(
    ([name, seconds]) => SIGNALS.test(name) && seconds * 1000 > ALERT_AFTER_MS[alert],
  );
  expect(overdue.map(([name]) => name)).toEqual([series]);
  const told = { alert, detail: expect.stringMatching(words) };
  expect(logged(world).at(-1)).toEqual({ cluster: "main", ...told });
  expect((await statusOf(world)).alerts).toEqual([told]);
}

const unused = (reason) => of("joinery_unused_machine_seconds", `reason="${reason}"`);

test("a cluster that grows, shrinks and holds what it was told to hold raises nothing", async () => {
  const world = await serving(2, { ...shrinking(), objects: [daemonSet("agent")] });
  const requirements = [{ key: LABEL.nodePool, operator: "DoesNotExist" }];
  const nodeAffinity = {
    requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [{ matchExpressions: requirements }] },
  };
  world.cluster.add(
    onDemandPool({ name: "spare", replicas: 1, taints: [{ key: "spare", effect: "NoSchedule" }] }),
    pendingPod("gated", { schedulingGates: [{ name: "queue" }] }),
    pendingPod("elsewhere", { affinity: { nodeAffinity } }),
  );
  world.cluster.scale("web", 1);
  await world.runFor(36 * MINUTE);
  const series = await scrape(world);
  expect(Object.entries(series).filter(([name, seconds]) => SIGNALS.test(name) && seconds > 0)).toEqual([]);
  expect(series).toMatchObject({
    [of("joinery_up")]: 1,
    [of("joinery_pending_pods")]: 2,
    [of("karpenter_nodepools_usage", 'nodepool="spare",resource_type="nodes"')]: 1,
    [of("karpenter_nodepools_usage", 'nodepool="spare",resource_type="ephemeral_storage"')]: expect.any(Number),
  });
  expect(logged(world)).toEqual([]);
});

test("a pod that waits long raises its alert, which ends with it", async () => {
  const world = scene({ objects: [pendingPod("huge", { cpu: "500" })] });
  await world.runFor(14 * MINUTE);
  expect(logged(world)).toEqual([]);
  await world.runFor(14 * MINUTE);
  await expectAlert(world, "PodsWaitLong", of("joinery_pod_wait_seconds"), "default/huge has waited 2\\dm");
  // Each 5 minutes, from the instance of the timer and that of the relay.
  expect(logged(world).length).toBeLessThan(7);

  world.cluster.delete(...world.cluster.list("Pod"));
  await world.runFor(2 * MINUTE);
  expect((await scrape(world))[of("joinery_pod_wait_seconds")]).toBe(0);
});

test("a drain that a budget blocks raises its alert", async () => {
  const world = await serving(1, { objects: [disruptionBudget("web", { maxUnavailable: 0 })] });
  world.cluster.delete(...world.cluster.claims());
  await world.runFor(33 * MINUTE);
  await expectAlert(world, "DrainStuck", of("joinery_drain_blocked_seconds"), "No pod has left the draining node");
});

describe("a machine that bills for nothing raises its alert, when it is", () => {
  test("empty, and held by a budget", async () => {
    const world = await serving(2, { nodePools: [onDemandPool({ disruption: { budgets: [{ nodes: "0" }] } })] });
    world.cluster.scale("web", 0);
    await world.runFor(36 * MINUTE);
    await expectAlert(world, "MachinesUnused", unused("empty"), "is empty.* 1 more is overdue");
    const series = await scrape(world);
    expect(series[of("joinery_unused_machines", 'reason="empty"')]).toBe(2);
    expect(series[of("joinery_unused_price_per_hour")]).toBe(series[of("joinery_price_per_hour")]);
  });

  test("one that Azure will not delete", async () => {
    const world = await serving(1, shrinking());
    world.host.failFor(HOUR, "azure.deleteVm", { status: 403 });
    world.cluster.scale("web", 0);
    await world.runFor(36 * MINUTE);
    await expectAlert(world, "MachinesUnused", unused("undeleted"), "after its removal was ordered");
  });

  test("an orphan that waits for the operator's word", async () => {
    const world = await serving(3);
    for (const claim of world.cluster.claims()) world.cluster.forceDelete(claim);
    await world.runFor(36 * MINUTE);
    await expectAlert(world, "MachinesUnused", unused("orphaned"), "with no NodeClaim. 2 more are overdue");
  });

  test("not Ready, and kept from repair", async () => {
    const world = await serving(1);
    const [node] = world.cluster.nodes();
    world.cluster.patch(node, { metadata: { annotations: { [ANNOTATION.doNotRepair]: "true" } } });
    world.cluster.scale("web", 0);
    await world.runFor(MINUTE);
    world.cluster.kubelets.stop(node.metadata.name);
    await world.runFor(35 * MINUTE);
    await expectAlert(world, "MachinesUnused", unused("not_ready"), "has not been Ready");
  });

  test("slow to start", async () => {
    const startupTaints = [{ key: "example.com/driver", effect: "NoSchedule" }];
    const settings = { ttlAfterNotInitialized: "2h" };
    const world = scene({ settings, nodePools: [onDemandPool({ replicas: 1, startupTaints })] });
    await world.runFor(35 * MINUTE);
    await expectAlert(world, "MachinesUnused", unused("starting"), "still not initialized");
  });
});

test("counters go on from where another instance left them", async () => {
  const world = await serving(2, shrinking());
  const joined = of("karpenter_nodes_created_total", 'nodepool="general"');
  expect((await scrape(world))[joined]).toBe(2);
  world.host.restart();
  world.cluster.scale("web", 3);
  await world.runUntilQuiet();
  world.cluster.scale("web", 2);
  await world.runUntilQuiet();
  const series = await scrape(world);
  expect(series).toMatchObject({
    [joined]: 3,
    [of("karpenter_nodeclaims_disrupted_total", 'nodepool="general",reason="empty",capacity_type="on-demand"')]: 1,
  });
  const plans = series[of("karpenter_scheduler_scheduling_duration_seconds_count")];
  expect(plans).toBeGreaterThan(1);
  expect(series['karpenter_scheduler_scheduling_duration_seconds_bucket{cluster="main",le="+Inf"}']).toBe(plans);
});

test.each([
  ["no pass runs", (world) => Object.assign(world.host.switches, { timer: false, relay: false })],
  ["passes fail", (world) => world.host.failFor(HOUR, ({ name }) => name.startsWith("kube.list"))],
  [
    "the report cannot be stored",
    (world) => world.host.failFor(HOUR, (call) => call.sideEffect && /report/.test(call.target)),
  ],
])("when %s, the scrape says so and gives no old gauge", async (_, harm) => {
  const world = await serving(1);
  await world.runFor(10 * MINUTE);
  expect(await scrape(world)).toMatchObject({ [of("joinery_up")]: 1, [of("joinery_pending_pods")]: 0 });
  harm(world);
  world.cluster.add(pendingPod("huge", { cpu: "500" }));
  await world.runFor(8 * MINUTE);
  const series = await scrape(world);
  expect(series[of("joinery_up")]).toBe(0);
  expect(world.clock.nowMs / 1000 - series[of("joinery_report_timestamp_seconds")]).toBeGreaterThan(400);
  expect(series[of("joinery_pending_pods")]).toBeUndefined();
});

test("a scrape reads only blobs, and one cluster's trouble hides no other", async () => {
  const world = scene({ objects: [web(1)] });
  world.addCluster({ name: "lab" });
  await world.runUntilQuiet();
  Object.assign(world.host.switches, { timer: false, relay: false });
  await world.runFor(MINUTE);
  const before = world.calls.log.length;
  expect(Object.keys(await scrape(world, "?cluster=lab")).join()).not.toContain("main");
  expect(world.calls.log.slice(before).map(({ name }) => name)).toEqual(["blob.list", ...Array(3).fill("blob.read")]);

  world.host.failFor(HOUR, ({ target }) => target.includes("/lab/"));
  expect(await scrape(world)).toMatchObject({ [of("joinery_up")]: 1, 'joinery_up{cluster="lab"}': 0 });
});
