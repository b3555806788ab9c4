// Reads a kind that most clusters do not use, and whose CRD or right may be missing.
import type { Kinds, OptionalKind } from "../../api/kinds.ts";
import type { Read } from "../../api/read.ts";
import { messageOf } from "../../util/text.ts";
import { MINUTE } from "../../util/time.ts";
import { warnAndContinue, type Pass } from "../pass-state.ts";
import { hasStatus, isResting } from "../ports.ts";

/** Where there are none, they are looked for this seldom, since the relay tells of the first one. */
const REST_MS = 5 * MINUTE;

/** Unknown is not absent: keep whatever was kept for such objects. `isInUse` says that the ledger knows of one. */
export async function listOptional<K extends OptionalKind>(
  pass: Pass,
  kind: K,
  isInUse: boolean,
): Promise<Kinds[K][] | "unknown"> {
  const { ports, cluster, kube, wake } = pass;
  const key = `none:${cluster.name}/${kind}`;
  if (!isInUse && !wake.kinds?.includes(kind) && isResting(ports, key)) return [];
  const read = await tolerantly(pass, `${kind}s`, () => kube.list(kind));
  const items = read.state === "found" ? read.value.items : [];
  ports.cache.set(key, items.length > 0 ? 0 : ports.nowMs() + REST_MS);
  return read.state === "unknown" ? "unknown" : items;
}

/** A failure does not fail the pass. A missing right is not even a warning, since `doctor` names it. */
export async function tolerantly<T>(pass: Pass, what: string, read: () => Promise<T | undefined>): Promise<Read<T>> {
  try {
    const value = await read();
    return value === undefined ? { state: "absent" } : { state: "found", value };
  } catch (error) {
    if (hasStatus(error, 404)) return { state: "absent" };
    if (!hasStatus(error, 403)) warnAndContinue(pass, `Could not read ${what}`, error);
    return { state: "unknown", reason: messageOf(error) };
  }
}
