import pLimit from "p-limit";
import { cached } from "./memo.ts";

/** More would overdraw what ARM allows a burst, before its answers say how much is left. */
export const AT_ONCE = 16;

/** Like Promise.all over a map, but a few at a time, and with nothing left running when it throws. */
export async function mapConcurrent<T, R>(
  items: Iterable<T>,
  work: (item: T) => Promise<R>,
  atOnce = AT_ONCE,
): Promise<R[]> {
  const all = [...items];
  if (all.length <= 1) return all.length === 0 ? [] : [await work(all[0]!)];
  const limit = all.length > atOnce ? pLimit(atOnce) : undefined;
  const results = await Promise.allSettled(all.map(async (item) => (limit ? limit(work, item) : work(item))));
  return results.map((result) => {
    if (result.status === "rejected") throw result.reason;
    return result.value;
  });
}

/** Calls with one key share the work that is under way for it. */
export function sharedInFlight<Result>() {
  const running = new Map<string, Promise<Result>>();
  return (key: string, work: () => Promise<Result>): Promise<Result> =>
    cached(running, key, () => work().finally(() => running.delete(key)));
}
