// How many pods each workload has now.
import type { Pod } from "../../api/core/kubernetes.ts";
import { LABEL } from "../../api/names.ts";
import type { Resources } from "../../api/core/quantity.ts";
import { isDeleting } from "../../model/objects.ts";
import { controllerOf, isReleased, isReplica, isWorkload } from "../../model/workloads/pods.ts";
import { namespaceOf } from "../../scheduling/pods/pod-terms.ts";
import { podRequests } from "../../scheduling/pods/requests.ts";
import { cached, perObject } from "../../util/memo.ts";
import { requestsInRow } from "./rows.ts";

/** `NAMESPACE/NAME CPU_MILLI MEMORY_MIB GPUS`, and then ` job` for pods that run to completion. */
export type WorkloadKey = string;

export type Census = Map<WorkloadKey, number>;

/** A Deployment's revisions are told apart, since during a rollout both need room. */
function nameOf({ metadata }: Pod): string {
  const owner = metadata.ownerReferences?.find(({ controller }) => controller);
  const hash = metadata.labels?.[LABEL.templateHash];
  if (!owner) return metadata.name;
  return hash && owner.name.endsWith(`-${hash}`) ? `${owner.name.slice(0, -hash.length - 1)}@${hash}` : owner.name;
}

function textOf(pod: Pod, requests: Resources): WorkloadKey {
  const { cpuMilli, memoryMiB, gpus } = requestsInRow(requests);
  return `${namespaceOf(pod)}/${nameOf(pod).replaceAll(" ", "_")} ${cpuMilli} ${memoryMiB} ${gpus}${isReplica(pod) ? "" : " job"}`;
}

/** In the index, replicas share their list of owners and their requests. */
const keysByOwners = perObject<object, Map<Resources, WorkloadKey>>(() => new Map());

function keyOf(pod: Pod): WorkloadKey | undefined {
  const { metadata, spec } = pod;
  if (isReleased(pod) || !isWorkload(pod) || isDeleting(pod) || spec.schedulingGates?.length) return undefined;
  // A job's time counts from when it is bound, so that this cluster's waits are no part of it.
  if (!spec.nodeName && !isReplica(pod)) return undefined;
  const requests = podRequests(pod);
  if (!controllerOf(pod)) return textOf(pod, requests);
  return cached(keysByOwners(metadata.ownerReferences!), requests, () => textOf(pod, requests));
}

const keysOf = perObject((pods: Pod[]) => pods.map(keyOf).filter((key) => key !== undefined));

export function parseKey(key: WorkloadKey) {
  const [name = "", cpuMilli, memoryMiB, gpus, job] = key.split(" ");
  return {
    name,
    isJob: Boolean(job),
    requests: { cpuMilli: Number(cpuMilli), memoryMiB: Number(memoryMiB), gpus: Number(gpus) },
  };
}

export function censusOf(lists: Pod[][]): Census {
  const census: Census = new Map();
  for (const pods of lists) for (const key of keysOf(pods)) census.set(key, (census.get(key) ?? 0) + 1);
  return census;
}
