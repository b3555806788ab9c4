import type { Labels } from "../api/core/kubernetes.ts";
import { isLabelKey } from "../api/core/labels.ts";
import { LABEL } from "../api/names.ts";
import { nodeOverlaySchema, type NodeOverlay } from "../api/resources/node-overlay.ts";
import { parseQuantity, parseResources, type Resources } from "../api/core/quantity.ts";
import type { Requirement } from "../api/core/requirement.ts";
import { describeIssues } from "../api/schema.ts";
import { cached, memoized } from "../util/memo.ts";
import { compareText } from "../util/text.ts";
import { allowsValue, labelOf, stableKey } from "./matching.ts";
import { UNKNOWN_PRICE } from "./offerings.ts";
import type { InstanceType, Offering } from "./types.ts";

export interface OverlayPool {
  name?: string;
  /** The pool's template labels. Its requirements play no part. */
  labels?: Labels;
}

interface JudgedPool extends OverlayPool {
  name: string;
  /** Without overlays. */
  instanceTypes: InstanceType[];
}

interface Judgement {
  accepted: NodeOverlay[];
  rejected: { overlay: NodeOverlay; reason: "Conflict" | "RuntimeValidation"; message: string }[];
}

const weightOf = (overlay: NodeOverlay) => overlay.spec.weight ?? 0;
const setsPrice = ({ spec }: NodeOverlay) => spec.price !== undefined || spec.priceAdjustment !== undefined;

/** Heaviest first, then by name descending, as Karpenter takes them. */
const inOrder = (overlays: NodeOverlay[]) =>
  overlays.toSorted((a, b) => weightOf(b) - weightOf(a) || compareText(b.metadata.name, a.metadata.name));

const NONE: Offering[] = [];

/** Gives a function from a size to those of its offerings that an overlay's requirements cover in this pool. */
function overlayMatcher(requirements: Requirement[], pool: OverlayPool) {
  const poolLabels: Labels = { ...pool.labels, ...(pool.name && { [LABEL.nodePool]: pool.name }) };
  const rules = requirements.map((rule) => ({ rule, key: stableKey(rule.key) }));
  return (sizeLabels: Labels, offerings: Offering[]): Offering[] => {
    let covered = offerings;
    for (const { rule, key } of rules) {
      // A size's offerings all have the same keys, so most rules are settled once for the size.
      if (labelOf(offerings[0]?.labels, key) !== undefined)
        covered = covered.filter(({ labels }) => allowsValue(rule, labelOf(labels, key)));
      else if (!allowsValue(rule, labelOf(sizeLabels, key) ?? labelOf(poolLabels, key))) return NONE;
    }
    return covered;
  };
}

/** For each pool, the sizes that an overlay covers there, with the offerings. */
type Cover = Map<JudgedPool, Map<InstanceType, Offering[]>>;

function coverIn(pools: JudgedPool[], { spec }: NodeOverlay): Cover {
  const cover: Cover = new Map();
  for (const pool of pools) {
    const covered = overlayMatcher(spec.requirements, pool);
    for (const type of pool.instanceTypes) {
      const offerings = covered(type.labels, type.offerings);
      if (offerings.length > 0) cached(cover, pool, () => new Map()).set(type, offerings);
    }
  }
  return cover;
}

/** An overlay that is invalid, or clashes with an accepted one of its own weight, is dropped for every pool. */
export function judgeOverlays(overlays: NodeOverlay[], pools: JudgedPool[]): Judgement {
  const { accepted, rejected }: Judgement = { accepted: [], rejected: [] };
  const coverOf = memoized((overlay: NodeOverlay) => coverIn(pools, overlay));
  for (const overlay of inOrder(overlays)) {
    const problems = problemsOf(overlay);
    if (problems.length > 0) {
      rejected.push({ overlay, reason: "RuntimeValidation", message: problems.join("; ") });
      continue;
    }
    const clashes = accepted
      .filter((other) => weightOf(other) === weightOf(overlay))
      .flatMap((other) => clashBetween(overlay, other, coverOf) ?? []);
    if (clashes.length === 0) {
      accepted.push(overlay);
    } else {
      const message = `conflict with another overlay: ${clashes.join("; ")}. Give them different weights.`;
      rejected.push({ overlay, reason: "Conflict", message });
    }
  }
  return { accepted, rejected };
}

function problemsOf({ spec }: NodeOverlay): string[] {
  const parsed = nodeOverlaySchema.shape.spec.safeParse(spec);
  if (!parsed.success) return describeIssues(parsed.error).map((problem) => `spec: ${problem}`);
  return Object.entries(spec.capacity ?? {}).flatMap(([name, amount]) => {
    if (!isLabelKey(name))
      return [`spec.capacity: ${JSON.stringify(name)} is not a resource name such as example.com/fpga`];
    return parseQuantity(name, amount) < 0 ? [`spec.capacity: ${name} must not be negative`] : [];
  });
}

/** The first place where both overlays set the same thing. */
function clashBetween(
  overlay: NodeOverlay,
  other: NodeOverlay,
  coverOf: (overlay: NodeOverlay) => Cover,
): string | undefined {
  const bothPrice = setsPrice(overlay) && setsPrice(other);
  const resources = Object.keys(overlay.spec.capacity ?? {}).filter((name) =>
    Object.hasOwn(other.spec.capacity ?? {}, name),
  );
  if (!bothPrice && resources.length === 0) return undefined;

  for (const [pool, sizes] of coverOf(overlay)) {
    const otherSizes = coverOf(other).get(pool);
    if (!otherSizes) continue;
    for (const [type, own] of sizes) {
      const theirs = otherSizes.get(type);
      if (!theirs) continue;
      const contested =
        bothPrice && own.some((offering) => theirs.includes(offering)) ? ["the price", ...resources] : resources;
      if (contested.length > 0)
        return `${other.metadata.name} also sets ${contested.join(" and ")} of ${type.name} in pool ${pool.name}`;
    }
  }
  return undefined;
}

/** Gives a function that lays accepted overlays over one size: its offerings repriced, and the capacity to add. */
export function overlayApplier(overlays: NodeOverlay[], pool: OverlayPool) {
  const ordered = inOrder(overlays).map((overlay) => ({
    overlay,
    covered: overlayMatcher(overlay.spec.requirements, pool),
    capacity: parseResources(overlay.spec.capacity),
  }));
  const pricing = ordered.filter(({ overlay }) => setsPrice(overlay));
  const adding = ordered.filter(({ capacity }) => Object.keys(capacity).length > 0);

  return (labels: Record<string, string>, offerings: Offering[]): { offerings: Offering[]; capacity?: Resources } => {
    let capacity: Resources | undefined;
    for (const entry of adding) {
      if (entry.covered(labels, offerings).length > 0) capacity = { ...entry.capacity, ...capacity };
    }
    if (pricing.length === 0) return { offerings, capacity };
    const winners = new Map<Offering, NodeOverlay>();
    for (const { overlay, covered } of pricing)
      for (const offering of covered(labels, offerings)) if (!winners.has(offering)) winners.set(offering, overlay);
    const repriced = offerings.map((offering) => {
      const winner = winners.get(offering);
      return winner ? { ...offering, price: priceUnder(winner, offering.price), priceOverlaid: true } : offering;
    });
    return { offerings: repriced, capacity };
  };
}

function priceUnder({ spec: { price, priceAdjustment = "+0" } }: NodeOverlay, listPrice: number): number {
  if (price !== undefined) return Number(price);
  // An adjusted placeholder would pass for a real price, and consolidation would "save" it.
  if (listPrice === UNKNOWN_PRICE && priceAdjustment !== "-100%") return listPrice;
  const change = parseFloat(priceAdjustment);
  const adjusted = priceAdjustment.endsWith("%") ? listPrice * (1 + change / 100) : listPrice + change;
  // Rounded, so that floating-point error never decides between equal prices.
  return Math.max(0, Math.round(adjusted * 1e9) / 1e9);
}
