// Reservations and savings plans as Azure's APIs list them, and as the Azure CLI prints them.
import * as z from "zod";
import { regionName } from "../api/resource-id.ts";
import { PLAN_TERMS } from "../catalog/types.ts";
import { parseTime } from "../util/time.ts";
import type { Commitment } from "./commitment.ts";

const text = z.string().nullish();

/** The Azure CLI prints some commands' `properties` beside the other fields, so they are read after that is done to all. */
export const azureItemSchema = z.preprocess(
  (item) => ({ ...(item as object), ...(item as { properties?: object } | null)?.properties }),
  z.object({
    id: text,
    name: text,
    displayName: text,
    location: text,
    sku: z.object({ name: text }).nullish(),
    provisioningState: text,
    reservedResourceType: text,
    quantity: z.number().min(0).nullish(),
    instanceFlexibility: text,
    commitment: z.object({ amount: z.number().min(0), currencyCode: text }).nullish(),
    term: text,
    appliedScopeType: text,
    appliedScopes: z.array(z.string()).nullish(),
    appliedScopeProperties: z.object({ subscriptionId: text, resourceGroupId: text }).nullish(),
    benefitStartTime: text,
    expiryDateTime: text,
    expiryDate: text,
    utilization: z
      .object({ aggregates: z.array(z.object({ grain: z.number().nullish(), value: z.number().nullish() })).nullish() })
      .nullish(),
  }),
);
export type AzureItem = z.infer<typeof azureItemSchema>;

export interface ListedCommitment {
  commitment: Commitment;
  /** From 0 to 1: how much of it all VMs used over the last day, if Azure says. */
  utilization?: number;
}

/** A bare GUID is a subscription's. */
export const scopeIdOf = (scope: string): string =>
  (scope.startsWith("/") ? scope : `/subscriptions/${scope}`).toLowerCase().replace(/\/$/, "");

function scopeOf(item: AzureItem): Pick<Commitment, "scopes" | "leftOut"> {
  const type = item.appliedScopeType?.toLowerCase() ?? "shared";
  if (type === "shared") return {};
  const { resourceGroupId, subscriptionId } = item.appliedScopeProperties ?? {};
  const named = [resourceGroupId ?? subscriptionId ?? item.appliedScopes ?? []].flat();
  if (type === "single" && named.length > 0) return { scopes: named.map(scopeIdOf) };
  return { leftOut: "Joinery cannot tell which subscriptions its scope holds. List it in a file, with its scopes" };
}

/** Undefined for what can pay for no VM: another product's, or one that was cancelled, split or merged into others. */
function commitmentOf(item: AzureItem): Commitment | undefined {
  const { sku, location, quantity, commitment: paid } = item;
  if (!/^(Succeeded|Expiring)$/i.test(item.provisioningState ?? "Succeeded")) return undefined;
  const common = {
    name: item.displayName ?? item.name ?? sku?.name ?? "savings plan",
    startsAtMs: parseTime(item.benefitStartTime ?? undefined),
    expiresAtMs: parseTime(item.expiryDateTime ?? item.expiryDate ?? undefined),
    term: PLAN_TERMS.find((term) => term === item.term),
    ...scopeOf(item),
  };
  if (paid) {
    if (!/^Compute/i.test(sku?.name ?? "Compute")) return undefined;
    const isInDollars = (paid.currencyCode ?? "USD") === "USD";
    return {
      kind: "savingsPlan",
      ...common,
      quantity: paid.amount,
      ...(!isInDollars && { leftOut: `It is in ${paid.currencyCode}. List it in a file, in US dollars` }),
    };
  }
  if (!/^VirtualMachines$/i.test(item.reservedResourceType ?? "VirtualMachines")) return undefined;
  if (!sku?.name || !location || !quantity) return undefined;
  const flexible = item.instanceFlexibility?.toLowerCase() === "on";
  return { kind: "reservation", ...common, size: sku.name, location: regionName(location), quantity, flexible };
}

/** One that is listed twice counts once. */
export function commitmentsIn(items: AzureItem[]): ListedCommitment[] {
  const distinct = new Map(items.map((item) => [item.id?.toLowerCase() ?? item, item]));
  return [...distinct.values()].flatMap((item) => {
    const commitment = commitmentOf(item);
    const percent = item.utilization?.aggregates?.find(({ grain }) => grain === 1)?.value ?? undefined;
    return commitment ? { commitment, utilization: percent && percent / 100 } : [];
  });
}

/** A name that is taken gets a number. */
export function withDistinctNames(commitments: Commitment[]): Commitment[] {
  const [taken, counts] = [new Set<string>(), new Map<string, number>()];
  return commitments.map((commitment) => {
    let [name, count] = [commitment.name, counts.get(commitment.name) ?? 1];
    while (taken.has(name)) name = `${commitment.name} (${++count})`;
    taken.add(name);
    counts.set(commitment.name, count);
    return { ...commitment, name };
  });
}
