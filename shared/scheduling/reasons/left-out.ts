import { formatResources } from "../../api/core/quantity.ts";
import { abridge } from "../matching/requirements.ts";
import { fittingOn, loadOf, type Daemon } from "../pods/daemons.ts";
import { idOf } from "../pods/pod-terms.ts";
import { whyTooLarge } from "../pods/rule-limits.ts";
import { holds } from "../supply/need.ts";
import type { NewNode } from "../supply/new-node.ts";
import type { Supply } from "../supply/supply.ts";
import type { Plan, PlanInput } from "../types.ts";

/** The DaemonSets that these new nodes keep no room for, placeholders apart. */
export function leftOutOf(bought: NewNode[], supply: Supply, { daemonSets }: PlanInput): NonNullable<Plan["leftOut"]> {
  const reasons = new Map<Daemon, string>();
  const usual = new Set(supply.variants.usual);
  for (const node of bought.filter(({ choice }) => !usual.has(choice.variant))) {
    const { name } = node.choice.offer.type;
    for (const daemon of withoutRoom(node, supply))
      reasons.set(daemon, `is left out of a new ${name}, since no size that can be bought holds it beside the pods`);
  }
  for (const [daemon, pools] of supply.variants.oversized)
    reasons.set(daemon, `is left out, since no size of pool ${abridge([...pools])} can hold it`);

  const tooLarge = [...reasons].map(([{ daemonSet, id, requests }, reason]) => {
    const amounts = Object.entries(formatResources(requests)).filter(([name]) => name !== "pods");
    const wanted = abridge(amounts.map(([name, amount]) => `${amount} ${name}`));
    return { daemonSet, reason: `DaemonSet ${id} ${reason}. Lower its requests (${wanted}), or allow larger sizes.` };
  });
  const tooComplex = daemonSets.flatMap((daemonSet) => {
    const why = whyTooLarge(daemonSet.spec.template.spec);
    return why ? [{ daemonSet, reason: `DaemonSet ${idOf(daemonSet)} is left out, since ${why}.` }] : [];
  });
  return [...tooLarge, ...tooComplex];
}

/** Those that do not fit the size, and those that its pods will preempt, the lowest priority first. */
function withoutRoom({ choice: { variant, offer }, need }: NewNode, supply: Supply): Daemon[] {
  const allocatable = supply.allocatableOf(offer.type);
  const staying = [...fittingOn(allocatable, variant.daemons)];
  const room = () => supply.resources.map((name) => (allocatable[name] ?? 0) - (loadOf(staying)[name] ?? 0));
  while (staying.length > 0 && !holds(room(), need)) staying.pop();
  return variant.daemons.filter((daemon) => daemon.priority >= 0 && !staying.includes(daemon));
}
