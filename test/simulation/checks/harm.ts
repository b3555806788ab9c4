// Budgets and protections hold for every pod, and a move that nothing forces loses nothing.
import type { AzureMachine } from "../../../sandbox/azure/types.ts";
import { isReady } from "../../../sandbox/simulate/kube/conditions.ts";
import { selects } from "../../../sandbox/simulate/kube/filters.ts";
import { conditionOf, isTrue } from "../../../shared/api/core/conditions.ts";
import type { Pod } from "../../../shared/api/core/kubernetes.ts";
import type { Stage } from "../stage.ts";
import { isGoing, isProtected, SAFE_TO_EVICT, type Witness } from "./witness.ts";

const RULE = "no harm";

/** A machine that goes takes its pods with it, and no eviction asks their budgets first. */
export function checkLostPods({ stage }: Witness, machine: AzureMachine, pods: Pod[]): void {
  const guarded = pods.find(isProtected);
  if (guarded) return stage.violate(RULE, `${machine.name} was deleted under protected pod ${guarded.metadata.name}`);
  for (const { metadata, spec, status } of stage.cluster.list("PodDisruptionBudget")) {
    const lost = pods.filter((pod) => isReady(pod) && selects(spec.selector, pod.metadata.labels)).length;
    if (lost > status!.disruptionsAllowed)
      stage.violate(RULE, `${machine.name} was deleted under ${lost} pods, past budget ${metadata.name}`);
  }
}

export function checkMoves(witness: Witness): void {
  const { stage } = witness;
  const { world, cluster } = stage;

  cluster.api.watch("NodeClaim", (claim, before) => {
    if (!claim || !before || !isGoing(claim) || isGoing(before) || !witness.isApp()) return;
    const nodeName = claim.status?.nodeName ?? "";
    if (!isTrue(claim, "Initialized") || witness.hasToGo(claim) || stage.restoredAtMs > 0) return;
    // What came while the pass was under way, it could not know of.
    const { startedAtMs } = world.calls.performing!.invocation;
    const isKnown = ({ metadata }) => Date.parse(metadata.creationTimestamp) + 1000 < startedAtMs;

    const volume = witness.localVolumesOn(nodeName).find(isKnown);
    if (volume) stage.violate(RULE, `${nodeName} was given up with local volume ${volume.metadata.name}`);

    const isToSave = ["Empty", "Underutilized"].includes(conditionOf(claim, "DisruptionReason")?.reason ?? "");
    const isIrreplaceable = ({ metadata }: Pod) =>
      !metadata.ownerReferences &&
      metadata.annotations?.[SAFE_TO_EVICT] !== "true" &&
      !metadata.name.startsWith("late-");
    const pod = witness.workOn(nodeName).find((each) => isKnown(each) && (isIrreplaceable(each) || isProtected(each)));
    if (pod && isToSave) stage.violate(RULE, `${nodeName} was given up to save money, under ${pod.metadata.name}`);
  });
}

/** For a story in which nothing goes wrong: once all of a workload's replicas are Ready, only one at a time is not. */
export function checkAvailability(stage: Stage, app: string, replicas: number): () => void {
  const { cluster } = stage;
  let isOn = true;
  let wasWhole = false;
  cluster.api.watch("Pod", () => {
    const ready = cluster.ready(app);
    wasWhole ||= ready === replicas;
    if (isOn && wasWhole && ready < replicas - 1) stage.violate(RULE, `${app} is down to ${ready} of ${replicas}`);
  });
  return () => (isOn = false);
}
