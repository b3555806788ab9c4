import { allows } from "../../../shared/scheduling/matching/requirements.ts";
import {
  allowedBy,
  anyOf,
  ARCH,
  CAPACITY,
  HOST,
  needing,
  node,
  oneOf,
  placedOn,
  planFor,
  pods,
  pool,
  poolsOf,
  PREFERRED,
  reasonsOf,
  REQUIRED,
  rule,
  SIZE,
  sizesOf,
  term,
  typesWith,
  ZONE,
  ZONES,
} from "./fixtures.ts";

const CPUS = "karpenter.azure.com/sku-cpu";
const FAMILY = "karpenter.azure.com/sku-family";
const within = (...requirements) => ({ pools: [pool("general", { requirements })] });
const web = pods(1, "web");

test.each([
  ["In", ["4"], ["4"]],
  ["NotIn", ["4"], ["3", "5", "big", undefined]],
  ["Exists", [], ["3", "4", "5", "big"]],
  ["DoesNotExist", [], [undefined]],
  ["Gt", ["4"], ["5"]],
  ["Gte", ["4"], ["4", "5"]],
  ["Lt", ["4"], ["3"]],
  ["Lte", ["4"], ["3", "4"]],
  ["Gt", ["3.5"], []],
])("%s %j allows %j", (operator, values, allowed) => {
  const passes = (value) => allows([rule("n", operator, ...values)], value ? { n: value } : {});
  expect(["3", "4", "5", "big", undefined].filter(passes)).toStrictEqual(allowed);
});

test("repeated keys intersect, and a claim's bounds are inclusive", () => {
  const result = planFor(web, within(rule(CPUS, "Gt", "2"), rule(CPUS, "Lt", "16"), rule(CPUS, "NotIn", "4")));
  expect(allowedBy(result.claims[0], SIZE)).toEqual(["Standard_F8s_v2", "Standard_D8s_v5"]);
  expect(result.claims[0].requirements).toEqual(
    expect.arrayContaining([rule(CPUS, "Gte", "3"), rule(CPUS, "Lte", "15")]),
  );
});

test("old label names mean the new ones, on pods and on pools", () => {
  const old = pods(1, "old", { nodeSelector: { "beta.kubernetes.io/arch": "arm64" } });
  const result = planFor(old, within(oneOf("failure-domain.beta.kubernetes.io/zone", ZONES[1])));
  expect([sizesOf(result), allowedBy(result.claims[0], ZONE)]).toEqual([["D4ps_v5"], [ZONES[1]]]);
});

describe("a custom label", () => {
  const team = (name) => pods(1, name, { nodeSelector: { team: name } });

  test("that the pool omits meets only NotIn and DoesNotExist", () => {
    const shy = pods(1, "shy", needing([rule("team", "NotIn", "red"), rule("tier", "DoesNotExist")]));
    const result = planFor([shy, team("red")]);
    expect(result.claims[0].pods).toEqual(shy);
    expect(reasonsOf(result)).toEqual(["needs team=red; pool general does not set that label"]);
  });

  test.each([oneOf("team", "red", "blue"), rule("team", "Exists")])(
    "that the pool leaves open is set per claim",
    (open) => {
      const { claims } = planFor([team("red"), team("blue")], within(open));
      expect(claims.map(({ labels, pods }) => [labels.team, pods[0].metadata.name]).sort()).toEqual([
        ["blue", "blue-0"],
        ["red", "red-0"],
      ]);
    },
  );
});

test("an existing node must have even a well-known label", () => {
  const result = planFor(pods(1, "web", { nodeSelector: { [ARCH]: "amd64" } }), { nodes: [node("bare")] });
  expect([placedOn(result), sizesOf(result)]).toEqual([{}, ["D2s_v5"]]);
});

describe("a claim's alternatives", () => {
  test("are every size, zone and capacity type that suits its pods", () => {
    const [claim] = planFor(pods(1, "big", { cpu: 6 }), within(oneOf(CAPACITY, "spot", "on-demand"))).claims;
    expect(claim.offering.capacityType).toBe("spot");
    expect(allowedBy(claim, SIZE)).toEqual(["Standard_F8s_v2", "Standard_D8s_v5", "Standard_D16s_v5"]);
    expect(allowedBy(claim, ZONE)).toEqual(ZONES);
    expect(allowedBy(claim, CAPACITY)).toEqual(["on-demand", "spot"]);
  });

  test("need one available offering with both the zone and the capacity type", () => {
    const instanceTypes = typesWith({
      unavailable: [{ size: "Standard_D2s_v5", zone: ZONES[0], capacityType: "spot" }],
    });
    const picky = pods(1, "picky", { nodeSelector: { [ZONE]: ZONES[0], [CAPACITY]: "spot" } });
    const result = planFor(picky, {
      pools: [pool("any", { instanceTypes, requirements: [rule(CAPACITY, "Exists")] })],
    });
    expect(allowedBy(result.claims[0], SIZE)).not.toContain("Standard_D2s_v5");
  });
});

describe("minValues", () => {
  const threeFamilies = within({ ...oneOf(FAMILY, "D", "E", "F"), minValues: 3 });

  test("keeps nodes small enough for that many values", () => {
    const { claims } = planFor(pods(8, "web"), threeFamilies);
    expect(claims.map(({ pods }) => pods.length)).toEqual([4, 4]);
    expect(claims[0].requirements).toContainEqual({ ...oneOf(FAMILY, "D", "E", "F"), minValues: 3 });
  });

  test("refuses a pod that leaves too few", () => {
    expect(reasonsOf(planFor(pods(1, "big", { cpu: 6 }), threeFamilies))).toEqual([
      `fits too few sizes of pool general to leave 3 values of ${FAMILY}; lower minValues or widen the pool`,
    ]);
  });

  test("is lowered under BestEffort, before a lighter pool is tried, and only where it must be", () => {
    const pools = [
      pool("heavy", { weight: 9, requirements: threeFamilies.pools[0].pool.spec.template.spec.requirements }),
      pool(),
    ];
    const setting = { pools, minValuesPolicy: "BestEffort" };
    const [claim] = planFor(pods(1, "big", { cpu: 6 }), setting).claims;
    expect(claim).toMatchObject({ pool: pools[0].pool, minValuesRelaxed: true });
    expect(claim.requirements.find(({ key }) => key === FAMILY).minValues).toBe(2);
    expect(planFor(web, setting).claims[0].minValuesRelaxed).toBeUndefined();
  });
});

describe("preferences", () => {
  const preferring = (...zones) => ({
    affinity: {
      nodeAffinity: {
        [PREFERRED]: zones.map((zone, at) => ({
          weight: at + 1,
          preference: { matchExpressions: [oneOf(ZONE, zone)] },
        })),
      },
    },
  });
  const zonesFor = (rules, setting) => allowedBy(planFor(pods(1, "web", rules), setting).claims[0], ZONE);

  test("are given up from the heaviest down", () => {
    expect(zonesFor(preferring(ZONES[0], ZONES[1], "mars"))).toEqual([ZONES[1]]);
    expect(zonesFor(preferring("mars"))).toEqual(ZONES);
  });

  test("are dropped under Ignore", () => {
    expect(zonesFor(preferring(ZONES[1]), { preferencePolicy: "Ignore" })).toEqual(ZONES);
  });

  test("required terms are tried in order, and the last is never dropped", () => {
    expect(zonesFor(needing(oneOf(ZONE, "mars"), oneOf(ZONE, ZONES[2]), oneOf(ZONE, ZONES[0])))).toEqual([ZONES[2]]);
    expect(planFor(pods(1, "web", needing(oneOf(ZONE, "mars"), oneOf(ZONE, "venus")))).claims).toEqual([]);
  });

  test("a PreferNoSchedule taint is put up with last", () => {
    const shunned = pool("shunned", { weight: 9, taints: [{ key: "spare", effect: "PreferNoSchedule" }] });
    expect(poolsOf(planFor(web, { pools: [shunned, pool()] }))).toEqual(["general"]);
    expect(poolsOf(planFor(web, { pools: [shunned] }))).toEqual(["shunned"]);
  });

  test("give way when the limits have run out", () => {
    const pools = [
      pool("one", { requirements: [oneOf(ZONE, ZONES[0])], limits: { cpu: "2" } }),
      pool("two", { requirements: [oneOf(ZONE, ZONES[1])] }),
    ];
    const result = planFor(pods(4, "web", preferring(ZONES[0])), { pools });
    expect([poolsOf(result), result.unschedulable]).toEqual([["one", "two"], []]);
  });
});

test.each([
  [{ key: "gpu", operator: "Exists" }, 1],
  [{ operator: "Exists" }, 1],
  [{ key: "gpu", value: "5" }, 1],
  [{ key: "gpu", value: "6" }, 0],
  [{ key: "gpu", operator: "Gt", value: "4" }, 1],
  [{ key: "gpu", operator: "Exists", effect: "NoExecute" }, 0],
])("toleration %j gets %i nodes", (toleration, count) => {
  const pools = [pool("gpu", { taints: [{ key: "gpu", value: "5", effect: "NoSchedule" }] })];
  expect(planFor(pods(1, "web", { tolerations: [toleration] }), { pools }).claims).toHaveLength(count);
});

test.each([
  [{ resourceClaims: [{ name: "gpu" }] }, "it has resourceClaims, but they have yet to be read"],
  [
    { nodeSelector: { [HOST]: "old" } },
    "kubernetes.io/hostname=old, and a new node of pool general would have another name",
  ],
  [{ nodeSelector: { "karpenter.sh/other": "true" } }, "does not set that label"],
  [
    {
      affinity: {
        nodeAffinity: { [REQUIRED]: { nodeSelectorTerms: [{ matchFields: [oneOf("metadata.name", "a")] }] } },
      },
    },
    "would have another name",
  ],
  [{ cpu: "lots" }, '"lots" is not a quantity'],
  [{ cpu: "4e5000" }, "its request for cpu is negative or too large"],
  [{ cpu: 200 }, "needs 200 CPU; the largest size that pool general allows has 16 free"],
  [{ nodeSelector: { [ARCH]: "s390x" } }, "needs kubernetes.io/arch=s390x; pool general offers only amd64, arm64"],
  [{ nodeSelector: { constructor: "x" } }, "needs constructor=x; pool general does not set that label"],
])("a pod with %j is told why, and stops no other", (rules, reason) => {
  const result = planFor([pods(1, "odd", rules), web]);
  expect(reasonsOf(result)).toEqual([expect.stringContaining(reason)]);
  expect(result.claims[0].pods).toEqual(web);
});

test("reasons go pool by pool, the heaviest first", () => {
  const pools = [
    pool("empty", { requirements: [oneOf(ARCH, "s390x")] }),
    pool("gpu", { weight: 9, taints: [{ key: "gpu", effect: "NoSchedule" }] }),
    pool("sold-out", {
      requirements: [oneOf(SIZE, "Standard_D2s_v5")],
      instanceTypes: typesWith({ unavailable: [{}] }),
    }),
  ];
  expect(reasonsOf(planFor(web, { pools }))[0].split(". ")).toEqual([
    "does not tolerate pool gpu's taint gpu:NoSchedule",
    "Pool empty has no size that meets its requirement kubernetes.io/arch=s390x; change it, as its sizes have only amd64, arm64",
    "Fits only sizes of pool sold-out that Azure cannot supply at present (Standard_D2s_v5); allow more sizes or zones, or wait",
  ]);
});

test.each([
  [
    { requirements: [oneOf(ARCH, "amd64"), oneOf("karpenter.azure.com/sku-hyperv-generation", "2")] },
    "karpenter.azure.com/sku-hyperv-generation=2; remove it, as no size has that label",
  ],
  [
    { requirements: [oneOf(SIZE, "Standard_D2s_v5"), oneOf(ARCH, "arm64"), oneOf("kubernetes.io/os", "linux")] },
    "kubernetes.io/arch=arm64 as well as those before it",
  ],
  [{ labels: { team: "a" }, requirements: [oneOf("team", "b")] }, "contradict each other on team"],
  [{ requirements: [oneOf("team", "a"), oneOf("team", "b")] }, "contradict each other on team"],
  [{ instanceTypes: [] }, "has no size that suits its node class"],
])("a pool with %j names what leaves it no size", (options, reason) => {
  expect(reasonsOf(planFor(web, { pools: [pool("empty", options)] }))[0]).toContain(reason);
});

const byField = (field) => ({
  affinity: { nodeAffinity: { [REQUIRED]: { nodeSelectorTerms: [{ matchFields: [field] }] } } },
});

test.each([
  needing(rule(HOST, "NotIn", "old")),
  byField(rule("metadata.name", "NotIn", "old")),
  needing(oneOf(HOST, "gone"), oneOf(ARCH, "arm64")),
  { nodeSelector: { "karpenter.sh/initialized": "true" } },
])("a new node meets %j", (rules) => {
  expect(planFor(pods(1, "web", rules), { nodes: [node("old")] }).claims).toHaveLength(1);
});

test.each([{ nodeSelector: { [HOST]: "b" } }, byField(oneOf("metadata.name", "b"))])(
  "%j goes to that node",
  (rules) => {
    expect(placedOn(planFor(pods(1, "web", rules), { nodes: [node("a"), node("b")] }))).toEqual({ b: 1 });
  },
);

describe("rules that are too large", () => {
  const many = (length, make) => Array.from({ length }, (_, index) => make(`key${index}`));
  const preferring = (count) =>
    many(count, (key) => ({ weight: 1, preference: { matchExpressions: [rule(key, "Exists")] } }));
  const podTerms = many(400, (key) => term(key, "odd"));

  test.each([
    [
      "200000",
      {
        affinity: {
          nodeAffinity: { [PREFERRED]: preferring(60), [REQUIRED]: anyOf(...many(60, (key) => rule(key, "Exists"))) },
        },
      },
    ],
    ["200000", { affinity: { podAffinity: { [REQUIRED]: podTerms } } }],
    ["200000", { topologySpreadConstraints: podTerms.map((each) => ({ ...each, maxSkew: 1 })) }],
    ["5000", { tolerations: many(5001, (key) => ({ key })) }],
    ["5000", needing(rule(HOST, "NotIn", ...many(5001, String)))],
    ["32", { requests: Object.fromEntries(many(31, (key) => [`example.com/${key}`, 1])) }],
  ])("cost only their pod, which hears of the limit of %s", (limit, rules) => {
    const result = planFor([pods(1, "odd", rules), web]);
    expect(reasonsOf(result)).toEqual([expect.stringMatching(`limit .*is ${limit};`)]);
    expect(result.claims[0].pods).toEqual(web);
  });

  test("do not include a hundred preferences", () => {
    expect(
      planFor(pods(1, "web", { affinity: { nodeAffinity: { [PREFERRED]: preferring(100) } } })).claims,
    ).toHaveLength(1);
  });
});
