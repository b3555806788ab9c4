import * as z from "zod";
import { kubeletSchema } from "../resources/kubelet.ts";
import { nodeClaimSpec, nodeClaimStatus } from "../resources/node-claim.ts";
import { lifetimeFields, requirements, taintFields } from "../resources/node-fields.ts";
import {
  budgetFields,
  nodePoolStatus,
  rankFields,
  scheduleHasDuration,
  templateMetadata,
} from "../resources/node-pool.ts";
import { OPERATORS } from "../core/requirement.ts";
import { durationOrNever, immutable, resource, withRules } from "../schema.ts";

const operators = OPERATORS.filter((operator) => operator !== "Gte" && operator !== "Lte");

export const classRefV1beta1 = z.strictObject({
  apiVersion: z.string().optional(),
  kind: z.string().optional(),
  name: z.string().min(1),
});

const nodeFields = (mayNamePool: boolean) => ({
  nodeClassRef: classRefV1beta1,
  requirements: requirements({ mayNamePool, operators }),
  kubelet: kubeletSchema.optional(),
  ...taintFields,
});

const disruption = withRules(
  z.strictObject({
    consolidationPolicy: z.enum(["WhenEmpty", "WhenUnderutilized"]).default("WhenUnderutilized"),
    consolidateAfter: durationOrNever.optional(),
    expireAfter: lifetimeFields.expireAfter,
    budgets: z
      .array(withRules(z.strictObject(budgetFields), scheduleHasDuration))
      .max(50)
      .default(() => [{ nodes: "10%" }]),
  }),
  {
    message: "consolidateAfter cannot be combined with consolidationPolicy=WhenUnderutilized, unless it is Never",
    cel: "!has(self.consolidateAfter) || self.consolidationPolicy == 'WhenEmpty' || self.consolidateAfter == 'Never'",
    holds: (each) => each.consolidationPolicy === "WhenEmpty" || (each.consolidateAfter ?? "Never") === "Never",
  },
  {
    message: "consolidateAfter must be specified with consolidationPolicy=WhenEmpty",
    cel: "self.consolidationPolicy != 'WhenEmpty' || has(self.consolidateAfter)",
    holds: (each) => each.consolidationPolicy !== "WhenEmpty" || each.consolidateAfter !== undefined,
  },
);

// Go clients always send the empty block.
export const noResources = z.strictObject({}).optional().meta({ maxProperties: 0 });

const poolSpec = z.strictObject({
  template: z.strictObject({
    metadata: templateMetadata.optional(),
    spec: z.strictObject({ ...nodeFields(false), resources: noResources }),
  }),
  disruption: disruption.prefault({}),
  ...rankFields,
});

const claimSpec = withRules(
  z.strictObject({ ...nodeFields(true), resources: nodeClaimSpec.shape.resources }),
  immutable("spec is immutable"),
);

// The statuses are those of v1: a write to the status alone cannot carry an annotation with it.
export const nodePoolV1beta1Schema = resource("karpenter.sh/v1beta1", "NodePool", poolSpec, nodePoolStatus);
export const nodeClaimV1beta1Schema = resource("karpenter.sh/v1beta1", "NodeClaim", claimSpec, nodeClaimStatus);
