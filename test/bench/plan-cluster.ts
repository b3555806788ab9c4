// A large cluster as the planner gets it from the running app, whose pod index shares what replicas have in common.
import { parseResources } from "../../shared/api/core/quantity.ts";
import { packPods, unpackPods } from "../../shared/reconcile/read/slim-pods.ts";
import { apart, claimOf, diskIn, HOST, mounting, node, pods, SIZE, spread, ZONE } from "../unit/scheduling/fixtures.ts";

const PODS_EACH = 30;
const REPLICAS = 50;
const NODE_LABELS = Object.fromEntries(Array.from({ length: 30 }, (_, at) => [`example.com/label${at}`, "value"]));

const ownedBy = (kind, name) => ({ ownerReferences: [{ kind, name, uid: name }] });
const rulesOf = (app, index) => [apart(HOST, app), spread(ZONE, app)][index % 10] ?? {};

/** Pods of the cluster's workload with this number. One in ten keeps apart, and one in ten spreads over zones. */
export function replicas(count, index, more = {}) {
  const app = `app${index}`;
  const labels = { "pod-template-hash": `hash${index}` };
  const metadata = ownedBy("ReplicaSet", app);
  return pods(count, app, { cpu: "500m", memory: "256Mi", labels, metadata, ...rulesOf(app, index), ...more });
}

/** Gives the storage, and a function that reads the nodes as a new instance would. Each has `spare` CPUs free. */
export function largeCluster(count, zones, daemonSets) {
  const workloads = Math.ceil((count * PODS_EACH) / REPLICAS);
  const storage = { claims: [], volumes: [], classes: [], csiNodes: [] };
  const disk = (name, zone) => {
    storage.claims.push(claimOf(name, { volumeName: name }));
    storage.volumes.push(diskIn(name, zone));
    return mounting(name);
  };
  const bound = Array.from({ length: count }, (_, index) => {
    const nodeName = `node${index}`;
    const drivers = [{ name: "disk.csi.azure.com", allocatable: { count: 16 } }];
    storage.csiNodes.push({ metadata: { name: nodeName }, spec: { drivers } });
    const daemons = daemonSets.flatMap(({ metadata: { name } }) =>
      pods(1, name, { cpu: 0, metadata: ownedBy("DaemonSet", name), memory: "100Mi" }),
    );
    const own = Array.from({ length: PODS_EACH - daemons.length - 1 }, (_, slot) =>
      replicas(1, (index * PODS_EACH + slot) % workloads),
    );
    const stateful = pods(1, "db", { cpu: "500m", ...disk(`data-${index}`, zones[index % zones.length]) });
    return [...daemons, ...own.flat(), ...stateful].map(({ metadata, spec }, slot) => ({
      metadata: { ...metadata, name: `pod-${index}-${slot}`, uid: `${index}/${slot}` },
      spec: { ...spec, nodeName },
      // Kubelets report these for every running pod.
      status: { phase: "Running", containerStatuses: spec.containers },
    }));
  });
  const spareDisks = zones.map((zone) => disk(`spare-${zone}`, zone));
  const index = JSON.stringify(packPods(bound.flat()));

  function read(spare = 0) {
    const byNode = Map.groupBy(unpackPods(JSON.parse(index)), ({ spec }) => spec.nodeName);
    const cpu = (PODS_EACH - daemonSets.length) / 2 + 0.3 + spare;
    return [...byNode].map(([name, onNode], at) =>
      node(name, {
        zone: zones[at % zones.length],
        labels: { ...NODE_LABELS, [SIZE]: "Standard_D16s_v5" },
        allocatable: parseResources({ cpu, memory: "64Gi", pods: 110 }),
        pods: onNode,
      }),
    );
  }
  return { read, storage, spareDisks };
}
