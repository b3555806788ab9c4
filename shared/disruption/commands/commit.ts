// A command's point of no return.
import type { Pod } from "../../api/core/kubernetes.ts";
import { NOMINATION_MS } from "../../lifecycle/provision/nominations.ts";
import { holdsMove } from "../../lifecycle/remove/lone-replicas.ts";
import { isTurnOf } from "../../lifecycle/remove/rolling-drain.ts";
import { record, type Effect } from "../../model/effects.ts";
import type { Facts } from "../../model/facts.ts";
import { isVirtualUid } from "../../model/room/room.ts";
import { areFresh } from "../candidates/disruptable-nodes.ts";
import { SHORTEST_TIMEOUT_MS, type Progress, preparedCommands } from "./progress.ts";

/** Commands whose nodes are tainted, and that need not wait for a successor, or for the pods that were moved before. */
export function readyCommands(facts: Facts): Progress[] {
  const ahead: Pod[] = [];
  return preparedCommands(facts).filter(({ candidates, pods, hasGracePeriod, deadlineMs }) => {
    if (candidates.some((candidate) => candidate.pods.some((pod) => holdsMove(facts, pod)))) return false;
    const mustWait =
      hasGracePeriod && facts.nowMs < deadlineMs - SHORTEST_TIMEOUT_MS / 2 && !isTurnOf(facts, pods, ahead);
    if (!mustWait) ahead.push(...pods);
    return !mustWait;
  });
}

/** The point of no return, taken only on pods that were read after the taint. */
export function commitCommands(facts: Facts): Effect[] {
  const ready = readyCommands(facts).filter(({ candidates }) => areFresh(facts, candidates));
  return [
    ...ready.map(({ id, command }) => record("commands", id, { ...command, state: "removing" })),
    ...nominatePods(facts, ready),
    ...[...Map.groupBy(ready, ({ method }) => method)].flatMap(
      ([method, all]) =>
        method.onCommit?.(
          facts,
          all.map(({ command }) => command),
        ) ?? [],
    ),
  ];
}

/** Turns the room that commands hold into nominations, which provisioning keeps up for as long as the drain lasts. */
export function nominatePods(facts: Facts, commands: Progress[]): Effect[] {
  const destinations = commands.flatMap(({ command }) => Object.entries(command.destinations));
  return [...Map.groupBy(destinations, ([name]) => name)].map(([name, entries]) => {
    const moved = entries.flatMap(([, uids]) => uids).filter((uid) => !isVirtualUid(uid));
    const pods = [...(facts.ledger.nominations[name]?.pods ?? []), ...moved];
    return record("nominations", name, { pods, untilMs: facts.nowMs + NOMINATION_MS });
  });
}
