import { parseDuration } from "./duration.ts";
import { perText } from "./memo.ts";

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

const durationOf = perText((text) => parseDuration(text) ?? Infinity);
const timeOf = perText(Date.parse);

/** For durations that a schema has already checked. One that is unreadable all the same never runs out. */
export const durationMs = (text = "Never"): number => durationOf(text);

export function parseTime(text: string | undefined): number | undefined {
  const ms = timeOf(text ?? "");
  return Number.isNaN(ms) ? undefined : ms;
}

/** An object whose age cannot be read counts as new. */
export const createdAtMs = (object: { metadata: { creationTimestamp?: string } }, nowMs: number): number =>
  parseTime(object.metadata.creationTimestamp) ?? nowMs;
