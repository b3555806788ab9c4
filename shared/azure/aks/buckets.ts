// AKS's own request limits, which all clusters and instances draw on. Its answers do not say what is left of them,
// so the count is kept in a blob.
import * as z from "zod";
import type { Blobs } from "../../reconcile/ports.ts";
import { defineDocument, updateDocument } from "../../reconcile/store/documents.ts";
import { batched } from "./batched.ts";
import { SECOND } from "../../util/time.ts";
import { subscriptionOf, type ArmCall, type Operation } from "../arm.ts";

/** By bucket: when it will be full again. */
type FullAt = Record<string, number>;

const BUCKETS = defineDocument<FullAt>({ name: "aks-buckets", version: 1, schema: z.record(z.string(), z.number()) });

/** The subscription's bucket and each cluster's are alike. */
const SIZE = 60;
const REFILL_MS = SECOND;
/** Coming back for one call at a time would cost a pass each. The bucket refills meanwhile, so no rate is lost. */
const BATCH_MS = 4 * SECOND;

/**
 * What a call leaves in the bucket. One that starts a piece of work leaves enough for those that finish one, and they
 * leave a little for other tools and for signing in.
 */
const RESERVE = { routine: 40, launch: 14, read: 12, finish: 3, signIn: 0 };
const PURPOSES: Partial<Record<Operation, keyof typeof RESERVE>> = {
  createAksMachine: "launch",
  getAksMachine: "read",
  getAgentPool: "read",
  listAksCredentials: "signIn",
};

/** For this long after a launch has had to wait, reads get half of the refill. They come first in a pass. */
const LAUNCHES_WAIT_MS = 30 * SECOND;

export const isForAks = ({ path }: ArmCall) => /^(\/[^/]+){2,4}\/providers\/Microsoft\.ContainerService\//i.test(path);

export const isPoolPut = ({ operation }: ArmCall) => operation === "putAgentPool" || operation === "putMachinesPool";

/** Takes a call's token from `fullAt`, or says when to come back. */
function take(fullAt: FullAt, { operation, path, isRoutine }: ArmCall, nowMs: number): number | undefined {
  const purpose = isRoutine ? "routine" : (PURPOSES[operation] ?? "finish");
  const bucket = operation === "getAksCluster" ? path.toLowerCase() : "subscription";
  const draws = [{ bucket, costMs: REFILL_MS, depthMs: (SIZE - RESERVE[purpose]) * REFILL_MS }];
  if (purpose === "read" && (fullAt.launchesWait ?? 0) > nowMs)
    draws.push({ bucket: "reads", costMs: 2 * REFILL_MS, depthMs: 10 * REFILL_MS });

  const after = draws.map((draw) => ({ ...draw, atMs: Math.max(fullAt[draw.bucket] ?? 0, nowMs) + draw.costMs }));
  const readyAtMs = Math.max(...after.map(({ atMs, depthMs }) => atMs - depthMs));
  if (readyAtMs > nowMs) {
    if (purpose === "launch") fullAt.launchesWait = nowMs + LAUNCHES_WAIT_MS;
    return readyAtMs + BATCH_MS;
  }
  for (const { bucket, atMs } of after) fullAt[bucket] = atMs;
  return undefined;
}

/** Gives a function that takes a call's token, or says when to come back. Calls made together cost one write. */
export function aksBuckets(blobs: Blobs, nowMs: () => number) {
  const cache = new Map<string, unknown>();
  const takeAll = batched(async (calls: ArmCall[], subscriptionID) => {
    let waits: (number | undefined)[] = [];
    const change = (stored: FullAt = {}) => {
      const atMs = nowMs();
      // A time further off than any bucket takes to fill was written by a wrong clock.
      const isLive = ([, untilMs]: [string, number]) => untilMs > atMs && untilMs < atMs + 3 * SIZE * REFILL_MS;
      const fullAt = Object.fromEntries(Object.entries(stored).filter(isLive));
      const wasWaiting = "launchesWait" in fullAt;
      waits = calls.map((call) => take(fullAt, call, atMs));
      return waits.includes(undefined) || wasWaiting !== "launchesWait" in fullAt ? fullAt : stored;
    };
    // AKS enforces its own limits, so trouble with this blob is no reason to stop calling it.
    await updateDocument(blobs, BUCKETS, `throttles/${subscriptionID}.aks.json`, change, cache).catch(() => undefined);
    return waits;
  });
  return async (call: ArmCall): Promise<number | undefined> =>
    // Each pool has a bucket of its own for PUTs, which the few that it gets cannot empty.
    isPoolPut(call) ? undefined : takeAll(subscriptionOf(call.path) ?? "", call);
}
