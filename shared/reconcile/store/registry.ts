import * as z from "zod";
import { clusterName, clusterSchema, type Cluster, type Scope } from "../../api/cluster.ts";
import { timestampOf } from "../../api/core/conditions.ts";
import { withPause } from "../../model/pause.ts";
import { findScope } from "../../model/machines/scopes.ts";
import type { Blobs, Ports } from "../ports.ts";
import { LIST_PATH } from "./commitments.ts";
import { defineDocument, readDocument, updateDocument, writeDocument } from "./documents.ts";

const ENTRY = defineDocument({ name: "cluster", version: 1, schema: clusterSchema, irreplaceable: true });
const PREFIX = "registry/";

export const registryPath = (name: string): string => `${PREFIX}${clusterName.parse(name)}.json`;

export const CLUSTERS_FOLDER = "clusters/";

/** Where a cluster's own state is kept. */
export const clusterPath = (name: string, file: string): string => `${CLUSTERS_FOLDER}${name}/${file}`;

export async function readCluster(blobs: Blobs, name: string, cache?: Ports["cache"]): Promise<Cluster | undefined> {
  const { value } = await readDocument(blobs, ENTRY, registryPath(name), cache);
  if (value && value.name !== name) throw new Error(`Blob ${registryPath(name)} describes cluster ${value.name}.`);
  return value;
}

export async function clusterNames(blobs: Blobs): Promise<string[]> {
  const names = (await blobs.list(PREFIX)).map((path) => /^registry\/(.*)\.json$/.exec(path)?.[1] ?? "");
  return names.filter((name) => clusterName.safeParse(name).success).sort();
}

function checked(entry: z.input<typeof clusterSchema>): Cluster {
  const parsed = clusterSchema.safeParse(entry);
  if (!parsed.success) throw new Error(`Cluster ${entry.name} is not valid:\n${z.prettifyError(parsed.error)}`);
  return parsed.data;
}

export async function addCluster(blobs: Blobs, entry: z.input<typeof clusterSchema>): Promise<void> {
  const cluster = checked(entry);
  const etag = await writeDocument(blobs, ENTRY, registryPath(cluster.name), cluster, "absent");
  if (!etag) throw new Error(`Cluster ${cluster.name} is already registered.`);
  // Read after the write, so that commitments which are applied meanwhile are not missed.
  if (await blobs.read(LIST_PATH)) await edit(blobs, cluster.name, (added) => ({ ...added, commitments: true }));
}

const edit = (blobs: Blobs, name: string, change: (cluster: Cluster) => Cluster): Promise<Cluster> =>
  updateDocument(blobs, ENTRY, registryPath(name), (before) => {
    if (!before) throw new Error(`No cluster is named ${name}.`);
    return change(before);
  });

/** A scope that a change takes away stays as retired, since it may still hold machines. */
export function withRetiredScopes(before: Cluster, after: Cluster): Cluster {
  const retired = before.scopes.filter((scope) => !findScope(after, scope));
  return { ...after, scopes: [...after.scopes, ...retired.map((scope) => ({ ...scope, retired: true }))] };
}

export const updateCluster = (blobs: Blobs, name: string, change: (cluster: Cluster) => Cluster): Promise<Cluster> =>
  edit(blobs, name, (before) => checked({ ...withRetiredScopes(before, change(before)), name }));

export const setPaused = (blobs: Blobs, name: string, paused: boolean, nowMs: number): Promise<Cluster> =>
  edit(blobs, name, (cluster) => withPause(cluster, paused, timestampOf(nowMs)));

export const dropRetiredScope = (blobs: Blobs, name: string, scope: Scope): Promise<Cluster> =>
  edit(blobs, name, (cluster) => {
    const found = findScope(cluster, scope);
    const scopes = cluster.scopes.filter((each) => each !== found);
    return found?.retired && scopes.length > 0 ? { ...cluster, scopes } : cluster;
  });
