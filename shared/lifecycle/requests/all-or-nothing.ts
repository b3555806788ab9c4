// What a request may use, and whether its plan goes ahead.
import { ourClaims } from "../../model/claims.ts";
import { launchTemplateOf } from "../../model/kinds/kinds.ts";
import { regionKey, type Facts } from "../../model/facts.ts";
import { deletedAtMs } from "../../model/objects.ts";
import { bookingOn, failedAttempts, isBooked } from "../../model/room/requests.ts";
import { roomSourcesOf, type RoomSource } from "../../model/room/room.ts";
import { plan } from "../../scheduling/plan.ts";
import type { Limit, Plan, PlanInput } from "../../scheduling/types.ts";
import { MINUTE } from "../../util/time.ts";
import { breakerLimits } from "../breaker/backoffs.ts";
import { plannedCharge } from "../pools/limits.ts";
import type { PlanContext } from "../provision/plan-context.ts";
import { isBuying } from "./progress.ts";
import { behindOthers, headOfQueue, placeInQueue, type Queued } from "./queue.ts";

type Request = NonNullable<RoomSource["request"]>;

/** More than the order of any node, so that a request's own nodes are filled first. */
const NOT_ITS_OWN = 10;
const REMOVAL_MS = 3 * MINUTE;

const hasBegun = (facts: Facts, { object }: Request) => isBooked(object) || isBuying(facts, object);

export function inputForRequest(facts: Facts, request: Request, earlier: RoomSource[], given: PlanInput): PlanInput {
  const input = hasBegun(facts, request) ? given : behindOthers(facts, earlier, given);
  const nodes = input.nodes.map((node) => {
    const claim = facts.claims.get(node.name);
    if (claim && bookingOn(claim) === request.booking) return node;
    return {
      ...node,
      order: (node.order ?? 0) + NOT_ITS_OWN,
      closed: node.closed || !(request.buys || node.initialized),
    };
  });
  return { ...input, nodes, pools: request.buys ? input.pools : [] };
}

export function settleRequest(
  facts: Facts,
  context: PlanContext,
  request: Request,
  earlier: RoomSource[],
  input: PlanInput,
  planned: Plan,
): Plan & { queued?: Queued } {
  if (!request.isAtomic) return planned;
  const refuse = (reason: string) => ({
    claims: [],
    placements: [],
    unschedulable: input.pods.map((pod) => ({ pod, reason })),
  });
  const isUnderWay = hasBegun(facts, request);
  const [refused] = planned.unschedulable;
  const whole = refused ? withProbes(facts, input, isUnderWay) : planned;
  if (whole) {
    const obstacle = !isUnderWay && whole.claims.length > 0 && whyNotYet(facts, context, request, whole);
    return obstacle ? refuse(obstacle) : whole;
  }
  if (isUnderWay) {
    // A brief back-off is cheaper to sit out than to start again after.
    const mayPass = request.buys && (context.retryAtMs <= facts.nowMs + MINUTE || awaitsRemovals(facts, input));
    return mayPass ? { ...planned, claims: [], unschedulable: [] } : refuse(refused!.reason);
  }
  const head = headOfQueue(facts, earlier);
  if (head) return refuse(`${head.key} has waited longer, and goes first; ${refused!.reason}`);
  return {
    ...refuse(refused!.reason),
    queued: request.buys ? placeInQueue(facts, context, request.object, input) : undefined,
  };
}

/** After a back-off, the breaker allows one machine until one works. If nothing else is in the way, that one is bought. */
function withProbes(facts: Facts, input: PlanInput, isUnderWay: boolean): Plan | undefined {
  const names = new Set(breakerLimits(facts).flatMap(({ isWaiting, description }) => (isWaiting ? [] : description)));
  const isTries = ({ description }: Limit) => names.has(description);
  const tries = input.limits.filter(isTries).map((limit) => ({ ...limit }));
  if (tries.length === 0) return undefined;
  const whole = plan({ ...input, limits: input.limits.filter((limit) => !isTries(limit)) });
  if (whole.unschedulable.length > 0) return undefined;
  const claims = whole.claims.filter((claim) => {
    const charged = tries.filter((limit) => plannedCharge(limit, claim) > 0);
    if (charged.some(({ remaining }) => remaining < 1)) return false;
    for (const limit of charged) limit.remaining--;
    return true;
  });
  return isUnderWay || claims.length > 0 ? { ...whole, claims } : undefined;
}

/** Only a limit is in the way, and a machine that is being deleted, such as one that failed, may still count towards it. */
function awaitsRemovals(facts: Facts, input: PlanInput): boolean {
  const sinceMs = [
    ...Object.values(facts.ledger.removals).flatMap(({ goneAtMs, sinceMs }) => (goneAtMs ? [] : sinceMs)),
    ...ourClaims(facts).flatMap((claim) => deletedAtMs(claim) ?? []),
  ];
  const isGoing = sinceMs.some((atMs) => facts.nowMs < atMs + REMOVAL_MS);
  const limits = breakerLimits(facts).filter(({ isWaiting }) => isWaiting);
  return isGoing && plan({ ...input, limits, effort: "quick" }).unschedulable.length === 0;
}

function whyNotYet(facts: Facts, { pools }: PlanContext, request: Request, planned: Plan) {
  const unread = planned.claims
    .map(({ pool }) => regionKey(launchTemplateOf(pools.get(pool.metadata.name)!.nodeClass, facts.cluster).region))
    .find((key) => !facts.regions.get(key)?.quota);
  if (unread) return `the quota of ${unread} cannot be read. Run joinery doctor`;
  // Two that share what Azure has left would otherwise fail together every time.
  const isRetrying = (other?: Request) => other && failedAttempts(other.object) > 0 && isBuying(facts, other.object);
  const rival = roomSourcesOf(facts).find((each) => isRetrying(each.request));
  return failedAttempts(request.object) > 0 && rival ? `retries take turns, and it is that of ${rival.key}` : undefined;
}
