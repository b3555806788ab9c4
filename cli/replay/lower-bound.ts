// A price that no packing can beat: a linear program in which nodes and pods may be split.
import highsModule from "highs";
import type { Pod } from "../../shared/api/core/kubernetes.ts";
import type { Offer } from "../../shared/scheduling/supply/offers.ts";
import { sumOf } from "../../shared/util/figures.ts";
import { cached } from "../../shared/util/memo.ts";
import { relaxed, type PodShape, type RelaxedInput, type RelaxedSize } from "./relaxation.ts";

// Its types describe its CommonJS build.
const loadHighs = highsModule as unknown as typeof highsModule.default;

/** With more kinds of pod than this, even a pod's CPU and memory may go to different nodes. */
const MAX_KINDS = 1500;

/** Pods that the program cannot tell apart, and how many there are in each period. */
type Kind = Omit<PodShape, "pods"> & { counts: number[] };

/**
 * The least price per hour in each period, which gives the mean number of copies of each pod. The price is convex in
 * those numbers, so it is also at most the mean price of any real nodes. With no periods, each pod counts once.
 */
export async function lowerBounds(
  input: RelaxedInput,
  costOf: (offer: Offer) => number,
  periods?: ((pod: Pod) => number)[],
): Promise<number[]> {
  const { sizes, shapes } = relaxed(input, costOf);
  const counters = periods ?? [() => 1];
  let kinds = merged(
    shapes.map(({ pods, ...shape }) => ({ ...shape, counts: counters.map((countOf) => sumOf(pods, countOf)) })),
  );
  if (kinds.length > MAX_KINDS) kinds = merged(kinds.flatMap(splitByResource));
  if (kinds.length === 0) return counters.map(() => 0);

  const highs = await loadHighs();
  const peaks = kinds.map(({ counts }) => Math.max(...counts));
  return highs.withModel({ format: "lp", data: programOf(sizes, kinds, peaks, !periods) }, (model) => {
    model.options.set({ output_flag: false });
    // Each period starts from the solution of the one before.
    return counters.map((_, period) => {
      for (const [row, { counts }] of kinds.entries())
        model.changeRowBounds(row, counts[period]! / peaks[row]!, counts[period]! / peaks[row]!);
      const { modelStatus } = model.run();
      if (modelStatus !== highs.constants.modelStatus.optimal)
        throw new Error(`The lower bound was not found: status ${modelStatus}`);
      return model.getObjectiveValue();
    });
  });
}

/** x is the share of a kind's peak that goes to a size, and n the number of nodes of that size. The kinds' rows come first. */
function programOf(sizes: RelaxedSize[], kinds: Kind[], peaks: number[], areWhole: boolean): string {
  const rows = kinds.map(({ homes }, kind) => `${homes.map((size) => `x${kind}_${size}`).join(" + ")} = 1`);
  for (const [size, { room }] of sizes.entries()) {
    const shares = new Map<string, string[]>();
    for (const [kind, { homes, need, perHost }] of kinds.entries()) {
      if (!homes.includes(size)) continue;
      const parts = need.flatMap((amount, at): Kind["perHost"] =>
        amount > 0 ? [[`resource ${at}`, amount / room[at]!]] : [],
      );
      const uses = [...parts, ...perHost];
      // A node holds a whole number of copies, and no more than there are. With many kinds that matters little.
      const fitting = Math.floor(1 / Math.max(...parts.map(([, share]) => share)) + 1e-9);
      if (fitting < 10 || kinds.length <= 60)
        uses.push([`kind ${kind}`, 1 / Math.min(fitting, areWhole ? peaks[kind]! : Infinity)]);
      for (const [what, share] of uses) cached(shares, what, () => []).push(`${share * peaks[kind]!} x${kind}_${size}`);
    }
    for (const terms of shares.values()) rows.push(`${terms.join(" + ")} - n${size} <= 0`);
  }
  const price = sizes.map(({ cost }, size) => `${cost} n${size}`).join(" + ");
  return `Minimize\n${price}\nSubject To\n${rows.join("\n")}\nEnd`;
}

function merged(kinds: Kind[]): Kind[] {
  const present = kinds.filter(({ counts }) => counts.some((count) => count > 0));
  const alike = Map.groupBy(present, ({ need, perHost, homes }) => JSON.stringify([need, perHost, homes]));
  return [...alike.values()].map((same) => ({
    ...same[0]!,
    counts: same[0]!.counts.map((_, period) => sumOf(same, ({ counts }) => counts[period]!)),
  }));
}

const splitByResource = ({ need, counts, homes }: Kind): Kind[] =>
  need.map((amount, at) => ({
    need: need.map((_, to) => Number(to === at)),
    perHost: [],
    counts: counts.map((count) => count * amount),
    homes,
  }));
