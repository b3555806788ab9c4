// The claim that a launch test would make, and what it would cost.
import { ANNOTATION, LABEL, TAINT } from "../../../api/names.ts";
import type { NodeClaim } from "../../../api/resources/node-claim.ts";
import { chooseAll, type LaunchChoice } from "../../../lifecycle/launch/choose-offering.ts";
import { listPrice } from "../../../lifecycle/pools/offerings.ts";
import { resolvePool } from "../../../lifecycle/pools/pool-status.ts";
import { claimName, newClaim } from "../../../lifecycle/provision/new-claim.ts";
import { ourPools } from "../../../model/claims.ts";
import type { Facts } from "../../../model/facts.ts";
import { requirementsFrom } from "../../../scheduling/matching/requirements.ts";

export interface LaunchTest {
  facts: Facts;
  claim: NodeClaim;
  choice: LaunchChoice;
  pricePerHour: number;
}

/** So the app removes the node even if the command is killed. */
const EXPIRE_AFTER = "1h";

export function planLaunchTest(facts: Facts, poolName: string, id: string): LaunchTest | { problem: string } {
  const { name, mode } = facts.cluster;
  if (mode === "observe") return { problem: `Cluster ${name} is only observed, so nothing can be launched in it.` };
  const pool = ourPools(facts).find(({ metadata }) => metadata.name === poolName);
  if (!pool) return { problem: `Cluster ${name} has no NodePool ${poolName}. \`kubectl get nodepools\` lists them.` };
  if (pool.spec.replicas !== undefined)
    return { problem: `NodePool ${poolName} is static, and would give up a node to make room. Name another.` };
  const ready = resolvePool(facts, pool);
  if ("problem" in ready) return { problem: `NodePool ${poolName} ${ready.problem}` };

  const { metadata, spec, ...type } = newClaim(ready, claimName(poolName, id, 0), id);
  // The relay takes a claim with a plan for the app's own, and would not tell the app of it.
  const { [ANNOTATION.plan]: _, ...annotations } = metadata.annotations ?? {};
  const claim: NodeClaim = {
    ...type,
    // The app adds the finalizer, so a claim that it never sees can be deleted.
    metadata: {
      ...metadata,
      finalizers: [],
      annotations: { ...annotations, [ANNOTATION.doNotDisrupt]: "true" },
    },
    spec: { ...spec, expireAfter: EXPIRE_AFTER, taints: [...(spec.taints ?? []), TAINT.launchTest] },
  };
  const choice = chooseAll({ ...facts, claims: new Map(facts.claims).set(metadata.name, claim) }).choices.get(claim)!;
  if ("status" in choice) return { problem: `NodePool ${poolName} can launch nothing now: ${choice.message}` };

  // No fallback may cost more than the operator agreed to.
  const { instanceType, offering } = choice;
  const agreed = requirementsFrom({
    [LABEL.instanceType]: instanceType.name,
    [LABEL.capacityType]: offering.capacityType,
  });
  return {
    facts,
    claim: { ...claim, spec: { ...claim.spec, requirements: [...spec.requirements, ...agreed] } },
    choice,
    pricePerHour: listPrice(instanceType, offering) + instanceType.nodeCost,
  };
}
