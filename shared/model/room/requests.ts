// A ProvisioningRequest keeps its own state in its status, and each claim that was bought for it names its booking.
// So neither a crash nor a lost ledger leaves a node that nothing answers for.
import { conditionOf, isTrue } from "../../api/core/conditions.ts";
import type { Pod, PodTemplate } from "../../api/core/kubernetes.ts";
import { ANNOTATION, CONSUMES_REQUEST, REQUEST_CLASS } from "../../api/names.ts";
import type { NodeClaim } from "../../api/resources/node-claim.ts";
import type { ProvisioningRequest } from "../../api/resources/provisioning-request.ts";
import { digest } from "../../util/digest.ts";
import { perObject } from "../../util/memo.ts";
import { createdAtMs, HOUR, MINUTE, parseTime, SECOND } from "../../util/time.ts";
import { fullName, isDeleting, uidOf } from "../objects.ts";

export interface ReadRequest {
  request: ProvisioningRequest;
  /** One for each pod set, undefined where it does not exist. Left out unless they were needed and could be read. */
  templates?: (PodTemplate | undefined)[];
  /** Some of its pods have a priority that lets them preempt ordinary ones. */
  preempts?: boolean;
}

/** By `NAMESPACE/NAME`. */
export type Requests = Map<string, ReadRequest> | "unknown";

export const BOOKING_MS = 10 * MINUTE;
const VALID_FOR_MS = 7 * 24 * HOUR;
/** For how long pods and nodes wait for requests that cannot be read. */
export const UNREAD_FOR_MS = HOUR;

/** The Cluster Autoscaler writes the same condition, with words of its own. */
export const ACCEPTED_BY_US = "Joinery has accepted the request";

export const isAcceptedByUs = (request: ProvisioningRequest): boolean =>
  conditionOf(request, "Accepted")?.message === ACCEPTED_BY_US;

export const mayBuy = ({ spec }: ProvisioningRequest): boolean => spec.provisioningClassName === REQUEST_CLASS.atomic;

/** A `processorInstance` names some other autoscaler. Another project's CRD may let a request have no spec. */
export const isOfOurClasses = ({ spec }: ProvisioningRequest): boolean =>
  spec?.provisioningClassName === REQUEST_CLASS.atomic ||
  (spec?.provisioningClassName === REQUEST_CLASS.check && !spec.parameters?.processorInstance);

export const isClosed = (request: ProvisioningRequest): boolean =>
  isDeleting(request) || ["Failed", "BookingExpired", "CapacityRevoked"].some((type) => isTrue(request, type));

export const isBooked = (request: ProvisioningRequest): boolean => isTrue(request, "Provisioned");

/** Undefined unless the parameter is a whole number above 0. */
export function validForMs({ spec }: ProvisioningRequest): number | undefined {
  const text = spec?.parameters?.ValidUntilSeconds ?? "";
  return /^[1-9]\d{0,8}$/.test(text) ? Number(text) * SECOND : undefined;
}

/** When its booking ends, or else its wait for one. */
export const endsAtMs = (request: ProvisioningRequest): number =>
  isBooked(request)
    ? (parseTime(conditionOf(request, "Provisioned")?.lastTransitionTime) ?? 0) + BOOKING_MS
    : createdAtMs(request, 0) + (validForMs(request) ?? VALID_FOR_MS);

export const isOpen = (request: ProvisioningRequest, nowMs: number): boolean =>
  !isClosed(request) && nowMs < endsAtMs(request);

export const isServed = (request: ProvisioningRequest, nowMs: number): boolean =>
  isAcceptedByUs(request) && isOfOurClasses(request) && isOpen(request, nowMs);

export const failedAttempts = ({ status }: ProvisioningRequest): number =>
  Number(status?.provisioningClassDetails?.failedAttempts) || 0;

export const retryAtMs = ({ status }: ProvisioningRequest): number =>
  parseTime(status?.provisioningClassDetails?.retryAt) ?? 0;

/** Names one attempt of one request. It changes when that attempt is given up. */
export const bookingOf = perObject(
  (request: ProvisioningRequest): string =>
    `${fullName(request)}/${digest(8, uidOf(request), failedAttempts(request))}`,
);

export const bookingOn = ({ metadata }: NodeClaim): string | undefined => metadata.annotations?.[ANNOTATION.booking];

/** The `NAMESPACE/NAME` of a booking's request. */
export const requestNameIn = (booking: string): string => booking.split("/", 2).join("/");

/** The booking that keeps a claim's node from all other pods, if it has one that still stands. */
export function liveBookingOn(
  { requests, nowMs }: { requests?: Requests; nowMs: number },
  claim: NodeClaim | undefined,
) {
  const booking = claim && bookingOn(claim);
  if (!booking || !requests) return undefined;
  if (requests === "unknown") return nowMs < createdAtMs(claim, 0) + UNREAD_FOR_MS ? booking : undefined;
  const request = requests.get(requestNameIn(booking))?.request;
  return request && isServed(request, nowMs) && bookingOf(request) === booking ? booking : undefined;
}

/** The `NAMESPACE/NAME` of the request that a pod consumes. */
export function consumedBy({ metadata: { annotations, namespace = "default" } }: Pod): string | undefined {
  const name = annotations?.[CONSUMES_REQUEST[0]] ?? annotations?.[CONSUMES_REQUEST[1]];
  return name ? `${namespace}/${name}` : undefined;
}

export const requestsIn = ({ requests }: { requests?: Requests }): ReadRequest[] =>
  requests instanceof Map ? [...requests.values()] : [];
