import { isInitialized, nodeOf } from "../../model/claims.ts";
import { record, type Effect } from "../../model/effects.ts";
import { perFacts, type Facts } from "../../model/facts.ts";
import { runsWorkloads } from "../../model/nodes/new-nodes.ts";
import { uidOf } from "../../model/objects.ts";
import type { Plan } from "../../scheduling/types.ts";
import { SECOND } from "../../util/time.ts";

/** How long a node stays shielded from disruption after a pod was planned onto it. */
export const NOMINATION_MS = 20 * SECOND;

export const nominatedPods = perFacts(
  ({ ledger }) => new Set(Object.values(ledger.nominations).flatMap(({ pods }) => pods)),
);

/** Remembers which pods were planned where, so that the next plan agrees and disruption keeps away. */
export function nominate(facts: Facts, targets: Plan["placements"]): Effect[] {
  const { nominations } = facts.ledger;
  const chosen = new Set(targets.map(({ node }) => node));
  const renewed = targets.flatMap(({ node, pods }) => {
    const uids = pods.map(uidOf).sort();
    const known = nominations[node];
    const isCurrent = known && known.untilMs > facts.nowMs + NOMINATION_MS / 2 && known.pods.join() === uids.join();
    if (isCurrent) return [];
    const claim = facts.claims.get(node);
    const isIdle = claim && isInitialized(claim) && !runsWorkloads(facts, nodeOf(facts, claim));
    const sinceMs = uids.some((uid) => known?.pods.includes(uid)) ? known?.idleSinceMs : undefined;
    const idleSinceMs = isIdle ? (sinceMs ?? facts.nowMs) : undefined;
    return record("nominations", node, { pods: uids, untilMs: facts.nowMs + NOMINATION_MS, idleSinceMs });
  });
  const lapsed = Object.entries(nominations).filter(
    ([node, { untilMs }]) => !chosen.has(node) && untilMs <= facts.nowMs,
  );
  const dropped = lapsed.map(([node, { untilMs }]) => {
    const claim = facts.claims.get(node);
    // A node that is still starting goes soon after its last pod, so the time is kept.
    return record("nominations", node, claim && !isInitialized(claim) ? { pods: [], untilMs } : undefined);
  });
  return [...renewed, ...dropped];
}
