// A kind with many objects is listed once, and from then on caught up from its resourceVersion.
import type { Cluster } from "../../api/cluster.ts";
import type { Kind, Kinds } from "../../api/kinds.ts";
import type { Facts } from "../../model/facts.ts";
import type { Ledger } from "../../model/ledger/ledger.ts";
import { fullName, uidOf } from "../../model/objects.ts";
import { perObject } from "../../util/memo.ts";
import { HOUR, MINUTE } from "../../util/time.ts";
import type { Wake } from "../pass-state.ts";
import { hasStatus, isResting, type Change, type Changes, type Kube, type Ports } from "../ports.ts";

/** A fault in a copy, such as one from a restore that went unseen, lasts no longer than this. */
const RELIST_MS = 12 * HOUR;
/** Of a long backlog. Past this, a list is cheaper. */
const MOST_PARTS = 15;
const REFUSAL_KEPT_MS = 10 * MINUTE;

/** A pass that someone waits for lists again only if the timer's has long failed to. */
export const isDueForRelist = (listedAtMs: number, nowMs: number, wake: Wake): boolean =>
  nowMs >= listedAtMs + RELIST_MS * (wake.inline ? 2 : 1);

/** Takes a backlog part by part. Undefined if the kind must be listed again. */
export async function caughtUp<Copy, K extends Kind>(
  known: Copy,
  ask: (copy: Copy) => Promise<Changes<K>>,
  withPart: (copy: Copy, part: Exclude<Changes<K>, { state: "expired" }>) => Copy,
): Promise<Copy | undefined> {
  for (let copy = known, parts = 0; parts < MOST_PARTS; parts++) {
    const part = await ask(copy);
    if (part.state === "expired") break;
    copy = withPart(copy, part);
    if (part.state === "caughtUp") return copy;
  }
  return undefined;
}

interface Listed<T> {
  clusterUid: string;
  items: T[];
  resourceVersion: string;
  head?: string;
  listedAtMs: number;
}

const keyOf = (cluster: Cluster, kind = "") => `listed:${cluster.name}/${kind}`;

/**
 * The same client, for which a list of a whole kind costs only what has changed. An object, or a list, that has not
 * changed is the very one that this instance had, so that what was worked out from it need not be again.
 */
export function followingLists(ports: Ports, cluster: Cluster, kube: Kube, wake: Wake, ledger: Ledger): Kube {
  const { cache } = ports;

  async function follow<K extends Kind>(kind: K, known: Listed<Kinds[K]>, slim: (item: Kinds[K]) => Kinds[K]) {
    const refusal = `watch-refused:${cluster.name}/${kind}`;
    if (known.items.length <= kube.cheapListSize || isResting(ports, refusal)) return undefined;
    if (isDueForRelist(known.listedAtMs, ports.nowMs(), wake)) return undefined;
    const atLeast = ledger.versions[kind];
    try {
      return await caughtUp<Listed<Kinds[K]>, K>(
        known,
        ({ items, resourceVersion }) => kube.changes(kind, { resourceVersion, count: items.length, atLeast }),
        (copy, { changes, resourceVersion, head }) => {
          return { ...copy, items: withChanges(copy.items, changes, slim), resourceVersion, head };
        },
      );
    } catch (error) {
      // The app may be upgraded before a cluster's chart is.
      if (!hasStatus(error, 403)) throw error;
      return void cache.set(refusal, ports.nowMs() + REFUSAL_KEPT_MS);
    }
  }

  const list: Kube["list"] = async (kind, filter = {}, slim = (item) => item, betweenPages) => {
    if (Object.keys(filter).length > 0) return kube.list(kind, filter, slim, betweenPages);
    const key = keyOf(cluster, kind);
    const copy = cache.get(key) as Listed<Kinds[typeof kind]> | undefined;
    const known = copy?.clusterUid === cluster.uid ? copy : undefined;
    const followed = known && (await follow(kind, known, slim));
    if (followed) {
      cache.set(key, followed);
      return { items: followed.items, resourceVersion: followed.head ?? followed.resourceVersion };
    }

    const listedAtMs = ports.nowMs();
    const old = new Map(known?.items.map((item) => [uidOf(item), item]));
    const { items: listed, resourceVersion } = await kube.list(kind, {}, (item) => {
      const same = old.get(uidOf(item));
      return same && same.metadata.resourceVersion === item.metadata.resourceVersion ? same : slim(item);
    });
    const isSame = known?.items.length === listed.length && listed.every((item, index) => item === known.items[index]);
    const items = isSame ? known.items : listed;
    // A cluster that has been restored gives out its versions again.
    if (known && BigInt(resourceVersion) < BigInt(known.resourceVersion)) cache.delete(key);
    else cache.set(key, { clusterUid: cluster.uid, items, resourceVersion, listedAtMs });
    return { items, resourceVersion };
  };
  return { ...kube, list };
}

/** In a list's order, so that every instance decides alike. */
function withChanges<K extends Kind>(items: Kinds[K][], changes: Change<K>[], slim: (item: Kinds[K]) => Kinds[K]) {
  if (changes.length === 0) return items;
  const latest = new Map(changes.map((change) => [uidOf(change.object), change]));
  const changed: Kinds[K][] = [];
  for (const item of items) {
    const change = latest.get(uidOf(item));
    latest.delete(uidOf(item));
    if (change?.type !== "deleted") changed.push(change ? slim(change.object) : item);
  }
  const added = [...latest.values()].flatMap(({ type, object }) => (type === "deleted" ? [] : [slim(object)]));
  return added.length === 0 ? changed : changed.concat(added).sort((a, b) => (fullName(a) < fullName(b) ? -1 : 1));
}

/** For a pass that found it was talking to another cluster. */
export function forgetLists({ cache }: Ports, cluster: Cluster): void {
  for (const key of cache.keys()) if (key.startsWith(keyOf(cluster))) cache.delete(key);
}

const newestIn = perObject((objects: Facts["nodes" | "claims"]) => {
  let newest = "0";
  for (const { metadata } of objects.values()) {
    const { resourceVersion = "0" } = metadata;
    if (Number(resourceVersion) > Number(newest)) newest = resourceVersion;
  }
  return newest;
});

/** Each write of the ledger says how much its writer had seen, and no later pass accepts a copy that shows less. */
export const versionsSeen = ({ nodes, claims }: Facts, kube: Kube): Ledger["versions"] => ({
  ...(nodes.size > kube.cheapListSize && { Node: newestIn(nodes) }),
  ...(claims.size > kube.cheapListSize && { NodeClaim: newestIn(claims) }),
});
