// Plays Karpenter and gpu-provisioner: what they make in Azure, and what they write in the cluster.
import { manifest, oneOf } from "../../sandbox/simulate/builders.ts";
import { refOf } from "../../shared/api/kinds.ts";
import { FINALIZER, LABEL } from "../../shared/api/names.ts";
import { OPERATIONS, targetOf } from "../../shared/azure/arm.ts";
import { UNHELD_SSH_KEY } from "../../shared/azure/vm.ts";
import { tokenSecret } from "../../shared/bootstrap/token.ts";

export const KARPENTER_TAGS = {
  "karpenter.sh_nodepool": "general",
  "karpenter.azure.com_cluster": "shop",
  "compute.aks.billing": "linux",
};
const SIZE = "Standard_D2as_v5";
const GPU = "Standard_NC24ads_A100_v4";

export function arm(azure, operation, path, body?, method = OPERATIONS[operation].method) {
  const url = `https://azure.invalid${targetOf({ operation, path })}`;
  const answer = azure.handle({ method, url, body, headers: { authorization: `Bearer ${azure.token("admin")}` } });
  if (answer.status >= 300) throw new Error(JSON.stringify(answer.body));
  return answer.body;
}

/** The one token that all of Karpenter's VMs join with. */
export function sharedToken() {
  const claim = { apiVersion: "v1", kind: "None", metadata: { name: "none" } };
  const secret = tokenSecret({ id: "abcdef", secret: "0123456789abcdef", claim, expiresAtMs: Date.parse("2100") });
  return { ...secret, metadata: { ...secret.metadata, ownerReferences: undefined } };
}

export function karpenterLease(nowMs: number, leaseDurationSeconds: number) {
  const spec = { holderIdentity: "karpenter-0", leaseDurationSeconds, renewTime: new Date(nowMs).toISOString() };
  return manifest("Lease", "karpenter-leader-election", { spec }, { namespace: "kube-system" });
}

/** Makes a machine with each of the makers, and leaves them with Nodes and claims that are Ready. */
export async function leaveNodes(world, makers) {
  const { cluster } = world;
  const token = sharedToken();
  cluster.add(token);
  const made = makers.map((make) => make(world));
  await world.runUntil(() => made.every(({ machine }) => cluster.api.get("Node", machine.name)));
  for (const { claim, readyStatus, nodePatch } of made) {
    cluster.add(claim);
    cluster.api.patch(refOf(claim), { status: readyStatus }, "status");
    cluster.patch(cluster.get("Node", readyStatus.nodeName), nodePatch);
  }
  cluster.delete(token);
  return made;
}

/** A NIC of its own, then the VM. Gives the claim, which has yet to be told of them. */
export function karpenterVm(azure, server, name, options = {}) {
  const { scope = azure.scopes[0], tags = KARPENTER_TAGS, vmName = `aks-${name}`, deleteOption = "Delete" } = options;
  const { location } = scope;
  const providers = `/subscriptions/${scope.subscriptionID}/resourceGroups/${scope.resourceGroup}/providers`;
  const nic = `${providers}/Microsoft.Network/networkInterfaces/${vmName}`;
  const ipConfigurations = [{ name: vmName, properties: { primary: true, subnet: { id: scope.vnetSubnetID } } }];
  arm(azure, "getNic", nic, { location, tags, properties: { ipConfigurations } }, "PUT");

  const script = `#!/bin/sh
KUBELET_EXTRA_ARGS=--cloud-provider=external
kubeadm join ${new URL(server).host} --token abcdef.0123456789abcdef`;
  const ssh = { publicKeys: [{ path: "/home/azureuser/.ssh/authorized_keys", keyData: UNHELD_SSH_KEY }] };
  const properties = {
    hardwareProfile: { vmSize: SIZE },
    storageProfile: {
      imageReference: { id: scope.imageID },
      osDisk: { name: vmName, createOption: "FromImage", diskSizeGB: 128, deleteOption },
    },
    networkProfile: { networkInterfaces: [{ id: nic, properties: { primary: true, deleteOption } }] },
    osProfile: {
      computerName: vmName,
      adminUsername: "azureuser",
      customData: btoa(script),
      linuxConfiguration: { disablePasswordAuthentication: true, ssh },
    },
  };
  const body = { location, zones: ["1"], tags, properties };
  arm(azure, "createVm", `${providers}/Microsoft.Compute/virtualMachines/${vmName}`, body);
  return karpenterClaim(azure, name, location, options.expireAfter);
}

export function karpenterMachine(azure, name) {
  const { id, location } = azure.aks[0];
  const pool = `${id}/agentPools/aksmanagedap`;
  azure.control({ kind: "bootTime", ms: 0, deleteMs: 10_000 });
  arm(azure, "putMachinesPool", pool, { properties: { mode: "Machines" } });
  const tags = { ...KARPENTER_TAGS, "karpenter.azure.com_aksmachine_nodeclaim": name };
  const properties = { hardware: { vmSize: SIZE }, tags };
  arm(azure, "createAksMachine", `${pool}/machines/${name}`, { zones: ["1"], properties });
  return karpenterClaim(azure, name, location);
}

function karpenterClaim(azure, name, location, expireAfter?) {
  const labels = {
    [LABEL.nodePool]: "general",
    [LABEL.instanceType]: SIZE,
    [LABEL.capacityType]: "on-demand",
    [LABEL.zone]: `${location}-1`,
  };
  const annotations = {
    "karpenter.sh/nodepool-hash": "1234",
    "karpenter.sh/nodepool-hash-version": "v3",
    "karpenter.azure.com/aksnodeclass-hash": "5678",
    "karpenter.azure.com/aksnodeclass-hash-version": "v3",
  };
  const spec = {
    nodeClassRef: { group: "karpenter.azure.com", kind: "AKSNodeClass", name: "default" },
    requirements: [oneOf(LABEL.instanceType, SIZE)],
    expireAfter,
  };
  return launched(azure, manifest("NodeClaim", name, { spec }, { labels, annotations }));
}

export function provisionerPool(azure, name) {
  const labels = { [LABEL.nodePool]: "kaito", [LABEL.kaitoWorkspace]: "chat" };
  const pool = { count: 1, vmSize: GPU, osType: "Linux", nodeLabels: labels, nodeTaints: ["sku=gpu:NoSchedule"] };
  const properties = { ...pool, type: "VirtualMachineScaleSets", tags: { team: "ml" } };
  arm(azure, "putAgentPool", `${azure.aks[0].id}/agentPools/${name}`, { properties });
  const spec = {
    nodeClassRef: { group: "kaito.sh", kind: "KaitoNodeClass", name: "default" },
    requirements: [oneOf(LABEL.instanceType, GPU)],
    resources: { requests: { storage: "200Gi" } },
  };
  return launched(azure, manifest("NodeClaim", name, { spec }, { labels }));
}

function launched(azure, claim) {
  const machine = azure.machines().at(-1);
  const finalizers = [FINALIZER.termination];
  const ready = (...types) =>
    types.map((type) => ({
      type,
      status: "True",
      reason: type,
      message: "",
      lastTransitionTime: "2026-01-01T00:00:00Z",
    }));
  const capacity = { cpu: String(machine.size.vcpus), memory: `${machine.size.memoryGiB - 1}Gi`, pods: "110" };
  const status = { providerID: machine.providerID, capacity, allocatable: capacity };
  return {
    machine,
    claim: { ...claim, metadata: { ...claim.metadata, finalizers } },
    launchedStatus: { ...status, conditions: ready("Launched") },
    readyStatus: {
      ...status,
      nodeName: machine.name,
      conditions: ready("Launched", "Registered", "Initialized", "Ready"),
    },
    nodePatch: {
      metadata: {
        finalizers,
        labels: { ...claim.metadata.labels, [LABEL.registered]: "true", [LABEL.initialized]: "true" },
      },
    },
  };
}
