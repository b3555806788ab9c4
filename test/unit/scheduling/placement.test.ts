import {
  allowedBy,
  CAPACITY,
  node,
  oneOf,
  perZone,
  placedOn,
  planFor,
  pods,
  pool,
  poolsOf,
  priceOf,
  reasonsOf,
  SIZE,
  sizesOf,
  spread,
  typesWith,
  ZONE,
  ZONES,
} from "./fixtures.ts";

const limitedTo = (limits) => ({ pools: [pool("general", { limits })] });

describe("existing nodes", () => {
  test("are filled first: initialized ones, then by name, and never closed ones", () => {
    const nodes = [node("a", { initialized: false }), node("c"), node("b"), node("0", { closed: true })];
    expect(placedOn(planFor(pods(9, "web"), { nodes }))).toEqual({ b: 4, c: 4, a: 1 });
    expect(placedOn(planFor(pods(5, "web"), { nodes }))).toEqual({ b: 4, c: 1 });
  });

  test("that are on their way keep the pods that were planned for them", () => {
    const waiting = [pods(2, "small", { cpu: 2 }), pods(2, "large", { cpu: 3 })];
    const nodes = [
      node("a", { initialized: false, plannedPods: ["default/small-0", "default/small-1"] }),
      node("b", { initialized: false, cpu: 3, plannedPods: ["default/large-0"] }),
      node("c", { initialized: false, cpu: 3, plannedPods: ["default/large-1"] }),
    ];
    const result = planFor(waiting, { nodes });
    expect([placedOn(result), result.claims]).toEqual([{ a: 2, b: 1, c: 1 }, []]);
  });

  test("draw new nodes away from their zones", () => {
    const nodes = [node("a", { cpu: 0 }), node("b", { cpu: 0, zone: ZONES[1] })];
    expect(perZone(planFor(pods(1, "web"), { nodes }))).toEqual([0, 0, 1]);
  });
});

describe("price", () => {
  test("chooses the sizes, and at equal price there are fewer nodes", () => {
    expect(sizesOf(planFor(pods(8, "lean")))).toEqual(["F8s_v2"]);
    expect(sizesOf(planFor(pods(64, "web", { memory: "3Gi" })))).toEqual(Array(4).fill("D16s_v5"));
  });

  test("includes the cost of each node", () => {
    const withCost = (nodeCost) => ({ pools: [pool("general", { instanceTypes: typesWith({ nodeCost }) })] });
    expect(sizesOf(planFor(pods(16, "lean"), withCost(0)))).toEqual(["F8s_v2", "F8s_v2"]);
    expect(sizesOf(planFor(pods(16, "lean"), withCost(0.2)))).toEqual(["D16s_v5"]);
  });

  test("is least for a large mix whose perfect packing is known", () => {
    // 5 + 3 and 4 + 2 + 1 + 1 each fill the cheapest CPUs there are.
    const waiting = [5, 3, 4, 2, 1, 1].map((cpu, at) => pods(200, `job${at}`, { cpu }));
    expect(priceOf(planFor(waiting)) / (400 * 0.34)).toBeLessThan(1.005);
  });

  test("of 0, from an overlay, still gives a tight plan", () => {
    const overlays = [{ metadata: { name: "prepaid" }, spec: { requirements: [], price: "0" } }];
    const pools = [pool("general", { instanceTypes: typesWith({ overlays }) })];
    expect(planFor([pods(100, "a"), pods(30, "b", { cpu: 2 })], { pools }).claims).toHaveLength(10);
  });

  test("follows an overlay that makes on-demand cheaper than spot", () => {
    const spec = { requirements: [oneOf(CAPACITY, "on-demand")], priceAdjustment: "-90%" };
    const instanceTypes = typesWith({ overlays: [{ metadata: { name: "reserved" }, spec }] });
    const pools = [pool("any", { instanceTypes, requirements: [oneOf(CAPACITY, "spot", "on-demand")] })];
    expect(planFor(pods(1, "web"), { pools }).claims[0].offering).toMatchObject({
      capacityType: "on-demand",
      price: 0.01,
    });
  });
});

describe("capacity learnt from real nodes", () => {
  const learning = (memory) => {
    const instanceTypes = typesWith({ learnt: { Standard_D4s_v5: { memory: memory * 2 ** 30 } } });
    return {
      pools: [pool("general", { instanceTypes, requirements: [oneOf(SIZE, "Standard_D4s_v5", "Standard_E4s_v5")] })],
    };
  };

  test("stops a size being bought again for a pod that it turned out not to hold", () => {
    expect(sizesOf(planFor(pods(1, "db", { memory: "14.5Gi" }), learning(14.8)))).toEqual(["D4s_v5"]);
    expect(sizesOf(planFor(pods(1, "db", { memory: "14.5Gi" }), learning(14.4)))).toEqual(["E4s_v5"]);
  });

  test("uses the memory that the guess would have wasted", () => {
    expect(sizesOf(planFor(pods(2, "db", { memory: "7.6Gi" }), learning(15.6)))).toEqual(["D4s_v5"]);
  });
});

describe("weight", () => {
  const dear = (rest) => pool("dear", { weight: 10, requirements: [oneOf(SIZE, "Standard_E4s_v5")], ...rest });

  test("outranks price", () => {
    expect(poolsOf(planFor(pods(1, "web"), { pools: [pool(), dear()] }))).toEqual(["dear"]);
  });

  test("yields to a lighter pool at a limit", () => {
    const result = planFor(pods(6, "web"), { pools: [pool(), dear({ limits: { cpu: "4" } })] });
    expect([poolsOf(result), result.unschedulable]).toEqual([["dear", "general"], []]);
  });

  test("opens no node where a lighter pool's has room to spare", () => {
    const result = planFor([pods(1, "big", { cpu: 7 }), pods(1, "web")], { pools: [pool(), dear()] });
    expect(poolsOf(result)).toEqual(["general"]);
  });
});

describe("limits", () => {
  test("on CPU are used to the full, and never passed", () => {
    const result = planFor(pods(100, "web"), limitedTo({ cpu: "22" }));
    expect(result.claims.reduce((sum, { instanceType }) => sum + instanceType.capacity.cpu, 0)).toBe(22_000);
    expect(reasonsOf(result)).toEqual(
      Array(78).fill("a node for it in pool general would exceed pool general's limit of 22 cpu"),
    );
  });

  test("on nodes hold within one plan, and make the nodes larger", () => {
    const result = planFor(pods(32, "lean"), limitedTo({ nodes: "2" }));
    expect([sizesOf(result), result.unschedulable]).toEqual([["D16s_v5", "D16s_v5"], []]);
  });

  test("leave a spread even", () => {
    expect(perZone(planFor(pods(30, "web", spread(ZONE, "web")), limitedTo({ cpu: "12" })))).toEqual([4, 4, 4]);
  });

  test("that keep out some spread pods still get the rest packed well", () => {
    const api = pods(9, "api", { cpu: 3, ...spread(ZONE, "api") });
    const web = pods(60, "web", { cpu: "500m", memory: "3Gi", ...spread(ZONE, "web") });
    const result = planFor([api, web], limitedTo({ cpu: "36" }));
    // Each zone's 12 CPUs hold 3 of the first and 6 of the second.
    expect([perZone(result, "api"), perZone(result, "web")]).toEqual([
      [3, 3, 3],
      [6, 6, 6],
    ]);
    expect(priceOf(result)).toBeCloseTo(3 * (0.34 + 0.2));
  });

  test("keep sizes that would pass them out of a claim's alternatives", () => {
    const [claim] = planFor(pods(1, "big", { cpu: 6 }), limitedTo({ cpu: "8" })).claims;
    expect(allowedBy(claim, SIZE)).toEqual(["Standard_F8s_v2", "Standard_D8s_v5"]);
  });

  test("such as a spot quota send the rest to on-demand", () => {
    const limits = [
      {
        description: "spot",
        remaining: 12,
        charge: (_, { size }, { capacityType }) => (capacityType === "spot" ? size.vcpus : 0),
      },
    ];
    const pools = [pool("gpu", { requirements: [oneOf(CAPACITY, "spot", "on-demand")] })];
    const { claims } = planFor(pods(4, "train", { requests: { "nvidia.com/gpu": 1 } }), { pools, limits });
    expect(claims.map(({ offering }) => offering.capacityType).sort()).toEqual(["on-demand", "spot", "spot", "spot"]);
  });
});
