// Does what the API server and the workload controllers would do to the manifests, up to the point of scheduling.
import type { Node, ObjectMeta, Pod } from "../../shared/api/core/kubernetes.ts";
import { LABEL } from "../../shared/api/names.ts";
import { parseResources } from "../../shared/api/core/quantity.ts";
import { isFinished, isWorkload } from "../../shared/model/workloads/pods.ts";
import { someOf } from "../../shared/report/words.ts";
import { idOf, namespaceOf } from "../../shared/scheduling/pods/pod-terms.ts";
import { NOT_READY } from "../../shared/scheduling/supply/zones.ts";
import type { PlanInput, PlanNode } from "../../shared/scheduling/types.ts";
import { UsageError } from "../errors.ts";
import type { Objects } from "../manifests/manifests.ts";
import type { Workload } from "../manifests/workload.ts";
import { admissionBy, type Admit } from "./admission.ts";
import { volumesFrom, type Volumes } from "./volumes.ts";

const MAX_PODS = 500_000;

export function clusterFrom(objects: Objects, notes: string[]): Omit<PlanInput, "pools" | "limits"> {
  const volumes = volumesFrom(objects, notes);
  const admit = admissionBy(objects);
  const written = objects.Pod.filter((pod) => !isFinished(pod)).map((pod) => {
    const metadata = { ...pod.metadata, namespace: namespaceOf(pod), uid: `Pod/${idOf(pod)}` };
    return { ...pod, metadata, spec: volumes.provide(admit(pod.spec, metadata.namespace), metadata) };
  });
  const workloads = [
    ...objects.Deployment,
    ...objects.ReplicaSet,
    ...objects.StatefulSet,
    ...objects.Job,
    ...objects.made,
  ];
  const suspended = objects.Job.filter((job) => job.spec.suspend && podsWanted(job) > 0).map(idOf);
  if (suspended.length > 0)
    notes.push(`Suspended Jobs are priced as if they ran, as a queue would let them: ${someOf(suspended)}.`);
  const all = replicasOf(workloads, written, volumes, admit).concat(written);

  const byNode = Map.groupBy(all, (pod) => pod.spec.nodeName ?? "");
  const nodes = objects.Node.map((node) => planNode(node, byNode.get(node.metadata.name) ?? []));
  const unbound = byNode.get("") ?? [];
  const elsewhere = nodes.reduce((left, node) => left - node.pods.length, all.length - unbound.length);
  if (elsewhere > 0)
    notes.push(`Left out ${elsewhere} of the pods: they are bound to Nodes that are not in the input.`);

  return {
    pods: unbound.filter((pod) => !pod.metadata.deletionTimestamp && isWorkload(pod)),
    nodes,
    daemonSets: objects.DaemonSet.map((set) => {
      const template = { ...set.spec.template, spec: admit(set.spec.template.spec, namespaceOf(set)) };
      return { ...set, spec: { ...set.spec, template } };
    }),
    namespaces: objects.Namespace,
    storage: volumes.storage,
  };
}

const ownerOf = (metadata: ObjectMeta) => metadata.ownerReferences?.[0];

/** A dump of a cluster has Deployments, their ReplicaSets and their Pods. Each pod is counted once. */
function replicasOf(workloads: Workload[], written: Pod[], volumes: Volumes, admit: Admit): Pod[] {
  const keyOf = (kind: string, metadata: ObjectMeta, name = metadata.name) =>
    `${kind}/${namespaceOf({ metadata })}/${name}`;
  const given = new Set(workloads.map(({ kind, metadata }) => keyOf(kind, metadata)));
  const existing = Map.groupBy(written, ({ metadata }) => {
    const owner = ownerOf(metadata);
    if (!owner || metadata.deletionTimestamp) return "";
    // A Deployment names each ReplicaSet after itself and a hash.
    const deployment = keyOf("Deployment", metadata, owner.name.replace(/-[^-]+$/, ""));
    return owner.kind === "ReplicaSet" && given.has(deployment) ? deployment : keyOf(owner.kind, metadata, owner.name);
  });

  const pods: Pod[] = [];
  for (const workload of workloads) {
    const { kind, metadata } = workload;
    const owner = ownerOf(metadata);
    if (owner && given.has(keyOf(owner.kind, metadata, owner.name))) continue;
    const key = keyOf(workload.madeBy ?? kind, metadata);
    const present = new Set(existing.get(key)?.map((pod) => pod.metadata.name));
    const total = pods.length + podsWanted(workload) - present.size;
    if (total > MAX_PODS) {
      throw new UsageError(`${kind} ${idOf(workload)}: its replicas take the plan over ${MAX_PODS} pods; plan fewer`);
    }

    const namespace = namespaceOf(workload);
    const spec = admit(workload.spec.template.spec, namespace);
    const templates = kind === "StatefulSet" ? workload.spec.volumeClaimTemplates : undefined;
    const { labels = {}, annotations } = workload.spec.template.metadata ?? {};
    const ownerKind = kind === "Deployment" ? "ReplicaSet" : kind;
    const ownerReferences = [{ apiVersion: workload.apiVersion, kind: ownerKind, name: metadata.name, uid: key }];
    for (let index = 0; pods.length < total; index++) {
      const name = `${metadata.name}-${index}`;
      if (present.has(name)) continue;
      const own = { name, namespace, uid: `${key}/${index}`, labels, annotations, ownerReferences };
      pods.push({ apiVersion: "v1", kind: "Pod", metadata: own, spec: volumes.provide(spec, own, templates) });
    }
  }
  return pods;
}

export function podsWanted({ kind, spec, status }: Workload): number {
  if (kind !== "Job") return spec.replicas ?? 1;
  const ended = status?.conditions?.some(({ type, status }) => /^(Complete|Failed)$/.test(type) && status === "True");
  if (ended) return 0;
  return Math.min(spec.parallelism ?? 1, (spec.completions ?? Infinity) - (status?.succeeded ?? 0));
}

function planNode({ metadata, spec, status }: Node, pods: Pod[]): PlanNode {
  const notReady = status?.conditions?.some(({ type, status }) => type === "Ready" && status !== "True");
  return {
    name: metadata.name,
    nodeName: metadata.name,
    labels: { [LABEL.hostname]: metadata.name, ...metadata.labels },
    taints: [...(spec.taints ?? []), ...(notReady ? [NOT_READY] : [])],
    // A Node written by hand often leaves out its pod slots. This is a kubelet's default.
    allocatable: { pods: 110, ...parseResources(status?.allocatable ?? status?.capacity) },
    initialized: true,
    closed: Boolean(spec.unschedulable || metadata.deletionTimestamp || notReady),
    pods,
    plannedPods: [],
  };
}
