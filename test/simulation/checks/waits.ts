// While one zone, size, capacity type or subscription is broken, a pod that could run elsewhere soon does.
import { MINUTE } from "../../../sandbox/simulate/clock.ts";
import { isDaemon, type Witness } from "./witness.ts";

/** Two failures tell their cause, and a third may be a probe of whether it is over. */
const FAILURES = 3;
/** Time enough for the short waits between them, and for a machine that works to start. */
const LAUNCH_MS = 10 * MINUTE;

/** A workload's wait goes on when one of its pods is replaced by another that waits too. It ends for a pod that is bound. */
export function checkWaits(witness: Witness): void {
  const { stage } = witness;
  const { world, cluster } = stage;
  let sinceMs = new Map<string, number>();

  cluster.api.watch("Pod", (pod, before) => {
    const app = pod?.metadata.labels?.app;
    if (!app || !sinceMs.has(app) || !before || before.spec.nodeName || !pod.spec.nodeName) return;
    const others = cluster.api.podsOn("").filter(({ metadata }) => metadata.labels?.app === app);
    const oldestMs = Math.min(world.nowMs, ...others.map(({ metadata }) => Date.parse(metadata.creationTimestamp!)));
    sinceMs.set(app, Math.max(sinceMs.get(app)!, oldestMs));
  });

  witness.regularly(() => {
    if (!stage.breakage) return;
    const { showsAfterMs, blocks } = stage.breakage;
    const waiting = cluster.api.podsOn("").filter((pod) => !isDaemon(pod) && !blocks(pod));
    const apps = waiting.map(({ metadata }) => metadata.labels!.app);
    sinceMs = new Map(apps.map((app) => [app, sinceMs.get(app) ?? world.nowMs]));
    for (const [app, atMs] of sinceMs) {
      const waitedMs = world.nowMs - Math.max(atMs, stage.faultsUntilMs);
      if (waitedMs > FAILURES * showsAfterMs + LAUNCH_MS)
        stage.violate("no needless wait", `${app} has waited ${Math.round(waitedMs / MINUTE)} minutes, and could run`);
    }
  });
}
