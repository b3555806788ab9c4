import * as z from "zod";
import { conditions, int32, objectName, resource, resourceList, withRules } from "../schema.ts";

export const ACTIVE_CAPACITY = "buffer.x-k8s.io/active-capacity";

const spec = withRules(
  z.strictObject({
    provisioningStrategy: z.string().default(ACTIVE_CAPACITY).describe("Copied to the status."),
    podTemplateRef: z
      .strictObject({ name: objectName })
      .optional()
      .describe("The PodTemplate that gives the pods' shape."),
    scalableRef: z
      .strictObject({ apiGroup: z.string().optional(), kind: z.string().min(1), name: objectName })
      .optional()
      .describe("The Deployment, StatefulSet or ReplicaSet that gives the pods' shape."),
    replicas: int32().optional().describe("For how many pods to keep room."),
    percentage: int32().optional().describe("The same, as a share of the workload's replicas. The larger counts."),
    limits: resourceList.optional().describe("The most that the pods may request in all."),
  }),
  {
    message: "set podTemplateRef or scalableRef, not both",
    cel: "!(has(self.podTemplateRef) && has(self.scalableRef))",
    holds: ({ podTemplateRef, scalableRef }) => !(podTemplateRef && scalableRef),
  },
  {
    message: "with podTemplateRef, set replicas or limits",
    cel: "!has(self.podTemplateRef) || has(self.replicas) || has(self.limits)",
    holds: ({ podTemplateRef, replicas, limits }) => !podTemplateRef || replicas !== undefined || limits !== undefined,
  },
);

const status = z.object({
  replicas: int32().optional(),
  provisioningStrategy: z.string().optional(),
  podTemplateRef: z.object({ name: objectName }).optional(),
  podTemplateGeneration: z.int().optional(),
  conditions,
});

export const capacityBufferSchema = resource("autoscaling.x-k8s.io/v1beta1", "CapacityBuffer", spec, status);

export type CapacityBuffer = z.infer<typeof capacityBufferSchema>;
