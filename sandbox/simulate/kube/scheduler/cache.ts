import type { Node, Pod, PodAffinityTerm, ResourceList } from "../../../../shared/api/core/kubernetes.ts";
import { LABEL } from "../../../../shared/api/names.ts";
import { parseResources, type Resources } from "../../../../shared/api/core/quantity.ts";
import { cached, perObject } from "../../../../shared/util/memo.ts";
import { selects } from "../filters.ts";
import { requestsOf, scoredRequestsOf } from "../fit.ts";
import { BySelector, PodsByLabel } from "../label-index.ts";
import { hasFinished } from "../server.ts";

/** What the pods that are bound to one name take. They may be there before their Node, and after it. */
interface Load {
  pods: Map<string, Pod>;
  used: Resources;
  /** As `used`, with the default requests that only scoring counts. */
  scored: Resources;
}

export interface NodeInfo extends Load {
  node: Node;
  allocatable: Resources;
}

const parsedOnce = perObject((list: ResourceList) => parseResources(list));
export const allocatableOf = (node: Node): Resources => parsedOnce(node.status?.allocatable ?? {});
export const domainOf = (node: Node, key: string) => node.metadata.labels?.[key];
export const controllerOf = (pod: Pod) => pod.metadata.ownerReferences?.find((owner) => owner.controller);
export const occupiesNode = (pod: Pod | undefined): pod is Pod => Boolean(pod?.spec.nodeName) && !hasFinished(pod!);

/** Whether a term of `owner`'s speaks of `other`. */
export const covers = (term: PodAffinityTerm, owner: Pod, other: Pod): boolean =>
  (term.namespaces?.includes(other.metadata.namespace!) ?? owner.metadata.namespace === other.metadata.namespace) &&
  selects(term.labelSelector, other.metadata.labels);

export function countPods({ pods }: NodeInfo, matches: (pod: Pod) => boolean): number {
  let count = 0;
  for (const pod of pods.values()) if (matches(pod)) count++;
  return count;
}

function termsOf({ spec: { affinity } }: Pod): PodAffinityTerm[] {
  if (!affinity) return [];
  return [affinity.podAffinity, affinity.podAntiAffinity].flatMap((side) => [
    ...(side?.requiredDuringSchedulingIgnoredDuringExecution ?? []),
    ...(side?.preferredDuringSchedulingIgnoredDuringExecution ?? []).map(({ podAffinityTerm }) => podAffinityTerm),
  ]);
}

function add(total: Resources, part: Resources, sign: number): void {
  for (const name in part) total[name] = (total[name] ?? 0) + sign * part[name]!;
}

/** The scheduler's view of the nodes and what is bound to them. */
export class NodeCache {
  /** Bound pods with terms about other pods. */
  private readonly withAffinity = new BySelector<Pod>();
  private readonly byLabel = new PodsByLabel();
  private readonly byController = new Map<string | undefined, Map<string, Pod>>();
  private readonly loads = new Map<string, Load>();
  private readonly byName = new Map<string, NodeInfo>();
  private ordered?: NodeInfo[];

  get(nodeName: string): NodeInfo | undefined {
    return this.byName.get(nodeName);
  }

  /** In the order in which they are searched: one from each zone in turn. */
  all(): NodeInfo[] {
    if (this.ordered) return this.ordered;
    const seen = new Map<string | undefined, number>();
    const turns = [...this.byName.values()].map((info) => {
      const zone = domainOf(info.node, LABEL.zone);
      const turn = seen.get(zone) ?? 0;
      seen.set(zone, turn + 1);
      return { info, turn };
    });
    return (this.ordered = turns.sort((a, b) => a.turn - b.turn).map(({ info }) => info));
  }

  setNode(name: string, node: Node | undefined): void {
    const known = this.byName.get(name);
    if (node && known && domainOf(node, LABEL.zone) === domainOf(known.node, LABEL.zone))
      return void Object.assign(known, { node, allocatable: allocatableOf(node) });
    if (node) this.byName.set(name, { ...this.loadOn(name), node, allocatable: allocatableOf(node) });
    else this.byName.delete(name);
    this.ordered = undefined;
  }

  count(pod: Pod, sign: 1 | -1): void {
    const { pods, used, scored } = this.loadOn(pod.spec.nodeName!);
    const uid = pod.metadata.uid!;
    add(used, requestsOf(pod), sign);
    add(scored, scoredRequestsOf(pod), sign);
    const replicas = cached(this.byController, controllerOf(pod)?.uid, () => new Map<string, Pod>());
    if (sign < 0) {
      for (const each of [pods, replicas]) each.delete(uid);
      this.byLabel.replace(pod, undefined);
      for (const { labelSelector } of termsOf(pod)) this.withAffinity.delete(uid, labelSelector);
    } else {
      for (const each of [pods, replicas]) each.set(uid, pod);
      this.byLabel.replace(undefined, pod);
      for (const { labelSelector } of termsOf(pod)) this.withAffinity.set(uid, labelSelector, pod);
    }
  }

  /** The bound pods that a term of `owner`'s speaks of. */
  covered(term: PodAffinityTerm, owner: Pod): Pod[] {
    return this.byLabel.candidates(term.labelSelector).filter((other) => covers(term, owner, other));
  }

  /** The bound pods that have the same controller. */
  siblingsOf(pod: Pod): Pod[] {
    return [...(this.byController.get(controllerOf(pod)?.uid)?.values() ?? [])];
  }

  /** The bound pods with a term that may speak of this one. */
  withAffinityFor(pod: Pod): Set<Pod> {
    return new Set(this.withAffinity.candidates(pod.metadata.labels));
  }

  /** Counts pods in each domain of a label that has any. Nodes without the label are left out. */
  census(pods: Pod[], key: string, counts: (node: Node) => boolean = () => true): Map<string | undefined, number> {
    const totals = new Map<string | undefined, number>();
    for (const pod of pods) {
      const node = this.byName.get(pod.spec.nodeName!)?.node;
      const domain = node && domainOf(node, key);
      if (domain !== undefined && counts(node!)) totals.set(domain, (totals.get(domain) ?? 0) + 1);
    }
    return totals;
  }

  private loadOn(nodeName: string): Load {
    return cached(this.loads, nodeName, () => ({ pods: new Map(), used: {}, scored: {} }));
  }
}
