// Checks on a NodePool that its CRD cannot make.
import { parseDuration } from "../../util/duration.ts";
import { parseHeadroom } from "./headroom.ts";
import { parseKubeletAnnotation } from "./kubelet.ts";
import { isLabelKey, isLabelValue } from "../core/labels.ts";
import { ANNOTATION, LABEL } from "../names.ts";
import type { NodePool } from "./node-pool.ts";
import { parseQuantity } from "../core/quantity.ts";

type Template = NodePool["spec"]["template"];

/** All that Karpenter accepts, though no node of Joinery's has the type `reserved`. */
const KNOWN_TYPES = ["on-demand", "spot", "reserved"];

/** What is wrong with a pool that the API server has accepted. Each problem names its field and its cure. */
export function poolProblems(pool: NodePool): string[] {
  const { template, limits = {} } = pool.spec;
  return [
    ...Object.entries(template.metadata?.labels ?? {}).flatMap(([key, value]) =>
      syntaxProblems("spec.template.metadata.labels", key, value),
    ),
    ...taintProblems(template.spec),
    ...requirementProblems(template.spec),
    ...durationProblems(pool),
    ...Object.entries(limits)
      .filter(([name, amount]) => parseQuantity(name, amount) < 0)
      .map(([name]) => `spec.limits: ${name} must not be negative`),
    ...annotationProblems(pool.metadata.annotations ?? {}),
  ];
}

/** `joinery.dev/minimum-saving`, such as `5%`, as a fraction. */
export function parseMinimumSaving(text: string): number | undefined {
  return /^(100|\d{1,2}(\.\d+)?)%$/.test(text) ? parseFloat(text) / 100 : undefined;
}

/** `joinery.dev/eviction-price`, such as `15m`, in milliseconds. */
export function parseEvictionPrice(text: string): number | undefined {
  const ms = parseDuration(text);
  return ms !== undefined && ms >= 0 && ms < Infinity ? ms : undefined;
}

function syntaxProblems(field: string, key: string, value = ""): string[] {
  const rule = "at most 63 letters, digits and - _ . with a letter or digit at each end";
  if (!isLabelKey(key)) return [`${field}: the key ${JSON.stringify(key)} must be an optional domain/, then ${rule}`];
  return isLabelValue(value) ? [] : [`${field}: the value of ${key} must be ${rule}`];
}

function taintProblems(spec: Template["spec"]): string[] {
  const seen = new Set<string>();
  return (["taints", "startupTaints"] as const).flatMap((list) =>
    (spec[list] ?? []).flatMap(({ key, value, effect }) => {
      const [field, pair] = [`spec.template.spec.${list}`, `${key}:${effect}`];
      if (seen.has(pair)) return [`${field}: ${pair} is repeated; keep it once, in taints or in startupTaints`];
      seen.add(pair);
      return syntaxProblems(field, key, value);
    }),
  );
}

function requirementProblems(spec: Template["spec"]): string[] {
  const field = "spec.template.spec.requirements";
  return spec.requirements.flatMap(({ key, operator, values = [], minValues = 1 }) => {
    const known = KNOWN_TYPES.filter((type) => values.includes(type));
    if (key !== LABEL.capacityType || operator !== "In" || known.length >= minValues) return syntaxProblems(field, key);
    return [`${field}: ${key} needs at least ${minValues} of ${KNOWN_TYPES.join(", ")}`];
  });
}

function durationProblems({ spec }: NodePool): string[] {
  const durations = {
    "spec.template.spec.expireAfter": spec.template.spec.expireAfter,
    "spec.template.spec.terminationGracePeriod": spec.template.spec.terminationGracePeriod,
    "spec.disruption.consolidateAfter": spec.disruption.consolidateAfter,
  };
  return Object.entries(durations)
    .filter(([, text]) => text !== undefined && parseDuration(text) === undefined)
    .map(([field]) => `${field}: must be shorter than 292 years`);
}

function annotationProblems(annotations: Record<string, string>): string[] {
  const problems: string[] = [];
  const ttl = annotations[ANNOTATION.registrationTtl];
  const ttlMs = parseDuration(ttl ?? "") ?? 0;
  if (ttl !== undefined && (ttlMs <= 0 || ttlMs === Infinity)) {
    problems.push(`annotation ${ANNOTATION.registrationTtl} must be a positive duration, such as 15m`);
  }
  const saving = annotations[ANNOTATION.minimumSaving];
  if (saving !== undefined && parseMinimumSaving(saving) === undefined) {
    problems.push(`annotation ${ANNOTATION.minimumSaving} must be a percentage from 0% to 100%, such as 5%`);
  }
  const price = annotations[ANNOTATION.evictionPrice];
  if (price !== undefined && parseEvictionPrice(price) === undefined) {
    problems.push(
      `annotation ${ANNOTATION.evictionPrice} must be a duration, such as 15m: the time for which the pool's average pod could run at that price`,
    );
  }
  const headroom = parseHeadroom(annotations);
  if (headroom && "problem" in headroom) problems.push(headroom.problem);
  const kubelet = annotations[ANNOTATION.kubeletCompatibility];
  const parsed = kubelet ? parseKubeletAnnotation(ANNOTATION.kubeletCompatibility, kubelet) : undefined;
  if (parsed && "problem" in parsed) problems.push(parsed.problem);
  return problems;
}
