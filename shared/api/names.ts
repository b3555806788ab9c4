export const GROUP = {
  karpenter: "karpenter.sh",
  azure: "karpenter.azure.com",
  autoscaling: "autoscaling.x-k8s.io",
} as const;

export const AKS_DOMAIN = "kubernetes.azure.com";

/** Labels outside that domain whose values AKS chooses. */
export const SET_BY_AKS = ["agentpool", "storageprofile", "storagetier"];

export const LABEL = {
  nodePool: "karpenter.sh/nodepool",
  capacityType: "karpenter.sh/capacity-type",
  registered: "karpenter.sh/registered",
  initialized: "karpenter.sh/initialized",
  doNotSyncTaints: "karpenter.sh/do-not-sync-taints",
  zone: "topology.kubernetes.io/zone",
  /** The zone without its region, so that one pool serves in any. */
  zoneNumber: "joinery.dev/zone-number",
  region: "topology.kubernetes.io/region",
  instanceType: "node.kubernetes.io/instance-type",
  arch: "kubernetes.io/arch",
  os: "kubernetes.io/os",
  hostname: "kubernetes.io/hostname",
  excludeFromLoadBalancers: "node.kubernetes.io/exclude-from-external-load-balancers",
  resourceGroup: "kubernetes.azure.com/resource-group",
  managed: "kubernetes.azure.com/managed",
  agentPool: "kubernetes.azure.com/agentpool",
  nodeImage: "kubernetes.azure.com/node-image-version",
  kata: "kubernetes.azure.com/kata-vm-isolation",
  templateHash: "pod-template-hash",
  /** On a pod that waits for its successor: the template hash that was taken from it. */
  releasedFrom: "joinery.dev/released-from",
  kaitoWorkspace: "kaito.sh/workspace",
  kaitoRagEngine: "kaito.sh/ragengine",
} as const;

export const ANNOTATION = {
  doNotDisrupt: "karpenter.sh/do-not-disrupt",
  doNotRepair: "karpenter.sh/do-not-repair",
  disruptionCost: "karpenter.sh/disruption-cost",
  podDeletionCost: "controller.kubernetes.io/pod-deletion-cost",
  safeToEvict: "cluster-autoscaler.kubernetes.io/safe-to-evict",
  scaleDownDisabled: "cluster-autoscaler.kubernetes.io/scale-down-disabled",
  poolHash: "karpenter.sh/nodepool-hash",
  poolHashVersion: "karpenter.sh/nodepool-hash-version",
  terminationTimestamp: "karpenter.sh/nodeclaim-termination-timestamp",
  minValuesRelaxed: "karpenter.sh/nodeclaim-min-values-relaxed",
  /** On a claim: the DRA drivers that its pods need, with commas between them. */
  requestedDrivers: "karpenter.sh/requested-dra-drivers",
  priceOverlayApplied: "karpenter.sh/price-overlay-applied",
  capacityOverlayApplied: "karpenter.sh/capacity-overlay-applied",
  kubeletCompatibility: "compatibility.karpenter.sh/v1beta1-kubelet-conversion",
  nodeClassCompatibility: "compatibility.karpenter.sh/v1beta1-nodeclass-reference",
  /** On a pool: how long its claims may go without a Node. */
  registrationTtl: "joinery.dev/ttl-after-not-registered",
  /** On a pool: any new value ends its back-offs, for a cure that lay elsewhere, such as in a DaemonSet. */
  retry: "joinery.dev/retry",
  /** On a pool: the share of the replaced nodes' price that a replacement must save. */
  minimumSaving: "joinery.dev/minimum-saving",
  /** On a pool: what an eviction is taken to cost, as a time for which its average pod could run. */
  evictionPrice: "joinery.dev/eviction-price",
  /** On a Deployment, its pod template or a pool: `false` lets a lone replica go before its successor is Ready. */
  surge: "joinery.dev/surge",
  /** On a pool: the share of its new pods that may wait for a boot. It turns headroom on. */
  headroomWaits: "joinery.dev/headroom-waits",
  /** On a pool: the most that its headroom may cost. */
  headroomBudget: "joinery.dev/headroom-budget",
  /** On a claim: the kubelet settings that it was planned with, whatever is edited later. */
  kubelet: "joinery.dev/kubelet",
  /** On a claim: its machine, so that the ledger can be rebuilt. */
  attempt: "joinery.dev/attempt",
  /** On a Node: since when Joinery has kept it cordoned, while its daemons land. */
  heldSince: "joinery.dev/held-since",
  /** On a Node: when that cordon, or the taint that follows it, is to end at the latest. */
  heldUntil: "joinery.dev/held-until",
  /** On a Node: when a pass first saw it tainted for its drain. */
  drainingSince: "joinery.dev/draining-since",
  /** On a draining Node: when the pods that had come back to it were all evicted, then their owners' UIDs. */
  emptied: "joinery.dev/emptied",
  /** On a pod: the deletion cost that Joinery wrote. A cost that differs from it is the user's own. */
  ourDeletionCost: "joinery.dev/deletion-cost",
  /** On a claim: the attempt of the ProvisioningRequest that it is kept for. */
  booking: "joinery.dev/booking",
  /** On a claim with a booking: it was not bought for the request, and so is not given back. */
  borrowed: "joinery.dev/borrowed",
  /** On a claim: the plan that made it. */
  plan: "joinery.dev/plan",
  /** On a claim: a digest of the pool and class that it was made from, to tell later drift from a node that never matched. */
  edition: "joinery.dev/edition",
  /** On a claim: the size, zone and capacity type that the plan counted on. */
  firstChoice: "joinery.dev/first-choice",
  /** On a claim: the tags last written to its machine. */
  tagsHash: "joinery.dev/tags-hash",
  /** On an adopted claim: the names of the tags that its machine came with, as a JSON list. They stay on it. */
  keptTags: "joinery.dev/kept-tags",
} as const;

export const REQUEST_CLASS = {
  atomic: "best-effort-atomic-scale-up.autoscaling.x-k8s.io",
  check: "check-capacity.autoscaling.x-k8s.io",
} as const;

/** On a pod: the ProvisioningRequest that was made for it. The second is the older name. */
export const CONSUMES_REQUEST = [
  "autoscaling.x-k8s.io/consume-provisioning-request",
  "cluster-autoscaler.kubernetes.io/consume-provisioning-request",
] as const;

export const FINALIZER = {
  termination: "karpenter.sh/termination",
  nodeClass: "karpenter.azure.com/termination",
} as const;

export const TAINT = {
  disrupted: { key: "karpenter.sh/disrupted", effect: "NoSchedule" },
  unregistered: { key: "karpenter.sh/unregistered", effect: "NoExecute" },
  /** Kubernetes puts it on a cordoned Node, and takes it off a moment after the cordon. */
  cordon: { key: "node.kubernetes.io/unschedulable", effect: "NoSchedule" },
  /** Keeps a new Node for the pods planned onto it. Its value is the claim, or stands for a booking. */
  nominated: { key: "joinery.dev/nominated", effect: "NoSchedule" },
  /** Keeps pods off the node of `joinery doctor --launch-test`. */
  launchTest: { key: "joinery.dev/launch-test", effect: "NoSchedule" },
  deletionCandidate: { key: "joinery.dev/deletion-candidate", effect: "PreferNoSchedule" },
  aksSpot: { key: "kubernetes.azure.com/scalesetpriority", value: "spot", effect: "NoSchedule" },
} as const;

export const NVIDIA_GPU = "nvidia.com/gpu";

export const CAPACITY_TYPES = ["on-demand", "spot"] as const;
export type CapacityType = (typeof CAPACITY_TYPES)[number];

export const capacityTypeOf = (labels: Record<string, string> | undefined): CapacityType =>
  CAPACITY_TYPES.find((type) => type === labels?.[LABEL.capacityType]) ?? "on-demand";

/** The zone of a machine that Azure may put anywhere in the region. */
export const REGIONAL_ZONE = "0";

/** The label that names a claim's or a Node's class. */
export const nodeClassLabel = (ref: { group: string; kind: string }): string =>
  `${ref.group}/${ref.kind.toLowerCase()}`;
