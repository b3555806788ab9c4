// Moves the meter on. The old rates run until now, and what began or ended meanwhile is then put right by its own times.
import type { Pod } from "../../api/core/kubernetes.ts";
import type { Facts } from "../../model/facts.ts";
import { uidOf } from "../../model/objects.ts";
import type { EndedPod } from "../../model/workloads/pods.ts";
import { perObject } from "../../util/memo.ts";
import { HOUR, MINUTE, SECOND } from "../../util/time.ts";
import { deleteTimeAfter } from "./ends.ts";
import type { Evidence } from "./evidence.ts";
import { bounded, Sum, withinMachines, type Line } from "./lines.ts";
import { livesAfter, withoutOldLives } from "./lives.ts";
import { compacted, floorTo, HOURS, overlapMs, periodAt, type Period, type Span } from "./periods.ts";
import { lastStartMs, machineShare, poolShare, sharesOf, startedAtMs, type Rates, type Share } from "./shares.ts";
import type { Life, Lives, Meter } from "./stored.ts";

/** A pod's start time is cut to the second, and reaches a pass a little later. */
const RECENT_MS = 10 * SECOND;
/** Time since the last write is cut at some of its changes, if it is long or the cluster is small. */
const CUTS = { most: 8, afterMs: 10 * MINUTE };
const NO_PODS: Pod[] = [];

/** The pods as the pass began. */
export interface PodNews {
  atMs: number;
  resourceVersion: string;
  byNode: Facts["podsByNode"];
  ended: EndedPod[];
}

/** With a `sign` of -1, it takes back what has been counted. */
interface Charge extends Span {
  share: Share;
  sign: number;
}

/** It starts on the hour, so that the machines of a first pass that crashed still count. */
export function newMeter(nowMs: number): Meter {
  const atMs = floorTo(nowMs, HOUR);
  return {
    sinceMs: atMs,
    atMs,
    lives: {},
    pods: { atMs: 0, resourceVersion: "0", recent: [] },
    rates: [],
    periods: [],
  };
}

/** Periods of hours that are over. They never change, so any pass may file them. */
export const closedPeriods = ({ periods, atMs }: Meter): Period[] =>
  periods.filter(({ toMs }) => toMs <= floorTo(atMs, HOUR));

/** Gives the very same meter while its rates still hold, until the hour turns. */
export function advanced(meter: Meter, evidence: Evidence, news: PodNews, rates: Rates): Meter {
  const { facts } = evidence;
  // Instances' clocks differ, and the meter never goes back.
  const nowMs = Math.max(facts.nowMs, meter.atMs + 1);
  const { lives, replaced } = livesAfter(meter, evidence);
  const changed = Object.entries(lives).filter(([key, life]) => life !== meter.lives[key]);
  const podsOf = (life: Life) => news.byNode.get(life.node?.name ?? "") ?? NO_PODS;
  const running = Object.entries(lives).filter(([, { toMs }]) => toMs === undefined);
  const next = rates.of(new Map(running.map(([key, life]) => [key, { life, pods: podsOf(life) }])));

  const charges = [
    ...changed.flatMap(([key, life]) => lifeCharges(replaced.has(key) ? undefined : meter.lives[key], life, nowMs)),
    ...[...replaced].flatMap(([key, life]) => lifeCharges(meter.lives[key], life, nowMs)),
    ...podCharges(meter, lives, news, nowMs),
  ].filter(({ fromMs, toMs, share }) => toMs > fromMs && (share.list > 0 || share.net > 0));
  const isSameHour = floorTo(nowMs, HOUR) === floorTo(meter.atMs, HOUR);
  const isSame = changed.length === 0 && charges.length === 0 && sameLines(next)(meter.rates);
  if (isSame && (isSameHour || meter.rates.length === 0)) return meter;

  const recent = running.flatMap(([, life]) => startedAfter(podsOf(life), news.atMs - RECENT_MS)).map(uidOf);
  return {
    sinceMs: meter.sinceMs,
    atMs: nowMs,
    lives: withoutOldLives(lives, meter, facts),
    pods: { atMs: news.atMs, resourceVersion: news.resourceVersion, recent },
    deleteTakesMs: deleteTimeAfter(meter, facts, changed),
    rates: next,
    periods: periodsUntil(meter, nowMs, charges),
  };
}

/** For a cluster that leaves the registry. */
export function stopped(meter: Meter, atMs: number): Meter {
  const nowMs = Math.max(atMs, meter.atMs + 1);
  return { ...newMeter(nowMs), sinceMs: nowMs, atMs: nowMs, periods: periodsUntil(meter, nowMs, []) };
}

const sameLines = perObject((a: Line[]) =>
  perObject((b: Line[]) => a.length === b.length && new Sum().addAll(a).addAll(b, -1).lines().length === 0),
);

const startedAfter = (pods: Pod[], ms: number): Pod[] =>
  lastStartMs(pods) > ms ? pods.filter((pod) => (startedAtMs(pod) ?? 0) > ms) : [];

/** The difference between what has been counted of a life, and what is now known of it. */
function lifeCharges(known: Life | undefined, life: Life, nowMs: number): Charge[] {
  // Nothing has been counted of one whose price was unknown.
  const old = known?.list === 0 && known.net === 0 ? undefined : known;
  const until = ({ toMs = nowMs }: Life) => toMs;
  const share = machineShare(old ?? life);
  const between = (fromMs: number, toMs: number): Charge =>
    fromMs <= toMs ? { fromMs, toMs, share, sign: 1 } : { fromMs: toMs, toMs: fromMs, share, sign: -1 };
  if (!old) return [between(life.fromMs, until(life))];
  return [between(life.fromMs, old.fromMs), between(until(old), until(life))];
}

function podCharges(meter: Meter, lives: Lives, news: PodNews, nowMs: number): Charge[] {
  const [recent, recentMs] = [new Set(meter.pods.recent), meter.pods.atMs - RECENT_MS];
  const unseen = news.ended.filter(({ version }) => version > BigInt(meter.pods.resourceVersion));
  const endedOn = Map.groupBy(unseen, ({ pod }) => pod.spec.nodeName);
  const charges: Charge[] = [];

  for (const [key, life] of Object.entries(lives)) {
    const old = meter.lives[key];
    if (!life.node || (life === old && life.toMs !== undefined) || (old?.toMs ?? 0) > life.fromMs) continue;
    const here = news.byNode.get(life.node.name) ?? NO_PODS;
    const living = life.toMs === undefined ? startedAfter(here, recentMs) : here;
    for (const { pod, endedAtMs } of [
      ...living.map((pod) => ({ pod, endedAtMs: nowMs })),
      ...(endedOn.get(life.node.name) ?? []),
    ]) {
      const startMs = startedAtMs(pod);
      if (startMs === undefined) continue;
      const isCounted = startMs <= recentMs || recent.has(uidOf(pod));
      if (isCounted && !old?.node) continue;
      const stopMs = Math.min(endedAtMs, life.toMs ?? nowMs, nowMs);
      const span = isCounted
        ? { fromMs: Math.max(stopMs, meter.pods.atMs), toMs: nowMs, sign: -1 }
        : { fromMs: Math.max(startMs, life.fromMs), toMs: stopMs, sign: 1 };
      const shares = sharesOf(isCounted ? old! : life, [pod]);
      for (const share of [...shares, poolShare(life, shares)]) charges.push({ ...span, share });
    }
  }
  return charges;
}

function cutsBetween({ atMs, rates }: Meter, nowMs: number, charges: Charge[]): number[] {
  const inside = (times: number[]) => [...new Set(times)].filter((ms) => ms > atMs && ms < nowMs).sort((a, b) => a - b);
  const isWorthIt = nowMs - atMs > CUTS.afterMs || rates.length < HOURS.mostLines / 2;
  const changes = isWorthIt ? inside(charges.flatMap(({ fromMs, toMs }) => [fromMs, toMs])) : [];
  const some = changes.filter((_, at) => at % Math.ceil(changes.length / CUTS.most) === 0);
  return [atMs, ...inside([...some, floorTo(nowMs, HOUR)]), nowMs];
}

function periodsUntil(meter: Meter, nowMs: number, charges: Charge[]): Period[] {
  const closed = closedPeriods(meter);
  const cuts = cutsBetween(meter, nowMs, charges);
  const fresh = cuts.slice(1).map((toMs, at) => periodAt(meter.rates, { fromMs: cuts[at]!, toMs }));
  const open = [...meter.periods.slice(closed.length), ...fresh].map((period, at, all) => {
    // What falls outside the open periods, such as the past of a leak, goes to the nearest.
    const reach = {
      fromMs: at === 0 ? -Infinity : period.fromMs,
      toMs: at === all.length - 1 ? Infinity : period.toMs,
    };
    const due = charges.filter((charge) => overlapMs(charge, reach) > 0);
    if (due.length === 0) return period;
    const sum = new Sum().addAll(period.lines);
    for (const { share, sign, ...span } of due) {
      const hours = (sign * overlapMs(span, reach)) / HOUR;
      for (const name of share.names) sum.add(name, share.list * hours, share.net * hours);
    }
    const lines = bounded(sum.lines());
    return { ...period, lines: period.toMs - period.fromMs > MINUTE ? withinMachines(lines) : lines };
  });
  const hourMs = floorTo(nowMs, HOUR);
  const [before, within] = [open.filter(({ toMs }) => toMs <= hourMs), open.filter(({ toMs }) => toMs > hourMs)];
  return [...closed, ...before, ...compacted(within, HOURS)];
}
