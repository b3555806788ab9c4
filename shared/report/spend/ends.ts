// When a machine stopped billing. Azure keeps no record of one that is deleted.
import type { Node } from "../../api/core/kubernetes.ts";
import type { Facts } from "../../model/facts.ts";
import { mayReach } from "../../model/kinds/kinds.ts";
import { nodeCondition } from "../../model/nodes/nodes.ts";
import { uidOf } from "../../model/objects.ts";
import { ownedBy } from "../../model/machines/ownership.ts";
import { MINUTE, parseTime, SECOND } from "../../util/time.ts";
import { claimed, type Evidence } from "./evidence.ts";
import type { Life, Meter } from "./stored.ts";

/** Of when it was last seen, however late a pass finds it gone. */
const DELETED_WITHIN_MS = MINUTE;
/** Kubernetes marks a Node's state as unknown about this long after its kubelet has stopped. */
const SILENCE_NOTICED_MS = 47 * SECOND;
const LATEST_WEIGHT = 0.25;

/** Only Azure's events say when it happened. Of a preemption and the deletion that follows, the first counts. */
export function withEnd(meter: Meter, evidence: Evidence, key: string, life: Life, node: Node | undefined): Life {
  const { facts, sightings } = evidence;
  if (life.toMs === undefined && sightings.get(key)?.found?.hasLostVm) {
    const silentAtMs = silentSinceMs(evidence.opened.nodesByMachine.get(key)?.[0]) ?? facts.nowMs;
    return withEnd(meter, evidence, key, { ...life, toMs: silentAtMs, lostVmByMs: facts.nowMs }, node);
  }
  const foundMs =
    life.toMs ?? (life.isOthers ? (node ? undefined : facts.nowMs) : estimatedEndMs(meter, evidence, key, life));
  if (foundMs === undefined)
    return sightings.get(key)?.found?.state === "deleting" ? { ...life, seenDeletingAtMs: facts.nowMs } : life;
  const told =
    evidence.ends.get(key)?.filter((atMs) => atMs >= life.fromMs && atMs <= (life.lostVmByMs ?? Infinity)) ?? [];
  if (told.length === 0) return { ...life, toMs: Math.max(foundMs, life.fromMs) };
  return { ...life, toMs: Math.min(...told, life.isEndTold ? foundMs : Infinity), isEndTold: true };
}

function estimatedEndMs({ deleteTakesMs }: Meter, { facts, opened, sightings }: Evidence, key: string, life: Life) {
  const { claim } = claimed(facts).get(key) ?? {};
  const { found, absentAtMs } = sightings.get(key) ?? {};
  const ordered = facts.ledger.removals[key];
  const removal = !claim || ordered?.claimUid === uidOf(claim) ? ordered : undefined;
  // A pass that records nothing may have found it gone first. A name can be found free just before a machine takes it.
  const goneAtMs = [found ? undefined : removal?.goneAtMs, absentAtMs].find((atMs) => atMs && atMs > life.fromMs);
  if (goneAtMs === undefined) {
    const isGivenAway = !claim && (found ? !ownedBy(facts, found.tags) : !mayReach(facts.cluster, key));
    return isGivenAway ? facts.nowMs : undefined;
  }
  const sentAtMs = removal?.deleteSentAtMs;
  if (sentAtMs === undefined) return Math.min(goneAtMs, silentSinceMs(opened.nodesByMachine.get(key)?.[0]) ?? Infinity);
  const seenAtMs = Math.max(sentAtMs, life.seenDeletingAtMs ?? 0);
  const usualMs = sentAtMs + (deleteTakesMs ?? Infinity);
  if (usualMs > seenAtMs && usualMs < goneAtMs) return usualMs;
  return seenAtMs + Math.min(goneAtMs - seenAtMs, DELETED_WITHIN_MS) / 2;
}

/** How long a delete usually takes, now that events have told of these ends. */
export function deleteTimeAfter(meter: Meter, { ledger }: Facts, changed: [string, Life][]): number | undefined {
  let usualMs = meter.deleteTakesMs;
  for (const [key, { toMs = 0, isEndTold }] of changed) {
    const tookMs = toMs - (ledger.removals[key]?.deleteSentAtMs ?? Infinity);
    if (isEndTold && tookMs > 0)
      usualMs = Math.round(usualMs === undefined ? tookMs : usualMs + (tookMs - usualMs) * LATEST_WEIGHT);
  }
  return usualMs;
}

function silentSinceMs(node: Node | undefined): number | undefined {
  const ready = node && nodeCondition(node, "Ready");
  const noticedAtMs = ready?.status === "Unknown" ? parseTime(ready.lastTransitionTime) : undefined;
  return noticedAtMs && noticedAtMs - SILENCE_NOTICED_MS;
}
