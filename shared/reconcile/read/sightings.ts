// Notes what Azure's answers show of each machine, so that spend needs no calls of its own.
import { keyOf } from "../../model/ledger/ledger.ts";
import type { Seen } from "../../report/spend/evidence.ts";
import type { Cloud, Ports } from "../ports.ts";

export function noteStarts({ starts }: Seen, resources: { id: string; createdAtMs?: number }[]): void {
  for (const { id, createdAtMs } of resources) if (createdAtMs) starts.set(keyOf(id), createdAtMs);
}

/** The same port, which adds to what has been seen. */
export function withSightings(ports: Ports, seen: Seen): Cloud {
  const { cloud } = ports;
  const { sightings, creates } = seen;
  return {
    ...cloud,
    async machine(id) {
      const read = await cloud.machine(id);
      const { found } = sightings.get(keyOf(id)) ?? {};
      if (read.state === "absent") sightings.set(keyOf(id), { found, absentAtMs: ports.nowMs() });
      if (read.state !== "found") return read;
      sightings.set(keyOf(id), { found: read.value });
      noteStarts(seen, [read.value]);
      return read;
    },
    async create(spec) {
      const sentAtMs = ports.nowMs();
      const result = await cloud.create(spec);
      if (result.state === "accepted") creates.set(keyOf(spec.id), { spec, sentAtMs, acceptedAtMs: ports.nowMs() });
      return result;
    },
  };
}
