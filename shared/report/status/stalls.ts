// What is fine for a while and trouble if it lasts: pods that wait, drains that are blocked, machines that do no work.
import type { NodeClaim } from "../../api/resources/node-claim.ts";
import { nameIn } from "../../api/resource-id.ts";
import { consolidatableAtMs } from "../../disruption/candidates/activity.ts";
import { disruptableNode } from "../../disruption/candidates/disruptable-nodes.ts";
import { waitingPods } from "../../lifecycle/provision/waiting-pods.ts";
import { blockedForMs } from "../../lifecycle/remove/drain.ts";
import { haltedNodes } from "../../lifecycle/remove/rolling-drain.ts";
import { attemptOf, isInitialized, leavingNodes, nodeOf, ourClaims, removalOf } from "../../model/claims.ts";
import { podsOn, type Facts } from "../../model/facts.ts";
import { isNodeReady, nodeCondition } from "../../model/nodes/nodes.ts";
import { isDeleting } from "../../model/objects.ts";
import { isWorkload, podName } from "../../model/workloads/pods.ts";
import { avoidsPools } from "../../scheduling/pods/pod-rules.ts";
import { compareText } from "../../util/text.ts";
import { parseTime } from "../../util/time.ts";
import type { Stall } from "./stored.ts";

const oldestFirst = (a: Stall, b: Stall) => a.sinceMs - b.sinceMs || compareText(a.name, b.name);

function longestWaitingPod(facts: Facts): Stall[] {
  const waits = waitingPods(facts).flatMap((pod): Stall[] => {
    const sinceMs = parseTime(pod.metadata.creationTimestamp);
    return sinceMs === undefined || avoidsPools(pod) ? [] : [{ kind: "pod", name: podName(pod), sinceMs }];
  });
  return waits.sort(oldestFirst).slice(0, 1);
}

const blockedDrains = (facts: Facts): Stall[] =>
  leavingNodes(facts).flatMap((node): Stall[] => {
    const forMs = haltedNodes(facts).has(node) ? 0 : blockedForMs(facts, node);
    return forMs > 0 ? [{ kind: "drain", name: node.metadata.name, sinceMs: facts.nowMs - forMs }] : [];
  });

/** An empty node counts from when its pool lets it go, so one that is kept on purpose never does. */
function unusedSince(facts: Facts, claim: NodeClaim, launchedAtMs: number): [Stall["kind"], number | undefined] {
  const node = nodeOf(facts, claim);
  if (!isInitialized(claim)) return ["starting", launchedAtMs];
  if (node && !isNodeReady(node)) return ["notReady", parseTime(nodeCondition(node, "Ready")?.lastTransitionTime)];
  const candidate = disruptableNode(facts, claim.metadata.name);
  return ["empty", candidate?.isEmpty ? consolidatableAtMs(facts, candidate) : undefined];
}

const unusedMachines = (facts: Facts): Stall[] =>
  ourClaims(facts).flatMap((claim): Stall[] => {
    const attempt = attemptOf(facts, claim);
    if (!attempt || isDeleting(claim) || removalOf(facts, claim)) return [];
    const [kind, sinceMs = Infinity] = unusedSince(facts, claim, attempt.recordedAtMs);
    return sinceMs <= facts.nowMs
      ? [{ kind, name: claim.metadata.name, sinceMs, pricePerHour: attempt.pricePerHour }]
      : [];
  });

function unwantedMachines(facts: Facts): Stall[] {
  const { removals, orphans, counted } = facts.ledger;
  const isAtWork = (key: string) => facts.nodesByMachine.get(key)?.some((node) => podsOn(facts, node).some(isWorkload));
  const undeleted = Object.entries(removals).flatMap(([key, removal]): Stall[] => {
    if (removal.goneAtMs !== undefined || (removal.drain && isAtWork(key))) return [];
    const claim = facts.claims.get(removal.claim);
    const pricePerHour = (claim && attemptOf(facts, claim)?.pricePerHour) ?? counted[key];
    return [{ kind: "undeleted", name: nameIn(removal.machineId), sinceMs: removal.sinceMs, pricePerHour }];
  });
  const orphaned = Object.entries(orphans).flatMap(([key, { id, sinceMs, running }]): Stall[] =>
    running ? [{ kind: "orphaned", name: nameIn(id), sinceMs, pricePerHour: counted[key] }] : [],
  );
  return [...undeleted, ...orphaned];
}

/** Oldest first. Undefined if there are none, as in a cluster that is only observed. */
export function stallsOf(facts: Facts): Stall[] | undefined {
  if (facts.cluster.mode === "observe") return undefined;
  const stalls = [longestWaitingPod, blockedDrains, unusedMachines, unwantedMachines].flatMap((find) => find(facts));
  return stalls.length > 0 ? stalls.sort(oldestFirst) : undefined;
}
