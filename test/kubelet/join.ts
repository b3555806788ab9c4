// Real kubeadm and a real kubelet join a real control plane from the custom data that Joinery renders.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { stringify } from "yaml";
import { makeCertificates } from "../../sandbox/certificates.ts";
import { startControlPlane } from "../../sandbox/control-plane.ts";
import { run } from "../../sandbox/processes.ts";
import { isTrue } from "../../shared/api/core/conditions.ts";
import { kubeletSettingsFor } from "../../shared/api/resources/kubelet.ts";
import { TAINT } from "../../shared/api/names.ts";
import { azureNodeClassSchema } from "../../shared/api/resources/node-class.ts";
import { parseResources } from "../../shared/api/core/quantity.ts";
import { providerIdOf } from "../../shared/api/resource-id.ts";
import { customDataFor } from "../../shared/bootstrap/custom-data.ts";
import { tokenSecret } from "../../shared/bootstrap/token.ts";
import { allocatableOf, completeKubelet } from "../../shared/catalog/kubelet.ts";
import { boot, CRI_SOCKET, NODE_IP, prepareMachine, UNPRIVILEGED_KUBELET, write } from "./machine.ts";

const passed = (what) => console.log(`ok  ${what}`);

/** Adds what `kubeadm init` leaves in a cluster, with reservations of the cluster's own that must not reach our node. */
async function makeKubeadmCluster({ server, kubeconfig }) {
  const apiVersion = "kubeadm.k8s.io/v1beta4";
  const reserved = { systemReserved: { cpu: "333m", memory: "333Mi" }, kubeReserved: { "ephemeral-storage": "3Mi" } };
  const documents = [
    {
      apiVersion,
      kind: "InitConfiguration",
      localAPIEndpoint: { advertiseAddress: NODE_IP },
      nodeRegistration: { name: "control-plane", criSocket: CRI_SOCKET },
    },
    {
      apiVersion,
      kind: "ClusterConfiguration",
      kubernetesVersion: "v1.34.3",
      controlPlaneEndpoint: new URL(server).host,
    },
    { apiVersion: "kubelet.config.k8s.io/v1beta1", kind: "KubeletConfiguration", ...UNPRIVILEGED_KUBELET, ...reserved },
  ];
  const config = write("init.yaml", documents.map((document) => stringify(document)).join("---\n"));
  for (const phase of [["upload-config", "all"], ["bootstrap-token"]]) {
    await run("kubeadm", ["init", "phase", ...phase, `--config=${config}`, `--kubeconfig=${kubeconfig}`]);
  }
}

const classWith = (userData?) =>
  azureNodeClassSchema.parse({
    apiVersion: "karpenter.azure.com/v1alpha1",
    kind: "AzureNodeClass",
    metadata: { name: "default" },
    spec: {
      userData,
      bootstrap: { kind: "kubeadm", criSocket: CRI_SOCKET, kubeletExtraArgs: { "node-ip": NODE_IP } },
      kubelet: {
        maxPods: 37,
        evictionHard: { "memory.available": "7%" },
        evictionSoft: { "memory.available": "10%" },
        evictionSoftGracePeriod: { "memory.available": "90s" },
      },
    },
  });

const checkSchema = (customData) =>
  run("python3", ["debian/usr/bin/cloud-init", "schema", "--config-file", write("custom-data", customData)], {
    env: { PYTHONPATH: resolve("debian/usr/lib/python3/dist-packages"), PYTHONDONTWRITEBYTECODE: "1" },
  });

prepareMachine();
const plane = await startControlPlane({ dir: resolve("plane"), certificates: await makeCertificates(resolve("pki")) });
await makeKubeadmCluster(plane);

const nodeClass = classWith();
const token = { id: "abcdef", secret: "0123456789abcdef" };
const join = {
  cluster: { name: "test", server: plane.server, ca: plane.ca },
  nodeName: "node-1",
  providerID: providerIdOf("/subscriptions/s/resourceGroups/G(1)/providers/Microsoft.Compute/virtualMachines/node-1"),
  // The kubelet would exit if it were given the second.
  labels: { team: "a", "node-role.kubernetes.io/worker": "", "topology.kubernetes.io/zone": "westus2-1" },
  taints: [{ key: "gpu", value: "true", effect: "NoSchedule" }],
  kubelet: completeKubelet(kubeletSettingsFor({}, nodeClass).settings, { vcpus: 2, memoryMiB: 8192 }, nodeClass),
  token: `${token.id}.${token.secret}`,
};

for (const userData of [undefined, "#!/bin/sh\ndate", "#cloud-config\npackage_update: yes\nruncmd: [date]"]) {
  await checkSchema(customDataFor(classWith(userData), join));
}
await assert.rejects(checkSchema(customDataFor(classWith("#cloud-config\npackages: 3"), join)), /packages/);
passed("cloud-init accepts the preset, alone and merged, and refuses a wrong one");

// This cluster has no NodeClaim kind, so nothing collects the Secret for want of its owner.
const claim = { apiVersion: "karpenter.sh/v1", kind: "NodeClaim", metadata: { name: "claim", uid: "1" } };
const body = tokenSecret({ ...token, claim, expiresAtMs: Date.now() + 900_000 });
await plane.admin.call("POST", "/api/v1/namespaces/kube-system/secrets", { body });

const { kubeadm, kubelet } = await boot(customDataFor(nodeClass, join));
const readNode = () => plane.admin.call("GET", `/api/v1/nodes/${join.nodeName}`);
await kubelet.ready(async () => isTrue(await readNode(), "Ready"));
await kubeadm.exited;
assert.match(readFileSync("kubeadm.log", "utf8"), /This node has joined the cluster/);
passed("kubeadm joins with the claim's token, and the Node is Ready");

const { metadata, spec, status } = await readNode();
assert.equal(spec.providerID, join.providerID);
const taints = spec.taints.filter(({ key }) => !key.startsWith("node.kubernetes.io/"));
assert.deepEqual(
  taints.map(({ key, value, effect }) => ({ key, ...(value && { value }), effect })),
  [...join.taints, TAINT.unregistered],
);
assert.deepEqual([metadata.labels.team, metadata.labels["topology.kubernetes.io/zone"]], ["a", "westus2-1"]);
passed("the Node has the claim's provider ID, taints and labels");

assert.equal(status.capacity.pods, "37");
assert.deepEqual(parseResources(status.allocatable), allocatableOf(parseResources(status.capacity), join.kubelet));
passed("the kubelet reserves exactly what the planner assumed");

// The namespace's other processes end with its first.
process.exit(0);
