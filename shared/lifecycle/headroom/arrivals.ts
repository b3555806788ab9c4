// A pool's bursts: the pods by which it grew within the time that a new node takes. Pods that only take the place of
// others, as after an eviction, are no part of one.
import * as z from "zod";
import type { Pod } from "../../api/core/kubernetes.ts";
import type { NodePool } from "../../api/resources/node-pool.ts";
import { isInitialized, nodeOf, ourClaims, poolOf, turnedAtMs } from "../../model/claims.ts";
import { podsOn, type Facts } from "../../model/facts.ts";
import { podsWaitingFor } from "../../model/nodes/new-nodes.ts";
import { isDeleting } from "../../model/objects.ts";
import { isReleased, isWorkload } from "../../model/workloads/pods.ts";
import { consumedBy } from "../../model/room/requests.ts";
import { sumOf } from "../../util/figures.ts";
import { createdAtMs, DAY, MINUTE } from "../../util/time.ts";
import { leftOver, shapeOf, shapeSchema, sizeOfAll, type Counts, type Shape } from "./shapes.ts";

export const REMEMBER_MS = DAY;
/** A window outlasts a usual boot by this much, since some are slower, and a refill starts a moment late. */
const WINDOW = { factor: 1.5, leastMs: MINUTE, mostMs: 15 * MINUTE, unknownMs: 2 * MINUTE };

const counts = z.record(z.string(), z.int().positive());

export const arrivalsSchema = z
  .object({
    shapes: z.record(z.string(), shapeSchema),
    /** The pool's pods when the last window ended. */
    base: z.object({ atMs: z.number(), pods: counts }),
    /** A window opens when the pool grows. Its `pods` are the most that it has grown by since. */
    open: z.object({ atMs: z.number(), pods: counts, isFirst: z.boolean().optional() }).optional(),
    /** Oldest first. `made` counts all new pods since the last one, whether or not they made the pool grow. */
    bursts: z.array(z.object({ atMs: z.number(), pods: counts, made: z.int() })),
  })
  .refine(
    ({ shapes, base, open, bursts }) =>
      [base, open, ...bursts].every((each) => Object.keys(each?.pods ?? {}).every((id) => Object.hasOwn(shapes, id))),
    "a pod has no shape",
  );
export type Arrivals = z.infer<typeof arrivalsSchema>;

const claimsOf = (facts: Facts, pool: NodePool) => ourClaims(facts).filter((claim) => poolOf(facts, claim) === pool);

/** Room cannot stand in for a device claim, a request's pods have their nodes already, and a released pod is replaced. */
const couldUseRoom = (pod: Pod) =>
  isWorkload(pod) && !isDeleting(pod) && !pod.spec.resourceClaims?.length && !consumedBy(pod) && !isReleased(pod);

/** Those on its nodes, and those that are planned onto them. */
function podsOf(facts: Facts, pool: NodePool): Pod[] {
  const pods = claimsOf(facts, pool).flatMap((claim) => [
    ...podsOn(facts, nodeOf(facts, claim)),
    ...podsWaitingFor(facts, claim.metadata.name),
  ]);
  return [...new Set(pods)].filter(couldUseRoom);
}

function windowMs(facts: Facts, pool: NodePool): number {
  const boots = claimsOf(facts, pool)
    .filter(isInitialized)
    .map((claim) => turnedAtMs(facts, claim, "Initialized") - createdAtMs(claim, facts.nowMs))
    .sort((a, b) => a - b);
  const usualMs = boots[boots.length >> 1];
  if (usualMs === undefined) return WINDOW.unknownMs;
  return Math.max(WINDOW.leastMs, Math.min(WINDOW.mostMs, usualMs * WINDOW.factor));
}

const beyond = (counts: Counts, others: Counts): Counts =>
  Object.fromEntries(
    Object.entries(counts).flatMap(([id, count]) =>
      count > (others[id] ?? 0) ? [[id, count - (others[id] ?? 0)]] : [],
    ),
  );

const isNone = (counts: Counts) => Object.keys(counts).length === 0;

/** Gives `known` itself if there is nothing new. With `isFresh`, the pool has not been watched since. */
export function withArrivals(facts: Facts, pool: NodePool, known: Arrivals | undefined, isFresh: boolean): Arrivals {
  const { nowMs } = facts;
  const pods = podsOf(facts, pool);
  const shapes: Record<string, Shape> = { ...known?.shapes };
  const census: Counts = {};
  for (const { id, ...shape } of pods.map(shapeOf)) {
    shapes[id] ??= shape;
    census[id] = (census[id] ?? 0) + 1;
  }
  const now = { atMs: nowMs, pods: census };
  // What comes in the first window may be a whole cluster starting, which says nothing about its days.
  if (!known || isFresh)
    return { shapes, base: now, open: { atMs: nowMs, pods: {}, isFirst: true }, bursts: known?.bursts ?? [] };

  const { base, open } = known;
  const isOver = nowMs >= (open ?? base).atMs + windowMs(facts, pool);
  const [more, fewer] = [beyond(census, base.pods), beyond(base.pods, census)];
  const growth = leftOver(more, fewer, shapes);
  if (!open && !isNone(growth)) return { ...known, shapes, open: { atMs: nowMs, pods: growth } };
  if (!open) return isOver && !isNone({ ...more, ...fewer }) ? tidied({ ...known, shapes, base: now }, nowMs) : known;
  if (!isOver)
    return sizeOfAll(growth, shapes) > sizeOfAll(open.pods, shapes)
      ? { ...known, shapes, open: { ...open, pods: growth } }
      : known;

  // What has come since the last pass is the start of the next window, so the base grows only by this one's pods.
  const grown = sumOf(Object.values(open.pods), Number);
  const lastMs = known.bursts.at(-1)?.atMs ?? base.atMs;
  const made = pods.filter((pod) => createdAtMs(pod, 0) > lastMs).length;
  const burst = { atMs: nowMs, pods: open.pods, made: Math.max(made, grown) };
  const later = beyond(growth, open.pods);
  return tidied(
    {
      shapes,
      base: { atMs: nowMs, pods: beyond(census, later) },
      open: isNone(later) ? undefined : { atMs: nowMs, pods: later },
      bursts: open.isFirst ? known.bursts : [...known.bursts, burst],
    },
    nowMs,
  );
}

function tidied({ shapes, base, open, bursts: all }: Arrivals, nowMs: number): Arrivals {
  const bursts = all.filter(({ atMs }) => atMs > nowMs - REMEMBER_MS);
  const used = new Set([base, open, ...bursts].flatMap((each) => Object.keys(each?.pods ?? {})));
  return { shapes: Object.fromEntries([...used].map((id) => [id, shapes[id]!])), base, open, bursts };
}
