// The ways in: the steps of docs/migrating.md, on a cluster whose CRDs and nodes another controller made, and import.
import { aksClass, manifest, onDemandPool, onePerNode } from "../../sandbox/simulate/builders.ts";
import { conditionOf } from "../../shared/api/core/conditions.ts";
import { refOf } from "../../shared/api/kinds.ts";
import { karpenterVm, provisionerPool, sharedToken } from "../scenario/rival.ts";
import { sharedSandbox, waitFor } from "./support.ts";

const world = sharedSandbox();
const CRD = "nodeclaims.karpenter.sh";

const json = async (...args: string[]) => JSON.parse(await world.joinery([...args, "-o", "json"]));
const readCrd = async () => JSON.parse(await world.cluster.kubectl(["get", "crd", CRD, "-o", "json"]));
const setMode = async (mode: string): Promise<string[]> =>
  (await json("cluster", "update", "sandbox", "--mode", mode)).helm;

/** As gpu-provisioner's release has it, with a conversion webhook that is no longer there. */
async function giveCrdAway() {
  const { apiVersion, kind, spec } = await readCrd();
  const annotations = { "meta.helm.sh/release-name": "other", "meta.helm.sh/release-namespace": "other" };
  const clientConfig = { service: { namespace: "other", name: "other", path: "/conversion/karpenter.sh" } };
  const conversion = { strategy: "Webhook", webhook: { conversionReviewVersions: ["v1"], clientConfig } };
  const versions = spec.versions.filter(({ storage }) => storage);
  const crd = { apiVersion, kind, metadata: { name: CRD, annotations }, spec: { ...spec, versions, conversion } };
  await world.cluster.helm(["uninstall", "joinery", "--namespace", "joinery"]);
  await world.cluster.kubectl(["delete", "crd", CRD]);
  await world.cluster.kubectl(["create", "-f", "-"], JSON.stringify(crd));
  await world.cluster.kubectl(["wait", "--for=condition=Established", "crd", CRD]);
}

async function inheritNodes() {
  const { azure, cluster } = world;
  await world.apply(aksClass(), onDemandPool({ classKind: "AKSNodeClass" }), sharedToken());
  const made = [karpenterVm(azure, cluster.plane.server, "general-x7k2p"), provisionerPool(azure, "ws3fa91c07b")];
  for (const { claim, readyStatus, nodePatch } of made) {
    await cluster.kube.create(claim);
    await cluster.kube.patch(refOf(claim), { status: readyStatus }, "status");
    await waitFor("its Node has joined", () => cluster.kube.get("Node", readyStatus.nodeName));
    await cluster.kube.patch({ kind: "Node", name: readyStatus.nodeName }, nodePatch);
  }
  await world.deploy("web", 2, { ...onePerNode("web"), tolerations: [{ key: "sku", operator: "Exists" }] });
  await world.running("web", 2);
}

const identities = async () =>
  [...(await world.list("NodeClaim")), ...(await world.list("Node")), ...(await world.pods("web"))].map(
    ({ metadata }) => [metadata.uid, metadata.deletionTimestamp],
  );

test("switching over loses no node, and nor does going back", async () => {
  const observing = await setMode("observe");
  await giveCrdAway();
  await inheritNodes();
  const before = await identities();
  await world.cluster.install(observing);
  expect((await readCrd()).metadata.annotations["meta.helm.sh/release-name"]).toBe("other");

  const renewTime = new Date().toISOString().replace("Z", "000Z");
  const spec = { holderIdentity: "karpenter-0", leaseDurationSeconds: 600, renewTime };
  const lease = manifest("Lease", "karpenter-leader-election", { spec }, { namespace: "default" });
  await world.apply(lease);
  await expect(world.joinery(["adopt", "sandbox", "--yes"])).rejects.toThrow();
  await world.cluster.kubectl(["patch", "crd", CRD, "--type=merge", "-p", '{"spec":{"conversion":null}}']);
  await world.cluster.install([...(await setMode("manage")), "--take-ownership", "--force-conflicts"]);
  expect((await readCrd()).metadata.annotations["meta.helm.sh/release-name"]).toBe("joinery");
  await waitFor("status says that Joinery stands by", async () => {
    await world.control({ kind: "tick" });
    return /managed by Karpenter, which holds Lease default/.test(await world.joinery(["status"]).catch(String));
  });
  await world.cluster.kube.delete(refOf(lease));
  await expect(world.joinery(["adopt", "sandbox"])).rejects.toThrow(/Add --yes/);
  expect(JSON.stringify(world.azure.resources())).not.toContain("joinery_");

  expect((await json("adopt", "sandbox", "--yes")).claims).toMatchObject([
    { name: "general-x7k2p", kind: "vm", warnings: [], adopted: true },
    { name: "ws3fa91c07b", kind: "agentPool", warnings: [], adopted: true },
  ]);

  await world.control({ kind: "tick" });
  await waitFor("a pass has taken both as its own", async () =>
    /"managedNodes": 2/.test(await world.joinery(["status", "-o", "json"])),
  );
  expect(await identities()).toEqual(before);
  expect((await world.readyClaims()).map((claim) => conditionOf(claim, "Drifted"))).toEqual([undefined, undefined]);
  expect(world.made()).toEqual([]);
  await expect(world.joinery(["cluster", "add", "twice", "--aks", world.info.aksID])).rejects.toThrow(
    /registered already/,
  );
  await expect(world.joinery(["cluster", "remove", "sandbox"])).rejects.toThrow(/still has/);

  await world.apply(lease);
  await expect(world.joinery(["release", "sandbox"])).rejects.toThrow(/Add --yes/);
  expect((await json("release", "sandbox", "--yes", "--skip", "ws3fa91c07b")).claims).toMatchObject([
    { name: "general-x7k2p", released: true },
  ]);
  const tagged = world.azure.resources().filter(({ tags }) => "joinery_claim" in tags);
  expect([tagged.map(({ kind }) => kind), await identities()]).toEqual([["agentPool"], before]);

  // Adopted once more, it is Joinery's to delete when the test ends.
  await world.cluster.kube.delete(refOf(lease));
  expect((await json("adopt", "sandbox", "--yes")).claims).toMatchObject([{ name: "general-x7k2p", adopted: true }]);
});

test("import makes Ready pools of AKS's own, and finds a workload that runs no pod now", async () => {
  await world.control({ kind: "userPool", name: "batch", count: 0, maxCount: 3, spot: true, zones: ["2"] });
  const spec = {
    nodeSelector: { agentpool: "batch" },
    restartPolicy: "Never",
    containers: [{ name: "c", image: "c" }],
  };
  const cronJob = {
    ...{ apiVersion: "batch/v1", kind: "CronJob", metadata: { name: "nightly" } },
    spec: { schedule: "@daily", suspend: true, jobTemplate: { spec: { template: { spec } } } },
  };
  await world.cluster.kubectl(["create", "-f", "-"], JSON.stringify(cronJob));

  const args = ["import", "--aks", world.info.aksID, "--from-cluster"];
  expect(await json(...args)).toMatchObject({
    leftOut: [{ name: "system" }],
    workloads: [{ workload: "CronJob default/nightly" }],
  });
  await world.cluster.kubectl(["apply", "-f", "-"], await world.joinery(args));
  await world.cluster.kubectl(["wait", "--for=condition=Ready", "nodepool/batch", "--timeout=90s"]);
});
