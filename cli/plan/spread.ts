import type { TopologySpreadConstraint } from "../../shared/api/core/kubernetes.ts";
import { UsageError } from "../errors.ts";

const RULE = /^([\w./-]+)=([1-9]\d{0,5})(?::(DoNotSchedule|ScheduleAnyway))?$/;

/** Reads `--default-spread`. */
export function parseSpread(text: string): TopologySpreadConstraint[] {
  return text.split(",").map((rule) => {
    const [, topologyKey, maxSkew, when] = RULE.exec(rule.trim()) ?? [];
    if (!topologyKey) {
      throw new UsageError(
        `--default-spread: ${JSON.stringify(rule)} is not KEY=SKEW or KEY=SKEW:DoNotSchedule, such as topology.kubernetes.io/zone=1`,
      );
    }
    const whenUnsatisfiable = when === "DoNotSchedule" ? when : "ScheduleAnyway";
    return { topologyKey, maxSkew: Number(maxSkew), whenUnsatisfiable };
  });
}
