import { sumOf } from "../../util/figures.ts";
import { Backlog, valueOf, type Bias } from "./backlog.ts";
import { exact, subsetCount } from "./exact.ts";
import { Greedy } from "./greedy.ts";
import {
  costOf,
  isBetter,
  leftOf,
  listCostOf,
  merge,
  seededRandom,
  type Bin,
  type BinType,
  type Contents,
  type Packing,
  type PackingProblem,
} from "./problem.ts";
import { remix } from "./remix.ts";

export type Effort = "quick" | "full";

const MAX_EXACT_SUBSETS = 64;
/** Steps of work for a plan: a start, and so much more for each pod, up to a ceiling. */
const WORK = {
  quick: { base: 20_000, perPod: 500, most: 2_000_000 },
  full: { base: 300_000, perPod: 3_500, most: 25_000_000 },
};
/** What commitments leave to pay is small, so each dollar of it is a larger share, and deserves more work. */
const INVOICE_WORK = 3;
/** A packing this far above the bound gets all of the work, and a closer one its share. */
const WIDE_GAP = 0.02;
/** Closer than this to the bound, more work is not worth its time. */
const NARROW_GAP = 0.003;
const MAX_PASSES = 30;
/** Repacking stops after this many tries in a row that gain nothing. */
const PATIENCE = 60;
/** Remixing takes time by the cube of the number of items. */
const MAX_REMIXED_ITEMS = 160;
/**
 * How many times what is left of the commitments a try may count on. A node that is covered in part may beat both one
 * that fits the commitment and one that ignores it.
 */
const STRETCHES = [1, 1, 1, 1, 0, 1.5, 3];
const BIASES: Bias[] = [
  { toLarge: 0.1, toEven: 1 },
  { toLarge: 0.15, toEven: 0.6 },
  { toLarge: 0.05, toEven: 0.3 },
];

/** The steps of work that each part of a plan may take. */
export function budgetsFor(parts: Contents[], effort: Effort): number[] {
  const { base, perPod, most } = WORK[effort];
  const deserved = parts.map((wanted) => base + perPod * sumOf(wanted, ({ count }) => count));
  const total = sumOf(deserved, Number);
  return total <= most ? deserved : deserved.map((work) => (work / total) * most);
}

/** Packs the wanted items as cheaply as the budget allows, within what is left of the limits. */
export function solve(problem: PackingProblem, wanted: Contents, limits: number[], budget: number): Packing {
  const best = subsetCount(wanted) <= MAX_EXACT_SUBSETS ? exact(problem, wanted, limits) : undefined;
  return best ?? search(problem, { wanted, limits }, problem.invoice ? budget * INVOICE_WORK : budget);
}

/** Some pods to pack, and what they may take from the limits. */
interface Task {
  wanted: Contents;
  limits: number[];
}

/** Greedy passes first, then the best mix of their nodes, and last a local search. */
function search(problem: PackingProblem, all: Task, budget: number): Packing {
  const backlog = new Backlog(problem, all.wanted);
  const greedy = new Greedy(problem, backlog);
  const bound = backlog.reset(all.wanted, BIASES[0]!);
  const boundValues = backlog.values.slice();
  const seen = new Set<Bin>();
  const random = seededRandom();

  const { invoice } = problem;

  let best = packOnce(all);
  if (invoice) for (const stretch of [0, 1.1]) best = betterOf(best, packOnce(beside([], all.wanted, stretch)));
  if (best.unplaced > 0) best = stretchLimits(best);
  const items = all.wanted.length;
  const repeats = items <= MAX_REMIXED_ITEMS && best.bins.length >= items;
  best = passes(all, best, repeats ? 5 : MAX_PASSES, (packing) => isDone(packing, repeats ? 0.3 : 0.6));
  if (repeats && !isDone(best, 1)) best = remixed(best);
  if (invoice) best = { ...best, bins: invoice.resized(best.bins, [], all.limits) };
  for (let idle = 0; idle < PATIENCE * (invoice ? INVOICE_WORK : 1) && best.bins.length > 0 && !isDone(best, 1);) {
    const next = repacked(best);
    idle = isBetter(next, best, invoice) ? 0 : idle + 1;
    best = next;
  }
  return best;

  function betterOf(known: Packing, other: Packing): Packing {
    return isBetter(other, known, invoice) ? other : known;
  }

  /** The task of packing some pods beside these bins. */
  function beside(bins: Bin[], wanted: Contents, stretch = 1): Task {
    return { wanted, limits: invoice ? invoice.limitsBeside(bins, all.limits, stretch) : leftOf(all.limits, bins) };
  }

  /** Whether this share of the work that the packing deserves has been done. */
  function isDone({ bins, unplaced }: Packing, share: number): boolean {
    const ratio = invoice ? invoice.settle(bins).cost / invoice.boundFrom(bound) : costOf(bins) / bound;
    const gap = unplaced > 0 ? WIDE_GAP : ratio - 1;
    return gap < NARROW_GAP || problem.work >= budget * share * Math.min(1, gap / WIDE_GAP);
  }

  function packOnce({ wanted, limits }: Task, bias = BIASES[0]!): Packing {
    backlog.reset(wanted, bias);
    const packing = greedy.pack(limits);
    if (!bias.noise) for (const bin of packing.bins) seen.add(bin);
    return packing;
  }

  /** Each pass learns from the one before it. */
  function passes(
    task: Task,
    first: Packing,
    most: number,
    isEnough: (best: Packing) => boolean,
    fixed: Bin[] = [],
  ): Packing {
    const withFixed = (packing: Packing) => (invoice ? { ...packing, bins: [...fixed, ...packing.bins] } : packing);
    let best = first;
    for (let pass = 1, last = first; pass < most && !isEnough(best); pass++) {
      backlog.learnFrom(last.bins);
      last = packOnce(task, BIASES[pass % BIASES.length]);
      best = isBetter(withFixed(last), withFixed(best), invoice) ? last : best;
    }
    return best;
  }

  /** When the limits leave pods out, what a node takes from them matters more than its price. */
  function stretchLimits(first: Packing): Packing {
    let best = first;
    let bestCosts = backlog.costs;
    const share = ({ charges }: BinType) =>
      Math.max(0, ...charges.map(({ limit, amount }) => amount / all.limits[limit]!));
    for (const weight of [1, 100]) {
      backlog.costs = problem.sizes.map((size) => size.cost + weight * bound * share(size));
      const packing = packOnce(all);
      if (isBetter(packing, best, invoice)) [best, bestCosts] = [packing, backlog.costs];
    }
    backlog.costs = bestCosts;
    return best;
  }

  function remixed(best: Packing): Packing {
    const whole = remix(problem, backlog, { ...all, best: best.bins, seen, budget: budget * 0.8 });
    const wanted = backlog.live.map((item) => ({ item, count: backlog.left[item]! }));
    const rest = beside(whole, wanted);
    const withWhole = ({ bins, unplaced }: Packing) => ({ bins: [...whole, ...bins], unplaced });
    const isEnough = (packing: Packing) => isDone(withWhole(packing), 1);
    const mixed = withWhole(passes(rest, packOnce(rest), 10, isEnough, whole));
    return betterOf(best, mixed);
  }

  /** Empties a few nodes, the wasteful ones by preference, and packs their pods again. */
  function repacked(packing: Packing): Packing {
    const bins = [...packing.bins];
    const taken: Bin[] = [];
    const waste = (at: number) => listCostOf(bins[at]!.size) - valueOf(bins[at]!.contents, boundValues);
    for (let count = 2 + Math.floor(random() * 3); count > 0 && bins.length > 0; count--) {
      const draws = Array.from({ length: taken.length < 2 ? 4 : 1 }, () => Math.floor(random() * bins.length));
      const worst = draws.reduce((a, b) => (waste(a) >= waste(b) ? a : b));
      taken.push(...bins.splice(worst, 1));
    }
    problem.work += 2000 + bins.length * 4;

    const again = packOnce(
      beside(
        bins,
        merge(taken.flatMap(({ contents }) => contents)),
        invoice && STRETCHES[Math.floor(random() * STRETCHES.length)],
      ),
      { toLarge: random() * 0.2, toEven: random(), noise: () => 1 + 0.2 * random() },
    );
    // An equal packing is taken too, since it gives the next try something new to work on.
    if (invoice && again.unplaced === 0)
      return betterOf({ ...packing, bins: [...bins, ...invoice.resized(again.bins, bins, all.limits)] }, packing);
    if (isBetter({ bins: taken, unplaced: 0 }, again)) return packing;
    return { bins: [...bins, ...again.bins], unplaced: packing.unplaced };
  }
}
