import type { QueryRequest } from "@azure/arm-resourcegraph";
import type { Blobs } from "../reconcile/ports.ts";
import { sharedInFlight } from "../util/concurrent.ts";
import { parseTimeSpan } from "../util/duration.ts";
import { cached } from "../util/memo.ts";
import { aksBuckets, isForAks, isPoolPut } from "./aks/buckets.ts";
import { errorOf, isBusy, isThrottle, succeeded, type Ask, type Outcome } from "./answers.ts";
import {
  OPERATIONS,
  subscriptionOf,
  targetOf,
  type ArmAnswer,
  type ArmCall,
  type Lane,
  type Operation,
  type Send,
} from "./arm.ts";
import { sharedThrottles } from "./throttles.ts";

type Limit = Record<"size" | "perSecond" | "reserve", number>;

/** ARM's documented buckets, per subscription. The reserve absorbs other instances' calls, which we learn of late. */
const LIMITS: Partial<Record<Lane, Limit>> = {
  reads: { size: 250, perSecond: 25, reserve: 10 },
  writes: { size: 200, perSecond: 10, reserve: 5 },
  deletes: { size: 200, perSecond: 10, reserve: 5 },
};

/** Coming back for one call at a time would cost a pass each. A bucket refills meanwhile, so no rate is lost. */
const BATCH_MS = 2000;
const UNSTATED_WAIT_MS = 10_000;
const LONGEST_WAIT_MS = 3_600_000;
/** Left for searches that are part of the way through their pages. */
const GRAPH_RESERVE = 2;

/** Reads that several callers make at once, and that need not show any write of theirs. */
const ASKED_BY_MANY: Operation[] = ["getAksCluster", "listAgentPools"];

/** Our estimate of one of ARM's buckets. Answers only ever lower it, since they arrive out of order. */
function newBucket({ size, perSecond, reserve }: Limit, nowMs: () => number) {
  let [tokens, atMs] = [size, nowMs()];
  function refill(): void {
    tokens = Math.min(tokens + (Math.max(nowMs() - atMs, 0) / 1000) * perSecond, size);
    atMs = nowMs();
  }
  return {
    /** Takes a token, or says when to come back. */
    take(): number | undefined {
      refill();
      const short = reserve + 1 - tokens;
      if (short > 0) return atMs + Math.ceil((short / perSecond) * 1000) + BATCH_MS;
      tokens -= 1;
      return undefined;
    },
    observe(remaining: number): void {
      refill();
      if (remaining < tokens) tokens = remaining;
    },
  };
}

/** Obeys Azure's limits without ever sleeping: a call that must wait is answered at once, with the time. */
export function paced(send: Send, blobs: Blobs, nowMs: () => number): Ask {
  const throttles = sharedThrottles(blobs, nowMs);
  const buckets = new Map<string, ReturnType<typeof newBucket>>();
  let graphLowUntilMs = 0;
  const takeFromAks = aksBuckets(blobs, nowMs);
  const inFlight = sharedInFlight<Outcome>();

  const ask: Ask = async (call) => {
    const { lane } = OPERATIONS[call.operation];
    const owner = subscriptionOf(call.path) ?? lane;
    const keys: Record<Extent, string> = {
      lane,
      aks: isForAks(call) ? `${lane} aks` : lane,
      resource: `${lane} ${call.path.toLowerCase()}`,
    };
    const what = owner === lane ? `${lane} queries` : `${lane} in subscription ${owner}`;

    const pausedUntilMs = await throttles.until(owner, Object.values(keys));
    if (pausedUntilMs) return notYet(pausedUntilMs, `Azure asked for a pause in ${what}.`);
    const limit = LIMITS[lane];
    const bucket = limit && cached(buckets, `${owner} ${lane}`, () => newBucket(limit, nowMs));
    const lowUntilMs = startsSearch(call) && graphLowUntilMs > nowMs() ? graphLowUntilMs : bucket?.take();
    if (lowUntilMs) return notYet(lowUntilMs, `Azure's allowance of ${what} is nearly used up.`);
    const turnAtMs = isForAks(call) && (await takeFromAks(call));
    if (turnAtMs)
      return { ...notYet(turnAtMs, `Waiting its turn among AKS's calls in subscription ${owner}.`), isQueued: true };

    const answer = await send(call);
    const { headers } = answer;
    bucket?.observe(parseFloat(headers[`x-ms-ratelimit-remaining-subscription-${lane}`] ?? ""));
    const graphResetMs = parseTimeSpan(headers["x-ms-user-quota-resets-after"]);
    if (parseFloat(headers["x-ms-user-quota-remaining"] ?? "") <= GRAPH_RESERVE) {
      graphLowUntilMs = nowMs() + (graphResetMs ?? BATCH_MS);
    }
    // On a success, Retry-After only says how often to poll.
    if (succeeded(answer)) return answer;
    const pause = pauseAfter(call, answer, graphResetMs, nowMs());
    if (pause?.extent) await throttles.add(owner, keys[pause.extent], pause.retryAtMs);
    return pause ? { ...answer, retryAtMs: pause.retryAtMs } : answer;
  };
  return (call) => (ASKED_BY_MANY.includes(call.operation) ? inFlight(targetOf(call), () => ask(call)) : ask(call));
}

/** How long a failed call must wait, if at all, and which calls every instance must hold back meanwhile. */
function pauseAfter(call: ArmCall, answer: ArmAnswer, graphResetMs: number | undefined, nowMs: number) {
  const [busy, throttled] = [isBusy(answer), isThrottle(answer)];
  // The price list has a header of its own, which it sends with every answer.
  const ofPrices = throttled ? answer.headers["x-ms-ratelimit-retailprices-retry-after"] : undefined;
  const statedMs = retryAfterMs(answer.headers["retry-after"] ?? ofPrices, nowMs);
  if (statedMs === undefined && !busy && !throttled) return undefined;
  const waitMs = statedMs ?? graphResetMs ?? UNSTATED_WAIT_MS;
  const retryAtMs = nowMs + Math.min(Math.max(waitMs, 1000), LONGEST_WAIT_MS);
  const extent = throttled && !busy ? extentOfLimit(call, answer) : "resource";
  return { retryAtMs, extent: extent !== "resource" || statedMs !== undefined ? extent : undefined };
}

const startsSearch = ({ operation, body }: ArmCall) =>
  operation === "search" && !(body as QueryRequest).options?.skipToken;

function notYet(retryAtMs: number, message: string): Outcome {
  return { status: 429, headers: {}, body: { error: { code: "TooManyRequests", message } }, retryAtMs };
}

/** What a pause covers: all of a lane's calls in the subscription, its calls to AKS, or those for one resource. */
type Extent = "lane" | "aks" | "resource";

/** Beside ARM's limits, AKS has its own and Compute has some for each VM. Those must not stop a whole subscription. */
function extentOfLimit(call: ArmCall, answer: ArmAnswer): Extent {
  // AKS counts PUTs for each pool, and other calls for the subscription.
  if (isForAks(call) && errorOf(answer).code === "Throttled") {
    return isPoolPut(call) ? "resource" : "aks";
  }
  const policies = (answer.headers["x-ms-ratelimit-remaining-resource"] ?? "").split(",");
  const spent = policies.filter((policy) => /;0\s*$/.test(policy));
  return spent.length > 0 && spent.every((policy) => /Resource;/.test(policy)) ? "resource" : "lane";
}

/** Seconds, or a date. */
function retryAfterMs(text: string | undefined, nowMs: number): number | undefined {
  if (!text) return undefined;
  const ms = /^[\d.]+$/.test(text) ? Number(text) * 1000 : Date.parse(text) - nowMs;
  return Number.isFinite(ms) ? Math.ceil(ms) : undefined;
}
