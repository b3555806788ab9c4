// Manifests with sensible values, so that a scenario states only what matters to it.
import type { DeviceRequest, ResourceClaimSpec } from "../../shared/api/core/devices.ts";
import { KINDS, type Kind, type Kinds } from "../../shared/api/kinds.ts";
import type {
  Deployment,
  Labels,
  PersistentVolume,
  PodDisruptionBudget,
  PodSpec,
  PodTemplate,
  Taint,
} from "../../shared/api/core/kubernetes.ts";
import { GROUP, LABEL, REQUEST_CLASS, type CapacityType } from "../../shared/api/names.ts";
import type { Requirement } from "../../shared/api/core/requirement.ts";
import { DEFAULT_SCOPES } from "../azure/layout.ts";
import type { AzureScope } from "../azure/types.ts";
import type { Job } from "./kube/jobs.ts";
import { RUN_SECONDS } from "./kube/kubelets.ts";
import { DISK_DRIVER } from "./kube/volumes.ts";

/** Whatever is left out gets its default when the object is stored. */
export const manifest = <K extends Kind>(kind: K, name: string, fields: object = {}, metadata: object = {}) =>
  ({ apiVersion: KINDS[kind].apiVersion, kind, metadata: { name, ...metadata }, ...fields }) as Kinds[K];

export const oneOf = (key: string, ...values: string[]): Requirement => ({ key, operator: "In", values });

export const azureClass = (name = "default", spec: object = {}) =>
  manifest("AzureNodeClass", name, {
    spec: { imageID: DEFAULT_SCOPES[0].imageID, bootstrap: { kind: "kubeadm" }, ...spec },
  });

/** A class whose machines go into another subscription, group or region. */
export function classIn(name: string, scope: AzureScope, spec: object = {}) {
  const { subscriptionID, resourceGroup, location, vnetSubnetID, imageID } = scope;
  return azureClass(name, { subscriptionID, resourceGroup, location, vnetSubnetID, imageID, ...spec });
}

export const aksClass = (name = "default", spec: object = {}) => manifest("AKSNodeClass", name, { spec });

interface ClaimOptions {
  name?: string;
  nodeClass?: string;
  classKind?: "AzureNodeClass" | "AKSNodeClass";
  sizes?: string[];
  capacityTypes?: CapacityType[];
  requirements?: Requirement[];
  /** For a pool, `labels` go on its nodes and `annotations` on the pool itself. */
  labels?: Labels;
  annotations?: Labels;
  taints?: Taint[];
  startupTaints?: Taint[];
  expireAfter?: string;
  terminationGracePeriod?: string;
}

export interface PoolOptions extends ClaimOptions {
  weight?: number;
  limits?: Labels;
  replicas?: number;
  /** By default a pool never consolidates. */
  disruption?: object;
}

function claimSpec(options: ClaimOptions) {
  const { nodeClass = "default", classKind = "AzureNodeClass", sizes, capacityTypes = ["on-demand"] } = options;
  const { requirements = [], taints, startupTaints, expireAfter, terminationGracePeriod } = options;
  return {
    nodeClassRef: { group: GROUP.azure, kind: classKind, name: nodeClass },
    requirements: [
      oneOf(LABEL.arch, "amd64"),
      oneOf(LABEL.capacityType, ...capacityTypes),
      ...(sizes ? [oneOf(LABEL.instanceType, ...sizes)] : []),
      ...requirements,
    ],
    ...{ taints, startupTaints, expireAfter, terminationGracePeriod },
  };
}

export function onDemandPool(options: PoolOptions = {}) {
  const { name = "general", labels, annotations, weight, limits, replicas } = options;
  const { disruption = { consolidateAfter: "Never" } } = options;
  const template = { metadata: labels && { labels }, spec: claimSpec(options) };
  return manifest("NodePool", name, { spec: { template, disruption, weight, limits, replicas } }, { annotations });
}

export const spotPool = (options: PoolOptions = {}) => onDemandPool({ capacityTypes: ["spot"], ...options });

/** A claim made by hand, in no pool. */
export function nodeClaim(options: ClaimOptions = {}) {
  const { name = "by-hand", labels, annotations } = options;
  return manifest("NodeClaim", name, { spec: claimSpec(options) }, { labels, annotations });
}

export const overlay = (name: string, spec: object) => manifest("NodeOverlay", name, { spec });

export interface PodOptions extends Partial<PodSpec> {
  cpu?: string;
  memory?: string;
  gpus?: number;
  namespace?: string;
  labels?: Labels;
  annotations?: Labels;
}

/** Its pods are labelled `app: NAME`. */
function templateOf(name: string, options: PodOptions): PodTemplate {
  const { cpu = "1", memory = "256Mi", gpus, namespace = "default", labels, annotations, ...spec } = options;
  const requests = { cpu, memory, ...(gpus && { "nvidia.com/gpu": String(gpus) }) };
  const resources = { requests, limits: gpus ? { "nvidia.com/gpu": String(gpus) } : undefined };
  return {
    metadata: { namespace, labels: { app: name, ...labels }, annotations },
    spec: { containers: [{ name: "main", image: "registry.k8s.io/pause:3.10", resources }], ...spec },
  };
}

export function pendingPod(name: string, options: PodOptions = {}) {
  const { metadata, spec } = templateOf(name, options);
  return manifest("Pod", name, { spec }, metadata);
}

/** Its pods have no template hash, so to Joinery they are a bare ReplicaSet's. */
export const deployment = (name: string, replicas: number, options: PodOptions = {}): Deployment => ({
  apiVersion: "apps/v1",
  kind: "Deployment",
  metadata: { name, namespace: options.namespace ?? "default" },
  spec: { replicas, template: templateOf(name, options) },
});

/** One that Joinery can read, and whose pods can surge. */
export function rollingDeployment(
  name: string,
  replicas: number,
  options: PodOptions = {},
  spec: object = {},
): Deployment {
  const plain = deployment(name, replicas, { ...options, labels: { ...options.labels, [LABEL.templateHash]: "1" } });
  return { ...plain, spec: { ...plain.spec, selector: { matchLabels: { app: name } }, ...spec } };
}

interface JobOptions extends PodOptions, Partial<Omit<Job["spec"], "template">> {}

/** Each of its pods succeeds once it has run for this long. */
export function job(name: string, runSeconds: number, options: JobOptions = {}): Job {
  const { completions = 1, parallelism = 1, backoffLimit = 6, ...pod } = options;
  const annotations = { ...pod.annotations, [RUN_SECONDS]: String(runSeconds) };
  const template = templateOf(name, { restartPolicy: "Never", ...pod, annotations });
  const metadata = { name, namespace: options.namespace ?? "default" };
  return { kind: "Job", metadata, spec: { completions, parallelism, backoffLimit, template } };
}

export const podTemplate = (name: string, options: PodOptions = {}) =>
  manifest("PodTemplate", name, { template: templateOf(name, options) }, { namespace: options.namespace });

/** Room for this many such pods, with their PodTemplate. */
export const buffer = (name: string, replicas: number, options: PodOptions = {}) => [
  podTemplate(name, options),
  manifest("CapacityBuffer", name, { spec: { podTemplateRef: { name }, replicas } }, { namespace: options.namespace }),
];

/** Asks for room for this many such pods, with their PodTemplate. It is atomic unless `spec` says otherwise. */
export function provisioningRequest(name: string, count: number, options: PodOptions = {}, spec: object = {}) {
  const podSets = [{ podTemplateRef: { name }, count }];
  const fields = { spec: { podSets, provisioningClassName: REQUEST_CLASS.atomic, ...spec } };
  return [podTemplate(name, options), manifest("ProvisioningRequest", name, fields, { namespace: options.namespace })];
}

export function daemonSet(name: string, options: PodOptions = {}) {
  const template = templateOf(name, { cpu: "100m", memory: "64Mi", ...options });
  const spec = { selector: { matchLabels: { app: name } }, template };
  return manifest("DaemonSet", name, { spec }, { namespace: options.namespace });
}

/** Guards the pods of the workload with this name. */
export const disruptionBudget = (app: string, spec: PodDisruptionBudget["spec"]) =>
  manifest("PodDisruptionBudget", app, { spec: { selector: { matchLabels: { app } }, ...spec } });

/** For a workload's options: no two of its pods share a node. */
export const onePerNode = (app: string): Pick<PodSpec, "affinity"> => ({
  affinity: {
    podAntiAffinity: {
      requiredDuringSchedulingIgnoredDuringExecution: [
        { topologyKey: LABEL.hostname, labelSelector: { matchLabels: { app } } },
      ],
    },
  },
});

/** A disk and the claim bound to it, and the `volumes` that mount it. */
export const boundVolume = (name: string) => claimedVolume(name, { csi: { driver: DISK_DRIVER, volumeHandle: name } });

/** The same for a folder on one node's own disk. */
export function localVolume(name: string, nodeName: string) {
  const required = { nodeSelectorTerms: [{ matchExpressions: [oneOf(LABEL.hostname, nodeName)] }] };
  return claimedVolume(name, { local: { path: `/mnt/${name}` }, nodeAffinity: { required } });
}

function claimedVolume(name: string, source: PersistentVolume["spec"]) {
  const claimRef = { name, namespace: "default" };
  return {
    objects: [
      manifest("PersistentVolume", name, { spec: { ...source, claimRef }, status: { phase: "Bound" } }),
      manifest(
        "PersistentVolumeClaim",
        name,
        { spec: { volumeName: name }, status: { phase: "Bound" } },
        { annotations: { "pv.kubernetes.io/bind-completed": "yes" } },
      ),
    ],
    volumes: [{ name, persistentVolumeClaim: { claimName: name } }],
  };
}

export const GPU_CLASS = manifest("DeviceClass", "gpu.nvidia.com", {
  spec: {
    selectors: [
      { cel: { expression: "device.driver == 'gpu.nvidia.com' && device.attributes['gpu.nvidia.com'].type == 'gpu'" } },
    ],
  },
});

/** An `exactly`, or an entry of `firstAvailable`. */
export const gpuRequest = (count: number | "All" = 1, expression?: string): DeviceRequest => ({
  deviceClassName: "gpu.nvidia.com",
  ...(count === "All" ? { allocationMode: "All" } : { count }),
  ...(expression && { selectors: [{ cel: { expression } }] }),
});

function requesting(alternatives: DeviceRequest[]): ResourceClaimSpec {
  const firstAvailable = alternatives.map((each, at) => ({ name: `choice-${at}`, ...each }));
  return {
    devices: {
      requests: [{ name: "gpu", ...(alternatives.length > 1 ? { firstAvailable } : { exactly: alternatives[0] }) }],
    },
  };
}

export const claimTemplate = (name: string, ...alternatives: DeviceRequest[]) =>
  manifest("ResourceClaimTemplate", name, { spec: { spec: requesting(alternatives) } }, { namespace: "default" });

export const resourceClaim = (name: string, ...alternatives: DeviceRequest[]) =>
  manifest("ResourceClaim", name, { spec: requesting(alternatives) }, { namespace: "default" });

/** For a workload's options. */
export const claiming = ({ kind, metadata: { name } }: Kinds["ResourceClaim" | "ResourceClaimTemplate"]) => ({
  resourceClaims: [
    kind === "ResourceClaim" ? { name, resourceClaimName: name } : { name, resourceClaimTemplateName: name },
  ],
});
