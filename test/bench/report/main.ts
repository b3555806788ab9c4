import { parseArgs } from "node:util";
import { largeWorld } from "../scale/large-world.ts";
import { timePasses } from "./passes.ts";
import { cpuMs, show } from "./measure.ts";
export async function run(args) {
  const { values } = parseArgs({ args, options: { nodes: { type: "string", default: "5000" } } });
  const world = await largeWorld({ nodes: Number(values.nodes), full: 0.45, constrained: true });
  Object.assign(world.host.switches, { timer: false, relay: false });
  show("made", cpuMs());
  await timePasses(world);
  show("all", cpuMs());
}
