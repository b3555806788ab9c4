import type { LabelSelector } from "../../../shared/api/core/kubernetes.ts";
import { KubeError } from "../../../shared/reconcile/ports.ts";
import { valueAt } from "./json.ts";

type Labels = Record<string, string> | undefined;

interface Expression {
  key: string;
  operator: string;
  values?: string[];
}

export function holds({ key, operator, values = [] }: Expression, labels: Labels): boolean {
  const value = labels?.[key];
  if (operator === "DoesNotExist") return value === undefined;
  if (value === undefined) return operator === "NotIn";
  if (operator === "Gt") return Number(value) > Number(values[0]);
  if (operator === "Lt") return Number(value) < Number(values[0]);
  return operator === "Exists" || values.includes(value) === (operator === "In");
}

export function hasLabels(wanted: Labels, labels: Labels): boolean {
  for (const key in wanted) if (labels?.[key] !== wanted[key]) return false;
  return true;
}

/** A missing selector selects nothing, and an empty one everything. */
export const selects = (selector: LabelSelector | undefined, labels: Labels): boolean =>
  selector !== undefined &&
  hasLabels(selector.matchLabels, labels) &&
  (selector.matchExpressions ?? []).every((expression) => holds(expression, labels));

const LABEL_TERM = /^(!?)([\w./-]+)\s*(?:(==?|!=)\s*([\w.-]*)|\s(in|notin)\s*\(([^)]*)\))?$/;

/** Reads the `labelSelector` of a query. */
export function parseLabelSelector(text: string): LabelSelector {
  const matchExpressions = text.split(/,(?![^(]*\))/).map((term) => {
    const [, not, key, sign, value = "", set, members = ""] = LABEL_TERM.exec(term.trim()) ?? [];
    if (!key) throw new KubeError(400, `unable to parse requirement: ${term}`);
    if (sign) return { key, operator: sign === "!=" ? "NotIn" : "In", values: [value] } as const;
    if (!set) return { key, operator: not ? "DoesNotExist" : "Exists" } as const;
    return { key, operator: set === "in" ? "In" : "NotIn", values: members.split(",").map((v) => v.trim()) } as const;
  });
  return { matchExpressions } as LabelSelector;
}

const SELECTABLE: Record<string, string[]> = {
  Pod: ["spec.nodeName", "spec.schedulerName", "status.phase", "status.nominatedNodeName"],
  Event: ["reason", "type", "involvedObject.kind", "involvedObject.name", "involvedObject.uid"],
  Secret: ["type"],
};

/** Reads the `fieldSelector` of a query. As on a real server, only a few fields of each kind can be selected. */
export function parseFieldSelector(kind: string, text: string): (object: object) => boolean {
  const terms = text.split(",").map((term) => {
    const [, field = term, sign, value] = /^([\w.]+)(==?|!=)(.*)$/.exec(term) ?? [];
    if (!["metadata.name", "metadata.namespace", ...(SELECTABLE[kind] ?? [])].includes(field)) {
      throw new KubeError(400, `field label not supported: ${field}`);
    }
    return { path: field.split("."), equal: sign !== "!=", value };
  });
  return (object) => terms.every(({ path, equal, value }) => ((valueAt(object, path) ?? "") === value) === equal);
}
