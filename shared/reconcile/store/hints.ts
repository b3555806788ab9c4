// A hint says that a machine is worth reading. It is an empty blob, so that any number of writers never clash.
import { keyOf } from "../../model/ledger/ledger.ts";
import type { Blobs } from "../ports.ts";
import { clusterPath } from "./registry.ts";

export const hintsFolder = (cluster: string): string => clusterPath(cluster, "hints/");
const pathOf = (cluster: string, id: string) => hintsFolder(cluster) + Buffer.from(keyOf(id)).toString("base64url");

/** A second hint, beside the machine's own: Azure has moved it to another host. */
export const movedHint = (machineId: string): string => `${machineId}#moved`;

export async function leaveHint(blobs: Blobs, cluster: string, machineId: string): Promise<void> {
  await blobs.write(pathOf(cluster, machineId), "", "any");
}

/** Machine keys. */
export async function readHints(blobs: Blobs, cluster: string): Promise<string[]> {
  const folder = hintsFolder(cluster);
  return (await blobs.list(folder)).map((path) => Buffer.from(path.slice(folder.length), "base64url").toString());
}

export const removeHint = (blobs: Blobs, cluster: string, key: string): Promise<void> =>
  blobs.remove(pathOf(cluster, key));
