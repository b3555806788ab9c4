// What a large cluster holds, in the simulation and on the real control plane alike. The app brings up one model node
// of each size in each zone, and the rest are copies of those.
import { DEFAULT_SCOPES } from "../../../sandbox/azure/layout.ts";
import {
  classIn,
  daemonSet,
  disruptionBudget,
  onDemandPool,
  onePerNode,
  pendingPod,
  rollingDeployment,
} from "../../../sandbox/simulate/builders.ts";
import { LABEL } from "../../../shared/api/names.ts";
import { parseResources } from "../../../shared/api/core/quantity.ts";

export const SIZES = ["Standard_D8as_v5", "Standard_E8as_v5", "Standard_D16as_v5"];
const ZONES = ["southcentralus-1", "southcentralus-2", "southcentralus-3"];
export const DAEMONS = ["log-agent", "network-agent"].map((name) => daemonSet(name));
const ANCHOR_CPU = 4000;
/** A cluster that no move can make cheaper, so that every search goes on to its end. */
export const TIGHT = { sizes: SIZES.slice(0, 1), anchored: true, constrained: true };
/** Requests, as multiples of the mean. */
const WEIGHTS = [0.25, 0.5, 0.5, 1, 1, 1.25, 2.5];

export const poolOf = ({ sizes = SIZES, pool = {} }, disruption = undefined) =>
  onDemandPool({ sizes, ...pool, disruption });

const PROBE_TAINT = { key: "probe", effect: "NoSchedule" };

/** Where the pods that are timed go. It is in another subscription, so that ARM's limit on a burst is not in their wait. */
export const PROBE_POOL = [
  classIn("probe", DEFAULT_SCOPES[2]),
  onDemandPool({ name: "probe", nodeClass: "probe", sizes: SIZES.slice(0, 1), taints: [PROBE_TAINT] }),
];

/** It needs a node of its own. */
export const probePod = (name) =>
  pendingPod(name, { cpu: "7", nodeSelector: { [LABEL.nodePool]: "probe" }, tolerations: [PROBE_TAINT] });

export const isProbeVm = (path) => /\/virtualMachines\/\w+-probe-[^/]+$/i.test(path);

/** One pod for each model node. */
export const modelPods = ({ sizes = SIZES }) =>
  sizes.flatMap((size, first) =>
    ZONES.map((zone, second) => {
      const nodeSelector = { [LABEL.instanceType]: size, [LABEL.zone]: zone };
      return pendingPod(`model-${first}-${second}`, { nodeSelector });
    }),
  );

/** Copies a claim and the objects that go with it. `rewrite` turns the text of its VM into the copy's. */
export function copyOf(objects, random) {
  const [{ metadata, status }] = objects;
  const [name, uid] = [metadata.name.slice(0, -7) + random.text(7), random.uuid()];
  const rewrite = (text) => text.replaceAll(metadata.name, name).replaceAll(metadata.uid, uid);
  let copy = rewrite(JSON.stringify(objects));
  for (const { kind, metadata: own } of objects) {
    copy = copy.replaceAll(own.uid, random.uuid());
    if (kind === "Pod") copy = copy.replaceAll(own.name, own.generateName + random.text(10));
  }
  return { objects: JSON.parse(copy), machineID: status.providerID.slice("azure://".length), rewrite };
}

/** Deployments of 2 to 300 replicas, each with the nodes that its pods are on, and the budgets that guard them. */
export function workloadsOn(nodes, { podsPerNode = 30, full = 0.9, constrained = false, anchored = false }, random) {
  const takenCpu = 100 * DAEMONS.length + (anchored ? ANCHOR_CPU : 0);
  const cpuOf = (node) => parseResources(node.status.allocatable).cpu - takenCpu;
  const totalCpu = nodes.reduce((sum, node) => sum + cpuOf(node), 0);
  let podsLeft = nodes.length * Math.max(1, podsPerNode - DAEMONS.length - Number(anchored));
  const meanCpu = (full * totalCpu) / podsLeft;
  const requests = WEIGHTS.map((weight) => Math.max(5, 5 * Math.floor((weight * meanCpu) / 5)));

  // Each node gets its share of the pods, and within a tenth its share of their requests.
  let [cpuSoFar, slotsSoFar] = [0, 0];
  const rooms = nodes.map((node) => {
    cpuSoFar += cpuOf(node);
    const slots = Math.round((podsLeft * cpuSoFar) / totalCpu) - slotsSoFar;
    slotsSoFar += slots;
    return { node, slots, cpu: Math.min(1, 1.1 * full) * cpuOf(node) };
  });
  const zones = [...Map.groupBy(rooms, ({ node }) => node.metadata.labels[LABEL.zone]).values()];

  const workloads = anchored ? anchorsOn(nodes) : [];
  while (podsLeft > 0) {
    const index = workloads.length;
    const cpu = random.pick(requests);
    const wanted = Math.floor(2 * Math.min(150, nodes.length / 6) ** random.fraction());
    const nodeNames = place(zones, Math.max(2, wanted), cpu, requests[0], random);
    podsLeft -= nodeNames.length;
    if (nodeNames.length > 0)
      workloads.push({ ...workload(index, nodeNames.length, cpu, constrained, random), nodeNames });
    else if (cpu === requests[0]) break;
  }
  return workloads;
}

const anchorsOn = (nodes) =>
  [...Map.groupBy(nodes, (_, at) => Math.floor(at / 100))].map(([index, some]) => ({
    deployment: rollingDeployment(`anchor-${index}`, some.length, { cpu: `${ANCHOR_CPU}m` }),
    nodeNames: some.map(({ metadata }) => metadata.name),
  }));

/** Evenly over the zones, and no two on one node. */
function place(zones, replicas, cpu, leastCpu, random) {
  const eachZone = Math.ceil(replicas / zones.length);
  const found = zones.map((rooms) => {
    const [open, start] = [[], random.between(0, rooms.length - 1)];
    for (let step = 0; step < rooms.length && open.length < eachZone; step++) {
      // A prime stride, so that Deployments do not share all their nodes.
      const room = rooms[(start + step * 7919) % rooms.length];
      if (room.slots > 0 && room.cpu - cpu >= (room.slots - 1) * leastCpu) open.push(room);
    }
    return open;
  });
  const most = Math.min(...found.map((open) => open.length)) + 1;
  return found
    .flatMap((open) => open.slice(0, most))
    .slice(0, replicas)
    .map((room) => {
      room.slots--;
      room.cpu -= cpu;
      return room.node.metadata.name;
    });
}

/** When constrained: a third spread over the zones, a tenth keep one pod to a node, and half have a budget. */
function workload(index, replicas, cpu, constrained, random) {
  const app = `service-${index}`;
  const labelSelector = { matchLabels: { app } };
  const spread = { topologyKey: LABEL.zone, maxSkew: 2, whenUnsatisfiable: "DoNotSchedule", labelSelector };
  const options = {
    cpu: `${cpu}m`,
    memory: `${Math.ceil(cpu * random.pick([1, 2, 2, 3, 4]))}Mi`,
    ...(constrained && index % 3 === 0 && { topologySpreadConstraints: [spread] }),
    ...(constrained && index % 10 === 1 && onePerNode(app)),
  };
  const budget = constrained && index % 2 === 0 ? disruptionBudget(app, { maxUnavailable: "10%" }) : undefined;
  return { deployment: rollingDeployment(app, replicas, options), budget };
}
