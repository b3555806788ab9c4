// Takes in Azure's lists. Azure says only how much of a commitment all VMs used over a day, and says it late.
// What other VMs use is that figure less the fleet's own, which is sampled for the purpose.
import type { Read } from "../api/read.ts";
import { sumOf } from "../util/figures.ts";
import { DAY, HOUR, MINUTE } from "../util/time.ts";
import type { Commitment } from "./commitment.ts";
import { balanceAt, cover, type Usage } from "./cover.ts";
import { withDistinctNames, type ListedCommitment } from "./from-azure.ts";
import type { CommitmentList } from "./stored.ts";

type Source = NonNullable<CommitmentList["azure"]>;
type AzureLists = Record<Commitment["kind"], Read<ListedCommitment[]>>;

const KINDS = ["reservation", "savingsPlan"] as const;
const REFRESH_MS = HOUR;
export const RETRY_MS = 10 * MINUTE;
/** How long ago Azure's day may have ended. */
const LAGS_MS = [0, DAY / 2, DAY];
const FULL = 0.99;

export function refreshed(old: CommitmentList, source: Source, lists: AzureLists, fleet: Usage[], nowMs: number) {
  const reads = { ...source.reads };
  const listed = KINDS.flatMap((kind): ListedCommitment[] => {
    const read = lists[kind];
    if (read.state === "found") {
      reads[kind] = { atMs: nowMs };
      return read.value;
    }
    reads[kind] = { ...reads[kind], problem: read.state === "unknown" ? read.reason : "Azure has no such list" };
    return old.commitments.flatMap((commitment) => (commitment.kind === kind ? { commitment } : []));
  });
  const named = withDistinctNames(listed.map(({ commitment }) => ({ ...commitment, usedByOthers: undefined })));

  const balance = balanceAt(named, nowMs);
  const { left } = cover(balance, fleet).balance;
  const used = balance.commitments.map(({ name, quantity }, at): [string, number] => [name, quantity - left[at]!]);
  const earlier = source.samples.filter(({ atMs }) => atMs > nowMs - 2 * DAY);
  const isDue = nowMs >= (earlier.at(-1)?.atMs ?? 0) + REFRESH_MS;
  const samples = isDue ? [...earlier, { atMs: nowMs, used }] : earlier;

  const before = new Map(old.commitments.map(({ name, usedByOthers }) => [name, usedByOthers]));
  const history = samples.map(({ atMs, used }) => ({ atMs, used: new Map(used) }));
  const commitments = named.map((commitment, at) => {
    const { name, quantity } = commitment;
    const ours = history.flatMap(({ atMs, used }) => (used.has(name) ? { atMs, used: used.get(name)! } : []));
    const { utilization } = listed[at]!;
    const last = before.get(name) ?? 0;
    const isKnown = utilization !== undefined && ours.length > 0;
    return { ...commitment, usedByOthers: isKnown ? othersUse(quantity, utilization, ours, last, nowMs) : last };
  });
  const hasLost = KINDS.some((kind) => reads[kind].problem && reads[kind].atMs !== undefined);
  const hasNone = KINDS.every((kind) => reads[kind].problem);
  const refreshAtMs = nowMs + (hasLost || hasNone ? RETRY_MS : REFRESH_MS);
  return { commitments, azure: { refreshAtMs, reads, samples } };
}

/** The last estimate, moved only as far as Azure's figure proves it wrong. A full commitment gives no upper bound. */
function othersUse(
  quantity: number,
  utilization: number,
  ours: { atMs: number; used: number }[],
  last: number,
  nowMs: number,
): number {
  const means = LAGS_MS.map((lagMs) => {
    const day = ours.filter(({ atMs }) => atMs <= nowMs - lagMs && atMs > nowMs - lagMs - DAY);
    // Before its first sample, the fleet is taken to have used as much as then.
    const missing = Math.max(0, Math.min(DAY, ours[0]!.atMs - (nowMs - lagMs - DAY)) / REFRESH_MS - 1);
    return (sumOf(day, ({ used }) => used) + missing * ours[0]!.used) / (day.length + missing) || 0;
  });
  const least = utilization * quantity - Math.max(...means, ours.at(-1)!.used);
  const most = utilization >= FULL ? quantity : utilization * quantity - Math.min(...means);
  return Number(Math.max(0, least, Math.min(last, most)).toFixed(3));
}
