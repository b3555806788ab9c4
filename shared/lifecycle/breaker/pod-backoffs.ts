// The pool's breaker is reset by any node that works. This bounds the machines bought for one pod all the same.
import { timestampOf } from "../../api/core/conditions.ts";
import type { Pod } from "../../api/core/kubernetes.ts";
import { forgetWhere, record, type Effect } from "../../model/effects.ts";
import type { Facts } from "../../model/facts.ts";
import type { Failure, PodBackoff } from "../../model/ledger/breaker.ts";
import { counted } from "../../util/figures.ts";
import { generationOfAll } from "./generations.ts";
import { waitAfterWasteMs } from "./waits.ts";

/** Enough for the pool's breaker to find a size, a zone or another pool that works. */
const FREE_FAILURES = { waste: 4, unscheduled: 0 };

function byPod(facts: Facts): Map<string | undefined, PodBackoff> {
  const all = Object.values(facts.ledger.podBackoffs).sort((a, b) => a.failures - b.failures);
  const generation = all.length > 0 && generationOfAll(facts);
  const current = all.filter((backoff) => backoff.generation === generation);
  return new Map(current.flatMap((backoff) => backoff.pods.map((uid) => [uid, backoff])));
}

export function backOffPods(facts: Facts, failures: Failure[]): Effect[] {
  const earlier = byPod(facts);
  return failures.flatMap(({ kind, claim, message, pods = [] }) => {
    if ((kind !== "waste" && kind !== "unscheduled") || pods.length === 0) return [];
    // Pods that have been failed equally often are kept together, so that a newcomer does not inherit another's wait.
    return [...Map.groupBy(pods, (uid) => (earlier.get(uid)?.failures ?? 0) + 1)].map(([count, uids]) => {
      const untilMs = facts.nowMs + (count > FREE_FAILURES[kind] ? waitAfterWasteMs(count - FREE_FAILURES[kind]) : 0);
      const generation = generationOfAll(facts);
      return record("podBackoffs", `${claim}/${count}`, { pods: uids, failures: count, untilMs, message, generation });
    });
  });
}

/** The pods among these that get no node for now, why, and until when. */
export function backedOffPods(facts: Facts, pods: Pod[]): { pod: Pod; reason: string; untilMs: number }[] {
  const backoffs = byPod(facts);
  return (backoffs.size > 0 ? pods : []).flatMap((pod) => {
    const { failures = 0, untilMs = 0, message } = backoffs.get(pod.metadata.uid) ?? {};
    if (facts.nowMs >= untilMs) return [];
    const reason = `it is backing off until ${timestampOf(untilMs)}, as ${counted(failures, "node")} did not take it (${message})`;
    return { pod, reason, untilMs };
  });
}

/** Drops the entries that no pending pod goes by. */
export function tidyPodBackoffs(facts: Facts): Effect[] {
  const backoffs = byPod(facts);
  const inUse = new Set(backoffs.size > 0 ? facts.pendingPods.map(({ metadata }) => backoffs.get(metadata.uid)) : []);
  return forgetWhere(facts.ledger, "podBackoffs", (backoff) => !inUse.has(backoff));
}
