// Whether a consolidation saves enough to be worth its evictions.
import { ANNOTATION, LABEL } from "../../api/names.ts";
import type { NodePool } from "../../api/resources/node-pool.ts";
import { parseMinimumSaving } from "../../api/resources/validation.ts";
import type { InstanceType, Offering } from "../../catalog/types.ts";
import { uncoveredShareOf } from "../../commitments/cover.ts";
import { balanceWithout } from "../../lifecycle/pools/commitments.ts";
import { attemptOf } from "../../model/claims.ts";
import { type Facts } from "../../model/facts.ts";
import { valuesOf } from "../../scheduling/supply/supply.ts";
import type { PlannedClaim } from "../../scheduling/types.ts";
import { dollars, sumOf } from "../../util/figures.ts";
import { priceOf, sizesOf, typeOf, vmIn } from "../candidates/prices.ts";
import {
  costOfAll,
  invoiceSavingOf,
  isRefusal,
  newPriceOf,
  priceOfAll,
  savingOf,
  type Move,
  type Refusal,
} from "../commands/moves.ts";
import { notWorthEvictions, poolTotals } from "./eviction-price.ts";
import { overRoomBudget } from "./room-budget.ts";

const DEFAULT_MINIMUM_SAVING = 0.05;
/** With fewer cheaper sizes to choose from, a spot node would walk down to the one that is preempted most. */
const SPOT_CHOICES = 15;
const BALANCED_SCORE = 0.5;
const ROUNDING = 1e-9;

const minimumSavingOf = ({ metadata }: NodePool): number =>
  parseMinimumSaving(metadata.annotations?.[ANNOTATION.minimumSaving] ?? "") ?? DEFAULT_MINIMUM_SAVING;

/** Why the move does not pay, if it does not. */
export function whyNotWorthwhile(facts: Facts, move: Move): Refusal | undefined {
  const refusal =
    move.replacements.length > 0 ? (tooSmallSaving(facts, move) ?? overRoomBudget(facts, move)) : undefined;
  return (
    refusal ??
    unbalanced(facts, move) ??
    notWorthEvictions(facts, move.candidates, savingOf(facts, move), newPriceOf(move))
  );
}

const minimumOf = (facts: Facts, { candidates }: Move): number =>
  sumOf(candidates, ({ claim, pool }) => priceOf(facts, claim) * minimumSavingOf(pool));

function tooSmallSaving(facts: Facts, move: Move): Refusal | undefined {
  const { candidates, replacements } = move;
  const saving = savingOf(facts, move);
  const onDisks =
    sumOf(candidates, ({ claim }) => typeOf(facts, claim)?.nodeCost ?? 0) -
    sumOf(replacements, ({ instanceType }) => instanceType.nodeCost);
  if (Math.min(saving, saving + onDisks) <= ROUNDING) return { reason: "NoCheaperWay" };
  const minimum = minimumOf(facts, move);
  if (saving >= minimum - ROUNDING) return undefined;
  const detail = `Replacing it would save ${dollars(saving)} an hour, under the minimum of ${dollars(minimum)} (annotation ${ANNOTATION.minimumSaving})`;
  return { reason: "SavingTooSmall", detail };
}

/** Azure may refuse a first choice, so whatever a launch could fall back to must keep the minimum saving too. */
export function withCheapFallbacks(facts: Facts, move: Move): Move | Refusal {
  const { candidates, replacements } = move;
  const slack = Math.max(0, invoiceSavingOf(facts, move) - Math.max(minimumOf(facts, move), 2 * ROUNDING));
  const newPrice = newPriceOf(move);
  const shareOf = ({ offering }: PlannedClaim) => (newPrice > 0 ? offering.price / newPrice : 1 / replacements.length);
  const isLoneSpot = candidates.length === 1 && attemptOf(facts, candidates[0]!.claim)?.capacityType === "spot";
  const going = candidates.map(({ name }) => name);
  const confined = replacements.map((planned) => {
    const others = facts.commitments ? replacements.filter((each) => each !== planned) : [];
    const balance = balanceWithout(
      facts,
      going,
      others.map((each) => vmIn(facts, each)),
    );
    const priceAs = (instanceType: InstanceType, offering: Offering) =>
      offering.price * uncoveredShareOf(balance, balance && vmIn(facts, { ...planned, instanceType, offering }));
    const mostPrice = priceAs(planned.instanceType, planned.offering) + slack * shareOf(planned);
    return confine(facts, planned, (type, offering) => priceAs(type, offering) <= mostPrice + ROUNDING, isLoneSpot);
  });
  return confined.find(isRefusal) ?? { ...move, replacements: confined as PlannedClaim[] };
}

function confine(
  facts: Facts,
  planned: PlannedClaim,
  isCheapAs: (type: InstanceType, offering: Offering) => boolean,
  replacesSpot: boolean,
): PlannedClaim | Refusal {
  const { capacityType } = planned.offering;
  const allowed = (key: string) => planned.requirements.find((each) => each.key === key)?.values ?? [];
  const zones = allowed(LABEL.zone);
  const offeringsOf = (type: InstanceType) =>
    type.offerings.filter((offering) => offering.capacityType === capacityType && zones.includes(offering.zone));
  // An overlay can price zones apart. Those in which the first choice is too dear are given up.
  const cheapZones = offeringsOf(planned.instanceType).flatMap((offering) =>
    isCheapAs(planned.instanceType, offering) ? offering.zone : [],
  );
  const isCheap = (type: InstanceType) =>
    offeringsOf(type).every((offering) => !cheapZones.includes(offering.zone) || isCheapAs(type, offering));
  let types = allowed(LABEL.instanceType)
    .flatMap((name) => sizesOf(facts, planned.pool).get(name) ?? [])
    .filter(isCheap);

  const variety = (key: string, among: InstanceType[]) => new Set(among.flatMap((type) => valuesOf(type, key))).size;
  const lacking = (among: InstanceType[]) =>
    planned.requirements.find(({ key, minValues }) => minValues && variety(key, among) < minValues);
  const unmet = lacking(types);
  const tooFew = (detail: string): Refusal => ({ reason: "TooFewSizes", detail });
  if (unmet)
    return tooFew(
      `The cheaper sizes do not give the ${unmet.minValues} values of ${unmet.key} that minValues asks for`,
    );
  if (replacesSpot && capacityType === "spot") {
    if (types.length < SPOT_CHOICES)
      return tooFew(`Spot is replaced by spot only when ${SPOT_CHOICES} sizes are cheaper, and ${types.length} are`);
    let keep = SPOT_CHOICES;
    while (lacking(types.slice(0, keep))) keep++;
    types = types.slice(0, keep);
  }

  const narrowed = new Map<string, string[]>([
    [LABEL.instanceType, types.map(({ name }) => name)],
    [LABEL.zone, cheapZones],
    [LABEL.capacityType, [capacityType]],
  ]);
  const requirements = planned.requirements.map((each) => {
    const values = narrowed.get(each.key);
    return values
      ? { ...each, values, ...(each.minValues && { minValues: Math.min(each.minValues, values.length) }) }
      : each;
  });
  return { ...planned, requirements };
}

/** For each Balanced pool in a move: the share of its price that is saved, over the share of it that is disturbed. */
export function balancedScores(facts: Facts, move: Move): { pool: NodePool; score: number }[] {
  const savedShare = savingOf(facts, move) / priceOfAll(facts, move.candidates);
  return [...Map.groupBy(move.candidates, ({ pool }) => pool)]
    .filter(([pool]) => pool.spec.disruption.consolidationPolicy === "Balanced")
    .map(([pool, candidates]) => {
      const total = poolTotals(facts)(pool);
      const saved = (savedShare * priceOfAll(facts, candidates)) / total.price;
      return { pool, score: saved / (costOfAll(candidates) / total.cost) || 0 };
    });
}

function unbalanced(facts: Facts, move: Move): Refusal | undefined {
  const low = balancedScores(facts, move).find(({ score }) => score < BALANCED_SCORE);
  if (!low) return undefined;
  const detail = `Saving ${dollars(savingOf(facts, move))} an hour scores ${low.score.toFixed(2)} against the pods it would move, and the policy Balanced asks for ${BALANCED_SCORE}`;
  return { reason: "NotWorthDisruption", detail };
}
