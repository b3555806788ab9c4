// Opens an agent pool's one size up to all that can do its work, and restates its maximum for them.
import { LABEL, NVIDIA_GPU } from "../../shared/api/names.ts";
import type { Requirement } from "../../shared/api/core/requirement.ts";
import { isNamedPremium, SIZE_LABEL, SIZE_NAME } from "../../shared/catalog/sizes.ts";
import { ORDINARY_FAMILIES } from "../../shared/report/observe/assumed-pools.ts";

export interface Sizes {
  requirements: Requirement[];
  limits: Record<string, string>;
}

export const oneOf = (key: string, ...values: string[]): Requirement => ({ key, operator: "In", values });

/** In the first two versions of D, the number in a name is no count of vCPUs. */
const OLD_D_VCPUS: Record<number, number> = { 3: 4, 4: 8, 5: 16, 11: 2, 12: 4, 13: 8, 14: 16, 15: 20 };

/** The series whose sizes differ only in how many whole GPUs they have, with that count by vCPUs. */
const GPU_SERIES: [RegExp, (vcpus: number) => number][] = [
  [/_NC\d+as_T4_v3$/, (vcpus) => (vcpus === 64 ? 4 : 1)],
  [/_NC\d+s_v3$/, (vcpus) => vcpus / 6],
  [/_NC\d+ads_A100_v4$/, (vcpus) => vcpus / 24],
  [/_NC\d+ad?s_H100_v5$/, (vcpus) => vcpus / 40],
];

/** AKS keeps a size's name as it was typed. One with constrained vCPUs counts as the size that it is cut from. */
export function properName(size: string): string {
  const [, family = "", features = "", rest = ""] = /^standard_([a-z]+\d+)(?:-\d+)?([a-z]*)(.*)$/i.exec(size) ?? [];
  const suffix = rest
    .toUpperCase()
    .replace(/_V(\d)(?=_|$)/, "_v$1")
    .replace("_PROMO", "");
  return `Standard_${family.toUpperCase()}${features.toLowerCase()}${suffix}`;
}

export function sizesLike(size: string, mostNodes: number): Sizes {
  const [, family = "", subfamily = "", features = "", accelerator, version = "1"] = SIZE_NAME.exec(size) ?? [];
  const number = Number(/\d+/.exec(size)?.[0]);
  const vcpus = (family === "D" && Number(version) <= 2 && OLD_D_VCPUS[number]) || number;

  const gpusIn = GPU_SERIES.find(([series]) => series.test(size))?.[1];
  if (gpusIn) {
    const series = oneOf(SIZE_LABEL.series, `${family}${subfamily}${features}_v${version}`);
    return {
      requirements: [series, ...(accelerator ? [oneOf(SIZE_LABEL.gpuName, accelerator)] : [])],
      limits: { [NVIDIA_GPU]: String(mostNodes * gpusIn(vcpus)) },
    };
  }
  const isOrdinary = [...ORDINARY_FAMILIES, "A", "B"].includes(family) && subfamily !== "X";
  // Pods may count on a part of a GPU, on InfiniBand or on the like, which no label tells.
  if (!isOrdinary && family !== "L" && family !== "M")
    return { requirements: [oneOf(LABEL.instanceType, size)], limits: { nodes: String(mostNodes) } };

  return {
    requirements: [
      oneOf(LABEL.arch, features.includes("p") ? "arm64" : "amd64"),
      oneOf(SIZE_LABEL.family, ...new Set([family, ...(isOrdinary ? ORDINARY_FAMILIES : [])].sort())),
      ...(isNamedPremium(size) ? [oneOf(SIZE_LABEL.premiumStorage, "true")] : []),
    ],
    limits: { cpu: String(mostNodes * vcpus) },
  };
}
