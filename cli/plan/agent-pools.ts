import { LABEL } from "../../shared/api/names.ts";
import { MAX_AGENT_POOLS } from "../../shared/model/kinds/agent-pool.ts";
import { isWorkload } from "../../shared/model/workloads/pods.ts";
import { counted } from "../../shared/report/words.ts";
import { sharingCpus, vcpusToPrefer } from "../../shared/scheduling/supply/preferred-size.ts";
import type { PlanInput, PlannedClaim } from "../../shared/scheduling/types.ts";
import { sumOf } from "../../shared/util/figures.ts";
import type { Objects } from "../manifests/manifests.ts";

// Every cluster has a system pool.
const poolsLeft = ({ Node }: Objects): number =>
  MAX_AGENT_POOLS - (new Set(Node.flatMap(({ metadata }) => metadata.labels?.[LABEL.agentPool] ?? [])).size || 1);

/** The size of node that the app would prefer, so as not to run out of agent pools. */
export function preferredVcpusFor(objects: Objects, { pods, nodes }: Pick<PlanInput, "pods" | "nodes">): number {
  const bound = nodes.flatMap((node) => (node.labels[LABEL.nodePool] ? node.pods.filter(isWorkload) : []));
  return vcpusToPrefer(sumOf([...pods, ...bound], sharingCpus), poolsLeft(objects));
}

/** A plan does not keep to the limit, since it cannot know what else the cluster has. */
export function agentPoolNotes(claims: PlannedClaim[], objects: Objects): string[] {
  const wanted = claims.filter(({ pool }) => pool.spec.template.spec.nodeClassRef.kind === "AKSNodeClass").length;
  if (wanted === 0) return [];
  const left = poolsLeft(objects) - wanted;
  const takes = `This takes ${counted(wanted, "agent pool")}, one for each AKS node, and AKS allows ${MAX_AGENT_POOLS}`;
  return [
    left >= 0
      ? `${takes}. That leaves at most ${left}.`
      : `${takes}: at least ${-left} too many. Allow larger sizes, or use --aks-nodes machines.`,
  ];
}
