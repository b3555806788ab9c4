import { LABEL } from "../../api/names.ts";
import type { NodePool } from "../../api/resources/node-pool.ts";
import type { Requirement } from "../../api/core/requirement.ts";
import { cached, memoized, perObject } from "../../util/memo.ts";
import { compareText } from "../../util/text.ts";
import { isDeviceResource } from "../devices/new-node-devices.ts";
import {
  abridge,
  allows,
  describeRequirement,
  labelOf,
  requirementsFrom,
  stableKey,
} from "../matching/requirements.ts";
import { blockingTaint, describeTaint } from "../matching/taints.ts";
import type { PlanState } from "../plan-state.ts";
import { ignoresDaemonsBelow, meetsDaemonRule, type PodConstraints } from "../pods/constraints.ts";
import { clashingPort } from "../pods/host-ports.ts";
import { meetsAny } from "../pods/node-rules.ts";
import type { Selection } from "../pods/pod-terms.ts";
import { holds, type Need } from "../supply/need.ts";
import type { Choice, Supply } from "../supply/supply.ts";
import type { NodeVariant } from "../supply/variants.ts";
import { barredBy, unmetHostAffinity } from "../topology/topology.ts";
import type { PlanInput, PlanPool } from "../types.ts";
import { deviceReason } from "./devices.ts";
import { whySizeless } from "./sizeless.ts";

export const heaviestFirst = (a: NodePool, b: NodePool): number =>
  (b.spec.weight ?? 0) - (a.spec.weight ?? 0) || compareText(a.metadata.name, b.metadata.name);

/** Why no pool can take a pod, heaviest pool first. */
export function reasonFor(constraints: PodConstraints, state: PlanState, { pools }: PlanInput): string {
  if (pools.length === 0) return "no node has room for it, and no NodePool is ready to launch one";
  // A pool is listed again with the options that pods ask for, and one of its entries speaks for it.
  const isLabelled = (pool: NodePool) =>
    state
      .supply()
      .variants.usual.some((each) => each.template.pool === pool && meetsAny(constraints.terms, each.labels));
  const refusals = [...Map.groupBy(pools, ({ pool }) => pool.metadata.name).values()]
    .map((alike) => (alike.length > 1 && alike.find(({ pool }) => isLabelled(pool))) || alike[0]!)
    .toSorted((a, b) => heaviestFirst(a.pool, b.pool))
    .map((each) => ({ name: each.pool.metadata.name, reason: reasonIn(each, constraints, state) }));
  // Many pools often refuse a pod in the same words.
  return [...Map.groupBy(refusals, ({ name, reason }) => reason.replaceAll(`pool ${name}`, "")).values()]
    .map(([first, ...others]) => {
      const names = abridge(others.map(({ name }) => name));
      return first!.reason + (names && ` (likewise ${others.length > 1 ? "pools" : "pool"} ${names})`);
    })
    .map((reason, at) => (at === 0 ? reason : reason[0]!.toUpperCase() + reason.slice(1)))
    .join(". ");
}

const byPool = perObject((variants: NodeVariant[]) => Map.groupBy(variants, ({ template }) => template.pool));

/** Narrows the pool's variants rule by rule, and names the rule that leaves none. */
function reasonIn(planPool: PlanPool, constraints: PodConstraints, state: PlanState): string {
  const { pool } = planPool;
  const name = `pool ${pool.metadata.name}`;
  const { rules, volumes } = constraints.group;
  const supply = state.supply();
  const all = byPool(supply.variants.keepingRoomFor(ignoresDaemonsBelow(constraints))).get(pool) ?? [];
  if (all.length === 0) return `${name} ${whySizeless(planPool)}`;

  const tolerated = all.filter(({ taints }) => !blockingTaint(rules.tolerations, taints));
  const labelled = all.filter(({ labels }) => meetsAny(constraints.terms, labels));
  let variants = labelled.filter((variant) => tolerated.includes(variant));
  if (tolerated.length > 0 && labelled.length === 0) return labelReason(name, constraints.terms[0]!, all);
  if (variants.length === 0) {
    return `does not tolerate ${name}'s taint ${describeTaint(blockingTaint(rules.tolerations, (labelled[0] ?? all[0]!).taints)!)}`;
  }

  for (const { terms, source } of volumes) {
    variants = variants.filter(({ labels }) => meetsAny(terms, labels));
    if (variants.length > 0) continue;
    const where = `has a ${source ?? "volume"} that needs ${terms.map(describeAll).join(" or ")}`;
    if (!terms.every((term) => term.some(namesHost))) return `${where}, where ${name} cannot run it`;
    const cure = "if that node is full, a higher priority lets the pod preempt others there";
    return `${where}, so it can run on that node alone, and no new node of ${name} would help; ${cure}`;
  }

  for (const rule of constraints.daemonRules) {
    variants = variants.filter((variant) => meetsDaemonRule(rule, variant));
    const daemons = `DaemonSet ${abridge(rule.daemons.map(({ id }) => id))}`;
    if (variants.length > 0) continue;
    return rule.near
      ? `must run beside ${daemons}, which would not be on its node in ${name}`
      : `is kept apart by anti-affinity from ${daemons}, which runs on every node of ${name} that suits it`;
  }

  const clash = clashingPort(rules.ports, variants[0]!.daemonPorts);
  variants = variants.filter(({ daemonPorts }) => !clashingPort(rules.ports, daemonPorts));
  if (variants.length === 0) return `needs host port ${clash!.port}, which a DaemonSet takes on every node of ${name}`;

  const { group } = constraints;
  const { newDevices } = state;
  if (!newDevices || !group.devices) return reasonAmong(name, constraints, variants.map(wholeRangeOf(supply)), state);

  const choices = variants.flatMap((variant) => wholeRangeOf(supply)(variant).choices);
  const equipped = choices.filter(({ offer }) => newDevices.suits(group, offer.type));
  const types = new Set(choices.map(({ offer }) => offer.type));
  if (equipped.length === 0) {
    const reason = deviceReason(name, group.devices, [...types].map(newDevices.devicesOf));
    return [...types].some(newDevices.isClaimedByDaemons) ? `${reason}, once DaemonSets have claimed theirs` : reason;
  }
  const isMet = (need: Need) => equipped.some(({ variant, offer }) => supply.fits(variant, offer, need));
  const need = state.steps.needsOf(group).find(isMet) ?? constraints.need;
  const ranges = [...Map.groupBy(equipped, ({ variant }) => variant)].map(([variant, choices]) => ({
    variant,
    choices,
    rooms: choices.map(({ offer }) => supply.room(variant, offer)),
  }));
  return reasonAmong(name, { ...constraints, need }, ranges, state);
}

/** Some offers of one variant, and at least the largest of their rooms. */
interface Range {
  variant: NodeVariant;
  choices: Choice[];
  rooms: Need[];
}

const wholeRangeOf = perObject((supply: Supply) =>
  memoized((variant: NodeVariant): Range => ({
    variant,
    choices: variant.offerGroup.offers.map((offer) => ({ variant, offer })),
    rooms: supply.largestRooms(variant),
  })),
);

/** Many groups differ in nothing that a supply's reason looks at. */
const supplyReasons = perObject<Supply, Map<string, string>>(() => new Map());

/** Why none of these, whose labels and taints suit the pod, will do. */
function reasonAmong(name: string, constraints: PodConstraints, ranges: Range[], state: PlanState): string {
  const supply = state.supply();
  const { need, group } = constraints;
  const fitting = ranges.filter(({ rooms }) => rooms.some((room) => holds(room, need)));
  if (fitting.length === 0) return sizeReason(name, constraints, ranges, supply);

  // A pod that is kept apart by zone is offered no regional node, so a zone is the better example of why not.
  const options = state.options.of(constraints).filter(({ sample }) => state.topology.allows(constraints, sample));
  const allowed = fitting.filter(({ variant }) => options.some(({ variants }) => variants.members.has(variant)));
  if (allowed.length === 0) {
    const refused = fitting.find(({ variant }) => !state.topology.allows(constraints, variant));
    if (refused) return topologyReason(name, constraints, refused.variant, state);
    return `could run in ${name} only on a node with no zone, which its topology rules on zones do not accept`;
  }
  const affinity = unmetHostAffinity(constraints);
  if (affinity)
    return `must share a node with ${describePods(affinity.counter.selection)}; none has room, and a new node of ${name} would have no such pod`;

  const keys = [...new Set(constraints.domainRules.map(({ counter }) => counter.selection.topologyKey))];
  const where =
    allowed.length < fitting.length && keys.length > 0
      ? ` in the ${keys.join(" and ")} that its topology rules allow`
      : "";
  const id = JSON.stringify([name + where, need, group.devices?.id, allowed.map(({ variant }) => variant.index)]);
  return cached(supplyReasons(supply), id, () => {
    const choices = allowed.flatMap((range) =>
      range.choices.filter(({ variant, offer }) => supply.fits(variant, offer, need)),
    );
    return supplyReason(name + where, constraints, choices, supply);
  });
}

const describeAll = (requirements: Requirement[]) => requirements.map(describeRequirement).join(" and ");

const namesHost = ({ key, operator }: Requirement) => key === LABEL.hostname && operator === "In";

function labelReason(name: string, term: Requirement[], variants: NodeVariant[]): string {
  const unmet = term.find((each) => !variants.some(({ labels }) => allows([each], labels)));
  if (!unmet) return `needs ${describeAll(term)}; no node of ${name} has these together`;
  if (namesHost(unmet)) return `needs ${describeRequirement(unmet)}, and a new node of ${name} would have another name`;
  const offered = [...new Set(variants.flatMap(({ labels }) => labelOf(labels, stableKey(unmet.key)) ?? []))].sort();
  return `needs ${describeRequirement(unmet)}; ${name} ${offered.length > 0 ? `offers only ${abridge(offered)}` : "does not set that label"}`;
}

function sizeReason(name: string, { need, group }: PodConstraints, ranges: Range[], supply: Supply): string {
  const size = group.devices?.claims.length ? "size with its devices" : "size";
  const rooms = ranges.flatMap((range) => range.rooms);
  for (const [index, resource] of supply.resources.entries()) {
    const most = rooms.reduce((max, room) => Math.max(max, room[index]!), 0);
    if (need[index]! <= most || isDeviceResource(resource)) continue;
    if (resource === "pods") return `needs a pod slot; DaemonSets take them all on ${name}'s nodes, so raise maxPods`;
    const wanted = `needs ${amountOf(resource, need[index]!)} ${nameOf(resource)}`;
    const hasEnough = ({ offer }: Choice) => (supply.allocatableOf(offer.type)[resource] ?? 0) >= need[index]!;
    const roomy = ranges.find(({ choices }) => choices.some(hasEnough));
    if (roomy) {
      const takers = roomy.variant.daemons.filter(({ requests }) => requests[resource]);
      const names = takers.sort((a, b) => b.requests[resource]! - a.requests[resource]!).map(({ id }) => id);
      return `${wanted}; DaemonSets (${abridge(names)}) leave at most ${amountOf(resource, most)} on a node of ${name}`;
    }
    if (most === 0) return `${wanted}; no ${size} that ${name} allows has any`;
    return `${wanted}; the largest ${size} that ${name} allows has ${amountOf(resource, most)} free`;
  }
  const wanted = supply.resources
    .map((resource, index) => [resource, need[index]!] as const)
    .filter(([resource, amount]) => amount > 0 && resource !== "pods" && !isDeviceResource(resource));
  const listed = wanted.map(([resource, amount]) => `${amountOf(resource, amount)} ${nameOf(resource)}`).join(" and ");
  return `needs ${listed}; no ${size} that ${name} allows has all of that free`;
}

const nameOf = (resource: string) => (resource === "cpu" ? "CPU" : resource);

function amountOf(resource: string, amount: number): string {
  if (resource === "cpu") return String(amount / 1000);
  if (!/memory|storage|hugepages/.test(resource)) return String(amount);
  const [unit, size] = amount >= 2 ** 30 ? ["GiB", 2 ** 30] : ["MiB", 2 ** 20];
  return `${Number((amount / size).toFixed(2))} ${unit}`;
}

function topologyReason(
  name: string,
  constraints: PodConstraints,
  variant: NodeVariant,
  { topology }: PlanState,
): string {
  const rule = topology.brokenRule(constraints, variant);
  const { selection } = rule?.counter ?? barredBy(constraints, variant)!;
  const key = selection.topologyKey;
  const pods = describePods(selection);
  if (!rule) return `is kept out of each ${key} of ${name} by the anti-affinity of other pods to ${pods}`;
  if (labelOf(variant.labels, key) === undefined)
    return `has a ${rule.kind} rule on ${key}; ${name} does not set that label`;
  if (rule.kind === "spread") {
    const counts = [...rule.counter.counts()].map(([domain, count]) => `${domain} has ${count}`).sort();
    const domains = rule.source.minDomains ? ` and minDomains ${rule.source.minDomains}` : "";
    return `must spread ${pods} over ${key} with maxSkew ${rule.source.maxSkew}${domains}; ${name} cannot run it in an emptier domain (${abridge(counts)})`;
  }
  return rule.kind === "affinity"
    ? `must share a ${key} with ${pods}; there are none where ${name} can run it`
    : `must not share a ${key} with ${pods}; they are everywhere that ${name} can run it`;
}

function describePods(selection: Selection): string {
  const requirements = [selection, ...(selection.also ?? [])].flatMap(({ selector }) => [
    ...requirementsFrom(selector?.matchLabels),
    ...(selector?.matchExpressions ?? []),
  ]);
  return requirements.length > 0 ? `pods with ${describeAll(requirements)}` : "the pods that it selects";
}

function supplyReason(name: string, constraints: PodConstraints, fitting: Choice[], supply: Supply): string {
  const onSale = fitting.filter(({ offer }) => offer.offering.available).sort((a, b) => a.offer.cost - b.offer.cost);
  if (onSale.length === 0) {
    const sizes = abridge([...new Set(fitting.map(({ offer }) => offer.type.name))]);
    return `fits only sizes of ${name} that Azure cannot supply at present (${sizes}); allow more sizes or zones, or wait`;
  }
  const affordable = onSale.find(({ offer }) => supply.limits.affords(offer));
  if (!affordable) {
    const exceeded = onSale.map(({ offer }) => supply.limits.exceededBy(offer));
    const common = exceeded[0]!.find((limit) => exceeded.every((limits) => limits.includes(limit)));
    const limits = common ? [common] : [...new Set(exceeded.map((each) => each[0]!))];
    return `a node for it in ${name} would exceed ${limits.length > 1 ? "one of: " : ""}${abridge(limits.map((each) => each.description))}`;
  }
  const variants = supply.variants.setOf([...new Set(onSale.map(({ variant }) => variant))]);
  const unmet = supply.unmetMinValues(affordable.variant, variants, constraints.need);
  if (unmet)
    return `fits too few sizes of ${name} to leave ${unmet.minValues} values of ${unmet.key}; lower minValues or widen the pool`;
  return `fits ${name}, but not together with all that its rules about other pods ask for; loosen them`;
}
