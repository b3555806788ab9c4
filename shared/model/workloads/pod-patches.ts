// The changes that Joinery makes to pods. The chart's admission policy allows no others.
import type { Pod, Taint, Toleration } from "../../api/core/kubernetes.ts";
import { ANNOTATION, LABEL, TAINT } from "../../api/names.ts";
import type { Effect } from "../effects.ts";

export const nominationTaint = (claim: string): Taint => ({ ...TAINT.nominated, value: claim });

const tolerationOf = (claim: string): Toleration => ({ ...nominationTaint(claim), operator: "Equal" });

/** The claim whose taint it tolerates, if it is one that Joinery adds. */
export const claimToleratedBy = (toleration: Toleration | null): string | undefined =>
  toleration?.key === TAINT.nominated.key &&
  toleration.operator === "Equal" &&
  toleration.effect === TAINT.nominated.effect
    ? toleration.value
    : undefined;

/** Kubernetes lets no toleration be taken from a pod, so those for earlier claims are sent again. */
export function tolerateNomination(pod: Pod, claim: string): Effect {
  const ours = [...(pod.toleratedClaims ?? []), claim].map(tolerationOf);
  return { kind: "patchPod", pod, patch: { spec: { tolerations: [...(pod.spec.tolerations ?? []), ...ours] } } };
}

/** Whether the pod has a deletion cost that Joinery did not write. */
export function hasUsersDeletionCost({ metadata: { annotations = {} } }: Pod): boolean {
  const cost = annotations[ANNOTATION.podDeletionCost];
  return cost !== undefined && cost !== annotations[ANNOTATION.ourDeletionCost];
}

/** Sets a 32-bit whole number, or with none removes it. A user's own cost is left as it is. */
export function setDeletionCost(pod: Pod, cost: number | undefined): Effect[] {
  const value = cost === undefined ? null : String(cost);
  if (hasUsersDeletionCost(pod) || (pod.metadata.annotations?.[ANNOTATION.podDeletionCost] ?? null) === value)
    return [];
  const annotations = { [ANNOTATION.podDeletionCost]: value, [ANNOTATION.ourDeletionCost]: value };
  return [{ kind: "patchPod", pod, patch: { metadata: { annotations } } }];
}

/**
 * The ReplicaSet selects by the template hash, and Services and budgets do not. It stays an owner, so that the pod goes
 * with its Deployment, and no GitOps tool takes the pod for a stray.
 */
export const releasePod = (pod: Pod): Effect => moveHash(pod, LABEL.templateHash, LABEL.releasedFrom, false);

/** The ReplicaSet then has a pod too many, and deletes the one that is least ready. */
export const returnPod = (pod: Pod): Effect => moveHash(pod, LABEL.releasedFrom, LABEL.templateHash, true);

function moveHash(pod: Pod, from: string, to: string, controller: boolean): Effect {
  const labels = { [from]: null, [to]: pod.metadata.labels?.[from] };
  const ownerReferences = pod.metadata.ownerReferences?.map((owner) =>
    owner.kind === "ReplicaSet" ? { ...owner, controller } : owner,
  );
  return { kind: "patch", object: pod, patch: { metadata: { labels, ownerReferences } } };
}
