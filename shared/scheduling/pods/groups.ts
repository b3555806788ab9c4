import type { DaemonSet, Labels, Pod } from "../../api/core/kubernetes.ts";
import type { Resources } from "../../api/core/quantity.ts";
import { cached } from "../../util/memo.ts";
import { deviceDemands, type DeviceDemand } from "../devices/demand.ts";
import { labelOf } from "../matching/requirements.ts";
import { attachCounter } from "../supply/attach-limits.ts";
import { BoundPods } from "../supply/bound-pods.ts";
import type { Plan, PlanInput, PlanNode, Storage } from "../types.ts";
import { defaultSpreader } from "./default-spread.ts";
import { podRulesOf, type PodProblem, type PodRules } from "./pod-rules.ts";
import { labelKeysOf, namespaceOf, requiredAntiAffinity } from "./pod-terms.ts";
import { volumesOf, type PodVolume } from "./volumes.ts";

/** Pods that no rule can tell apart. */
export interface Group {
  rules: PodRules;
  /** The first pod's volumes that are tied to some nodes. The other pods' are tied alike. */
  volumes: PodVolume[];
  /** The room for volumes that each pod takes on a new node. */
  attached: Resources;
  devices?: DeviceDemand;
  sample: Pod;
  pods: Pod[];
}

/** Only the labels and namespaces that some rule looks at split a group. `refused` pods can run on no node at all. */
export function groupPods(
  pods: Pod[],
  {
    storage,
    nodes,
    defaultSpread = [],
    daemonSets,
    devices,
  }: Pick<PlanInput, "storage" | "nodes" | "defaultSpread" | "daemonSets" | "devices">,
) {
  const refused: Plan["unschedulable"] = [];
  const withDefaultSpread = defaultSpreader(defaultSpread);
  const demandOf = deviceDemands(pods, nodes, devices);
  const demands = new Map<Pod, DeviceDemand>();
  const allRules = pods.map((pod) => {
    let rules = podRulesOf(pod);
    if (pod.spec.resourceClaims?.length && "id" in rules) {
      const demand = demandOf(pod);
      if ("problem" in demand) return demand;
      demands.set(pod, demand);
      rules = podRulesOf(demand.pod);
    }
    return "problem" in rules ? rules : withDefaultSpread(pod, rules);
  });

  const keys = selectedKeys(allRules, nodes, daemonSets);
  const labelIds = new Map<Labels | undefined, string>();
  const identityOf = (pod: Pod) => {
    if (!keys) return "";
    const { labels } = pod.metadata;
    return namespaceOf(pod) + cached(labelIds, labels, () => JSON.stringify(keys.map((key) => labelOf(labels, key))));
  };

  const countAttached = attachCounter(storage);
  const groups: Group[] = [];
  const byRules = new Map<string, Map<string, Group>>();
  pods.forEach((pod, index) => {
    const rules = allRules[index]!;
    if ("problem" in rules) return refused.push({ pod, reason: rules.problem });
    const all = readVolumes(pod, storage);
    if ("problem" in all) return refused.push({ pod, reason: all.problem });
    const demand = demands.size > 0 ? demands.get(pod) : undefined;
    if (demand) all.push(...demand.ties);
    const sample = demand?.pod ?? pod;
    const volumes = all.filter(({ terms }) => terms.length > 0);
    const attached = all.length > 0 ? countAttached(all) : {};

    const id =
      identityOf(sample) +
      (demand?.id ?? "") +
      (all.length > 0 ? JSON.stringify([volumes.map(({ terms }) => terms), attached]) : "");
    const alike = cached(byRules, rules.id, () => new Map());
    const group = cached(alike, id, () => ({ rules, volumes, attached, devices: demand, sample, pods: [] }));
    if (group.pods.push(pod) === 1) groups.push(group);
  });
  return { groups, refused };
}

/** The labels that pods select each other by. Undefined if none selects at all: an empty selector still has a namespace. */
function selectedKeys(
  allRules: (PodRules | PodProblem)[],
  nodes: PlanNode[],
  daemonSets: DaemonSet[],
): string[] | undefined {
  const selecting = [
    ...daemonSets
      .flatMap(({ spec }) => requiredAntiAffinity(spec.template.spec))
      .map((term) => ({ labelKeys: labelKeysOf(term) })),
    ...nodes.map(({ pods }) => BoundPods.of(pods)).filter((bound) => bound.repels),
    ...[...new Set(allRules)].filter((rules) => "id" in rules).filter(({ podTerms }) => podTerms.length > 0),
  ];
  return selecting.length > 0 ? [...new Set(selecting.flatMap(({ labelKeys }) => [...labelKeys]))] : undefined;
}

function readVolumes(pod: Pod, storage: Storage): PodVolume[] | PodProblem {
  const found: PodVolume[] = [];
  if (!pod.spec.volumes) return found;
  if (!Array.isArray(pod.spec.volumes) || !pod.spec.volumes.every(Boolean))
    return { problem: "its volumes are not a list of volumes" };
  for (const volume of volumesOf(pod, storage)) {
    if ("problem" in volume) return volume;
    found.push(volume);
  }
  return found;
}
