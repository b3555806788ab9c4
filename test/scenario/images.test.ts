import { APP_ROLE } from "../../sandbox/app-role.ts";
import { DEFAULT_SCOPES } from "../../sandbox/azure/layout.ts";
import { azureClass, deployment, onDemandPool } from "../../sandbox/simulate/builders.ts";
import { MINUTE } from "../../sandbox/simulate/clock.ts";
import { conditionOf } from "../../shared/api/core/conditions.ts";
import { LABEL } from "../../shared/api/names.ts";
import { createsIn, expectInStep, saidOf, scene, sizesIn, web } from "./support.ts";

const MISMATCH =
  "Cannot create a VM of size 'Standard_D2ps_v5' because this VM size only supports a CPU Architecture of 'Arm64', but an image or disk with CPU Architecture 'x64' was given.";

function anyArchPool(options = {}) {
  const pool = onDemandPool(options);
  const { spec } = pool.spec.template;
  spec.requirements = spec.requirements.filter(({ key }) => key !== LABEL.arch);
  return pool;
}

const architecturesIn = (world) => world.azure.machines().map(({ size }) => size.architecture);

test("once Azure refuses an image for Arm, its claims go to x64, and other images keep Arm", async () => {
  const imageID = DEFAULT_SCOPES[0].imageID.replace("ubuntu-kubeadm", "other");
  const taints = [{ key: "other", effect: "NoSchedule" }];
  const world = scene({
    nodeClasses: [azureClass(), azureClass("other", { imageID })],
    nodePools: [anyArchPool(), anyArchPool({ name: "other", nodeClass: "other", taints })],
    objects: [web(1)],
  });
  world.azure.control({ kind: "refuseCreate", code: "BadRequest", status: 400, message: MISMATCH, count: 1 });

  await world.runFor(2 * MINUTE);
  world.cluster.scale("web", 2);
  await world.runFor(2 * MINUTE);

  expect(architecturesIn(world)).toEqual(["amd64", "amd64"]);
  expect(createsIn(world)).toHaveLength(3);
  expect(saidOf(world, "NodeClaim")).toMatch(/ImageArchitectureMismatch: Standard_\w+p\w+ /);

  const onOther = { nodeSelector: { [LABEL.nodePool]: "other" }, tolerations: [{ key: "other", operator: "Exists" }] };
  world.cluster.add(deployment("batch", 1, onOther));
  await world.runFor(2 * MINUTE);

  expect(architecturesIn(world)).toEqual(["amd64", "amd64", "arm64"]);
});

const GALLERY_IMAGE = DEFAULT_SCOPES[0].imageID.replace(/ubuntu-kubeadm.*/, "node");
const SOURCES = {
  gallery: { imageID: GALLERY_IMAGE },
  community: { imageID: "/CommunityGalleries/pub-1/Images/node/Versions/latest" },
  shared: { imageID: "/SharedGalleries/abc/Images/node" },
  marketplace: { imageID: undefined, marketplaceImage: { publisher: "p", offer: "o", sku: "node", version: "latest" } },
};
const PLAN = { name: "node", publisher: "p", product: "o" };

/** As in Azure, the newest sizes are the cheapest. */
const CHEAP_V6 = {
  apiVersion: "karpenter.sh/v1alpha1",
  kind: "NodeOverlay",
  metadata: { name: "v6" },
  spec: {
    requirements: [{ key: "karpenter.azure.com/sku-version", operator: "In", values: ["6"] }],
    priceAdjustment: "-90%",
  },
};

async function launching(image, spec = SOURCES.gallery, prepare = undefined) {
  const world = scene({ nodeClasses: [azureClass("default", spec)], objects: [CHEAP_V6, web(1)] });
  world.azure.control({ kind: "image", name: "node", ...image });
  prepare?.(world);
  await world.runFor(2 * MINUTE);
  return world;
}

const sentIn = (world) => createsIn(world).map(({ sent }) => sent.body ?? sent);
const imagesIn = (world) => world.cluster.claims().map(({ status }) => status.imageID);
const classCondition = (world, type) => conditionOf(world.cluster.list("AzureNodeClass")[0], type);
const unreadable = (world) =>
  world.azure.control({ kind: "role", actions: APP_ROLE.filter((action) => !/publishers/.test(action)) });

test.each([
  [{ generation: "V2" }, /_v6$/],
  [{ generation: "V2", controllers: ["SCSI"] }, /F2s_v2$/],
  [{ generation: "V1" }, /F2s_v2$/],
  [{ securityType: "TrustedLaunch" }, /_v6$/],
  [{ plan: PLAN }, /_v6$/],
])("an image with %j launches at the first try, on the cheapest size that boots it", async (image, size) => {
  const world = await launching(image);
  expect(sizesIn(world)).toEqual([expect.stringMatching(size)]);
  expect([createsIn(world).length, world.cluster.running("web")]).toEqual([1, 1]);
});

test("an Arm image whose name does not say so gets an Arm size", async () => {
  const world = scene({ nodeClasses: [azureClass("default", SOURCES.gallery)], nodePools: [anyArchPool()] });
  world.azure.control({ kind: "image", name: "node", architecture: "Arm64" });
  world.cluster.add(CHEAP_V6, web(1));
  await world.runFor(2 * MINUTE);
  expect([architecturesIn(world), createsIn(world).length]).toEqual([["arm64"], 1]);
});

test.each([{ controllers: ["SCSI"] }, { generation: "V1" }])(
  "where the image cannot be read, one refusal for %j rules out every size like it",
  async (image) => {
    const world = await launching(image, SOURCES.marketplace, unreadable);
    expect(sizesIn(world)).toEqual([expect.stringMatching(/F2s_v2$/)]);
    expect(createsIn(world)).toHaveLength(2);
    expect(saidOf(world, "NodeClaim")).toMatch(/ImageCannotBoot: Standard_\w+_v6/);
    expect(classCondition(world, "ImageRead")).toMatchObject({ status: "False", reason: "ImageUnreadable" });
  },
);

test("a VM always names its security type, has Secure Boot only if asked, and keeps its serial log", async () => {
  const secureBoot = { ...SOURCES.gallery, security: { trustedLaunch: { secureBoot: true } } };
  const worlds = [
    await launching({}),
    await launching({ securityType: "TrustedLaunch" }),
    await launching({}, secureBoot),
  ];
  expect(worlds.flatMap(sentIn)).toMatchObject([
    { securityProfile: { securityType: "Standard" }, diagnosticsProfile: { bootDiagnostics: { enabled: true } } },
    { securityProfile: { securityType: "TrustedLaunch", uefiSettings: { secureBootEnabled: false } } },
    { securityProfile: { securityType: "TrustedLaunch", uefiSettings: { secureBootEnabled: true } } },
  ]);
});

test.each([
  [{ generation: "V1" }, { security: { trustedLaunch: { vtpm: true } } }, "needs a generation 2 image"],
  [{ securityType: "ConfidentialVM" }, {}, "only for confidential VMs"],
])("a class that can never boot an image with %j is not ready", async (image, spec, words) => {
  const world = await launching(image, { ...SOURCES.gallery, ...spec });
  expect(classCondition(world, "ValidationSucceeded").message).toContain(words);
  expect(createsIn(world)).toEqual([]);
});

test("a class gives the plan where the image's cannot be read", async () => {
  const without = await launching({ plan: PLAN }, SOURCES.marketplace, unreadable);
  expect(saidOf(without, "NodePool")).toContain("ImagePlanRefused");
  const world = await launching({ plan: PLAN }, { ...SOURCES.marketplace, plan: PLAN }, unreadable);
  expect(world.cluster.running("web")).toBe(1);
});

test.each(Object.keys(SOURCES))("a %s image's latest is its highest version", async (source) => {
  const world = await launching({ version: "1.10.0" }, SOURCES[source], ({ azure }) =>
    azure.control({ kind: "image", name: "node", version: "1.9.0" }),
  );
  expect(imagesIn(world)).toEqual([expect.stringMatching(/node(:|\/versions\/)1\.10\.0$/)]);
  expect(JSON.stringify(sentIn(world)[0].storageProfile.imageReference)).toContain("1.10.0");
});

describe("when latest moves", () => {
  const publish = (world, version, more = {}) => world.azure.control({ kind: "image", name: "node", version, ...more });

  test.each(["gallery", "marketplace"])("a node of a %s image is replaced, once", async (source) => {
    const world = await launching({}, SOURCES[source]);
    publish(world, "1.1.0");
    await world.runUntil(() => conditionOf(world.cluster.claims()[0], "Drifted")?.reason === "ImageDrift", 11 * MINUTE);
    await world.runFor(20 * MINUTE);

    expect(imagesIn(world)).toEqual([expect.stringMatching(/1\.1\.0$/)]);
    expect(createsIn(world)).toHaveLength(2);
    expectInStep(world, 1);
  });

  test("a node that was made from latest itself is replaced only once latest is seen to move", async () => {
    const world = await launching({}, SOURCES.marketplace, unreadable);
    world.azure.control({ kind: "role", actions: APP_ROLE });
    await world.runFor(20 * MINUTE);
    expect(imagesIn(world)).toEqual(["p:o:node:latest"]);

    publish(world, "1.1.0");
    await world.runFor(20 * MINUTE);
    expect(imagesIn(world)).toEqual(["p:o:node:1.1.0"]);
  });

  test.each([
    ["the class names a version", { imageID: `${GALLERY_IMAGE}/versions/1.2.0` }, (world) => publish(world, "2.0.0")],
    ["the version is excluded", SOURCES.gallery, (world) => publish(world, "2.0.0", { excludeFromLatest: true })],
    ["it moves back", SOURCES.gallery, (world) => publish(world, "1.2.0", { excludeFromLatest: true })],
    ["it cannot be read", SOURCES.marketplace, (world) => [unreadable(world), publish(world, "2.0.0")]],
  ])("no node is replaced if %s", async (_, spec, change) => {
    const world = await launching({ version: "1.2.0" }, spec);
    change(world);
    await world.runFor(25 * MINUTE);
    expect([createsIn(world).length, imagesIn(world)]).toEqual([1, [expect.stringMatching(/1\.2\.0$/)]]);
  });
});
