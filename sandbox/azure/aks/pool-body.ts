import * as z from "zod";
import { tagsSchema } from "../arm/tags.ts";

const propertiesSchema = z.looseObject({
  count: z.int().min(0),
  vmSize: z.string(),
  mode: z.enum(["System", "User"]).default("User"),
  type: z.enum(["VirtualMachineScaleSets", "VirtualMachines"]).default("VirtualMachineScaleSets"),
  osType: z.literal("Linux").default("Linux"),
  osSKU: z
    .enum(["Ubuntu", "Ubuntu2204", "Ubuntu2404", "AzureLinux", "AzureLinux3", "CBLMariner", "AzureContainerLinux"])
    .optional(),
  osDiskSizeGB: z.int().min(0).max(2048).optional(),
  osDiskType: z.enum(["Managed", "Ephemeral"]).optional(),
  maxPods: z.int().min(10).max(250).optional(),
  availabilityZones: z.array(z.string()).optional(),
  scaleSetPriority: z.enum(["Regular", "Spot"]).optional(),
  scaleSetEvictionPolicy: z.enum(["Delete", "Deallocate"]).optional(),
  enableEncryptionAtHost: z.boolean().optional(),
  vnetSubnetID: z.string().optional(),
  capacityReservationGroupID: z.string().optional(),
  podSubnetID: z.string().optional(),
  nodeLabels: z.record(z.string(), z.string()).optional(),
  nodeTaints: z.array(z.string()).optional(),
  kubeletConfig: z.looseObject({}).optional(),
  enableFIPS: z.boolean().optional(),
  securityProfile: z
    .looseObject({ enableVTPM: z.boolean().optional(), enableSecureBoot: z.boolean().optional() })
    .optional(),
  workloadRuntime: z.enum(["OCIContainer", "KataVmIsolation"]).optional(),
  orchestratorVersion: z.string().optional(),
  tags: tagsSchema,
});
export const poolSchema = z.object({ properties: propertiesSchema });

export type PoolProperties = z.infer<typeof propertiesSchema>;

export function softwareChoiceOf(pool: PoolProperties) {
  const { osSKU, enableFIPS, securityProfile, workloadRuntime, orchestratorVersion } = pool;
  const isTrusted = securityProfile?.enableVTPM || securityProfile?.enableSecureBoot;
  return { osSKU, enableFIPS, isTrusted, workloadRuntime, orchestratorVersion };
}

export const isSpotPool = (pool: PoolProperties) => pool.scaleSetPriority === "Spot";
