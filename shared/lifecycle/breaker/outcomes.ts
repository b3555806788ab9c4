// How each pool's last few launches ended, for its NodeRegistrationHealthy condition.
import type { NodePool } from "../../api/resources/node-pool.ts";
import { record, type Effect } from "../../model/effects.ts";
import type { Facts } from "../../model/facts.ts";
import { generationOf } from "./generations.ts";

const OUTCOMES_KEPT = 4;

export interface Outcome {
  pool: string;
  failure?: string;
}

export function recentOutcomes(facts: Facts, pool: NodePool): { failure?: string }[] {
  const outcomes = facts.ledger.outcomes[pool.metadata.name];
  return outcomes?.generation === generationOf(facts, pool) ? outcomes.recent : [];
}

export function recordOutcomes(facts: Facts, outcomes: Outcome[]): Effect[] {
  return [...Map.groupBy(outcomes, ({ pool }) => facts.pools.get(pool))].flatMap(([pool, ofPool]) => {
    if (!pool) return [];
    const recent = [...recentOutcomes(facts, pool), ...ofPool.map(({ failure }) => ({ failure }))];
    const generation = generationOf(facts, pool);
    return [record("outcomes", pool.metadata.name, { generation, recent: recent.slice(-OUTCOMES_KEPT) })];
  });
}
