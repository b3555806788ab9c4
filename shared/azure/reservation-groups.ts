// Reads a capacity reservation group. The list of its reservations lacks their use, which only the group's view has.
import type { Read } from "../api/read.ts";
import { regionName } from "../api/resource-id.ts";
import type { CapacityReservation } from "../model/machines/reservation-groups.ts";
import { mapRead, readList, readResource, type Ask } from "./answers.ts";
import { zoneLabel } from "./zones.ts";

interface WireUse {
  name: string;
  utilizationInfo?: { currentCapacity?: number; virtualMachinesAllocated?: { id: string }[] };
}

interface WireGroup {
  location: string;
  properties?: { instanceView?: { capacityReservations?: WireUse[] } };
}

interface WireReservation {
  name: string;
  zones?: string[];
  sku: { name: string; capacity?: number };
  properties?: { provisioningState?: string };
}

export async function readReservationGroup(
  ask: Ask,
  path: string,
): Promise<Read<{ location: string; reservations: CapacityReservation[] }>> {
  const group = await readResource<WireGroup>(ask, { operation: "getReservationGroup", path });
  if (group.state !== "found") return group;
  const location = regionName(group.value.location);
  const uses = group.value.properties?.instanceView?.capacityReservations ?? [];
  const listed = await readList<WireReservation>(ask, {
    operation: "listCapacityReservations",
    path: `${path}/capacityReservations`,
  });
  return mapRead(listed, (all) => ({
    location,
    reservations: all
      .filter(({ properties }) => /^(Succeeded|Updating)$/i.test(properties?.provisioningState ?? ""))
      .map(({ name, zones, sku }) => {
        const use = uses.find((each) => each.name.toLowerCase() === name.toLowerCase())?.utilizationInfo;
        return {
          size: sku.name,
          zone: zoneLabel(location, zones),
          // What Azure has set aside and bills, which lags behind what was asked for.
          quantity: use?.currentCapacity ?? sku.capacity ?? 0,
          vmIds: (use?.virtualMachinesAllocated ?? []).map(({ id }) => id),
        };
      }),
  }));
}
