// Observe mode: the nodes that Joinery would leave as they are, and so must not count as a saving.
import type { NodePool } from "../../api/resources/node-pool.ts";
import {
  closedBudgetBlocker,
  contentsBlocker,
  podBudgetRefusal,
  preemptionBlocker,
} from "../../disruption/candidates/blockers.ts";
import { lowestBudget } from "../../disruption/candidates/budgets.ts";
import { disruptableNode, type DisruptableNode } from "../../disruption/candidates/disruptable-nodes.ts";
import { empty } from "../../disruption/methods/empty.ts";
import type { Method } from "../../disruption/methods/method.ts";
import { underutilized } from "../../disruption/methods/underutilized.ts";
import { whyNoMethod } from "../../disruption/why-kept.ts";
import { perFacts, type Facts, type Workloads } from "../../model/facts.ts";
import { withLocalVolumes } from "../../model/workloads/local-volumes.ts";
import { perObject } from "../../util/memo.ts";
import { HOUR } from "../../util/time.ts";
import { nodeRows } from "../status/node-rows.ts";
import type { NodeRow } from "../status/stored.ts";
import { asIfManaged, whyUnmanaged } from "./as-if-managed.ts";

/** By the reason that keeps a node. Each completes "3 nodes ...". */
const KINDS: Record<string, string> = {
  DoNotDisrupt: "kept by do-not-disrupt or a PodDisruptionBudget",
  PodDisruptionBudget: "kept by do-not-disrupt or a PodDisruptionBudget",
  LocalVolume: "with a local volume",
  IrreplaceablePod: "with a pod that nothing would make again",
  SharedClaim: "with pods that share a device",
  Upgrading: "that AKS is upgrading",
  Nominated: "with a pod on its way",
};

export interface ObservedNode {
  row: NodeRow;
  candidate?: DisruptableNode;
  /** Why manage mode would not remove it now, however much room the others had. */
  blocker?: string;
  /** Set if waiting would not help. It completes "3 nodes ...". */
  fixedAs?: string;
}

export const methodToRemove = ({ isEmpty }: DisruptableNode): Method => (isEmpty ? empty : underutilized);

export const opensThisWeek = perFacts(({ nowMs }) =>
  perObject((pool: NodePool) =>
    perObject(({ budget }: Method) =>
      Array.from({ length: 7 * 24 }).some((_, hours) => lowestBudget(pool, budget, 1, nowMs + hours * HOUR).most > 0),
    ),
  ),
);

function judge(facts: Facts, workloads: Workloads, candidate: DisruptableNode): Partial<ObservedNode> {
  const method = methodToRemove(candidate);
  const refusal = podBudgetRefusal(facts, workloads, candidate, method);
  const blockers = [
    !method.appliesTo(facts, candidate) && whyNoMethod(facts, candidate),
    closedBudgetBlocker(facts, candidate, method),
    contentsBlocker(facts, candidate, method),
    method.blocker?.(facts, candidate),
    refusal && { reason: refusal.reason, message: refusal.detail },
    preemptionBlocker(facts, candidate),
  ].flatMap((blocker) => blocker || []);
  const lasting = blockers.find(
    ({ reason }) => reason !== "TooYoung" && !(reason === "Budget" && opensThisWeek(facts)(candidate.pool)(method)),
  );
  const fixedAs = lasting && (KINDS[lasting.reason] ?? "kept by a pool's disruption settings");
  return { candidate, fixedAs, blocker: (lasting ?? blockers[0])?.message };
}

/** Each node as manage mode would judge it, and the facts on which it would. */
export function observeNodes(facts: Facts, workloads: Workloads): { managed: Facts; nodes: ObservedNode[] } {
  const managed = withLocalVolumes(asIfManaged(facts), workloads.storage.volumes);
  const nodes = nodeRows(facts).map((row) => {
    const candidate = disruptableNode(managed, row.claim ?? row.name);
    const fixedAs = whyUnmanaged(facts, row) ?? (candidate ? undefined : "that is starting or going");
    return {
      row,
      ...(fixedAs ? { fixedAs, blocker: `It is a node ${fixedAs}` } : judge(managed, workloads, candidate!)),
    };
  });
  return { managed, nodes };
}
