import { refOf } from "../../../shared/api/kinds.ts";
import type { PersistentVolume, Pod } from "../../../shared/api/core/kubernetes.ts";
import type { Clock } from "../clock.ts";
import type { ApiServer } from "./server.ts";

export const DISK_DRIVER = "disk.csi.azure.com";

/** The bound volumes that a pod mounts. */
export const volumesOf = (api: ApiServer, pod: Pod): PersistentVolume[] =>
  (pod.spec.volumes ?? []).flatMap(({ persistentVolumeClaim: mount }) => {
    if (!mount) return [];
    const claim = api.get("PersistentVolumeClaim", mount.claimName, pod.metadata.namespace);
    return api.get("PersistentVolume", claim?.spec.volumeName ?? "") ?? [];
  });

/** Those of them that are attached as data disks. */
export const disksOf = (api: ApiServer, pod: Pod): PersistentVolume[] =>
  volumesOf(api, pod).filter(({ spec }) => spec.csi?.driver === DISK_DRIVER);

/** Attaches a pod's volumes to its node, and detaches them some time after the pod has gone. */
export function runAttacher(api: ApiServer, clock: Clock, timing: { detachMs: number }): void {
  const sync = (nodeName: string, volume: PersistentVolume) => {
    const name = `csi-${volume.metadata.name}-${nodeName}`;
    const attachment = api.get("VolumeAttachment", name);
    const mounted = api
      .podsOn(nodeName)
      .some((pod) => volumesOf(api, pod).some(({ metadata }) => metadata.name === volume.metadata.name));
    if (attachment && !mounted) api.delete(refOf(attachment));
    if (attachment || !mounted) return;
    api.create({
      apiVersion: "storage.k8s.io/v1",
      kind: "VolumeAttachment",
      metadata: { name },
      spec: { attacher: DISK_DRIVER, nodeName, source: { persistentVolumeName: volume.metadata.name } },
    });
  };
  // A restore can bring back an attachment whose pod has gone.
  api.watch("VolumeAttachment", (attachment) => {
    const volume = api.get("PersistentVolume", attachment?.spec.source.persistentVolumeName ?? "");
    if (attachment && volume) clock.after(timing.detachMs, () => sync(attachment.spec.nodeName, volume));
  });
  api.watch("Pod", (after, before) => {
    const pod = (after ?? before)!;
    const { nodeName, volumes } = pod.spec;
    if (!nodeName || !volumes || after?.spec.nodeName === before?.spec.nodeName) return;
    for (const volume of volumesOf(api, pod).filter(({ spec }) => !spec.local && !spec.hostPath))
      clock.after(after ? 0 : timing.detachMs, () => sync(nodeName, volume));
  });
}
