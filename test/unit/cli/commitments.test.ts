import { parseCommitments } from "../../../cli/commitments/file.ts";
import { parseManifests } from "../../../cli/manifests/manifests.ts";
import { catalogRows } from "../../../cli/catalog/choose.ts";
import { pricedCatalog } from "../../../cli/plan/pools.ts";
import { planManifests } from "../../../cli/plan/result.ts";
import { invoiceByHour } from "../../../cli/replay/commitments.ts";
import { deployment, manifest, onDemandPool, onePerNode } from "../../../sandbox/simulate/builders.ts";
import { planAndOptimum } from "../../bench/commitment-cases.ts";

const rows = await catalogRows({});
const parse = (text) =>
  parseCommitments({ name: "c.yaml", text: typeof text === "string" ? text : JSON.stringify(text) });
const reserved = (size, quantity, more = {}) => ({
  size: `Standard_${size}`,
  location: "southcentralus",
  quantity,
  ...more,
});
const SUBSCRIPTION = "/subscriptions/aaaaaaaa-0000-4000-8000-000000000001";

function planned(file, ...objects) {
  const text = objects.map((each) => JSON.stringify({ apiVersion: "apps/v1", ...each })).join("\n---\n");
  const result = planManifests(parseManifests([{ name: "m.yaml", text }]), rows, { commitments: parse(file) });
  return { ...result, sizes: result.nodeClaims.map(({ instanceType }) => instanceType.slice(9)).sort() };
}
const apart = (name, replicas, more = {}) => deployment(name, replicas, { ...onePerNode(name), ...more });

describe("the file", () => {
  const reservation = {
    id: "/providers/microsoft.capacity/reservationOrders/1/reservations/2",
    location: "southcentralus",
    sku: { name: "Standard_E8s_v5" },
    properties: {
      displayName: "big",
      provisioningState: "Succeeded",
      reservedResourceType: "VirtualMachines",
      quantity: 10,
      instanceFlexibility: "On",
      appliedScopeType: "Single",
      appliedScopes: [SUBSCRIPTION],
      appliedScopeProperties: null,
      expiryDateTime: "2028-03-01T00:00:00.0000000Z",
    },
  };
  const changed = (properties) => ({
    ...reservation,
    id: undefined,
    properties: { ...reservation.properties, ...properties },
  });
  const savingsPlan = {
    sku: { name: "Compute_Savings_Plan" },
    displayName: "plan",
    commitment: { amount: 5, currencyCode: "USD", grain: "Hourly" },
    term: "P3Y",
    appliedScopeType: "Shared",
  };

  test("reads the same in Joinery's form as from two az commands in a row", () => {
    const listed = [
      reservation,
      reservation,
      changed({ provisioningState: "Split" }),
      changed({ reservedResourceType: "SqlDatabases" }),
    ];
    const printed = [listed, [], [savingsPlan]].map((list) => `${JSON.stringify(list, null, 2)}\n`).join("");
    const own = {
      reservations: [
        reserved("E8s_v5", 10, { name: "big", flexible: true, scopes: [SUBSCRIPTION], expires: "2028-03-01" }),
      ],
      savingsPlans: [{ name: "plan", dollarsPerHour: 5, term: "P3Y" }],
    };
    expect(parse(printed)).toEqual(parse(own));
    expect(parse(own)).toHaveLength(2);
  });

  test("counts nothing whose scope or currency it cannot judge", () => {
    const inEuros = { ...savingsPlan, commitment: { amount: 5, currencyCode: "EUR" } };
    const { notes, uncoveredPerHour, pricePerHour } = planned(
      [changed({ appliedScopeType: "ManagementGroup" }), inEuros],
      apart("web", 1),
    );
    expect(uncoveredPerHour).toBe(pricePerHour);
    expect(notes.join("\n")).toMatch(/big is not used.*scope[^]*plan is not used.*EUR/);
  });

  test.each([
    ["", /is empty/],
    ["reservation: []", /has no field reservation; its fields are reservations, savingsPlans/],
    [{ reservations: [reserved("E8s_v5", 1.5)] }, /reservations\[0\].quantity: must be a whole number/],
    [{ reservations: [reserved("E8s_v5", 1, { expiry: "2028-03-01" })] }, /has no field expiry/],
    [{ reservations: [reserved("E8s_v5", 1, { expires: "March" })] }, /expires: must be a date/],
    [{ savingsPlans: [{ dollarsPerHour: 5, discount: 30 }] }, /discount: must be a percentage/],
    [{ savingsPlans: [{ dollarsPerHour: -5 }] }, /dollarsPerHour: must be a number of dollars/],
    [[{ name: "an order", reservations: [] }], /item 1: is no reservation.*az reservations list/],
  ])("refuses %j", (text, error) => expect(() => parse(text)).toThrow(error));
});

describe("a plan", () => {
  test("has ten reserved nodes where ten are reserved", () => {
    const { sizes, commitments } = planned({ reservations: [reserved("E8s_v5", 10)] }, deployment("web", 400));
    expect(sizes.filter((size) => size === "E8s_v5")).toHaveLength(10);
    expect(commitments).toMatchObject([{ used: 10, unused: 0 }]);
  });

  test("covers a larger size in part only under a flexible reservation", () => {
    const pod = deployment("db", 1, { cpu: "7", memory: "50Gi" });
    const [exact, flexible] = [false, true].map((flexible) =>
      planned({ reservations: [reserved("E4s_v5", 1, { flexible })] }, pod),
    );
    expect(exact).toMatchObject({ sizes: ["E8as_v5"], uncoveredPerHour: 0.544 });
    expect(flexible).toMatchObject({ sizes: ["E8s_v5"], pricePerHour: 0.604, uncoveredPerHour: 0.302 });
  });

  test("leaves the Nodes of the manifests their share", () => {
    const labels = { "node.kubernetes.io/instance-type": "Standard_E2s_v5" };
    const node = manifest(
      "Node",
      "old",
      { spec: { unschedulable: true }, status: { allocatable: { cpu: "2", memory: "14Gi" } } },
      { labels },
    );
    expect(planned({ reservations: [reserved("E2s_v5", 2)] }, node, apart("web", 2)).sizes).toEqual([
      "E2s_v5",
      "F2s_v2",
    ]);
  });

  test.each([10, undefined])("gives a reservation to the pool that cannot use spot, with the weight %s", (weight) => {
    const pools = [
      onDemandPool({ name: "steady", weight }),
      onDemandPool({ name: "cheap", weight: 5, capacityTypes: ["spot", "on-demand"] }),
    ];
    const pods = ["steady", "cheap"].map((name) =>
      deployment(name, 1, { nodeSelector: { "karpenter.sh/nodepool": name } }),
    );
    const { nodeClaims } = planned({ reservations: [reserved("E2s_v5", 1)] }, ...pools, ...pods);
    expect(nodeClaims.filter(({ uncoveredPerHour }) => uncoveredPerHour === 0)).toMatchObject([{ nodePool: "steady" }]);
  });

  test("says why a commitment is of no use", () => {
    const reservations = [reserved("E8s_v5", 1), reserved("X9", 1), reserved("D2s_v5", 1, { expires: "2020-01-01" })];
    const pool = onDemandPool({ sizes: ["Standard_D2s_v5"] });
    const { notes, uncoveredPerHour } = planned(
      { reservations, savingsPlans: [{ dollarsPerHour: 1 }] },
      pool,
      apart("web", 1),
    );
    expect(notes.join("\n")).toMatch(/No pool allows[^]*has no size[^]*expired on 2020-01-01[^]*Give it a discount/);
    expect(uncoveredPerHour).toBe(0.115);
  });

  test("is nearly always the best there is, and never claims to beat it", async () => {
    const gaps = [];
    for (let seed = 1; seed <= 25; seed++) {
      const { result, optimum } = await planAndOptimum(seed);
      gaps.push((result.uncoveredPerHour - optimum) / result.pricePerHour);
    }
    expect(Math.min(...gaps)).toBeGreaterThan(-0.0005);
    expect(gaps.filter((gap) => gap > 0.0005).length).toBeLessThanOrEqual(2);
  }, 60_000);
});

test("a replay is matched hour by hour: parts of an hour add up, nothing rolls over, and spot is never covered", () => {
  const machine = (createdS, deletedS, capacityType = "on-demand") => ({
    size: "Standard_E8s_v5",
    capacityType,
    pricePerHour: 1,
    createdS,
    deletedS,
  });
  const machines = [
    machine(0, 1800),
    machine(0, 1800),
    machine(3600, 7200, "spot"),
    machine(7200, 10_800),
    machine(7200, 9000),
  ];
  const hours = invoiceByHour(
    machines,
    parse({ reservations: [reserved("E8s_v5", 1)] }),
    pricedCatalog(rows, []),
    10_800,
  );
  expect(hours.map(({ uncovered, used }) => [uncovered, ...used.values()])).toEqual([
    [0, 1],
    [1, 0],
    [0.5, 1],
  ]);
});
