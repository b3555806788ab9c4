// System mode and Ultra SSD are given only on request, and a pod's own rules can make that request.
import { MODE_LABEL, optionsAskedBy, ULTRA_SSD_LABEL, type NodeOptions } from "../../catalog/node-options.ts";
import { requirementsFrom } from "../matching/requirements.ts";
import type { Group } from "../pods/groups.ts";
import type { PlanPool } from "../types.ts";
import { poolOffersOf } from "./offers.ts";

const labelsFor = ({ system, ultraSsd }: NodeOptions) => ({
  ...(system && { [MODE_LABEL]: "system" }),
  ...(ultraSsd && { [ULTRA_SSD_LABEL]: "true" }),
});

/** The pools, and each again with the options that pods require, for those pods alone. Its claims then require them too. */
export function withAskedOptions(pools: PlanPool[], groups: Group[]): PlanPool[] {
  if (!pools.some(({ sizesWith }) => sizesWith)) return pools;
  const asked = groups.flatMap(({ rules }) => rules.terms.map((term) => optionsAskedBy({}, term)));
  const distinct = new Map(asked.map((options) => [JSON.stringify(options), options]));
  const added = [...distinct.values()].flatMap((options) => pools.flatMap((each) => withOptions(each, options)));
  return [...pools, ...added];
}

function withOptions({ pool, sizesWith }: PlanPool, asked: NodeOptions): PlanPool[] {
  const { template } = pool.spec;
  const own = optionsAskedBy(template.metadata?.labels, template.spec.requirements);
  const more = requirementsFrom(
    labelsFor({ system: asked.system && !own.system, ultraSsd: asked.ultraSsd && !own.ultraSsd }),
  );
  if (!sizesWith || more.length === 0) return [];
  const requirements = [...template.spec.requirements, ...more];
  const widened = {
    pool: { ...pool, spec: { ...pool.spec, template: { ...template, spec: { ...template.spec, requirements } } } },
    instanceTypes: sizesWith(optionsAskedBy(template.metadata?.labels, requirements)),
    isLastResort: () => true,
  };
  // The pool may rule the option out.
  return poolOffersOf(widened).offers.length > 0 ? [widened] : [];
}
