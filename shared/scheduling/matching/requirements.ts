import type { Labels } from "../../api/core/kubernetes.ts";
import type { Requirement } from "../../api/core/requirement.ts";
import { integer } from "../../catalog/matching.ts";

export { allows, allowsValue, integer, labelOf, stableKey } from "../../catalog/matching.ts";

/** Claims are written with `Gte` and `Lte`, as Karpenter's are. */
export function inclusive(requirement: Requirement): Requirement {
  const { operator, values } = requirement;
  const bound = integer(values?.[0]);
  if (operator === "Gt") return { ...requirement, operator: "Gte", values: [String(bound + 1)] };
  return operator === "Lt" ? { ...requirement, operator: "Lte", values: [String(bound - 1)] } : requirement;
}

export const requirementsFrom = (labels: Labels | undefined): Requirement[] =>
  Object.entries(labels ?? {}).map(([key, value]) => ({ key, operator: "In", values: [value] }));

export function describeRequirement({ key, operator, values }: Requirement): string {
  if (operator === "In" && values?.length === 1) return `${key}=${values[0]}`;
  return values?.length ? `${key} ${operator} [${abridge(values)}]` : `${key} ${operator}`;
}

export const abridge = (values: string[]): string =>
  values.length > 5 ? `${values.slice(0, 4).join(", ")} and ${values.length - 4} more` : values.join(", ");
