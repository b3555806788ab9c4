import type { Labels, Pod, Taint } from "../../api/core/kubernetes.ts";
import type { Resources } from "../../api/core/quantity.ts";
import { cached } from "../../util/memo.ts";
import { isDeviceResource, type NewNodeDevices } from "../devices/new-node-devices.ts";
import { NodeDevices, usesDevices } from "../devices/node-devices.ts";
import type { Devices } from "../devices/types.ts";
import { fittingOn, loadOf, runsOn, type Daemon, type NodeWithDaemons } from "../pods/daemons.ts";
import { clashingPort, type HostPort } from "../pods/host-ports.ts";
import { idOf, type Selection } from "../pods/pod-terms.ts";
import { volumesOf } from "../pods/volumes.ts";
import { HostCounts, type HostRule } from "../topology/host-rules.ts";
import type { PlanNode, Storage } from "../types.ts";
import { isAttachResource, type AttachLimits } from "./attach-limits.ts";
import { BoundPods, type Repeller } from "./bound-pods.ts";
import type { WithComingLabels } from "./coming-labels.ts";
import { holds, type Need } from "./need.ts";

/** What the nodes of one plan share. */
export interface NodeContext {
  resources: string[];
  /** The highest priority first. */
  daemons: () => Daemon[];
  lowestPriority: () => number;
  attachLimits: AttachLimits;
  storage: Storage;
  devices?: Devices;
  /** Only where a pod that is being placed has claims. */
  newDevices?: NewNodeDevices;
  selects(selection: Selection, pod: Pod): boolean;
  withComingLabels: WithComingLabels;
  /** A pod that is being moved no longer counts where it is. */
  isBeingPlaced(pod: Pod): boolean;
}

export const podId = (pod: Pod): string => pod.metadata.uid ?? idOf(pod);

/** A node that exists or is on its way, and what this plan adds to it. Most are never looked at closely. */
export class ExistingNode implements NodeWithDaemons {
  readonly node: PlanNode;
  readonly labels: Labels;
  readonly taints: Taint[];
  readonly bound: BoundPods;
  readonly added: Pod[] = [];
  readonly #context: NodeContext;
  #free: Need | undefined;
  #daemons: Daemon[] | undefined;
  #awaitsDaemons = true;
  #counts: HostCounts | undefined;
  /** The volumes of each driver. */
  #attached: Map<string, Set<string>> | undefined;
  #devices: NodeDevices | undefined;

  constructor(node: PlanNode, context: NodeContext) {
    this.node = node;
    this.labels = node.initialized ? node.labels : context.withComingLabels(node.labels);
    this.taints = node.taints;
    this.bound = BoundPods.of(node.pods);
    this.#context = context;
  }

  get counts(): HostCounts {
    return (this.#counts ??= new HostCounts(({ selection }) => (selection ? this.countBound(selection) : 0)));
  }

  countBound(selection: Selection): number {
    let count = 0;
    for (const pod of this.bound.labelled(selection)) {
      if (this.#context.selects(selection, pod) && !this.#context.isBeingPlaced(pod)) count++;
    }
    return count;
  }

  /** The DaemonSets whose pods are here, or will be. */
  get daemons(): Daemon[] {
    if (this.#daemons) return this.#daemons;
    const isHere = ({ id }: Daemon) => Number(this.bound.daemons.has(id));
    const meant = this.#context.daemons().filter((daemon) => runsOn(daemon, this));
    meant.sort((a, b) => isHere(b) - isHere(a));
    return (this.#daemons = fittingOn(this.node.allocatable, meant));
  }

  /** DaemonSets with a priority below `preemptsBelow` give up their room. `canAttach` judges volumes and devices. */
  hasRoom(need: Need, preemptsBelow = 0): boolean {
    const { resources, lowestPriority } = this.#context;
    const used = this.bound.requests();
    if (!used) return false;
    const free = (this.#free ??= resources.map((name) =>
      isAttachResource(name) || isDeviceResource(name)
        ? Infinity
        : (this.node.allocatable[name] ?? 0) - (used.all[name] ?? 0),
    ));
    const preempts = lowestPriority() < preemptsBelow;
    if (!preempts && !holds(free, need)) return false;

    // Worked out only for a node that might do.
    if (this.#awaitsDaemons) this.#keepRoomForDaemons(free, used.daemons);
    if (!preempts) return holds(free, need);
    const freed = loadOf(this.daemons.filter(({ priority }) => priority < preemptsBelow));
    const room = resources.map((name, index) => free[index]! + (freed[name] ?? 0));
    return holds(room, need);
  }

  #keepRoomForDaemons(free: Need, arrived: Resources): void {
    this.#awaitsDaemons = false;
    const load = loadOf(this.daemons);
    this.#context.resources.forEach((name, index) => {
      free[index]! -= Math.max(0, (load[name] ?? 0) - (arrived[name] ?? 0));
    });
  }

  /** Whether the pods that are here leave this one its ports, and do not repel it. */
  admits(pod: Pod, ports: HostPort[]): boolean {
    const taken = () => [...this.bound.ports(), ...this.daemons.flatMap((daemon) => daemon.ports)];
    if (ports.length > 0 && clashingPort(ports, taken())) return false;
    const repels = (repeller: Repeller) =>
      this.#context.selects(repeller.selection, pod) && !this.#context.isBeingPlaced(repeller.pod);
    return !this.bound.hostRepellers.some(repels);
  }

  canAttach(pod: Pod, keepsDeviceChoice = false): boolean {
    if (this.#devicesFor(pod)?.fits(pod, keepsDeviceChoice) === false) return false;
    if (!pod.spec.volumes?.length) return true;
    const attached = (this.#attached ??= this.#addVolumes(new Map(), [...this.node.pods, ...this.added]));
    return [...this.#addVolumes(new Map(), [pod])].every(([driver, wanted]) => {
      const here = attached.get(driver);
      const more = [...wanted].filter((claim) => !here?.has(claim)).length;
      return more === 0 || (here?.size ?? 0) + more <= this.#context.attachLimits.ofNode(this.node, driver);
    });
  }

  #devicesFor(pod: Pod): NodeDevices | undefined {
    const { devices } = this.#context;
    if (!devices || !usesDevices(pod)) return undefined;
    const awaited = () => this.daemons.filter(({ id }) => !this.bound.daemons.has(id));
    return (this.#devices ??= new NodeDevices(this.node, devices, awaited()));
  }

  #addVolumes(byDriver: Map<string, Set<string>>, pods: Pod[]): Map<string, Set<string>> {
    for (const volume of pods.flatMap((pod) => volumesOf(pod, this.#context.storage))) {
      if ("claim" in volume && volume.driver) cached(byDriver, volume.driver, () => new Set()).add(volume.claim);
    }
    return byDriver;
  }

  add(pod: Pod, need: Need, rules: HostRule[]): void {
    this.added.push(pod);
    need.forEach((amount, index) => (this.#free![index]! -= amount));
    this.counts.add(rules);
    this.#devicesFor(pod)?.add(pod);
    if (this.#attached) this.#addVolumes(this.#attached, [pod]);
  }
}
