import { readFileSync } from "node:fs";
import { parseAllDocuments } from "yaml";
import { catalogRows } from "../../../cli/catalog/choose.ts";
import { UsageError } from "../../../cli/errors.ts";
import { importFrom } from "../../../cli/import/command.ts";
import { sourcesIn } from "../../../cli/import/sources.ts";
import { manifestsText, reportText } from "../../../cli/import/text.ts";
import { parseManifests } from "../../../cli/manifests/manifests.ts";
import { planManifests } from "../../../cli/plan/result.ts";
import { dropUnstatedDisks } from "../../../cli/plan/unstated-disks.ts";
import { pendingPod } from "../../../sandbox/simulate/builders.ts";
import { agentPoolSettings } from "../../../shared/azure/aks/agent-pool-settings.ts";

const EXAMPLE = JSON.parse(readFileSync("examples/agent-pools.json", "utf8"));
const SPOT = "kubernetes.azure.com/scalesetpriority";
const NETWORK = "/subscriptions/s/resourceGroups/g/providers/Microsoft.Network/virtualNetworks/v/subnets";

const pool = (fields = {}) => ({ ...EXAMPLE[0], name: "web", mode: "User", minCount: 0, nodeTaints: null, ...fields });
const run = (documents, options?) =>
  importFrom(sourcesIn(documents.map((each) => ({ name: "in.json", text: JSON.stringify(each) }))), options);

/** As `joinery plan` reads the output. */
function imported(fields, options?) {
  const report = run([[pool(fields)]], options);
  const { objects } = parseManifests([{ name: "out.yaml", text: manifestsText(report) }]);
  const { limits, template } = objects.NodePool[0].spec;
  const requires = Object.fromEntries(
    template.spec.requirements.map(({ key, values }) => [key.split("/")[1], values.join()]),
  );
  return { limits, template, requires, nodeClass: objects.AKSNodeClass[0].spec, notes: report.pools[0].notes };
}

test("each user pool of az's list becomes a pool and a class, and only a real difference gets a note", () => {
  const report = run([EXAMPLE]);
  expect(report.pools.map(({ name, notes }) => [name, notes])).toEqual([
    ["apps", [expect.stringMatching(/minimum of 3 nodes/)]],
    ["batch", []],
    ["gpu", []],
  ]);
  expect(report.leftOut).toEqual([{ name: "system", reason: expect.stringContaining("--pool system") }]);
  expect(run([EXAMPLE], { pool: ["system"] }).pools).toMatchObject([{ name: "system" }]);
});

test("ARM's list and az aks show give the same as az's list", () => {
  const { osDiskSizeGb, osSku, name, ...rest } = pool();
  const properties = { ...rest, osDiskSizeGB: osDiskSizeGb, osSKU: osSku };
  const expected = run([[pool()]], { region: "westus2" });
  expect(run([{ value: [{ name, properties }] }], { region: "West US 2" })).toEqual(expected);
  expect(run([{ location: "westus2", agentPoolProfiles: [pool()] }])).toEqual(expected);
});

test("a class asks AKS for the settings that the old pool had", () => {
  const kubeletConfig = {
    ...{ cpuManagerPolicy: "static", cpuCfsQuota: false, cpuCfsQuotaPeriod: "200ms", failSwapOn: false },
    ...{ imageGcHighThreshold: 90, imageGcLowThreshold: 70, topologyManagerPolicy: "best-effort" },
    ...{ allowedUnsafeSysctls: ["net.*"], containerLogMaxFiles: 3, podMaxPids: -1 },
  };
  const sysctls = { netIpv4TcpkeepaliveIntvl: 30, netIpv4IpLocalPortRange: "32000 60000", netIpv4TcpTwReuse: true };
  const zone = { protocol: "PreferUDP", cacheDurationInSeconds: 60 };
  const zones = { ".": zone, "cluster.local": zone };
  const { nodeClass, notes } = imported({
    ...{ osSku: "Ubuntu2204", osDiskSizeGb: 256, maxPods: 30, enableFips: true, enableEncryptionAtHost: true },
    ...{ vnetSubnetId: `${NETWORK}/a`, gpuProfile: { driver: "None" }, securityProfile: { enableVtpm: true } },
    kubeletConfig: { ...kubeletConfig, containerLogMaxSizeMb: 20 },
    linuxOsConfig: {
      swapFileSizeMb: 1500,
      transparentHugePageEnabled: "never",
      sysctls: { ...sysctls, fsNrOpen: null },
    },
    localDnsProfile: { mode: "Required", state: "Enabled", vnetDnsOverrides: zones, kubeDnsOverrides: null },
  });
  expect(agentPoolSettings({ nodeClass, kubelet: nodeClass.kubelet, labels: {}, taints: [] })).toMatchObject({
    ...{ osSKU: "Ubuntu2204", osDiskSizeGB: 256, maxPods: 30, enableFips: true, enableEncryptionAtHost: true },
    ...{ vnetSubnetID: `${NETWORK}/a`, gpuProfile: { driver: "None" }, securityProfile: { enableVtpm: true } },
    kubeletConfig: { ...kubeletConfig, containerLogMaxSizeMB: 20 },
    linuxOSConfig: { swapFileSizeMB: 1500, transparentHugePageEnabled: "never", sysctls },
    localDNSProfile: { mode: "Required", vnetDNSOverrides: zones },
  });
  expect(notes).toEqual([]);
});

test.each([
  ["Standard_D4s_v5", { cpu: "20" }, { arch: "amd64", "sku-family": "D,E,F", "sku-storage-premium-capable": "true" }],
  ["standard_ds3_v2", { cpu: "20" }, { "sku-storage-premium-capable": "true" }],
  ["Standard_DS13-4_v2", { cpu: "40" }, { "sku-family": "D,E,F" }],
  ["Standard_D8pds_v5", { cpu: "40" }, { arch: "arm64" }],
  ["Standard_B4ms", { cpu: "20" }, { "sku-family": "B,D,E,F" }],
  ["Standard_L16s_v3", { cpu: "80" }, { "sku-family": "L" }],
  ["Standard_NC96ads_A100_v4", { "nvidia.com/gpu": "20" }, { "sku-series": "NCads_v4", "sku-gpu-name": "A100" }],
  ["standard_nc16as_t4_v3", { "nvidia.com/gpu": "5" }, { "sku-gpu-name": "T4" }],
  ["Standard_NV6ads_A10_v5", { nodes: "5" }, { "instance-type": "Standard_NV6ads_A10_v5" }],
  ["Standard_HB120rs_v3", { nodes: "5" }, { "instance-type": "Standard_HB120rs_v3" }],
])("five of %s at most", (vmSize, limits, requires) => {
  const result = imported({ vmSize });
  expect([result.limits, result.requires]).toEqual([limits, expect.objectContaining(requires)]);
});

test("zones and an ephemeral disk are kept, and a region is never guessed", () => {
  expect(imported({ availabilityZones: ["3", "1"] }, { region: "westus2" }).requires.zone).toBe("westus2-1,westus2-3");
  expect(imported({ availabilityZones: ["3", "1"] }).requires["zone-number"]).toBe("1,3");
  expect(imported({ availabilityZones: null }).requires["placement-scope"]).toBe("regional");
  // A disk of exactly 150 GiB has the label 161.
  expect(imported({ osDiskType: "Ephemeral", osDiskSizeGb: 150 }).requires["sku-storage-ephemeralos-maxsize"]).toBe(
    "160",
  );
});

test.each([
  ["all", "Standard_D4pds_v5", 0],
  ["only vCPUs and memory", "Standard_D2pls_v5", 1],
])("an Arm pool with premium and ephemeral disks is planned from SKUs that state %s", async (stated, size, notes) => {
  const rows = await catalogRows({});
  const isKept = ({ name }) => stated === "all" || /^(vCPUs|MemoryGB|CpuArchitectureType)$/.test(name);
  const skus = rows.skus.map((sku) => ({ ...sku, capabilities: sku.capabilities?.filter(isKept) }));
  const report = run([[pool({ vmSize: "Standard_D8pds_v5", osDiskType: "Ephemeral", availabilityZones: ["2"] })]]);
  const manifests = parseManifests([
    { name: "pools.yaml", text: manifestsText(report) },
    { name: "pod.json", text: JSON.stringify(pendingPod("api", { cpu: "1" })) },
  ]);
  dropUnstatedDisks(manifests, { ...rows, skus });
  const result = planManifests(manifests, { ...rows, skus });
  expect(result.nodeClaims).toMatchObject([{ instanceType: size, zone: "southcentralus-2" }]);
  expect(result.notes.filter((note) => note.includes("ephemeral"))).toHaveLength(notes);
});

test("a spot pool has AKS's taint once, whether or not the list shows it", () => {
  for (const nodeTaints of [null, [`${SPOT}=spot:NoSchedule`]]) {
    const { template, requires } = imported({ scaleSetPriority: "Spot", nodeTaints });
    expect([requires["capacity-type"], template.spec.taints]).toEqual([
      "spot",
      [{ key: SPOT, value: "spot", effect: "NoSchedule" }],
    ]);
  }
});

test.each([
  [{ osType: "Windows" }, /no Windows/],
  [{ osSku: "Flatcar" }, /no Flatcar image/],
  [{ vmSize: "Standard_DC4as_v5" }, /no size like/],
  [{ gpuInstanceProfile: "MIG1g" }, /MIG/],
  [{ hostGroupId: "/subscriptions/s" }, /dedicated hosts/],
  [{ tags: { joinery_installation: "a" } }, /own nodes/],
  [{ osSku: "Ubuntu2404", enableFips: true }, /FIPS is not supported/],
])("%j is left out", (fields, reason) => {
  expect(run([[pool(fields)]])).toMatchObject({ pools: [], leftOut: [{ reason: expect.stringMatching(reason) }] });
});

test.each([
  [{ nodeLabels: { "karpenter.sh/x": "a" } }, /Label karpenter.sh\/x is reserved/],
  [{ enableAutoScaling: false, maxCount: null }, /no autoscaler, so its limit is its 3 nodes/],
  [{ spotMaxPrice: 0.05 }, /spotMaxPrice=0.05/],
  [{ kubeletConfig: { seccompDefault: "RuntimeDefault" } }, /kubeletConfig.seccompDefault=RuntimeDefault/],
  [{ fieldOfNextYear: true }, /fieldOfNextYear=true/],
])("%j is not dropped in silence", (fields, note) => {
  expect(imported(fields).notes).toEqual([expect.stringMatching(note)]);
});

test("an Arm pool that any pod could land on is pointed out", () => {
  const notesOf = (nodeTaints) =>
    run([[pool(), pool({ name: "arm", vmSize: "Standard_D4ps_v5", nodeTaints })]]).pools[1].notes;
  expect([notesOf(null), notesOf(["arm:NoSchedule"])]).toEqual([[expect.stringMatching(/no Arm image/)], []]);
});

test("users' text stays text", () => {
  const nodeLabels = { on: "no", a: "0X1F", b: "1e3", c: "", d: "2026-01-01" };
  const tags = { "a: b #c": "x\n---\nkind: Secret", "\u001b[2J": "\u2028\u0085 é", "*x": "null", empty: "" };
  const report = run([[pool({ name: "y", nodeLabels, tags, messageOfTheDay: "a\nkind: Pod\u0085b\u001b[2J" })]]);
  const text = manifestsText(report);
  const documents = parseAllDocuments(text, { version: "1.1" }).map((each) => each.toJS());
  expect(documents).toMatchObject([
    { spec: { template: { metadata: { labels: nodeLabels } } } },
    { metadata: { name: "y" }, spec: { tags } },
  ]);
  expect(text).toContain('"0X1F"');
  expect((text + reportText(report)).replaceAll("\n", "")).not.toMatch(/\p{Cc}\[2J|[\u0085\u2028]/u);
});

test.each([
  [[[pool({ nodeTaints: ["a=b"] })]], /\(pool web\): nodeTaints.*"a=b" must be a taint/],
  [[[pool({ scaleSetPriority: "Low" })]], /scaleSetPriority/],
  [[[pool({ name: "../x" })]], /pool 1: name/],
  [[[pool()], [pool()]], /given twice/],
  [["Name OsType"], /neither agent pools nor/],
  [[[]], /No agent pool/],
])("bad input %# is refused", (documents, message) => {
  expect(() => run(documents)).toThrow(message);
  expect(() => run(documents)).toThrow(UsageError);
});

test("workloads that select an imported pool by name are listed once, under what their user edits", () => {
  const object = (kind, name, spec, owner?) => ({
    apiVersion: "v1",
    kind,
    metadata: { name, namespace: "shop", ownerReferences: owner && [{ ...owner, controller: true }] },
    spec: { template: { spec } },
  });
  const terms = (...rules) => ({
    affinity: {
      nodeAffinity: {
        requiredDuringSchedulingIgnoredDuringExecution: {
          nodeSelectorTerms: rules.map(([key, operator, ...values]) => ({
            matchExpressions: [{ key, operator, values }],
          })),
        },
      },
    },
  });
  const onApps = { nodeSelector: { agentpool: "apps" } };
  const pod = object("Pod", "api-7d9-x", onApps, { kind: "ReplicaSet", name: "api-7d9" });
  const items = [
    object("Deployment", "web", onApps),
    object("ReplicaSet", "web-1", { nodeSelector: { agentpool: "gpu" } }, { kind: "Deployment", name: "web" }),
    ...["a", "b"].map((name) => object("Pod", name, onApps, { kind: "Rollout", name: "cart" })),
    { ...pod, metadata: { ...pod.metadata, labels: { "pod-template-hash": "7d9" } } },
    object("DaemonSet", "driver", { nodeSelector: { "kubernetes.azure.com/agentpool": "gpu" } }),
    object("StatefulSet", "db", terms(["agentpool", "NotIn", "batch", "system"])),
    object("Deployment", "stays", { nodeSelector: { agentpool: "system" } }),
    object("Deployment", "cured", terms(["agentpool", "In", "apps"], ["karpenter.sh/nodepool", "In", "apps"])),
  ];
  const { workloads } = run([EXAMPLE, { apiVersion: "v1", kind: "List", items }]);
  expect(workloads.map(({ workload, change }) => `${workload}: ${change}`)).toEqual([
    "DaemonSet shop/driver: Make it a required affinity of two terms: this one, and karpenter.sh/nodepool In [gpu].",
    "Deployment shop/api: Use karpenter.sh/nodepool: apps.",
    "Deployment shop/web: Use karpenter.sh/nodepool: apps.",
    "Rollout shop/cart: Use karpenter.sh/nodepool: apps.",
    "StatefulSet shop/db: Add karpenter.sh/nodepool NotIn [batch] to the same term.",
  ]);
});
