// What a pass has learnt of its machines.
import type { NodeClaim } from "../../api/resources/node-claim.ts";
import { attemptOf, openLaunchOf, ourClaims } from "../../model/claims.ts";
import { perFacts, type Facts } from "../../model/facts.ts";
import { keyOf, type Attempt } from "../../model/ledger/ledger.ts";
import type { Machine, MachineSpec } from "../../model/machines/machines.ts";

/** What direct reads have shown of a machine in this pass. */
export interface Sighting {
  found?: Machine;
  absentAtMs?: number;
}

/** What Azure has told this pass, by machine key. */
export interface Seen {
  sightings: Map<string, Sighting>;
  /** Those that it accepted. The machine began between the two times. */
  creates: Map<string, { spec: MachineSpec; sentAtMs: number; acceptedAtMs: number }>;
  /** The times of creation that listings give, or that an earlier pass read. */
  starts: Map<string, number>;
}

export interface Evidence extends Seen {
  facts: Facts;
  /** As the pass began: with what one that crashed had launched, and the Nodes that this one has deleted. */
  opened: Facts;
  /** By machine key: when Azure's events say that it was deleted or preempted. */
  ends: Map<string, number[]>;
}

export interface Claimed {
  claim: NodeClaim;
  attempt: Attempt;
}

/** By machine key: the claims whose create Azure has accepted. */
export const claimed = perFacts((facts) => {
  const machines = new Map<string, Claimed>();
  for (const claim of ourClaims(facts)) {
    const attempt = attemptOf(facts, claim);
    if (attempt && openLaunchOf(facts, claim)?.current?.state !== "recorded")
      machines.set(keyOf(attempt.machineId), { claim, attempt });
  }
  return machines;
});
