// The registry as a file. Its fields are the entry's own, so the JSON of `cluster list` is such a file too.
import { isDeepStrictEqual } from "node:util";
import { stringify } from "yaml";
import * as z from "zod";
import { clusterName, clusterSchema, type Cluster } from "../../shared/api/cluster.ts";
import { UsageError } from "../errors.ts";
import { checkedBy } from "../manifests/checked.ts";
import { documentsIn, isFields, withoutNulls } from "../manifests/documents.ts";
import type { SourceFile } from "../manifests/files.ts";
import { scopeText, type Draft } from "./draft.ts";

/** What other commands record in an entry, and which. A file neither sets nor clears these. */
export const RECORDED = {
  pausedAt: "joinery cluster pause",
  resumedAt: "joinery cluster resume",
  orphansConfirmedAt: "joinery cluster update --confirm-orphans",
  commitments: "joinery commitments apply",
} satisfies Partial<Record<keyof Cluster, string>>;

export interface FileEntry {
  name: string;
  /** To start a message with. */
  where: string;
  /** Of the operator's kubeconfig, for discovery. It is not stored. */
  context?: string;
  fields: Draft;
}

const FIELD_NAMES = [...Object.keys(clusterSchema.shape), "context"];
const text = z.string().optional();

/** Enough for discovery to go on. The rest is checked once the entry is whole. */
const outline = z.looseObject({
  name: clusterName,
  context: text,
  uid: text,
  server: text,
  ca: text,
  aksID: clusterSchema.shape.aksID,
  access: z.looseObject({ kind: text, secretUrl: text }).optional(),
  defaults: z.looseObject({}).optional(),
  scopes: z
    .array(
      z.union(
        [
          z.string(),
          z.object({ subscriptionID: z.string(), resourceGroup: z.string(), retired: z.boolean().optional() }),
        ],
        "must be SUBSCRIPTION_ID/RESOURCE_GROUP",
      ),
    )
    .optional(),
  allowedIDs: clusterSchema.shape.allowedIDs,
  nodeIdentities: clusterSchema.shape.nodeIdentities,
});

export function unknownField(path: string, known: string[]): string {
  const plainName = (name: string) => name.replace(/[-_]/g, "").toLowerCase();
  const meant = known.find((name) => plainName(name) === plainName(path));
  return `${path} is not a field. ${meant ? `Write ${meant}` : "docs/settings.md lists those that are"}.`;
}

function entryOf(value: unknown, file: string, index: number): FileEntry {
  const given = withoutNulls(value);
  const where = `${file}: ${isFields(given) && typeof given.name === "string" ? `cluster ${given.name}` : `clusters[${index}]`}`;
  const unknown = Object.keys(isFields(given) ? given : {}).find((key) => !FIELD_NAMES.includes(key));
  if (unknown) throw new UsageError(`${where}: ${unknownField(unknown, FIELD_NAMES)}`);
  const { context, scopes = [], ...fields } = checkedBy<z.infer<typeof outline>>(outline, given, where);
  const live = scopes.flatMap((scope) => (typeof scope === "string" ? scope : scope.retired ? [] : scopeText(scope)));
  return { name: fields.name, where, context, fields: { ...fields, scopes: live } };
}

export function entriesIn(files: SourceFile[]): FileEntry[] {
  const entries = files.flatMap((file) => {
    const documents = documentsIn(file).filter(({ value }) => value !== null);
    if (documents.length === 0) throw new UsageError(`${file.name}: it is empty.`);
    return documents.flatMap(({ value, where }) => {
      if (!isFields(value) || !Array.isArray(value.clusters))
        throw new UsageError(`${where}: it needs a list named clusters, as \`joinery cluster list -o yaml\` prints.`);
      // Keys that start with x- are for anchors, as in a Compose file.
      const unknown = Object.keys(value).find((key) => key !== "clusters" && !key.startsWith("x-"));
      if (unknown) throw new UsageError(`${where}: ${unknown} is not a field. Settings go in each cluster.`);
      return value.clusters.map((entry, index) => entryOf(entry, file.name, index));
    });
  });
  for (const [, [, second]] of Map.groupBy(entries, ({ name }) => name))
    if (second) throw new UsageError(`${second.where} is given twice.`);
  return entries;
}

/** An entry without what is recorded, and without its defaults. */
export function settingsOf(cluster: Cluster): Draft {
  const isDefault = (key: string, value: unknown) =>
    key !== "mode" && isDeepStrictEqual(value, clusterSchema.shape[key as keyof Cluster].safeParse(undefined).data);
  const all = {
    ...cluster,
    // A new entry that names none may be given machines.
    aksNodes: cluster.aksID ? (cluster.aksNodes ?? "agent-pools") : cluster.aksNodes,
    scopes: cluster.scopes.filter(({ retired }) => !retired).map(scopeText),
  };
  return Object.fromEntries(
    Object.entries(all).filter(([key, value]) => !Object.hasOwn(RECORDED, key) && !isDefault(key, value)),
  );
}

export const fileOf = (clusters: Cluster[]): string =>
  stringify({ clusters: clusters.map(settingsOf) }, { lineWidth: 0, aliasDuplicateObjects: false });
