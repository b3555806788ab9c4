// What an AzureNodeClass's image can boot on, and what a VM made from it must be told.
import * as z from "zod";
import { LABEL } from "../api/names.ts";
import { purchasePlan, usesTrustedLaunch, type AzureNodeClass } from "../api/resources/node-class.ts";
import { ARCHITECTURES } from "./sizes.ts";
import type { Size } from "./types.ts";

type Spec = AzureNodeClass["spec"];

/** What Azure says of an image. */
export const imageSchema = z.object({
  /** The one that `latest` stands for, where the class names no other. */
  version: z.string().optional(),
  arch: z.string().optional(),
  /** Of Hyper-V: `V1` or `V2`. */
  generation: z.string().optional(),
  /** In lower case: `scsi`, `nvme`. */
  controllers: z.array(z.string()),
  /** In lower case. `trustedlaunch` and `confidentialvm` are demands, and the rest only offers. */
  securityType: z.string().optional(),
  plan: purchasePlan.optional(),
});
export type Image = z.infer<typeof imageSchema>;

/** As Azure words it. Managed, gallery and marketplace images share most of their fields. */
export interface ImageDefinition {
  architecture?: string;
  hyperVGeneration?: string;
  features?: { name: string; value: string }[];
  plan?: Image["plan"];
  purchasePlan?: Image["plan"];
}

export function imageFrom(definition: ImageDefinition, version?: string): Image {
  const feature = (wanted: string) =>
    definition.features?.find(({ name }) => name.toLowerCase() === wanted)?.value.toLowerCase();
  const plan = definition.plan ?? definition.purchasePlan;
  return imageSchema.parse({
    version,
    arch: ARCHITECTURES.get(definition.architecture ?? ""),
    generation: definition.hyperVGeneration ?? undefined,
    // An image that declares no controller has only SCSI.
    controllers: feature("diskcontrollertypes")?.match(/\w+/g) ?? ["scsi"],
    securityType: feature("securitytype"),
    plan: plan?.name ? { name: plan.name, publisher: plan.publisher, product: plan.product } : undefined,
  });
}

const GALLERY_IMAGE = /^(.*\/(?:community|shared)?galleries\/[^/]+\/images\/[^/]+)(?:\/versions\/([^/]+))?$/i;
const MARKETPLACE_IMAGE = /^([^/:]+:[^/:]+:[^/:]+):([^/:]+)$/;

/** An ID, or the marketplace's `publisher:offer:sku:version`. */
export function imageIdOf({ imageID, marketplaceImage: image }: Spec): string | undefined {
  return imageID ?? (image && [image.publisher, image.offer, image.sku, image.version].join(":"));
}

/** `version` is undefined for `latest`. A managed image has no versions, and gives nothing. */
export function splitImageId(id: string): { definition: string; version?: string } | undefined {
  const [, definition, version] = GALLERY_IMAGE.exec(id) ?? MARKETPLACE_IMAGE.exec(id) ?? [];
  return definition ? { definition, version: version?.toLowerCase() === "latest" ? undefined : version } : undefined;
}

/** The class with what its image adds: the version behind `latest`, a plan, and Trusted Launch where it is demanded. */
export function withImage(spec: Spec, image: Image | undefined): Spec {
  if (!image) return spec;
  const { version } = image;
  const { marketplaceImage, security } = spec;
  const result = { ...spec, plan: spec.plan ?? image.plan };
  if (version && marketplaceImage) result.marketplaceImage = { ...marketplaceImage, version };
  else if (version) result.imageID = `${splitImageId(spec.imageID ?? "")?.definition}/versions/${version}`;
  // Not Secure Boot, which keeps unsigned drivers from loading.
  if (image.securityType === "trustedlaunch" && !usesTrustedLaunch(spec))
    result.security = { ...security, trustedLaunch: { vtpm: true } };
  return result;
}

export function imageProblems(spec: Spec, image: Image | undefined): string[] {
  if (image?.securityType === "confidentialvm") return ["its image is only for confidential VMs; choose another"];
  if (image?.generation !== "V1" || !usesTrustedLaunch(spec)) return [];
  return ["spec.security.trustedLaunch needs a generation 2 image; choose one, or remove the field"];
}

const ARM64 = /arm64|aarch64/i;
const AMD64 = /amd64|x86[-_]64|x64/i;

/** Publishers always mark their Arm images, but a gallery's name may say nothing. */
export function traitsInName({ imageID, marketplaceImage }: Pick<Spec, "imageID" | "marketplaceImage">) {
  // Only the image's own name: a group or a gallery may hold images of every kind.
  const name = marketplaceImage
    ? `${marketplaceImage.offer} ${marketplaceImage.sku}`
    : (/\/images\/([^/]+)/i.exec(imageID ?? "")?.[1] ?? "");
  return {
    arch: ARM64.test(name) ? "arm64" : marketplaceImage || AMD64.test(name) ? "amd64" : undefined,
    generation: /gen([12])(?!\d)/i.exec(name)?.[1]?.replace(/^/, "V"),
  };
}

/** Gives a test of whether a size boots the image. What neither Azure nor the image's name tells rules out no size. */
export function imageFilter(spec: Spec, image: Image | undefined): (size: Size) => boolean {
  const named = traitsInName(spec);
  const [arch, generation] = [image?.arch ?? named.arch, image?.generation ?? named.generation];
  return ({ labels, generations, controllers }) =>
    (!arch || labels[LABEL.arch] === arch) &&
    (!generation || !generations || generations.includes(generation)) &&
    (!image || !controllers || image.controllers.some((each) => controllers.includes(each)));
}

/** Sizes that agree in this refuse the same images. A size with no known limit is like no other. */
export function bootTraitsOf({ name, labels, generations, controllers }: Size): string {
  const isLimited = controllers && (controllers === "nvme" || generations?.includes(",") === false);
  return isLimited ? [labels[LABEL.arch], generations, controllers].join(" ") : name;
}
