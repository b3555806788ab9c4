// Nothing is kept for longer than docs/limits.md says, and nothing grows once that time has passed.
import { HOUR } from "../../../sandbox/simulate/clock.ts";
import type { SimulatedCluster } from "../../../sandbox/simulate/cluster.ts";
import { sumOf } from "../../../shared/util/figures.ts";
import { cached } from "../../../shared/util/memo.ts";
import type { Stage } from "../stage.ts";
import type { Item } from "./census.ts";
import { DAY } from "./churn.ts";
import type { Fleet } from "./fleet.ts";

/** For how long a kind may name what has gone. One that is not listed, such as a new one, gets `USUAL_MS`. */
const KEPT_MS: [kind: RegExp, ms: number][] = [
  [/^(spend\/days|removed)$/, 403 * DAY],
  // Azure's lifecycle policy, which is not simulated, deletes these.
  [/^(journal|corrupt)$/, Infinity],
  [/^(history|ledger\/(learnt|devices|times))$/, 31 * DAY],
  [/^(commitments|spend\/(hours|ends))$/, 9 * DAY],
  [
    /^(demand|arrivals|spend\/meter|report\/warnings|cache\/.*|ledger\/(images|subnets|reservationGroups|failures|backoffs|machineDrift))$/,
    2 * DAY,
  ],
];
const USUAL_MS = 3 * HOUR;
/** These keep old names until newer ones need the place, so their number is what is bounded. */
const MOST: Record<string, [most: number, count: (items: Item[]) => number]> = {
  heartbeat: [1000, ([{ text }]) => JSON.parse(text).value.counters?.length ?? 0],
  demand: [26, ({ length }) => length],
  "spend/hours": [192, ({ length }) => length],
};
/** A week, and a day until the next sweep. */
export const STATE_OF_REMOVED_MS = 8 * DAY + HOUR;
const GROWTH = { factor: 1.5, bytes: 4096 };

const keptMs = (kind: string) => KEPT_MS.find(([pattern]) => pattern.test(kind))?.[1] ?? USUAL_MS;
const isSpend = (kind: string) => /^spend\/(days|hours|meter)/.test(kind);
export const bytesOf = (items: Item[]) => sumOf(items, ({ where, text }) => where.length + text.length);

export class Retention {
  /** By name or UID. */
  private readonly goneAtMs = new Map<string, number>();
  private readonly watched = new Set<SimulatedCluster>();
  /** By kind, then by the time of the census: its bytes. */
  private readonly sizes = new Map<string, Map<number, number>>();
  private readonly censusesAtMs: number[] = [];
  private readonly stage: Stage;
  private readonly fleet: Fleet;
  private readonly complain: (kind: string, message: string) => void;

  constructor(stage: Stage, fleet: Fleet, complain: Retention["complain"]) {
    this.complain = complain;
    this.stage = stage;
    this.fleet = fleet;
  }

  watchNewClusters(): void {
    const { world } = this.stage;
    for (const cluster of world.clusters.filter((each) => !this.watched.has(each))) {
      this.watched.add(cluster);
      cluster.api.watch("*", (after, before) => {
        const { kind, metadata } = (after ?? before)!;
        // Every cluster has a pool and a class of that name.
        if (kind === "Event" || metadata.name === "general") return;
        if (after) this.goneAtMs.delete(metadata.name);
        else this.goneAtMs.set(metadata.name, world.nowMs).set(metadata.uid!, world.nowMs);
      });
    }
  }

  check(items: Item[]): void {
    const { nowMs, azure } = this.stage.world;
    const { removedAtMs } = this.fleet;
    this.censusesAtMs.push(nowMs);
    for (const { name, deletedAtMs } of azure.machinesEverMade())
      if (deletedAtMs && !this.goneAtMs.has(name)) this.goneAtMs.set(name, deletedAtMs);

    const { left = [], live = [] } = Object.groupBy(items, ({ cluster }) =>
      removedAtMs.has(cluster) ? "left" : "live",
    );
    for (const { kind, where, cluster } of left) {
      if (!isSpend(kind) && nowMs > removedAtMs.get(cluster)! + STATE_OF_REMOVED_MS)
        this.complain(kind, `${where} has outlived its cluster`);
    }
    for (const [kind, ofKind] of Map.groupBy(live, ({ kind }) => kind)) {
      if (kind in MOST) this.checkCount(kind, ofKind);
      else for (const item of ofKind) this.checkNames(item);
      cached(this.sizes, kind, () => new Map()).set(nowMs, bytesOf(ofKind));
    }
  }

  /**
   * For what names nothing: its median in the last week, against its peak until a week after it was full.
   * A late peak proves nothing, since an outage makes one that passes.
   */
  checkGrowth(): void {
    const { startMs, nowMs } = this.stage.world;
    for (const [kind, sizes] of this.sizes) {
      const settledMs = startMs + keptMs(kind) + 7 * DAY;
      if (kind === "heartbeat" || nowMs < settledMs + 7 * DAY) continue;
      const bytesAt = (isIn) => this.censusesAtMs.filter(isIn).map((ms) => sizes.get(ms) ?? 0);
      const early = Math.max(0, ...bytesAt((ms) => ms <= settledMs));
      const lastWeek = bytesAt((ms) => ms > nowMs - 7 * DAY).sort((a, b) => a - b);
      const late = lastWeek[Math.floor(lastWeek.length / 2)];
      if (late > early * GROWTH.factor + GROWTH.bytes)
        this.complain(kind, `${kind} has grown from ${early} to ${late} bytes`);
    }
  }

  private checkCount(kind: string, items: Item[]): void {
    const [most, count] = MOST[kind];
    for (const [cluster, own] of Map.groupBy(items, (item) => item.cluster))
      if (count(own) > most) this.complain(kind, `${kind} of ${cluster} has ${count(own)}, which is over ${most}`);
  }

  private checkNames({ kind, where, text }: Item): void {
    const { nowMs, startMs } = this.stage.world;
    const beforeMs = nowMs - keptMs(kind);
    if (beforeMs < startMs) return;
    const words = `${where} ${text}`.match(/[a-z0-9-]+/g)!;
    for (const word of new Set(words)) {
      const goneAtMs = this.goneAtMs.get(word) ?? this.fleet.removedAtMs.get(word) ?? Infinity;
      if (goneAtMs >= beforeMs) continue;
      const hours = Math.round((nowMs - goneAtMs) / HOUR);
      this.complain(kind, `${kind} in ${where} still names ${word}, which went ${hours} hours ago`);
    }
  }
}
