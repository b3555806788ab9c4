// What the report and the record of demand add to a pass, while pods come and go.
import { MINUTE, SECOND } from "../../../sandbox/simulate/clock.ts";
import { inspect } from "../../../shared/reconcile/read/inspect.ts";
import { recordDemand } from "../../../shared/reconcile/steps/record-demand.ts";
import { report } from "../../../shared/reconcile/steps/report.ts";
import { readCluster } from "../../../shared/reconcile/store/registry.ts";
import { cpuMs, onInstance, show, sizeOf } from "./measure.ts";

export async function timePasses(world) {
  const caches = { timer: new Map(), inline: new Map() };
  const names = world.cluster.list("Deployment").map(({ metadata }) => metadata.name);

  async function time(what, instance, afterMs) {
    const name = names.pop();
    world.cluster.scale(name, world.cluster.pods(name).length - 1);
    await world.runFor(afterMs);
    await onInstance(world, async (given) => {
      let written = 0;
      const write = (path, text, etag) => ((written += text.length), given.blobs.write(path, text, etag));
      const ports = { ...given, cache: caches[instance], blobs: { ...given.blobs, write } };
      const pass = await inspect(ports, await readCluster(ports.blobs, "main"));
      pass.wake = { inline: instance === "inline" };
      const beforeMs = cpuMs();
      written = 0;
      await report(pass);
      await recordDemand(pass, pass.facts);
      show(what, cpuMs() - beforeMs, `${sizeOf(written)} written`);
    });
  }
  await time("The timer's pass, on a new instance", "timer", MINUTE);
  await time("The relay's pass, on a new instance", "inline", 5 * SECOND);
  for (let minute = 0; minute < 3; minute++) {
    await time("The timer's pass", "timer", MINUTE);
    await time("The relay's pass", "inline", 5 * SECOND);
  }
  for (let minute = 0; minute < 2; minute++) await time("The relay's pass, with no timer", "inline", 2 * MINUTE);
}
