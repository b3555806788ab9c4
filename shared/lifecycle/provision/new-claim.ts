import { nodeClassHash, POOL_HASH_VERSION, poolHash } from "../../api/resources/hash.ts";
import { ANNOTATION, FINALIZER } from "../../api/names.ts";
import type { NodeClaim } from "../../api/resources/node-claim.ts";
import { formatResources } from "../../api/core/quantity.ts";
import { uidOf } from "../../model/objects.ts";
import { requirementsFrom } from "../../scheduling/matching/requirements.ts";
import { poolLabels } from "../../scheduling/supply/node-template.ts";
import type { PlannedClaim } from "../../scheduling/types.ts";
import { digest } from "../../util/digest.ts";
import { offeringName } from "../launch/choose-offering.ts";
import type { ReadyPool } from "../pools/pool-status.ts";

/** `planId` is random, so no two plans give the same names. */
export const claimName = (poolName: string, planId: string, index: number): string =>
  `${poolName.slice(0, 54)}-${digest(7, planId, index)}`;

/** Changes with any edit that can make a node drift. */
export const editionOf = ({ pool, nodeClass, kubelet }: Omit<ReadyPool, "instanceTypes">): string =>
  digest(8, pool.spec.template, nodeClassHash(nodeClass), kubelet);

/** A claim from a pool's template. A static pool's has no plan behind it, and keeps the pool's requirements. */
export function newClaim(
  { pool, nodeClass, kubelet }: ReadyPool,
  name: string,
  planId: string,
  planned?: PlannedClaim,
): NodeClaim {
  const { metadata, spec } = pool.spec.template;
  const { nodeClassRef, taints, startupTaints, expireAfter, terminationGracePeriod } = spec;
  const compatibility = pool.metadata.annotations?.[ANNOTATION.kubeletCompatibility];
  const { apiVersion, kind } = pool;
  return {
    apiVersion,
    kind: "NodeClaim",
    metadata: {
      name,
      labels: { ...planned?.labels, ...poolLabels(pool) },
      annotations: {
        ...metadata?.annotations,
        ...(compatibility && { [ANNOTATION.kubeletCompatibility]: compatibility }),
        ...(planned && plannedAnnotations(planned)),
        [ANNOTATION.poolHash]: poolHash(pool),
        [ANNOTATION.poolHashVersion]: POOL_HASH_VERSION,
        [ANNOTATION.kubelet]: JSON.stringify(kubelet),
        [ANNOTATION.edition]: editionOf({ pool, nodeClass, kubelet }),
        [ANNOTATION.plan]: planId,
      },
      finalizers: [FINALIZER.termination],
      ownerReferences: [{ apiVersion, kind, name: pool.metadata.name, uid: uidOf(pool), blockOwnerDeletion: true }],
    },
    spec: {
      nodeClassRef,
      requirements: planned?.requirements ?? [...spec.requirements, ...requirementsFrom(metadata?.labels)],
      resources: planned && { requests: formatResources(planned.requests) },
      taints,
      startupTaints,
      expireAfter,
      terminationGracePeriod,
    },
  };
}

const plannedAnnotations = (planned: PlannedClaim): Record<string, string> => ({
  [ANNOTATION.firstChoice]: offeringName(planned),
  [ANNOTATION.minValuesRelaxed]: String(planned.minValuesRelaxed ?? false),
  ...(planned.claimed && { [ANNOTATION.requestedDrivers]: planned.claimed.drivers.join() }),
  ...(planned.offering.priceOverlaid && { [ANNOTATION.priceOverlayApplied]: "true" }),
  ...(planned.instanceType.capacityOverlaid && { [ANNOTATION.capacityOverlayApplied]: "true" }),
});
