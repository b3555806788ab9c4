// Does what the volume controllers would do to the manifests, so that only a volume's place and a node's disk limit matter.
import type {
  ObjectMeta,
  PersistentVolumeClaim,
  PodSpec,
  StorageClass,
  Volume,
} from "../../shared/api/core/kubernetes.ts";
import { defaultClassOf, DISK_DRIVER, lookUp } from "../../shared/scheduling/pods/volumes.ts";
import type { Storage } from "../../shared/scheduling/types.ts";
import { UsageError } from "../errors.ts";
import type { Objects } from "../manifests/manifests.ts";
import type { ClaimTemplate } from "../manifests/workload.ts";

type ClaimSpec = PersistentVolumeClaim["spec"];

const MAX_CLAIMS = 500_000;
/** Every AKS cluster has these, so manifests name them without describing them. The first is its default. */
const AKS_DISK_CLASSES = ["default", "managed", "managed-premium", "managed-csi", "managed-csi-premium"].map(
  (name): StorageClass => ({
    apiVersion: "storage.k8s.io/v1",
    kind: "StorageClass",
    metadata: { name },
    provisioner: DISK_DRIVER,
  }),
);
const UNKNOWN = "Volumes whose claim, PersistentVolume or StorageClass is not in the input are taken to fit any node.";

export type Volumes = ReturnType<typeof volumesFrom>;

export function volumesFrom(objects: Objects, notes: string[]) {
  const classes = [...AKS_DISK_CLASSES, ...objects.StorageClass];
  const storage: Storage = {
    claims: [],
    volumes: objects.PersistentVolume,
    // A class that binds at once would have made its volumes by the time that the pods are planned.
    classes: classes.map((each) => ({ ...each, volumeBindingMode: "WaitForFirstConsumer" })),
    csiNodes: objects.CSINode,
  };
  const defaultClass = defaultClassOf(classes)?.metadata.name ?? "default";
  const provided = new Set<string>();

  function provideClaim(pod: ObjectMeta, name: string, template: ClaimSpec | undefined): boolean {
    const id = `${pod.namespace}/${name}`;
    if (provided.has(id)) return true;
    const written = lookUp(objects.PersistentVolumeClaim, id);
    const spec = written?.spec ?? template;
    if (!spec) return false;
    const { volumeName, storageClassName = defaultClass } = spec;
    if (!(volumeName ? lookUp(storage.volumes, volumeName) : lookUp(classes, storageClassName))) return false;
    if (provided.add(id).size > MAX_CLAIMS) {
      throw new UsageError(
        `Pod ${pod.namespace}/${pod.name}: its volumes take the plan over ${MAX_CLAIMS} claims; plan fewer`,
      );
    }
    const annotations = { "pv.kubernetes.io/bind-completed": "yes" };
    storage.claims.push({
      apiVersion: "v1",
      kind: "PersistentVolumeClaim",
      ...written,
      metadata: { ...written?.metadata, name, namespace: pod.namespace, annotations },
      spec: { volumeName, storageClassName },
    });
    return true;
  }

  /** Adds the pod's claims to `storage`, and gives its spec with just the volumes that those describe. */
  function provide(spec: PodSpec, pod: ObjectMeta, templates: ClaimTemplate[] = []): PodSpec {
    if (!spec.volumes && templates.length === 0) return spec;
    const volumes: Volume[] = spec.volumes?.filter(({ azureDisk }) => azureDisk) ?? [];
    const add = (name: string, claimName: string, template?: ClaimSpec) => {
      if (provideClaim(pod, claimName, template)) volumes.push({ name, persistentVolumeClaim: { claimName } });
      else if (!notes.includes(UNKNOWN)) notes.push(UNKNOWN);
    };
    for (const { metadata, spec } of templates) add(metadata.name, `${metadata.name}-${pod.name}`, spec);
    for (const { name, persistentVolumeClaim, ephemeral } of spec.volumes ?? []) {
      if (templates.some(({ metadata }) => metadata.name === name)) continue;
      if (ephemeral) add(name, `${pod.name}-${name}`, ephemeral.volumeClaimTemplate?.spec);
      else if (persistentVolumeClaim) add(name, persistentVolumeClaim.claimName);
    }
    // Replicas with no claims go on sharing one spec, which the planner reads once.
    if (volumes.length === 0 && !spec.volumes?.some((each) => each.persistentVolumeClaim ?? each.ephemeral))
      return spec;
    return { ...spec, volumes };
  }

  return { storage, provide };
}
