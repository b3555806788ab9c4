import * as fc from "fast-check";
import { balanceAt } from "../../../shared/commitments/cover.ts";
import { addedPriceOfPlan } from "../../../shared/scheduling/supply/prepaid.ts";
import { plan } from "../../../shared/scheduling/plan.ts";
import * as make from "./fixtures.ts";
import { launchable, misfits, topologyProblems, violations } from "./validator.ts";

const { ARCH, CAPACITY, HOST, SIZE, ZONE, ZONES, oneOf, rule } = make;
const SEED = Number(process.env.SEED ?? 1);
const RUNS = Number(process.env.RUNS ?? 1);
const check = (arbitrary, runs, test) => fc.assert(fc.property(arbitrary, test), { seed: SEED, numRuns: runs * RUNS });

const one = fc.constantFrom;
const rarely = (arbitrary, otherwise = {}) => fc.oneof({ arbitrary: one(otherwise), weight: 3 }, arbitrary);
const merged = (...parts) => fc.tuple(...parts).map((each) => each.reduce(deepMerge, {}));
const deepMerge = (a, b) => ({
  ...a,
  ...b,
  ...((a.affinity || b.affinity) && { affinity: { ...a.affinity, ...b.affinity } }),
});

const app = one("a", "b", "c");
const taint = { key: "dedicated", effect: "NoSchedule" };
const requests = fc.record({
  cpu: one("0", "100m", "500m", "1", "1500m", "3", "7"),
  memory: one("128Mi", "1Gi", "3Gi", "12Gi"),
});
const nodeRules = merged(
  rarely(
    one(
      { nodeSelector: { [ZONE]: ZONES[1] } },
      { nodeSelector: { [ARCH]: "arm64" } },
      { nodeSelector: { team: "red" } },
      make.needing(rule(ZONE, "NotIn", ZONES[0], "0")),
      make.needing(rule("karpenter.azure.com/sku-cpu", "Gt", "4"), oneOf(CAPACITY, "spot")),
      { requests: { "nvidia.com/gpu": 1 } },
      make.mounting("data"),
    ),
  ),
  rarely(one({ ports: [{ containerPort: 80, hostPort: 80 }] })),
  rarely(one({ tolerations: [{ key: "dedicated", operator: "Exists" }] })),
);
const podRule = (kind, keys = [HOST, ZONE]) => fc.tuple(one(...keys), app).map(([key, name]) => kind(key, name));
const spreadRule = fc
  .tuple(one(HOST, ZONE, ZONE, CAPACITY), app, one(1, 1, 2))
  .map(([key, name, maxSkew]) => make.spread(key, name, { maxSkew }));
const preference = one(
  {
    affinity: {
      nodeAffinity: { [make.PREFERRED]: [{ weight: 1, preference: { matchExpressions: [oneOf(ZONE, ZONES[2])] } }] },
    },
  },
  make.spread(ZONE, "a", { whenUnsatisfiable: "ScheduleAnyway" }),
  { affinity: { podAntiAffinity: { [make.PREFERRED]: [{ weight: 1, podAffinityTerm: make.term(HOST, "b") }] } } },
);
const podRules = merged(
  rarely(preference),
  rarely(podRule(make.apart)),
  rarely(podRule(make.near)),
  rarely(spreadRule),
);

const podsWith = (rules, { fewest = 1, kinds, replicas }, prefix = "new") =>
  fc
    .array(fc.tuple(fc.integer({ min: 1, max: replicas }), app, rules), { minLength: fewest, maxLength: kinds })
    .map((all) =>
      all.flatMap(([count, app, spec], at) => make.pods(count, `${prefix}${at}`, { ...spec, labels: { app } })),
    );

const poolRules = one(
  [],
  [oneOf(ARCH, "amd64")],
  [oneOf(CAPACITY, "spot", "on-demand")],
  [oneOf(ZONE, ZONES[0], ZONES[1])],
  [rule("karpenter.azure.com/sku-cpu", "Lt", "9")],
);
const shortOfD4 = make.typesWith({
  unavailable: [{ size: "Standard_D4s_v5", zone: ZONES[0] }, { family: "standardFFamily" }],
  nodeCost: 0.02,
});
const plainPool = fc.record({
  requirements: poolRules,
  weight: one(undefined, 10),
  taints: one(undefined, undefined, [taint]),
  labels: one(undefined, { team: "red" }),
  instanceTypes: one(undefined, shortOfD4),
});
const fussyPool = merged(
  plainPool,
  rarely(one({ limits: { cpu: "12" } }, { limits: { nodes: "2" } }, { limits: { cpu: "60", memory: "100Gi" } })),
  rarely(
    one(
      { requirements: [{ ...rule(SIZE, "Exists"), minValues: 3 }] },
      { requirements: [oneOf("team", "red", "blue")], labels: undefined },
    ),
  ),
);
const poolsOf = (settings, maxLength = 3) =>
  fc.array(settings, { minLength: 1, maxLength }).map((all) => all.map((each, at) => make.pool(`pool${at}`, each)));

const daemonSets = fc.subarray([
  make.daemonSet("logs", { cpu: "200m", tolerations: [{ operator: "Exists" }] }),
  make.daemonSet("edge", {
    cpu: "500m",
    nodeSelector: { [ZONE]: ZONES[0] },
    ports: [{ containerPort: 80, hostPort: 80 }],
  }),
]);
const storage = one({
  claims: [make.claimOf("data", { volumeName: "disk" })],
  volumes: [make.diskIn("disk", ZONES[2])],
});
const bound = podsWith(merged(requests, rarely(podRule(make.apart))), { kinds: 2, replicas: 2 }, "old");
const nodes = fc
  .array(
    fc.record({
      zone: one(...ZONES),
      cpu: one(4, 16),
      closed: one(false, false, true),
      taints: one([], [], [taint]),
      pods: bound,
    }),
    { maxLength: 3 },
  )
  .map((all) => all.map((each, at) => make.node(`node${at}`, each)));
const quota = (remaining) => ({
  description: "the D family's quota",
  remaining,
  charge: (_pool, { size }) => (size.family === "standardDFamily" ? size.vcpus : 0),
});

/** A counterexample is printed without its catalog. */
const brief = (input) => ({
  ...input,
  [fc.toStringMethod]: () => JSON.stringify(input, (key, value) => (key === "instanceTypes" ? undefined : value)),
});
const inputs = (pods, setting) =>
  fc
    .tuple(pods, fc.record({ daemonSets, storage, ...setting }))
    .map(([waiting, rest]) => brief(make.inputOf(waiting, rest)));
const anything = (size) =>
  inputs(podsWith(merged(requests, nodeRules, podRules), size), {
    pools: poolsOf(fussyPool),
    nodes,
    limits: rarely(one([quota(10)], [quota(100)]), []),
    effort: one("quick", "full"),
  });

test("every plan is valid, and says why of each pod that it leaves", async () => {
  let placed = 0;
  let left = 0;
  await check(anything({ kinds: 6, replicas: 6 }), 250, (input) => {
    const result = plan(input);
    expect(violations(input, result)).toEqual([]);
    for (const { reason } of result.unschedulable) expect(reason).toMatch(/^(?!.*(undefined|NaN)).*pool pool\d/);
    left += result.unschedulable.length;
    placed += input.pods.length - result.unschedulable.length;
  });
  expect(left).toBeGreaterThan(50);
  expect(placed).toBeGreaterThan(left);
});

test("large plans are valid too, and equal input gives an equal plan", async () => {
  const outline = ({ claims }) =>
    claims.map(({ offering, requirements, pods }) => [
      offering,
      requirements,
      pods.map(({ metadata }) => metadata.name),
    ]);
  await check(anything({ kinds: 10, replicas: 80 }), 12, (input) => {
    const result = plan(input);
    expect(violations(input, result)).toEqual([]);
    expect(outline(plan(structuredClone({ ...input, limits: [] })))).toEqual(outline(plan({ ...input, limits: [] })));
  });
});

const commitments = fc
  .subarray(
    [
      { kind: "reservation", name: "a", size: "Standard_E4s_v5", location: "westus2", quantity: 3 },
      { kind: "reservation", name: "b", size: "Standard_D2s_v5", location: "westus2", quantity: 5 },
      { kind: "reservation", name: "c", size: "Standard_D4s_v5", location: "westus2", quantity: 1, flexible: true },
      { kind: "savingsPlan", name: "d", quantity: 0.5, discount: 0.3 },
    ],
    { minLength: 1 },
  )
  .map((all) => ({ balance: balanceAt(all, 0), placeOf: () => ({ location: "westus2" }) }));

test("with commitments a plan is valid, and no worse than one that ignores them", async () => {
  await check(fc.tuple(anything({ kinds: 6, replicas: 8 }), commitments), 80, ([ignoring, commitments]) => {
    const input = { ...ignoring, commitments };
    const [result, without] = [plan(input), plan(ignoring)];
    expect(violations(input, result)).toEqual([]);
    expect(result.unschedulable.length).toBeLessThanOrEqual(without.unschedulable.length);
    if (input.effort === "full" && result.unschedulable.length === without.unschedulable.length)
      expect(addedPriceOfPlan(commitments, result)).toBeLessThanOrEqual(addedPriceOfPlan(commitments, without) + 1e-6);
  });
});

const onSale = (input) => launchable(input).filter(({ offering }) => offering.available);

test("with no limits, a pod is left only if it fits no empty node, and a lighter pool is opened only for need", async () => {
  const setting = { pools: poolsOf(plainPool) };
  await check(inputs(podsWith(merged(requests, nodeRules), { kinds: 6, replicas: 20 }), setting), 60, (input) => {
    const { claims, unschedulable } = plan(input);
    const options = onSale(input);
    const homes = (pod) => options.filter((node) => misfits(node, [pod], input.storage).length === 0);
    for (const { pod } of unschedulable) expect(homes(pod)).toEqual([]);
    for (const { pool, pods } of claims) {
      const isHeavier = (node) => (node.pool.spec.weight ?? 0) > (pool.spec.weight ?? 0);
      // Required terms are tried in order, so the first can outrank a pool's weight.
      expect(pods.some((pod) => pod.spec.affinity || !homes(pod).some(isHeavier))).toBe(true);
    }
  });
});

function* partitions([first, ...rest]) {
  if (!first) return yield [];
  for (const parts of partitions(rest)) {
    yield [[first], ...parts];
    for (const at of parts.keys()) yield parts.with(at, [first, ...parts[at]]);
  }
}

/** Tries every way to share the pods out, and gives each share the cheapest node that holds it. */
function bruteForce(input) {
  const costOf = ({ offering, type }) => offering.price + type.nodeCost;
  const options = onSale(input).sort((a, b) => costOf(a) - costOf(b));
  const known = new Map();
  const cheapest = (pods) => {
    const id = pods.map(({ metadata }) => metadata.name).join();
    if (!known.has(id)) {
      const seats = pods.map((pod) => ({ pod, node: { labels: { [HOST]: "one" } }, isNew: true }));
      const node = topologyProblems(seats).length === 0 && options.find((each) => misfits(each, pods).length === 0);
      known.set(id, node ? costOf(node) : Infinity);
    }
    return known.get(id);
  };
  const all = [...partitions(input.pods)].map((parts) => ({
    nodes: parts.length,
    price: parts.reduce((sum, part) => sum + cheapest(part), 0),
  }));
  return all.sort((a, b) => Math.round((a.price - b.price) * 1e9) || a.nodes - b.nodes)[0];
}

const tiny = (size) => {
  const rules = merged(
    requests,
    rarely(podRule(make.apart, [HOST])),
    rarely(one({ nodeSelector: { [ZONE]: ZONES[0] } }, { nodeSelector: { [ZONE]: ZONES[1] } })),
  );
  const pools = poolsOf(
    fc.record({ requirements: one([], [oneOf(ARCH, "amd64")]), instanceTypes: one(undefined, shortOfD4) }),
    2,
  );
  return inputs(podsWith(rules, size), { pools });
};

test("up to six pods get the cheapest plan there is, and at that price the fewest nodes", async () => {
  await check(tiny({ kinds: 3, replicas: 2 }), 80, (input) => {
    const result = plan(input);
    const best = bruteForce(input);
    expect(make.priceOf(result)).toBeCloseTo(best.price, 6);
    expect(result.claims).toHaveLength(best.nodes);
  });
});

test("seven different pods come within 2% of the cheapest plan on average", async () => {
  const ratios = [];
  await check(tiny({ fewest: 7, kinds: 7, replicas: 1 }), 20, (input) => {
    ratios.push(make.priceOf(plan(input)) / bruteForce(input).price);
    expect(ratios.at(-1)).toBeGreaterThan(0.999999);
  });
  expect(ratios.reduce((a, b) => a + b) / ratios.length).toBeLessThan(1.02);
});

describe("the validator refuses", () => {
  const two = make.pods(2, "a", { cpu: 2 });
  const forged = (rules, setting) => {
    const valid = make.planFor(two);
    const pods = make.pods(2, "a", { cpu: 2, ...rules });
    return violations(make.inputOf(pods, setting), {
      ...valid,
      claims: [{ ...valid.claims[0], pods, ...setting?.pools[0] }],
    });
  };
  test.each([
    ["no cpu", { cpu: 3 }],
    ["a selector", { nodeSelector: { team: "red" } }],
    ["a host port", { ports: [{ hostPort: 80 }] }],
    ["its apart rule", make.apart(HOST, "a")],
    ["its near rule", make.near(ZONE, "b")],
    ["its spread rule", make.spread(ZONE, "a"), {}, [make.node("other", { zone: ZONES[1] })]],
    ["exceeds", {}, { limits: { cpu: "2" } }],
  ])("%s", (problem, rules, settings = {}, nodes = []) => {
    expect(forged(rules, { pools: [make.pool("general", settings)], nodes }).join()).toContain(problem);
  });
});
