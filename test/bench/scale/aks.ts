// `aks [--nodes N]`: how long AKS machines take to come and to go in `simulate()`, and how many of AKS's calls.
import { parseArgs } from "node:util";
import { aksClass, deployment, onDemandPool } from "../../../sandbox/simulate/builders.ts";
import { HOUR, SECOND } from "../../../sandbox/simulate/clock.ts";
import { simulate } from "../../../sandbox/simulate/world.ts";
import { result } from "../sandbox.ts";

/** AKS's bucket holds 60 calls and gains one a second. The stand-in's machines take 30 s to boot. */
const leastSeconds = (nodes: number) => Math.max(0, nodes - 60) + 30;

async function measure(world, nodes: number, isDone: () => boolean) {
  const calls = [];
  const startMs = world.nowMs;
  while (!isDone() && world.nowMs < startMs + 2 * HOUR) {
    await world.runFor(2 * SECOND);
    calls.push(...world.azure.calls().filter(({ path }) => path.includes("Microsoft.ContainerService")));
    world.forgetHistory();
  }
  const [seconds, each] = [(world.nowMs - startMs) / SECOND, calls.length / nodes];
  const refused = calls.filter(({ status }) => status === 429).length;
  return { seconds, each, refused, words: `${seconds} s, ${each.toFixed(2)} calls a node, ${refused} throttled` };
}

/** AKS's limit spreads a larger removal over thousands of passes, which are slow to play. */
const MOST_TO_DELETE = 100;

async function launch(nodes: number, aksBatches: "on" | "off") {
  const pool = onDemandPool({ classKind: "AKSNodeClass", sizes: ["Standard_D2as_v5"] });
  const settings = { aksNodes: "machines", aksBatches } as const;
  const world = simulate({ nodeClasses: [aksClass()], nodePools: [pool], settings });
  for (const bucket of ["cores", "standardDASv5Family"]) world.azure.control({ kind: "quota", bucket, limit: 1e6 });
  world.cluster.add(deployment("web", nodes, { cpu: "1500m" }));
  return { world, pool, up: await measure(world, nodes, () => world.cluster.running() === nodes) };
}

export async function run(args: string[]) {
  const nodes = Number(parseArgs({ args, options: { nodes: { type: "string", default: "1000" } } }).values.nodes);
  for (const aksBatches of ["off", "on"] as const) {
    const { up } = await launch(nodes, aksBatches);
    const mostSeconds = Math.round(leastSeconds(nodes) * 1.1);
    const isMet = up.seconds <= mostSeconds && up.each <= 1.5 && up.refused === 0;
    result(`Up, batches ${aksBatches}`, up.words, `${mostSeconds} s, 1.5 calls, none throttled`, isMet);
  }

  const few = Math.min(nodes, MOST_TO_DELETE);
  const { world, pool } = await launch(few, "on");
  world.cluster.scale("web", 0);
  world.cluster.delete(pool);
  const down = await measure(world, few, () => world.azure.machines().length === 0);
  result(`Down, ${few} nodes`, down.words, "none throttled", down.refused === 0);
}
