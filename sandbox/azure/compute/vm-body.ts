import * as z from "zod";
import { tagsSchema } from "../arm/tags.ts";

const text = z.string().optional();
const deleteOption = z.enum(["Delete", "Detach"]).optional();
const reference = z.object({ id: z.string() });

export const capacityReservationSchema = z.looseObject({ capacityReservationGroup: reference.optional() }).optional();

/** What a NIC of its own and one inside a VM have in common. */
export const nicPropertiesSchema = z.looseObject({
  enableAcceleratedNetworking: z.boolean().optional(),
  networkSecurityGroup: reference.optional(),
  ipConfigurations: z
    .array(
      z.looseObject({
        name: z.string().min(1),
        properties: z.looseObject({
          subnet: reference,
          loadBalancerBackendAddressPools: z.array(reference).optional(),
        }),
      }),
    )
    .min(1),
});
export type NicProperties = z.infer<typeof nicPropertiesSchema>;

const storageProfile = z.looseObject({
  imageReference: z.object({
    id: text,
    communityGalleryImageId: text,
    sharedGalleryImageId: text,
    publisher: text,
    offer: text,
    sku: text,
    version: text,
  }),
  osDisk: z
    .looseObject({
      name: text,
      createOption: z.literal("FromImage"),
      caching: text,
      deleteOption,
      diskSizeGB: z.int().min(1).max(4095).optional(),
      diffDiskSettings: z.object({ option: z.literal("Local"), placement: text }).optional(),
      managedDisk: z.looseObject({ storageAccountType: text }).optional(),
    })
    .default({ createOption: "FromImage" }),
});

const osProfile = z.looseObject({
  computerName: z.string(),
  adminUsername: z.string().min(1),
  adminPassword: text,
  customData: z.base64().optional(),
  linuxConfiguration: z
    .looseObject({
      disablePasswordAuthentication: z.boolean().optional(),
      ssh: z.object({ publicKeys: z.array(z.object({ path: z.string(), keyData: z.string() })) }).optional(),
    })
    .optional(),
});

const networkProfile = z.looseObject({
  networkApiVersion: z.enum(["2020-11-01", "2022-11-01"]).optional(),
  networkInterfaces: z
    .array(z.object({ id: z.string(), properties: z.looseObject({ deleteOption }).optional() }))
    .default([]),
  networkInterfaceConfigurations: z
    .array(z.object({ name: z.string(), tags: tagsSchema, properties: nicPropertiesSchema.extend({ deleteOption }) }))
    .optional(),
});

/** The parts of a VM PUT that the model acts on. The rest is kept and shown back. */
export const vmSchema = z.object({
  location: z.string().toLowerCase(),
  zones: z.array(z.string()).max(1).optional(),
  tags: tagsSchema,
  plan: z.object({ name: z.string(), publisher: z.string(), product: z.string() }).optional(),
  identity: z
    .object({ type: z.string(), userAssignedIdentities: z.record(z.string(), z.unknown()).optional() })
    .optional(),
  properties: z.looseObject({
    hardwareProfile: z.object({ vmSize: z.string() }),
    priority: z.enum(["Regular", "Spot", "Low"]).optional(),
    evictionPolicy: z.enum(["Deallocate", "Delete"]).optional(),
    billingProfile: z.object({ maxPrice: z.number().optional() }).optional(),
    capacityReservation: capacityReservationSchema,
    securityProfile: z
      .looseObject({
        encryptionAtHost: z.boolean().optional(),
        securityType: z.enum(["Standard", "TrustedLaunch"]).optional(),
        uefiSettings: z.looseObject({}).optional(),
      })
      .optional(),
    storageProfile,
    osProfile,
    networkProfile,
  }),
});

export type VmBody = z.infer<typeof vmSchema>;

/** The size of every image, and so the least and the default size of an OS disk. */
export const IMAGE_SIZE_GB = 30;

export const reservationGroupOf = ({ properties }: VmBody) =>
  properties.capacityReservation?.capacityReservationGroup?.id;

export const isSpot = ({ properties }: VmBody) => (properties.priority ?? "Regular") !== "Regular";
