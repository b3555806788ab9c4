// What a running machine costs now, and what there is on it to share that among.
import type { Node } from "../../api/core/kubernetes.ts";
import type { NodeClaim } from "../../api/resources/node-claim.ts";
import { parseResources } from "../../api/core/quantity.ts";
import { typeOf } from "../../disruption/candidates/prices.ts";
import { takenByRoom } from "../../lifecycle/room/cost.ts";
import { attemptOf, poolNameOf } from "../../model/claims.ts";
import { presentCover, presentMachines } from "../../model/machines/commitments.ts";
import { podsOn, type Facts } from "../../model/facts.ts";
import { sizeIn } from "../../model/machines/sizes.ts";
import { uidOf } from "../../model/objects.ts";
import { roomBySourceOn, sourceKeysOn } from "../../model/room/room.ts";
import { claimedGpus } from "../../scheduling/devices/pod-claims.ts";
import { perObject } from "../../util/memo.ts";
import { amountsOf } from "../status/node-rows.ts";
import type { Life } from "./stored.ts";

const capacityOf = perObject(({ status }: Node) => amountsOf(parseResources(status?.capacity ?? status?.allocatable)));

/** At today's price, since spot's moves. While the catalog cannot be read, the last one stands. */
export function priced(facts: Facts, key: string, life: Life, claim?: NodeClaim, node?: Node): Life {
  const attempt = claim && attemptOf(facts, claim);
  const { isOthers, ...ours } = life;
  const size = sizeIn(facts, life.location, life.size);
  const list = size?.prices[life.capacityType] ?? life.list;
  const offering = (claim && typeOf(facts, claim))?.offerings.find(
    ({ zone, capacityType }) => zone === attempt?.zone && capacityType === life.capacityType,
  );
  const { uncovered, prepaid } = presentCover(facts).sharesOf(facts.commitments && presentMachines(facts).get(key)?.vm);
  const net = size ? (offering?.priceOverlaid ? offering.price : list) * uncovered + list * prepaid : life.net;
  const next = { ...(claim && isOthers ? ours : life), pool: (claim && poolNameOf(claim)) ?? life.pool, list, net };
  if (!node) return next;
  const { cpu, memory, gpus } = capacityOf(node);
  const cards = size?.gpus || gpus;
  const { claimedGpus, room, ...rest } = next;
  const held = {
    claimedGpus: facts.devices?.problem ? claimedGpus : gpusClaimedOn(facts, node),
    room: roomKeptOn(facts, (claim ?? node).metadata.name, room),
  };
  return {
    ...rest,
    node: { name: node.metadata.name, cpu, memory, gpus: gpus || cards, cards },
    ...(held.claimedGpus && { claimedGpus: held.claimedGpus }),
    ...(held.room.length > 0 && { room: held.room }),
  };
}

function gpusClaimedOn(facts: Facts, node: Node): Life["claimedGpus"] {
  if (!facts.devices) return undefined;
  const held = podsOn(facts, node).map((pod) => [uidOf(pod), claimedGpus(pod, facts.devices)] as const);
  return held.some(([, gpus]) => gpus > 0) ? Object.fromEntries(held.filter(([, gpus]) => gpus > 0)) : undefined;
}

/** A source that this pass has not read keeps what it had. */
function roomKeptOn(facts: Facts, name: string, before: Life["room"] = []): NonNullable<Life["room"]> {
  const read = roomBySourceOn(facts, name);
  return sourceKeysOn(facts, name).flatMap((source) => {
    const pods = read.find((each) => each.source.key === source)?.pods;
    if (!pods) return before.filter((each) => each.source === source);
    const { cpu, memory, gpus } = amountsOf(takenByRoom(facts, name, pods));
    return { source, cpu, memory, gpus };
  });
}
