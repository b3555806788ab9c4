// What runs in a seed's cluster.
import {
  azureClass,
  boundVolume,
  claiming,
  claimTemplate,
  daemonSet,
  deployment,
  disruptionBudget,
  GPU_CLASS,
  gpuRequest,
  job,
  localVolume,
  manifest,
  onDemandPool,
  oneOf,
  onePerNode,
  pendingPod,
  resourceClaim,
  rollingDeployment,
} from "../../sandbox/simulate/builders.ts";
import { MINUTE } from "../../sandbox/simulate/clock.ts";
import type { Manifest } from "../../sandbox/simulate/cluster.ts";
import { isReady } from "../../sandbox/simulate/kube/conditions.ts";
import { READY_SECONDS, STOP_SECONDS } from "../../sandbox/simulate/kube/kubelets.ts";
import type { Random } from "../../sandbox/simulate/random.ts";
import type { Pod } from "../../shared/api/core/kubernetes.ts";
import { ANNOTATION, GROUP, LABEL } from "../../shared/api/names.ts";
import { isGoing, SAFE_TO_EVICT } from "./checks/witness.ts";
import { GPU_SIZE, type Stage } from "./stage.ts";

export const tolerations = [{ key: "kubernetes.azure.com/scalesetpriority", operator: "Exists" as const }];

function web(random: Random): Manifest[] {
  const annotations = {
    [STOP_SECONDS]: String(random.pick([2, 2, 20])),
    [READY_SECONDS]: String(random.pick([0, 0, 20])),
  };
  return [
    deployment("web", random.between(1, 3), { tolerations, annotations, ...onePerNode("web") }),
    ...(random.chance(0.5) ? [disruptionBudget("web", { maxUnavailable: 1 })] : []),
  ];
}

function zonal(random: Random): Manifest[] {
  const spread = { topologyKey: LABEL.zone, maxSkew: 1, whenUnsatisfiable: "DoNotSchedule" } as const;
  const topologySpreadConstraints = [{ ...spread, labelSelector: { matchLabels: { app: "zonal" } } }];
  return [deployment("zonal", random.between(1, 3), { tolerations, topologySpreadConstraints, cpu: "700m" })];
}

function withDisks(name: string, count: number, cpu: string): Manifest[] {
  const disks = Array.from({ length: count }, (_, index) => boundVolume(`${name}-${index}`));
  const volumes = disks.flatMap((disk) => disk.volumes);
  return [...disks.flatMap((disk) => disk.objects), deployment(name, 1, { tolerations, volumes, cpu })];
}

function tolerant(random: Random): Manifest[] {
  // The selector keeps it off the system Node, which has no labels.
  const options = { tolerations: [{ operator: "Exists" as const }], nodeSelector: { [LABEL.os]: "linux" } };
  return [
    deployment("tolerant", random.between(1, 2), { ...options, cpu: "300m" }),
    ...(random.chance(0.7) ? [disruptionBudget("tolerant", { maxUnavailable: random.between(0, 1) })] : []),
  ];
}

function lone(random: Random): Manifest[] {
  const annotations = { [READY_SECONDS]: String(random.pick([0, 20, 90])) };
  return [
    rollingDeployment("lone", 1, { tolerations, annotations, cpu: "400m" }),
    ...(random.chance(0.5) ? [disruptionBudget("lone", { minAvailable: random.pick([1, "50%"]) })] : []),
  ];
}

const protection = (random: Random) =>
  random.pick([{ [ANNOTATION.doNotDisrupt]: "true" }, { [SAFE_TO_EVICT]: "false" }]);

function cheap(random: Random): Manifest[] {
  const annotations = { "controller.kubernetes.io/pod-deletion-cost": "-2147483647" };
  return [deployment("cheap", 1, { tolerations, ...random.pick([{ priority: -1e9 }, { annotations }]) })];
}

function report(random: Random): Manifest[] {
  const options = random.chance(0.5) ? { backoffLimit: 0, annotations: protection(random) } : { completions: 2 };
  return [job("report", random.between(30, 300), { tolerations, cpu: "600m", ...options })];
}

/** Each with the share of seeds that have it. */
const WORKLOADS: Record<string, [share: number, (random: Random) => Manifest[]]> = {
  web: [1, web],
  api: [0.5, (random) => [deployment("api", random.between(0, 3), { tolerations, cpu: "1500m" })]],
  "a protected pod": [
    0.25,
    (random) => [deployment("batch", 1, { tolerations, annotations: protection(random), cpu: "250m" })],
  ],
  "a spread over zones": [0.2, zonal],
  "a disk": [0.2, () => withDisks("db", 1, "500m")],
  // The smallest size takes four disks.
  "many disks": [
    0.08,
    (random) => [...withDisks("store", random.pick([3, 5])!, "100m"), ...withDisks("index", 3, "100m")],
  ],
  "a DaemonSet": [0.2, () => [daemonSet("logs", { tolerations })]],
  "pods that tolerate every taint": [0.1, tolerant],
  "a pod of low priority": [0.08, cheap],
  "a Job": [0.1, report],
  "a bare pod": [0.08, () => [pendingPod("bare", { tolerations, cpu: "200m" })]],
  "a huge pod": [
    0.04,
    (random) => [pendingPod("huge", random.pick([{ cpu: "1e1002" }, { cpu: "9e15" }, { memory: "8Ei" }]))],
  ],
  "a lone replica": [0.4, lone],
};

export const drawWorkloads = (stage: Stage, random: Random): Manifest[] =>
  Object.entries(WORKLOADS).flatMap(([name, [share, draw]]) =>
    stage.has(name, random.chance(share)) ? draw(random) : [],
  );

/** A pool of GPU nodes, and pods that claim their devices. */
export function withClaims(random: Random) {
  const disruption = { consolidateAfter: "30s", budgets: [{ nodes: "1" }] };
  const source = (random.chance(0.3) ? resourceClaim : claimTemplate)("gpu", gpuRequest(2), gpuRequest(1));
  const taints = [{ key: "gpu", effect: "NoSchedule" as const }];
  const annotations = { [ANNOTATION.registrationTtl]: "2m" };
  const pool = onDemandPool({ name: "gpu", nodeClass: "gpu", sizes: [GPU_SIZE], taints, disruption, annotations });
  const options = { tolerations: [...tolerations, ...taints], ...claiming(source) };
  return {
    stored: [azureClass("gpu", { imageFamily: "Ubuntu" }), pool, GPU_CLASS, source],
    workload: deployment("model", random.between(1, 2), options),
  };
}

/** No machine that could be bought would help these. */
export const isHopeless = ({ metadata }: Pod) => ["huge", "cache"].includes(metadata.labels?.app ?? "");

/** A pod keeps its data on the disk of a node that is at work. */
export function keepDataOnNode({ cluster, world }: Stage): boolean {
  const isOpen = (node) => node.metadata.labels?.[LABEL.initialized] && isReady(node) && !node.spec.taints?.length;
  const node = world.random.pick(cluster.nodes().filter(isOpen));
  if (!node || cluster.api.get("PersistentVolume", "cache")) return false;
  const { objects, volumes } = localVolume("cache", node.metadata.name);
  cluster.add(...objects, deployment("cache", 1, { tolerations, volumes, cpu: "10m", memory: "16Mi" }));
  return true;
}

/** Users take away the pods that would rightly wait, or hold up a drain, for ever. */
export function endAwkwardWork({ cluster }: Stage): void {
  for (const { metadata } of cluster.deployments.all())
    if (["batch", "cache"].includes(metadata.name)) cluster.scale(metadata.name, 0);
  for (const pod of cluster.list("Pod")) if (["huge", "bare"].includes(pod.metadata.name)) cluster.delete(pod);
  cluster.delete(...cluster.list("PersistentVolume").filter(({ spec }) => spec.local));
  cluster.delete(...cluster.list("PodDisruptionBudget").filter(({ spec }) => spec.maxUnavailable === 0));
}

/** As KAITO does, it asks for a GPU node, and asks again whenever its claim has gone. It gives the way to stop it. */
export function runKaito(stage: Stage): () => void {
  const { cluster, world } = stage;
  stage.count("user: runs KAITO");
  const labels = { [LABEL.nodePool]: "kaito", [LABEL.kaitoWorkspace]: "chat" };
  const spec = {
    nodeClassRef: { group: GROUP.azure, kind: "AKSNodeClass", name: "default" },
    taints: [{ key: "sku", value: "gpu", effect: "NoSchedule" }],
    requirements: [oneOf(LABEL.nodePool, "kaito"), oneOf(LABEL.instanceType, GPU_SIZE)],
    resources: { requests: { storage: "200Gi" } },
  };
  const claims = () => cluster.claims().filter(({ metadata }) => metadata.labels?.[LABEL.kaitoWorkspace]);
  let isWanted = true;
  const ask = () => {
    if (!isWanted) return;
    if (claims().every(isGoing)) cluster.add(manifest("NodeClaim", `ws${world.random.text(9)}`, { spec }, { labels }));
    world.clock.after(MINUTE / 2, ask);
  };
  ask();
  return () => {
    isWanted = false;
    cluster.delete(...claims());
  };
}
