// Whether labels meet requirements: one rule for pods, pools, claims and overlays.
import type { Labels } from "../api/core/kubernetes.ts";
import { LABEL, REGIONAL_ZONE } from "../api/names.ts";
import type { Requirement } from "../api/core/requirement.ts";

const ALIASES = new Map<string, string>([
  ["failure-domain.beta.kubernetes.io/zone", LABEL.zone],
  ["failure-domain.beta.kubernetes.io/region", LABEL.region],
  ["beta.kubernetes.io/arch", LABEL.arch],
  ["beta.kubernetes.io/os", LABEL.os],
  ["beta.kubernetes.io/instance-type", LABEL.instanceType],
  ["topology.disk.csi.azure.com/zone", LABEL.zone],
]);

export const stableKey = (key: string): string => ALIASES.get(key) ?? key;

/** Keys are the user's text, so `constructor` must not find what every object inherits. */
export function labelOf(labels: Labels | undefined, key: string): string | undefined {
  const value = labels?.[key];
  return typeof value === "string" ? value : undefined;
}

/** Whether a node with these labels meets every requirement. */
export function allows(requirements: Requirement[], labels: Labels): boolean {
  for (const requirement of requirements) {
    const { key } = requirement;
    if (!allowsValue(requirement, labelOf(labels, stableKey(key)) ?? labelOf(labels, key))) return false;
  }
  return true;
}

/** `value` is undefined where the node lacks the label. */
export function allowsValue({ key, operator, values }: Requirement, value: string | undefined): boolean {
  if (value === undefined) return operator === "NotIn" || operator === "DoesNotExist";
  switch (operator) {
    case "In":
      return isListed(key, values, value);
    case "NotIn":
      return !isListed(key, values, value);
    case "Exists":
      return true;
    case "Gt":
      return integer(value) > integer(values?.[0]);
    case "Gte":
      return integer(value) >= integer(values?.[0]);
    case "Lt":
      return integer(value) < integer(values?.[0]);
    case "Lte":
      return integer(value) <= integer(values?.[0]);
    default:
      return false;
  }
}

function isListed(key: string, values: string[] | undefined, value: string): boolean {
  if (!values) return false;
  // The disk driver writes "no zone" as an empty value.
  return values.includes(value) || (value === REGIONAL_ZONE && stableKey(key) === LABEL.zone && values.includes(""));
}

/** NaN, which fails every comparison, for anything but a whole number. */
export const integer = (text: string | undefined): number => (/^[+-]?\d+$/.test(text ?? "") ? Number(text) : NaN);
