// While disruption is paused, the app takes no working node and no pod by its own choice.
import { MINUTE, SECOND } from "../../../sandbox/simulate/clock.ts";
import type { Random } from "../../../sandbox/simulate/random.ts";
import { conditionOf, isTrue } from "../../../shared/api/conditions.ts";
import { ANNOTATION, LABEL } from "../../../shared/api/names.ts";
import type { Stage } from "../stage.ts";
import { isDaemon, isGoing, notReadySinceMs, type Witness } from "./witness.ts";

export function pauseForAWhile(stage: Stage, random: Random): void {
  const { world } = stage;
  const set = (paused: boolean) => {
    stage.stir(`user: ${paused ? "pauses" : "resumes"} disruption`);
    stage.pausedAtMs = paused ? world.nowMs : Infinity;
    world.setPaused(paused);
  };
  stage.spell(random.between(MINUTE, 5 * MINUTE), () => {
    stage.count("user: pauses disruption");
    set(true);
    stage.spell(random.between(10 * SECOND, 6 * MINUTE), () => set(false));
  });
}

export function checkPauses(witness: Witness): void {
  const { stage } = witness;
  const { world, cluster } = stage;
  // A pass that began before the pause does not know of it.
  const knowsOfPause = () => (world.calls.performing?.invocation.startedAtMs ?? 0) > stage.pausedAtMs;
  const deletedByApp = new Set<string>();

  cluster.api.watch("NodeClaim", (claim, before) => {
    if (!claim || !before || isGoing(before) || !isGoing(claim) || !witness.isApp()) return;
    const nodeName = claim.status?.nodeName ?? "";
    const isSound =
      isTrue(claim, "Initialized") &&
      witness.machine(claim.status?.providerID)?.state === "running" &&
      !witness.lostNodes.has(nodeName) &&
      !witness.forceful.has(nodeName);
    if (isSound) deletedByApp.add(claim.metadata.uid!);
    if (!isSound || !knowsOfPause() || stage.restoredAtMs > 0) return;
    // A move that was past its point of no return gets its claim deleted, and the drain then halts.
    const movingSinceMs = Date.parse(conditionOf(claim, "DisruptionReason")?.lastTransitionTime ?? "") - stage.skewMs;
    const { startedAtMs } = world.calls.performing!.invocation;
    const hasWork = witness.workOn(nodeName).some(({ status }) => Date.parse(status!.startTime!) < startedAtMs);
    if (Number.isNaN(movingSinceMs) ? hasWork : movingSinceMs >= startedAtMs - SECOND)
      stage.violate("pause", `Claim ${claim.metadata.name} was deleted in a pause`);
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
