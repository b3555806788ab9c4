// The API server accepts rules of any size, and all clusters share the app that plans for them.
import type { PodSpec } from "../../api/core/kubernetes.ts";
import type { Resources } from "../../api/core/quantity.ts";

const MAX_VALUES = 5000;
const MAX_VALUES_TIMES_TERMS = 200_000;
const MAX_RESOURCES = 32;
const MAX_CLAIMS = 32;

/** Why these rules would take too long to plan for, if they would. */
export function whyTooLarge(spec: PodSpec, requests: Resources = {}): string | undefined {
  const resources = Object.keys(requests).filter((name) => name !== "pods").length;
  if (resources > MAX_RESOURCES)
    return `it requests ${resources} kinds of resource, and the limit is ${MAX_RESOURCES}; request fewer`;
  const claims = spec.resourceClaims?.length ?? 0;
  if (claims > MAX_CLAIMS) return `it has ${claims} resourceClaims, and the limit is ${MAX_CLAIMS}; use fewer`;

  const { nodeSelector, affinity, tolerations, topologySpreadConstraints } = spec;
  let values = valuesIn([nodeSelector, affinity, tolerations, topologySpreadConstraints]) + (spec.volumes?.length ?? 0);
  for (const { ports } of [...spec.containers, ...(spec.initContainers ?? [])]) values += ports?.length ?? 0;
  if (values > MAX_VALUES)
    return `its scheduling rules have ${values} values, and the limit is ${MAX_VALUES}; shorten its affinity, selector, tolerations, spread, ports or volumes`;

  const { nodeAffinity, podAffinity, podAntiAffinity } = affinity ?? {};
  const required = nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms.length || 1;
  const others = [
    nodeAffinity?.preferredDuringSchedulingIgnoredDuringExecution,
    ...Object.values<unknown[]>({ ...podAffinity }),
    ...Object.values<unknown[]>({ ...podAntiAffinity }),
    topologySpreadConstraints,
  ].reduce((sum, terms) => sum + (terms?.length ?? 0), 0);
  const combinations = required * (others + 1);
  if (values * combinations <= MAX_VALUES_TIMES_TERMS) return undefined;
  return `its scheduling rules have ${values} values in ${combinations} combinations of terms, and the limit for their product is ${MAX_VALUES_TIMES_TERMS}; give it fewer affinity and spread terms`;
}

function valuesIn(field: unknown): number {
  if (typeof field !== "object" || field === null) return Number(field !== undefined);
  // An empty term costs work too.
  return Object.values(field).reduce((sum: number, each) => sum + valuesIn(each), 0) || Number(!Array.isArray(field));
}
