import type { Pod } from "../../api/core/kubernetes.ts";
import { isInitialized, nodeOf, ourClaims } from "../../model/claims.ts";
import { podsOn, type Facts } from "../../model/facts.ts";
import { runsWorkloads } from "../../model/nodes/new-nodes.ts";
import { isNodeReady } from "../../model/nodes/nodes.ts";
import { isDeleting, uidOf } from "../../model/objects.ts";
import { holdsRoom, refusedRequests, roomSourcesOf } from "../../model/room/room.ts";
import { BoundPods } from "../../scheduling/supply/bound-pods.ts";
import { digest } from "../../util/digest.ts";
import { MINUTE, SECOND } from "../../util/time.ts";
import { shortRequests, standingOf } from "./standing.ts";

/** For what the facts do not show: quota, prices, and DaemonSets that have no pod yet. */
const PLAN_AGAIN_MS = { short: 10 * SECOND, request: MINUTE, unplaced: 5 * MINUTE, placed: 30 * MINUTE };

/** A digest of what the places of virtual pods depend on. While it stays the same, they need no new plan. */
export function roomFingerprint(facts: Facts, stranded: Pod[]): string {
  const { ledger, nowMs } = facts;
  const claimOf = new Map(ourClaims(facts).map((claim) => [nodeOf(facts, claim), claim]));
  const nodes = [...facts.nodes.values()].map((node) => ({ node, name: (claimOf.get(node) ?? node).metadata.name }));
  const holding = nodes.filter(({ name }) => holdsRoom(facts, name));
  const sources = roomSourcesOf(facts);
  const isUnplaced = sources.some((source) => ledger.room[source.key]?.unfit ?? standingOf(facts, source).missing);
  // Room that keeps no node alive has nothing to gain from changes elsewhere.
  const isSettled = !isUnplaced && holding.every(({ node }) => runsWorkloads(facts, node));
  const isLive = ({ untilMs }: { untilMs: number }) => untilMs > nowMs;
  return digest(
    16,
    Math.floor(nowMs / (isUnplaced || stranded.length > 0 ? PLAN_AGAIN_MS.unplaced : PLAN_AGAIN_MS.placed)),
    shortRequests(facts).length > 0 && Math.floor(nowMs / PLAN_AGAIN_MS.short),
    refusedRequests(facts).length > 0 && Math.floor(nowMs / PLAN_AGAIN_MS.request),
    sources.map(({ key, edition, pods }) => [key, edition, pods.length]),
    [ledger.room, ledger.yields, ledger.commands, Object.values(ledger.backoffs).filter(isLive)],
    Object.entries(ledger.nominations).map(([name, { pods }]) => [name, pods]),
    [facts.pendingPods.map(uidOf), stranded.map(uidOf)],
    [...facts.pools.values(), ...facts.classes.values(), ...facts.overlays].map(({ metadata, status }) => [
      metadata.uid,
      metadata.generation,
      metadata.annotations,
      status?.conditions?.map((condition) => condition.status),
    ]),
    [facts.cluster.caps, [...facts.regions.values()].map(({ blocks }) => blocks.filter(isLive).length)],
    ourClaims(facts).map((claim) => [
      claim.metadata.name,
      claim.status?.allocatable,
      [isInitialized(claim), isDeleting(claim), uidOf(claim) in ledger.trials, ledger.trials[uidOf(claim)]?.served],
    ]),
    (isSettled ? holding : nodes).map(({ node }) => [
      [node.spec, node.metadata.labels, node.status?.allocatable, isNodeReady(node), isDeleting(node)],
      BoundPods.of(podsOn(facts, node)).requests()?.all,
    ]),
  );
}
