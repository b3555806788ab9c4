import type { PodTemplate } from "../../shared/api/core/kubernetes.ts";
import type { Catalog } from "../../shared/catalog/types.ts";
import { buildCatalog } from "../../shared/catalog/catalog.ts";
import type { Commitment } from "../../shared/commitments/commitment.ts";
import { sumOf } from "../../shared/util/figures.ts";
import { scopeIn, DEFAULT_SCOPES } from "../azure/layout.ts";
import type { ControlOf } from "../azure/state.ts";
import { SECOND } from "../simulate/clock.ts";
import type { ClusterSettings, Manifest } from "../simulate/cluster.ts";
import { isReady } from "../simulate/kube/conditions.ts";
import { simulate, type World } from "../simulate/world.ts";
import { DAY_S, type DemandRow } from "../../shared/report/demand/rows.ts";
import { machinesOf, recordPods, recordRefusals, type MachineRecord, type PodRecord } from "./records.ts";
import { runDemand, type Follower } from "./workloads.ts";

/** A Monday's midnight, which matters only to disruption budgets with a schedule. */
const START_MS = Date.parse("2026-03-02T00:00:00Z");
const TIMING = { ms: 60 * SECOND, spread: 0.3, deleteMs: 30 * SECOND };
const AGENT_START_MS = 5 * SECOND;
const STEP_S = 60;

export interface Day {
  /** Pools, classes, DaemonSets and the like, as the cluster is to store them. */
  objects: Manifest[];
  demand: DemandRow[];
  /** For each workload of the demand. */
  templates: Map<string, PodTemplate>;
  followers?: Follower[];
  catalog: { location: string; skus: unknown[]; prices: unknown[] };
  /** The definitions of the classes' images. */
  images?: ControlOf<"image">[];
  seed: number;
  startMs?: number;
  lengthS?: number;
  settings?: ClusterSettings;
  commitments?: Commitment[];
}

export interface Played {
  /** Dollars, at VM list prices. */
  bill: number;
  machines: MachineRecord[];
  pods: PodRecord[];
  /** By workload: why Joinery last found one of its pods no node. */
  refusals: Map<string, string>;
  /** What an operator would have been warned of. */
  problems: string[];
}

/** Is called at the start and after every simulated minute. The world's logs then hold that minute alone. */
type Observer = (world: World, atS: number) => void;

export const scopeFor = (location: string) =>
  scopeIn(DEFAULT_SCOPES[0].subscriptionID, DEFAULT_SCOPES[0].resourceGroup, location);

/** Plays demand through the real triggers and pass, from an empty cluster. */
export async function playDay(day: Day, look?: Observer): Promise<Played> {
  const { location, skus, prices } = day.catalog;
  const { lengthS = DAY_S, startMs = START_MS } = day;
  const catalog = buildCatalog(location, skus, prices);
  const azure = { scopes: [scopeFor(location)], catalog: { skusIn: () => skus, pricesIn: () => prices } };
  const world = simulate({ seed: day.seed, startMs, azure, nodeClasses: [], settings: day.settings });
  world.azure.control({ kind: "bootTime", ...TIMING });
  // A day starts with the prices known, however long their list.
  world.azure.control({ kind: "prices", requestsPerMinute: 10_000 });
  for (const image of day.images ?? []) world.azure.control(image);
  liftQuota(world, catalog);
  if (day.commitments) world.applyCommitments(day.commitments);
  world.cluster.add(...day.objects);
  liftStartupTaints(world);
  const workloadOf = runDemand(world, day.demand, day.templates, day.followers);
  const [pods, refusals] = [recordPods(world, workloadOf), recordRefusals(world, workloadOf)];
  const problems = new Map<string, string>();

  look?.(world, 0);
  for (let atS = 0; atS < lengthS;) {
    const stepS = Math.min(STEP_S, lengthS - atS);
    await world.runFor(stepS * SECOND);
    atS += stepS;
    look?.(world, atS);
    for (const [subject, problem] of problemsIn(world)) if (!problems.has(subject)) problems.set(subject, problem);
    world.forgetHistory();
  }

  const machines = machinesOf(world, catalog);
  const costOf = ({ pricePerHour, createdS, deletedS = lengthS }: MachineRecord) =>
    (pricePerHour * (deletedS - createdS)) / 3600;
  const bill = sumOf(machines, costOf);
  return { bill, machines, pods, refusals, problems: [...problems.values()] };
}

function liftQuota({ azure }: World, { sizes }: Catalog): void {
  for (const bucket of new Set(["cores", "lowPriorityCores", ...sizes.map(({ family }) => family)]))
    azure.control({ kind: "quota", bucket, limit: 10_000_000 });
}

/** Stands for the agents that do this in a real cluster. */
function liftStartupTaints({ cluster, clock }: World): void {
  const keys = new Set(
    cluster
      .list("NodePool")
      .flatMap(({ spec }) => spec.template.spec.startupTaints ?? [])
      .map(({ key }) => key),
  );
  cluster.api.watch("Node", (node) => {
    if (!node?.spec.taints?.some(({ key }) => keys.has(key)) || !isReady(node)) return;
    clock.after(AGENT_START_MS, () => {
      const taints = cluster.api.current(node)?.spec.taints ?? [];
      const kept = taints.filter(({ key }) => !keys.has(key));
      if (kept.length < taints.length) cluster.api.amend(node, { spec: { taints: kept } });
    });
  });
}

/** The last minute's errors, and its warnings about the user's own objects, each under a key that its repeats share. */
function problemsIn({ host, cluster }: World): [string, string][] {
  const errors = host.logs.filter(({ level }) => level !== "info");
  const warnings = cluster
    .events()
    .filter(
      ({ type, involvedObject }) =>
        type === "Warning" && /^(NodePool|NodeOverlay|DaemonSet|\w+NodeClass)$/.test(involvedObject.kind),
    );
  return [
    ...errors.map(({ message, fields }): [string, string] => [
      message,
      `${message}: ${String(fields?.error ?? fields?.detail ?? fields?.problem)}`,
    ]),
    ...warnings.map(({ involvedObject: { kind, name }, reason, message }): [string, string] => [
      `${kind} ${name} ${reason}`,
      `${kind} ${name}: ${message}`,
    ]),
  ];
}
