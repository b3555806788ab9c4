// Why a node is, or is not, being removed: for `explain`, and for events.
import { conditionOf, timestampOf } from "../api/core/conditions.ts";
import type { NodeClaim } from "../api/resources/node-claim.ts";
import { isInitialized, isOurs, isStandaloneKaito, poolOf } from "../model/claims.ts";
import { releasedAmong } from "../model/workloads/deployments.ts";
import { inform, record, requeueAt, warn, type Effect } from "../model/effects.ts";
import type { Facts, Workloads } from "../model/facts.ts";
import { isDeleting, uidOf } from "../model/objects.ts";
import { isPaused, pauseWords } from "../model/pause.ts";
import { podName } from "../model/workloads/pods.ts";
import { sourceKeysOn } from "../model/room/room.ts";
import { counted } from "../util/figures.ts";
import { consolidatableAtMs } from "./candidates/activity.ts";
import { blockerOf, lastingBlocker, podBudgetRefusal } from "./candidates/blockers.ts";
import { disruptableNode, informBoth, isStatic, type DisruptableNode } from "./candidates/disruptable-nodes.ts";
import { sentenceFor } from "./commands/moves.ts";
import { searchResultOn } from "./commands/searches.ts";
import type { Blocker, Method } from "./methods/method.ts";
import { methodOf, METHODS } from "./methods/methods.ts";
import { healthFaultOfClaim, repairBlocker } from "./repair/repair.ts";

/** `reason` is `removalReason` in the JSON of `explain`, and the docs list them. `message` has no last full stop. */
const why = (reason: string, message: string): Blocker => ({ reason, message });

const methodFor = (facts: Facts, node: DisruptableNode) => METHODS.find((method) => method.appliesTo(facts, node));

const leadOf = (method: Method, node: DisruptableNode) => (method.describe ? `${method.describe(node)}. ` : "");

/** It never runs the planner, but reads what the last search stored. */
export function whyKept(facts: Facts, workloads: Workloads, claim: NodeClaim): Blocker {
  if (!isOurs(claim)) return why("NotOurs", "Another controller launched it, so it is left alone until joinery adopt");
  const under = whatIsUnderWay(facts, claim);
  if (under) return under;
  if (isStandaloneKaito(facts, claim))
    return why("Kaito", "KAITO decides when it goes, so it is never consolidated or expired");
  const candidate = disruptableNode(facts, claim.metadata.name);
  const method = candidate && methodFor(facts, candidate);
  if (isPaused(facts)) return why("Paused", (method ? leadOf(method, candidate) : "") + pauseWords(facts.cluster));
  if (!poolOf(facts, claim)) return why("NoPool", "It is in no pool, so it never drifts and is never consolidated");
  if (!candidate) return why("Terminating", "Its Node or its pool is being deleted");
  return method ? whyNotYet(facts, workloads, candidate, method) : whyNoMethod(facts, candidate);
}

function whatIsUnderWay(facts: Facts, claim: NodeClaim): Blocker | undefined {
  const { name } = claim.metadata;
  if (isDeleting(claim)) {
    const causes = ["DisruptionReason", "Drained"].flatMap((type) => conditionOf(claim, type)?.message || []);
    return why("Terminating", ["It is being removed", ...causes].join(". "));
  }
  const command = Object.values(facts.ledger.commands).find(({ claims }) => Object.hasOwn(claims, name));
  const [released] = releasedAmong(disruptableNode(facts, name)?.pods ?? []);
  if (command && released) {
    const untilMs = facts.ledger.surges[uidOf(released)]?.untilMs;
    const wait = `It is drained once pod ${podName(released)} has a Ready successor`;
    const limit = untilMs ? `, and kept if that is not so by ${timestampOf(untilMs)}` : "";
    return why("Surging", `${command.summary} (${command.reason}). ${wait}${limit}`);
  }
  if (command) {
    const wait = command.replacements.length > 0 ? `once ${command.replacements.join(", ")} can take its pods` : "next";
    const turn = command.queued ? ", when the pods moved before are Ready and the budget allows" : "";
    return why("Replacing", `${command.summary} (${command.reason}). It is drained ${wait}${turn}`);
  }
  const fault = healthFaultOfClaim(facts, claim);
  if (fault && (isInitialized(claim) || fault.dueAtMs <= facts.nowMs)) {
    const blocker = repairBlocker(facts, claim, fault);
    if (blocker) return why("RepairBlocked", `${fault.message}, but repair is paused: ${blocker}`);
    return why(
      "Unhealthy",
      `${fault.message}. It is replaced at ${timestampOf(Math.max(fault.dueAtMs, facts.nowMs))} unless it recovers`,
    );
  }
  if (!isInitialized(claim)) return why("Starting", "It is still starting");
  const proposal = Object.values(facts.ledger.proposals).find(({ claims }) => Object.hasOwn(claims, name));
  if (!proposal) return undefined;
  const state = methodOf(proposal).validation?.state;
  return why("Proposed", `It is ${state}, and goes at ${timestampOf(proposal.notBeforeMs)} if that still holds then`);
}

export function whyNoMethod(facts: Facts, candidate: DisruptableNode): Blocker {
  const { pool, isEmpty, movable } = candidate;
  const { consolidateAfter, consolidationPolicy } = pool.spec.disruption;
  const name = `Pool ${pool.metadata.name}`;
  if (isStatic(pool))
    return why("Static", `${name} keeps ${counted(pool.spec.replicas!, "replica")}, whatever the pods need`);
  const atMs = consolidatableAtMs(facts, candidate);
  if (atMs === Infinity) return why("ConsolidationOff", `${name} has consolidateAfter: Never`);
  if (!isEmpty && consolidationPolicy === "WhenEmpty") {
    const use =
      movable.length > 0
        ? `runs ${counted(movable.length, "pod")}`
        : `holds room for ${sourceKeysOn(facts, candidate.name)[0]}`;
    return why("NotEmpty", `${name} removes only empty nodes, and this one ${use}`);
  }
  return why(
    "TooYoung",
    `Its pods must be unchanged for ${consolidateAfter} (consolidateAfter), which is at ${timestampOf(atMs)}`,
  );
}

function whyNotYet(facts: Facts, workloads: Workloads, candidate: DisruptableNode, method: Method): Blocker {
  const lead = leadOf(method, candidate);
  const blocker = blockerOf(facts, candidate, method);
  if (blocker) return why(blocker.reason, lead + blocker.message);
  const stored = searchResultOn(facts, method, candidate.name);
  // What the PodDisruptionBudgets say now outranks what they said then.
  const refusal =
    podBudgetRefusal(facts, workloads, candidate, method) ?? (stored?.reason !== "PodDisruptionBudget" && stored);
  if (refusal) return why(refusal.reason, lead + sentenceFor(refusal));
  return why("AwaitingSearch", `${lead}Nothing protects it, and it has yet to get its turn`);
}

/** Says once what blocks a node that would otherwise go, and wakes up when a blocker ends. */
export function announceBlockers(facts: Facts, candidate: DisruptableNode): Effect[] {
  const { name, pool } = candidate;
  const method = methodFor(facts, candidate);
  const untilMs = method && blockerOf(facts, candidate, method)?.untilMs;
  const effects = untilMs ? [requeueAt(untilMs)] : [];
  const { reason, message = "" } = (method && lastingBlocker(facts, candidate, method)) ?? {};
  if (reason === facts.ledger.holds[name]) return effects;
  effects.push(record("holds", name, reason));
  if (reason === "Budget") effects.push(inform(pool, "DisruptionBlocked", message));
  else if (reason) effects.push(...informBoth(candidate, "DisruptionBlocked", message));
  if (reason === "DriftedFromBirth") effects.push(warn(pool, "DisruptionBlocked", message));
  return effects;
}
