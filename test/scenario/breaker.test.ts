import { DEFAULT_SCOPES } from "../../sandbox/azure/layout.ts";
import { azureClass, classIn, deployment, onDemandPool } from "../../sandbox/simulate/builders.ts";
import { HOUR, MINUTE } from "../../sandbox/simulate/clock.ts";
import { conditionOf } from "../../shared/api/core/conditions.ts";
import { LABEL } from "../../shared/api/names.ts";
import { createsIn, MEDIUM, saidOf, scene, serving, sizesIn, SMALL, web } from "./support.ts";

const OTHER_SMALL = "Standard_D2s_v5";
const zone = (number) => `southcentralus-${number}`;
const health = (world, pool = "general") => conditionOf(world.cluster.get("NodePool", pool), "NodeRegistrationHealthy");
const backedOff = (world) => [
  ...new Set(world.cluster.events("BackingOff").map(({ message }) => /Backing off (.*?) until/.exec(message)[1])),
];

/** Machines that match start, and never reach the API server. */
const neverJoin = (world, matches) =>
  world.azure.onMachine(
    ({ change, machine }) => change === "started" && matches(machine) && world.cluster.kubelets.cutOff(machine.name),
  );

describe("machines that never join", () => {
  test("a dead zone is backed off alone, and its pods run elsewhere after one try", async () => {
    const world = scene({ objects: [web(9)] });
    neverJoin(world, (machine) => machine.zone === "1");

    await world.runUntil(() => world.cluster.running() === 9, 18 * MINUTE);
    await world.runFor(10 * MINUTE);

    expect(backedOff(world)).toEqual([`zone ${zone(1)} of pool general`]);
    expect(health(world).message).toMatch(`Zone ${zone(1)} of pool general is backing off`);
    expect(saidOf(world, "Pod")).toMatch(`Backing off zone ${zone(1)}`);

    world.cluster.scale("web", 12);
    await world.runUntil(() => world.cluster.running() === 12, 2 * MINUTE);
    expect(world.azure.vmsEverCreated()).toHaveLength(15);

    await world.runFor(5 * HOUR);
    world.cluster.scale("web", 21);
    await world.runUntil(() => world.cluster.running() >= 20, 2 * MINUTE);
  });

  test("a wish to spread gives way to a zone that has just failed", async () => {
    const spread = { topologyKey: LABEL.zone, maxSkew: 1, whenUnsatisfiable: "ScheduleAnyway" };
    const topologySpreadConstraints = [{ ...spread, labelSelector: { matchLabels: { app: "web" } } }];
    const world = scene({ objects: [web(3, { topologySpreadConstraints })] });
    neverJoin(world, (machine) => machine.zone === "1");

    await world.runUntil(() => world.cluster.running() === 3, 18 * MINUTE);
  });

  test("one bad machine does not send all later ones to one zone", async () => {
    const world = scene({ objects: [web(1)] });
    world.azure.control({ kind: "neverJoin" });
    await world.runUntil(() => world.cluster.running() === 1);

    world.cluster.scale("web", 12);
    await world.runUntil(() => world.cluster.running() === 12, 2 * MINUTE);

    const zones = Object.values(Object.groupBy(world.azure.machines(), (machine) => machine.zone));
    expect(zones.map(({ length }) => length)).toEqual([4, 4, 4]);
  });

  test("a pod that is pinned to a dead zone gets few machines, and holds up no other", async () => {
    const world = await serving(2);
    neverJoin(world, (machine) => machine.zone === "3");
    world.cluster.add(deployment("pinned", 1, { nodeSelector: { [LABEL.zone]: zone(3) } }));

    await world.runFor(6 * HOUR);
    expect(world.azure.vmsEverCreated().length - 2).toBeLessThanOrEqual(10);
    expect(saidOf(world, "Pod")).toMatch(/FailedScheduling: .*zone southcentralus-3 of pool general is backing off/);

    world.cluster.add(deployment("other", 3, { cpu: "3", nodeSelector: { [LABEL.zone]: zone(2) } }));
    await world.runUntil(() => world.cluster.running("other") === 3, 2 * MINUTE);
  });

  test("a size that never joins is passed over after one try", async () => {
    const world = scene({ nodePools: [onDemandPool({ sizes: [SMALL, OTHER_SMALL] })], objects: [web(6)] });
    neverJoin(world, ({ size }) => size.name === SMALL);

    await world.runUntil(() => world.cluster.running() === 6, 19 * MINUTE);

    expect(backedOff(world)).toEqual([`size ${SMALL} of pool general`]);
    expect(world.azure.vmsEverCreated()).toHaveLength(12);
  });

  test("a size that has stopped joining is passed over, though older nodes of it work", async () => {
    const world = await serving(1, { nodePools: [onDemandPool({ sizes: [SMALL, OTHER_SMALL] })] });
    neverJoin(world, ({ size }) => size.name === SMALL);
    world.cluster.scale("web", 2);

    await world.runUntil(() => world.cluster.running() === 2, 18 * MINUTE);
  });

  test("spot nodes that never join give way to on-demand ones", async () => {
    const world = scene({ nodePools: [onDemandPool({ capacityTypes: ["spot", "on-demand"] })], objects: [web(1)] });
    neverJoin(world, ({ spot }) => spot);

    await world.runUntil(() => world.cluster.running() === 1, 35 * MINUTE);

    expect(backedOff(world)).toEqual(["spot of pool general"]);
  });

  test("a size that has failed twice is left for one that costs double", async () => {
    const nodePools = [onDemandPool({ sizes: [SMALL, MEDIUM], capacityTypes: ["spot", "on-demand"] })];
    const world = scene({ nodePools, objects: [web(1)], settings: { ttlAfterNotRegistered: "4m" } });
    neverJoin(world, (machine) => machine.size.name === SMALL);

    await world.runUntil(() => world.cluster.running() === 1);

    expect(world.azure.vmsEverCreated().map(({ size }) => size.name)).toEqual([SMALL, SMALL, MEDIUM]);
  });

  test("a pool that keeps failing in a pod's zone gives way to another there, and only there", async () => {
    const nodePools = [onDemandPool({ name: "first", weight: 10, sizes: [SMALL, "Standard_D8as_v5"] }), onDemandPool()];
    const world = scene({ nodePools, settings: { ttlAfterNotRegistered: "4m" } });
    neverJoin(world, (machine) => machine.name.includes("first") && machine.zone === "3");
    world.cluster.add(deployment("pinned", 1, { nodeSelector: { [LABEL.zone]: zone(3) } }));
    await world.runUntil(() => world.cluster.running() === 1, 10 * MINUTE);

    world.cluster.add(deployment("other", 1, { cpu: "3" }));
    await world.runUntil(() => world.cluster.running() === 2, 2 * MINUTE);

    const pools = createsIn(world).map(({ target }) => /-(first|general)-/.exec(target)[1]);
    expect(pools).toEqual(["first", "first", "general", "first"]);
  });

  test("a new image that never joins is named, and a burst is not bought twice", async () => {
    const world = await serving(1, { nodePools: [onDemandPool({ disruption: { budgets: [{ nodes: "0" }] } })] });
    const nodeClass = world.cluster.get("AzureNodeClass", "default");
    const imageID = nodeClass.spec.imageID.replace("1.0.0", "2.0.0");
    world.cluster.patch(nodeClass, { spec: { imageID } });
    neverJoin(world, () => true);
    world.cluster.scale("web", 13);

    await world.runFor(HOUR);

    expect(backedOff(world).at(-1)).toBe(`image ${imageID} of pool general`);
    expect(world.azure.vmsEverCreated().length).toBeLessThanOrEqual(1 + 12 + 3);
  });

  test("an annotation ends the wait when the cure lay outside the pool", async () => {
    const world = scene({ objects: [web(2)], settings: { ttlAfterNotRegistered: "2m" } });
    let isBroken = true;
    neverJoin(world, () => isBroken);
    await world.runFor(90 * MINUTE);
    expect(world.azure.machines()).toEqual([]);
    expect(health(world).message).toMatch("kubectl annotate nodepool general --overwrite joinery.dev/retry=");

    isBroken = false;
    const annotations = { "joinery.dev/retry": "1" };
    world.cluster.patch(world.cluster.get("NodePool", "general"), { metadata: { annotations } });

    await world.runUntil(() => world.cluster.running() === 2, 3 * MINUTE);
  });

  test("Nodes that something deletes as they join are not bought again and again", async () => {
    const world = scene({ objects: [web(1)] });
    world.cluster.api.watch("Node", (node, before) => {
      if (node && !before) world.clock.after(3000, () => world.cluster.delete(node));
    });

    await world.runFor(HOUR);

    expect(world.azure.vmsEverCreated().length).toBeLessThanOrEqual(8);
    expect(health(world)).toMatchObject({ status: "False", reason: "NodeDeleted" });
  });
});

describe("Azure's refusals", () => {
  const refuse = (world, fault) => world.azure.control({ kind: "refuseCreate", count: 1000, ...fault });

  test.each([
    ["InvalidParameter", 400, `The VM size '${SMALL}' cannot boot with OS image or disk.`],
    ["BadRequest", 400, "The selected VM size cannot boot Hypervisor Generation '1'."],
    ["RequestDisallowedByPolicy", 403, "Resource was disallowed by policy 'finance-7'."],
  ])("%s for one size leads to the next at once", async (code, status, message) => {
    const world = scene({ nodePools: [onDemandPool({ sizes: [SMALL, OTHER_SMALL] })], objects: [web(1)] });
    refuse(world, { size: SMALL, code, status, message });

    await world.runUntil(() => world.cluster.running() === 1, MINUTE);

    expect(sizesIn(world)).toEqual([OTHER_SMALL]);
    expect(createsIn(world)).toHaveLength(2);
  });

  test("a refused size leads to a much dearer one if no other is allowed", async () => {
    const world = scene({ nodePools: [onDemandPool({ sizes: [SMALL, MEDIUM] })], objects: [web(1)] });
    refuse(world, { size: SMALL, code: "RequestDisallowedByPolicy", status: 403, message: "Not allowed." });

    await world.runUntil(() => world.cluster.running() === 1, MINUTE);

    expect(sizesIn(world)).toEqual([MEDIUM]);
  });

  test.each([1, 20])("a policy that refuses every size to %i nodes is found out in four more tries", async (nodes) => {
    const world = scene({ objects: [web(nodes)] });
    refuse(world, { code: "RequestDisallowedByPolicy", status: 403, message: "This VM size is not allowed." });

    await world.runFor(20_000);

    expect(createsIn(world)).toHaveLength(nodes + 4);
    expect(health(world).message).toMatch(/^Pool general is backing off until .*This VM size is not allowed/);
  });

  test.each([1, 2, 4])("with no spot, %i nodes go on-demand within 6 failed launches, and return", async (nodes) => {
    const nodePools = [onDemandPool({ capacityTypes: ["spot", "on-demand"], disruption: {} })];
    const world = scene({ nodePools, objects: [web(nodes)] });
    world.azure.control({ kind: "capacity", spot: true, available: false });

    await world.runUntil(() => world.cluster.running() === nodes, 6 * MINUTE);
    expect(world.azure.vmsEverCreated().findIndex(({ spot }) => !spot)).toBeLessThanOrEqual(6);
    await world.runFor(HOUR);
    expect(world.azure.vmsEverCreated().length).toBeLessThan(20 + nodes);

    world.azure.control({ kind: "capacity", spot: true, available: true });
    await world.runUntil(() => world.azure.machines().every(({ spot }) => spot), 2 * HOUR);
  });

  test("a zone with no capacity holds up only the pods that need it", async () => {
    const world = scene({ objects: [deployment("pinned", 1, { nodeSelector: { [LABEL.zone]: zone(1) } })] });
    world.azure.control({ kind: "capacity", zone: "1", available: false });
    await world.runFor(20 * MINUTE);
    expect(backedOff(world)).toEqual([`zone ${zone(1)} of pool general`]);
    expect(createsIn(world).length).toBeLessThanOrEqual(10);

    world.cluster.add(web(3));
    await world.runUntil(() => world.cluster.running("web") === 3, 2 * MINUTE);
  });

  test.each([403, 429, 503])("a subscription that answers %i gives way to another", async (status) => {
    const [home, away] = DEFAULT_SCOPES;
    const world = await serving(1, {
      nodeClasses: [azureClass(), classIn("away", away)],
      nodePools: [onDemandPool({ weight: 50 }), onDemandPool({ name: "overflow", nodeClass: "away" })],
    });
    world.azure.control({ kind: "outage", forMs: 24 * HOUR, status, subscriptionID: home.subscriptionID });
    world.cluster.scale("web", 4);

    await world.runUntil(() => world.cluster.running() === 4, 8 * MINUTE);
  });

  test("shortages do not use up the tries for other errors", async () => {
    const world = scene({ objects: [web(1)] });
    world.azure.control({ kind: "failCreate", code: "ZonalAllocationFailed", count: 2 });
    await world.runUntil(() => createsIn(world).length === 2);
    refuse(world, { code: "InternalServerError", status: 500, count: 2 });

    await world.runUntil(() => world.cluster.running() === 1, 5 * MINUTE);

    expect(world.cluster.claimsEverMade()).toHaveLength(1);
    expect(createsIn(world)).toHaveLength(5);
  });
});

test("nodes that are going count against a pool's limit once they exceed it themselves", async () => {
  const world = await serving(2, { nodePools: [onDemandPool({ limits: { nodes: "2" } })] });
  world.host.failFor(HOUR, "azure.deleteVm", { status: 409 });

  for (let round = 0; round < 4; round++) {
    world.cluster.delete(...world.cluster.claims());
    await world.runFor(7 * MINUTE);
  }

  expect(world.azure.machines()).toHaveLength(4);
});
