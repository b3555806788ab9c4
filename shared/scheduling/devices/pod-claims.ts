// Finds the ResourceClaims and templates that a pod names.
import { POD_CLAIM_NAME, type ResourceClaim, type ResourceClaimTemplate } from "../../api/core/devices.ts";
import type { Pod } from "../../api/core/kubernetes.ts";
import { perObject } from "../../util/memo.ts";
import type { PodProblem } from "../pods/pod-rules.ts";
import { idOf, namespaceOf } from "../pods/pod-terms.ts";
import { requestsIn, type ClaimRequests } from "./requests.ts";
import { allocatedTo, publishedGpus } from "./slices.ts";
import type { Devices } from "./types.ts";

export interface PodClaim {
  /** Equal where pods name the same claim. */
  key: string;
  /** Such as `ResourceClaimTemplate one-gpu`. */
  source: string;
  /** The pod names the claim itself, so other pods may. */
  isNamed: boolean;
  /** One from a template may not have been made yet. */
  object?: ResourceClaim;
  /** What it would take to allocate it afresh. */
  wanted: ClaimRequests | PodProblem;
}

const byName = perObject(
  (objects: (ResourceClaim | ResourceClaimTemplate)[]) => new Map(objects.map((each) => [idOf(each), each])),
);

// By owner, since the names in pods' statuses would keep replicas from sharing one shape in the pod index.
const byOwner = perObject(
  (claims: ResourceClaim[]) =>
    new Map(
      claims.map((claim) => {
        const { ownerReferences, annotations } = claim.metadata;
        return [`${ownerReferences?.[0]?.uid} ${annotations?.[POD_CLAIM_NAME]}`, claim];
      }),
    ),
);

export function claimsOf(pod: Pod, devices: Devices): PodClaim[] {
  const claims = (pod.spec.resourceClaims ?? []).map(
    ({ name, resourceClaimName, resourceClaimTemplateName }): PodClaim => {
      const isNamed = resourceClaimName !== undefined;
      const id = `${namespaceOf(pod)}/${resourceClaimName ?? resourceClaimTemplateName}`;
      const key = isNamed ? id : `${pod.metadata.uid ?? idOf(pod)} ${name}`;
      const object = (isNamed ? byName(devices.claims) : byOwner(devices.claims)).get(key) as ResourceClaim | undefined;
      const template = byName(devices.templates).get(id) as ResourceClaimTemplate | undefined;
      // A pod that is on a node is planned for as its successor, which gets a new claim from the template.
      const spec = isNamed || (object && !pod.spec.nodeName) ? object?.spec : template?.spec.spec;
      const source = isNamed
        ? `ResourceClaim ${resourceClaimName}`
        : `ResourceClaimTemplate ${resourceClaimTemplateName}`;
      let wanted = spec ? requestsIn(spec, devices) : "does not exist";
      if (isNamed && object?.metadata.deletionTimestamp) wanted = "is being deleted";
      return {
        key,
        source,
        isNamed,
        object,
        wanted: typeof wanted === "string" ? { problem: `its ${source} ${wanted}` } : wanted,
      };
    },
  );
  return claims.length > 1 ? [...new Map(claims.map((claim) => [claim.key, claim])).values()] : claims;
}

/** What a pod that does not exist yet would claim for itself, through templates. */
export const ownClaimsOf = (pod: Pod, devices: Devices): ClaimRequests[] =>
  claimsOf(pod, devices).flatMap(({ isNamed, wanted }) => (isNamed || "problem" in wanted ? [] : wanted));

/** For each of a claim's requests, which alternative meets it now. The first, if none does. */
export function heldRanks(wanted: ClaimRequests, object: ResourceClaim | undefined): number[] {
  const met = object?.status?.allocation?.devices?.results?.map(({ request }) => request) ?? [];
  return wanted.requests.map((alternatives) =>
    Math.max(
      0,
      alternatives.findIndex(({ name }) => met.includes(name)),
    ),
  );
}

/** The whole GPUs that a bound pod holds through claims. Pods that share a claim share its GPUs equally. */
export function claimedGpus(pod: Pod, devices: Devices | undefined): number {
  if (!devices || !pod.spec.resourceClaims) return 0;
  const gpus = publishedGpus(devices, pod.spec.nodeName);
  return claimsOf(pod, devices).reduce((sum, { object }) => {
    const held = object ? allocatedTo(object).filter((id) => gpus.some((gpu) => gpu.id === id)).length : 0;
    return sum + held / (object?.status?.reservedFor?.length || 1);
  }, 0);
}
