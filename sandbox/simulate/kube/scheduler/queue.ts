import type { Pod } from "../../../../shared/api/core/kubernetes.ts";
import { cached } from "../../../../shared/util/memo.ts";
import { MINUTE, SECOND, type Clock } from "../../clock.ts";
import type { Plugin } from "./rules.ts";

const LONGEST_BACK_OFF_MS = 10 * SECOND;
const LONGEST_PARKED_MS = 5 * MINUTE;

interface Entry {
  pod: Pod;
  /** Its place in time: taken when it comes, and again each time that it fails. */
  ticket: number;
  failures: number;
  backOffEndsMs: number;
  /** Set while it waits for something to change. */
  parked?: { sinceMs: number; refusedBy: Plugin[] };
}

/** The unbound pods: those that are due a try, in order, and those that are parked until something changes. */
export class Queue {
  private readonly clock: Clock;
  private readonly onDue: () => void;
  private readonly entries = new Map<string, Entry>();
  private readonly parkedBy = new Map<Plugin, Set<Entry>>();
  private readonly sweepSoon: () => void;
  /** Sorted with the next one last. The order holds until one is added or a back-off ends. */
  private due: Entry[] = [];
  private sortedInSecond?: number;
  private tickets = 0;

  constructor(clock: Clock, onDue: () => void) {
    this.clock = clock;
    this.onDue = onDue;
    this.sweepSoon = clock.coalesce(30 * SECOND, () => this.sweep());
  }

  /** Adds a pod, or notes its new state. One that is parked is tried again if the change may alter a plugin's answer. */
  put(pod: Pod, affected: Plugin[]): void {
    const known = this.entries.get(pod.metadata.uid!);
    if (known) {
      known.pod = pod;
      if (known.parked?.refusedBy.some((plugin) => affected.includes(plugin))) this.makeDue(known);
      return;
    }
    const entry = { pod, ticket: this.tickets++, failures: 0, backOffEndsMs: 0 };
    this.entries.set(pod.metadata.uid!, entry);
    this.makeDue(entry);
  }

  remove(uid: string): void {
    const entry = this.entries.get(uid);
    if (entry) this.unpark(entry);
    this.entries.delete(uid);
  }

  /** By priority, then by time. A pod that is backing off goes after all others, but does not wait if there are none. */
  next(): Pod | undefined {
    const second = Math.floor(this.clock.nowMs / SECOND);
    if (this.sortedInSecond !== second) {
      const turn = (entry: Entry) => Math.max(second, Math.floor(entry.backOffEndsMs / SECOND));
      const priority = (entry: Entry) => entry.pod.spec.priority ?? 0;
      this.due.sort((a, b) => turn(b) - turn(a) || priority(a) - priority(b) || b.ticket - a.ticket);
      this.sortedInSecond = second;
    }
    for (let entry = this.due.pop(); entry; entry = this.due.pop())
      if (this.entries.get(entry.pod.metadata.uid!) === entry) return entry.pod;
    return undefined;
  }

  park(pod: Pod, refusedBy: Plugin[]): void {
    const [entry, { nowMs }] = [this.entries.get(pod.metadata.uid!)!, this.clock];
    entry.ticket = this.tickets++;
    entry.backOffEndsMs = nowMs + Math.min(LONGEST_BACK_OFF_MS, SECOND * 2 ** entry.failures++);
    entry.parked = { sinceMs: nowMs, refusedBy };
    for (const plugin of refusedBy) cached(this.parkedBy, plugin, () => new Set<Entry>()).add(entry);
    this.sweepSoon();
  }

  /** Tries again the pods that one of these plugins refused, or those of them that an event may help. */
  retry(plugins: Plugin[], mayHelp: (pod: Pod) => boolean = () => true): void {
    for (const plugin of plugins)
      for (const entry of this.parkedBy.get(plugin) ?? []) if (mayHelp(entry.pod)) this.makeDue(entry);
  }

  private sweep(): void {
    for (const entry of this.entries.values())
      if (entry.parked && this.clock.nowMs - entry.parked.sinceMs > LONGEST_PARKED_MS) this.makeDue(entry);
    if (this.entries.size > 0) this.sweepSoon();
  }

  private makeDue(entry: Entry): void {
    this.unpark(entry);
    this.due.push(entry);
    this.sortedInSecond = undefined;
    this.onDue();
  }

  private unpark(entry: Entry): void {
    for (const plugin of entry.parked?.refusedBy ?? []) this.parkedBy.get(plugin)!.delete(entry);
    entry.parked = undefined;
  }
}
