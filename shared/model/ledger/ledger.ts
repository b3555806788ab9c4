import * as z from "zod";
import { CAPACITY_TYPES } from "../../api/names.ts";
import { imageSchema } from "../../catalog/image.ts";
import { perText } from "../../util/memo.ts";
import { backoffSchema, failureSchema, podBackoffSchema, trialSchema } from "./breaker.ts";
import {
  activitySchema,
  commandSchema,
  lastMoveSchema,
  nodeBackoffSchema,
  proposalSchema,
  searchResultSchema,
  searchSchema,
  surgeSchema,
} from "./disruption.ts";
import { aksSchema, machineDriftSchema, rolloutSchema, upgradeSchema } from "./versions.ts";

const section = <T extends z.ZodType>(entry: T) => z.record(z.string(), entry).default({});
const strings = z.record(z.string(), z.string());
const amounts = z.record(z.string(), z.number());

/** One try at getting a claim its machine. It is sent to Azure at most once, by the pass that recorded it. */
export const attemptSchema = z.object({
  claim: z.string(),
  number: z.int(),
  machineId: z.string(),
  location: z.string(),
  size: z.string(),
  family: z.string(),
  vcpus: z.number(),
  zone: z.string(),
  capacityType: z.enum(CAPACITY_TYPES),
  /** The list price, which no overlay changes. */
  pricePerHour: z.number(),
  /** Machines with the same image key have the same real capacity, size for size. */
  imageKey: z.string(),
  hasToken: z.boolean(),
  /** The capacity reservation group that it joins. */
  reservationGroupID: z.string().optional(),
  recordedAtMs: z.number(),
});

/** What the claim is told once Azure accepts, kept so that an edit in between changes nothing. */
const shapeSchema = z.object({
  labels: strings,
  annotations: strings,
  capacity: amounts,
  allocatable: amounts,
  imageID: z.string().optional(),
});

const launchSchema = z.object({
  claim: z.string(),
  startedAtMs: z.number(),
  /** The highest attempt number used. */
  attempts: z.int(),
  failures: z.int(),
  /** Those of the failures that another choice would not have avoided. */
  errors: z.int().optional(),
  /** Of its pool and class when it began. */
  generation: z.string().optional(),
  current: z
    .object({
      attempt: attemptSchema,
      shape: shapeSchema,
      state: z.enum(["recorded", "submitted", "running"]),
      providerID: z.string().optional(),
      /** Recorded before its Node is first written to, so that the claim never takes a second one. */
      joined: z.literal(true).optional(),
    })
    .optional(),
  /** Why the last attempt ended. After a final one there are no more. */
  failure: z
    .object({
      reason: z.string(),
      message: z.string(),
      final: z.boolean(),
      atMs: z.number(),
      counted: z.boolean().optional(),
    })
    .optional(),
});

/** A machine that must not exist. Nothing is deleted without one, and none is ever taken back. */
const removalSchema = z.object({
  machineId: z.string(),
  claim: z.string(),
  claimUid: z.string(),
  reason: z.string(),
  sinceMs: z.number(),
  /** Its Node, if it has one, has yet to be drained. */
  drain: z.boolean(),
  /** Since when it has waited only for volumes to detach. */
  drainedAtMs: z.number().optional(),
  /** Its create may still be on its way from a stalled pass, so absence is not the end. */
  tombstone: z.boolean().optional(),
  deleteSentAtMs: z.number().optional(),
  goneAtMs: z.number().optional(),
  /** Why it is not going. */
  problem: z.string().optional(),
});

const orphanSchema = z.object({
  id: z.string(),
  sinceMs: z.number(),
  running: z.boolean(),
  /** Waits for the operator's word. */
  held: z.boolean(),
});

const reservationGroupSchema = z.object({
  /** `others` is how many of the units hold VMs that are no claim's. */
  reservations: z.array(z.object({ size: z.string(), zone: z.string(), quantity: z.int(), others: z.int() })),
  /** Why the last read failed, or why the group is of no use. */
  problem: z.string().optional(),
  /** Azure has refused a launch because of it. */
  refusal: z.object({ message: z.string(), untilMs: z.number() }).optional(),
  checkedAtMs: z.number(),
});

const deviceSchema = z.object({
  driver: z.string(),
  attributes: z
    .record(
      z.string(),
      z.object({ string: z.string(), int: z.number(), bool: z.boolean(), version: z.string() }).partial(),
    )
    .optional(),
  capacity: z.record(z.string(), z.object({ value: z.union([z.string(), z.number()]) })).optional(),
});

/** What one cluster has in flight. Claims and tags are enough to carry on without it. */
export const ledgerSchema = z.object({
  /** By claim UID, until the claim has registered. */
  launches: section(launchSchema),
  /** By machine key. */
  removals: section(removalSchema),
  /** By machine key, while the cluster has caps: the hourly price of each machine that has joined. */
  counted: section(z.number()),
  /** By ID: bootstrap tokens that have yet to be revoked. */
  revocations: section(z.literal(true)),
  /** By machine key: when it may next be read without an event. */
  reads: section(z.number()),
  /** By machine or part key. */
  orphans: section(orphanSchema),
  /** By machine or part key: when it was collected, for the hourly cap. */
  collections: section(z.object({ atMs: z.number(), kind: z.enum(["machine", "part"]) })),
  /** By claim UID. */
  trials: section(trialSchema),
  /** By `CLAIM/ID`, oldest first. */
  failures: section(failureSchema),
  /** By `CLAIM/COUNT`, after the last claim that failed them. */
  podBackoffs: section(podBackoffSchema),
  /** By `pool/NAME`, `pool/NAME/SCOPE`, `subscription/ID/REGION/API` or `kaito/WORKSPACE/SIZE`. */
  backoffs: section(backoffSchema),
  /** By pool: how its last few launches ended. */
  outcomes: section(
    z.object({
      generation: z.string(),
      recent: z.array(z.object({ failure: z.string().optional() })),
    }),
  ),
  /** By claim, or by Node where there is none: the UIDs of pods planned onto it. */
  nominations: section(
    z.object({
      pods: z.array(z.string()),
      untilMs: z.number(),
      /** Since when they have waited although the node is ready and empty. */
      idleSinceMs: z.number().optional(),
    }),
  ),
  /** By the key of a source of room. */
  room: section(
    z.object({
      edition: z.string(),
      /** By claim, or by Node where there is none: the indexes of its virtual pods there. */
      nodes: z.record(z.string(), z.array(z.int())),
      /** By claim: since when a new node has been unable to hold any of them. */
      unfit: amounts.optional(),
      /** Why some have no place. */
      reason: z.string().optional(),
      /** For a request that no later one may overtake: the nodes that it needs, and what it leaves of each limit. */
      queued: z.object({ nodes: z.array(z.string()), leaves: amounts }).optional(),
    }),
  ),
  /** By claim: nodes that held only room, and go so that these real pods can get theirs. */
  yields: section(z.object({ atMs: z.number(), pods: z.array(z.string()) })),
  /** By `IMAGE KEY/SIZE`: the capacity that real nodes reported. */
  learnt: section(amounts),
  /** By `POOL/SIZE`: the devices that real nodes published. */
  devices: section(
    z.object({
      counts: z.array(z.object({ device: deviceSchema, count: z.int() })),
      seenAtMs: z.number(),
      untilMs: z.number(),
    }),
  ),
  /** By subnet key. One with a problem has never been read; one with no location does not exist. */
  subnets: section(
    z.object({ location: z.string().optional(), problem: z.string().optional(), checkedAtMs: z.number() }),
  ),
  /** By `imageRecordKey`. */
  images: section(
    z.object({
      image: imageSchema.optional(),
      /** Why the last read failed. */
      problem: z.string().optional(),
      /** The last time at which `latest` was seen to be an older version. */
      unpublishedAtMs: z.number().optional(),
      checkedAtMs: z.number(),
    }),
  ),
  /** By group key. */
  reservationGroups: section(reservationGroupSchema),
  /** By kind of machine, for one that AKS limits: how many the last listing showed that are no claim's. */
  others: section(z.int()),
  /** One entry, `cluster`. */
  aks: section(aksSchema),
  /** By `CLASS KIND/CLASS/SOFTWARE`. */
  rollouts: section(rolloutSchema),
  /** By machine key. */
  machineDrift: section(machineDriftSchema),
  /** By claim UID. */
  upgrades: section(upgradeSchema),
  /** By their first claim. */
  proposals: section(proposalSchema),
  /** By a random ID. */
  commands: section(commandSchema),
  /** By pod UID. */
  surges: section(surgeSchema),
  /** By claim. */
  activity: section(activitySchema),
  /** Why a node stays: by claim for consolidation, and else by `CLAIM/REASON`, such as `Drifted` or `LocalVolume`. */
  verdicts: section(searchResultSchema),
  /** By claim: the reason that it was last said to be blocked for. */
  holds: section(z.string()),
  /** Back-offs: by claim after a failed move, and by `pool/NAME` after a repair. */
  setbacks: section(nodeBackoffSchema),
  /** By disruption reason. */
  searches: section(searchSchema),
  /** By pool, oldest first: what its pods have asked for in the last half hour, in CPUs. */
  loads: section(z.array(z.object({ atMs: z.number(), load: z.number() }))),
  /** One entry, `consolidation`. */
  lastMoves: section(lastMoveSchema),
  /** By `cluster` or `pool/NAME`: repair breakers that are open, or were until lately, and when a worker was last healthy meanwhile. */
  breakers: section(z.object({ closedAtMs: z.number().optional(), healthyAtMs: z.number().optional() })),
  /** By the name of a kind of machine: where the search for leaks goes on in AKS's listing. */
  cursors: section(z.string()),
  /** By kind, where there are many: the newest `resourceVersion` that the ledger's writer had seen. */
  versions: section(z.string().regex(/^\d+$/)),
  /** When periodic work was last done, and when each learnt capacity lapses. */
  times: section(z.number()),
});

export type Ledger = z.infer<typeof ledgerSchema>;
export type Attempt = z.infer<typeof attemptSchema>;
export type Launch = z.infer<typeof launchSchema>;
export type CurrentLaunch = NonNullable<Launch["current"]>;
export type Removal = z.infer<typeof removalSchema>;
export type ReservationGroup = z.infer<typeof reservationGroupSchema>;
export type Orphan = z.infer<typeof orphanSchema>;

export const emptyLedger = (): Ledger => ledgerSchema.parse({});

/** ARM IDs are compared without case. */
export const keyOf = perText((id) => id.toLowerCase());
