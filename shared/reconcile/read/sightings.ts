// Notes what Azure's answers show of each machine, so that spend needs no calls of its own.
import { keyOf } from "../../model/ledger/ledger.ts";
import type { ListedResource } from "../../model/machines/machines.ts";
import type { Seen } from "../../report/spend/evidence.ts";
import type { Cloud, Ports } from "../ports.ts";

/** The same port, and what it has seen so far. */
export function sighting(ports: Ports): { cloud: Cloud; seen: Seen } {
  const { cloud } = ports;
  const seen: Seen = { sightings: new Map(), creates: new Map(), listedStarts: new Map() };
  const { sightings, creates, listedStarts } = seen;
  const noteRows = (rows: ListedResource[]) => {
    for (const { id, createdAtMs } of rows) if (createdAtMs) listedStarts.set(keyOf(id), createdAtMs);
  };
  const noting: Partial<Cloud> = {
    async machine(id) {
      const read = await cloud.machine(id);
      const { found } = sightings.get(keyOf(id)) ?? {};
      if (read.state === "found") sightings.set(keyOf(id), { found: read.value });
      if (read.state === "absent") sightings.set(keyOf(id), { found, absentAtMs: ports.nowMs() });
      return read;
    },
    async create(spec) {
      const sentAtMs = ports.nowMs();
      const result = await cloud.create(spec);
      if (result.state === "accepted") creates.set(keyOf(spec.id), { spec, sentAtMs, acceptedAtMs: ports.nowMs() });
      return result;
    },
    async search(...query) {
      const read = await cloud.search(...query);
      if (read.state === "found") noteRows(read.value);
      return read;
    },
    async listPart(...query) {
      const read = await cloud.listPart(...query);
      if (read.state === "found") noteRows(read.value.rows);
      return read;
    },
  };
  return { cloud: { ...cloud, ...noting }, seen };
}
