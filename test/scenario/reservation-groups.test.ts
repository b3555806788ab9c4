import { DEFAULT_SCOPES } from "../../sandbox/azure/layout.ts";
import { aksClass, azureClass, onDemandPool, spotPool } from "../../sandbox/simulate/builders.ts";
import { MINUTE } from "../../sandbox/simulate/clock.ts";
import { APP_ROLE } from "../../sandbox/app-role.ts";
import { LABEL } from "../../shared/api/names.ts";
import { expectInStep, MEDIUM, saidOf, scene, SMALL, SMALL_FAMILY, web } from "./support.ts";

const [{ subscriptionID, resourceGroup, location }] = DEFAULT_SCOPES;
const groupNamed = (name: string) =>
  `/subscriptions/${subscriptionID}/resourceGroups/${resourceGroup}/providers/Microsoft.Compute/capacityReservationGroups/${name}`;
const spec = { capacityReservationGroupID: groupNamed("steady") };
const IN_ZONE = { nodeSelector: { [LABEL.zone]: `${location}-2` } };

function reserved(reservation = {}, options = {}) {
  const world = scene({
    nodeClasses: [azureClass("default", spec)],
    nodePools: [onDemandPool({ sizes: [MEDIUM] })],
    ...options,
  });
  const units = { group: "steady", size: MEDIUM, zone: "2", quantity: 3, ...reservation };
  world.azure.control({ kind: "capacityReservation", ...units });
  return world;
}
const inGroup = (world) => world.azure.machines().filter(({ reservationGroupID }) => reservationGroupID);

const onAks = (aksNodes: string) => ({
  nodeClasses: [aksClass("default", spec)],
  nodePools: [onDemandPool({ classKind: "AKSNodeClass", sizes: [MEDIUM] })],
  settings: { aksNodes },
});

test.each([
  ["VMs", {}],
  ["AKS machines", onAks("machines")],
  ["agent pools", onAks("agent-pools")],
])("%s take a group's free units with no quota left, and no more", async (_, options) => {
  const world = reserved({ quantity: 4, usedByOthers: 1 }, options);
  world.azure.control({ kind: "quota", bucket: SMALL_FAMILY, limit: 12 });

  world.cluster.add(web(5));
  await world.runFor(10 * MINUTE);

  expect(world.cluster.running("web")).toBe(3);
  expect(inGroup(world).map(({ zone }) => zone)).toEqual(["2", "2", "2"]);
  expect(world.azure.calls().filter(({ method, status }) => method === "PUT" && status === 409)).toEqual([]);
  expectInStep(world, 3);
  expect(saidOf(world, world.cluster.list("NodePool")[0].spec.template.spec.nodeClassRef.kind)).toContain(
    `${MEDIUM} in zone ${location}-2: 0 of 4 free`,
  );
});

const CONSOLIDATING = { nodePools: [onDemandPool({ disruption: { consolidateAfter: "30s" } })] };
const placesIn = (world) =>
  world.azure
    .machines()
    .map(({ size, reservationGroupID }) => (reservationGroupID ? `reserved ${size.name}` : `${size.vcpus} vCPUs`))
    .sort();

test("free units go before cheaper sizes, and keep their nodes", async () => {
  const world = reserved({ quantity: 3, usedByOthers: 1 }, CONSOLIDATING);

  world.cluster.add(web(4));
  await world.runFor(60 * MINUTE);

  expect(placesIn(world)).toEqual(["2 vCPUs", "2 vCPUs", `reserved ${MEDIUM}`, `reserved ${MEDIUM}`]);
  expect(world.azure.machinesEverMade()).toHaveLength(4);
});

test.each(["no crash", "azure.createVm", "kube.evict.Pod"])(
  "two clusters that overfill a group at once keep just its units, and then rest (%s)",
  async (crashAfter) => {
    const world = reserved({ quantity: 2 }, CONSOLIDATING);
    const other = world.addCluster({ name: "other", nodeClasses: [azureClass("default", spec)], ...CONSOLIDATING });
    await world.runFor(2 * MINUTE);
    world.host.crashOnce({ after: crashAfter });

    for (const cluster of world.clusters) cluster.add(web(2));
    await world.runUntil(() => inGroup(world).length === 4, MINUTE);
    await world.runUntilQuiet(45 * MINUTE);

    expect(placesIn(world)).toEqual(["2 vCPUs", "2 vCPUs", `reserved ${MEDIUM}`, `reserved ${MEDIUM}`]);
    expect([world.cluster.running("web"), other.running("web")]).toEqual([2, 2]);
    expect([world.azure.machinesEverMade().length, world.host.crashCount()]).toEqual([
      6,
      crashAfter === "no crash" ? 0 : 1,
    ]);
    expectInStep(world, 4);
  },
);

test("a static pool takes the free units before it spreads over zones", async () => {
  const world = reserved({ quantity: 2 }, { nodePools: [onDemandPool({ replicas: 4, sizes: [MEDIUM] })] });
  await world.runUntilQuiet();
  expect(
    world.azure
      .machines()
      .map(({ zone }) => zone)
      .sort(),
  ).toEqual(["1", "2", "2", "3"]);
});

test("a node moves into a unit that comes free, and out of one that is given up", async () => {
  const world = reserved({ quantity: 0 }, CONSOLIDATING);
  const reserve = (quantity) =>
    world.azure.control({ kind: "capacityReservation", group: "steady", size: MEDIUM, zone: "2", quantity });
  world.cluster.add(web(2));
  await world.runFor(10 * MINUTE);

  reserve(1);
  await world.runFor(90 * MINUTE);
  expect(placesIn(world)).toEqual(["2 vCPUs", `reserved ${MEDIUM}`]);

  reserve(0);
  await world.runFor(90 * MINUTE);
  expect(placesIn(world)).toEqual(["2 vCPUs", "2 vCPUs"]);
});

test("a free unit is used though Azure has lately had no room for its size", async () => {
  const world = reserved({ quantity: 1, usedByOthers: 1 });
  world.azure.control({ kind: "capacity", available: false });
  world.cluster.add(web(2, IN_ZONE));
  await world.runFor(3 * MINUTE);
  expect(world.cluster.running("web")).toBe(0);

  world.azure.control({ kind: "capacityReservation", group: "steady", size: MEDIUM, zone: "2", quantity: 1 });
  await world.runFor(10 * MINUTE);

  expect(world.cluster.running("web")).toBe(1);
});

test("a unit that somebody else takes first is not tried again and again", async () => {
  const world = reserved({ quantity: 1 });
  await world.runUntilQuiet();
  world.azure.control({ kind: "capacity", available: false });
  const taken = { group: "steady", size: MEDIUM, zone: "2", quantity: 1, usedByOthers: 1 };
  world.azure.control({ kind: "capacityReservation", ...taken });

  world.cluster.add(web(1, IN_ZONE));
  await world.runFor(10 * MINUTE);

  expect(world.azure.machinesEverMade()).toHaveLength(1);
});

test.each([
  ["another size", { nodePools: [onDemandPool({ sizes: [SMALL] })] }],
  ["spot", { nodePools: [spotPool({ sizes: [MEDIUM] })] }],
])("%s launches outside the group", async (_, options) => {
  const world = reserved({}, options);

  world.cluster.add(web(1, IN_ZONE));
  await world.runUntilQuiet();

  expect(world.cluster.running("web")).toBe(1);
  expect(inGroup(world)).toEqual([]);
});

test("a group that does not exist stops no launch, and the class says so", async () => {
  const world = reserved({ group: "other" });

  world.cluster.add(web(1, IN_ZONE));
  await world.runUntilQuiet();

  expect(world.cluster.running("web")).toBe(1);
  expect(saidOf(world, "AzureNodeClass")).toContain(
    "GroupUnusable: spec.capacityReservationGroupID: Azure cannot find",
  );
});

test("a launch that may not join the group is made outside it", async () => {
  const world = reserved();
  world.azure.control({ kind: "role", actions: APP_ROLE.filter((action) => !action.endsWith("/deploy/action")) });

  world.cluster.add(web(2, IN_ZONE));
  await world.runFor(3 * MINUTE);

  expect(world.cluster.running("web")).toBe(2);
  expect(inGroup(world)).toEqual([]);
  expect(saidOf(world, "AzureNodeClass")).toMatch(/LaunchRefused: .*deploy\/action/);
});

test("a group that the registry does not allow is never read", async () => {
  const elsewhere = groupNamed("steady").replace(resourceGroup, "finance");
  const world = reserved({}, { nodeClasses: [azureClass("default", { capacityReservationGroupID: elsewhere })] });

  world.cluster.add(web(1));
  await world.runFor(MINUTE);

  expect(world.azure.calls().filter(({ path }) => path.includes("finance"))).toEqual([]);
  expect(saidOf(world, "AzureNodeClass")).toContain(`--allow ${elsewhere}`);
});
