// The devices that nodes have published, and what they teach about nodes to come.
import { isWholeGpu, type DeviceTraits, type ResourceClaim, type ResourceSlice } from "../../api/core/devices.ts";
import type { Labels, Node } from "../../api/core/kubernetes.ts";
import { LABEL } from "../../api/names.ts";
import { perObject } from "../../util/memo.ts";
import type { Device, DeviceCount, Devices } from "./types.ts";

interface Published {
  /** Those that have a complete pool on the node. */
  drivers: Set<string>;
  devices: Device[];
}

const devicesIn = perObject(({ spec: { driver, pool, devices = [] } }: ResourceSlice) =>
  devices.map(({ name, attributes, capacity, taints, consumesCounters }): Device => ({
    id: `${driver}/${pool.name}/${name}`,
    traits: { driver, attributes, capacity },
    taints: taints?.filter(({ effect }) => effect === "NoSchedule" || effect === "NoExecute"),
    counterSets: consumesCounters?.map(({ counterSet }) => `${driver}/${pool.name}/${counterSet}`),
  })),
);

const byNode = perObject((slices: ResourceSlice[]) => {
  // Only a pool's newest generation counts, once all its slices are there.
  const pools = Map.groupBy(slices, ({ spec }) => `${spec.driver}/${spec.pool.name}`);
  const complete = [...pools.values()].flatMap((all) => {
    const generation = Math.max(...all.map(({ spec }) => spec.pool.generation));
    const newest = all.filter(({ spec }) => spec.pool.generation === generation);
    return newest.length >= newest[0]!.spec.pool.resourceSliceCount ? newest : [];
  });
  const published = new Map<string | undefined, Published>();
  for (const [name, own] of Map.groupBy(complete, ({ spec }) => spec.nodeName))
    published.set(name, { drivers: new Set(own.map(({ spec }) => spec.driver)), devices: own.flatMap(devicesIn) });
  return published;
});

const NOTHING: Published = { drivers: new Set(), devices: [] };

export const publishedOn = ({ slices }: Pick<Devices, "slices">, nodeName: string | undefined): Published =>
  (nodeName && byNode(slices).get(nodeName)) || NOTHING;

export const publishedGpus = (devices: Devices, nodeName: string | undefined): Device[] =>
  publishedOn(devices, nodeName).devices.filter(({ traits }) => isWholeGpu(traits));

/** Admin access takes a device from nobody. */
export const allocatedTo = ({ status }: ResourceClaim): string[] =>
  (status?.allocation?.devices?.results ?? [])
    .filter(({ adminAccess }) => !adminAccess)
    .map(({ driver, pool, device }) => `${driver}/${pool}/${device}`);

export const allocatedDevices = perObject((claims: ResourceClaim[]) => new Set(claims.flatMap(allocatedTo)));

/** How many partitions fit together is not worked out, so none is planned for. */
export const isPartition = ({ counterSets, traits }: Device): boolean => !!counterSets?.length && !isWholeGpu(traits);

/** Pools are told apart, since each may have its own drivers and settings. */
export const learntKey = (labels: Labels): string => `${labels[LABEL.nodePool]}/${labels[LABEL.instanceType]}`;

/** No other node will have the same. */
const UNIQUE = /uuid$|busid$|serial|^mac/i;
/** A driver with more kinds of device than this on one node would swell the ledger. */
const MOST_KINDS = 16;

const generalized = perObject(({ driver, attributes = {}, capacity = {} }: DeviceTraits) => {
  const kept = Object.entries(attributes).filter(
    ([name, { string, int, bool, version }]) => !UNIQUE.test(name) && (string ?? int ?? bool ?? version) !== undefined,
  );
  const amounts = Object.entries(capacity).map(([name, { value }]) => [name, { value }] as const);
  const device: DeviceTraits = { driver, attributes: Object.fromEntries(kept), capacity: Object.fromEntries(amounts) };
  return { device, text: JSON.stringify(device) };
});

function countsOf(devices: Device[]): DeviceCount[] {
  const usable = devices.filter((device) => !isPartition(device)).map(({ traits }) => generalized(traits));
  return [...Map.groupBy(usable, ({ device }) => device.driver).values()].flatMap((ofDriver) => {
    const kinds = [...Map.groupBy(ofDriver, ({ text }) => text).values()];
    return kinds.length > MOST_KINDS ? [] : kinds.map((alike) => ({ device: alike[0]!.device, count: alike.length }));
  });
}

/** For each pool and size, the devices of the node that has the most, or of the newest among equals. */
export function learnDevices(slices: ResourceSlice[], nodes: Node[]): Devices["learnt"] {
  const devicesOn = ({ metadata }: Node) => publishedOn({ slices }, metadata.name).devices;
  const isNewer = (a: Node, b: Node) => (a.metadata.creationTimestamp ?? "") > (b.metadata.creationTimestamp ?? "");
  const telling = nodes.filter((node) => node.metadata.labels?.[LABEL.nodePool] && devicesOn(node).length > 0);
  const learnt = [...Map.groupBy(telling, ({ metadata }) => learntKey(metadata.labels!))].map(([key, alike]) => {
    const best = alike.reduce((a, b) =>
      (devicesOn(b).length - devicesOn(a).length || Number(isNewer(b, a))) > 0 ? b : a,
    );
    return [key, countsOf(devicesOn(best))] as const;
  });
  return Object.fromEntries(learnt);
}
