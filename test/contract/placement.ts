// Where pods land and which of them go: scenes for simulated-ports.test.ts, which lends its control plane.
import * as build from "../../sandbox/simulate/builders.ts";
import { SECOND } from "../../sandbox/simulate/clock.ts";
import { isUnschedulable } from "../../sandbox/simulate/kube/conditions.ts";
import { inOrderOfScaleDown } from "../../sandbox/simulate/kube/scale-down.ts";
import { NodeCache } from "../../sandbox/simulate/kube/scheduler/cache.ts";
import { rulesFor } from "../../sandbox/simulate/kube/scheduler/rules.ts";
import { bestNodes } from "../../sandbox/simulate/kube/scheduler/scores.ts";
import { Random } from "../../sandbox/simulate/random.ts";
import { refOf } from "../../shared/api/kinds.ts";
import { LABEL } from "../../shared/api/names.ts";

const COST = "controller.kubernetes.io/pod-deletion-cost";
const SOFT = { key: "example.com/leaving", effect: "PreferNoSchedule" };
const HARD = { key: "example.com/closed", effect: "NoSchedule" };

const preferring = (weight, key, value) => ({
  preferredDuringSchedulingIgnoredDuringExecution: [
    { weight, preference: { matchExpressions: [build.oneOf(key, value)] } },
  ],
});
const near = (weight, topologyKey, app) => ({
  preferredDuringSchedulingIgnoredDuringExecution: [
    { weight, podAffinityTerm: { topologyKey, labelSelector: { matchLabels: { app } } } },
  ],
});
const spread = (topologyKey, maxSkew, app, whenUnsatisfiable = "ScheduleAnyway") => ({
  topologySpreadConstraints: [{ topologyKey, maxSkew, whenUnsatisfiable, labelSelector: { matchLabels: { app } } }],
});

/** One of each thing that is scored, so that the weights are held against each other. */
const MIX = {
  plain: { cpu: "300m", memory: "256Mi" },
  heavy: { cpu: "100m", memory: "1536Mi" },
  modest: { containers: [{ name: "main", image: "registry.k8s.io/pause:3.10" }] },
  tolerant: { cpu: "450m", tolerations: [{ key: SOFT.key, operator: "Exists" }] },
  picky: { cpu: "400m", affinity: { nodeAffinity: preferring(10, LABEL.zone, "two") } },
  sociable: { cpu: "200m", affinity: { podAffinity: near(30, LABEL.zone, "heavy") } },
  shy: { cpu: "150m", affinity: { podAntiAffinity: near(70, LABEL.hostname, "plain") } },
  zonal: { cpu: "250m", ...spread(LABEL.zone, 1, "zonal") },
  thin: { cpu: "100m", ...spread(LABEL.hostname, 2, "thin") },
  strict: { cpu: "100m", ...spread(LABEL.zone, 2, "strict", "DoNotSchedule") },
};

export function placementScenes(worldNow) {
  let world, kube, group;
  let groups = 0;
  beforeAll(() => ({ kube } = world = worldNow()));
  beforeEach(() => (group = `placement-${++groups}`));

  /** It has no kubelet, and takes only this scene's pods. */
  async function node(name, { cpu = "4", memory = "16Gi", labels = {}, taints = null } = {}) {
    const room = { cpu, memory, pods: "110" };
    const status = { capacity: room, allocatable: room, conditions: [{ type: "Ready", status: "True" }] };
    const metadata = { labels: { group, [LABEL.hostname]: name, ...labels } };
    const made = await kube.create(build.manifest("Node", name, { spec: { taints: [HARD] }, status }, metadata));
    return kube.patch(refOf(made), { spec: { taints } });
  }
  const here = (options) => ({ nodeSelector: { group }, labels: { group }, ...options });
  const reread = ({ metadata }) => kube.get("Pod", metadata.name, "default");
  const hostOf = async (pod) => (await reread(pod)).spec.nodeName;
  const isDecided = (pod) => Boolean(pod.spec.nodeName) || isUnschedulable(pod);

  async function pod(name, options = {}) {
    const made = await kube.create(build.pendingPod(name, here(options)));
    await world.eventually(async () => expect(isDecided(await reread(made))).toBe(true));
    return reread(made);
  }

  /** Answers with the Deployment's pods, once the scheduler has seen to each. */
  async function scale(name, replicas, options = {}) {
    await world.deploy(build.deployment(name, replicas, here(options)));
    return world.eventually(async () => {
      const { items } = await kube.list("Pod", { labelSelector: `app=${name}` });
      const pods = items.filter(({ metadata }) => !metadata.deletionTimestamp);
      expect(pods.map(isDecided)).toEqual(Array(replicas).fill(true));
      return pods;
    });
  }

  function run(pod, readyForSeconds?) {
    const lastTransitionTime = new Date(world.nowMs() - (readyForSeconds ?? 0) * SECOND).toISOString();
    const conditions = [{ type: "Ready", status: readyForSeconds ? "True" : "False", lastTransitionTime }];
    return kube.patch(refOf(pod), { status: { phase: "Running", conditions } }, "status");
  }

  describe("scoring", () => {
    test("a PreferNoSchedule taint outweighs an empty, preferred node, until nothing else has room", async () => {
      await node("soft-busy");
      await node("soft-leaving", { cpu: "64", memory: "256Gi", taints: [SOFT] });
      const options = { cpu: "2", affinity: { nodeAffinity: preferring(100, LABEL.hostname, "soft-leaving") } };
      const hosts = [];
      for (const name of ["soft-1", "soft-2", "soft-3"]) hosts.push((await pod(name, options)).spec.nodeName);

      expect(hosts).toEqual(["soft-busy", "soft-busy", "soft-leaving"]);
    });

    test("a Deployment's pods are spread by default, while bare pods go to the emptiest node", async () => {
      for (const name of ["default-busy", "default-empty"]) await node(name);
      await pod("default-load", { cpu: "1", memory: "4Gi", nodeName: "default-busy" });
      const small = { cpu: "10m", memory: "10Mi" };

      const bare = [await pod("default-1", small), await pod("default-2", small)];
      await scale("default-web", 1, small);
      const replicas = await scale("default-web", 2, small);

      expect(bare.map(({ spec }) => spec.nodeName)).toEqual(["default-empty", "default-empty"]);
      expect(replicas.map(({ spec }) => spec.nodeName).sort()).toEqual(["default-busy", "default-empty"]);
    });

    test("a pod that requests nothing is scored as 100m and 200Mi", async () => {
      for (const name of ["modest-busy", "modest-empty"]) await node(name, { cpu: "1", memory: "2000Mi" });
      await pod("modest-load", { cpu: "450m", memory: "900Mi", nodeName: "modest-busy" });
      const hosts = [];
      for (let count = 0; count < 6; count++) hosts.push((await pod(`modest-${count}`, MIX.modest)).spec.nodeName);

      expect(hosts).toEqual([...Array(5).fill("modest-empty"), "modest-busy"]);
    });

    test("ties are broken at random", async () => {
      for (const name of ["tie-a", "tie-b"]) await node(name);
      const hosts = [];
      for (let count = 0; count < 24; count++) hosts.push((await pod(`tie-${count}`, { cpu: "0", memory: "0" })).spec);

      expect(new Set(hosts.map(({ nodeName }) => nodeName)).size).toBe(2);
      expect(hosts.some(({ nodeName }, at) => nodeName === hosts[at - 1]?.nodeName)).toBe(true);
    });

    test("each pod of a mixed workload lands on a node to which our marks give the highest score", async () => {
      const [cache, random] = [new NodeCache(), new Random(5)];
      for (let count = 0; count < 7; count++) {
        const made = await node(`mix-${count}`, {
          cpu: String(random.between(4, 9)),
          memory: `${random.between(8, 40)}Gi`,
          labels: { [LABEL.zone]: ["one", "two", "three"][count % 3] },
          taints: [[SOFT], [SOFT, { ...SOFT, key: "example.com/old" }]][count] ?? null,
        });
        cache.setNode(made.metadata.name, made);
      }
      const [seen, replicas] = [new Set(), {}];
      let ties = 0;

      for (let count = 0; count < 80; count++) {
        const app = random.pick(Object.keys(MIX));
        const pods = await scale(app, (replicas[app] = (replicas[app] ?? 0) + 1), MIX[app]);
        const newest = pods.find(({ metadata }) => !seen.has(metadata.uid));
        const rules = rulesFor(newest, cache, undefined);
        const open = cache.all().filter((info) => rules.every(({ allows }) => allows(info)));
        const best = bestNodes(newest, open, cache).map(({ node }) => node.metadata.name);

        expect({ count, app, best }).toEqual({ count, app, best: expect.arrayContaining([newest.spec.nodeName]) });
        ties += best.length > 1;
        seen.add(newest.metadata.uid);
        cache.count(newest, 1);
      }
      expect(ties).toBeLessThan(16);
    });
  });

  describe("the queue", () => {
    const urgent = { priority: 2_000_000_000, priorityClassName: "system-cluster-critical", cpu: "3" };
    const tolerate = (pod, keys) => {
      const added = keys.map((key) => ({ key, operator: "Exists" }));
      return kube.patch(refOf(pod), { spec: { tolerations: [...(pod.spec.tolerations ?? []), ...added] } });
    };

    /** Opens a node that has room for one of the pods, and answers with the name of the one that gets it. */
    async function winner(closed, pods) {
      const version = async () => (await kube.list("Pod", { labelSelector: `group=${group}` })).resourceVersion;
      const since = await version();
      await kube.patch(refOf(closed), { spec: { taints: null } });
      // The first to be bound, since a real scheduler may go on to preempt it.
      return world.eventually(async () => {
        const { changes } = await kube.podChanges(since, await version());
        const names = pods.map(({ metadata }) => metadata.name);
        return changes.map(({ object }) => object).find((pod) => pod.spec.nodeName && names.includes(pod.metadata.name))
          .metadata.name;
      });
    }

    test("a parked pod is tried again as soon as it gains a toleration", async () => {
      await node("tolerated", { taints: [HARD] });
      const parked = await pod("tolerating");
      expect(parked.spec.nodeName).toBeUndefined();

      await tolerate(parked, [HARD.key]);

      await world.eventually(async () => expect(await hostOf(parked)).toBe("tolerated"));
    });

    test("a parked pod is tried again when another leaves", async () => {
      await node("vacated");
      const [first, second] = [await pod("vacating", { cpu: "3" }), await pod("following", { cpu: "3" })];

      await kube.delete(refOf(first), 0);

      await world.eventually(async () => expect(await hostOf(second)).toBe("vacated"));
    });

    test("among equals, the pod that has waited longest goes first", async () => {
      const closed = await node("by-time", { taints: [HARD] });
      const pods = [];
      for (const name of ["time-c", "time-a", "time-b"]) pods.push(await pod(name, { cpu: "3" }));
      await world.wait(2 * SECOND);

      expect(await winner(closed, pods)).toBe("time-c");
    });

    test("priority goes first, and a change that cannot help does not cost a pod a try", async () => {
      const closed = await node("by-priority", { taints: [HARD] });
      const pods = [await pod("priority-low", { cpu: "3" }), await pod("priority-high", urgent)];
      for (const step of ["1", "2", "3", "4"]) {
        await kube.patch(refOf(pods[1]), { metadata: { annotations: { step } } });
        await kube.patch(refOf(closed), { metadata: { annotations: { step } } });
        await world.wait(200);
      }
      await world.wait(2 * SECOND);

      expect(await winner(closed, pods)).toBe("priority-high");
    });

    test("a pod that has failed again and again backs off behind the others, whatever its priority", async () => {
      const closed = await node("by-back-off", { taints: [HARD] });
      const pods = [await pod("back-off-low", { cpu: "3" }), await pod("back-off-high", urgent)];
      for (const key of ["a", "b", "c", "d"]) {
        await tolerate(await reread(pods[1]), [key]);
        await world.wait(200);
      }
      await world.wait(2 * SECOND);

      expect(await winner(closed, pods)).toBe("back-off-low");
    });
  });

  describe("scaling down", () => {
    /** Takes one replica away at a time, and answers with the names in the order in which they went. */
    async function departures(name, pods) {
      await world.wait(500);
      const gone = [];
      for (let replicas = pods.length - 1; replicas >= 0; replicas--) {
        const left = (await scale(name, replicas)).map(({ metadata }) => metadata.name);
        gone.push(pods.find(({ metadata }) => ![...left, ...gone].includes(metadata.name)).metadata.name);
      }
      return gone;
    }

    test("the order is unbound, pending, unready, lowest cost, most beside it, and ready for least time", async () => {
      await node("down-crowded", { cpu: "6" });
      await node("down-alone", { cpu: "1" });
      const pods = await scale("down", 8);
      const on = (host) => pods.filter(({ spec }) => spec.nodeName === host);
      const [[unbound], [alone]] = [on(undefined), on("down-alone")];
      const [dear, old, young, cheap, unready, pending] = on("down-crowded");
      await run(unready);
      for (const each of [dear, alone]) await run(each, 90);
      await run(young, 3_000);
      for (const each of [old, cheap]) await run(each, 50_000);
      const costs = new Map([cheap, dear, unready, pending, unbound].map((each, at) => [each, `${at * 10 - 5}`]));
      for (const [each, cost] of costs) await kube.patch(refOf(each), { metadata: { annotations: { [COST]: cost } } });

      expect(await departures("down", pods)).toEqual(
        [unbound, pending, unready, cheap, young, old, alone, dear].map(({ metadata }) => metadata.name),
      );
    });

    test("one step counts neighbours once, and pods of about one age go by UID", async () => {
      await node("step-crowded", { cpu: "8" });
      await node("step-sparse", { cpu: "5" });
      const pods = [];
      // Each of these ages is between 2^42 and 2^43 nanoseconds.
      for (const [at, each] of (await scale("step", 13)).entries()) pods.push(await run(each, 5_000 + 200 * at));
      await world.wait(500);
      const uidsOf = (list) => list.map(({ metadata }) => metadata.uid).sort();
      const crowded = uidsOf(pods.filter(({ spec }) => spec.nodeName === "step-crowded"));

      const left = uidsOf(await scale("step", 7));

      expect(uidsOf(pods).filter((uid) => !left.includes(uid))).toEqual(crowded.slice(0, 6));
      expect(uidsOf(inOrderOfScaleDown(pods, world.nowMs()).slice(6))).toEqual(left);
    });
  });

  // Last, since it leaves many nodes behind.
  test("of 200 nodes only 100 are scored, so a preferred one is missed about half the time", async () => {
    await Promise.all(Array.from({ length: 200 }, (_, at) => node(`many-${at}`)));
    await world.wait(SECOND);
    const options = { cpu: "10m", affinity: { nodeAffinity: preferring(100, LABEL.hostname, "many-50") } };
    let hits = 0;
    for (let count = 0; count < 40; count++) hits += (await pod(`many-${count}`, options)).spec.nodeName === "many-50";

    expect(hits).toBeGreaterThan(8);
    expect(hits).toBeLessThan(32);
  });
}
