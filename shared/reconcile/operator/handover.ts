// What adopting a machine and releasing it have in common.
import type { Adoption } from "../../adoption/plan.ts";
import type { Cluster } from "../../api/cluster.ts";
import type { NodeClaim } from "../../api/resources/node-claim.ts";
import { nameIn } from "../../api/resource-id.ts";
import { journalFields } from "../../model/claims.ts";
import type { Note } from "../../model/effects.ts";
import { isPartId, type NicOrDisk } from "../../model/machines/machines.ts";
import { ownedBy } from "../../model/machines/ownership.ts";
import { mapConcurrent } from "../../util/concurrent.ts";
import { messageOf } from "../../util/text.ts";
import type { Cloud, Ports } from "../ports.ts";
import { appendToJournal } from "../store/journal.ts";

export interface AdoptionProblem {
  /** None when it concerns the whole cluster. */
  claim?: string;
  message: string;
}

export const unreadable = (id: string, reason: string) => ({ refusal: `${nameIn(id)} cannot be read: ${reason}` });

export async function readParts(
  cloud: Cloud,
  ids: string[] = [],
): Promise<{ parts: NicOrDisk[] } | { refusal: string }> {
  const parts = [];
  for (const id of ids) {
    const part = await cloud.part(id);
    if (part.state === "unknown") return unreadable(id, part.reason);
    if (part.state === "found") parts.push(part.value);
  }
  return { parts };
}

/** Replaces a resource's tags, and checks that a machine then shows as this claim's, or as none of Joinery's. */
export async function retag(
  { cloud, installation }: Ports,
  cluster: Cluster,
  { id, tags }: Adoption["taggings"][number],
  claimUid: string | undefined,
): Promise<void> {
  const name = nameIn(id);
  const result = await cloud.setTags(id, tags);
  if (result.state !== "accepted") {
    throw new Error(`Could not tag ${name}: ${result.state === "refused" ? result.error.message : result.reason}`);
  }
  const read = isPartId(id) ? undefined : await cloud.machine(id);
  if (read && (read.state !== "found" || ownedBy({ installation, cluster }, read.value.tags)?.claimUid !== claimUid)) {
    throw new Error(`Azure does not show the new tags of ${name} yet.`);
  }
}

/** Hands over each claim on its own, journals those that succeed, and gives those that failed. */
export async function handOverEach<T extends { claim: NodeClaim }>(
  ports: Ports,
  cluster: Cluster,
  items: T[],
  handOver: (item: T) => Promise<Note>,
): Promise<AdoptionProblem[]> {
  const failures: AdoptionProblem[] = [];
  const notes: Note[] = [];
  await mapConcurrent(items, (item) =>
    handOver(item).then(
      (note) => notes.push({ ...note, ...journalFields(item.claim) }),
      (error: unknown) => failures.push({ claim: item.claim.metadata.name, message: messageOf(error) }),
    ),
  );
  const entries = notes.map((note) => ({ ...note, atMs: ports.nowMs() }));
  await appendToJournal(ports.blobs, cluster.name, entries);
  return failures;
}
