import { backOffMs } from "./back-off.ts";

/** Long enough for a rollout's second pod to show that the first is not alone. */
const SETTLE_MS = 40;
/** A batch ends when no pod has arrived for this long. */
const BATCH_QUIET_MS = 500;
/** Or at the latest after this. A long batch packs better, which counts for less the more nodes there are already. */
const LONGEST_BATCH = { mostMs: 10_000, upToNodes: 200, leastMs: 1000 };
/** A new pod must wait for the call in progress, so wake-ups that can wait take a quarter of the time at most. */
const REST = { perCallMs: 3, mostMs: 5000 };
/** So that the app can tell a quiet relay from a dead one. */
const HEARTBEAT_MS = 10 * 60_000;
/** No pod waits for a refill, and pods tend to come in groups. */
const ROOM_TAKEN_MS = 2000;

export interface Reply {
  callAgainInMs?: number;
  /** The app keeps spare room, which any pod that is bound may take. */
  callOnBind?: boolean;
}

interface Timing {
  nowMs(): number;
  /** Gives a function that cancels it. */
  after(ms: number, run: () => void): () => void;
  backOffMs(failures: number): number;
}

const REAL_TIME: Timing = {
  nowMs: () => performance.now(),
  after(ms, run) {
    const timer = setTimeout(run, ms);
    return () => clearTimeout(timer);
  },
  backOffMs,
};

/** Turns wake-ups into calls: one at a time, in batches, and with none lost. */
export class Caller {
  /** The optional kinds of which there is an object. The app is told, so that it need not keep looking. */
  readonly kinds = new Set<string>();
  /** How many the cluster has. */
  nodes = 0;
  readonly #call: (kinds?: string[]) => Promise<Reply>;
  readonly #time: Timing;
  /** Pods that are waiting for a node, by when they were last seen to arrive or be marked, oldest first. */
  readonly #arrivals = new Map<string, number>();
  /** Those that arrived since the last call. */
  readonly #unreported = new Set<string>();
  /** Of the arrivals, those that kube-scheduler may yet find room for. */
  readonly #unmarked = new Set<string>();
  #dueAtMs = Infinity;
  #unhurriedAtMs = Infinity;
  #restedAtMs = 0;
  #askedAtMs = Infinity;
  #notBeforeMs = 0;
  #failures = 0;
  #calling = false;
  #callsOnBind = false;
  #cancel: (() => void) | undefined;

  constructor(call: (kinds?: string[]) => Promise<Reply>, time = REAL_TIME) {
    this.#time = time;
    this.#call = call;
  }

  wake(inMs = SETTLE_MS): void {
    this.#dueAtMs = Math.min(this.#dueAtMs, this.#time.nowMs() + inMs);
    this.#schedule();
  }

  /** For a change that no pod waits on. */
  wakeUnhurried(inMs: number): void {
    if (this.#time.nowMs() + inMs >= this.#unhurriedAtMs) return;
    this.#unhurriedAtMs = this.#time.nowMs() + inMs;
    this.#schedule();
  }

  /** Holds back the next call while others arrive too. It asks for no call by itself. */
  podArrived(uid: string, isMarked: boolean): void {
    if (isMarked) this.#unmarked.delete(uid);
    else this.#unmarked.add(uid);
    // The app plans for pods that are still in kube-scheduler's queue, so a new batch need not wait for their marks.
    if (this.#unreported.has(uid)) return;
    this.#unreported.add(uid);
    this.#arrivals.delete(uid);
    this.#arrivals.set(uid, this.#time.nowMs());
    this.#schedule();
  }

  /** A pod that found room, or went, is no part of a batch. */
  podLeft(uid: string): void {
    this.#unmarked.delete(uid);
    this.#unreported.delete(uid);
    if (this.#arrivals.delete(uid)) this.#schedule();
  }

  /** If it found room at once, so may those behind it. They then join a batch only when they are marked. */
  podBound(wasMarked: boolean): void {
    if (!wasMarked) for (const uid of this.#unmarked) this.podLeft(uid);
    if (this.#callsOnBind) this.wakeUnhurried(ROOM_TAKEN_MS);
  }

  #nextCallAtMs(nowMs: number): number {
    for (const [uid, atMs] of this.#arrivals) {
      if (atMs + BATCH_QUIET_MS > nowMs) break;
      this.#arrivals.delete(uid);
    }
    const dueAtMs = Math.min(this.#dueAtMs, this.#askedAtMs, Math.max(this.#unhurriedAtMs, this.#restedAtMs));
    const { mostMs, upToNodes, leastMs } = LONGEST_BATCH;
    const longestMs = Math.max(leastMs, (mostMs * upToNodes) / Math.max(upToNodes, this.nodes));
    const [oldestMs = 0, another] = this.#arrivals.values();
    // Looked at again as each arrival ages, until at most one is left.
    const heldUntilMs = another === undefined ? 0 : Math.min(oldestMs + BATCH_QUIET_MS, dueAtMs + longestMs);
    return Math.max(dueAtMs, heldUntilMs, this.#notBeforeMs);
  }

  #schedule(): void {
    const nowMs = this.#time.nowMs();
    const atMs = this.#nextCallAtMs(nowMs);
    this.#cancel?.();
    if (this.#calling || atMs === Infinity) return;
    if (atMs <= nowMs) void this.#callNow();
    else this.#cancel = this.#time.after(Math.ceil(atMs - nowMs), () => this.#schedule());
  }

  async #callNow(): Promise<void> {
    this.#calling = true;
    this.#unreported.clear();
    // Cleared first, so that a wake-up during the call earns another.
    this.#dueAtMs = this.#askedAtMs = this.#unhurriedAtMs = Infinity;
    const startedAtMs = this.#time.nowMs();
    try {
      const kinds = this.kinds.size > 0 ? [...this.kinds] : undefined;
      const { callAgainInMs = HEARTBEAT_MS, callOnBind = false } = await this.#call(kinds);
      this.#callsOnBind = callOnBind;
      this.#failures = 0;
      const longestMs = HEARTBEAT_MS - LONGEST_BATCH.mostMs;
      this.#askedAtMs = this.#time.nowMs() + Math.min(Math.max(callAgainInMs, SETTLE_MS), longestMs);
    } catch {
      this.#askedAtMs = this.#notBeforeMs = this.#time.nowMs() + this.#time.backOffMs(++this.#failures);
    }
    const nowMs = this.#time.nowMs();
    this.#restedAtMs = nowMs + Math.min(REST.mostMs, (nowMs - startedAtMs) * REST.perCallMs);
    this.#calling = false;
    this.#schedule();
  }
}
