// What each pod of a plan asks for through its claims: devices, a certain node, or a place beside another pod.
import type { Pod, PodAffinityTerm } from "../../api/core/kubernetes.ts";
import { LABEL } from "../../api/names.ts";
import { cached, lazy } from "../../util/memo.ts";
import { meetsAny, requirementsOf, type Terms } from "../pods/node-rules.ts";
import type { PodProblem } from "../pods/pod-rules.ts";
import { idOf } from "../pods/pod-terms.ts";
import type { PodVolume } from "../pods/volumes.ts";
import type { PlanNode } from "../types.ts";
import { claimsOf, heldRanks, type PodClaim } from "./pod-claims.ts";
import type { ClaimRequests } from "./requests.ts";
import type { Devices } from "./types.ts";

export interface DeviceDemand {
  /** Equal for pods that ask for the same. */
  id: string;
  /** The claims that it brings to a new node, and what the pod calls them. */
  claims: ClaimRequests[];
  sources: string[];
  /** For a pod that is being moved and has a `firstAvailable`: the alternatives that it has now. */
  held?: number[];
  /** Claims that already tie it to a node, as a volume would. */
  ties: PodVolume[];
  /** Why it must be beside another pod, which brings a claim that they share. */
  follows?: string;
  /** The pod with the label or the affinity that keeps those pods together. */
  pod: Pod;
}

/** Gives a function from each of the pods, in turn, to its demand. */
export function deviceDemands(pods: Pod[], nodes: PlanNode[], devices: Devices | undefined) {
  /** By named claim: a node where a pod that uses it is to stay. */
  const hosts = lazy(() => {
    const placed = new Set(pods.map(idOf));
    const found = new Map<string, PlanNode>();
    for (const node of nodes) {
      for (const pod of node.pods) {
        if (!pod.spec.resourceClaims || placed.has(idOf(pod))) continue;
        for (const { key, isNamed } of claimsOf(pod, devices!)) if (isNamed) found.set(key, node);
      }
    }
    return found;
  });
  const leaders = new Map<string, Pod>();

  /** Where a claim must be used, unless it will be allocated afresh. */
  function tieOf({ key, isNamed, object }: PodClaim, pod: Pod): Terms | undefined {
    const { allocation, reservedFor = [] } = object?.status ?? {};
    const terms = allocation && (allocation.nodeSelector?.nodeSelectorTerms.map(requirementsOf) ?? []);
    if (!isNamed) return pod.spec.nodeName ? undefined : terms;
    if (terms?.length === 0 || reservedFor.some(({ resource }) => resource !== "pods")) return terms;
    const host = hosts().get(key);
    if (host && !(terms && meetsAny(terms, host.labels)))
      return [[{ key: LABEL.hostname, operator: "In", values: [host.labels[LABEL.hostname] ?? host.name] }]];
    // Kubernetes frees a claim when its last pod has gone.
    return host || nodes.some(({ closed, labels }) => !closed && terms && meetsAny(terms, labels)) ? terms : undefined;
  }

  return (pod: Pod): DeviceDemand | PodProblem => {
    if (!devices || devices.problem)
      return { problem: `it has resourceClaims, but ${devices?.problem ?? "they have yet to be read"}` };
    const demand: DeviceDemand = { id: "", claims: [], sources: [], ties: [], pod };
    const named: PodClaim[] = [];
    const held: number[] = [];
    for (const claim of claimsOf(pod, devices)) {
      const { key, source, wanted } = claim;
      const terms = claim.object?.metadata.deletionTimestamp ? undefined : tieOf(claim, pod);
      if (terms) {
        demand.ties.push({ claim: key, driver: undefined, terms, source });
        continue;
      }
      if ("problem" in wanted) return wanted;
      if (claim.isNamed) named.push(claim);
      if (leaders.has(key)) continue;
      demand.claims.push(wanted);
      demand.sources.push(source);
      held.push(...heldRanks(wanted, claim.object));
    }
    const hasChoice = demand.claims.some(({ requests }) => requests.some(({ length }) => length > 1));
    if (hasChoice && pod.spec.nodeName) demand.held = held;
    for (const { key, source } of named) {
      const leader = cached(leaders, key, () => pod);
      demand.pod = leader === pod ? labelled(demand.pod, source) : following(demand.pod, source);
      if (leader !== pod) demand.follows = `shares its ${source} with pod ${idOf(leader)}`;
    }
    demand.id =
      JSON.stringify([demand.sources, demand.follows, demand.held]) + demand.claims.map(({ id }) => id).join();
    return demand;
  };
}

const labelled = (pod: Pod, key: string): Pod => ({
  ...pod,
  metadata: { ...pod.metadata, labels: { ...pod.metadata.labels, [key]: "first" } },
});

function following(pod: Pod, key: string): Pod {
  const { affinity } = pod.spec;
  const term: PodAffinityTerm = { topologyKey: LABEL.hostname, labelSelector: { matchLabels: { [key]: "first" } } };
  const required = [...(affinity?.podAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? []), term];
  const podAffinity = { ...affinity?.podAffinity, requiredDuringSchedulingIgnoredDuringExecution: required };
  return { ...pod, spec: { ...pod.spec, affinity: { ...affinity, podAffinity } } };
}
