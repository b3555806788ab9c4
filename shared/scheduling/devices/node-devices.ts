import { isWholeGpu } from "../../api/core/devices.ts";
import type { Pod } from "../../api/core/kubernetes.ts";
import { NVIDIA_GPU } from "../../api/names.ts";
import { sumOf } from "../../util/figures.ts";
import type { Daemon } from "../pods/daemons.ts";
import { podRequests } from "../pods/requests.ts";
import type { PlanNode } from "../types.ts";
import { allocate, type Allocation } from "./allocate.ts";
import { takeForDaemons } from "./daemon-claims.ts";
import { expectedDevices } from "./expected.ts";
import { isServedByClaim } from "./extended-resource.ts";
import { claimsOf, heldRanks, type PodClaim } from "./pod-claims.ts";
import type { ClaimRequests } from "./requests.ts";
import { allocatedDevices, allocatedTo, publishedOn } from "./slices.ts";
import type { Device, Devices } from "./types.ts";

const pluginGpusOf = (pod: Pod) => podRequests(pod)[NVIDIA_GPU] ?? 0;
const gpusAmong = (devices: Iterable<Device>) => [...devices].filter(({ traits }) => isWholeGpu(traits)).length;

export const usesDevices = (pod: Pod): boolean => pod.spec.resourceClaims !== undefined || pluginGpusOf(pod) > 0;

/** The devices of a node that exists or is on its way, and which are taken. A GPU goes to a claim or to the device plugin. */
export class NodeDevices {
  readonly #node: PlanNode;
  readonly #cluster: Devices;
  readonly #all: Device[];
  readonly #taken: Set<Device>;
  /** The claims that this plan, or an earlier one, has given devices here. */
  readonly #planned = new Set<string>();
  /** Devices are only ever taken, so what did not fit never will. */
  readonly #refused = new Set<string>();
  #pluginGpus: number;

  /** The pods of the `awaited` DaemonSets have yet to land. */
  constructor(node: PlanNode, cluster: Devices, awaited: Daemon[]) {
    const { drivers, devices } = publishedOn(cluster, node.nodeName);
    const expected = node.initialized && node.nodeName ? [] : expectedDevices(cluster, node.labels);
    this.#node = node;
    this.#cluster = cluster;
    this.#all = [...devices, ...expected.filter(({ traits }) => !drivers.has(traits.driver))];
    this.#taken = new Set(devices.filter(({ id }) => allocatedDevices(cluster.claims).has(id)));
    this.#pluginGpus = sumOf(node.pods, (pod) =>
      pod.spec.nodeName === node.nodeName && isServedByClaim(pod, cluster) ? 0 : pluginGpusOf(pod),
    );
    takeForDaemons(awaited, cluster, this.#all, this.#taken);
    // Among its pods are those that are only promised to it.
    for (const pod of node.pods) if (pod.spec.resourceClaims) this.#claim(pod);
  }

  /** With `keepsChoice`, no request may be met by a later alternative than meets it now. */
  fits(pod: Pod, keepsChoice: boolean): boolean {
    const fresh = this.#freshClaimsOf(pod);
    const worst = keepsChoice ? fresh.flatMap(({ wanted, object }) => heldRanks(wanted, object)) : [];
    const id = `${pluginGpusOf(pod)} ${worst.join()} ${fresh.map(({ wanted }) => wanted.id).join()}`;
    if (this.#refused.has(id)) return false;
    const found = this.#allocate(fresh);
    const isAsGood = found && worst.every((rank, at) => found.ranks[at]! <= rank);
    if (isAsGood && this.#hasGpus(gpusAmong(found.devices), pluginGpusOf(pod))) return true;
    this.#refused.add(id);
    return false;
  }

  add(pod: Pod): void {
    this.#pluginGpus += pluginGpusOf(pod);
    this.#claim(pod);
  }

  #hasGpus(claimed: number, fromPlugin: number): boolean {
    if (claimed + fromPlugin === 0 || this.#pluginGpus + fromPlugin === 0) return true;
    const most = this.#node.allocatable[NVIDIA_GPU] || gpusAmong(this.#all);
    return gpusAmong(this.#taken) + claimed + this.#pluginGpus + fromPlugin <= most;
  }

  #claim(pod: Pod): void {
    const fresh = this.#freshClaimsOf(pod);
    for (const device of this.#allocate(fresh)?.devices ?? []) this.#taken.add(device);
    for (const { key } of fresh) this.#planned.add(key);
  }

  #allocate(claims: { wanted: ClaimRequests }[]): Allocation | undefined {
    return allocate(
      claims.map(({ wanted }) => wanted),
      this.#all,
      this.#taken,
    );
  }

  /** Those that have no devices here yet, and need some. */
  #freshClaimsOf(pod: Pod) {
    const isServed = ({ key, object, isNamed }: PodClaim) => {
      if (this.#planned.has(key)) return true;
      if (!object?.status?.allocation) return false;
      if (allocatedTo(object).some((id) => this.#all.some((device) => device.id === id))) return true;
      const isOfOneNode = object.status.allocation.nodeSelector?.nodeSelectorTerms.some(
        ({ matchFields }) => matchFields,
      );
      return !isOfOneNode && (isNamed || !pod.spec.nodeName);
    };
    return claimsOf(pod, this.#cluster).flatMap((claim) =>
      isServed(claim) || "problem" in claim.wanted ? [] : { ...claim, wanted: claim.wanted },
    );
  }
}
