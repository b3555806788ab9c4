// How many pods each workload has now.
import type { Pod } from "../../api/kubernetes.ts";
import { LABEL } from "../../api/names.ts";
import { isDeleting } from "../../model/objects.ts";
import { isReleased, isReplica, isWorkload } from "../../model/pods.ts";
import { namespaceOf } from "../../scheduling/pods/pod-terms.ts";
import { podRequests } from "../../scheduling/pods/requests.ts";
import { perObject } from "../../util/memo.ts";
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

const keyOf = perObject((pod: Pod): WorkloadKey | undefined => {
  if (isReleased(pod)) return undefined;
  const isJob = !isReplica(pod);
  // A job's time counts from when it is bound, so that this cluster's waits are no part of it.
  if (!isWorkload(pod) || isDeleting(pod) || (isJob && !pod.spec.nodeName) || pod.spec.schedulingGates?.length)
    return undefined;
  const { cpuMilli, memoryMiB, gpus } = requestsInRow(podRequests(pod));
  return `${namespaceOf(pod)}/${nameOf(pod).replaceAll(" ", "_")} ${cpuMilli} ${memoryMiB} ${gpus}${isJob ? " job" : ""}`;
});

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
  for (const pods of lists) {
    for (const pod of pods) {
      const key = keyOf(pod);
      if (key) census.set(key, (census.get(key) ?? 0) + 1);
    }
  }
  return census;
}
