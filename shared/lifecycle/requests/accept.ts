// Takes requests on, and closes those whose time is up.
import { isTrue } from "../../api/core/conditions.ts";
import type { ProvisioningRequest } from "../../api/resources/provisioning-request.ts";
import { requeueAt, setStatus, warn, type Effect } from "../../model/effects.ts";
import type { Facts } from "../../model/facts.ts";
import {
  ACCEPTED_BY_US,
  BOOKING_MS,
  endsAtMs,
  isAcceptedByUs,
  isBooked,
  isClosed,
  isOfOurClasses,
  validForMs,
} from "../../model/room/requests.ts";
import { formatDuration } from "../../util/duration.ts";
import { createdAtMs, MINUTE } from "../../util/time.ts";
import { close } from "./progress.ts";

/** The Cluster Autoscaler ignores requests unless a flag is set, which only its silence shows. */
const LEFT_TO_AUTOSCALER_MS = 2 * MINUTE;

export const isUntaken = (request: ProvisioningRequest): boolean =>
  isOfOurClasses(request) && !isClosed(request) && !isAcceptedByUs(request);

export function decideAcceptance(facts: Facts, requests: ProvisioningRequest[], isAutoscalerLive: boolean): Effect[][] {
  const servesRequests = requests.some(
    (each) => isOfOurClasses(each) && isTrue(each, "Accepted") && !isAcceptedByUs(each),
  );
  return requests.filter(isUntaken).map((request) => {
    const dueAtMs = servesRequests ? Infinity : createdAtMs(request, facts.nowMs) + LEFT_TO_AUTOSCALER_MS;
    if (isAutoscalerLive && facts.nowMs < dueAtMs) return [requeueAt(dueAtMs)];
    return [
      ...setStatus(request, [{ type: "Accepted", status: "True", message: ACCEPTED_BY_US }], facts.nowMs),
      ...badParameters(request).map((message) => warn(request, "InvalidParameter", `${message}. It is ignored`)),
    ];
  });
}

function badParameters(request: ProvisioningRequest): string[] {
  const { ValidUntilSeconds, noRetry = "false" } = request.spec.parameters ?? {};
  return [
    ...(ValidUntilSeconds !== undefined && !validForMs(request)
      ? ["spec.parameters.ValidUntilSeconds must be a whole number above 0"]
      : []),
    ...(["true", "false"].includes(noRetry) ? [] : ['spec.parameters.noRetry must be "true" or "false"']),
  ];
}

export function closeOverdue(facts: Facts, requests: ProvisioningRequest[]): Effect[][] {
  return requests
    .filter((request) => isAcceptedByUs(request) && isOfOurClasses(request) && !isClosed(request))
    .map((request) => {
      const atMs = endsAtMs(request);
      if (facts.nowMs < atMs) return [requeueAt(atMs)];
      if (isBooked(request)) {
        const message = `Not all its pods came within ${formatDuration(BOOKING_MS)}`;
        return close(facts, request, "BookingExpired", "CapacityReservationTimeExpired", message);
      }
      const message = `It was not provisioned within ${formatDuration(atMs - createdAtMs(request, 0))}`;
      return close(facts, request, "Failed", "Expired", message);
    });
}
