// Each test runs against the real service and against its stand-in in simulate(), so that the two cannot drift apart.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import tls from "node:tls";
import { QueueServiceClient } from "@azure/storage-queue";
import { startAzurite } from "../../sandbox/azurite.ts";
import { makeCertificates } from "../../sandbox/certificates.ts";
import { startControlPlane } from "../../sandbox/control-plane.ts";
import * as build from "../../sandbox/simulate/builders.ts";
import { Calls } from "../../sandbox/simulate/calls.ts";
import { Clock, MINUTE, SECOND } from "../../sandbox/simulate/clock.ts";
import { SimulatedCluster } from "../../sandbox/simulate/cluster.ts";
import { blobsPort, kubePort, queuePort } from "../../sandbox/simulate/ports.ts";
import { Random } from "../../sandbox/simulate/random.ts";
import { BlobStore, MessageQueue } from "../../sandbox/simulate/storage.ts";
import { crds } from "../../shared/api/resources/crds.ts";
import { refOf } from "../../shared/api/kinds.ts";
import { KubeClient } from "../../shared/kube/client.ts";
import { kubeOver } from "../../shared/kube/kube.ts";
import { createBlobs } from "../../shared/state/blobs.ts";
import { createQueue, QUEUE } from "../../shared/state/queue.ts";
import { caughtUp } from "../../shared/reconcile/read/followed-lists.ts";
import { placementScenes } from "./placement.ts";

const cleanUps = [];
afterAll(async () => {
  for (const cleanUp of cleanUps.reverse()) await cleanUp();
});

function simulated() {
  const clock = new Clock(Date.now());
  const caller = { calls: new Calls(clock), invocation: { id: 1, trigger: "work", startedAtMs: clock.nowMs } };
  const messages = new MessageQueue(clock);
  const cluster = new SimulatedCluster("contract", clock, new Random(1));
  return {
    kube: kubePort(caller, cluster),
    deploy: async (deployment) => cluster.add(deployment),
    blobs: blobsPort(caller, new BlobStore(clock)),
    queue: queuePort(caller, messages),
    receive: async () => messages.receive().map(({ body }) => body),
    nowMs: () => clock.nowMs,
    async wait(ms: number) {
      for (const untilMs = clock.nowMs + ms; clock.step(untilMs););
    },
  };
}

async function real() {
  const dir = mkdtempSync(join(tmpdir(), "joinery-contract-"));
  cleanUps.push(() => rmSync(dir, { recursive: true, force: true }));
  const certificates = await makeCertificates(dir);
  tls.setDefaultCACertificates([certificates.ca]);
  const azurite = await startAzurite({ dir, certificates });
  cleanUps.push(azurite.stop);
  const { server, ca, adminToken, admin, stop } = await startControlPlane({ dir, certificates });
  cleanUps.push(stop);
  for (const body of crds())
    await admin.call("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", { body });

  const credential = { getToken: async () => ({ token: azurite.token, expiresOnTimestamp: Date.now() + 60 * MINUTE }) };
  const messages = new QueueServiceClient(azurite.queueUrl, credential).getQueueClient(QUEUE);
  const deployed = new Set();
  return {
    kube: kubeOver(new KubeClient({ server, ca, credentials: { token: adminToken } })),
    async deploy({ metadata, spec }) {
      const path = "/apis/apps/v1/namespaces/default/deployments";
      const selector = { matchLabels: { app: metadata.name } };
      const body = { apiVersion: "apps/v1", kind: "Deployment", metadata, spec: { ...spec, selector } };
      if (deployed.has(metadata.name)) await admin.call("PATCH", `${path}/${metadata.name}`, { body });
      else await admin.call("POST", path, { body });
      deployed.add(metadata.name);
    },
    blobs: createBlobs(azurite.blobUrl, credential),
    queue: createQueue(azurite.queueUrl, credential),
    async receive() {
      const { receivedMessageItems } = await messages.receiveMessages({ numberOfMessages: 32, visibilityTimeout: 600 });
      return receivedMessageItems.map(({ messageText }) => JSON.parse(atob(messageText)));
    },
    nowMs: Date.now,
    wait: sleep,
  };
}

describe.each([
  ["simulated", simulated],
  ["real", real],
])("%s", (_, start) => {
  let kube, blobs, world;

  /** Waits for controllers: retries until the check passes. */
  async function eventually(check) {
    for (const deadlineMs = world.nowMs() + 50 * SECOND; ; await world.wait(25)) {
      try {
        return await check();
      } catch (error) {
        if (world.nowMs() > deadlineMs) throw error;
      }
    }
  }

  beforeAll(async () => {
    ({ kube, blobs } = world = await start());
    for (const kind of ["NodePool", "NodeClaim", "AzureNodeClass", "AKSNodeClass"])
      await eventually(() => kube.list(kind));
  }, 10 * MINUTE);

  const refused = (promise, status: number) => expect(promise).rejects.toMatchObject({ status });
  const reread = ({ kind, metadata }) => kube.get(kind, metadata.name, metadata.namespace);
  const pod = (name: string, options = {}) => kube.create(build.pendingPod(name, options));
  const READY = { conditions: [{ type: "Ready", status: "True" }] };

  /** A Node with no kubelet, which takes only pods that ask for its group. */
  async function node(name: string, group: string, labels = {}) {
    const room = { cpu: "4", memory: "16Gi", pods: "20" };
    const fields = { spec: {}, status: { capacity: room, allocatable: room, ...READY } };
    const metadata = { labels: { group, "kubernetes.io/hostname": name, ...labels } };
    const made = await kube.create(build.manifest("Node", name, fields, metadata));
    return kube.patch(refOf(made), { spec: { taints: null } });
  }

  async function runningPod(name: string, options = {}) {
    const made = await pod(name, { cpu: "1m", memory: "1Mi", nodeName: "host", ...options });
    return kube.patch(refOf(made), { status: { phase: "Running", ...READY } }, "status");
  }

  describe("Kubernetes", () => {
    beforeAll(() => node("host", "none"));

    test("a create fills in identity and defaults, ignores status, and refuses a second", async () => {
      const input = { ...build.onDemandPool({ name: "defaults", disruption: {} }), status: { nodes: 3 } };
      const pool = await kube.create(input);

      expect(pool.metadata).toMatchObject({ uid: expect.any(String), generation: 1 });
      expect(pool.metadata.creationTimestamp).toMatch(/:\d\dZ$/);
      expect(pool.spec.template.spec.expireAfter).toBe("720h");
      expect(pool.spec.disruption).toEqual({
        consolidateAfter: "0s",
        consolidationPolicy: "WhenEmptyOrUnderutilized",
        budgets: [{ nodes: "10%" }],
      });
      expect(pool.status?.nodes ?? 0).toBe(0);
      expect((await kube.create(build.aksClass())).spec).toEqual({ osDiskSizeGB: 128, imageFamily: "Ubuntu" });
      await refused(kube.create(input), 409);
    });

    test("a generated name has five more characters", async () => {
      const claim = await kube.create({ ...build.nodeClaim(), metadata: { generateName: "general-" } });

      expect(claim.metadata.name).toMatch(/^general-\w{5}$/);
    });

    test("what breaks the schema, or is no name or label, is refused", async () => {
      await refused(kube.create(build.onDemandPool({ name: "heavy", weight: 101 })), 422);
      await refused(kube.create(build.nodeClaim({ name: "Capital" })), 422);
      await refused(kube.create(build.nodeClaim({ name: "label", labels: { size: "two words" } })), 422);
      await refused(pod("lost", { namespace: "missing" }), 404);
    });

    test("a patch merges maps, replaces lists and removes nulls; one that changes nothing makes no version", async () => {
      const claim = await kube.create(build.nodeClaim({ name: "merge", labels: { a: "1", b: "2" } }));
      await kube.patch(refOf(claim), { metadata: { finalizers: ["example.com/one", "example.com/two"] } });
      const patch = { metadata: { labels: { b: null, c: "3" }, finalizers: ["example.com/two"] } };

      const { metadata } = await kube.patch(refOf(claim), patch);

      expect([metadata.labels, metadata.finalizers]).toEqual([{ a: "1", c: "3" }, ["example.com/two"]]);
      expect((await kube.patch(refOf(claim), patch)).metadata.resourceVersion).toBe(metadata.resourceVersion);
    });

    test("preconditions hold on patches and deletes", async () => {
      const claim = await kube.create(build.nodeClaim({ name: "conditions" }));
      const { resourceVersion } = claim.metadata;
      await kube.patch(refOf(claim), { metadata: { resourceVersion, labels: { a: "1" } } });

      await refused(kube.patch(refOf(claim), { metadata: { resourceVersion, labels: { a: "2" } } }), 409);
      await refused(
        kube.patch(refOf(claim), { metadata: { resourceVersion }, status: { nodeName: "a" } }, "status"),
        409,
      );
      await refused(kube.patch(refOf(claim), { metadata: { uid: "another", labels: { a: "2" } } }), 422);
      await refused(kube.delete({ ...refOf(claim), resourceVersion }), 409);
      await kube.delete({ ...refOf(claim), uid: "another" });
      expect((await reread(claim)).metadata.labels).toEqual({ a: "1" });

      await kube.delete(refOf(claim));
      await kube.delete(refOf(claim));
      expect(await reread(claim)).toBeUndefined();
      await refused(kube.patch(refOf(claim), { metadata: { labels: { a: "3" } } }), 404);
    });

    test("status is written apart from the rest, and only the spec moves the generation", async () => {
      const pool = await kube.create(build.onDemandPool({ name: "status" }));
      const both = (nodes: number) => ({
        metadata: { labels: { a: `${nodes}` } },
        spec: { weight: nodes },
        status: { nodes },
      });

      await kube.patch(refOf(pool), both(1));
      const after = await kube.patch(refOf(pool), both(2), "status");

      expect(after).toMatchObject({
        metadata: { generation: 2, labels: { a: "1" } },
        spec: { weight: 1 },
        status: { nodes: 2 },
      });
    });

    test("a claim's spec and a Node's provider ID cannot change, nor a taint be repeated", async () => {
      const claim = await kube.create(build.nodeClaim({ name: "immutable" }));
      const ref = refOf(await node("immutable", "none"));
      await kube.patch(ref, { spec: { providerID: "azure:///one" } });
      const taint = { key: "team", effect: "NoSchedule" };

      await refused(kube.patch(refOf(claim), { spec: { expireAfter: "1h" } }), 422);
      await refused(kube.patch(ref, { spec: { providerID: "azure:///two" } }), 422);
      await refused(kube.patch(ref, { spec: { taints: [taint, { ...taint, value: "shop" }] } }), 422);
    });

    test("a finalizer holds a deletion, which moves the generation and bars new finalizers", async () => {
      const made = await kube.create(build.nodeClaim({ name: "held" }));
      await kube.patch(refOf(made), { metadata: { finalizers: ["example.com/one"] } });

      await kube.delete(refOf(made));
      expect((await reread(made)).metadata).toMatchObject({ deletionTimestamp: expect.any(String), generation: 2 });
      await refused(kube.patch(refOf(made), { metadata: { finalizers: ["example.com/one", "example.com/two"] } }), 422);
      await kube.patch(refOf(made), { metadata: { finalizers: null } });

      expect(await reread(made)).toBeUndefined();
    });

    test("what has lost its owner is collected, and a Secret's text is encoded", async () => {
      const owner = await node("owner", "none");
      const ownerReferences = [{ apiVersion: "v1", kind: "Node", name: "owner", uid: owner.metadata.uid }];
      const metadata = { namespace: "kube-system", ownerReferences };
      const secret = await kube.create(build.manifest("Secret", "owned", { stringData: { word: "hello" } }, metadata));
      expect([secret.data, secret.stringData]).toEqual([{ word: btoa("hello") }, undefined]);

      await kube.delete(refOf(owner));

      await eventually(async () => expect(await reread(secret)).toBeUndefined());
    });

    test("lists are in order of name, and take label and field selectors", async () => {
      await runningPod("list-c", { labels: { suite: "list", tier: "db" } });
      await pod("list-b", { cpu: "999", labels: { suite: "list", tier: "web" } });
      await pod("list-a", { cpu: "999", labels: { suite: "list" } });
      const names = async (labels: string, fieldSelector?: string) => {
        const { items } = await kube.list("Pod", { labelSelector: `suite=list${labels}`, fieldSelector });
        return items.map(({ metadata }) => metadata.name.at(-1)).join("");
      };

      expect(await names("")).toBe("abc");
      expect([await names(",tier"), await names(",!tier"), await names(",tier!=db")]).toEqual(["bc", "a", "ab"]);
      expect([await names(",tier in (db,web)"), await names(",tier notin (web)")]).toEqual(["bc", "ac"]);
      expect([await names("", "spec.nodeName="), await names("", "status.phase!=Pending")]).toEqual(["ab", "c"]);
      await refused(names("", "spec.priority=0"), 400);
    });

    test("a bound pod is deleted gracefully, and a second delete can only shorten that; an unbound one goes at once", async () => {
      const [bound, unbound] = [await runningPod("graceful"), await pod("unbound", { cpu: "999" })];
      const graceAfter = async (seconds?: number) => {
        await kube.delete(refOf(bound), seconds);
        return (await reread(bound))?.metadata.deletionGracePeriodSeconds;
      };

      expect([await graceAfter(900), await graceAfter(600), await graceAfter(700), await graceAfter(0)]).toEqual([
        900,
        600,
        600,
        undefined,
      ]);
      await kube.delete(refOf(unbound));
      expect(await reread(unbound)).toBeUndefined();
    });

    test("eviction keeps to a budget, whose status follows its pods", async () => {
      const pods = [];
      for (const name of ["guarded-1", "guarded-2"]) pods.push(await runningPod(name, { labels: { app: "guarded" } }));
      const waiting = await pod("guarded-3", { cpu: "999", labels: { app: "guarded" } });
      const input = build.disruptionBudget("guarded", { minAvailable: 1 });
      const budget = await kube.create({ ...input, metadata: { ...input.metadata, namespace: "default" } });
      const status = { disruptionsAllowed: 1, currentHealthy: 2, desiredHealthy: 1, expectedPods: 3 };
      await eventually(async () => expect((await reread(budget)).status).toMatchObject(status));

      expect(await kube.evict({ ...refOf(await runningPod("replaced")), uid: "another" })).toBe("gone");
      expect([await kube.evict(refOf(pods[0])), await kube.evict(refOf(pods[1]))]).toEqual(["evicted", "blocked"]);
      expect([await kube.evict(refOf(waiting)), await kube.evict(refOf(waiting))]).toEqual(["evicted", "gone"]);
      expect((await reread(pods[0])).metadata.deletionGracePeriodSeconds).toBe(30);
      expect((await reread(budget)).status.disruptionsAllowed).toBe(0);
    });

    test("pod changes are told in order up to a version, and one from the future has expired", async () => {
      const { resourceVersion } = await kube.list("Pod");
      const first = await pod("changing", { nodeName: "host" });
      await kube.patch(refOf(first), { metadata: { labels: { step: "two" } } });
      await kube.delete(refOf(first), 0);
      const last = await pod("last", { nodeName: "host" });

      const answer = await kube.podChanges(resourceVersion, last.metadata.resourceVersion);

      const told = answer.changes.filter(({ object }) => object.metadata.name === "changing");
      const steps = told.map(({ type, object }) => `${type} ${object.metadata.labels.step}`);
      expect([...new Set(steps)]).toEqual(["changed undefined", "changed two", "deleted two"]);
      expect(answer.resourceVersion).toBe(last.metadata.resourceVersion);
      expect(await kube.podChanges("99999999")).toEqual({ state: "expired" });
    });

    test("a copy of any kind is caught up, unless its count or a version shows that it lacks something", async () => {
      const [first, second] = [await node("copied-1", "copied"), await node("copied-2", "copied")];
      const { items, resourceVersion } = await kube.list("Node");
      const copy = { resourceVersion, count: items.length };
      await kube.delete(refOf(first));
      const patched = await kube.patch(refOf(second), { metadata: { labels: { step: "two" } } });
      const atLeast = patched.metadata.resourceVersion;

      const { changes } = await kube.changes("Node", { ...copy, atLeast });

      const told = changes.map(({ type, object: { metadata } }) => `${type} ${metadata.name} ${metadata.labels.step}`);
      expect(told).toEqual(expect.arrayContaining(["deleted copied-1 undefined", "changed copied-2 two"]));
      const lacking = [{ count: items.length + 1 }, { atLeast: `${atLeast}000` }, { resourceVersion: "99999999" }];
      // While other kinds are being written, it takes a second part to tell a gap from a slow server.
      const withPart = (known, part) => ({
        ...known,
        resourceVersion: part.resourceVersion,
        count: known.count - part.changes.filter(({ type }) => type === "deleted").length,
      });
      const follow = (each) => caughtUp({ ...copy, ...each }, (known) => kube.changes("Node", known), withPart);
      expect(await Promise.all(lacking.map(follow))).toEqual(lacking.map(() => undefined));
    });

    test("the scheduler spreads pods over nodes, and marks those that fit nowhere", async () => {
      for (const name of ["spread-1", "spread-2"]) await node(name, "spread");
      const hosts = [];
      for (const [index, cpu] of ["1", "1", "3", "3", "1"].entries()) {
        const made = await pod(`spread-${index}`, { cpu, nodeSelector: { group: "spread" } });
        await eventually(async () => expect((await reread(made)).status.conditions[0].type).toBe("PodScheduled"));
        const { spec, status } = await reread(made);
        hosts.push(spec.nodeName ?? status.conditions[0].reason);
      }

      expect(hosts.slice(0, 2).sort()).toEqual(["spread-1", "spread-2"]);
      expect(hosts.slice(2).sort()).toEqual(["Unschedulable", "spread-1", "spread-2"]);
    });
  });

  describe("Placement", () => placementScenes(() => ({ ...world, eventually })));

  describe("Blob", () => {
    test("a write obeys its condition, and a read gives back an unchanged copy itself", async () => {
      expect(await blobs.read("a/doc")).toBeUndefined();
      const first = await blobs.write("a/doc", "één", "absent");
      expect(await blobs.write("a/doc", "again", "absent")).toBeUndefined();
      expect(await blobs.read("a/doc", first)).toBe(first);

      const second = await blobs.write("a/doc", "two", first.etag);

      expect(await blobs.write("a/doc", "stale", first.etag)).toBeUndefined();
      expect(await blobs.read("a/doc", first)).toEqual({ text: "two", etag: second.etag });
      expect((await blobs.write("a/doc", "two", "any")).etag).not.toBe(second.etag);
    });

    test("a list is by prefix and in order, and removing twice is no failure", async () => {
      for (const path of ["b/2", "b/1/deep", "bb/3", "b/0"]) await blobs.write(path, "", "any");

      await blobs.remove("b/0");
      await blobs.remove("b/0");

      expect(await blobs.list("b/")).toEqual(["b/1/deep", "b/2"]);
    });

    test("a lease has one holder, makes its blob and guards it", async () => {
      const lease = await blobs.lease("c/lease");

      expect(await blobs.lease("c/lease")).toBeUndefined();
      expect(await blobs.list("c/")).toEqual(["c/lease"]);
      await expect(blobs.write("c/lease", "text", "any")).rejects.toThrow();
      await expect(blobs.remove("c/lease")).rejects.toThrow();
      await lease.release();
      await (await blobs.lease("c/lease")).release();
    });

    test("a holder's beats change the ETag, and a takeover needs the latest", async () => {
      const first = await blobs.lease("d/lease");
      const early = await blobs.read("d/lease");
      await eventually(async () => expect((await blobs.read("d/lease")).etag).not.toBe(early.etag));
      expect(await blobs.lease("d/lease", { etag: early.etag, text: "too late" })).toBeUndefined();
      expect(await blobs.lease("d/lease")).toBeUndefined();

      let second, etag;
      await eventually(async () => {
        ({ etag } = await blobs.read("d/lease"));
        expect((second = await blobs.lease("d/lease", { etag, text: "taken" }))).toBeDefined();
      });

      expect(await blobs.lease("d/lease", { etag, text: "taken again" })).toBeUndefined();
      await first.release();
      expect(await blobs.lease("d/lease")).toBeUndefined();
      await second.release();
      const free = await blobs.read("d/lease");
      expect(free.text).toBe("taken");
      expect(await blobs.lease("d/lease", free)).toBeUndefined();
    });
  });

  test("a queued message stays hidden for its delay, and comes as it was sent", async () => {
    const message = (cluster: string) => ({ version: 1, cluster, dueAtMs: 5 });
    await world.queue.send(message("late"), 10 * MINUTE);
    await world.queue.send(message("soon"), 300);

    await eventually(async () => expect(await world.receive()).toEqual([message("soon")]));
    expect(await world.receive()).toEqual([]);
  });
});
