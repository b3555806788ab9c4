// What a move's evictions are taken to cost, and for how long its saving is expected to last.
import { ANNOTATION } from "../../api/names.ts";
import type { NodePool } from "../../api/resources/node-pool.ts";
import { parseEvictionPrice } from "../../api/resources/validation.ts";
import { trendOf } from "../../lifecycle/pools/trend.ts";
import { AHEAD_MS } from "../../lifecycle/provision/room-to-grow.ts";
import { perFacts, type Facts } from "../../model/facts.ts";
import { formatDuration } from "../../util/duration.ts";
import { counted, dollars, sumOf } from "../../util/figures.ts";
import { perObject } from "../../util/memo.ts";
import { HOUR, MINUTE } from "../../util/time.ts";
import { disruptableNodes, fullnessOf, type DisruptableNode } from "../candidates/disruptable-nodes.ts";
import { isFree, priceOf } from "../candidates/prices.ts";
import { costOfAll, movablePodsOf, priceOfAll, type Refusal } from "../commands/moves.ts";

const DEFAULT_PRICE_MS = 20 * MINUTE;
/** A saving is expected to last an hour, and longer by this many times as long as the load has been steady. */
const LASTS_MS = HOUR;
const STEADY_FACTOR = 3;
/** Spare room or a saving below these shares of a pool's price is soon undone by the ordinary swings of its load. */
const AMPLE = { spare: 0.05, saving: 0.004 };
const LEAST_AMPLENESS = 0.1;
/** A saving above this share outlasts such swings, by up to twice as long. */
const LARGE_SAVING = 0.08;
/** How many times the evictions count of a node that is merely swapped for its like. */
const SWAP_FACTOR = 4;
/** About how long a replacement bills beside the nodes that it replaces. */
const OVERLAP_MS = 2 * MINUTE;

export const poolTotals = perFacts((facts) =>
  perObject((pool: NodePool) => {
    const nodes = disruptableNodes(facts).filter((node) => node.pool === pool);
    const spare = sumOf(nodes, (node) => priceOf(facts, node.claim) * (1 - fullnessOf(node)));
    const paysForAny = nodes.some(({ claim }) => priceOf(facts, claim) > 0 && !isFree(facts, claim));
    return { price: priceOfAll(facts, nodes), paysForAny, spare, cost: costOfAll(nodes), ...trendOf(facts, pool) };
  }),
);

/** In dollars. The price is stated as a time that the pool's average pod could run for, so it suits pools of any kind. */
function priceOfEvictions(facts: Facts, { pool, cost }: DisruptableNode): number {
  const priceMs = parseEvictionPrice(pool.metadata.annotations?.[ANNOTATION.evictionPrice] ?? "") ?? DEFAULT_PRICE_MS;
  const total = poolTotals(facts)(pool);
  return (cost / total.cost) * total.price * (priceMs / HOUR);
}

/** In a pool that is growing, it lasts only until the room that was given up has to be bought again. */
function lastsMs(facts: Facts, pool: NodePool, saving: number): number {
  const { price, spare, growthPerHour, steadyForMs } = poolTotals(facts)(pool);
  const ifAmple = LASTS_MS + STEADY_FACTOR * steadyForMs;
  const shareOf = (amount: number, ample: number) => (price > 0 ? Math.min(1, amount / (ample * price)) : 1);
  const ampleness = Math.max(
    LEAST_AMPLENESS,
    shareOf(Math.max(spare, saving), AMPLE.spare) * shareOf(saving, AMPLE.saving),
  );
  const largeness = Math.max(1, 2 * shareOf(saving, 2 * LARGE_SAVING));
  const untilNeededMs = growthPerHour * price > 0 ? (saving / (growthPerHour * price)) * HOUR - 2 * AHEAD_MS : Infinity;
  return Math.max(0, Math.min(ifAmple * ampleness * largeness, untilNeededMs));
}

/** Says why not, if saving this much an hour would not pay for emptying these nodes and starting new ones. */
export function notWorthEvictions(
  facts: Facts,
  candidates: DisruptableNode[],
  saving: number,
  newPrice: number,
  swapped: DisruptableNode[] = [],
): Refusal | undefined {
  const cost =
    sumOf(candidates, (each) => priceOfEvictions(facts, each) * (swapped.includes(each) ? SWAP_FACTOR : 1)) +
    (newPrice * OVERLAP_MS) / HOUR;
  const forMs = Math.min(...candidates.map(({ pool }) => lastsMs(facts, pool, saving)));
  if ((saving * forMs) / HOUR >= cost) return undefined;
  const detail =
    `Saving ${dollars(saving)} an hour for an expected ${formatDuration(Math.round(forMs / MINUTE) * MINUTE)} would not pay for ` +
    `${counted(movablePodsOf(candidates).length, "eviction")}${newPrice > 0 ? " and a start-up" : ""}, priced at ${dollars(cost)} (annotation ${ANNOTATION.evictionPrice})`;
  return { reason: "NotWorthEvictions", detail };
}
