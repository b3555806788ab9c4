// A machine of AKS's Machines API, made from an AKSNodeClass. AKS makes its VM, and only AKS may delete that.
import type { Cluster } from "../../api/cluster.ts";
import { allTaints } from "../../api/resources/node-claim.ts";
import type { NodeClass } from "../../api/resources/node-class.ts";
import { nameIn, parseResourceId, sameId } from "../../api/resource-id.ts";
import { agentPoolProblems } from "../../bootstrap/agent-pool.ts";
import { pinnedImage } from "../../catalog/node-images.ts";
import { digest } from "../../util/digest.ts";
import { tagNamed } from "../machines/machines.ts";
import { AGENT_POOL, type AgentPoolSpec } from "./agent-pool.ts";
import type { KindTemplate, MachineKind } from "./machine-kind.ts";

export interface AksMachineSpec extends AgentPoolSpec {
  /** Whether it may share one call with others like it. */
  mayBatch: boolean;
  /** Left out, it might be that of the pool that holds the machine, which AKS never upgrades. */
  kubernetesVersion?: string;
  /** Only where the class pins one. */
  nodeImage?: string;
}

/** The agent pool that holds Joinery's machines. AKS allows six characters where a pool may get Windows nodes. */
export const MACHINES_POOL = "jynode";

export const MACHINES_FEATURE = "PutMachinePreview";
export const HOW_TO_GET_MACHINES =
  `Run: az feature register --namespace Microsoft.ContainerService --name ${MACHINES_FEATURE}, ` +
  "and once it is Registered: az provider register --namespace Microsoft.ContainerService";

const POOLS = "Microsoft.ContainerService/managedClusters/agentPools";
const ACTIONS = ["read", "write", "machines/read", "machines/write", "deleteMachines/action"];

/** Karpenter's tag on each machine that it makes. */
export const KARPENTER_CLAIM_TAG = "karpenter.azure.com_aksmachine_nodeclaim";

/** AKS names the VM after the pool and the machine. Karpenter's own VMs end in five letters or digits instead. */
const VM_NAME = /\/virtualMachines\/aks-([a-z][a-z0-9]*)-([\w-]+)-[a-z0-9]+-vm\d{0,2}$/i;

const idOf = ({ aksID = "" }: Cluster, pool: string, name: string) => `${aksID}/agentPools/${pool}/machines/${name}`;

function idFromVm(vmId: string, cluster: Cluster): string | undefined {
  const [, pool, name] = VM_NAME.exec(vmId) ?? [];
  const isAtHome =
    pool && sameId(parseResourceId(vmId)?.subscriptionID, parseResourceId(cluster.aksID ?? "")?.subscriptionID);
  return isAtHome ? idOf(cluster, pool, name!) : undefined;
}

export const AKS_MACHINE: MachineKind = {
  name: "aksMachine",
  noun: "AKS machine",
  resourceType: `${POOLS}/machines`.toLowerCase(),
  api: "aks",
  // Adopted machines stay in the pool that they were made in.
  aksCollection: "agentPools/*/machines",
  isProvedByNode: true,
  mayUseToken: false,
  templateFor,

  // AKS allows 34 characters, and no dots.
  nameFor: ({ installation, cluster }, { metadata }, attempt) =>
    `${metadata.name.replaceAll(".", "-").slice(0, 21)}-jy${digest(10, installation, cluster.name, metadata.uid, attempt)}`,
  isOurName: (name) => /-jy[a-z0-9]{10}$/.test(name),
  clustersNamedBy: () => "any",
  providerID: () => undefined,
  idFromVm,
  idFromNode: (_, vmId, cluster) => idFromVm(vmId, cluster),

  mayReach: (cluster, id) => AGENT_POOL.mayReach(cluster, id),
  outOfReach: ({ name }) => `It is an AKS machine. Run: joinery cluster update ${name} --aks ID`,
  permissions: ({ aksID }, inUse, ids) =>
    aksID && (inUse.includes(AKS_MACHINE) || ids.length > 0)
      ? [{ id: aksID, actions: ACTIONS.map((action) => `${POOLS}/${action}`), flag: "--aks-clusters" }]
      : [],
  wasMadeFor: ({ metadata }, { id, tags }) =>
    tagNamed(tags, KARPENTER_CLAIM_TAG) === metadata.name || sameId(nameIn(id), metadata.name),
};

/** AKS is told the same of a node either way, but for its taints. */
function templateFor(nodeClass: NodeClass, cluster: Cluster): KindTemplate | undefined {
  const ofPool = cluster.aksNodes === "machines" ? AGENT_POOL.templateFor(nodeClass, cluster) : undefined;
  if (!ofPool || nodeClass.kind !== "AKSNodeClass") return undefined;
  return {
    ...ofPool,
    problems: () => agentPoolProblems(nodeClass),
    joinsTainted: true,
    addedTags: 1,
    machineId: (owner, claim, attempt) => idOf(cluster, MACHINES_POOL, AKS_MACHINE.nameFor(owner, claim, attempt)),
    spec: (request): AksMachineSpec => ({
      ...(ofPool.spec(request) as AgentPoolSpec),
      kind: AKS_MACHINE.name,
      taints: allTaints(request.claim),
      kubernetesVersion: nodeClass.status?.kubernetesVersion,
      nodeImage: pinnedImage(nodeClass, request.size),
      mayBatch: cluster.aksBatches === "on",
    }),
  };
}
