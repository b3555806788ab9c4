// Makes the registry match a file. Every entry is discovered and checked before any is written.
import type { Cluster } from "../../shared/api/cluster.ts";
import { sameId } from "../../shared/api/resource-id.ts";
import { addCluster, updateCluster, withRetiredScopes } from "../../shared/reconcile/store/registry.ts";
import { mapConcurrent } from "../../shared/util/concurrent.ts";
import { messageOf } from "../../shared/util/text.ts";
import type { Deployment } from "../connect.ts";
import { UsageError } from "../errors.ts";
import { isFields } from "../manifests/documents.ts";
import { checkMachines, chooseAksNodes } from "./aks-nodes.ts";
import { changesBetween, type Change } from "./diff.ts";
import { discover } from "./discovery.ts";
import { checkedEntry, scopeOf, type Draft } from "./draft.ts";
import { checkNoTwin, readAll } from "./entries.ts";
import { RECORDED, unknownField, type FileEntry } from "./file.ts";

/** What a file leaves as it is by not naming it. Any other setting goes back to its default. */
const KEPT = ["mode", "uid", "server", "ca", "access", "aksID", "aksNodes", "podSubnet", "defaults"] as const;
const MOST_PROBLEMS = 20;

export interface Planned {
  before?: Cluster;
  after: Cluster;
  changes: Change[];
  notes: string[];
  /** Makes `after` again, from an entry that may have changed meanwhile. */
  edit: (current: Cluster | undefined) => Cluster;
}

/** Discovery's cures speak of the flags of `cluster add`. */
const inFieldNames = (message: string) =>
  message.replace(/--(context|uid)\b/g, "its $1 field").replace("--kubeconfig-secret URL", "access.secretUrl");

const pick = (from: Draft | undefined, keys: readonly string[]): Draft =>
  Object.fromEntries(keys.flatMap((key) => (from?.[key] === undefined ? [] : [[key, from[key]]])));

async function discovered(deployment: Deployment, entry: FileEntry, before?: Cluster, kubeconfig?: string) {
  const { aksID, access = before?.access, uid, server, ca } = entry.fields as Partial<Cluster>;
  if (before && (!aksID || sameId(aksID, before.aksID))) return {};
  const kubeconfigSecret = access && "secretUrl" in access ? access.secretUrl : undefined;
  const { context } = entry;
  if (!aksID && !kubeconfigSecret) throw new UsageError("Say how the app signs in: aksID, or access.secretUrl.");
  // Whichever context happens to be current would be sent this cluster's credentials.
  if (!aksID && !context && !(uid && server && ca))
    throw new UsageError("Name its context in your kubeconfig with context, or give its server, ca and uid.");
  const flags = {
    aks: aksID,
    kubeconfigSecret,
    kubeconfig: (context ?? kubeconfigSecret) && kubeconfig,
    context,
    uid,
    server,
    caFile: ca,
  };
  const found = await discover(deployment, flags);
  if (before && !uid && found.uid !== before.uid)
    throw new UsageError(`aksID names another cluster than before. If it was rebuilt, add uid: ${String(found.uid)}.`);
  return found;
}

/** The first path in `given` that the schema has dropped. */
function droppedPath(given: unknown, kept: unknown, path: string[] = []): string | undefined {
  if (kept === undefined) return path.join(".");
  if (typeof given !== "object" || given === null) return undefined;
  return Object.entries(given)
    .map(([key, child]) =>
      droppedPath(child, Object.hasOwn(kept as Draft, key) ? (kept as Draft)[key] : undefined, [...path, key]),
    )
    .find(Boolean);
}

function merged({ fields }: FileEntry, found: Draft, current: Cluster | undefined): Cluster {
  const recorded = Object.keys(RECORDED);
  const given = Object.fromEntries(Object.entries(fields).filter(([key]) => !recorded.includes(key)));
  const layers = [pick(current, [...KEPT, ...recorded]), found, given];
  const draft = Object.assign({}, ...layers) as Draft;
  draft.defaults = Object.assign({}, ...layers.map(({ defaults }) => defaults)) as Draft;
  draft.scopes = (given.scopes as string[]).map(scopeOf);
  // The two mean the same, and an entry that has not changed is not written.
  if (current && !current.aksNodes && draft.aksNodes === "agent-pools") delete given.aksNodes;
  if (!given.aksNodes && current) draft.aksNodes = current.aksNodes;

  const cluster = checkedEntry(draft);
  const settings = pick(
    given,
    Object.keys(given).filter((key) => isFields(given[key])),
  );
  const dropped = droppedPath(settings, cluster);
  if (dropped) throw new UsageError(unknownField(dropped, []));
  if (isFields(given.access) && (given.access.kind ?? cluster.access.kind) !== cluster.access.kind)
    throw new UsageError("access.kind must be kubeconfig with a secretUrl, or entra with none.");
  const forAks = Object.keys(pick(given, ["aksNodes", "aksBatches", "podSubnet"])).find(
    (key) => !cluster.aksID && changesBetween(pick(current, [key]), pick(cluster, [key])).length > 0,
  );
  if (forAks) throw new UsageError(`${forAks} is for AKS. Add aksID.`);
  return cluster;
}

async function planEntry(deployment: Deployment, entry: FileEntry, before?: Cluster, kubeconfig?: string) {
  const found: Draft = await discovered(deployment, entry, before, kubeconfig);
  const edit = (current: Cluster | undefined) => merged(entry, found, current);
  const wanted = edit(before);
  if (wanted.aksNodes === "machines" && before?.aksNodes !== "machines") await checkMachines(deployment, wanted);
  const chosen = !before && wanted.aksID && !wanted.aksNodes ? await chooseAksNodes(deployment, wanted) : undefined;
  if (chosen) wanted.aksNodes = chosen.aksNodes;

  const after = before ? withRetiredScopes(before, wanted) : wanted;
  const ignored = Object.entries(RECORDED)
    .filter(([key]) => key in entry.fields && entry.fields[key] !== (before as Draft | undefined)?.[key])
    .map(([key, command]) => `${key} is ignored: \`${command}\` sets it.`);
  const notes = [...(chosen?.note.split("\n") ?? []), ...ignored];
  return { before, after, changes: changesBetween(before ?? {}, after), notes, edit };
}

/** Changes nothing. `unlisted` are the registered clusters that the file does not name. */
export async function planApply(deployment: Deployment, entries: FileEntry[], kubeconfig?: string) {
  const { clusters, problems } = await readAll(deployment);
  const present = new Map(clusters.map((cluster) => [cluster.name, cluster]));
  const failures: { where: string; error: unknown }[] = [];
  const tried = await mapConcurrent(entries, async (entry): Promise<Planned[]> => {
    try {
      if (problems.has(entry.name)) throw new Error(problems.get(entry.name));
      return [await planEntry(deployment, entry, present.get(entry.name), kubeconfig)];
    } catch (error) {
      failures.push({ where: entry.where, error });
      return [];
    }
  });
  const planned = tried.flat();
  const outcome = [...new Map([...present, ...planned.map(({ after }) => [after.name, after] as const)]).values()];
  for (const { before, after } of planned) {
    try {
      if (before?.uid !== after.uid) checkNoTwin(after, outcome);
    } catch (error) {
      failures.push({ where: entries.find(({ name }) => name === after.name)!.where, error });
    }
  }
  if (failures.length > 0) {
    const lines = failures.map(({ where, error }) => `${where}: ${inFieldNames(messageOf(error))}`).sort();
    const message = [...lines.slice(0, MOST_PROBLEMS), "Nothing was changed."].join("\n");
    throw failures.some(({ error }) => error instanceof UsageError) ? new UsageError(message) : new Error(message);
  }
  const named = new Set(entries.map(({ name }) => name));
  return { planned, unlisted: [...present.keys(), ...problems.keys()].filter((name) => !named.has(name)) };
}

export async function writePlanned({ blobs }: Deployment, planned: Planned[]): Promise<void> {
  const changed = planned.filter(({ changes }) => changes.length > 0);
  const failures = await mapConcurrent(changed, ({ before, after, edit }) =>
    (before ? updateCluster(blobs, after.name, edit) : addCluster(blobs, after)).then(
      () => [],
      (error: unknown) => [`Could not write ${after.name}: ${messageOf(error)}`],
    ),
  );
  if (failures.flat().length > 0)
    throw new Error([...failures.flat(), "Any other entry was written. Apply the file again."].join("\n"));
}
