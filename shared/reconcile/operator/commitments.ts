// What `joinery commitments` does. A mark in each cluster's entry tells its passes to read them, so that a fleet
// without any pays for no read.
import type { Commitment } from "../../commitments/commitment.ts";
import type { CommitmentList } from "../../commitments/stored.ts";
import { commitmentReport, type CommitmentReport } from "../../report/commitments.ts";
import { mapConcurrent } from "../../util/concurrent.ts";
import { messageOf } from "../../util/text.ts";
import { MINUTE } from "../../util/time.ts";
import type { Blobs } from "../ports.ts";
import { LIST, LIST_PATH, openList, openUsage, USAGE_PATH } from "../store/commitments.ts";
import { updateDocument } from "../store/documents.ts";
import { clusterNames, updateCluster } from "../store/registry.ts";

/** By then every cluster has said what it runs, which would otherwise be taken for other VMs' use. */
const FIRST_READ_MS = 2 * MINUTE;

/** One entry that cannot be changed stops no other. */
async function markClusters(blobs: Blobs, commitments: true | undefined): Promise<void> {
  const problems = await mapConcurrent(await clusterNames(blobs), (name) =>
    updateCluster(blobs, name, (cluster) => ({ ...cluster, commitments })).then(
      () => [],
      (error: unknown) => `Cluster ${name} could not be told: ${messageOf(error)}`,
    ),
  );
  if (problems.flat().length > 0) throw new Error(problems.flat().join("\n"));
}

export async function applyCommitments(blobs: Blobs, commitments: Commitment[]): Promise<void> {
  await updateDocument(blobs, LIST, LIST_PATH, () => ({ commitments }));
  await markClusters(blobs, true);
}

/** Those that were applied before stand until Azure's have been read. */
export async function followAzure(blobs: Blobs, nowMs: number): Promise<void> {
  await updateDocument(blobs, LIST, LIST_PATH, (old): CommitmentList => {
    if (old?.azure?.samples.length) return { ...old, azure: { ...old.azure, refreshAtMs: nowMs } };
    const commitments = old?.commitments ?? [];
    const readOf = (kind: Commitment["kind"]) =>
      commitments.some((each) => each.kind === kind) ? { atMs: nowMs } : {};
    const reads = { reservation: readOf("reservation"), savingsPlan: readOf("savingsPlan") };
    return { commitments, azure: { refreshAtMs: nowMs + FIRST_READ_MS, reads, samples: [] } };
  });
  await markClusters(blobs, true);
}

export async function clearCommitments(blobs: Blobs): Promise<void> {
  await blobs.remove(LIST_PATH);
  await markClusters(blobs, undefined);
  await blobs.remove(USAGE_PATH);
}

export async function reportCommitments(blobs: Blobs, nowMs: number): Promise<CommitmentReport> {
  const [list, fleet] = await Promise.all([openList(blobs), openUsage(blobs)]);
  return commitmentReport(list.value, fleet.value ?? [], nowMs);
}
