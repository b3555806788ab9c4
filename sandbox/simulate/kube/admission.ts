// What the API server defaults and refuses.
import type { z } from "zod";
import { capacityBufferSchema } from "../../../shared/api/resources/capacity-buffer.ts";
import type { Kind } from "../../../shared/api/kinds.ts";
import type { Node, ObjectMeta, Pod, Secret } from "../../../shared/api/core/kubernetes.ts";
import { isLabelKey, isLabelValue } from "../../../shared/api/core/labels.ts";
import { nodeClaimSchema } from "../../../shared/api/resources/node-claim.ts";
import { aksNodeClassSchema, azureNodeClassSchema } from "../../../shared/api/resources/node-class.ts";
import { nodeOverlaySchema } from "../../../shared/api/resources/node-overlay.ts";
import { nodePoolSchema } from "../../../shared/api/resources/node-pool.ts";
import { provisioningRequestSchema } from "../../../shared/api/resources/provisioning-request.ts";
import { describeIssues } from "../../../shared/api/schema.ts";
import { KubeError } from "../../../shared/reconcile/ports.ts";
import { frozen, mergePatch, sameJson } from "./json.ts";

/** What any stored object has in common with the others. */
export interface AnyObject {
  kind: Kind;
  metadata: ObjectMeta;
  spec?: unknown;
  status?: unknown;
}

const SCHEMAS: Partial<Record<Kind, Record<"spec" | "status", z.ZodType>>> = {
  NodePool: nodePoolSchema.shape,
  NodeClaim: nodeClaimSchema.shape,
  NodeOverlay: nodeOverlaySchema.shape,
  AzureNodeClass: azureNodeClassSchema.shape,
  AKSNodeClass: aksNodeClassSchema.shape,
  CapacityBuffer: capacityBufferSchema.shape,
  ProvisioningRequest: provisioningRequestSchema.shape,
};

const NAME = /^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$/;

export const hasGeneration = (kind: Kind): boolean =>
  kind in SCHEMAS || kind === "PodDisruptionBudget" || kind === "DaemonSet" || kind === "PodTemplate";

/** A create cannot set the status of a pod or of a custom resource. */
export const startingStatus = (kind: Kind, sent: unknown): unknown =>
  kind === "Pod" ? { phase: "Pending" } : kind in SCHEMAS ? undefined : sent;

/** The object with its defaults. Only what differs from `before` is checked again. */
export function admit(input: AnyObject, before?: AnyObject): AnyObject {
  let object = input.kind === "Secret" ? encodeStringData(input as Secret) : input;
  const problems = metadataProblems(object, before);
  const schemas = SCHEMAS[object.kind];
  for (const field of schemas ? (["spec", "status"] as const) : []) {
    if (before && object[field] === before[field]) continue;
    const { data, error } = schemas![field].safeParse(object[field]);
    if (error) problems.push(...describeIssues(error).map((issue) => `${field}.${issue}`));
    else if (!sameJson(data, object[field])) object = Object.freeze({ ...object, [field]: frozen(data) });
  }
  if (object.kind === "Node") problems.push(...nodeProblems(object as Node, before as Node | undefined));
  if (object.kind === "Pod" && before) problems.push(...podProblems(object as Pod, before as Pod));
  if (object.kind === "NodeClaim" && before && !sameJson(object.spec, before.spec)) problems.push("spec is immutable");
  if (problems.length === 0) return object;
  throw new KubeError(422, `${object.kind} "${object.metadata.name}" is invalid: ${problems.join(", ")}`);
}

function metadataProblems({ kind, metadata }: AnyObject, before?: AnyObject): string[] {
  const { name, labels, annotations, finalizers = [], deletionTimestamp } = metadata;
  const problems: string[] = [];
  if (!before && kind !== "Event" && !NAME.test(name)) problems.push("metadata.name: not a lower-case DNS name");
  if (labels !== before?.metadata.labels) {
    for (const [key, value] of Object.entries(labels ?? {})) {
      if (!isLabelKey(key) || !isLabelValue(value)) problems.push(`metadata.labels: invalid label ${key}=${value}`);
    }
  }
  if (Object.values(annotations ?? {}).some((value) => typeof value !== "string")) {
    problems.push("metadata.annotations: must be strings");
  }
  if (deletionTimestamp && finalizers.some((finalizer) => !before?.metadata.finalizers?.includes(finalizer))) {
    problems.push("metadata.finalizers: no new finalizers can be added if the object is being deleted");
  }
  return problems;
}

function nodeProblems({ spec }: Node, before: Node | undefined): string[] {
  const taints = (spec.taints ?? []).map(({ key, effect }) => `${key}:${effect}`);
  const providerID = before?.spec.providerID;
  return [
    ...(new Set(taints).size < taints.length ? ["spec.taints: must be unique by key and effect"] : []),
    ...(providerID && providerID !== spec.providerID ? ["spec.providerID: may not be changed"] : []),
  ];
}

function podProblems({ spec }: Pod, before: Pod): string[] {
  const isKept = (old: unknown) => spec.tolerations?.some((each) => sameJson(each, old));
  return spec === before.spec || (before.spec.tolerations ?? []).every(isKept)
    ? []
    : ["spec.tolerations: existing toleration can not be modified"];
}

function encodeStringData(secret: Secret): AnyObject {
  const encoded = Object.entries(secret.stringData ?? {}).map(([key, text]) => [
    key,
    Buffer.from(text).toString("base64"),
  ]);
  return mergePatch(secret, { stringData: null, data: Object.fromEntries(encoded) as object });
}
