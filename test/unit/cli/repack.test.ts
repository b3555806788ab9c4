import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { stringify } from "yaml";
import { keepCatalog } from "../../../cli/catalog/cache.ts";
import { catalogRows, chooseCatalog } from "../../../cli/catalog/choose.ts";
import { parseCommitments } from "../../../cli/commitments/file.ts";
import { documentsIn } from "../../../cli/manifests/documents.ts";
import { parseManifests } from "../../../cli/manifests/manifests.ts";
import { repackManifests } from "../../../cli/plan/repack/result.ts";
import { repackTable } from "../../../cli/plan/repack/table.ts";
import { planManifests } from "../../../cli/plan/result.ts";
import { planTable } from "../../../cli/plan/table.ts";
import { disruptionBudget } from "../../../sandbox/simulate/builders.ts";
import { ANNOTATION, LABEL } from "../../../shared/api/names.ts";
import { sumOf } from "../../../shared/util/figures.ts";
import { dumpOf } from "../../bench/dump.ts";

const rows = await catalogRows({});
const parsed = (items) => parseManifests([{ name: "dump.json", text: JSON.stringify(items) }], []);

/** Two system nodes, and three of a user pool. `change` is given the last node, and a workload's pod on it. */
function repacked(change = () => []) {
  const { items } = JSON.parse(JSON.stringify(dumpOf(5)));
  const [node, pod] = ["Node", "Pod"].map((kind) => items.findLast((each) => each.kind === kind));
  const result = repackManifests(parsed(items.concat(change(node, pod) ?? [])), rows);
  return { ...result, last: result.presentNodes.find(({ name }) => name === node.metadata.name), pod };
}

test("nodes that are reserved already are no saving", () => {
  const { items } = JSON.parse(JSON.stringify(dumpOf(5)));
  const sizes = items.flatMap(({ kind, metadata }) => (kind === "Node" ? metadata.labels[LABEL.instanceType] : []));
  const reservations = [...Map.groupBy(sizes, (size) => size)].map(([size, { length }]) => ({
    size,
    location: rows.location,
    quantity: length,
  }));
  const commitments = parseCommitments({ name: "c.json", text: JSON.stringify({ reservations }) });
  const result = repackManifests(parsed(items), rows, { commitments });
  expect(result).toMatchObject({ presentUncoveredPerHour: 0, uncoveredPerHour: 0 });
  expect(repackTable(result)).toMatch(/under\sJoinery:\sabout\sthe\ssame/);
});

test("a dump with no NodePool is priced as it is and as it would be, and every pod keeps a place", () => {
  const result = repacked();
  const staying = result.presentNodes.filter(({ stays }) => stays);
  expect(staying.map(({ nodePool }) => nodePool)).toEqual(["system", "system"]);
  expect(result.presentPricePerHour).toBeCloseTo(4.6);
  expect(result.pricePerHour).toBeLessThan(3);
  expect(sumOf([...staying, ...result.nodeClaims], ({ pricePerHour }) => pricePerHour)).toBeCloseTo(
    result.pricePerHour,
  );
  expect(result.movedPods).toBe(24 + 48 + 12);
  for (const { requests, allocatable } of result.nodeClaims) expect(requests.cpu).toBeLessThanOrEqual(allocatable.cpu);
  expect(repackTable(result)).toMatch(
    /Total +│ +│ +5 │ +4\.600[^]*% less[^]*Must stay:\n {2}2 nodes of the control plane/,
  );
});

test.each([
  [
    "scale-down-disabled",
    (node) => void (node.metadata.annotations = { "cluster-autoscaler.kubernetes.io/scale-down-disabled": "true" }),
  ],
  ["safe-to-evict", (_, pod) => void (pod.metadata.annotations = { [ANNOTATION.safeToEvict]: "false" })],
  ["has no controller", (_, pod) => void delete pod.metadata.ownerReferences],
  ["agentpool", (_, pod) => void (pod.spec.nodeSelector = { agentpool: "user8" })],
  ["unknown price", (node) => void (node.metadata.labels[LABEL.os] = "windows")],
  [
    "PodDisruptionBudget",
    (_, { metadata: { namespace, labels } }) => ({
      ...disruptionBudget(labels.app, { maxUnavailable: 0 }),
      metadata: { name: "all", namespace },
    }),
  ],
])("a node that must stay says why: %s", (words, change) => {
  expect(repacked(change).last).toMatchObject({
    stays: true,
    mustStay: expect.any(String),
    reason: expect.stringContaining(words),
  });
});

test("a pod whose volume the dump lacks stays in its zone", () => {
  const volumes = [{ name: "data", persistentVolumeClaim: { claimName: "data" } }];
  const { pod, last, nodeClaims, presentNodes, existingNodes, notes } = repacked(
    (_, each) => void (each.spec.volumes = volumes),
  );
  const holds = ({ pods }) => pods.includes(`${pod.metadata.namespace}/${pod.metadata.name}`);
  const home = nodeClaims.find(holds) ?? presentNodes.find(({ name }) => name === existingNodes.find(holds).name);
  expect(home.zone).toBe(last.zone);
  expect(notes.join()).toMatch("add pvc,pv");
});

test("a plain plan prices a dump's nodes and points to --repack, which in turn needs Nodes", () => {
  expect(planTable(planManifests(parsed(dumpOf(5).items), rows))).toMatch(/cost \$4\.600 an hour[^]*Add --repack/);
  expect(() => repackManifests(parsed([]), rows)).toThrow("kubectl get all,nodes");
});

test("a List in YAML may be larger than a document, and its mistakes have their lines", () => {
  const item = stringify([{ kind: "ConfigMap", data: { text: `${"x".repeat(2 ** 20)}\n- y\n` } }]);
  const text = `apiVersion: v1\nitems:\n${item.repeat(17)}kind: List\n`;
  const [{ value }] = documentsIn({ name: "dump", text });
  expect([value.kind, value.items.length]).toEqual(["List", 17]);
  expect(() => documentsIn({ name: "dump", text: text.replace("- kind", "- a: b: c\n- kind") })).toThrow("line 3:");
});

test("the catalog is the one fetched for the Nodes' region, and says so; without it there is still an answer", async () => {
  const folder = (process.env.JOINERY_CATALOGS = await mkdtemp(join(tmpdir(), "joinery-catalogs-")));
  const nodes = [{ metadata: { labels: { [LABEL.region]: "eastus" } } }];
  const borrowed = await chooseCatalog({}, nodes);
  expect(borrowed).toMatchObject({ rows: { location: "eastus" }, notes: [expect.stringContaining("illustrative")] });
  await expect(chooseCatalog({ region: "East US" })).rejects.toThrow("run joinery catalog --region eastus");

  await keepCatalog({ ...borrowed.rows, fetchedAt: "2020-01-02T03:04:05Z", fromSandbox: false });
  for (const [flags, given] of [[{}, nodes], [{}], [{ region: "East US" }]])
    expect((await chooseCatalog(flags, given)).notes).toEqual([
      expect.stringMatching(/Azure's for eastus, as of 2020-01-02\. For today's/),
    ]);
  expect((await chooseCatalog({ region: "westus" })).notes).toEqual([expect.stringContaining("illustrative")]);

  await writeFile(join(folder, "eastus.json"), "{");
  await expect(chooseCatalog({})).rejects.toThrow("--region eastus again");
  await rm(folder, { recursive: true });
});
