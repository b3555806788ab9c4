import * as z from "zod";
import { comparesOneInteger, needsValues, requirementFields } from "./node-fields.ts";
import { conditions, int32, resource, resourceList, withRules } from "../schema.ts";

const BUILT_IN = ["cpu", "memory", "ephemeral-storage", "pods"];

const requirement = withRules(
  z.strictObject(requirementFields({ mayNamePool: true })),
  needsValues("In"),
  needsValues("NotIn"),
  comparesOneInteger,
);

const spec = withRules(
  z.strictObject({
    requirements: z.array(requirement).max(100).describe("The offerings to change. An empty list matches all."),
    price: z
      .string('must be text, such as "0.25"')
      .regex(/^\d+(\.\d+)?$/, 'must be a price per hour with no sign, such as "0.25"')
      .optional()
      .describe("Replaces the price per hour."),
    priceAdjustment: z
      .string('must be text, such as "-15%" or "+0.5"')
      .regex(
        /^([+-]\d*\.?\d+|\+\d*\.?\d+%|-\d{1,2}(\.\d+)?%|-100%)$/,
        'must have a sign, as in "+0.5" or "-15%", and cut no more than 100%',
      )
      .optional()
      .describe("Adds to the price per hour, or scales it."),
    capacity: withRules(resourceList, {
      message: `invalid resource restricted: ${BUILT_IN.join(", ")} cannot be overlaid`,
      cel: BUILT_IN.map((name) => `!('${name}' in self)`).join(" && "),
      holds: (capacity) => !BUILT_IN.some((name) => name in capacity),
    })
      .optional()
      .describe("Extended resources that something on the node will advertise."),
    weight: int32(1, 10000).optional().describe("Where overlays overlap, the higher weight wins."),
  }),
  {
    message: "cannot set both 'price' and 'priceAdjustment'",
    cel: "!has(self.price) || !has(self.priceAdjustment)",
    holds: ({ price, priceAdjustment }) => price === undefined || priceAdjustment === undefined,
  },
);

export const nodeOverlaySchema = resource("karpenter.sh/v1alpha1", "NodeOverlay", spec, z.object({ conditions }));

export type NodeOverlay = z.infer<typeof nodeOverlaySchema>;
