import { REGIONAL_ZONE } from "../api/names.ts";

/** `westus2-1` is `["1"]` to ARM, and the regional zone is no zone at all. */
export const armZones = (zone: string) =>
  zone === REGIONAL_ZONE ? undefined : [zone.slice(zone.lastIndexOf("-") + 1)];

export const zoneLabel = (location: string, zones: string[] | null | undefined) =>
  zones?.[0] ? `${location}-${zones[0]}` : REGIONAL_ZONE;
