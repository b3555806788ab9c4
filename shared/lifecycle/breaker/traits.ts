// What failed machines may have in common: a size, a series, a zone, an architecture, a GPU or spot.
import type { Labels } from "../../api/core/kubernetes.ts";
import { LABEL, REGIONAL_ZONE } from "../../api/names.ts";
import { SIZE_LABEL } from "../../catalog/sizes.ts";
import type { InstanceType, Offering } from "../../catalog/types.ts";
import type { Traits } from "../../model/ledger/breaker.ts";

export type Trait = keyof Traits;

export const NARROWEST_FIRST: Trait[] = ["size", "series", "zone", "arch", "gpu", "spot"];

export const traitsWhere = (traits: Traits, keep: (trait: Trait) => boolean): Traits =>
  Object.fromEntries(
    NARROWEST_FIRST.filter((trait) => traits[trait] !== undefined && keep(trait)).map((trait) => [
      trait,
      traits[trait],
    ]),
  );

export const traitsOfLabels = (ofSize: Labels = {}, ofPlace = ofSize): Traits => ({
  size: ofSize[LABEL.instanceType],
  series: ofSize[SIZE_LABEL.series],
  zone: ofPlace[LABEL.zone],
  arch: ofSize[LABEL.arch] === "amd64" ? undefined : ofSize[LABEL.arch],
  gpu: Number(ofSize[SIZE_LABEL.gpuCount]) > 0 || undefined,
  spot: ofPlace[LABEL.capacityType] === "spot" || undefined,
});

export const traitsOf = (type: InstanceType, offering: Offering): Traits =>
  traitsOfLabels(type.labels, offering.labels);

export const covers = (scope: Traits | undefined, traits: Traits): boolean =>
  NARROWEST_FIRST.every((trait) => scope?.[trait] === undefined || scope[trait] === traits[trait]);

export const isEmpty = (traits: Traits | undefined): boolean => covers(traits, {});

/** Such as `spot`, `zone westus2-1` or `size Standard_D2s_v5 as spot in zone westus2-1`. */
export function scopeWords({ size, series, zone, arch, gpu, spot }: Traits): string {
  const kinds = [arch, gpu && "GPU"].filter(Boolean).join(" ");
  const sizes = size ? `size ${size}` : series ? `series ${series}` : kinds && `every ${kinds} size`;
  const place = zone === REGIONAL_ZONE ? "the region at large" : zone && `zone ${zone}`;
  return [[sizes, spot && "spot"].filter(Boolean).join(" as "), place].filter(Boolean).join(" in ");
}
