// What goes into and comes out of the stand-in for Azure.

/** A resource group that machines can be made in, with what a node needs already there. */
export interface AzureScope {
  subscriptionID: string;
  resourceGroup: string;
  location: string;
  vnetSubnetID: string;
  imageID: string;
  networkSecurityGroupID: string;
  loadBalancerBackendPoolID: string;
  identityID: string;
}

/** A managed cluster. It starts with one pool, `system`, that is not Joinery's and whose machine never boots. */
export interface AksCluster {
  id: string;
  location: string;
  nodeResourceGroup: string;
  /** What listClusterUserCredential answers with. */
  server?: string;
  caPem?: string;
  kubernetesVersion?: string;
  /** Set for a cluster with Azure CNI Pod Subnet. */
  podSubnetID?: string;
}

/** Rows in the wire shapes of Resource SKUs and Retail Prices. Return the same array each time: it is indexed once. */
interface CatalogSource {
  skusIn(location: string): readonly unknown[];
  pricesIn(location: string): readonly unknown[];
}

export interface AzureOptions {
  nowMs(): number;
  /** Uniform in [0, 1). */
  random(): number;
  /** Default: `DEFAULT_SCOPES` in layout.ts. */
  scopes?: readonly AzureScope[];
  /** Default: one cluster, `aksClusterIn(scopes[0])`. */
  aks?: readonly AksCluster[];
  /** Default: the built-in catalog. */
  catalog?: CatalogSource;
  /** The app's actions in each subscription, scope's group and AKS cluster. Wildcards work as in Azure. Default: all. */
  roles?: Record<"subscription" | "group" | "aksCluster", readonly string[]>;
  /** Supplies the managed identity's token for an audience that is checked elsewhere, such as an API server. */
  foreignToken?(resource: string): string | undefined;
}

export interface AzureRequest {
  method: string;
  /** Absolute. Links in the reply keep its origin; only the path decides which service answers. */
  url: string;
  /** Lower-case names. */
  headers: Record<string, string | undefined>;
  /** Parsed JSON. */
  body?: unknown;
}

export interface AzureResponse {
  status: number;
  /** Lower-case names. */
  headers: Record<string, string>;
  /** Not yet serialised, and not to be changed. */
  body?: unknown;
}

export type Principal = "app" | "admin";

export interface SizeShape {
  name: string;
  family: string;
  vcpus: number;
  memoryGiB: number;
  gpus: number;
  /** Absent if the SKU list does not say. */
  maxDataDisks?: number;
  architecture: "amd64" | "arm64";
}

/** A VM, or that of a one-node agent pool or an AKS machine. The object is live: the model updates it as the machine changes. */
export interface AzureMachine {
  /** The ARM ID of the VM, the agent pool or the AKS machine. */
  id: string;
  kind: "vm" | "agentPool" | "aksMachine";
  /** The host name, which the Node takes. */
  name: string;
  providerID: string;
  subscriptionID: string;
  resourceGroup: string;
  location: string;
  /** The logical zone, such as `1`. Absent for a regional machine. */
  zone?: string;
  size: SizeShape;
  spot: boolean;
  reservationGroupID?: string;
  osDiskSizeGB: number;
  privateIP: string;
  tags: Record<string, string>;
  /** Decoded. */
  customData?: string;
  /** `properties` is the agent pool's, as AKS holds them: a spot pool's include AKS's taint. An AKS machine's are laid out alike. */
  agentPool?: { aksID: string; name: string; properties: Record<string, unknown> };
  software?: AksSoftware;
  isUpgrading?: boolean;
  /** Azure has moved it to another host, so it never joins again. */
  wasHealed?: boolean;
  /** False when a control has said that its kubelet never starts. */
  joins: boolean;
  /** A copy, whose Node was written with it. Its kubelet takes that Node up, and does not join. */
  hasNodeAlready?: boolean;
  state: "creating" | "running" | "failed" | "stopped" | "deallocated" | "deleting" | "deleted";
  /** `outside` is a control. */
  createdBy: Principal | "outside";
  createdAtMs: number;
  deletedBy?: Principal | "outside";
  deletedAtMs?: number;
}

export interface CapacityReservation extends Pick<AzureMachine, "subscriptionID" | "location" | "zone" | "size"> {
  groupID: string;
  quantity: number;
  /** VMs in it that the model does not hold. */
  usedByOthers: number;
}

/** What AKS has put on a node. */
export interface AksSoftware {
  kubernetesVersion: string;
  nodeImage: string;
}

export interface MachineChange {
  /** `evictionNotice` comes before a spot machine is taken, when the control asks for notice. */
  change: "started" | "stopped" | "evictionNotice" | "drain";
  machine: AzureMachine;
  /** `drain` is repeated until this is called. Each time, AKS cordons the Node, and evicts its pods or else deletes it. */
  onNodeGone?: () => void;
}

/** A VM, NIC, disk or agent pool that was made after the start. */
export interface LiveResource {
  id: string;
  kind: "vm" | "nic" | "disk" | "agentPool" | "aksMachine";
  tags: Record<string, string>;
  /** The VM that a NIC or disk belongs to. */
  attachedTo?: string;
}

export interface AzureCall {
  atMs: number;
  principal: Principal | "anonymous";
  service: "arm" | "graph" | "prices" | "vault" | "identity";
  method: string;
  /** Without the query. */
  path: string;
  /** Such as `Microsoft.Compute/virtualMachines/write`. */
  action?: string;
  /** Both in lower case. */
  subscriptionID?: string;
  resourceGroup?: string;
  status: number;
  code?: string;
}
