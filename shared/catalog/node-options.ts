// What an AKS node can be given on request. A label asks for each, and no node gets one unasked.
import type { Labels } from "../api/core/kubernetes.ts";
import { AKS_DOMAIN, GROUP } from "../api/names.ts";
import type { Requirement } from "../api/core/requirement.ts";

export const MODE_LABEL = `${AKS_DOMAIN}/mode`;
export const ULTRA_SSD_LABEL = `${GROUP.azure}/sku-storage-ultra-ssd`;

export interface NodeOptions {
  system?: boolean;
  ultraSsd?: boolean;
}

/** Those that a pool or a claim leaves no way round. */
export function optionsAskedBy(labels: Labels = {}, requirements: Requirement[] = []): NodeOptions {
  const asks = (key: string, usual: string, other: string) =>
    labels[key] === other ||
    requirements.some(
      ({ operator, values = [], ...each }) =>
        each.key === key &&
        (operator === "In" ? !values.includes(usual) : operator === "NotIn" && values.includes(usual)),
    );
  return { system: asks(MODE_LABEL, "user", "system"), ultraSsd: asks(ULTRA_SSD_LABEL, "false", "true") };
}
