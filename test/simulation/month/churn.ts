// What a cluster's users do, hour by hour. No name is ever used twice.
import {
  aksClass,
  azureClass,
  buffer,
  daemonSet,
  deployment,
  job,
  manifest,
  onDemandPool,
  provisioningRequest,
  rollingDeployment,
  type PoolOptions,
} from "../../../sandbox/simulate/builders.ts";
import { HOUR, MINUTE } from "../../../sandbox/simulate/clock.ts";
import type { Manifest } from "../../../sandbox/simulate/cluster.ts";
import { hasFinished } from "../../../sandbox/simulate/kube/server.ts";
import { ANNOTATION } from "../../../shared/api/names.ts";
import { HOME, type Stage } from "../stage.ts";
import { tolerations } from "../workloads.ts";

export const DAY = 24 * HOUR;

/** In the gallery, at its latest version. */
export const imageNamed = (name: string) => HOME.imageID.replace(/images\/.*/, `images/${name}`);

const freshName = ({ world }: Stage, prefix: string) => `${prefix}-${world.random.text(6)}`;
const isAks = ({ cluster }: Stage) => cluster.aksID !== undefined;

function poolWithClass(stage: Stage, name: string, options: PoolOptions): Manifest[] {
  const classKind = isAks(stage) ? "AKSNodeClass" : "AzureNodeClass";
  return [
    isAks(stage) ? aksClass(name) : azureClass(name, { imageID: imageNamed(name) }),
    onDemandPool({ name, nodeClass: name, classKind, disruption: { consolidateAfter: "1m" }, ...options }),
  ];
}

/** Applies the manifests, and deletes them after a time. */
function keepFor({ cluster, world }: Stage, forMs: number, manifests: Manifest[]): void {
  cluster.add(...manifests);
  world.clock.after(forMs, () => {
    for (const { kind, metadata } of manifests) {
      if (kind === "Deployment") cluster.scale(metadata.name, 0);
      const stored = cluster.api.get(kind, metadata.name, metadata.namespace);
      if (stored) cluster.delete(stored);
    }
  });
}

export function moveIn(stage: Stage): void {
  const annotations = isAks(stage) ? {} : { [ANNOTATION.headroomWaits]: "5%", [ANNOTATION.headroomBudget]: "50%" };
  stage.cluster.add(
    ...poolWithClass(stage, "general", { capacityTypes: ["spot", "on-demand"], annotations }),
    deployment("web", 2, { tolerations }),
    daemonSet("logs", { tolerations: [{ operator: "Exists" }] }),
  );
}

export function moveOut({ cluster }: Stage): void {
  for (const { metadata } of cluster.deployments.all()) cluster.scale(metadata.name, 0);
  cluster.jobs.cancelAll();
  for (const kind of ["ProvisioningRequest", "CapacityBuffer", "NodePool", "AzureNodeClass", "AKSNodeClass"] as const)
    cluster.delete(...cluster.list(kind));
}

/** A namespace with a pool, a class and an image of its own. */
function hostTeam(stage: Stage): void {
  const name = freshName(stage, "team");
  const taints = [{ key: "team", value: name, effect: "NoSchedule" as const }];
  const own = { namespace: name, tolerations: taints, nodeSelector: { team: name } };
  keepFor(stage, stage.world.random.between(HOUR, 3 * HOUR), [
    manifest("Namespace", name),
    ...poolWithClass(stage, name, { labels: { team: name }, taints }),
    deployment(name, 2, own),
  ]);
}

/** A lone replica, which must surge to be moved. */
const rollOut = (stage: Stage) =>
  keepFor(stage, 12 * HOUR + MINUTE, [rollingDeployment(freshName(stage, "api"), 1, { tolerations, cpu: "400m" })]);

const runJob = (stage: Stage) =>
  stage.cluster.add(job(freshName(stage, "job"), 600, { tolerations, cpu: "1500m", completions: 2, parallelism: 2 }));

const askForNodes = (stage: Stage) =>
  keepFor(stage, 20 * MINUTE, provisioningRequest(freshName(stage, "train"), 2, { cpu: "1500m" }));

const keepSpareRoom = (stage: Stage) => keepFor(stage, HOUR, buffer(freshName(stage, "spare"), 2, { tolerations }));

/** Every so many hours, and the first time. */
const HABITS: [everyHours: number, firstHour: number, (stage: Stage) => void][] = [
  [24, 0, hostTeam],
  [12, 0, rollOut],
  [12, 1, runJob],
  [48, 1, askForNodes],
  [48, 2, keepSpareRoom],
];

/** `hour` counts from when the cluster came. */
export function liveAnHour(stage: Stage, hour: number): void {
  const { cluster, world } = stage;
  cluster.delete(...cluster.list("Pod").filter(hasFinished));
  const sinceNoon = ((world.nowMs % DAY) / DAY - 0.5) * 2 * Math.PI;
  cluster.scale("web", Math.round(3 + 2 * Math.cos(sinceNoon)));
  for (const [every, first, act] of HABITS) if (hour % every === first) act(stage);
}
