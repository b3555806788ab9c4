// What a node owes to pods with ResourceClaims.
import type { Node, Pod } from "../../api/core/kubernetes.ts";
import { ANNOTATION } from "../../api/names.ts";
import type { NodeClaim } from "../../api/resources/node-claim.ts";
import { allocate } from "../../scheduling/devices/allocate.ts";
import { claimsOf } from "../../scheduling/devices/pod-claims.ts";
import { publishedOn } from "../../scheduling/devices/slices.ts";
import { nameOfDevices } from "../../scheduling/reasons/devices.ts";
import type { Facts } from "../facts.ts";
import type { Obstacle } from "../nodes/new-nodes.ts";
import { isMovable, podName } from "./pods.ts";

export const AWAITS_DRIVER = "DRADriverPoolsNotPublished";

export const driversOf = ({ metadata }: NodeClaim): string[] =>
  metadata.annotations?.[ANNOTATION.requestedDrivers]?.split(",").filter(Boolean) ?? [];

/** Set until each driver that the node was bought for has published a complete pool. */
export function driverObstacle({ devices }: Facts, claim: NodeClaim, node: Node): Obstacle | undefined {
  const missing = driversOf(claim).find(
    (name) => !devices || !publishedOn(devices, node.metadata.name).drivers.has(name),
  );
  if (!missing) return undefined;
  const message = devices?.problem
    ? `It is not known whether driver ${missing} has published the Node's devices, since ${devices.problem}`
    : `Driver ${missing} has not published the Node's devices in a ResourceSlice. Check that its DaemonSet runs there`;
  return { reason: AWAITS_DRIVER, message };
}

/** Set if the devices that the Node has published, all free, suit not one of the pods. */
export function deviceObstacle({ devices }: Facts, node: Node, pods: Pod[]): Obstacle | undefined {
  const published = devices ? publishedOn(devices, node.metadata.name).devices : [];
  if (!devices || published.length === 0) return undefined;
  const suits = (pod: Pod) => {
    const claims = claimsOf(pod, devices).flatMap(({ wanted, object }) =>
      "problem" in wanted || object?.status?.allocation ? [] : wanted,
    );
    return allocate(claims, published, new Set()) !== undefined;
  };
  if (pods.some(suits)) return undefined;
  const message = `The Node's ${published.length} devices (${nameOfDevices(published)}) do not meet the claims of pod ${podName(pods[0]!)}`;
  return { reason: "DevicesDiffer", message };
}

/** A claim stays on its node until its last pod has gone, so the pods that share one all stop before any starts again. */
export function sharedClaimAmong(pods: Pod[]): string | undefined {
  const named = pods
    .filter((pod) => pod.spec.resourceClaims && isMovable(pod))
    .flatMap(({ metadata, spec }) => [
      ...new Set(
        spec.resourceClaims!.flatMap(({ resourceClaimName: name }) => (name ? `${metadata.namespace}/${name}` : [])),
      ),
    ]);
  return named.find((name, at) => named.indexOf(name) < at);
}
