// An AKS agent pool of one node, made from an AKSNodeClass.
import type { Cluster } from "../../api/cluster.ts";
import { LABEL } from "../../api/names.ts";
import type { NodeClaim } from "../../api/resources/node-claim.ts";
import type { NodeClass } from "../../api/resources/node-class.ts";
import { isInScaleSet, isWithin, nameIn, parseResourceId, sameId } from "../../api/resource-id.ts";
import { agentPoolKubeletProblems, agentPoolProblems, type AksNode } from "../../bootstrap/agent-pool.ts";
import { usesLocalDNS } from "../../catalog/class-sizes.ts";
import { completeKubelet } from "../../catalog/kubelet.ts";
import { digest } from "../../util/digest.ts";
import type { Facts } from "../facts.ts";
import { isKaito } from "../kaito.ts";
import { keyOf } from "../ledger/ledger.ts";
import type { MachineSpec } from "../machines/machines.ts";
import { actionsToManage, commonSpec, unlistedIds, type KindTemplate, type MachineKind } from "./machine-kind.ts";

export type AgentPoolSpec = MachineSpec & AksNode;

export const MAX_AGENT_POOLS = 100;

const TYPE = "Microsoft.ContainerService/managedClusters/agentPools";

const NO_PINNED_IMAGE =
  "spec.versions.nodeImageVersion: a new agent pool always gets AKS's newest image; remove it, or give the cluster --aks-nodes machines";

const idOf = ({ aksID = "" }: Cluster, name: string): string => `${aksID}/agentPools/${name}`;

/** AKS names a pool's scale set after it. */
export const poolNameIn = (vmId: string): string | undefined =>
  /\/virtualMachineScaleSets\/aks-([a-z0-9]+)-\d+-vmss\/virtualMachines\/[^/]+$/i.exec(vmId)?.[1];

export const AGENT_POOL: MachineKind = {
  name: "agentPool",
  noun: "agent pool",
  resourceType: TYPE.toLowerCase(),
  api: "aks",
  aksCollection: "agentPools",
  limit: MAX_AGENT_POOLS,
  upgradesInPlace: true,
  getsTaintsLate: true,
  mayUseToken: false,
  templateFor,

  // AKS allows 12 characters. No name is used twice, so a late delete cannot hit a newer pool.
  nameFor: ({ installation, cluster }, claim, attempt) =>
    `jy${digest(10, installation, cluster.name, claim.metadata.uid, attempt)}`,
  isOurName: (name) => /^jy[a-z0-9]{10}$/.test(name),
  clustersNamedBy: () => "any",
  providerID: () => undefined,
  idFromVm(vmId, cluster) {
    const name = poolNameIn(vmId);
    return name && idOf(cluster, name);
  },
  idFromNode(node, vmId, cluster) {
    const name = node.metadata.labels?.[LABEL.agentPool];
    return name && cluster.aksID && isInScaleSet(vmId) ? idOf(cluster, name) : undefined;
  },

  mayReach: ({ aksID }, id) => aksID !== undefined && isWithin(id, aksID),
  outOfReach: ({ name }) => `Its machine is an agent pool. Run: joinery cluster update ${name} --aks ID`,
  permissions: ({ aksID }, inUse) =>
    aksID && inUse.includes(AGENT_POOL) ? [{ id: aksID, actions: actionsToManage(TYPE), flag: "--aks-clusters" }] : [],
  wasMadeFor: (claim, { id, nodeLabels = {} }) =>
    sameId(nameIn(id), claim.metadata.name) &&
    [LABEL.nodePool, LABEL.kaitoWorkspace, LABEL.kaitoRagEngine].some((key) => key in nodeLabels),
  // Every pool of the cluster is listed, whoever made it. KAITO names its claims in this way.
  mayBeLeftover: (name, facts) => facts.claims.has(name) || /^ws[0-9a-f]{9}$/.test(name),
};

function templateFor(nodeClass: NodeClass, cluster: Cluster): KindTemplate | undefined {
  if (nodeClass.kind !== "AKSNodeClass") return undefined;
  const { spec } = nodeClass;
  const subscriptionID = parseResourceId(cluster.aksID ?? "")?.subscriptionID ?? cluster.defaults.subscriptionID;
  const notAks = `cluster ${cluster.name} is not registered as an AKS cluster, so it has no agent pools; use an AzureNodeClass`;
  return {
    region: { subscriptionID: subscriptionID.toLowerCase(), location: cluster.defaults.location },
    subnetID: spec.vnetSubnetID,
    forbidden: () => [
      ...(cluster.aksID ? [] : [notAks]),
      ...unlistedIds(cluster, {
        vnetSubnetID: spec.vnetSubnetID,
        capacityReservationGroupID: spec.capacityReservationGroupID,
      }),
    ],
    problems: () => [...agentPoolProblems(nodeClass), ...(spec.versions?.nodeImageVersion ? [NO_PINNED_IMAGE] : [])],
    kubeletProblems: agentPoolKubeletProblems,
    needsToken: false,
    joinsTainted: false,
    labels: {},
    machineId,
    spec: (request): AgentPoolSpec => ({
      ...commonSpec(AGENT_POOL, request),
      nodeClass: {
        ...spec,
        // AKS takes a pod subnet only beside a node subnet.
        vnetSubnetID: spec.vnetSubnetID ?? (cluster.podSubnet?.id && cluster.defaults.vnetSubnetID),
        localDNS: spec.localDNS && { ...spec.localDNS, mode: usesLocalDNS(nodeClass) ? "Required" : "Disabled" },
      },
      podSubnet: cluster.podSubnet,
      // Left to itself, AKS picks a maxPods by the network plugin, which the plan did not assume.
      kubelet: completeKubelet(request.kubelet, request.size, nodeClass),
      labels: request.labels,
      // Without start-up taints: AKS puts back any taint that is lifted.
      taints: request.claim.spec.taints ?? [],
    }),
  };
}

/** gpu-provisioner's users expect a pool to be named after its claim, so it is, unless that name has been used. */
function machineId(facts: Facts, claim: NodeClaim, attempt: number): string {
  const { name } = claim.metadata;
  const wanted = idOf(facts.cluster, name);
  const isFree = facts.listedMachines?.every((id) => !sameId(id, wanted)) && !facts.ledger.removals[keyOf(wanted)];
  const isFit = isKaito(claim) && attempt === 1 && /^[a-z][a-z0-9]{0,11}$/.test(name);
  return isFit && isFree ? wanted : idOf(facts.cluster, AGENT_POOL.nameFor(facts, claim, attempt));
}
