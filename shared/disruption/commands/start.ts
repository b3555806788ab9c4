// A command is stored, waits for its replacements, and is then committed or rolled back. This is its first step.
import { journalFields } from "../../model/claims.ts";
import { note, record, type Effect } from "../../model/effects.ts";
import type { Facts } from "../../model/facts.ts";
import { podName } from "../../model/workloads/pods.ts";
import { HOUR, SECOND } from "../../util/time.ts";
import { uidsByClaim, type DisruptableNode } from "../candidates/disruptable-nodes.ts";
import type { Method } from "../methods/method.ts";
import { movablePodsOf, type CommandPlan } from "./moves.ts";

/** The record comes first, so that a crash leaves nothing that no command accounts for. */
export function startCommand(facts: Facts, { reason, queues }: Method, id: string, plan: CommandPlan): Effect[] {
  const { candidates, replacements, destinations, summary, saving, events = [] } = plan;
  // Nodes that hold only room stay open to pods until their replacements are ready.
  const isForRoom = candidates.every(({ movable, room }) => movable.length === 0 && room.length > 0);
  const queued = queues || (isForRoom && replacements.length > 0);
  return [
    record("commands", id, {
      reason,
      claims: uidsByClaim(candidates),
      replacements: replacements.map(({ metadata }) => metadata.name),
      destinations,
      state: "replacing",
      ...(queued && { queued }),
      startedAtMs: facts.nowMs,
      summary,
    }),
    note({
      action: "disrupt",
      reason,
      decision: replacements.length > 0 ? "replace" : "delete",
      message: summary,
      ...(candidates.length === 1 ? journalFields(candidates[0]!.claim) : { pool: candidates[0]!.pool.metadata.name }),
      pods: movablePodsOf(candidates).slice(0, 20).map(podName),
      pricePerHour: saving && -saving,
    }),
    ...replacements.flatMap((claim): Effect[] => [
      { kind: "create", claim },
      note({ action: "plan", reason, message: summary, ...journalFields(claim) }),
    ]),
    ...events,
  ];
}

/** Keeps a failed move's nodes out of the next ones, for longer each time. Each machine that it bought counts as a try. */
export function backOffNodes(facts: Facts, candidates: DisruptableNode[], message: string, machines = 0): Effect[] {
  return candidates.map(({ name }) => {
    const failures = (facts.ledger.setbacks[name]?.failures ?? 0) + Math.max(1, machines);
    const untilMs = facts.nowMs + Math.min(HOUR, 10 * SECOND * 6 ** (failures - 1));
    return record("setbacks", name, { failures, untilMs, message, atMs: facts.nowMs });
  });
}
