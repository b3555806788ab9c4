import type { Labels, NodeSelectorTerm, PodSpec, Taint, Toleration } from "../../api/core/kubernetes.ts";
import { LABEL } from "../../api/names.ts";
import type { Requirement } from "../../api/core/requirement.ts";
import { allows, requirementsFrom } from "../matching/requirements.ts";

/** A node, real or possible, as a pod's rules see it. */
export interface LabelsAndTaints {
  labels: Labels;
  taints: Taint[];
}

/** Alternatives, of which a node must meet one. */
export type Terms = Requirement[][];

export interface NodeRules {
  /** The node selector, joined to each required term. */
  terms: Terms;
  tolerations: Toleration[];
}

export function nodeRulesOf(spec: PodSpec): NodeRules {
  const selector = requirementsFrom(spec.nodeSelector);
  const required = spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
  // An empty term matches no node.
  const terms = required
    ?.map(requirementsOf)
    .filter((term) => term.length > 0)
    .map((term) => [...selector, ...term]);
  return { terms: terms ?? [selector], tolerations: spec.tolerations ?? [] };
}

export const meetsAny = (terms: Terms, labels: Labels): boolean => terms.some((term) => allows(term, labels));

/** The only field that a term can match is the node's name, which is its host name too. */
export const requirementsOf = ({ matchExpressions = [], matchFields = [] }: NodeSelectorTerm): Requirement[] => [
  ...matchExpressions,
  ...matchFields.map((field) => ({ ...field, key: LABEL.hostname })),
];
