// The parts from which each kind's schema is built. The same schemas give the types, the CRDs and the checks on files.
// Importing `{ z }` anywhere, or using `z.core`, would put all of zod's locales in the bundle.
import * as z from "zod";
import { toDotPath } from "zod/v4/core";
import type { ObjectMeta } from "./core/kubernetes.ts";
import { isQuantity } from "./core/quantity.ts";

/** One rule, written twice: `cel` for the API server and `holds` for files. */
export interface Rule<T> {
  message: string;
  cel: string;
  /** Left out when a file cannot break the rule, as with a rule about edits. */
  holds?: (value: T) => boolean;
}

export function withRules<S extends z.ZodType>(schema: S, ...rules: Rule<z.output<S>>[]): S {
  const checked = rules.reduce((next, { holds, message }) => (holds ? next.refine(holds, message) : next), schema);
  return checked.meta({ "x-kubernetes-validations": rules.map(({ cel, message }) => ({ rule: cel, message })) });
}

export const immutable = (message: string): Rule<unknown> => ({ message, cel: "self == oldSelf" });

export const stringMap = z.record(z.string(), z.string());
export const int32 = (min = 0, max = 2 ** 31 - 1) => z.int().min(min).max(max);
export const location = z.string().regex(/^[a-z0-9]+$/, "must be a region's name, such as westus2");
export const objectName = z.string().min(1).max(253);
export const GROUP_NAME = "[a-zA-Z0-9_().-]{0,89}[a-zA-Z0-9_()-]";
export const resourceGroup = z.string().regex(new RegExp(`^${GROUP_NAME}$`), "must be a resource group's name");
export const timestamp = z.string().meta({ format: "date-time" });

const QUANTITY = /^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,3})?$/;
const NOT_A_QUANTITY = "must be a quantity such as 500m, 2 or 4Gi";

const quantity = z
  .union([z.number(), z.string()], NOT_A_QUANTITY)
  .refine(isQuantity, NOT_A_QUANTITY)
  .meta({ "x-kubernetes-int-or-string": true, pattern: QUANTITY.source });
export const resourceList = z.record(z.string(), quantity);

export const duration = z.string().regex(/^([0-9]+[smh])+$/, "must be a duration such as 90s, 15m or 1h30m");
export const durationOrNever = z
  .string()
  .regex(/^(([0-9]+[smh])+|Never)$/, "must be a duration such as 90s, 15m or 720h, or Never");

const condition = z.object({
  type: z.string().max(316),
  status: z.enum(["True", "False", "Unknown"]),
  reason: z.string().max(1024).optional(),
  message: z.string().max(32768).optional(),
  lastTransitionTime: timestamp.optional(),
  observedGeneration: z.int().optional(),
});
export const conditions = z.array(condition).optional();

const metadata: z.ZodType<ObjectMeta> = z.looseObject({
  name: objectName,
  labels: stringMap.optional(),
  annotations: stringMap.optional(),
});

export const resource = <V extends string, K extends string, Spec extends z.ZodType, Status extends z.ZodType>(
  apiVersion: V,
  kind: K,
  spec: Spec,
  status: Status,
) => z.object({ apiVersion: z.literal(apiVersion), kind: z.literal(kind), metadata, spec, status: status.optional() });

/** Each problem as `path.to.field: what is wrong`. */
export const describeIssues = (error: z.ZodError): string[] =>
  error.issues.map(({ path, message }) => (path.length > 0 ? `${toDotPath(path)}: ${message}` : message));
