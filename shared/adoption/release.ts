// What to take off a claim, its Node and its machine, so that they are the other controller's again.
import { isTrue } from "../api/core/conditions.ts";
import { nodeClassHashAnnotations } from "../api/resources/hash.ts";
import type { Labels, Node } from "../api/core/kubernetes.ts";
import type { NodeClaim } from "../api/resources/node-claim.ts";
import { nameIn } from "../api/resource-id.ts";
import { isContested, type Rivals } from "../lifecycle/rivals.ts";
import { classOf, isInitialized, isOurClassRef, isOurs, removalOf } from "../model/claims.ts";
import type { Facts } from "../model/facts.ts";
import { kindOf } from "../model/kinds/kinds.ts";
import type { Machine, NicOrDisk, Tags } from "../model/machines/machines.ts";
import { isDeleting } from "../model/objects.ts";
import { ownedBy } from "../model/machines/ownership.ts";
import { nodesWithIdOf } from "./identify.ts";

export interface Release {
  claim: NodeClaim;
  machineId: string;
  /** Merge patches, in this order. */
  patches: { object: NodeClaim | Node; patch: object }[];
  /** Whole sets of tags, the machine before its parts. */
  taggings: { id: string; tags: Tags }[];
  warnings: string[];
}

const isOurKey = (key: string) => key.startsWith("joinery.dev/");

/** The other controllers find a machine by a name that they gave it, so they cannot take one that Joinery named. */
export const isNamedByJoinery = ({ installation, cluster }: Facts, id: string): boolean =>
  kindOf(id)?.isOurName(nameIn(id), installation, cluster.name) ?? false;

/** Nothing where no mark of Joinery's is left. A run that was cut off leaves some, and the next finds just those. */
export function planRelease(
  facts: Facts,
  rivals: Rivals,
  claim: NodeClaim,
  { machine, parts }: { machine: Machine; parts: NicOrDisk[] },
): Release | { refusal: string } | undefined {
  const patches = [
    ...nodesWithIdOf(facts, claim).flatMap((node) => unmarking(node, {})),
    ...unmarking(claim, theirClassHash(facts, claim)),
  ];
  // Anyone in the cluster can write any provider ID into a claim, so only the claim's own tags come off.
  const taggings = [machine, ...parts]
    .filter(({ tags }) => ownedBy(facts, tags)?.claim === claim.metadata.name)
    .map(({ id, tags }) => ({
      id,
      tags: Object.fromEntries(Object.entries(tags).filter(([name]) => !/^joinery_/i.test(name))),
    }));
  if (patches.length === 0 && taggings.length === 0) return undefined;

  const refusal = refusalOf(facts, rivals, claim, machine);
  if (refusal) return { refusal };
  const warnings = isTrue(claim, "Drifted") ? ["It is marked as drifted, so the other controller may replace it."] : [];
  return { claim, machineId: machine.id, patches, taggings, warnings };
}

/** The version is a condition, so that a claim which Joinery has begun to remove meanwhile stays Joinery's. */
function unmarking(object: NodeClaim | Node, restored: Labels): Release["patches"] {
  const { annotations = {}, resourceVersion } = object.metadata;
  const keys = Object.keys(annotations).filter(isOurKey);
  const taints = (object.kind === "Node" && object.spec.taints) || [];
  const kept = taints.filter(({ key }) => !isOurKey(key));
  if (keys.length === 0 && kept.length === taints.length) return [];
  const metadata = {
    resourceVersion,
    annotations: { ...Object.fromEntries(keys.map((key) => [key, null])), ...restored },
  };
  return [{ object, patch: { metadata, ...(kept.length < taints.length && { spec: { taints: kept } }) } }];
}

/** Karpenter sees no edit of a class in a claim whose hash is of Joinery's making, and replaces that only once. */
function theirClassHash(facts: Facts, claim: NodeClaim): Labels {
  const nodeClass = classOf(facts, claim);
  if (!nodeClass) return {};
  const { hashKey, versionKey, version: ours } = nodeClassHashAnnotations(nodeClass);
  const { [hashKey]: hash, [versionKey]: version } = nodeClass.metadata.annotations ?? {};
  const isOurHash = claim.metadata.annotations?.[versionKey] === ours;
  return isOurHash && hash && version && version !== ours ? { [hashKey]: hash, [versionKey]: version } : {};
}

function refusalOf(facts: Facts, rivals: Rivals, claim: NodeClaim, machine: Machine): string | undefined {
  if (!isContested(rivals, claim)) {
    const controller = isOurClassRef(claim.spec.nodeClassRef) ? "Karpenter" : "gpu-provisioner";
    return `${controller} is not running, so its machine would have no owner. Start it first: Joinery then stands by.`;
  }
  if (!kindOf(machine.id)?.wasMadeFor(claim, machine))
    return `${nameIn(machine.id)} is no longer marked as the other controller made it. Put its tags and labels back, or delete the claim.`;
  if (!isOurs(claim)) return undefined;
  if (isDeleting(claim) || removalOf(facts, claim)) return "Joinery is removing it. Wait until it has gone.";
  return isInitialized(claim) ? undefined : "Its node is still starting. Wait until the claim is Ready.";
}
