// The pods of a dump and all that limits their moves. Where the dump lacks a kind, the safer guess is made.
import { KINDS } from "../../../shared/api/kinds.ts";
import type { DaemonSet, Node, Pod, PodDisruptionBudget, Volume } from "../../../shared/api/core/kubernetes.ts";
import { LABEL, REGIONAL_ZONE } from "../../../shared/api/names.ts";
import type { Workloads } from "../../../shared/model/facts.ts";
import { forbidsEviction, isFinished, isWorkload } from "../../../shared/model/workloads/pods.ts";
import { podSlimmer } from "../../../shared/reconcile/read/slim-pods.ts";
import { daemonSetOf } from "../../../shared/scheduling/pods/daemons.ts";
import { idOf, namespaceOf } from "../../../shared/scheduling/pods/pod-terms.ts";
import { withPriorities } from "../../../shared/scheduling/pods/priority.ts";
import { lookUp } from "../../../shared/scheduling/pods/volumes.ts";
import { counted } from "../../../shared/util/figures.ts";
import type { Objects } from "../../manifests/manifests.ts";
import { admissionBy } from "../admission.ts";

export function workloadsFrom(objects: Objects, nodes: Map<string, Node>, notes: string[]) {
  const living = objects.Pod.filter((pod) => !isFinished(pod));
  const bound = living.filter(({ spec }) => nodes.has(spec.nodeName ?? ""));
  const waiting = living.filter((pod) => !nodes.has(pod.spec.nodeName ?? "") && isWorkload(pod));
  if (waiting.length > 0)
    notes.push(`Left out of both sides: ${counted(waiting.length, "pod")} on none of these Nodes.`);

  const [admit, slim] = [admissionBy(objects), podSlimmer()];
  let pinned = 0;
  const pods = bound.map((pod) => {
    const metadata = { ...pod.metadata, namespace: namespaceOf(pod), uid: `Pod/${idOf(pod)}` };
    // One with a UID has been through the API server.
    const spec = pod.metadata.uid ? pod.spec : admit(pod.spec, metadata.namespace);
    const unknown = spec.volumes?.filter((volume) => isUnknown(volume, pod, objects)) ?? [];
    const zone = nodes.get(spec.nodeName!)!.metadata.labels?.[LABEL.zone] ?? REGIONAL_ZONE;
    const isPinned = unknown.some(({ persistentVolumeClaim }) => persistentVolumeClaim);
    pinned += Number(isPinned);
    const nodeSelector =
      isPinned && zone !== REGIONAL_ZONE ? { ...spec.nodeSelector, [LABEL.zone]: zone } : spec.nodeSelector;
    const volumes = spec.volumes?.filter((volume) => !unknown.includes(volume));
    return slim({ ...pod, metadata, spec: { ...spec, volumes, nodeSelector } });
  });
  if (pinned > 0) {
    notes.push(
      `The volumes of ${counted(pinned, "pod")} are not in the input, so they are taken to be disks in the pod's zone. A local one would keep its node: add pvc,pv to the dump.`,
    );
  }

  const workloads: Workloads = {
    daemonSets: withPriorities(daemonSetsOf(objects, pods), objects.PriorityClass),
    namespaces: objects.Namespace,
    budgets: objects.PodDisruptionBudget.map(withStatus),
    storage: {
      claims: objects.PersistentVolumeClaim,
      volumes: objects.PersistentVolume,
      classes: objects.StorageClass,
      csiNodes: objects.CSINode,
    },
  };
  return { pods, workloads };
}

function isUnknown({ name, persistentVolumeClaim, ephemeral }: Volume, pod: Pod, objects: Objects): boolean {
  const claimName = persistentVolumeClaim?.claimName ?? (ephemeral && `${pod.metadata.name}-${name}`);
  if (!claimName) return false;
  const claim = lookUp(objects.PersistentVolumeClaim, `${namespaceOf(pod)}/${claimName}`);
  return !lookUp(objects.PersistentVolume, claim?.spec.volumeName ?? "");
}

/** A DaemonSet that the input lacks is known by one of its pods. */
function daemonSetsOf({ DaemonSet }: Objects, pods: Pod[]): DaemonSet[] {
  const all = new Map(DaemonSet.map((each) => [idOf(each), each]));
  for (const pod of pods) {
    const id = daemonSetOf(pod);
    if (!id || all.has(id)) continue;
    const [namespace, name = ""] = id.split("/");
    const template = { metadata: { labels: pod.metadata.labels }, spec: { ...pod.spec, nodeName: undefined } };
    const { apiVersion } = KINDS.DaemonSet;
    all.set(id, { apiVersion, kind: "DaemonSet", metadata: { namespace, name }, spec: { template } });
  }
  return [...all.values()];
}

/** One that comes from a manifest has no status yet. */
const withStatus = (budget: PodDisruptionBudget): PodDisruptionBudget => ({
  ...budget,
  metadata: { ...budget.metadata, namespace: namespaceOf(budget) },
  status: budget.status ?? { disruptionsAllowed: forbidsEviction(budget) ? 0 : 1 },
});
