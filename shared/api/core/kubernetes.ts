// Kubernetes objects as the API server's JSON has them, cut down to the fields that we read or write.
import type { Requirement } from "./requirement.ts";

export type Labels = Record<string, string>;
export type ResourceList = Record<string, string | number>;
export type ConditionStatus = "True" | "False" | "Unknown";

export interface OwnerReference {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
  controller?: boolean;
  blockOwnerDeletion?: boolean;
}

export interface ObjectMeta {
  name: string;
  generateName?: string;
  namespace?: string;
  uid?: string;
  resourceVersion?: string;
  generation?: number;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  deletionGracePeriodSeconds?: number;
  labels?: Labels;
  annotations?: Record<string, string>;
  finalizers?: string[];
  ownerReferences?: OwnerReference[];
}

export interface KubernetesObject<ApiVersion, Kind> {
  apiVersion: ApiVersion;
  kind: Kind;
  metadata: ObjectMeta;
}

export type TaintEffect = "NoSchedule" | "PreferNoSchedule" | "NoExecute";

export interface Taint {
  key: string;
  value?: string;
  effect: TaintEffect;
  timeAdded?: string;
}

export interface Toleration {
  key?: string;
  operator?: "Exists" | "Equal" | "Gt" | "Lt";
  value?: string;
  effect?: TaintEffect | "";
  tolerationSeconds?: number;
}

export interface LabelSelector {
  matchLabels?: Labels;
  matchExpressions?: { key: string; operator: "In" | "NotIn" | "Exists" | "DoesNotExist"; values?: string[] }[];
}

export interface NodeSelectorTerm {
  matchExpressions?: Requirement[];
  matchFields?: Requirement[];
}

export interface NodeSelector {
  nodeSelectorTerms: NodeSelectorTerm[];
}

export interface PodAffinityTerm {
  topologyKey: string;
  labelSelector?: LabelSelector;
  namespaces?: string[];
  namespaceSelector?: LabelSelector;
  matchLabelKeys?: string[];
  mismatchLabelKeys?: string[];
}

export interface PodAffinity {
  requiredDuringSchedulingIgnoredDuringExecution?: PodAffinityTerm[];
  preferredDuringSchedulingIgnoredDuringExecution?: { weight: number; podAffinityTerm: PodAffinityTerm }[];
}

interface Affinity {
  nodeAffinity?: {
    requiredDuringSchedulingIgnoredDuringExecution?: NodeSelector;
    preferredDuringSchedulingIgnoredDuringExecution?: { weight: number; preference: NodeSelectorTerm }[];
  };
  podAffinity?: PodAffinity;
  podAntiAffinity?: PodAffinity;
}

export interface TopologySpreadConstraint {
  maxSkew: number;
  topologyKey: string;
  whenUnsatisfiable: "DoNotSchedule" | "ScheduleAnyway";
  labelSelector?: LabelSelector;
  minDomains?: number;
  matchLabelKeys?: string[];
  nodeAffinityPolicy?: "Honor" | "Ignore";
  nodeTaintsPolicy?: "Honor" | "Ignore";
}

interface ResourceRequirements {
  requests?: ResourceList;
  limits?: ResourceList;
}

interface ContainerPort {
  containerPort: number;
  hostPort?: number;
  hostIP?: string;
  protocol?: string;
}

export interface Container {
  name: string;
  image?: string;
  resources?: ResourceRequirements;
  ports?: ContainerPort[];
  /** `Always` on an init container makes it a sidecar. */
  restartPolicy?: string;
}

export interface Volume {
  name: string;
  persistentVolumeClaim?: { claimName: string };
  ephemeral?: { volumeClaimTemplate?: { spec: PersistentVolumeClaim["spec"] } };
  csi?: { driver: string };
  azureDisk?: { diskURI: string };
}

export interface PodSpec {
  containers: Container[];
  initContainers?: Container[];
  resources?: ResourceRequirements;
  overhead?: ResourceList;
  nodeName?: string;
  nodeSelector?: Labels;
  affinity?: Affinity;
  tolerations?: Toleration[];
  topologySpreadConstraints?: TopologySpreadConstraint[];
  volumes?: Volume[];
  hostNetwork?: boolean;
  priority?: number;
  priorityClassName?: string;
  preemptionPolicy?: string;
  runtimeClassName?: string;
  schedulerName?: string;
  schedulingGates?: { name: string }[];
  resourceClaims?: { name: string; resourceClaimName?: string; resourceClaimTemplateName?: string }[];
  restartPolicy?: string;
  terminationGracePeriodSeconds?: number;
}

export interface CoreCondition {
  type: string;
  status: ConditionStatus;
  reason?: string;
  message?: string;
  lastTransitionTime?: string;
  lastHeartbeatTime?: string;
}

export interface ContainerStatus {
  name: string;
  ready?: boolean;
  started?: boolean;
  image?: string;
  imageID?: string;
  restartCount?: number;
  state?: Record<string, object>;
  resources?: ResourceRequirements;
  allocatedResources?: ResourceList;
}

export interface Pod extends KubernetesObject<"v1", "Pod"> {
  spec: PodSpec;
  /** Not Kubernetes' own. The pod index moves Joinery's tolerations here, so that replicas keep equal specs. */
  toleratedClaims?: string[];
  status?: {
    phase?: "Pending" | "Running" | "Succeeded" | "Failed" | "Unknown";
    conditions?: CoreCondition[];
    nominatedNodeName?: string;
    startTime?: string;
    reason?: string;
    message?: string;
    hostIP?: string;
    podIP?: string;
    containerStatuses?: ContainerStatus[];
    initContainerStatuses?: ContainerStatus[];
  };
}

export interface PodTemplate {
  metadata?: Partial<ObjectMeta>;
  spec: PodSpec;
}

export interface Node extends KubernetesObject<"v1", "Node"> {
  spec: { providerID?: string; taints?: Taint[]; unschedulable?: boolean };
  status?: {
    capacity?: ResourceList;
    allocatable?: ResourceList;
    conditions?: CoreCondition[];
    addresses?: { type: string; address: string }[];
    nodeInfo?: { kubeletVersion?: string; architecture?: string; operatingSystem?: string; osImage?: string };
  };
}

export interface DaemonSet extends KubernetesObject<"apps/v1", "DaemonSet"> {
  spec: { selector?: LabelSelector; template: PodTemplate };
}

/** A PodTemplate that is an object of its own, and not part of a workload's spec. */
export interface StoredPodTemplate extends KubernetesObject<"v1", "PodTemplate"> {
  template: PodTemplate;
}

export interface Scalable<Kind> extends KubernetesObject<"apps/v1", Kind> {
  spec: { replicas?: number; template: PodTemplate };
}

export interface Deployment extends KubernetesObject<"apps/v1", "Deployment"> {
  spec: {
    replicas: number;
    selector?: LabelSelector;
    strategy?: { type?: string; rollingUpdate?: { maxSurge?: number | string } };
    minReadySeconds?: number;
    progressDeadlineSeconds?: number;
    template: PodTemplate;
  };
}

export interface Service extends KubernetesObject<"v1", "Service"> {
  spec: { selector?: Labels };
}

export interface PriorityClass extends KubernetesObject<"scheduling.k8s.io/v1", "PriorityClass"> {
  value: number;
  globalDefault?: boolean;
  preemptionPolicy?: string;
}

export interface RuntimeClass extends KubernetesObject<"node.k8s.io/v1", "RuntimeClass"> {
  overhead?: { podFixed?: ResourceList };
  scheduling?: { nodeSelector?: Labels; tolerations?: Toleration[] };
}

export interface LimitRange extends KubernetesObject<"v1", "LimitRange"> {
  spec: { limits?: ({ type: string } & Partial<Record<"min" | "max" | "default" | "defaultRequest", ResourceList>>)[] };
}

export type Namespace = KubernetesObject<"v1", "Namespace">;

export interface PersistentVolume extends KubernetesObject<"v1", "PersistentVolume"> {
  spec: {
    nodeAffinity?: { required?: NodeSelector };
    csi?: { driver: string; volumeHandle: string };
    azureDisk?: { diskURI: string };
    local?: { path: string };
    hostPath?: { path: string };
    storageClassName?: string;
    capacity?: ResourceList;
    claimRef?: { name: string; namespace: string; uid?: string };
  };
  status?: { phase?: string };
}

export interface PersistentVolumeClaim extends KubernetesObject<"v1", "PersistentVolumeClaim"> {
  spec: { volumeName?: string; accessModes?: string[]; storageClassName?: string; resources?: ResourceRequirements };
  status?: { phase?: string };
}

export interface StorageClass extends KubernetesObject<"storage.k8s.io/v1", "StorageClass"> {
  provisioner: string;
  parameters?: Record<string, string>;
  volumeBindingMode?: "Immediate" | "WaitForFirstConsumer";
  allowedTopologies?: { matchLabelExpressions?: { key: string; values: string[] }[] }[];
}

export interface CSINode extends KubernetesObject<"storage.k8s.io/v1", "CSINode"> {
  spec: {
    drivers?: { name: string; nodeID?: string; topologyKeys?: string[]; allocatable?: { count?: number } }[] | null;
  };
}

export interface VolumeAttachment extends KubernetesObject<"storage.k8s.io/v1", "VolumeAttachment"> {
  spec: { attacher: string; nodeName: string; source: { persistentVolumeName?: string } };
  status?: { attached: boolean };
}

export interface PodDisruptionBudget extends KubernetesObject<"policy/v1", "PodDisruptionBudget"> {
  spec: {
    selector?: LabelSelector;
    minAvailable?: number | string;
    maxUnavailable?: number | string;
    unhealthyPodEvictionPolicy?: "IfHealthyBudget" | "AlwaysAllow";
  };
  status?: {
    disruptionsAllowed: number;
    currentHealthy?: number;
    desiredHealthy?: number;
    expectedPods?: number;
    observedGeneration?: number;
  };
}

export interface Secret extends KubernetesObject<"v1", "Secret"> {
  type?: string;
  /** Base64. */
  data?: Record<string, string>;
  stringData?: Record<string, string>;
}

export interface Event extends KubernetesObject<"v1", "Event"> {
  involvedObject: { apiVersion?: string; kind: string; name: string; namespace?: string; uid?: string };
  type: "Normal" | "Warning";
  reason: string;
  message: string;
  source?: { component?: string };
  firstTimestamp?: string;
  lastTimestamp?: string;
  count?: number;
}

export interface Lease extends KubernetesObject<"coordination.k8s.io/v1", "Lease"> {
  spec?: { holderIdentity?: string; leaseDurationSeconds?: number; renewTime?: string };
}
