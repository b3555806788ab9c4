// Catches up on a kind with a short watch, which costs far less than listing all of it.
import type { Kind, Kinds } from "../api/kinds.ts";
import { KubeError, type Change, type Changes, type Copy } from "../reconcile/ports.ts";
import type { KubeClient, WatchEvent } from "./client.ts";
import { isAtLeast, pathOf, normalized } from "./objects.ts";

/** The server sends its backlog without a pause, so this much silence means that it has been read. */
const QUIET_MS = 100;
/** When a change is known to be missing, silence more likely means a server that lags. */
const QUIET_AWAITING_MS = 1_000;
const LONGEST_MS = 10_000;
/** So that a long backlog is never in memory at once. */
const MOST_CHANGES = 10_000;

interface Head {
  version: string;
  /** Undefined where the server does not say. */
  count?: number;
}

async function readHead(client: KubeClient, kind: Kind, namespace?: string): Promise<Head> {
  type Page = {
    items?: unknown[] | null;
    metadata: { resourceVersion: string; continue?: string; remainingItemCount?: number };
  };
  const { items, metadata } = await client.request<Page>("GET", pathOf({ kind, namespace }), { query: { limit: 1 } });
  const remaining = metadata.continue ? metadata.remainingItemCount : 0;
  return {
    version: metadata.resourceVersion,
    count: remaining === undefined ? undefined : remaining + (items?.length ?? 0),
  };
}

/** For a copy that may lag. `until` is the version of a change that is known to exist. */
export async function podChanges(client: KubeClient, since: string, until?: string): Promise<Changes<"Pod">> {
  if (until !== undefined && isAtLeast(since, until)) return { state: "caughtUp", changes: [], resourceVersion: since };
  return readBacklog(client, "Pod", since, {
    until,
    isAwaiting: () => until !== undefined,
    head: async () => (await readHead(client, "Pod", "kube-public")).version,
  });
}

/** For a copy that must not lag: silence ends it only once the copy has its own last writes and the server's count. */
export async function checkedChanges<K extends Kind>(client: KubeClient, kind: K, copy: Copy): Promise<Changes<K>> {
  const head = await readHead(client, kind);
  let { count, resourceVersion } = copy;
  const isBehind = () => (head.count ?? count) !== count || !isAtLeast(resourceVersion, copy.atLeast ?? "0");
  const news = await readBacklog(client, kind, copy.resourceVersion, {
    isAwaiting: isBehind,
    head: () => Promise.resolve(head.version),
    onEvent(type, version) {
      resourceVersion = version;
      if (isAtLeast(head.version, version)) count += Number(type === "ADDED") - Number(type === "DELETED");
    },
  });
  if (news.state !== "caughtUp") return news;
  if (!isBehind()) return { ...news, head: head.version };
  // Short of the head, the server may only be slow.
  const isShort = news.changes.length > 0 && !isAtLeast(resourceVersion, head.version);
  return isShort ? { ...news, state: "behind" } : { state: "expired" };
}

interface Goal {
  until?: string;
  isAwaiting(): boolean;
  /** The store's present version. */
  head(): Promise<string>;
  onEvent?(type: WatchEvent<unknown>["type"], version: string): void;
}

async function readBacklog<K extends Kind>(
  client: KubeClient,
  kind: K,
  since: string,
  goal: Goal,
): Promise<Changes<K>> {
  const changes: Change<K>[] = [];
  const { promise: outcome, resolve, reject } = Promise.withResolvers<Changes<K>["state"]>();
  const stop = new AbortController();
  let resourceVersion = since;
  let head: Promise<void> | undefined;
  let target = goal.until;
  let quiet: NodeJS.Timeout | undefined;
  let arrivals = 0;

  // The store's present version ends the watch on a cluster that is never quiet. It also exposes a restore
  // from backup, after which a watch from a version in the future would stay silent and look up to date.
  const learnHead = () =>
    (head ??= goal.head().then((version) => {
      if (!isAtLeast(version, since)) return resolve("expired");
      if (target === undefined || isAtLeast(target, version)) target = version;
      if (isAtLeast(resourceVersion, target)) resolve("caughtUp");
    }, reject));

  const onEvent = ({ type, object }: WatchEvent<Kinds[K]>) => {
    resourceVersion = object.metadata.resourceVersion ?? resourceVersion;
    changes.push({ type: type === "DELETED" ? "deleted" : "changed", object: normalized(kind, object) });
    goal.onEvent?.(type, resourceVersion);
    if (target !== undefined && isAtLeast(resourceVersion, target)) resolve("caughtUp");
    else if (changes.length >= MOST_CHANGES) resolve("behind");
  };

  const endIfStillQuiet = async (seen: number) => {
    await learnHead();
    // Timers run before sockets are read, so bytes may be waiting after a busy spell.
    setImmediate(() => arrivals === seen && resolve("caughtUp"));
  };
  const onData = () => {
    const seen = ++arrivals;
    clearTimeout(quiet);
    if (stop.signal.aborted) return;
    quiet = setTimeout(() => void endIfStillQuiet(seen), goal.isAwaiting() ? QUIET_AWAITING_MS : QUIET_MS);
  };

  // A busy server ends a watch that falls behind. What has come so far need not come again.
  const cutShort = () => resolve(changes.length > 0 ? "behind" : "expired");
  // A list would only add to the load of a server that is slow to answer anything. So the watch is given up only
  // once another call has been answered.
  const giveUp = async () => {
    if (changes.length > 0) return cutShort();
    await learnHead();
    if (!stop.signal.aborted) timers.push(setTimeout(cutShort, 2 * QUIET_AWAITING_MS));
  };
  const timers = [
    setTimeout(() => void learnHead(), goal.until === undefined ? 0 : QUIET_AWAITING_MS),
    setTimeout(() => void giveUp(), LONGEST_MS),
  ];
  client
    .watch(pathOf({ kind }), { resourceVersion: since }, onEvent, { signal: stop.signal, onData })
    .then(cutShort, (error) =>
      error instanceof KubeError && error.status === 410 ? resolve("expired") : reject(error),
    );
  try {
    const state = await outcome;
    return state === "expired" ? { state } : { state, changes, resourceVersion };
  } finally {
    stop.abort();
    for (const timer of [...timers, quiet]) clearTimeout(timer);
  }
}
