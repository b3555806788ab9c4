// What each kind of machine must say about itself. Other code asks here, and never tests which kind it has.
import type { Cluster, Region } from "../../api/cluster.ts";
import type { KubeletSettings } from "../../api/resources/kubelet.ts";
import type { Labels, Node } from "../../api/core/kubernetes.ts";
import type { NodeClaim } from "../../api/resources/node-claim.ts";
import type { NodeClass } from "../../api/resources/node-class.ts";
import type { Image } from "../../catalog/image.ts";
import type { Size } from "../../catalog/types.ts";
import type { Facts } from "../facts.ts";
import type { Attempt } from "../ledger/ledger.ts";
import type { Machine, MachineSpec, Tags } from "../machines/machines.ts";
import type { Owner } from "../machines/ownership.ts";
import { mayName } from "../machines/scopes.ts";

export interface MachineKind {
  /** As `joinery adopt --json` prints it. */
  name: string;
  noun: string;
  /** ARM's, in lower case. */
  resourceType: string;
  /** Azure throttles each API on its own. This is stored, in the keys of back-offs. */
  api: "compute" | "aks";
  /** For a kind that Resource Graph does not show: where they are listed, under the AKS cluster's ID. */
  aksCollection?: string;
  /** How many of those listed one cluster may have. */
  limit?: number;
  /** Reads of it are scarce, and its Node's provider ID names it. So it is read only when that Node is overdue. */
  isProvedByNode?: boolean;
  /** Whether AKS upgrades it, which takes its Node away for a while. */
  upgradesInPlace?: boolean;
  /** Whether its Node joins without its start-up taints. */
  getsTaintsLate?: boolean;
  /** Whether its node may have been given a bootstrap token. */
  mayUseToken: boolean;
  /** Undefined for a class that makes another kind. */
  templateFor(nodeClass: NodeClass, cluster: Cluster): KindTemplate | undefined;

  nameFor(owner: Owner, claim: NodeClaim, attempt: number): string;
  /** Whether `nameFor` may have given this name. Only tags are proof. */
  isOurName(name: string, installation: string, clusterName: string): boolean;
  /** For an event, which has no tags: whether the name tells which cluster to wake, fits any, or is a stranger's. */
  clustersNamedBy(name: string): "one" | "any" | "none";
  /** Undefined when only Azure can tell. */
  providerID(id: string): string | undefined;
  /** The ID of the machine that runs this VM, if it is of this kind. */
  idFromVm(vmId: string, cluster: Cluster): string | undefined;
  /** The same for a Node, whose labels may say more than its VM's ID. */
  idFromNode(node: Node, vmId: string, cluster: Cluster): string | undefined;

  /** Whether it lies where the cluster's machines may. Retired scopes count, for reading and deleting. */
  mayReach(cluster: Cluster, id: string): boolean;
  /** Why one may not be reached, and the cure. */
  outOfReach(cluster: Cluster, id: string): string;
  /** Given the kinds that the cluster's classes make, and its machines of this kind. */
  permissions(cluster: Cluster, inUse: MachineKind[], ids: string[]): AzureNeed[];
  /** For adoption: whether it is named and marked as Karpenter or gpu-provisioner would have made it for the claim. */
  wasMadeFor(claim: NodeClaim, machine: Machine): boolean;
  /** Whether one of those two may have left a listed machine of this name behind. Unset, any. */
  mayBeLeftover?(name: string, facts: Facts): boolean;
}

/** What one node class, in one cluster, says about the machines that it makes. */
export interface LaunchTemplate {
  kind: MachineKind;
  region: Region;
  /** The subnet that the class or the cluster names, if it needs one. */
  subnetID: string | undefined;
  /** What the registry does not allow. While there is any, Azure is not called for this class. */
  forbidden(): (string | Unlisted)[];
  problems(): string[];
  kubeletProblems(kubelet: KubeletSettings): string[];
  needsToken: boolean;
  /** Whether the node starts under the unregistered taint. */
  joinsTainted: boolean;
  /** How many tags its adapter adds to those that every machine has. */
  addedTags?: number;
  imageID?: string;
  /** The class must name an image, and names none. */
  lacksImage?: boolean;
  /** Nodes of one size with the same key have the same capacity. */
  imageKey(kubelet: KubeletSettings): string;
  /** Labels that follow from where the machine is. */
  labels: Labels;
  machineId(facts: Facts, claim: NodeClaim, attempt: number): string;
  spec(request: LaunchRequest): MachineSpec;
}

/** The part that each kind fills in. */
export type KindTemplate = Omit<LaunchTemplate, "kind" | "imageKey">;

/** A field's value that the registry lacks, and the flag of `joinery cluster update` that would add it. */
interface Unlisted {
  field: string;
  flag: "--scope" | "--allow";
  value: string;
}

export interface AzureNeed {
  id: string;
  actions: string[];
  /** The flag of `npm run onboard` that grants them. */
  flag: string;
}

interface LaunchRequest {
  claim: NodeClaim;
  attempt: Attempt;
  size: Size;
  image?: Image;
  labels: Labels;
  kubelet: KubeletSettings;
  tags: Tags;
  token: string | undefined;
}

export function commonSpec(kind: MachineKind, { attempt, size, tags }: LaunchRequest): MachineSpec {
  const { machineId, location, zone, capacityType, reservationGroupID } = attempt;
  return { kind: kind.name, id: machineId, location, zone, capacityType, reservationGroupID, size, tags };
}

export const unlistedIds = (cluster: Cluster, fields: Record<string, string | string[] | undefined>): Unlisted[] =>
  Object.entries(fields).flatMap(([field, ids]) =>
    [ids ?? []]
      .flat()
      .filter((id) => !mayName(cluster, id))
      .map((id) => ({ field: `spec.${field}`, flag: "--allow" as const, value: id })),
  );

export const actionsToManage = (type: string) => ["read", "write", "delete"].map((verb) => `${type}/${verb}`);
