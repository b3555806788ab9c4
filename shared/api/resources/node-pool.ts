import * as z from "zod";
import { AKS_DOMAIN, SET_BY_AKS } from "../names.ts";
import { classRefFields, keyRules, labelValue, lifetimeFields, requirements, taintFields } from "./node-fields.ts";
import {
  conditions,
  durationOrNever,
  immutable,
  int32,
  resource,
  resourceList,
  stringMap,
  withRules,
  type Rule,
} from "../schema.ts";

const labelRules = keyRules("key", { mayNamePool: false }).map(
  ({ message, cel, holds }): Rule<Record<string, string>> => ({
    message,
    cel: `self.all(key, ${cel})`,
    holds: (labels) => Object.keys(labels).every((key) => holds?.(key)),
  }),
);

const labels = z
  .record(z.string(), labelValue)
  .refine((map) => Object.keys(map).length <= 100, "may hold at most 100 labels")
  .meta({ maxProperties: 100 });

export const templateMetadata = z.strictObject({
  labels: withRules(labels, ...labelRules).optional(),
  annotations: stringMap.optional(),
});

export const budgetFields = {
  nodes: z
    .string('must be text, such as "5" or "10%"')
    .regex(/^((100|[0-9]{1,2})%|[0-9]+)$/, "must be a whole number, or a percentage up to 100%")
    .default("10%"),
  schedule: z
    .string()
    .regex(
      /^(@(annually|yearly|monthly|weekly|daily|midnight|hourly)|\S+(\s+\S+){4})$/,
      "must be five cron fields, or a name such as @daily",
    )
    .optional()
    .describe("When the budget starts to apply, in UTC."),
  duration: z
    .string()
    .regex(/^([0-9]+[hm]|[0-9]+h[0-9]+m)(0s)?$/, "must be hours or minutes, such as 8h or 1h30m")
    .optional(),
};

export const scheduleHasDuration: Rule<{ schedule?: string; duration?: string }> = {
  message: "'schedule' must be set with 'duration'",
  cel: "has(self.schedule) == has(self.duration)",
  holds: ({ schedule, duration }) => (schedule === undefined) === (duration === undefined),
};

const reasons = z
  .array(z.enum(["Underutilized", "Empty", "Drifted", "Unhealthy"]))
  .refine((list) => new Set(list).size === list.length, "must not repeat a reason")
  .meta({ "x-kubernetes-list-type": "set" });

export const disruption = z.strictObject({
  consolidationPolicy: z
    .enum(["WhenEmpty", "WhenEmptyOrUnderutilized", "Balanced"])
    .default("WhenEmptyOrUnderutilized"),
  consolidateAfter: durationOrNever.default("0s").describe("How long a node's pods must be unchanged first."),
  budgets: z
    .array(withRules(z.strictObject({ ...budgetFields, reasons: reasons.optional() }), scheduleHasDuration))
    .max(50)
    .default(() => [{ nodes: "10%" }])
    .describe("How many nodes may be disrupted at once. The lowest budget that applies wins."),
});

export const rankFields = {
  limits: resourceList.optional().describe("The most capacity that the pool's nodes may sum to. `nodes` counts them."),
  weight: int32(1, 100).optional().describe("Pools of higher weight are tried first."),
};

export const replicas = z.int().min(0).optional().describe("Keeps this many nodes, whatever the pods need.");

export const templateSpec = z.strictObject({
  nodeClassRef: z.strictObject({
    ...classRefFields,
    group: withRules(classRefFields.group, immutable("nodeClassRef.group is immutable")),
    kind: withRules(classRefFields.kind, immutable("nodeClassRef.kind is immutable")),
  }),
  requirements: requirements({ mayNamePool: false }),
  ...taintFields,
  ...lifetimeFields,
});

/** Those of AKS's own labels that a new node can be chosen by, or is known to get. */
const AKS_KEYS = [
  ...["mode", "priority", "scalesetpriority", "os-sku", "fips_enabled", "sku-cpu", "sku-memory", "accelerator"],
  ...["kata-vm-isolation", "kata-mshv-vm-isolation", "cluster", "role", "managedby", "hostedvm"],
  ...["ebpf-dataplane", "ebpf-host-routing", "network-policy", "azure-cni-overlay", "podnetwork-type"],
].map((name) => `${AKS_DOMAIN}/${name}`);
const EXCLUDING = ["NotIn", "DoesNotExist"];

const mayAsk = (key: string) =>
  AKS_KEYS.includes(key) || !(SET_BY_AKS.includes(key) || key.startsWith(`${AKS_DOMAIN}/`));
const mayAskCel = (key: string) =>
  `(${key} in ${JSON.stringify(AKS_KEYS)} || !(${key} in ${JSON.stringify(SET_BY_AKS)} || ${key}.startsWith("${AKS_DOMAIN}/")))`;

const template = withRules(z.strictObject({ metadata: templateMetadata.optional(), spec: templateSpec }), {
  message:
    `AKS alone sets the labels ${SET_BY_AKS.join(", ")} and most under ${AKS_DOMAIN}; use a key of your own, ` +
    `or one of ${AKS_KEYS.map((key) => key.split("/")[1]).join(", ")}`,
  cel:
    "self.spec.nodeClassRef.kind != 'AKSNodeClass' || (" +
    `self.spec.requirements.all(each, each.operator in ${JSON.stringify(EXCLUDING)} || ${mayAskCel("each.key")}) && ` +
    `(!has(self.metadata) || !has(self.metadata.labels) || self.metadata.labels.all(key, ${mayAskCel("key")})))`,
  holds: ({ metadata, spec }) =>
    spec.nodeClassRef.kind !== "AKSNodeClass" ||
    (spec.requirements.every(({ key, operator }) => EXCLUDING.includes(operator) || mayAsk(key)) &&
      Object.keys(metadata?.labels ?? {}).every(mayAsk)),
});

const spec = withRules(
  z.strictObject({
    template,
    disruption: disruption.prefault({}),
    ...rankFields,
    replicas,
  }),
  {
    message: "a pool cannot change between static (replicas set) and dynamic (replicas unset)",
    cel: "has(self.replicas) == has(oldSelf.replicas)",
  },
  {
    message: "only 'limits.nodes' is supported on static NodePools",
    cel: "!has(self.replicas) || !has(self.limits) || size(self.limits) == 0 || (size(self.limits) == 1 && 'nodes' in self.limits)",
    holds: (pool) => pool.replicas === undefined || Object.keys(pool.limits ?? {}).every((name) => name === "nodes"),
  },
  {
    message: "'weight' is not supported on static NodePools",
    cel: "!has(self.replicas) || !has(self.weight)",
    holds: (pool) => pool.replicas === undefined || pool.weight === undefined,
  },
);

export const nodePoolStatus = z.object({
  resources: resourceList.optional(),
  nodes: z.int().optional().meta({ default: 0 }),
  nodeClassObservedGeneration: z.int().optional(),
  conditions,
});

export const nodePoolSchema = resource("karpenter.sh/v1", "NodePool", spec, nodePoolStatus);

export type NodePool = z.infer<typeof nodePoolSchema>;
export type Budget = NodePool["spec"]["disruption"]["budgets"][number];
