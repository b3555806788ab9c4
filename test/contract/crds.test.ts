// The real API server must agree with the schemas that files are checked against.
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:https";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { makeCertificates } from "../../sandbox/certificates.ts";
import { startControlPlane } from "../../sandbox/control-plane.ts";
import { answers } from "../../sandbox/http.ts";
import { answerConversionReview } from "../../shared/api/conversion/review.ts";
import { crds } from "../../shared/api/resources/crds.ts";
import { KINDS } from "../../shared/api/kinds.ts";
import {
  aksClass,
  azureClass,
  claim,
  documentsIn,
  oldClaim,
  oldPool,
  pool,
  REFUSED,
  stored,
} from "../unit/api/objects.ts";

let dir, plane, webhook;

const pathOf = ({ apiVersion, kind }) => `/apis/${apiVersion}/${KINDS[kind].plural}`;
const create = (body, query = "") =>
  plane.admin.call("POST", `${pathOf(body)}?fieldValidation=Strict${query}`, { body });
const tryOut = (body) => create(body, "&dryRun=All");
const named = (name, object) => ({ ...object, metadata: { name } });
const patch = (object, body, part = "") =>
  plane.admin.call("PATCH", `${pathOf(object)}/${object.metadata.name}${part}`, { body });

beforeAll(async () => {
  dir = mkdtempSync(join(tmpdir(), "joinery-crds-"));
  const certificates = await makeCertificates(dir);
  webhook = createServer(certificates, async (request, response) => {
    response.setHeader("content-type", "application/json");
    response.end(JSON.stringify(answerConversionReview(await json(request))));
  });
  await once(webhook.listen(0, "127.0.0.1"), "listening");
  const clientConfig = { url: `https://127.0.0.1:${webhook.address().port}/`, caBundle: btoa(certificates.ca) };

  plane = await startControlPlane({ dir, certificates, controllers: false });
  for (const body of crds()) {
    if (body.spec.group === "karpenter.sh" && body.spec.versions.length > 1) {
      body.spec.conversion = { strategy: "Webhook", webhook: { conversionReviewVersions: ["v1"], clientConfig } };
    }
    await plane.admin.call("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions?fieldValidation=Strict", {
      body,
    });
  }
  for (const { kind } of crds().map(({ spec }) => spec.names)) {
    while (!(await answers(plane.admin, pathOf({ kind, ...KINDS[kind] })))) await sleep(100);
  }
}, 180_000);

afterAll(async () => {
  await plane?.stop();
  webhook?.close();
  rmSync(dir, { recursive: true, force: true });
});

test.each([
  ...documentsIn("examples"),
  ["a bare pool", pool()],
  ["a bare claim", claim()],
  ["a bare v1beta1 pool", oldPool()],
  ["a bare v1beta1 claim", oldClaim()],
  ["FIPS on Ubuntu 22.04", aksClass({ fipsMode: "FIPS", imageFamily: "Ubuntu2204" })],
  ["a range of ports", aksClass({ linuxOSConfig: { sysctls: { netIPv4IPLocalPortRange: "1024 65535" } } })],
  [
    "LocalDNS's zones",
    aksClass({ localDNS: { mode: "Required", vnetDNSOverrides: [{ zone: "." }, { zone: "cluster.local" }] } }),
  ],
  ["a class with no spec", { ...aksClass(), spec: undefined }],
])("%s is accepted, with the same defaults (%#)", async (_, object) => {
  expect((await tryOut(object)).spec).toEqual(stored(object).spec);
});

test.each(REFUSED)("%s is refused", async (_, object, words) => {
  await expect(tryOut(object)).rejects.toThrow(words);
});

test("an AKSNodeClass made as v1alpha2 is the same as v1beta1, and keeps its versions in its status", async () => {
  const nodeClass = named("alpha", aksClass({ imageFamily: "AzureLinux", workloadRuntime: "KataVmIsolation" }));
  await create({ ...nodeClass, apiVersion: "karpenter.azure.com/v1alpha2" });
  const status = { kubernetesVersion: "1.34.3", images: [{ id: "an-image" }], localDNSState: "Enabled" };
  expect(await patch(nodeClass, { status }, "/status")).toMatchObject({ spec: nodeClass.spec, status });
});

test("a class with no image is refused", async () => {
  await expect(tryOut(azureClass({ imageID: undefined }))).rejects.toThrow("exactly one of imageID");
});

test("a claim's spec, a pool's class kind and whether it is static cannot be edited", async () => {
  const [aClaim, aPool] = [await create(named("fixed", claim())), await create(named("fixed", pool()))];
  const otherKind = { template: { spec: { nodeClassRef: { kind: "AzureNodeClass" } } } };
  await expect(patch(aClaim, { spec: { expireAfter: "1h" } })).rejects.toThrow("spec is immutable");
  await expect(patch(aPool, { spec: otherKind })).rejects.toThrow("kind is immutable");
  await expect(patch(aPool, { spec: { replicas: 1 } })).rejects.toThrow("static");
});

test("a static pool scales, and an edit through v1beta1 loses nothing of v1", async () => {
  const made = await create(named("static", pool({ replicas: 1 }, { terminationGracePeriod: "1h" })));
  await patch(made, { spec: { replicas: 3 } }, "/scale");
  await patch(named("static", oldPool()), { spec: { disruption: { expireAfter: "24h" } } });

  const { spec, metadata } = await plane.admin.call("GET", `${pathOf(made)}/static`);
  expect(spec).toMatchObject({ replicas: 3, template: { spec: { terminationGracePeriod: "1h", expireAfter: "24h" } } });
  expect(metadata.annotations).toBeUndefined();
});

test("a pool made as v1beta1 can still be edited as v1 once the webhook is down", async () => {
  await create(named("old", oldPool()));
  webhook.close();
  webhook.closeAllConnections();
  expect((await patch(named("old", pool()), { spec: { weight: 5 } })).spec.weight).toBe(5);
});
