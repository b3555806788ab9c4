import * as z from "zod";
import type { Taint } from "../core/kubernetes.ts";
import { classRefFields, lifetimeFields, requirements, taintFields } from "./node-fields.ts";
import { conditions, immutable, resource, resourceList, timestamp, withRules } from "../schema.ts";

export const nodeClaimSpec = z.strictObject({
  nodeClassRef: z.strictObject(classRefFields),
  requirements: requirements({ mayNamePool: true }),
  resources: z.strictObject({ requests: resourceList.optional() }).optional().describe("What the node must fit."),
  ...taintFields,
  ...lifetimeFields,
});

export const nodeClaimStatus = z.object({
  providerID: z.string().optional(),
  nodeName: z.string().optional(),
  imageID: z.string().optional(),
  capacity: resourceList.optional(),
  allocatable: resourceList.optional(),
  lastPodEventTime: timestamp.optional(),
  conditions,
});

const spec = withRules(nodeClaimSpec, immutable("spec is immutable"));

export const nodeClaimSchema = resource("karpenter.sh/v1", "NodeClaim", spec, nodeClaimStatus);

export type NodeClaim = z.infer<typeof nodeClaimSchema>;

export const allTaints = ({ spec }: NodeClaim): Taint[] => [...(spec.taints ?? []), ...(spec.startupTaints ?? [])];
