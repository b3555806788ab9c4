// With no Azure to ask, an image's definition comes from a file, or is taken to be Azure's default.
import { Option } from "commander";
import type { AzureNodeClass } from "../../shared/api/resources/node-class.ts";
import { imageFrom, type Image } from "../../shared/catalog/image.ts";
import { UsageError } from "../errors.ts";
import { documentsIn, isFields } from "./documents.ts";
import { readSource } from "./files.ts";
import type { Manifests } from "./manifests.ts";

const COMMANDS = "az sig image-definition show, az image show or az vm image show";

export const imageOption = () =>
  new Option("--image <class=file...>", "an AzureNodeClass's image, as az sig image-definition show prints it");

/** Gives each set of manifests the images that `--image` names. */
export async function addImages(sets: Manifests[], given: string[] = []): Promise<void> {
  const classes = sets.flatMap(({ objects }) => objects.AzureNodeClass.map(({ metadata }) => metadata.name));
  const images = new Map<string, Image>();
  for (const text of given) {
    const [, name, path] = /^([^=]+)=(.+)$/.exec(text) ?? [];
    if (!name || !path) throw new UsageError(`--image must be CLASS=FILE, such as default=image.json, not "${text}"`);
    if (!classes.includes(name)) throw new UsageError(`--image: the manifests have no AzureNodeClass ${name}`);
    images.set(name, await readImage(path));
  }
  for (const manifests of sets) manifests.images = images;
}

async function readImage(path: string): Promise<Image> {
  const [{ value } = {}] = documentsIn(await readSource(path));
  const definition = isFields(value) && isFields(value.properties) ? value.properties : value;
  const notOne = new UsageError(`${path}: is not an image's definition; give the output of ${COMMANDS}`);
  if (!isFields(definition)) throw notOne;
  // The Azure CLI spells it in both ways.
  const hyperVGeneration = definition.hyperVGeneration ?? definition.hypervGeneration;
  if (typeof hyperVGeneration !== "string") throw notOne;
  try {
    return imageFrom({ ...definition, hyperVGeneration });
  } catch {
    throw notOne;
  }
}

/** Marketplace images mostly declare NVMe. Others have it only if their owner has asked. */
export function imageOf({ metadata: { name }, spec }: AzureNodeClass, images: Manifests["images"], notes: string[]) {
  const given = images?.get(name);
  if (given || !spec.imageID) return given;
  notes.push(
    `AzureNodeClass ${name}'s image is taken to lack NVMe, as it does by default, so v6 and later sizes are left out. Give its definition with --image.`,
  );
  return imageFrom({});
}
