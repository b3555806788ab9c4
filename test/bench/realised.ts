// What a workload really costs once kube-scheduler has bound every pod, how long that takes, and what it takes to shrink.
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { parseAllDocuments } from "yaml";
import { DEFAULT_SCOPES } from "../../sandbox/azure/layout.ts";
import { pricesIn, skusIn } from "../../sandbox/catalog/catalog.ts";
import { manifest } from "../../sandbox/simulate/builders.ts";
import { ensureBuilt } from "../../scripts/bundles.ts";
import { ROOT } from "../../scripts/paths.js";
import { isTrue } from "../../shared/api/core/conditions.ts";
import { ANNOTATION } from "../../shared/api/names.ts";
import { buildCatalog } from "../../shared/catalog/catalog.ts";
import { isMarkedUnschedulable, isWorkload } from "../../shared/model/workloads/pods.ts";
import { MINUTE, SECOND } from "../../shared/util/time.ts";
import { inSimulation, onControlPlane } from "./realised-worlds.ts";
import { result } from "./sandbox.ts";
import { workloadText } from "./workloads.ts";

const text = { type: "string" } as const;
const OPTIONS = {
  workload: text,
  shape: { ...text, default: "services-1k" },
  skus: text,
  prices: text,
  seed: { ...text, default: "1" },
  "boot-seconds": { ...text, default: "45" },
  "arrival-seconds": { ...text, default: "0" },
  stages: { ...text, default: "pool-first,pods-first,shrink" },
  simulated: { type: "boolean" },
} as const;

const MOST_OVER_PLAN = { poolFirst: 1.04, podsFirst: 1.02, shrunk: 1.05 };
const SETTLE_MS = 4 * MINUTE;
const SHRUNK_TO = 0.4;

const readJson = (path) => JSON.parse(readFileSync(path, "utf8"));
const total = (amounts) => amounts.reduce((a, b) => a + b, 0);
const edited = (objects, specOf) => objects.map((each) => ({ ...each, spec: { ...each.spec, ...specOf(each.spec) } }));

export async function run(args) {
  const { values } = parseArgs({ args, options: OPTIONS });
  const seed = Number(values.seed);
  const source = values.workload ? readFileSync(values.workload, "utf8") : workloadText(values.shape, seed);
  const manifests = parseAllDocuments(source).flatMap((document) => document.toJS() ?? []);
  const skus = values.skus ? readJson(values.skus).value : skusIn(DEFAULT_SCOPES[0].location);
  const location = skus[0].locations[0].toLowerCase();
  const prices = values.prices ? readJson(values.prices).Items : pricesIn(location);
  const { sizes } = buildCatalog(location, skus, prices);
  const bootMs = Number(values["boot-seconds"]) * SECOND;
  const families = new Set(sizes.map(({ family }) => family));
  const options = { seed, bootMs, families, catalog: { location, skus, prices } };
  const catalogFlags = values.skus ? ["--skus", values.skus, "--prices", values.prices] : [];
  await ensureBuilt("cli");

  const inWorld = (work) =>
    (values.simulated ? inSimulation : onControlPlane)(options, async (world) => {
      const trial = new Trial(world, manifests, { sizes, catalogFlags, bootMs });
      await world.apply(trial.base);
      await work(trial);
    });
  const stages = values.stages.split(",");
  if (stages.includes("pool-first"))
    await inWorld((trial) => poolFirst(trial, bootMs, Number(values["arrival-seconds"])));
  if (!stages.includes("pods-first") && !stages.includes("shrink")) return;
  await inWorld(async (trial) => {
    await podsFirst(trial);
    if (stages.includes("shrink")) await shrink(trial);
  });
}

async function poolFirst(trial, bootMs, arrivalSeconds) {
  await trial.addPools();
  await trial.until(async () => (await trial.world.list("NodePool")).every((pool) => isTrue(pool, "Ready")));
  const startMs = trial.world.nowMs();
  const shares = Map.groupBy(trial.deployments, (_, index) => index % Math.max(1, arrivalSeconds * 4));
  for (const [index, share] of shares) {
    await trial.world.wait(
      Math.max(0, startMs + (index * arrivalSeconds * SECOND) / shares.size - trial.world.nowMs()),
    );
    await trial.world.apply(share);
  }
  await trial.until(async () => (await trial.replicas()).length === trial.wanted());
  const createdMs = (await trial.replicas()).map(({ metadata }) => Date.parse(metadata.creationTimestamp) + SECOND);
  result("Pool first, all pods made after", `${Math.round((Math.max(...createdMs) - startMs) / SECOND)} s`);
  // The slowest machine takes 1.3 boots, and no second round of them fits in what is left.
  await trial.reportBound("Pool first", startMs, 1.49 * bootMs + arrivalSeconds * SECOND);
  trial.reportPrice("Pool first", MOST_OVER_PLAN.poolFirst);
}

async function podsFirst(trial) {
  await trial.world.apply(trial.deployments);
  await trial.until(async () => (await trial.replicas()).filter(isMarkedUnschedulable).length === trial.wanted());
  const startMs = trial.world.nowMs();
  await trial.addPools();
  await trial.reportBound("Pods first", startMs);
  trial.reportPrice("Pods first", MOST_OVER_PLAN.podsFirst);
}

async function shrink(trial) {
  const { world } = trial;
  await trial.addPools({ consolidateAfter: "0s", budgets: [{ nodes: "100%" }] });
  await world.wait(SETTLE_MS);
  const evicted = await world.evictions();
  trial.reportPrice("Consolidated", MOST_OVER_PLAN.podsFirst);
  result("Consolidated, evictions", evicted, "none", evicted === 0);

  const mostEvictions = Math.round(0.16 * trial.wanted());
  trial.deployments = edited(trial.deployments, ({ replicas }) => ({ replicas: Math.ceil(replicas * SHRUNK_TO) }));
  await world.apply(trial.deployments);
  await world.wait(SETTLE_MS);
  const more = (await world.evictions()) - evicted;
  trial.reportPrice("Scaled to 40%", MOST_OVER_PLAN.shrunk);
  result("Scaled to 40%, evictions", more, `at most ${mostEvictions}`, more <= mostEvictions);
}

/** One workload in one world. */
class Trial {
  constructor(world, manifests, settings) {
    const ofKind = (kind) => manifests.filter((each) => each.kind === kind);
    const classes = edited(ofKind("AzureNodeClass"), () => ({
      imageID: world.imageID,
      imageFamily: "Ubuntu",
      bootstrap: { kind: "kubeadm" },
    }));
    const names = new Set(manifests.flatMap(({ metadata }) => metadata.namespace ?? []));
    const base = [...[...names].map((name) => manifest("Namespace", name)), ...classes, ...ofKind("DaemonSet")];
    Object.assign(this, settings, { world, base, pools: ofKind("NodePool") });
    this.deployments = ofKind("Deployment");
    this.unschedulable = this.plan().unschedulable.length;
  }

  wanted() {
    return total(this.deployments.map(({ spec }) => spec.replicas));
  }

  addPools(disruption: object = { consolidateAfter: "Never" }) {
    return this.world.apply(edited(this.pools, () => ({ disruption })));
  }

  async replicas() {
    return (await this.world.list("Pod")).filter(isWorkload);
  }

  /** Looks seldom, so that waiting takes little from what is being measured. */
  async until(isDone) {
    for (const limitMs = this.world.nowMs() + 30 * MINUTE; !(await isDone()); await this.world.wait(4 * SECOND))
      if (this.world.nowMs() > limitMs) throw new Error(`Timed out waiting until ${isDone}.`);
  }

  /** What `joinery plan` says of the workload as it now is. */
  plan() {
    const input = JSON.stringify({
      apiVersion: "v1",
      kind: "List",
      items: [this.base, this.pools, this.deployments].flat(),
    });
    const command = [join(ROOT, "dist/cli/main.js"), "plan", "-o", "json", "-f", "-", ...this.catalogFlags];
    return JSON.parse(execFileSync(process.execPath, command, { input, encoding: "utf8", maxBuffer: Infinity }));
  }

  async reportBound(stage, startMs, mostMs = undefined) {
    const placeable = this.wanted() - this.unschedulable;
    // They cannot all be bound sooner, and listing them takes from what is being measured.
    await this.world.wait(this.bootMs);
    const bound = async () => (await this.replicas()).filter(({ spec }) => spec.nodeName);
    await this.until(async () => (await bound()).length >= placeable);
    // Kubernetes drops the fraction of a second, so it is rounded up.
    const boundAtMs = ({ status }) =>
      Date.parse(status.conditions.find(({ type }) => type === "PodScheduled").lastTransitionTime) + SECOND;
    const tookMs = Math.max(...(await bound()).map(boundAtMs)) - startMs;
    const target = mostMs && `at most ${Math.round(mostMs / SECOND)} s`;
    result(`${stage}, all pods bound after`, `${Math.round(tookMs / SECOND)} s`, target, !(tookMs > mostMs));

    await this.world.wait(5 * SECOND);
    const left = (await this.world.list("Pod")).filter((pod) => !pod.spec.nodeName && !isWorkload(pod)).length;
    result(`${stage}, DaemonSet pods with no room`, left, "none", left === 0);
    const plans = Map.groupBy(
      await this.world.list("NodeClaim"),
      ({ metadata }) => metadata.annotations[ANNOTATION.plan],
    );
    const afterS = ([{ metadata }]) => Math.round((Date.parse(metadata.creationTimestamp) + SECOND - startMs) / SECOND);
    const said = [...plans.values()].map((claims) => `${claims.length} after ${afterS(claims)} s`);
    result(`${stage}, nodes planned`, said.join(", "));
  }

  reportPrice(stage, mostOverPlan) {
    const machines = this.world.azure.machines();
    const price = total(
      machines.map(({ size }) => this.sizes.find(({ name }) => name === size.name).prices["on-demand"]),
    );
    const ratio = price / this.plan().pricePerHour;
    const figure = `$${price.toFixed(2)} an hour on ${machines.length} nodes, ${ratio.toFixed(3)} of a fresh plan`;
    result(`${stage}, price`, figure, `at most ${mostOverPlan}`, ratio <= mostOverPlan);
  }
}
