import type { Container, ContainerStatus, Pod, PodSpec } from "../../api/core/kubernetes.ts";
import { parseResources, type Resources } from "../../api/core/quantity.ts";
import { cached, perObject } from "../../util/memo.ts";

/** What a pod takes from a node, its one pod slot included. The result is shared: do not change it. */
export function podRequests({ spec, status }: Pod): Resources {
  const running = status?.containerStatuses;
  if (!running?.some(({ resources, allocatedResources }) => resources ?? allocatedResources)) return specRequests(spec);
  const [shared, starting] = [sharedSpec(spec), status?.initContainerStatuses];
  const known = knownResized.get(running);
  if (known?.spec === shared && known.starting === starting) return known.requests;
  const requests = total(spec, [...running, ...(starting ?? [])]);
  knownResized.set(running, { spec: shared, starting, requests });
  return requests;
}

export const specRequests = (spec: PodSpec): Resources => sharedRequests(sharedSpec(spec));

const sharedRequests = perObject((spec: PodSpec) => total(spec, []));
const knownResized = new WeakMap<
  ContainerStatus[],
  { spec: PodSpec; starting: ContainerStatus[] | undefined; requests: Resources }
>();
const firstSpecs = new WeakMap<Container[], PodSpec>();

/** One spec for all the replicas whose specs are made of the same parts, on whichever node and with whichever volumes. */
function sharedSpec(spec: PodSpec): PodSpec {
  const first = cached(firstSpecs, spec.containers, () => spec);
  return first === spec || (hasPartsOf(first, spec) && hasPartsOf(spec, first)) ? first : spec;
}

function hasPartsOf(a: PodSpec, b: PodSpec): boolean {
  let key: keyof PodSpec;
  for (key in b) if (a[key] !== b[key] && key !== "nodeName" && key !== "volumes") return false;
  return a.volumes?.length === b.volumes?.length;
}

function total(spec: PodSpec, statuses: ContainerStatus[]): Resources {
  const running: Resources = {};
  const starting: Resources = {};
  for (const container of spec.initContainers ?? []) {
    if (container.restartPolicy === "Always") addTo(running, containerRequests(container, statuses));
    else raiseTo(starting, addTo(containerRequests(container, []), running));
  }
  for (const container of spec.containers) addTo(running, containerRequests(container, statuses));
  raiseTo(running, starting);
  const requests = spec.resources
    ? { ...parseResources(spec.resources.limits), ...running, ...parseResources(spec.resources.requests) }
    : running;
  addTo(requests, parseResources(spec.overhead));
  requests.pods = 1;
  return requests;
}

function containerRequests({ name, resources }: Container, statuses: ContainerStatus[]): Resources {
  // The API server copies limits to missing requests on pods, but not on templates.
  const requests = parseResources(
    resources?.limits ? { ...resources.limits, ...resources.requests } : resources?.requests,
  );
  // During a resize the node holds the larger of the old and the new figure.
  const status = statuses.find((each) => each.name === name);
  if (status) {
    raiseTo(requests, parseResources(status.resources?.requests));
    raiseTo(requests, parseResources(status.allocatedResources));
  }
  return requests;
}

export function addTo(sum: Resources, more: Resources): Resources {
  for (const name in more) sum[name] = (sum[name] ?? 0) + more[name]!;
  return sum;
}

function raiseTo(peak: Resources, other: Resources): void {
  for (const name in other) peak[name] = Math.max(peak[name] ?? 0, other[name]!);
}
