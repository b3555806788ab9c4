// A new pod waits for the pass in progress. So long work takes a turn, which is cut short as soon as such a pod is seen.
import { waitingPods } from "../lifecycle/provision/waiting-pods.ts";
import { nominatedPods } from "../lifecycle/provision/nominations.ts";
import { perFacts } from "../model/facts.ts";
import { uidOf } from "../model/objects.ts";
import { isMarkedUnschedulable } from "../model/workloads/pods.ts";
import { digest } from "../util/digest.ts";
import { lazy } from "../util/memo.ts";
import { SECOND } from "../util/time.ts";
import { wakeBy, type Pass } from "./pass-state.ts";
import { isResting } from "./ports.ts";
import { followPods } from "./read/pod-index.ts";

/** All work gets this long in each pass, so that a stream of new pods stops none of it. */
const SHORTEST_MS = 300;
const LONGEST_MS = 15 * SECOND;
/** Each eviction makes several changes to pods, behind which a new pod is seen late. */
const MOST_EVICTIONS = 1000;
const LOOK_EVERY_MS = 250;
/** Long enough to finish the nodes that were begun. */
const SAME_START_MS = 15 * SECOND;

/** Where only `most` may be reached, different ones come first from time to time, so that none waits behind one that is stuck. */
export function rotated<T>(pass: Pass, items: T[], most: number): T[] {
  if (items.length <= most) return items;
  const start = parseInt(digest(6, Math.floor(pass.startedAtMs / SAME_START_MS)), 36) % items.length;
  return [...items.slice(start), ...items.slice(0, start)];
}

/** Says whether the turn is over. If it is, the next pass is asked for at once. */
export type Turn = () => boolean;

export function startTurn(pass: Pass, longestMs = LONGEST_MS): Turn {
  const startedAtMs = pass.ports.nowMs();
  return () => {
    if (pass.lookOut === "idle") void keepLookOut(pass);
    const nowMs = pass.ports.nowMs();
    if (nowMs < startedAtMs + SHORTEST_MS) return false;
    const isPodWaiting = pass.lookOut === "seen" || (!pass.plan && hasUnplannedPods(pass.facts));
    const isOver = isPodWaiting || pass.evictions >= MOST_EVICTIONS || nowMs >= startedAtMs + longestMs;
    if (isOver) wakeBy(pass, nowMs);
    return isOver;
  };
}

/** For a step that no new pod needs. While one waits, a later pass takes the step, unless it has long been put off. */
export const afterNewPods =
  (name: string, step: (pass: Pass) => Promise<void>) =>
  async (pass: Pass): Promise<void> => {
    const { ports, cluster } = pass;
    const key = `${name}:${cluster.name}`;
    if (pass.lookOut === "seen" && isResting(ports, key)) return wakeBy(pass, ports.nowMs());
    await step(pass);
    ports.cache.set(key, ports.nowMs() + LONGEST_MS);
  };

export const hasUnplannedPods = perFacts((facts) =>
  waitingPods(facts).some((pod) => !nominatedPods(facts).has(uidOf(pod))),
);

/** It runs beside the work until the pass ends. If it fails, turns only last longer. */
async function keepLookOut(pass: Pass): Promise<void> {
  const { ports, cluster, kube, facts } = pass;
  const isOn = () => pass.lookOut !== "ended";
  const known = lazy(() => new Set(facts.pendingPods.filter(isMarkedUnschedulable).map(uidOf)));
  pass.lookOut = "looking";
  for (;;) {
    await ports.sleep(LOOK_EVERY_MS);
    const pending = isOn() && (await followPods(ports, cluster, kube).catch(() => undefined));
    if (!pending || !isOn()) return;
    if (pending.some((pod) => isMarkedUnschedulable(pod) && !known().has(uidOf(pod)))) pass.lookOut = "seen";
  }
}
