// The fields that describe a node, which pools, claims and overlays share.
import * as z from "zod";
import { domainOf, LABEL_KEY, LABEL_VALUE } from "../core/labels.ts";
import { GROUP, LABEL } from "../names.ts";
import { OPERATORS, type Operator, type Requirement } from "../core/requirement.ts";
import { duration, durationOrNever, int32, timestamp, withRules, type Rule } from "../schema.ts";

const AZURE_KEYS = [
  ...["name", "family", "series", "version", "cpu", "memory", "networking-accelerated"].map((name) => `sku-${name}`),
  ...["premium-capable", "ephemeralos-maxsize", "ultra-ssd"].map((name) => `sku-storage-${name}`),
  ...["count", "manufacturer", "name"].map((name) => `sku-gpu-${name}`),
  "placement-scope",
  "aksnodeclass",
  "azurenodeclass",
].map((name) => `${GROUP.azure}/${name}`);

/** Rules on a label's key. `subject` is the key's name in CEL. */
export function keyRules(subject: string, { mayNamePool }: { mayNamePool: boolean }): Rule<string>[] {
  const only = (domain: string, allowed: string[]): Rule<string> => ({
    message: `label domain "${domain}" is restricted; its keys are ${allowed.map((key) => key.split("/")[1]).join(", ")}`,
    cel: `${subject} in ${JSON.stringify(allowed)} || !${subject}.find("^[^/]+").endsWith("${domain}")`,
    holds: (key) => allowed.includes(key) || !(domainOf(key) || key).endsWith(domain),
  });
  return [
    only(GROUP.karpenter, [LABEL.capacityType, ...(mayNamePool ? [LABEL.nodePool] : [])]),
    only(GROUP.azure, AZURE_KEYS),
    {
      message: `label "${LABEL.hostname}" is restricted`,
      cel: `${subject} != "${LABEL.hostname}"`,
      holds: (key) => key !== LABEL.hostname,
    },
  ];
}

const labelKey = z.string().max(316).regex(LABEL_KEY, "must be a label's key, such as example.com/team");
export const labelValue = z
  .string('must be text: put a number or a boolean in quotes, as in "4"')
  .max(63)
  .regex(LABEL_VALUE, "must be letters, digits and - _ . with a letter or digit at each end");

const COMPARISONS: Operator[] = ["Gt", "Lt", "Gte", "Lte"];

export const needsValues = (operator: Operator): Rule<Requirement> => ({
  message: `requirements with operator '${operator}' must have a value defined`,
  cel: `self.operator != '${operator}' || (has(self.values) && self.values.size() != 0)`,
  holds: (each) => each.operator !== operator || Boolean(each.values?.length),
});

export const comparesOneInteger: Rule<Requirement> = {
  message: "requirements operator 'Gt', 'Lt', 'Gte', or 'Lte' must have a single positive integer value",
  cel: `!(self.operator in ${JSON.stringify(COMPARISONS)}) || (has(self.values) && self.values.size() == 1 && self.values[0].matches('^[0-9]{1,18}$'))`,
  holds: ({ operator, values = [] }) => !COMPARISONS.includes(operator) || /^\d{1,18}$/.test(values.join(" ")),
};

const hasMinValues: Rule<Requirement> = {
  message: "requirements with 'minValues' must have at least that many values specified in the 'values' field",
  cel: "self.operator != 'In' || !has(self.minValues) || (has(self.values) && self.values.size() >= self.minValues)",
  holds: ({ operator, values = [], minValues = 0 }) => operator !== "In" || values.length >= minValues,
};

interface RequirementOptions {
  mayNamePool: boolean;
  operators?: readonly Operator[];
}

export const requirementFields = ({ mayNamePool, operators = OPERATORS }: RequirementOptions) => ({
  key: withRules(labelKey, ...keyRules("self", { mayNamePool })),
  operator: z.enum(operators),
  values: z.array(labelValue).optional(),
});

export function requirements(options: RequirementOptions) {
  const minValues = int32(1, 50).optional().describe("How many different values a launch must be free to choose from.");
  const requirement = z.strictObject({ ...requirementFields(options), minValues });
  return z
    .array(withRules(requirement, needsValues("In"), comparesOneInteger, hasMinValues))
    .max(100)
    .describe("The sizes, zones, capacity types and labels that a node may have.");
}

const taints = z.array(
  z.strictObject({
    key: labelKey,
    value: labelValue.optional(),
    effect: z.enum(["NoSchedule", "PreferNoSchedule", "NoExecute"]),
    timeAdded: timestamp.optional(),
  }),
);

export const taintFields = {
  taints: taints.optional().describe("Taints that a pod must tolerate to get a node."),
  startupTaints: taints.optional().describe("Taints that an agent on the node lifts. Pods need not tolerate them."),
};

export const classRefFields = {
  group: z.string().regex(/^[^/]+$/, "must be an API group with no version, such as karpenter.azure.com"),
  kind: z.string().min(1),
  name: z.string().min(1),
};

export const DEFAULT_EXPIRE_AFTER = "720h";

export const lifetimeFields = {
  expireAfter: durationOrNever
    .default(DEFAULT_EXPIRE_AFTER)
    .describe("The age at which a node is drained and deleted. Under 2m counts as an hour."),
  terminationGracePeriod: duration.optional().describe("The longest that a drain may take. Unset, it waits for ever."),
};
