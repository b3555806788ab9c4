import { LABEL } from "../../../shared/api/names.ts";
import { podRequests } from "../../../shared/scheduling/pods/requests.ts";
import {
  container,
  daemonSet,
  needing,
  node,
  oneOf,
  placedOn,
  planFor,
  pods,
  pool,
  reasonsOf,
  rule,
  SIZE,
  sizesOf,
  anyOf,
  REQUIRED,
} from "./fixtures.ts";

const app = (cpu) => container({ cpu });
const sidecar = (cpu) => container({ cpu }, { name: "sidecar", restartPolicy: "Always" });

describe("a pod's CPU request", () => {
  test.each([
    ["sums its containers", { containers: [app(1), app("500m")] }, 1500],
    ["is that of a larger init container", { initContainers: [app(3), app(2)] }, 3000],
    ["includes sidecars", { initContainers: [sidecar(2)] }, 3000],
    [
      "adds to an init container only the sidecars before it",
      { initContainers: [sidecar(1), app(5), sidecar(2)] },
      6000,
    ],
    ["is replaced by the pod's own figure", { resources: { requests: { cpu: 4 } } }, 4000],
    ["stands when the pod's own figures name only memory", { resources: { requests: { memory: "1Gi" } } }, 1000],
    ["adds overhead last", { resources: { requests: { cpu: 4 } }, overhead: { cpu: "250m" } }, 4250],
    ["is the limit where there is no request", { containers: [{ resources: { limits: { cpu: 2 } } }] }, 2000],
    ["is 0 where that is asked for", { containers: [{ resources: { limits: { cpu: 2 }, requests: { cpu: 0 } } }] }, 0],
  ])("%s", (_, spec, cpu) => {
    expect(podRequests({ spec: { containers: [app(1)], ...spec } })).toMatchObject({ cpu, pods: 1 });
  });

  test.each([
    [3, 3000],
    [1, 2000],
  ])("is the larger of spec and status during a resize", (running, cpu) => {
    const status = { containerStatuses: [container({ cpu: running })] };
    expect(podRequests({ spec: { containers: [app(2)] }, status }).cpu).toBe(cpu);
  });
});

test("each pod takes a slot", () => {
  expect(sizesOf(planFor(pods(31, "idle", { cpu: 0, memory: 0 })))).toEqual(["D2s_v5", "D2s_v5"]);
});

test("a GPU gets a size that has one, and an unknown resource a reason", () => {
  const result = planFor([
    pods(2, "train", { requests: { "nvidia.com/gpu": 1 } }),
    pods(1, "odd", { requests: { "example.com/fpga": 1 } }),
  ]);
  expect(sizesOf(result)).toEqual(["NC4as_T4_v3", "NC4as_T4_v3"]);
  expect(reasonsOf(result)).toEqual(["needs 1 example.com/fpga; no size that pool general allows has any"]);
});

describe("a DaemonSet", () => {
  const web = pods(1, "web", { cpu: 1, tolerations: [{ operator: "Exists" }] });
  const cpuWith = (spec, setting) =>
    planFor(web, { daemonSets: [daemonSet("logs", spec)], ...setting }).claims[0].requests.cpu;
  const tainted = (effect) => ({ pools: [pool("general", { taints: [{ key: "own", effect }] })] });

  test("takes room only where it would run", () => {
    expect(cpuWith({})).toBe(2000);
    expect(cpuWith({ nodeSelector: { team: "red" } })).toBe(1000);
    expect(cpuWith({}, tainted("NoSchedule"))).toBe(1000);
    expect(cpuWith({}, tainted("PreferNoSchedule"))).toBe(2000);
    expect(cpuWith({ tolerations: [{ key: "own", operator: "Exists" }] }, tainted("NoSchedule"))).toBe(2000);
  });

  test("counts if any one of its terms fits", () => {
    const terms = anyOf(rule("team", "Exists"), oneOf("kubernetes.io/os", "linux"));
    expect(cpuWith({ affinity: { nodeAffinity: { [REQUIRED]: terms } } })).toBe(2000);
  });

  test("counts if it waits for the node to be initialized", () => {
    const waits = { nodeSelector: { [LABEL.initialized]: "true" } };
    expect(cpuWith(waits)).toBe(2000);
    const setting = { nodes: [node("starting", { initialized: false })], daemonSets: [daemonSet("logs", waits)] };
    expect(placedOn(planFor(pods(4, "web"), setting))).toEqual({ starting: 3 });
  });

  test("counts on an agent pool if it selects a label that AKS gives the cluster's nodes", () => {
    const onAks = pool("general", { classKind: "AKSNodeClass" });
    const anyAksNode = needing(rule("kubernetes.azure.com/cluster", "Exists"));
    expect([cpuWith(anyAksNode, { pools: [onAks] }), cpuWith(anyAksNode)]).toEqual([2000, 1000]);

    const cilium = { "kubernetes.azure.com/ebpf-dataplane": "cilium" };
    const cpuBeside = (labels) =>
      cpuWith({ nodeSelector: cilium }, { pools: [onAks], nodes: [node("system", { closed: true, labels })] });
    expect([cpuBeside(cilium), cpuBeside({})]).toEqual([2000, 1000]);
  });

  test("is worked out size by size", () => {
    const daemonSets = [daemonSet("heavy", { cpu: 2, nodeSelector: { [SIZE]: "Standard_D2s_v5" } })];
    expect(sizesOf(planFor(web, { daemonSets }))).toEqual(["D4s_v5"]);
  });

  const live = (cpu, creationTimestamp) =>
    pods(1, "logs", { cpu, metadata: { creationTimestamp, ownerReferences: [{ kind: "DaemonSet", name: "logs" }] } });

  test("is sampled from its newest live pod", () => {
    const nodes = [
      node("a", { closed: true, pods: live("700m", "2026-02-01T00:00:00Z") }),
      node("b", { closed: true, pods: live("300m", "2026-01-01T00:00:00Z") }),
    ];
    expect(cpuWith({ cpu: 0 }, { nodes })).toBe(1700);
  });

  test("keeps its room on a node until it is bound there, and is not counted twice", () => {
    const nodes = [node("bound", { pods: live(1) }), node("waiting")];
    const result = planFor(pods(8, "web"), { nodes, daemonSets: [daemonSet("logs")] });
    expect(placedOn(result)).toEqual({ bound: 3, waiting: 3 });
  });

  test("keeps its host ports", () => {
    const ports = [{ containerPort: 80, hostPort: 80 }];
    const result = planFor(pods(1, "web", { ports }), { daemonSets: [daemonSet("edge", { ports })] });
    expect(reasonsOf(result)).toEqual([
      "needs host port 80/TCP, which a DaemonSet takes on every node of pool general",
    ]);
  });
});

test.each([
  [{}, {}, 2],
  [{}, { hostPort: 81 }, 1],
  [{}, { protocol: "UDP" }, 1],
  [{ hostIP: "10.0.0.1" }, { hostIP: "10.0.0.2" }, 1],
  [{ hostIP: "10.0.0.1" }, { hostIP: "10.0.0.1" }, 2],
  [{ hostIP: "10.0.0.1" }, { hostIP: "0.0.0.0" }, 2],
  [{ hostIP: "::" }, { hostIP: "10.0.0.1" }, 2],
])("host ports %j and %j need %i nodes", (a, b, count) => {
  const using = (name, port) => pods(1, name, { ports: [{ containerPort: 80, hostPort: 80, ...port }] });
  expect(planFor([using("a", a), using("b", b)]).claims).toHaveLength(count);
  expect(planFor(using("b", b), { nodes: [node("old", { pods: using("a", a) })] }).claims).toHaveLength(count - 1);
});

test("pods that share their containers keep their own overhead, and their own size after a resize", () => {
  const [pod] = pods(1, "web", { cpu: 1 });
  const status = (cpu) => ({ containerStatuses: [{ name: "main", allocatedResources: { cpu } }] });
  const resized = { ...pod, status: status("3") };
  const withOverhead = { ...pod.spec, overhead: { cpu: "1" } };
  const all = [pod, { ...pod, spec: withOverhead }, resized, { ...resized, spec: withOverhead }, resized, pod];
  expect(all.map((each) => podRequests(each).cpu)).toEqual([1000, 2000, 3000, 4000, 3000, 1000]);
});
