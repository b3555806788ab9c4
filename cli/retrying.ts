import { setTimeout as sleep } from "node:timers/promises";
import type { Cloud } from "../shared/reconcile/ports.ts";

const LONGEST_WAIT_MS = 5 * 60_000;

export function retrying<Args extends unknown[], Result extends object>(call: (...args: Args) => Promise<Result>) {
  return async (...args: Args): Promise<Result> => {
    const deadlineMs = Date.now() + LONGEST_WAIT_MS;
    for (;;) {
      const result = await call(...args);
      const { retryAtMs = Infinity } = result as { retryAtMs?: number };
      if (retryAtMs > deadlineMs || Date.now() > deadlineMs) return result;
      await sleep(Math.max(retryAtMs - Date.now(), 100));
    }
  };
}

/** A pass comes back later when it meets Azure's request limits. A command has to wait them out. */
export const withRetries = (cloud: Cloud): Cloud => ({
  ...cloud,
  machine: retrying((id) => cloud.machine(id)),
  part: retrying((id) => cloud.part(id)),
  setTags: retrying((id, tags) => cloud.setTags(id, tags)),
  search: retrying((scopes, tags) => cloud.search(scopes, tags)),
});
