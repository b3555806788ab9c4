// While disruption is paused, the app takes no working node and no pod by its own choice.
import { MINUTE } from "../../../sandbox/simulate/clock.ts";
import type { Random } from "../../../sandbox/simulate/random.ts";
import { conditionOf, isTrue } from "../../../shared/api/core/conditions.ts";
import { ANNOTATION, LABEL, TAINT } from "../../../shared/api/names.ts";
import type { Stage } from "../stage.ts";
import { isDaemon, isGoing, notReadySinceMs, type Witness } from "./witness.ts";

const isTainted = (node) => node?.spec.taints?.some(({ key }) => key === TAINT.disrupted.key);

export function setPaused(stage: Stage, paused: boolean): void {
  stage.stir(`user: ${paused ? "pauses" : "resumes"} disruption`);
  stage.pausedAtMs = paused ? stage.world.nowMs : Infinity;
  stage.world.setPaused(paused);
}

/** The pool drifts, so that there is something to stop. The pause comes with that, or in the middle of a move. */
export function pauseForAWhile(stage: Stage, random: Random): void {
  const { cluster } = stage;
  stage.spell(random.between(2 * MINUTE, 4 * MINUTE), () => {
    const pool = cluster.api.get("NodePool", "general");
    stage.stir("user: edits a pool's template");
    if (pool) cluster.patch(pool, { spec: { template: { metadata: { labels: { paused: "soon" } } } } });
    stage.spell(random.pick([0, random.between(0, MINUTE)])!, () => {
      stage.count("user: pauses disruption");
      setPaused(stage, true);
      stage.spell(random.between(MINUTE, 6 * MINUTE), () => setPaused(stage, false));
    });
  });
}

export function checkPauses(witness: Witness): void {
  const { stage } = witness;
  const { world, cluster } = stage;
  // A pass that began before the pause does not know of it.
  const knowsOfPause = () => (world.calls.performing?.invocation.startedAtMs ?? 0) > stage.pausedAtMs;
  const isSound = (claim) =>
    isTrue(claim, "Initialized") &&
    witness.machine(claim.status?.providerID)?.state === "running" &&
    !witness.lostNodes.has(claim.status?.nodeName) &&
    !witness.forceful.has(claim.status?.nodeName);
  const deletedByApp = new Set<string>();

  cluster.api.watch("NodeClaim", (claim, before) => {
    if (!claim || !before || isGoing(before) || !isGoing(claim) || !witness.isApp()) return;
    const nodeName = claim.status?.nodeName ?? "";
    if (isSound(claim)) deletedByApp.add(claim.metadata.uid!);
    if (!isSound(claim) || !knowsOfPause() || stage.restoredAtMs > 0) return;
    // A move that was past its point of no return gets its claim deleted, and the drain then halts.
    if (conditionOf(claim, "DisruptionReason")) return;
    const { startedAtMs } = world.calls.performing!.invocation;
    if (witness.workOn(nodeName).some(({ status }) => Date.parse(status!.startTime!) < startedAtMs))
      stage.violate("pause", `Claim ${claim.metadata.name} was deleted in a pause`);
  });

  cluster.api.watch("Node", (node, before) => {
    if (!node || !knowsOfPause() || !isTainted(node) || isTainted(before) || stage.restoredAtMs > 0) return;
    const { name } = node.metadata;
    const claim = cluster.claims().find(({ status }) => status?.nodeName === name);
    const mayMakeWay = cluster.list("PodTemplate").length > 0 && witness.workOn(name).length === 0;
    if (claim && !isGoing(claim) && isSound(claim) && !mayMakeWay)
      stage.violate("pause", `A move of node ${name} began in a pause`);
  });

  cluster.api.watch("Pod", (_, pod) => {
    if (!pod || world.calls.performing?.name !== "kube.evict.Pod" || !knowsOfPause() || isDaemon(pod)) return;
    const node = cluster.api.get("Node", pod.spec.nodeName ?? "");
    const claim = cluster.claims().find(({ status }) => status?.nodeName === pod.spec.nodeName);
    if (!node || !claim || !deletedByApp.has(claim.metadata.uid!) || !conditionOf(claim, "DisruptionReason")) return;
    const mustGoOn =
      claim.metadata.annotations?.[ANNOTATION.terminationTimestamp] ?? pod.metadata.labels?.[LABEL.releasedFrom];
    if (!mustGoOn && !witness.lostNodes.has(node.metadata.name) && notReadySinceMs(node) === Infinity)
      stage.violate("pause", `Pod ${pod.metadata.name} was evicted in a pause`);
  });
}
