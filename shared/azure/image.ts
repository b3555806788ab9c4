// Reads an image's definition, and the version behind `latest`.
import type { Region } from "../api/cluster.ts";
import type { Read } from "../api/read.ts";
import { parseResourceId, regionName, resourceTypeOf } from "../api/resource-id.ts";
import { imageFrom, splitImageId, type Image, type ImageDefinition } from "../catalog/image.ts";
import { compareVersions } from "../util/version.ts";
import { mapRead, readBody, readList, type Ask } from "./answers.ts";

interface WireImage {
  properties: ImageDefinition;
}

interface WireVersion {
  name: string;
  properties?: {
    provisioningState?: string;
    excludeFromLatest?: boolean;
    imageState?: string;
    publishingProfile?: {
      excludeFromLatest?: boolean;
      targetRegions?: { name: string; excludeFromLatest?: boolean }[];
    };
  };
}

function canBeLatest({ properties = {} }: WireVersion, location: string): boolean {
  const { provisioningState = "Succeeded", imageState = "Active", publishingProfile } = properties;
  const regions = publishingProfile?.targetRegions;
  const here = regions?.find(({ name }) => regionName(name) === location);
  const isExcluded = here?.excludeFromLatest || (publishingProfile ?? properties).excludeFromLatest;
  return provisioningState === "Succeeded" && imageState === "Active" && !isExcluded && (!regions || !!here);
}

/** Azure's `latest` is the highest number, not the last to be published. */
const latestOf = (versions: WireVersion[], location: string): string | undefined =>
  versions
    .filter((version) => canBeLatest(version, location) && /^\d+\.\d+\.\d+$/.test(version.name))
    .map(({ name }) => name)
    .sort(compareVersions)
    .at(-1);

async function readGalleryImage(ask: Ask, path: string, location: string, isLatest: boolean): Promise<Read<Image>> {
  const operation = "getGalleryImage";
  const [definition, versions] = await Promise.all([
    readBody<WireImage>(ask, { operation, path }),
    isLatest ? readList<WireVersion>(ask, { operation, path: `${path}/versions` }) : undefined,
  ]);
  if (versions && versions.state !== "found") return versions;
  return mapRead(definition, (wire) => imageFrom(wire.properties, versions && latestOf(versions.value, location)));
}

/** Here each version has a definition of its own. */
async function readMarketplaceImage(ask: Ask, path: string, location: string, version?: string): Promise<Read<Image>> {
  const operation = "getImage";
  const versions = version ? undefined : await readBody<WireVersion[]>(ask, { operation, path });
  if (versions && versions.state !== "found") return versions;
  const latest = versions && latestOf(versions.value, location);
  if (!version && !latest) return { state: "absent" };
  const read = await readBody<WireImage>(ask, { operation, path: `${path}/${version ?? latest}` });
  return mapRead(read, (wire) => imageFrom(wire.properties, latest));
}

export async function readImage(ask: Ask, { subscriptionID, location }: Region, id: string): Promise<Read<Image>> {
  if (resourceTypeOf(id) === "microsoft.compute/images")
    return mapRead(await readBody<WireImage>(ask, { operation: "getImage", path: id }), (wire) =>
      imageFrom(wire.properties),
    );

  const { definition = "", version } = splitImageId(id) ?? {};
  const inRegion = `/subscriptions/${subscriptionID}/providers/Microsoft.Compute/locations/${location}`;
  // The ID comes from the cluster, so it must not be able to lead anywhere else.
  const leadsTo = (path: string, type: RegExp) =>
    type.test(parseResourceId(`${path}/${version ?? "latest"}`)?.type ?? "");
  const gallery = /^\/(community|shared)/i.test(definition) ? inRegion + definition : definition;
  if (leadsTo(`${gallery}/versions`, /^microsoft\.compute\/(locations\/\w+)?galleries\/images\/versions$/))
    return readGalleryImage(ask, gallery, location, !version);

  const [publisher, offer, sku] = definition.split(":");
  const marketplace = `${inRegion}/publishers/${publisher}/artifacttypes/vmimage/offers/${offer}/skus/${sku}/versions`;
  if (sku && leadsTo(marketplace, /^microsoft\.compute\/locations\/publishers\/artifacttypes\/offers\/skus\/versions$/))
    return readMarketplaceImage(ask, marketplace, location, version);
  return { state: "unknown", reason: "That is not the ID of an image." };
}
