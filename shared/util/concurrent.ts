import pLimit from "p-limit";
import { cached } from "./memo.ts";

const AT_ONCE = 16;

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

const TURN_MS = 50;
/** Enough for a string of calls, such as a pass makes. */
const LONGEST_REST_MS = 300;

/** Runs long work to its end, with rests in which the rest of the process goes on. */
export async function takingTurns<T>(
  clock: { nowMs(): number; sleep(ms: number): Promise<void> },
  steps: Generator<void, T>,
): Promise<T> {
  for (let sinceMs = clock.nowMs(); ;) {
    const { done, value } = steps.next();
    if (done) return value;
    const busyMs = clock.nowMs() - sinceMs;
    if (busyMs < TURN_MS) continue;
    await clock.sleep(Math.min(busyMs, LONGEST_REST_MS));
    sinceMs = clock.nowMs();
  }
}

/** Calls with one key share the work that is under way for it. */
export function sharedInFlight<Result>() {
  const running = new Map<string, Promise<Result>>();
  return (key: string, work: () => Promise<Result>): Promise<Result> =>
    cached(running, key, () => work().finally(() => running.delete(key)));
}
