import { refOf } from "../../shared/api/kinds.ts";
import type { Pod, PodTemplate } from "../../shared/api/core/kubernetes.ts";
import { LABEL } from "../../shared/api/names.ts";
import type { DemandRow } from "../../shared/report/demand/rows.ts";
import { sumOf } from "../../shared/util/figures.ts";
import { MINUTE, SECOND } from "../simulate/clock.ts";
import type { Manifest } from "../simulate/cluster.ts";
import { RUN_SECONDS } from "../simulate/kube/kubelets.ts";
import { hasFinished } from "../simulate/kube/server.ts";
import type { World } from "../simulate/world.ts";

/** On a pod: its workload's name in the demand, which need not be one that Kubernetes takes. */
const WORKLOAD = "simulate.joinery.dev/workload";

/** A ReplicaSet with no pods, which has the replicas of these workloads together and the template of the last to grow. */
export interface Follower {
  name: string;
  namespace: string;
  workloads: string[];
}

/** Scales Deployments and starts Jobs at each row's time. Gives the way to tell a pod's workload. */
export function runDemand(
  { cluster, clock }: World,
  demand: DemandRow[],
  templates: Map<string, PodTemplate>,
  followers: Follower[] = [],
) {
  const serials = new Map([...templates.keys()].map((workload, index) => [workload, index]));

  function manifestOf({ workload, replicas, runS }: DemandRow, index: number): Manifest {
    const { metadata: given = {}, spec } = templates.get(workload)!;
    const stem = /[a-z0-9][a-z0-9-]{0,39}/.exec(workload.replace(/.*\//, ""))?.[0] ?? "workload";
    const suffix = runS ? `j${index}` : `r${serials.get(workload)}`;
    const metadata = { name: `${stem}-${suffix}`, namespace: given.namespace ?? "default" };
    const annotations = { ...given.annotations, [WORKLOAD]: workload, ...(runS && { [RUN_SECONDS]: String(runS) }) };
    const labels = { ...given.labels, ...(!runS && { [LABEL.templateHash]: suffix }) };
    const template = { metadata: { labels, annotations }, spec };
    if (!runS) return { apiVersion: "apps/v1", kind: "Deployment", metadata, spec: { replicas, template } };
    return {
      kind: "Job",
      metadata,
      spec: { completions: replicas, parallelism: replicas, backoffLimit: 2 ** 31, template },
    };
  }

  const replicasOf = new Map<string, number>();
  function follow({ workload, replicas }: DemandRow): void {
    const template = replicas > (replicasOf.get(workload) ?? 0) ? templates.get(workload) : undefined;
    replicasOf.set(workload, replicas);
    for (const { workloads, ...ref } of followers.filter((each) => each.workloads.includes(workload))) {
      const spec = { replicas: sumOf(workloads, (each) => replicasOf.get(each) ?? 0), template };
      cluster.api.patch({ kind: "ReplicaSet", ...ref }, { spec });
    }
  }

  for (const [index, row] of demand.entries())
    clock.after(row.atS * SECOND, () => {
      cluster.add(manifestOf(row, index));
      follow(row);
    });
  // As a Job's ttlSecondsAfterFinished would.
  cluster.api.watch(
    "Pod",
    (pod) => pod && hasFinished(pod) && clock.after(MINUTE, () => cluster.api.delete(refOf(pod))),
  );
  return (pod: Pod) => pod.metadata.annotations?.[WORKLOAD];
}
