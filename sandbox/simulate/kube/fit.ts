// Kubernetes' rules for where a pod may go, written apart from the planner so that each checks the other.
import type {
  Node,
  NodeSelector,
  NodeSelectorTerm,
  Pod,
  PodSpec,
  Taint,
  Toleration,
} from "../../../shared/api/core/kubernetes.ts";
import { addResources, parseResources, type Resources } from "../../../shared/api/core/quantity.ts";
import { cached } from "../../../shared/util/memo.ts";
import { hasLabels, holds } from "./filters.ts";

const requestsByContainers = new WeakMap<object, Resources>();

/** What a pod takes from its node, counting itself as one of `pods`. */
export const requestsOf = ({ spec }: Pod): Resources =>
  cached(requestsByContainers, spec.containers, () => sumRequests(spec));

const scoredByContainers = new WeakMap<object, Resources>();

/** For scoring, a container that asks for no CPU or no memory counts as asking for a little. */
export const scoredRequestsOf = ({ spec }: Pod): Resources =>
  cached(scoredByContainers, spec.containers, () => sumRequests(spec, { cpu: "100m", memory: "200Mi" }));

function sumRequests(spec: PodSpec, defaults = {}): Resources {
  const asked = ({ resources }: PodSpec["containers"][number]) =>
    parseResources({ ...defaults, ...resources?.limits, ...resources?.requests });
  const peaks: Resources[] = [];
  let sidecars: Resources = {};
  for (const container of spec.initContainers ?? []) {
    peaks.push(addResources(sidecars, asked(container)));
    if (container.restartPolicy === "Always") sidecars = peaks.at(-1)!;
  }
  const total = spec.containers.map(asked).reduce(addResources, { ...sidecars, pods: 1 });
  for (const peak of peaks) for (const name in peak) total[name] = Math.max(total[name] ?? 0, peak[name]!);
  return addResources(total, parseResources(spec.overhead));
}

export const tolerationFor = (spec: PodSpec, taint: Taint): Toleration | undefined =>
  spec.tolerations?.find(
    ({ key, operator, value = "", effect }) =>
      (!effect || effect === taint.effect) &&
      (!key || key === taint.key) &&
      (operator === "Exists" || value === (taint.value ?? "")),
  );

export const toleratesNode = (spec: PodSpec, node: Node): boolean =>
  (node.spec.taints ?? []).every((taint) => taint.effect === "PreferNoSchedule" || tolerationFor(spec, taint));

export const matchesTerm = ({ matchExpressions = [], matchFields = [] }: NodeSelectorTerm, node: Node): boolean =>
  matchExpressions.length + matchFields.length > 0 &&
  matchExpressions.every((expression) => holds(expression, node.metadata.labels)) &&
  matchFields.every((expression) => holds(expression, { "metadata.name": node.metadata.name }));

export const selectsNode = (selector: NodeSelector | undefined, node: Node): boolean =>
  !selector || selector.nodeSelectorTerms.some((term) => matchesTerm(term, node));

/** The one node that a DaemonSet's pod is meant for. */
export function pinnedNodeOf({ spec }: Pod): string | undefined {
  const terms = spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
  const field = terms?.length === 1 ? terms[0]!.matchFields?.[0] : undefined;
  return field?.operator === "In" ? field.values?.[0] : undefined;
}

export const wantsNode = (spec: PodSpec, node: Node): boolean =>
  hasLabels(spec.nodeSelector, node.metadata.labels) &&
  selectsNode(spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution, node);

export const hostPortsOf = ({ spec }: Pod): string[] =>
  spec.containers.flatMap(({ ports = [] }) =>
    ports.filter((port) => port.hostPort).map((port) => `${port.protocol ?? "TCP"} ${port.hostPort}`),
  );
