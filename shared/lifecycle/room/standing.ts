import { isInitialized } from "../../model/claims.ts";
import type { Facts } from "../../model/facts.ts";
import { roomSourcesOf, type RoomSource } from "../../model/room/room.ts";
import { sumOf } from "../../util/figures.ts";

/** For how many of a source's pods there is room. */
export interface Standing {
  wanted: number;
  ready: number;
  /** On nodes that are on their way. */
  coming: number;
  missing: number;
  /** Why they are missing. */
  reason?: string;
}

export function standingOf(facts: Facts, { key, pods }: Pick<RoomSource, "key" | "pods">): Standing {
  const { nodes = {}, reason } = facts.ledger.room[key] ?? {};
  const isReady = (name: string) => {
    const claim = facts.claims.get(name);
    return claim ? isInitialized(claim) : facts.nodes.has(name);
  };
  const count = (isIn: (name: string) => boolean) =>
    sumOf(Object.entries(nodes), ([name, { length }]) => (isIn(name) ? length : 0));
  const ready = count(isReady);
  const coming = count((name) => facts.claims.has(name) && !isReady(name));
  return { wanted: pods.length, ready, coming, missing: pods.length - ready - coming, reason };
}

export function standingWords({ wanted, ready, coming, missing, reason }: Standing): string {
  return [
    `There is room for ${ready} of ${wanted} ${wanted === 1 ? "pod" : "pods"}`,
    ...(coming > 0 ? [`Nodes for ${coming} are on their way`] : []),
    ...(missing > 0
      ? [reason ? `${missing} cannot be placed: ${reason}` : `No node is bought yet for ${missing}`]
      : []),
  ].join(". ");
}

/** The requests that have begun to buy, and have yet to make up for a node. */
export const shortRequests = (facts: Facts): RoomSource[] =>
  roomSourcesOf(facts).filter((source) => {
    const { missing, reason } = standingOf(facts, source);
    return source.request?.buys && Object.hasOwn(facts.ledger.room, source.key) && missing > 0 && !reason;
  });
