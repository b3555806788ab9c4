// AKS's node images. A series, such as AKSUbuntu-2404gen2containerd, gets a new version about every week.
import { GROUP, LABEL } from "../api/names.ts";
import { usesTrustedLaunch, type AKSNodeClass } from "../api/resources/node-class.ts";
import { compareVersions } from "../util/version.ts";
import type { Size } from "./types.ts";

export interface NodeImage {
  series: string;
  version: string;
}

const nodeImageName = ({ series, version }: NodeImage): string => `${series}-${version}`;

const NAME = /^(AKS[a-z]+)-(\w+)-(\d+(?:\.\d+)+)$/i;
const GALLERY_ID = /galleries\/(AKS[a-z]+)[^/]*\/images\/(\w+)\/versions\/(\d+(?:\.\d+)+)$/i;

/** From AKS's name for it, or from its ID in a gallery, which is what Karpenter's own VMs have. */
export function parseNodeImage(text = ""): NodeImage | undefined {
  const [, os, sku, version] = NAME.exec(text) ?? GALLERY_ID.exec(text) ?? [];
  return version ? { series: `${os}-${sku}`, version } : undefined;
}

const TRAITS = /gen2|arm64|fips|TL|kata|containerd/g;

/** The series that a class asks for, without the words for its traits. */
export function releaseOf({ imageFamily, fipsMode, security }: AKSNodeClass["spec"], kubernetesVersion: string) {
  const isFrom = (version: string) => compareVersions(kubernetesVersion, version) >= 0;
  if (imageFamily === "AzureLinux") return `AKSAzureLinux-${isFrom("1.32") ? "V3" : "V2"}`;
  if (imageFamily !== "Ubuntu") return `AKSUbuntu-${imageFamily.slice("Ubuntu".length)}`;
  if (fipsMode === "FIPS") return `AKSUbuntu-${isFrom("1.35") || usesTrustedLaunch({ security }) ? 2204 : 2004}`;
  return `AKSUbuntu-${isFrom("1.34") ? 2404 : 2204}`;
}

/** Those of the series that AKS would use for this class, generation 2 first. */
export function seriesFor(spec: AKSNodeClass["spec"], kubernetesVersion: string, all: string[]): string[] {
  const release = releaseOf(spec, kubernetesVersion);
  const traits = {
    fips: spec.fipsMode === "FIPS",
    TL: usesTrustedLaunch(spec),
    kata: spec.workloadRuntime === "KataVmIsolation",
  };
  return all
    .filter((series) => series.replace(TRAITS, "") === release)
    .filter((series) => Object.entries(traits).every(([word, isWanted]) => series.includes(word) === isWanted))
    .sort((a, b) => Number(b.includes("gen2")) - Number(a.includes("gen2")) || a.length - b.length);
}

const archOf = (series: string) => (series.includes("arm64") ? "arm64" : "amd64");
const generationOf = (series: string) => (series.includes("gen2") ? "2" : "1");

/** The image to ask AKS for. Undefined leaves it to AKS, which takes the newest. */
export function pinnedImage({ spec, status }: AKSNodeClass, { labels, generations }: Size): string | undefined {
  const version = spec.versions?.nodeImageVersion;
  const { series } =
    status?.images
      ?.flatMap(({ id }) => parseNodeImage(id) ?? [])
      .filter((each) => archOf(each.series) === labels[LABEL.arch])
      .find((each) => generations?.includes(`V${generationOf(each.series)}`) ?? true) ?? {};
  return version && series && nodeImageName({ series, version });
}

/** An entry of a class's `status.images`. */
export const imageStatus = (image: NodeImage) => ({
  id: nodeImageName(image),
  requirements: [
    { key: LABEL.arch, operator: "In", values: [archOf(image.series)] },
    { key: `${GROUP.azure}/sku-hyperv-generation`, operator: "In", values: [generationOf(image.series)] },
  ],
});
