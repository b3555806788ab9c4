// Which machines are worth reading from Azure, and how soon.
import type { Node } from "../api/core/kubernetes.ts";
import type { NodeClaim } from "../api/resources/node-claim.ts";
import { attemptOf, isInPhase, openLaunchOf, ourClaims } from "../model/claims.ts";
import type { Facts } from "../model/facts.ts";
import { kindOf } from "../model/kinds/kinds.ts";
import { keyOf } from "../model/ledger/ledger.ts";
import { isNodeReady, isSilent } from "../model/nodes/nodes.ts";
import { perParts } from "../util/memo.ts";
import { changedTags } from "./advance-claims.ts";
import { mayBeUpgrading } from "./upgrades.ts";

/** `polled` is read at intervals and on an event, `hinted` only on an event, and `now` at once. */
export type Interest = "now" | "polled" | "hinted";

/** Every machine that the ledger or a claim knows of, and how much it matters to read it. */
export const machinesOfInterest = perParts(
  // An upgrade is the one thing here that ends with time.
  ({ claims, nodes, classes, cluster, ledger: { launches, removals, upgrades }, nowMs }: Facts) => [
    claims,
    nodes,
    classes,
    cluster,
    launches,
    removals,
    upgrades,
    Object.keys(upgrades).length > 0 && nowMs,
  ],
  interestInEach,
);

function interestInEach(facts: Facts): ReadonlyMap<string, { id: string; interest: Interest }> {
  const machines = new Map<string, { id: string; interest: Interest }>();
  for (const claim of ourClaims(facts)) {
    const id = attemptOf(facts, claim)?.machineId;
    if (id)
      machines.set(keyOf(id), { id, interest: interestIn(facts, claim, facts.nodesByMachine.get(keyOf(id)) ?? []) });
  }
  for (const [key, { machineId, goneAtMs, drain, tombstone }] of Object.entries(facts.ledger.removals)) {
    const nodes = facts.nodesByMachine.get(key) ?? [];
    const isQuiet = nodes.length > 0 ? drain && nodes.every(isNodeReady) : goneAtMs !== undefined;
    // One that is gone for good is not read again, whatever late events say.
    if (isQuiet && nodes.length === 0 && !tombstone) machines.delete(key);
    else machines.set(key, { id: machineId, interest: isQuiet ? "hinted" : "polled" });
  }
  return machines;
}

function interestIn(facts: Facts, claim: NodeClaim, nodes: Node[]): Interest {
  const current = openLaunchOf(facts, claim)?.current;
  if (current) {
    if (current.state === "recorded") return "polled";
    if (nodes.length > 0 && kindOf(current.attempt.machineId)?.isProvedByNode) return "hinted";
    // Start-up taints must be on the Node before it is Ready, or pods land first.
    const isUrgent = claim.spec.startupTaints?.length ? nodes.length > 0 : nodes.some(isNodeReady);
    if (!current.providerID) return isUrgent ? "now" : "polled";
    return current.state === "submitted" && nodes.length === 0 ? "polled" : "hinted";
  }
  if (mayBeUpgrading(facts, claim)) return "polled";
  // A new Node is briefly not Ready, and that is no sign of a lost machine.
  if (!isInPhase(facts, claim, "initialized", "terminating") && !nodes.some(isSilent)) return "hinted";
  return nodes.some((node) => !isNodeReady(node)) || changedTags(facts, claim) ? "polled" : "hinted";
}
