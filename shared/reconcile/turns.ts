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

/** All work gets this long in each pass, so that a stream of new pods stops none of it. */
const SHORTEST_MS = 300;
const LONGEST_MS = 15 * SECOND;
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
    const { lookOut, ports } = pass;
    if (lookOut.state === "idle") void keepLookOut(pass);
    const nowMs = ports.nowMs();
    if (nowMs < startedAtMs + SHORTEST_MS) return false;
    const isPodWaiting = lookOut.state === "seen" || (!pass.plan && hasUnplannedPods(pass.facts));
    const isOver = isPodWaiting || nowMs >= startedAtMs + longestMs;
    if (isOver) wakeBy(pass, nowMs);
    return isOver;
  };
}

export const hasUnplannedPods = perFacts((facts) =>
  waitingPods(facts).some((pod) => !nominatedPods(facts).has(uidOf(pod))),
);

/** It runs beside the work, until it sees a pod or the pass ends. If it fails, turns only last longer. */
async function keepLookOut({ lookOut, kube, ports, facts }: Pass): Promise<void> {
  const isOn = () => lookOut.state === "looking";
  const known = lazy(() => new Set(facts.pendingPods.filter(isMarkedUnschedulable).map(uidOf)));
  lookOut.state = "looking";
  for (let { since } = lookOut; ;) {
    await ports.sleep(LOOK_EVERY_MS);
    const news = isOn() && (await kube.podChanges(since).catch(() => undefined));
    if (!news || news.state === "expired") return;
    since = news.resourceVersion;
    const latest = new Map(news.changes.map((change) => [uidOf(change.object), change]));
    for (const [uid, { type, object }] of latest)
      if (type === "changed" && isMarkedUnschedulable(object) && !known().has(uid))
        return void (lookOut.state = "seen");
  }
}
