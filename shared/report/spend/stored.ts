// The meter: what is running, at what rate, and what it has come to since the last page was filed.
import * as z from "zod";
import { CAPACITY_TYPES } from "../../api/names.ts";
import { linesSchema } from "./lines.ts";
import { periodSchema } from "./periods.ts";

const amounts = { cpu: z.number(), memory: z.number(), gpus: z.number() };

/** One machine, from its creation to its deletion. */
const lifeSchema = z.object({
  fromMs: z.number(),
  toMs: z.number().optional(),
  /** By Azure's own word. Another time means another machine of the same name. */
  createdAtMs: z.number().optional(),
  /** Whether `fromMs` is only when it was first seen. */
  isStartUnknown: z.boolean().optional(),
  /** When it was found to have lost its VM. A later event is of its own deletion. */
  lostVmByMs: z.number().optional(),
  /** Whether `toMs` is from an event. */
  isEndTold: z.boolean().optional(),
  /** When a read last found Azure still deleting it. */
  seenDeletingAtMs: z.number().optional(),
  /** Someone else's, which only its Node tells of. */
  isOthers: z.boolean().optional(),
  pool: z.string(),
  size: z.string(),
  location: z.string(),
  capacityType: z.enum(CAPACITY_TYPES),
  /** Dollars an hour: at the list price, and after commitments and overlays. */
  list: z.number(),
  net: z.number(),
  /** Its Node's name and capacity. `cards` counts real GPUs, which a device plugin may offer as more or fewer. */
  node: z.object({ name: z.string(), ...amounts, cards: z.number() }).optional(),
  /** By pod UID: the GPUs that it holds through claims. */
  claimedGpus: z.record(z.string(), z.number()).optional(),
  /** What each buffer keeps free on it. */
  room: z.array(z.object({ source: z.string(), ...amounts })).optional(),
});

export const meterSchema = z.object({
  /** Nothing before this is counted. */
  sinceMs: z.number(),
  /** `periods` end here, and `rates` hold from here. */
  atMs: z.number(),
  /** By machine key, or `node/NAME`. One that has ended stays a while, so that old news of it starts no second life. */
  lives: z.record(z.string(), lifeSchema),
  /** Which pods `rates` count: those that started well before `atMs`, and the `recent` ones, by UID. */
  pods: z.object({ atMs: z.number(), resourceVersion: z.string().regex(/^\d+$/), recent: z.array(z.string()) }),
  /** A moving average, from request to event. It stands in where no event comes. */
  deleteTakesMs: z.number().optional(),
  /** For each hour. */
  rates: linesSchema,
  periods: z.array(periodSchema),
});

export type Life = z.infer<typeof lifeSchema>;
export type Meter = z.infer<typeof meterSchema>;
export type Lives = Meter["lives"];
