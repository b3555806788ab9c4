// What each pool with headroom has learnt. A cluster with no such pool reads nothing.
import * as z from "zod";
import { arrivalsSchema, withArrivals, type Arrivals } from "../../lifecycle/headroom/arrivals.ts";
import { headroomPools, headroomSource } from "../../lifecycle/headroom/headroom.ts";
import { uidOf } from "../../model/objects.ts";
import { sourceKeyOf, type RoomSource } from "../../model/room/room.ts";
import { warnAndContinue, warning, type Pass } from "../pass-state.ts";
import { defineDocument, readDocument, writeDocument } from "../store/documents.ts";
import { clusterPath } from "../store/registry.ts";

/** By pool UID. */
const ARRIVALS = defineDocument({
  name: "arrivals",
  version: 1,
  schema: z.record(z.string(), arrivalsSchema),
  entryDepth: 1,
});

/** With `learns`, it also stores the pods that have come since the last pass. */
export async function readHeadroom(pass: Pass, learns: boolean): Promise<(RoomSource | string)[]> {
  const { facts, ports } = pass;
  const pools = headroomPools(facts);
  if (pools.length === 0) return [];
  const path = clusterPath(pass.cluster.name, "arrivals.json");
  const read = await readDocument(ports.blobs, ARRIVALS, path, ports.cache).catch((error: unknown) =>
    warnAndContinue(pass, "Could not read the pools' arrivals", error),
  );
  if (!read) return pools.map(({ pool }) => sourceKeyOf(pool));

  const known = read.value ?? {};
  const learnt: Record<string, Arrivals> = learns ? {} : known;
  for (const { pool } of learns ? pools : [])
    learnt[uidOf(pool)] = withArrivals(facts, pool, known[uidOf(pool)], !(sourceKeyOf(pool) in facts.ledger.room));
  if (Object.entries(learnt).some(([uid, arrivals]) => arrivals !== known[uid])) {
    const written = writeDocument(ports.blobs, ARRIVALS, path, learnt, read.etag, ports.cache);
    await written.catch(warning(pass, "Could not store the pools' arrivals"));
  }
  return pools.map(({ pool, settings }) => headroomSource(facts, pool, settings, learnt[uidOf(pool)]));
}
