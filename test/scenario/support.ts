import { deployment, onDemandPool, onePerNode } from "../../sandbox/simulate/builders.ts";
import { simulate, type World, type WorldOptions } from "../../sandbox/simulate/world.ts";
import { conditionOf } from "../../shared/api/core/conditions.ts";
import { LABEL } from "../../shared/api/names.ts";

export const SMALL = "Standard_D2as_v5";
export const MEDIUM = "Standard_D4as_v5";
export const SMALL_FAMILY = "standardDASv5Family";

const worlds: World[] = [];

// A pass catches what it throws, so a plain bug could otherwise hide behind a retry that works.
afterEach(() => {
  const stories = worlds.splice(0).map((world) => world.story());
  if (process.env.STORY) process.stdout.write(`\n${expect.getState().currentTestName}\n${stories.join("\n\n")}\n`);
  expect(
    stories.join("\n").match(/^.*(Cannot (read|assign|add)|is not (a function|iterable)).*$/m)?.[0],
  ).toBeUndefined();
});

/** A world with one on-demand pool, unless told otherwise. Set STORY=1 to print what happened in it. */
export function scene(options: WorldOptions = {}): World {
  const world = simulate({ nodePools: [onDemandPool()], ...options });
  worlds.push(world);
  return world;
}

/** A Deployment named `web` that needs a node for each pod. */
export const web = (replicas: number, options = {}) =>
  deployment("web", replicas, { ...onePerNode("web"), ...options });

/** A quiet world in which `web` runs on this many nodes. */
export async function serving(nodes: number, options: WorldOptions = {}): Promise<World> {
  const world = scene(options);
  world.cluster.add(web(nodes));
  await world.runUntilQuiet();
  expect(world.cluster.running("web")).toBe(nodes);
  expect(world.cluster.nodes()).toHaveLength(nodes);
  return world;
}

export const statusOf = (object, type: string) => conditionOf(object, type)?.status;
export const poolOf = (object) => object.metadata.labels[LABEL.nodePool];
export const sizesIn = (world: World) => world.azure.machines().map(({ size }) => size.name);
export const createsIn = (world: World) => world.calls.made("azure.createVm");
export const deletedBy = (world: World) =>
  world.azure.machinesEverMade().filter(({ deletedBy }) => deletedBy === "app");
export const tokensIn = (world: World) => world.cluster.list("Secret");

/** All that Joinery has told a user about one kind of object, in conditions and Events. */
export function saidOf(world: World, kind, cluster = world.cluster): string {
  const conditions = cluster.list(kind).flatMap((object) => object.status?.conditions ?? []);
  const events = cluster.events().filter(({ involvedObject }) => involvedObject.kind === kind);
  return [...conditions, ...events].map(({ reason, message }) => `${reason}: ${message}`).join("\n");
}

export const warningsIn = (world: World) =>
  world.cluster
    .events()
    .filter(({ type }) => type === "Warning")
    .map(({ reason, message }) => `${reason}: ${message}`)
    .join("\n");

/** Every machine has one claim and one Node, and nothing else is left in Azure or in the cluster. */
export function expectInStep(world: World, machines: number): void {
  const all = (kind) => world.clusters.flatMap((cluster) => cluster.list(kind));
  expect({
    machines: world.azure.machines().length,
    claims: all("NodeClaim").length,
    nodes: all("Node").length,
    tokens: all("Secret").length,
    unowned: world.azure.unownedResources(),
  }).toEqual({ machines, claims: machines, nodes: machines, tokens: 0, unowned: [] });
}
