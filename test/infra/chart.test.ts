import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseAllDocuments } from "yaml";
import { writeChart } from "../../cli/chart.ts";
import { BUNDLE, CHART, helm, set } from "./helm.ts";

async function render(values = {}) {
  const text = await helm("template", "joinery", CHART, "-n", "joinery", ...set({ "relay.bundle": "AAAA", ...values }));
  const objects = parseAllDocuments(text).flatMap((document) => document.toJS() ?? []);
  return {
    all: (kind) => objects.filter((object) => object.kind === kind),
    one: (kind, name) => objects.find((object) => object.kind === kind && object.metadata.name === name),
  };
}

const verbsOf = (roles) => [...new Set(roles.flatMap((role) => role.rules).flatMap((rule) => rule.verbs))].sort();

test("the chart lints with no warning", async () => {
  expect(await helm("lint", "--strict", CHART, ...set({ "relay.bundle": "AAAA" }))).toContain("0 chart(s) failed");
});

test("v1beta1 is left out until conversion is turned on", async () => {
  const off = (await render()).one("CustomResourceDefinition", "nodepools.karpenter.sh").spec;
  const chart = await render({ "conversion.enabled": true, "conversion.caBundle": "Q0E=" });
  const on = chart.one("CustomResourceDefinition", "nodepools.karpenter.sh").spec;

  expect(off.versions.map(({ name }) => name)).toEqual(["v1"]);
  expect(off.conversion).toEqual({ strategy: "None" });
  expect(on.versions.map(({ name }) => name)).toEqual(["v1", "v1beta1"]);
  expect(on.conversion.webhook.clientConfig).toEqual({ url: "https://app.example/api/convert", caBundle: "Q0E=" });
  expect(chart.one("CustomResourceDefinition", "nodeoverlays.karpenter.sh").spec.conversion.strategy).toBe("None");
});

test("observe mode grants nothing but reads", async () => {
  const chart = await render({ mode: "observe" });
  expect(verbsOf([...chart.all("ClusterRole"), ...chart.all("Role")])).toEqual(["get", "list", "watch"]);
});

test("with Entra the app is a user, and the cluster holds no token for it", async () => {
  const chart = await render({ "app.entraObjectId": "0b1ec700-aaaa" });
  expect(chart.one("ClusterRoleBinding", "joinery-app").subjects).toMatchObject([
    { kind: "User", name: "0b1ec700-aaaa" },
  ]);
  expect(chart.all("ValidatingAdmissionPolicy")[0].spec.matchConditions[0].expression).toContain('"0b1ec700-aaaa"');
  expect(chart.all("Secret")).toEqual([]);
});

test("the relay runs from an image of its own, unprivileged, with a token for the app alone", async () => {
  const chart = await render({ "relay.image": "registry.example/relay:1" });
  const pod = chart.one("Deployment", "joinery-relay").spec.template.spec;

  expect(chart.all("ConfigMap")).toEqual([]);
  expect(pod.securityContext.runAsNonRoot).toBe(true);
  expect(pod.containers).toMatchObject([
    { image: "registry.example/relay:1", securityContext: { readOnlyRootFilesystem: true } },
  ]);
  expect(pod.volumes[0].projected.sources[0].serviceAccountToken.audience).toBe("joinery");
});

test("leaving the relay's Deployment out keeps its account", async () => {
  const chart = await render({ "relay.enabled": false, "relay.bundle": "" });
  expect(chart.all("Deployment")).toEqual([]);
  expect(chart.one("ServiceAccount", "joinery-relay")).toBeDefined();
});

test.each([
  [{ "relay.bundle": "" }, "--set-file relay.bundle"],
  [{ mode: "watch" }, "must be manage or observe"],
  [{ clusterName: "" }, "Set clusterName"],
])("the values %j are refused with the cure", async (values, cure) => {
  await expect(render(values)).rejects.toThrow(cure);
});

test("where the cluster cannot be seen, no CRD that may be another's is rendered until it is asked for", async () => {
  const kindsIn = async (values) =>
    (await render(values)).all("CustomResourceDefinition").map(({ spec }) => spec.names.kind);
  expect(await kindsIn({})).toContain("NodePool");
  expect(await kindsIn({})).not.toContain("CapacityBuffer");
  expect(await kindsIn({ mode: "observe", "crds.own": "{CapacityBuffer}" })).toEqual(["CapacityBuffer"]);
});

test("the chart that `joinery chart` writes needs no file beside it, and replaces only its own", async () => {
  const dir = mkdtempSync(join(tmpdir(), "joinery-chart-"));
  try {
    const version = await writeChart(dir);
    for (const name of ["prod.yaml", "templates/dropped.yaml"]) writeFileSync(join(dir, name), "{{");
    expect(await writeChart(dir)).toBe(version);
    expect(existsSync(join(dir, "prod.yaml"))).toBe(true);
    await expect(writeChart(join(dir, "templates"))).rejects.toThrow("it is not empty");

    const template = (chart, ...args) => helm("template", "joinery", chart, ...set({}), ...args);
    const text = await template(dir);
    expect(text).toBe(await template(CHART, ...BUNDLE));
    expect(text).toMatch(/image: "node:\d+\.\d+\.\d+-alpine"/);
  } finally {
    rmSync(dir, { recursive: true });
  }
});
