// What AKS has released: node images and Kubernetes versions, and the window in which a cluster takes them.
import { compareVersions } from "../../../shared/util/version.ts";
import { ok, paged, type Routes } from "../arm/call.ts";
import { invalid, Refusal } from "../refusal.ts";
import type { ControlOf, State } from "../state.ts";
import type { AksCluster, AksSoftware, SizeShape } from "../types.ts";
import { clusterOf, versionOf } from "./clusters.ts";
import { isPreview } from "./machine-pools.ts";

const SKUS = {
  AKSUbuntu: [
    ...["2204", "2404"].flatMap((release) =>
      ["", "gen2", "gen2arm64", "gen2TL"].map((traits) => `${release}${traits}containerd`),
    ),
    ...["2004fips", "2004gen2fips", "2204fips", "2204gen2fips", "2204gen2TLfips"].map((name) => `${name}containerd`),
  ],
  AKSAzureLinux: ["V2", "V3"].flatMap((release) =>
    ["", "gen2", "gen2arm64", "gen2TL", "fips", "gen2fips", "gen2arm64fips", "katagen2"].map((each) => release + each),
  ),
  AKSUbuntuEdgeZone: ["2204gen2containerd"],
};

/** What an agent pool or a machine says of its software. */
interface SoftwareChoice {
  osSKU?: string;
  enableFIPS?: boolean;
  isTrusted?: boolean;
  workloadRuntime?: string;
  orchestratorVersion?: string;
  nodeImageVersion?: string;
}

function seriesOf({ osSKU = "Ubuntu", ...choice }: SoftwareChoice, size: SizeShape, kubernetesVersion: string): string {
  const isFrom = (version: string) => compareVersions(kubernetesVersion, version) >= 0;
  const traits = [
    choice.workloadRuntime?.startsWith("Kata") && "kata",
    "gen2",
    size.architecture === "arm64" && "arm64",
    choice.isTrusted && "TL",
    choice.enableFIPS && "fips",
  ]
    .filter(Boolean)
    .join("");
  if (!osSKU.startsWith("Ubuntu")) return `AKSAzureLinux-${isFrom("1.32") ? "V3" : "V2"}${traits}`;
  const ofFips = isFrom("1.35") || choice.isTrusted ? "2204" : "2004";
  const usual = choice.enableFIPS ? ofFips : isFrom("1.34") ? "2404" : "2204";
  return `AKSUbuntu-${osSKU.slice("Ubuntu".length) || usual}${traits}containerd`;
}

/** What a new or reimaged node runs. Throws if AKS would refuse the choice. */
export function softwareFor(state: State, cluster: AksCluster, size: SizeShape, choice: SoftwareChoice): AksSoftware {
  const controlPlane = versionOf(state, cluster);
  const { orchestratorVersion: asked = controlPlane, nodeImageVersion } = choice;
  const [major, minor] = controlPlane.split(".").map(Number);
  const lead = compareVersions(asked, controlPlane);
  if (!(lead <= 0) || compareVersions(asked, `${major}.${minor! - 3}`) < 0) {
    const message = `Node pool version ${asked} and control plane version ${controlPlane} are incompatible.`;
    throw new Refusal(400, "NodePoolMcVersionIncompatible", message);
  }
  const kubernetesVersion = lead === 0 ? controlPlane : `${asked}.0`.split(".", 3).join(".");
  const series = seriesOf(choice, size, kubernetesVersion);
  const { listed, given } = state.nodeImages;
  const isKnown = nodeImageVersion?.replace(/-[\d.]+$/, "") === series;
  if (nodeImageVersion && !(isKnown && compareVersions(nodeImageVersion.split("-").at(-1), listed) <= 0))
    throw invalid("nodeImageVersion", `${nodeImageVersion} is not a version of ${series}.`);
  return { kubernetesVersion, nodeImage: nodeImageVersion ?? `${series}-${given}` };
}

export function setMaintenanceWindow(state: State, control: ControlOf<"aksMaintenanceWindow">): void {
  const { startTime, dayOfWeek, durationHours = 4 } = control;
  const schedule = dayOfWeek ? { weekly: { intervalWeeks: 1, dayOfWeek } } : { daily: { intervalDays: 1 } };
  state.maintenanceWindow = startTime ? { startTime, durationHours, utcOffset: "+00:00", schedule } : undefined;
}

export const releaseRoutes: Routes = {
  "GET Microsoft.ContainerService/locations/*/nodeImageVersions": (call) => {
    if (!isPreview(call))
      throw new Refusal(400, "NoRegisteredProviderFound", "nodeImageVersions has only preview API versions.");
    // AKS also lists versions of long ago, in an older format.
    const rows = Object.entries(SKUS).flatMap(([os, skus]) =>
      skus.flatMap((sku) =>
        [call.state.nodeImages.listed, ...(sku === "2204gen2containerd" ? ["2022.10.03"] : [])].map((version) => ({
          os,
          sku,
          version,
          fullName: `${os}-${sku}-${version}`,
        })),
      ),
    );
    return paged(call, rows, 100);
  },
  "GET Microsoft.ContainerService/managedClusters/*/maintenanceConfigurations": (call) => {
    const name = "aksManagedNodeOSUpgradeSchedule";
    const id = `${clusterOf(call).id}/maintenanceConfigurations/${name}`;
    const { maintenanceWindow } = call.state;
    return ok({ value: maintenanceWindow ? [{ id, name, properties: { maintenanceWindow } }] : [] });
  },
};
