import { refOf } from "../../../shared/api/kinds.ts";
import type { CoreCondition, Node, Pod } from "../../../shared/api/core/kubernetes.ts";
import { SECOND, type Clock } from "../clock.ts";
import { secretValue } from "./cleaners.ts";
import { isReady, withCondition } from "./conditions.ts";
import { hasFinished, type ApiServer } from "./server.ts";
import { DISK_DRIVER } from "./volumes.ts";

/** On a pod: the seconds that it takes to stop when asked to. Its grace period cuts that short. */
export const STOP_SECONDS = "simulate.joinery.dev/stop-seconds";
/** On a pod: the seconds from Running to Ready. */
export const READY_SECONDS = "sandbox.joinery.dev/ready-seconds";
/** On a pod: the seconds for which it runs before it succeeds. */
export const RUN_SECONDS = "simulate.joinery.dev/run-seconds";

const NODE_MONITOR_GRACE_MS = 50 * SECOND;
const STATUS_UPDATE_MS = 10 * SECOND;
const JOIN_RETRY_MS = 10 * SECOND;
/** kubeadm gives up after five minutes. */
const JOIN_TRIES = 30;
const HEALTH_TAINT = { False: "node.kubernetes.io/not-ready", Unknown: "node.kubernetes.io/unreachable" };

interface KubeletTiming {
  /** From a machine's start to its Node. */
  joinMs: number;
  /** From a Node's creation to Ready. */
  readyMs: number;
  podStartMs: number;
}

interface Kubelet {
  /** What it registers as. */
  node: Node;
  /** The UID of its Node. Like a real kubelet, it does not register again when that Node is deleted. */
  nodeUid?: string;
  cutOff: boolean;
  maxDataDisks?: number;
  hasNoNetworkPlugin?: boolean;
}

/** The kubelets of one cluster, and the node controller that notices when one falls silent. */
export class Kubelets {
  /** Every kubelet that got a Node, by provider ID, and every one that was turned away, by name. */
  readonly joined: string[] = [];
  readonly refused = new Set<string>();
  private readonly api: ApiServer;
  private readonly clock: Clock;
  private readonly timing: KubeletTiming;
  private readonly running = new Map<string, Kubelet>();

  constructor(api: ApiServer, clock: Clock, timing: KubeletTiming) {
    this.api = api;
    this.clock = clock;
    this.timing = timing;
    api.watch("Pod", (pod) => pod && this.syncPod(pod));
    api.watch("Node", (node, before) => {
      if (node && before && node.status?.allocatable?.pods !== before.status?.allocatable?.pods)
        clock.after(STATUS_UPDATE_MS - (clock.nowMs % STATUS_UPDATE_MS), () => this.restatePodLimit(node));
    });
  }

  /** A token, where one is given, must be in the cluster and unexpired. */
  start(node: Node, token?: string, maxDataDisks?: number): void {
    const kubelet = { node, cutOff: false, maxDataDisks };
    this.running.set(node.metadata.name, kubelet);
    const join = (triesLeft: number) => {
      if (this.running.get(node.metadata.name) !== kubelet) return;
      if (!kubelet.cutOff && (token === undefined || this.accepts(token))) return this.register(kubelet);
      this.refused.add(node.metadata.name);
      if (triesLeft > 0) this.clock.after(JOIN_RETRY_MS, () => join(triesLeft - 1));
    };
    this.clock.after(this.timing.joinMs, () => join(JOIN_TRIES));
  }

  stop(nodeName: string): void {
    if (this.running.delete(nodeName)) this.expectHeartbeat(nodeName);
  }

  /** Cuts a running kubelet off from the API server, or lets it through again. */
  cutOff(nodeName: string, cutOff = true): void {
    const kubelet = this.running.get(nodeName);
    if (!kubelet) return;
    kubelet.cutOff = cutOff;
    if (cutOff) this.expectHeartbeat(nodeName);
    else this.becomeReady(nodeName);
  }

  /** For a kubelet that has yet to join: its Node never turns Ready, and no pod starts there. */
  breakNetworkPlugin(nodeName: string): void {
    const kubelet = this.running.get(nodeName);
    if (kubelet) kubelet.hasNoNetworkPlugin = true;
  }

  /** After a restore: each kubelet takes up the Node of its name or makes one, as it does when it is restarted. */
  reconnect(registerAgain: boolean): void {
    for (const [name, kubelet] of this.running) {
      if (kubelet.nodeUid && (registerAgain || this.api.get("Node", name))) this.register(kubelet, false);
    }
    for (const node of this.api.list("Node")) this.expectHeartbeat(node.metadata.name);
  }

  /** Sets a condition, as a node problem detector does. */
  report(nodeName: string, condition: CoreCondition): void {
    const node = this.api.get("Node", nodeName);
    if (node) this.api.amend(node, { status: { conditions: withCondition(node, condition, this.clock.timestamp()) } });
  }

  private accepts(token: string): boolean {
    const [id, value] = token.split(".");
    const secret = this.api.get("Secret", `bootstrap-token-${id}`, "kube-system");
    return (
      secret?.type === "bootstrap.kubernetes.io/token" &&
      secretValue(secret, "token-secret") === value &&
      secretValue(secret, "usage-bootstrap-authentication") === "true" &&
      !(Date.parse(secretValue(secret, "expiration")) <= this.clock.nowMs)
    );
  }

  private register(kubelet: Kubelet, first = true): void {
    const { name } = kubelet.node.metadata;
    const known = this.api.get("Node", name);
    kubelet.nodeUid = (known ?? this.api.create(kubelet.node)).metadata.uid;
    this.registerDiskDriver(kubelet);
    if (first) this.joined.push(kubelet.node.spec.providerID ?? name);
    if (!known) this.setHealth(name, "False", "KubeletNotReady");
    this.clock.after(this.timing.readyMs, () => this.becomeReady(name));
  }

  private registerDiskDriver({ node, nodeUid, maxDataDisks: count }: Kubelet): void {
    const { name } = node.metadata;
    const old = this.api.get("CSINode", name);
    const ownerReferences = [{ apiVersion: "v1", kind: "Node", name, uid: nodeUid! }];
    if (old) return this.api.amend(old, { metadata: { ownerReferences } });
    const drivers = [{ name: DISK_DRIVER, nodeID: name, allocatable: count === undefined ? undefined : { count } }];
    this.api.create({
      apiVersion: "storage.k8s.io/v1",
      kind: "CSINode",
      metadata: { name, ownerReferences },
      spec: { drivers },
    });
  }

  /** A kubelet writes its own figure over anyone else's. */
  private restatePodLimit(node: Node): void {
    const { name } = node.metadata;
    const pods = this.running.get(name)?.node.status?.allocatable?.pods;
    if (this.isHeard(name)) this.api.amend(node, { status: { allocatable: { pods } } });
  }

  private isHeard(nodeName: string): boolean {
    const kubelet = this.running.get(nodeName);
    return kubelet?.nodeUid !== undefined && !kubelet.cutOff;
  }

  private becomeReady(nodeName: string): void {
    if (!this.isHeard(nodeName) || this.running.get(nodeName)!.hasNoNetworkPlugin) return;
    this.setHealth(nodeName, "True", "KubeletReady");
    for (const pod of this.api.podsOn(nodeName)) this.syncPod(pod, true);
  }

  private expectHeartbeat(nodeName: string): void {
    this.clock.after(NODE_MONITOR_GRACE_MS, () => {
      if (this.isHeard(nodeName)) return;
      this.setHealth(nodeName, "Unknown", "NodeStatusUnknown");
      for (const pod of this.api.podsOn(nodeName)) this.setPodReady(pod, "False");
    });
  }

  private setHealth(nodeName: string, status: CoreCondition["status"], reason: string): void {
    const node = this.api.get("Node", nodeName);
    if (!node || node.status?.conditions?.some((each) => each.type === "Ready" && each.reason === reason)) return;
    const timeAdded = this.clock.timestamp();
    const taints = (node.spec.taints ?? []).filter(({ key }) => !Object.values(HEALTH_TAINT).includes(key));
    if (status !== "True") {
      const key = HEALTH_TAINT[status];
      taints.push({ key, effect: "NoSchedule" }, { key, effect: "NoExecute", timeAdded });
    }
    const conditions = withCondition(node, { type: "Ready", status, reason }, timeAdded);
    this.api.amend(node, { spec: { taints: taints.length > 0 ? taints : null }, status: { conditions } });
  }

  private setPodReady(pod: Pod, status: "True" | "False", more?: Pod["status"]): void {
    const conditions = withCondition(pod, { type: "Ready", status }, this.clock.timestamp());
    this.api.amend(pod, { status: { ...more, conditions } });
  }

  private syncPod(pod: Pod, nodeIsBack = false): void {
    const { nodeName } = pod.spec;
    if (!nodeName || hasFinished(pod)) return;
    const later = (delayMs: number, act: (current: Pod) => void) =>
      this.clock.after(delayMs, () => {
        const current = this.api.current(pod);
        if (current && this.isHeard(nodeName)) act(current);
      });
    const { deletionTimestamp, annotations } = pod.metadata;
    if (deletionTimestamp) {
      const stopMs = Number(annotations?.[STOP_SECONDS] ?? 2) * SECOND;
      later(Math.min(stopMs, Date.parse(deletionTimestamp) - this.clock.nowMs), (current) => {
        // A task that is stopped before its end exits with an error.
        if (annotations?.[RUN_SECONDS] && !hasFinished(current))
          this.setPodReady(current, "False", { phase: "Failed" });
        this.api.delete(refOf(pod), 0);
      });
    } else if (pod.status?.phase === "Pending") {
      later(this.timing.podStartMs, (current) => {
        if (current.status?.phase !== "Pending" || this.running.get(nodeName)!.hasNoNetworkPlugin) return;
        const ready = annotations?.[READY_SECONDS] ? "False" : "True";
        this.setPodReady(current, ready, { phase: "Running", startTime: this.clock.timestamp() });
      });
    } else {
      const afterStart = (seconds: string, act: (current: Pod) => void) =>
        later(Date.parse(pod.status?.startTime ?? "") + Number(seconds) * SECOND - this.clock.nowMs || 0, (current) => {
          if (!hasFinished(current) && !current.metadata.deletionTimestamp) act(current);
        });
      const { [READY_SECONDS]: readySeconds = "0", [RUN_SECONDS]: runSeconds } = annotations ?? {};
      if (!isReady(pod) && (nodeIsBack || READY_SECONDS in (annotations ?? {})))
        afterStart(readySeconds, (current) => this.setPodReady(current, "True"));
      if (runSeconds) afterStart(runSeconds, (current) => this.setPodReady(current, "False", { phase: "Succeeded" }));
    }
  }
}
