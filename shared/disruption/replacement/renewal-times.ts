// When to start replacing a node, so that its pool's budget lets every node go before it expires.
import type { NodePool } from "../../api/resources/node-pool.ts";
import { timeToReadyMs } from "../../lifecycle/remove/rolling-drain.ts";
import { requeueAt, type Effect } from "../../model/effects.ts";
import { perFacts, type Facts } from "../../model/facts.ts";
import { cached, perParts } from "../../util/memo.ts";
import { createdAtMs, MINUTE } from "../../util/time.ts";
import { allowedDisruptions, type BudgetRule } from "../candidates/budgets.ts";
import { disruptableNodes, isStatic, nodesByClaim, type DisruptableNode } from "../candidates/disruptable-nodes.ts";
import { expiresAtMs, startUpMs } from "./expiry.ts";

export const RENEWAL_BUDGET: BudgetRule = { reason: "Drifted", name: "Expired" };

/** Allowed for each drain when the turns are laid out, on top of two start-ups and the time that its pods take. */
const DRAIN_MS = 5 * MINUTE;
const LAST_DRAIN_MS = 2 * MINUTE;

const lifeOf = (facts: Facts, { claim }: DisruptableNode): number => expiresAtMs(facts, claim) - createdAtMs(claim, 0);

/** Replicas go a quarter at a time, so the last wait for three others to become Ready. The rest is to spare. */
const turnsMs = ({ pods }: DisruptableNode): number => 4 * timeToReadyMs(pods);

/** The last time at which a replacement can be ordered and be of use. From then on its launch waits for no budget. */
export function latestRenewalMs(facts: Facts, candidate: DisruptableNode): number {
  const lifeMs = lifeOf(facts, candidate);
  const leadMs = Math.min(startUpMs(candidate.claim) + Math.min(LAST_DRAIN_MS, lifeMs / 4), lifeMs / 2);
  // A drain that has a deadline cannot finish the turns afterwards.
  const forTurnsMs = candidate.claim.spec.terminationGracePeriod ? startUpMs(candidate.claim) + turnsMs(candidate) : 0;
  return expiresAtMs(facts, candidate.claim) - Math.max(leadMs, Math.min(forTurnsMs, (lifeMs * 2) / 3));
}

/** Of the facts, these depend on the cluster's pause alone. */
const timingsIn = perParts(
  ({ cluster }: Facts) => [cluster],
  () => new WeakMap<DisruptableNode, ReturnType<typeof timingOf>>(),
);

function timingOf(facts: Facts, candidate: DisruptableNode) {
  const { name, pool, claim, pods } = candidate;
  const endMs = expiresAtMs(facts, claim);
  return {
    name,
    pool,
    endMs,
    earliestMs: endMs - lifeOf(facts, candidate) / 3,
    latestMs: latestRenewalMs(facts, candidate),
    drainByMs: endMs - turnsMs(candidate),
    readyMs: timeToReadyMs(pods),
    leadMs: DRAIN_MS + 2 * startUpMs(claim),
  };
}

const atOnceIn = (facts: Facts, pool: NodePool) => allowedDisruptions(facts, pool, RENEWAL_BUDGET).most;

function layOutRenewals(facts: Facts): Map<string, number> {
  const [times, timings] = [new Map<string, number>(), timingsIn(facts)];
  // An empty node needs no replacement, unless its pool is static.
  const expiring = disruptableNodes(facts)
    .filter(({ pool, isEmpty }) => !isEmpty || isStatic(pool))
    .map((candidate) => cached(timings, candidate, () => timingOf(facts, candidate)))
    .filter(({ endMs }) => endMs < Infinity)
    .sort((a, b) => a.endMs - b.endMs);
  for (const [pool, queue] of Map.groupBy(expiring, (timing) => timing.pool)) {
    const atOnce = Math.max(1, Math.min(queue.length, atOnceIn(facts, pool)));
    // From the last to expire back to the first: each must be done before the one that takes over its turn starts.
    const starts = queue.map(() => 0);
    for (let index = queue.length - 1; index >= 0; index--) {
      const { name, earliestMs, latestMs, drainByMs, readyMs, leadMs } = queue[index]!;
      const startMs = Math.min(drainByMs, (starts[index + atOnce] ?? Infinity) - readyMs) - leadMs;
      starts[index] = startMs;
      times.set(name, Math.min(latestMs, Math.max(earliestMs, startMs)));
    }
  }
  return times;
}

const renewalTimes = perFacts(
  perParts(
    (facts: Facts) => [
      nodesByClaim(facts),
      facts.cluster,
      ...[...facts.pools.values()].map((pool) => atOnceIn(facts, pool)),
    ],
    layOutRenewals,
  ),
);

/** Infinity for a node that needs no renewal. */
export const renewalAtMs = (facts: Facts, name: string): number => renewalTimes(facts).get(name) ?? Infinity;

export const wakeForRenewals = (facts: Facts): Effect[] =>
  disruptableNodes(facts)
    .flatMap((candidate) => {
      const atMs = renewalAtMs(facts, candidate.name);
      return atMs < facts.nowMs + MINUTE ? [atMs, latestRenewalMs(facts, candidate)] : [];
    })
    .filter((atMs) => atMs > facts.nowMs && atMs < facts.nowMs + MINUTE)
    .map(requeueAt);
