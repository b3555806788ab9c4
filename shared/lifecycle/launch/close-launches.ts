import { isRegistered, isStandaloneKaito, poolNameOf, poolOf } from "../../model/claims.ts";
import { forget, record, type Effect } from "../../model/effects.ts";
import type { Facts } from "../../model/facts.ts";
import { podsWaitingFor } from "../../model/nodes/new-nodes.ts";
import { isDeleting } from "../../model/objects.ts";
import { REGISTRATION_FAILED } from "../breaker/count.ts";
import { launchedAs } from "../breaker/failures.ts";
import { backOffWorkspace } from "../breaker/other-backoffs.ts";
import { recordOutcomes, type Outcome } from "../breaker/outcomes.ts";
import { failLaunch, updateLaunch } from "./attempts.ts";

/** Closes each launch that has ended, once. A node that has registered goes on trial. */
export function closeLaunches(facts: Facts): Effect[] {
  const outcomes: Outcome[] = [];
  const effects = Object.entries(facts.ledger.launches).flatMap(([uid, launch]): Effect[] => {
    const claim = facts.claims.get(launch.claim);
    if (claim?.metadata.uid !== uid) return [];
    if (isRegistered(claim)) {
      const trial = launchedAs(facts, claim);
      return [forget("launches", uid), ...(trial ? [record("trials", uid, trial)] : [])];
    }
    const { failure, current } = launch;
    if (!failure?.final) {
      const isWanted = podsWaitingFor(facts, launch.claim).length > 0 || poolOf(facts, claim)?.spec.replicas;
      const message = `The node of claim ${launch.claim} was deleted before it registered`;
      return current && isDeleting(claim) && isWanted ? failLaunch(facts, claim, "NodeDeleted", message, "waste") : [];
    }
    if (failure.counted) return [];
    outcomes.push({ pool: poolNameOf(claim) ?? "", failure: failure.reason });
    const cost = failure.reason === REGISTRATION_FAILED ? "billed" : "refused";
    return [
      updateLaunch(facts, claim, { failure: { ...failure, counted: true } }),
      ...(isStandaloneKaito(facts, claim) ? backOffWorkspace(facts, claim, failure, cost) : []),
    ];
  });
  return [...effects, ...recordOutcomes(facts, outcomes)];
}
