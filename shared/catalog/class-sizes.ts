import { AKS_DOMAIN, LABEL } from "../api/names.ts";
import { usesTrustedLaunch, type AKSNodeClass, type NodeClass } from "../api/resources/node-class.ts";
import { MODE_LABEL, type NodeOptions } from "./node-options.ts";
import { osDiskFor } from "./os-disk.ts";
import { SIZE_LABEL } from "./sizes.ts";
import type { Size } from "./types.ts";

const LOCAL_DNS_MIN_VCPUS = 4;
// Azure Linux has CUDA drivers only; these sizes need GRID or AMD ones.
const NOT_ON_AZURE_LINUX = /^Standard_NV|_(A10|MI\d+X?)_/;

/** Whether a machine of this class can be built in this size. */
export function suitsClass(size: Size, nodeClass: NodeClass): boolean {
  const { imageFamily, security } = nodeClass.spec;
  if (security?.encryptionAtHost && !size.encryptionAtHost) return false;
  if (size.gpus > 0 && imageFamily === "AzureLinux" && NOT_ON_AZURE_LINUX.test(size.name)) return false;
  if (nodeClass.kind === "AKSNodeClass") return suitsAks(size, nodeClass);
  // Naming a family is how a class says that its image can drive a GPU.
  if (size.gpus > 0 && !imageFamily) return false;
  if (usesTrustedLaunch(nodeClass.spec) && !size.trustedLaunch) return false;
  return nodeClass.spec.osDiskType !== "Ephemeral" || osDiskFor(nodeClass.spec, size).kind === "ephemeral";
}

/** An agent pool takes `Preferred` as "validate only", so Joinery settles it in the class's status. */
export const usesLocalDNS = ({ spec, status }: AKSNodeClass): boolean =>
  spec.localDNS?.mode === "Required" || (spec.localDNS?.mode === "Preferred" && status?.localDNSState === "Enabled");

/** Azure lists no such capability. Intel's sizes have it from version 3, and AMD's from version 5. */
const nestsVms = ({ labels, generations }: Size): boolean =>
  labels[LABEL.arch] === "amd64" &&
  generations !== "V1" &&
  Number(labels[SIZE_LABEL.version]) >= (/^[A-Z]+a/.test(labels[SIZE_LABEL.series] ?? "") ? 5 : 3);

function suitsAks(size: Size, nodeClass: AKSNodeClass): boolean {
  const { spec } = nodeClass;
  if (usesTrustedLaunch(spec) && (!size.trustedLaunch || size.labels[LABEL.arch] === "arm64")) return false;
  // Ubuntu's GPU driver is not signed.
  const hasUnsignedDriver = size.gpus > 0 && spec.gpu?.mode !== "None" && spec.imageFamily !== "AzureLinux";
  if (spec.security?.trustedLaunch?.secureBoot && hasUnsignedDriver) return false;
  if (spec.workloadRuntime === "KataVmIsolation" && !nestsVms(size)) return false;
  if (size.labels[SIZE_LABEL.gpuManufacturer] === "amd" && spec.gpu?.mode !== "None") return false;
  if (usesLocalDNS(nodeClass) && size.vcpus < LOCAL_DNS_MIN_VCPUS) return false;
  return !(spec.artifactStreaming?.enabled && size.labels[LABEL.arch] === "arm64");
}

/** AKS keeps burstable and very small sizes out of system pools. */
export const suitsOptions = (size: Size, { system, ultraSsd }: NodeOptions): boolean =>
  (!system || (size.memoryMiB >= 4096 && size.labels[SIZE_LABEL.family] !== "B")) &&
  (!ultraSsd || !!size.ultraSsdZones);

export function labelsFor(size: Size, nodeClass: NodeClass, { system }: NodeOptions = {}): Record<string, string> {
  if (nodeClass.kind !== "AKSNodeClass") return size.labels;
  const labels: Record<string, string> = {
    ...size.labels,
    [`${AKS_DOMAIN}/sku-cpu`]: String(size.vcpus),
    [`${AKS_DOMAIN}/sku-memory`]: String(size.memoryMiB),
    [MODE_LABEL]: system ? "system" : "user",
    [`${AKS_DOMAIN}/os-sku`]: nodeClass.spec.imageFamily === "AzureLinux" ? "AzureLinux" : "Ubuntu",
  };
  if (nodeClass.spec.workloadRuntime === "KataVmIsolation") labels[LABEL.kata] = "true";
  if (nodeClass.spec.fipsMode === "FIPS") labels[`${AKS_DOMAIN}/fips_enabled`] = "true";
  if (size.labels[SIZE_LABEL.gpuManufacturer] === "nvidia") labels[`${AKS_DOMAIN}/accelerator`] = "nvidia";
  return labels;
}
