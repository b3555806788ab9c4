import type { Pod, TopologySpreadConstraint } from "../../api/core/kubernetes.ts";
import { cached } from "../../util/memo.ts";
import type { PodRules } from "./pod-rules.ts";
import { podTermsOf } from "./pod-terms.ts";

const SPREAD_OWNERS = new Set(["ReplicaSet", "StatefulSet", "ReplicationController"]);
const DIFFERS_IN_A_STATEFUL_SET = new Set([
  "statefulset.kubernetes.io/pod-name",
  "apps.kubernetes.io/pod-index",
  "controller-revision-hash",
]);

/**
 * Gives a function that adds kube-scheduler's default constraints to a pod that has none. kube-scheduler selects by
 * the pod's owner and Services. The labels that the owner gave the pod pick out the same pods, and need no more reads.
 */
export function defaultSpreader(constraints: TopologySpreadConstraint[]): (pod: Pod, rules: PodRules) => PodRules {
  const known = new Map<string, PodRules>();
  return ({ metadata, spec }, rules) => {
    if (constraints.length === 0 || spec.topologySpreadConstraints?.length) return rules;
    if (!metadata.ownerReferences?.some(({ kind }) => SPREAD_OWNERS.has(kind))) return rules;
    const keys = Object.keys(metadata.labels ?? {}).filter((key) => !DIFFERS_IN_A_STATEFUL_SET.has(key));
    if (keys.length === 0) return rules;

    const id = rules.id + keys.sort().join();
    return cached(known, id, () => {
      const topologySpreadConstraints = constraints.map((each) => ({
        ...each,
        labelSelector: {},
        matchLabelKeys: keys,
      }));
      const podTerms = podTermsOf({ ...spec, topologySpreadConstraints });
      return { ...rules, id, podTerms, labelKeys: [...rules.labelKeys, ...keys] };
    });
  };
}
