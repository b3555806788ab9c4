// The two places in which `realised` can bring a workload up, behind the same few verbs.
import { setTimeout as sleep } from "node:timers/promises";
import { DEFAULT_SCOPES } from "../../sandbox/azure/layout.ts";
import { simulate } from "../../sandbox/simulate/world.ts";
import { inSandbox, liftQuota } from "./sandbox.ts";

export function onControlPlane({ seed, bootMs, catalog, families }, work) {
  return inSandbox({ seed, bootMs, catalog }, ({ azure, cluster, apply, list, info }) => {
    liftQuota(azure, families);
    return work({
      azure,
      imageID: info.scopes[0].imageID,
      list,
      apply: (manifests) => apply(...manifests),
      nowMs: Date.now,
      wait: sleep,
      async evictions() {
        const metrics = await cluster.kubectl(["get", "--raw", "/metrics"]);
        return Number(
          /^apiserver_request_total\{code="201".*subresource="eviction".*\} (\d+)$/m.exec(metrics)?.[1] ?? 0,
        );
      },
    });
  });
}

export function inSimulation({ seed, bootMs, catalog, families }, work) {
  const azure = { catalog: { skusIn: () => catalog.skus, pricesIn: () => catalog.prices } };
  const world = simulate({ seed, azure, nodeClasses: [] });
  const { cluster } = world;
  world.azure.control({ kind: "bootTime", ms: bootMs });
  liftQuota(world.azure, families);
  let evictions = 0;
  return work({
    azure: world.azure,
    imageID: DEFAULT_SCOPES[0].imageID,
    list: (kind) => cluster.list(kind),
    apply(manifests) {
      for (const each of manifests) {
        const known = each.kind !== "Deployment" && cluster.api.get(each.kind, each.metadata.name);
        if (known) cluster.patch(known, { spec: each.spec });
        else cluster.add(each);
      }
    },
    nowMs: () => world.nowMs,
    async wait(ms) {
      await world.runFor(ms);
      evictions += world.calls.made("kube.evict.Pod").length;
      // It holds every version of the ledger, which for a thousand nodes would fill the heap.
      world.forgetHistory();
    },
    evictions: () => evictions,
  });
}
