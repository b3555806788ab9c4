// What a drained node's machine waits for before it is deleted.
import type { Node } from "../../api/core/kubernetes.ts";
import { podsOn, type Facts } from "../../model/facts.ts";
import { fullName } from "../../model/objects.ts";
import { MINUTE, SECOND } from "../../util/time.ts";

/** Twice the time after which Kubernetes forces a detach. What is attached by then has been leaked. */
export const DETACH_WITHIN_MS = 12 * MINUTE;

/** When to look again, after waiting this long. */
export const nextDetachCheckMs = (nowMs: number, waitedMs: number): number =>
  nowMs + Math.max(5 * SECOND, waitedMs / 4);

/** A disk that is still attached when its VM goes takes minutes to come free. Undefined when that cannot be told. */
export function attachedVolumes(facts: Facts, node: Node): string[] | undefined {
  if (!facts.volumes) return undefined;
  // The node is drained, so any pod that is left is staying.
  const staying = podsOn(facts, node).flatMap(({ metadata, spec }) =>
    (spec.volumes ?? []).map(
      (volume) =>
        `${metadata.namespace}/${volume.persistentVolumeClaim?.claimName ?? `${metadata.name}-${volume.name}`}`,
    ),
  );
  const exempt = facts.volumes.claims
    .filter((each) => staying.includes(fullName(each)))
    .map(({ spec }) => spec.volumeName);
  return facts.volumes.attachments
    .filter(({ spec }) => spec.nodeName === node.metadata.name)
    .flatMap(({ spec }) => spec.source.persistentVolumeName ?? [])
    .filter((volume) => !exempt.includes(volume));
}
