// A replay makes its own Deployments, one for each revision. So a buffer follows a stand-in that counts them all.
import type { PodTemplate } from "../../shared/api/core/kubernetes.ts";
import { bufferPods } from "../../shared/lifecycle/room/buffer-pods.ts";
import { idOf, namespaceOf } from "../../shared/scheduling/pods/pod-terms.ts";
import type { Follower } from "../../sandbox/replay/workloads.ts";
import { manifest } from "../../sandbox/simulate/builders.ts";
import type { Stored } from "../../sandbox/simulate/kube/server.ts";
import type { Objects } from "../manifests/manifests.ts";
import { targetOf } from "../plan/buffers.ts";
import { playable, workloadNameOf } from "./templates.ts";

export function buffersFor(objects: Objects, templates: Map<string, PodTemplate>, notes: string[]) {
  const followers: Follower[] = [];
  const stored = objects.CapacityBuffer.flatMap((buffer): Stored[] => {
    const { name } = buffer.metadata;
    const namespace = namespaceOf(buffer);
    const { scalableRef, podTemplateRef } = buffer.spec;
    const followed = [...templates].filter(
      ([workload, { metadata }]) =>
        workloadNameOf(workload) === scalableRef?.name && (metadata?.namespace ?? "default") === namespace,
    );
    const target = followed[0] ? { spec: { replicas: 0, template: followed[0][1] } } : targetOf(buffer, objects);
    const { unresolved } = bufferPods(buffer, target);
    if (!target || unresolved) {
      notes.push(`CapacityBuffer ${idOf(buffer)} is left out. ${unresolved?.message}.`);
      return [];
    }
    if (followed.length > 0) followers.push({ name, namespace, workloads: followed.map(([workload]) => workload) });
    const { metadata, spec } = target.template ?? target.spec.template;
    const template = { metadata, spec: playable(spec) };
    const refs = podTemplateRef ? { podTemplateRef: { name } } : { scalableRef: { kind: "ReplicaSet", name } };
    return [
      podTemplateRef
        ? manifest("PodTemplate", name, { template }, { namespace })
        : manifest("ReplicaSet", name, { spec: { ...target.spec, template } }, { namespace }),
      manifest("CapacityBuffer", name, { spec: { ...buffer.spec, ...refs } }, { namespace }),
    ];
  });
  return { stored, followers };
}
