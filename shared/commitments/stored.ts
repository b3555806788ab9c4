// What the fleet keeps of its commitments: their list, and what each cluster runs.
import * as z from "zod";
import { HOUR, MINUTE } from "../util/time.ts";
import { sameVm } from "./billed-vms.ts";
import { billedVmSchema, commitmentSchema, type Commitment } from "./commitment.ts";
import type { Usage } from "./cover.ts";

const readSchema = z.object({
  /** Of the last read that worked. */
  atMs: z.number().optional(),
  /** Why the last one failed. */
  problem: z.string().optional(),
});

export const listSchema = z.object({
  commitments: z.array(commitmentSchema),
  /** Set where they come from Azure, and not from a file. */
  azure: z
    .object({
      refreshAtMs: z.number(),
      reads: z.object({ reservation: readSchema, savingsPlan: readSchema }),
      /** Oldest first, about one an hour: what the fleet used of each commitment, by name. */
      samples: z.array(z.object({ atMs: z.number(), used: z.array(z.tuple([z.string(), z.number()])) })),
    })
    .optional(),
});
export type CommitmentList = z.infer<typeof listSchema>;

const entrySchema = z.object({
  cluster: z.string(),
  atMs: z.number(),
  /** Its on-demand VMs, with those that it is about to launch, and without those that it is removing. */
  usage: z.array(z.object({ vm: billedVmSchema, count: z.int().min(1) })),
});
export const fleetUsageSchema = z.array(entrySchema);
export type FleetUsage = z.infer<typeof fleetUsageSchema>;

/** A cluster says again what it runs this often, and no longer counts once it has been silent for that long. */
export const USAGE = { renewedMs: 10 * MINUTE, keptMs: 30 * MINUTE };
/** Commitments run for years, so figures that Azure gave this long ago are still better than none. */
export const LAST_GOOD_MS = 72 * HOUR;

export const liveIn = (fleet: FleetUsage, nowMs: number): FleetUsage =>
  fleet.filter(({ atMs }) => nowMs < atMs + USAGE.keptMs);

export const usageIn = (fleet: FleetUsage): Usage[] =>
  fleet.flatMap(({ usage }) => usage.map(({ vm, count }) => ({ vm: sameVm(vm), count })));

export function commitmentsAt({ commitments, azure }: CommitmentList, nowMs: number): Commitment[] {
  const isStale = ({ kind }: Commitment) => azure && nowMs >= (azure.reads[kind].atMs ?? 0) + LAST_GOOD_MS;
  const leftOut = `Azure's list could not be read for ${LAST_GOOD_MS / HOUR} hours`;
  return commitments.map((commitment) => (isStale(commitment) ? { ...commitment, leftOut } : commitment));
}
