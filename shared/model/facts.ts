import type { Cluster, Region } from "../api/cluster.ts";
import type {
  DaemonSet,
  Deployment,
  Namespace,
  Node,
  Pod,
  PodDisruptionBudget,
  Service,
  VolumeAttachment,
} from "../api/core/kubernetes.ts";
import type { NodeClaim } from "../api/resources/node-claim.ts";
import type { NodeClass } from "../api/resources/node-class.ts";
import type { NodeOverlay } from "../api/resources/node-overlay.ts";
import type { NodePool } from "../api/resources/node-pool.ts";
import type { Read } from "../api/read.ts";
import type { Catalog, UnavailableOffering } from "../catalog/types.ts";
import type { Balance, Usage } from "../commitments/cover.ts";
import type { Devices } from "../scheduling/devices/types.ts";
import type { Storage } from "../scheduling/types.ts";
import { perObject, perParts } from "../util/memo.ts";
import type { Ledger } from "./ledger/ledger.ts";
import type { Machine, Quota } from "./machines/machines.ts";
import type { Requests } from "./room/requests.ts";
import type { RoomSource } from "./room/room-source.ts";

/** What a pass has read. Decisions see nothing else. It is replaced, never changed, so results can be remembered. */
export type Facts = Readonly<{
  nowMs: number;
  installation: string;
  cluster: Cluster;
  ledger: Ledger;
  /** By name, as are claims and Nodes. */
  pools: Map<string, NodePool>;
  claims: Map<string, NodeClaim>;
  nodes: Map<string, Node>;
  /** By `classKey`. */
  classes: Map<string, NodeClass>;
  /** Only in an estimate: the classes that count as ready without a look at Azure. */
  assumedClasses?: Set<NodeClass>;
  /** Those that are valid and free of conflict. */
  overlays: NodeOverlay[];
  /** By machine key. More than one Node for a machine is a fault. */
  nodesByMachine: Map<string, Node[]>;
  pendingPods: Pod[];
  /** By Node name. Finished pods are left out. */
  podsByNode: Map<string, Pod[]>;
  /** By Node name: when its pods were read directly in this pass. Only such a Node may be declared drained. */
  freshNodes: Map<string, number>;
  /** By Node name: the words with which the API server has refused a change to it in this pass. */
  refusedNodes: Map<string, string>;
  /** The UIDs of the pods that this pass has asked to evict, which the lists above do not show yet. */
  evictedPods?: Set<string | undefined>;
  /** By UID: whether a pod took the patch that this pass had for it. The lists above do not show it yet. */
  patchedPods?: Map<string, boolean>;
  /** The Nodes from which this pass has had an eviction accepted. */
  evictedFrom?: Set<string | undefined>;
  /** Read only while a node is being drained. */
  volumes?: Volumes;
  /** Read only for pods that may need a successor before they move. */
  surging?: Surging;
  /** Read only while a new Node has yet to open. */
  daemonSets?: DaemonSet[];
  /** Read only where Joinery would serve them. */
  requests?: Requests;
  /** By key. Read after the launches for real pods, and undefined where there are none. */
  roomSources?: Map<string, RoomSource<Facts>>;
  /** Read only while some pod has ResourceClaims, or a node awaits a driver. */
  devices?: Devices;
  /** By `regionKey`. */
  regions: Map<string, RegionFacts>;
  /** Only where the operator has applied any. */
  commitments?: CommitmentFacts;
  /** By machine key: the direct reads of this pass. */
  machines: Map<string, Read<Machine>>;
  /** The IDs of the AKS cluster's machines whose kind has a limit. Read only when a launch is near. */
  listedMachines?: string[];
}>;

export interface RegionFacts {
  region: Region;
  catalog: Read<Catalog>;
  /** Logical zone number to physical zone. */
  zones: Record<string, string> | undefined;
  blocks: UnavailableOffering[];
  quota?: { buckets: Quota; readAtMs: number };
}

export interface CommitmentFacts {
  /** Before any cluster's use. */
  balance: Balance;
  /** What they run, or are about to. */
  otherClusters: Usage[];
}

/** Read only when pods are to be placed or moved. */
export interface Workloads {
  daemonSets: DaemonSet[];
  namespaces: Namespace[];
  storage: Storage;
  budgets: PodDisruptionBudget[];
}

interface Surging {
  /** By `NAMESPACE/NAME`. */
  deployments: Map<string, Deployment | "absent" | "forbidden">;
  budgets: PodDisruptionBudget[];
  volumeClaims: Storage["claims"];
  /** Those in these Deployments' namespaces that select by the template hash. */
  services?: Service[];
}

interface Volumes {
  attachments: VolumeAttachment[];
  claims: Storage["claims"];
}

/** Works a thing out once for each set of facts. */
export const perFacts: <T>(work: (facts: Facts) => T) => (facts: Facts) => T = perObject;

export const classKey = (ref: { kind: string; name: string }): string => `${ref.kind}/${ref.name}`;
export const regionKey = (region: Region): string => `${region.subscriptionID}/${region.location}`.toLowerCase();

export const podsOn = (facts: Facts, node: Node | undefined): Pod[] =>
  (node && facts.podsByNode.get(node.metadata.name)) ?? [];

/** Works a thing out once for as long as no pod changes. It may read nothing else. */
export const perPods = <T>(work: (facts: Facts) => T): ((facts: Facts) => T) =>
  perParts((facts: Facts) => [facts.podsByNode, facts.pendingPods], work);

/** Works a thing out once for as long as no claim or launch changes. It may read nothing else. */
export const perClaims = <T>(work: (facts: Facts) => T): ((facts: Facts) => T) =>
  perParts((facts: Facts) => [facts.claims, facts.ledger.launches], work);

/** Gives a test for a whole cluster, which looks again only at the nodes whose pods have changed. */
export function anyPod(test: (pod: Pod) => unknown): (facts: Facts) => boolean {
  const anyIn = perObject((pods: Pod[]) => pods.some(test));
  return perPods((facts) => [facts.pendingPods, ...facts.podsByNode.values()].some(anyIn));
}

export const allPods = (facts: Facts): Pod[] => facts.pendingPods.concat(...facts.podsByNode.values());

export const podsByUid = perPods((facts) => {
  const pods = new Map<string | undefined, Pod>();
  for (const list of [facts.pendingPods, ...facts.podsByNode.values()])
    for (const pod of list) pods.set(pod.metadata.uid, pod);
  return pods;
});
