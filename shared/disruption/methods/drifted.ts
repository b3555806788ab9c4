import { conditionOf, isTrue } from "../../api/core/conditions.ts";
import { compareText } from "../../util/text.ts";
import { proposedClaims } from "../candidates/disruptable-nodes.ts";
import { bornDrifted, driftedSinceMs } from "../replacement/drift.ts";
import { byReplacement } from "../replacement/replace.ts";
import type { Method } from "./method.ts";

export const drifted: Method = {
  ...byReplacement,
  reason: "Drifted",
  budget: { reason: "Drifted" },
  appliesTo: (_, { claim }) => isTrue(claim, "Drifted"),
  describe: ({ claim }) => `It is drifted: ${conditionOf(claim, "Drifted")?.message}`,
  rank: (facts, candidates) =>
    candidates
      .filter(({ name, isEmpty }) => !(isEmpty && proposedClaims(facts).has(name)))
      .sort(
        (a, b) =>
          Number(b.isEmpty) - Number(a.isEmpty) ||
          driftedSinceMs(a.claim) - driftedSinceMs(b.claim) ||
          compareText(a.name, b.name),
      ),
  blocker(facts, { pool }) {
    const claim = bornDrifted(facts).get(pool);
    if (!claim) return undefined;
    const message =
      `New nodes of its pool are drifted from the start, so replacing it would not help. ` +
      `Claim ${claim.metadata.name} says: ${conditionOf(claim, "Drifted")?.message}. ` +
      `Correct the pool or its class, or delete that claim to try again`;
    return { reason: "DriftedFromBirth", message };
  },
  // As when its replacement turns out to be no newer.
  failure: (candidates) =>
    candidates.some(({ claim }) => isTrue(claim, "Drifted")) ? undefined : "it is no longer drifted",
  // Pods cannot keep a node for ever if its drain has a deadline.
  ignoresPods: ({ claim }) => claim.spec.terminationGracePeriod !== undefined,
  evictsIrreplaceablePods: true,
};
