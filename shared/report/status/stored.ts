// What a pass stores for `status`, which hands it on as it is. Fields may be added, and none taken away.
import * as z from "zod";

/** `cpu` in millicores, `memory` in bytes. */
const amounts = z.object({ cpu: z.number(), memory: z.number(), pods: z.number(), gpus: z.number() });

const usage = z.object({ nodes: z.int(), pricePerHour: z.number(), requested: amounts, allocatable: amounts });

/** A Node, or a claim that has none yet. */
export const nodeRowSchema = z.object({
  name: z.string(),
  state: z.enum(["launching", "starting", "ready", "notReady", "cordoned", "leaving"]),
  /** Whether Joinery made it, and so may remove it. */
  managed: z.boolean(),
  claim: z.string().optional(),
  pool: z.string().optional(),
  size: z.string().optional(),
  zone: z.string().optional(),
  capacityType: z.string().optional(),
  /** The VM's list price. Left out where the size or its price is unknown. */
  pricePerHour: z.number().optional(),
  createdAtMs: z.number().optional(),
  requested: amounts,
  allocatable: amounts,
  /** What it keeps free, beyond `requested`, and for whom. */
  room: z.object({ sources: z.array(z.string()), requests: amounts }).optional(),
});

const poolRow = usage.extend({
  name: z.string(),
  /** Why it cannot launch. */
  problem: z.string().optional(),
  replicas: z.int().optional(),
  limits: z.array(z.object({ resource: z.string(), used: z.number(), limit: z.number() })),
  /** Of its nodes that stay, by resource, as its limits count it. */
  capacity: z.record(z.string(), z.number()).optional(),
});

const pendingState = z.enum(["unschedulable", "wouldLaunch", "waitingForNode", "waitingForScheduler", "ignored"]);

/** Pending pods that wait for the same reason. `pods` names the first few. */
const pendingGroup = z.object({
  state: pendingState,
  reason: z.string(),
  count: z.int(),
  pods: z.array(z.string()),
  sinceMs: z.number().optional(),
});

/** For how many pods a buffer or a pool wants room, and has it. `source` is `KIND/NAME` or `KIND/NAMESPACE/NAME`. */
const roomRow = z.object({
  source: z.string(),
  wanted: z.int(),
  ready: z.int(),
  coming: z.int(),
  pricePerHour: z.number(),
  message: z.string(),
});

/** The pod that has waited longest, a drain that is blocked, or a machine that bills and is of no use. */
const stall = z.object({
  kind: z.enum(["pod", "drain", "starting", "notReady", "empty", "undeleted", "orphaned"]),
  name: z.string(),
  sinceMs: z.number(),
  pricePerHour: z.number().optional(),
});

const block = z.object({ region: z.string(), offerings: z.string(), reason: z.string(), untilMs: z.number() });

const price = z.object({ nodes: z.int(), pricePerHour: z.number() });

/** Observe mode: the present nodes, beside what Joinery would run the same pods on. */
export const estimateSchema = z.object({
  atMs: z.number(),
  pods: z.int(),
  present: price,
  joinery: price,
  sizes: z.array(price.extend({ pool: z.string(), size: z.string(), capacityType: z.string() })),
  /** What was assumed, or left as it is. */
  notes: z.array(z.string()),
});

export const reportSchema = z.object({
  totals: usage.extend({ managedNodes: z.int(), unpricedNodes: z.int(), pendingPods: z.int() }),
  pools: z.array(poolRow),
  nodes: z.array(nodeRowSchema),
  launches: z.array(z.object({ claim: z.string(), sinceMs: z.number().optional(), stage: z.string() })),
  pending: z.array(pendingGroup),
  blocked: z.array(block),
  room: z.array(roomRow).optional(),
  stalls: z.array(stall).optional(),
  /** What needs a person. */
  warnings: z.array(z.string()),
  regions: z.array(z.object({ subscriptionID: z.string(), location: z.string() })),
  /** Of an AKS cluster where Joinery makes agent pools, other people's included. */
  agentPools: z.object({ used: z.int(), limit: z.int() }).optional(),
  estimate: estimateSchema.optional(),
});

/** The dashboard's history. Each sample holds until the next. */
export const samplesSchema = z.array(price.extend({ atMs: z.number(), joineryPricePerHour: z.number().optional() }));

export type Amounts = z.infer<typeof amounts>;
export type Usage = z.infer<typeof usage>;
export type NodeRow = z.infer<typeof nodeRowSchema>;
export type PoolRow = z.infer<typeof poolRow>;
export type PendingState = z.infer<typeof pendingState>;
export type PendingGroup = z.infer<typeof pendingGroup>;
export type Stall = z.infer<typeof stall>;
export type Estimate = z.infer<typeof estimateSchema>;
export type Report = z.infer<typeof reportSchema>;
export type Sample = z.infer<typeof samplesSchema>[number];
