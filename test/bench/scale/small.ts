// A small cluster on the real control plane: how soon a pod's VM is asked for, and what idling costs.
import { join } from "node:path";
import { azureClass, onDemandPool } from "../../../sandbox/simulate/builders.ts";
import { ROOT } from "../../../scripts/paths.js";
import { inSandbox, median, result } from "../sandbox.ts";
import { monthlyCost } from "./idle-cost.ts";
import { calm, coldSamples, idleTick, loadMs, warmSamples } from "./probes.ts";

export async function run() {
  await inSandbox({ bootMs: 2000 }, async (world) => {
    await world.apply(azureClass(), onDemandPool({ name: "probe" }));
    const warm = await warmSamples(world, 9);
    result(
      "Pod to PUT, warm",
      `median ${median(warm)} ms, worst ${Math.max(...warm)} ms`,
      "median under 600 ms",
      median(warm) < 600,
    );
    result("Pod to PUT, new instance", `median ${median(await coldSamples(world, 3))} ms`);

    await calm(world);
    await world.control({ kind: "killHost" });
    const idle = await idleTick(world);
    result("Idle pass", `${idle.durationMs} ms warm, ${idle.firstMs} ms on a new instance`);
    result("Idle tick's ARM writes", idle.armWrites, "none", idle.armWrites === 0);
    result("Idle tick's reads of the API server", `${idle.kubeRequests} requests, ${idle.kubeBytes} bytes`);
    await monthlyCost(idle);
  });
  const loads = Array.from({ length: 7 }, () => loadMs(join(ROOT, "dist", "app")));
  result("Loading the bundle", `median ${Math.round(median(loads))} ms`, "under 600 ms", median(loads) < 600);
}
