import { HOLDER_BEATS_EVERY_MS, type Blobs, type StoredText, type WorkMessage } from "../../shared/reconcile/ports.ts";
import { StorageError, type Invocation } from "./calls.ts";
import { MINUTE, SECOND, type Clock } from "./clock.ts";

const LEASE_MS = 15 * SECOND;
const MESSAGE_KEPT_MS = 5 * MINUTE;

interface Holder {
  invocation: Pick<Invocation, "stall" | "crashedAtMs">;
  renewedUntilMs: number;
}

/** A Blob container in memory. */
export class BlobStore {
  private readonly clock: Clock;
  private readonly blobs = new Map<string, StoredText>();
  private readonly leases = new Map<string, { holder: Holder; beatAtMs: number }>();
  private writes = 0;

  constructor(clock: Clock) {
    this.clock = clock;
  }

  read(path: string, known?: StoredText): StoredText | undefined {
    this.catchUpBeats(path);
    const stored = this.blobs.get(path);
    return known && known.etag === stored?.etag ? known : stored;
  }

  write(path: string, text: string, expected = "any"): StoredText | undefined {
    if (expected !== "any" && expected !== (this.blobs.get(path)?.etag ?? "absent")) return undefined;
    this.refuseIfLeased(path);
    return this.put(path, text);
  }

  remove(path: string): void {
    this.refuseIfLeased(path);
    this.blobs.delete(path);
  }

  list(prefix: string): string[] {
    return [...this.blobs.keys()].filter((path) => path.startsWith(prefix)).sort();
  }

  /** Gives the way to release it, or nothing while another holds it. */
  lease(path: string, holder: Holder, takeover?: StoredText): (() => void) | undefined {
    if (takeover) {
      if (!this.leases.has(path) || this.read(path)?.etag !== takeover.etag) return undefined;
      this.put(path, takeover.text);
    } else if (this.isLeased(path)) return undefined;
    this.write(path, "", "absent");
    this.leases.set(path, { holder, beatAtMs: this.clock.nowMs });
    return () => void (this.leases.get(path)?.holder === holder && this.leases.delete(path));
  }

  /** The container as the command line has it: no fault touches these calls. */
  asOperator(): Blobs {
    return {
      read: (path, known) => Promise.resolve(this.read(path, known)),
      write: (path, text, expected) => Promise.resolve(this.write(path, text, expected)),
      remove: (path) => Promise.resolve(this.remove(path)),
      list: (prefix) => Promise.resolve(this.list(prefix)),
      lease: (path, takeover) => {
        const release = this.lease(path, { invocation: {}, renewedUntilMs: Infinity }, takeover);
        return Promise.resolve(release && { release: () => Promise.resolve(release()) });
      },
    };
  }

  /** Loses blobs, as an operator's slip would. Gives their paths. */
  lose(pattern: RegExp): string[] {
    const paths = this.list("").filter((path) => pattern.test(path));
    for (const path of paths) this.blobs.delete(path);
    return paths;
  }

  private put(path: string, text: string): StoredText {
    const stored = Object.freeze({ text, etag: `"${++this.writes}"` });
    this.blobs.set(path, stored);
    return stored;
  }

  /** A holder that wakes from a stall renews its lease, unless another has taken it in the meantime. */
  private lastAliveMs({ invocation: { stall, crashedAtMs = Infinity }, renewedUntilMs }: Holder): number {
    const { nowMs } = this.clock;
    return Math.min(stall && nowMs < stall.untilMs ? stall.fromMs : nowMs, crashedAtMs, renewedUntilMs);
  }

  private isLeased(path: string): boolean {
    const lease = this.leases.get(path);
    return lease !== undefined && this.clock.nowMs < this.lastAliveMs(lease.holder) + LEASE_MS;
  }

  private catchUpBeats(path: string): void {
    const lease = this.leases.get(path);
    const beats = lease && Math.floor((this.lastAliveMs(lease.holder) - lease.beatAtMs) / HOLDER_BEATS_EVERY_MS);
    if (!beats || beats < 0) return;
    lease.beatAtMs += beats * HOLDER_BEATS_EVERY_MS;
    this.put(path, this.blobs.get(path)?.text ?? "");
  }

  private refuseIfLeased(path: string): void {
    if (this.isLeased(path)) throw new StorageError(`LeaseIdMissing: blob ${path} is leased`);
  }
}

export interface QueuedMessage {
  body: WorkMessage;
  expiresAtMs: number;
  deliveries: number;
}

/** A Storage Queue in memory. */
export class MessageQueue {
  /** Called when a message may have become visible. */
  onVisible: () => void = () => undefined;
  /** Hidden ones too. */
  readonly waiting = new Set<QueuedMessage>();
  private readonly clock: Clock;
  private visible: QueuedMessage[] = [];

  constructor(clock: Clock) {
    this.clock = clock;
  }

  /** A delay is rounded up to whole seconds, as Azure takes no less. */
  send(message: WorkMessage, delayMs: number): void {
    const hiddenMs = Math.max(0, Math.ceil(delayMs / SECOND)) * SECOND;
    const expiresAtMs = this.clock.nowMs + hiddenMs + MESSAGE_KEPT_MS;
    this.show({ body: { ...message }, expiresAtMs, deliveries: 0 }, hiddenMs);
  }

  show(message: QueuedMessage, afterMs: number): void {
    this.waiting.add(message);
    this.clock.after(afterMs, () => {
      this.visible.push(message);
      this.onVisible();
    });
  }

  /** Takes the oldest that are visible. A message comes back only through `show`. */
  receive(most = Infinity): QueuedMessage[] {
    for (const message of this.visible) if (message.expiresAtMs <= this.clock.nowMs) this.waiting.delete(message);
    this.visible = this.visible.filter((message) => this.waiting.has(message));
    const messages = this.visible.splice(0, most);
    for (const message of messages) {
      message.deliveries++;
      this.waiting.delete(message);
    }
    return messages;
  }
}
