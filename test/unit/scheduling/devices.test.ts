import { parseManifests } from "../../../cli/manifests/manifests.ts";
import { planManifests } from "../../../cli/plan/result.ts";
import { pricesIn, skusIn } from "../../../sandbox/catalog/catalog.ts";
import { gpuSlice } from "../../../sandbox/kubelet/gpu-driver.ts";
import {
  azureClass,
  claiming,
  claimTemplate,
  deployment,
  gpuRequest,
  manifest,
  onDemandPool,
  pendingPod,
  resourceClaim,
} from "../../../sandbox/simulate/builders.ts";
import { LABEL } from "../../../shared/api/names.ts";
import { compileSelector } from "../../../shared/scheduling/devices/cel.ts";

const location = "southcentralus";
const ROWS = { location, skus: skusIn(location), prices: pricesIn(location) };
const [T4, T4_X4, V100_X2] = ["Standard_NC4as_T4_v3", "Standard_NC64as_T4_v3", "Standard_NC12s_v3"];
const [A100, A100_X2] = ["Standard_NC24ads_A100_v4", "Standard_NC48ads_A100_v4"];
const GPU = "device.attributes['gpu.nvidia.com']";
const LARGE = "device.capacity['gpu.nvidia.com'].memory.compareTo(quantity('40Gi')) >= 0";

function planFor(objects, poolOptions = {}) {
  const all = [onDemandPool(poolOptions), azureClass("default", { imageFamily: "Ubuntu" }), ...objects];
  const text = JSON.stringify({ kind: "List", items: all.map((each) => ({ apiVersion: "apps/v1", ...each })) });
  const result = planManifests(parseManifests([{ name: "in.json", text }]), ROWS, { compileSelector });
  return {
    ...result,
    nodes: result.nodeClaims.map(({ instanceType, pods }) => [instanceType, pods.length]).sort(),
    reasons: result.unschedulable.map(({ reason }) => reason),
  };
}

const using = (source, replicas = 1, options = {}) => [
  source,
  deployment(source.metadata.name, replicas, { ...claiming(source), ...options }),
];
const asking = (replicas, ...alternatives) => using(claimTemplate("gpu", ...alternatives), replicas);

function gpuNode(name, size, gpus, allocatable = {}) {
  const labels = { [LABEL.nodePool]: "general", [LABEL.instanceType]: size };
  const node = manifest(
    "Node",
    name,
    { status: { allocatable: { cpu: 40, memory: "400Gi", ...allocatable } } },
    { labels },
  );
  return [node, gpuSlice(node, { name: size, gpus })];
}

const allocated = (claim, node, ...devices) => ({
  ...claim,
  status: {
    allocation: {
      devices: { results: devices.map((device) => ({ driver: "gpu.nvidia.com", pool: node, device })) },
      nodeSelector: {
        nodeSelectorTerms: [{ matchFields: [{ key: "metadata.name", operator: "In", values: [node] }] }],
      },
    },
  },
});

describe("new nodes", () => {
  test.each([
    [
      "one GPU each",
      asking(2, gpuRequest()),
      [
        [T4, 1],
        [T4, 1],
      ],
    ],
    ["a count", asking(2, gpuRequest(2)), [[T4_X4, 2]]],
    ["a selector", asking(1, gpuRequest(1, LARGE)), [[A100, 1]]],
    [
      "all of a node's",
      asking(2, gpuRequest("All", LARGE)),
      [
        [A100, 1],
        [A100, 1],
      ],
    ],
    ["the first alternative", asking(1, gpuRequest(1, LARGE), gpuRequest(1)), [[A100, 1]]],
    ["the second, if no size has the first", asking(2, gpuRequest(8), gpuRequest(2)), [[T4_X4, 2]]],
    [
      "a driver's version, which only a node can tell",
      asking(1, gpuRequest(1, `${GPU}.driverVersion.major() >= 550`)),
      [[T4, 1]],
    ],
    ["a shared claim", using(resourceClaim("gpu", gpuRequest()), 6), [["Standard_NC8as_T4_v3", 6]]],
  ])("hold %s", (_, objects, nodes) => {
    expect(planFor(objects)).toMatchObject({ nodes, reasons: [] });
  });

  test("NVIDIA's class is assumed, and the result says what is claimed", () => {
    const { notes, nodeClaims } = planFor(asking(1, gpuRequest(3)));
    expect(notes).toContain("DeviceClass gpu.nvidia.com is not in the input, so NVIDIA's own is assumed.");
    expect(nodeClaims[0].claimed).toEqual({ drivers: ["gpu.nvidia.com"], gpus: 3 });
    expect(Object.keys(nodeClaims[0].requests)).toEqual(["cpu", "memory", "pods"]);
  });

  test("a limit sends the pods that it keeps out to their next alternative", () => {
    const { nodes } = planFor(asking(2, gpuRequest(1, LARGE), gpuRequest(1)), { limits: { cpu: "30" } });
    expect(nodes).toEqual([
      [A100, 1],
      [T4, 1],
    ]);
  });

  test("different claims and the device plugin draw on the same GPUs", () => {
    const objects = [
      ...asking(1, gpuRequest(2)),
      ...using(claimTemplate("turing", gpuRequest(1, `${GPU}.architecture == 'Turing'`))),
    ];
    const withPlugin = (gpus) =>
      planFor([...objects, deployment("plugin", 1, { gpus })], { sizes: [T4_X4] }).nodes.length;
    expect([withPlugin(1), withPlugin(2)]).toEqual([1, 2]);
  });

  test("All leaves no GPU for another pod", () => {
    const objects = [...asking(1, gpuRequest("All")), ...using(claimTemplate("one", gpuRequest()))];
    expect(planFor(objects, { sizes: [V100_X2] }).nodes).toEqual([
      [V100_X2, 1],
      [V100_X2, 1],
    ]);
  });

  test("pods that share a claim and outgrow every size get no second node", () => {
    const { nodes, reasons } = planFor(using(resourceClaim("gpu", gpuRequest()), 5), { sizes: [T4] });
    expect(nodes).toEqual([[T4, 3]]);
    expect(reasons[0]).toMatch("shares its ResourceClaim gpu with pod default/gpu-0");
  });

  test("a real node corrects the catalog, for its model's other sizes too", () => {
    const [node, slice] = gpuNode("real", T4, 1);
    slice.spec.devices[0].capacity = { memory: { value: "15Gi" } };
    const objects = asking(1, gpuRequest(1, LARGE.replace("40Gi", "16Gi")));
    expect(planFor(objects).nodes).toEqual([[T4, 1]]);
    expect(planFor([node, slice, ...objects]).nodes).toEqual([["Standard_NC6s_v3", 1]]);
  });
});

describe("existing nodes", () => {
  const placed = (objects) => planFor(objects).existingNodes.flatMap(({ pods }) => pods).length;

  test("give out the devices that no claim holds", () => {
    const held = allocated(resourceClaim("held", gpuRequest()), "old", "gpu-2");
    expect(placed([...gpuNode("old", T4_X4, 4), held, ...asking(5, gpuRequest())])).toBe(3);
  });

  test("count a GPU once between claims and the device plugin", () => {
    const node = gpuNode("old", A100_X2, 2, { "nvidia.com/gpu": 2 });
    const held = allocated(resourceClaim("held", gpuRequest()), "old", "gpu-0");
    expect(placed([...node, held, deployment("plugin", 2, { gpus: 1 })])).toBe(1);
    expect(placed([...node, pendingPod("plugin", { gpus: 1, nodeName: "old" }), ...asking(2, gpuRequest())])).toBe(1);
  });

  test("offer no device that is tainted, or whose pool is incomplete", () => {
    const [node, slice] = gpuNode("old", A100_X2, 2);
    slice.spec.devices[0].taints = [{ key: "broken", effect: "NoSchedule" }];
    expect(placed([node, slice, ...asking(2, gpuRequest())])).toBe(1);
    slice.spec.pool.resourceSliceCount = 2;
    expect(placed([node, slice, ...asking(2, gpuRequest())])).toBe(0);
  });

  test("meet matchAttribute by searching", () => {
    const [node, slice] = gpuNode("old", T4_X4, 4);
    for (const [at, root] of ["a", "b", "c", "b"].entries()) slice.spec.devices[at].attributes.root = { string: root };
    const objects = asking(2, gpuRequest(2));
    objects[0].spec.spec.devices.constraints = [{ matchAttribute: "gpu.nvidia.com/root" }];
    // One pair on each node, the new one too.
    expect(planFor([node, slice, ...objects])).toMatchObject({
      existingNodes: [{ pods: ["default/gpu-0"] }],
      nodes: [[T4_X4, 1]],
    });
  });

  test("keep the pods of an allocated claim, even those that have no room there", () => {
    const claim = allocated(resourceClaim("gpu", gpuRequest()), "old", "gpu-0");
    const { existingNodes, nodes, reasons } = planFor([...gpuNode("old", T4, 1), ...using(claim, 3, { cpu: "15" })]);
    expect([existingNodes[0].pods.length, nodes]).toEqual([2, []]);
    expect(reasons).toEqual([expect.stringMatching(/has a ResourceClaim gpu that needs .*old.* that node alone/)]);
  });
});

test.each([
  [
    gpuRequest(8),
    "needs 8 devices of class gpu.nvidia.com for its ResourceClaimTemplate gpu; no size that pool general allows has more than 4 that match",
  ],
  [
    gpuRequest(1, `${GPU}.productName == 'H100'`),
    "its selectors match none that pool general is known to have (Tesla T4 with 16Gi",
  ],
  [gpuRequest(1, `${GPU}.uuid == 'GPU-1'`), "and one fails with: No such key: uuid"],
  [gpuRequest(1, "device.driver =="), "has a selector that Joinery cannot evaluate"],
  [{ deviceClassName: "mig.nvidia.com" }, "needs 1 device of class mig.nvidia.com"],
  [{ deviceClassName: "constructor" }, "names DeviceClass constructor, which does not exist"],
  [{ ...gpuRequest(), adminAccess: true }, "asks for adminAccess"],
  [{ ...gpuRequest(), capacity: { requests: { memory: "1Gi" } } }, "supports only whole devices"],
])("%j gets a reason and no node", (request, reason) => {
  expect(planFor(asking(1, request))).toMatchObject({ nodes: [], reasons: [expect.stringContaining(reason)] });
});

test("a pod that is too large for the sizes with its devices is told so", () => {
  const { reasons } = planFor(
    using(claimTemplate("gpu", gpuRequest(1, `${GPU}.architecture == 'Volta'`)), 1, { cpu: "40" }),
  );
  expect(reasons[0]).toMatch(/needs 40 CPU; the largest size with its devices that pool general allows has 23/);
});

test("a missing template is named, and a request in an older layout is refused", () => {
  expect(planFor(asking(1, gpuRequest()).slice(1)).reasons).toEqual(["its ResourceClaimTemplate gpu does not exist"]);
  const old = claimTemplate("gpu", gpuRequest());
  old.spec.spec.devices.requests = [{ name: "gpu", deviceClassName: "gpu.nvidia.com" }];
  expect(() => planFor([old])).toThrow(/requests.*needs either exactly or firstAvailable/);
});
