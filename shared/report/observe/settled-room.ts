// Spare room in an estimate: it is placed as a pass would place it, and follows each move.
import type { Pod } from "../../api/core/kubernetes.ts";
import { placeRoom, turnsOf } from "../../lifecycle/room/place-room.ts";
import type { Facts, Workloads } from "../../model/facts.ts";
import type { Ledger } from "../../model/ledger/ledger.ts";
import { isVirtual, type RoomSource } from "../../model/room/room.ts";
import type { Plan } from "../../scheduling/types.ts";

const withRoom = (facts: Facts, room: Ledger["room"]): Facts => ({ ...facts, ledger: { ...facts.ledger, room } });

/** On the nodes that there are. A request's booking is left out, as it soon ends. */
export function withRoomPlaced(given: Facts, workloads: Workloads): Facts {
  const sources = [...(given.roomSources ?? [])].filter(([, { request }]) => !request);
  const known = Object.entries(given.ledger.room).filter(([key]) => sources.some(([other]) => other === key));
  const roomSources = sources.length > 0 ? new Map(sources) : undefined;
  let facts = withRoom({ ...given, roomSources }, Object.fromEntries(known));
  const cluster = { ...given.cluster, caps: { nodes: 0 } };
  const earlier: RoomSource[] = [];
  for (const turn of turnsOf(facts)) {
    const room = { ...facts.ledger.room };
    for (const effect of placeRoom({ ...facts, cluster }, workloads, turn, earlier, "").decisions.flat())
      if (effect.kind === "record" && effect.section === "room")
        room[effect.key] = effect.value as Ledger["room"][string];
    facts = withRoom(facts, room);
    earlier.push(...turn);
  }
  return facts;
}

/** Nodes go by their claims' names. */
export function withRoomMoved(facts: Facts, arrivals: Plan["placements"]): Facts {
  if (!facts.roomSources) return facts;
  const moved = new Map<Pod | undefined, string>(
    arrivals.flatMap(({ node, pods }) => pods.filter(isVirtual).map((pod) => [pod, node] as const)),
  );
  const room = Object.entries(facts.ledger.room).map(([key, entry]) => {
    const { pods } = facts.roomSources!.get(key)!;
    const places = Object.entries(entry.nodes).flatMap(([node, indexes]) =>
      indexes.map((index) => ({ index, node: moved.get(pods[index]) ?? node })),
    );
    const nodes = [...Map.groupBy(places, ({ node }) => node)].map(
      ([node, here]) => [node, here.map(({ index }) => index)] as const,
    );
    return [key, { ...entry, nodes: Object.fromEntries(nodes) }] as const;
  });
  return withRoom(facts, Object.fromEntries(room));
}
