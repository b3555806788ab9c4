import { MINUTE } from "../../util/time.ts";
import { isConsolidatable } from "../candidates/activity.ts";
import { proposedClaims, type DisruptableNode } from "../candidates/disruptable-nodes.ts";
import { priceOf } from "../candidates/prices.ts";
import { commandFor } from "../commands/moves.ts";
import type { Method } from "./method.ts";

export const empty: Method = {
  reason: "Empty",
  budget: { reason: "Empty", blockedDrainMs: MINUTE, rollingDrainMs: MINUTE, notReadyMs: 10 * MINUTE },
  appliesTo: (facts, candidate) =>
    candidate.isEmpty && (isConsolidatable(facts, candidate) || Object.hasOwn(facts.ledger.yields, candidate.name)),
  describe: () => "It is empty",
  // Those that are proposed already keep their place in the budget. Then the dearest go first.
  rank(facts, candidates) {
    const isProposed = ({ name }: DisruptableNode) => Number(proposedClaims(facts).has(name));
    return candidates.sort(
      (a, b) => isProposed(b) - isProposed(a) || priceOf(facts, b.claim) - priceOf(facts, a.claim),
    );
  },
  validation: {
    state: "empty",
    confirm: (facts, _, candidates, id) => commandFor(facts, { candidates, replacements: [], placements: [] }, id),
  },
  // It needs no replacement, so what went wrong with one hardly matters.
  longestBackoffMs: MINUTE,
  failure: (candidates) => (candidates.every(({ isEmpty }) => isEmpty) ? undefined : "a pod has arrived"),
};
