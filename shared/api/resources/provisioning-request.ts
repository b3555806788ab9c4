import * as z from "zod";
import { conditions, immutable, int32, objectName, resource, withRules } from "../schema.ts";

const podSet = z.strictObject({
  podTemplateRef: z.strictObject({ name: objectName }).describe("A PodTemplate in the same namespace."),
  count: int32(1),
});

const spec = withRules(
  z.strictObject({
    podSets: z.array(podSet).min(1).max(32).describe("The pods that need room together."),
    provisioningClassName: objectName.describe(
      "Joinery serves best-effort-atomic-scale-up.autoscaling.x-k8s.io and check-capacity.autoscaling.x-k8s.io.",
    ),
    parameters: z.record(z.string(), z.string().max(255)).meta({ maxProperties: 100 }).optional(),
  }),
  immutable("a request cannot be changed; make a new one"),
);

const status = z.object({
  conditions,
  provisioningClassDetails: z.record(z.string(), z.string()).optional(),
});

export const provisioningRequestSchema = resource("autoscaling.x-k8s.io/v1", "ProvisioningRequest", spec, status);

export type ProvisioningRequest = z.infer<typeof provisioningRequestSchema>;
