// Reads the tenant's reservations and savings plans.
import type { Read } from "../api/read.ts";
import type { Commitment } from "../commitments/commitment.ts";
import { azureItemSchema, commitmentsIn, type ListedCommitment } from "../commitments/from-azure.ts";
import { mapConcurrent } from "../util/concurrent.ts";
import { mapRead, readList, type Ask } from "./answers.ts";
import type { ArmCall } from "./arm.ts";

const CALLS: Record<Commitment["kind"], ArmCall> = {
  reservation: { operation: "listCommitments", path: "/providers/Microsoft.Capacity/reservations" },
  savingsPlan: { operation: "listCommitments", path: "/providers/Microsoft.BillingBenefits/savingsPlans" },
};

/** Azure's flexibility ratios are asked for in `subscriptionID`. Without them, sizes' names stand in. */
export async function readCommitments(
  ask: Ask,
  kind: Commitment["kind"],
  subscriptionID: string,
): Promise<Read<ListedCommitment[]>> {
  const read = mapRead(await readList(ask, CALLS[kind]), (rows) =>
    commitmentsIn(rows.map((row) => azureItemSchema.parse(row))),
  );
  if (read.state !== "found") return read;
  const flexible = read.value.flatMap(({ commitment }) =>
    commitment.kind === "reservation" && commitment.flexible ? commitment : [],
  );
  await mapConcurrent(
    Map.groupBy(flexible, ({ location }) => location),
    async ([location, reservations]) => {
      const sizes = await readRatios(ask, subscriptionID, location);
      for (const reservation of reservations) {
        const own = sizes.find(({ name }) => name === reservation.size.toLowerCase());
        const alike = sizes.filter(({ group }) => group === own?.group);
        if (own) reservation.ratios = Object.fromEntries(alike.map(({ name, ratio }) => [name, ratio]));
      }
    },
  );
  return read;
}

interface CatalogItem {
  name?: string;
  skuProperties?: { name?: string; value?: string }[];
}

async function readRatios(ask: Ask, subscriptionID: string, location: string) {
  const path = `/subscriptions/${encodeURIComponent(subscriptionID)}/providers/Microsoft.Capacity/catalogs`;
  const read = await readList<CatalogItem>(ask, { operation: "listReservableSizes", path, query: { location } });
  return (read.state === "found" ? read.value : []).flatMap(({ name, skuProperties }) => {
    // Microsoft's documents give both spellings.
    const valueOf = (what: string) =>
      skuProperties?.find((each) =>
        [`ReservationsAutofit${what}`, `InstanceSizeFlexibility${what}`].includes(each.name ?? ""),
      )?.value;
    const [group, ratio] = [valueOf("Group"), Number(valueOf("Ratio"))];
    return name && group && ratio > 0 ? { name: name.toLowerCase(), group, ratio } : [];
  });
}
