// A registry entry as flags or a file give it, and the checks that it must pass.
import type { z } from "zod";
import { clusterSchema, type Cluster, type Scope } from "../../shared/api/cluster.ts";
import { UsageError } from "../errors.ts";

/** A registry entry that has not been checked yet. */
export type Draft = Record<string, unknown>;

/** What the user calls the field at a path. */
export type Naming = (path: PropertyKey[]) => string;

export function scopeOf(text: string): Scope {
  const [subscriptionID, resourceGroup, extra] = text
    .replace(/^\/subscriptions\/(.*)\/resourceGroups\//i, "$1/")
    .split("/");
  if (!subscriptionID || !resourceGroup || extra !== undefined) {
    throw new UsageError(`The scope "${text}" must be SUBSCRIPTION_ID/RESOURCE_GROUP.`);
  }
  return { subscriptionID, resourceGroup };
}

export const scopeText = ({ subscriptionID, resourceGroup }: Scope) => `${subscriptionID}/${resourceGroup}`;

export const scopeWords = (scope: Cluster["scopes"][number]) => scopeText(scope) + (scope.retired ? " (retired)" : "");

export const secretUrlOf = (draft: Draft) => (draft.access as Draft | undefined)?.secretUrl;
export const defaultsOf = (draft: Draft, naming: Naming) =>
  checked(clusterSchema.pick({ defaults: true }), draft, naming).defaults;
const unique = (items: string[]) =>
  [...Map.groupBy(items, (item) => item.toLowerCase()).values()].map(([first]) => first!);

/** Completes an entry, and holds it to the rules that are the same for flags and files. */
export function checkedEntry(draft: Draft, naming: Naming = (path) => path.join(".")): Cluster {
  const secretUrl = secretUrlOf(draft);
  const access = secretUrl === undefined ? { kind: "entra" } : { kind: "kubeconfig", secretUrl };
  const scopes = unique([...(draft.scopes as Scope[]), defaultsOf(draft, naming)].map(scopeText)).map(scopeOf);
  const cluster = checked(clusterSchema, { ...draft, access, scopes }, naming);
  if (secretUrl === undefined && !cluster.aksID)
    throw new UsageError(`${naming(["access", "secretUrl"])} is needed, since it is not an AKS cluster.`);

  // Entries are printed, and kept in Git.
  const holdsKey = (["ca", "sshPublicKey"] as const).find((key) => cluster[key]?.includes("PRIVATE KEY"));
  if (holdsKey) throw new UsageError(`${naming([holdsKey])} holds a private key. Give only the public part.`);
  const addresses = { server: cluster.server, "access.secretUrl": secretUrl as string | undefined };
  const [holdsPassword] = Object.entries(addresses).find(([, url]) => URL.parse(url ?? "")?.password) ?? [];
  if (holdsPassword) throw new UsageError(`${naming(holdsPassword.split("."))} holds a password. Leave that out.`);
  return cluster;
}

function checked<T>(schema: z.ZodType<T>, draft: Draft, naming: Naming): T {
  const result = schema.safeParse(draft, { reportInput: true });
  if (result.success) return result.data;
  const problems = result.error.issues.map(({ path, message, input }) =>
    input === undefined ? `${naming(path)} is needed` : `${naming(path)}: ${message}`,
  );
  throw new UsageError(`${problems.join("; ")}.`);
}
