import * as z from "zod";
import { seriesSchema } from "../../report/status/series.ts";
import type { Blobs, Ports } from "../ports.ts";
import { defineDocument, readDocument, replaceDocument } from "./documents.ts";
import { clusterPath } from "./registry.ts";

/** How a cluster's last pass went. */
const heartbeatSchema = z.object({
  startedAtMs: z.number(),
  durationMs: z.number(),
  /** Why it failed. */
  error: z.string().optional(),
  /** Failed passes in a row. */
  failures: z.int(),
  /** Single reads and writes that failed without stopping it. */
  warnings: z.array(z.string()),
  succeededAtMs: z.number().optional(),
  /** As of the last success. */
  machines: z.int().optional(),
  /** Unless the pass could not read the cluster. */
  nodes: z.int().optional(),
  /** When a pass that nobody waited for last began. Only such a pass does the slow upkeep. */
  upkeepAtMs: z.number().optional(),
  /** When the queued message that will wake the cluster is due. */
  wakeAtMs: z.number().optional(),
  /** A report is stored only when it changes. This is when a pass last found it still true. */
  confirmedReportAtMs: z.number().optional(),
  /** Totals for Prometheus. They are kept here, since every pass writes this anyway. */
  counters: z.array(seriesSchema).optional(),
});

export type Heartbeat = z.infer<typeof heartbeatSchema>;

const HEARTBEAT = defineDocument({ name: "heartbeat", version: 1, schema: heartbeatSchema });
const pathOf = (cluster: string) => clusterPath(cluster, "heartbeat.json");

/** With the ETag under which to write the next one. */
export const openHeartbeat = (blobs: Blobs, cluster: string, cache?: Ports["cache"]) =>
  readDocument(blobs, HEARTBEAT, pathOf(cluster), cache);

export const readHeartbeat = async (blobs: Blobs, cluster: string, cache?: Ports["cache"]) =>
  (await openHeartbeat(blobs, cluster, cache)).value;

export const writeHeartbeat = (
  { blobs, cache }: Pick<Ports, "blobs" | "cache">,
  cluster: string,
  etag: string | undefined,
  heartbeat: Heartbeat,
) => replaceDocument(blobs, HEARTBEAT, pathOf(cluster), heartbeat, etag, cache);
