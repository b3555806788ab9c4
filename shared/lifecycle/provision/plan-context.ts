// The pools, nodes and limits that every plan starts from, for pending pods and for disruption alike.
import { timestampOf } from "../../api/core/conditions.ts";
import { ourPools } from "../../model/claims.ts";
import type { Facts, Workloads } from "../../model/facts.ts";
import { launchTemplateOf } from "../../model/kinds/kinds.ts";
import { liveBookingOn } from "../../model/room/requests.ts";
import type { PlanInput } from "../../scheduling/types.ts";
import { cached } from "../../util/memo.ts";
import { MINUTE } from "../../util/time.ts";
import { keepsFailing, poolBackoff, restrictionsOn } from "../breaker/backoffs.ts";
import { backoffAt, subscriptionKey } from "../breaker/other-backoffs.ts";
import { chooseAll } from "../launch/choose-offering.ts";
import { commitmentsWithout } from "../pools/commitments.ts";
import { resolvePool, type ReadyPool } from "../pools/pool-status.ts";
import { planNodes } from "./plan-nodes.ts";

export interface PlanContext {
  /** All of a plan's input but the pods. */
  input: Omit<PlanInput, "pods">;
  pools: Map<string, ReadyPool>;
  /** A sentence for each dynamic pool that cannot be used now. */
  unusable: string[];
  /** When the first of those may be tried again. */
  retryAtMs: number;
}

/** Nodes that are kept for a booking are closed, unless the plan is for that `booking`. */
export function planContextFor(facts: Facts, workloads: Workloads, booking?: string): PlanContext {
  const pools = new Map<string, ReadyPool>();
  const unusable: string[] = [];
  const firstWith = new Map<string, string>();
  let retryAtMs = Infinity;
  for (const pool of ourPools(facts).filter(({ spec }) => spec.replicas === undefined)) {
    const { name } = pool.metadata;
    const ready = resolvePool(facts, pool);
    if ("problem" in ready) {
      // Pools that share a class share its problem, which a pod need hear only once.
      const first = cached(firstWith, ready.problem, () => name);
      unusable.push(
        `pool ${name} ${first === name ? ready.problem : `is unusable for the same reason as pool ${first}`}`,
      );
      continue;
    }
    const throttle = backoffAt(facts, subscriptionKey(launchTemplateOf(ready.nodeClass, facts.cluster)));
    // A brief throttle is cheaper to sit out than to plan around.
    const longThrottle = throttle && throttle.untilMs > facts.nowMs + MINUTE ? throttle : undefined;
    const backoff = poolBackoff(facts, pool);
    if (backoff) unusable.push(`${backoff.summary}: ${backoff.message}`);
    else if (longThrottle)
      unusable.push(`pool ${name} is backing off until ${timestampOf(longThrottle.untilMs)}: ${longThrottle.message}`);
    else pools.set(name, { ...ready, isLastResort: keepsFailing(facts, pool) });
    const waits = restrictionsOn(facts, pool).filter(({ isWaiting }) => isWaiting);
    retryAtMs = Math.min(retryAtMs, longThrottle?.untilMs ?? Infinity, ...waits.map(({ untilMs }) => untilMs));
  }
  const { choices, limits } = chooseAll(facts);
  const nodes = planNodes(facts, choices).map((node) =>
    (liveBookingOn(facts, facts.claims.get(node.name)) ?? booking) === booking ? node : { ...node, closed: true },
  );
  const { daemonSets, namespaces, storage } = workloads;
  return {
    input: {
      ...facts.cluster.scheduling,
      pools: [...pools.values()],
      nodes,
      limits,
      commitments: commitmentsWithout(facts, []),
      daemonSets,
      namespaces,
      storage,
      devices: facts.devices,
    },
    pools,
    unusable,
    retryAtMs,
  };
}
