import { aksClass, onDemandPool } from "../../../sandbox/simulate/builders.ts";
import { HOUR, MINUTE } from "../../../sandbox/simulate/clock.ts";
import { conditionOf } from "../../../shared/api/core/conditions.ts";
import { statusOf as reportOf } from "../operate/support.ts";
import { deletedBy, expectInStep, saidOf, serving, statusOf } from "../support.ts";

const [FIRST, NEWER] = ["202601.05.0", "202601.12.0"];

const onAks = (aksNodes = "machines") => ({
  settings: { aksNodes },
  nodeClasses: [aksClass()],
  nodePools: [onDemandPool({ classKind: "AKSNodeClass" })],
});
const classIn = (world) => world.cluster.get("AKSNodeClass", "default");
const pin = (world, versions) => world.cluster.patch(classIn(world), { spec: { versions } });
const imagesIn = (world) => world.azure.machines().map(({ software }) => software.nodeImage.split("-").at(-1));
const kubeletsIn = (world) => world.cluster.nodes().map(({ status }) => status.nodeInfo.kubeletVersion);
const reasonsIn = (world) =>
  world.cluster.claimsEverMade().flatMap((claim) => conditionOf(claim, "Drifted")?.reason ?? []);

test.each(["machines", "agent-pools"])(
  "a newer image replaces %s once, one at a time, and the class shows it",
  async (kind) => {
    const world = await serving(3, onAks(kind));
    expect(classIn(world).status).toMatchObject({ kubernetesVersion: "1.34.3" });
    let mostGoing = 0;
    world.cluster.api.watch("NodeClaim", () => {
      const going = world.cluster
        .claims()
        .filter((claim) => claim.metadata.deletionTimestamp && statusOf(claim, "InstanceTerminating") !== "True");
      mostGoing = Math.max(mostGoing, going.length);
    });

    world.azure.control({ kind: "aksNodeImage", version: NEWER });
    await world.runUntilQuiet();

    expect([imagesIn(world), reasonsIn(world), mostGoing]).toEqual([
      Array(3).fill(NEWER),
      Array(3).fill("ImageDrift"),
      1,
    ]);
    expect(classIn(world).status.images.map(({ id }) => id)).toEqual(
      ["gen2", "gen2arm64", ""].map((traits) => `AKSUbuntu-2404${traits}containerd-${NEWER}`),
    );
    expectInStep(world, 3);
  },
);

test("a newer image waits for the maintenance window, and a Kubernetes upgrade does not", async () => {
  const world = await serving(1, onAks());
  world.azure.control({ kind: "aksMaintenanceWindow", startTime: "11:00" });

  world.azure.control({ kind: "aksNodeImage", version: NEWER });
  await world.runFor(Date.parse("2026-03-02T10:59:00Z") - world.nowMs);
  expect([imagesIn(world), classIn(world).status.versions.latestImageVersion]).toEqual([[FIRST], NEWER]);
  await world.runFor(20 * MINUTE);
  expect(imagesIn(world)).toEqual([NEWER]);

  world.azure.control({ kind: "aksMaintenanceWindow", startTime: "02:00" });
  world.azure.control({ kind: "aksKubernetesVersion", version: "1.34.10" });
  await world.runUntilQuiet();
  expect([kubeletsIn(world), reasonsIn(world)]).toEqual([["v1.34.10"], ["ImageDrift", "K8sVersionDrift"]]);
});

test.each(["nodeImageVersions", "maintenanceConfigurations"])(
  "nothing drifts while %s cannot be read",
  async (pathContains) => {
    const world = await serving(1, onAks());
    world.azure.control({ kind: "outage", forMs: HOUR, status: 403, pathContains });

    world.azure.control({ kind: "aksNodeImage", version: NEWER });
    await world.runFor(50 * MINUTE);
    expect([reasonsIn(world), statusOf(classIn(world), "Ready")]).toEqual([[], "True"]);
    expect((await reportOf(world)).warnings).toEqual([expect.stringContaining("may go unpatched")]);

    await world.runFor(30 * MINUTE);
    expect(imagesIn(world)).toEqual([NEWER]);
  },
);

test("no node is replaced by one that is no newer, and the next release starts afresh", async () => {
  const world = await serving(2, onAks());
  const names = world.cluster.nodes().map(({ metadata }) => metadata.name);

  world.azure.control({ kind: "aksNodeImage", version: NEWER, listedOnly: true });
  await world.runFor(2 * HOUR);
  expect(world.cluster.nodes().map(({ metadata }) => metadata.name)).toEqual(names);
  expect(deletedBy(world).length).toBeLessThanOrEqual(2);

  world.azure.control({ kind: "aksNodeImage", version: "202601.19.0" });
  await world.runUntilQuiet();
  expect(imagesIn(world)).toEqual(["202601.19.0", "202601.19.0"]);
});

test.each(["machines", "agent-pools"])(
  "a pinned Kubernetes version holds %s, moves them back, and is checked",
  async (kind) => {
    const world = await serving(1, onAks(kind));

    pin(world, { kubernetesVersion: "1.34" });
    world.azure.control({ kind: "aksKubernetesVersion", version: "1.35.1" });
    await world.runUntilQuiet();
    expect(world.cluster.claimsEverMade()).toHaveLength(1);

    pin(world, { kubernetesVersion: "1.33.2" });
    await world.runUntilQuiet();
    expect([kubeletsIn(world), classIn(world).status.kubernetesVersion]).toEqual([["v1.33.2"], "1.33.2"]);

    pin(world, { kubernetesVersion: "1.36" });
    await world.runUntilQuiet();
    expect(saidOf(world, "AKSNodeClass")).toContain("choose from 1.32 to the control plane's 1.35.1");
    expect([kubeletsIn(world), reasonsIn(world)]).toEqual([["v1.33.2"], ["K8sVersionDrift"]]);
  },
);

test("a pinned image rolls machines back and holds them there, until the pin goes", async () => {
  const world = await serving(1, onAks());
  const OLDER = "202512.18.0";

  pin(world, { nodeImageVersion: OLDER });
  world.azure.control({ kind: "aksNodeImage", version: NEWER });
  await world.runUntilQuiet();
  expect([imagesIn(world), reasonsIn(world)]).toEqual([[OLDER], ["ImageDrift"]]);

  pin(world, null);
  await world.runUntilQuiet();
  expect(imagesIn(world)).toEqual([NEWER]);
});

test("a class that pins an image is unready where it would make agent pools", async () => {
  const world = await serving(1, onAks("agent-pools"));

  pin(world, { nodeImageVersion: "202512.18.0" });
  await world.runUntilQuiet();

  expect(saidOf(world, "AKSNodeClass")).toContain("always gets AKS's newest image");
  expect([reasonsIn(world), imagesIn(world)]).toEqual([[], [FIRST]]);
});

test.each([false, true])("machines that AKS marks are replaced once (new ones marked too: %s)", async (newOnesToo) => {
  const world = await serving(2, onAks());

  world.azure.control({ kind: "aksMachineDrift", newOnesToo });
  await world.runFor(HOUR);

  expect(reasonsIn(world)).toEqual(["ClusterConfigDrift", "ClusterConfigDrift"]);
  expect(deletedBy(world)).toHaveLength(2);
  expectInStep(world, 2);
});
