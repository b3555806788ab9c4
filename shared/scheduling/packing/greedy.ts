import { memoized } from "../../util/memo.ts";
import { covers, spend } from "../supply/limits.ts";
import { holds } from "../supply/need.ts";
import { HostCounts } from "../topology/host-rules.ts";
import { valueOf, type Backlog } from "./backlog.ts";
import { Filler } from "./fill.ts";
import { cheapestFor, type Bin, type BinType, type Contents, type Packing, type PackingProblem } from "./problem.ts";

/** With more kinds of pod than this, each node chooses from a sample. */
const SHORTLIST = 300;
/** A size that may be better by less than this is not tried. */
const SLACK = 0.998;
/** A filling is bought again until this share of the scarcest of its items is gone. */
const REPEAT = 0.5;

/** Buys one node after another, each time the size and filling with the most value per dollar. */
export class Greedy {
  readonly #problem: PackingProblem;
  readonly #backlog: Backlog;
  readonly #filler: Filler;
  /** By size: its last filling, and the share of `maxValue` that it reached. No later one will do better. */
  #fillings: (Contents | undefined)[] = [];
  readonly #reached: Float64Array;
  #remaining: number[] = [];
  /** The items that a size takes, where they are so few that a sample of all would leave it little to choose from. */
  readonly #fewAmong = memoized((takes: Uint8Array) => {
    const items = [...takes.keys()].filter((item) => takes[item]);
    return items.length <= SHORTLIST ? items : undefined;
  });

  constructor(problem: PackingProblem, backlog: Backlog) {
    this.#problem = problem;
    this.#backlog = backlog;
    this.#filler = new Filler(problem, backlog);
    this.#reached = new Float64Array(problem.sizes.length);
  }

  pack(limits: number[]): Packing {
    const backlog = this.#backlog;
    this.#remaining = [...limits];
    this.#forget();
    const bins: Bin[] = [];
    let spent = 0;
    let shortcut: { cost: number; after: number; bin: Bin } | undefined;

    while (backlog.copies > 0) {
      const last = this.#lastBin();
      if (last && spent + last.size.cost < (shortcut?.cost ?? Infinity))
        shortcut = { cost: spent + last.size.cost, after: bins.length, bin: last };
      const bin = this.#bestBin(sample(backlog.live, bins.length)) ?? this.#anyBin();
      if (!bin) break;
      let possible = Infinity;
      for (const { item, count } of bin.contents) possible = Math.min(possible, backlog.left[item]! / count);
      let copies = 0;
      do {
        bins.push(bin);
        spend(this.#remaining, bin.size.charges);
        spent += bin.size.cost;
      } while (++copies + 1 <= possible * REPEAT && this.#affords(bin.size));
      backlog.take(bin.contents, copies);
    }

    if (shortcut && (backlog.copies > 0 || shortcut.cost < spent))
      return { bins: [...bins.slice(0, shortcut.after), shortcut.bin], unplaced: 0 };
    return { bins, unplaced: backlog.copies };
  }

  readonly #affords = (size: BinType): boolean => size.charges.length === 0 || covers(this.#remaining, size.charges);

  #forget(): void {
    this.#fillings = this.#problem.sizes.map(() => undefined);
    this.#reached.fill(1);
  }

  /** A size may have been written off for a sample that had nothing for it. */
  #anyBin(): Bin | undefined {
    this.#forget();
    return this.#bestBin(this.#backlog.live);
  }

  #bestBin(shortlist: number[]): Bin | undefined {
    const { sizes } = this.#problem;
    const { maxValue, costs, values, left } = this.#backlog;
    const reached = this.#reached;
    const isSample = shortlist !== this.#backlog.live;
    const itemsFor = (size: number) => (isSample && this.#fewAmong(sizes[size]!.takes)) || shortlist;
    let leader = -1;
    let leadingScore = 0;
    for (;;) {
      const size = this.#mostPromising(leadingScore / SLACK);
      if (size < 0) break;
      let filling = this.#fillings[size];
      if (!this.#affords(sizes[size]!)) filling = [];
      else if (!filling?.every(({ item, count }) => left[item]! >= count))
        filling = this.#filler.fill(size, itemsFor(size));
      this.#fillings[size] = filling;
      const value = valueOf(filling, values);
      reached[size] = value / maxValue[size]!;
      if (value / costs[size]! > leadingScore) [leader, leadingScore] = [size, value / costs[size]!];
    }
    if (leader < 0) return undefined;
    const contents = this.#filler.improve(leader, itemsFor(leader), this.#fillings[leader]!);
    const costsNoMore = (size: BinType) => this.#affords(size) && costs[size.index]! <= costs[leader]!;
    return { size: cheapestFor(this.#problem, contents, costsNoMore) ?? sizes[leader]!, contents };
  }

  #mostPromising(toBeat: number): number {
    const { maxValue, costs } = this.#backlog;
    let best = -1;
    for (let size = 0; size < costs.length; size++) {
      const possible = (this.#reached[size]! * maxValue[size]!) / costs[size]!;
      if (!(possible > toBeat)) continue;
      best = size;
      toBeat = possible;
    }
    this.#problem.work += costs.length / 2 + 40;
    return best;
  }

  /** One node for all that is left, if there is one. */
  #lastBin(): Bin | undefined {
    const { live, left, demand, width } = this.#backlog;
    if (demand[width - 1]! > 1.001) return undefined;
    const need = demand.slice(0, -1);
    if (!this.#problem.sizes.some(({ room }) => holds(room, need))) return undefined;
    const contents = live.map((item) => ({ item, count: left[item]! }));
    return binFor(this.#problem, contents, this.#affords);
  }
}

function sample(items: number[], turn: number): number[] {
  const step = Math.ceil(items.length / SHORTLIST);
  if (step <= 1) return items;
  const taken: number[] = [];
  for (let at = turn % step; at < items.length; at += step) taken.push(items[at]!);
  return taken;
}

export function binFor(
  problem: PackingProblem,
  contents: Contents,
  affordable: (size: BinType) => boolean,
): Bin | undefined {
  const host = new HostCounts();
  for (const { item, count } of contents) {
    const { hostRules } = problem.items[item]!;
    if (host.room(hostRules, "max") < count) return undefined;
    host.add(hostRules, count);
  }
  const size = cheapestFor(problem, contents, affordable);
  return size && { size, contents };
}
