// Which of its pods a ReplicaSet lets go when it has too many.
import type { Pod } from "../../../shared/api/core/kubernetes.ts";
import { isReady } from "./conditions.ts";

const DELETION_COST = "controller.kubernetes.io/pod-deletion-cost";
const PHASES = ["Pending", "Unknown", "Running"];

/** Ages count only by their power of two, in nanoseconds, so that pods of about one age go in no set order. */
const roughAge = (time: string | undefined, nowMs: number) =>
  Math.floor(Math.log2(Math.max(0.5, (nowMs - Date.parse(time ?? "") || 0) * 1e6)));

/** The pods with the first to go first. Those beside each one are counted once, and not again as they go. */
export function inOrderOfScaleDown(pods: Pod[], nowMs: number): Pod[] {
  const byNode = Map.groupBy(pods, (pod) => pod.spec.nodeName);
  const entries = pods.map((pod) => {
    const { metadata, spec, status } = pod;
    const ready = isReady(pod) ? status?.conditions?.find(({ type }) => type === "Ready") : undefined;
    return {
      pod,
      worth: [
        Number(Boolean(spec.nodeName)),
        PHASES.indexOf(status?.phase ?? "Pending"),
        Number(Boolean(ready)),
        Number(metadata.annotations?.[DELETION_COST]) || 0,
        -byNode.get(spec.nodeName)!.length,
      ],
      readySince: ready?.lastTransitionTime,
      restarts: Math.max(0, ...(status?.containerStatuses ?? []).map(({ restartCount = 0 }) => restartCount)),
    };
  });
  entries.sort((a, b) => {
    const byWorth = a.worth.map((value, at) => value - b.worth[at]!).find(Boolean);
    const [first, second] = [a.pod.metadata, b.pod.metadata];
    const byAge = (one?: string, other?: string) =>
      one === other ? 0 : roughAge(one, nowMs) - roughAge(other, nowMs) || (first.uid! < second.uid! ? -1 : 1);
    return (
      byWorth ??
      (byAge(a.readySince, b.readySince) ||
        b.restarts - a.restarts ||
        byAge(first.creationTimestamp, second.creationTimestamp) ||
        // Kubernetes leaves a full tie to the order of a hash map.
        (first.uid! < second.uid! ? -1 : 1))
    );
  });
  return entries.map(({ pod }) => pod);
}
