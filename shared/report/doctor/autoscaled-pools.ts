// Which of the Cluster Autoscaler's agent pools would get a node for the same pod as one of Joinery's pools.
import { TAINT } from "../../api/names.ts";
import { ourPools } from "../../model/claims.ts";
import type { Facts } from "../../model/facts.ts";

export interface AutoscaledPool {
  name: string;
  isWindows: boolean;
  /** As AKS writes them: `key=value:Effect`. */
  taints: string[];
}

/** A taint sets a pool apart, unless a NodePool has it too. Spot's never does, since AKS may add it to ours. */
export function competes(facts: Facts, { isWindows, taints }: AutoscaledPool): boolean {
  const ours = ourPools(facts).flatMap(({ spec }) => spec.template.spec.taints ?? []);
  const shared = new Set([TAINT.aksSpot, ...ours].map(({ key }) => key));
  const setsApart = (taint: string) => !taint.endsWith(":PreferNoSchedule") && !shared.has(taint.split(/[=:]/)[0]!);
  return !isWindows && !taints.some(setsApart);
}
