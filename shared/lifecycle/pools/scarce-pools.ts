// How many of a cluster's 100 agent pools are used, and the size of node that this calls for.
import type { Pod } from "../../api/core/kubernetes.ts";
import { attemptOf, ourClaims } from "../../model/claims.ts";
import { record, type Effect } from "../../model/effects.ts";
import { perFacts, podsOn, type Facts } from "../../model/facts.ts";
import { AGENT_POOL, MAX_AGENT_POOLS } from "../../model/kinds/agent-pool.ts";
import { kindOf, launchTemplateOf } from "../../model/kinds/kinds.ts";
import { keyOf } from "../../model/ledger/ledger.ts";
import { isWorkload } from "../../model/workloads/pods.ts";
import { sharingCpus, vcpusToPrefer } from "../../scheduling/supply/preferred-size.ts";
import { sumOf } from "../../util/figures.ts";
import { perObject } from "../../util/memo.ts";
import { createdAtMs, MINUTE } from "../../util/time.ts";

/** A pod that has waited for longer is waiting for something else. */
const WAITING_MS = 5 * MINUTE;

const ourPoolKeys = perFacts((facts) =>
  ourClaims(facts).flatMap((claim) => {
    const id = attemptOf(facts, claim)?.machineId;
    return id && kindOf(id) === AGENT_POOL ? keyOf(id) : [];
  }),
);

/** From a listing of all the cluster's agent pools. */
export function countOtherPools(facts: Facts, ids: string[]): Effect {
  const ours = new Set(ourPoolKeys(facts));
  return record("others", AGENT_POOL.name, ids.filter((id) => !ours.has(keyOf(id))).length);
}

export const makesAgentPools = ({ classes, cluster }: Facts): boolean =>
  [...classes.values()].some((nodeClass) => launchTemplateOf(nodeClass, cluster).kind === AGENT_POOL);

/** Undefined where Joinery makes none, and until they have been listed. */
export function agentPoolUse(facts: Facts): { used: number; limit: number } | undefined {
  const [others, ours] = [facts.ledger.others[AGENT_POOL.name], ourPoolKeys(facts).length];
  if (others === undefined || (ours === 0 && !makesAgentPools(facts))) return undefined;
  return { used: others + ours, limit: MAX_AGENT_POOLS };
}

const boundCpus = perObject((pods: Pod[]) => sumOf(pods.filter(isWorkload), sharingCpus));
const pendingCpus = perObject((pods: Pod[]) =>
  pods.filter(isWorkload).map((pod) => ({ sinceMs: createdAtMs(pod, 0), cpus: sharingCpus(pod) })),
);

export const preferredVcpus = perFacts((facts) => {
  const keys = ourPoolKeys(facts);
  const nodes = keys.flatMap((key) => facts.nodesByMachine.get(key) ?? []);
  const cpus =
    sumOf(nodes, (node) => boundCpus(podsOn(facts, node))) +
    sumOf(pendingCpus(facts.pendingPods), ({ sinceMs, cpus }) => (facts.nowMs < sinceMs + WAITING_MS ? cpus : 0));
  const left = MAX_AGENT_POOLS - keys.length - (facts.ledger.others[AGENT_POOL.name] ?? 1);
  return vcpusToPrefer(cpus, left);
});
