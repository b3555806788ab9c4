// Tells a request how it stands, and ends an attempt that cannot succeed.
import { timestampOf } from "../../api/core/conditions.ts";
import type { NodeClaim } from "../../api/resources/node-claim.ts";
import type { ProvisioningRequest } from "../../api/resources/provisioning-request.ts";
import { ourClaims } from "../../model/claims.ts";
import { inform, note, requeueAt, setStatus, warn, type Effect } from "../../model/effects.ts";
import type { Facts } from "../../model/facts.ts";
import { fullName, isDeleting } from "../../model/objects.ts";
import { bookingOf, bookingOn, failedAttempts, isBooked, mayBuy, retryAtMs } from "../../model/room/requests.ts";
import { inTurn, refusedRequests, type RoomSource } from "../../model/room/room.ts";
import { formatDuration } from "../../util/duration.ts";
import { counted } from "../../util/figures.ts";
import { createdAtMs, durationMs, MINUTE, parseTime, SECOND } from "../../util/time.ts";
import { waitAfterWasteMs } from "../breaker/waits.ts";
import { registrationTtlMs } from "../launch/launch.ts";
import { standingOf, standingWords } from "../room/standing.ts";
import type { RequestProblem } from "./request-pods.ts";

/** For the replacement of a node that has used up its time. */
const ONE_MORE_BOOT_MS = 5 * MINUTE;
const POLL_MS = 2 * SECOND;

type Source = Pick<RoomSource, "key" | "pods" | "edition"> & Required<Pick<RoomSource, "request">>;

/** What has been bought in the request's present attempt. */
export const claimsFor = (facts: Facts, request: ProvisioningRequest): NodeClaim[] =>
  ourClaims(facts).filter((claim) => bookingOn(claim) === bookingOf(request) && !isDeleting(claim));

/** It has bought some of its nodes, and is not provisioned yet. */
export const isBuying = (facts: Facts, request: ProvisioningRequest): boolean =>
  !isBooked(request) && claimsFor(facts, request).length > 0;

export function reportProgress(
  facts: Facts,
  source: Source,
  problem: RequestProblem | undefined,
  isResting: boolean,
): Effect[] {
  const request = source.request.object;
  if (isResting) return [requeueAt(retryAtMs(request))];
  if (problem) return unresolved(facts, request, problem);
  const room = facts.ledger.room[source.key];
  if (room?.edition !== source.edition) return [];
  if (isBooked(request)) return whileBooked(facts, source);

  const standing = standingOf(facts, source);
  const claims = claimsFor(facts, request);
  if (standing.ready === standing.wanted && !room.unfit) {
    const reason = claims.length > 0 ? "CapacityIsProvisioned" : "CapacityIsFound";
    const nodes = counted(Object.keys(room.nodes).length, "node");
    const message = standing.wanted > 0 ? `${standingWords(standing)}, on ${nodes}` : "Its pods have nodes already";
    const changed = setStatus(request, [{ type: "Provisioned", status: "True", reason, message }], facts.nowMs);
    return [...changed, ...announce(request, inform, reason, message), requeueAt(facts.nowMs)];
  }
  if (room.reason && claims.length === 0) return refused(facts, source, room.reason);

  const ttlMs = Math.max(
    durationMs(facts.cluster.ttlAfterNotInitialized),
    ...claims.map((claim) => registrationTtlMs(facts, claim)),
  );
  const details = { startedAt: timestampOf(facts.nowMs), ...request.status?.provisioningClassDetails };
  const deadlineMs = (parseTime(details.startedAt) ?? facts.nowMs) + ttlMs + ONE_MORE_BOOT_MS;
  if (facts.nowMs >= deadlineMs)
    return giveUp(facts, request, `Its nodes were not all ready within ${formatDuration(ttlMs + ONE_MORE_BOOT_MS)}`);
  if (room.reason)
    return mayInherit(facts, source) ? [requeueAt(facts.nowMs + POLL_MS)] : giveUp(facts, request, room.reason);
  const coming = standingWords({ ...standing, missing: 0 });
  const message =
    standing.missing > 0 ? `${coming}. After a failure, the rest are bought as the back-off allows` : coming;
  const isStalled = standing.missing > 0;
  return [
    ...notProvisioned(facts, request, "CapacityIsNotFound", message, { provisioningClassDetails: details }),
    requeueAt(isStalled ? facts.nowMs + 5 * POLL_MS : deadlineMs),
  ];
}

/** Of the requests that have fallen short together the last gives up first, since another may use its nodes. */
function mayInherit(facts: Facts, { key }: Source): boolean {
  const begun = refusedRequests(facts).filter(({ request }) => isBuying(facts, request!.object));
  return begun
    .sort(inTurn)
    .slice(0, -1)
    .some((each) => each.key === key);
}

const notProvisioned = (facts: Facts, request: ProvisioningRequest, reason: string, message: string, fields = {}) =>
  setStatus(request, [{ type: "Provisioned", status: "False", reason, message }], facts.nowMs, fields);

function notStarted({ status }: ProvisioningRequest) {
  const { startedAt, ...provisioningClassDetails } = status?.provisioningClassDetails ?? {};
  return startedAt ? { provisioningClassDetails } : {};
}

const announce = (request: ProvisioningRequest, tell: typeof warn, reason: string, message: string): Effect[] => [
  tell(request, reason, message),
  note({ action: "request", reason, message: `ProvisioningRequest ${fullName(request)}: ${message}` }),
];

export const close = (
  facts: Facts,
  request: ProvisioningRequest,
  type: "Failed" | "BookingExpired",
  reason: string,
  message: string,
): Effect[] => [
  ...setStatus(request, [{ type, status: "True", reason, message }], facts.nowMs),
  ...announce(request, reason === "CapacityBookingConsumed" ? inform : warn, reason, message),
  requeueAt(facts.nowMs),
];

function unresolved(facts: Facts, request: ProvisioningRequest, { message, isFinal }: RequestProblem): Effect[] {
  if (isBooked(request)) return close(facts, request, "BookingExpired", "FailedToBookCapacity", message);
  if (isFinal) return close(facts, request, "Failed", "FailedToBookCapacity", message);
  if (claimsFor(facts, request).length > 0) return giveUp(facts, request, message);
  // Kueue may make the templates a moment after the request, and the relay does not watch them.
  const ageMs = facts.nowMs - createdAtMs(request, 0);
  return [
    ...notProvisioned(facts, request, "FailedToCheckCapacity", message, notStarted(request)),
    ...(ageMs < MINUTE ? [requeueAt(facts.nowMs + Math.max(POLL_MS, ageMs / 2))] : []),
  ];
}

function refused(facts: Facts, { request: { object: request }, pods }: Source, reason: string): Effect[] {
  const all = `Not all of its ${counted(pods.length, "pod")}`;
  const message = mayBuy(request)
    ? `${all} can be placed, so nothing is bought: ${reason}`
    : `${all} fit on the nodes that are ready`;
  if (!mayBuy(request) && request.spec.parameters?.noRetry === "true")
    return close(facts, request, "Failed", "CapacityIsNotFound", message);
  const changed = notProvisioned(facts, request, "CapacityIsNotFound", message, notStarted(request));
  return changed.length > 0 ? [...changed, warn(request, "CapacityIsNotFound", message)] : [];
}

/** Counting the attempt changes the booking, and that is what has its nodes given back. */
function giveUp(facts: Facts, request: ProvisioningRequest, cause: string): Effect[] {
  const attempts = failedAttempts(request) + 1;
  const retryAt = timestampOf(facts.nowMs + waitAfterWasteMs(attempts));
  const provisioningClassDetails = { failedAttempts: String(attempts), retryAt };
  const message = `Not all its nodes could be had, so the others were given back. The next try is at ${retryAt}: ${cause}`;
  return [
    ...notProvisioned(facts, request, "CapacityIsNotFound", message, { provisioningClassDetails }),
    ...announce(request, warn, "CapacityGivenBack", message),
    requeueAt(facts.nowMs),
  ];
}

function whileBooked(facts: Facts, source: Source): Effect[] {
  const request = source.request.object;
  const { wanted, missing, reason } = standingOf(facts, source);
  if (wanted === 0)
    return close(facts, request, "BookingExpired", "CapacityBookingConsumed", "All its pods have been scheduled");
  if (missing < wanted || !reason) return [];
  const message = `The room for ${counted(wanted, "pod")} has been lost, or taken by other pods`;
  return close(facts, request, "BookingExpired", "CapacityIsNotFound", message);
}
