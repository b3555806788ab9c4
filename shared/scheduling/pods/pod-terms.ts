import type {
  Labels,
  LabelSelector,
  ObjectMeta,
  Pod,
  PodAffinity,
  PodAffinityTerm,
  PodSpec,
  TopologySpreadConstraint,
} from "../../api/core/kubernetes.ts";
import { labelOf, stableKey } from "../matching/requirements.ts";
import { matchesSelector, selectorKeys } from "../matching/selectors.ts";

/** A rule about other pods, as its author wrote it. */
export type PodTerm =
  | { kind: "affinity" | "anti-affinity"; required: boolean; source: PodAffinityTerm }
  | { kind: "spread"; required: boolean; source: TopologySpreadConstraint };

/** The pods that a term is about, once its owner's namespace and labels are filled in. */
export interface Selection {
  id: string;
  topologyKey: string;
  selector: LabelSelector | undefined;
  /** One label that every selected pod has, if there is one. It rules most pods out quickly. */
  needed: { key: string; value: string } | undefined;
  namespaces: string[];
  namespaceSelector: LabelSelector | undefined;
  /** Other selections that a pod must be in too. */
  also?: Selection[];
}

type Named = { metadata: Pick<ObjectMeta, "name" | "namespace"> };
export const namespaceOf = ({ metadata }: Named): string => metadata.namespace || "default";
export const idOf = (object: Named): string => `${namespaceOf(object)}/${object.metadata.name}`;

export const requiredAntiAffinity = ({ affinity }: PodSpec): PodAffinityTerm[] =>
  affinity?.podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? [];

/** Preferences come in the order in which they are given up. */
export function podTermsOf({ affinity, topologySpreadConstraints }: PodSpec): PodTerm[] {
  const spreads = (topologySpreadConstraints ?? []).map((source): PodTerm => ({
    kind: "spread",
    required: source.whenUnsatisfiable !== "ScheduleAnyway",
    source,
  }));
  return [
    ...termsOf("affinity", affinity?.podAffinity),
    ...termsOf("anti-affinity", affinity?.podAntiAffinity),
    ...spreads,
  ];
}

function termsOf(kind: "affinity" | "anti-affinity", rules: PodAffinity | undefined): PodTerm[] {
  if (!rules) return [];
  const preferred = (rules.preferredDuringSchedulingIgnoredDuringExecution ?? []).toSorted(
    (a, b) => b.weight - a.weight,
  );
  return [
    ...(rules.requiredDuringSchedulingIgnoredDuringExecution ?? []).map((source) => ({ kind, required: true, source })),
    ...preferred.map(({ podAffinityTerm }) => ({ kind, required: false, source: podAffinityTerm })),
  ];
}

/** The pod labels that can change what a term means or whom it selects. */
export const labelKeysOf = (term: PodAffinityTerm): string[] => [
  ...selectorKeys(term.labelSelector),
  ...(term.matchLabelKeys ?? []),
  ...(term.mismatchLabelKeys ?? []),
];

export function selectionOf(term: PodAffinityTerm, owner: Pod): Selection {
  const own = (keys: string[] | undefined, operator: "In" | "NotIn") =>
    (keys ?? []).flatMap((key) => {
      const value = labelOf(owner.metadata.labels, key);
      return value === undefined ? [] : [{ key, operator, values: [value] }];
    });
  const selector = term.labelSelector && {
    matchLabels: term.labelSelector.matchLabels,
    matchExpressions: [
      ...(term.labelSelector.matchExpressions ?? []),
      ...own(term.matchLabelKeys, "In"),
      ...own(term.mismatchLabelKeys, "NotIn"),
    ],
  };
  const { namespaceSelector } = term;
  const namespaces = term.namespaces?.length ? term.namespaces : namespaceSelector ? [] : [namespaceOf(owner)];
  const topologyKey = stableKey(term.topologyKey);
  const id = JSON.stringify([topologyKey, selector, namespaces, namespaceSelector]);
  return { id, topologyKey, selector, needed: neededBy(selector), namespaces, namespaceSelector };
}

const isRequiredAffinity = ({ kind, required }: PodTerm) => kind === "affinity" && required;

/** For required affinity, kube-scheduler counts only the pods that match all of the owner's required terms at once. */
export function selectionAmong(terms: PodTerm[], term: PodTerm, owner: Pod): Selection {
  const own = selectionOf(term.source, owner);
  const others = isRequiredAffinity(term) ? terms.filter((each) => each !== term && isRequiredAffinity(each)) : [];
  if (others.length === 0) return own;
  const also = others.map(({ source }) => selectionOf(source, owner));
  return { ...own, id: [own, ...also].map(({ id }) => id).join(), also };
}

function neededBy(selector: LabelSelector | undefined): Selection["needed"] {
  for (const [key, value] of Object.entries(selector?.matchLabels ?? {})) return { key, value };
  const only = selector?.matchExpressions?.findLast(
    ({ operator, values }) => operator === "In" && values?.length === 1,
  );
  return only && { key: only.key, value: only.values![0]! };
}

export function selects(selection: Selection, pod: Pod, labelsOf: (namespace: string) => Labels): boolean {
  if (!matchesSelector(selection.selector, pod.metadata.labels)) return false;
  if (selection.also?.some((other) => !selects(other, pod, labelsOf))) return false;
  const namespace = namespaceOf(pod);
  if (selection.namespaces.includes(namespace)) return true;
  return Boolean(selection.namespaceSelector) && matchesSelector(selection.namespaceSelector, labelsOf(namespace));
}
