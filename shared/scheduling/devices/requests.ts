// What a claim asks for, with its classes looked up and its selectors compiled.
import type { DeviceRequest, DeviceSelector, ResourceClaimSpec } from "../../api/core/devices.ts";
import type { Toleration } from "../../api/core/kubernetes.ts";
import { SOFTWARE_ATTRIBUTES } from "../../catalog/gpus.ts";
import { cached, perObject } from "../../util/memo.ts";
import { blockingTaint } from "../matching/taints.ts";
import { isPartition } from "./slices.ts";
import type { Device, Devices, Selector } from "./types.ts";

/** The most devices that Kubernetes gives one claim. */
export const MOST_DEVICES = 32;

const MOST_SELECTORS = 64;

/** One way to meet a request. */
export interface Alternative {
  /** As an allocation names it. */
  name: string;
  className: string;
  /** The class's, then its own. */
  selectors: Selector[];
  count: number | "All";
  tolerations?: Toleration[];
  /** The constraints that it is under: all their devices must have one value for the attribute. */
  alike: { attribute: string }[];
}

export interface ClaimRequests {
  /** Equal for claims that ask for the same. */
  id: string;
  /** Each with its alternatives, best first. */
  requests: Alternative[][];
}

/** Completes "its ResourceClaim NAME ...". */
type Problem = string;

const known = perObject<Devices, Map<string, ClaimRequests | Problem>>(() => new Map());
const idOf = perObject(({ devices }: ResourceClaimSpec) => JSON.stringify([devices?.requests, devices?.constraints]));

export const requestsIn = (spec: ResourceClaimSpec, devices: Devices): ClaimRequests | Problem =>
  cached(known(devices), idOf(spec), () => read(spec, devices));

function read(spec: ResourceClaimSpec, devices: Devices): ClaimRequests | Problem {
  const constraints = (spec.devices?.constraints ?? []).map(({ requests, matchAttribute = "" }) => ({
    requests,
    attribute: matchAttribute,
  }));
  if (constraints.some(({ attribute }) => !attribute))
    return "has a constraint other than matchAttribute, which Joinery does not support; remove it";
  const selectors = (spec.devices?.requests ?? [])
    .flatMap(({ exactly, firstAvailable = [] }) => exactly ?? firstAvailable)
    .flatMap((each) => each.selectors ?? []);
  if (selectors.length > MOST_SELECTORS)
    return `has ${selectors.length} selectors, and the limit is ${MOST_SELECTORS}; use fewer`;

  const requests = (spec.devices?.requests ?? []).map(({ name, exactly, firstAvailable }) =>
    (exactly ? [exactly] : (firstAvailable ?? [])).map((request) => {
      const names = [name, `${name}/${request.name}`];
      const alike = constraints.filter(
        ({ requests }) => !requests?.length || requests.some((each) => names.includes(each)),
      );
      return alternativeOf({ ...request, name: names[exactly ? 0 : 1] }, alike, devices);
    }),
  );
  if (requests.some(({ length }) => length === 0)) return "has a request with neither exactly nor firstAvailable";
  return (
    requests.flat().find((each) => typeof each === "string") ?? {
      id: idOf(spec),
      requests: requests as Alternative[][],
    }
  );
}

function alternativeOf(request: DeviceRequest, alike: Alternative["alike"], devices: Devices): Alternative | Problem {
  const { name = "", deviceClassName: className, allocationMode = "ExactCount", count = 1, tolerations } = request;
  if (request.adminAccess) return "asks for adminAccess, for which Joinery buys no node";
  if (request.capacity) return "asks for a share of a device's capacity, and Joinery supports only whole devices";
  if (allocationMode !== "ExactCount" && allocationMode !== "All")
    return `has the allocationMode ${allocationMode}, which Joinery does not support; use ExactCount or All`;
  if (count > MOST_DEVICES) return `asks for ${count} devices, and Kubernetes gives a claim at most ${MOST_DEVICES}`;
  const deviceClass = devices.classes.find(({ metadata }) => metadata.name === className);
  if (!deviceClass) return `names DeviceClass ${className}, which does not exist; install its driver`;

  const compile = (whose: string) => (selector: DeviceSelector) => {
    const compiled = selector.cel ? devices.compile(selector.cel.expression) : { problem: "it is not CEL" };
    return "problem" in compiled ? `${whose} a selector that Joinery cannot evaluate: ${compiled.problem}` : compiled;
  };
  const selectors = [
    ...(deviceClass.spec.selectors ?? []).map(compile(`names DeviceClass ${className}, which has`)),
    ...(request.selectors ?? []).map(compile("has")),
  ];
  const amount = allocationMode === "All" ? "All" : count;
  return (
    selectors.find((each) => typeof each === "string") ?? {
      name,
      className,
      selectors: selectors as Selector[],
      count: amount,
      tolerations,
      alike,
    }
  );
}

/** What the first selector that does not hold gives, or else true. */
export function selects({ selectors }: Alternative, device: Device): ReturnType<Selector> {
  for (const selector of selectors) {
    const result = selector(device.traits);
    // Only a node can tell its driver's version, so one is bought to find out.
    const isOpen =
      typeof result === "object" &&
      device.isExpected &&
      SOFTWARE_ATTRIBUTES.some((name) => result.error === `No such key: ${name}`);
    if (result !== true && !isOpen) return result;
  }
  return true;
}

export const mayUse = ({ tolerations }: Alternative, device: Device): boolean =>
  !isPartition(device) && !(device.taints && blockingTaint(tolerations, device.taints));
