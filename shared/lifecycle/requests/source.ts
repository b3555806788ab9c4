// A ProvisioningRequest as a source of room.
import { conditionOf } from "../../api/core/conditions.ts";
import type { PodTemplate } from "../../api/core/kubernetes.ts";
import type { ProvisioningRequest } from "../../api/resources/provisioning-request.ts";
import type { Facts } from "../../model/facts.ts";
import { bookingOf, isBooked, mayBuy, retryAtMs } from "../../model/room/requests.ts";
import type { RoomSource } from "../../model/room/room.ts";
import { digest } from "../../util/digest.ts";
import { ORDER } from "../room/place-room.ts";
import { consumersOf } from "./consumers.ts";
import { reportProgress } from "./progress.ts";
import { requestPods } from "./request-pods.ts";

export function requestSource(
  facts: Facts,
  request: ProvisioningRequest,
  templates: (PodTemplate | undefined)[],
): RoomSource {
  const consumers = consumersOf(facts, request);
  const bound = consumers.filter(({ spec }) => spec.nodeName);
  const { unresolved, ...whole } = requestPods(request, templates, bound);
  const booking = bookingOf(request);
  const isResting = facts.nowMs < retryAtMs(request);
  // Once its pods are coming, it only keeps the room that it has. Those that find none get nodes like any other pod.
  const isAtomic = !isBooked(request) || consumers.length === 0;
  const pods = isResting ? [] : whole.pods;
  const source = {
    ...whole,
    pods,
    // Its pods are numbered afresh as real ones take their places.
    edition: digest(10, whole.edition, booking, pods.length, isAtomic),
    order: ORDER.request,
    holdsNodes: true,
    request: { object: request, booking, isAtomic, buys: isAtomic && mayBuy(request) },
    problem: isResting ? conditionOf(request, "Provisioned")?.message : unresolved?.message,
  };
  return { ...source, report: (later) => reportProgress(later, source, unresolved, isResting) };
}
