import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parse } from "yaml";
import { convertFiles } from "../../../cli/convert.ts";
import { UsageError } from "../../../cli/errors.ts";
import { readCatalogFiles } from "../../../cli/manifests/catalog-files.ts";
import { readFiles } from "../../../cli/manifests/files.ts";
import { parseManifests } from "../../../cli/manifests/manifests.ts";
import { price, sku } from "../catalog/fixtures.ts";

const POD = `apiVersion: v1
kind: Pod
metadata:
  name: web
spec:
  containers:
    - resources:
        requests: {cpu: 0.5, memory: 1000}
`;
const OLD_POOL = `# Our main pool.
apiVersion: karpenter.sh/v1beta1
kind: NodePool
metadata:
  name: general
spec:
  disruption:
    expireAfter: Never
  template:
    metadata:
      labels: {backup: "on"}
    spec:
      kubelet: {maxPods: 20}
      nodeClassRef: {name: default}
      requirements: [] # Any size.
`;

const parsed = (text) => parseManifests([{ name: "app.yaml", text }]);

let folder;
beforeEach(async () => (folder = await mkdtemp(join(tmpdir(), "joinery-manifests-"))));
afterEach(() => rm(folder, { recursive: true }));

async function saved(name, content) {
  await writeFile(join(folder, name), content);
  return join(folder, name);
}

describe("files as people save them", () => {
  test.each([
    ["CRLF", POD.replaceAll("\n", "\r\n")],
    ["a byte order mark", `\uFEFF${POD}`],
    ["UTF-16", Buffer.from(`\uFEFF${POD}`, "utf16le")],
    ["big-endian UTF-16", Buffer.from(`\uFEFF${POD}`, "utf16le").swap16()],
    ["empty documents", `%YAML 1.2\n---\n# nothing\n--- # the pod\n${POD}...\n---\n`],
    ["an exponent", POD.replace("1000", "1e3")],
    ["null fields", `${POD}  tolerations:\nstatus: null\n`],
    ["anchors", POD.replace("{cpu: 0.5,", "{<<: [&half {cpu: 0.5}, *half],")],
    ["JSON", JSON.stringify(parse(POD), null, "\t")],
    ["a List", JSON.stringify({ kind: "List", items: [parse(POD)] })],
    ["a PodList", JSON.stringify({ apiVersion: "v1", kind: "PodList", items: [{ ...parse(POD), kind: undefined }] })],
    ["JSON objects in a row", `{"kind": "Service"}\n${JSON.stringify(parse(POD))}\n`],
  ])("%s reads the same", async (_, content) => {
    const { objects } = parseManifests(await readFiles([await saved("pod.yaml", content)]));
    expect(objects.Pod).toEqual([parse(POD)]);
  });

  test.each([
    ["Latin-1", Buffer.from(`# café\n${POD}`, "latin1")],
    ["UTF-16 without a mark", Buffer.from(POD, "utf16le")],
    ["UTF-16 that is cut short", Buffer.from(`\uFEFF${POD}`, "utf16le").subarray(0, -1)],
  ])("%s is refused, with the cure", async (_, content) => {
    await expect(readFiles([await saved("pod.yaml", content)])).rejects.toThrow(/pod\.yaml: .*save it as UTF-8/);
  });

  test("a folder is read with its subfolders, and what is not planned is counted", async () => {
    await mkdir(join(folder, "apps"));
    await saved("apps/pod.yml", `${POD}---\napiVersion: batch.volcano.sh/v1alpha1\nkind: Job\n`);
    await saved("values.yaml", "replicas: 3");
    await saved("README.md", "# {{");
    const { objects, skipped } = parseManifests(await readFiles([folder]));
    expect(objects.Pod).toHaveLength(1);
    expect(skipped).toEqual({ Job: 1, "without a kind": 1 });
  });

  test("an object given twice counts once, and says so", () => {
    const { objects, notes } = parsed(`${POD}---\n${POD}`);
    expect(objects.Pod).toHaveLength(1);
    expect(notes).toEqual([expect.stringContaining("replaces the one in app.yaml, document 1")]);
  });
});

describe("bad input", () => {
  const deployment = (spec, container = {}) =>
    JSON.stringify({
      apiVersion: "apps/v1",
      kind: "Deployment",
      metadata: { name: "web" },
      spec: { template: { spec: { containers: [container] } }, ...spec },
    });
  const bomb = Array.from({ length: 9 }, (_, n) => `a${n + 1}: &a${n + 1} [${Array(9).fill(`*a${n}`)}]`).join("\n");

  test.each([
    [
      `${POD}---\n${POD.replace("0.5", "half")}`,
      'document 2 (Pod web): spec.containers[0].resources.requests.cpu: "half" is not',
    ],
    [POD.replace("0.5", "-1"), "requests.cpu: -1 is not a quantity"],
    [POD.replace("requests", "request"), 'Unrecognized key: "request"'],
    [POD.replace("resources", "resource"), "containers[0].resource: is not a field; use resources"],
    [`${POD}  nodeselector: {gpu: a100}`, "spec.nodeselector: is not a field; use nodeSelector"],
    [deployment({ replica: 6 }), "spec.replica: is not a field; use replicas"],
    [deployment({ tolerations: [] }), "spec.tolerations: belongs under the template's spec"],
    [deployment({}, { resources: null, requests: { cpu: 1 } }), "containers[0].requests: belongs under resources"],
    [deployment({}, { nodeSelector: { gpu: "a100" } }), "containers[0].nodeSelector: belongs beside containers"],
    [`${POD}  nodeSelector: {gpu: true}`, "spec.nodeSelector.gpu: must be text; put it in quotes"],
    [POD.replace("name: web", "labels: {}"), "metadata.name: is required"],
    [`${POD}---\nkind: Pod\nkind: Pod`, "app.yaml, document 2, line 11: not valid YAML"],
    ["apiVersion: extensions/v1beta1\nkind: Deployment", "use apps/v1"],
    [POD.replace("Pod", "pod"), '"pod" is not a kind; use Pod'],
    [POD.replace("name: web", "name:\u00a0web\n  labels: {}"), "non-breaking spaces"],
    ["{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: my pool}}", "name: must be letters, digits"],
    ["just words", "document 1: not a Kubernetes object"],
    [`a0: &a0 x\n${bomb}`, "aliases expand too far"],
    ["a: &a [*a]", "an anchor contains itself"],
    ["[".repeat(200) + "]".repeat(200), "nested more than 100 levels"],
  ])("case %# names the place and the fault", (text, message) => {
    expect(() => parsed(text)).toThrow(UsageError);
    expect(() => parsed(text)).toThrow(message);
  });

  test("a missing file is named", async () => {
    await expect(readFiles([join(folder, "gone.yaml")])).rejects.toThrow("gone.yaml: there is no such file");
  });
});

test("a catalog's region is that of its SKU file, and must be chosen if there are several", async () => {
  const prices = await saved("prices.json", JSON.stringify({ Items: [price("D4s_v5", 0.2)] }));
  const one = await saved("one.json", JSON.stringify({ value: [sku("D4s_v5")] }));
  const two = await saved("two.json", JSON.stringify([sku("D4s_v5"), sku("D4s_v5", {}, { locations: ["eastus"] })]));
  expect((await readCatalogFiles(one, prices)).location).toBe("westus2");
  expect((await readCatalogFiles(two, prices, "EastUS")).location).toBe("eastus");
  await expect(readCatalogFiles(two, prices)).rejects.toThrow("westus2, eastus; choose one with --region");
  await expect(readCatalogFiles(prices, one)).rejects.toThrow('has no "value" list');
  const quoted = await saved("quoted.json", JSON.stringify([price("D4s_v5", "0.2")]));
  await expect(readCatalogFiles(one, quoted)).rejects.toThrow("row 1: retailPrice: must be a number");
});

describe("joinery convert", () => {
  const convert = (text) => convertFiles([{ name: "app.yaml", text }]);

  test("rewrites an old pool, keeping its comments and the other documents' text", () => {
    const output = convert(`${OLD_POOL}---\n${POD}`);
    const [pool, pod] = output.split("---\n");
    expect(pod).toBe(POD);
    expect(pool).toMatch(/# Our main pool[^]*"on"[^]*# Any size/);
    expect(parse(pool)).toMatchObject({
      apiVersion: "karpenter.sh/v1",
      metadata: { annotations: { "compatibility.karpenter.sh/v1beta1-kubelet-conversion": '{"maxPods":20}' } },
      spec: { template: { spec: { expireAfter: "Never", nodeClassRef: { kind: "AKSNodeClass" } } } },
    });
    expect(parsed(output).objects).toEqual(parsed(`${OLD_POOL}---\n${POD}`).objects);
    expect(convert(output)).toBe(output);
  });

  test("reaches into lists, and leaves JSON as JSON", () => {
    const { items } = JSON.parse(convert(JSON.stringify({ kind: "List", items: [parse(OLD_POOL), parse(POD)] })));
    expect(items.map(({ apiVersion }) => apiVersion)).toEqual(["karpenter.sh/v1", "v1"]);
  });
});
