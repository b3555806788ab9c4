import { sumOf } from "../../util/figures.ts";
import type { Counter } from "../topology/host-rules.ts";
import { lowerBoundFor } from "./lower-bound.ts";
import { listCostOf, type Bin, type Contents, type PackingProblem } from "./problem.ts";

/** How one pass chooses between items. Different biases find different packings. */
export interface Bias {
  /** Towards large items, which are the hardest to place late. */
  toLarge: number;
  /** From 0 to 1: towards using up every resource evenly, and not only the costly ones. */
  toEven: number;
  /** Gives a factor near 1 for each item. */
  noise?: () => number;
}

/** Keeps an item that uses only free resources from looking worthless. */
const LEAST_EVENNESS = 0.01;
/** The extra score of pods that must be apart, when there are enough of them for every node. */
const APART_BONUS = 0.5;
const LEARNING_RATE = 0.7;

/** The items that are still to be packed, and what the packer thinks each is worth. */
export class Backlog {
  /** The resources, and one more: the host rule that forces the most nodes, of which each node has 1. */
  readonly width: number;
  /** Of the items and of the sizes, end to end. */
  readonly needs: Float64Array;
  readonly rooms: Float64Array;
  readonly left: Int32Array;
  /** What a copy is expected to cost, per hour. */
  readonly values: Float64Array;
  /** The value with the bias, which decides the item that is picked first. */
  readonly scores: Float64Array;
  /** By size: a value that no filling of it can pass. */
  readonly maxValue: Float64Array;
  /** What each size is taken to cost. */
  costs: number[];
  /** The items that have copies left, how many copies those are, and what they need in all. */
  live: number[] = [];
  copies = 0;
  demand: number[] = [];
  readonly #problem: PackingProblem;
  readonly #markUps: Float64Array;

  constructor(problem: PackingProblem, wanted: Contents) {
    const { items, sizes } = problem;
    this.#problem = problem;
    this.width = items[0]!.need.length + 1;
    this.needs = new Float64Array(items.length * this.width);
    const [tightest] = [...this.#nodesForced(wanted)].sort(([, a], [, b]) => b - a)[0] ?? [];
    items.forEach(({ need, hostRules }, item) => {
      const rule = hostRules.find(({ counter }) => counter === tightest);
      this.needs.set([...need, rule ? shareOfNode(rule) : 0], item * this.width);
    });
    this.rooms = Float64Array.from(sizes.flatMap(({ room }) => [...room, 1 + 1e-9]));
    this.left = new Int32Array(items.length);
    this.values = new Float64Array(items.length);
    this.scores = new Float64Array(items.length);
    this.#markUps = new Float64Array(items.length).fill(1);
    this.maxValue = new Float64Array(sizes.length);
    this.costs = sizes.map(({ cost }) => cost);
  }

  /** Starts a pass: values the items by what their resources cost in this mix. Returns what no packing can beat. */
  reset(wanted: Contents, { toLarge, toEven, noise }: Bias): number {
    const { needs, rooms, width } = this;
    this.left.fill(0);
    this.copies = 0;
    this.demand = Array.from({ length: width }, () => 0);
    this.live = wanted.map(({ item }) => item);
    this.take(wanted, -1);

    const { demand } = this;
    const { invoice, sizes } = this.#problem;
    // An item is worth what it would cost at list prices, wherever it ends up.
    const costs = invoice ? this.costs.map((cost, size) => cost + (sizes[size]!.prepaid ?? 0)) : this.costs;
    const bound = lowerBoundFor(demand, rooms, costs);
    const evened = (by: number) =>
      bound.prices.map((price, at) => price * (1 - by) + (demand[at] ? (by * bound.cost) / 3 / demand[at] : 0));
    const prices = evened(LEAST_EVENNESS);
    const biasedPrices = evened(toEven);
    const forced = this.#nodesForced(wanted);
    let highestMarkUp = 0;
    for (const item of this.live) {
      let value = 0;
      let biasedValue = 0;
      for (let at = 0; at < width; at++) {
        value += needs[item * width + at]! * prices[at]!;
        biasedValue += needs[item * width + at]! * biasedPrices[at]!;
      }
      let apart = 0;
      for (const { counter, adds } of this.#problem.items[item]!.hostRules)
        if (adds > 0) apart = Math.max(apart, forced.get(counter)! / Math.max(1, bound.nodes));
      const markUp = this.#markUps[item]!;
      highestMarkUp = Math.max(highestMarkUp, markUp);
      this.values[item] = value * markUp;
      this.scores[item] = biasedValue ** (1 + toLarge) * markUp * (1 + APART_BONUS * apart ** 2) * (noise?.() ?? 1);
    }
    for (let size = 0; size < this.maxValue.length; size++) {
      let maxValue = 0;
      for (let at = 0; at < width; at++) maxValue += Math.min(rooms[size * width + at]!, demand[at]!) * prices[at]!;
      this.maxValue[size] = maxValue * highestMarkUp;
    }
    this.#problem.work += 1000 + this.maxValue.length * 60 + wanted.length * 30;
    return bound.cost;
  }

  take(contents: Contents, times: number): void {
    const { left, needs, width, demand } = this;
    for (const { item, count } of contents) {
      left[item]! -= count * times;
      this.copies -= count * times;
      for (let at = 0; at < width; at++) demand[at]! -= needs[item * width + at]! * count * times;
    }
    if (contents.some(({ item }) => left[item] === 0)) this.live = this.live.filter((item) => left[item]! > 0);
    this.#problem.work += this.live.length + contents.length * 4;
  }

  /** Moves each value towards what the item cost in the last pass. Those left for wasteful nodes go earlier next time. */
  learnFrom(bins: Bin[]): void {
    const paid = new Float64Array(this.values.length);
    const copies = new Float64Array(this.values.length);
    // A twin's price is no guide, so its pods are charged by how well it is filled beside the other twins.
    const twins = this.#problem.invoice ? bins.filter(({ size }) => size.prepaid !== undefined) : [];
    const twinShare =
      sumOf(twins, ({ contents }) => valueOf(contents, this.values)) / sumOf(twins, ({ size }) => listCostOf(size));
    for (const { size, contents } of bins) {
      const cost = size.prepaid === undefined ? size.cost : listCostOf(size) * twinShare;
      const markUp = cost / valueOf(contents, this.values);
      for (const { item, count } of contents) {
        paid[item]! += markUp * count;
        copies[item]! += count;
      }
      this.#problem.work += contents.length * 2;
    }
    for (let item = 0; item < paid.length; item++)
      if (copies[item]) this.#markUps[item]! *= (paid[item]! / copies[item]!) ** LEARNING_RATE;
  }

  #nodesForced(wanted: Contents): Map<Counter, number> {
    const forced = new Map<Counter, number>();
    for (const { item, count } of wanted) {
      for (const rule of this.#problem.items[item]!.hostRules)
        forced.set(rule.counter, (forced.get(rule.counter) ?? 0) + count * shareOfNode(rule));
    }
    return forced;
  }
}

const shareOfNode = ({ adds, max }: { adds: number; max: number }) => (adds > 0 ? Math.min(1, adds / max) : 0);

export function valueOf(contents: Contents, values: Float64Array): number {
  let value = 0;
  for (const { item, count } of contents) value += values[item]! * count;
  return value;
}
