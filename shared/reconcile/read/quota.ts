import type { Read } from "../../api/read.ts";
import { regionKey, type RegionFacts } from "../../model/facts.ts";
import { aksCollections } from "../../model/kinds/kinds.ts";
import { mapConcurrent } from "../../util/concurrent.ts";
import { SECOND } from "../../util/time.ts";
import { update, warnAndContinue, type Pass } from "../pass-state.ts";
import { templatesInUse } from "./offerings.ts";

/** Launches since the read are counted on top of it, so a burst need not ask again for each. */
const KEPT_MS = 15 * SECOND;
/** A slower read goes on in the background, for later launches. */
const LONGEST_WAIT_MS = 2 * SECOND;
/** Longer than a read takes to time out. */
const LONGEST_READ_MS = 30 * SECOND;

/** Reads how much more may be launched: quota and agent pools. Where that is unknown, Azure's refusal will say. */
export async function readQuota(pass: Pass, keptMs = KEPT_MS): Promise<void> {
  const { ports, cluster } = pass;
  const limited = new Set(templatesInUse(pass.facts).flatMap(({ kind }) => (kind.limit ? kind : [])));
  const withQuota = async (facts: RegionFacts): Promise<[string, RegionFacts]> => {
    const key = regionKey(facts.region);
    const read = await recent(
      pass,
      `the quota of ${key}`,
      () => ports.cloud.quota(facts.region),
      Math.min(keptMs, KEPT_MS),
    );
    return [key, { ...facts, quota: read && { buckets: read.value, readAtMs: read.readAtMs } }];
  };
  const [regions, ...lists] = await Promise.all([
    mapConcurrent(pass.facts.regions.values(), withQuota),
    ...aksCollections(cluster, [...limited]).map(({ kind, id }) =>
      recent(pass, `the ${kind.noun}s of ${cluster.aksID}`, () => ports.cloud.list(id)),
    ),
  ]);
  const isListed = lists.length > 0 && lists.every((list) => list !== undefined);
  const listedMachines = isListed ? lists.flatMap(({ value }) => value.map(({ id }) => id)) : undefined;
  update(pass, { regions: new Map(regions), listedMachines });
}

interface Reading<T> {
  readAtMs: number;
  /** Neither is set until the answer comes. */
  read?: Read<T>;
  answeredAtMs?: number;
}

async function recent<T>(pass: Pass, what: string, read: () => Promise<Read<T>>, keptMs = KEPT_MS) {
  const { ports } = pass;
  const nowMs = ports.nowMs();
  // Kept per cluster, because only its own launches are counted on top.
  const key = `quota:${pass.cluster.name}:${what}`;
  let known = ports.cache.get(key) as Reading<T> | undefined;
  if (!known || nowMs >= (known.answeredAtMs ?? known.readAtMs + LONGEST_READ_MS) + keptMs) {
    const reading: Reading<T> = (known = { readAtMs: nowMs });
    ports.cache.set(key, reading);
    const answered = read().then((answer) => Object.assign(reading, { read: answer, answeredAtMs: ports.nowMs() }));
    await Promise.race([answered, ports.sleep(LONGEST_WAIT_MS)]);
    if (!reading.read)
      warnAndContinue(pass, `Could not read ${what}`, "Azure is slow to answer, so launches go on without it");
    else if (reading.read.state === "unknown") warnAndContinue(pass, `Could not read ${what}`, reading.read.reason);
  }
  return known.read?.state === "found" ? { value: known.read.value, readAtMs: known.readAtMs } : undefined;
}
