// AKS taints every spot agent pool. Whether it taints a spot machine is not documented, so the last such Node decides.
import type { Node } from "../../api/core/kubernetes.ts";
import { TAINT } from "../../api/names.ts";
import { allTaints, type NodeClaim } from "../../api/resources/node-claim.ts";
import { record, type Effect } from "../../model/effects.ts";
import type { Facts } from "../../model/facts.ts";
import { AKS_MACHINE } from "../../model/kinds/aks-machine.ts";
import { kindOf } from "../../model/kinds/kinds.ts";
import type { MachineKind } from "../../model/kinds/machine-kind.ts";
import type { Attempt } from "../../model/ledger/ledger.ts";
import { findTaint } from "../../model/nodes/nodes.ts";
import { HOUR } from "../../util/time.ts";

/** While the taint is expected, there may be no spot Node to show that it has gone. */
const KEPT_MS = 30 * 24 * HOUR;

export function learnSpotTaint(facts: Facts, claim: NodeClaim, attempt: Attempt, node: Node): Effect[] {
  const isOwnTaint = allTaints(claim).some(({ key }) => key === TAINT.aksSpot.key);
  if (attempt.capacityType !== "spot" || kindOf(attempt.machineId) !== AKS_MACHINE || isOwnTaint) return [];
  return [record("times", "spotTaint", findTaint(node, TAINT.aksSpot) && facts.nowMs + KEPT_MS)];
}

export const sparesSpotTaint = ({ ledger, nowMs }: Facts, kind: MachineKind | undefined): boolean =>
  kind === AKS_MACHINE && (ledger.times.spotTaint ?? 0) <= nowMs;
