// Clusters share commitments by telling each other what they run. A cluster says so before it acts, under an ETag,
// so two never count on the same unit. What a crash leaves untrue, its next pass corrects.
import { isDeepStrictEqual } from "node:util";
import { balanceAt, type Usage } from "../../commitments/cover.ts";
import { refreshed, RETRY_MS } from "../../commitments/refresh.ts";
import { commitmentsAt, liveIn, USAGE, usageIn, type CommitmentList } from "../../commitments/stored.ts";
import { otherClusters, usageAfter } from "../../lifecycle/pools/commitments.ts";
import type { Effect } from "../../model/effects.ts";
import type { Facts } from "../../model/facts.ts";
import { compareText } from "../../util/text.ts";
import { update, warnAndContinue, warning, type Pass } from "../pass-state.ts";
import { FLEET_USAGE, openList, openUsage, USAGE_PATH, writeList } from "../store/commitments.ts";
import { writeDocument } from "../store/documents.ts";

const MOST_RACES = 6;
const UNREAD = "Could not read the commitments";

/** It never fails a pass. Without them, launches go by list prices. */
export async function readCommitments(pass: Pass): Promise<void> {
  if (!pass.cluster.commitments) return;
  const { blobs, cache } = pass.ports;
  try {
    const [{ value: list, etag }, usage] = await Promise.all([openList(blobs, cache), openUsage(blobs, cache)]);
    const nowMs = pass.ports.nowMs();
    const balance = balanceAt(list ? commitmentsAt(list, nowMs) : [], nowMs);
    update(pass, { commitments: { balance, otherClusters: [] } });
    setFleetUsage(pass, usage);
    if (list?.azure && !pass.wake.inline && nowMs >= list.azure.refreshAtMs) pass.dueCommitments = { list, etag };
    cache.set(`commitments:${pass.cluster.name}`, pass.facts.commitments);
  } catch (error) {
    warnAndContinue(pass, UNREAD, error);
    update(pass, { commitments: cache.get(`commitments:${pass.cluster.name}`) as Facts["commitments"] });
  }
}

function setFleetUsage(pass: Pass, { value = [], etag }: Awaited<ReturnType<typeof openUsage>>): void {
  const fleet = liveIn(value, pass.ports.nowMs());
  pass.fleetUsage = { fleet, etag };
  const others = usageIn(fleet.filter(({ cluster }) => cluster !== pass.cluster.name));
  update(pass, { commitments: { ...pass.facts.commitments!, otherClusters: others } });
}

/** False if another cluster wrote first. The facts then have its news. */
async function publish(pass: Pass, usage: Usage[]): Promise<boolean> {
  const { blobs, cache } = pass.ports;
  const [{ name }, { fleet, etag }, atMs] = [pass.cluster, pass.fleetUsage!, pass.ports.nowMs()];
  const last = fleet.find(({ cluster }) => cluster === name);
  if (last && atMs < last.atMs + USAGE.renewedMs && isDeepStrictEqual(usageIn([last]), usage)) return true;

  const next = [...fleet.filter((entry) => entry !== last), { cluster: name, atMs, usage }];
  next.sort((a, b) => compareText(a.cluster, b.cluster));
  const written = await writeDocument(blobs, FLEET_USAGE, USAGE_PATH, next, etag, cache);
  if (written) pass.fleetUsage = { fleet: next, etag: written };
  else setFleetUsage(pass, await openUsage(blobs, cache));
  return written !== undefined;
}

/**
 * Tells the fleet what a decision will take or free, and decides again if another cluster has changed what is left.
 * `isAgreed` is false if the fleet could not be told.
 */
export async function agreeOn<T extends { decisions: Effect[][] }>(
  pass: Pass,
  first: T,
  decide: (facts: Facts) => T,
): Promise<T & { isAgreed: boolean }> {
  let decided = first;
  if (!pass.cluster.commitments) return { ...decided, isAgreed: true };
  try {
    for (let race = 0; race < MOST_RACES && pass.fleetUsage; race++) {
      const seen = otherClusters(pass.facts);
      if (await publish(pass, usageAfter(pass.facts, decided.decisions))) return { ...decided, isAgreed: true };
      if (!isDeepStrictEqual(seen, otherClusters(pass.facts))) decided = decide(pass.facts);
    }
  } catch (error) {
    warnAndContinue(pass, "Could not tell other clusters of this one's use of commitments", error);
  }
  return { ...decided, isAgreed: false };
}

/** The last step: says what the cluster runs now, and reads Azure's lists if that is due. */
export async function shareCommitments(pass: Pass): Promise<void> {
  const nothing = { decisions: [] };
  await agreeOn(pass, nothing, () => nothing);
  const due = pass.dueCommitments;
  if (due) await refresh(pass, due.list, due.etag).catch(warning(pass, UNREAD));
}

async function refresh(pass: Pass, list: CommitmentList, etag: string): Promise<void> {
  const { blobs, cache, cloud } = pass.ports;
  const source = list.azure!;
  // So that only one cluster asks. Should it crash, another does a little later.
  const taken = { ...list, azure: { ...source, refreshAtMs: pass.ports.nowMs() + RETRY_MS } };
  const held = await writeList(blobs, taken, etag, cache);
  if (!held) return;
  const { subscriptionID } = pass.cluster.defaults;
  const [reservation, savingsPlan] = await Promise.all([
    cloud.commitments("reservation", subscriptionID),
    cloud.commitments("savingsPlan", subscriptionID),
  ]);
  const fleet = usageIn(pass.fleetUsage!.fleet);
  await writeList(blobs, refreshed(list, source, { reservation, savingsPlan }, fleet, pass.ports.nowMs()), held, cache);
}
