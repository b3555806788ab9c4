// Each saving is checked by lifting its obstacle, and seeing what the bill then does.
import { deployment, disruptionBudget, onDemandPool, spotPool } from "../../../sandbox/simulate/builders.ts";
import { ANNOTATION } from "../../../shared/api/names.ts";
import { HOURS_PER_MONTH } from "../../../shared/util/figures.ts";
import { MEDIUM, scene, SMALL } from "../support.ts";
import { get, statusOf } from "./support.ts";

const LARGE = "Standard_D16as_v5";
const disruption = { consolidateAfter: "30s", budgets: [{ nodes: "100%" }] };
const monthly = async (world) => (await statusOf(world)).totals.pricePerHour * HOURS_PER_MONTH;

async function savingsOf(world) {
  const { body, writes } = await get(world, "/savings");
  expect({ notes: body.notes, writes }).toEqual({ notes: [], writes: [] });
  return body.savings;
}

async function expectSaving(world, kind, obstacle, lift) {
  await world.runUntilQuiet();
  const [savings, before] = [await savingsOf(world), await monthly(world)];
  const saving = savings.find((each) => each.kind === kind);
  expect(saving).toMatchObject({ cluster: "main", obstacle: expect.stringMatching(obstacle) });
  lift(world.cluster);
  await world.runUntilQuiet();
  expect(before - (await monthly(world))).toBeCloseTo(saving.dollarsPerMonth, 0);
  expect((await savingsOf(world)).filter((each) => each.kind === kind)).toEqual([]);
}

/** One small pod of `cart`, left behind on a large node. */
async function leftBehind(podOptions = {}, poolDisruption = {}, objects = []) {
  const world = scene({
    nodePools: [onDemandPool({ sizes: [SMALL, LARGE], disruption: { ...disruption, ...poolDisruption } })],
    objects: [deployment("cart", 1, podOptions), deployment("bulk", 1, { cpu: "12" }), ...objects],
  });
  await world.runUntilQuiet();
  world.cluster.scale("bulk", 0);
  return world;
}

const patchPool = (spec) => (cluster) => cluster.patch(cluster.api.get("NodePool", "general"), { spec });
const held = { annotations: { [ANNOTATION.doNotDisrupt]: "true" } };

test("a PodDisruptionBudget", async () => {
  const budget = disruptionBudget("cart", { maxUnavailable: 0 });
  const world = await leftBehind({}, {}, [budget]);
  await expectSaving(world, "budget", /^1 node is held by default\/cart's disruption budget$/, (cluster) =>
    cluster.delete(budget),
  );
});

test("do-not-disrupt together with a pool's budget", async () => {
  const world = await leftBehind(held, { budgets: [{ nodes: "0" }] });
  const words = /held by default\/cart's do-not-disrupt annotation and pool general's disruption budget/;
  await expectSaving(world, "doNotDisrupt", words, (cluster) => {
    patchPool({ disruption })(cluster);
    cluster.patch(cluster.list("Pod")[0], { metadata: { annotations: { [ANNOTATION.doNotDisrupt]: null } } });
  });
});

test("a pool that never consolidates", async () => {
  const world = await leftBehind({}, { consolidateAfter: "Never" });
  await expectSaving(world, "poolSettings", /pool general's consolidateAfter: Never/, patchPool({ disruption }));
});

test("a pool's requirements", async () => {
  const world = scene({ nodePools: [onDemandPool({ sizes: [LARGE], disruption })], objects: [deployment("cart", 3)] });
  await world.runUntilQuiet();
  const { template } = onDemandPool({
    requirements: [{ key: "karpenter.azure.com/sku-family", operator: "In", values: ["D", "E", "F"] }],
  }).spec;
  await expectSaving(
    world,
    "poolRequirements",
    /pool general's requirements on node.kubernetes.io\/instance-type/,
    patchPool({ template }),
  );
});

test("cheaper sizes that consolidation would never move to are no saving", async () => {
  const annotations = { [ANNOTATION.minimumSaving]: "95%" };
  const nodePools = [onDemandPool({ sizes: [LARGE], disruption, annotations })];
  const world = scene({ nodePools, objects: [deployment("cart", 3)] });
  await world.runUntilQuiet();
  expect([world.cluster.running(), await savingsOf(world)]).toEqual([3, []]);
});

test("a missing toleration of spot", async () => {
  const taints = [{ key: "example.com/spot", effect: "NoSchedule" }];
  const world = scene({
    nodePools: [
      onDemandPool({ sizes: [MEDIUM], disruption }),
      spotPool({ name: "spot", sizes: [MEDIUM], taints, disruption }),
    ],
    objects: [deployment("cart", 3)],
  });
  await expectSaving(
    world,
    "spotTolerations",
    /^default\/cart could run on spot, given a toleration of example.com\/spot$/,
    (cluster) => {
      cluster.scale("cart", 0);
      cluster.add(deployment("cart-2", 3, { tolerations: [{ operator: "Exists", key: taints[0].key }] }));
      cluster.delete(cluster.claims()[0]);
    },
  );
});

test("a held node that its pods need is no saving", async () => {
  const world = scene({ nodePools: [onDemandPool({ disruption })], objects: [deployment("cart", 3, held)] });
  await world.runUntilQuiet();
  expect(await savingsOf(world)).toEqual([]);
});

test("a held node that a reservation pays for is no saving, and what is unused is listed once for the fleet", async () => {
  const world = await leftBehind(held);
  world.addCluster({ name: "other" });
  world.applyCommitments([{ kind: "reservation", name: "big", size: LARGE, location: "southcentralus", quantity: 3 }]);
  await world.runUntilQuiet();
  expect(await savingsOf(world)).toEqual([
    {
      kind: "unusedCommitment",
      nodes: 0,
      dollarsPerMonth: expect.closeTo(2 * 0.6 * (await monthly(world))),
      obstacle: `reservation big has 2 of its 3 ${LARGE} unused`,
    },
  ]);
  const { total, net } = (await get(world, "/spend?since=5m")).body;
  expect(net.total / total).toBeCloseTo(0.6);
});
