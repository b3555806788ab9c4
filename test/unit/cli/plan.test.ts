import { parseManifests } from "../../../cli/manifests/manifests.ts";
import { planManifests } from "../../../cli/plan/result.ts";
import { parseSpread } from "../../../cli/plan/spread.ts";
import { planTable } from "../../../cli/plan/table.ts";
import { price, sku } from "../catalog/fixtures.ts";

const ROWS = {
  location: "westus2",
  skus: [
    sku("D4s_v5"),
    sku("D16s_v5", { vCPUs: 16, MemoryGB: 64 }),
    sku("D96s_v5", { vCPUs: 96, MemoryGB: 384 }),
    sku("NC4as_T4_v3", { GPUs: 1 }),
  ],
  prices: [price("D4s_v5", 0.2), price("D16s_v5", 0.9), price("NC4as_T4_v3", 0.6)],
};

const podSpec = (limits = { cpu: 1 }, rest = {}) => ({ containers: [{ resources: { limits } }], ...rest });
const workload = (kind, name, spec, pod = podSpec(), metadata = {}) => ({
  apiVersion: kind === "Job" ? "batch/v1" : "apps/v1",
  kind,
  metadata: { name, ...metadata },
  spec: { template: { spec: pod }, ...spec },
});
const core = (kind, metadata, rest) => ({ apiVersion: "v1", kind, metadata, ...rest });
const node = (metadata) =>
  core("Node", { name: "old", ...metadata }, { status: { allocatable: { cpu: 2, memory: "8Gi" } } });
const ownedBy = (kind, name) => ({ ownerReferences: [{ kind, name }] });
const pool = (name, spec = {}, annotations = {}) => ({
  apiVersion: "karpenter.sh/v1",
  kind: "NodePool",
  metadata: { name, annotations },
  spec: {
    template: {
      spec: {
        nodeClassRef: { group: "karpenter.azure.com", kind: "AzureNodeClass", name: "default" },
        requirements: [],
      },
    },
    ...spec,
  },
});
const overlay = (name, spec) => ({
  apiVersion: "karpenter.sh/v1alpha1",
  kind: "NodeOverlay",
  metadata: { name },
  spec: { requirements: [], ...spec },
});

const planned = (objects, nodeCost = 0) =>
  planManifests(parseManifests([{ name: "app.json", text: JSON.stringify(objects) }]), ROWS, { nodeCost });
const podsOf = (result) => result.nodeClaims.flatMap(({ pods }) => pods).sort();
const sizesOf = (result) => result.nodeClaims.map(({ instanceType }) => instanceType);

test("each kind of workload gives the pods that would run at once", () => {
  const result = planned([
    workload("Deployment", "web", { replicas: 2 }, podSpec(), { namespace: "shop" }),
    workload("StatefulSet", "db", {}),
    workload("ReplicaSet", "none", { replicas: 0 }),
    workload("Job", "batch", { parallelism: 5, completions: 1 }),
    workload("Job", "paused", { suspend: true }),
    core("Pod", { name: "lone" }, { spec: podSpec() }),
    core("Pod", { name: "done" }, { spec: podSpec(), status: { phase: "Succeeded" } }),
  ]);
  expect(podsOf(result)).toEqual([
    "default/batch-0",
    "default/db-0",
    "default/lone",
    "default/paused-0",
    "shop/web-0",
    "shop/web-1",
  ]);
  expect(result.notes).toContainEqual(expect.stringContaining("No NodePool was given"));
});

describe("a CapacityBuffer", () => {
  const buffer = (spec) => ({
    apiVersion: "autoscaling.x-k8s.io/v1beta1",
    kind: "CapacityBuffer",
    metadata: { name: "spare" },
    spec,
  });
  const half = buffer({ scalableRef: { kind: "Deployment", name: "web" }, percentage: 50 });

  test("is bought with the pods, and listed apart from them", () => {
    const result = planned([workload("Deployment", "web", { replicas: 3 }), half]);
    expect([sizesOf(result).length, podsOf(result).length]).toEqual([2, 3]);
    expect(result.nodeClaims.flatMap(({ room = [] }) => room)).toHaveLength(2);
    expect(planTable(result)).toContain("CapacityBuffer default/spare: room for 2 of 2 pods.");
  });

  test("gets only what the pods leave of a limit", () => {
    const large = core("PodTemplate", { name: "large" }, { template: { spec: podSpec({ cpu: "1500m" }) } });
    const objects = [pool("small", { limits: { cpu: 4 } }), workload("Deployment", "web", { replicas: 2 }), large];
    const result = planned([...objects, buffer({ podTemplateRef: { name: "large" }, replicas: 2 })]);
    expect([podsOf(result).length, result.unschedulable]).toEqual([2, []]);
    expect(result.buffers).toMatchObject([{ replicas: 2, placed: 1, reason: expect.stringContaining("limit") }]);
  });

  test("says what it lacks", () => {
    expect(planned([half]).buffers[0].reason).toBe("There is no Deployment web in namespace default");
  });
});

test("a ProvisioningRequest is planned whole or not at all, and stands for its pods", () => {
  const request = (name, count, provisioningClassName = "best-effort-atomic-scale-up.autoscaling.x-k8s.io") => ({
    apiVersion: "autoscaling.x-k8s.io/v1",
    kind: "ProvisioningRequest",
    metadata: { name },
    spec: { provisioningClassName, podSets: [{ podTemplateRef: { name: "large" }, count }] },
  });
  const spec = podSpec({ cpu: "1500m" });
  const annotations = { "autoscaling.x-k8s.io/consume-provisioning-request": "two" };
  const result = planned([
    pool("small", { limits: { cpu: 4 } }),
    core("PodTemplate", { name: "large" }, { template: { spec } }),
    core("Pod", { name: "worker", annotations }, { spec }),
    ...[request("three", 3), request("check", 1, "check-capacity.autoscaling.x-k8s.io"), request("two", 2)],
  ]);
  expect(result.provisioningRequests.map(({ provisioned }) => provisioned)).toEqual([false, false, true]);
  expect([result.nodeClaims.flatMap(({ room }) => room).length, podsOf(result), result.unschedulable]).toEqual([
    2,
    [],
    [],
  ]);
  expect(planTable(result)).toMatch(/default\/three: no room for all of its 3 pods, so nothing is bought.\n.*limit/);
});

test("a dump of a cluster counts each pod once, and fills the Nodes that it has", () => {
  const result = planned([
    node(),
    workload("Deployment", "web", { replicas: 3 }),
    workload("ReplicaSet", "web-5d4", { replicas: 3 }, podSpec(), ownedBy("Deployment", "web")),
    core(
      "Pod",
      { name: "web-5d4-x", ...ownedBy("ReplicaSet", "web-5d4") },
      { spec: podSpec({ cpu: 1 }, { nodeName: "old" }) },
    ),
  ]);
  expect(result.existingNodes).toEqual([{ name: "old", pods: [expect.stringMatching(/^default\/web-[01]$/)] }]);
  expect(podsOf(result)).toHaveLength(1);
});

test("DaemonSets take room on every new node", () => {
  const app = workload("Deployment", "web", {}, podSpec({ cpu: 3.5 }));
  expect(sizesOf(planned([app]))).toEqual(["Standard_D4s_v5"]);
  expect(sizesOf(planned([app, workload("DaemonSet", "logs", {})]))).toEqual(["Standard_D16s_v5"]);
});

test("a class with no image family is offered GPU sizes", () => {
  const result = planned([pool("gpu"), workload("Job", "train", {}, podSpec({ "nvidia.com/gpu": 1 }))]);
  expect(result.nodeClaims).toMatchObject([
    { instanceType: "Standard_NC4as_T4_v3", capacityType: "on-demand", pricePerHour: 0.6 },
  ]);
});

test("a cost per node favours fewer nodes", () => {
  const objects = [workload("Deployment", "web", { replicas: 4 }, podSpec({ cpu: 3.5 }))];
  expect(planned(objects)).toMatchObject({ pricePerHour: 0.8, nodeCostPerHour: 0 });
  expect(planned(objects, 0.1)).toMatchObject({ pricePerHour: 0.9, nodeCostPerHour: 0.1 });
});

test("overlays set the price, and neither a broken pool nor a conflict stops the rest", () => {
  const result = planned([
    pool("broken", { weight: 10 }, { "compatibility.karpenter.sh/v1beta1-kubelet-conversion": "{" }),
    pool("general"),
    overlay("a", { price: "9" }),
    overlay("b", { priceAdjustment: "-50%" }),
    workload("Deployment", "web", {}),
  ]);
  expect(result.nodeClaims).toMatchObject([{ nodePool: "general", pricePerHour: 0.1 }]);
  expect(result.notes.join("\n")).toMatch(
    /NodePool broken is not used: annotation[^]*NodeOverlay a is not used: conflict/,
  );
});

test("existing Nodes count against their pool's limits", () => {
  const objects = [pool("general", { limits: { cpu: 5 } }), workload("Deployment", "web", {}, podSpec({ cpu: 3 }))];
  expect(planned(objects).unschedulable).toEqual([]);
  expect(planned([...objects, node({ labels: { "karpenter.sh/nodepool": "general" } })]).unschedulable).toHaveLength(1);
});

test("a volume that the manifests do not describe keeps no pod out", () => {
  const volumes = [{ name: "data", persistentVolumeClaim: { claimName: "data" } }];
  expect(podsOf(planned([workload("Deployment", "db", {}, podSpec({ cpu: 1 }, { volumes }))]))).toEqual([
    "default/db-0",
  ]);
});

test("a StatefulSet's claims, made or yet to be, and ephemeral ones tie their pods to zones", () => {
  const ZONE = "topology.kubernetes.io/zone";
  const metadata = { name: "zonal", annotations: { "storageclass.kubernetes.io/is-default-class": "true" } };
  const allowedTopologies = [{ matchLabelExpressions: [{ key: ZONE, values: ["westus2-2"] }] }];
  const required = {
    nodeSelectorTerms: [{ matchExpressions: [{ key: ZONE, operator: "In", values: ["westus2-1"] }] }],
  };
  const volumes = [{ name: "scratch", ephemeral: { volumeClaimTemplate: { spec: {} } } }];
  const { nodeClaims } = planned([
    { apiVersion: "storage.k8s.io/v1", kind: "StorageClass", metadata, provisioner: "disk", allowedTopologies },
    core("PersistentVolume", { name: "disk" }, { spec: { nodeAffinity: { required } } }),
    core("PersistentVolumeClaim", { name: "data-db-0" }, { spec: { volumeName: "disk" } }),
    workload("StatefulSet", "db", { replicas: 2, volumeClaimTemplates: [{ metadata: { name: "data" }, spec: {} }] }),
    workload("Deployment", "web", {}, podSpec({ cpu: 1 }, { volumes })),
  ]);
  expect(Object.fromEntries(nodeClaims.map(({ zone, pods }) => [zone, pods.sort()]))).toEqual({
    "westus2-1": ["default/db-0"],
    "westus2-2": ["default/db-1", "default/web-0"],
  });
});

test("--default-spread spreads a Deployment that has no rule of its own", () => {
  const template = { metadata: { labels: { app: "web" } }, spec: podSpec() };
  const text = JSON.stringify(workload("Deployment", "web", { replicas: 2, template }));
  const defaultSpread = parseSpread("kubernetes.io/hostname=1:DoNotSchedule");
  expect(planManifests(parseManifests([{ name: "web.json", text }]), ROWS, { defaultSpread }).nodeClaims).toHaveLength(
    2,
  );
  expect(() => parseSpread("zone=0")).toThrow('"zone=0" is not KEY=SKEW');
});

test("an absurd replica count is refused by name", () => {
  expect(() => planned([workload("Deployment", "web", { replicas: 2e9 })])).toThrow(
    "Deployment default/web: its replicas",
  );
});

test("the table shows sizes, fullness and prices, and why pods are left; an unpriced size is never bought", () => {
  const table = planTable(
    planned([
      workload("Deployment", "web", { replicas: 3 }),
      workload("Deployment", "huge", { replicas: 5 }, podSpec({ cpu: 50 })),
      core("Service", { name: "web" }),
    ]),
  );
  expect(table).toMatch(/Standard_D4s_v5.* 78% .* 0\.200 .* 146\.00/);
  expect(table).toMatch(/5 pods cannot be placed:\n.* and 2 more\n +Needs 50 CPU/);
  expect(table).toContain("Skipped: 1 Service.");
});

test("a claim of AKS's own disk classes, or of none, counts against a size's disks", () => {
  for (const spec of [{}, { storageClassName: "managed-csi" }]) {
    const set = { replicas: 9, volumeClaimTemplates: [{ metadata: { name: "data" }, spec }] };
    const { nodeClaims } = planned([workload("StatefulSet", "db", set, podSpec({ cpu: "10m" }))]);
    expect(nodeClaims.map(({ instanceType }) => instanceType)).toEqual(["Standard_D4s_v5", "Standard_D4s_v5"]);
  }
});

test("pods get a LimitRange's defaults and a RuntimeClass's overhead, and a placeholder takes no room", () => {
  const { nodeClaims, notes } = planned([
    core("LimitRange", { name: "usual" }, { spec: { limits: [{ type: "Container", default: { cpu: "700m" } }] } }),
    {
      apiVersion: "node.k8s.io/v1",
      kind: "RuntimeClass",
      metadata: { name: "kata" },
      overhead: { podFixed: { cpu: "50m" } },
    },
    { apiVersion: "scheduling.k8s.io/v1", kind: "PriorityClass", metadata: { name: "spare" }, value: -1 },
    workload("DaemonSet", "spare", {}, podSpec({ cpu: 2 }, { priorityClassName: "spare" })),
    workload("DaemonSet", "vast", {}, podSpec({ cpu: 500 })),
    workload("Deployment", "web", {}, podSpec({}, { runtimeClassName: "kata" })),
  ]);
  expect(nodeClaims.map(({ requests }) => requests.cpu)).toEqual([750]);
  expect(notes).toContainEqual(expect.stringContaining("DaemonSet default/vast is left out"));
});

test("a new node avoids the zone of Nodes that are not Ready", () => {
  const status = { allocatable: { cpu: 2 }, conditions: [{ type: "Ready", status: "Unknown" }] };
  for (const zone of ["westus2-1", "westus2-2"]) {
    const lost = { ...node({ labels: { "topology.kubernetes.io/zone": zone } }), status };
    const { nodeClaims } = planned([lost, workload("Deployment", "web", { replicas: 9 })]);
    expect(nodeClaims.map((claim) => claim.zone === zone)).toEqual([false, false, false]);
  }
});

test.each([
  [99, "That leaves at most 0."],
  [102, "at least 3 too many"],
])("a plan of %i AKS nodes says what is left of the agent pools", (replicas, words) => {
  const aks = pool("aks");
  aks.spec.template.spec.nodeClassRef.kind = "AKSNodeClass";
  const { notes } = planned([aks, workload("Deployment", "web", { replicas }, podSpec({ cpu: 10 }))]);
  expect(notes).toContainEqual(expect.stringContaining(words));
});

describe("on AKS", () => {
  const aks = pool("aks");
  aks.spec.template.spec.nodeClassRef.kind = "AKSNodeClass";
  const plannedOn = (aksNodes, ...objects) =>
    planManifests(parseManifests([{ name: "app.json", text: JSON.stringify([aks, ...objects]) }]), ROWS, { aksNodes });

  test("a plan that would run out of agent pools takes larger nodes, and one of machines the cheapest", () => {
    const web = workload("Deployment", "web", { replicas: 600 }, podSpec({ cpu: "1900m" }));
    expect(sizesOf(plannedOn("machines", web))).toEqual(Array(300).fill("Standard_D4s_v5"));
    expect(sizesOf(plannedOn("agent-pools", web))).toEqual(Array(75).fill("Standard_D16s_v5"));
  });

  test("a pod's selector is enough for a system node", () => {
    const nodeSelector = { "kubernetes.azure.com/mode": "system" };
    const dns = workload("Deployment", "dns", {}, podSpec({ cpu: 1 }, { nodeSelector }));
    expect(podsOf(plannedOn("machines", dns))).toEqual(["default/dns-0"]);
  });
});
