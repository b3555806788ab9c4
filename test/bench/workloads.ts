// Seeded workloads of many shapes. Each is a list of manifests: pools, their class, DaemonSets and Deployments.
import { Random } from "../../sandbox/simulate/random.ts";
import { LABEL } from "../../shared/api/names.ts";
import { SIZE_LABEL } from "../../shared/catalog/sizes.ts";

const REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution";
const GPU = "nvidia.com/gpu";

const pick = (random, list) => list[random.between(0, list.length - 1)];
export const oneOf = (key, ...values) => ({ key, operator: "In", values });

export const NODE_CLASS = {
  apiVersion: "karpenter.azure.com/v1alpha1",
  kind: "AzureNodeClass",
  metadata: { name: "default" },
  spec: {
    kubelet: {
      maxPods: 110,
      kubeReserved: { cpu: "180m", memory: "1200Mi" },
      evictionHard: { "memory.available": "100Mi" },
    },
  },
};

export function pool(
  name,
  { families = ["D", "E", "F"], arches = ["amd64"], weight = undefined, taints = undefined } = {},
) {
  const requirements = [
    oneOf(LABEL.arch, ...arches),
    oneOf(LABEL.capacityType, "on-demand"),
    oneOf(SIZE_LABEL.family, ...families),
  ];
  const nodeClassRef = { group: "karpenter.azure.com", kind: NODE_CLASS.kind, name: "default" };
  const spec = { weight, template: { spec: { nodeClassRef, requirements, taints } } };
  return { apiVersion: "karpenter.sh/v1", kind: "NodePool", metadata: { name }, spec };
}

export function workload(kind, name, replicas, { cpu, mib, gpus = undefined, labels = {}, ...rules }) {
  const requests = { cpu: `${cpu}m`, memory: `${Math.round(mib)}Mi`, [GPU]: gpus };
  const template = {
    metadata: { labels: { app: name, ...labels } },
    spec: { containers: [{ name: "main", image: "app", resources: { requests } }], ...rules },
  };
  const spec = { replicas, selector: { matchLabels: { app: name } }, template };
  return { apiVersion: "apps/v1", kind, metadata: { name, namespace: "default" }, spec };
}

export const DAEMON_SETS = [
  ["proxy", 100, 100],
  ["network", 60, 200],
  ["logs", 100, 300],
].map(([name, cpu, mib]) =>
  workload("DaemonSet", name, undefined, { cpu, mib, tolerations: [{ operator: "Exists" }] }),
);

/** Deployments of uneven sizes, with `pods` replicas in all. */
export function deployments(random, count, pods, describe) {
  const weights = Array.from({ length: count }, () => Math.exp(2.5 * random.fraction()));
  const share = (pods - count) / weights.reduce((a, b) => a + b);
  const replicas = weights.map((weight) => 1 + Math.floor(weight * share));
  for (let left = pods - replicas.reduce((a, b) => a + b); left > 0; left--) replicas[left % count]++;
  return replicas.map((each, index) => workload("Deployment", `app${index}`, each, describe(`app${index}`, index)));
}

const sized = (cpus, gibPerCpu) => (random) => {
  const cpu = pick(random, cpus);
  return { cpu, mib: Math.ceil((cpu * pick(random, gibPerCpu)) / 64) * 64 };
};
export const service = sized(
  [50, 100, 100, 200, 250, 250, 400, 500, 500, 750, 1000, 1500, 2000, 4000],
  [1, 2, 2, 4, 4, 8],
);
const job = sized([1000, 2000, 3000, 4000, 7000, 8000, 15000], [1, 2, 4, 4, 8]);
const cache = sized([100, 250, 500, 1000, 2000], [4, 8, 8, 16, 32]);
const tiny = sized([10, 20, 25, 50, 100, 100, 250], [1, 2, 4, 8]);

const about = (topologyKey, matchLabels) => ({ topologyKey, labelSelector: { matchLabels } });
export const apart = (labels) => ({ affinity: { podAntiAffinity: { [REQUIRED]: [about(LABEL.hostname, labels)] } } });
export const near = (key, labels) => ({ affinity: { podAffinity: { [REQUIRED]: [about(key, labels)] } } });
export const spread = (key, labels, maxSkew = 1) => ({
  topologySpreadConstraints: [{ ...about(key, labels), maxSkew, whenUnsatisfiable: "DoNotSchedule" }],
});

const shape =
  (count, pods, size, rules = () => ({}), pools = [pool("general")]) =>
  (random) => [
    ...pools,
    ...deployments(random, count, pods, (app, index) => ({ ...size(random), ...rules(app, index, random) })),
  ];

export function mixedRules(app, index) {
  const team = { team: `team${index % 7}` };
  if (index < 6) return {};
  return [
    {},
    spread(LABEL.zone, { app }),
    { labels: team, ...spread(LABEL.hostname, team, 2) },
    near(LABEL.zone, { app: `app${index % 6}` }),
    apart({ app }),
  ][index % 5];
}

function gpuRules(_app, index, random) {
  if (index % 4 > 0) return {};
  const [cpu, mib, gpus] = pick(random, [
    [2000, 8192, 1],
    [3000, 20480, 1],
    [6000, 40960, 1],
    [16000, 131072, 2],
  ]);
  return { cpu, mib, gpus, tolerations: [{ key: GPU, operator: "Exists" }] };
}

export const distinct = (random, cpu = Math.round(50 * 60 ** random.fraction())) => ({
  cpu,
  mib: cpu * 8 ** random.fraction(),
});
const gpuPools = [
  pool("general", { weight: 10 }),
  pool("gpu", { families: ["N"], taints: [{ key: GPU, effect: "NoSchedule" }] }),
];
const someNeedAmd64 = (_app, index) => (index % 3 === 0 ? { nodeSelector: { [LABEL.arch]: "amd64" } } : {});

const SHAPES = {
  "small-40": shape(10, 40, service),
  "uniform-2k": shape(1, 2000, service),
  "services-300": shape(40, 300, service),
  "services-1k": shape(100, 1000, service),
  "services-10k": shape(400, 10_000, service),
  "jobs-3k": shape(25, 3000, job),
  "varied-jobs-2k": shape(200, 2000, (random) => distinct(random, 250 * random.between(4, 80))),
  "caches-2k": shape(80, 2000, cache),
  "tiny-pods-5k": shape(200, 5000, tiny),
  "apart-3k": shape(300, 3000, service, (app) => apart({ app })),
  "host-spread-3k": shape(60, 3000, service, (app) => spread(LABEL.hostname, { app }, 2)),
  "zone-spread-4k": shape(200, 4000, service, (app) => spread(LABEL.zone, { app })),
  "host-pairs-2k": shape(40, 2000, service, (app, index) =>
    index % 2 ? near(LABEL.hostname, { app: `app${index - 1}` }) : apart({ app }),
  ),
  "mixed-rules-4k": shape(150, 4000, service, mixedRules),
  "two-arches-3k": shape(120, 3000, service, someNeedAmd64, [pool("general", { arches: ["amd64", "arm64"] })]),
  "gpus-800": shape(60, 800, service, gpuRules, gpuPools),
  "all-different-10k": (random) => [
    pool("general"),
    ...Array.from({ length: 10_000 }, (_, index) => {
      const { cpu, mib } = distinct(random);
      const deployment = workload("Deployment", `app${index}`, 1, { cpu, mib });
      deployment.spec.template.spec.containers[0].resources.requests.memory = String(Math.round(mib) * 2 ** 20 + index);
      return deployment;
    }),
  ],
  "services-50k": shape(900, 50_000, service),
};

export const WORKLOAD_NAMES = Object.keys(SHAPES);

/** One JSON document in each block of a YAML file. */
export function workloadText(name, seed) {
  const manifests = [NODE_CLASS, ...DAEMON_SETS, ...SHAPES[name](new Random(seed * 1000 + name.length))];
  return manifests.map((manifest) => `---\n${JSON.stringify(manifest)}\n`).join("");
}
