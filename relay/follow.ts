import { setTimeout as sleep } from "node:timers/promises";
import type { KubeClient, Query, WatchEvent } from "../shared/kube/client.ts";
import { KubeError } from "../shared/reconcile/ports.ts";
import { messageOf } from "../shared/util/text.ts";
import { backOffMs } from "./back-off.ts";

/** The server sends a bookmark about once a minute, so a longer silence is a dead connection. */
const SILENCE_MS = 150_000;
const WATCH = { allowWatchBookmarks: true, timeoutSeconds: 300 };
/** A watch that ends sooner than this counts as a failure, or a broken server would be asked in a tight loop. */
const HEALTHY_AFTER_MS = 5_000;
/** Several kinds are listed at once, and a page takes many times its size in memory. */
const PAGE_SIZE = 100;

export interface Handlers<T> {
  changed(object: T): void;
  deleted(object: T): void;
  /** Before each fresh list. */
  forget?(): void;
  /** After each fresh list, before which anything may have been missed. */
  listed?(): void;
  failed?(problem: string): void;
  /** The rest of a longer list is left unread. */
  mostListed?: number;
}

/** Lists a collection, then watches it for good, as an informer does but with no cache. */
export class Follower<T extends { metadata: { resourceVersion?: string } }> {
  /** Why it is not watching, or undefined while it is. */
  problem: string | undefined = "starting";
  /** Of the newest change seen. Never a bookmark's, since no event would ever reach that. */
  newestVersion: string | undefined;
  readonly #handlers: Handlers<T>;
  #resumeAt: string | undefined;

  constructor(handlers: Handlers<T>) {
    this.#handlers = handlers;
  }

  async run(client: KubeClient, path: string, query: Query = {}, signal?: AbortSignal): Promise<void> {
    let failures = 0;
    while (!signal?.aborted) {
      const startedAtMs = performance.now();
      let watched = false;
      const onData = () => {
        watched = true;
        this.problem = undefined;
      };
      try {
        const resourceVersion = (this.#resumeAt ??= await this.#list(client, path, query));
        const options = { signal, onData, silenceMs: SILENCE_MS };
        await client.watch(path, { ...query, ...WATCH, resourceVersion }, this.#onEvent, options);
      } catch (error) {
        const status = error instanceof KubeError ? error.status : 0;
        // An error within an open watch is routine: the version is too old, or cannot be served.
        const expired = watched && status !== 0;
        if (!expired) {
          this.problem = messageOf(error);
          this.#handlers.failed?.(this.problem);
        }
        // Failing again and again may mean a cluster restored from backup, whose versions start over.
        if (expired || status === 410 || failures >= 3) this.#resumeAt = undefined;
      }
      failures = watched && performance.now() - startedAtMs > HEALTHY_AFTER_MS ? 0 : failures + 1;
      if (failures > 0) await sleep(backOffMs(failures), undefined, { ref: false });
    }
  }

  async #list(client: KubeClient, path: string, query: Query): Promise<string> {
    this.#handlers.forget?.();
    this.newestVersion = undefined;
    const mostPages = (this.#handlers.mostListed ?? Infinity) / PAGE_SIZE;
    const version = await client.list<T>(path, { ...query, limit: PAGE_SIZE }, (item) => this.#handlers.changed(item), {
      mostPages,
    });
    this.#handlers.listed?.();
    return version;
  }

  readonly #onEvent = ({ type, object }: WatchEvent<T>): void => {
    this.#resumeAt = object.metadata.resourceVersion;
    if (type === "BOOKMARK") return;
    this.newestVersion = this.#resumeAt;
    if (type === "DELETED") this.#handlers.deleted(object);
    else this.#handlers.changed(object);
  };
}
