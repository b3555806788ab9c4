import { daemonSet, deployment, onePerNode, oneOf, overlay } from "../../../sandbox/simulate/builders.ts";
import { HOUR, MINUTE, SECOND } from "../../../sandbox/simulate/clock.ts";
import { conditionOf } from "../../../shared/api/core/conditions.ts";
import { ANNOTATION, LABEL } from "../../../shared/api/names.ts";
import { expectInStep, MEDIUM, scene, sizesIn, SMALL, statusOf } from "../support.ts";
import {
  allowConsolidation,
  consolidating,
  editPool,
  evictionsIn,
  expectNothingStray,
  journalOf,
  LARGE,
  oversized,
  passHours,
  quiet,
  serving,
  setDisruption,
  whyOf,
} from "./support.ts";

const allowSizes = (world, ...sizes) =>
  editPool(world, {
    spec: {
      template: {
        spec: { requirements: [oneOf(LABEL.instanceType, ...sizes), oneOf(LABEL.capacityType, "on-demand")] },
      },
    },
  });

describe("an empty node", () => {
  test.each(["WhenEmpty", "WhenEmptyOrUnderutilized", "Balanced"])(
    "goes under %s, DaemonSets and all",
    async (consolidationPolicy) => {
      const world = await serving(3, {
        nodePools: [consolidating({ consolidationPolicy })],
        objects: [daemonSet("agent")],
      });
      world.cluster.scale("web", 0);
      await quiet(world);

      expectInStep(world, 0);
      const moves = await journalOf(world, "disrupt");
      expect(moves.map(({ reason }) => reason)).toEqual(["Empty", "Empty", "Empty"]);
      expect(moves[0].message).toMatch(
        /^Deleting 1 node \(Standard_D2as_v5\) saves \$0\.\d+ an hour and moves 0 pods$/,
      );
    },
  );

  test("waits out consolidateAfter from its last pod event", async () => {
    const world = await serving(1, { nodePools: [consolidating({ consolidateAfter: "5m" })] });
    await world.runFor(5 * MINUTE);
    expect(statusOf(world.cluster.claims()[0], "Consolidatable")).toBe("True");
    world.cluster.scale("web", 0);
    const emptiedAtMs = world.nowMs;
    await world.runFor(4 * MINUTE);

    const [claim] = world.cluster.claims();
    expect(conditionOf(claim, "Consolidatable")).toBeUndefined();
    expect(Date.parse(claim.status.lastPodEventTime)).toBeGreaterThanOrEqual(emptiedAtMs - SECOND);
    expect((await whyOf(world)).reason).toBe("TooYoung");
    await world.runUntil(() => world.cluster.claims().length === 0, 4 * MINUTE);
  });

  test("stays when consolidateAfter is Never", async () => {
    const world = await serving(1);
    world.cluster.scale("web", 0);
    await passHours(world, 1);
    expectInStep(world, 1);
    expect((await whyOf(world)).reason).toBe("ConsolidationOff");
  });

  test("stays if a pod arrives while it is only proposed, and the others go", async () => {
    const world = await serving(3, { nodePools: [consolidating()] });
    world.cluster.scale("web", 0);
    await world.runFor(10 * SECOND);
    expect((await whyOf(world)).reason).toBe("Proposed");
    world.cluster.scale("web", 1);
    await quiet(world);

    expectInStep(world, 1);
    expect(world.azure.vmsEverCreated()).toHaveLength(3);
    expect(evictionsIn(world)).toEqual([]);
  });
});

describe("an underused node", () => {
  test("is replaced by a cheaper one, which is initialized before anything is evicted", async () => {
    const world = await oversized();
    const initialized = [];
    world.calls.observe(
      ({ name }) =>
        name === "kube.evict.Pod" &&
        initialized.push(world.cluster.claims().map((claim) => statusOf(claim, "Initialized"))),
    );
    allowConsolidation(world);
    await quiet(world);

    expect(sizesIn(world)).toEqual([SMALL]);
    expect(initialized).toEqual([["True", "True"]]);
    const [move] = await journalOf(world, "disrupt");
    expect(move.message).toMatch(
      /^Replacing 1 node \(Standard_D8as_v5\) by 1 node \(Standard_D2as_v5\) saves .* and moves 1 pod$/,
    );
    expect(move.pricePerHour).toBeLessThan(0);
    for (const reason of [
      "ConsolidationCandidate",
      "DisruptionLaunching",
      "DisruptionWaitingReadiness",
      "DisruptionTerminating",
    ]) {
      expect(world.cluster.events(reason)).not.toEqual([]);
    }
    expect((await whyOf(world)).reason).toBe("NoCheaperWay");
    expectNothingStray(world);
  });

  test("is deleted when its pods fit on the others", async () => {
    const world = scene({ nodePools: [consolidating({}, { sizes: [MEDIUM] })] });
    world.cluster.add(deployment("filler", 3, { cpu: "2500m" }));
    await quiet(world);
    world.cluster.add(deployment("web", 3));
    await quiet(world);
    world.cluster.scale("filler", 0);
    await quiet(world);

    expectInStep(world, 1);
    expect(world.azure.vmsEverCreated()).toHaveLength(3);
    expect(evictionsIn(world)).toHaveLength(2);
    expect(world.cluster.running("web")).toBe(3);
  });

  test("several are replaced by several in one move", async () => {
    const world = await serving(3, { nodePools: [consolidating({}, { sizes: [LARGE] })] });
    allowSizes(world, SMALL, LARGE);
    await quiet(world);

    expect(sizesIn(world)).toEqual([SMALL, SMALL, SMALL]);
    const moves = await journalOf(world, "disrupt");
    expect(moves.map(({ message }) => message)).toEqual([
      expect.stringMatching(/^Replacing 3 nodes .* by 3 nodes .* moves 3 pods$/),
    ]);
  });

  test("does not send its pods to an empty node that is about to go", async () => {
    const world = await oversized();
    const batch = consolidating({ consolidateAfter: "1m" }, { name: "batch", sizes: [LARGE], weight: 10 });
    world.cluster.add(batch, deployment("job", 1, { cpu: "7" }));
    await world.runUntil(() => world.cluster.running("job") === 1);
    world.cluster.scale("job", 0);
    editPool(world, { spec: { weight: 20 } });
    await world.runFor(40 * SECOND);
    allowConsolidation(world);
    await quiet(world);

    expect(sizesIn(world)).toEqual([SMALL]);
    expect(evictionsIn(world)).toHaveLength(1);
  });

  test("stays under WhenEmpty", async () => {
    const world = await oversized();
    allowConsolidation(world, { consolidationPolicy: "WhenEmpty" });
    await quiet(world);
    expect(sizesIn(world)).toEqual([LARGE]);
    expect((await whyOf(world)).reason).toBe("NotEmpty");
  });

  test("is replaced only for the minimum saving, which the pool can change", async () => {
    const world = await serving(1, { nodePools: [consolidating({}, { sizes: [SMALL, MEDIUM] })] });
    const priced = (size, price) =>
      overlay(size.slice(9, 12).toLowerCase(), { requirements: [oneOf(LABEL.instanceType, size)], price });
    world.cluster.add(priced(SMALL, "1.00"), priced(MEDIUM, "0.97"));
    await quiet(world);
    expect(sizesIn(world)).toEqual([SMALL]);
    expect(await whyOf(world)).toEqual({
      reason: "SavingTooSmall",
      message: expect.stringContaining("$0.030 an hour, under the minimum of $0.050"),
    });

    const annotations = { [ANNOTATION.minimumSaving]: "2%", [ANNOTATION.evictionPrice]: "0s" };
    editPool(world, { metadata: { annotations } });
    await world.runFor(HOUR);
    await quiet(world);
    expect(sizesIn(world)).toEqual([MEDIUM]);
  });

  test("is replaced by a size that an overlay makes free", async () => {
    const world = await oversized();
    world.cluster.add(overlay("reserved", { requirements: [oneOf(LABEL.instanceType, MEDIUM)], price: "0" }));
    allowConsolidation(world);
    await quiet(world);
    expect(sizesIn(world)).toEqual([MEDIUM]);
  });

  test("is replaced in a pool whose minValues asks for both capacity types", async () => {
    const capacityTypes = ["on-demand", "spot"];
    const requirements = [{ ...oneOf(LABEL.capacityType, ...capacityTypes), minValues: 2 }];
    const dearSpot = overlay("dear", { requirements: [oneOf(LABEL.capacityType, "spot")], price: "9" });
    const world = await oversized({}, { capacityTypes, requirements }, { objects: [dearSpot] });
    allowConsolidation(world);
    await quiet(world);
    expect(sizesIn(world)).toEqual([SMALL]);
  });

  test("is never replaced by a fallback that saves nothing", async () => {
    const world = await oversized();
    for (const size of [SMALL, MEDIUM]) world.azure.control({ kind: "capacity", available: false, size });
    const [original] = world.azure.machines();
    allowConsolidation(world);
    await world.runFor(20 * MINUTE);

    expect(world.azure.vmsEverCreated().filter(({ size }) => size.name === LARGE)).toEqual([original]);
    expect(world.azure.vmsEverCreated().length).toBeGreaterThan(1);
    expect(evictionsIn(world)).toEqual([]);
  });

  test.each([
    ["pool's limit", { limits: { cpu: "9" } }, {}],
    ["cluster's cap", {}, { settings: { caps: { nodes: 1 } } }],
  ])("stays when its replacement would overshoot the %s", async (_, pool, options) => {
    const world = await oversized({}, pool, options);
    allowConsolidation(world);
    await quiet(world);
    expect(world.cluster.claimsEverMade()).toHaveLength(1);
    expect(await whyOf(world)).toEqual({ reason: "PodsWouldNotFit", message: expect.stringContaining("would exceed") });
  });

  test("gives no pods to a node that is inside its consolidateAfter", async () => {
    const world = scene({ nodePools: [consolidating({ consolidateAfter: "10m" }, { sizes: [MEDIUM] })] });
    world.cluster.add(deployment("first", 1), deployment("filler", 1, { cpu: "2500m" }));
    await world.runFor(15 * MINUTE);
    world.cluster.add(deployment("second", 1));
    await world.runFor(5 * MINUTE);
    world.cluster.scale("filler", 0);
    await world.runFor(9 * MINUTE);
    expect(world.cluster.nodes()).toHaveLength(2);
    await quiet(world);
    expectInStep(world, 1);
  });

  test("under Balanced, stays while the saving is small for the pods that it would move", async () => {
    const world = await oversized();
    const dear = overlay("dear", { requirements: [oneOf(LABEL.instanceType, SMALL, MEDIUM)], price: "0.30" });
    world.cluster.add(dear);
    allowConsolidation(world, { consolidationPolicy: "Balanced" });
    await quiet(world);
    expect(sizesIn(world)).toEqual([LARGE]);
    expect((await whyOf(world)).reason).toBe("NotWorthDisruption");
    expect(world.cluster.events("ConsolidationRejected")).toHaveLength(2);

    world.cluster.delete(dear);
    await quiet(world);
    expect(sizesIn(world)).toEqual([SMALL]);
    expect(world.cluster.events("ConsolidationApproved")).toHaveLength(3);
  });
});

describe("a spot node", () => {
  test("is replaced by spot when 15 sizes are cheaper, and the launch may choose among just those", async () => {
    const world = await oversized({}, { capacityTypes: ["spot"], sizes: undefined });
    const [old] = world.azure.machines();
    allowConsolidation(world);
    await quiet(world);

    expect(world.azure.machines().map(({ spot, size }) => [spot, size.vcpus < old.size.vcpus])).toEqual([[true, true]]);
    const { requirements } = world.cluster.claims()[0].spec;
    expect(requirements.find(({ key }) => key === LABEL.instanceType).values).toHaveLength(15);
  });

  test("stays when fewer are", async () => {
    const world = await oversized({}, { capacityTypes: ["spot"] });
    allowConsolidation(world);
    await quiet(world);
    expect(sizesIn(world)).toEqual([LARGE]);
    expect((await whyOf(world)).reason).toBe("TooFewSizes");
  });
});

describe("a steady cluster", () => {
  const mixed = () => [
    deployment("api", 24, { cpu: "700m", memory: "1Gi" }),
    deployment("cache", 6, { cpu: "500m", memory: "9Gi" }),
    deployment("queue", 4, { cpu: "2", memory: "2Gi", ...onePerNode("queue") }),
    deployment("zonal", 6, {
      topologySpreadConstraints: [
        {
          maxSkew: 1,
          topologyKey: LABEL.zone,
          whenUnsatisfiable: "DoNotSchedule",
          labelSelector: { matchLabels: { app: "zonal" } },
        },
      ],
    }),
  ];

  test("goes quiet and stays so, and its idle passes write nothing", async () => {
    const world = scene({ nodePools: [consolidating({}, { sizes: undefined })], objects: mixed() });
    await quiet(world);
    for (const { metadata, spec } of mixed()) world.cluster.scale(metadata.name, spec.replicas / 2);
    // A saving is trusted for longer during the first steady hour.
    await world.runFor(70 * MINUTE);
    await quiet(world);
    expect(evictionsIn(world).length).toBeGreaterThan(0);
    expect(world.cluster.running()).toBe(20);

    const before = world.calls.log.length;
    await passHours(world, 14);
    const calls = world.calls.log.slice(before);
    expect(calls.filter(({ name, sideEffect }) => sideEffect && /^(kube|azure)\./.test(name))).toEqual([]);
    expect(calls.filter(({ name }) => name === "kube.list.DaemonSet")).toEqual([]);
  });

  test("stops consolidating when the pods never land where they were planned", async () => {
    const world = await serving(2, { nodePools: [consolidating({ consolidateAfter: "Never" }, { sizes: [MEDIUM] })] });
    // The running pods no longer say what their successors will: that they must be apart.
    for (const { metadata } of world.cluster.pods("web"))
      world.cluster.api.amend(world.cluster.get("Pod", metadata.name), { spec: { affinity: null } });
    world.cluster.api.watch("Pod", (pod) => {
      if (pod?.spec.nodeName && pod.spec.affinity)
        world.clock.after(0, () => world.cluster.api.amend(pod, { spec: { affinity: null } }));
    });
    allowConsolidation(world);
    await world.runUntilQuiet(HOUR);

    expect(world.cluster.running("web")).toBe(2);
    expect(evictionsIn(world).length).toBeLessThanOrEqual(4);
    expect((await whyOf(world)).reason).toBe("MovesDidNotPay");
  });
});

test("a pod that comes during a replacement does not take the room that is held", async () => {
  const world = await oversized();
  allowConsolidation(world);
  await world.runUntil(() => world.cluster.claims().length === 2);
  world.cluster.add(deployment("late", 1));
  await world.runFor(5 * SECOND);
  expect(world.cluster.claims()).toHaveLength(3);
  setDisruption(world, { consolidateAfter: "Never" });
  await quiet(world);
  expect(sizesIn(world)).toEqual([SMALL, SMALL]);
});
