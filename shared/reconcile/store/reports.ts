// What passes store for `status`.
import * as z from "zod";
import { withSample } from "../../report/status/history.ts";
import { packedRowsSchema, packRows, unpackRows } from "../../report/status/packed-rows.ts";
import { reportSchema, samplesSchema, type NodeRow, type Report, type Sample } from "../../report/status/stored.ts";
import type { Ports } from "../ports.ts";
import { defineDocument, readDocument, replaceDocument, updateDocument, writeDocument } from "./documents.ts";
import { clusterPath } from "./registry.ts";

/** More rows than this are stored apart, so that a pass, a scrape and the fleet's list need not read them. */
const MOST_ROWS_IN_REPORT = 100;

const REPORT = defineDocument({
  name: "report",
  version: 1,
  schema: z.object({ atMs: z.number(), digest: z.string(), report: reportSchema.partial({ nodes: true }) }),
});
const ROWS = defineDocument({ name: "node-rows", version: 1, schema: packedRowsSchema });
const HISTORY = defineDocument({ name: "history", version: 1, schema: samplesSchema });
const reportPath = (cluster: string) => clusterPath(cluster, "report.json");
const rowsPath = (cluster: string) => clusterPath(cluster, "node-rows.json");
const historyPath = (cluster: string) => clusterPath(cluster, "history.json");

/** A large cluster's has no `nodes`: see `readNodeRows`. */
export const openReport = ({ blobs, cache }: Ports, cluster: string) =>
  readDocument(blobs, REPORT, reportPath(cluster), cache);

export async function readNodeRows({ blobs, cache }: Ports, cluster: string): Promise<NodeRow[] | undefined> {
  const { value } = await readDocument(blobs, ROWS, rowsPath(cluster), cache);
  return value && unpackRows(value);
}

export async function readHistory({ blobs, cache }: Ports, cluster: string): Promise<Sample[]> {
  return (await readDocument(blobs, HISTORY, historyPath(cluster), cache)).value ?? [];
}

/** False if another pass came first. The report goes last: should the rest fail, the next pass tries again. */
export async function writeReport(
  { blobs, cache }: Ports,
  cluster: string,
  next: { atMs: number; digest: string; report: Report },
  etag: string,
): Promise<boolean> {
  const { atMs, report } = next;
  await updateDocument(blobs, HISTORY, historyPath(cluster), (old = []) => withSample(old, report, atMs), cache);
  const areApart = report.nodes.length > MOST_ROWS_IN_REPORT;
  if (areApart) {
    const path = rowsPath(cluster);
    const guess = cache.get(path) as string | undefined;
    cache.set(path, await replaceDocument(blobs, ROWS, path, packRows(report.nodes), guess));
  }
  const stored = areApart ? { ...next, report: { ...report, nodes: undefined } } : next;
  return (await writeDocument(blobs, REPORT, reportPath(cluster), stored, etag, cache)) !== undefined;
}
