// Capacity reservation groups: units of one size in one zone that Azure keeps free, and bills whether used or not.
import type { NodeClass } from "../../api/resources/node-class.ts";
import type { ReservedPlace } from "../../catalog/types.ts";
import { attemptOf, ourClaims } from "../claims.ts";
import { perFacts, type Facts } from "../facts.ts";
import { keyOf, type Attempt, type ReservationGroup } from "../ledger/ledger.ts";

/** One reservation of a group, as Azure shows it. */
export interface CapacityReservation {
  size: string;
  /** As the Node's label: `westus2-1`, or `0`. */
  zone: string;
  quantity: number;
  /** The IDs of the VMs in it, which may be more than its quantity. */
  vmIds: string[];
}

const reservationKey = (groupID: string, { size, zone }: { size: string; zone: string }): string =>
  keyOf(`${groupID}/${size}/${zone}`);

export const reservationOf = (attempt: Attempt | undefined): string | undefined =>
  attempt?.reservationGroupID && reservationKey(attempt.reservationGroupID, attempt);

const machinesByReservation = perFacts((facts) =>
  Map.groupBy(ourClaims(facts), (claim) => reservationOf(attemptOf(facts, claim))),
);

export const reservationGroupOf = (facts: Facts, { spec }: NodeClass): ReservationGroup | undefined =>
  spec.capacityReservationGroupID ? facts.ledger.reservationGroups[keyOf(spec.capacityReservationGroupID)] : undefined;

/** A group's reservations. `free` is negative for one that is overfull. */
export const reservationsIn = (facts: Facts, groupID: string) =>
  (facts.ledger.reservationGroups[keyOf(groupID)]?.reservations ?? []).map((reservation) => {
    const key = reservationKey(groupID, reservation);
    const ours = machinesByReservation(facts).get(key)?.length ?? 0;
    return { ...reservation, key, free: reservation.quantity - reservation.others - ours };
  });

/** What Azure has lately said against launches into the group. */
export const refusalOf = ({ nowMs }: Facts, group: ReservationGroup | undefined): string | undefined =>
  group?.refusal && nowMs < group.refusal.untilMs ? group.refusal.message : undefined;

/** Those that the class's new machines would join. */
export function reservationsFor(facts: Facts, nodeClass: NodeClass) {
  const groupID = nodeClass.spec.capacityReservationGroupID;
  return !groupID || refusalOf(facts, reservationGroupOf(facts, nodeClass)) ? [] : reservationsIn(facts, groupID);
}

export const reservedPlacesFor = (facts: Facts, nodeClass: NodeClass): ReservedPlace[] =>
  reservationsFor(facts, nodeClass).map(({ key, size, zone, free }) => ({ key, size, zone, hasFreeUnit: free > 0 }));
