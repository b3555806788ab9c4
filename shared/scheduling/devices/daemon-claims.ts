import { runsOn, type Daemon } from "../pods/daemons.ts";
import type { LabelsAndTaints } from "../pods/node-rules.ts";
import { allocate } from "./allocate.ts";
import { ownClaimsOf } from "./pod-claims.ts";
import type { Device, Devices } from "./types.ts";

/** Adds what these DaemonSets' pods will claim on a node to `taken`. */
export function takeForDaemons(daemons: Daemon[], cluster: Devices, devices: Device[], taken = new Set<Device>()) {
  for (const { pod } of daemons.filter(({ pod }) => pod.spec.resourceClaims))
    for (const device of allocate(ownClaimsOf(pod, cluster), devices, taken)?.devices ?? []) taken.add(device);
  return taken;
}

export function leftByDaemons(daemons: Daemon[], cluster: Devices, node: LabelsAndTaints, devices: Device[]): Device[] {
  const here = daemons.filter((daemon) => runsOn(daemon, node));
  const taken = takeForDaemons(here, cluster, devices);
  return taken.size > 0 ? devices.filter((device) => !taken.has(device)) : devices;
}
