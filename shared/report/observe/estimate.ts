// What the pods that run now would cost once Joinery had consolidated their nodes.
import { sentenceFor } from "../../disruption/commands/moves.ts";
import { listPrice } from "../../lifecycle/pools/offerings.ts";
import { classOfPool } from "../../model/claims.ts";
import { coveredPerHour } from "../../model/machines/commitments.ts";
import { podsOn, type Facts } from "../../model/facts.ts";
import { AGENT_POOL, MAX_AGENT_POOLS } from "../../model/kinds/agent-pool.ts";
import { launchTemplateOf } from "../../model/kinds/kinds.ts";
import { isMovable } from "../../model/workloads/pods.ts";
import { dollars, sumOf } from "../../util/figures.ts";
import type { Estimate } from "../status/stored.ts";
import { counted, sentence, sumOfPrices } from "../words.ts";
import type { ObservedNode } from "./fixed-nodes.ts";
import type { Repacking } from "./repack.ts";
import { assumesPools } from "./what-if.ts";

const STUCK = "with a pod that no pool can take";

/** The present nodes that would still be there. `fixedAs` is set on those that no search could remove. */
export function keptNodes({ present, after, refusals }: Repacking): ObservedNode[] {
  return present
    .filter(({ row }) => after.nodes.has(row.name))
    .map((node) => {
      const refusal = refusals.get(node.candidate?.name ?? "");
      if (node.fixedAs) return node;
      const fixedAs = refusal?.reason === "PodsWouldNotFit" ? STUCK : undefined;
      return {
        ...node,
        fixedAs,
        blocker: refusal ? sentenceFor(refusal) : "The search found no move for it that pays",
      };
    });
}

export const boughtNodes = ({ bought, after }: Repacking) => [...bought].filter(([name]) => after.nodes.has(name));

/** What was assumed, and what stands in the way of the result. */
export function repackNotes(facts: Facts, repacking: Repacking): string[] {
  const { after, isComplete } = repacking;
  const pools = [
    ...boughtNodes(repacking).map(([, { pool }]) => pool),
    ...keptNodes(repacking).flatMap(({ candidate, fixedAs }) => (candidate && !fixedAs ? candidate.pool : [])),
  ];
  const onAgentPools = pools.filter((pool) => {
    const nodeClass = classOfPool(after, pool);
    return nodeClass && launchTemplateOf(nodeClass, after.cluster).kind === AGENT_POOL;
  });
  return [
    assumesPools(facts) &&
      "There is no NodePool, so pools were assumed: like the present nodes in capacity type, architecture, taints and labels, with sizes of families D, E and F and of those in use.",
    onAgentPools.length > MAX_AGENT_POOLS &&
      `An AKSNodeClass takes an agent pool for each node, and AKS allows ${MAX_AGENT_POOLS}. This many nodes need --aks-nodes machines.`,
    !isComplete && "The search was cut short, so consolidation would save more than this.",
  ].filter((note) => typeof note === "string");
}

/** A reserved size may be the dearer at list prices, so the two sides alone would mislead. */
function commitmentNotes({ before, after }: Repacking, presentPrice: number, joineryPrice: number): string[] {
  if (!before.commitments) return [];
  const uncovered = (facts: Facts, price: number) => dollars(Math.max(0, price - coveredPerHour(facts)));
  return [
    `Joinery goes by what your commitments leave uncovered: ${uncovered(before, presentPrice)} an hour now, and ${uncovered(after, joineryPrice)} then.`,
  ];
}

export function estimateCost(facts: Facts, repacking: Repacking): Estimate {
  const rows = repacking.present.map(({ row }) => row);
  const kept = keptNodes(repacking);
  const bought = boughtNodes(repacking).map(([, { pool, instanceType, offering }]) => ({
    pool: pool.metadata.name,
    size: instanceType.name,
    capacityType: offering.capacityType,
    pricePerHour: listPrice(instanceType, offering),
  }));
  const after = [...kept.map(({ row }) => row), ...bought];
  const alike = Map.groupBy(bought, ({ pool, size, capacityType }) => `${pool} ${size} ${capacityType}`);
  const fixed = [...Map.groupBy(kept, ({ fixedAs }) => fixedAs)].flatMap(([kind, { length }]) =>
    kind ? `${counted(length, "node")} ${kind}` : [],
  );
  const stuck = kept.find(({ fixedAs }) => fixedAs === STUCK)?.blocker;
  return {
    atMs: facts.nowMs,
    pods: sumOf(rows, ({ name }) => podsOn(facts, facts.nodes.get(name)).filter(isMovable).length),
    present: { nodes: rows.length, pricePerHour: sumOfPrices(rows) },
    joinery: { nodes: after.length, pricePerHour: sumOfPrices(after) },
    sizes: [...alike.values()]
      .map((group) => ({ ...group[0]!, nodes: group.length, pricePerHour: sumOfPrices(group) }))
      .sort((a, b) => b.pricePerHour - a.pricePerHour),
    notes: [
      "Both sides are VM list prices, without disks or discounts. Joinery's is where its consolidation would end if the load held.",
      ...commitmentNotes(repacking, sumOfPrices(rows), sumOfPrices(after)),
      ...repackNotes(facts, repacking),
      ...(fixed.length > 0 ? [`Left as they are: ${fixed.join("; ")}.${stuck ? ` ${sentence(stuck)}` : ""}`] : []),
    ],
  };
}
