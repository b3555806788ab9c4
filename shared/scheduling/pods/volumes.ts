import type { PersistentVolume, PersistentVolumeClaim, Pod, StorageClass, Volume } from "../../api/core/kubernetes.ts";
import { perObject } from "../../util/memo.ts";
import { compareText } from "../../util/text.ts";
import type { Storage } from "../types.ts";
import { requirementsOf, type Terms } from "./node-rules.ts";
import type { PodProblem } from "./pod-rules.ts";
import { idOf, namespaceOf } from "./pod-terms.ts";

export const DISK_DRIVER = "disk.csi.azure.com";
const IN_TREE_DRIVERS = new Map([
  ["kubernetes.io/azure-disk", DISK_DRIVER],
  ["kubernetes.io/azure-file", "file.csi.azure.com"],
]);

export interface PodVolume {
  /** `namespace/name`, or the address of a disk that the pod names itself. */
  claim: string;
  driver: string | undefined;
  /** Where the volume is, or can be made. Empty for anywhere. */
  terms: Terms;
  /** Set for an allocated ResourceClaim, which ties a pod to its node in the same way. */
  source?: string;
}

/** The volumes that a pod gets through claims, and the disks that it names itself. */
export function volumesOf(pod: Pod, storage: Storage): (PodVolume | PodProblem)[] {
  const found: (PodVolume | PodProblem)[] = [];
  for (const { ephemeral, persistentVolumeClaim, azureDisk, name: own } of pod.spec.volumes ?? []) {
    if (azureDisk) found.push({ claim: azureDisk.diskURI, driver: DISK_DRIVER, terms: [] });
    const name = ephemeral ? `${pod.metadata.name}-${own}` : persistentVolumeClaim?.claimName;
    if (name === undefined) continue;
    const id = `${namespaceOf(pod)}/${name}`;
    const claim = lookUp(storage.claims, id);
    const resolved = ephemeral ? resolveEphemeral(pod, ephemeral, claim, storage) : resolve(claim, storage);
    found.push(
      typeof resolved === "string" ? { problem: `its volume claim ${name} ${resolved}` } : { claim: id, ...resolved },
    );
  }
  return found;
}

/** The newest, if several are marked, as the API server has it. */
export const defaultClassOf = (classes: StorageClass[]): StorageClass | undefined =>
  classes
    .filter(({ metadata }) => metadata.annotations?.["storageclass.kubernetes.io/is-default-class"] === "true")
    .sort((a, b) => compareText(b.metadata.creationTimestamp ?? "", a.metadata.creationTimestamp ?? ""))[0];

type Resolved = Omit<PodVolume, "claim"> | string;

/** An ephemeral volume goes with its pod. One that is on a node is planned for as its successor, which gets a new one. */
function resolveEphemeral(
  pod: Pod,
  { volumeClaimTemplate }: NonNullable<Volume["ephemeral"]>,
  claim: PersistentVolumeClaim | undefined,
  storage: Storage,
): Resolved {
  const className =
    volumeClaimTemplate?.spec.storageClassName ??
    claim?.spec.storageClassName ??
    defaultClassOf(storage.classes)?.metadata.name;
  if (!pod.spec.nodeName) return claim ? resolve(claim, storage) : resolveUnbound(className, storage);
  const storageClass = lookUp(storage.classes, className ?? "");
  if (storageClass) return fromClass(storageClass);
  const present = resolve(claim, storage);
  return typeof present === "string" ? present : { ...present, terms: [] };
}

function resolve(claim: PersistentVolumeClaim | undefined, storage: Storage): Resolved {
  if (!claim) return "does not exist";
  if (claim.metadata.deletionTimestamp) return "is being deleted";
  if (claim.status?.phase === "Lost") return "has lost its volume";
  const { volumeName, storageClassName } = claim.spec;
  if (volumeName) {
    const volume = lookUp(storage.volumes, volumeName);
    if (!volume) return `names volume ${volumeName}, which does not exist`;
    if (volume.metadata.deletionTimestamp) return `names volume ${volumeName}, which is being deleted`;
    if (!claim.metadata.annotations?.["pv.kubernetes.io/bind-completed"])
      return `is not yet bound to volume ${volumeName}`;
    return fromVolume(volume);
  }
  return resolveUnbound(storageClassName, storage);
}

function resolveUnbound(className: string | undefined, storage: Storage): Resolved {
  if (!className) return "is unbound and has no storage class";
  const storageClass = lookUp(storage.classes, className);
  if (!storageClass) return `names storage class ${className}, which does not exist`;
  return storageClass.volumeBindingMode === "WaitForFirstConsumer"
    ? fromClass(storageClass)
    : `is waiting for storage class ${className}, whose binding mode is Immediate, to make its volume`;
}

function fromVolume({ spec }: PersistentVolume): Resolved {
  const terms = (spec.nodeAffinity?.required?.nodeSelectorTerms ?? []).map(requirementsOf);
  return { driver: spec.csi?.driver ?? (spec.azureDisk && DISK_DRIVER), terms };
}

function fromClass({ provisioner, allowedTopologies }: StorageClass): Resolved {
  const terms: Terms = (allowedTopologies ?? []).map(({ matchLabelExpressions = [] }) =>
    matchLabelExpressions.map(({ key, values }) => ({ key, operator: "In", values })),
  );
  return { driver: IN_TREE_DRIVERS.get(provisioner) ?? provisioner, terms };
}

type Stored = Storage[keyof Storage][number];
const keyOf = (object: Stored) => (object.kind === "PersistentVolumeClaim" ? idOf(object) : object.metadata.name);
const indexOf = perObject((objects: Stored[]) => new Map(objects.map((each) => [keyOf(each), each])));

export const lookUp = <T extends Stored>(objects: T[], id: string) => indexOf(objects).get(id) as T | undefined;
