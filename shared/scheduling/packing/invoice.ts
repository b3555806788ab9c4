// Packing with commitments. Each size that one could pay for gets a twin, which costs next to nothing and is limited
// by what is left of the commitment. Twins only steer the search: packings are compared by what they add to the invoice.
import { cover, type Balance } from "../../commitments/cover.ts";
import { sumOf } from "../../util/figures.ts";
import { covers, spend } from "../supply/limits.ts";
import type { Demand } from "../supply/new-node.ts";
import type { Prepaid } from "../supply/prepaid.ts";
import type { Supply } from "../supply/supply.ts";
import {
  cheapestFor,
  leftOf,
  type Bin,
  type BinType,
  type Contents,
  type Invoice,
  type PackingProblem,
} from "./problem.ts";
import { sizesFor } from "./sizes.ts";

/** The share of its cost that a covered node keeps, so that no more of a commitment is used than the pods need. */
const KEPT = 1e-4;
/** Reservations are used up before savings plans, which can pay for any size. */
const PLAN_TWIN_FACTOR = 10;
/** Discounts this close are the same but for rounding. */
const SAME_DISCOUNT = 1.002;

/** Commitments that pay for the same sizes alike are one limit. */
interface Fund {
  commitments: number[];
  sizes: BinType[];
}

/** The problem of packing these items, and the limits on it, with those of the twins after the others. */
export function prepaidProblem(
  items: Demand[],
  all: Contents,
  rank: number,
  supply: Supply,
  balance: Balance,
): { problem: PackingProblem; limits: number[] } {
  const prepaid = supply.prepaid!;
  const listed = sizesFor(items, all, rank, supply);
  const limits = supply.limits.remaining;
  const covered = balance.left.map((left, at) => (left > 0 ? sizesFor(items, all, rank, supply, at) : []));
  const funds = fundsOf(covered, prepaid);
  if (funds.every((fund) => coversAlike(fund, listed, prepaid)))
    return { problem: { items, sizes: listed, work: 0 }, limits };

  const twins = funds.flatMap((fund, at) => {
    if (coversAlike(fund, listed, prepaid)) return [];
    const [first] = fund.commitments as [number];
    const isPlan = balance.commitments[first]!.kind === "savingsPlan";
    return fund.sizes.map((size): BinType => {
      const { offer } = size.choice;
      const amount = prepaid.drawOf(offer, first);
      const share = isPlan ? (KEPT * PLAN_TWIN_FACTOR * amount) / (prepaid.vmOf(offer)!.listPrice || amount) : KEPT;
      const cost = costWith(size, 0, share);
      // A hair less, so that rounding never loses the last node that a commitment pays for.
      const charges = [...size.charges, { limit: limits.length + at, amount: amount * (1 - 1e-9) }];
      return { ...size, cost, prepaid: size.cost - cost, charges };
    });
  });
  // A size that loses at list prices may win once it is covered in part.
  const plain = new Map([...listed, ...covered.flat()].map((size) => [size.choice.offer, [] as BinType[]]));
  for (const size of [...listed, ...covered.flat()]) {
    const same = plain.get(size.choice.offer)!;
    if (!same.some(({ choice }) => choice.variant === size.choice.variant)) same.push(size);
  }
  const sizes = [...twins, ...[...plain.values()].flat()]
    .sort((a, b) => a.cost - b.cost)
    .map((size, index) => ({ ...size, index }));
  const problem: PackingProblem = { items, sizes, work: 0 };
  problem.invoice = invoiceFor(problem, funds, { balance, prepaid, realLimits: limits.length });
  return { problem, limits: [...limits, ...amountsOf(funds, balance)] };
}

function fundsOf(covered: BinType[][], prepaid: Prepaid): Fund[] {
  const idOf = (at: number) =>
    covered[at]!.map(({ choice }) => [choice.variant.index, choice.offer.type.name, prepaid.drawOf(choice.offer, at)]);
  const used = [...covered.keys()].filter((at) => covered[at]!.length > 0);
  const alike = Map.groupBy(used, (at) => idOf(at).join());
  return [...alike.values()].map((commitments) => ({ commitments, sizes: covered[commitments[0]!]! }));
}

const amountsOf = (funds: Fund[], { left }: Balance) => funds.map((fund) => sumOf(fund.commitments, (at) => left[at]!));

/** With one discount on all that could be bought, what is cheapest at list prices is cheapest after it too. */
function coversAlike({ commitments, sizes }: Fund, listed: BinType[], prepaid: Prepaid): boolean {
  const rates = [...listed, ...sizes].map(
    ({ choice: { offer } }) => prepaid.drawOf(offer, commitments[0]!) / offer.offering.price,
  );
  return rates.every((rate) => rate > 0 && rate < rates[0]! * SAME_DISCOUNT && rates[0]! < rate * SAME_DISCOUNT);
}

/** No commitment pays for the scarce agent pool that a node takes. */
function costWith({ cost, prepaid = 0, choice }: BinType, uncovered: number, kept = KEPT): number {
  const { scarcityCost = 0 } = choice.offer.type;
  return scarcityCost + (cost + prepaid - scarcityCost) * (kept + (1 - kept) * uncovered);
}

/** What the bins add to the invoice, and what they leave of the commitments. */
export function settle(prepaid: Prepaid, balance: Balance, bins: Bin[]): { cost: number; balance: Balance } {
  const counts = new Map<BinType, number>();
  for (const { size } of bins) counts.set(size, (counts.get(size) ?? 0) + 1);
  let cost = 0;
  const usages = [...counts].flatMap(([size, count]) => {
    const vm = prepaid.vmOf(size.choice.offer);
    if (!vm) cost += size.cost * count;
    return vm ? { size, vm, count } : [];
  });
  const covered = cover(balance, usages);
  for (const [at, { size, count }] of usages.entries()) cost += costWith(size, covered.uncovered[at]!) * count;
  return { cost, balance: covered.balance };
}

interface Terms {
  balance: Balance;
  prepaid: Prepaid;
  /** How many of the limits are not commitments. */
  realLimits: number;
}

function invoiceFor(problem: PackingProblem, funds: Fund[], { balance, prepaid, realLimits }: Terms): Invoice {
  const plain = problem.sizes.filter((size) => size.prepaid === undefined);
  const drawOf = (size: BinType, { commitments }: Fund) => prepaid.drawOf(size.choice.offer, commitments[0]!);
  const real = ({ charges }: BinType) => charges.filter(({ limit }) => limit < realLimits);
  const ranges = [
    plain,
    // Spot hides the on-demand size that a savings plan would pay for.
    ...funds.map((fund) =>
      plain.filter((size) => drawOf(size, fund) > 0).sort((a, b) => drawOf(a, fund) - drawOf(b, fund)),
    ),
  ];
  const settled = (bins: Bin[], from = balance) => {
    problem.work += 200 + bins.length * 4;
    return settle(prepaid, from, bins);
  };

  function choicesFor(contents: Contents, limits: number[]): BinType[] {
    const choices = ranges.flatMap((sizes) => {
      problem.work += sizes.length + contents.length * 4;
      return cheapestFor({ ...problem, sizes }, contents, (size) => covers(limits, size.charges)) ?? [];
    });
    return [...new Set(choices)];
  }

  function resized(given: Bin[], beside: Bin[], limits: number[]): Bin[] {
    const bins = [...given];
    const remaining = leftOf(limits, [...beside, ...bins]);
    let least = settled([...beside, ...bins]).cost;
    const hopeless = new Set<Bin>();
    for (const [at, bin] of given.entries()) {
      if (hopeless.has(bin)) continue;
      spend(remaining, real(bin.size), -1);
      for (const size of choicesFor(bin.contents, remaining)) {
        if (size.choice.offer === bin.size.choice.offer) continue;
        const { cost } = settled([...beside, ...bins.with(at, { ...bin, size })]);
        if (cost < least - 1e-12) [least, bins[at]] = [cost, { ...bin, size }];
      }
      spend(remaining, real(bins[at]!.size));
      if (bins[at] === bin) hopeless.add(bin);
    }
    return bins;
  }

  const amounts = amountsOf(funds, balance);
  const mostPaid = sumOf([...funds.entries()], ([at, fund]) =>
    Math.max(...fund.sizes.map((size) => (amounts[at]! * size.cost) / drawOf(size, fund))),
  );
  return {
    balance,
    settle: settled,
    boundFrom: (listBound) => Math.max(listBound - mostPaid, listBound * KEPT),
    limitsBeside: (bins, limits, stretch) => [
      ...leftOf(limits, bins).slice(0, realLimits),
      ...amountsOf(funds, settled(bins).balance).map((amount) => amount * stretch),
    ],
    choicesFor,
    resized,
  };
}
