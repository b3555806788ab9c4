// Deployments, as far as their pods and strategies tell.
import type { Deployment, Pod } from "../../api/core/kubernetes.ts";
import { ANNOTATION, LABEL } from "../../api/names.ts";
import { perObject } from "../../util/memo.ts";
import type { Facts } from "../facts.ts";
import { isDeleting } from "../objects.ts";
import { isReleased } from "./pods.ts";

/** `NAMESPACE/NAME`. A Deployment names each ReplicaSet after itself and the hash of its template. */
export const deploymentKeyOf = perObject(({ metadata }: Pod): string | undefined => {
  const hash = metadata.labels?.[LABEL.templateHash] ?? metadata.labels?.[LABEL.releasedFrom];
  const owner = metadata.ownerReferences?.find(({ kind, name }) => kind === "ReplicaSet" && name.endsWith(`-${hash}`));
  return hash && owner ? `${metadata.namespace}/${owner.name.slice(0, -hash.length - 1)}` : undefined;
});

/** Undefined if it has not been read, may not be, or does not exist. */
export function deploymentOf(facts: Facts, pod: Pod): Deployment | undefined {
  const read = facts.surging?.deployments.get(deploymentKeyOf(pod) ?? "");
  return typeof read === "object" ? read : undefined;
}

const byDeployment = perObject((byNode: Facts["podsByNode"]) =>
  Map.groupBy([...byNode.values()].flat(), deploymentKeyOf),
);

/** The bound pods of the same Deployment, of any revision, and the pod itself. */
export const siblingsOf = (facts: Facts, pod: Pod): Pod[] =>
  byDeployment(facts.podsByNode).get(deploymentKeyOf(pod) ?? "") ?? [];

/** Those that still wait for a successor. */
export const releasedAmong = perObject((pods: Pod[]) => pods.filter((pod) => isReleased(pod) && !isDeleting(pod)));

export const releasedPods = (facts: Facts): Pod[] => [...facts.podsByNode.values()].flatMap(releasedAmong);

/** Whether its rollouts run an extra pod. A percentage is rounded up. */
export const rollsWithSurge = (strategy: Deployment["spec"]["strategy"]): boolean =>
  strategy?.type !== "Recreate" && parseInt(String(strategy?.rollingUpdate?.maxSurge ?? "25%")) > 0;

/** The first of these that has the annotation decides. */
export const optsOutOfSurge = (...annotations: (Record<string, string> | undefined)[]): boolean =>
  (annotations.map((each) => each?.[ANNOTATION.surge]).find((value) => value !== undefined) ?? "true") !== "true";
