// A simulated world with thousands of nodes, made in seconds.
import { HOUR, MINUTE, SECOND } from "../../../sandbox/simulate/clock.ts";
import { frozen } from "../../../sandbox/simulate/kube/json.ts";
import { ownerUidOf } from "../../../sandbox/simulate/kube/workloads.ts";
import { simulate } from "../../../sandbox/simulate/world.ts";
import { copyOf, DAEMONS, modelPods, poolOf, workloadsOn } from "./large-cluster.ts";

/**
 * Nodes an hour old, with their pods running. The app has yet to run a pass on them: the next tick is its first.
 * - `nodes`: at least three for each of the `sizes`.
 * - `podsPerNode`: on average, two daemons included. Default 30.
 * - `full`: the share of the CPU that is requested. Default 0.9.
 * - `constrained`: with zone spreads, anti-affinity and PodDisruptionBudgets.
 * - `anchored`: each node also has a pod of 4 CPUs.
 * - `disruption`: the pool's. By default it never consolidates. `pool` has its other options.
 */
export async function largeWorld({ nodes = 1000, seed = 1, disruption = undefined, ...options } = {}) {
  const world = simulate({ seed, nodePools: [poolOf(options)], objects: DAEMONS });
  const { cluster, host, azure } = world;
  const anchors = modelPods(options);
  cluster.add(...anchors);
  await world.runFor(HOUR + 10 * SECOND);
  for (const pod of anchors) cluster.forceDelete(pod);

  const switches = { ...host.switches };
  for (const name in switches) host.switches[name] = false;
  const models = cluster.claims().map((claim) => objectsOf(cluster, claim));
  const families = azure.machines().map(({ size }) => size.family);
  for (const bucket of ["cores", ...families]) azure.control({ kind: "quota", bucket, limit: 1_000_000 });
  const copies = Array.from({ length: nodes - models.length }, (_, at) =>
    copyOf(models[at % models.length], world.random),
  );
  const load = (objects) => cluster.api.restore(cluster.api.backup().concat(objects));
  load(copies.flatMap(({ objects }) => frozen(objects)));
  for (const { machineID, rewrite } of copies) azure.copyVm(machineID, rewrite);

  const workloads = workloadsOn(cluster.nodes(), options, world.random);
  cluster.add(...workloads.map(({ deployment }) => deployment));
  load(workloads.flatMap((workload) => podsOf(workload, models[0].at(-1), world.random)));
  cluster.add(...workloads.flatMap(({ budget }) => budget ?? []));
  await world.runFor(MINUTE / 2);

  if (disruption) cluster.patch(poolOf(options), { spec: { disruption: { consolidateAfter: "0s", ...disruption } } });
  Object.assign(host.switches, switches);
  world.forgetHistory();
  return world;
}

function objectsOf(cluster, claim) {
  const { nodeName } = claim.status;
  return [claim, cluster.get("Node", nodeName), cluster.get("CSINode", nodeName), ...cluster.api.podsOn(nodeName)];
}

/** They started when `like` did. */
function podsOf({ deployment, nodeNames }, like, random) {
  const { metadata, spec } = frozen(deployment.spec.template);
  const name = `${deployment.metadata.name}-1`;
  const owner = { apiVersion: "apps/v1", kind: "ReplicaSet", name, uid: ownerUidOf(deployment), controller: true };
  const { creationTimestamp } = like.metadata;
  const common = { ...metadata, generateName: `${name}-`, ownerReferences: frozen([owner]), creationTimestamp };
  const uid = random.uuid().slice(0, -6);
  return nodeNames.map((nodeName, at) => {
    const number = String(at).padStart(6, "0");
    const own = { ...common, name: `${name}-${number}`, uid: uid + number };
    return { ...like, metadata: own, spec: Object.freeze({ ...spec, nodeName }) };
  });
}
