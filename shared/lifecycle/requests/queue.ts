// Small requests may overtake a large one, but not for ever. Once it has waited long enough, what they give up is kept
// for it, provided that it would fit without them.
import type { Pod } from "../../api/core/kubernetes.ts";
import type { ProvisioningRequest } from "../../api/resources/provisioning-request.ts";
import { poolOf } from "../../model/claims.ts";
import type { Facts } from "../../model/facts.ts";
import type { Ledger } from "../../model/ledger/ledger.ts";
import { fullName } from "../../model/objects.ts";
import { isMovable } from "../../model/workloads/pods.ts";
import { consumedBy, liveBookingOn } from "../../model/room/requests.ts";
import { isVirtual, type RoomSource } from "../../model/room/room.ts";
import { plan } from "../../scheduling/plan.ts";
import type { Limit, PlanInput, PlanNode } from "../../scheduling/types.ts";
import { sumOf } from "../../util/figures.ts";
import { createdAtMs, MINUTE } from "../../util/time.ts";
import { plannedCharge } from "../pools/limits.ts";
import type { PlanContext } from "../provision/plan-context.ts";
import { chargeOf, limitsWithout } from "../room/freed-limits.ts";

export type Queued = NonNullable<Ledger["room"][string]["queued"]>;

const OVERTAKEN_FOR_MS = 15 * MINUTE;

export const headOfQueue = (facts: Facts, earlier: RoomSource[]): RoomSource | undefined =>
  earlier.find(({ key }) => facts.ledger.room[key]?.queued);

/** What the request at the head of the queue leaves to the others. */
export function behindOthers(facts: Facts, earlier: RoomSource[], input: PlanInput): PlanInput {
  const head = headOfQueue(facts, earlier);
  if (!head) return input;
  const queued = facts.ledger.room[head.key]!.queued!;
  const [kept, leaves] = [new Set(queued.nodes), new Map(Object.entries(queued.leaves))];
  return {
    ...input,
    nodes: input.nodes.map((node) => (kept.has(node.name) ? { ...node, closed: true } : node)),
    limits: input.limits.map((limit) => ({
      ...limit,
      remaining: Math.min(limit.remaining, leaves.get(limit.description) ?? Infinity),
    })),
  };
}

export function placeInQueue(
  facts: Facts,
  context: PlanContext,
  request: ProvisioningRequest,
  input: PlanInput,
): Queued | undefined {
  if (facts.nowMs < createdAtMs(request, facts.nowMs) + OVERTAKEN_FOR_MS) return undefined;
  const stays = (pod: Pod) => !isVirtual(pod) && [undefined, fullName(request)].includes(consumedBy(pod));
  const vacated = input.nodes.map((node) => ({
    ...node,
    pods: node.pods.filter(stays),
    closed: node.closed && !liveBookingOn(facts, facts.claims.get(node.name)),
  }));
  const wouldGo = ({ name, pods, closed }: PlanNode) => {
    const claim = facts.claims.get(name);
    const spec = claim && poolOf(facts, claim)?.spec;
    return (
      spec &&
      !closed &&
      spec.replicas === undefined &&
      spec.disruption.consolidateAfter !== "Never" &&
      !pods.some(isMovable)
    );
  };
  const going = vacated.filter(wouldGo).map(({ name }) => name);
  const limits = limitsWithout(facts, context, going);
  const later = plan({ ...input, nodes: vacated.filter((node) => !wouldGo(node)), limits, effort: "quick" });
  if (later.unschedulable.length > 0) return undefined;

  const needOf = (limit: Limit) => sumOf(later.claims, (claim) => plannedCharge(limit, claim));
  const short = context.input.limits.filter((limit) => needOf(limit) > Math.max(0, limit.remaining));
  const inTheWay = going.filter((name) => short.some((limit) => chargeOf(facts, context, name, limit) > 0));
  const drawnOn = limits.filter((limit) => needOf(limit) > 0);
  return {
    nodes: [...later.placements.map(({ node }) => node), ...inTheWay],
    leaves: Object.fromEntries(drawnOn.map((limit) => [limit.description, limit.remaining - needOf(limit)])),
  };
}
