// The fleet's commitments, and what each cluster runs. All clusters share both blobs.
import { fleetUsageSchema, listSchema, type CommitmentList } from "../../commitments/stored.ts";
import type { Blobs, Ports } from "../ports.ts";
import { defineDocument, readDocument, updateDocument, writeDocument } from "./documents.ts";

export const LIST = defineDocument({ name: "commitments", version: 1, schema: listSchema });
export const FLEET_USAGE = defineDocument({ name: "commitment-usage", version: 1, schema: fleetUsageSchema });
export const LIST_PATH = "commitments/list.json";
export const USAGE_PATH = "commitments/usage.json";

export const openList = (blobs: Blobs, cache?: Ports["cache"]) => readDocument(blobs, LIST, LIST_PATH, cache);
export const openUsage = (blobs: Blobs, cache?: Ports["cache"]) => readDocument(blobs, FLEET_USAGE, USAGE_PATH, cache);

export const writeList = (blobs: Blobs, list: CommitmentList, etag: string, cache?: Ports["cache"]) =>
  writeDocument(blobs, LIST, LIST_PATH, list, etag, cache);

/** Frees what a cluster that has gone was using. */
export async function releaseUsage(blobs: Blobs, name: string): Promise<void> {
  if (!(await openUsage(blobs)).value?.some(({ cluster }) => cluster === name)) return;
  await updateDocument(blobs, FLEET_USAGE, USAGE_PATH, (fleet = []) => fleet.filter(({ cluster }) => cluster !== name));
}
