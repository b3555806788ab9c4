// What to write so that another controller's claim becomes ours, and what will follow from that.
import { conditionOf } from "../api/core/conditions.ts";
import { nodeClassHashAnnotations, POOL_HASH_VERSION, poolHash } from "../api/resources/hash.ts";
import { kubeletSettingsFor } from "../api/resources/kubelet.ts";
import type { Labels, Node } from "../api/core/kubernetes.ts";
import { ANNOTATION, capacityTypeOf, LABEL } from "../api/names.ts";
import type { NodeClaim } from "../api/resources/node-claim.ts";
import { aksNodeClassSchema, azureNodeClassSchema } from "../api/resources/node-class.ts";
import { nameIn } from "../api/resource-id.ts";
import type { Size } from "../catalog/types.ts";
import { healthFaultOf } from "../disruption/repair/repair.ts";
import { isOutOfDate } from "../disruption/replacement/drift.ts";
import { expiresAtMs } from "../disruption/replacement/expiry.ts";
import { tagsHash } from "../lifecycle/launch/attempts.ts";
import { sizeFields } from "../lifecycle/restore-attempt.ts";
import { classOf, isRegistered, poolOf } from "../model/claims.ts";
import type { Facts } from "../model/facts.ts";
import type { Attempt } from "../model/ledger/ledger.ts";
import { MOST_TAGS, type Machine, type NicOrDisk, type Tags } from "../model/machines/machines.ts";
import { isNodeReady } from "../model/nodes/nodes.ts";
import { isDeleting } from "../model/objects.ts";
import { machineTags, tagsBeside } from "../model/machines/ownership.ts";
import { allows, describeRequirement } from "../scheduling/matching/requirements.ts";
import { nodesWithIdOf } from "./identify.ts";

const ATTEMPT = 1;

/** What Azure says of a claim's machine. */
export interface Found {
  machineId: string;
  /** Undefined when it is confirmed gone. */
  machine?: Machine;
  parts: NicOrDisk[];
  size?: Size;
}

export interface Adoption {
  claim: NodeClaim;
  node?: Node;
  attempt: Attempt;
  /** Whole sets of tags, parts before their machine. What has them already is left out. */
  taggings: { id: string; tags: Tags }[];
  metadata: { labels: Labels; annotations: Labels };
  /** What Joinery will do with the node that the operator may not expect. */
  warnings: string[];
}

export function planAdoption(facts: Facts, claim: NodeClaim, found: Found): Adoption | { refusal: string } {
  const { machine, parts } = found;
  const classTags = classOf(facts, claim)?.spec.tags;
  const ours = machineTags(facts, claim, ATTEMPT, classTags);
  const taggings = [...parts, ...(machine && machine.state !== "deleting" ? [machine] : [])]
    .filter(({ tags }) => Object.entries(ours).some(([name, value]) => tags[name] !== value))
    .map(({ id, tags }) => ({ id, tags: { ...tagsBeside(ours, tags), ...ours } }));
  for (const { id, tags } of taggings) {
    const excess = Object.keys(tags).length - MOST_TAGS;
    if (excess > 0) return { refusal: `${nameIn(id)} would pass Azure's ${MOST_TAGS} tags. Remove ${excess}.` };
  }

  const [node] = nodesWithIdOf(facts, claim);
  if (!machine && isNodeReady(node)) {
    return {
      refusal: `Azure has no ${found.machineId}, yet its Node is Ready. If it was just deleted, wait a minute.`,
    };
  }
  const attempt = attemptFor(facts, claim, found);
  const labels = missingLabels(facts, claim, node);
  const annotations = {
    ...presentHashes(facts, claim),
    [ANNOTATION.tagsHash]: tagsHash(classTags),
    [ANNOTATION.keptTags]: JSON.stringify(Object.keys(tagsBeside(ours, machine?.tags ?? {}))),
    [ANNOTATION.attempt]: JSON.stringify(attempt),
  };
  const deletion = deletionOf(facts, claim, machine, node);
  const warnings = deletion ? [deletion] : driftOf(facts, claim, { ...claim.metadata.labels, ...labels }, found);
  return { claim, node, attempt, taggings, metadata: { labels, annotations }, warnings };
}

function attemptFor(facts: Facts, claim: NodeClaim, { machineId, machine, size }: Found): Attempt {
  const labels = claim.metadata.labels ?? {};
  const capacityType = machine?.capacityType ?? capacityTypeOf(labels);
  return {
    claim: claim.metadata.name,
    number: ATTEMPT,
    machineId,
    location: machine?.location ?? facts.cluster.defaults.location,
    ...sizeFields(size, machine?.size ?? labels[LABEL.instanceType] ?? "", machine?.zone, capacityType),
    // It was set up another way, so its capacity says nothing of the nodes that Joinery makes.
    imageKey: "adopted",
    hasToken: false,
    recordedAtMs: facts.nowMs,
  };
}

/** As if the node had been made from its pool and class as they stand. */
function presentHashes(facts: Facts, claim: NodeClaim): Labels {
  const [pool, stored] = [poolOf(facts, claim), classOf(facts, claim)];
  // Under the other controller's CRDs a class lacks our defaults, and gaining them later would change its hash.
  const schema = stored?.kind === "AKSNodeClass" ? aksNodeClassSchema : azureNodeClassSchema;
  const nodeClass = schema.safeParse(stored).data ?? stored;
  const ofClass = nodeClass && nodeClassHashAnnotations(nodeClass);
  const kubelet = pool && nodeClass && kubeletSettingsFor(pool.metadata.annotations, nodeClass);
  return {
    ...(pool && { [ANNOTATION.poolHash]: poolHash(pool), [ANNOTATION.poolHashVersion]: POOL_HASH_VERSION }),
    ...(ofClass && { [ofClass.hashKey]: ofClass.hash, [ofClass.versionKey]: ofClass.version }),
    ...(kubelet && "settings" in kubelet && { [ANNOTATION.kubelet]: JSON.stringify(kubelet.settings) }),
  };
}

const requirementsOf = (facts: Facts, claim: NodeClaim) => poolOf(facts, claim)?.spec.template.spec.requirements ?? [];

/** Drift and prices go by the claim's labels, and the other controller may have left some to the Node. */
function missingLabels(facts: Facts, claim: NodeClaim, node: Node | undefined): Labels {
  const keys = [LABEL.instanceType, ...requirementsOf(facts, claim).map(({ key }) => key)];
  const own = claim.metadata.labels ?? {};
  const ofNode = Object.entries(node?.metadata.labels ?? {});
  return Object.fromEntries(ofNode.filter(([key]) => keys.includes(key) && !Object.hasOwn(own, key)));
}

function deletionOf(facts: Facts, claim: NodeClaim, machine: Machine | undefined, node: Node | undefined) {
  if (!machine || machine.state === "deleting")
    return "Its machine is gone, so the claim and its Node will be deleted.";
  if (isDeleting(claim)) return "It is being deleted. Joinery will finish that.";
  if (machine.state === "stopped") return "Its machine is stopped, and will be deleted.";
  if (expiresAtMs(facts, claim) <= facts.nowMs) {
    return `It is older than its expireAfter of ${claim.spec.expireAfter}, and will be drained and deleted.`;
  }
  if (!isRegistered(claim)) return node ? undefined : "It has no Node yet, and will be deleted if none joins in time.";
  if (!node) return "Its Node is gone, so its machine will be deleted.";
  const illness = healthFaultOf(node, facts.nowMs);
  return illness && `${illness.message}. If that lasts, it will be replaced.`;
}

function driftOf(facts: Facts, claim: NodeClaim, labels: Labels, { size, machine }: Found): string[] {
  if (!poolOf(facts, claim)) return [];
  const unmet = requirementsOf(facts, claim).find((requirement) => !allows([requirement], labels));
  if (unmet) return [`Its labels do not meet its pool's ${describeRequirement(unmet)}, so it will drift.`];
  if (!size) return [`Joinery does not offer ${machine?.size} in its region, so it will drift.`];
  const drifted = conditionOf(claim, "Drifted");
  if (drifted?.status === "True" && isOutOfDate(claim))
    return [`It was marked as drifted (${drifted.reason}), and will drift again if it is still out of date.`];
  return drifted?.status === "True"
    ? [`It was marked as drifted (${drifted.reason}), and will count as up to date. Delete it to replace it.`]
    : [];
}
