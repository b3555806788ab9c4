// The controllers that only ever delete.
import { KINDS, refOf, type Kind } from "../../../shared/api/kinds.ts";
import type { OwnerReference, Pod, Secret } from "../../../shared/api/core/kubernetes.ts";
import { HOUR, SECOND, type Clock } from "../clock.ts";
import { tolerationFor } from "./fit.ts";
import type { ApiServer, Stored } from "./server.ts";

const ORPHANED_POD_MS = 50 * SECOND;

/** Admission gives every pod five minutes' tolerance of these. */
const TOLERATED_BY_DEFAULT = ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"];

export const secretValue = (secret: Secret, key: string): string =>
  Buffer.from(secret.data?.[key] ?? "", "base64").toString();

export function runCleaners(api: ApiServer, clock: Clock): void {
  collectOwned(api, clock);
  collectOrphanedPods(api, clock);
  evictForTaints(api, clock);

  const expire = (object: Stored, afterMs: number) =>
    clock.after(afterMs, () => api.current(object) && api.delete(refOf(object)));
  api.watch("Event", (event, before) => event && !before && expire(event, HOUR));
  api.watch("Secret", (secret, before) => {
    const expiresAtMs = secret && !before && Date.parse(secretValue(secret, "expiration"));
    if (expiresAtMs) expire(secret, expiresAtMs - clock.nowMs);
  });
}

/** The owners of replicas are only named here. */
const isStored = (kind: string) => kind in KINDS && !["Deployment", "ReplicaSet", "StatefulSet"].includes(kind);

/** Deletes, in the background, what has no owner left. */
function collectOwned(api: ApiServer, clock: Clock): void {
  const dependents = new Map<string, Map<string, Stored>>();
  const isGone = ({ kind, name, uid }: OwnerReference, namespace?: string) =>
    isStored(kind) && api.get(kind as Kind, name, namespace)?.metadata.uid !== uid;
  const check = (object: Stored) =>
    clock.after(100, () => {
      const { ownerReferences: owners = [], namespace } = api.current(object)?.metadata ?? {};
      if (owners.length > 0 && owners.every((owner) => isGone(owner, namespace))) api.delete(refOf(object));
    });

  api.watch("*", (after, before) => {
    const { uid, namespace, ownerReferences: owners = [] } = (after ?? before)!.metadata;
    if (!after) {
      for (const owner of owners) dependents.get(owner.uid)?.delete(uid!);
      dependents.get(uid!)?.forEach(check);
      dependents.delete(uid!);
    } else if (after.metadata.ownerReferences !== before?.metadata.ownerReferences) {
      for (const owner of owners.filter(({ kind }) => isStored(kind))) {
        dependents.set(owner.uid, (dependents.get(owner.uid) ?? new Map<string, Stored>()).set(uid!, after));
        if (isGone(owner, namespace)) check(after);
      }
    }
  });
}

function collectOrphanedPods(api: ApiServer, clock: Clock): void {
  const check = (nodeName: string) =>
    clock.after(ORPHANED_POD_MS, () => {
      if (!api.get("Node", nodeName)) for (const pod of api.podsOn(nodeName)) api.delete(refOf(pod), 0);
    });
  api.watch("Node", (after, before) => after || check(before!.metadata.name));
  api.watch("Pod", (pod, before) => {
    if (!before && pod?.spec.nodeName && !api.get("Node", pod.spec.nodeName)) check(pod.spec.nodeName);
  });
}

/** Deletes pods from a node with a NoExecute taint, once they have stopped tolerating it. */
function evictForTaints(api: ApiServer, clock: Clock): void {
  const check = (pod: Pod) => {
    const taints = api.get("Node", pod.spec.nodeName!)?.spec.taints ?? [];
    for (const taint of taints.filter(({ effect }) => effect === "NoExecute")) {
      const toleration = tolerationFor(pod.spec, taint);
      const seconds = toleration ? toleration.tolerationSeconds : TOLERATED_BY_DEFAULT.includes(taint.key) ? 300 : 0;
      if (seconds === undefined) continue;
      clock.after(seconds * SECOND, () => {
        const now = api.get("Node", pod.spec.nodeName!)?.spec.taints ?? [];
        const stays = now.some(({ key, timeAdded }) => key === taint.key && timeAdded === taint.timeAdded);
        if (stays && api.current(pod)) api.delete(refOf(pod));
      });
    }
  };
  api.watch("Node", (node, before) => {
    if (node && node.spec.taints !== before?.spec.taints) api.podsOn(node.metadata.name).forEach(check);
  });
}
