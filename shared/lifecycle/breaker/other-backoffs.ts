// Waits that are no pool's: a subscription that throttles, and a KAITO workspace whose launches fail.
import type { NodeClaim } from "../../api/resources/node-claim.ts";
import { classOf } from "../../model/claims.ts";
import { record, type Effect } from "../../model/effects.ts";
import { regionKey, type Facts } from "../../model/facts.ts";
import { kaitoBackoffKey } from "../../model/kaito.ts";
import { launchTemplateOf } from "../../model/kinds/kinds.ts";
import type { LaunchTemplate } from "../../model/kinds/machine-kind.ts";
import type { Backoff } from "../../model/ledger/breaker.ts";
import { createdAtMs, SECOND } from "../../util/time.ts";
import { waitAfterRefusalsMs, waitAfterWasteMs } from "./waits.ts";

/** Azure throttles Compute and AKS apart, and each region on its own. */
export const subscriptionKey = ({ region, kind }: LaunchTemplate): string =>
  `subscription/${regionKey(region)}/${kind.api}`;

/** Launches that wait for AKS's bucket to refill. */
export const queueKey = (template: LaunchTemplate): string => `${subscriptionKey(template)}/queue`;

export function lastQueuedAtMs(facts: Facts, claim: NodeClaim): number {
  const nodeClass = classOf(facts, claim);
  return (nodeClass && facts.ledger.backoffs[queueKey(launchTemplateOf(nodeClass, facts.cluster))]?.failedAtMs) ?? 0;
}

export function backoffAt(facts: Facts, key: string): Backoff | undefined {
  const backoff = facts.ledger.backoffs[key];
  return backoff && backoff.untilMs > facts.nowMs ? backoff : undefined;
}

export function backOffWorkspace(
  facts: Facts,
  claim: NodeClaim,
  { reason, message }: Pick<Backoff, "reason" | "message">,
  cost: "refused" | "billed",
): Effect[] {
  const key = kaitoBackoffKey(claim);
  const last = facts.ledger.backoffs[key];
  // A claim from before the last failure says nothing new.
  if (last && createdAtMs(claim, facts.nowMs) + SECOND < last.failedAtMs) return [];
  const failures = (last?.failures ?? 0) + 1;
  const untilMs = facts.nowMs + (cost === "billed" ? waitAfterWasteMs : waitAfterRefusalsMs)(failures);
  return [record("backoffs", key, { failures, failedAtMs: facts.nowMs, untilMs, reason, message })];
}

export const endWorkspaceBackoff = (claim: NodeClaim): Effect => record("backoffs", kaitoBackoffKey(claim), undefined);
