import { conditionOf } from "../../api/core/conditions.ts";
import { poolBackoff, restrictionsOn, restrictionWords, type Restriction } from "../../lifecycle/breaker/backoffs.ts";
import { howToRetry } from "../../lifecycle/breaker/generations.ts";
import { backedOffPods } from "../../lifecycle/breaker/pod-backoffs.ts";
import { registeredAtMs } from "../../lifecycle/join/initialize.ts";
import { allowCommand } from "../../lifecycle/pools/class-status.ts";
import { claimsIn, classOfPool, ourPools } from "../../model/claims.ts";
import type { Facts } from "../../model/facts.ts";
import { launchTemplateOf } from "../../model/kinds/kinds.ts";
import { isDeleting } from "../../model/objects.ts";
import { podName } from "../../model/workloads/pods.ts";
import { MINUTE } from "../../util/time.ts";
import { poolProblem } from "../status/report.ts";
import { counted, namesOf, someOf } from "../words.ts";
import { failed, ok, unless, warning, type CheckResult } from "./checks.ts";

const SLOW_START_MS = 3 * MINUTE;

const MORE_CHOICE = "Allow more sizes, zones or capacity types, or wait for Azure.";
const CURES: Record<string, string> = {
  RegistrationFailed: "Read /var/log/cloud-init-output.log on the next machine, and check the zone's health in Azure.",
  NodeNotReady: "Check the CNI's DaemonSet, and the kubelet's log on the next node.",
  StartupTaintsExist: "Check the DaemonSet that should lift the taint, or take it out of the pool's startupTaints.",
  KnownEphemeralTaintsExist: "Check the DaemonSet that should lift the taint.",
  ResourceNotRegistered: "Check the device plugin's DaemonSet, and that it tolerates the pool's taints.",
  NodeTooSmall: "Make the kubelet's settings agree with the class's, and check what else lands on each node.",
  NodeDeleted: "Find what deletes new Nodes, such as a cloud controller that cannot see their VMs.",
  PolicyDenied: "Meet the Azure Policy, exempt the node group, or keep the pool to what it allows.",
  AuthorizationFailed: "Onboard the resource group that it names: npm run onboard.",
  SubnetIsFull: "Widen the subnet, or give the class another.",
  ZonalAllocationFailure: MORE_CHOICE,
  AllocationFailure: MORE_CHOICE,
  OverconstrainedZonalAllocationFailure: MORE_CHOICE,
  OverconstrainedAllocationFailure: MORE_CHOICE,
};

export function checkPools(facts: Facts): CheckResult[] {
  const pools = ourPools(facts);
  if (pools.length === 0) {
    return facts.cluster.mode === "observe"
      ? [ok("There is no NodePool, so pools like the present nodes are assumed.")]
      : [warning("There is no NodePool, so no pod gets a node", "Apply a node class and a NodePool, as in examples/.")];
  }
  const faults = pools.flatMap((pool) => {
    const { name } = pool.metadata;
    const { kind, name: className } = pool.spec.template.spec.nodeClassRef;
    const problem = poolProblem(facts, pool);
    const nodeClass = classOfPool(facts, pool);
    const command = nodeClass && allowCommand(launchTemplateOf(nodeClass, facts.cluster), facts.cluster);
    const cure = command
      ? `Correct ${kind} ${className}, or if this cluster should use all that it names, run: ${command}`
      : `Put that right with kubectl edit nodepool ${name}, or in ${kind} ${className}.`;
    const cureFor = ({ reason }: Restriction) => `${CURES[reason] ?? "Put right what it names."} ${howToRetry(pool)}`;
    const backoff = poolBackoff(facts, pool);
    if (backoff) return failed(`Pool ${name} ${problem}`, cureFor(backoff));
    if (problem) return (isDeleting(pool) ? warning : failed)(`Pool ${name} ${problem}`, cure);
    return restrictionsOn(facts, pool).map((each) => warning(restrictionWords(each), cureFor(each)));
  });
  faults.push(...stuckNodes(facts), ...stuckPods(facts));
  return unless(faults, `${counted(pools.length, "pool")}, with nothing wrong.`);
}

function stuckNodes(facts: Facts): CheckResult[] {
  const stuck = claimsIn(facts, "registered").filter(
    (claim) => facts.nowMs >= registeredAtMs(facts, claim) + SLOW_START_MS,
  );
  return [...Map.groupBy(stuck, (claim) => conditionOf(claim, "Initialized")?.message)].map(([cause, claims]) =>
    warning(
      `Joined but not initialized: ${namesOf(claims)}. ${cause}`,
      `Check the DaemonSet that should make it ready. A node has ${facts.cluster.ttlAfterNotInitialized} for that, by --ttl-after-not-initialized.`,
    ),
  );
}

function stuckPods(facts: Facts): CheckResult[] {
  return [...Map.groupBy(backedOffPods(facts, facts.pendingPods), ({ reason }) => reason)].map(([reason, pods]) =>
    warning(
      `No node is bought for pod ${someOf(pods.map(({ pod }) => podName(pod)))}: ${reason}`,
      "Put right what it names, and then delete the pod or edit any pool.",
    ),
  );
}
