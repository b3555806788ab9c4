import type { Pod } from "../../api/core/kubernetes.ts";
import { coverEach, type Balance } from "../../commitments/cover.ts";
import type { Batch } from "../placer.ts";
import { PODS } from "../supply/need.ts";
import { NewNode } from "../supply/new-node.ts";
import type { Supply } from "../supply/supply.ts";
import { prepaidProblem } from "./invoice.ts";
import { balanceForFirst } from "./precedence.ts";
import { allOf, leftOf, type Bin, type PackingProblem } from "./problem.ts";
import { shuffled } from "./shuffle.ts";
import { sizesFor } from "./sizes.ts";
import { budgetsFor, solve, type Effort } from "./solve.ts";

/** Buys nodes for the batches and adds them to `bought`. Returns the pods that the limits leave no node for. */
export function pack(batches: Batch[], bought: NewNode[], supply: Supply, effort: Effort): Pod[] {
  const items = mergeAlike(batches);
  for (const node of bought) topUp(node, items);

  for (;;) {
    const ranked = items.flatMap((item) => {
      const rank = item.pods.length > 0 ? supply.best(item.variants, item.need)?.variant.rank : undefined;
      return rank === undefined ? [] : [{ item, rank }];
    });
    // The lowest weight first: the room that its pods leave is free for pods that would need another pool's node.
    const lightest = ranked.reduce((min, { rank }) => Math.min(min, rank), Infinity);
    const own = ranked.filter(({ rank }) => rank === lightest).map(({ item }) => item);
    const balance = own.length > 0 ? balanceFor(ranked, bought, supply) : undefined;
    const nodes = own.length > 0 ? buy(own, lightest, supply, effort, balance) : [];
    if (nodes.length === 0) return items.flatMap(({ pods }) => pods);
    const waiting = items.filter(({ pods }) => pods.length > 0);
    for (const node of nodes) {
      topUp(node, waiting);
      bought.push(node);
    }
  }
}

/** Largest first. */
function mergeAlike(batches: Batch[]): Batch[] {
  const idOf = ({ need, variants, hostRules }: Batch) =>
    `${need.join()} ${variants.id} ${hostRules.map(({ counter, adds, max, requiredMax }) => [counter.id, adds, max, requiredMax]).join()}`;
  const merged = [...Map.groupBy(batches, idOf).values()].map((alike) => {
    const { need, variants, hostRules } = alike[0]!;
    // Reversed, since pods are taken from the end.
    return { need, variants, hostRules, pods: alike.flatMap(({ pods }) => pods).reverse() };
  });
  return merged.sort((a, b) => b.need[0]! - a.need[0]! || b.need[1]! - a.need[1]!);
}

/** What the items of the lowest rank may use of the commitments. */
function balanceFor(ranked: { item: Batch; rank: number }[], bought: NewNode[], supply: Supply): Balance | undefined {
  const { prepaid } = supply;
  if (!prepaid) return undefined;
  const { balance } = coverEach(
    prepaid.balance,
    bought.map(({ choice }) => prepaid.vmOf(choice.offer)),
  );
  const turns = [...Map.groupBy(ranked, ({ rank }) => rank)].sort(([a], [b]) => a - b);
  return balanceForFirst(
    turns.map(([rank, each]) => [rank, each.map(({ item }) => item)]),
    supply,
    balance,
  );
}

/** Pods that share no pool are packed apart, which is far less work, unless they vie for a limit or a commitment. */
function buy(items: Batch[], rank: number, supply: Supply, effort: Effort, balance: Balance | undefined): NewNode[] {
  const solveEach = (parts: Batch[][]): Solved[] => {
    const wanted = parts.map(allOf);
    const budgets = budgetsFor(wanted, effort);
    return parts.map((items, at) => {
      const all = wanted[at]!;
      const { problem, limits } = balance
        ? prepaidProblem(items, all, rank, supply, balance)
        : { problem: { items, sizes: sizesFor(items, all, rank, supply), work: 0 }, limits: supply.limits.remaining };
      return { items, problem, packed: solve(problem, all, limits, budgets[at]!).bins };
    });
  };
  const solved = solveEach(balance ? [items] : bySharedPools(items, rank));
  const { remaining } = supply.limits;
  const bins = solved.flatMap(({ packed }) => packed);
  const overspends =
    solved.length > 1 && leftOf(remaining, bins).some((left, at) => left < Math.min(0, remaining[at]!));
  return (overspends ? solveEach([items]) : solved).flatMap((each) => nodesFor(each, supply, effort));
}

interface Solved {
  items: Batch[];
  problem: PackingProblem;
  packed: Bin[];
}

/** The smallest parts such that no pool of this rank suits items of two. */
function bySharedPools(items: Batch[], rank: number): Batch[][] {
  const leaders = new Map<object, object>();
  const leaderOf = (member: object): object => (leaders.has(member) ? leaderOf(leaders.get(member)!) : member);
  for (const variants of new Set(items.map((item) => item.variants))) {
    for (const { template } of variants.list.filter((variant) => variant.rank === rank)) {
      const [own, other] = [leaderOf(variants), leaderOf(template.pool)];
      if (own !== other) leaders.set(own, other);
    }
  }
  return [...Map.groupBy(items, ({ variants }) => leaderOf(variants)).values()];
}

function nodesFor({ items, problem, packed }: Solved, supply: Supply, effort: Effort): NewNode[] {
  // A quick plan is for pods that have yet to be evicted, whose successors land where kube-scheduler likes.
  const bins = effort === "full" ? shuffled(problem, packed) : packed;
  const nodes = bins.map(({ size, contents }) => {
    supply.limits.take(size.choice.offer);
    return new NewNode(size.choice, items[contents[0]!.item]!, supply);
  });
  const portions = bins.flatMap(({ contents }, bin) => contents.map((portion) => ({ ...portion, node: nodes[bin]! })));
  for (const [item, ofItem] of Map.groupBy(portions, (portion) => items[portion.item]!)) deal(item, ofItem);
  return nodes;
}

/** As cards are dealt, since a workload's replicas are next to each other among the item's pods. */
function deal(item: Batch, portions: { node: NewNode; count: number }[]): void {
  const hands = portions.map((portion) => ({ ...portion, pods: [] as Pod[] }));
  const turns = hands.flatMap((hand) =>
    Array.from({ length: hand.count }, (_, index) => ({ hand, at: (index + 0.5) / hand.count })),
  );
  for (const { hand } of turns.sort((a, b) => a.at - b.at))
    for (let left = item.need[PODS]!; left > 0; left--) hand.pods.push(item.pods.pop()!);
  for (const { node, pods, count } of hands) node.add(item, pods, count);
}

/** Fills the room that is left on a node, without making it any larger. */
function topUp(node: NewNode, items: Batch[]): void {
  for (const item of items) {
    while (item.pods.length > 0 && node.counts.room(item.hostRules, "max") > 0 && node.hasRoomFor(item))
      node.add(item, item.pods.splice(-item.need[PODS]!).reverse());
  }
}
