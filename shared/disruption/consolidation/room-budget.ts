// Headroom's budget is at list prices. A replacement that is cheaper only after commitments or overlays may be over it,
// and would then be given up and bought again.
import { listPrice } from "../../lifecycle/pools/offerings.ts";
import { roomCost } from "../../lifecycle/room/cost.ts";
import { SPENT_AT_MOST } from "../../lifecycle/room/own-nodes.ts";
import { attemptOf } from "../../model/claims.ts";
import type { Facts } from "../../model/facts.ts";
import { uidOf } from "../../model/objects.ts";
import { isVirtualUid, sourceKeysOn } from "../../model/room/room.ts";
import { sumOf } from "../../util/figures.ts";
import type { Move, Refusal } from "../commands/moves.ts";

export function overRoomBudget(facts: Facts, { candidates, replacements }: Move): Refusal | undefined {
  const forRoom = replacements.filter(({ pods }) => pods.every((pod) => isVirtualUid(uidOf(pod))));
  for (const source of forRoom.length > 0 ? (facts.roomSources?.values() ?? []) : []) {
    if (!source.mostForOwnNodes) continue;
    const own = new Set(source.pods.map(uidOf));
    const bought = forRoom.filter(({ pods }) => pods.some((pod) => own.has(uidOf(pod))));
    const going = candidates.filter(
      ({ name, movable }) => movable.length === 0 && sourceKeysOn(facts, name).includes(source.key),
    );
    const added =
      sumOf(bought, ({ instanceType, offering }) => listPrice(instanceType, offering)) -
      sumOf(going, ({ claim }) => attemptOf(facts, claim)?.pricePerHour ?? 0);
    if (added > 0 && roomCost(facts, source.key).alone + added > source.mostForOwnNodes(facts) * SPENT_AT_MOST)
      return { reason: "NoCheaperWay", detail: "A cheaper node would be over its headroom's budget at list prices" };
  }
  return undefined;
}
