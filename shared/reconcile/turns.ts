// A new pod waits for the pass in progress. So long work takes a turn, which is cut short as soon as such a pod is seen.
import { waitingPods } from "../lifecycle/provision/waiting-pods.ts";
import { nominatedPods } from "../lifecycle/provision/nominations.ts";
import { perFacts } from "../model/facts.ts";
import { uidOf } from "../model/objects.ts";
import { isMarkedUnschedulable } from "../model/pods.ts";
import { SECOND } from "../util/time.ts";
import { wakeBy, type Pass } from "./pass-state.ts";

/** All work gets this long in each pass, so that a stream of new pods stops none of it. */
const SHORTEST_MS = 300;
const LONGEST_MS = 15 * SECOND;
const LOOK_EVERY_MS = 300;

/** Says whether the turn is over. If it is, the next pass is asked for at once. */
export type Turn = () => boolean;

export function startTurn(pass: Pass, longestMs = LONGEST_MS): Turn {
  const startedAtMs = pass.ports.nowMs();
  return () => {
    const nowMs = pass.ports.nowMs();
    if (nowMs < pass.startedAtMs + SHORTEST_MS) return false;
    const isOver = nowMs >= startedAtMs + (isPodWaiting(pass, nowMs) ? SHORTEST_MS : longestMs);
    if (isOver) wakeBy(pass, nowMs);
    return isOver;
  };
}

function isPodWaiting(pass: Pass, nowMs: number): boolean {
  const { newPods, facts } = pass;
  if (newPods.isAnySeen) return true;
  if (!newPods.looking && nowMs >= newPods.lookedAtMs + LOOK_EVERY_MS) newPods.looking = look(pass);
  return !pass.plan && hasUnplannedPods(facts);
}

export const hasUnplannedPods = perFacts((facts) =>
  waitingPods(facts).some((pod) => !nominatedPods(facts).has(uidOf(pod))),
);

/** It runs beside the work. If it fails, the turn only lasts longer. */
async function look({ newPods, kube, ports, facts }: Pass): Promise<void> {
  const news = await kube.podChanges(newPods.since).catch(() => undefined);
  if (news && news.state !== "expired") {
    const known = new Set(facts.pendingPods.filter(isMarkedUnschedulable).map(uidOf));
    const latest = new Map(news.changes.map((change) => [uidOf(change.object), change]));
    newPods.since = news.resourceVersion;
    newPods.isAnySeen = [...latest].some(
      ([uid, { type, object }]) => type === "changed" && isMarkedUnschedulable(object) && !known.has(uid),
    );
  }
  newPods.lookedAtMs = ports.nowMs();
  newPods.looking = undefined;
}
