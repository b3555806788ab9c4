import type { Node } from "../api/core/kubernetes.ts";
import { GROUP, LABEL } from "../api/names.ts";
import type { NodeClaim } from "../api/resources/node-claim.ts";
import { aksNodeClassSchema, type AKSNodeClass } from "../api/resources/node-class.ts";
import { parseResources } from "../api/core/quantity.ts";
import { SECOND } from "../util/time.ts";

/** KAITO stops waiting only when it finds these words in a false `Launched` condition. */
export const KAITO_GIVE_UP = "all requested instance types were unavailable during launch";

/** How long a failed claim stays, so that KAITO can read why. */
export const KAITO_LINGER_MS = 60 * SECOND;

/** In KAITO's claims these give the OS disk's size, and are not requests that a Node must meet. */
export const KAITO_DISK_REQUESTS = ["storage", "ephemeral-storage"];

const GIB = 2 ** 30;

function workspaceOf(object: NodeClaim | Node): string | undefined {
  const labels = object.metadata.labels ?? {};
  const key = [LABEL.kaitoWorkspace, LABEL.kaitoRagEngine].find((name) => name in labels);
  return key && `${labels[`${key}namespace`] ?? ""}/${labels[key]}`;
}

export const isKaito = (object: NodeClaim | Node): boolean => workspaceOf(object) !== undefined;

const sizesOf = (claim: NodeClaim): string[] =>
  claim.spec.requirements.find(({ key, operator }) => key === LABEL.instanceType && operator === "In")?.values ?? [];

/** KAITO writes a new claim for each that fails, so the back-off belongs to the workspace and the size. */
export const kaitoBackoffKey = (claim: NodeClaim): string => `kaito/${workspaceOf(claim)}/${sizesOf(claim).join(",")}`;

/** The labels that gpu-provisioner gives its pools, which KAITO's pods and tools select on. */
export const kaitoLabels = (claim: NodeClaim): Record<string, string> => ({
  [LABEL.nodePool]: claim.metadata.labels?.[LABEL.nodePool] ?? "kaito",
  "kaito.sh/machine-type": sizesOf(claim).some((size) => size.includes("Standard_N")) ? "gpu" : "cpu",
  "kaito.sh/creation-timestamp": claim.metadata.creationTimestamp?.replaceAll(":", "-") ?? "",
});

/** KAITO's claims name a class that does not exist, so they get one made from their own fields. */
export function kaitoNodeClass(claim: NodeClaim): AKSNodeClass {
  const requests = parseResources(claim.spec.resources?.requests);
  const diskBytes = KAITO_DISK_REQUESTS.map((name) => requests[name]).find(Boolean);
  const key = "kaito.sh/node-image-family";
  const family = claim.metadata.annotations?.[key] ?? claim.metadata.labels?.[key];
  const nodeClass = aksNodeClassSchema.parse({
    apiVersion: `${GROUP.azure}/v1beta1`,
    kind: "AKSNodeClass",
    metadata: { name: "kaito" },
    spec: { imageFamily: family?.toLowerCase() === "azurelinux" ? "AzureLinux" : "Ubuntu" },
  });
  // Set after parsing: a size out of range is for AKS to refuse, in its own words.
  return diskBytes
    ? { ...nodeClass, spec: { ...nodeClass.spec, osDiskSizeGB: Math.ceil(diskBytes / GIB) } }
    : nodeClass;
}
