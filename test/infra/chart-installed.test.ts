import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { helmArguments } from "../../cli/cluster/helm.ts";
import { makeCertificates } from "../../sandbox/certificates.ts";
import { kubeconfigFor, startControlPlane } from "../../sandbox/control-plane.ts";
import { ensureBuilt } from "../../scripts/bundles.ts";
import { refOf } from "../../shared/api/kinds.ts";
import { ANNOTATION, LABEL } from "../../shared/api/names.ts";
import { tokenSecret, tokenSecretRef } from "../../shared/bootstrap/token.ts";
import { KubeClient } from "../../shared/kube/client.ts";
import { kubeOver } from "../../shared/kube/kube.ts";
import { relayVerifier } from "../../shared/kube/relay-token.ts";
import { isHeld, openingPatch } from "../../shared/model/nodes/held-nodes.ts";
import {
  nominationTaint,
  releasePod,
  returnPod,
  setDeletionCost,
  tolerateNomination,
} from "../../shared/model/workloads/pod-patches.ts";
import { podSlimmer } from "../../shared/reconcile/read/slim-pods.ts";
import { BUNDLE, CHART, helm, set } from "./helm.ts";

const dir = mkdtempSync(join(tmpdir(), "joinery-chart-"));
let plane, admin, appClient, app;

const clientAs = (token) => new KubeClient({ ...plane, credentials: { token }, connectTimeoutMs: 30_000 });
const release = (...args) => helm(...args, "--namespace", "joinery", "--kubeconfig", plane.kubeconfig);

async function tokenOf(account, audiences) {
  const path = `/api/v1/namespaces/joinery/serviceaccounts/${account}/token`;
  return (await admin.request("POST", path, { body: { spec: { audiences } } })).status.token;
}

async function eventually(check) {
  for (const deadline = Date.now() + 40_000; ; await sleep(100)) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

const PODS = "/api/v1/namespaces/default/pods";
const createPod = (name, spec = {}) =>
  admin.request("POST", PODS, {
    body: { metadata: { name, labels: { app: name } }, spec: { containers: [{ name: "app", image: "app" }], ...spec } },
  });
const setStatus = (name, status) => admin.request("PATCH", `${PODS}/${name}/status`, { body: { status } });

beforeAll(async () => {
  await ensureBuilt("relay");
  plane = await startControlPlane({ dir, certificates: await makeCertificates(dir), controllers: false });
  admin = clientAs(plane.adminToken);
  await release("install", "joinery", CHART, "--create-namespace", ...set({}), ...BUNDLE);
  await admin.request("POST", "/api/v1/namespaces/default/serviceaccounts", {
    body: { metadata: { name: "default" } },
  });
  appClient = clientAs(await tokenOf("joinery"));
  app = kubeOver(appClient);
}, 300_000);

afterAll(async () => {
  await plane?.stop();
  rmSync(dir, { recursive: true, force: true });
});

test("the release, with the relay's code in it, leaves room under the 1 MiB limit of a Secret", async () => {
  const { data } = await admin.request("GET", "/api/v1/namespaces/joinery/secrets/sh.helm.release.v1.joinery.v1");
  expect(Buffer.from(data.release, "base64").length).toBeLessThan(0.95 * 1024 * 1024);
});

test("the app can make and delete its own bootstrap tokens, and do nothing else with Secrets", async () => {
  const claim = { apiVersion: "karpenter.sh/v1", kind: "NodeClaim", metadata: { name: "a", uid: "1234" } };
  const token = (id) => tokenSecret({ id, secret: "0123456789abcdef", claim, expiresAtMs: Date.now() + 60_000 });
  const denied = { status: 403, message: expect.stringContaining("joinery-bootstrap-tokens") };
  // The policy takes a moment to come into force.
  const opaque = { kind: "Secret", metadata: { generateName: "opaque-", namespace: "kube-system" } };
  await eventually(() => expect(app.create(opaque)).rejects.toMatchObject(denied));

  const ours = await app.create(token("aaaaaa"));
  await expect(app.get("Secret", ours.metadata.name, "kube-system")).rejects.toMatchObject({ status: 403 });
  await app.delete(tokenSecretRef("aaaaaa"));
  expect(await kubeOver(admin).get("Secret", ours.metadata.name, "kube-system")).toBeUndefined();

  const theirs = token("bbbbbb");
  delete theirs.metadata.ownerReferences;
  await kubeOver(admin).create(theirs);
  await expect(app.delete(tokenSecretRef("bbbbbb"))).rejects.toMatchObject(denied);

  const wider = token("cccccc");
  wider.data["auth-extra-groups"] = btoa("system:bootstrappers:admins");
  await expect(app.create(wider)).rejects.toMatchObject(denied);
});

test("the app can give a pod its own toleration and deletion cost, and change nothing else", async () => {
  const denied = { status: 403, message: expect.stringContaining("joinery-pod-patches") };
  const ref = refOf(await createPod("patched"));
  const read = async () => podSlimmer()(await app.get("Pod", "patched", "default"));
  const annotate = (annotations, by = app) => by.patch(ref, { metadata: { annotations } });
  const { podDeletionCost: cost, ourDeletionCost: marker } = ANNOTATION;
  await eventually(() => expect(annotate({ any: String(Math.random()) })).rejects.toMatchObject(denied));

  for (const claim of ["a", "b"]) await app.patch(ref, tolerateNomination(await read(), claim).patch);
  for (const value of [5, undefined, -7]) await app.patch(ref, setDeletionCost(await read(), value)[0].patch);
  expect(await read()).toMatchObject({
    toleratedClaims: ["a", "b"],
    metadata: { annotations: { [cost]: "-7", [marker]: "-7" } },
  });

  const { tolerations, containers } = (await app.get("Pod", "patched", "default")).spec;
  const others = [
    { spec: { tolerations: [...tolerations, { operator: "Exists" }] } },
    { spec: { tolerations: [...tolerations, { key: "gpu", operator: "Equal", value: "a", effect: "NoSchedule" }] } },
    { spec: { tolerations: tolerations.map((each) => ({ ...each, tolerationSeconds: each.tolerationSeconds && 1 })) } },
    { spec: { containers: [{ ...containers[0], image: "other" }] } },
    { spec: { activeDeadlineSeconds: 1 } },
    { metadata: { labels: { app: "other" } } },
    { metadata: { labels: null } },
    { metadata: { finalizers: ["example.com/stay"] } },
    { metadata: { ownerReferences: [{ apiVersion: "v1", kind: "Node", name: "a", uid: "1234" }] } },
    { metadata: { annotations: { [cost]: "1" } } },
    { metadata: { annotations: { [marker]: null } } },
  ];
  for (const patch of others) await expect(app.patch(ref, patch)).rejects.toMatchObject(denied);

  await annotate({ [cost]: "100", theirs: "kept" }, kubeOver(admin));
  expect(setDeletionCost(await read(), 1)).toEqual([]);
  for (const change of [
    { [cost]: "1", [marker]: "1" },
    { [cost]: null, [marker]: null },
    { [marker]: "100" },
    { theirs: null },
  ])
    await expect(annotate(change)).rejects.toMatchObject(denied);
  await app.patch(ref, tolerateNomination(await read(), "c").patch);

  const earlier = { metadata: { uid: "an-earlier-pod" } };
  await expect(app.patch(ref, earlier)).rejects.toMatchObject({ message: expect.stringMatching(/ 409 |metadata.uid/) });
  await app.delete(ref, 0);
});

test("the app can release a pod from its ReplicaSet and return it, and relabel it no other way", async () => {
  const denied = { status: 403, message: expect.stringContaining("joinery-pod-patches") };
  const owner = {
    apiVersion: "apps/v1",
    kind: "ReplicaSet",
    name: "lone-1",
    uid: "1",
    controller: true,
    blockOwnerDeletion: true,
  };
  const ref = refOf(await createPod("lone"));
  const metadata = { labels: { app: "lone", [LABEL.templateHash]: "1" }, ownerReferences: [owner] };
  const pod = await kubeOver(admin).patch(ref, { metadata });

  const { labels } = releasePod(pod).patch.metadata;
  const others = [
    { labels: { [LABEL.templateHash]: null } },
    { labels: { [LABEL.templateHash]: "2" } },
    { labels: { ...labels, [LABEL.releasedFrom]: "2" } },
    { labels: { ...labels, app: "other" } },
    { ownerReferences: [{ ...owner, controller: false }] },
    { labels, ownerReferences: null },
    { labels, ownerReferences: [{ ...owner, controller: false, blockOwnerDeletion: false, uid: "2" }] },
  ];
  for (const each of others) await expect(app.patch(ref, { metadata: each })).rejects.toMatchObject(denied);

  const released = await app.patch(ref, releasePod(pod).patch);
  expect(released.metadata.labels).toEqual({ app: "lone", [LABEL.releasedFrom]: "1" });
  expect((await app.patch(ref, returnPod(released).patch)).metadata).toMatchObject(metadata);
  await app.delete(ref, 0);
});

test("the relay can lift Joinery's hold from a Node, and change nothing else", async () => {
  const relay = kubeOver(clientAs(await tokenOf("joinery-relay")));
  const denied = { status: 403, message: expect.stringContaining("joinery-relay-opens-nodes") };
  const theirs = { key: "gpu", effect: "NoSchedule" };
  const create = (name, annotations) =>
    kubeOver(admin).create({
      kind: "Node",
      metadata: { name, annotations },
      spec: { unschedulable: true, taints: [theirs, nominationTaint("a")] },
    });
  const ours = await create("ours", { [ANNOTATION.heldSince]: "then", [ANNOTATION.heldUntil]: "later", kept: "yes" });
  const drained = await create("drained");
  const probe = refOf(await create("probe"));
  await eventually(() =>
    expect(relay.patch(probe, { metadata: { labels: { a: String(Date.now()) } } })).rejects.toMatchObject(denied),
  );

  const { metadata, spec } = openingPatch(ours);
  const others = [
    { metadata, spec: { ...spec, taints: [] } },
    { metadata, spec: { ...spec, taints: [...spec.taints, { key: "a", effect: "NoExecute" }] } },
    { metadata, spec: { ...spec, providerID: "other://a" } },
    { metadata: { ...metadata, labels: { a: "b" } }, spec },
    { metadata: { annotations: null }, spec },
  ];
  for (const patch of others) await expect(relay.patch(refOf(ours), patch)).rejects.toMatchObject(denied);
  for (const patch of [{ metadata, spec }, { metadata: { annotations: ours.metadata.annotations } }])
    await expect(relay.patch(refOf(drained), patch)).rejects.toMatchObject(denied);

  const opened = await Promise.all([ours, drained].map((node) => relay.patch(refOf(node), openingPatch(node))));
  expect(opened.map((node) => [isHeld(node), node.spec.unschedulable, node.spec.taints[0]])).toEqual([
    [false, undefined, theirs],
    [false, true, theirs],
  ]);
  await expect(relay.patch(refOf(ours), { spec: { unschedulable: true } })).rejects.toMatchObject(denied);
});

test("only the relay's own token, made for Joinery, is accepted", async () => {
  const verify = relayVerifier(() => appClient.request("GET", "/openid/v1/jwks"), Date.now);
  const cluster = { name: "prod", relay: { namespace: "joinery", serviceAccount: "joinery-relay" } };

  expect(await verify(cluster, await tokenOf("joinery-relay", ["joinery"]))).toEqual({ accepted: true });
  expect(await verify(cluster, await tokenOf("joinery-relay"))).toMatchObject({ accepted: false });
  expect(await verify(cluster, await tokenOf("joinery", ["joinery"]))).toMatchObject({ accepted: false });
});

test("the app catches up on pods, and evicts within their budgets", async () => {
  const { resourceVersion: since } = await app.list("Pod");
  const { metadata } = await createPod("guarded", { nodeName: "somewhere" });
  const running = await setStatus("guarded", { phase: "Running", conditions: [{ type: "Ready", status: "True" }] });
  const until = running.metadata.resourceVersion;

  const caughtUp = await app.podChanges(since, until);
  expect(caughtUp).toMatchObject({
    resourceVersion: until,
    changes: [{}, { object: { status: { phase: "Running" } } }],
  });
  expect(await app.podChanges(since)).toEqual(caughtUp);
  expect(await app.podChanges(`${until}000`)).toEqual({ state: "expired" });

  const budgets = "/apis/policy/v1/namespaces/default/poddisruptionbudgets";
  const spec = { minAvailable: 1, selector: { matchLabels: { app: "guarded" } } };
  await admin.request("POST", budgets, { body: { metadata: { name: "guarded" }, spec } });
  const ref = { kind: "Pod", name: "guarded", namespace: "default", uid: metadata.uid };
  expect(await app.evict(ref)).toBe("blocked");

  await admin.request("DELETE", `${budgets}/guarded`);
  expect(await app.evict({ ...ref, uid: "an-earlier-pod" })).toBe("gone");
  await app.delete({ ...ref, uid: "an-earlier-pod" }, 0);
  await expect(app.delete({ ...ref, resourceVersion: since }, 0)).rejects.toMatchObject({ status: 409 });
  expect(await app.evict(ref)).toBe("evicted");
  await app.delete(ref, 0);
  expect(await app.evict(ref)).toBe("gone");
});

test("the relay, started by the chart's own command, reports an unschedulable pod, and opens a Node left closed", async () => {
  const calls = [];
  const server = createServer(async (request, response) => {
    const body = JSON.parse(Buffer.concat(await request.toArray()).toString());
    calls.push({ url: request.url, authorization: request.headers.authorization, ...body });
    response.end("{}");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  const { binaryData } = await admin.request("GET", "/api/v1/namespaces/joinery/configmaps/joinery-relay");
  const deployment = await admin.request("GET", "/apis/apps/v1/namespaces/joinery/deployments/joinery-relay");
  const [{ command, workingDir }] = deployment.spec.template.spec.containers;
  for (const folder of ["bundle", workingDir]) mkdirSync(join(dir, folder));
  writeFileSync(join(dir, "bundle/relay.mjs.br"), binaryData["relay.mjs.br"], "base64");
  writeFileSync(join(dir, "relay.kubeconfig"), kubeconfigFor(plane, await tokenOf("joinery-relay")));
  writeFileSync(join(dir, "token"), "first");
  await kubeOver(admin).create({
    kind: "Node",
    metadata: { name: "abandoned" },
    spec: { taints: [nominationTaint("a")] },
  });
  const relay = spawn(process.execPath, command.slice(1), {
    cwd: join(dir, workingDir),
    env: {
      JOINERY_URL: `http://127.0.0.1:${server.address().port}`,
      JOINERY_CLUSTER: "prod",
      JOINERY_TOKEN_FILE: join(dir, "token"),
      JOINERY_HEALTH_PORT: "0",
      KUBECONFIG: join(dir, "relay.kubeconfig"),
    },
  });
  let output = "";
  for (const stream of [relay.stdout, relay.stderr]) stream.on("data", (chunk) => (output += chunk));

  try {
    await eventually(async () => {
      expect(output).toContain("Relay started");
      const health = await fetch(`http://127.0.0.1:${/"healthPort":(\d+)/.exec(output)[1]}/readyz`);
      expect([...new Set(Object.values((await health.json()).watches))]).toEqual(["ok"]);
      expect(calls[0]).toMatchObject({ url: "/api/clusters/prod/events", authorization: "Bearer first" });
    });
    writeFileSync(join(dir, "token"), "second");
    await createPod("homeless");
    const marked = await setStatus("homeless", {
      conditions: [{ type: "PodScheduled", status: "False", reason: "Unschedulable" }],
    });
    const expected = { authorization: "Bearer second", podsVersion: marked.metadata.resourceVersion };
    await eventually(() => expect(calls.at(-1)).toMatchObject(expected));
    await eventually(async () => expect(isHeld(await app.get("Node", "abandoned"))).toBe(false));
  } finally {
    relay.kill("SIGKILL");
    server.close();
  }
}, 120_000);

test("the printed command keeps the operator's own values, and still changes those of the registry", async () => {
  await release("upgrade", "joinery", CHART, ...set({ "relay.replicas": 2, "app.entraObjectId": "old" }), ...BUNDLE);
  const relay = { namespace: "joinery", serviceAccount: "joinery-relay" };
  const cluster = { name: "prod", mode: "manage", relay, access: { kind: "kubeconfig" } };

  await release(...helmArguments(cluster, { functionsUrl: "https://app.example" }));

  const { spec } = await admin.request("GET", "/apis/apps/v1/namespaces/joinery/deployments/joinery-relay");
  expect(spec.replicas).toBe(2);
  const { subjects } = await admin.request("GET", "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/joinery-app");
  expect(subjects).toMatchObject([{ kind: "ServiceAccount", name: "joinery" }]);
});

test("uninstalling keeps the CRDs, and so every claim and its node", async () => {
  await release("uninstall", "joinery");
  const { items } = await admin.request("GET", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions");

  expect(items.map(({ metadata }) => metadata.deletionTimestamp)).toEqual(Array(5).fill(undefined));
  await eventually(() =>
    expect(app.list("NodeClaim")).rejects.toMatchObject({ message: expect.stringMatching(/40[13]/) }),
  );
});
