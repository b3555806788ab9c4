import type { Labels, LabelSelector } from "../../api/core/kubernetes.ts";
import { allowsValue, labelOf } from "./requirements.ts";

/** A missing selector matches nothing, and an empty one matches everything. */
export function matchesSelector(selector: LabelSelector | undefined | null, labels: Labels | undefined): boolean {
  if (!selector) return false;
  for (const key in selector.matchLabels) if (labels?.[key] !== selector.matchLabels[key]) return false;
  return selector.matchExpressions?.every((each) => allowsValue(each, labelOf(labels, each.key))) ?? true;
}

export const selectorKeys = (selector: LabelSelector | undefined): string[] => [
  ...Object.keys(selector?.matchLabels ?? {}),
  ...(selector?.matchExpressions ?? []).map(({ key }) => key),
];
