// Replaces unhealthy nodes, unless so many are unhealthy that the fault lies elsewhere.
import { timestampOf } from "../../api/core/conditions.ts";
import type { Node } from "../../api/core/kubernetes.ts";
import { ANNOTATION, LABEL } from "../../api/names.ts";
import type { NodeClaim } from "../../api/resources/node-claim.ts";
import type { NodePool } from "../../api/resources/node-pool.ts";
import { isKeptUninitialized } from "../../lifecycle/join/initialize.ts";
import { deleteClaimBy } from "../../lifecycle/remove/terminate.ts";
import { mayBeUpgrading } from "../../lifecycle/upgrades.ts";
import { hasLostItsDisk } from "../../lifecycle/wiped-disks.ts";
import { isInitialized, isRegistered, leavingNodes, nodeOf, ourClaims, poolOf } from "../../model/claims.ts";
import { forget, note, record, requeueAt, warn, type Effect } from "../../model/effects.ts";
import { perFacts, podsOn, type Facts } from "../../model/facts.ts";
import { localVolumeOn } from "../../model/workloads/local-volumes.ts";
import { isNodeReady, isSilent, nodeCondition, readinessChangedAtMs } from "../../model/nodes/nodes.ts";
import { isDeleting } from "../../model/objects.ts";
import { isWorkload } from "../../model/workloads/pods.ts";
import { createdAtMs, HOUR, MINUTE, parseTime } from "../../util/time.ts";
import { allowedDisruptions, type BudgetRule } from "../candidates/budgets.ts";
import { rememberRepair, repairBackoff } from "./repair-backoff.ts";

const NOT_READY_FOR_MS = 10 * MINUTE;
/** Nodes come back from a partition one by one, and the last ones are not broken for being slow. */
const RECOVERY_MS = 5 * MINUTE;
const ABANDONED_AFTER_MS = HOUR;
/** With no healthy worker to compare, the whole cluster may be cut off, and its pods may still serve. */
const ABANDONED_IN_OUTAGE_AFTER_MS = 24 * HOUR;
/** Time for someone to bring back a node whose data would be lost with it. */
const RESCUE_DATA_WITHIN_MS = 24 * HOUR;
const HEALTHY_FOR_MS = 15 * MINUTE;
const CONTROL_PLANE = "node-role.kubernetes.io/control-plane";
const MOST_UNHEALTHY = 0.2;
const AKS_HEALTH = "kubernetes.azure.com/NodeHealthy";
const CLUSTER = "cluster";

const BUDGET: BudgetRule = {
  reason: "Unhealthy",
  isOptIn: true,
  blockedDrainMs: MINUTE,
  rollingDrainMs: MINUTE,
  notReadyMs: -Infinity,
};

interface HealthFault {
  message: string;
  sinceMs: number;
  dueAtMs: number;
  /** The cause is known, and the node cannot come back. */
  isFinal?: boolean;
}

export function healthFaultOf(node: Node, nowMs: number): HealthFault | undefined {
  const health = nodeCondition(node, AKS_HEALTH);
  if (health?.status === "False") {
    const sinceMs = parseTime(health.lastTransitionTime) ?? nowMs;
    return { message: "AKS reports its Node unhealthy", sinceMs, dueAtMs: 0 };
  }
  if (isNodeReady(node)) return undefined;
  const sinceMs = readinessChangedAtMs(node) ?? createdAtMs(node, nowMs);
  const message = `Its Node has been NotReady since ${timestampOf(sinceMs)}`;
  return { message, sinceMs, dueAtMs: sinceMs + NOT_READY_FOR_MS };
}

/** By `cluster` or `pool/NAME`: the breakers that are open now, and why. */
const openBreakers = perFacts((facts) => {
  // Nodes that are going or still starting are not Ready for reasons that we know.
  const leaving = new Set(leavingNodes(facts));
  const starting = new Set(
    ourClaims(facts).flatMap((claim) =>
      isInitialized(claim) || dueFaultOf(facts, claim) ? [] : (nodeOf(facts, claim) ?? []),
    ),
  );
  const nodes = [...facts.nodes.values()].filter((node) => !leaving.has(node) && !starting.has(node));

  const open = new Map<string, string>();
  const check = (key: string, name: string, all: Node[], most: number) => {
    const unhealthy = all.filter((node) => healthFaultOf(node, facts.nowMs)).length;
    if (unhealthy > most)
      open.set(key, `${unhealthy} of the ${all.length} nodes of ${name} are unhealthy, which is over 20%`);
  };
  check(CLUSTER, "the cluster", nodes, Math.max(1, nodes.length * MOST_UNHEALTHY));
  for (const [pool = "", ofPool] of Map.groupBy(nodes, (node) => node.metadata.labels?.[LABEL.nodePool])) {
    if (facts.pools.has(pool)) check(`pool/${pool}`, `pool ${pool}`, ofPool, Math.ceil(ofPool.length * MOST_UNHEALTHY));
  }
  return open;
});

function breakerFor(facts: Facts, claim: NodeClaim): string | undefined {
  const pool = poolOf(facts, claim);
  const keys = pool ? [CLUSTER, `pool/${pool.metadata.name}`] : [CLUSTER];
  const open = keys.map((key) => openBreakers(facts).get(key)).find(Boolean);
  if (open) return open;
  const isRecovering = keys.some((key) => {
    const breaker = facts.ledger.breakers[key];
    return breaker && facts.nowMs < (breaker.closedAtMs ?? Infinity) + RECOVERY_MS;
  });
  return isRecovering ? "many nodes were unhealthy a moment ago, and the rest get 5 minutes to come back" : undefined;
}

function trackBreakers(facts: Facts): Effect[] {
  const open = openBreakers(facts);
  const opened = [...open].flatMap(([key, cause]) => {
    const known = facts.ledger.breakers[key];
    if (known && known.closedAtMs === undefined) {
      const isDue = facts.nowMs >= (known.healthyAtMs ?? 0) + RECOVERY_MS && hasHealthyWorker(facts);
      return isDue ? record("breakers", key, { healthyAtMs: facts.nowMs }) : [];
    }
    const message = `Repair is paused: ${cause}`;
    return [record("breakers", key, {}), note({ action: "hold", reason: "NodeRepairBlocked", message })];
  });
  const closed = Object.entries(facts.ledger.breakers).flatMap(([key, { closedAtMs }]) => {
    if (open.has(key)) return [];
    if (closedAtMs === undefined) return record("breakers", key, { closedAtMs: facts.nowMs });
    return facts.nowMs >= closedAtMs + RECOVERY_MS ? forget("breakers", key) : [];
  });
  return [...opened, ...closed];
}

/** Whether the cluster as a whole works, and has for a while. A control plane's own nodes are never cut off from it. */
const hasHealthyWorker = perFacts((facts) =>
  [...facts.nodes.values()].some((node) => {
    const sinceMs = readinessChangedAtMs(node) ?? 0;
    const isWorker = node.metadata.labels?.[CONTROL_PLANE] === undefined;
    return isWorker && !healthFaultOf(node, facts.nowMs) && facts.nowMs >= sinceMs + HEALTHY_FOR_MS;
  }),
);

/** Whether a worker was healthy long after this time. The last such worker may since have gone for want of work. */
const wasOutlived = ({ ledger }: Facts, sinceMs: number): boolean =>
  Object.values(ledger.breakers).some(({ healthyAtMs = 0 }) => healthyAtMs >= sinceMs + HEALTHY_FOR_MS);

/** Kubernetes has given up all its pods, so even a node that is only cut off is of no more use. */
const isAbandoned = (facts: Facts, claim: NodeClaim, { sinceMs }: HealthFault): boolean =>
  facts.nowMs >= sinceMs + ABANDONED_AFTER_MS &&
  podsOn(facts, nodeOf(facts, claim)).every((pod) => !isWorkload(pod) || isDeleting(pod)) &&
  (hasHealthyWorker(facts) || wasOutlived(facts, sinceMs) || facts.nowMs >= sinceMs + ABANDONED_IN_OUTAGE_AFTER_MS);

/** A new node whose kubelet reports that it is not Ready yet is left to the time-out for initialization. */
export function healthFaultOfClaim(facts: Facts, claim: NodeClaim): HealthFault | undefined {
  const node = isRegistered(claim) && !isDeleting(claim) ? nodeOf(facts, claim) : undefined;
  if (!node) return undefined;
  const isStarting =
    !isInitialized(claim) &&
    !isKeptUninitialized(claim) &&
    nodeCondition(node, "Ready")?.status === "False" &&
    nodeCondition(node, AKS_HEALTH)?.status !== "False";
  const fault = isStarting ? undefined : healthFaultOf(node, facts.nowMs);
  if (!fault || !isSilent(node) || !hasLostItsDisk(claim, fault.sinceMs)) return fault;
  const message = "Azure has moved its VM to another host and wiped its OS disk, so it cannot join again";
  return { ...fault, message, dueAtMs: 0, isFinal: true };
}

/** The fault of a claim's node, once that has lasted long enough to be repaired. */
export function dueFaultOf(facts: Facts, claim: NodeClaim): HealthFault | undefined {
  const fault = healthFaultOfClaim(facts, claim);
  return fault && fault.dueAtMs <= facts.nowMs ? fault : undefined;
}

/** Why an unhealthy node stays, though its time has come. */
export function repairBlocker(facts: Facts, claim: NodeClaim, fault: HealthFault): string | undefined {
  if (nodeOf(facts, claim)?.metadata.annotations?.[ANNOTATION.doNotRepair] === "true")
    return `its Node has the annotation ${ANNOTATION.doNotRepair}`;
  if (mayBeUpgrading(facts, claim)) return "AKS is upgrading its agent pool";
  const rescueByMs = fault.sinceMs + RESCUE_DATA_WITHIN_MS;
  if (localVolumeOn(facts, claim.metadata.name) && facts.nowMs < rescueByMs)
    return `it holds a local volume, so it has until ${timestampOf(rescueByMs)} to recover`;
  const breaker = fault.isFinal ? undefined : breakerFor(facts, claim);
  if (breaker && !isAbandoned(facts, claim, fault)) return breaker;
  const pool = isInitialized(claim) ? poolOf(facts, claim) : undefined;
  const allowed = pool && allowedDisruptions(facts, pool, BUDGET);
  if (allowed?.left === 0) return `the ${allowed.words}`;
  return fault.isFinal ? undefined : repairBackoff(facts, claim, fault.sinceMs);
}

/** An unhealthy node loses its claim past its pods' protections, since they are not served anyway. */
export function decideRepairs(facts: Facts): Effect[][] {
  const taken = new Map<NodePool | undefined, number>();
  const repairs = ourClaims(facts).map((claim) => {
    const [node, fault] = [nodeOf(facts, claim), healthFaultOfClaim(facts, claim)];
    if (!node || !fault) return [];
    if (facts.nowMs < fault.dueAtMs) return [requeueAt(fault.dueAtMs)];
    const blocker = repairBlocker(facts, claim, fault);
    if (blocker) return [warn(node, "NodeRepairBlocked", `Not replaced: ${blocker}`)];
    const pool = isInitialized(claim) ? poolOf(facts, claim) : undefined;
    taken.set(pool, (taken.get(pool) ?? 0) + 1);
    if (pool && taken.get(pool)! > allowedDisruptions(facts, pool, BUDGET).left) return [];
    return [
      ...deleteClaimBy(facts, claim, facts.nowMs, "Unhealthy", fault.message),
      ...rememberRepair(facts, claim, fault.sinceMs, fault.message),
    ];
  });
  return [trackBreakers(facts), ...repairs];
}
