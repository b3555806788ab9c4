// A NodePool's disruption budgets.
import { CronExpressionParser } from "cron-parser";
import { isTrue } from "../../api/core/conditions.ts";
import type { NodeClaim } from "../../api/resources/node-claim.ts";
import type { Budget, NodePool } from "../../api/resources/node-pool.ts";
import { blockedForMs } from "../../lifecycle/remove/drain.ts";
import { awaitingTurn } from "../../lifecycle/remove/rolling-drain.ts";
import { deadlineOf } from "../../lifecycle/remove/terminate.ts";
import { isInitialized, poolOf } from "../../model/claims.ts";
import { commandedClaims } from "../../model/commands.ts";
import { perFacts, podsOn, type Facts } from "../../model/facts.ts";
import { isNodeReady, readinessChangedAtMs } from "../../model/nodes/nodes.ts";
import { isDeleting } from "../../model/objects.ts";
import { isWorkload } from "../../model/workloads/pods.ts";
import { counted } from "../../util/figures.ts";
import { perObject } from "../../util/memo.ts";
import { durationMs, HOUR } from "../../util/time.ts";
import { queuedClaims } from "./disruptable-nodes.ts";

/** How one kind of removal is limited by budgets. */
export interface BudgetRule {
  /** The reason by which a budget names it. */
  reason: NonNullable<Budget["reasons"]>[number];
  /** Its name in messages, if that differs. */
  name?: string;
  /** Whether only a budget that names the reason limits it. */
  isOptIn?: boolean;
  /** How long a stuck node uses up the budget, if not for an hour. Were it for ever, the others would keep billing. */
  blockedDrainMs?: number;
  /** The same while its pods wait for other replicas to become Ready. */
  rollingDrainMs?: number;
  notReadyMs?: number;
}

/** Throws if the schedule cannot be read. */
function isActive({ schedule, duration }: Budget, nowMs: number): boolean {
  if (schedule === undefined) return true;
  const text = schedule === "@midnight" ? "@daily" : schedule;
  // cron-parser would pick a random time for H, which Karpenter does not know.
  if (/(^|[\s,])H/.test(text)) throw new Error("H is not supported");
  const times = CronExpressionParser.parse(text, { currentDate: new Date(nowMs - durationMs(duration)), tz: "UTC" });
  return times.next().getTime() <= nowMs;
}

/** A node that is going or not Ready, and for how long it has made no progress. */
interface Unavailable {
  limit?: "blockedDrainMs" | "rollingDrainMs" | "notReadyMs";
  defaultMs: number;
  stuckForMs: number;
}

function unavailability(facts: Facts, claim: NodeClaim): Unavailable | undefined {
  const { name } = claim.metadata;
  const node = facts.nodes.get(claim.status?.nodeName ?? "");
  const isCommanded = commandedClaims(facts).has(name) && !queuedClaims(facts).has(name);
  if (!node || isDeleting(node) || isDeleting(claim) || isCommanded) {
    const stuckForMs = node && isDeleting(claim) ? blockedForMs(facts, node) : 0;
    const isRolling = stuckForMs > 0 && podsOn(facts, node).some((pod) => awaitingTurn(facts).has(pod));
    const defaultMs = deadlineOf(claim) === Infinity ? HOUR : Infinity;
    // Daemons go in moments, and the pod index may still show one that has gone.
    if (!podsOn(facts, node).some(isWorkload)) return { defaultMs, stuckForMs };
    return { limit: isRolling ? "rollingDrainMs" : "blockedDrainMs", defaultMs, stuckForMs };
  }
  if (isNodeReady(node)) return undefined;
  const sinceMs = readinessChangedAtMs(node) ?? facts.nowMs;
  return { limit: "notReadyMs", defaultMs: HOUR, stuckForMs: facts.nowMs - sinceMs };
}

/** What the lowest budget that is active at `atMs` allows of a pool of this many nodes. */
export function lowestBudget(pool: NodePool, rule: BudgetRule, nodes: number, atMs: number) {
  let lowest = { most: Infinity, name: "", isBroken: false };
  for (const [index, budget] of pool.spec.disruption.budgets.entries()) {
    const name = `spec.disruption.budgets[${index}] of pool ${pool.metadata.name}`;
    const applies = budget.reasons?.includes(rule.reason) ?? !rule.isOptIn;
    if (rule.isOptIn && !applies) continue;
    try {
      if (!isActive(budget, atMs) || !applies) continue;
    } catch {
      return { most: 0, name, isBroken: true };
    }
    const amount = parseInt(budget.nodes);
    const most = budget.nodes.endsWith("%") ? Math.ceil((amount * nodes) / 100) : amount;
    if (most < lowest.most) lowest = { most, name, isBroken: false };
  }
  return lowest;
}

const countedClaims = perFacts((facts) =>
  Map.groupBy(
    [...facts.claims.values()].filter((claim) => isInitialized(claim) && !isTrue(claim, "InstanceTerminating")),
    (claim) => poolOf(facts, claim),
  ),
);

function workOut(facts: Facts, pool: NodePool, rule: BudgetRule) {
  const claims = countedClaims(facts).get(pool) ?? [];
  const disrupted = claims
    .flatMap((claim) => unavailability(facts, claim) ?? [])
    .filter(({ limit, defaultMs, stuckForMs }) => stuckForMs < ((limit && rule[limit]) ?? defaultMs)).length;
  const { most, name, isBroken } = lowestBudget(pool, rule, claims.length, facts.nowMs);
  let words = `budget in ${name} allows ${counted(most, "node")} at a time, with ${disrupted} already going or not Ready`;
  if (most === 0) words = `budget in ${name} allows no disruption for reason ${rule.name ?? rule.reason} now`;
  if (isBroken)
    words = `schedule in ${name} cannot be read, so nothing is disrupted; write five cron fields, such as "0 9 * * 1-5"`;
  return { most, left: Math.max(0, most - disrupted), words };
}

const known = perFacts((facts) =>
  perObject((pool: NodePool) => perObject((rule: BudgetRule) => workOut(facts, pool, rule))),
);

/** `most` is what the budgets allow, and `left` what remains of that. `words` completes "The ...". */
export const allowedDisruptions = (facts: Facts, pool: NodePool, rule: BudgetRule) => known(facts)(pool)(rule);

/** Takes nodes in order for as long as their pools' budgets last. */
export function withinBudgets<T extends { pool: NodePool }>(
  facts: Facts,
  nodes: T[],
  rule: BudgetRule,
  placesIn = (pool: NodePool) => allowedDisruptions(facts, pool, rule).left,
): T[] {
  const taken = new Map<NodePool, number>();
  return nodes.filter(({ pool }) => {
    taken.set(pool, (taken.get(pool) ?? 0) + 1);
    return taken.get(pool)! <= placesIn(pool);
  });
}
