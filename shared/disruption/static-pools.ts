import { timestampOf } from "../api/core/conditions.ts";
import { ANNOTATION, REGIONAL_ZONE } from "../api/names.ts";
import type { NodeClaim } from "../api/resources/node-claim.ts";
import type { NodePool } from "../api/resources/node-pool.ts";
import { parseQuantity } from "../api/core/quantity.ts";
import type { Offering } from "../catalog/types.ts";
import { poolBackoff } from "../lifecycle/breaker/backoffs.ts";
import { chooseAll, offeringName, type LaunchChoice } from "../lifecycle/launch/choose-offering.ts";
import { resolvePool } from "../lifecycle/pools/pool-status.ts";
import { claimName, newClaim } from "../lifecycle/provision/new-claim.ts";
import { attemptOf, deleteClaim, isOurs, nodeOf, ourPools, poolNameOf } from "../model/claims.ts";
import { commandedClaims } from "../model/commands.ts";
import { note, requeueAt, warn, type Effect } from "../model/effects.ts";
import { podsOn, type Facts } from "../model/facts.ts";
import { localVolumeOn } from "../model/workloads/local-volumes.ts";
import { protectionOf } from "../model/nodes/node-protection.ts";
import { byName, isDeleting } from "../model/objects.ts";
import { isPaused } from "../model/pause.ts";
import { isIrreplaceable, isMovable, isProtected } from "../model/workloads/pods.ts";
import { allows } from "../scheduling/matching/requirements.ts";
import { reservationsFor } from "../model/machines/reservation-groups.ts";
import { counted, sumOf } from "../util/figures.ts";
import { compareText } from "../util/text.ts";
import { durationMs } from "../util/time.ts";
import { inCommands } from "./candidates/blockers.ts";
import { expectedOn, isStatic, podCost } from "./candidates/disruptable-nodes.ts";
import { expiresAtMs } from "./replacement/expiry.ts";

/** The rest follow in later passes, so that a slip such as 100000 replicas cannot stall one. */
const MOST_AT_ONCE = 200;

const claimsIn = (facts: Facts, pool: NodePool): NodeClaim[] =>
  [...facts.claims.values()].filter((claim) => poolNameOf(claim) === pool.metadata.name);

/** As many of the wanted claims as could be launched now, and why that is not all. `id` is random. */
export function staticClaims(
  facts: Facts,
  pool: NodePool,
  wanted: number,
  id: string,
  replaced?: NodeClaim,
): { claims: NodeClaim[]; problem?: string } {
  const { name } = pool.metadata;
  const ready = resolvePool(facts, pool);
  if ("problem" in ready) return { claims: [], problem: `pool ${name} ${ready.problem}` };
  const backoff = poolBackoff(facts, pool);
  const waits = backoff && `pool ${name} is backing off until ${timestampOf(backoff.untilMs)}: ${backoff.message}`;
  if (waits) return { claims: [], problem: waits };

  // Here the limit counts claims that are on their way out too.
  const limit = pool.spec.limits?.nodes;
  const room =
    limit === undefined ? Infinity : Math.max(0, parseQuantity("nodes", limit) - claimsIn(facts, pool).length);
  const drafts = Array.from({ length: Math.min(wanted, room) }, (_, index) =>
    newClaim(ready, claimName(name, id, index), id),
  );
  const { choices } = chooseAll({ ...facts, claims: new Map([...facts.claims, ...byName(drafts)]) });
  const zones = liveClaims(facts, pool)
    .filter((claim) => claim !== replaced)
    .map(
      (claim) => attemptOf(facts, claim)?.zone ?? claim.metadata.annotations?.[ANNOTATION.firstChoice]?.split("/")[1],
    );
  const freeUnits = new Map(reservationsFor(facts, ready.nodeClass).map(({ key, free }) => [key, free]));
  const problems: string[] = [];
  const claims = drafts.flatMap((claim) => {
    const choice = choices.get(claim)!;
    if (!("status" in choice)) return inEmptiestZone(claim, choice, zones, freeUnits);
    problems.push(choice.message);
    return [];
  });
  if (room < wanted) problems.push(`one more would exceed pool ${name}'s limit of ${limit} nodes`);
  return { claims, problem: problems.find(Boolean) };
}

/**
 * Prefers the zone with the fewest of the pool's nodes, where that costs no more, and adds it to `zones`. A capacity
 * reservation's free unit costs nothing, so it comes first, and is taken from `freeUnits`.
 */
function inEmptiestZone(
  claim: NodeClaim,
  choice: LaunchChoice,
  zones: (string | undefined)[],
  freeUnits: Map<string, number>,
): NodeClaim {
  const { instanceType, offering: first } = choice;
  const nodesIn = ({ zone }: Offering) => zones.filter((each) => each === zone).length;
  const unitsIn = ({ reservation }: Offering) => freeUnits.get(reservation?.key ?? "") ?? 0;
  const [offering = first] = instanceType.offerings
    .filter(({ available, zone }) => available && zone !== REGIONAL_ZONE)
    .filter(({ capacityType, price }) => capacityType === first.capacityType && price <= first.price)
    .filter(({ labels }) => allows(claim.spec.requirements, { ...choice.labels, ...labels }))
    .sort((a, b) => Number(unitsIn(b) > 0) - Number(unitsIn(a) > 0) || nodesIn(a) - nodesIn(b));
  if (offering.reservation) freeUnits.set(offering.reservation.key, unitsIn(offering) - 1);
  zones.push(offering.zone);
  const annotations = {
    ...claim.metadata.annotations,
    [ANNOTATION.firstChoice]: offeringName({ instanceType, offering }),
  };
  return { ...claim, metadata: { ...claim.metadata, annotations } };
}

/** Claims that no other replaces. Those of another controller count, so that a pool does not double before adoption. */
function liveClaims(facts: Facts, pool: NodePool): NodeClaim[] {
  const replaced = commandedClaims(facts);
  return claimsIn(facts, pool).filter((claim) => !isDeleting(claim) && !replaced.has(claim.metadata.name));
}

/** Each static pool, and how many claims it lacks. A surplus is negative. */
export const staticShortfalls = (facts: Facts): [pool: NodePool, missing: number][] =>
  ourPools(facts)
    .filter((pool) => isStatic(pool) && !isDeleting(pool))
    .map((pool) => [pool, pool.spec.replicas! - liveClaims(facts, pool).length]);

/** Brings each static pool to its `replicas`. `id` is random. */
export function decideStaticPools(facts: Facts, id: string): Effect[][] {
  return staticShortfalls(facts).flatMap(([pool, missing], index) => {
    if (missing === 0 || (missing < 0 && isPaused(facts))) return [];
    return missing > 0 ? grow(facts, pool, missing, `${id}${index}`) : shrink(facts, pool, -missing);
  });
}

function grow(facts: Facts, pool: NodePool, missing: number, id: string): Effect[][] {
  const { claims, problem } = staticClaims(facts, pool, Math.min(missing, MOST_AT_ONCE), id);
  const message = `Pool ${pool.metadata.name} asks for ${counted(pool.spec.replicas!, "replica")}`;
  return [
    ...claims.map((claim): Effect[] => [
      { kind: "create", claim },
      note({ action: "plan", reason: "StaticReplicas", message, claim: claim.metadata.name, pool: pool.metadata.name }),
    ]),
    problem
      ? [
          warn(pool, "ReplicasMissing", `Short of its replicas: ${problem}`),
          requeueAt(poolBackoff(facts, pool)?.untilMs ?? Infinity),
        ]
      : [],
  ];
}

function shrink(facts: Facts, pool: NodePool, surplus: number): Effect[][] {
  const message = `Pool ${pool.metadata.name} was scaled down to ${counted(pool.spec.replicas!, "replica")}`;
  return liveClaims(facts, pool)
    .filter((claim) => isOurs(claim) && !inCommands(facts).has(claim.metadata.name))
    .map((claim) => ({ claim, ...worthOf(facts, claim) }))
    .sort((a, b) => a.tier - b.tier || a.worth - b.worth || compareText(a.claim.metadata.name, b.claim.metadata.name))
    .slice(0, surplus)
    .map(({ claim }) => deleteClaim(facts, claim, "ScaledDown", message, false));
}

/** Unlaunched claims go first, then empty nodes, then those whose pods lose least, then protected ones, and local volumes last. */
function worthOf(facts: Facts, claim: NodeClaim): { tier: number; worth: number } {
  if (!attemptOf(facts, claim)) return { tier: 0, worth: 0 };
  const node = nodeOf(facts, claim);
  const pods = podsOn(facts, node);
  const movable = [...pods, ...expectedOn(facts, node)].filter(isMovable);
  const lifeMs = durationMs(claim.spec.expireAfter);
  const lifeLeft =
    lifeMs === Infinity ? 1 : Math.min(1, Math.max(0, expiresAtMs(facts, claim) - facts.nowMs) / (lifeMs || 1));
  const tier = [
    true,
    node,
    movable.length > 0,
    pods.some(isIrreplaceable),
    protectionOf(node) ?? pods.some((pod) => isProtected(pod, facts.nowMs)),
    localVolumeOn(facts, claim.metadata.name),
  ].findLastIndex(Boolean);
  return { tier: tier + 1, worth: sumOf(movable, podCost) * lifeLeft };
}
