// What the controllers of the kinds in pod-makers.ts would do: make workloads, and scale them.
import type { Pod } from "../../shared/api/core/kubernetes.ts";
import { idOf } from "../../shared/scheduling/pods/pod-terms.ts";
import { someOf } from "../../shared/report/words.ts";
import { UsageError } from "../errors.ts";
import { checkedBy } from "./checked.ts";
import { withoutNulls, type Fields } from "./documents.ts";
import type { Workload } from "./workload.ts";
import { at, groupKindOf, POD_MAKERS, probablyMakesPods, SCALERS } from "./pod-makers.ts";
import { BUILT_IN_SCHEMAS } from "./schemas.ts";

/** An object of a kind that has no schema here. */
export interface Other {
  object: Fields;
  where: string;
}

type Objects = Record<"Deployment" | "StatefulSet" | "ReplicaSet" | "made", Workload[]> & { Pod: Pod[] };

const textAt = (object: Fields, path: string) => {
  const value = at(object, path);
  return typeof value === "string" ? value : undefined;
};
const nameOf = (object: Fields) => textAt(object, "metadata.name") ?? textAt(object, "metadata.generateName") ?? "";
const namespaceIn = (object: Fields) => textAt(object, "metadata.namespace") ?? "default";
const titleOf = (object: Fields) => `${String(object.kind)} ${namespaceIn(object)}/${nameOf(object)}`;

/** Fills `objects.made`, scales the workloads, and returns the objects that it has no use for. */
export function applyOthers(given: Other[], objects: Objects, notes: string[]): Fields[] {
  // In a dump, what a controller has made is there already.
  const isDump = objects.Pod.some(({ metadata }) => metadata.uid);
  const hasRun = (object: Fields) => isDump && at(object, "metadata.uid") !== undefined;
  const latest = new Map(given.map((other) => [groupKindOf(other.object) + titleOf(other.object), other]));
  const others = [...latest.values()].filter(({ object }) => !hasRun(object));
  const workloads = new Map<string, Workload>(
    [...objects.Deployment, ...objects.StatefulSet, ...objects.ReplicaSet].map((each) => [
      `${each.kind} ${idOf(each)}`,
      each,
    ]),
  );

  const used = new Set<Other>();
  for (const other of others) {
    const made = madeBy(other, workloads);
    if (made.length > 0) used.add(other);
    if (made.length === 1) workloads.set(titleOf(other.object), made[0]!);
    objects.made.push(...made);
  }
  const jobs = objects.made.filter(({ kind }) => kind === "Job");
  if (jobs.length > 0)
    notes.push(`Priced as if all ran at once, all month: ${someOf([...new Set(jobs.map(({ madeBy }) => madeBy!))])}.`);

  const scaled = others.filter((other) => scale(other, workloads));
  scaled.forEach((other) => used.add(other));
  if (scaled.length > 0) {
    const titles = someOf(scaled.map(({ object }) => titleOf(object)));
    notes.push(
      `Workloads are priced at their replicas or their autoscaler's floor, and cost more under load: ${titles}.`,
    );
  }

  const unpriced = others.flatMap((other) =>
    !used.has(other) && probablyMakesPods(other.object) ? titleOf(other.object) : [],
  );
  if (unpriced.length > 0)
    notes.push(`The price is too low: it leaves out the pods that would probably come of ${someOf(unpriced)}.`);
  return given.flatMap((other) => (used.has(other) ? [] : [other.object]));
}

/** None unless all of its pods can be told. */
function madeBy({ object, where }: Other, workloads: Map<string, Workload>): Workload[] {
  const maker = POD_MAKERS.get(groupKindOf(object));
  if (!maker) return [];
  const whole = withoutNulls(object) as Fields;
  // A Rollout may take over a Deployment's template, and then its pods.
  const lender = workloads.get(`Deployment ${namespaceIn(object)}/${textAt(object, "spec.workloadRef.name")}`);
  const sets = maker
    .sets(whole.spec, whole)
    .map((set) => ({ ...set, template: set.template ?? lender?.spec.template }));
  if (!sets.every(({ template }) => at(template, "spec.containers"))) return [];
  if (lender) lender.spec.replicas = 0;
  return sets.map(({ role, template, count = 1 }, index) => {
    const suffix = typeof role === "string" ? role.toLowerCase() : String(index);
    const metadata = {
      name: sets.length > 1 ? `${nameOf(object)}-${suffix}` : nameOf(object),
      namespace: namespaceIn(object),
    };
    const spec = {
      template,
      [maker.like === "Job" ? "parallelism" : "replicas"]: count,
      volumeClaimTemplates: at(whole, "spec.volumeClaimTemplates"),
    };
    const subject = `${where} (${String(object.kind)} ${metadata.name}, read as a ${maker.like})`;
    const made = { apiVersion: maker.like === "Job" ? "batch/v1" : "apps/v1", kind: maker.like, metadata, spec };
    return { ...checkedBy<Workload>(BUILT_IN_SCHEMAS[maker.like], made, subject), madeBy: titleOf(object) };
  });
}

/** Whether the object is an autoscaler whose workload is in the input. */
function scale({ object, where }: Other, workloads: Map<string, Workload>): boolean {
  const fields = SCALERS.get(groupKindOf(object));
  const [kind = "Deployment", name] = ["kind", "name"].map((key) => textAt(object, `spec.scaleTargetRef.${key}`));
  const target = workloads.get(`${kind} ${namespaceIn(object)}/${name}`);
  if (!fields || !target) return false;
  const [least = 0, most = Infinity] = [fields.least, fields.most].map((field) => {
    const value = at(object, `spec.${field}`) ?? undefined;
    if (value === undefined || (Number.isInteger(value) && Number(value) >= 0)) return value as number | undefined;
    throw new UsageError(`${where} (${titleOf(object)}): spec.${field}: must be a whole number, without quotes`);
  });
  const { replicas = 1 } = target.spec;
  // A HorizontalPodAutoscaler leaves alone a workload that someone has scaled to zero.
  if (replicas > 0 || object.kind === "ScaledObject") target.spec.replicas = Math.max(least, Math.min(replicas, most));
  return true;
}
