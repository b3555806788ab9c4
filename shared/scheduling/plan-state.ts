import { LABEL } from "../api/names.ts";
import { lazy, memoized } from "../util/memo.ts";
import { compareText } from "../util/text.ts";
import { newNodeDevices } from "./devices/new-node-devices.ts";
import { isAvoided } from "./matching/taints.ts";
import { constraintSteps } from "./pods/constraints.ts";
import { daemonsOf } from "./pods/daemons.ts";
import type { Group } from "./pods/groups.ts";
import { selects } from "./pods/pod-terms.ts";
import { attachLimitsOf } from "./supply/attach-limits.ts";
import { comingLabelsBeside } from "./supply/coming-labels.ts";
import { ExistingNode, podId, type NodeContext } from "./supply/existing-node.ts";
import { BASIC_RESOURCES } from "./supply/need.ts";
import { Supply } from "./supply/supply.ts";
import { nodeVariants } from "./supply/variants.ts";
import { downZonesOf, nodesByZone } from "./supply/zones.ts";
import { domainCounters } from "./topology/domain-counters.ts";
import { domainOptions } from "./topology/domain-options.ts";
import { strandedFollowers } from "./topology/followers.ts";
import { topologyOf } from "./topology/topology.ts";
import type { PlanInput } from "./types.ts";

export type PlanState = ReturnType<typeof planStateOf>;

/** The state of one attempt at a plan. Much of it is lazy, since many plans never need a new node. */
export function planStateOf(input: PlanInput, groups: Group[]) {
  const isClaiming = input.devices && groups.some(({ devices }) => devices);
  const newDevices = isClaiming ? newNodeDevices(input.devices!, input, groups) : undefined;
  const requested = groups.flatMap(({ rules, attached }) => [
    ...Object.keys(rules.requests).filter((name) => rules.requests[name]! > 0),
    ...Object.keys(attached),
  ]);
  if (newDevices) requested.push(...groups.flatMap(newDevices.takenBy).flatMap(Object.keys));
  const resources = [...new Set([...BASIC_RESOURCES, ...[...new Set(requested)].sort()])];
  const beingPlaced = lazy(() => new Set(input.pods.map(podId)));
  const namespaceLabels = memoized((name: string) => ({
    ...input.namespaces.find(({ metadata }) => metadata.name === name)?.metadata.labels,
    "kubernetes.io/metadata.name": name,
  }));
  const daemonPods = () => nodes.map(({ bound }) => bound.daemons);
  const context: NodeContext = {
    resources,
    daemons: lazy(() => daemonsOf(input.daemonSets, daemonPods())),
    lowestPriority: lazy(() => context.daemons().at(-1)?.priority ?? Infinity),
    attachLimits: attachLimitsOf(input),
    storage: input.storage,
    devices: input.devices,
    newDevices,
    selects: (selection, pod) => selects(selection, pod, namespaceLabels),
    withComingLabels: comingLabelsBeside(input.nodes),
    isBeingPlaced: (pod) => beingPlaced().has(podId(pod)),
  };
  const nodes: ExistingNode[] = input.nodes.map((node) => new ExistingNode(node, context));
  const counters = domainCounters(groups, nodes, context);
  const downZones = lazy(() => downZonesOf(input.nodes));
  const nodesInZone = lazy(() => nodesByZone(input.nodes));
  const supply = lazy(() => {
    const keys = new Set([...counters.topologyKeys(), ...(downZones().size > 0 ? [LABEL.zone] : [])]);
    return new Supply(input, context, nodeVariants(input.pools, groups, context, keys));
  });
  const options = domainOptions(supply, nodesInZone, downZones);
  const steps = constraintSteps(input, resources, counters, newDevices);
  return {
    /** The nodes that take pods, in the order in which they are tried. */
    openNodes: nodes
      .filter(({ node }) => !node.closed)
      .sort(
        ({ node: a }, { node: b }) =>
          Number(b.initialized) - Number(a.initialized) ||
          (a.order ?? 0) - (b.order ?? 0) ||
          Number(isAvoided(a.taints)) - Number(isAvoided(b.taints)) ||
          compareText(a.name, b.name),
      ),
    steps,
    newDevices,
    options,
    topology: topologyOf(supply, options),
    stranded: strandedFollowers(groups, steps, options, supply),
    supply,
    downZones,
    nodesInZone,
  };
}
