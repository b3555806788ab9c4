import type { Labels, Taint } from "../api/core/kubernetes.ts";
import { AKS_DOMAIN, GROUP, LABEL, REGIONAL_ZONE, TAINT, type CapacityType } from "../api/names.ts";
import { ULTRA_SSD_LABEL, type NodeOptions } from "./node-options.ts";
import type { Offering, ReservedPlace, Size, UnavailableOffering } from "./types.ts";

export const PLACEMENT_SCOPE = `${GROUP.azure}/placement-scope`;

/** A size with no known price can still be asked for, but is chosen last. */
export const UNKNOWN_PRICE = 999;

const NO_TAINTS: Taint[] = [];
const AKS_SPOT_TAINTS: Taint[] = [TAINT.aksSpot];

/** The taints that the platform adds by itself to a node of this kind of class. */
export const platformTaints = (classKind: string, capacityType: string | undefined, untaintedSpot = false): Taint[] =>
  classKind === "AKSNodeClass" && capacityType === "spot" && !untaintedSpot ? AKS_SPOT_TAINTS : NO_TAINTS;

/** Gives a function from a size to its offerings. All sizes share the label objects of a zone and capacity type. */
export function offeringMaker(
  classKind: string,
  unavailable: UnavailableOffering[],
  { system, ultraSsd = false }: NodeOptions = {},
  untaintedSpot = false,
  reserved: ReservedPlace[] = [],
): (size: Size) => Offering[] {
  const known: Record<CapacityType, Map<string, Labels>> = { "on-demand": new Map(), spot: new Map() };

  return (size) => {
    const offerings: Offering[] = [];
    const refused = unavailable.filter((each) => coversSize(each, size));
    // A spot agent pool cannot be a system pool, and a tainted machine would be no use as one.
    const capacityTypes: CapacityType[] =
      size.spotCapable && (!system || untaintedSpot) ? ["on-demand", "spot"] : ["on-demand"];
    for (const zone of ultraSsd ? (size.ultraSsdZones ?? []) : size.zones.concat(REGIONAL_ZONE)) {
      for (const capacityType of capacityTypes) {
        let labels = known[capacityType].get(zone);
        if (!labels) known[capacityType].set(zone, (labels = labelsOf(zone, capacityType, classKind, ultraSsd)));
        const reservation =
          capacityType === "on-demand" && !ultraSsd
            ? reserved.find((each) => each.zone === zone && isUnsetOr(each.size, size.name))
            : undefined;
        const rulesOut = (each: UnavailableOffering) =>
          coversPlace(each, zone, capacityType) && !(reservation?.hasFreeUnit && isForWantOfRoom(each));
        offerings.push({
          zone,
          capacityType,
          // Spot never costs more than on-demand.
          price: size.prices[capacityType] ?? size.prices["on-demand"] ?? UNKNOWN_PRICE,
          priceOverlaid: false,
          available: refused.length === 0 || !refused.some(rulesOut),
          labels,
          taints: platformTaints(classKind, capacityType, untaintedSpot),
          ...(reservation && { reservation }),
        });
      }
    }
    return offerings;
  };
}

function labelsOf(zone: string, capacityType: CapacityType, classKind: string, ultraSsd: boolean): Labels {
  const labels: Labels = {
    [LABEL.zone]: zone,
    [LABEL.zoneNumber]: zone.slice(zone.lastIndexOf("-") + 1),
    [LABEL.capacityType]: capacityType,
    [PLACEMENT_SCOPE]: zone === REGIONAL_ZONE ? "regional" : "zonal",
    [ULTRA_SSD_LABEL]: String(ultraSsd),
  };
  if (classKind === "AKSNodeClass")
    labels[TAINT.aksSpot.key] = labels[`${AKS_DOMAIN}/priority`] = capacityType === "spot" ? "spot" : "regular";
  return labels;
}

/** A shortage or a quota, neither of which touches a unit that is reserved. */
const isForWantOfRoom = ({ reason }: UnavailableOffering) =>
  /Allocation|Quota|^(SkuNotAvailable|OperationNotAllowed)$/.test(reason);

export const isUnavailable = (refused: UnavailableOffering[], size: Size, zone: string, capacityType: CapacityType) =>
  refused.some((each) => coversSize(each, size) && coversPlace(each, zone, capacityType));

const isUnsetOr = (wanted: string | undefined, value: string) =>
  wanted === undefined || wanted.toLowerCase() === value.toLowerCase();

const coversPlace = (refused: UnavailableOffering, zone: string, capacityType: CapacityType) =>
  isUnsetOr(refused.zone, zone) && isUnsetOr(refused.capacityType, capacityType);

const coversSize = (refused: UnavailableOffering, size: Size) =>
  isUnsetOr(refused.size, size.name) &&
  isUnsetOr(refused.family, size.family) &&
  isUnsetOr(refused.arch, size.labels[LABEL.arch] ?? "") &&
  size.vcpus >= (refused.minVcpus ?? 0);
