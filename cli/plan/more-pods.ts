import type { Pod } from "../../shared/api/kubernetes.ts";
import { plan } from "../../shared/scheduling/plan.ts";
import { addTo, podRequests } from "../../shared/scheduling/pods/requests.ts";
import { plannedNode } from "../../shared/scheduling/supply/node-template.ts";
import type { Plan, PlanInput } from "../../shared/scheduling/types.ts";
import { sumOf } from "../../shared/util/figures.ts";

/** The plan with virtual pods added, in what it leaves of the nodes and the limits. */
export function withMorePods(input: PlanInput, real: Plan, room: Pod[], { onNewNodes = true } = {}): Plan {
  const podsOn = ({ placements }: Plan, name: string) => placements.find(({ node }) => node === name)?.pods ?? [];
  const nodes = [
    ...input.nodes.map((node) => ({ ...node, pods: [...node.pods, ...podsOn(real, node.name)] })),
    ...real.claims.map((claim, index) => ({
      ...plannedNode(`claim/${index}`, claim),
      pods: claim.pods,
      closed: !onNewNodes,
    })),
  ];
  const limits = input.limits.map((limit) => {
    const used = sumOf(real.claims, (each) => limit.charge(each.pool.metadata.name, each.instanceType, each.offering));
    return { ...limit, remaining: limit.remaining - used };
  });
  const spare = plan({ ...input, nodes, limits, pods: room });
  const claims = real.claims.map((claim, index) => {
    const added = podsOn(spare, `claim/${index}`);
    const requests = added.reduce((sum, pod) => addTo(sum, podRequests(pod)), { ...claim.requests });
    return { ...claim, requests, pods: [...claim.pods, ...added] };
  });
  const placements = input.nodes
    .map(({ name }) => ({ node: name, pods: [...podsOn(real, name), ...podsOn(spare, name)] }))
    .filter(({ pods }) => pods.length > 0);
  const unschedulable = [...real.unschedulable, ...spare.unschedulable];
  return { ...real, claims: [...claims, ...spare.claims], placements, unschedulable };
}
