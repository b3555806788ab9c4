import type { Cluster } from "../../api/cluster.ts";
import type { Kind, Kinds } from "../../api/kinds.ts";
import type { Node } from "../../api/core/kubernetes.ts";
import type { NodeOverlay } from "../../api/resources/node-overlay.ts";
import { anyPod, classKey, type Facts, type Workloads } from "../../model/facts.ts";
import { byName } from "../../model/objects.ts";
import { requestsIn } from "../../model/room/requests.ts";
import { withPriorities } from "../../scheduling/pods/priority.ts";
import { lazy, perObject } from "../../util/memo.ts";
import { byMachine, type Pass, type Wake } from "../pass-state.ts";
import { hasStatus, type Kube, type Ports } from "../ports.ts";
import { readHints } from "../store/hints.ts";
import { readLedger } from "../store/ledger.ts";
import { readDevices } from "./devices.ts";
import { followingLists, forgetLists } from "./followed-lists.ts";
import { listLeases } from "./leases.ts";
import { timingLists } from "./overrun.ts";
import { forgetPods, listPods, readPods } from "./pod-index.ts";

/** The images that a Node holds are most of its size. */
function slimNode(node: Node): Node {
  const { capacity, allocatable, conditions, nodeInfo } = node.status ?? {};
  return { ...node, spec: node.spec ?? {}, status: { capacity, allocatable, conditions, nodeInfo } };
}

/** While a list stays the same, so does all that has been worked out from it. */
const named = perObject(byName) as typeof byName;

export function checkIdentity(cluster: Cluster, system: Kinds["Namespace"] | undefined): void {
  if (system?.metadata.uid === cluster.uid) return;
  throw new Error(
    `The cluster at ${cluster.server} is not the one that was registered: its kube-system has UID ${system?.metadata.uid}, ` +
      `not ${cluster.uid}. If it was rebuilt, run: joinery cluster update ${cluster.name} --uid ${system?.metadata.uid}`,
  );
}

/** Reads the ledger and the cluster. It writes nothing. */
export async function openPass(
  ports: Ports,
  cluster: Cluster,
  wake: Wake,
): Promise<{ pass: Pass; overlays: NodeOverlay[] }> {
  const startedAtMs = ports.nowMs();
  // The ledger comes first, so every claim that it names is old enough to be in the lists.
  const [{ ledger, etag, dropped }, hints, untimed] = await Promise.all([
    readLedger(ports.blobs, cluster.name, ports.cache),
    readHints(ports.blobs, cluster.name),
    ports.kube(cluster),
  ]);
  const { kube, slowest } = timingLists(ports, followingLists(ports, cluster, untimed, wake, ledger));
  const custom = async <K extends Kind>(kind: K): Promise<Kinds[K][]> => {
    try {
      return (await kube.list(kind)).items;
    } catch (error) {
      // A cluster that is only observed need not have our CRDs.
      if (cluster.mode === "observe" && hasStatus(error, 404)) return [];
      throw error;
    }
  };
  const [system, nodeList, claims, pools, azureClasses, aksClasses, overlays, caughtUp, leases] = await Promise.all([
    kube.get("Namespace", "kube-system"),
    kube.list("Node", {}, slimNode),
    custom("NodeClaim"),
    custom("NodePool"),
    custom("AzureNodeClass"),
    custom("AKSNodeClass"),
    custom("NodeOverlay"),
    readPods(ports, cluster, kube, wake),
    listLeases(ports, cluster, kube),
  ]);
  if (system?.metadata.uid !== cluster.uid) {
    forgetPods(ports, cluster);
    forgetLists(ports, cluster);
  }
  checkIdentity(cluster, system);
  // Versions go back only when a cluster is restored.
  const wasRestored = BigInt(nodeList.resourceVersion) < BigInt(caughtUp.caughtUpFrom ?? 0);
  const pods = wasRestored ? await listPods(ports, cluster, kube) : caughtUp;
  const podsByNode = new Map(pods.byNode);
  const pendingPods = podsByNode.get("") ?? [];
  podsByNode.delete("");

  const nodes = named(nodeList.items);
  const facts: Facts = {
    nowMs: ports.nowMs(),
    installation: ports.installation,
    cluster,
    ledger,
    pools: byName(pools),
    claims: named(claims),
    nodes,
    classes: new Map(
      [...azureClasses, ...aksClasses].map((each) => [classKey({ kind: each.kind, name: each.metadata.name }), each]),
    ),
    overlays: [],
    nodesByMachine: byMachine(nodes, cluster),
    pendingPods,
    podsByNode,
    freshNodes: new Map(),
    refusedNodes: new Map(),
    regions: new Map(),
    machines: new Map(),
  };
  const pass: Pass = {
    ports,
    cluster,
    kube,
    wake,
    facts,
    workloads: lazy(() => readWorkloads(kube, pass.facts)),
    stored: { etag, checkedAtMs: startedAtMs },
    dropped,
    startedAtMs,
    slowest,
    leases,
    rivals: {},
    contested: [],
    hints: new Set(hints),
    tried: new Map(),
    events: [],
    notes: [],
    warnings: [],
    errors: [],
    lookOut: "idle",
    evictions: 0,
    seen: { sightings: new Map(), creates: new Map(), starts: new Map() },
    wakeAtMs: Infinity,
  };
  await readDevices(pass);
  return { pass, overlays };
}

const hasVolumes = anyPod(({ spec }) => spec.volumes?.length);

async function readWorkloads(kube: Kube, facts: Facts): Promise<Workloads> {
  const all = async <K extends Kind>(kind: K) => (await kube.list(kind)).items;
  const usesVolumes =
    hasVolumes(facts) ||
    requestsIn(facts).some(({ templates }) => templates?.some((template) => template?.spec.volumes?.length));
  const ifUsed = <K extends Kind>(kind: K) => (usesVolumes ? all(kind) : Promise.resolve([]));
  const [daemonSets, namespaces, budgets, claims, volumes, classes, csiNodes, priorities] = await Promise.all([
    all("DaemonSet"),
    all("Namespace"),
    all("PodDisruptionBudget"),
    ifUsed("PersistentVolumeClaim"),
    // A local volume keeps its node even while no pod uses it.
    facts.cluster.mode === "observe" ? all("PersistentVolume") : ifUsed("PersistentVolume"),
    ifUsed("StorageClass"),
    ifUsed("CSINode"),
    all("PriorityClass").catch((error: unknown) => {
      // The app may be upgraded before a cluster's chart is.
      if (hasStatus(error, 403)) return undefined;
      throw error;
    }),
  ]);
  return {
    daemonSets: priorities ? withPriorities(daemonSets, priorities) : daemonSets,
    namespaces,
    budgets,
    storage: { claims, volumes, classes, csiNodes },
  };
}
