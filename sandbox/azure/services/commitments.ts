// The tenant's reservations and savings plans. Their use is what a control says, since Azure's own is a day old.
import { paged, type Call, type Routes } from "../arm/call.ts";
import { outageAt } from "../arm/outage.ts";
import { unauthorised } from "../arm/permissions.ts";
import { iso, type ControlOf, type State } from "../state.ts";
import type { AzureResponse, Principal } from "../types.ts";

type Given = ControlOf<"commitments">;
type Item = NonNullable<Given["reservations"] | Given["savingsPlans"]>[number];

const YEAR_MS = 365 * 24 * 3_600_000;
const PAGE_SIZE = 50;

function show(state: State, type: string, at: number, item: Item, sku: string, own: object) {
  const { name, subscriptionID, resourceGroup, expiresAtMs = state.commitments.setAtMs + YEAR_MS, utilization } = item;
  const subscriptionId = `/subscriptions/${subscriptionID}`;
  const scope = resourceGroup
    ? { resourceGroupId: `${subscriptionId}/resourceGroups/${resourceGroup}` }
    : { subscriptionId };
  const [provider, order, child] = type.split("/");
  const aggregates = [1, 7, 30].map((grain) => ({
    grain,
    grainUnit: "days",
    value: utilization,
    valueUnit: "percentage",
  }));
  return {
    id: `/providers/${provider}/${order}/order-${at}/${child}/item-${at}`.toLowerCase(),
    name: `order-${at}/item-${at}`,
    type,
    sku: { name: sku },
    properties: {
      displayName: name,
      provisioningState: state.agenda.nowMs < expiresAtMs ? "Succeeded" : "Expired",
      appliedScopeType: subscriptionID ? "Single" : "Shared",
      appliedScopeProperties: subscriptionID ? scope : null,
      expiryDateTime: iso(expiresAtMs),
      utilization: { trend: "", aggregates: utilization === undefined ? [] : aggregates },
      ...own,
    },
  };
}

const LISTS = new Map([
  [
    "/providers/microsoft.capacity/reservations",
    (state: State) =>
      state.commitments.reservations.map((item, at) => ({
        ...show(state, "Microsoft.Capacity/reservationOrders/reservations", at, item, item.size, {
          reservedResourceType: "VirtualMachines",
          quantity: item.quantity,
          instanceFlexibility: item.flexible ? "On" : "Off",
        }),
        location: item.location ?? state.scopes[0]?.location,
      })),
  ],
  [
    "/providers/microsoft.billingbenefits/savingsplans",
    (state: State) =>
      state.commitments.savingsPlans.map((item, at) =>
        show(state, "Microsoft.BillingBenefits/savingsPlanOrders/savingsPlans", at, item, "Compute_Savings_Plan", {
          term: item.term ?? "P1Y",
          commitment: { grain: "Hourly", currencyCode: "USD", amount: item.dollarsPerHour },
        }),
      ),
  ],
]);

/** Undefined for any other path. No role on a subscription reaches these. */
export function answerTenant(state: State, actor: Principal, path: string, url: URL): AzureResponse | undefined {
  const list = LISTS.get(path.toLowerCase());
  if (!list) return undefined;
  const outage = actor === "app" && outageAt(state, path);
  if (outage) throw outage;
  if (actor === "app" && !state.commitments.mayRead)
    throw unauthorised(`${path.slice("/providers/".length)}/read`, path);
  return paged({ url } as Call, list(state), PAGE_SIZE);
}

interface Sku {
  name: string;
  resourceType: string;
  family?: string;
  capabilities?: { name: string; value: string }[];
}

/** Each family is a flexibility group, with ratios that do not start at 1. */
export const commitmentRoutes: Routes = {
  "GET Microsoft.Capacity/catalogs": (call) => {
    const skus = call.state.catalog.skusIn(call.url.searchParams.get("location") ?? "") as Sku[];
    const sizes = skus.filter(({ resourceType }) => resourceType === "virtualMachines");
    return paged(call, sizes, PAGE_SIZE, ({ name, family, capabilities }) => ({
      resourceType: "virtualMachines",
      name,
      skuProperties: [
        { name: "ReservationsAutofitGroup", value: family },
        { name: "ReservationsAutofitRatio", value: capabilities?.find((each) => each.name === "vCPUs")?.value },
      ],
    }));
  },
};
