import type { CoreCondition, Node, Pod } from "../../shared/api/core/kubernetes.ts";
import type { KubeClient } from "../../shared/kube/client.ts";
import type { AzureMachine, MachineChange } from "../azure/types.ts";
import type { ControlPlane } from "../control-plane.ts";
import { ignoring, hasStatus, STRATEGIC } from "../http.ts";
import { keepTrying } from "../wait.ts";
import { boot, type Booted, type BootOptions, UNINITIALIZED } from "./boot.ts";
import { createCsiNode, DISK_ZONE, diskLabels } from "./disk-driver.ts";
import { drainStep } from "./drain.ts";
import { follow } from "./follow.ts";
import { gpuSlice } from "./gpu-driver.ts";
import { podRunner } from "./pods.ts";
import { allowJoining, signIn } from "./sign-in.ts";

/** Half as often as a real kubelet, which halves the load of a large cluster and still beats the 40 s limit. */
const LEASE_RENEWAL_MS = 20_000;
/** When kubeadm gives up. */
const JOIN_TIMEOUT_MS = 300_000;
const AGENT_START_MS = 500;
const DRIVER_START_MS = 2000;
/** How often a kubelet compares its Node's status with what it knows. */
const STATUS_UPDATE_MS = 10_000;
const SLICES = "/apis/resource.k8s.io/v1/resourceslices";
const LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases";

/** The software on the nodes. A control may change this at any time. */
export interface NodeSoftware extends BootOptions {
  /** Start-up taints that an agent lifts, besides every one whose key ends in `/agent-not-ready`. */
  liftedTaints: string[];
  devicePlugins: { resource: string; quantity: string; size?: string }[];
  hasGpuDriver: boolean;
}

interface Kubelet {
  machine: AzureMachine;
  booted: Booted;
  life: AbortController;
  /** The Node, as last seen. */
  node?: Node;
  jobs: Set<string>;
}

const condition = (type: string, status: CoreCondition["status"], reason: string): CoreCondition => {
  const now = new Date().toISOString();
  return { type, status, reason, lastHeartbeatTime: now, lastTransitionTime: now };
};
const ready = () => condition("Ready", "True", "KubeletReady");
const microTime = () => new Date().toISOString().replace("Z", "000Z");

/** The kubelets of one cluster, and the agents beside them. They share one watch of pods and one of Nodes. */
export async function startKubelets(
  plane: ControlPlane,
  watcher: KubeClient,
  software: NodeSoftware,
  log: (line: string) => void,
) {
  const { admin, server } = plane;
  const stopping = new AbortController();
  const byMachine = new Map<string, Kubelet>();
  const byNode = new Map<string, Kubelet>();

  const patchStatus = (name: string, status: Node["status"]) =>
    admin.call("PATCH", `/api/v1/nodes/${name}/status`, { body: { status }, headers: STRATEGIC });

  async function register(kubelet: Kubelet): Promise<void> {
    const { node, credentials } = kubelet.booted;
    const { name } = node.metadata;
    if (credentials) await signIn(plane, credentials);
    byNode.set(name, kubelet);
    // As the node itself, so that the API server applies its restrictions.
    const headers = { "impersonate-user": `system:node:${name}`, "impersonate-group": "system:nodes" };
    const body = { ...node, status: { ...node.status, conditions: [ready()] } };
    const { metadata } = await admin.call<Node>("POST", "/api/v1/nodes", { body, headers }).catch((error) => {
      if (hasStatus(error, 409)) return admin.call<Node>("GET", `/api/v1/nodes/${name}`);
      throw error;
    });
    const ownerReferences = [{ apiVersion: "v1", kind: "Node", name, uid: metadata.uid }];
    const lease = {
      metadata: { name, ownerReferences },
      spec: { holderIdentity: name, leaseDurationSeconds: 40, renewTime: microTime() },
    };
    await admin.call("POST", LEASES, { body: lease }).catch(ignoring(409));
    if (kubelet.life.signal.aborted) return;
    const slice = software.hasGpuDriver && gpuSlice({ ...node, metadata }, kubelet.machine.size);
    if (slice)
      void keepTrying(DRIVER_START_MS, kubelet.life.signal, () =>
        admin.call("POST", SLICES, { body: slice }).catch(ignoring(409)),
      );
    const renew = () => admin.call("PATCH", `${LEASES}/${name}`, { body: { spec: { renewTime: microTime() } } });
    const heartbeat = setInterval(() => void renew().catch(() => undefined), LEASE_RENEWAL_MS).unref();
    kubelet.life.signal.addEventListener("abort", () => clearInterval(heartbeat));
  }

  function start(machine: AzureMachine): void {
    const booted = boot(machine, software);
    if ("problem" in booted) return log(`${machine.name} will not join: ${booted.problem}`);
    const endpoint = booted.credentials?.endpoint;
    if (endpoint !== undefined && `https://${endpoint}` !== server)
      return log(`${machine.name} cannot reach ${endpoint}`);
    for (const { resource, quantity, size = machine.size.name } of software.devicePlugins) {
      if (size === machine.size.name) booted.devices[resource] = quantity;
    }

    const kubelet: Kubelet = { machine, booted, life: new AbortController(), jobs: new Set() };
    byMachine.set(machine.providerID, kubelet);
    const deadlineMs = Date.now() + JOIN_TIMEOUT_MS;
    void keepTrying(0, kubelet.life.signal, () =>
      register(kubelet).then(
        () => log(`${machine.name} joined`),
        (error: Error) => {
          log(`${machine.name} could not join: ${error.message}`);
          if (Date.now() < deadlineMs) throw error;
        },
      ),
    );
  }

  /** It runs pods, but renews no lease. */
  function takeUpNode(machine: AzureMachine): void {
    const { name, providerID } = machine;
    const node: Node = { apiVersion: "v1", kind: "Node", metadata: { name }, spec: {} };
    const booted = { node, cloud: { labels: {}, providerID }, devices: {} };
    const kubelet: Kubelet = { machine, booted, life: new AbortController(), jobs: new Set() };
    byMachine.set(providerID, kubelet);
    byNode.set(name, kubelet);
  }

  /** Does a job on the latest version of the Node, once at a time. */
  function runOnce(kubelet: Kubelet, job: string, waitMs: number, work: (node: Node) => Promise<unknown>): void {
    if (kubelet.jobs.has(job)) return;
    kubelet.jobs.add(job);
    const attempt = async () => kubelet.node && (await work(kubelet.node));
    void keepTrying(waitMs, kubelet.life.signal, attempt).then(() => kubelet.jobs.delete(job));
  }

  /** Reads the Node again after each clash, as a controller does. */
  async function lift(node: Node, lifts: (key: string) => boolean, cloud?: Partial<Booted["cloud"]>): Promise<unknown> {
    const { name, resourceVersion } = node.metadata;
    const taints = node.spec.taints?.filter(({ key }) => !lifts(key));
    const body = {
      metadata: { resourceVersion, labels: cloud?.labels },
      spec: { taints, providerID: cloud?.providerID },
    };
    return admin.call("PATCH", `/api/v1/nodes/${name}`, { body }).catch(async (error) => {
      if (!hasStatus(error, 409)) throw error;
      return lift(await admin.call<Node>("GET", `/api/v1/nodes/${name}`), lifts, cloud);
    });
  }

  function onNode(node: Node, deleted: boolean): void {
    const { name } = node.metadata;
    const kubelet = byNode.get(name);
    if (!kubelet) return;
    // Like a real one, the kubelet does not register again.
    kubelet.node = deleted ? undefined : node;
    if (deleted) return;

    const { cloud, devices } = kubelet.booted;
    const keys = node.spec.taints?.map(({ key }) => key) ?? [];
    const hasAgent = (key: string) => key.endsWith("/agent-not-ready") || software.liftedTaints.includes(key);
    const isUninitialized = keys.includes(UNINITIALIZED);
    if (isUninitialized || node.metadata.labels?.[DISK_ZONE] === undefined) {
      // The cloud's node manager and the disk driver share a write, which lightens a large burst.
      runOnce(kubelet, "cloud", 0, async (now) => {
        await createCsiNode(admin, now, kubelet.machine);
        const labels = { ...cloud.labels, ...diskLabels(kubelet.machine) };
        await lift(now, (key) => key === UNINITIALIZED, { ...(isUninitialized && cloud), labels });
      });
    }
    const pods = kubelet.booted.node.status?.allocatable?.pods;
    if (pods && node.status?.allocatable?.pods !== pods)
      runOnce(kubelet, "status", STATUS_UPDATE_MS, () => patchStatus(name, { allocatable: { pods } }));
    if (keys.some(hasAgent)) runOnce(kubelet, "agent", AGENT_START_MS, (now) => lift(now, hasAgent));
    if (Object.keys(devices).some((resource) => !node.status?.capacity?.[resource])) {
      runOnce(kubelet, "devices", AGENT_START_MS, () => patchStatus(name, { capacity: devices, allocatable: devices }));
    }
    // On an overloaded machine a lease can be late.
    if (node.status?.conditions?.some(({ reason }) => reason === "NodeStatusUnknown")) {
      runOnce(kubelet, "ready", 0, () => patchStatus(name, { conditions: [ready()] }));
    }
  }

  function onMachine({ change, machine, onNodeGone }: MachineChange): void {
    if (change === "started") return machine.hasNodeAlready ? takeUpNode(machine) : start(machine);
    const kubelet = byMachine.get(machine.providerID);
    if (change === "drain")
      return kubelet?.node ? runOnce(kubelet, "drain", 0, (node) => drainStep(admin, node)) : onNodeGone?.();
    if (!kubelet) return;
    const { name } = kubelet.booted.node.metadata;
    if (change === "evictionNotice") {
      const notice = condition("PreemptionScheduled", "True", "SpotEvictionIncoming");
      return runOnce(kubelet, "notice", 0, () => patchStatus(name, { conditions: [notice] }));
    }
    kubelet.life.abort();
    byMachine.delete(machine.providerID);
    if (byNode.get(name) === kubelet) byNode.delete(name);
  }

  await allowJoining(plane);
  const onPod = podRunner(admin, (name) => byNode.get(name)?.life.signal);
  void follow<Node>(watcher, "/api/v1/nodes", {}, onNode, stopping.signal);
  void follow<Pod>(watcher, "/api/v1/pods", { fieldSelector: "spec.nodeName!=" }, onPod, stopping.signal);

  return {
    onMachine,
    stop() {
      stopping.abort();
      for (const { life } of byMachine.values()) life.abort();
    },
  };
}
