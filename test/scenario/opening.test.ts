import { aksClass, daemonSet, deployment, onDemandPool } from "../../sandbox/simulate/builders.ts";
import { HOUR, MINUTE, SECOND } from "../../sandbox/simulate/clock.ts";
import { ANNOTATION, LABEL, TAINT } from "../../shared/api/names.ts";
import { KubeError } from "../../shared/reconcile/ports.ts";
import { expectInStep, MEDIUM, scene, serving, web } from "./support.ts";

const isCordoned = (node) => node.spec.unschedulable === true;
const isTainted = (node) => node.spec.taints?.some(({ key }) => key === TAINT.nominated.key);
const isClosed = (node) => isCordoned(node) || isTainted(node);
const podPatches = (world) => world.calls.log.filter(({ name }) => name === "kube.patch.Pod");

/** It fits four nodes only if each takes one large pod. The small ones come first, and would fill the first node. */
function tightFit({ small = {}, nodeClass = undefined, ...options } = {}) {
  const objects = [
    daemonSet("logs", { cpu: "500m" }),
    deployment("small", 16, { cpu: "250m", priority: 1, ...small }),
    deployment("large", 4, { cpu: "2" }),
  ];
  const nodePools = [onDemandPool({ sizes: [MEDIUM], classKind: nodeClass?.kind })];
  return scene({ nodePools, objects, ...(nodeClass && { nodeClasses: [nodeClass] }), ...options });
}

async function expectAsPlanned(world) {
  await world.runUntilQuiet();
  expect(["logs", "small", "large"].map((app) => world.cluster.running(app))).toEqual([4, 16, 4]);
  expect(world.cluster.claimsEverMade()).toHaveLength(4);
  expect(world.cluster.nodes().filter((node) => isClosed(node) || /held-/.test(JSON.stringify(node)))).toEqual([]);
}

const spreadOverZones = {
  topologySpreadConstraints: [
    {
      topologyKey: LABEL.zone,
      maxSkew: 1,
      whenUnsatisfiable: "DoNotSchedule",
      labelSelector: { matchLabels: { app: "small" } },
    },
  ],
};

describe("pods land where they were planned, after the daemons", () => {
  test.each([
    ["on VMs", {}],
    ["on agent pools", { nodeClass: aksClass() }],
    ["when some must spread over zones that have no node yet", { small: spreadOverZones }],
  ])("%s", (_, options) => expectAsPlanned(tightFit(options)));

  test("when a planned pod is replaced by its like while its node is tainted", async () => {
    const world = tightFit();
    await world.runUntil(() => world.cluster.nodes().some(isTainted));
    world.cluster.delete(...world.cluster.pods("large"));
    await expectAsPlanned(world);
  });
});

test("a pod that others must join is kept out of the spare room on an earlier node", async () => {
  const near = { topologyKey: LABEL.hostname, labelSelector: { matchLabels: { app: "web" } } };
  const affinity = { podAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [near] } };
  const objects = [
    deployment("big", 3, { cpu: "3500m" }),
    deployment("web", 1, { cpu: "100m" }),
    deployment("helper", 1, { cpu: "3", affinity }),
  ];
  const world = scene({ nodePools: [onDemandPool({ sizes: [MEDIUM] })], objects });

  await world.runUntil(() => world.cluster.running() === 5, MINUTE);
});

test("a node does not wait for one that never joins, even through a restart", async () => {
  const world = scene({ objects: [web(2)] });
  world.azure.control({ kind: "neverJoin" });
  await world.runUntil(() => world.cluster.nodes().some(isCordoned), MINUTE);
  world.host.restart();

  await world.runUntil(() => world.cluster.running() === 1, 10 * SECOND);
  await world.runUntil(() => !world.cluster.nodes().some(isClosed), 5 * SECOND);
});

test("a node is kept only so long for a pod that its scheduler does not bind", async () => {
  const world = scene({ objects: [web(2)], settings: { joinTogetherWait: "20s" } });
  world.azure.control({ kind: "neverJoin" });
  await world.runUntil(() => world.cluster.nodes().some(isTainted), MINUTE);
  for (const pod of world.cluster.pods()) world.cluster.api.amend(pod, { spec: { nodeSelector: { never: "true" } } });

  const tookMs = await world.runUntil(() => !world.cluster.nodes().some(isClosed), MINUTE);

  expect(tookMs).toBeLessThanOrEqual(21 * SECOND);
});

test("no pod is patched for a lone node, nor for a replacement", async () => {
  const world = await serving(1, { nodePools: [onDemandPool({ disruption: { consolidateAfter: "1m" } })] });
  world.cluster.patch(world.cluster.list("NodePool")[0], { spec: { template: { metadata: { labels: { a: "b" } } } } });
  await world.runUntilQuiet();

  expect(world.cluster.claimsEverMade()).toHaveLength(2);
  expect([world.cluster.running(), podPatches(world)]).toEqual([1, []]);
});

test.each([
  ["an old chart", 'User "joinery" cannot patch resource "pods"', 1],
  ["a webhook", 'admission webhook "policy" denied the request', 2],
])("when %s refuses patches to pods, nodes open untainted and it is not asked again", async (_, words, warnings) => {
  const world = tightFit();
  const { api } = world.cluster;
  const patch = api.patch.bind(api);
  api.patch = (ref, ...rest) => {
    if (ref.kind === "Pod") throw new KubeError(403, words);
    return patch(ref, ...rest);
  };
  let wasTainted = false;
  api.watch("Node", (node) => (wasTainted ||= Boolean(node && isTainted(node))));
  await world.runUntilQuiet();

  expect([world.cluster.running("small"), world.cluster.running("large"), wasTainted]).toEqual([16, 4, false]);
  // Each trigger has an instance of its own.
  const passes = [...new Set(podPatches(world).map(({ invocation }) => invocation))];
  expect(passes).toHaveLength(new Set(passes.map(({ trigger }) => trigger)).size);
  const said = world.host.logs.filter(({ message }) => message.startsWith("Could not patch pod"));
  expect(said).toHaveLength(warnings * passes.length);
});

test("a webhook that hangs on pods holds up one pass, for seconds", async () => {
  const world = tightFit();
  world.host.failFor(HOUR, "kube.patch.Pod", { takesMs: 20 * SECOND });
  await world.runUntil(() => podPatches(world).length > 0);

  await world.runUntil(() => world.cluster.running("small") > 0, 5 * SECOND);
});

test("a Node whose taint is refused opens all the same", async () => {
  const world = tightFit();
  const addsTaint = ({ name, sent }) => name === "kube.patch.Node" && isTainted({ spec: {}, ...sent });
  world.host.failFor(HOUR, addsTaint, { status: 403 });
  await world.runUntil(() => world.calls.log.some(addsTaint));

  await world.runUntil(() => world.cluster.running("small") > 0, 2 * SECOND);
});

test.each([
  ["cordoned", isCordoned],
  ["tainted", isTainted],
])("the relay opens a %s Node when the app dies for good", async (_, isHeld) => {
  const world = tightFit();
  await world.runUntil(() => world.cluster.nodes().some(isHeld));
  const { name } = world.cluster.nodes().find(isHeld).metadata;
  world.host.failFor(HOUR, () => true);

  const tookMs = await world.runUntil(() => !isClosed(world.cluster.get("Node", name)), 90 * SECOND);
  await world.runFor(5 * SECOND);

  expect(tookMs).toBeGreaterThan(30 * SECOND);
  expect(world.cluster.api.podsOn(name).length).toBeGreaterThan(1);
});

test("a cordon that a user adds to a tainted Node outlasts the taint", async () => {
  const world = tightFit();
  await world.runUntil(() => world.cluster.nodes().some((node) => isTainted(node) && !isCordoned(node)));
  const node = world.cluster.nodes().find(isTainted);
  world.cluster.patch(node, { spec: { unschedulable: true } });
  await world.runFor(2 * MINUTE);

  const after = world.cluster.get("Node", node.metadata.name);
  expect([isCordoned(after), Boolean(isTainted(after))]).toEqual([true, false]);
  expect(after.metadata.annotations[ANNOTATION.heldUntil]).toBeUndefined();
});

test("a lone node opens a second after its taint is lifted, so that no pod is evicted for that taint", async () => {
  const world = scene({ objects: [web(1)] });
  await world.runUntil(() => world.cluster.nodes().some(isCordoned));
  expect(world.cluster.nodes()[0].spec.taints ?? []).not.toContainEqual(expect.objectContaining(TAINT.unregistered));

  const tookMs = await world.runUntil(() => !world.cluster.nodes().some(isCordoned));

  expect(tookMs).toBeGreaterThanOrEqual(SECOND);
  expect(tookMs).toBeLessThan(2 * SECOND);
});

test("a claim whose Node is forced away while it waits is replaced, and gets no second machine", async () => {
  const world = scene({ objects: [web(1)] });
  await world.runUntil(() => world.cluster.nodes().some(isCordoned));
  await world.runFor(SECOND / 2);

  world.cluster.forceDelete(world.cluster.nodes()[0]);
  await world.runUntil(() => world.cluster.running() === 1, 2 * MINUTE);
  await world.runUntilQuiet();

  expect(world.cluster.claimsEverMade()).toHaveLength(2);
  expectInStep(world, 1);
});

test("so is one whose Node goes before the claim could be told of it", async () => {
  const world = scene({ objects: [web(1)] });
  world.host.crashOnce({ after: "kube.patch.Node" });
  await world.runUntil(() => world.host.crashCount() === 1);

  world.cluster.forceDelete(world.cluster.nodes()[0]);
  await world.runUntil(() => world.cluster.running() === 1, 3 * MINUTE);
  await world.runUntilQuiet();

  expect(world.cluster.claimsEverMade()).toHaveLength(2);
  expectInStep(world, 1);
});

test.each([0, -2 * MINUTE])(
  "pods that come while a spare node starts leave its daemon room, with the app's clock off by %d ms",
  async (skewMs) => {
    const nodePools = [onDemandPool({ sizes: [MEDIUM], replicas: 1 })];
    const world = scene({ nodePools, objects: [daemonSet("logs", { cpu: "500m" })] });
    for (const trigger of Object.keys(world.host.skewMs)) world.host.skewMs[trigger] = skewMs;
    await world.runUntil(() => world.cluster.nodes().some(({ metadata }) => metadata.labels[LABEL.registered]));

    world.cluster.add(deployment("burst", 20, { cpu: "250m" }));
    await world.runFor(2 * MINUTE);

    expect([world.cluster.running("logs"), world.cluster.running("burst")]).toEqual([1, 13]);
  },
);

test("a crash between a Node's taint and its uncordoning does not start its hold again", async () => {
  const world = tightFit();
  const isTaint = ({ name, sent }) => name === "kube.patch.Node" && !!sent.spec && isTainted(sent);
  world.host.crashOnce({ after: isTaint });

  await expectAsPlanned(world);

  const tainted = world.calls.made(isTaint).map(({ target }) => target);
  expect(world.host.crashCount()).toBe(1);
  expect(tainted).toEqual([...new Set(tainted)]);
});
