// The kinds that make pods, beyond Kubernetes' own workloads, and how many of which pods each one runs at once.
import { LABEL, NVIDIA_GPU } from "../../shared/api/names.ts";
import { isFields, type Fields } from "./documents.ts";

/** Equal pods. Nothing here has been checked yet. */
interface PodSet {
  /** Is added to the object's name. */
  role?: unknown;
  template: unknown;
  count: unknown;
}

interface PodMaker {
  /** The workload that its pods behave like. */
  like: "Deployment" | "StatefulSet" | "Job";
  sets(spec: unknown, object: Fields): PodSet[];
}

export const at = (value: unknown, path: string): unknown =>
  path.split(".").reduce((parent, key) => (isFields(parent) ? parent[key] : undefined), value);

const listAt = (value: unknown, path: string): unknown[] => [at(value, path) ?? []].flat();
const times = (...factors: unknown[]) => factors.reduce<number>((product, each) => product * Number(each ?? 1), 1);
const atLeastOne = (count: unknown) => Math.max(1, Number(count ?? 1));

const replicated = (spec: unknown): PodSet[] => [{ template: at(spec, "template"), count: at(spec, "replicas") }];

const job = (spec: unknown, copies?: unknown, role?: unknown): PodSet => ({
  role,
  template: at(spec, "template"),
  count: times(Math.min(times(at(spec, "parallelism")), Number(at(spec, "completions") ?? Infinity)), copies),
});

const ray = (cluster: unknown): PodSet[] => [
  { role: "head", template: at(cluster, "headGroupSpec.template"), count: 1 },
  ...listAt(cluster, "workerGroupSpecs").map((group) => ({
    role: at(group, "groupName"),
    template: at(group, "template"),
    count: times(
      Math.max(...["replicas", "minReplicas"].map((key) => Number(at(group, key) ?? 0))),
      at(group, "numOfHosts"),
    ),
  })),
];

/** Kubeflow's jobs differ only in what they call this field. */
const kubeflow: PodMaker = {
  like: "Job",
  sets: (spec) =>
    Object.entries(spec ?? {})
      .flatMap(([key, roles]) => (key.endsWith("ReplicaSpecs") && isFields(roles) ? Object.entries(roles) : []))
      .map(([role, each]) => ({ ...replicated(each)[0]!, role })),
};

/** An operator that takes a pod's resources and rules as fields of its own. */
const operated: PodMaker = {
  like: "StatefulSet",
  sets(spec) {
    const { resources, nodeSelector, tolerations, affinity, priorityClassName, replicas, shards } = (spec ??
      {}) as Fields;
    const pod = { containers: [{ resources }], nodeSelector, tolerations, affinity, priorityClassName };
    return [{ template: { spec: pod }, count: times(replicas, shards) }];
  },
};

/** KAITO asks for whole nodes of one size. */
function kaito(resource: unknown, object: Fields): PodSet[] {
  const size = at(resource, "instanceType");
  const labels = { [LABEL.kaitoWorkspace]: at(object, "metadata.name") };
  const alone = [{ topologyKey: LABEL.hostname, labelSelector: { matchLabels: labels } }];
  const spec = {
    containers: [{ resources: { requests: { cpu: 1, ...(/_N/i.test(String(size)) && { [NVIDIA_GPU]: 1 }) } } }],
    nodeSelector: { [LABEL.instanceType]: size },
    tolerations: [
      { key: "sku", operator: "Exists" },
      { key: NVIDIA_GPU, operator: "Exists" },
    ],
    affinity: { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: alone } },
  };
  return size ? [{ template: { metadata: { labels }, spec }, count: at(resource, "count") }] : [];
}

function leaderAndWorkers(spec: unknown): PodSet[] {
  const { leaderTemplate, workerTemplate, size } = (at(spec, "leaderWorkerTemplate") ?? {}) as Fields;
  const groups = at(spec, "replicas");
  return [
    { role: "leader", template: leaderTemplate ?? workerTemplate, count: groups },
    { role: "worker", template: workerTemplate, count: times(groups, times(size) - 1) },
  ];
}

function knative(spec: unknown): PodSet[] {
  const annotations = (at(spec, "template.metadata.annotations") ?? {}) as Fields;
  const least = annotations["autoscaling.knative.dev/min-scale"] ?? annotations["autoscaling.knative.dev/minScale"];
  return [{ template: at(spec, "template"), count: atLeastOne(least) }];
}

/** By `KIND.GROUP`. */
export const POD_MAKERS = new Map<string, PodMaker>(
  Object.entries<PodMaker>({
    "ReplicationController.": { like: "Deployment", sets: replicated },
    "CronJob.batch": { like: "Job", sets: (spec) => [job(at(spec, "jobTemplate.spec"), at(spec, "suspend") ? 0 : 1)] },
    "Rollout.argoproj.io": { like: "Deployment", sets: replicated },
    "DeploymentConfig.apps.openshift.io": { like: "Deployment", sets: replicated },
    "CloneSet.apps.kruise.io": { like: "Deployment", sets: replicated },
    "StatefulSet.apps.kruise.io": { like: "StatefulSet", sets: replicated },
    "Service.serving.knative.dev": { like: "Deployment", sets: knative },
    "LeaderWorkerSet.leaderworkerset.x-k8s.io": { like: "StatefulSet", sets: leaderAndWorkers },
    "ScaledJob.keda.sh": {
      like: "Job",
      sets: (spec) => [job(at(spec, "jobTargetRef"), atLeastOne(at(spec, "minReplicaCount")))],
    },
    "JobSet.jobset.x-k8s.io": {
      like: "Job",
      sets: (spec) =>
        listAt(spec, "replicatedJobs").map((each) =>
          job(at(each, "template.spec"), at(each, "replicas"), at(each, "name")),
        ),
    },
    "Job.batch.volcano.sh": {
      like: "Job",
      sets: (spec) => listAt(spec, "tasks").map((task) => ({ ...replicated(task)[0]!, role: at(task, "name") })),
    },
    "RayCluster.ray.io": { like: "Deployment", sets: ray },
    "RayJob.ray.io": { like: "Job", sets: (spec) => ray(at(spec, "rayClusterSpec")) },
    "RayService.ray.io": { like: "Deployment", sets: (spec) => ray(at(spec, "rayClusterConfig")) },
    "PyTorchJob.kubeflow.org": kubeflow,
    "TFJob.kubeflow.org": kubeflow,
    "MPIJob.kubeflow.org": kubeflow,
    "XGBoostJob.kubeflow.org": kubeflow,
    "JAXJob.kubeflow.org": kubeflow,
    "Prometheus.monitoring.coreos.com": operated,
    "PrometheusAgent.monitoring.coreos.com": operated,
    "Alertmanager.monitoring.coreos.com": operated,
    "ThanosRuler.monitoring.coreos.com": operated,
    "Workspace.kaito.sh": { like: "StatefulSet", sets: (_, object) => kaito(object.resource, object) },
    "RAGEngine.kaito.sh": { like: "StatefulSet", sets: (spec, object) => kaito(at(spec, "compute"), object) },
  }),
);

/** The kinds that scale a workload, and their fields for its fewest and most replicas. */
export const SCALERS = new Map([
  ["HorizontalPodAutoscaler.autoscaling", { least: "minReplicas", most: "maxReplicas" }],
  ["ScaledObject.keda.sh", { least: "minReplicaCount", most: "maxReplicaCount" }],
]);

export const groupOf = (apiVersion: unknown): string => String(apiVersion).split("/").slice(0, -1).join();

export const groupKindOf = ({ kind, apiVersion }: Fields): string => `${String(kind)}.${groupOf(apiVersion)}`;

/** Their objects describe or judge pods, and make none. */
const MAKE_NONE = /^$|^(apiextensions|admissionregistration|autoscaling|metrics)\.k8s\.io$|kyverno|gatekeeper|^kueue\./;
const SIGNS =
  /^(containers|image|replicas|instances|nodeSets|podTemplate|chart|chartRef|predictor|trainer|runtimeRef)$/;
const DEPLOYERS = /^(Application(Set)?\.argoproj\.io|Kustomization\.kustomize\.toolkit\.fluxcd\.io)$/;

function hasSign(value: unknown): boolean {
  if (typeof value !== "object" || !value) return false;
  if (at(value, "requests.cpu") ?? at(value, "requests.memory")) return true;
  return Object.entries(value).some(([key, child]) => SIGNS.test(key) || hasSign(child));
}

export function probablyMakesPods(object: Fields): boolean {
  const id = groupKindOf(object);
  return (
    POD_MAKERS.has(id) ||
    SCALERS.has(id) ||
    DEPLOYERS.test(id) ||
    (!MAKE_NONE.test(groupOf(object.apiVersion)) && hasSign(object.spec))
  );
}
