// A Deployment that can surge never loses its last Ready pod by the app's choice.
import { isReady } from "../../../sandbox/simulate/kube/conditions.ts";
import { conditionOf } from "../../../shared/api/core/conditions.ts";
import { LABEL } from "../../../shared/api/names.ts";
import { isGoing, type Witness } from "./witness.ts";

export function checkSurges(witness: Witness): void {
  const { stage } = witness;
  const { world, cluster } = stage;
  /** When each workload last lost a Ready pod for any reason. */
  const lostAtMs = new Map<string, number>();
  const readyAtMs = new Map<string, number>();

  cluster.api.watch("Pod", (after, before) => {
    if (after && isReady(after) && !(before && isReady(before))) readyAtMs.set(after.metadata.name, world.nowMs);
    if (!before || !isReady(before) || isGoing(before) || (after && isReady(after) && !isGoing(after))) return;
    const { name, labels: { app = "" } = {} } = before.metadata;
    const earlierMs = lostAtMs.get(app) ?? 0;
    lostAtMs.set(app, world.nowMs);
    const call = world.calls.performing;
    if (call?.name !== "kube.evict.Pod" || !cluster.api.get("Deployment", app)?.spec.replicas) return;
    // What happened while the pass was under way, or the watch was behind, it could not know of.
    const isKnown = Math.max(earlierMs, readyAtMs.get(name) ?? 0) + cluster.api.podLagMs < call.invocation.startedAtMs;
    const claim = cluster.claims().find(({ status }) => status?.nodeName === before.spec.nodeName);
    const isChoice =
      (before.metadata.labels?.[LABEL.releasedFrom] ?? (claim && conditionOf(claim, "DisruptionReason"))) &&
      stage.restoredAtMs < 0;
    const foundNoRoom = world.host.logs.some(({ fields }) =>
      String(fields?.detail).includes(`${name}: It is evicted with no`),
    );
    if (isChoice && isKnown && !foundNoRoom && cluster.ready(app) === 0)
      stage.violate("no gap", `${name} was evicted, and ${app} has no Ready pod`);
  });
}
