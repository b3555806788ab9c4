import type { Pod } from "../../shared/api/core/kubernetes.ts";
import { plan } from "../../shared/scheduling/plan.ts";
import { addTo, podRequests } from "../../shared/scheduling/pods/requests.ts";
import { plannedNode } from "../../shared/scheduling/supply/node-template.ts";
import type { Plan, PlanInput, PlannedClaim, PlanNode } from "../../shared/scheduling/types.ts";
import { sumOf } from "../../shared/util/figures.ts";
import { cached } from "../../shared/util/memo.ts";

/** A claim keeps its place in the list, and so its name, from one plan to the next. */
const knownNodes = new WeakMap<PlannedClaim, PlanNode>();

const podsByNode = ({ placements }: Plan) => new Map(placements.map(({ node, pods }) => [node, pods]));

/** The planner remembers what it has learnt of a list that stays the same. */
const withPods = (pods: Pod[], more: Pod[] | undefined) => (more ? [...pods, ...more] : pods);

/** The plan with virtual pods added, in what it leaves of the nodes and the limits. */
export function withMorePods(input: PlanInput, real: Plan, room: Pod[], { onNewNodes = true } = {}): Plan {
  const placed = podsByNode(real);
  const nodes = [
    ...input.nodes.map((node) => ({ ...node, pods: withPods(node.pods, placed.get(node.name)) })),
    ...real.claims.map((claim, index) => ({
      ...cached(knownNodes, claim, () => plannedNode(`claim/${index}`, claim)),
      pods: claim.pods,
      closed: !onNewNodes,
    })),
  ];
  const limits = input.limits.map((limit) => {
    const used = sumOf(real.claims, (each) => limit.charge(each.pool.metadata.name, each.instanceType, each.offering));
    return { ...limit, remaining: limit.remaining - used };
  });
  const spare = plan({ ...input, nodes, limits, pods: room });
  const spared = podsByNode(spare);
  const claims = real.claims.map((claim, index) => {
    const added = spared.get(`claim/${index}`);
    if (!added) return claim;
    const requests = added.reduce((sum, pod) => addTo(sum, podRequests(pod)), { ...claim.requests });
    return { ...claim, requests, pods: [...claim.pods, ...added] };
  });
  const placements = input.nodes
    .map(({ name }) => ({ node: name, pods: withPods(placed.get(name) ?? [], spared.get(name)) }))
    .filter(({ pods }) => pods.length > 0);
  const unschedulable = [...real.unschedulable, ...spare.unschedulable];
  return { ...real, claims: [...claims, ...spare.claims], placements, unschedulable };
}
