import type { UnavailableOffering } from "../../catalog/types.ts";
import { HOW_TO_GET_MACHINES, MACHINES_FEATURE } from "../../model/kinds/aks-machine.ts";
import type { Attempt } from "../../model/ledger/ledger.ts";
import type { AzureError } from "../../model/machines/machines.ts";
import { HOUR, MINUTE } from "../../util/time.ts";
import type { Cause } from "../breaker/failures.ts";

interface ErrorHandling {
  /** For the claim's `Launched` condition. */
  reason: string;
  /** `fallBack` tries the next choice at once, `retry` tries again a few times, and `giveUp` ends the claim. */
  next: "fallBack" | "retry" | "giveUp";
  /** The offerings that every cluster in the subscription should avoid for a while. */
  block?: UnavailableOffering;
  /** What it tells the pool's breaker. */
  cause?: Pick<Cause, "kind" | "suspects">;
  /** Where Azure's own words do not say. */
  cure?: string;
}

type Covers = Omit<UnavailableOffering, "reason" | "untilMs">;

interface Row {
  code: RegExp;
  message?: RegExp;
  reason: string;
  /** No other size, zone or capacity type would fare better. */
  next?: "giveUp";
  covers?: (attempt: Attempt) => Covers;
  /** Many like it suggest that a whole zone, or spot, is out. */
  isShortage?: boolean;
  cure?: string;
  forMs?: number;
}

// What cannot be had in one size cannot be had in a larger one of the same family.
const andLarger = ({ family, vcpus }: Attempt): Covers => ({ family, minVcpus: vcpus });
const inZone = (attempt: Attempt): Covers => ({ ...andLarger(attempt), zone: attempt.zone });
const ofType = (attempt: Attempt): Covers => ({ ...andLarger(attempt), capacityType: attempt.capacityType });
const inZoneOfType = (attempt: Attempt): Covers => ({ ...inZone(attempt), ...ofType(attempt) });
const sizeOfType = ({ size, capacityType }: Attempt): Covers => ({ size, capacityType });
// Spot is spare capacity, so its absence says nothing of on-demand.
const shortage = (covers: (attempt: Attempt) => Covers) => (attempt: Attempt) => ({
  ...covers(attempt),
  ...(attempt.capacityType === "spot" && { capacityType: attempt.capacityType }),
});
const everyFamily = ({ vcpus, capacityType }: Attempt): Covers => ({ minVcpus: vcpus, capacityType });

/** Where an image's definition cannot be read, only a refusal tells its architecture. */
const wrongImageFor = (arch: string, azureName: string): Row => ({
  code: /^BadRequest$/,
  message: new RegExp(`only supports a CPU Architecture of '?${azureName}`, "i"),
  reason: "ImageArchitectureMismatch",
  covers: ({ imageKey }) => ({ arch, imageKey }),
  forMs: 23 * HOUR,
});

const QUOTA = /^(OperationNotAllowed|QuotaExceeded|ErrCode_InsufficientVCPUQuota|InsufficientVCPUQuota)$/;
const quota = { code: QUOTA, reason: "SubscriptionQuotaReached", forMs: 3 * MINUTE };

/** Tried in order. It serves errors that come at once and those that come late, from Compute and from AKS. */
const TABLE: Row[] = [
  { ...quota, message: /LowPriorityCores|spot/i, covers: everyFamily },
  { ...quota, message: /regional/i, covers: everyFamily },
  {
    ...quota,
    message: /Current Limit: 0\b/,
    covers: ({ family, capacityType }) => ({ family, capacityType }),
    forMs: HOUR,
  },
  { ...quota, message: /quota/i, covers: ofType },
  { code: /^SkuNotAvailable$/, reason: "SKUNotAvailable", covers: sizeOfType, isShortage: true },
  { code: /^VMSizeNotSupported$/, reason: "SKUNotAvailable", covers: ({ size }) => ({ size }), forMs: 23 * HOUR },
  {
    code: /^BadRequest$/,
    message: /is not (supported for|allowed in your) subscription/i,
    reason: "SKUNotAvailable",
    covers: ({ size }) => ({ size }),
    forMs: 23 * HOUR,
  },
  wrongImageFor("arm64", "Arm64"),
  wrongImageFor("amd64", "x64"),
  {
    code: /^(BadRequest|InvalidParameter)$/,
    message: /cannot boot (Hypervisor Generation|with OS image or disk)/i,
    reason: "ImageCannotBoot",
    covers: ({ size, imageKey }) => ({ size, andAlike: true, imageKey }),
    forMs: 23 * HOUR,
  },
  {
    code: /^BadRequest$/,
    message: /only supports creation of VMs|TrustedLaunch setting is not supported for the provided image/i,
    reason: "ImageSecurityTypeMismatch",
    next: "giveUp",
  },
  {
    code: /^(VMMarketplaceInvalidInput|MarketplacePurchaseEligibilityFailed|ResourcePurchaseValidationFailed)$/,
    reason: "ImagePlanRefused",
    next: "giveUp",
  },
  { code: /^MissingSubscriptionRegistration$/, reason: "ProviderNotRegistered", next: "giveUp" },
  { code: /^AvailabilityZoneNotSupported$/, reason: "SKUNotAvailable", covers: ({ size, zone }) => ({ size, zone }) },
  { code: /^ZonalAllocationFailed$/, reason: "ZonalAllocationFailure", covers: shortage(inZone), isShortage: true },
  { code: /^AllocationFailed$/, reason: "AllocationFailure", covers: shortage(andLarger), isShortage: true },
  {
    code: /^OverconstrainedZonalAllocationRequest$/,
    reason: "OverconstrainedZonalAllocationFailure",
    covers: inZoneOfType,
    isShortage: true,
  },
  {
    code: /^OverconstrainedAllocationRequest$/,
    reason: "OverconstrainedAllocationFailure",
    covers: ofType,
    isShortage: true,
  },
  {
    code: /FeatureNotRegistered$/,
    message: new RegExp(MACHINES_FEATURE),
    reason: "FeatureNotRegistered",
    next: "giveUp",
    cure: HOW_TO_GET_MACHINES,
  },
  { code: /^RequestDisallowedBy/, reason: "PolicyDenied" },
  { code: /AuthorizationFailed$/, reason: "AuthorizationFailed", next: "giveUp" },
  {
    code: /^(LocationNotAvailable|NoRegisteredProviderFound|.*LocationRestrict)/,
    reason: "LocationRestricted",
    next: "giveUp",
  },
  { code: /^(SubnetIsFull|InsufficientSubnetSize)$/, reason: "SubnetIsFull", next: "giveUp" },
  { code: /^(.*NotFound|PropertyChangeNotAllowed)$/, reason: "InvalidParameter", next: "giveUp" },
  { code: /^(Invalid|BadRequest$)/, reason: "InvalidParameter" },
];

export const RESERVATION_REFUSED = "CapacityReservationRefused";

const ABOUT_SIZE = /\b(VM|virtual machine) (size|SKU)/i;

export function classify(error: AzureError, attempt: Attempt, nowMs: number): ErrorHandling {
  // The codes are not documented. The next attempt stays outside the group.
  if (attempt.reservationGroupID && /capacity ?reservation|\bCRG\b/i.test(`${error.code} ${error.message}`))
    return { reason: RESERVATION_REFUSED, next: "fallBack" };
  const row = TABLE.find(({ code, message }) => code.test(error.code) && (message?.test(error.message) ?? true));
  if (row?.covers) {
    const block = { ...row.covers(attempt), reason: error.code, untilMs: nowMs + (row.forMs ?? HOUR) };
    return { reason: row.reason, next: "fallBack", block, cause: row.isShortage ? { kind: "shortage" } : undefined };
  }
  if (row?.next)
    return { reason: row.reason, next: row.next, cure: row.cure, cause: { kind: "refusal", suspects: [] } };
  if (!row && error.status !== 400) return { reason: "CreateInstanceFailed", next: "retry" };
  // A policy or a parameter may rule out one size, one zone or everything, and Azure's words need not say which.
  const cause: ErrorHandling["cause"] = { kind: "refusal" };
  if (ABOUT_SIZE.test(error.message)) cause.suspects = ["size", "series", "arch", "gpu"];
  return { reason: row?.reason ?? "InvalidParameter", next: "fallBack", cause };
}
