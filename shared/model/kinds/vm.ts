// A plain Azure VM, made from an AzureNodeClass.
import type { Cluster } from "../../api/cluster.ts";
import type { Labels } from "../../api/core/kubernetes.ts";
import { isLabelValue } from "../../api/core/labels.ts";
import { LABEL } from "../../api/names.ts";
import { allTaints } from "../../api/resources/node-claim.ts";
import type { AzureNodeClass, NodeClass } from "../../api/resources/node-class.ts";
import {
  groupId,
  isInScaleSet,
  nameIn,
  parseResourceId,
  providerIdOf,
  resourceTypeOf,
  sameId,
} from "../../api/resource-id.ts";
import { bootstrapProblems, customDataFor, needsToken } from "../../bootstrap/custom-data.ts";
import { imageIdOf, withImage } from "../../catalog/image.ts";
import { completeKubelet } from "../../catalog/kubelet.ts";
import { digest } from "../../util/digest.ts";
import { TAG, tagNamed, type MachineSpec } from "../machines/machines.ts";
import { findScope, mayLaunchIn, outOfScope } from "../machines/scopes.ts";
import { actionsToManage, commonSpec, unlistedIds, type KindTemplate, type MachineKind } from "./machine-kind.ts";

export interface VmSpec extends MachineSpec {
  /** With the cluster's subnet, identities and SSH key, and what its image adds, already merged in. */
  nodeClass: AzureNodeClass["spec"];
  /** Plain text. It may hold a bootstrap token, so it is never logged or stored. */
  customData: string | undefined;
}

const TYPE = "Microsoft.Compute/virtualMachines";

const ACTIONS = [
  ...[TYPE, "Microsoft.Compute/disks", "Microsoft.Network/networkInterfaces"].flatMap(actionsToManage),
  "Microsoft.Network/networkInterfaces/join/action",
];

/** Events carry no tags, so a VM's name says which cluster to wake. */
export const vmNamePrefix = (installation: string, clusterName: string): string =>
  `jy${digest(6, installation, clusterName)}-`;

export const VM: MachineKind = {
  name: "vm",
  noun: "VM",
  resourceType: TYPE.toLowerCase(),
  api: "compute",
  mayUseToken: true,
  templateFor,

  // Also the Node's name, so it must be a DNS label.
  nameFor({ installation, cluster }, { metadata }, attempt) {
    const readable = metadata.name.replaceAll(".", "-").slice(0, 40);
    return `${vmNamePrefix(installation, cluster.name)}${readable}-${digest(6, metadata.uid)}${attempt}`;
  },
  isOurName: (name, installation, clusterName) => name.startsWith(vmNamePrefix(installation, clusterName)),
  clustersNamedBy(name) {
    if (/^jy[a-z0-9]{6}-/.test(name)) return "one";
    // Karpenter's VMs keep their names when they are adopted.
    return name.startsWith("aks-") ? "any" : "none";
  },
  providerID: providerIdOf,
  idFromVm: (vmId) => (resourceTypeOf(vmId) === VM.resourceType ? vmId : undefined),
  idFromNode: (_, vmId) => (isInScaleSet(vmId) ? undefined : vmId),

  mayReach: (cluster, id) => findScope(cluster, parseResourceId(id)) !== undefined,
  outOfReach: outOfScope,
  permissions(cluster, inUse, ids) {
    // A cluster that makes no VMs needs rights in no group but those of its adopted ones.
    const occupied = new Set(ids.flatMap((id) => findScope(cluster, parseResourceId(id)) ?? []));
    const scopes = inUse.length === 0 || inUse.includes(VM) ? cluster.scopes : [...occupied];
    return scopes.map((scope) => ({ id: groupId(scope), actions: ACTIONS, flag: "--node-groups" }));
  },
  wasMadeFor({ metadata }, { id, tags }) {
    const pool = metadata.labels?.[LABEL.nodePool];
    return sameId(nameIn(id), `aks-${metadata.name}`) || (pool !== undefined && tagNamed(tags, TAG.nodePool) === pool);
  },
};

function templateFor(nodeClass: NodeClass, cluster: Cluster): KindTemplate | undefined {
  if (nodeClass.kind !== "AzureNodeClass") return undefined;
  const { spec } = nodeClass;
  const { defaults } = cluster;
  const subscriptionID = (spec.subscriptionID ?? defaults.subscriptionID).toLowerCase();
  const resourceGroup = spec.resourceGroup ?? defaults.resourceGroup;
  const subnetID = spec.vnetSubnetID ?? defaults.vnetSubnetID;
  const imageID = imageIdOf(spec);
  const identities = [...cluster.nodeIdentities, ...(spec.managedIdentities ?? [])];

  return {
    region: { subscriptionID, location: (spec.location ?? defaults.location).toLowerCase() },
    subnetID,
    forbidden: () => [
      ...(mayLaunchIn(cluster, { subscriptionID, resourceGroup })
        ? []
        : [{ field: "resource group", flag: "--scope" as const, value: `${subscriptionID}/${resourceGroup}` }]),
      // It ends up in URLs and in blobs' names, and the CRD that checks it is the cluster's to change.
      ...(/^[a-z0-9]*$/i.test(spec.location ?? "") ? [] : ["spec.location must be a region's name, such as westus2"]),
      ...unlistedIds(cluster, {
        vnetSubnetID: spec.vnetSubnetID,
        capacityReservationGroupID: spec.capacityReservationGroupID,
        imageID: /^\/(community|shared)galleries\//i.test(spec.imageID ?? "") ? undefined : spec.imageID,
        networkSecurityGroupID: spec.networkSecurityGroupID,
        loadBalancerBackendPoolIDs: spec.loadBalancerBackendPoolIDs,
        managedIdentities: spec.managedIdentities,
      }),
    ],
    problems: () => [
      ...(imageID ? [] : ["spec.imageID is missing; set it, or spec.marketplaceImage"]),
      ...(subnetID ? [] : ["spec.vnetSubnetID is missing, and the cluster has no default subnet; set one of them"]),
      ...bootstrapProblems(nodeClass, cluster),
    ],
    kubeletProblems: () => [],
    needsToken: needsToken(nodeClass),
    joinsTainted: true,
    imageID,
    lacksImage: !imageID,
    labels: cloudProviderLabels(cluster, subscriptionID, resourceGroup),
    machineId: (owner, claim, attempt) =>
      `${groupId({ subscriptionID, resourceGroup })}/providers/${TYPE}/${VM.nameFor(owner, claim, attempt)}`,
    spec: (request): VmSpec => ({
      ...commonSpec(VM, request),
      nodeClass: {
        ...withImage(spec, request.image),
        vnetSubnetID: subnetID,
        sshPublicKey: spec.sshPublicKey ?? cluster.sshPublicKey,
        managedIdentities: identities.filter(
          (id, index) => identities.findIndex((other) => sameId(id, other)) === index,
        ),
      },
      customData: customDataFor(nodeClass, {
        cluster,
        nodeName: nameIn(request.attempt.machineId),
        providerID: providerIdOf(request.attempt.machineId),
        labels: request.labels,
        taints: allTaints(request.claim),
        kubelet: completeKubelet(request.kubelet, request.size, nodeClass),
        token: request.token,
      }),
    }),
  };
}

/** cloud-provider-azure deletes a Node whose VM it cannot find, and it looks only in the cluster's own group. */
function cloudProviderLabels({ defaults }: Cluster, subscriptionID: string, resourceGroup: string): Labels {
  if (!sameId(subscriptionID, defaults.subscriptionID)) return { [LABEL.managed]: "false" };
  if (sameId(resourceGroup, defaults.resourceGroup)) return {};
  return isLabelValue(resourceGroup)
    ? { [LABEL.resourceGroup]: resourceGroup.toLowerCase() }
    : { [LABEL.managed]: "false" };
}
