import { DEFAULT_SCOPES } from "../../sandbox/azure/layout.ts";
import { deployment, nodeClaim, onDemandPool, onePerNode } from "../../sandbox/simulate/builders.ts";
import { HOUR, MINUTE } from "../../sandbox/simulate/clock.ts";
import { START_MS } from "../../sandbox/simulate/world.ts";
import { clearCommitments, reportCommitments } from "../../shared/reconcile/operator/commitments.ts";
import { removeCluster } from "../../shared/reconcile/operator/remove-cluster.ts";
import { modelCloud } from "../../sandbox/simulate/cloud.ts";
import { INSTALLATION } from "../../sandbox/simulate/host.ts";
import { consolidating, evictionsIn, journalOf, passHours, quiet } from "./disruption/support.ts";
import { get } from "./operate/support.ts";
import { scene, sizesIn, SMALL, web } from "./support.ts";

/** A third dearer than SMALL at list prices. */
const RESERVED = "Standard_E2as_v5";
const reservation = (quantity, more = {}) => ({
  kind: "reservation",
  name: "reserved",
  size: RESERVED,
  location: "southcentralus",
  quantity,
  ...more,
});
const pool = (options = {}) =>
  consolidating({ consolidateAfter: "0s" }, { sizes: [SMALL, RESERVED, "Standard_E4as_v5"], ...options });
const count = (world, size = RESERVED) => sizesIn(world).filter((each) => each === size).length;
const reportOf = (world) => reportCommitments(world.blobs.asOperator(), world.nowMs);
const doctorOf = async (world) =>
  (await get(world, "/doctor")).body.checks.filter(({ check }) => check === "commitments");
const isUsageWrite = ({ name, target }) => name === "blob.write" && target === "commitments/usage.json";

function fleet(commitments, options = {}) {
  const world = scene({ nodePools: [pool(options)] });
  world.applyCommitments(commitments);
  return { world, other: world.addCluster({ name: "other", nodePools: [pool(options)] }) };
}

describe("one cluster", () => {
  test("launches as many reserved nodes as are reserved, and no more", async () => {
    const world = scene({ nodePools: [pool()], objects: [web(5)] });
    world.applyCommitments([reservation(2)]);
    await quiet(world);

    expect([count(world), count(world, SMALL), world.azure.vmsEverCreated().length]).toEqual([2, 3, 5]);
    expect(await reportOf(world)).toMatchObject({
      commitments: [{ used: 2, unused: 0 }],
      clusters: [{ name: "main", vms: 5, uncoveredPerHour: 0.309 }],
    });
  });

  test("buys no node to fill a reservation, and keeps no empty one", async () => {
    const world = scene({ nodePools: [pool()], objects: [web(1)] });
    world.applyCommitments([reservation(5)]);
    await quiet(world);
    expect(sizesIn(world)).toEqual([RESERVED]);
    world.cluster.scale("web", 0);
    await quiet(world);
    expect(sizesIn(world)).toEqual([]);
  });

  test("gives a static pool's nodes the reserved size while it lasts", async () => {
    const world = scene({ nodePools: [onDemandPool({ replicas: 3, sizes: [SMALL, RESERVED] })] });
    world.applyCommitments([reservation(2)]);
    await quiet(world);
    expect([count(world), count(world, SMALL)]).toEqual([2, 1]);
  });

  test("takes the reserved size in another zone when the first has none", async () => {
    const world = scene({ nodePools: [pool()], objects: [web(1)] });
    world.applyCommitments([reservation(1)]);
    world.azure.control({ kind: "capacity", available: false, zone: "1" });
    await quiet(world);
    expect([sizesIn(world), evictionsIn(world).length]).toEqual([[RESERVED], 0]);
  });

  test("leaves alone a reservation for another subscription", async () => {
    const world = scene({ nodePools: [pool()], objects: [web(1)] });
    world.applyCommitments([reservation(1, { scopes: [`/subscriptions/${DEFAULT_SCOPES[1].subscriptionID}`] })]);
    await quiet(world);
    expect(sizesIn(world)).toEqual([SMALL]);
    expect(await doctorOf(world)).toMatchObject([
      { result: "warning", message: expect.stringContaining("No cluster uses commitment") },
    ]);
  });

  test("moves onto a new reservation, and off it again once it has expired", async () => {
    const world = scene({ nodePools: [pool()], objects: [web(2)] });
    await quiet(world);
    world.applyCommitments([reservation(1, { expiresAtMs: START_MS + HOUR })]);
    await world.runUntil(() => count(world) === 1 && count(world, SMALL) === 1);
    expect((await journalOf(world, "disrupt"))[0].message).toMatch(/saves \$0.103 an hour after commitments/);

    await passHours(world, 3);
    await quiet(world);
    expect([sizesIn(world), evictionsIn(world).length]).toEqual([[SMALL, SMALL], 2]);
  });

  test("uses a savings plan before spot, and spot for the rest", async () => {
    const world = scene({ nodePools: [pool({ capacityTypes: ["spot", "on-demand"] })], objects: [web(4)] });
    world.applyCommitments([{ kind: "savingsPlan", name: "plan", quantity: 0.103, discount: 0.5 }]);
    await quiet(world);
    expect(
      world.azure
        .vmsEverCreated()
        .map(({ spot }) => spot)
        .sort(),
    ).toEqual([false, false, true, true]);
  });

  test("launches, but moves nothing, while the commitments cannot be read", async () => {
    const world = scene({ nodePools: [pool()], objects: [web(1)] });
    world.applyCommitments([reservation(1)]);
    await quiet(world);
    world.host.restart();
    world.host.failFor(2 * HOUR, ({ target }) => target?.startsWith("commitments/"));
    world.cluster.scale("web", 2);
    await world.runFor(40 * MINUTE);
    expect([world.cluster.running("web"), count(world), evictionsIn(world).length]).toEqual([2, 1, 0]);
  });

  test("reads nothing for them once they are cleared", async () => {
    const world = scene({ nodePools: [pool()], objects: [web(1)] });
    world.applyCommitments([reservation(1)]);
    await quiet(world);
    await clearCommitments(world.blobs.asOperator());
    await world.runFor(MINUTE);
    world.forgetHistory();
    await world.runFor(3 * MINUTE);
    expect(world.calls.made(({ target }) => target?.startsWith("commitments/"))).toEqual([]);
  });
});

describe("two clusters", () => {
  test("that plan at the same moment take each unit once", async () => {
    const { world, other } = fleet([reservation(3)]);
    await world.runFor(2 * MINUTE);
    // The first to decide is overtaken before it can say so.
    world.host.stallOnce({ before: isUsageWrite }, 5000);
    for (const cluster of [world.cluster, other]) cluster.add(web(2));
    await quiet(world);
    expect([count(world), count(world, SMALL), world.azure.vmsEverCreated().length]).toEqual([3, 1, 4]);
  });

  test("do not both move onto one unit, nor both off it, nor take turns", async () => {
    const { world, other } = fleet([]);
    for (const cluster of [world.cluster, other]) cluster.add(web(1));
    await quiet(world);
    const settleWith = async (quantity) => {
      world.applyCommitments([reservation(quantity)]);
      world.host.stallOnce({ before: isUsageWrite }, 5000);
      await passHours(world, 2);
      await quiet(world);
      return [count(world), evictionsIn(world).length];
    };
    expect(await settleWith(1)).toEqual([1, 1]);
    expect(await settleWith(2)).toEqual([2, 2]);
    expect(await settleWith(1)).toEqual([1, 3]);
  });

  test("pack their covered nodes, so that the other can have what is freed", async () => {
    const { world, other } = fleet([reservation(2)], { sizes: [SMALL, RESERVED] });
    world.cluster.add(deployment("small", 2, { cpu: "500m" }), web(2, { cpu: "1200m" }));
    await quiet(world);
    world.cluster.scale("web", 0);
    await passHours(world, 1);
    expect([count(world), evictionsIn(world).length]).toEqual([2, 0]);

    other.add(deployment("api", 1, onePerNode("api")));
    await passHours(world, 2);
    await quiet(world);
    expect([sizesIn(world), world.cluster.nodes().length]).toEqual([[RESERVED, RESERVED], 1]);
  });

  test("evict nothing to free more of a reservation that the other leaves unused", async () => {
    const world = scene({ nodePools: [pool({ sizes: [SMALL, RESERVED] })] });
    world.applyCommitments([reservation(3)]);
    world.addCluster({ name: "other", nodePools: [pool({ sizes: [SMALL] })] }).add(web(1));
    world.cluster.add(deployment("small", 2, { cpu: "500m" }), web(2, { cpu: "1200m" }));
    await quiet(world);
    world.cluster.scale("web", 0);
    await passHours(world, 2);
    expect([count(world), count(world, SMALL), evictionsIn(world).length]).toEqual([2, 1, 0]);
  });

  test("do not both give one unit to the replacement of a drifted node", async () => {
    const { world, other } = fleet([], { disruption: { consolidateAfter: "Never", budgets: [{ nodes: "1" }] } });
    for (const cluster of [world.cluster, other]) cluster.add(web(1));
    await quiet(world);
    world.applyCommitments([reservation(1)]);
    await quiet(world);
    world.host.stallOnce({ before: isUsageWrite }, 5000);
    for (const cluster of [world.cluster, other])
      cluster.patch(cluster.list("NodePool")[0], { spec: { template: { metadata: { labels: { v: "2" } } } } });
    await quiet(world);
    expect([count(world), count(world, SMALL), world.azure.vmsEverCreated().length]).toEqual([1, 1, 4]);
  });

  test.each([
    ["a static pool's node", () => onDemandPool({ name: "static", replicas: 1, sizes: [SMALL, RESERVED] })],
    ["a claim that was made by hand", () => nodeClaim({ sizes: [SMALL, RESERVED] })],
  ])("do not both give one unit to %s", async (_, object) => {
    const { world, other } = fleet([reservation(1)]);
    await world.runFor(2 * MINUTE);
    world.host.stallOnce({ before: isUsageWrite }, 5000);
    for (const cluster of [world.cluster, other]) cluster.add(object());
    await world.runFor(2 * MINUTE);
    expect([count(world), count(world, SMALL)]).toEqual([1, 1]);
  });

  test("free what a crash announced and never launched", async () => {
    const { world, other } = fleet([reservation(1)]);
    await world.runFor(2 * MINUTE);
    world.host.crashOnce({ after: isUsageWrite });
    world.cluster.add(web(1));
    await world.runUntil(() => world.host.crashCount() === 1);
    world.cluster.scale("web", 0);
    await world.runFor(3 * MINUTE);
    other.add(web(1));
    await quiet(world);
    expect(world.azure.vmsEverCreated().map(({ size }) => size.name)).toEqual([RESERVED]);
  });

  test("stop counting one that is silent, or removed", async () => {
    const { world, other } = fleet([reservation(1)]);
    other.add(web(1));
    await quiet(world);
    world.host.failFor(HOUR, ({ target }) => target?.startsWith("clusters/other/"));
    await world.runFor(31 * MINUTE);
    expect(await reportOf(world)).toMatchObject({ commitments: [{ unused: 1 }], clusters: [{ name: "main" }] });

    const blobs = world.blobs.asOperator();
    const nowMs = () => world.nowMs;
    const cloud = modelCloud({ azure: world.azure, blobs, nowMs });
    await removeCluster({ installation: INSTALLATION, blobs, cloud, nowMs }, "main");
    expect((await reportOf(world)).clusters).toEqual([]);
  });
});

describe("from Azure", () => {
  const listed = (more) => [{ name: "reserved", size: RESERVED, quantity: 4, ...more }];

  test("what other VMs use is allowed for, and our own use is not mistaken for theirs", async () => {
    const world = scene({ nodePools: [pool()], objects: [web(1)] });
    world.applyCommitments([reservation(1)]);
    await quiet(world);
    world.azure.control({ kind: "commitments", mayRead: true, reservations: listed({ utilization: 75 }) });
    world.applyCommitments("azure");
    await world.runFor(4 * MINUTE);
    world.cluster.scale("web", 4);
    await quiet(world);
    expect([count(world), count(world, SMALL)]).toEqual([2, 2]);

    world.azure.control({ kind: "commitments", reservations: listed({ utilization: 100 }) });
    await passHours(world, 3);
    const { used, usedByOthers } = (await reportOf(world)).commitments[0];
    expect([used + usedByOthers, count(world), evictionsIn(world).length]).toEqual([4, 2, 0]);
  });

  test("a flexible reservation covers its group by Azure's ratios", async () => {
    const world = scene({ nodePools: [pool()] });
    const reservations = [{ name: "reserved", size: "Standard_E8as_v5", quantity: 1, flexible: true }];
    world.azure.control({ kind: "commitments", mayRead: true, reservations });
    world.applyCommitments("azure");
    await world.runFor(4 * MINUTE);
    world.cluster.add(web(5));
    await quiet(world);
    expect([count(world), count(world, SMALL)]).toEqual([4, 1]);
    expect((await world.blobs.asOperator().read("commitments/list.json")).text).toContain('"standard_e2as_v5":2');
  });

  test("without the role, the last figures stand for three days, and then list prices do", async () => {
    const world = scene({ nodePools: [onDemandPool({ sizes: [SMALL, RESERVED] })] });
    world.azure.control({ kind: "commitments", mayRead: true, reservations: listed({}) });
    world.applyCommitments("azure");
    await world.runFor(4 * MINUTE);
    world.azure.control({ kind: "commitments", mayRead: false });
    await passHours(world, 70);
    world.cluster.add(web(1));
    await quiet(world);
    expect((await doctorOf(world))[0]).toMatchObject({
      message: expect.stringMatching(/reservations could not be read, so the last figures stand for 2 more hours/),
      cure: expect.stringContaining("Reservations Reader"),
    });

    await passHours(world, 2);
    world.cluster.scale("web", 2);
    await quiet(world);
    expect(sizesIn(world)).toEqual([RESERVED, SMALL]);
  });
});
