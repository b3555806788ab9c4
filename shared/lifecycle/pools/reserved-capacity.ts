// A capacity reservation is billed whether used or not, so its units are a commitment like any other.
import { billedVm } from "../../commitments/billed-vms.ts";
import type { Commitment } from "../../commitments/commitment.ts";
import { coverByVm } from "../../commitments/cover.ts";
import { nameIn } from "../../api/resource-id.ts";
import { placeOfClass } from "../../model/machines/commitments.ts";
import type { Facts } from "../../model/facts.ts";
import { reservationsIn } from "../../model/machines/reservation-groups.ts";
import { sizeIn } from "../../model/machines/sizes.ts";

const NONE: NonNullable<Facts["commitments"]> = { balance: { commitments: [], left: [] }, otherClusters: [] };

export function withReservedCapacity(facts: Facts): Facts["commitments"] {
  const found = [...facts.classes.values()].flatMap((nodeClass) => {
    const groupID = nodeClass.spec.capacityReservationGroupID;
    if (!groupID) return [];
    const place = placeOfClass(facts, nodeClass);
    return reservationsIn(facts, groupID).map((each) => [each.key, { ...each, groupID, place }] as const);
  });
  if (found.length === 0) return facts.commitments;

  const reserved = [...new Map(found).values()].map((each) => {
    const size = sizeIn(facts, each.place.location, each.size);
    const vm = size && billedVm(size, { capacityType: "on-demand" }, each.place);
    return { ...each, vm, count: each.quantity - each.others };
  });
  // Reservations and savings plans pay for these units, used or not, and cannot pay for other VMs as well.
  const { balance, otherClusters } = facts.commitments ?? NONE;
  const { balance: rest, sharesOf } = coverByVm(
    balance,
    reserved.flatMap(({ vm, count }) => (vm ? { vm, count } : [])),
  );
  const commitments = reserved.map(({ key, groupID, size, zone, place, quantity, others, vm }): Commitment => ({
    kind: "reservation",
    name: `${nameIn(groupID)} in zone ${zone}`,
    capacityReservation: key,
    size,
    location: place.location,
    quantity,
    usedByOthers: others,
    discount: 1 - sharesOf(vm).uncovered - sharesOf(vm).prepaid,
  }));
  const left = reserved.map(({ count }) => count);
  return {
    balance: { commitments: [...commitments, ...rest.commitments], left: [...left, ...rest.left] },
    otherClusters,
  };
}
