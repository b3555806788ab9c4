import type { Check, ClusterStatus, Finding } from "../answers.ts";

type State = Finding["state"] | ClusterStatus["health"] | Check["result"] | "observe" | "paused" | "unknown";
export type Tone = "good" | "busy" | "warn" | "bad" | "quiet";

export const TONES: Record<State, Tone> = {
  ok: "good",
  ready: "good",
  bound: "good",
  observe: "busy",
  launching: "busy",
  starting: "busy",
  wouldLaunch: "busy",
  waitingForNode: "busy",
  waitingForScheduler: "busy",
  paused: "warn",
  waiting: "warn",
  warning: "warn",
  cordoned: "warn",
  leaving: "warn",
  unknown: "bad",
  stale: "bad",
  failing: "bad",
  failed: "bad",
  notReady: "bad",
  unschedulable: "bad",
  ignored: "quiet",
  finished: "quiet",
  gone: "quiet",
  skipped: "quiet",
};

/** For the states whose own names are not plain words. */
export const STATE_WORDS: Partial<Record<State, string>> = {
  unknown: "no answer",
  observe: "observing",
  bound: "has a node",
  notReady: "not ready",
  unschedulable: "cannot be placed",
  wouldLaunch: "would get a node",
  waitingForNode: "waiting for a node",
  waitingForScheduler: "waiting for the scheduler",
  ignored: "needs no new node",
};

const troubleOf = ({ health, alerts, warnings }: ClusterStatus) =>
  TONES[health] === "bad" ? 3 : alerts?.length ? 2 : Number(Boolean(warnings?.length));

/** For a fleet that is too large to read through. */
export const troubledFirst = (clusters: ClusterStatus[]): ClusterStatus[] =>
  clusters.toSorted((a, b) => troubleOf(b) - troubleOf(a));
