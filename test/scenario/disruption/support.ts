import { deployment, onDemandPool, type PoolOptions } from "../../../sandbox/simulate/builders.ts";
import { HOUR, MINUTE } from "../../../sandbox/simulate/clock.ts";
import type { World, WorldOptions } from "../../../sandbox/simulate/world.ts";
import { conditionOf } from "../../../shared/api/core/conditions.ts";
import { TAINT } from "../../../shared/api/names.ts";
import { whyKept } from "../../../shared/disruption/why-kept.ts";
import { readJournal } from "../../../shared/reconcile/store/journal.ts";
import { get } from "../operate/support.ts";
import { MEDIUM, scene, SMALL, web } from "../support.ts";
import { factsOf } from "./inspect.ts";

export const LARGE = "Standard_D8as_v5";

export const consolidating = (disruption = {}, options: PoolOptions = {}) =>
  onDemandPool({
    sizes: [SMALL, MEDIUM, LARGE],
    disruption: { budgets: [{ nodes: "100%" }], ...disruption },
    ...options,
  });

export const editPool = (world: World, patch: object, name = "general") =>
  world.cluster.patch(world.cluster.get("NodePool", name), patch);
export const setDisruption = (world: World, disruption: object) => editPool(world, { spec: { disruption } });
export const driftPool = (world: World, release = "2") =>
  editPool(world, { spec: { template: { metadata: { labels: { release } } } } });

/** One LARGE node that is down to one pod of 1 CPU, and that the pool has yet to be allowed to consolidate. */
export async function oversized(podOptions = {}, pool: PoolOptions = {}, options: WorldOptions = {}): Promise<World> {
  const world = scene({ nodePools: [consolidating({ consolidateAfter: "Never" }, pool)], ...options });
  world.cluster.add(deployment("web", 1, podOptions), deployment("filler", 1, { cpu: "6" }));
  await world.runUntil(() => world.cluster.running() === 2);
  world.cluster.scale("filler", 0);
  await world.runFor(MINUTE);
  expect(world.cluster.nodes()).toHaveLength(1);
  return world;
}

export const allowConsolidation = (world: World, more = {}) =>
  setDisruption(world, { consolidateAfter: "0s", ...more });

export const evictionsIn = (world: World) => world.calls.made("kube.evict.Pod");
export const namesOf = (objects) => objects.map(({ metadata }) => metadata.name).sort();
export const taintedIn = (world: World) =>
  world.cluster.nodes().filter(({ spec }) => spec.taints?.some(({ key }) => key === TAINT.disrupted.key));
export const markedIn = (world: World, type: string) =>
  world.cluster.claims().filter((claim) => conditionOf(claim, type));

export async function journalOf(world: World, action: string) {
  const entries = await readJournal(world.blobs.asOperator(), "main", {
    limit: 1000,
    matches: (entry) => entry.action === action,
  });
  return entries.reverse();
}

/** What `joinery explain node` would say, by default of the oldest claim. */
export async function whyOf(world: World, claim = undefined) {
  const { facts, workloads } = await factsOf(world);
  const oldest = world.cluster.claimsEverMade().find(({ metadata }) => facts.claims.has(metadata.name));
  return whyKept(facts, workloads, claim ?? oldest);
}

/** What `joinery doctor` finds wrong with removals. */
export async function faultsOf(world: World) {
  const { checks } = (await get(world, "/doctor")).body;
  return checks
    .flatMap(({ check, result, message }) => (check === "disruption" ? `${result}: ${message}` : []))
    .join("\n");
}

/** Follows the fewest pods of a workload that were ever Ready at once. */
export function watchReady(world: World, app: string) {
  const seen = { least: world.cluster.ready(app) };
  world.cluster.api.watch("Pod", () => (seen.least = Math.min(seen.least, world.cluster.ready(app))));
  return seen;
}

/** Follows the most nodes that were ever tainted for disruption at once, with their VM not yet being deleted. */
export function watchDisrupted(world: World) {
  const seen = { most: 0 };
  world.cluster.api.watch("Node", () => {
    const going = new Set(markedIn(world, "InstanceTerminating").map(({ status }) => status.nodeName));
    seen.most = Math.max(seen.most, taintedIn(world).filter(({ metadata }) => !going.has(metadata.name)).length);
  });
  return seen;
}

/** Follows the fewest pods of a workload that ever ran at once. */
export function watchRunning(world: World, app: string) {
  const seen = { least: world.cluster.running(app) };
  world.cluster.api.watch("Pod", () => (seen.least = Math.min(seen.least, world.cluster.running(app))));
  return seen;
}

export function expectNothingStray(world: World): void {
  expect(namesOf([...taintedIn(world), ...markedIn(world, "DisruptionReason")])).toEqual([]);
}

/** Long enough for any step of a move, and a third of the passes of `runUntilQuiet`'s default. */
export const quiet = (world: World) => world.runUntilQuiet(3 * MINUTE);

/** Lets hours go by at little cost: the timer fires once in each, and whatever a pass asks for still happens. */
export async function passHours(world: World, hours: number): Promise<void> {
  for (let hour = 0; hour < hours; hour++) {
    world.host.switches.timer = false;
    await world.runFor(HOUR - MINUTE);
    world.host.switches.timer = true;
    await world.runFor(MINUTE);
  }
}

/** A quiet world in which `web` runs on this many nodes. */
export async function serving(nodes: number, options: WorldOptions = {}): Promise<World> {
  const world = scene(options);
  world.cluster.add(web(nodes));
  await world.runFor(2 * MINUTE);
  expect([world.cluster.running("web"), world.cluster.nodes().length]).toEqual([nodes, nodes]);
  return world;
}
