import { cached } from "../../util/memo.ts";

/**
 * Gathers the calls with one key that are made in the same turn of the event loop, and does their work together.
 * `work` answers for each item, in order.
 */
export function batched<Item, Result>(work: (items: Item[], key: string) => Promise<Result[]>) {
  const open = new Map<string, { items: Item[]; results: Promise<Result[]> }>();
  const start = (key: string) => {
    const items: Item[] = [];
    // A tick that is asked for by a promise comes after every promise that is due.
    const turnEnds = Promise.resolve().then(() => new Promise((resolve) => process.nextTick(resolve)));
    return { items, results: turnEnds.then(() => (open.delete(key), work(items, key))) };
  };
  return async (key: string, item: Item): Promise<Result> => {
    const { items, results } = cached(open, key, () => start(key));
    const index = items.push(item) - 1;
    return (await results)[index]!;
  };
}
