import { restoreAnnotations } from "../../adoption/restore.ts";
import { noticeMachineDrift } from "../../disruption/replacement/machine-drift.ts";
import { machinesOfInterest } from "../../lifecycle/machine-reads.ts";
import { hasCaps } from "../../lifecycle/pools/caps.ts";
import { countOtherPools } from "../../lifecycle/pools/scarce-pools.ts";
import { decideCollection, dropClaimedOrphans, suspects, type Suspect } from "../../lifecycle/remove/orphans.ts";
import { reopenRemovals } from "../../lifecycle/remove/removals.ts";
import { watchRetiredScopes } from "../../lifecycle/remove/retired-scopes.ts";
import { cordonedPools } from "../../lifecycle/upgrades.ts";
import { record, requeueAt } from "../../model/effects.ts";
import { keyOf } from "../../model/ledger/ledger.ts";
import { isPartId, type ListedResource } from "../../model/machines/machines.ts";
import { ownedBy } from "../../model/machines/ownership.ts";
import { mapConcurrent } from "../../util/concurrent.ts";
import { digest } from "../../util/digest.ts";
import { durationMs, MINUTE } from "../../util/time.ts";
import { apply } from "../apply/apply.ts";
import { isVeryLarge, update, warnAndContinue, type Pass } from "../pass-state.ts";
import { isSweepDue, listingInHand, takeListing } from "../read/listings.ts";
import { noteStarts } from "../read/sightings.ts";
import { movedHint } from "../store/hints.ts";
import { dropRetiredScope } from "../store/registry.ts";
import { advanceClaims, takeHint } from "./advance-claims.ts";

/** Within ARM's allowance of reads. A different sample is taken each time, so none is passed over for long. */
const MOST_SUSPECTS = 200;
/** In a large cluster, a pass that has not listed ahead sweeps only when this many have been missed. */
const OVERDUE_INTERVALS = 3;

/** When caps are first set, or the ledger was lost, machines with no claim are looked for before any is launched. */
export async function countUnclaimed(pass: Pass): Promise<void> {
  const { facts } = pass;
  const isCounted = "counted" in facts.ledger.times;
  if (hasCaps(facts) === isCounted) return;
  if (hasCaps(facts)) await collect(pass, true);
  await apply(pass, [[record("times", "counted", hasCaps(facts) ? facts.nowMs : undefined)]]);
}

/** Looks for leaks: everywhere at intervals, and in any pass at the unknown machines that events have named. */
export async function collect(pass: Pass, atOnce = false): Promise<void> {
  await apply(pass, [dropClaimedOrphans(pass.facts)]);
  const { ledger, nowMs } = pass.facts;
  const intervalMs = durationMs(pass.cluster.collectInterval);
  const isSlowToList = isVeryLarge(pass.facts.nodes.size) && !listingInHand(pass);
  const isDue = atOnce || isSweepDue(pass, isSlowToList ? OVERDUE_INTERVALS : undefined);
  const hinted = hintsOfOthers(pass);
  await mapConcurrent(hinted, (key) => takeHint(pass, key));

  let ids = hinted.length > 0 ? suspects(pass.facts, [], hinted).filter((id) => hinted.includes(keyOf(id))) : [];
  if (isDue) ids = suspects(pass.facts, await sweep(pass), hinted);
  const sample = ids.length > MOST_SUSPECTS ? shuffled(ids, nowMs).slice(0, MOST_SUSPECTS) : ids;
  const found = await mapConcurrent(sample, (id) => examine(pass, id));

  const nextMs = (isDue ? nowMs : (ledger.times.collect ?? 0)) + intervalMs;
  const timing = [
    ...(isDue ? [record("times", "collect", nowMs)] : []),
    ...(intervalMs < MINUTE ? [requeueAt(nextMs)] : []),
  ];
  const facts = update(pass);
  const restored = found.map((suspect) => restoreAnnotations(facts, pass.rivals, suspect));
  const others = found.filter((_, index) => !restored[index]);
  const collection = others.length > 0 ? decideCollection(facts, others) : [];
  await apply(pass, [timing, ...restored.filter((effects) => effects !== undefined), ...collection]);
  if (found.length > 0 || pass.hints.size > 0) await advanceClaims(pass);
}

/** Hints about a claim's machine stay until it is read, which a short turn may have put off. */
function hintsOfOthers({ hints, facts }: Pass): string[] {
  const unread = [...hints].filter((key) => machinesOfInterest(facts).has(key));
  const kept = new Set([...unread, ...unread.map(movedHint)]);
  return [...hints].filter((key) => !kept.has(key));
}

const shuffled = (ids: string[], seed: number): string[] =>
  ids
    .map((id) => ({ id, order: digest(8, id, seed) }))
    .sort((a, b) => (a.order < b.order ? -1 : 1))
    .map(({ id }) => id);

async function sweep(pass: Pass): Promise<ListedResource[]> {
  const { ports, cluster } = pass;
  const { listed, problems, cursorRecords, agentPools } = await takeListing(pass);
  noteStarts(pass.seen, listed);
  await apply(pass, [
    cursorRecords,
    noticeMachineDrift(pass.facts, listed),
    agentPools.length > 0 ? [countOtherPools(pass.facts, agentPools)] : [],
  ]);
  for (const problem of problems) warnAndContinue(pass, "Could not list the cluster's machines", problem);

  // A stalled pass may yet create a machine that was given up and found absent.
  for (const [key, { tombstone, goneAtMs }] of Object.entries(pass.facts.ledger.removals)) {
    if (tombstone && goneAtMs !== undefined) pass.hints.add(key);
  }
  for (const key of cordonedPools(pass.facts)) pass.hints.add(key);
  if (await apply(pass, [reopenRemovals(pass.facts, listed)])) await advanceClaims(pass);
  if (problems.length === 0) {
    const { records, empty } = watchRetiredScopes(pass.facts, listed);
    await apply(pass, [records]);
    for (const scope of empty) await dropRetiredScope(ports.blobs, cluster.name, scope);
  }
  return listed;
}

async function examine(pass: Pass, id: string): Promise<Suspect> {
  const { cloud } = pass.ports;
  const read = await (isPartId(id) ? cloud.part(id) : cloud.machine(id));
  const tagged = read.state === "found" ? ownedBy(pass.facts, read.value.tags) : undefined;
  const known = tagged && pass.facts.claims.get(tagged.claim);
  const isClaimed = !!known && known.metadata.uid === tagged.claimUid;
  if (!tagged || (isClaimed && isPartId(id))) return { id, read, claimIsAbsent: false };
  try {
    const claim = await pass.kube.get("NodeClaim", tagged.claim);
    // A restore since the pass began can have made this the claim's machine again.
    if (isClaimed && claim?.status?.providerID !== known.status?.providerID)
      return { id, read: { state: "unknown", reason: "its claim has just changed" }, claimIsAbsent: false };
    return { id, read, claimIsAbsent: !isClaimed && claim?.metadata.uid !== tagged.claimUid };
  } catch (error) {
    warnAndContinue(pass, `Could not read NodeClaim ${tagged.claim}`, error);
    if (isClaimed) return { id, read: { state: "unknown", reason: "its claim was not read" }, claimIsAbsent: false };
    return { id, read, claimIsAbsent: false };
  }
}
