import type { Node } from "../api/core/kubernetes.ts";
import { ANNOTATION, FINALIZER } from "../api/names.ts";
import type { NodeClaim } from "../api/resources/node-claim.ts";
import type { NodeClass } from "../api/resources/node-class.ts";
import { nameIn } from "../api/resource-id.ts";
import {
  attemptOf,
  classOf,
  deleteClaim,
  isInitialized,
  isRegistered,
  nodeOf,
  openLaunchOf,
  ourClaims,
  removalOf,
} from "../model/claims.ts";
import { annotate, decideEach, forget, setFinalizer, type Effect } from "../model/effects.ts";
import type { Facts } from "../model/facts.ts";
import { VM } from "../model/kinds/vm.ts";
import { keyOf, type Attempt } from "../model/ledger/ledger.ts";
import type { Tags } from "../model/machines/machines.ts";
import { hasSpotNotice } from "../model/nodes/nodes.ts";
import { isDeleting } from "../model/objects.ts";
import { keptTags, machineTags, tagsBeside } from "../model/machines/ownership.ts";
import { perObject } from "../util/memo.ts";
import { SECOND } from "../util/time.ts";
import { countFailures } from "./breaker/count.ts";
import { decideInitialization } from "./join/initialize.ts";
import { restartEarlyDaemons } from "./join/late-start-up-taints.ts";
import { reopenNode } from "./join/register.ts";
import { abandonAttempt, removeMachineOf, tagsHash } from "./launch/attempts.ts";
import { closeLaunches } from "./launch/close-launches.ts";
import { followLaunch } from "./launch/follow-launch.ts";
import { countMachines } from "./pools/caps.ts";
import { isAllowed } from "./pools/class-status.ts";
import { largestEvictionsFirst } from "./remove/drain.ts";
import { decideRemoval, isMachineOf } from "./remove/removals.ts";
import { decideTermination, deleteClaimBy, tightenDeadline } from "./remove/terminate.ts";
import { restoreAttempts } from "./restore-attempt.ts";
import { followUpgrade } from "./upgrades.ts";

/** Azure gives a spot VM this long, at best. */
const SPOT_NOTICE_MS = 30 * SECOND;

/** The next step for every claim and every removal. Repeat it on the result until nothing is left to do. */
export function decideClaims(facts: Facts): Effect[][] {
  const outcomes = [...closeLaunches(facts), ...countFailures(facts)];
  // In the same write as a launch's end, so that its machine never goes uncounted.
  const counts = countMachines(facts);
  if (outcomes.length > 0) return [counts, outcomes];
  return [
    counts,
    ...restoreAttempts(facts),
    ...largestEvictionsFirst(decideEach(ourClaims(facts), (claim) => followClaim(facts, claim))),
    ...Object.entries(facts.ledger.removals).flatMap(([key, removal]) => decideRemoval(facts, key, removal)),
    ...Object.keys(facts.ledger.revocations).map((id): Effect[] => [
      { kind: "revokeToken", id },
      { kind: "afterwards", records: [forget("revocations", id)] },
    ]),
    dropLaunchesWithNoClaim(facts),
  ];
}

function followClaim(facts: Facts, claim: NodeClaim): Effect[][] {
  const attempt = attemptOf(facts, claim);
  const node = nodeOf(facts, claim);
  if (attempt && (isRegistered(claim) || isDeleting(claim)) && !removalOf(facts, claim)) {
    const lost = ifMachineLost(facts, claim, attempt);
    if (lost) return [lost];
  }
  if (isDeleting(claim)) {
    const hurry = node && hasSpotNotice(node) ? tightenDeadline(claim, facts.nowMs + SPOT_NOTICE_MS) : [];
    return hurry.length > 0 ? [hurry] : decideTermination(facts, claim);
  }
  const finalizer = setFinalizer(claim, FINALIZER.termination, true);
  if (finalizer.length > 0) return [finalizer];
  if (!isRegistered(claim)) return [followLaunch(facts, claim)];
  return attempt ? [followNode(facts, claim, attempt, node)] : [];
}

/** Deleted, deallocated or preempted from outside. Its pods are dead already, so there is nothing to drain. */
function ifMachineLost(facts: Facts, claim: NodeClaim, attempt: Attempt): Effect[] | undefined {
  const read = facts.machines.get(keyOf(attempt.machineId));
  const state = read?.state !== "found" ? read?.state : read.value.hasLostVm ? "stopped" : read.value.state;
  const reason = { absent: "MachineGone", deleting: "MachineGone", stopped: "MachineStopped" }[state as string];
  return reason ? removeMachineOf(facts, claim, attempt, reason, !!openLaunchOf(facts, claim)?.current) : undefined;
}

function followNode(facts: Facts, claim: NodeClaim, attempt: Attempt, node: Node | undefined): Effect[] {
  const removal = removalOf(facts, claim);
  if (removal)
    return deleteClaim(facts, claim, removal.reason, "Its machine was deleted, stopped or preempted in Azure");
  const upgrade = followUpgrade(facts, claim);
  if (upgrade) return upgrade;
  if (!node) {
    // The two lists are not one snapshot. A Node of that name with another provider ID is another machine's.
    const name = claim.status?.nodeName;
    const confirm: Effect[] =
      name && !facts.nodes.has(name) ? [{ kind: "confirmAbsent", ref: { kind: "Node", name } }] : [];
    return [...confirm, ...deleteClaim(facts, claim, "NodeDeleted", "Its Node is gone", false)];
  }
  if (isDeleting(node)) return deleteClaim(facts, claim, "NodeDeleted", "Its Node was deleted", false);
  if (hasSpotNotice(node)) {
    const message = "Azure is about to take back this spot VM";
    return deleteClaimBy(facts, claim, facts.nowMs + SPOT_NOTICE_MS, "SpotPreempted", message);
  }
  const reopening = reopenNode(facts, claim, node);
  if (reopening.length > 0) return reopening;
  if (isInitialized(claim)) return updateTags(facts, claim, attempt);
  return [...decideInitialization(facts, claim, node), ...restartEarlyDaemons(facts, claim, node)];
}

const tagsHashOf = perObject(({ spec }: NodeClass) => tagsHash(spec.tags));

/** The class's tags, if they have changed since the claim's machine got them. */
export function changedTags(facts: Facts, claim: NodeClaim): Tags | undefined {
  const nodeClass = classOf(facts, claim);
  if (!nodeClass || tagsHashOf(nodeClass) === claim.metadata.annotations?.[ANNOTATION.tagsHash]) return undefined;
  return isAllowed(nodeClass, facts.cluster) ? (nodeClass.spec.tags ?? {}) : undefined;
}

function updateTags(facts: Facts, claim: NodeClaim, { machineId, number }: Attempt): Effect[] {
  const read = facts.machines.get(keyOf(machineId));
  // Tagging a machine makes it ours to delete, so it must be ours already.
  if (read?.state !== "found" || !isMachineOf(facts, read.value, claim.metadata.name)) return [];
  const tags = changedTags(facts, claim);
  if (!tags) return [];
  const wanted = machineTags(facts, claim, number, tags);
  // Only those that were made with it: an adopted machine's parts have tags of their own.
  const isOwnPart = (id: string) => VM.isOurName(nameIn(keyOf(id)), facts.installation, facts.cluster.name);
  return [
    { kind: "setTags", id: machineId, tags: { ...tagsBeside(wanted, keptTags(claim, read.value.tags)), ...wanted } },
    ...(read.value.partIds ?? []).filter(isOwnPart).map((id): Effect => ({ kind: "setTags", id, tags: wanted })),
    ...annotate(claim, { [ANNOTATION.tagsHash]: tagsHash(tags) }),
  ];
}

/** A claim that went without its finalizer, in mid-launch, leaves a machine that nothing will ever use. */
function dropLaunchesWithNoClaim(facts: Facts): Effect[] {
  return Object.entries(facts.ledger.launches).flatMap(([uid, { claim, current }]) => {
    if (facts.claims.get(claim)?.metadata.uid === uid) return [];
    const key = keyOf(current?.attempt.machineId ?? "");
    // One with a Node may be at work, so it is left to the collection of orphans.
    const isUnused = current && !facts.ledger.removals[key] && !facts.nodesByMachine.has(key);
    return [forget("launches", uid), ...(isUnused ? abandonAttempt(facts, uid, current, "ClaimGone") : [])];
  });
}
