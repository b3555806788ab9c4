// Sets the Drifted condition. methods/drifted.ts acts on it.
import { conditionOf, isTrue } from "../../api/core/conditions.ts";
import { nodeClassHashAnnotations, POOL_HASH_VERSION, poolHash } from "../../api/resources/hash.ts";
import { kubeletSettingsFor } from "../../api/resources/kubelet.ts";
import { ANNOTATION, LABEL } from "../../api/names.ts";
import type { NodeClaim } from "../../api/resources/node-claim.ts";
import type { NodePool } from "../../api/resources/node-pool.ts";
import type { Catalog } from "../../catalog/types.ts";
import { editionOf } from "../../lifecycle/provision/new-claim.ts";
import { isLeftByUpgrade } from "../../lifecycle/upgrades.ts";
import { annotatedAttempt, classOfPool, ourClaims, poolOf } from "../../model/claims.ts";
import { setStatus, type Effect } from "../../model/effects.ts";
import { perFacts, regionKey, type Facts } from "../../model/facts.ts";
import { kindOf, launchTemplateOf } from "../../model/kinds/kinds.ts";
import type { MachineKind } from "../../model/kinds/machine-kind.ts";
import { isDeleting } from "../../model/objects.ts";
import { allows, describeRequirement } from "../../scheduling/matching/requirements.ts";
import { perObject } from "../../util/memo.ts";
import { createdAtMs, HOUR, parseTime, SECOND } from "../../util/time.ts";
import { CROWDED_OUT, crowdingDriftOf } from "./crowded-out.ts";
import { machineDriftOf } from "./machine-drift.ts";
import { versionDriftOf } from "./version-drift.ts";

const KIND_DRIFT = "AKSNodesDrift";

const sizeNamesOf = perObject(({ sizes }: Catalog) => new Set(sizes.map(({ name }) => name)));

/** What a pool's nodes should be like today. Whatever cannot be read is left out, and causes no drift. */
function templateOf(facts: Facts, pool: NodePool) {
  const nodeClass = classOfPool(facts, pool);
  const parsed = nodeClass && kubeletSettingsFor(pool.metadata.annotations, nodeClass);
  const kubelet = parsed && "settings" in parsed ? parsed.settings : undefined;
  const catalog = nodeClass && facts.regions.get(regionKey(launchTemplateOf(nodeClass, facts.cluster).region))?.catalog;
  return {
    hash: poolHash(pool),
    kind: nodeClass && launchTemplateOf(nodeClass, facts.cluster).kind,
    classHash: nodeClass && nodeClassHashAnnotations(nodeClass),
    kubelet: kubelet && JSON.stringify(kubelet),
    sizes: catalog?.state === "found" ? sizeNamesOf(catalog.value) : undefined,
    edition: nodeClass && kubelet && editionOf({ pool, nodeClass, kubelet }),
  };
}

const templates = perFacts((facts) => perObject((pool: NodePool) => templateOf(facts, pool)));

function driftOf(facts: Facts, claim: NodeClaim, pool: NodePool) {
  const { hash, classHash, kubelet, sizes, kind } = templates(facts)(pool);
  const { annotations = {}, labels = {} } = claim.metadata;
  const differs = (key: string, wanted: string) => annotations[key] !== undefined && annotations[key] !== wanted;

  if (annotations[ANNOTATION.poolHashVersion] === POOL_HASH_VERSION && differs(ANNOTATION.poolHash, hash))
    return { reason: "NodePoolDrifted", message: "Its pool's spec.template has changed" };
  const unmet = pool.spec.template.spec.requirements.find((requirement) => !allows([requirement], labels));
  if (unmet) return { reason: "RequirementsDrifted", message: `Its labels do not meet ${describeRequirement(unmet)}` };
  const size = labels[LABEL.instanceType];
  const isOld = facts.nowMs > createdAtMs(claim, facts.nowMs) + HOUR;
  if (isOld && size && sizes && !sizes.has(size))
    return { reason: "InstanceTypeNotFound", message: `Azure no longer lists ${size} in the region` };
  const isComparable = classHash && annotations[classHash.versionKey] === classHash.version;
  if (isComparable && differs(classHash.hashKey, classHash.hash))
    return { reason: "NodeClassDrift", message: "Its node class has changed" };
  if (kubelet && differs(ANNOTATION.kubelet, kubelet) && kubeletOf(claim) !== kubelet)
    return { reason: "KubeletDrifted", message: "Its kubelet settings have changed" };
  if (isLeftByUpgrade(facts, claim))
    return {
      reason: "UpgradeFailed",
      message: "AKS did not finish upgrading its agent pool, and left a second node or a cordon",
    };
  return (
    kindDriftOf(claim, kind) ??
    versionDriftOf(facts, claim) ??
    machineDriftOf(facts, claim) ??
    crowdingDriftOf(facts, claim)
  );
}

function kindDriftOf(claim: NodeClaim, wanted: MachineKind | undefined) {
  const attempt = annotatedAttempt(claim);
  // An adopted machine is of the kind that its maker chose.
  const own = attempt?.imageKey === "adopted" ? undefined : kindOf(attempt?.machineId ?? "");
  if (own?.api !== "aks" || wanted?.api !== "aks" || own === wanted) return undefined;
  return { reason: KIND_DRIFT, message: `It is an ${own.noun}, and its class now makes ${wanted.noun}s` };
}

function kubeletOf(claim: NodeClaim): string | undefined {
  const parsed = kubeletSettingsFor(claim.metadata.annotations, undefined);
  return "settings" in parsed ? JSON.stringify(parsed.settings) : undefined;
}

/** Sets `Drifted` on launched claims, and clears it when its cause has gone. */
export function markDrift(facts: Facts): Effect[][] {
  return ourClaims(facts).map((claim) => {
    const pool = poolOf(facts, claim);
    if (!pool || isDeleting(claim) || !isTrue(claim, "Launched")) return [];
    const drift = driftOf(facts, claim, pool);
    const shown = conditionOf(claim, "Drifted");
    if (drift?.reason === shown?.reason && drift?.message === shown?.message) return [];
    return setStatus(claim, [{ type: "Drifted", status: drift ? "True" : "absent", ...drift }], facts.nowMs);
  });
}

/** Whether it is drifted for something that Azure has released, and not for an edit. */
export const isOutOfDate = (claim: NodeClaim): boolean =>
  ["K8sVersionDrift", "ImageDrift", "ClusterConfigDrift"].includes(conditionOf(claim, "Drifted")?.reason ?? "");

export const driftedSinceMs = (claim: NodeClaim): number =>
  parseTime(conditionOf(claim, "Drifted")?.lastTransitionTime) ?? 0;

/**
 * By pool: a claim that was made from the pool as it stands, and was drifted before it could work. Any replacement
 * would be drifted too.
 */
export const bornDrifted = perFacts((facts) => {
  const found = new Map<NodePool, NodeClaim>();
  for (const claim of ourClaims(facts)) {
    const pool = poolOf(facts, claim);
    if (!pool || isDeleting(claim) || !isTrue(claim, "Drifted")) continue;
    // A release, a switch of kind or a late cordon can come while a node starts, and says nothing about the next node.
    if (isOutOfDate(claim) || [KIND_DRIFT, CROWDED_OUT].includes(conditionOf(claim, "Drifted")?.reason ?? "")) continue;
    // A restore from a backup has lost the labels of its launch, which the next node will have.
    if (!claim.metadata.labels?.[LABEL.instanceType]) continue;
    const { edition } = templates(facts)(pool);
    if (!edition || claim.metadata.annotations?.[ANNOTATION.edition] !== edition) continue;
    const initialized = conditionOf(claim, "Initialized");
    const bornMs = initialized?.status === "True" ? (parseTime(initialized.lastTransitionTime) ?? 0) : Infinity;
    if (driftedSinceMs(claim) <= bornMs + SECOND) found.set(pool, claim);
  }
  return found;
});
