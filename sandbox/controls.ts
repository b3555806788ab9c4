import * as z from "zod";
import { isQuantity } from "../shared/api/core/quantity.ts";
import { control, controlSchema, text } from "./azure/control.ts";

/** Those of the stand-in for Azure, and these for the rest of the sandbox. */
export const sandboxControlSchema = z.discriminatedUnion("kind", [
  ...controlSchema.options,
  /** Kills the Functions host and every instance, and starts it again. */
  control("killHost", {}),
  control("host", { on: z.boolean() }),
  /** Leaving out `cluster` means every cluster. */
  control("relay", { on: z.boolean(), cluster: text.optional() }),
  /** Events that happen while it is off are lost. */
  control("eventGrid", { on: z.boolean() }),
  /** Fires the timer now. */
  control("tick", {}),
  /** From now on, an agent on each node lifts this start-up taint. */
  control("liftTaint", { key: text }),
  /** Nodes that start from now on offer this resource. */
  control("devicePlugin", {
    resource: text,
    quantity: text.refine(isQuantity, "must be a quantity such as 4 or 2Gi"),
    size: text.optional(),
  }),
  /** Whether GPU nodes that start from now on publish a ResourceSlice. */
  control("gpuDriver", { on: z.boolean() }),
  /** Nodes that start from now on lack this share of their size's memory. */
  control("memoryOverhead", { share: z.number().min(0).max(0.9) }),
]);

export type SandboxControl = z.infer<typeof sandboxControlSchema>;
