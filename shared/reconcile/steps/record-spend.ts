// Keeps the meter, from what the pass has read anyway. It never fails a pass.
import { attemptOf, isRegistered } from "../../model/claims.ts";
import type { Facts } from "../../model/facts.ts";
import { keyOf } from "../../model/ledger/ledger.ts";
import { claimed, type Evidence, type Seen } from "../../report/spend/evidence.ts";
import { unaccountedFor } from "../../report/spend/lives.ts";
import { advanced, newMeter, type PodNews } from "../../report/spend/meter.ts";
import { Rates } from "../../report/spend/shares.ts";
import type { Meter } from "../../report/spend/stored.ts";
import { mapConcurrent } from "../../util/concurrent.ts";
import { cached } from "../../util/memo.ts";
import { DAY, MINUTE, SECOND } from "../../util/time.ts";
import { update, warnAndContinue, type Pass } from "../pass-state.ts";
import type { Cloud } from "../ports.ts";
import { isTooOldToAct } from "../read/overrun.ts";
import { endedPods } from "../read/pod-index.ts";
import { withSightings } from "../read/sightings.ts";
import { filePeriods, readEnds, readMeter, writeMeter } from "../store/spend.ts";

/** A large cluster changes with every pass. Changes carry their own times, so waiting loses none. */
const REST = { beyondNodes: 100, perNodeMs: 20, mostMs: 50 * SECOND, inlineMs: 3 * MINUTE };
/** A write shows whether an instance's copy is the latest. Without one, the copy is trusted for this long. */
const TRUSTED_FOR_MS = 10 * MINUTE;
const MOST_READS = 16;

interface Copy {
  meter: Meter;
  etag: string;
  checkedAtMs: number;
}

/** What an instance keeps between passes. */
interface Memory {
  sinceMs: number;
  rates: Rates;
  copy?: Copy;
  /** When machines began, as passes that did not record have learnt it. */
  unrecorded?: Pick<Seen, "creates" | "starts"> & { learntAtMs: number };
}

/** Has the pass note each machine that it reads, and gives the step that records spend. */
export function meterSpend(pass: Pass): () => Promise<void> {
  const { ports, cluster, facts: opened } = pass;
  const { blobs } = ports;
  const memory = cached(ports.cache, `spend:${cluster.name}`, () => ({
    sinceMs: opened.nowMs,
    rates: new Rates(),
  })) as Memory;
  const news: PodNews = { atMs: opened.nowMs, byNode: opened.podsByNode, ...endedPods(ports, cluster) };
  const { seen } = pass;
  const { sightings, creates, starts } = seen;
  const learntAtMs = takeUnrecorded(memory, seen, opened.nowMs);
  const cloud = withSightings(ports, seen);
  const hinted = new Set(pass.hints);

  /** Says whether the meter is now up to date. */
  async function tryToRecord(): Promise<boolean> {
    const { copy } = memory;
    const unread = (meter: Meter) => unaccountedFor(meter, { facts: pass.facts, sightings });
    // Another instance may have accounted for them, and Blob is cheaper to ask than Azure.
    const isFresh =
      copy && Math.abs(ports.nowMs() - copy.checkedAtMs) < TRUSTED_FOR_MS && unread(copy.meter).length === 0;
    const base = (memory.copy = isFresh ? copy : await readCopy(pass, opened));
    const { meter } = base;
    if (!isFresh) await mapConcurrent(unread(meter).slice(0, MOST_READS), (id) => cloud.machine(id));
    if (isTooOldToAct(pass)) return true;

    const evidence: Evidence = { facts: update(pass), opened, ...seen, ends: new Map() };
    let next = advanced(meter, evidence, news, memory.rates);
    const hasEnded = (key: string) => next.lives[key]?.toMs !== undefined;
    // An event comes with a hint, but the pass that took the hint may have crashed.
    const mayBeTold = (key: string) => !isFresh || hinted.has(key) || next.lives[key] !== meter.lives[key];
    const ends = Object.keys(next.lives).filter(hasEnded).some(mayBeTold) ? await readEnds(blobs, cluster.name) : [];
    for (const { key, atMs } of ends) cached(evidence.ends, key, () => []).push(atMs);
    if (ends.length > 0) next = advanced(meter, evidence, news, memory.rates);
    if (!(await store(pass, memory, base, next))) return false;

    const used = ends.filter(({ key, atMs }) => hasEnded(key) || !(atMs > next.atMs - DAY));
    await mapConcurrent(used, ({ path }) => blobs.remove(path));
    return true;
  }

  let [last, hasFailed, hasCorrection] = [Promise.resolve(), false, false];
  const oneAtATime = (work: () => Promise<unknown>) =>
    (last = last.then(work).then(
      () => undefined,
      (error: unknown) => {
        hasFailed = true;
        // The hints that this pass took are gone, so the next looks at everything.
        memory.copy = undefined;
        warnAndContinue(pass, "Could not record spend", error);
      },
    ));
  const record = async () => (await tryToRecord()) || tryToRecord();

  /** Once a stray or a leak is deleted, nothing says what it was. So it is recorded first. */
  const remove: Cloud["delete"] = async (id) => {
    const key = keyOf(id);
    if (sightings.has(key) && !isLongKnown(pass.facts, key)) {
      await oneAtATime(async () => hasFailed || memory.copy?.meter.lives[key] || record());
      // Once it is deleted, no pass can read its time of creation, so this one must record any correction.
      const [readMs, recordedMs = 0] = [starts.get(key), memory.copy?.meter.lives[key]?.fromMs];
      hasCorrection ||= readMs !== undefined && Math.abs(readMs - recordedMs) > SECOND;
    }
    return cloud.delete(id);
  };
  pass.ports = { ...ports, cloud: { ...cloud, delete: remove } };

  return () =>
    oneAtATime(async () => {
      memory.unrecorded = { creates, starts, learntAtMs };
      const isDue = !isTooSoonToRecord(pass, memory) || hasCorrection || hasLostNewMachine(pass, opened, memory);
      if (isDue && (await record())) memory.unrecorded = undefined;
      const { copy } = memory;
      // Nobody waits for the timer's pass.
      if (copy && !pass.wake.inline)
        await store(pass, memory, copy, await filePeriods(blobs, cluster.name, copy.meter));
    });
}

/** Adds what earlier passes left, and gives when the oldest of it was learnt. */
function takeUnrecorded({ unrecorded }: Memory, { creates, starts }: Seen, nowMs: number): number {
  // After a long rest, another instance may have recorded those machines and forgotten them.
  if (!unrecorded || nowMs >= unrecorded.learntAtMs + TRUSTED_FOR_MS) return nowMs;
  for (const [key, create] of unrecorded.creates) creates.set(key, create);
  for (const [key, atMs] of unrecorded.starts) starts.set(key, atMs);
  return unrecorded.learntAtMs;
}

/** Its claim goes at once, and with that the last trace of a machine which no pass may have recorded. */
const hasLostNewMachine = ({ seen }: Pass, opened: Facts, { copy }: Memory): boolean =>
  [...seen.sightings].some(([key, { absentAtMs }]) => {
    const lost = absentAtMs && !copy?.meter.lives[key] ? claimed(opened).get(key) : undefined;
    return lost && lost.attempt.recordedAtMs > opened.nowMs - TRUSTED_FOR_MS;
  });

/** In a large cluster the timer's pass records. One that someone waits for only stands in for it. */
function isTooSoonToRecord({ ports, facts, wake }: Pass, { copy, sinceMs }: Memory): boolean {
  const restMs = Math.min(REST.mostMs, (facts.nodes.size - REST.beyondNodes) * REST.perNodeMs);
  if (restMs <= 0) return false;
  const ageMs = Math.abs(ports.nowMs() - (copy?.meter.atMs ?? (wake.inline ? sinceMs : 0)));
  return ageMs < (wake.inline ? REST.inlineMs : restMs);
}

/** Whether the machine that is being removed has served its claim for so long that some pass has recorded it. */
function isLongKnown(facts: Facts, key: string): boolean {
  const claim = facts.claims.get(facts.ledger.removals[key]?.claim ?? "");
  const attempt = claim && isRegistered(claim) ? attemptOf(facts, claim) : undefined;
  return !!attempt && keyOf(attempt.machineId) === key && attempt.recordedAtMs < facts.nowMs - TRUSTED_FOR_MS;
}

async function readCopy({ ports, cluster, startedAtMs }: Pass, opened: Facts): Promise<Copy> {
  // The first pass may have crashed after a launch.
  const launchedAtMs = Object.values(opened.ledger.launches).map((launch) => launch.startedAtMs);
  const sinceMs = Math.max(startedAtMs - DAY, Math.min(startedAtMs, ...launchedAtMs));
  const { value = newMeter(sinceMs), etag } = await readMeter(ports.blobs, cluster.name, ports.cache);
  return { meter: value, etag, checkedAtMs: ports.nowMs() };
}

/** Each write follows from the one before it, under its ETag, so no time is counted twice. */
async function store({ ports, cluster }: Pass, memory: Memory, base: Copy, meter: Meter): Promise<boolean> {
  if (meter === base.meter) return true;
  memory.copy = undefined;
  const etag = await writeMeter(ports, cluster.name, meter, base.etag);
  if (etag) memory.copy = { meter, etag, checkedAtMs: ports.nowMs() };
  return Boolean(etag);
}
