import { DEFAULT_SCOPES } from "../../sandbox/azure/layout.ts";
import { aksClass, manifest, pendingPod } from "../../sandbox/simulate/builders.ts";
import { HOUR, MINUTE } from "../../sandbox/simulate/clock.ts";
import { refOf } from "../../shared/api/kinds.ts";
import { isOurs } from "../../shared/model/claims.ts";
import { readJournal } from "../../shared/reconcile/store/journal.ts";
import { gpuPool, identities, inherited, isWrite, KAITO, runAdopt, start, vm, warningsOf } from "./inherited.ts";
import { arm, KARPENTER_TAGS, karpenterMachine, sharedToken } from "./rival.ts";
import { deletedBy, expectInStep, statusOf } from "./support.ts";

test("another controller's claims are left alone, even one that is being deleted", async () => {
  const world = await inherited();
  world.cluster.delete(world.cluster.get("NodeClaim", "general-a"));
  await world.runFor(20 * MINUTE);
  expect(world.calls.made((call) => call.sideEffect && /^azure|NodeClaim|\.Node$|Pod/.test(call.name))).toEqual([]);

  expect(warningsOf(await runAdopt(world))["general-a"]).toMatch(/being deleted/);
  await world.runUntilQuiet();
  expect(deletedBy(world).map(({ name }) => name)).toEqual(["aks-general-a"]);
  expect(world.cluster.running("web")).toBe(2);
});

test("an adopted VM whose image is out of date is replaced", async () => {
  const world = await inherited([vm("general-a")]);
  const imageID = "/CommunityGalleries/AKSUbuntu-38d80f77/images/2204gen2containerd/versions/202511.07.0";
  world.cluster.api.patch(refOf(world.cluster.claims()[0]), { status: { imageID } }, "status");

  await runAdopt(world);
  await world.runUntilQuiet();

  expect([deletedBy(world).map(({ name }) => name), world.cluster.running("web")]).toEqual([["aks-general-a"], 1]);
});

test("adoption keeps every node, pod and tag, nothing drifts, and a second run does nothing", async () => {
  const world = await inherited();
  const before = identities(world);
  const tagsBefore = world.azure.resources().map(({ tags }) => tags);

  const first = await runAdopt(world);
  expect(first).toMatchObject({
    refusals: [],
    leftovers: [],
    failures: [],
    agentPools: { used: 2, limit: 100, needed: 2 },
  });
  expect(warningsOf(first)).toEqual({ "general-a": "", "general-b": "", [KAITO]: "" });
  await world.runFor(HOUR + 10 * MINUTE);

  expect(identities(world)).toEqual(before);
  expect(world.cluster.claims().map((claim) => [isOurs(claim), statusOf(claim, "Drifted")])).toEqual(
    Array(3).fill([true, undefined]),
  );
  expect(world.azure.resources().map(({ tags }) => tags)).toMatchObject(
    tagsBefore.map((tags) => ({ ...tags, joinery_cluster: "main" })),
  );
  const journal = await readJournal(world.blobs.asOperator(), "main", { limit: 9 });
  expect(journal.filter(({ action }) => action === "adopt")).toHaveLength(3);

  const writes = world.calls.made(isWrite).length;
  expect(await runAdopt(world)).toMatchObject({ adoptions: [], refusals: [], leftovers: [], failures: [] });
  expect(world.calls.made(isWrite)).toHaveLength(writes);
});

test("nothing drifts when the class gains Joinery's defaults only after adoption", async () => {
  const world = await inherited([vm("general-a")], { mode: "observe" });
  const stored = () => world.cluster.get("AKSNodeClass", "default");
  const { spec } = stored();
  world.cluster.api.amend(stored(), { spec: { osDiskSizeGB: null } });
  expect(stored().spec).not.toEqual(spec);
  await runAdopt(world);

  world.cluster.api.amend(stored(), { spec });
  world.configure({ mode: "manage" });
  await world.runFor(5 * MINUTE);
  expect(world.cluster.claims().map((claim) => [isOurs(claim), statusOf(claim, "Drifted")])).toEqual([
    [true, undefined],
  ]);
});

test("Karpenter's AKS machine is adopted in its own pool, stays as it is, and is deleted through AKS", async () => {
  const world = await inherited([(each) => karpenterMachine(each.azure, "general-a")], { aksNodes: "machines" });
  await runAdopt(world);
  world.cluster.scale("web", 1);
  await world.runFor(20 * MINUTE);
  expect(world.cluster.claims().map((claim) => [isOurs(claim), statusOf(claim, "Drifted")])).toEqual([
    [true, undefined],
  ]);
  expect(world.azure.machinesEverMade()).toMatchObject([{ tags: { ...KARPENTER_TAGS, joinery_claim: "general-a" } }]);

  world.cluster.scale("web", 0);
  await world.runFor(MINUTE);
  world.cluster.delete(...world.cluster.claims());
  await world.runUntilQuiet();
  expectInStep(world, 0);
});

test("a later edit of the class's tags keeps the adopted ones, and any other edit replaces the VM", async () => {
  const world = await inherited([vm("general-a")]);
  await runAdopt(world);
  world.cluster.patch(aksClass(), { spec: { tags: { team: "a" } } });
  await world.runFor(3 * MINUTE);
  expect(world.azure.machines()[0].tags).toMatchObject({ ...KARPENTER_TAGS, team: "a" });

  world.cluster.patch(aksClass(), { spec: { osDiskSizeGB: 200 } });
  await world.runUntilQuiet();
  expect(world.azure.machines()).toMatchObject([{ kind: "agentPool", osDiskSizeGB: 200 }]);
  expect(world.cluster.running("web")).toBe(1);
  expectInStep(world, 1);
});

test("nothing is left of an adopted machine, not even a NIC and a disk that outlive their VM", async () => {
  const world = await inherited([vm("general-a"), vm("general-b", { deleteOption: "Detach" }), gpuPool]);
  await runAdopt(world);
  world.cluster.scale("web", 0);
  await world.runFor(MINUTE);
  world.cluster.delete(...world.cluster.claims());
  await world.runUntilQuiet(20 * MINUTE);
  expect(world.azure.resources()).toEqual([]);
  expectInStep(world, 0);
});

test.each([
  ["the claims", ["NodeClaim"]],
  ["the claims and their Nodes", ["NodeClaim", "Node"]],
])("with %s stripped of their annotations, nothing drifts and nothing leaks", async (_, kinds) => {
  const world = await inherited();
  await runAdopt(world);
  const before = identities(world);
  const strip = () => {
    for (const object of kinds.flatMap((kind) => world.cluster.list(kind)))
      world.cluster.patch(object, { metadata: { annotations: null } });
  };
  strip();
  await world.runFor(10 * MINUTE);
  expect(world.cluster.claims().map(isOurs)).toEqual([true, true, true]);
  expect(identities(world)).toEqual(before);

  world.cluster.scale("web", 0);
  strip();
  world.cluster.delete(...world.cluster.claims());
  await world.runUntilQuiet();
  expectInStep(world, 0);
});

test.each([0, 1, 2, 3, 4])("cut off after write %i, it loses nothing, and a second run finishes", async (skip) => {
  const world = await inherited([vm("general-a")]);
  const before = identities(world);
  let left = skip;
  const stop = world.calls.intercept((call) =>
    isWrite(call) && left-- === 0 ? { when: "after", kind: "stall", forMs: 99 * HOUR } : undefined,
  );
  void start(world);
  await world.runFor(15 * MINUTE);
  stop();
  expect(world.calls.made(isWrite)).toHaveLength(skip + 1);

  expect(await runAdopt(world)).toMatchObject({ refusals: [], failures: [] });
  await world.runFor(10 * MINUTE);
  expect(identities(world)).toEqual(before);
  expect(world.cluster.claims().every(isOurs)).toBe(true);
  expect(world.azure.resources().map(({ tags }) => tags.joinery_claim)).toEqual(Array(3).fill("general-a"));
});

test("a machine that cannot be tagged keeps its claim out, and stops no other", async () => {
  const world = await inherited();
  world.host.failOnce({ before: "azure.putAgentPool" }, { status: 403 });
  expect((await runAdopt(world)).failures).toEqual([{ claim: KAITO, message: expect.stringMatching(/Could not tag/) }]);
  expect(world.cluster.claims().map(isOurs)).toEqual([true, true, false]);
});

describe("it refuses, and writes nothing,", () => {
  const expectRefusal = async (world, pattern) => {
    expect((await runAdopt(world)).refusals.map(({ message }) => message).join()).toMatch(pattern);
    expect(world.calls.made(isWrite)).toEqual([]);
  };

  test("while Karpenter holds its Lease, or the other controller has a pod", async () => {
    const world = await inherited([vm("general-a")]);
    const spec = {
      holderIdentity: "karpenter-0",
      leaseDurationSeconds: 15,
      renewTime: new Date(world.nowMs).toISOString(),
    };
    world.cluster.add(manifest("Lease", "karpenter-leader-election", { spec }, { namespace: "kube-system" }));
    await expectRefusal(world, /holds Lease kube-system/);

    const pod = pendingPod("gp", { cpu: "10m", labels: { "app.kubernetes.io/name": "gpu-provisioner" } });
    world.cluster.add(pod);
    await world.runFor(MINUTE);
    await expectRefusal(world, /^The other controller still has pod default\/gp[^,]*, and wait for the pod to go\.$/);
  });

  test("while a machine lies outside the scopes, which is not even read, unless its claim is skipped", async () => {
    const [home, other] = DEFAULT_SCOPES;
    const world = await inherited([vm("general-a"), vm("general-b", { scope: other })], { scopes: [home] });
    await expectRefusal(world, `--scope ${other.subscriptionID}/${other.resourceGroup.toLowerCase()}`);
    expect(
      world.calls.made(({ invocation, target }) => invocation.id === 0 && target.includes("/aks-general-b")),
    ).toEqual([]);

    await runAdopt(world, ["general-b"]);
    expect(world.cluster.claims().map(isOurs)).toEqual([true, false]);
  });

  const manyTags = Object.fromEntries(Array.from({ length: 46 }, (_, index) => [`t${index}`, ""]));
  test.each([
    ["a VM that Karpenter did not make", { vmName: "database", tags: {} }, /not named and marked/],
    ["another Joinery's VM", { tags: { Joinery_Installation: "other" } }, /in Joinery other/],
    [
      "an AKS machine's VM that names no machine",
      { tags: { "karpenter.azure.com_aksmachine_nodeclaim": "x" } },
      /only AKS may delete/,
    ],
    ["a VM with no room for tags", { tags: manyTags }, /50 tags. Remove 3/],
  ])("for %s", async (_, options, pattern) => expectRefusal(await inherited([vm("general-a", options)]), pattern));

  test("for a claim that names the cluster's system pool, or another claim's machine", async () => {
    const world = await inherited([gpuPool]);
    const real = world.cluster.get("NodeClaim", KAITO);
    const forged = manifest("NodeClaim", "system", { spec: real.spec }, { labels: real.metadata.labels });
    const naming = (providerID) => world.cluster.api.patch(refOf(forged), { status: { providerID } }, "status");
    world.cluster.add(forged);
    naming(real.status.providerID.replace(KAITO, "system"));
    await expectRefusal(world, /system is not named and marked/);
    naming(real.status.providerID);
    await expectRefusal(world, /Another claim names/);
  });

  test("while a machine cannot be read", async () => {
    const world = await inherited([vm("general-a")]);
    world.host.failOnce({ before: "azure.getVm" }, { status: 403 });
    await expectRefusal(world, /cannot be read/);
  });
});

test("it warns of what will be deleted, and of what no claim names", async () => {
  const world = await inherited([vm("general-a", { expireAfter: "1m" }), vm("general-b")]);
  arm(world.azure, "deleteVm", world.azure.machines()[1].id);
  const { machine } = vm("general-unclaimed")(world);
  world.cluster.scale("web", 0);
  await world.runFor(10 * MINUTE);

  const result = await runAdopt(world);
  expect(warningsOf(result)).toEqual({
    "general-a": expect.stringMatching(/older than its expireAfter/),
    "general-b": expect.stringMatching(/machine is gone/),
  });
  expect(result.leftovers).toEqual([expect.stringMatching(/aks-general-unclaimed belongs to no claim/i)]);
  await world.runUntilQuiet();
  expect(world.azure.machines()).toEqual([machine]);
  expect([...world.cluster.claims(), ...world.cluster.nodes()]).toEqual([]);
});

test("a VM that was still booting when Karpenter stopped is registered by Joinery", async () => {
  const world = await inherited([]);
  const token = sharedToken();
  const { claim, launchedStatus, machine } = vm("general-a")(world);
  world.cluster.add(token, claim);
  world.cluster.api.patch(refOf(claim), { status: launchedStatus }, "status");
  expect(await runAdopt(world)).toMatchObject({ failures: [] });

  await world.runUntil(() => statusOf(world.cluster.claims()[0], "Ready") === "True");
  expect(world.azure.machinesEverMade()).toEqual([machine]);
});
