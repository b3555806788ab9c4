// An edit may be the cure, so what was learnt of a pool holds only until it or its class changes.
import { ANNOTATION } from "../../api/names.ts";
import type { NodePool } from "../../api/resources/node-pool.ts";
import { classOfPool, ourPools } from "../../model/claims.ts";
import type { Facts } from "../../model/facts.ts";
import { digest } from "../../util/digest.ts";

export const howToRetry = ({ metadata }: NodePool): string =>
  `To try again at once, edit the pool or its class, or run: kubectl annotate nodepool ${metadata.name} --overwrite ${ANNOTATION.retry}=$(date +%s)`;

export function generationOf(facts: Facts, pool: NodePool): string {
  const nodeClass = classOfPool(facts, pool);
  const retry = pool.metadata.annotations?.[ANNOTATION.retry];
  const specs = [pool, nodeClass].map((object) => `${object?.metadata.uid}:${object?.metadata.generation}`);
  return [...specs, ...(retry === undefined ? [] : [digest(8, retry)])].join("/");
}

export function isCurrent(facts: Facts, { pool: name, generation }: { pool: string; generation?: string }): boolean {
  const pool = facts.pools.get(name);
  return pool !== undefined && generation === generationOf(facts, pool);
}

export const generationOfAll = (facts: Facts): string =>
  digest(8, ...ourPools(facts).map((pool) => generationOf(facts, pool)));
