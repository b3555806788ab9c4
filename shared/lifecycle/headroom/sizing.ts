// The least room that would have let few enough of a pool's recent pods wait.
import { sumOf } from "../../util/figures.ts";
import { HOUR } from "../../util/time.ts";
import type { Arrivals } from "./arrivals.ts";
import { largestFirst, leftOver, sizeOf, sizeOfAll, type Counts, type Shape } from "./shapes.ts";

/** A burst counts half as much after this long. */
const HALF_LIFE_MS = 6 * HOUR;
/** The largest burst counts as at most this many times the next, since one event is no pattern. */
const LONE_BURST = 2;
/** Sizes are tried in steps, in CPUs, so that the room does not change with every burst. */
const SIZES = { least: 0.05, step: 1.1 };

export interface Sizing {
  room: Counts;
  /** The share of recent pods that would have waited with that room and no other. */
  waits: number;
  /** Whether `most` kept it from the target. */
  isCapped: boolean;
}

/** `most` is in the CPUs of `sizeOf`. */
export function sizeHeadroom(
  bursts: Arrivals["bursts"],
  shapes: Record<string, Shape>,
  target: number,
  most: number,
): Sizing {
  const newestMs = bursts.at(-1)?.atMs ?? 0;
  const all = bursts
    .map(({ atMs, pods, made }) => ({
      pods: largestFirst(pods, shapes),
      made,
      count: sumOf(Object.values(pods), Number),
      size: sizeOfAll(pods, shapes),
      weight: 0.5 ** ((newestMs - atMs) / HALF_LIFE_MS),
    }))
    .sort((a, b) => b.size - a.size);
  const [first, second] = all;
  if (!first) return { room: {}, waits: 0, isCapped: false };

  // A burst that is larger than the room leaves its last pods waiting.
  const made = sumOf(all, (each) => each.weight * each.made);
  const waitsWith = (limit: number) =>
    sumOf(all, ({ weight, count, size }) => weight * Math.ceil(count * Math.max(0, 1 - limit / size))) / made;
  const useful = Math.min(first.size, LONE_BURST * (second?.size ?? Infinity));
  let limit = 0;
  while (waitsWith(limit) > target && limit < useful) limit = limit * SIZES.step || SIZES.least;

  const wanted = limit;
  const slotsFor = () =>
    covering(
      all.map(({ pods }) => within(pods, shapes, limit)),
      shapes,
    );
  let room = slotsFor();
  while (sizeOfAll(room, shapes) > most) {
    limit /= SIZES.step;
    room = slotsFor();
  }
  return { room, waits: waitsWith(limit), isCapped: limit < wanted };
}

/** As many of the pods as come to this size, the largest first. */
function within(pods: [string, number][], shapes: Record<string, Shape>, limit: number): Counts {
  const kept: Counts = {};
  for (const [id, count] of pods) {
    const fitting = Math.min(count, Math.floor(limit / sizeOf(shapes[id]!) + 1e-9));
    if (fitting > 0) kept[id] = fitting;
    limit -= fitting * sizeOf(shapes[id]!);
  }
  return kept;
}

/** Room that any one of the bursts fits into. Large pods get their slots first, so that small ones can share those. */
function covering(bursts: Counts[], shapes: Record<string, Shape>): Counts {
  const room: Counts = {};
  for (const [id] of largestFirst(Object.assign({}, ...bursts) as Counts, shapes)) {
    const missing = bursts.filter((pods) => id in pods).map((pods) => leftOver(pods, room, shapes)[id] ?? 0);
    if (missing.some(Boolean)) room[id] = Math.max(...missing);
  }
  return room;
}
