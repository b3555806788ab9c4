// What is backed off now, and how that limits launches.
import { timestampOf } from "../../api/core/conditions.ts";
import { LABEL } from "../../api/names.ts";
import type { NodePool } from "../../api/resources/node-pool.ts";
import { ourPools } from "../../model/claims.ts";
import type { Facts } from "../../model/facts.ts";
import type { Backoff, Failure, Traits } from "../../model/ledger/breaker.ts";
import { allows } from "../../scheduling/matching/requirements.ts";
import type { Limit, PlanPool } from "../../scheduling/types.ts";
import { MINUTE } from "../../util/time.ts";
import { REFUSALS_TO_WIDEN } from "./blame.ts";
import { failuresOf, wavesOf } from "./failures.ts";
import { generationOf, isCurrent } from "./generations.ts";
import { covers, isEmpty, scopeWords, traitsOf, traitsOfLabels, traitsWhere, type Trait } from "./traits.ts";

/** After this many failures with no success, it is too likely that the next size fails too to bet a burst on it. */
const FAILURES_TO_DOUBT = 3;
const DOUBT_MS = { shortage: 10 * MINUTE, waste: 60 * MINUTE };

export const backoffKey = (pool: string, scope: Traits = {}): string =>
  [`pool/${pool}`, ...Object.entries(scope).map((trait) => trait.join("="))].join("/");

export function backoffsOf(facts: Facts, pool: NodePool): [key: string, backoff: Backoff][] {
  return Object.entries(facts.ledger.backoffs).filter(([key, { generation }]) => {
    const [kind, name] = key.split("/");
    return kind === "pool" && name === pool.metadata.name && generation === generationOf(facts, pool);
  });
}

/** Such as `zone westus2-1 of pool general`. */
export function subjectOf(pool: string, { scope, image }: Pick<Backoff, "scope" | "image">): string {
  const part = image ? `image ${image}` : scope && scopeWords(scope);
  return part ? `${part} of pool ${pool}` : `pool ${pool}`;
}

/** The pool's machines that are on their way to work, or have only just begun. */
function newMachines(facts: Facts, pool: string): { traits: Traits; launchedAtMs: number; served?: true }[] {
  const launching = Object.values(facts.ledger.launches).flatMap(({ current, failure }) =>
    current && !failure?.final && current.shape.labels[LABEL.nodePool] === pool
      ? { traits: traitsOfLabels(current.shape.labels), launchedAtMs: current.attempt.recordedAtMs }
      : [],
  );
  const trials = Object.values(facts.ledger.trials).filter((trial) => trial.pool === pool && isCurrent(facts, trial));
  return [...launching, ...trials];
}

/** How many more machines may be tried where `allowed` may be on their way at once. One that works lifts the limit. */
function triesLeft(facts: Facts, pool: string, isIn: (traits: Traits) => boolean, sinceMs: number, allowed: number) {
  const machines = newMachines(facts, pool).filter(({ traits }) => isIn(traits));
  if (machines.some(({ served, launchedAtMs }) => served && launchedAtMs >= sinceMs)) return Infinity;
  return allowed - machines.filter(({ served }) => !served).length;
}

/** A back-off that is in force: nothing is launched until its time is up, and then one machine at a time. */
export interface Restriction extends Backoff {
  /** Such as `zone westus2-1 of pool general is backing off until …`. */
  summary: string;
  isWaiting: boolean;
  remaining: number;
}

export function restrictionsOn(facts: Facts, pool: NodePool): Restriction[] {
  const { name } = pool.metadata;
  return backoffsOf(facts, pool).flatMap(([, backoff]) => {
    const { scope, untilMs, probeUntilMs = 0, failedAtMs } = backoff;
    const isWaiting = facts.nowMs < untilMs;
    if (!isWaiting && facts.nowMs >= probeUntilMs) return [];
    const remaining = isWaiting ? 0 : triesLeft(facts, name, (traits) => covers(scope, traits), failedAtMs, 1);
    const state = isWaiting ? `until ${timestampOf(untilMs)}` : "to one machine at a time, until one works";
    const summary = `${subjectOf(name, backoff)} is backing off ${state}`;
    return remaining < Infinity ? { ...backoff, summary, isWaiting, remaining } : [];
  });
}

export const restrictionWords = ({ summary, message }: Restriction): string =>
  `${summary[0]!.toUpperCase()}${summary.slice(1)}: ${message.replace(/\.?$/, ".")}`;

/** While there is one, the pool gets no new claims. */
export const poolBackoff = (facts: Facts, pool: NodePool): Restriction | undefined =>
  restrictionsOn(facts, pool).find(({ scope, isWaiting }) => isWaiting && isEmpty(scope));

/** Where several machines, or two running, have billed for nothing, other pools go first: in one zone, for GPUs, or everywhere. */
export function keepsFailing(facts: Facts, { metadata: { name } }: NodePool): PlanPool["isLastResort"] {
  const failures = failuresOf(facts, name).filter(({ kind, poolWorks }) => kind === "waste" && !poolWorks);
  const last = failures.at(-1);
  const isOften = failures.length >= FAILURES_TO_DOUBT || wavesOf(failures) > 1;
  if (!last || !isOften || facts.nowMs >= last.atMs + DOUBT_MS.waste) return undefined;
  if (triesLeft(facts, name, () => true, last.atMs, 1) === Infinity) return undefined;
  const isShared = (trait: Trait) => failures.every(({ traits }) => traits[trait] === last.traits[trait]);
  const scope = traitsWhere(last.traits, (trait) => (trait === "zone" || trait === "gpu") && isShared(trait));
  return (type, offering) => covers(scope, traitsOf(type, offering));
}

/** Azure has just refused a request of the pool's, and accepted none since. One try at a time shows soonest why. */
export function isBeingRefused(facts: Facts, pool: string): boolean {
  const last = failuresOf(facts, pool).findLast(({ kind }) => kind === "refusal");
  if (!last || last.poolWorks) return false;
  return !newMachines(facts, pool).some(({ launchedAtMs }) => launchedAtMs >= last.atMs);
}

/** The back-offs as limits, so that plans, launches and consolidation all keep to them. */
export function breakerLimits(facts: Facts): (Limit & { isCostly?: boolean; isWaiting?: boolean })[] {
  return ourPools(facts).flatMap((pool) => {
    const { name } = pool.metadata;
    const limit = (description: string, remaining: number, isIn: (traits: Traits) => boolean): Limit => ({
      description,
      remaining,
      charge: (poolName, type, offering) => Number(poolName === name && isIn(traitsOf(type, offering))),
    });
    return [
      ...restrictionsOn(facts, pool).map(({ scope, summary, message, remaining, isCostly, isWaiting }) => ({
        ...limit(`the tries allowed, as ${summary} (${message})`, remaining, (traits) => covers(scope, traits)),
        isCostly,
        isWaiting,
      })),
      ...trialLimits(facts, pool).map(({ last, remaining, isIn }) => ({
        ...limit(`the tries allowed in pool ${name} until a new node works (${last.message})`, remaining, isIn),
        isCostly: last.kind === "waste",
      })),
    ];
  });
}

/**
 * A burst whose machines all failed shows only that its own size does not work, so the next size is tried with few.
 * Where spot is short, the rest of the burst goes on-demand meanwhile, if the pool allows that.
 */
function trialLimits(facts: Facts, pool: NodePool) {
  const { name } = pool.metadata;
  const open = failuresOf(facts, name).filter(({ poolWorks }) => !poolWorks);
  const groups: [Failure[], number, (traits: Traits) => boolean][] = [
    [open.filter(({ kind }) => kind === "waste"), DOUBT_MS.waste, () => true],
    [open.filter(({ kind, traits }) => kind === "shortage" && traits.spot), DOUBT_MS.shortage, ({ spot }) => !!spot],
  ];
  return groups.flatMap(([failures, forMs, isLike]) => {
    const [first, last] = [failures[0], failures.at(-1)];
    if (!first || !last || failures.length < FAILURES_TO_DOUBT || facts.nowMs >= last.atMs + forMs) return [];
    if (failures.every(({ traits }) => traits.zone === first.traits.zone)) return [];
    if (last.kind === "shortage" && !allowsOnDemand(pool)) return [];
    const isGpu = failures.every(({ traits }) => traits.gpu);
    const isIn = (traits: Traits) => isLike(traits) && (!isGpu || !!traits.gpu);
    const allowed = last.kind === "shortage" ? Math.max(1, REFUSALS_TO_WIDEN - failures.length) : 1;
    const remaining = triesLeft(facts, name, isIn, last.atMs, allowed);
    return remaining < Infinity ? { last, remaining, isIn } : [];
  });
}

const allowsOnDemand = ({ spec }: NodePool): boolean =>
  allows(
    spec.template.spec.requirements.filter(({ key }) => key === LABEL.capacityType),
    { [LABEL.capacityType]: "on-demand" },
  );
