import { catalogRows } from "../../../cli/catalog/choose.ts";
import { parseManifests } from "../../../cli/manifests/manifests.ts";
import { planManifests } from "../../../cli/plan/result.ts";
import { aksClass, deployment, onDemandPool, pendingPod } from "../../../sandbox/simulate/builders.ts";
import { TAINT } from "../../../shared/api/names.ts";

const rows = await catalogRows({});
const planned = (...objects) =>
  planManifests(parseManifests([{ name: "app.json", text: JSON.stringify(objects) }]), rows);
const podsOf = (result) => result.nodeClaims.flatMap(({ pods }) => pods);
const object = (id, spec, rest = {}) => {
  const [, kind, group] = /^(\w+)\.?(.*)$/.exec(id);
  return { apiVersion: group ? `${group}/v1` : "v1", kind, metadata: { name: "app" }, spec, ...rest };
};

const { template } = deployment("app", 1).spec;
const replicas = (count) => ({ replicas: count, template });
const cluster = {
  headGroupSpec: { template },
  workerGroupSpecs: [{ groupName: "gpu", minReplicas: 3, numOfHosts: 2, ...replicas(1) }],
};
const floor = (kind, least = {}) => ({ ...least, scaleTargetRef: { kind, name: "app" } });
const hpa = (kind) => object("HorizontalPodAutoscaler.autoscaling", floor(kind, { minReplicas: 7, maxReplicas: 9 }));

test.each([
  ["ReplicationController", replicas(3), 3],
  ["CronJob.batch", { jobTemplate: { spec: { parallelism: 5, completions: 4, template } } }, 4],
  ["CronJob.batch", { suspend: true, jobTemplate: { spec: { template } } }, 0],
  ["Rollout.argoproj.io", { template }, 1],
  ["ScaledJob.keda.sh", { minReplicaCount: 3, jobTargetRef: { parallelism: 2, template } }, 6],
  [
    "JobSet.jobset.x-k8s.io",
    {
      replicatedJobs: [
        { name: "a", replicas: 2, template: { spec: { parallelism: 3, template } } },
        { name: "b", template: { spec: { template } } },
      ],
    },
    7,
  ],
  ["Job.batch.volcano.sh", { tasks: [replicas(2), replicas(3)] }, 5],
  [
    "LeaderWorkerSet.leaderworkerset.x-k8s.io",
    { replicas: 2, leaderWorkerTemplate: { size: 4, workerTemplate: template } },
    8,
  ],
  ["RayCluster.ray.io", cluster, 7],
  ["RayJob.ray.io", { rayClusterSpec: cluster }, 7],
  ["RayService.ray.io", { rayClusterConfig: cluster }, 7],
  ["PyTorchJob.kubeflow.org", { pytorchReplicaSpecs: { Master: { template }, Worker: replicas(4) } }, 5],
  ["Prometheus.monitoring.coreos.com", { replicas: 2, shards: 3, resources: { requests: { memory: "4Gi" } } }, 6],
  [
    "Service.serving.knative.dev",
    { template: { ...template, metadata: { annotations: { "autoscaling.knative.dev/min-scale": "3" } } } },
    3,
  ],
])("%s gives the pods that it runs at once (%#)", (id, spec, count) => {
  const result = planned(object(id, spec));
  expect(new Set(podsOf(result)).size).toBe(count);
  expect(result.skipped).toEqual({});
  expect(result.notes.join()).not.toMatch("too low");
});

test("a KAITO Workspace takes whole nodes of its size", () => {
  const instanceType = "Standard_NC24ads_A100_v4";
  const { nodeClaims } = planned(object("Workspace.kaito.sh", undefined, { resource: { instanceType, count: 2 } }));
  expect(nodeClaims).toMatchObject([{ instanceType }, { instanceType }]);
});

test.each([
  ["raises", [deployment("app", 1), hpa("Deployment")], 7],
  ["caps", [hpa("Deployment"), deployment("app", 20)], 9],
  ["leaves at zero", [deployment("app", 0), hpa("Deployment")], 0],
  [
    "of KEDA's raises",
    [deployment("app", 0), object("ScaledObject.keda.sh", floor(undefined, { minReplicaCount: 4 }))],
    4,
  ],
  [
    "reaches through a Rollout to",
    [hpa("Rollout"), object("Rollout.argoproj.io", { workloadRef: { name: "app" } }), deployment("app", 2)],
    7,
  ],
])("an autoscaler %s a Deployment", (_, objects, count) => expect(podsOf(planned(...objects))).toHaveLength(count));

test("in a dump, a maker's pods are not counted twice", () => {
  const metadata = { name: "app", uid: "1" };
  const pod = pendingPod("app-1");
  const result = planned(object("Rollout.argoproj.io", replicas(1), { metadata }), { ...pod, metadata });
  expect(podsOf(result)).toEqual(["default/app"]);
});

test.each([
  ["Kafka.kafka.strimzi.io", { kafka: { replicas: 3 } }, true],
  ["HelmRelease.helm.toolkit.fluxcd.io", { chart: {} }, true],
  ["Application.argoproj.io", {}, true],
  ["Rollout.argoproj.io", { workloadRef: { name: "missing" } }, true],
  ["HorizontalPodAutoscaler.autoscaling", floor("Deployment"), true],
  ["ClusterPolicy.kyverno.io", { rules: [{ containers: [] }] }, false],
  ["Certificate.cert-manager.io", { dnsNames: [] }, false],
  ["Service", { ports: [] }, false],
])("%s is skipped, with a warning only if it probably makes pods", (id, spec, warns) => {
  const { notes, skipped } = planned(object(id, spec));
  expect(Object.values(skipped)).toEqual([1]);
  expect(/too low.*default\/app/.test(notes.join())).toBe(warns);
});

test("a maker's mistake names its object", () => {
  expect(() => planned(object("Rollout.argoproj.io", replicas(-1)))).toThrow(
    /Rollout app.*replicas: cannot be negative/,
  );
  expect(() =>
    planned(deployment("app", 1), object("ScaledObject.keda.sh", floor(undefined, { minReplicaCount: "4" }))),
  ).toThrow("spec.minReplicaCount: must be a whole number");
});

test("a price that would mislead says why", () => {
  const pools = [aksClass(), onDemandPool({ classKind: "AKSNodeClass", capacityTypes: ["spot", "on-demand"] })];
  const notesFor = (options) => planned(...pools, deployment("app", 2, options)).notes.join("\n");
  expect(notesFor({})).toMatch(
    `not used for 2 pods, such as default/app-0, for want of a toleration of ${TAINT.aksSpot.key}=spot`,
  );
  expect(notesFor({ tolerations: [{ operator: "Exists" }] })).not.toMatch(/toleration|too low/);
  expect(notesFor({ cpu: "0", memory: "0" })).toMatch("too low: no CPU or memory is requested by 2 pods");
});
