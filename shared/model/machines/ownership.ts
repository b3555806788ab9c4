// The tags that prove whose a machine is.
import type { Cluster } from "../../api/cluster.ts";
import { ANNOTATION, LABEL } from "../../api/names.ts";
import type { NodeClaim } from "../../api/resources/node-claim.ts";
import { digest } from "../../util/digest.ts";
import { AKS_VM_TAG, TAG, type Tags } from "./machines.ts";

/** Whose machines are meant. */
export interface Owner {
  installation: string;
  cluster: Pick<Cluster, "name" | "uid">;
}

/** The public half of a bootstrap token. It follows from the attempt, so any pass can revoke it. */
export const tokenId = (claimUid: string, attempt: number): string => digest(6, "token", claimUid, attempt);

export const clusterTags = (owner: Owner): Tags => ({
  [TAG.installation]: owner.installation,
  [TAG.cluster]: owner.cluster.name,
});

const RESERVED_TAGS = new Set<string>([...Object.values(TAG), AKS_VM_TAG]);

/** The class's tags, then ours. No user tag can stand in for one of ours, in any letter case. */
export function machineTags(owner: Owner, claim: NodeClaim, attempt: number, classTags: Tags = {}): Tags {
  const pool = claim.metadata.labels?.[LABEL.nodePool];
  const users = Object.entries(classTags)
    .map(([name, value]) => [name.replaceAll("/", "_"), value] as const)
    .filter(([name]) => !RESERVED_TAGS.has(name.toLowerCase()));
  return {
    ...Object.fromEntries(users),
    ...clusterTags(owner),
    [TAG.clusterUid]: owner.cluster.uid,
    [TAG.claim]: claim.metadata.name,
    [TAG.claimUid]: claim.metadata.uid ?? "",
    [TAG.attempt]: String(attempt),
    ...(pool && { [TAG.nodePool]: pool }),
  };
}

/** The tags that `winners` do not replace. Azure ignores the case of their names. */
export function tagsBeside(winners: Tags, tags: Tags): Tags {
  const taken = new Set(Object.keys(winners).map((name) => name.toLowerCase()));
  return Object.fromEntries(Object.entries(tags).filter(([name]) => !taken.has(name.toLowerCase())));
}

/** Of an adopted machine's tags, those that it came with. */
export function keptTags(claim: NodeClaim, tags: Tags): Tags {
  const names = claim.metadata.annotations?.[ANNOTATION.keptTags] ?? "";
  return Object.fromEntries(Object.entries(tags).filter(([name]) => names.includes(JSON.stringify(name))));
}

export interface Tagged {
  clusterUid: string;
  claim: string;
  claimUid: string;
  attempt: number;
}

/** What a resource's tags say of it, if they prove that it is this installation's and this cluster's. */
export function ownedBy(owner: Owner, tags: Tags): Tagged | undefined {
  const lower = new Map(Object.entries(tags).map(([name, value]) => [name.toLowerCase(), value]));
  if (lower.get(TAG.installation) !== owner.installation || lower.get(TAG.cluster) !== owner.cluster.name) {
    return undefined;
  }
  if (lower.has(AKS_VM_TAG)) return undefined;
  const [clusterUid, claim, claimUid] = [lower.get(TAG.clusterUid), lower.get(TAG.claim), lower.get(TAG.claimUid)];
  const attempt = Number(lower.get(TAG.attempt));
  return clusterUid && claim && claimUid && Number.isInteger(attempt)
    ? { clusterUid, claim, claimUid, attempt }
    : undefined;
}
