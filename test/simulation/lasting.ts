// Long stories, in which something is wrong for good. In the end the work goes, and so must every machine.
import {
  aksClass,
  azureClass,
  classIn,
  deployment,
  disruptionBudget,
  onDemandPool,
  onePerNode,
  type PoolOptions,
} from "../../sandbox/simulate/builders.ts";
import { MINUTE } from "../../sandbox/simulate/clock.ts";
import { READY_SECONDS } from "../../sandbox/simulate/kube/kubelets.ts";
import type { Random } from "../../sandbox/simulate/random.ts";
import { ANNOTATION, LABEL } from "../../shared/api/names.ts";
import { AGENT_TAINT, isConfinedTo, PLACES, runAgent, SYMPTOMS, type Where } from "./breakages.ts";
import { checkCalm } from "./checks/calm.ts";
import { checkAvailability } from "./checks/harm.ts";
import { TRAPS } from "./faults.ts";
import { AWAY, GPU_SIZE, HOME, SIZES, type Stage } from "./stage.ts";
import { drawWorkloads, endAwkwardWork, isHopeless, keepDataOnNode, runKaito, tolerations } from "./workloads.ts";

type Story = (stage: Stage, random: Random) => Promise<void>;

function addPools(stage: Stage, random: Random, where: Where, more: PoolOptions = {}): void {
  const usesAks = random.chance(0.25);
  const options: PoolOptions = {
    capacityTypes: where.spot || random.chance(0.25) ? ["spot", "on-demand"] : ["on-demand"],
    sizes: SIZES,
    annotations: random.chance(0.7) ? { [ANNOTATION.registrationTtl]: "4m" } : {},
    disruption: random.pick([{}, {}, { consolidateAfter: "30s", budgets: [{ nodes: "50%" }] }]),
    ...more,
  };
  const classKind = usesAks ? "AKSNodeClass" : "AzureNodeClass";
  stage.cluster.add(usesAks ? aksClass() : azureClass(), onDemandPool({ ...options, classKind }));
  if (where.size === GPU_SIZE)
    stage.cluster.add(onDemandPool({ ...options, name: "gpu", classKind, sizes: [GPU_SIZE], taints: [GPU_TAINT] }));
  if (where.subscriptionID)
    stage.cluster.add(classIn("away", AWAY), onDemandPool({ ...options, name: "away", nodeClass: "away", weight: 10 }));
}

const GPU_TAINT = { key: "sku", effect: "NoSchedule" } as const;

/** Users go about their business, and now and then one call goes wrong. */
async function live(stage: Stage, forMs: number): Promise<void> {
  const { world, cluster } = stage;
  const { random } = world;
  for (const untilMs = world.nowMs + forMs; world.nowMs < untilMs;) {
    const { metadata } = random.pick(cluster.deployments.all().filter((each) => each.metadata.name !== "stuck"))!;
    const replicas = random.between(0, 4);
    stage.stir(`user: scales ${metadata.name} to ${replicas}`);
    cluster.scale(metadata.name, replicas);
    if (random.chance(0.15) && keepDataOnNode(stage)) stage.count("user: keeps data on a node's own disk");
    if (random.chance(0.3)) random.pick(TRAPS)!(stage);
    await world.runFor(Math.min(untilMs - world.nowMs, random.pick([5, 20, 60, 120])! * MINUTE));
  }
}

async function breakage(name: string, stage: Stage, random: Random): Promise<void> {
  const { world, cluster } = stage;
  const symptom = SYMPTOMS[name];
  const place = symptom.places.find((each) => stage.has(each)) ?? random.pick(symptom.places)!;
  const where: Where = PLACES[place](random);
  addPools(
    stage,
    random,
    where,
    name.includes("start-up") || random.chance(0.2) ? { startupTaints: [AGENT_TAINT] } : {},
  );
  runAgent(stage);
  cluster.add(...drawWorkloads(stage, random));
  if (random.chance(0.5)) await world.runFor(3 * MINUTE);

  stage.stir(`fault: ${name} ${place}, for good ${JSON.stringify(where)}`);
  symptom.begin(stage, where);
  const showsAfterMs = symptom.showsAfterMs(stage);
  stage.breakage = { showsAfterMs, blocks: (pod) => isHopeless(pod) || isConfinedTo(where, pod) };
  if (where.size === GPU_SIZE)
    cluster.add(deployment("train", 2, { gpus: 1, tolerations: [...tolerations, { key: "sku", operator: "Exists" }] }));
  if (where.zone) {
    const nodeSelector = { [LABEL.zone]: `${HOME.location}-${random.between(1, 3)}` };
    cluster.add(deployment("pinned", random.between(0, 1), { tolerations, nodeSelector }));
  }
  const stopKaito = random.chance(0.15) ? runKaito(stage) : undefined;
  await live(stage, 3 * showsAfterMs + random.pick([30, 30, 90])! * MINUTE);
  stopKaito?.();
}

/** One pod may never be evicted, and its node is asked to go. */
const stuckDrain: Story = async (stage, random) => {
  const { world, cluster } = stage;
  const expires = random.chance(0.5);
  addPools(stage, random, {}, { expireAfter: expires ? "20m" : "Never" });
  const tolerates = random.chance(0.3) ? [{ operator: "Exists" as const }] : tolerations;
  cluster.add(deployment("stuck", 1, { tolerations: tolerates }), disruptionBudget("stuck", { maxUnavailable: 0 }));
  await world.runFor(2 * MINUTE);
  stage.stir("user: asks for the stuck pod's node to go");
  if (random.chance(0.5)) cluster.delete(...cluster.claims());
  else cluster.patch(cluster.list("NodePool")[0], { spec: { template: { metadata: { labels: { edition: "2" } } } } });
  cluster.add(...drawWorkloads(stage, random));
  stage.breakage = { showsAfterMs: 0, blocks: isHopeless };
  await live(stage, 30 * MINUTE);
  stage.stir("user: ends all work but the stuck pod");
  for (const { metadata } of cluster.deployments.all()) if (metadata.name !== "stuck") cluster.scale(metadata.name, 0);
  await world.runFor(20 * MINUTE);
};

/** Nodes that were bought together have a short life, or none. */
const shortLives: Story = async (stage, random) => {
  const expireAfter = random.pick(["0s", "20s", "3m", "5m", "10m"])!;
  stage.stir(`user: sets expireAfter to ${expireAfter}`);
  addPools(stage, random, {}, { expireAfter, disruption: {} });
  const annotations = { [READY_SECONDS]: String(random.pick([0, 10, 20])) };
  stage.cluster.add(deployment("web", 3, { tolerations, annotations, ...onePerNode("web") }));
  stage.breakage = { showsAfterMs: 0, blocks: isHopeless };
  const stopChecking = checkAvailability(stage, "web", 3);
  await stage.world.runFor(random.between(12, 20) * MINUTE);
  stopChecking();
};

export const LASTING: Record<string, Story> = {
  ...Object.fromEntries(Object.keys(SYMPTOMS).map((name) => [name, breakage.bind(undefined, name)])),
  "a pod's budget never allows": stuckDrain,
  "expireAfter is minutes or less": shortLives,
};

export async function playLasting(name: string, stage: Stage, random: Random): Promise<void> {
  const { world, cluster } = stage;
  stage.count(`lasting: ${name}`);
  await LASTING[name](stage, random);
  stage.stir("user: ends all work");
  for (const undo of stage.atCalm.splice(0)) undo();
  for (const { metadata } of cluster.deployments.all()) cluster.scale(metadata.name, 0);
  cluster.jobs.cancelAll();
  // A local volume must outlive its pod.
  await world.runFor(3 * MINUTE);
  endAwkwardWork(stage);
  // Nothing can be put right in a subscription that refuses every call.
  if (world.azure.machines().some(stage.isOutOfReach)) return world.runFor(20 * MINUTE);
  await checkCalm(stage, 2 * MINUTE);
}
