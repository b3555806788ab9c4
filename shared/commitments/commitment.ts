// What has been paid for ahead, and how much of it one VM takes.
import * as z from "zod";
import { PLAN_TERMS } from "../catalog/types.ts";
import { dollars, figure } from "../util/figures.ts";
import { perText } from "../util/memo.ts";

const common = {
  /** No two commitments share one. */
  name: z.string(),
  /** VMs for a reservation, and dollars an hour for a savings plan. Its other amounts are in the same unit. */
  quantity: z.number(),
  /** By VMs that are no node of a registered cluster. */
  usedByOthers: z.number().optional(),
  /** The IDs of the subscriptions and resource groups that it is limited to, in lower case. */
  scopes: z.array(z.string()).optional(),
  startsAtMs: z.number().optional(),
  expiresAtMs: z.number().optional(),
  /** Why it is listed, but covers nothing. */
  leftOut: z.string().optional(),
};

export const commitmentSchema = z.discriminatedUnion("kind", [
  z.object({
    kind: z.literal("reservation"),
    ...common,
    size: z.string(),
    location: z.string(),
    flexible: z.boolean().optional(),
    term: z.enum(PLAN_TERMS).optional(),
    /** What it cost, as a share off the list price. It changes no choice, since it is paid either way. */
    discount: z.number().optional(),
    /** The key of the capacity reservation that it stands for. It covers only the VMs that are in that. */
    capacityReservation: z.string().optional(),
    /** Azure's, for the sizes of its flexibility group, by lower-case name. */
    ratios: z.record(z.string(), z.number()).optional(),
  }),
  z.object({
    kind: z.literal("savingsPlan"),
    ...common,
    term: z.enum(PLAN_TERMS).optional(),
    /** A share of the list price, for the sizes that have no rate in the price list. */
    discount: z.number().optional(),
  }),
]);
export type Commitment = z.infer<typeof commitmentSchema>;
export type Reservation = Extract<Commitment, { kind: "reservation" }>;
type SavingsPlan = Extract<Commitment, { kind: "savingsPlan" }>;

/** An on-demand VM, as far as commitments tell one from another. They never cover spot. */
export const billedVmSchema = z.object({
  size: z.string(),
  location: z.string(),
  /** The ID of its resource group or its subscription, in lower case. What is unknown is taken to lie in scope. */
  scope: z.string().optional(),
  listPrice: z.number(),
  planRates: z.partialRecord(z.enum(PLAN_TERMS), z.number()).optional(),
});
export type BilledVm = z.infer<typeof billedVmSchema> & {
  /** The key of the capacity reservation that it is in. Other clusters are not told, since they read that from Azure. */
  capacityReservation?: string;
};

export const amountOf = (kind: Commitment["kind"], amount: number): string =>
  kind === "savingsPlan" ? `${dollars(amount)} an hour` : `${figure(amount, 2)} ${amount === 1 ? "VM" : "VMs"}`;

const dayOf = (atMs: number) => new Date(atMs).toISOString().slice(0, 10);

/** A sentence without its full stop, or undefined while it is in force. */
export function whyNotInForce({ startsAtMs = 0, expiresAtMs = Infinity, leftOut }: Commitment, nowMs: number) {
  if (nowMs >= expiresAtMs) return `It expired on ${dayOf(expiresAtMs)}`;
  return nowMs < startsAtMs ? `It starts on ${dayOf(startsAtMs)}` : leftOut;
}

const liesIn = (inner: string, outer: string) => `${inner}/`.startsWith(`${outer}/`);

const reaches = ({ scopes }: Commitment, scope: string | undefined): boolean =>
  !scopes || !scope || scopes.some((each) => liesIn(scope, each) || liesIn(each, scope));

/** How much of the commitment would pay for all of the VM. 0 where it does not apply. */
export function drawOf(commitment: Commitment, vm: BilledVm): number {
  if (!reaches(commitment, vm.scope)) return 0;
  if (commitment.kind === "savingsPlan") return planRateOf(commitment, vm);
  if (commitment.capacityReservation) return Number(commitment.capacityReservation === vm.capacityReservation);
  return commitment.location === vm.location ? ratioOf(commitment, vm.size.toLowerCase()) : 0;
}

/** About what Linux VMs of the common sizes get. Azure's list does not say what a reservation cost. */
const USUAL_DISCOUNT = { P1Y: 0.4, P3Y: 0.6 };

/** The share of a VM's list price that a reservation for it costs. */
export const reservedShareOf = ({ term = "P1Y", discount = USUAL_DISCOUNT[term] }: Reservation): number => 1 - discount;

/** The share of its list price that the VM costs where the commitment pays for it. */
export const prepaidShareOf = (commitment: Commitment, vm: BilledVm): number =>
  commitment.kind === "reservation"
    ? reservedShareOf(commitment)
    : vm.listPrice && planRateOf(commitment, vm) / vm.listPrice;

function planRateOf({ term, discount }: SavingsPlan, { planRates, listPrice }: BilledVm): number {
  // The shorter term has the smaller discount, so it is the safe guess.
  const listed = term ? planRates?.[term] : (planRates?.P1Y ?? planRates?.P3Y);
  return listed ?? (discount === undefined ? 0 : listPrice * (1 - discount));
}

function ratioOf({ size, flexible, ratios }: Reservation, other: string): number {
  const own = size.toLowerCase();
  if (other === own) return 1;
  if (!flexible) return 0;
  if (ratios?.[own]) return (ratios[other] ?? 0) / ratios[own];
  const [reserved, running] = [seriesOf(own), seriesOf(other)];
  return reserved && reserved.series === running?.series ? running.vcpus / reserved.vcpus : 0;
}

/** Only for the series that are one flexibility group each, with ratios that follow the number in the name. */
const seriesOf = perText((size) => {
  const [, family, vcpus, rest] = /^standard_([defl])(\d+)(?:-\d+)?([a-z]*(?:_v\d)?)$/.exec(size) ?? [];
  const isRegular = family === "f" || (family !== undefined && /_v[3-9]$/.test(size));
  return isRegular ? { series: `${family}${rest}`, vcpus: Number(vcpus) } : null;
});
