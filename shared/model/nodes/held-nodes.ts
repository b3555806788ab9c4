// A new Node is held: cordoned while its daemons land, and then tainted against all but the pods planned onto it.
// The Node itself says until when, so that the relay can open it if the app does not.
import type { Node, Taint } from "../../api/core/kubernetes.ts";
import { ANNOTATION, TAINT } from "../../api/names.ts";
import { parseTime } from "../../util/time.ts";
import { findTaint, sameTaint, taintsWithout } from "./nodes.ts";

export const cordonedSinceMs = (node: Node): number | undefined =>
  parseTime(node.metadata.annotations?.[ANNOTATION.heldSince]);

export const isCordonedByUs = (node: Node): boolean => node.metadata.annotations?.[ANNOTATION.heldSince] !== undefined;

export const isHeld = (node: Node): boolean => isCordonedByUs(node) || findTaint(node, TAINT.nominated) !== undefined;

/** No claim's name has an underscore. */
const BOOKING_PREFIX = "request_";

export const bookingTaintValue = (booking: string): string => BOOKING_PREFIX + booking.split("/").at(-1);

/** The same taint keeps a Node for the pods of a ProvisioningRequest, for as long as the app renews it. */
export const isBookingTaint = (taint: Taint): boolean =>
  sameTaint(taint, TAINT.nominated) && taint.value?.startsWith(BOOKING_PREFIX) === true;

/** It is held only for a booking, and so is ready for work. */
export const isBookedOnly = (node: Node): boolean => !isCordonedByUs(node) && !!node.spec.taints?.some(isBookingTaint);

/** A hold that names no end is over. */
export const heldUntilMs = (node: Node): number => parseTime(node.metadata.annotations?.[ANNOTATION.heldUntil]) ?? 0;

export const otherTaints = (node: Node): Taint[] => taintsWithout(node, TAINT.nominated);

/** Ends a hold at either stage. Anyone else's cordon stays. */
export const openingPatch = (node: Node) => ({
  metadata: { annotations: { [ANNOTATION.heldSince]: null, [ANNOTATION.heldUntil]: null } },
  spec: { taints: otherTaints(node), ...(isCordonedByUs(node) && { unschedulable: null }) },
});
