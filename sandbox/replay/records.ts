// What happened to each machine and pod, taken from Azure and the API server, never from Joinery's own account.
import type { Pod } from "../../shared/api/core/kubernetes.ts";
import type { CapacityType } from "../../shared/api/names.ts";
import type { Catalog, Size } from "../../shared/catalog/types.ts";
import { SECOND } from "../simulate/clock.ts";
import { hasFinished } from "../simulate/kube/server.ts";
import type { World } from "../simulate/world.ts";

/** Times are seconds from the start, and are left out for what has not happened. */
export interface MachineRecord {
  name: string;
  size: string;
  capacityType: CapacityType;
  pricePerHour: number;
  createdS: number;
  deletedS?: number;
}

export interface PodRecord {
  workload: string;
  machine?: string;
  createdS: number;
  boundS?: number;
  endedS?: number;
  /** Whether Joinery ended it. */
  evicted: boolean;
}

const secondsAt = (world: World, ms: number) => Math.round(ms - world.startMs) / SECOND;

/** Spot with no price of its own is billed as on-demand, which it never exceeds. */
export const listPrice = ({ prices }: Size, type: CapacityType): number => prices[type] ?? prices["on-demand"]!;

export function machinesOf(world: World, { sizes }: Catalog): MachineRecord[] {
  const named = new Map(sizes.map((size) => [size.name, size]));
  return world.azure.vmsEverCreated().map(({ name, size, spot, createdAtMs, deletedAtMs }) => {
    const capacityType = spot ? "spot" : "on-demand";
    return {
      name: name.toLowerCase(),
      size: size.name,
      capacityType,
      pricePerHour: listPrice(named.get(size.name)!, capacityType),
      createdS: secondsAt(world, createdAtMs),
      deletedS: deletedAtMs === undefined ? undefined : secondsAt(world, deletedAtMs),
    };
  });
}

/** Follows every pod that has a workload. The list grows as the day goes on. */
export function recordPods(world: World, workloadOf: (pod: Pod) => string | undefined): PodRecord[] {
  const records: PodRecord[] = [];
  const open = new Map<string, PodRecord>();
  world.cluster.api.watch("Pod", (after, before) => {
    const pod = (after ?? before)!;
    const [uid, nowS] = [pod.metadata.uid!, secondsAt(world, world.nowMs)];
    const workload = before ? undefined : workloadOf(pod);
    if (workload !== undefined) {
      const record = {
        workload,
        machine: undefined,
        createdS: nowS,
        boundS: undefined,
        endedS: undefined,
        evicted: false,
      };
      records.push(record);
      open.set(uid, record);
    }
    const record = open.get(uid);
    if (!record) return;
    if (pod.spec.nodeName && !record.machine) Object.assign(record, { machine: pod.spec.nodeName, boundS: nowS });
    const isToldToStop = !before?.metadata.deletionTimestamp && (!after || after.metadata.deletionTimestamp);
    if (isToldToStop && world.calls.performing) record.evicted = true;
    if (after && !hasFinished(after)) return;
    record.endedS = nowS;
    open.delete(uid);
  });
  return records;
}

/** By workload: the last reason that Joinery gave for finding one of its pods no node. */
export function recordRefusals({ cluster, calls }: World, workloadOf: (pod: Pod) => string | undefined) {
  const refusals = new Map<string, string>();
  cluster.api.watch("Event", (event) => {
    if (event?.reason !== "FailedScheduling" || !calls.performing) return;
    const pod = cluster.api.get("Pod", event.involvedObject.name, event.involvedObject.namespace);
    const workload = pod && workloadOf(pod);
    if (workload !== undefined) refusals.set(workload, event.message.replace("Failed to schedule pod: ", ""));
  });
  return refusals;
}
