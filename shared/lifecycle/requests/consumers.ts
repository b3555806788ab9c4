// The pods that a request was made for.
import { conditionOf } from "../../api/core/conditions.ts";
import type { Pod } from "../../api/core/kubernetes.ts";
import type { ProvisioningRequest } from "../../api/resources/provisioning-request.ts";
import { perFacts, type Facts } from "../../model/facts.ts";
import { fullName, isDeleting } from "../../model/objects.ts";
import { consumedBy, endsAtMs, isAcceptedByUs, isBooked, isOpen, UNREAD_FOR_MS } from "../../model/room/requests.ts";
import { perObject } from "../../util/memo.ts";
import { createdAtMs, SECOND } from "../../util/time.ts";

/** Pods and their request may be applied together, in either order. */
const REQUEST_GRACE_MS = 10 * SECOND;

const consumersAmong = perObject((pods: Pod[]) => pods.filter((pod) => consumedBy(pod) && !isDeleting(pod)));

const byRequest = perFacts((facts) =>
  Map.groupBy([facts.pendingPods, ...facts.podsByNode.values()].flatMap(consumersAmong), consumedBy),
);

/** Pending and bound. */
export const consumersOf = (facts: Facts, request: ProvisioningRequest): Pod[] =>
  byRequest(facts).get(fullName(request)) ?? [];

export const pendingConsumers = (facts: Facts): Pod[] => consumersAmong(facts.pendingPods);

/** Why a pending pod gets no node of its own, and until when at the latest. */
export function waitForRequest(facts: Facts, pod: Pod): { reason: string; untilMs: number } | undefined {
  const { requests, nowMs } = facts;
  const name = requests && consumedBy(pod);
  if (!name) return undefined;
  const wait = (state: string, untilMs: number) =>
    nowMs < untilMs ? { reason: `It consumes ProvisioningRequest ${name}, ${state}`, untilMs } : undefined;
  if (requests === "unknown") {
    const isKnown = Object.hasOwn(facts.ledger.room, `ProvisioningRequest/${name}`);
    return wait("which cannot be read. Run joinery doctor", isKnown ? createdAtMs(pod, 0) + UNREAD_FOR_MS : 0);
  }
  const request = requests.get(name)?.request;
  if (!request) return wait("which does not exist", createdAtMs(pod, 0) + REQUEST_GRACE_MS);
  return isOpen(request, nowMs) ? wait(stateOf(request), endsAtMs(request)) : undefined;
}

function stateOf(request: ProvisioningRequest): string {
  if (!isAcceptedByUs(request)) return "which Joinery leaves to another autoscaler";
  if (isBooked(request)) return "whose nodes are ready for it";
  return `which is not provisioned yet. ${conditionOf(request, "Provisioned")?.message ?? ""}`.trim();
}
