// The evidence: each machine that failed, and what of it is still under suspicion.
import { LABEL } from "../../api/names.ts";
import type { NodeClaim } from "../../api/resources/node-claim.ts";
import { poolOf } from "../../model/claims.ts";
import { record, type Effect } from "../../model/effects.ts";
import type { Facts } from "../../model/facts.ts";
import type { Failure, Launched, Traits } from "../../model/ledger/breaker.ts";
import { isNodeReady } from "../../model/nodes/nodes.ts";
import { uidOf } from "../../model/objects.ts";
import { DAY, HOUR, MINUTE } from "../../util/time.ts";
import { generationOf, isCurrent } from "./generations.ts";
import { covers, traitsOfLabels, traitsWhere, type Trait } from "./traits.ts";

const KEPT_MS = {
  shortage: 2 * HOUR,
  refusal: 2 * HOUR,
  waste: DAY,
  unscheduled: DAY,
  abandoned: 6 * HOUR,
};
export const MOST_FAILURES_KEPT = 32;
/** Machines that were launched this close together met the same conditions. */
const TOGETHER_MS = MINUTE;

/** Undefined for a claim in no pool. */
export function launchedAs(facts: Facts, claim: NodeClaim): Launched | undefined {
  const pool = poolOf(facts, claim);
  const launch = facts.ledger.launches[uidOf(claim)];
  return (
    pool && {
      claim: claim.metadata.name,
      pool: pool.metadata.name,
      generation: launch?.generation ?? generationOf(facts, pool),
      traits: traitsOfLabels({ ...claim.metadata.labels, ...launch?.current?.shape.labels }),
      launchedAtMs: launch?.current?.attempt.recordedAtMs ?? facts.nowMs,
    }
  );
}

export interface Cause extends Pick<Failure, "kind" | "reason" | "message"> {
  /** The traits that could be to blame, where the error itself narrows that down. */
  suspects?: Trait[];
}

/** Records a failure, which `countFailures` then turns into a back-off. */
export function reportFailure(facts: Facts, launched: Launched | undefined, cause: Cause): Effect[] {
  if (!launched || !isCurrent(facts, launched)) return [];
  const { claim, pool, generation, traits, launchedAtMs } = launched;
  const failure = {
    ...{ claim, pool, generation, traits, launchedAtMs },
    ...cause,
    message: cause.message.slice(0, 500),
    atMs: facts.nowMs,
    suspects: traitsWhere(traits, (trait) => cause.suspects?.includes(trait) ?? true),
    pods: facts.ledger.nominations[claim]?.pods ?? [],
  };
  const earlier = Object.keys(facts.ledger.failures).filter((key) => key.startsWith(`${claim}/`));
  return [record("failures", `${claim}/${facts.nowMs}-${earlier.length}`, failure)];
}

export const isRelevant = (facts: Facts, failure: Failure): boolean =>
  isCurrent(facts, failure) && facts.nowMs < failure.atMs + KEPT_MS[failure.kind];

export const failuresOf = (facts: Facts, pool: string): Failure[] =>
  Object.values(facts.ledger.failures).filter((failure) => failure.pool === pool && isRelevant(facts, failure));

export interface Success {
  pool: string;
  traits: Traits;
  launchedAtMs: number;
  /** The reason for which it would have failed other pods than its own. */
  flaw?: string;
}

/** What is left of a failure once working nodes have cleared their traits. Undefined if its very like has worked. */
export function afterSuccesses(failure: Failure, successes: Success[]): Failure | undefined {
  // Capacity can run out between one launch and the next, so only a later one says that it is back.
  const sinceMs = failure.kind === "waste" ? failure.launchedAtMs - TOGETHER_MS : failure.atMs;
  const working = successes.filter(
    ({ pool, launchedAtMs, flaw }) => pool === failure.pool && launchedAtMs >= sinceMs && flaw !== failure.reason,
  );
  if (working.length === 0) return failure;
  if (working.some(({ traits }) => covers(failure.traits, traits))) return undefined;
  const { suspects } = failure;
  const isStillSuspect = (trait: Trait) => working.every(({ traits }) => traits[trait] !== suspects[trait]);
  return { ...failure, suspects: traitsWhere(suspects, isStillSuspect), poolWorks: true };
}

/** A zone whose older nodes have all gone silent explains a failure there better than a size that works elsewhere. */
export function besideOlderNodes(facts: Facts, failure: Failure, working: Success[]): Failure {
  const { size, zone } = failure.suspects;
  const inZone = [...facts.nodes.values()].filter(
    ({ metadata: { labels = {} } }) => labels[LABEL.zone] === zone && labels[LABEL.initialized],
  );
  const isDown = failure.kind === "waste" && inZone.length > 0 && !inZone.some(isNodeReady);
  if (!isDown || !working.some(({ pool, traits }) => pool === failure.pool && traits.size === size)) return failure;
  return { ...failure, suspects: { zone } };
}

/** How many of these followed one another, counting those that were launched together as one. */
export function wavesOf(failures: Failure[]): number {
  let [waves, lastMs] = [0, 0];
  for (const { launchedAtMs, atMs } of failures) if (launchedAtMs >= lastMs) [waves, lastMs] = [waves + 1, atMs];
  return waves;
}

/** A taint can come after a node's trial. In a pool where one has, the trial lasts this long. */
export const YOUNG_FOR_MS = 30 * MINUTE;
