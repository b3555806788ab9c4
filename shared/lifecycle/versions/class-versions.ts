// What an AKSNodeClass's nodes should run: its pins, or else what AKS has released.
import type { AKSNodeClass } from "../../api/resources/node-class.ts";
import { imageStatus, releaseOf, seriesFor } from "../../catalog/node-images.ts";
import { anyPod, type Facts } from "../../model/facts.ts";
import { compareVersions, versionParts } from "../../util/version.ts";
import { aksOf } from "./aks-releases.ts";

const MOST_MINORS_BEHIND = 3;
const LOCAL_DNS_FROM = "1.36";

export const kubernetesVersionOf = (facts: Facts, { spec }: AKSNodeClass): string | undefined =>
  spec.versions?.kubernetesVersion ?? aksOf(facts)?.kubernetesVersion;

function seriesOf(facts: Facts, nodeClass: AKSNodeClass): string[] {
  const version = kubernetesVersionOf(facts, nodeClass);
  return version ? seriesFor(nodeClass.spec, version, Object.keys(aksOf(facts)?.latest ?? {})) : [];
}

/** The fields of its status. Those that are unknown are left as they are. */
export function versionStatus(facts: Facts, nodeClass: AKSNodeClass): Omit<AKSNodeClass["status"], "conditions"> {
  const { accepted = {}, latest = {}, kubernetesVersion: controlPlaneKubernetesVersion } = aksOf(facts) ?? {};
  const kubernetesVersion = kubernetesVersionOf(facts, nodeClass);
  const pinned = nodeClass.spec.versions?.nodeImageVersion;
  const all = seriesOf(facts, nodeClass);
  const images = all.map((series) => imageStatus({ series, version: pinned ?? accepted[series] ?? latest[series]! }));
  return {
    localDNSState: localDNSState(facts, nodeClass),
    ...(kubernetesVersion && { kubernetesVersion }),
    ...(controlPlaneKubernetesVersion &&
      all[0] && { images, versions: { controlPlaneKubernetesVersion, latestImageVersion: latest[all[0]] } }),
  };
}

/** Pins that AKS would refuse. */
export function pinProblems(facts: Facts, nodeClass: AKSNodeClass): string[] {
  const { kubernetesVersion, nodeImageVersion } = nodeClass.spec.versions ?? {};
  const { kubernetesVersion: controlPlane, latest = {} } = aksOf(facts) ?? {};
  const [major, minor = 0] = versionParts(controlPlane) ?? [];
  const oldest = `${major}.${minor - MOST_MINORS_BEHIND}`;
  const problems: string[] = [];
  if (compareVersions(kubernetesVersion, controlPlane) > 0 || compareVersions(kubernetesVersion, oldest) < 0)
    problems.push(`spec.versions.kubernetesVersion: choose from ${oldest} to the control plane's ${controlPlane}`);
  const newest = nodeImageVersion && latest[seriesOf(facts, nodeClass)[0] ?? ""];
  if (compareVersions(nodeImageVersion, newest) > 0)
    problems.push(`spec.versions.nodeImageVersion: choose ${newest}, which is AKS's newest, or an earlier one`);
  return problems;
}

/** A launch must name the pinned image in full, and only AKS's list has the names. */
export function whyPinIsUnknown(facts: Facts, nodeClass: AKSNodeClass): string | undefined {
  if (!nodeClass.spec.versions?.nodeImageVersion || seriesOf(facts, nodeClass).length > 0) return undefined;
  return `The image for spec.versions.nodeImageVersion is unknown: ${aksOf(facts)?.problem ?? "AKS lists none for this class"}`;
}

const runsNodeLocalDNS = anyPod(({ metadata }) =>
  metadata.ownerReferences?.some(({ name }) => name === "node-local-dns"),
);

/** `Preferred` turns LocalDNS on where it can break nothing, and never turns it off again. */
function localDNSState(facts: Facts, nodeClass: AKSNodeClass): "Enabled" | "Disabled" | undefined {
  const { spec, status } = nodeClass;
  const mode = spec.localDNS?.mode;
  if (mode !== "Preferred") return mode && (mode === "Required" ? "Enabled" : "Disabled");
  if (status?.localDNSState === "Enabled") return "Enabled";
  const version = kubernetesVersionOf(facts, nodeClass) ?? "";
  const { networkPlugin = "none", networkPolicy = "none" } = aksOf(facts) ?? {};
  const isSafe =
    compareVersions(version, LOCAL_DNS_FROM) >= 0 &&
    releaseOf(spec, version) !== "AKSUbuntu-2004" &&
    networkPlugin !== "none" &&
    // Their policies would drop queries to the node's own address, and Joinery may not read them.
    !["cilium", "calico"].includes(networkPolicy) &&
    !runsNodeLocalDNS(facts);
  return isSafe ? "Enabled" : "Disabled";
}
