import { DEFAULT_SCOPES } from "../../sandbox/azure/layout.ts";
import { pricesIn } from "../../sandbox/catalog/catalog.ts";
import { azureClass, classIn, deployment, nodeClaim, onDemandPool, oneOf } from "../../sandbox/simulate/builders.ts";
import { HOUR, MINUTE, SECOND } from "../../sandbox/simulate/clock.ts";
import { LABEL } from "../../shared/api/names.ts";
import {
  createsIn,
  expectInStep,
  MEDIUM,
  saidOf,
  scene,
  serving,
  sizesIn,
  SMALL,
  SMALL_FAMILY,
  warningsIn,
  web,
} from "./support.ts";

const [HOME, AWAY] = DEFAULT_SCOPES;
const OTHER_SMALL = "Standard_D2s_v5";
const twoFamilies = () => [onDemandPool({ sizes: [SMALL, MEDIUM, OTHER_SMALL] })];
const refusals = (world) => world.azure.calls().filter(({ method, status }) => method === "PUT" && status >= 400);
const throttled = (world) => world.azure.calls().filter(({ status }) => status === 429);

describe("quota", () => {
  test("sizes that a family's quota cannot hold are ruled out before Azure is asked", async () => {
    const world = scene({ nodePools: twoFamilies(), objects: [web(5)] });
    world.azure.control({ kind: "quota", bucket: SMALL_FAMILY, limit: 5 });

    await world.runUntilQuiet();

    expect(sizesIn(world).sort()).toEqual([SMALL, SMALL, OTHER_SMALL, OTHER_SMALL, OTHER_SMALL]);
    expect(refusals(world)).toEqual([]);
  });

  test("launches in flight count against it", async () => {
    const world = scene({ nodePools: twoFamilies(), objects: [web(1)] });
    world.azure.control({ kind: "quota", bucket: SMALL_FAMILY, limit: 4 });
    for (let replicas = 2; replicas <= 4; replicas++) {
      await world.runFor(3 * SECOND);
      world.cluster.scale("web", replicas);
    }

    await world.runUntilQuiet();

    expect(sizesIn(world)).toEqual([SMALL, SMALL, OTHER_SMALL, OTHER_SMALL]);
    expect(refusals(world)).toEqual([]);
  });

  test("a family that turns out to be used up is not tried again and again", async () => {
    const world = await serving(1, { nodePools: twoFamilies() });
    world.host.stallOnce({ before: "azure.createVm" }, SECOND);
    world.cluster.scale("web", 2);
    await world.runUntil(() => world.host.invocations.some(({ stall }) => stall));
    world.azure.control({ kind: "quota", bucket: SMALL_FAMILY, limit: 2 });

    await world.runUntil(() => world.cluster.running() === 2, MINUTE);
    world.cluster.scale("web", 4);
    await world.runUntilQuiet();

    expect(refusals(world)).toHaveLength(1);
    expect(sizesIn(world)).toEqual([SMALL, OTHER_SMALL, OTHER_SMALL, OTHER_SMALL]);
  });

  test("the GPU pod that spot quota does not cover goes on-demand", async () => {
    const pool = onDemandPool({ sizes: ["Standard_NC4as_T4_v3"], capacityTypes: ["spot", "on-demand"] });
    const nodeClasses = [azureClass("default", { imageFamily: "Ubuntu" })];
    const world = scene({ nodeClasses, nodePools: [pool], objects: [deployment("train", 4, { gpus: 1 })] });
    world.azure.control({ kind: "quota", bucket: "lowPriorityCores", limit: 12 });

    await world.runUntilQuiet();

    expect(world.cluster.running()).toBe(4);
    expect(
      world.azure
        .vmsEverCreated()
        .map(({ spot }) => spot)
        .sort(),
    ).toEqual([false, true, true, true]);
    expect(refusals(world)).toEqual([]);
  });

  test("a burst spills over into another subscription and region, and is removed from both", async () => {
    const world = scene({
      nodeClasses: [azureClass(), classIn("away", AWAY)],
      nodePools: [onDemandPool({ weight: 50 }), onDemandPool({ name: "overflow", nodeClass: "away" })],
      objects: [web(10)],
    });
    world.azure.control({ kind: "quota", bucket: "cores", limit: 12, subscriptionID: HOME.subscriptionID });
    await world.runUntil(() => world.cluster.running() === 10, 2 * MINUTE);
    const countIn = ({ location }) => world.azure.machines().filter((vm) => vm.location === location).length;
    expect([countIn(HOME), countIn(AWAY), refusals(world).length]).toEqual([6, 4, 0]);

    world.cluster.delete(...world.cluster.list("NodePool"));
    await world.runUntilQuiet();

    expectInStep(world, 0);
  });

  test("pods are told when it is used up, and get nodes once it is raised", async () => {
    const world = scene({ objects: [web(3)] });
    world.azure.control({ kind: "quota", bucket: "cores", limit: 4 });
    await world.runUntilQuiet();
    expect(saidOf(world, "Pod")).toMatch(/FailedScheduling: .*quota/);
    expectInStep(world, 2);

    world.azure.control({ kind: "quota", bucket: "cores", limit: 100 });

    await world.runUntil(() => world.cluster.running() === 3, 10 * MINUTE);
  });
});

describe("no capacity", () => {
  test("a VM that fails late is removed, and the next choice is tried without the timer", async () => {
    const world = scene({ nodePools: twoFamilies(), objects: [web(1)] });
    Object.assign(world.host.switches, { timer: false });
    world.azure.control({ kind: "capacity", size: SMALL, available: false });

    await world.runUntil(() => world.cluster.running() === 1, 4 * MINUTE);
    await world.runUntilQuiet();

    expect(world.azure.vmsEverCreated()[0]).toMatchObject({ size: { name: SMALL }, state: "deleted" });
    expectInStep(world, 1);
  });

  test("spot falls back to on-demand", async () => {
    const pool = onDemandPool({ sizes: [SMALL], capacityTypes: ["spot", "on-demand"] });
    const world = scene({ nodePools: [pool], objects: [web(1)] });
    world.azure.control({
      kind: "refuseCreate",
      code: "OperationNotAllowed",
      status: 409,
      message: "Operation could not be completed as it results in exceeding approved LowPriorityCores quota.",
    });

    await world.runUntil(() => world.cluster.running() === 1, MINUTE);

    expect(createsIn(world).map(({ sent }) => sent.body.priority === "Spot")).toEqual([true, false]);
  });

  test("what one cluster learns spares the others in its subscription, until it expires", async () => {
    const nodePools = [
      onDemandPool({ sizes: [SMALL, OTHER_SMALL], requirements: [oneOf(LABEL.zone, `${HOME.location}-1`)] }),
    ];
    const world = scene({ nodePools, objects: [web(1)] });
    const other = world.addCluster({ name: "other", nodePools });
    world.azure.control({ kind: "failCreate", code: "ZonalAllocationFailed" });
    await world.runUntil(() => world.cluster.running() === 1);
    world.host.restart();

    other.add(web(1));
    await world.runFor(2 * HOUR);
    other.scale("web", 2);
    await world.runUntilQuiet();

    expect(world.azure.vmsEverCreated().map(({ size }) => size.name)).toEqual([SMALL, OTHER_SMALL, OTHER_SMALL, SMALL]);
  });

  test("a claim with no choice left is deleted with a warning", async () => {
    const world = scene({ nodePools: [], objects: [nodeClaim({ sizes: [SMALL] })] });
    world.azure.control({ kind: "capacity", available: false });

    await world.runUntil(() => world.cluster.claims().length === 0, 10 * MINUTE);
    await world.runUntilQuiet();

    expect(warningsIn(world)).toMatch("InsufficientCapacityError");
    expect(createsIn(world).length).toBeGreaterThan(0);
    expectInStep(world, 0);
  });

  test("a size that the subscription may not use is never asked for", async () => {
    const world = scene({ nodePools: twoFamilies(), objects: [web(1)] });
    world.azure.control({ kind: "restrictSize", size: SMALL });

    await world.runUntilQuiet();

    expect([sizesIn(world), refusals(world)]).toEqual([[OTHER_SMALL], []]);
  });

  test("a size that is missing from one SKU list is still offered", async () => {
    const world = await serving(1, { nodePools: twoFamilies() });
    const lists = () => world.calls.made("azure.listSkus").length;
    const before = lists();
    world.azure.control({ kind: "partialSkus", omit: [SMALL] });
    await world.runUntil(() => lists() > before, 25 * HOUR);

    world.cluster.scale("web", 2);
    await world.runUntilQuiet();

    expect(world.azure.vmsEverCreated().map(({ size }) => size.name)).toEqual([SMALL, SMALL]);
  });
});

describe("an error that no retry can cure", () => {
  test.each([
    ["InvalidParameter", 400, "The value of parameter imageReference is invalid."],
    ["RequestDisallowedByPolicy", 403, "Resource was disallowed by policy 'Require a cost-centre tag'."],
    ["LocationIsOfferRestricted", 400, "Subscriptions are restricted from provisioning in this location."],
  ])("%s is repeated in a warning, ends its claim, and does not loop", async (code, status, message) => {
    const world = scene({ objects: [web(1)] });
    world.azure.control({ kind: "refuseCreate", count: 10_000, code, status, message });

    await world.runFor(10 * SECOND);
    expect(warningsIn(world)).toContain(message);
    expect(world.cluster.api.current(world.cluster.claimsEverMade()[0])).toBeUndefined();
    for (let restarts = 0; restarts < 12; restarts++) {
      await world.runFor(10 * MINUTE);
      world.host.restart();
    }
    expect(createsIn(world).length).toBeLessThan(15);

    world.azure.control({ kind: "refuseCreate", count: 0 });
    await world.runUntil(() => world.cluster.running() === 1, 2 * HOUR);
  });

  test("is not confused with one that passes", async () => {
    const world = scene({ objects: [web(1)] });
    world.azure.control({ kind: "refuseCreate", count: 2, code: "InternalServerError", status: 500 });

    await world.runUntil(() => world.cluster.running() === 1, 4 * MINUTE);

    expect(createsIn(world)).toHaveLength(3);
    expect(world.cluster.claimsEverMade()).toHaveLength(1);
  });
});

describe("throttling", () => {
  test("Retry-After is obeyed across invocations and restarts, with none kept waiting", async () => {
    const world = await serving(1);
    world.azure.control({ kind: "throttle", calls: "writes", forMs: 4 * MINUTE });
    world.cluster.scale("web", 2);
    await world.runFor(MINUTE);
    world.host.restart();

    const tookMs = await world.runUntil(() => world.azure.machines().length === 2, 10 * MINUTE);

    expect(throttled(world)).toHaveLength(1);
    expect(tookMs).toBeLessThan(3 * MINUTE + 10 * SECOND);
    expect(world.cluster.claimsEverMade()).toHaveLength(2);
  });

  test("a burst of 300 nodes slows down as the allowance runs low, and is hardly ever refused", async () => {
    const world = scene({
      nodePools: [onDemandPool({ sizes: [SMALL] })],
      objects: [deployment("api", 300, { cpu: "1500m" })],
    });

    await world.runUntil(() => world.azure.machinesEverMade().length === 300, 30 * SECOND);
    // The timer is enough for the rest, and saves a pass for each change to each Node.
    world.host.switches.relay = false;
    await world.runUntilQuiet();

    expect(throttled(world).length).toBeLessThan(10);
    expect(world.cluster.running()).toBe(300);
    expectInStep(world, 300);
  });

  test("a node takes one write and at most 4 calls to launch, and at most 3 to delete", async () => {
    const world = scene({ objects: [web(10)] });
    const vmCalls = () => world.calls.made(({ name }) => /^azure\.\w+(Vm|Nic|Disk)$/.test(name));
    await world.runUntilQuiet();
    const launching = vmCalls();

    world.cluster.delete(world.cluster.get("NodePool", "general"));
    await world.runUntilQuiet();

    expect(launching.filter(({ sideEffect }) => sideEffect)).toHaveLength(10);
    expect(launching.length).toBeLessThanOrEqual(40);
    expect(vmCalls().length - launching.length).toBeLessThanOrEqual(30);
    expectInStep(world, 0);
  });
});

test("a price list's Cloud Services rows never price a node", async () => {
  const world = scene({ nodePools: [onDemandPool({ sizes: [SMALL] })], objects: [web(1)] });

  await world.runUntilQuiet();

  const rows = pricesIn(world.azure.machines()[0].location).filter(({ armSkuName }) => armSkuName === SMALL);
  const priceOf = (product) =>
    rows.find((row) => product.test(row.productName) && row.type === "Consumption" && !/Spot|Low/.test(row.skuName))
      .retailPrice;
  const { pricePerHour } = JSON.parse(world.cluster.claims()[0].metadata.annotations["joinery.dev/attempt"]);
  expect(pricePerHour).toBe(priceOf(/Series$/));
  expect(pricePerHour).toBeLessThan(priceOf(/Cloud Services$/));
});
