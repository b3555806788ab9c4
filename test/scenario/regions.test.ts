import { DEFAULT_SCOPES } from "../../sandbox/azure/layout.ts";
import { pricesIn, skusIn } from "../../sandbox/catalog/catalog.ts";
import { classIn, onDemandPool } from "../../sandbox/simulate/builders.ts";
import { MINUTE } from "../../sandbox/simulate/clock.ts";
import { get } from "./operate/support.ts";
import { MEDIUM, saidOf, scene, sizesIn, SMALL, web } from "./support.ts";

const [HOME, , NEIGHBOUR] = DEFAULT_SCOPES;
const priceCalls = (world, status) =>
  world.azure.calls().filter((call) => call.service === "prices" && call.status === status);

test("a price list longer than a minute's allowance is read on from where it stopped, once for a region", async () => {
  const nodeClasses = [classIn("default", HOME), classIn("neighbour", NEIGHBOUR)];
  const [free, world] = [scene(), scene({ nodeClasses, objects: [web(1)] })];
  free.azure.control({ kind: "prices", pageSize: 30, requestsPerMinute: 100 });
  world.azure.control({ kind: "prices", pageSize: 30, requestsPerMinute: 5 });
  await free.runFor(MINUTE);

  await world.runUntil(() => world.cluster.running() === 1, 6 * MINUTE);

  const pages = priceCalls(free, 200).length;
  expect(pages).toBe(13);
  expect(priceCalls(world, 200)).toHaveLength(pages);
  const refusedAtMs = [...new Set(priceCalls(world, 429).map(({ atMs }) => atMs))];
  expect(refusedAtMs).toHaveLength(2);
  expect(refusedAtMs[1] - refusedAtMs[0]).toBeGreaterThanOrEqual(MINUTE);
});

test.each([
  ["01/01/9999", SMALL],
  ["04/03/2026", SMALL],
  ["03/04/2026", MEDIUM],
])("on 2 March 2026, with the small size retiring on %s, a node is a %s", async (value, size) => {
  const retirement = { name: "RetirementDateUtc", value };
  const skus = skusIn(HOME.location).map((sku) =>
    sku.name === SMALL ? { ...sku, capabilities: [...sku.capabilities, retirement] } : sku,
  );
  const azure = { catalog: { skusIn: () => skus, pricesIn } };
  const world = scene({ azure, nodePools: [onDemandPool({ sizes: [SMALL, MEDIUM] })], objects: [web(1)] });
  await world.runFor(MINUTE);
  expect(sizesIn(world)).toEqual([size]);
});

test("a subscription that has not registered Compute is named, with the cure", async () => {
  const world = scene({ objects: [web(1)] });
  world.azure.control({ kind: "computeProvider", subscriptionID: HOME.subscriptionID, registered: false });
  await world.runFor(MINUTE);

  expect(saidOf(world, "NodePool")).toContain("ProviderNotRegistered");
  expect((await get(world, "/doctor")).body.checks.map(({ cure }) => cure)).toContain(
    `Run: az provider register --subscription ${HOME.subscriptionID} --namespace Microsoft.Compute`,
  );
});

test("the app's roles reach only the groups that were onboarded", async () => {
  const world = scene({ nodeClasses: [], objects: [web(1)] });
  const { subscriptionID } = HOME;
  const resourceGroup = world.azure.aks[0].nodeResourceGroup;
  world.configure({
    scopes: [HOME, { subscriptionID, resourceGroup }].map(({ resourceGroup }) => ({ subscriptionID, resourceGroup })),
  });
  world.cluster.add(classIn("default", { ...HOME, resourceGroup }));
  await world.runFor(MINUTE);

  expect(saidOf(world, "NodePool")).toContain("AuthorizationFailed");
  const { checks } = (await get(world, "/doctor")).body;
  expect(checks.filter(({ check, result }) => check === "permissions" && result === "failed")).toMatchObject([
    { message: expect.stringContaining(`${resourceGroup}, the app lacks`) },
  ]);
});
