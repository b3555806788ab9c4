// A list of SKUs that has been trimmed to vCPUs and memory cannot say which sizes hold an ephemeral OS disk.
import { SIZE_LABEL, type Sku } from "../../shared/catalog/sizes.ts";
import type { CatalogRows } from "../manifests/catalog-files.ts";
import type { Manifests } from "../manifests/manifests.ts";

/** With such a list, pools that ask for that disk are priced without it, since they would match no size. */
export function dropUnstatedDisks({ objects, notes }: Manifests, { skus }: CatalogRows): void {
  const statesDisk = (sku: Sku | null) => sku?.capabilities?.some(({ name }) => name === "EphemeralOSDiskSupported");
  for (const { metadata, spec } of objects.NodePool) {
    const node = spec.template.spec;
    const rest = node.requirements.filter(({ key }) => key !== SIZE_LABEL.ephemeralDiskSize);
    if (rest.length === node.requirements.length || (skus as Sku[]).some(statesDisk)) continue;
    node.requirements = rest;
    notes.push(
      `NodePool ${metadata.name} asks for an ephemeral OS disk, of which the list of SKUs says nothing. Any size is taken to hold one, so the price may be too low.`,
    );
  }
}
