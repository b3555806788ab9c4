import type { DaemonSet, PodSpec, PriorityClass } from "../../api/core/kubernetes.ts";

/** The lowest priority of the classes that Kubernetes has built in. */
export const CRITICAL = 2_000_000_000;

const BUILT_IN = new Map([
  ["system-cluster-critical", CRITICAL],
  ["system-node-critical", CRITICAL + 1000],
]);

/** The priority that the API server would give a pod. Undefined if its class is not among these. */
export function priorityOf({ priority, priorityClassName }: PodSpec, classes: PriorityClass[]): number | undefined {
  if (priority !== undefined) return priority;
  if (!priorityClassName) return classes.find(({ globalDefault }) => globalDefault)?.value ?? 0;
  return BUILT_IN.get(priorityClassName) ?? classes.find(({ metadata }) => metadata.name === priorityClassName)?.value;
}

/** A template only names its class, and the planner needs the number. */
export const withPriorities = (daemonSets: DaemonSet[], classes: PriorityClass[]): DaemonSet[] =>
  daemonSets.map((set) => {
    const { template } = set.spec;
    const spec = { ...template.spec, priority: priorityOf(template.spec, classes) };
    return { ...set, spec: { ...set.spec, template: { ...template, spec } } };
  });
