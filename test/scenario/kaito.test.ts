import { manifest, oneOf, pendingPod } from "../../sandbox/simulate/builders.ts";
import { HOUR, MINUTE, SECOND } from "../../sandbox/simulate/clock.ts";
import { conditionOf } from "../../shared/api/core/conditions.ts";
import { LABEL } from "../../shared/api/names.ts";
import { deletedBy, expectInStep, scene, statusOf, warningsIn } from "./support.ts";

const GPU = "Standard_NC24ads_A100_v4";
/** KAITO stops waiting only when it reads these words. */
const GIVE_UP = "all requested instance types were unavailable during launch";

const KAITO_CLASS = { group: "kaito.sh", kind: "KaitoNodeClass", name: "default" };
const AKS_CLASS = { group: "karpenter.azure.com", kind: "AKSNodeClass", name: "default" };

function kaitoClaim(name = "ws3fa91c07b", options = {}) {
  const {
    owner = { [LABEL.kaitoWorkspace]: "chat" },
    nodeClassRef = KAITO_CLASS,
    disk = "storage",
    size = GPU,
  } = options;
  const spec = {
    nodeClassRef,
    taints: [{ key: "sku", value: "gpu", effect: "NoSchedule" }],
    requirements: [
      oneOf(LABEL.nodePool, "kaito"),
      oneOf(LABEL.instanceType, size),
      oneOf("karpenter.azure.com/sku-name", size),
      oneOf(LABEL.os, "linux"),
    ],
    resources: { requests: { [disk]: "200Gi" } },
  };
  const labels = { [LABEL.nodePool]: "kaito", app: "chat", ...owner };
  const annotations = { "karpenter.sh/do-not-disrupt": "true", "kaito.sh/node-image-family": "AzureLinux" };
  return manifest("NodeClaim", name, { spec }, { labels, annotations });
}

const withKaito = (...objects) => scene({ nodePools: [], nodeClasses: [], objects });
const puts = (world) => world.calls.made("azure.putAgentPool");

test.each([
  ["v0.12 workspace", {}],
  ["v0.12 RAG engine", { owner: { [LABEL.kaitoRagEngine]: "docs" } }],
  ["v0.5", { nodeClassRef: AKS_CLASS }],
  ["v0.4", { nodeClassRef: AKS_CLASS, disk: "ephemeral-storage" }],
])("a %s claim becomes a GPU agent pool, with no pool and no class", async (_, options) => {
  const model = pendingPod("model", {
    gpus: 1,
    nodeSelector: { app: "chat" },
    tolerations: [{ key: "sku", operator: "Exists" }],
  });
  const world = withKaito(kaitoClaim("ws3fa91c07b", options), model);

  await world.runUntilQuiet();

  expect(statusOf(world.cluster.claims()[0], "Ready")).toBe("True");
  expect(world.cluster.pod("model").phase).toBe("Running");
  expect(world.azure.vmsEverCreated()).toHaveLength(1);
  expect(world.azure.machines()[0].agentPool).toMatchObject({
    name: "ws3fa91c07b",
    properties: {
      vmSize: GPU,
      osDiskSizeGB: 200,
      osSKU: "AzureLinux",
      nodeTaints: ["sku=gpu:NoSchedule"],
      nodeLabels: { app: "chat", [LABEL.nodePool]: "kaito" },
    },
  });
});

test.each([
  ["an invalid parameter", { kind: "refuseCreate", code: "InvalidParameter", status: 400 }],
  ["a location restriction", { kind: "restrictSize", size: GPU }],
  ["no capacity", { kind: "capacity", available: false }],
  ["no quota", { kind: "quota", bucket: "StandardNCADSA100v4Family", limit: 0 }],
])("%s is put as KAITO reads it, and the claim goes 60 s later", async (_, control) => {
  const world = withKaito(kaitoClaim());
  world.azure.control(control);
  const claim = () => world.cluster.claimsEverMade()[0];

  await world.runUntil(() => statusOf(claim(), "Launched") === "False", 5 * MINUTE);
  expect(conditionOf(claim(), "Launched").message).toContain(GIVE_UP);
  const keptMs = await world.runUntil(() => claim().metadata.deletionTimestamp, 2 * MINUTE);
  await world.runUntilQuiet();

  expect(Math.abs(keptMs - MINUTE)).toBeLessThan(3 * SECOND);
  expect(warningsIn(world)).not.toBe("");
  expectInStep(world, 0);
});

test("a workspace that keeps asking is backed off, and another is not", async () => {
  const world = withKaito();
  world.azure.control({
    kind: "refuseCreate",
    nameContains: "wsbad",
    count: 1000,
    code: "InvalidParameter",
    status: 400,
  });
  let asked = 0;
  for (const untilMs = world.nowMs + 2 * HOUR; world.nowMs < untilMs;) {
    world.cluster.add(kaitoClaim(`wsbad${asked++}`));
    await world.runUntil(() => world.cluster.claims().length === 0, 2 * HOUR);
  }
  expect(puts(world).length).toBeGreaterThan(1);
  expect(puts(world).length).toBeLessThan(15);

  world.cluster.add(kaitoClaim("wsgood", { owner: { [LABEL.kaitoWorkspace]: "search" } }));

  await world.runUntil(() => statusOf(world.cluster.get("NodeClaim", "wsgood"), "Ready") === "True", 2 * MINUTE);
});

test("a pool of someone else's that has the claim's name is not touched", async () => {
  const world = withKaito(kaitoClaim("system"));

  await world.runFor(HOUR);

  expect(statusOf(world.cluster.claims()[0], "Ready")).toBe("True");
  expect(puts(world).map(({ target }) => target.split("/").at(-1))).toEqual([expect.stringMatching(/^jy/)]);
  expect(world.calls.made("azure.deleteAgentPool")).toEqual([]);
});

test("a leaked pool is collected with its Node", async () => {
  const world = withKaito(kaitoClaim());
  await world.runUntilQuiet();
  expectInStep(world, 1);

  world.cluster.api.amend(world.cluster.nodes()[0], { metadata: { ownerReferences: null } });
  world.cluster.forceDelete(world.cluster.claims()[0]);
  await world.runFor(20 * MINUTE);

  expectInStep(world, 0);
});

test("an empty GPU node is neither consolidated nor expired", async () => {
  const claim = kaitoClaim();
  claim.spec.expireAfter = "1h";
  delete claim.metadata.annotations;
  const world = withKaito(claim);

  await world.runFor(3 * HOUR);

  expect(deletedBy(world)).toEqual([]);
  expectInStep(world, 1);
});

test("a Node that a restore brings back from before it registered is removed, as its agent pool is gone", async () => {
  const world = withKaito(kaitoClaim());
  let unregistered;
  world.cluster.api.watch("Node", (node) => (unregistered ??= node));
  await world.runUntilQuiet();
  world.cluster.delete(...world.cluster.claims());
  await world.runFor(2 * HOUR);

  world.cluster.api.create({ ...unregistered, metadata: { ...unregistered.metadata, resourceVersion: undefined } });
  expect(world.cluster.nodes()).toHaveLength(1);
  await world.runFor(10 * MINUTE);

  expect(world.cluster.nodes()).toEqual([]);
});
