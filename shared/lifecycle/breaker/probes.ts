// A probe is the one machine that is tried after a back-off, to see whether the fault is over.
import type { DaemonSet } from "../../api/core/kubernetes.ts";
import { forget, record, type Effect } from "../../model/effects.ts";
import type { Facts } from "../../model/facts.ts";
import { plan } from "../../scheduling/plan.ts";
import type { Plan, PlanInput, PlannedClaim } from "../../scheduling/types.ts";
import { digest } from "../../util/digest.ts";
import { plannedCharge } from "../pools/limits.ts";
import { breakerLimits } from "./backoffs.ts";

/**
 * Allowed one machine, a plan buys the largest, and keeps every pod waiting on a node that will probably fail. So a
 * probe is planned for one pod. Gives undefined if the plan has no such claim; otherwise the other pods need a new plan.
 */
export function withSmallProbes(facts: Facts, input: PlanInput, planned: Plan): Plan | undefined {
  const limits = planned.claims.length > 0 ? breakerLimits(facts).filter(({ isCostly }) => isCostly) : [];
  const isProbe = (claim: PlannedClaim) => limits.some((limit) => plannedCharge(limit, claim) > 0);
  const large = planned.claims.find((claim) => claim.pods.length > 1 && isProbe(claim));
  if (!large) return undefined;
  const nodes = input.nodes.map((node) => ({ ...node, closed: true }));
  const { claims } = plan({ ...input, nodes, pods: large.pods.slice(0, 1) });
  return claims.length > 0 && claims.every(isProbe) ? { ...planned, claims } : undefined;
}

const DAEMON_SETS = "daemonSets";

/** What keeps new nodes from working is most often a DaemonSet, so a change to one is worth a probe at once. */
export function probeAfterDaemonSetChange(facts: Facts, daemonSets: DaemonSet[]): Effect[] {
  const { backoffs, podBackoffs, times } = facts.ledger;
  const ofPools = Object.entries(backoffs).filter(([, { isCostly }]) => isCostly);
  if (ofPools.length === 0) return [forget("times", DAEMON_SETS)];
  const version = parseInt(digest(8, daemonSets.map(({ metadata }) => [metadata.uid, metadata.generation]).sort()), 36);
  if ((times[DAEMON_SETS] ?? version) === version) return [record("times", DAEMON_SETS, version)];
  const ended = <T extends { untilMs: number }>(entry: T) => ({
    ...entry,
    untilMs: Math.min(entry.untilMs, facts.nowMs),
  });
  return [
    record("times", DAEMON_SETS, version),
    ...ofPools.map(([key, backoff]) => record("backoffs", key, ended(backoff))),
    ...Object.entries(podBackoffs).map(([key, backoff]) => record("podBackoffs", key, ended(backoff))),
  ];
}
