// Plans that nobody acts on: for observe mode, and for `explain`.
import type { Pod } from "../../api/core/kubernetes.ts";
import { LABEL } from "../../api/names.ts";
import { quoteOf, runnerUpOf } from "../../lifecycle/launch/launch-note.ts";
import { displacedPods } from "../../lifecycle/provision/displaced-pods.ts";
import { planContextFor } from "../../lifecycle/provision/plan-context.ts";
import { decideProvisioning } from "../../lifecycle/provision/provision.ts";
import { waitingPods } from "../../lifecycle/provision/waiting-pods.ts";
import { attemptOf, isOurs, ourPools } from "../../model/claims.ts";
import type { Note } from "../../model/effects.ts";
import type { Facts, Workloads } from "../../model/facts.ts";
import { podName } from "../../model/workloads/pods.ts";
import { totalOf, whyNotCheaper } from "../../model/machines/quotes.ts";
import { plan } from "../../scheduling/plan.ts";
import { poolLimits } from "../../scheduling/supply/limits.ts";
import type { Plan, PlanInput, PlannedClaim } from "../../scheduling/types.ts";
import { plannedWords } from "../status/pending.ts";
import { counted } from "../words.ts";
import { assumedPools } from "./assumed-pools.ts";

const MOST_PODS_NAMED = 20;
const MOST_RUNNERS_UP = 3;

/** Another autoscaler's claims look like ours until they are launched. While we only observe, none can be. */
export function withoutRivalClaims(facts: Facts): Facts["claims"] {
  if (facts.cluster.mode !== "observe") return facts.claims;
  return new Map([...facts.claims].filter(([, claim]) => !isOurs(claim) || attemptOf(facts, claim)));
}

export const assumesPools = (facts: Facts): boolean => facts.cluster.mode === "observe" && ourPools(facts).length === 0;

/** All of a plan's input but the pods. */
export function inputFor(facts: Facts, workloads: Workloads): Omit<PlanInput, "pods"> {
  const { input } = planContextFor(facts, workloads);
  return assumesPools(facts) ? { ...input, pools: assumedPools(facts) } : input;
}

/** What a pass would plan now. */
export function planPending(facts: Facts, workloads: Workloads): Plan {
  const pods = [...waitingPods(facts), ...displacedPods(facts, workloads.budgets)];
  return assumesPools(facts)
    ? plan({ ...inputFor(facts, workloads), pods })
    : decideProvisioning(facts, workloads, pods, "").plan;
}

/** Plans from nothing for these nodes' pods. The other nodes take none of them. */
export function planAfresh(input: Omit<PlanInput, "pods">, nodes: string[], pods: Pod[]): Plan {
  const replaced = new Set(nodes);
  return plan({
    ...input,
    pods,
    nodes: input.nodes.filter(({ name }) => !replaced.has(name)).map((node) => ({ ...node, closed: true })),
    limits: input.pools.flatMap(({ pool }) => poolLimits(pool, {})),
  });
}

export function launchNote(claim: PlannedClaim, input: Pick<PlanInput, "pools">): Note {
  const { pool, pods, instanceType, offering, requirements } = claim;
  const { zone, capacityType } = offering;
  const suitable = requirements.find(({ key }) => key === LABEL.instanceType)?.values ?? [];
  const runnersUp = (input.pools.find((each) => each.pool.metadata.name === pool.metadata.name)?.instanceTypes ?? [])
    .filter(({ name }) => name !== instanceType.name && suitable.includes(name))
    .flatMap((type) => type.offerings.map((other) => ({ instanceType: type, offering: other })))
    .filter(({ offering: other }) => other.available && other.zone === zone && other.capacityType === capacityType)
    .map(runnerUpOf)
    .sort((a, b) => totalOf(a) - totalOf(b))
    .slice(0, MOST_RUNNERS_UP);
  const quote = quoteOf(claim);
  const launch = `Would launch ${plannedWords(claim)}, for ${counted(pods.length, "pod")}`;
  return {
    action: "wouldLaunch",
    reason: "PendingPods",
    message: [launch, whyNotCheaper(quote, runnersUp) ?? []].flat().join(". "),
    pool: pool.metadata.name,
    pods: pods.slice(0, MOST_PODS_NAMED).map(podName),
    ...quote,
    runnersUp,
  };
}
