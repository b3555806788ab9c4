// How the load on each pool has changed of late, which is the only guide to how it will go on.
import type { Pod } from "../../api/core/kubernetes.ts";
import type { NodePool } from "../../api/resources/node-pool.ts";
import { claimsIn, nodeOf, ourClaims, ourPools, poolOf } from "../../model/claims.ts";
import { forgetWhere, record, type Effect } from "../../model/effects.ts";
import { perFacts, podsOn, type Facts } from "../../model/facts.ts";
import { deletedAtMs } from "../../model/objects.ts";
import { isMovable, isWorkload, sizeInCpus } from "../../model/workloads/pods.ts";
import { sumOf } from "../../util/figures.ts";
import { perObject } from "../../util/memo.ts";
import { HOUR, MINUTE } from "../../util/time.ts";

const WINDOW_MS = 10 * MINUTE;
const REMEMBER_MS = 3 * WINDOW_MS;
const SAMPLE_EVERY_MS = 2 * MINUTE;
/** A load counts as the same until it has changed by this share. */
const SAME_LOAD = 0.005;

const loadOf = perObject((pods: Pod[]) => sumOf(pods.filter(isMovable), sizeInCpus));

const podListsByPool = perFacts((facts) => {
  const byPool = Map.groupBy(ourClaims(facts), (claim) => poolOf(facts, claim));
  return perObject((pool: NodePool) => (byPool.get(pool) ?? []).map((claim) => podsOn(facts, nodeOf(facts, claim))));
});

export const podsIn = (facts: Facts, pool: NodePool): Pod[] => podListsByPool(facts)(pool).flat().filter(isMovable);

const loadOn = (facts: Facts, pool: NodePool): number =>
  Math.round(sumOf(podListsByPool(facts)(pool), loadOf) * 100) / 100;

const samplesOf = ({ ledger: { loads } }: Facts, { metadata: { name } }: NodePool) =>
  Object.hasOwn(loads, name) ? loads[name]! : [];

/** Writes only when a load has changed. */
export function recordLoads(facts: Facts): Effect[] {
  const { nowMs, ledger } = facts;
  // A pod that has just been evicted may not have its successor yet.
  const draining = claimsIn(facts, "terminating")
    .filter(
      (claim) => nowMs < deletedAtMs(claim)! + SAMPLE_EVERY_MS && podsOn(facts, nodeOf(facts, claim)).some(isWorkload),
    )
    .map((claim) => poolOf(facts, claim));
  const samples = ourPools(facts).flatMap((pool) => {
    if (draining.includes(pool)) return [];
    const known = samplesOf(facts, pool);
    const [load, last] = [loadOn(facts, pool), known.at(-1)];
    if (load === (last?.load ?? 0) || nowMs < (last?.atMs ?? 0) + SAMPLE_EVERY_MS) return [];
    const recent = known.filter((_, index) => (known[index + 1]?.atMs ?? nowMs) > nowMs - REMEMBER_MS);
    return record("loads", pool.metadata.name, [...recent, { atMs: nowMs, load }]);
  });
  return [...samples, ...forgetWhere(ledger, "loads", (_, name) => !facts.pools.has(name))];
}

/** The record that the pools would have once their present loads had held for long. */
export const steadyLoads = (facts: Facts): Facts["ledger"]["loads"] =>
  Object.fromEntries(
    ourPools(facts).map((pool) => [pool.metadata.name, [{ atMs: facts.nowMs - HOUR, load: loadOn(facts, pool) }]]),
  );

export interface Trend {
  /** The share by which the load grows in an hour. One step up is no growth, so it must have grown twice in a row. */
  growthPerHour: number;
  /** For how long the load has been what it is now, in steps of 20 minutes, up to an hour. */
  steadyForMs: number;
}

export function trendOf(facts: Facts, pool: NodePool): Trend {
  const samples = samplesOf(facts, pool);
  const now = loadOn(facts, pool);
  const ago = (ms: number) => samples.findLast(({ atMs }) => atMs <= facts.nowMs - ms)?.load ?? 0;
  const growth = Math.min(now - ago(WINDOW_MS), ago(WINDOW_MS) - ago(2 * WINDOW_MS));
  const other = samples.findLastIndex(({ load }) => Math.abs(load - now) > now * SAME_LOAD);
  const steadyForMs = Math.min(HOUR, facts.nowMs - (samples[other + 1]?.atMs ?? facts.nowMs));
  return {
    growthPerHour: growth > 0 ? (growth / now) * (HOUR / WINDOW_MS) : 0,
    steadyForMs: Math.max(0, steadyForMs - (steadyForMs % (2 * WINDOW_MS))),
  };
}
