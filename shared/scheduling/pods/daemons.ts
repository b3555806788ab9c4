import type { DaemonSet, Pod } from "../../api/core/kubernetes.ts";
import type { Resources } from "../../api/core/quantity.ts";
import { blockingTaint } from "../matching/taints.ts";
import { hostPortsOf, type HostPort } from "./host-ports.ts";
import { meetsAny, nodeRulesOf, type LabelsAndTaints, type NodeRules } from "./node-rules.ts";
import { idOf, namespaceOf, requiredAntiAffinity, selectionOf, type Selection } from "./pod-terms.ts";
import { CRITICAL, priorityOf } from "./priority.ts";
import { addTo, podRequests, specRequests } from "./requests.ts";
import { whyTooLarge } from "./rule-limits.ts";

export interface Daemon extends NodeRules {
  /** `namespace/name`. */
  id: string;
  daemonSet: DaemonSet;
  /** One of its pods, as other pods' rules see it. */
  pod: Pod;
  /** Its required anti-affinity. */
  repels: Selection[];
  /** Infinity where it is unknown, so that no pod counts on preempting it. */
  priority: number;
  critical: boolean;
  requests: Resources;
  ports: HostPort[];
}

/** A node, real or possible, with the DaemonSets that it will have. */
export interface NodeWithDaemons extends LabelsAndTaints {
  readonly daemons: Daemon[];
}

export const runsOn = (daemon: Daemon, node: LabelsAndTaints): boolean =>
  !blockingTaint(daemon.tolerations, node.taints) && meetsAny(daemon.terms, node.labels);

export const loadOf = (daemons: Daemon[]): Resources =>
  daemons.reduce<Resources>((sum, { requests }) => addTo(sum, requests), {});

/** A resource that the node lacks altogether may yet come from a device plugin. */
export function fitsIn(requests: Resources, allocatable: Resources): boolean {
  for (const name in requests) if (requests[name]! > (allocatable[name] || Infinity)) return false;
  return true;
}

/** Those that find room on an empty node, taken in order. The pods of the rest stay Pending, and take none. */
export function fittingOn(allocatable: Resources, daemons: Daemon[]): Daemon[] {
  if (fitsIn(loadOf(daemons), allocatable)) return daemons;
  const fitting: Daemon[] = [];
  for (const daemon of daemons) if (fitsIn(loadOf([...fitting, daemon]), allocatable)) fitting.push(daemon);
  return fitting;
}

export function daemonSetOf({ metadata }: Pod): string | undefined {
  const owner = metadata.ownerReferences?.find(({ kind }) => kind === "DaemonSet");
  return owner && `${namespaceOf({ metadata })}/${owner.name}`;
}

/**
 * `livePods` holds each node's pods by DaemonSet. The newest is a better sample than the template, since admission
 * may have added default requests or sidecars. The highest priority comes first.
 */
export function daemonsOf(daemonSets: DaemonSet[], livePods: Map<string, Pod>[]): Daemon[] {
  const daemons = daemonSets.flatMap((daemonSet) => {
    const id = idOf(daemonSet);
    let newest: Pod | undefined;
    for (const onNode of livePods) {
      const pod = onNode.get(id);
      if (pod && (!newest || (pod.metadata.creationTimestamp ?? "") > (newest.metadata.creationTimestamp ?? "")))
        newest = pod;
    }
    try {
      return whyTooLarge(daemonSet.spec.template.spec) ? [] : [read(daemonSet, newest)];
    } catch {
      // A template that cannot be read makes no pods, so it takes no room.
      return [];
    }
  });
  return daemons.sort((a, b) => b.priority - a.priority || 0);
}

function read(daemonSet: DaemonSet, live: Pod | undefined): Daemon {
  const { metadata, spec } = daemonSet.spec.template;
  const { name, namespace } = daemonSet.metadata;
  const pod: Pod = { apiVersion: "v1", kind: "Pod", metadata: { name, namespace, labels: metadata?.labels }, spec };
  return {
    ...nodeRulesOf(spec),
    id: idOf(daemonSet),
    daemonSet,
    pod,
    repels: requiredAntiAffinity(spec).map((term) => selectionOf(term, pod)),
    priority: spec.priority ?? live?.spec.priority ?? Infinity,
    critical: (priorityOf(spec, []) ?? 0) >= CRITICAL,
    requests: live ? podRequests(live) : specRequests(spec),
    ports: hostPortsOf(live?.spec ?? spec),
  };
}
