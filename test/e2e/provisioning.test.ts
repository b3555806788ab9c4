import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import {
  azureClass,
  claiming,
  claimTemplate,
  GPU_CLASS,
  gpuRequest,
  onDemandPool,
  onePerNode,
  overlay,
  oneOf,
  resourceClaim,
  spotPool,
} from "../../sandbox/simulate/builders.ts";
import { conditionOf, isTrue } from "../../shared/api/core/conditions.ts";
import { ANNOTATION, LABEL, TAINT } from "../../shared/api/names.ts";
import { parseResources } from "../../shared/api/core/quantity.ts";
import { TAG } from "../../shared/model/machines/machines.ts";
import { sharedSandbox, waitFor } from "./support.ts";

const world = sharedSandbox({ clusterFlags: ["--collect-interval=2s", "--orphan-grace-period=2s"] });

test("pending pods get VMs that join by their own token, and a deleted Node is drained and replaced", async () => {
  await world.apply(azureClass(), onDemandPool({ labels: { team: "shop" } }));
  await world.deploy("web", 2, onePerNode("web"));
  await world.running("web", 2);
  const claims = await world.readyClaims();

  const nodes = await world.list("Node");
  expect(nodes.map(({ spec }) => spec.providerID).sort()).toEqual(claims.map(({ status }) => status.providerID).sort());
  expect(world.made()).toHaveLength(2);
  for (const { metadata, spec } of nodes) {
    expect(metadata.labels).toMatchObject({ team: "shop", [LABEL.nodePool]: "general", [LABEL.registered]: "true" });
    expect(spec.taints ?? []).not.toContainEqual(expect.objectContaining({ key: TAINT.unregistered.key }));
  }
  expect(await world.cluster.kubectl(["get", "nodeclaims"])).toMatch(/NAME +TYPE +CAPACITY +ZONE +NODE +READY +AGE/);
  const tokens = { fieldSelector: "type=bootstrap.kubernetes.io/token" };
  await waitFor(
    "the tokens are revoked",
    async () => (await world.cluster.kube.list("Secret", tokens)).items.length === 0,
  );

  const doomed = nodes[0].metadata.name;
  await world.cluster.kubectl(["delete", "node", doomed]);
  expect(world.azure.machines().map(({ name }) => name)).not.toContain(doomed);
  await world.running("web", 2);
  expect(world.made()).toHaveLength(3);
});

test("kube-scheduler lands pods where they were planned, so a tight plan needs no more machines", async () => {
  await world.control({ kind: "bootTime", ms: 4000, spread: 0.8, deleteMs: 300 });
  // Each node holds one large pod and four small ones.
  await world.deploy("small", 12, { cpu: "400m" });
  await world.deploy("large", 3, { cpu: "2" });
  await waitFor("every pod exists", async () => (await world.list("Pod")).length === 15);
  await world.apply(azureClass(), onDemandPool({ sizes: ["Standard_D4as_v5"] }));

  const pods = [...(await world.running("small", 12)), ...(await world.running("large", 3))];
  await world.readyClaims();

  expect(world.made()).toHaveLength(3);
  expect(pods.flatMap(({ spec }) => spec.tolerations)).toContainEqual(expect.objectContaining(TAINT.nominated));
  expect((await world.list("Node")).flatMap(({ spec }) => spec.taints ?? [])).toEqual([]);
});

test("a VM that never joins is timed out and replaced, and a leaked one is collected", async () => {
  await world.control({ kind: "neverJoin", count: 1 });
  await world.apply(azureClass(), onDemandPool({ annotations: { [ANNOTATION.registrationTtl]: "3s" } }));
  await world.deploy("web", 1);
  const broken = await waitFor("a VM is made", () => world.made()[0]);
  const tags = { [TAG.claim]: "lost", [TAG.claimUid]: randomUUID() };
  await world.control({ kind: "leakVm", name: "leaked", like: broken.id, tags, ageMs: 3_600_000 });
  const leaked = world.azure.machinesEverMade().at(-1);

  await waitFor("it is timed out", () => ["deleting", "deleted"].includes(broken.state));
  // On a slow machine a sound VM could miss so short a deadline too.
  await world.apply(onDemandPool());
  const [pod] = await world.running("web", 1);
  await waitFor("both are deleted", () => [broken, leaked].every(({ state }) => state === "deleted"));
  expect(pod.spec.nodeName).not.toBe(broken.name);
  expect([broken.deletedBy, leaked.deletedBy]).toEqual(["app", "app"]);
});

test("an evicted spot VM's pods get a new node", async () => {
  await world.apply(azureClass(), spotPool());
  await world.deploy("batch", 2);
  await world.running("batch", 2);

  await world.control({ kind: "evictSpot" });
  await world.running("batch", 2);

  const [evicted, replacement] = world.made();
  expect(evicted).toMatchObject({ spot: true, deletedBy: "outside" });
  await waitFor("only the new Node is left", async () => (await world.list("Node")).length === 1);
  expect((await world.list("Node"))[0].metadata.name).toBe(replacement.name);
  // Kubernetes would clear them up too, but only after a minute.
  const managerLog = readFileSync(join(world.dir, "parts/clusters/sandbox/kube-controller-manager.log"), "utf8");
  expect(managerLog).not.toMatch(/PodGC is force deleting.*batch-/);
});

test("an overlay changes the size that is launched, and an overlaid resource gets its pod a node", async () => {
  const [cheap, dear, fused] = ["Standard_D2s_v5", "Standard_D8s_v5", "Standard_D4s_v5"];
  const on = (size: string) => [oneOf(LABEL.instanceType, size)];
  await world.control({ kind: "devicePlugin", resource: "example.com/fuse", quantity: "1", size: fused });
  await world.apply(
    overlay("reserved", { requirements: on(dear), price: "0.01" }),
    overlay("fuse", { requirements: on(fused), capacity: { "example.com/fuse": "1" } }),
    azureClass(),
    onDemandPool({ sizes: [cheap, dear, fused] }),
  );
  await world.deploy("web", 1);
  await world.running("web", 1);
  expect(world.made().map(({ size }) => size.name)).toEqual([dear]);

  const containers = [{ name: "main", image: "mounter", resources: { limits: { "example.com/fuse": "1" } } }];
  await world.deploy("mounter", 1, { containers });
  await world.running("mounter", 1);
  expect(world.made().map(({ size }) => size.name)).toEqual([dear, fused]);
  expect((await world.list("NodeOverlay")).map((each) => isTrue(each, "Ready"))).toEqual([true, true]);
});

test("with the pool's kubelet settings edited in mid-launch, the claim and its Node still agree", async () => {
  const pool = (kubelet: object) =>
    onDemandPool({
      sizes: ["Standard_D4as_v5"],
      annotations: { [ANNOTATION.kubeletCompatibility]: JSON.stringify(kubelet) },
      disruption: { consolidateAfter: "Never", budgets: [{ nodes: "0" }] },
    });
  // Azure holds the launch back, so that the edit falls between the plan and the VM.
  await world.control({ kind: "throttle", calls: "writes", forMs: 4000 });
  await world.apply(azureClass(), pool({ maxPods: 42, kubeReserved: { cpu: "500m", memory: "1Gi" } }));
  await world.deploy("web", 1);
  await waitFor("a claim is planned", async () => (await world.list("NodeClaim")).length > 0);
  await world.apply(pool({ maxPods: 17, kubeReserved: { cpu: "1", memory: "3Gi" } }));

  await world.running("web", 1);
  const [claim] = await world.readyClaims();
  const [node] = await world.list("Node");
  expect(parseResources(node.status.allocatable)).toMatchObject({ cpu: 3500, pods: 42 });
  expect(parseResources(claim.status.allocatable)).toMatchObject(parseResources(node.status.allocatable));
});

test("a class outside the registry's allowance says so, and Azure hears nothing of it", async () => {
  await world.apply(azureClass("stray", { resourceGroup: "someone-elses" }));
  const ready = await waitFor("the class is judged", async () => {
    const condition = conditionOf(await world.cluster.kube.get("AzureNodeClass", "stray"), "ValidationSucceeded");
    return condition?.status === "False" && condition;
  });
  expect(ready.message).toContain("someone-elses");
  expect(world.azure.calls().filter(({ path }) => path.includes("someone-elses"))).toEqual([]);
});

test("a node has its size's disk limit, a slow pod is Running before it is Ready, and a Job's evicted pod fails", async () => {
  const { kube, kubectl } = world.cluster;
  const job = (name: string, annotations: object) => ({
    apiVersion: "batch/v1",
    kind: "Job",
    metadata: { name },
    spec: {
      backoffLimit: 0,
      template: {
        metadata: { labels: { app: name }, annotations },
        spec: { restartPolicy: "Never", containers: [{ name: "main", image: "work" }] },
      },
    },
  });
  const outcomeOf = (name: string) =>
    waitFor(`${name} has ended`, async () => {
      const { status } = JSON.parse(await kubectl(["get", "job", name, "-o", "json"]));
      return status.conditions?.find(({ type }) => ["Complete", "Failed"].includes(type))?.type;
    });
  await world.apply(
    azureClass(),
    onDemandPool({ sizes: ["Standard_D4s_v5"] }),
    job("slow", { "sandbox.joinery.dev/ready-seconds": "3" }),
    job("brief", { "sandbox.joinery.dev/run-seconds": "1", "sandbox.joinery.dev/ready-seconds": "600" }),
  );
  const [pod] = await world.running("slow", 1);
  expect(isTrue(pod, "Ready")).toBe(false);
  const ready = await waitFor("it is Ready", async () => (await world.pods("slow")).find((it) => isTrue(it, "Ready")));
  const waitedMs = Date.parse(conditionOf(ready, "Ready").lastTransitionTime) - Date.parse(ready.status.startTime);
  expect(waitedMs).toBeGreaterThanOrEqual(2000);

  const { metadata } = await kube.get("Node", pod.spec.nodeName);
  const csiNode = await kube.get("CSINode", metadata.name);
  const [driver] = csiNode.spec.drivers;
  expect(driver).toMatchObject({ name: "disk.csi.azure.com", allocatable: { count: 8 } });
  expect(csiNode.metadata.ownerReferences).toMatchObject([{ uid: metadata.uid }]);
  expect(metadata.labels[driver.topologyKeys[0]]).toBe(metadata.labels[LABEL.zone]);
  const drivers = [{ ...driver, allocatable: { count: 3 } }];
  await world.apply({ ...csiNode, metadata: { name: metadata.name }, spec: { drivers } });
  expect((await kube.get("CSINode", metadata.name)).spec.drivers).toEqual(drivers);

  await kube.evict({ kind: "Pod", ...pod.metadata });
  expect([await outcomeOf("slow"), await outcomeOf("brief")]).toEqual(["Failed", "Complete"]);
  await kubectl(["delete", "jobs", "--all"]);
});

test("kube-scheduler finds the devices that claims were planned to have, shared ones too", async () => {
  const volta = "device.attributes['gpu.nvidia.com'].cudaComputeCapability == semver('7.0.0')";
  const [own, shared] = [
    claimTemplate("own", gpuRequest(8), gpuRequest(2, volta)),
    resourceClaim("shared", gpuRequest(2)),
  ];
  await world.apply(GPU_CLASS, own, shared);
  await world.deploy("own", 1, claiming(own));
  await world.deploy("shared", 3, claiming(shared));
  await waitFor("every pod exists", async () => (await world.list("Pod")).length === 4);
  await world.apply(azureClass("default", { imageFamily: "Ubuntu" }), onDemandPool());

  await Promise.all([world.running("own", 1), world.running("shared", 3)]);

  for (const { metadata } of await world.readyClaims())
    expect(metadata.annotations[ANNOTATION.requestedDrivers]).toBe("gpu.nvidia.com");
  expect(
    world
      .made()
      .map(({ size }) => size.name)
      .sort(),
  ).toEqual(["Standard_NC12s_v3", "Standard_NC64as_T4_v3"]);
});
