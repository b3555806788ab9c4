// Capacity reservation groups. A reservation takes its quota when it is made, and its VMs never lack capacity.
import { nameIn, sameId } from "../../../shared/api/resource-id.ts";
import { type Call, notFound, ok, paged, type Routes } from "../arm/call.ts";
import { groupId } from "../arm/path.ts";
import { checkLinked } from "../arm/permissions.ts";
import { invalid } from "../refusal.ts";
import { type ControlOf, instances, type State, vmIdOf } from "../state.ts";
import type { AzureMachine, CapacityReservation } from "../types.ts";
import { sizesIn } from "./sizes.ts";

const TYPE = "Microsoft.Compute/capacityReservationGroups";

export type Placement = Pick<AzureMachine, "location" | "zone" | "size" | "spot" | "reservationGroupID">;

const takes = ({ groupID, location, zone, size }: CapacityReservation, machine: Placement) =>
  sameId(groupID, machine.reservationGroupID) &&
  location === machine.location &&
  zone === machine.zone &&
  size.name === machine.size.name;

export function setReservation(state: State, control: ControlOf<"capacityReservation">): void {
  const { group, zone, quantity, usedByOthers = 0 } = control;
  const scope = state.scopes.find(({ subscriptionID }) => sameId(subscriptionID, control.subscriptionID));
  const { subscriptionID, resourceGroup, location } = scope ?? state.scopes[0]!;
  const size = sizesIn(state, location).get(control.size.toLowerCase())?.shape;
  if (!size) throw new Error(`There is no size ${control.size} in ${location}.`);
  const groupID = `${groupId({ subscriptionID, resourceGroup })}/providers/${TYPE}/${group}`;
  const reservation = { groupID, subscriptionID, location, zone, size, quantity, usedByOthers };
  state.capacityReservations.set(`${groupID}/capacityReservations/${size.name}-${zone ?? 0}`, reservation);
}

function vmIdsIn(state: State, reservation: CapacityReservation): string[] {
  const { groupID, usedByOthers } = reservation;
  const other = groupID.replace(/capacityReservationGroups\/[^/]+$/, "virtualMachines/other");
  const held = instances(state).filter(
    ({ machine }) => takes(reservation, machine) && !["deleted", "deallocated", "failed"].includes(machine.state),
  );
  return [
    ...Array.from({ length: usedByOthers }, (_, index) => `${other}${index}`),
    ...held.map(({ machine }) => vmIdOf(machine)),
  ];
}

export const freeUnits = (state: State, reservation: CapacityReservation): number =>
  Math.max(0, reservation.quantity - vmIdsIn(state, reservation).length);

export const hasFreeUnit = (state: State, machine: Placement): boolean =>
  [...state.capacityReservations.values()].some((each) => takes(each, machine) && freeUnits(state, each) > 0);

/** A full reservation is no error. The codes of these refusals are not documented. */
export function checkReservation(call: Call, machine: Placement, hasUltraSsd = false): void {
  if (!machine.reservationGroupID) return;
  checkLinked(call, `${TYPE}/deploy/action`, machine.reservationGroupID);
  if (machine.spot || hasUltraSsd)
    throw invalid("capacityReservation", "Capacity reservations support neither spot VMs nor Ultra disks.");
  if ([...call.state.capacityReservations.values()].some((each) => takes(each, machine))) return;
  throw invalid("capacityReservation", `The group has no capacity reservation for ${machine.size.name} there.`);
}

function reservationsIn({ state }: Call, groupID: string) {
  const all = [...state.capacityReservations].filter(([, each]) => sameId(each.groupID, groupID));
  if (all.length === 0) throw notFound(groupID);
  return all;
}

function getGroup(call: Call) {
  const { id, state, url } = call;
  const all = reservationsIn(call, id);
  const capacityReservations = all.map(([id, each]) => ({
    name: nameIn(id),
    utilizationInfo: {
      currentCapacity: each.quantity,
      virtualMachinesAllocated: vmIdsIn(state, each).map((id) => ({ id: id.toUpperCase() })),
    },
  }));
  const view = url.searchParams.get("$expand") === "instanceView" && { instanceView: { capacityReservations } };
  const properties = { capacityReservations: all.map(([id]) => ({ id })), ...view };
  return ok({ id, name: nameIn(id), type: TYPE, location: all[0]?.[1].location, properties });
}

const listReservations = (call: Call) =>
  paged(
    call,
    reservationsIn(call, call.id.replace(/\/[^/]+$/, "")),
    50,
    ([id, { location, zone, size, quantity }]) => ({
      id,
      name: nameIn(id),
      location,
      zones: zone && [zone],
      sku: { name: size.name, capacity: quantity },
      properties: { provisioningState: "Succeeded" },
    }),
  );

export const reservationGroupRoutes: Routes = {
  [`GET ${TYPE}/*`]: getGroup,
  [`GET ${TYPE}/*/capacityReservations`]: listReservations,
};
