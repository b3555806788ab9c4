import * as z from "zod";

const disruptionReason = z.enum(["Empty", "Drifted", "Expired", "Underutilized"]);

/** Claim name to UID. */
const claims = z.record(z.string(), z.string());

/** Nodes to remove, if that still makes sense at the not-before time. */
export const proposalSchema = z.object({ reason: disruptionReason, claims, notBeforeMs: z.number() });

/** Stored before its first taint. While `replacing` it can be rolled back; once `removing` it is carried through. */
export const commandSchema = z.object({
  reason: disruptionReason,
  claims,
  replacements: z.array(z.string()),
  /** By claim, or by Node where there is none: the UIDs of the pods that it keeps room for. */
  destinations: z.record(z.string(), z.array(z.string())),
  state: z.enum(["replacing", "removing"]),
  /** A command whose node has yet to get its turn. It does not count against the budget. */
  queued: z.literal(true).optional(),
  /** Part of a move that is larger than the budget, and of which another part has gone before. */
  begun: z.literal(true).optional(),
  startedAtMs: z.number(),
  summary: z.string(),
});

/** A pod's wait for its successor, stored before the pod is released. After a failure, the wait for the next try. */
export const surgeSchema = z.object({
  node: z.string(),
  /** How many Ready pods its Deployment must have without it. */
  ready: z.int(),
  atMs: z.number(),
  untilMs: z.number(),
  failures: z.int(),
  failure: z.string().optional(),
  /** It cannot have a successor first, and goes like any other pod. */
  isWaived: z.literal(true).optional(),
});

/** A digest of a node's pods, and when it last changed. */
export const activitySchema = z.object({ pods: z.number(), atMs: z.number() });

/** Why a search left a node alone. */
export const searchResultSchema = z.object({ reason: z.string(), detail: z.string().optional(), atMs: z.number() });

/** A search that found nothing, and is not repeated until its fingerprint changes. */
export const searchSchema = z.object({
  fingerprint: z.string(),
  /** A digest of the pod disruption budgets, if one of them blocked a node. */
  podBudgets: z.string().optional(),
  sinceMs: z.number(),
  atMs: z.number(),
  isComplete: z.boolean(),
  /** Until when a costly search is not repeated, unless the settings change or the waste, per hour, grows beyond this. */
  rest: z.object({ untilMs: z.number(), settings: z.string(), waste: z.number() }).optional(),
});

/** A move that failed keeps its nodes out of the next ones for a while. Under `pool/NAME`, repairs that cured nothing. */
export const nodeBackoffSchema = z.object({
  failures: z.int(),
  untilMs: z.number(),
  message: z.string(),
  atMs: z.number().optional(),
});

/** The cluster just before the last consolidation, by which to tell whether that paid. */
export const lastMoveSchema = z.object({
  atMs: z.number(),
  cpu: z.number(),
  memory: z.number(),
  settings: z.string(),
  pricePerHour: z.number(),
  misses: z.int(),
});

export type DisruptionReason = z.infer<typeof disruptionReason>;
export type Proposal = z.infer<typeof proposalSchema>;
export type Command = z.infer<typeof commandSchema>;
export type LastMove = z.infer<typeof lastMoveSchema>;
export type Surge = z.infer<typeof surgeSchema>;
