// Pods by what they need of a node, and which of them could use the room of which.
import * as z from "zod";
import type { NodeSelector, Pod } from "../../api/core/kubernetes.ts";
import { TAINT } from "../../api/names.ts";
import { tolerates } from "../../scheduling/matching/taints.ts";
import { podRequests } from "../../scheduling/pods/requests.ts";
import { digest } from "../../util/digest.ts";
import { sumOf } from "../../util/figures.ts";
import { perObject } from "../../util/memo.ts";
import { compareText } from "../../util/text.ts";

export const shapeSchema = z.object({
  requests: z.record(z.string(), z.number()),
  nodeSelector: z.record(z.string(), z.string()).optional(),
  nodeAffinity: z.custom<NodeSelector>((value) => typeof value === "object" && value !== null).optional(),
  toleratesSpot: z.literal(true).optional(),
});
export type Shape = z.infer<typeof shapeSchema>;

/** How many pods there are of each shape, by its ID. */
export type Counts = Record<string, number>;

/** A GPU costs about as much as this many CPUs. */
const CPUS_PER_GPU = 16;

export const shapeOf = perObject((pod: Pod): Shape & { id: string } => {
  const { nodeSelector, affinity, tolerations } = pod.spec;
  const shape = {
    requests: Object.fromEntries(
      Object.entries(podRequests(pod)).filter(([name, amount]) => amount > 0 && name !== "pods"),
    ),
    nodeSelector,
    nodeAffinity: affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution,
    toleratesSpot: tolerates(tolerations, TAINT.aksSpot) || undefined,
  };
  return { ...shape, id: digest(6, shape) };
});

/** In CPUs, of which 4 GiB count as one. Never 0, since a pod takes a slot. */
export const sizeOf = perObject(({ requests }: Shape): number => {
  const { cpu = 0, memory = 0 } = requests;
  const gpus = sumOf(Object.entries(requests), ([name, amount]) => (name.endsWith("/gpu") ? amount : 0));
  return Math.max(0.05, cpu / 1000 + memory / 2 ** 32 + gpus * CPUS_PER_GPU);
});

const nodeRulesOf = perObject(({ requests, nodeSelector, nodeAffinity, toleratesSpot }: Shape) =>
  JSON.stringify([
    nodeSelector,
    nodeAffinity,
    toleratesSpot,
    Object.keys(requests).filter((name) => name.includes("/")),
  ]),
);

/** Room for some pods of one shape, which smaller ones can share. */
class Slots {
  readonly shape: Shape;
  readonly #free: Record<string, number>;

  constructor(shape: Shape, count: number) {
    this.shape = shape;
    this.#free = Object.fromEntries(Object.entries(shape.requests).map(([name, amount]) => [name, amount * count]));
  }

  /** Says how many of these pods it took. */
  take(pod: Shape, count: number): number {
    if (nodeRulesOf(pod) !== nodeRulesOf(this.shape)) return 0;
    const needs = Object.entries(pod.requests);
    const fitting = needs.map(([name, amount]) =>
      amount > (this.shape.requests[name] ?? 0) ? 0 : Math.floor(this.#free[name]! / amount),
    );
    const taken = Math.min(count, ...fitting);
    for (const [name, amount] of taken > 0 ? needs : []) this.#free[name]! -= amount * taken;
    return taken;
  }
}

export const largestFirst = (counts: Counts, shapes: Record<string, Shape>): [id: string, count: number][] =>
  Object.entries(counts).sort(([a], [b]) => sizeOf(shapes[b]!) - sizeOf(shapes[a]!) || compareText(a, b));

export const sizeOfAll = (counts: Counts, shapes: Record<string, Shape>): number =>
  sumOf(Object.entries(counts), ([id, count]) => count * sizeOf(shapes[id]!));

/** The pods that do not fit into this room. Each tries the smallest slots first. */
export function leftOver(pods: Counts, room: Counts, shapes: Record<string, Shape>): Counts {
  const slots = largestFirst(room, shapes)
    .reverse()
    .map(([id, count]) => new Slots(shapes[id]!, count));
  const left: Counts = {};
  for (const [id, count] of largestFirst(pods, shapes)) {
    const rest = slots.reduce((waiting, each) => waiting && waiting - each.take(shapes[id]!, waiting), count);
    if (rest > 0) left[id] = rest;
  }
  return left;
}
