import type * as z from "zod";
import { perObject } from "../../util/memo.ts";
import type { ConditionStatus, ObjectMeta } from "./kubernetes.ts";
import type { conditions } from "../schema.ts";

export type Condition = NonNullable<z.infer<typeof conditions>>[number];

export type ConditionChange = Pick<Condition, "type" | "reason" | "message"> & { status: ConditionStatus | "absent" };

/** The conditions from which each kind's `Ready` is worked out. A kind with none has no `Ready`. */
const READY_DEPENDS_ON = {
  NodePool: ["ValidationSucceeded", "NodeClassReady"],
  NodeClaim: ["Launched", "Registered", "Initialized"],
  NodeOverlay: ["ValidationSucceeded"],
  AzureNodeClass: ["ValidationSucceeded", "SubnetsReady"],
  AKSNodeClass: ["ValidationSucceeded", "SubnetsReady"],
  CapacityBuffer: [],
  ProvisioningRequest: [],
};

/** The API server refuses the whole status when a message is longer. */
const LONGEST_MESSAGE = 32768;

interface HasConditions {
  status?: { conditions?: Condition[] };
}

/** A pass asks about each claim's conditions dozens of times. */
const byTypeOf = perObject(
  (object: HasConditions) => new Map(object.status?.conditions?.map((each) => [each.type, each])),
);

export const conditionOf = (object: HasConditions | undefined, type: string): Condition | undefined =>
  object && byTypeOf(object).get(type);

export const isTrue = (object: HasConditions | undefined, type: string): boolean =>
  conditionOf(object, type)?.status === "True";

/** RFC 3339 in whole seconds, as the API server writes it. */
export const timestampOf = (ms: number): string => new Date(ms).toISOString().replace(/\.\d+Z$/, "Z");

/** The object's conditions after the changes. The list is deep-equal to the old one when nothing changed. */
export function withConditions(
  object: HasConditions & { kind: keyof typeof READY_DEPENDS_ON; metadata: ObjectMeta },
  changes: ConditionChange[],
  nowMs: number,
): Condition[] {
  const { generation, creationTimestamp, deletionTimestamp } = object.metadata;
  const dependents: string[] = READY_DEPENDS_ON[object.kind];
  const byType = new Map(object.status?.conditions?.map((condition) => [condition.type, condition]));

  const set = ({ type, status, reason, message = "" }: Condition, at?: string) => {
    const old = byType.get(type);
    byType.set(type, {
      type,
      status,
      reason: reason || (status === "Unknown" ? "AwaitingReconciliation" : type),
      message: message.slice(0, LONGEST_MESSAGE),
      lastTransitionTime: (old?.status === status && old.lastTransitionTime) || (at ?? timestampOf(nowMs)),
      ...(generation !== undefined && { observedGeneration: generation }),
    });
  };

  const hasReady = dependents.length > 0;
  for (const type of hasReady ? [...dependents, "Ready"].filter((each) => !byType.has(each)) : []) {
    set({ type, status: "Unknown", message: "object is awaiting reconciliation" }, creationTimestamp);
  }
  for (const { status, ...change } of changes) {
    if (status === "absent") byType.delete(change.type);
    else set({ ...change, status });
  }

  // Deletion raises the generation without changing the spec, and a claim's spec never changes.
  const canBeStale = object.kind !== "NodeClaim" && !deletionTimestamp;
  const statusOf = (type: string): ConditionStatus => {
    const condition = byType.get(type);
    return !condition || (canBeStale && condition.observedGeneration !== generation) ? "Unknown" : condition.status;
  };
  if (hasReady) set(readyFrom(dependents.map((type) => ({ type, status: statusOf(type) }))));
  return [...byType.values()];
}

function readyFrom(dependents: Condition[]): Condition {
  const unmet = dependents.filter(({ status }) => status !== "True");
  const message = unmet.map(({ type, status }) => `${type}=${status}`).join(", ");
  if (unmet.length === 0) return { type: "Ready", status: "True" };
  return unmet.some(({ status }) => status === "False")
    ? { type: "Ready", status: "False", reason: "UnhealthyDependents", message }
    : { type: "Ready", status: "Unknown", reason: "ReconcilingDependents", message };
}
