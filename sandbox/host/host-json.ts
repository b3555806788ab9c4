import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parseTimeSpan } from "../../shared/util/duration.ts";

interface HostJson {
  functionTimeout?: string;
  extensions?: {
    http?: { routePrefix?: string; maxConcurrentRequests?: number; maxOutstandingRequests?: number };
    queues?: {
      messageEncoding?: string;
      batchSize?: number;
      newBatchThreshold?: number;
      maxDequeueCount?: number;
      maxPollingInterval?: string;
      visibilityTimeout?: string;
    };
  };
}

function timeSpanMs(text: string): number {
  const ms = parseTimeSpan(text);
  if (ms === undefined) throw new Error(`host.json: ${text} is not a time span such as 00:05:00`);
  return ms;
}

const limit = (value = -1) => (value < 0 ? Infinity : value);

/** The settings that this host obeys, with Flex Consumption's defaults. */
export function readHostJson(appDir: string) {
  const json = JSON.parse(readFileSync(join(appDir, "host.json"), "utf8")) as HostJson;
  const { http = {}, queues = {} } = json.extensions ?? {};
  const batchSize = queues.batchSize ?? 16;
  return {
    timeoutMs: timeSpanMs(json.functionTimeout ?? "00:30:00"),
    http: {
      routePrefix: http.routePrefix ?? "api",
      maxConcurrent: limit(http.maxConcurrentRequests),
      maxOutstanding: limit(http.maxOutstandingRequests),
    },
    queues: {
      base64: queues.messageEncoding?.toLowerCase() !== "none",
      batchSize,
      newBatchThreshold: queues.newBatchThreshold ?? Math.floor(batchSize / 2),
      maxDequeueCount: queues.maxDequeueCount ?? 5,
      maxPollingIntervalMs: timeSpanMs(queues.maxPollingInterval ?? "00:01:00"),
      retryAfterMs: timeSpanMs(queues.visibilityTimeout ?? "00:00:00"),
    },
  };
}

export type HostSettings = ReturnType<typeof readHostJson>;
