// Doctor's results, from what it has read.
import type { Cluster } from "../../api/cluster.ts";
import type { Lease } from "../../api/core/kubernetes.ts";
import { agentPoolUse } from "../../lifecycle/pools/scarce-pools.ts";
import { CLUSTER_AUTOSCALER, GPU_PROVISIONER, KARPENTER, signsOf } from "../../lifecycle/rivals.ts";
import { whyUnpatched } from "../../lifecycle/versions/aks-releases.ts";
import { isOurClassRef, isOurs } from "../../model/claims.ts";
import type { Facts } from "../../model/facts.ts";
import { MINUTE } from "../../util/time.ts";
import type { Check, RegionQuota } from "../answers.ts";
import { agentPoolWords, figure, MORE_THAN_POOLS, namesOf, sentence, someOf, span } from "../words.ts";
import { competes, type AutoscaledPool } from "./autoscaled-pools.ts";

export type CheckResult = Pick<Check, "result" | "message" | "cure">;

export const ok = (message: string): CheckResult => ({ result: "ok", message });
export const skipped = (message: string): CheckResult => ({ result: "skipped", message });
const fault =
  (result: Check["result"]) =>
  (message: string, cure: string): CheckResult => ({ result, message: sentence(message), cure });
export const warning = fault("warning");
export const failed = fault("failed");

/** The cure for a read of Azure that failed, which an outage explains as well as a missing role. */
export const ifDenied = (command: string): string =>
  `If Azure is busy or down, try again later. If it denies the read, run ${command}.`;

/** The faults, or where there are none, the good news. */
export const unless = (faults: CheckResult[], good: string): CheckResult[] => (faults.length > 0 ? faults : [ok(good)]);

/** A relay calls at least every 10 minutes, and its last call may have come just too soon to be noted. */
const RELAY_SILENT_AFTER_MS = 20 * MINUTE;
const NEARLY_FULL = 0.9;

export function checkRelay({ relay }: Cluster, lastCallMs: number | undefined, nowMs: number): CheckResult {
  const cure = `Its log says why: kubectl logs -n ${relay.namespace} -l app.kubernetes.io/name=joinery. If it has no pod, install the chart.`;
  const effect = "so pending pods wait up to a minute for the timer";
  if (lastCallMs === undefined) return failed(`The relay has never got through, ${effect}`, cure);
  const age = span(nowMs - lastCallMs);
  return nowMs - lastCallMs > RELAY_SILENT_AFTER_MS
    ? failed(`The relay was last heard ${age} ago, ${effect}`, cure)
    : ok(`The relay was heard ${age} ago.`);
}

export function checkQuotaUse({ region, buckets, problem }: RegionQuota, usesSpot: boolean): CheckResult[] {
  if (problem) return [failed(`${region}: ${problem}`, ifDenied("npm run onboard for the class's subscription"))];
  const cure =
    "Ask for more under Quotas in the Azure portal, allow more families, or add a pool in another subscription.";
  const faults = buckets
    .filter(({ name, used, limit }) => used >= limit * NEARLY_FULL && (usesSpot || name !== "spot"))
    .map(({ name, used, limit }) => {
      // The smallest size that can be a node has two vCPUs.
      const stopsAll = name === "regional" && limit - used < 2;
      return (stopsAll ? failed : warning)(`The ${name} quota of ${region} has ${used} of ${limit} vCPUs in use`, cure);
    });
  const [regional] = buckets;
  return unless(faults, `${region} has ${figure(regional ? regional.limit - regional.used : 0)} vCPUs to spare.`);
}

export function checkAgentPools(facts: Facts): CheckResult[] {
  const use = agentPoolUse(facts);
  if (!use) return [];
  const message = agentPoolWords(use);
  if (use.used < use.limit * NEARLY_FULL) return [ok(message)];
  const cure = `Let the NodePools use larger sizes, or delete agent pools that you do not need. ${MORE_THAN_POOLS}`;
  return [(use.used < use.limit ? warning : failed)(message, cure)];
}

export function checkPatching(facts: Facts): CheckResult[] {
  const problem = whyUnpatched(facts);
  const cure = ifDenied("npm run onboard for the cluster's subscription, with its --aks-clusters");
  return problem ? [warning(problem, cure)] : [];
}

const RIVALS = [
  {
    rival: "Karpenter",
    marks: KARPENTER,
    effect: "While it is at work, Joinery launches and disrupts nothing in any pool",
    cure: "Stop it, and hand its nodes over with joinery adopt. On AKS, turn node auto-provisioning off.",
  },
  {
    rival: "The cluster autoscaler",
    marks: CLUSTER_AUTOSCALER,
    effect: "Both would launch nodes for the same pods",
    cure: "Stop it. On AKS: az aks nodepool update --disable-cluster-autoscaler, for each such pool.",
  },
  {
    rival: "KAITO's gpu-provisioner",
    marks: GPU_PROVISIONER,
    effect: "While it runs, Joinery launches none of KAITO's claims",
    cure: "Scale it to 0, and hand its nodes over with joinery adopt. Joinery then launches KAITO's claims.",
  },
];

/** `autoscaled` is what AKS says that its own autoscaler scales, which tells more than a Lease can. */
export function checkRivalSigns(
  facts: Facts,
  leases: (Lease | undefined)[],
  autoscaled: AutoscaledPool[],
): CheckResult[] {
  const { cluster } = facts;
  const existing = leases.filter((lease) => lease !== undefined);
  const competing = autoscaled.filter((pool) => competes(facts, pool));
  const scales = (pools: AutoscaledPool[]) =>
    `it scales ${pools.length === 1 ? "agent pool" : "agent pools"} ${someOf(pools.map(({ name }) => name))}`;
  const found = RIVALS.flatMap(({ rival, marks, effect, cure }) => {
    if (marks === CLUSTER_AUTOSCALER && autoscaled.length > 0)
      return competing.length > 0 ? { said: `${rival} is in this cluster: ${scales(competing)}`, effect, cure } : [];
    const signs = signsOf(marks, facts, existing);
    const [[lease], [pod]] = [signs.leases, signs.pods];
    const sign = lease ? `it holds Lease ${lease}` : pod && `it has pod ${pod}`;
    return sign ? { said: `${rival} is in this cluster: ${sign}`, effect, cure } : [];
  });
  const none =
    autoscaled.length > 0
      ? `The cluster autoscaler buys for other pods than Joinery: ${scales(autoscaled)}, for Windows or with taints that no NodePool has.`
      : "No other autoscaler was found.";
  const isSafe = ({ said }: { said: string }) => ok(`${said}. That is safe while Joinery only observes.`);
  if (cluster.mode === "observe") return unless(found.map(isSafe), none);

  const instead = `Or only observe: joinery cluster update ${cluster.name} --mode observe.`;
  const faults = found.map(({ said, effect, cure }) => failed(`${said}. ${effect}`, `${cure} ${instead}`));
  const strange = [...facts.claims.values()].filter(
    (claim) => isOurClassRef(claim.spec.nodeClassRef) && !isOurs(claim),
  );
  const adopt = "Take them over with joinery adopt.";
  if (strange.length > 0)
    faults.push(warning(`Another controller launched ${namesOf(strange)}, which Joinery leaves alone`, adopt));
  return unless(faults, none);
}
