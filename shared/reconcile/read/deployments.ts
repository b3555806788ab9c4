// Deployments are read only for the few pods whose move depends on them.
import type { Deployment, Pod, Service } from "../../api/core/kubernetes.ts";
import { ANNOTATION, LABEL } from "../../api/names.ts";
import { isJustMet, isLastServing } from "../../lifecycle/remove/lone-replicas.ts";
import { repelsSuccessor } from "../../lifecycle/remove/overlap.ts";
import { deploymentKeyOf } from "../../model/workloads/deployments.ts";
import type { Workloads } from "../../model/facts.ts";
import { fullName } from "../../model/objects.ts";
import { budgetsOver } from "../../model/workloads/pods.ts";
import { mapConcurrent } from "../../util/concurrent.ts";
import { update, warning, type Pass } from "../pass-state.ts";
import { hasStatus, type ListFilter } from "../ports.ts";
import { MOST_SMALL_READS } from "./fresh-pods.ts";

/** A pod template is most of a Deployment's size. */
function slim({ apiVersion, kind, metadata, spec }: Deployment): Deployment {
  const ours = (annotations?: Record<string, string>) =>
    Object.fromEntries(Object.entries(annotations ?? {}).filter(([key]) => key === ANNOTATION.surge));
  const template = { metadata: { annotations: ours(spec.template.metadata?.annotations) }, spec: { containers: [] } };
  return {
    apiVersion,
    kind,
    metadata: { ...metadata, annotations: ours(metadata.annotations) },
    spec: { ...spec, template },
  };
}

function filterFor(key: string): ListFilter {
  const [namespace, name] = key.split("/");
  return { namespace, fieldSelector: `metadata.name=${name}` };
}

/** A pod that is released would drop out of these. */
async function servicesByHash(pass: Pass, keys: string[]): Promise<Service[]> {
  const namespaces = [...new Set(keys.map((key) => filterFor(key).namespace))];
  const filters = namespaces.length > MOST_SMALL_READS ? [{}] : namespaces.map((namespace) => ({ namespace }));
  const lists = await mapConcurrent(filters, (filter) => pass.kube.list("Service", filter));
  return lists.flatMap(({ items }) => items).filter(({ spec }) => spec.selector?.[LABEL.templateHash]);
}

/** Reads these pods' Deployments, once in a pass, and those of the pods `nearby` whose budgets are just met. */
export async function readDeployments(pass: Pass, pods: Pod[], nearby: Pod[]): Promise<void> {
  const { budgets, storage } = await pass.workloads();
  const tight = budgets.filter(isJustMet);
  const wanted = [...pods, ...nearby.filter((pod) => budgetsOver(pod, tight).length > 0)];
  const deployments = new Map(pass.facts.surging?.deployments);
  const keys = [...new Set(wanted.flatMap((pod) => deploymentKeyOf(pod) ?? []))].filter((key) => !deployments.has(key));
  if (keys.length === 0) return;
  const services = [...(pass.facts.surging?.services ?? [])];
  try {
    const filters = keys.length > MOST_SMALL_READS ? [{}] : keys.map(filterFor);
    const lists = await mapConcurrent(filters, (filter) => pass.kube.list("Deployment", filter, slim));
    services.push(...(await servicesByHash(pass, keys)));
    for (const key of keys) deployments.set(key, "absent");
    for (const each of lists.flatMap(({ items }) => items)) deployments.set(fullName(each), each);
  } catch (error) {
    // The app may be upgraded before a cluster's chart is.
    if (!hasStatus(error, 403)) throw error;
    for (const key of keys) deployments.set(key, "forbidden");
  }
  update(pass, { surging: { deployments, budgets, volumeClaims: storage.claims, services } });
}

/** The workloads, for a decision on which nodes can go. That also depends on which pods can surge. */
export async function workloadsToMove(pass: Pass): Promise<Workloads> {
  const workloads = await pass.workloads();
  const pods = [...pass.facts.podsByNode.values()].flat().filter(deploymentKeyOf);
  const repelling = pods.filter((pod) => repelsSuccessor(pod) && isLastServing(pass.facts, pod));
  await readDeployments(pass, repelling, pods).catch(warning(pass, "Could not read Deployments"));
  return workloads;
}
