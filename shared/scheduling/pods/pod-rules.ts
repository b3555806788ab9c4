import type { Pod, PodSpec } from "../../api/core/kubernetes.ts";
import { LABEL } from "../../api/names.ts";
import { LARGEST_AMOUNT, type Resources } from "../../api/core/quantity.ts";
import type { Requirement } from "../../api/core/requirement.ts";
import { cached } from "../../util/memo.ts";
import { messageOf } from "../../util/text.ts";
import { hostPortsOf, type HostPort } from "./host-ports.ts";
import { nodeRulesOf, requirementsOf, type NodeRules, type Terms } from "./node-rules.ts";
import { labelKeysOf, podTermsOf, type PodTerm } from "./pod-terms.ts";
import { podRequests } from "./requests.ts";
import { whyTooLarge } from "./rule-limits.ts";

/** Everything in a pod's spec that decides where it may run, but for its volumes. */
export interface PodRules extends NodeRules {
  /** Equal for pods whose rules are equal. */
  id: string;
  requests: Resources;
  /** Heaviest first. */
  preferredTerms: Terms;
  podTerms: PodTerm[];
  /** The pod labels that `podTerms` look at. */
  labelKeys: string[];
  ports: HostPort[];
  /** It can preempt pods whose priority is below this. */
  preemptsBelow: number;
}

/** Why no node can be planned for a pod, whatever the pools offer. */
export interface PodProblem {
  problem: string;
}

// Keyed by the requests, which are one object only for specs whose rules are the same.
const known = new WeakMap<Resources, PodRules | PodProblem>();

export function podRulesOf(pod: Pod): PodRules | PodProblem {
  try {
    const requests = podRequests(pod);
    return cached(known, requests, () => read(pod.spec, requests));
  } catch (error) {
    return { problem: `its spec cannot be read: ${messageOf(error)}` };
  }
}

/** Whether the pod asks to stay off every pool's nodes. Its owner needs no event about that. */
export function avoidsPools({ spec }: Pod): boolean {
  if (whyTooLarge(spec)) return false;
  const { terms } = nodeRulesOf(spec);
  const avoids = ({ key, operator }: Requirement) => key === LABEL.nodePool && operator === "DoesNotExist";
  return terms.length > 0 && terms.every((term) => term.some(avoids));
}

function read(spec: PodSpec, requests: Resources): PodRules | PodProblem {
  const tooLarge = whyTooLarge(spec, requests);
  if (tooLarge) return { problem: tooLarge };
  const { terms, tolerations } = nodeRulesOf(spec);
  const podTerms = podTermsOf(spec);
  const preferredTerms = (spec.affinity?.nodeAffinity?.preferredDuringSchedulingIgnoredDuringExecution ?? [])
    .toSorted((a, b) => b.weight - a.weight)
    .map(({ preference }) => requirementsOf(preference));
  if (terms.length === 0) return { problem: "its required node affinity has only empty terms, which match no node" };
  const problem = malformed(requests, [...terms, ...preferredTerms], tolerations, podTerms);
  if (problem) return { problem };

  const ports = hostPortsOf(spec);
  const preemptsBelow = spec.preemptionPolicy === "Never" ? -Infinity : (spec.priority ?? 0);
  const id = JSON.stringify([requests, terms, tolerations, preferredTerms, podTerms, ports, preemptsBelow]);
  const labelKeys = podTerms.flatMap(({ source }) => labelKeysOf(source));
  return { id, requests, terms, tolerations, preferredTerms, podTerms, labelKeys, ports, preemptsBelow };
}

// The API server refuses all of these, but manifests reach `joinery plan` without passing it.
function malformed(requests: Resources, terms: Terms, tolerations: unknown, podTerms: PodTerm[]): string | undefined {
  const negative = Object.keys(requests).find((name) => !(requests[name]! >= 0 && requests[name]! < LARGEST_AMOUNT));
  if (negative) return `its request for ${negative} is negative or too large`;
  if (!Array.isArray(tolerations) || !tolerations.every(Boolean))
    return "its tolerations are not a list of tolerations";
  const expressions = podTerms.flatMap(({ source }) => source.labelSelector?.matchExpressions ?? []);
  const unlisted = [...terms.flat(), ...expressions].find(({ key, values }) => !key || !Array.isArray(values ?? []));
  if (unlisted) return `its expression ${JSON.stringify(unlisted)} needs a key and a list of values`;
  for (const term of podTerms) {
    if (!term.source.topologyKey) return `its ${term.kind} rule has no topologyKey`;
    if (term.kind === "spread" && !(term.source.maxSkew >= 1)) return "its spread rule needs a maxSkew of 1 or more";
  }
  return undefined;
}
