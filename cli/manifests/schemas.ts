// What the API server would check of the built-in kinds, for the fields that planning reads. Others pass through.
import * as z from "zod";
import { isQuantity, parseQuantity } from "../../shared/api/core/quantity.ts";

const optionally = (shape: z.ZodRawShape) =>
  Object.fromEntries(Object.entries(shape).map(([key, field]) => [key, z.optional(field)]));
const object = (required: z.ZodRawShape, optional = {}) => z.looseObject({ ...required, ...optionally(optional) });
/** For fields where a misspelt key would silently drop a rule. */
const only = (optional: z.ZodRawShape) => z.strictObject(optionally(optional));
/** Common slips, which would silently change the price. Other unknown keys may be a newer Kubernetes' own. */
const refused = (keys: string[], error: string) => Object.fromEntries(keys.map((key) => [key, z.never({ error })]));
/** The fields, and a refusal of each in lower case, or with an "s" more or less. */
function spelt(fields: z.ZodRawShape): z.ZodRawShape {
  const slips = Object.keys(fields).map((key) =>
    refused([key.toLowerCase(), key.endsWith("s") ? key.slice(0, -1) : `${key}s`], `is not a field; use ${key}`),
  );
  return Object.assign({}, ...slips, fields) as z.ZodRawShape;
}
const POD_RULES = ["nodeSelector", "affinity", "tolerations", "topologySpreadConstraints"];

const text = z.string({
  error: ({ input }) => (input === undefined ? "is required" : "must be text; put it in quotes"),
});
const texts = z.array(text);
const labels = z.record(z.string(), text);
const count = z.int({ error: "must be a whole number, without quotes" }).min(0, "cannot be negative");

const quantity = z.custom<string | number>(
  (value) =>
    (typeof value === "string" || typeof value === "number") && isQuantity(value) && parseQuantity("", value) >= 0,
  { error: ({ input }) => `${JSON.stringify(input)} is not a quantity such as 500m, 2 or 4Gi` },
);
const resourceList = z.record(z.string(), quantity);
const resources = only({ requests: resourceList, limits: resourceList, claims: z.array(z.unknown()) });

const expressions = (...operators: [string, ...string[]]) =>
  z.array(object({ key: text, operator: z.enum(operators) }, { values: texts }));
const OPERATORS = ["In", "NotIn", "Exists", "DoesNotExist"] as const;
const labelSelector = only({ matchLabels: labels, matchExpressions: expressions(...OPERATORS) });
const nodeTerm = only({
  matchExpressions: expressions(...OPERATORS, "Gt", "Lt"),
  matchFields: expressions("In", "NotIn"),
});
const nodeSelector = object({ nodeSelectorTerms: z.array(nodeTerm) });
const podTerm = object(
  { topologyKey: text },
  {
    labelSelector,
    namespaceSelector: labelSelector,
    namespaces: texts,
    matchLabelKeys: texts,
    mismatchLabelKeys: texts,
  },
);
const affinityOf = (required: z.ZodType, preferred: z.ZodRawShape) =>
  only({
    requiredDuringSchedulingIgnoredDuringExecution: required,
    preferredDuringSchedulingIgnoredDuringExecution: z.array(object({ weight: count, ...preferred })),
  });
const nodeAffinity = affinityOf(nodeSelector, { preference: nodeTerm });
const podAffinity = affinityOf(z.array(podTerm), { podAffinityTerm: podTerm });
const spread = object(
  { maxSkew: count.min(1), topologyKey: text, whenUnsatisfiable: z.enum(["DoNotSchedule", "ScheduleAnyway"]) },
  { labelSelector, minDomains: count, matchLabelKeys: texts },
);

const effect = z.enum(["NoSchedule", "PreferNoSchedule", "NoExecute"]);
const operator = z.enum(["Exists", "Equal", "Gt", "Lt"]);
const tolerations = z.array(object({}, { key: text, operator, value: text, effect: z.enum([...effect.options, ""]) }));
const ports = z.array(object({ containerPort: count }, { hostPort: count }));
const containerFields = {
  ...spelt({ resources, ports }),
  ...refused(["requests", "limits"], "belongs under resources; indent it"),
  ...refused(POD_RULES, "belongs beside containers, not in one"),
};
/** A dump has many pods, whose probes and environments would fill the memory, so other fields are dropped. */
const podContainer = z.object(optionally({ name: z.unknown(), restartPolicy: z.unknown(), ...containerFields }));

const podClaim = only({ name: text, resourceClaimName: text, resourceClaimTemplateName: text }).refine(
  (each) => !each.resourceClaimName !== !each.resourceClaimTemplateName,
  "needs either resourceClaimName or resourceClaimTemplateName",
);

const specWith = (container: z.ZodType) =>
  object(
    { containers: z.array(container).min(1, "needs at least one container") },
    spelt({
      initContainers: z.array(container),
      resources,
      overhead: resourceList,
      nodeName: text,
      nodeSelector: labels,
      affinity: only({ nodeAffinity, podAffinity, podAntiAffinity: podAffinity }),
      tolerations,
      priority: z.int(),
      resourceClaims: z.array(podClaim),
      topologySpreadConstraints: z.array(spread),
      volumes: z.array(object({ name: text }, { persistentVolumeClaim: object({ claimName: text }) })),
    }),
  );

const ownerReferences = z.array(object({ kind: text, name: text }));
const metadata = object({ name: text }, { namespace: text, labels, ownerReferences });
const kindWith = (required: z.ZodRawShape, optional?: z.ZodRawShape) => object({ metadata, ...required }, optional);
const claim = kindWith({ spec: object({}, { volumeName: text, storageClassName: text }) });
const misplaced = refused(POD_RULES, "belongs under the template's spec");
const template = object(
  { spec: specWith(object({}, containerFields)) },
  { metadata: object({}, { labels }), ...misplaced },
);
const workload = (optional: z.ZodRawShape = {}) =>
  kindWith({ spec: object({ template }, { ...spelt(optional), ...misplaced }) });

const taints = z.array(object({ key: text, effect }, { value: text }));
const conditions = z.array(object({ type: text, status: text }));
const limit = object(
  { type: text },
  { min: resourceList, max: resourceList, default: resourceList, defaultRequest: resourceList },
);
const topology = object({}, { matchLabelExpressions: z.array(object({ key: text, values: texts })) });
const drivers = z.array(object({ name: text }, { allocatable: object({}, { count }) }));
const podsOrShare = z.union([count, z.string().regex(/^\d+%$/)], "must be a whole number, or a share such as 25%");

const selectors = z.array(object({ cel: object({ expression: text }) })).max(32);
const deviceRequest = z.strictObject({
  deviceClassName: text,
  ...optionally({
    name: text,
    selectors,
    allocationMode: z.enum(["ExactCount", "All"]),
    count: count.min(1, "must be 1 or more"),
    tolerations,
    adminAccess: z.boolean(),
    capacity: object({}),
  }),
});
const deviceRequests = object(
  { name: text },
  { exactly: deviceRequest, firstAvailable: z.array(deviceRequest).min(1).max(8) },
).refine(
  ({ exactly, firstAvailable }) => !exactly !== !firstAvailable,
  "needs either exactly or firstAvailable, with deviceClassName inside it",
);
const constraints = z.array(object({}, { requests: texts, matchAttribute: text })).max(32);
const claimSpec = only({
  devices: only({ requests: z.array(deviceRequests).max(32), constraints, config: z.array(z.unknown()) }),
});
const results = z.array(object({ driver: text, pool: text, device: text }));
const allocation = object({}, { devices: object({}, { results }), nodeSelector });
const attribute = object({}, { string: text, int: z.int(), bool: z.boolean(), version: text });
const device = object(
  { name: text },
  {
    attributes: z.record(z.string(), attribute),
    capacity: z.record(z.string(), object({ value: quantity })),
    taints: z.array(object({ key: text, effect: text })),
    consumesCounters: z.array(object({ counterSet: text })),
  },
);
const devicePool = object({ name: text, generation: count.default(0), resourceSliceCount: count });

export const BUILT_IN_SCHEMAS = {
  Pod: kindWith({ spec: specWith(podContainer) }),
  Deployment: workload({ replicas: count }),
  ReplicaSet: workload({ replicas: count }),
  StatefulSet: workload({ replicas: count, volumeClaimTemplates: z.array(claim).max(64) }),
  Job: workload({ parallelism: count, completions: count, suspend: z.boolean() }),
  DaemonSet: workload(),
  PodTemplate: kindWith({ template }),
  Node: kindWith({
    spec: object({}, { taints }).default({}),
    status: object({}, { allocatable: resourceList, capacity: resourceList, conditions }).refine(
      (status) => status.allocatable ?? status.capacity,
      "needs allocatable, to say what the node can hold",
    ),
  }),
  PodDisruptionBudget: kindWith({
    spec: object({}, { selector: labelSelector, minAvailable: podsOrShare, maxUnavailable: podsOrShare }),
  }),
  Namespace: kindWith({}),
  PriorityClass: kindWith({ value: z.int().default(0) }, { globalDefault: z.boolean() }),
  RuntimeClass: kindWith(
    {},
    { overhead: object({}, { podFixed: resourceList }), scheduling: object({}, { nodeSelector: labels, tolerations }) },
  ),
  LimitRange: kindWith({ spec: object({}, { limits: z.array(limit) }).default({}) }),
  PersistentVolume: kindWith({ spec: object({}, { nodeAffinity: object({}, { required: nodeSelector }) }) }),
  PersistentVolumeClaim: claim,
  StorageClass: kindWith({ provisioner: text }, { allowedTopologies: z.array(topology) }),
  DeviceClass: kindWith({ spec: object({}, { selectors }).default({}) }),
  ResourceClaim: kindWith(
    { spec: claimSpec },
    { status: object({}, { allocation, reservedFor: z.array(object({})) }) },
  ),
  ResourceClaimTemplate: kindWith({ spec: object({ spec: claimSpec }) }),
  ResourceSlice: kindWith({
    spec: object({ driver: text, pool: devicePool }, { nodeName: text, devices: z.array(device).max(128) }),
  }),
  CSINode: kindWith({ spec: object({}, { drivers }) }),
};
