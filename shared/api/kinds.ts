import type { CapacityBuffer } from "./resources/capacity-buffer.ts";
import type { DeviceClass, ResourceClaim, ResourceClaimTemplate, ResourceSlice } from "./core/devices.ts";
import type * as Core from "./core/kubernetes.ts";
import type { NodeClaim } from "./resources/node-claim.ts";
import type { AKSNodeClass, AzureNodeClass } from "./resources/node-class.ts";
import type { NodeOverlay } from "./resources/node-overlay.ts";
import type { NodePool } from "./resources/node-pool.ts";
import type { ProvisioningRequest } from "./resources/provisioning-request.ts";

export interface Kinds {
  Pod: Core.Pod;
  Node: Core.Node;
  DaemonSet: Core.DaemonSet;
  Deployment: Core.Deployment;
  StatefulSet: Core.Scalable<"StatefulSet">;
  ReplicaSet: Core.Scalable<"ReplicaSet">;
  PodTemplate: Core.StoredPodTemplate;
  Service: Core.Service;
  PriorityClass: Core.PriorityClass;
  Namespace: Core.Namespace;
  PersistentVolume: Core.PersistentVolume;
  PersistentVolumeClaim: Core.PersistentVolumeClaim;
  StorageClass: Core.StorageClass;
  CSINode: Core.CSINode;
  VolumeAttachment: Core.VolumeAttachment;
  PodDisruptionBudget: Core.PodDisruptionBudget;
  DeviceClass: DeviceClass;
  ResourceClaim: ResourceClaim;
  ResourceClaimTemplate: ResourceClaimTemplate;
  ResourceSlice: ResourceSlice;
  Secret: Core.Secret;
  Event: Core.Event;
  Lease: Core.Lease;
  NodePool: NodePool;
  NodeClaim: NodeClaim;
  NodeOverlay: NodeOverlay;
  AzureNodeClass: AzureNodeClass;
  AKSNodeClass: AKSNodeClass;
  CapacityBuffer: CapacityBuffer;
  ProvisioningRequest: ProvisioningRequest;
}

export type Kind = keyof Kinds;

const CLASS_KINDS = ["AzureNodeClass", "AKSNodeClass"] as const;

/** The kinds whose CRDs the chart installs. */
export const OUR_KINDS = ["NodePool", "NodeClaim", "NodeOverlay", ...CLASS_KINDS] as const;

/** Kinds that other autoscalers define too. The chart installs their CRDs only where nothing else has. */
export const OPTIONAL_KINDS = ["CapacityBuffer", "ProvisioningRequest"] as const;
export type OptionalKind = (typeof OPTIONAL_KINDS)[number];

export const isClassKind = (kind: unknown): kind is (typeof CLASS_KINDS)[number] =>
  CLASS_KINDS.some((known) => known === kind);

export interface ObjectRef<K extends Kind = Kind> {
  kind: K;
  name: string;
  namespace?: string;
  uid?: string;
  resourceVersion?: string;
}

export function refOf<K extends Kind>({ kind, metadata }: { kind: K; metadata: Core.ObjectMeta }): ObjectRef<K> {
  const { name, namespace, uid } = metadata;
  return { kind, name, ...(namespace && { namespace }), ...(uid && { uid }) };
}

export const KINDS: { [K in Kind]: { apiVersion: Kinds[K]["apiVersion"]; plural: string; namespaced: boolean } } = {
  Pod: { apiVersion: "v1", plural: "pods", namespaced: true },
  Node: { apiVersion: "v1", plural: "nodes", namespaced: false },
  DaemonSet: { apiVersion: "apps/v1", plural: "daemonsets", namespaced: true },
  Deployment: { apiVersion: "apps/v1", plural: "deployments", namespaced: true },
  StatefulSet: { apiVersion: "apps/v1", plural: "statefulsets", namespaced: true },
  ReplicaSet: { apiVersion: "apps/v1", plural: "replicasets", namespaced: true },
  PodTemplate: { apiVersion: "v1", plural: "podtemplates", namespaced: true },
  Service: { apiVersion: "v1", plural: "services", namespaced: true },
  PriorityClass: { apiVersion: "scheduling.k8s.io/v1", plural: "priorityclasses", namespaced: false },
  Namespace: { apiVersion: "v1", plural: "namespaces", namespaced: false },
  PersistentVolume: { apiVersion: "v1", plural: "persistentvolumes", namespaced: false },
  PersistentVolumeClaim: { apiVersion: "v1", plural: "persistentvolumeclaims", namespaced: true },
  StorageClass: { apiVersion: "storage.k8s.io/v1", plural: "storageclasses", namespaced: false },
  CSINode: { apiVersion: "storage.k8s.io/v1", plural: "csinodes", namespaced: false },
  VolumeAttachment: { apiVersion: "storage.k8s.io/v1", plural: "volumeattachments", namespaced: false },
  PodDisruptionBudget: { apiVersion: "policy/v1", plural: "poddisruptionbudgets", namespaced: true },
  DeviceClass: { apiVersion: "resource.k8s.io/v1", plural: "deviceclasses", namespaced: false },
  ResourceClaim: { apiVersion: "resource.k8s.io/v1", plural: "resourceclaims", namespaced: true },
  ResourceClaimTemplate: { apiVersion: "resource.k8s.io/v1", plural: "resourceclaimtemplates", namespaced: true },
  ResourceSlice: { apiVersion: "resource.k8s.io/v1", plural: "resourceslices", namespaced: false },
  Secret: { apiVersion: "v1", plural: "secrets", namespaced: true },
  Event: { apiVersion: "v1", plural: "events", namespaced: true },
  Lease: { apiVersion: "coordination.k8s.io/v1", plural: "leases", namespaced: true },
  NodePool: { apiVersion: "karpenter.sh/v1", plural: "nodepools", namespaced: false },
  NodeClaim: { apiVersion: "karpenter.sh/v1", plural: "nodeclaims", namespaced: false },
  NodeOverlay: { apiVersion: "karpenter.sh/v1alpha1", plural: "nodeoverlays", namespaced: false },
  AzureNodeClass: { apiVersion: "karpenter.azure.com/v1alpha1", plural: "azurenodeclasses", namespaced: false },
  AKSNodeClass: { apiVersion: "karpenter.azure.com/v1beta1", plural: "aksnodeclasses", namespaced: false },
  CapacityBuffer: { apiVersion: "autoscaling.x-k8s.io/v1beta1", plural: "capacitybuffers", namespaced: true },
  ProvisioningRequest: { apiVersion: "autoscaling.x-k8s.io/v1", plural: "provisioningrequests", namespaced: true },
};
