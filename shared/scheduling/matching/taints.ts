import type { Taint, Toleration } from "../../api/core/kubernetes.ts";
import { TAINT } from "../../api/names.ts";
import { integer } from "./requirements.ts";

export function tolerates(tolerations: Toleration[] | undefined, taint: Taint): boolean {
  return tolerations?.some((toleration) => covers(toleration, taint)) ?? false;
}

function covers({ key, operator, value, effect }: Toleration, taint: Taint): boolean {
  if ((effect && effect !== taint.effect) || (key && key !== taint.key)) return false;
  if (operator === "Exists") return true;
  if (operator === "Gt") return integer(taint.value) > integer(value);
  if (operator === "Lt") return integer(taint.value) < integer(value);
  return Boolean(key) && (value ?? "") === (taint.value ?? "");
}

/** The first taint that keeps the pod away. `PreferNoSchedule` does so only for a pod that `heedsSoft` taints. */
export function blockingTaint(
  tolerations: Toleration[] | undefined,
  taints: Taint[],
  heedsSoft = false,
): Taint | undefined {
  // Our own soft taint is no reason to buy a node.
  const counts = ({ effect, key }: Taint) =>
    effect !== "PreferNoSchedule" || (heedsSoft && key !== TAINT.deletionCandidate.key);
  return taints.find((taint) => counts(taint) && !tolerates(tolerations, taint));
}

/** Whether kube-scheduler sends pods there only when no other node has room. */
export const isAvoided = (taints: Taint[]): boolean => taints.some(({ key }) => key === TAINT.deletionCandidate.key);

/** As kubectl and the kubelet spell it. */
export const describeTaint = ({ key, value, effect }: Taint): string => `${key}${value ? `=${value}` : ""}:${effect}`;
