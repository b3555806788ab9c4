import { refOf, type ObjectRef } from "../../api/kinds.ts";
import { tokenSecretRef } from "../../bootstrap/token.ts";
import type { Effect, KubeObject } from "../../model/effects.ts";
import { classKey, type Facts } from "../../model/facts.ts";
import { isWorkload } from "../../model/workloads/pods.ts";
import { SECOND } from "../../util/time.ts";
import { update, wakeBy, type Pass } from "../pass-state.ts";
import { hasStatus } from "../ports.ts";
import { transitions } from "./events.ts";

/** By kind and name: objects as they now are. One that is gone has no `object`. */
export type Changes = Map<string, { ref: ObjectRef; object: KubeObject | undefined }>;

type Action = Extract<
  Effect,
  { kind: "create" | "patch" | "patchStatus" | "delete" | "evict" | "confirmAbsent" | "revokeToken" }
>;

/** `repeatable` is false where the facts do not show the result, so that a later round would ask for it again. */
type Outcome = { worked: boolean; repeatable: boolean };

/** Validation, admission or RBAC said no, so a retry alone is unlikely to help. */
export const isRefusal = (error: unknown): boolean => hasStatus(error, 400, 403, 422);

export async function applyToCluster(
  pass: Pass,
  action: Action,
  changes: Changes,
  versions: Map<string, string>,
): Promise<Outcome> {
  const { kube } = pass;
  const saw = (ref: ObjectRef, object: KubeObject | undefined) => {
    const isGone = object?.metadata.deletionTimestamp && !object.metadata.finalizers?.length;
    changes.set(classKey(ref), { ref, object: isGone ? undefined : object });
  };

  switch (action.kind) {
    case "create":
      saw(refOf(action.claim), await kube.create(action.claim));
      return { worked: true, repeatable: true };
    case "evict":
      return { worked: (await kube.evict(refOf(action.pod))) === "evicted", repeatable: false };
    case "revokeToken":
      await kube.delete(tokenSecretRef(action.id));
      return { worked: true, repeatable: false };
    case "confirmAbsent": {
      const found = await kube.get(action.ref.kind, action.ref.name, action.ref.namespace);
      if (found) saw(action.ref, found);
      return { worked: !found, repeatable: true };
    }
  }

  const ref = refOf(action.object);
  if (action.kind === "delete" && action.object.kind === "Pod") {
    await kube.delete(ref, action.gracePeriodSeconds);
    // Its owner will make another, which may need a node. A daemon of a machine that has gone leaves nothing to do.
    if (isWorkload(action.object) || action.gracePeriodSeconds !== 0) wakeBy(pass, pass.ports.nowMs() + 2 * SECOND);
    return { worked: true, repeatable: false };
  }

  const resourceVersion = versions.get(classKey(ref)) ?? action.object.metadata.resourceVersion;
  try {
    if (action.kind === "delete") {
      await kube.delete({ ...ref, resourceVersion });
      saw(ref, await kube.get(ref.kind, ref.name, ref.namespace));
    } else {
      const patched = await (action.kind === "patch"
        ? kube.patch(ref, { ...action.patch, metadata: { ...action.patch.metadata, resourceVersion } })
        : kube.patch(ref, { status: action.status, metadata: { resourceVersion } }, "status"));
      pass.events.push(...transitions(action, patched));
      versions.set(classKey(ref), patched.metadata.resourceVersion ?? "");
      // A server that prunes or defaults a field would otherwise have the same patch sent round after round.
      if (patched.metadata.resourceVersion !== resourceVersion || patched.metadata.deletionTimestamp) saw(ref, patched);
    }
    return { worked: true, repeatable: true };
  } catch (error) {
    if (action.kind === "patch" && action.optional && isRefusal(error)) return { worked: true, repeatable: true };
    if (!hasStatus(error, 404, 409)) throw error;
    saw(ref, await kube.get(ref.kind, ref.name, ref.namespace));
    wakeBy(pass, pass.ports.nowMs() + 2 * SECOND);
    return { worked: false, repeatable: true };
  }
}

const HOLDER = {
  Node: "nodes",
  NodeClaim: "claims",
  NodePool: "pools",
  AzureNodeClass: "classes",
  AKSNodeClass: "classes",
} as const;

/** Brings the facts up to date with what a batch of writes has shown. */
export function mergeWrites(pass: Pass, changes: Changes): void {
  const maps: Partial<Record<(typeof HOLDER)[keyof typeof HOLDER], Map<string, KubeObject>>> = {};
  for (const [key, { ref, object }] of changes) {
    if (!(ref.kind in HOLDER)) continue;
    const holder = HOLDER[ref.kind as keyof typeof HOLDER];
    const map = (maps[holder] ??= new Map<string, KubeObject>(pass.facts[holder]));
    const name = holder === "classes" ? key : ref.name;
    if (object) map.set(name, object);
    else map.delete(name);
  }
  update(pass, maps as Partial<Facts>);
}
