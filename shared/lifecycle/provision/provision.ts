import type { Pod } from "../../api/core/kubernetes.ts";
import { ANNOTATION } from "../../api/names.ts";
import { isInPhase } from "../../model/claims.ts";
import { inform, note, requeueAt, warn, type Effect } from "../../model/effects.ts";
import type { Facts, Workloads } from "../../model/facts.ts";
import { isUnproven } from "../../model/nodes/new-nodes.ts";
import { isDeleting, uidOf } from "../../model/objects.ts";
import { podName } from "../../model/workloads/pods.ts";
import { plan } from "../../scheduling/plan.ts";
import { whySizeless } from "../../scheduling/reasons/sizeless.ts";
import type { Plan, PlanInput, PlannedClaim } from "../../scheduling/types.ts";
import { counted } from "../../util/figures.ts";
import { backedOffPods } from "../breaker/pod-backoffs.ts";
import { withSmallProbes } from "../breaker/probes.ts";
import { listPrice } from "../pools/offerings.ts";
import type { ReadyPool } from "../pools/pool-status.ts";
import { withLastingSizes } from "./lasting-sizes.ts";
import { claimName, newClaim } from "./new-claim.ts";
import { nominate } from "./nominations.ts";
import { planContextFor, type PlanContext } from "./plan-context.ts";
import { withRoomToGrow } from "./room-to-grow.ts";
import { failedScheduling } from "./waiting-pods.ts";

export interface Provisioning {
  plan: Plan;
  decisions: Effect[][];
}

export function decideProvisioning(facts: Facts, workloads: Workloads, pods: Pod[], planId: string): Provisioning {
  const context = planContextFor(facts, workloads);
  const moving = new Set(pods.filter((pod) => pod.spec.nodeName));
  const nodes = context.input.nodes.map((node) =>
    node.closed ? { ...node, pods: node.pods.filter((pod) => !moving.has(pod)) } : node,
  );
  const backedOff = backedOffPods(facts, pods);
  const leftOut = new Set(backedOff.map(({ pod }) => pod));
  const input = { ...context.input, nodes, pods: pods.filter((pod) => !leftOut.has(pod)) };
  const whole = planWithoutRepeats(facts, input);
  const probing = withSmallProbes(facts, input, whole);
  const planned = probing ?? withLastingSizes(input, withRoomToGrow(facts, input, whole));
  const unschedulable = [
    ...planned.unschedulable.map(({ pod, reason }) => ({ pod, reason: [reason, ...context.unusable].join("; ") })),
    ...backedOff.map(({ pod, reason }) => ({ pod, reason })),
  ];

  const created = planned.claims.map((claim, index) => ({
    claim,
    name: claimName(claim.pool.metadata.name, planId, index),
  }));
  const targets = [...planned.placements, ...created.map(({ claim, name }) => ({ node: name, pods: claim.pods }))];
  const decisions = [
    ...created.map(({ claim, name }) => [
      ...createClaim(context, claim, name, planId, {
        reason: "PendingPods",
        purpose: counted(claim.pods.length, "pod"),
      }),
      ...claim.pods.map((pod) => inform(pod, "Nominated", `Pod should schedule on: nodeclaim/${name}`)),
    ]),
    nominate(facts, targets),
    failedScheduling(unschedulable),
    unschedulable.length > 0
      ? [requeueAt(context.retryAtMs), ...[...context.pools.values()].flatMap(warnIfSizeless)]
      : [],
    (planned.leftOut ?? []).map(({ daemonSet, reason }) => warn(daemonSet, "DaemonSetLeftOut", reason)),
    probing ? [requeueAt(facts.nowMs)] : [],
    backedOff.map(({ untilMs }) => requeueAt(untilMs)),
  ];
  return { plan: { ...planned, unschedulable }, decisions };
}

/**
 * Should the plan and the real node ever disagree on what suits a pod, every pass would buy another. So a pod gets its
 * next node only once the last has taken other pods or has failed.
 */
function planWithoutRepeats(facts: Facts, input: PlanInput): Plan {
  const first = plan(input);
  const homeless = [...first.claims.flatMap(({ pods }) => pods), ...first.unschedulable.map(({ pod }) => pod)];
  if (homeless.length === 0) return first;
  const taking = new Set(first.placements.map(({ node }) => node));
  const unproven = input.nodes.filter(({ name }) => {
    const claim = facts.claims.get(name);
    if (isInPhase(facts, claim, "pending", "launching")) return true;
    return claim && !isDeleting(claim) && isUnproven(facts, claim) && !taking.has(name);
  });
  const awaited = new Map(unproven.flatMap(({ name, plannedPods }) => plannedPods.map((uid) => [uid, name] as const)));
  const held = new Set(homeless.filter((pod) => awaited.has(uidOf(pod))));
  if (held.size === 0) return first;

  const rest = plan({ ...input, pods: input.pods.filter((pod) => !held.has(pod)) });
  const placed = [
    ...rest.placements.flatMap(({ node, pods }) => pods.map((pod) => ({ node, pod }))),
    ...[...held].map((pod) => ({ node: awaited.get(uidOf(pod)) ?? "", pod })),
  ];
  const placements = [...Map.groupBy(placed, ({ node }) => node)].map(([node, each]) => ({
    node,
    pods: each.map(({ pod }) => pod),
  }));
  return { ...rest, placements };
}

function warnIfSizeless(ready: ReadyPool): Effect[] {
  const why = whySizeless(ready);
  return why ? [warn(ready.pool, "NoCompatibleInstanceTypes", `Pool ${ready.pool.metadata.name} ${why}`)] : [];
}

export function createClaim(
  context: PlanContext,
  planned: PlannedClaim,
  name: string,
  planId: string,
  { reason, purpose, booking }: { reason: string; purpose: string; booking?: string },
): Effect[] {
  const pool = planned.pool.metadata.name;
  const ready = context.pools.get(pool);
  if (!ready) return [];
  const message = `Planned ${planned.instanceType.name} for ${purpose}`;
  const claim = newClaim(ready, name, planId, planned);
  if (booking) claim.metadata.annotations![ANNOTATION.booking] = booking;
  return [
    { kind: "create", claim },
    note({
      action: "plan",
      reason,
      message,
      claim: name,
      pool,
      pods: planned.pods.slice(0, 20).map(podName),
      pricePerHour: listPrice(planned.instanceType, planned.offering),
    }),
  ];
}
