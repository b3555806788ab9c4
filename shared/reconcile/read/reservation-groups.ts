import type { Region } from "../../api/cluster.ts";
import { parseResourceId, providerIdOf, sameId } from "../../api/resource-id.ts";
import { isAllowed } from "../../lifecycle/pools/class-status.ts";
import { attemptOf, ourClaims } from "../../model/claims.ts";
import { record, type Effect } from "../../model/effects.ts";
import type { Facts } from "../../model/facts.ts";
import { launchTemplateOf, machineWithProviderID } from "../../model/kinds/kinds.ts";
import { keyOf, type ReservationGroup } from "../../model/ledger/ledger.ts";
import type { CapacityReservation } from "../../model/machines/reservation-groups.ts";
import { mapConcurrent } from "../../util/concurrent.ts";
import { MINUTE } from "../../util/time.ts";
import type { Pass } from "../pass-state.ts";

/** Our own launches are counted as they are made, so only other people's use can be this old. */
const RECHECK_MS = 2 * MINUTE;

/** Reads the capacity reservation groups that allowed classes name, where that is due, and gives the records to keep. */
export function checkReservationGroups(pass: Pass): Promise<Effect[][]> {
  const { facts, wake } = pass;
  const named = [...facts.classes.values()].flatMap((nodeClass) => {
    const id = nodeClass.spec.capacityReservationGroupID;
    if (!id || !isAllowed(nodeClass, facts.cluster)) return [];
    return [[keyOf(id), { id, region: launchTemplateOf(nodeClass, facts.cluster).region }] as const];
  });
  return mapConcurrent(new Map(named), async ([key, { id, region }]) => {
    const known = facts.ledger.reservationGroups[key];
    if (known && (wake.inline || facts.nowMs < known.checkedAtMs + RECHECK_MS)) return [];
    const group = await readGroup(pass, id, region, known);
    return [record("reservationGroups", key, { ...group, refusal: known?.refusal, checkedAtMs: facts.nowMs })];
  });
}

async function readGroup(
  { facts, ports }: Pass,
  id: string,
  region: Region,
  known: ReservationGroup | undefined,
): Promise<Pick<ReservationGroup, "reservations" | "problem">> {
  const unusable = (problem: string) => ({ reservations: [], problem });
  // Zone numbers differ between subscriptions, and sharing a group is a preview.
  if (!sameId(parseResourceId(id)?.subscriptionID, region.subscriptionID))
    return unusable(`name a group in the machines' subscription, ${region.subscriptionID}`);
  const read = await ports.cloud.reservationGroup(id);
  if (read.state === "absent") return unusable("Azure cannot find it; check its name");
  if (read.state === "unknown") {
    // While it cannot be read, the last real answer stands.
    const problem = `it cannot be read; run npm run onboard with its resource group among the --shared-groups. ${read.reason}`;
    return { reservations: known?.reservations ?? [], problem };
  }
  const { location, reservations } = read.value;
  if (location !== region.location) return unusable(`it is in ${location}; name a group in ${region.location}`);
  if (reservations.length === 0) return unusable("it holds no reservation; add one");
  return { reservations: withOthers(facts, reservations) };
}

/**
 * Azure does not say which VMs of an overfull reservation hold its units. They are taken to be the first by ID, so that
 * clusters which share a group agree, and do not both give way.
 */
function withOthers(facts: Facts, reservations: CapacityReservation[]): ReservationGroup["reservations"] {
  const ours = new Set(ourClaims(facts).map((claim) => keyOf(attemptOf(facts, claim)?.machineId ?? "")));
  const isOurs = (vmId: string) =>
    ours.has(keyOf(machineWithProviderID(providerIdOf(vmId), facts.cluster)?.id ?? vmId));
  return reservations.map(({ vmIds, ...reservation }) => {
    const holders = vmIds.map(keyOf).sort().slice(0, reservation.quantity);
    return { ...reservation, others: holders.filter((vmId) => !isOurs(vmId)).length };
  });
}
