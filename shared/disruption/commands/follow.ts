// Takes each command a step further, or rolls it back.
import { conditionOf } from "../../api/core/conditions.ts";
import { TAINT } from "../../api/names.ts";
import type { NodeClaim } from "../../api/resources/node-claim.ts";
import { taintDisrupted } from "../../lifecycle/remove/drain.ts";
import { deleteClaim, leavingNodes, nodeOf } from "../../model/claims.ts";
import { commandedClaims } from "../../model/commands.ts";
import { forget, inform, note, record, requeueAt, setStatus, type Effect } from "../../model/effects.ts";
import type { Facts } from "../../model/facts.ts";
import { runsWorkloads } from "../../model/nodes/new-nodes.ts";
import { findTaint, taintsWithout } from "../../model/nodes/nodes.ts";
import { isDeleting, uidOf } from "../../model/objects.ts";
import { SECOND } from "../../util/time.ts";
import { nominatedUntilMs } from "../candidates/blockers.ts";
import { disruptableNodes, informBoth } from "../candidates/disruptable-nodes.ts";
import { readyCommands, nominatePods } from "./commit.ts";
import { KEEPS_BUDGET_MS, claimsNamed, type Progress, allCommands, failureOf, preparedCommands } from "./progress.ts";
import { backOffNodes } from "./start.ts";
import { startTurns } from "./turns.ts";

function unusedReplacements(facts: Facts, { command }: Progress): NodeClaim[] {
  const isWanted = (claim: NodeClaim) => {
    const { name } = claim.metadata;
    const isPromised = Object.values(facts.ledger.commands).some(
      (other) => other !== command && name in other.destinations,
    );
    const isNominated = nominatedUntilMs(facts, name) > 0;
    return isPromised || isNominated || runsWorkloads(facts, nodeOf(facts, claim));
  };
  return claimsNamed(facts, command.replacements).filter((claim) => !isDeleting(claim) && !isWanted(claim));
}

/** The Nodes that would go with the moves that are about to be called off. */
export const spareReplacementNodes = (facts: Facts): string[] =>
  allCommands(facts).flatMap((progress) => {
    const names = unusedReplacements(facts, progress).flatMap((claim) => nodeOf(facts, claim)?.metadata.name ?? []);
    return names.length > 0 && progress.command.state !== "removing" && failureOf(facts, progress) ? names : [];
  });

function rollBack(facts: Facts, progress: Progress, failure: string): Effect[] {
  const { id, command, candidates } = progress;
  const message = `Called off: ${failure}`;
  const unused = unusedReplacements(facts, progress);
  const pool = candidates[0]?.pool.metadata.name;
  // The command outlives its unused replacements, so a crash here loses none of them.
  return [
    ...unused.flatMap((claim) => deleteClaim(facts, claim, "ReplacementUnused", message, false)),
    {
      kind: "afterwards",
      records: [forget("commands", id), ...backOffNodes(facts, candidates, failure, command.replacements.length)],
    },
    note({ action: "rollBack", reason: command.reason, message: `${command.summary}. ${message}`, pool }),
    ...candidates.flatMap((candidate) => informBoth(candidate, "DisruptionBlocked", message)),
  ];
}

function advance(facts: Facts, progress: Progress): Effect[][] {
  const { id, command, candidates, awaited, deadlineMs } = progress;
  const { reason, summary } = command;
  if (command.state === "removing") {
    const left = claimsNamed(facts, Object.keys(command.claims)).filter(
      (claim) => uidOf(claim) === command.claims[claim.metadata.name] && !isDeleting(claim),
    );
    if (left.length === 0) return [[forget("commands", id)]];
    return left.map((claim) => [
      ...deleteClaim(facts, claim, reason, summary, false),
      ...[claim, nodeOf(facts, claim) ?? []]
        .flat()
        .map((object) => inform(object, "DisruptionTerminating", `${reason}: ${summary}`)),
    ]);
  }

  // Something else has taken its nodes, and their pods can use the replacements.
  if (candidates.length === 0) return [[forget("commands", id), ...nominatePods(facts, [progress])]];
  const failure = failureOf(facts, progress);
  if (failure) return [rollBack(facts, progress, failure)];
  const marks = (command.queued ? [] : candidates).map(({ claim, node }) => [
    ...taintDisrupted(node, facts.nowMs),
    ...setStatus(claim, [{ type: "DisruptionReason", status: "True", reason, message: summary }], facts.nowMs),
  ]);
  const waits = awaited.flatMap((claim) => [
    ...(command.replacements.includes(claim.metadata.name)
      ? [inform(claim, "DisruptionLaunching", `${reason}: ${summary}`)]
      : []),
    inform(claim, "DisruptionWaitingReadiness", "Nothing is drained until this node is initialized"),
  ]);
  const isSlow = awaited.length > 0 && !command.queued && facts.nowMs >= command.startedAtMs + KEEPS_BUDGET_MS;
  return [
    ...marks,
    waits,
    isSlow ? [record("commands", id, { ...command, queued: true })] : [],
    [requeueAt(deadlineMs)],
  ];
}

/** A taint or a condition with no command is left over from a roll-back or a lost ledger. */
function clearLeftoverMarks(facts: Facts): Effect[][] {
  const commanded = commandedClaims(facts);
  const leaving = new Set(leavingNodes(facts));
  return disruptableNodes(facts)
    .filter(({ name, node }) => !commanded.has(name) && !leaving.has(node))
    .map(({ claim, node }) => {
      const effects: Effect[] = [];
      if (findTaint(node, TAINT.disrupted)) {
        const taints = taintsWithout(node, TAINT.disrupted);
        effects.push({ kind: "patch", object: node, patch: { spec: { taints } } });
      }
      if (conditionOf(claim, "DisruptionReason"))
        effects.push(...setStatus(claim, [{ type: "DisruptionReason", status: "absent" }], facts.nowMs));
      return effects;
    });
}

/** The next step of every command, short of the point of no return. */
export function followCommands(facts: Facts): Effect[][] {
  return [
    ...allCommands(facts).flatMap((each) => advance(facts, each)),
    startTurns(facts),
    readyCommands(facts).length < preparedCommands(facts).length ? [requeueAt(facts.nowMs + 5 * SECOND)] : [],
    ...clearLeftoverMarks(facts),
  ];
}
