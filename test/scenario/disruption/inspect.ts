import { INSTALLATION } from "../../../sandbox/simulate/host.ts";
import { cloudPort, kubePort } from "../../../sandbox/simulate/ports.ts";
import type { World } from "../../../sandbox/simulate/world.ts";
import { workloadsToMove } from "../../../shared/reconcile/read/deployments.ts";
import { inspect } from "../../../shared/reconcile/read/inspect.ts";
import { readCluster } from "../../../shared/reconcile/store/registry.ts";

/** What a pass would read in this world now. */
export async function factsOf(world: World) {
  const caller = { calls: world.calls, invocation: { id: 0, trigger: "work" as const, startedAtMs: world.nowMs } };
  const blobs = world.blobs.asOperator();
  const nowMs = () => world.nowMs;
  const ports = {
    installation: INSTALLATION,
    kube: async () => kubePort(caller, world.cluster),
    cloud: cloudPort(caller, world.azure, blobs, nowMs),
    blobs,
    telemetry: { log: console.error },
    nowMs,
    cache: new Map(),
  };
  const pass = await inspect(ports, await readCluster(blobs, world.cluster.name));
  const workloads = await workloadsToMove(pass);
  return { pass, facts: pass.facts, workloads };
}
