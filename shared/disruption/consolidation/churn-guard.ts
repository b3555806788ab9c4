// A rehearsal can be wrong. When kube-scheduler leaves pods over, a node is bought for them and the move has saved
// nothing. Such misses are counted, so that they cannot go on for ever.
import type { Pod } from "../../api/core/kubernetes.ts";
import { otherClusters, uncoveredShares } from "../../lifecycle/pools/commitments.ts";
import { ourClaims, ourPools } from "../../model/claims.ts";
import { record, type Effect } from "../../model/effects.ts";
import { perFacts, type Facts } from "../../model/facts.ts";
import type { Command, LastMove } from "../../model/ledger/disruption.ts";
import { isDeleting } from "../../model/objects.ts";
import { isMovable, totalRequests } from "../../model/workloads/pods.ts";
import { allVirtualPods } from "../../model/room/room.ts";
import { digest } from "../../util/digest.ts";
import { sumOf } from "../../util/figures.ts";
import { perObject } from "../../util/memo.ts";
import { disruptableNodes } from "../candidates/disruptable-nodes.ts";
import { priceOf } from "../candidates/prices.ts";
import type { Refusal } from "../commands/moves.ts";

const KEY = "consolidation";
const MARGIN_PER_MISS = 0.02;
const MOST_MARGIN = 0.06;
/** The pods count as the same until their requests have changed by this share. */
const SAME_DEMAND = 0.02;
/** A covered node counts a little, since a move may only free commitments for other clusters. */
const COVERED_SHARE = 0.01;

export const lastMoveOf = (facts: Facts): LastMove | undefined => facts.ledger.lastMoves[KEY];

/** A digest of all that the user can edit to change what is cheapest. */
export const settingsOf = (facts: Facts): string =>
  digest(
    12,
    facts.cluster,
    [...ourPools(facts), ...facts.classes.values(), ...facts.overlays].map(({ metadata }) => [
      metadata.uid,
      metadata.generation,
      metadata.annotations,
    ]),
    ...(facts.commitments ? [facts.commitments.balance] : []),
  );

const demandOf = perObject((pods: Pod[]) => totalRequests(pods.filter(isMovable)));

/** The cluster as it stands, without the replacements of a move that has yet to remove anything. */
const costSnapshot = perFacts((facts): LastMove => {
  const demands = [facts.pendingPods, ...facts.podsByNode.values(), allVirtualPods(facts)].map(demandOf);
  const total = (name: string) => sumOf(demands, (demand) => demand[name] ?? 0);
  const extra = new Set(Object.values(facts.ledger.commands).flatMap(({ replacements }) => replacements));
  const staying = ourClaims(facts).filter((claim) => !isDeleting(claim) && !extra.has(claim.metadata.name));
  const shares = uncoveredShares(facts, staying);
  const now = {
    atMs: facts.nowMs,
    cpu: total("cpu"),
    memory: total("memory"),
    // Other clusters change what these nodes add to the invoice, which is no fault of a move.
    settings: settingsOf(facts) + (facts.commitments ? digest(8, otherClusters(facts)) : ""),
    pricePerHour: sumOf(
      [...staying.entries()],
      ([at, claim]) => priceOf(facts, claim) * Math.max(COVERED_SHARE, shares[at]!),
    ),
    misses: 0,
  };

  const last = lastMoveOf(facts);
  const isSame = (name: "cpu" | "memory") => last && Math.abs(now[name] - last[name]) <= last[name] * SAME_DEMAND;
  if (last?.settings !== now.settings || !isSame("cpu") || !isSame("memory")) return now;
  const paid = now.pricePerHour < last.pricePerHour - 1e-9;
  return { ...now, cpu: last.cpu, memory: last.memory, misses: last.misses + Number(!paid) };
});

const missesOf = (facts: Facts): number => (lastMoveOf(facts) ? costSnapshot(facts).misses : 0);

/** A move that is made in turns is judged as one. */
export function rememberMove(facts: Facts, commands: Command[]): Effect {
  const last = commands.every(({ begun }) => begun) && lastMoveOf(facts);
  return record("lastMoves", KEY, last ? { ...last, atMs: facts.nowMs } : costSnapshot(facts));
}

/** The share of each node that a rehearsal keeps clear. */
export const marginFor = (facts: Facts): number => Math.min(MOST_MARGIN, missesOf(facts) * MARGIN_PER_MISS);

export function churnRefusal(facts: Facts): Refusal | undefined {
  if (missesOf(facts) < 3 + disruptableNodes(facts).length / 20) return undefined;
  const detail =
    "The last moves saved nothing, as kube-scheduler did not place their pods as planned. Consolidation resumes when the pods or the pools change";
  return { reason: "MovesDidNotPay", detail };
}
