// What a release stored must open whole in every later one. So a released fixture is never edited or removed: when a
// format gains a field or a version, add a file beside the old one.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { deployment, onDemandPool } from "../../sandbox/simulate/builders.ts";
import { MINUTE } from "../../sandbox/simulate/clock.ts";
import { BlobStore } from "../../sandbox/simulate/storage.ts";
import { simulate } from "../../sandbox/simulate/world.ts";
import { ROOT } from "../../scripts/paths.js";
import { toV1, toV1beta1 } from "../../shared/api/conversion/convert.ts";
import { nodeClassHashAnnotations, poolHash } from "../../shared/api/resources/hash.ts";
import { parseHeadroom } from "../../shared/api/resources/headroom.ts";
import { kubeletSettingsFor } from "../../shared/api/resources/kubelet.ts";
import { ANNOTATION } from "../../shared/api/names.ts";
import { parseEvictionPrice } from "../../shared/api/resources/validation.ts";
import { allows } from "../../shared/catalog/matching.ts";
import { offeringMaker } from "../../shared/catalog/offerings.ts";
import { isMarked } from "../../shared/disruption/emptying/deletion-candidates.ts";
import { tagsHash } from "../../shared/lifecycle/launch/attempts.ts";
import { editionOf } from "../../shared/lifecycle/provision/new-claim.ts";
import { isOurs, annotatedAttempt } from "../../shared/model/claims.ts";
import { deploymentKeyOf, optsOutOfSurge } from "../../shared/model/workloads/deployments.ts";
import { bookingTaintValue, cordonedSinceMs, heldUntilMs } from "../../shared/model/nodes/held-nodes.ts";
import { VM } from "../../shared/model/kinds/vm.ts";
import { TAG } from "../../shared/model/machines/machines.ts";
import { keptTags, ownedBy, tokenId } from "../../shared/model/machines/ownership.ts";
import { hasUsersDeletionCost, returnPod } from "../../shared/model/workloads/pod-patches.ts";
import { bookingOn, liveBookingOn } from "../../shared/model/room/requests.ts";
import { packPods, podSlimmer, unpackPods } from "../../shared/reconcile/read/slim-pods.ts";
import { DOCUMENT_KINDS, readDocument } from "../../shared/reconcile/store/documents.ts";
import { readHints } from "../../shared/reconcile/store/hints.ts";
import { readLedger } from "../../shared/reconcile/store/ledger.ts";
import { readEnds, readPage, removedClusters } from "../../shared/reconcile/store/spend.ts";
import { DAYS, HOURS } from "../../shared/report/spend/periods.ts";
import { stored } from "./api/objects.ts";

const textsIn = (folder: string) =>
  readdirSync(join(ROOT, folder), { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => ({ name, file: join(parentPath, name) }))
    .map((entry) => ({ ...entry, text: readFileSync(entry.file, "utf8") }));
const fixtures = (folder: string) =>
  textsIn(`test/fixtures/${folder}`).map(({ name, text }) => ({ name, ...JSON.parse(text) }));

const sources = ["shared", "functions", "cli"].flatMap(textsIn);
for (const { file, text } of sources) if (/= defineDocument[<(]/.test(text)) await import(file);

const blobs = fixtures("blobs");
const documents = blobs.filter(({ kind }) => kind);

function storeOf(path: string, text: string) {
  const store = new BlobStore({ nowMs: 0 });
  store.write(path, text);
  return store.asOperator();
}

describe("blobs", () => {
  test("every kind of document has a fixture of its present version", () => {
    const have = documents.map(({ kind, content }) => `${kind} ${content.version}`);
    const needed = [...DOCUMENT_KINDS.values()].map(({ name, version }) => `${name} ${version}`);
    expect(needed.filter((each) => !have.includes(each))).toEqual([]);
  });

  test.each(documents)("$name opens whole", async ({ kind, path, content }) => {
    const store = storeOf(path, JSON.stringify(content));
    const { value } = await readDocument(store, DOCUMENT_KINDS.get(kind), path);
    expect({ value }).toMatchObject({ value: content.value });
  });

  test("a ledger's packed sections open whole, and a damaged one costs only itself", async () => {
    const { path, content, sections } = blobs.find(({ name }) => name === "ledger-packed.json");
    const opened = async (stored) => (await readLedger(storeOf(path, JSON.stringify(stored)), "main")).ledger;
    expect(await opened(content)).toMatchObject(sections);

    const packed = { ...content.value.packed, holds: "damaged" };
    const { activity, holds } = await opened({ ...content, value: { ...content.value, packed } });
    expect([activity, holds]).toEqual([sections.activity, {}]);
  });

  test("a hint still names its machine", async () => {
    const { path, machineId } = blobs.find(({ name }) => name === "hint.json");
    expect(await readHints(storeOf(path, ""), "main")).toEqual([machineId]);
  });

  test("spend is found where it was filed", async () => {
    const named = (wanted) => blobs.find(({ name }) => name === `${wanted}.json`);
    for (const [tier, { path, content }] of [
      [HOURS, named("spend-hour")],
      [DAYS, named("spend-day")],
    ])
      expect(await readPage(storeOf(path, JSON.stringify(content)), "main", tier, content.value)).toEqual(
        content.value,
      );
    const { path, key, atMs } = named("spend-end");
    expect(await readEnds(storeOf(path, ""), "main")).toEqual([{ path, key, atMs }]);
    expect(await removedClusters(storeOf(named("removed").path, ""))).toEqual(["main"]);
  });

  test("the app uses the fixtures' paths, and no others", async () => {
    const annotations = { [ANNOTATION.headroomWaits]: "1%" };
    const world = simulate({ nodePools: [onDemandPool({ annotations })], objects: [deployment("web", 1)] });
    world.applyCommitments([]);
    await world.runFor(3 * MINUTE);
    world.configure({ mode: "observe" });
    await world.runFor(2 * MINUTE);

    const shapeOf = (path) => path.replace(/(?<=hints\/|throttles\/).+/, "ID");
    const used = world.calls.made(({ name }) => /^blob\.(read|write|lease)/.test(name)).map(({ target }) => target);
    // The relay's is noted by the HTTP route, which the simulation goes around.
    const expected = blobs.map(({ path }) => path).filter((path) => !path.endsWith("/relay.json"));
    const isLater = (path) => /\/spend\/\w+\/|^removed\/|node-rows|_001\./.test(path);
    expect(new Set(used.map(shapeOf))).toEqual(new Set(expected.filter((path) => !isLater(path)).map(shapeOf)));
  });
});

test.each(fixtures("messages"))(
  "the queue message $name starts a pass, and is what the app sends",
  async ({ message }) => {
    const world = simulate();
    await world.runFor(2 * MINUTE);
    const [{ sent }] = world.calls.made("queue.send");
    expect(fixtures("messages").map((each) => Object.keys(each.message))).toContainEqual(Object.keys(sent.message));

    Object.assign(world.host.switches, { timer: false, relay: false });
    await world.runFor(2 * MINUTE);
    const passes = () => world.host.logs.filter((line) => line.message === "Pass finished").length;
    const before = passes();
    world.queue.send(message, 0);
    await world.runFor(1000);
    expect(passes()).toBe(before + 1);
  },
);

describe("nodes", () => {
  const nodes = fixtures("nodes");

  test("every tag, taint and annotation of ours is in a fixture", () => {
    const annotations = sources.flatMap(({ text }) => text.match(/"joinery\.dev\/[\w-]+"/g) ?? []);
    const all = JSON.stringify([
      nodes,
      ...["converted", "pods", "held-nodes", "surges", "consolidation", "headroom", "requests", "zones"].map(fixtures),
    ]);
    const names = [...annotations, ...Object.values(TAG).map((tag) => `"${tag}"`)];
    expect(names.filter((name) => !all.includes(name))).toEqual([]);
  });

  test.each(fixtures("consolidation"))("$name keeps its taint and its price", ({ pool, node, evictionPriceMs }) => {
    expect(isMarked({ node })).toBe(true);
    expect(parseEvictionPrice(pool.metadata.annotations[ANNOTATION.evictionPrice])).toBe(evictionPriceMs);
  });

  test.each(fixtures("zones"))("$name keeps to its zones", ({ requirements, zones }) => {
    const offerings = offeringMaker("AKSNodeClass", [])({ zones: ["westus2-1", "westus2-2", "westus2-3"], prices: {} });
    expect(offerings.filter(({ labels }) => allows(requirements, labels)).map(({ zone }) => zone)).toEqual(zones);
  });

  test.each(fixtures("headroom"))("$name keeps its target and its budget", ({ pool, settings }) => {
    expect(parseHeadroom(pool.metadata.annotations)).toEqual(settings);
  });

  test.each(nodes)("$name is still ours, and has not drifted", ({ owner, pool, nodeClass, claim, node, machine }) => {
    const { name, uid, annotations } = claim.metadata;
    for (const object of [pool, nodeClass, claim]) expect(stored(object)).toEqual(object);
    const attempt = annotatedAttempt(claim);
    expect(isOurs(claim)).toBe(true);
    expect(attempt).toMatchObject(JSON.parse(annotations[ANNOTATION.attempt]));
    const tagged = { clusterUid: owner.cluster.uid, claim: name, claimUid: uid, attempt: attempt.number };
    expect(ownedBy(owner, machine.tags)).toEqual(tagged);

    const { hashKey, hash, versionKey, version } = nodeClassHashAnnotations(nodeClass);
    const kubelet = kubeletSettingsFor(pool.metadata.annotations, nodeClass).settings;
    expect(annotations).toMatchObject({
      [hashKey]: hash,
      [versionKey]: version,
      [ANNOTATION.poolHash]: poolHash(pool),
      [ANNOTATION.kubelet]: JSON.stringify(kubelet),
      [ANNOTATION.tagsHash]: tagsHash(nodeClass.spec.tags),
    });

    if (attempt.imageKey === "adopted") return void expect(keptTags(claim, machine.tags)).toEqual(machine.keptTags);
    expect(annotations[ANNOTATION.edition]).toBe(editionOf({ pool, nodeClass, kubelet }));
    // Events are routed by the one, and tokens revoked by the other.
    expect([VM.nameFor(owner, claim, attempt.number), tokenId(uid, attempt.number)]).toEqual([
      node.metadata.name,
      machine.tokenId,
    ]);
    expect(cordonedSinceMs(node)).toBe(Date.parse(node.metadata.annotations[ANNOTATION.heldSince]));
  });
});

test.each(fixtures("requests"))("$name still holds its node", ({ request, claim, node }) => {
  const facts = { requests: new Map([["default/train", { request }]]), nowMs: Date.parse("2026-03-02T09:05:00Z") };
  const booking = liveBookingOn(facts, claim);
  expect([booking, bookingTaintValue(booking)]).toEqual([bookingOn(claim), node.spec.taints[0].value]);
});

test.each(fixtures("held-nodes"))("$name still says when its hold ends", ({ node, untilMs }) => {
  expect(heldUntilMs(node)).toBe(untilMs);
});

test.each(fixtures("pods"))("$name keeps our patches in the index, and the shape of its replicas", ({ pod }) => {
  const replica = { ...pod, metadata: { name: "web-2", namespace: "default" }, spec: { ...pod.spec, tolerations: [] } };
  const packed = JSON.parse(JSON.stringify(packPods([pod, replica].map(podSlimmer()))));
  const [patched, plain] = unpackPods(packed);

  expect(patched.spec).toBe(plain.spec);
  expect(patched).toMatchObject({ metadata: pod.metadata, toleratedClaims: ["general-abc1234"] });
  expect(hasUsersDeletionCost(patched)).toBe(false);
});

test.each(fixtures("surges"))("$name can still be returned to its ReplicaSet", ({ pod, deployment }) => {
  expect(deploymentKeyOf(podSlimmer()(pod))).toBe("default/web");
  expect(returnPod(pod).patch.metadata).toMatchObject({
    labels: { "pod-template-hash": "7d9c5" },
    ownerReferences: [{ controller: true }],
  });
  expect(optsOutOfSurge(deployment.metadata.annotations)).toBe(true);
});

test.each(fixtures("converted"))("$name converts back to what was written", ({ written, converted }) => {
  const back = written.apiVersion === "karpenter.sh/v1" ? toV1 : toV1beta1;
  expect(back(converted)).toEqual(written);
});
