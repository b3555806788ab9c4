import type { CSINode } from "../../api/core/kubernetes.ts";
import { LABEL } from "../../api/names.ts";
import type { Resources } from "../../api/core/quantity.ts";
import type { InstanceType, Size } from "../../catalog/types.ts";
import { lazy, perObject } from "../../util/memo.ts";
import { DISK_DRIVER, lookUp, type PodVolume } from "../pods/volumes.ts";
import type { PlanInput, PlanNode, Storage } from "../types.ts";

/** A new node's room for a driver's volumes is packed like any resource. No Kubernetes resource has a space in its name. */
const PREFIX = "volumes of ";
export const isAttachResource = (name: string): boolean => name.startsWith(PREFIX);

/** The packer needs a finite figure. */
const UNLIMITED = 100_000;
/** Nearly every size attaches at least this many disks. */
const FEWEST_DISKS = 4;

const limitedDrivers = perObject((csiNodes: CSINode[]) => {
  const counted = csiNodes
    .flatMap(({ spec }) => spec.drivers ?? [])
    .filter((each) => each.allocatable?.count !== undefined);
  return new Set([DISK_DRIVER, ...counted.map(({ name }) => name)]);
});

/** Gives a function from each pod's volumes, in turn, to what they take from a new node. */
export function attachCounter(storage: Storage): (volumes: PodVolume[]) => Resources {
  const seen = new Set<string>();
  const limited = limitedDrivers(storage.csiNodes);
  return (volumes) => {
    const taken: Resources = {};
    const drivers = new Map(volumes.map(({ claim, driver }) => [claim, driver]));
    for (const [claim, driver] of drivers) {
      // Pods that share a disk attach it once. One with many counts them all, so that it never gets too small a size.
      if (!driver || !limited.has(driver) || (seen.has(claim) && drivers.size <= FEWEST_DISKS)) continue;
      seen.add(claim);
      taken[PREFIX + driver] = (taken[PREFIX + driver] ?? 0) + 1;
    }
    return taken;
  };
}

const typesByName = perObject((types: InstanceType[]) => new Map(types.map((type) => [type.name, type])));
const sizeOf = ({ labels }: PlanNode) => labels[LABEL.instanceType] ?? "";

export type AttachLimits = ReturnType<typeof attachLimitsOf>;

/** How many volumes a node can attach: the lower of what Azure says of its size and what CSINodes report. */
export function attachLimitsOf({ nodes, pools, storage }: PlanInput) {
  const driversOn = ({ name, nodeName = name }: PlanNode) => lookUp(storage.csiNodes, nodeName)?.spec.drivers ?? [];
  const typeNamed = (name: string) =>
    pools.map(({ instanceTypes }) => typesByName(instanceTypes).get(name)).find(Boolean);

  /** By size and driver, the least that any node reports. */
  const reported = lazy(() => {
    const least = new Map<string, number>();
    for (const node of nodes.filter(sizeOf)) {
      for (const { name, allocatable } of driversOn(node)) {
        const key = `${sizeOf(node)} ${name}`;
        if (allocatable?.count) least.set(key, Math.min(allocatable.count, least.get(key) ?? Infinity));
      }
    }
    return least;
  });
  /** The disk driver can be told to hold slots back. What it holds on every size so far, it will hold on the next. */
  const heldBack = lazy(() => {
    const gaps = [...new Set(nodes.map(sizeOf))].flatMap((name) => {
      const most = typeNamed(name)?.size.maxDataDisks;
      const count = reported().get(`${name} ${DISK_DRIVER}`);
      return most && count ? Math.max(0, most - count) : [];
    });
    return gaps.length > 0 ? Math.min(...gaps) : 0;
  });

  function ofSize(name: string, driver: string, size: Size | undefined): number {
    const count = reported().get(`${name} ${driver}`);
    if (driver !== DISK_DRIVER || !size) return count ?? UNLIMITED;
    if (count) return Math.min(count, size.maxDataDisks ?? Infinity);
    // Where nothing says, most series attach two disks for each vCPU, up to 32.
    const most = size.maxDataDisks ?? Math.min(2 * size.vcpus, 32);
    // One odd node must not rule out every size.
    return Math.max(most - heldBack(), Math.ceil(most / 2));
  }

  return {
    /** Equal wherever `roomOf` gives equal answers. */
    id: () => [heldBack(), ...[...reported()].sort()].join(),

    ofNode(node: PlanNode, driver: string): number {
      const size = typeNamed(sizeOf(node))?.size;
      const own = driversOn(node).find((each) => each.name === driver)?.allocatable?.count;
      if (own === undefined) return ofSize(sizeOf(node), driver, size);
      return Math.min(own, (driver === DISK_DRIVER && size?.maxDataDisks) || Infinity);
    },

    /** A size's allocatable, with those of `resources` that stand for volumes. */
    roomOf({ name, size, allocatable }: InstanceType, resources: string[]): Resources {
      const room = { ...allocatable };
      for (const each of resources.filter(isAttachResource)) room[each] = ofSize(name, each.slice(PREFIX.length), size);
      return room;
    },
  };
}
