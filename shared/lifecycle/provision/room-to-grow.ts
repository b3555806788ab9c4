// A pool that grows a pod at a time would get a tiny node for each. Such nodes are mostly overhead, make each next pod
// wait for a boot, and are soon consolidated. So in a growing pool, a node also has room for the next pods.
import type { Pod } from "../../api/core/kubernetes.ts";
import { formatResources, parseResources } from "../../api/core/quantity.ts";
import type { Facts } from "../../model/facts.ts";
import { isReplica, totalRequests } from "../../model/workloads/pods.ts";
import { plan } from "../../scheduling/plan.ts";
import { addTo } from "../../scheduling/pods/requests.ts";
import type { Plan, PlanInput } from "../../scheduling/types.ts";
import { HOUR, MINUTE } from "../../util/time.ts";
import { podsIn, trendOf } from "../pools/trend.ts";

/** How much of the pool's growth a node is bought for. */
export const AHEAD_MS = 10 * MINUTE;
/** The most that is bought ahead, as a share of what the pool's pods ask for. */
const MOST_AHEAD = 0.025;

/** The plan with its one new node made larger, or else as it is. Several nodes at once are large enough. */
export function withRoomToGrow(facts: Facts, input: PlanInput, planned: Plan): Plan {
  const [claim, another] = planned.claims;
  if (!claim || another || !claim.pods.every(isReplica)) return planned;
  const share = Math.min(MOST_AHEAD, trendOf(facts, claim.pool).growthPerHour * (AHEAD_MS / HOUR));
  const pods = podsIn(facts, claim.pool);
  if (share * pods.length < 1) return planned;

  const { cpu = 0, memory = 0 } = totalRequests(pods);
  const pod = claim.pods[0]!;
  const overhead = addTo(
    { cpu: Math.round(cpu * share), memory: Math.round(memory * share) },
    parseResources(pod.spec.overhead),
  );
  const larger: Pod = { ...pod, spec: { ...pod.spec, overhead: formatResources(overhead) } };
  const roomy = plan({ ...input, pods: input.pods.map((each) => (each === pod ? larger : each)) });
  const [roomier, second] = roomy.claims;
  if (roomier?.pool !== claim.pool || second || roomy.unschedulable.length > planned.unschedulable.length)
    return planned;
  if (roomier.offering.capacityType !== claim.offering.capacityType || !roomier.pods.includes(larger)) return planned;
  return { ...roomy, claims: [{ ...roomier, pods: roomier.pods.map((each) => (each === larger ? pod : each)) }] };
}
