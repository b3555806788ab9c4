// Places virtual pods in what the real pods leave, and buys nodes for the rest.
import type { Pod } from "../../api/core/kubernetes.ts";
import { TAINT } from "../../api/names.ts";
import { poolOf } from "../../model/claims.ts";
import { record, requeueAt, type Effect } from "../../model/effects.ts";
import type { Facts, Workloads } from "../../model/facts.ts";
import { machineBehind } from "../../model/kinds/kinds.ts";
import { looksOurs } from "../restore-attempt.ts";
import { sameTaint } from "../../model/nodes/nodes.ts";
import { uidOf } from "../../model/objects.ts";
import { isMovable, sizeInCpus } from "../../model/workloads/pods.ts";
import { inTurn, isVirtualUid, roomSourcesOf, type RoomSource } from "../../model/room/room.ts";
import { plan } from "../../scheduling/plan.ts";
import type { Limit, Plan, PlanInput, PlanNode } from "../../scheduling/types.ts";
import { counted, sumOf } from "../../util/figures.ts";
import { withSmallProbes } from "../breaker/probes.ts";
import { withLastingSizes } from "../provision/lasting-sizes.ts";
import { claimName } from "../provision/new-claim.ts";
import { planContextFor } from "../provision/plan-context.ts";
import { createClaim } from "../provision/provision.ts";
import { withRoomToGrow } from "../provision/room-to-grow.ts";
import { inputForRequest, settleRequest } from "../requests/all-or-nothing.ts";
import { occupiedNodes } from "./occupied-nodes.ts";
import { withinBudget } from "./own-nodes.ts";
import { mustSuitItsRoom } from "./unfit-nodes.ts";

/** Of each kind of source. */
export const ORDER = { request: 0, buffer: 1, headroom: 2 };

const LONGEST_REASON = 600;

const WHILE_YIELDING: Limit = {
  description: "what may be bought for spare room while real pods wait for a limit",
  remaining: 0,
  charge: () => 1,
};

/** The sources in the order in which they are served. Those of one turn are packed together. */
export function turnsOf(facts: Facts): RoomSource[][] {
  const sources = roomSourcesOf(facts).sort(inTurn);
  return [
    ...Map.groupBy(sources, (each) => (each.holdsNodes || each.mostForOwnNodes ? each.key : each.order)).values(),
  ];
}

/** One turn. `earlier` are the sources whose turns have been recorded. `planId` is random. */
export function placeRoom(
  facts: Facts,
  workloads: Workloads,
  sources: RoomSource[],
  earlier: RoomSource[],
  planId: string,
): { buys: boolean; decisions: Effect[][] } {
  const { request } = sources[0]!;
  const context = planContextFor(facts, workloads, request?.booking);
  const isFixed = (source: RoomSource) =>
    earlier.includes(source) || (!!source.holdsNodes && !sources.includes(source));
  const pinned = lastPlaces(facts, sources);
  const { yields } = facts.ledger;
  const nodes = occupiedNodes(facts, workloads, context.input.nodes, isFixed).map((node) => ({
    ...node,
    closed: node.closed || Object.hasOwn(yields, node.name) || (!!request && hasLostItsClaim(facts, node)),
    plannedPods: pinned.get(node.name) ?? [],
    order: orderOf(facts, node, pinned.has(node.name)),
  }));
  const mustYield = Object.values(yields).some(({ pods }) => !request || !isVirtualUid(pods[0]));
  const limits = mustYield ? [WHILE_YIELDING, ...context.input.limits] : context.input.limits;
  const all = { ...context.input, nodes, limits, pods: sources.flatMap(({ pods }) => pods) };
  const input = request ? inputForRequest(facts, request, earlier, all) : affordable(facts, sources[0]!, all);

  const first = planWithoutBuying(input, sources[0]!) ?? plan(input);
  const unfit = unfitPlaces(facts, sources, input, first);
  const held = new Set(unfit.flatMap(({ pods }) => pods));
  const rest = { ...input, pods: input.pods.filter((pod) => !held.has(pod)) };
  const second = held.size > 0 ? plan(rest) : first;
  const settled = request && settleRequest(facts, context, request, earlier, rest, second);
  const planned = settled ?? refined(facts, sources[0]!, rest, second);

  const created = planned.claims.map((claim, index) => ({
    claim,
    node: claimName(claim.pool.metadata.name, planId, index),
    pods: claim.pods,
  }));
  const nodeOf = new Map(
    [...planned.placements, ...unfit, ...created].flatMap(({ node, pods }) => pods.map((pod) => [pod, node] as const)),
  );
  const reasons = new Map(planned.unschedulable.map(({ pod, reason }) => [pod, reason]));
  const records = sources.map(({ key, edition, pods }) => {
    const placed = pods.flatMap((pod, index) => (nodeOf.has(pod) ? index : []));
    const byNode = Map.groupBy(placed, (index) => nodeOf.get(pods[index]!)!);
    const since = unfit
      .filter(({ node }) => byNode.has(node))
      .map(({ node }) => [node, facts.ledger.room[key]?.unfit?.[node] ?? facts.nowMs] as const);
    const reason = pods.map((pod) => reasons.get(pod)).find(Boolean);
    return record("room", key, {
      edition,
      nodes: Object.fromEntries(byNode),
      unfit: since.length > 0 ? Object.fromEntries(since) : undefined,
      reason: reason && [reason, ...context.unusable].join("; ").slice(0, LONGEST_REASON),
      queued: settled?.queued,
    });
  });
  const purchases = created.map(({ claim, node, pods }) => {
    const keys = new Set(pods.map(({ metadata }) => metadata.ownerReferences![0]!.uid));
    const purpose = `room for ${counted(pods.length, "pod")} of ${[...keys].slice(0, 3).join(", ")}`;
    return createClaim(context, claim, node, planId, {
      reason: request ? "ProvisioningRequest" : "SpareRoom",
      purpose,
      booking: request?.booking,
    });
  });
  const retries = reasons.size > 0 ? [requeueAt(context.retryAtMs)] : [];
  return { buys: created.length > 0, decisions: [records, ...purchases, retries] };
}

/** It is about to be collected, so its room cannot be promised. */
function hasLostItsClaim(facts: Facts, { name }: PlanNode): boolean {
  const node = facts.claims.has(name) ? undefined : facts.nodes.get(name);
  const id = node && machineBehind(node, facts.cluster);
  return !!id && looksOurs(facts, node, id);
}

function affordable(facts: Facts, source: RoomSource, input: PlanInput): PlanInput {
  if (!source.mostForOwnNodes) return input;
  const among = (place: number) => input.nodes.filter(({ order }) => order === place);
  const { barred, limit } = withinBudget(
    facts,
    source.mostForOwnNodes(facts),
    among(PLACE.heldByRoom),
    among(PLACE.empty),
  );
  const nodes = input.nodes.map((node) => (barred.has(node.name) ? { ...node, closed: true, plannedPods: [] } : node));
  return { ...input, nodes, limits: [...input.limits, limit] };
}

/** By node, the UIDs of the pods that were put there, or that a command is taking there. */
function lastPlaces({ ledger }: Facts, sources: RoomSource[]): Map<string, string[]> {
  const nodeOf = new Map<string, string>();
  for (const { key, pods } of sources)
    for (const [name, indexes] of Object.entries(ledger.room[key]?.nodes ?? {}))
      for (const pod of indexes.flatMap((index) => pods[index] ?? [])) nodeOf.set(uidOf(pod), name);
  for (const { destinations } of Object.values(ledger.commands))
    for (const [name, uids] of Object.entries(destinations))
      for (const uid of uids.filter(isVirtualUid)) nodeOf.set(uid, name);
  return Map.groupBy(nodeOf.keys(), (uid) => nodeOf.get(uid)!);
}

const PLACE = { stays: 0, emptying: 1, heldByRoom: 2, empty: 3 };

/** Room goes first where it keeps no node alive. */
function orderOf(facts: Facts, node: PlanNode, hasRoom: boolean): number {
  const claim = facts.claims.get(node.name);
  const pool = claim && poolOf(facts, claim);
  if (!pool || pool.spec.replicas !== undefined) return PLACE.stays;
  if (!node.pods.some(isMovable)) return hasRoom ? PLACE.heldByRoom : PLACE.empty;
  return node.taints.some((taint) => sameTaint(taint, TAINT.deletionCandidate)) ? PLACE.emptying : PLACE.stays;
}

/** New nodes that take none of the room that they were bought for. It stays on them, or every pass would buy another. */
function unfitPlaces(facts: Facts, sources: RoomSource[], input: PlanInput, planned: Plan): Plan["placements"] {
  const notOnNodes = [...planned.claims.flatMap(({ pods }) => pods), ...planned.unschedulable.map(({ pod }) => pod)];
  const unedited = new Set(
    sources.flatMap(({ key, edition, pods }) => (facts.ledger.room[key]?.edition === edition ? pods : [])),
  );
  const byUid = new Map(notOnNodes.filter((pod) => unedited.has(pod)).map((pod) => [uidOf(pod), pod]));
  const taking = new Set(planned.placements.map(({ node }) => node));
  return input.nodes.flatMap(({ name, plannedPods, order }) => {
    const pods = plannedPods.flatMap((uid): Pod | never[] => byUid.get(uid) ?? []);
    const isUnused = pods.length > 0 && order === PLACE.heldByRoom && !taking.has(name);
    return isUnused && mustSuitItsRoom(facts, name) ? { node: name, pods } : [];
  });
}

function refined(facts: Facts, { mayLack }: RoomSource, input: PlanInput, planned: Plan): Plan {
  if (planned.claims.length === 0) return compacted(input, planned);
  const waiting = mayLack ? withNoPurchase(input, planned.unschedulable, mayLack) : undefined;
  if (waiting) return waiting;
  return withSmallProbes(facts, input, planned) ?? withLastingSizes(input, withRoomToGrow(facts, input, planned));
}

/** Most passes find little missing, which takes no packing to show. */
function planWithoutBuying(input: PlanInput, { mayLack }: RoomSource): Plan | undefined {
  if (!mayLack) return undefined;
  const kept = plan({ ...input, pools: [] });
  return kept.unschedulable.length === 0 ? kept : withNoPurchase(input, [], mayLack);
}

/** The plan on the nodes that there are, if little is missing. Placed afresh, it is the small pods that lack room. */
function withNoPurchase(input: PlanInput, unschedulable: Plan["unschedulable"], mayLack: number): Plan | undefined {
  const fresh = plan({ ...unpinned(input), pools: [] });
  const refused = new Set(unschedulable.map(({ pod }) => pod));
  const lacking = fresh.unschedulable.map(({ pod }) => pod).filter((pod) => !refused.has(pod));
  if (sumOf(lacking, sizeInCpus) > mayLack * sumOf(input.pods, sizeInCpus)) return undefined;
  return { ...fresh, unschedulable };
}

const unpinned = (input: PlanInput): PlanInput => ({
  ...input,
  nodes: input.nodes.map((node) => ({ ...node, plannedPods: [] })),
  effort: "quick",
});

/** The pods placed afresh, if that frees a node which could go. Otherwise they stay, since a fresh fit may be worse. */
function compacted(input: PlanInput, planned: Plan): Plan {
  const orders = new Map(input.nodes.map(({ name, order }) => [name, order]));
  const kept = ({ placements }: Plan, order: number) => placements.filter(({ node }) => orders.get(node) === order);
  const weigh = (each: Plan) =>
    (kept(each, PLACE.heldByRoom).length + kept(each, PLACE.empty).length) * input.nodes.length +
    kept(each, PLACE.emptying).length;
  if (weigh(planned) === 0) return planned;
  const fresh = plan(unpinned(input));
  const isWhole = fresh.claims.length === 0 && fresh.unschedulable.length <= planned.unschedulable.length;
  return isWhole && weigh(fresh) < weigh(planned) ? fresh : planned;
}
