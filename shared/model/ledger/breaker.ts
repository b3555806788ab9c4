import * as z from "zod";

/** What machines that fail alike may have in common. As a scope, it covers every machine that has all of them. */
const traitsSchema = z.object({
  size: z.string().optional(),
  series: z.string().optional(),
  zone: z.string().optional(),
  /** Only when it is not the usual one, as with the two below. */
  arch: z.string().optional(),
  gpu: z.literal(true).optional(),
  spot: z.literal(true).optional(),
});

/** A machine of a pool, described so that it can be judged after its claim has gone. */
const launchedSchema = z.object({
  claim: z.string(),
  pool: z.string(),
  /** Of the pool and its class when the claim's launch began. */
  generation: z.string(),
  traits: traitsSchema,
  launchedAtMs: z.number(),
});

/** A node that has registered, until it has worked for a few minutes or has failed. */
export const trialSchema = launchedSchema.extend({
  /** It has taken a pod, or was ready with none waiting for it. */
  served: z.literal(true).optional(),
  /** It served by holding room, which proves nothing until the trial is over. */
  heldRoom: z.literal(true).optional(),
});

export const failureSchema = launchedSchema.extend({
  /**
   * Azure had no capacity, or refused the request; a machine billed for nothing; a sound node's pods stayed away; or
   * they left before it was ready, which may mean only that it is slow.
   */
  kind: z.enum(["shortage", "refusal", "waste", "unscheduled", "abandoned"]),
  reason: z.string(),
  message: z.string(),
  atMs: z.number(),
  /** The traits that no working node has shown to be sound since. */
  suspects: traitsSchema,
  /** Some node of the pool has worked since, so the pool as a whole is not to blame. */
  poolWorks: z.literal(true).optional(),
  /** The UIDs of the pods that waited for it. Dropped once the failure has been counted. */
  pods: z.array(z.string()).optional(),
});

export const backoffSchema = z.object({
  failures: z.int(),
  failedAtMs: z.number(),
  untilMs: z.number(),
  reason: z.string(),
  message: z.string(),
  /** Of the pool and its class. An edit to either may be the cure, so it ends the back-off. */
  generation: z.string().optional(),
  /** The part of the pool that it covers. Left out for the whole. */
  scope: traitsSchema.optional(),
  /** Set when the whole pool backs off because of its image. */
  image: z.string().optional(),
  /** Its machines billed before they failed. */
  isCostly: z.literal(true).optional(),
  /** Until then, launches are tried one at a time. */
  probeUntilMs: z.number().optional(),
});

export const podBackoffSchema = z.object({
  pods: z.array(z.string()),
  /** The machines that have failed them. */
  failures: z.int(),
  untilMs: z.number(),
  message: z.string(),
  /** Of all pools and classes. */
  generation: z.string(),
});

export type Traits = z.infer<typeof traitsSchema>;
export type Launched = z.infer<typeof launchedSchema>;
export type Trial = z.infer<typeof trialSchema>;
export type Failure = z.infer<typeof failureSchema>;
export type Backoff = z.infer<typeof backoffSchema>;
export type PodBackoff = z.infer<typeof podBackoffSchema>;
