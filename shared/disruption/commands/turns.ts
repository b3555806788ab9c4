// A queued command's nodes are drained in turns, within the budget.
import { spareReplicas } from "../../lifecycle/remove/rolling-drain.ts";
import { record, requeueAt, type Effect } from "../../model/effects.ts";
import type { Facts } from "../../model/facts.ts";
import type { Command } from "../../model/ledger/disruption.ts";
import { uidOf } from "../../model/objects.ts";
import { SECOND } from "../../util/time.ts";
import { withinBudgets } from "../candidates/budgets.ts";
import { uidsByClaim, type DisruptableNode } from "../candidates/disruptable-nodes.ts";
import { movablePodsOf } from "./moves.ts";
import { type Progress, provisioned } from "./progress.ts";

/** A queued node's turn comes once the pods moved before are Ready, and the budget has room. */
export function startTurns(facts: Facts): Effect[] {
  const waiting = provisioned(facts)
    .filter(({ command }) => command.queued)
    .sort((a, b) => a.command.startedAtMs - b.command.startedAtMs);
  const started: DisruptableNode[] = [];
  return waiting.flatMap((progress) => {
    const free = progress.candidates.filter(({ movable }) => movable.every((pod) => spareReplicas(facts, pod) > 0));
    const next = withinBudgets(facts, [...started, ...free], progress.method.budget).filter((node) =>
      free.includes(node),
    );
    started.push(...next);
    return [
      ...(next.length > 0 ? unqueue(facts, progress, next) : []),
      // Nothing reports a pod that turns Ready.
      ...(free.length < progress.candidates.length ? [requeueAt(facts.nowMs + 5 * SECOND)] : []),
    ];
  });
}

/** Nodes whose turn comes before that of the others get a command of their own. */
function unqueue(facts: Facts, { id, command, candidates }: Progress, next: DisruptableNode[]): Effect[] {
  const later = candidates.filter((node) => !next.includes(node));
  if (later.length === 0) return [record("commands", id, { ...command, queued: undefined })];
  const partFor = (nodes: DisruptableNode[]): Command => {
    const uids = new Set(movablePodsOf(nodes).map(uidOf));
    const destinations = Object.entries(command.destinations).map(
      ([name, pods]) => [name, pods.filter((uid) => uids.has(uid))] as const,
    );
    return {
      ...command,
      claims: uidsByClaim(nodes),
      destinations: Object.fromEntries(destinations),
      startedAtMs: facts.nowMs,
    };
  };
  return [
    record("commands", `${id}/${next[0]!.name}`, { ...partFor(next), queued: undefined }),
    record("commands", id, { ...partFor(later), begun: true }),
  ];
}
