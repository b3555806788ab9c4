import type { Node, Pod } from "../../../../shared/api/core/kubernetes.ts";
import type { Clock } from "../../clock.ts";
import type { Random } from "../../random.ts";
import { isUnschedulable, withCondition } from "../conditions.ts";
import { reserveClaims } from "../devices.ts";
import { pinnedNodeOf, requestsOf } from "../fit.ts";
import { hasFinished, type ApiServer } from "../server.ts";
import { Queue } from "./queue.ts";
import { allocatableOf, NodeCache, occupiesNode, type NodeInfo } from "./cache.ts";
import { hasSpace, NODE_PLUGINS, NODE_RULES, rulesFor, type Plugin } from "./rules.ts";
import { bestNodes } from "./scores.ts";

/** From one pod's turn to the next one's. */
const TURN_MS = 2;
const ABOUT_NEIGHBOURS: Plugin[] = ["PodTopologySpread", "InterPodAffinity"];
const ABOUT_TOLERATIONS: Plugin[] = ["NodeUnschedulable", "TaintToleration", "PodTopologySpread"];

/** The search stops at this many open nodes: the default of `percentageOfNodesToScore`. */
const enoughNodes = (nodes: number): number =>
  Math.max(100, Math.floor((nodes * Math.max(5, 50 - Math.floor(nodes / 125))) / 100));

const awaitsScheduling = (pod: Pod) =>
  !pod.spec.nodeName && !pod.spec.schedulingGates?.length && !pod.metadata.deletionTimestamp && !hasFinished(pod);

/** Takes one pod at a time, and binds it to the node that scores best or marks it Unschedulable. It never preempts. */
export class Scheduler {
  private readonly api: ApiServer;
  private readonly clock: Clock;
  private readonly random: Random;
  private readonly cache = new NodeCache();
  private readonly queue: Queue;
  private readonly wake: () => void;
  /** Replicas share one spec, so a search that fails speaks for them all until something changes. */
  private readonly failed = new Map<object, { labels: unknown; refusedBy: Plugin[] }>();
  private cursor = 0;

  constructor(api: ApiServer, clock: Clock, random: Random) {
    this.api = api;
    this.clock = clock;
    this.random = random;
    this.wake = clock.coalesce(TURN_MS, () => this.takeTurn());
    this.queue = new Queue(clock, this.wake);
    api.watch("Node", (after, before) => this.nodeChanged(after, before));
    api.watch("Pod", (after, before) => this.podChanged(after, before));
    for (const kind of ["CSINode", "PersistentVolume", "PersistentVolumeClaim"] as const)
      api.watch(kind, () => this.changed(["Volumes"]));
    for (const kind of ["DeviceClass", "ResourceClaim", "ResourceSlice"] as const)
      api.watch(kind, () => this.changed(["DynamicResources"]));
  }

  private changed(affected: Plugin[], mayHelp?: (pod: Pod) => boolean): void {
    if (this.failed.size > 0) this.failed.clear();
    this.queue.retry(affected, mayHelp);
  }

  private nodeChanged(after: Node | undefined, before: Node | undefined): void {
    this.cache.setNode((after ?? before)!.metadata.name, after);
    if (!after) return this.changed(["PodTopologySpread"]);
    for (const plugin of NODE_PLUGINS) {
      const allows = NODE_RULES[plugin];
      this.changed([plugin], (pod) => allows(pod, after) && !(before && allows(pod, before)));
    }
    if (!before || after.status?.allocatable !== before.status?.allocatable)
      this.changed(["NodeResourcesFit"], (pod) => hasSpace(allocatableOf(after), {}, requestsOf(pod)));
    if (!before || after.metadata.labels !== before.metadata.labels)
      this.changed(["NodePorts", "Volumes", ...ABOUT_NEIGHBOURS]);
    else if (after.spec.taints !== before.spec.taints) this.changed(["PodTopologySpread"]);
  }

  private podChanged(after: Pod | undefined, before: Pod | undefined): void {
    const relabelled = after?.metadata.labels !== before?.metadata.labels;
    if (after && awaitsScheduling(after)) {
      const tolerant = after.spec.tolerations !== before?.spec.tolerations;
      this.queue.put(after, [...(tolerant ? ABOUT_TOLERATIONS : []), ...(relabelled ? ABOUT_NEIGHBOURS : [])]);
    } else this.queue.remove((after ?? before)!.metadata.uid!);
    this.recount(occupiesNode(after) ? after : undefined, occupiesNode(before) ? before : undefined, relabelled);
  }

  private recount(after: Pod | undefined, before: Pod | undefined, relabelled: boolean): void {
    if (before) this.cache.count(before, -1);
    if (after) {
      this.cache.count(after, 1);
      this.changed(!before || relabelled ? ABOUT_NEIGHBOURS : []);
    } else if (before) this.changed(["NodeResourcesFit", "NodePorts", "Volumes", ...ABOUT_NEIGHBOURS]);
  }

  private takeTurn(): void {
    const pod = this.queue.next();
    if (!pod) return;
    this.wake();
    const known = this.failed.get(pod.spec);
    const { open, refusedBy } =
      known && known.labels === pod.metadata.labels ? { ...known, open: [] } : this.search(pod);
    if (open.length > 0) return this.report(pod, this.random.pick(bestNodes(pod, open, this.cache))!.node);
    this.failed.set(pod.spec, { labels: pod.metadata.labels, refusedBy });
    this.queue.park(pod, refusedBy);
    if (!isUnschedulable(pod)) this.report(pod, undefined);
  }

  /** Goes on from where the last search stopped. */
  private search(pod: Pod): { open: NodeInfo[]; refusedBy: Plugin[] } {
    const pinned = pinnedNodeOf(pod);
    const nodes = pinned ? [this.cache.get(pinned) ?? []].flat() : this.cache.all();
    const [rules, enough] = [rulesFor(pod, this.cache, this.api), enoughNodes(nodes.length)];
    const requests = requestsOf(pod);
    const open: NodeInfo[] = [];
    // With no node to look at, it waits for one that it would accept.
    const refusedBy = new Set<Plugin>(nodes.length === 0 ? ["NodeAffinity"] : []);
    for (let tried = 0; tried < nodes.length && open.length < enough; tried++) {
      const info = nodes[this.cursor++ % nodes.length]!;
      // Once a node is open, it no longer matters which rule refuses another, and this is the quickest to ask.
      if (open.length > 0 && !hasSpace(info.allocatable, info.used, requests)) continue;
      const broken = rules.find(({ allows }) => !allows(info));
      if (broken) refusedBy.add(broken.plugin);
      else open.push(info);
    }
    return { open, refusedBy: [...refusedBy] };
  }

  private report(pod: Pod, node: Node | undefined): void {
    const condition = node
      ? ({ type: "PodScheduled", status: "True" } as const)
      : ({ type: "PodScheduled", status: "False", reason: "Unschedulable", message: "No node fits." } as const);
    if (node && pod.spec.resourceClaims) reserveClaims(this.api, pod, node);
    const conditions = withCondition(pod, condition, this.clock.timestamp());
    this.api.amend(pod, { spec: { nodeName: node?.metadata.name }, status: { conditions } });
  }
}
