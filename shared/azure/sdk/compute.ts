import { createComputeManagement } from "@azure/arm-compute/api";
import { $delete as deleteDisk, get as getDisk, update as updateDisk } from "@azure/arm-compute/api/disks";
import { list as listSkus } from "@azure/arm-compute/api/resourceSkus";
import { list as listUsages } from "@azure/arm-compute/api/usage";
import { $delete, createOrUpdate, get, update } from "@azure/arm-compute/api/virtualMachines";
import type { VirtualMachine } from "@azure/arm-compute/models/compute";
import { firstPage, plainCall, type Connect } from "./operation.ts";

export const connect: Connect = (...connection) => {
  const client = createComputeManagement(...connection);
  const plainGet = plainCall(client);
  return {
    createVm: ({ group, name, body, options }) =>
      createOrUpdate(client, group, name, body as VirtualMachine, options).submitted(),
    getVm: ({ group, name, options }) => get(client, group, name, { ...options, expand: "instanceView" }),
    tagVm: ({ group, name, body, options }) => update(client, group, name, body!, options).submitted(),
    deleteVm: ({ group, name, options }) =>
      $delete(client, group, name, { ...options, forceDeletion: true }).submitted(),
    getDisk: ({ group, name, options }) => getDisk(client, group, name, options),
    tagDisk: ({ group, name, body, options }) => updateDisk(client, group, name, body!, options).submitted(),
    deleteDisk: ({ group, name, options }) => deleteDisk(client, group, name, options).submitted(),
    listSkus: ({ filter, options }) => firstPage(listSkus(client, { ...options, filter })),
    listUsages: ({ path, options }) => firstPage(listUsages(client, path.split("/").at(-2) ?? "", options)),
    // The SDK has a client for each of five kinds of image, whose answers are alike.
    getImage: plainGet,
    getGalleryImage: plainGet,
    // One GET is not worth loading another SDK.
    getReservationGroup: plainGet,
    listCapacityReservations: plainGet,
    listLocations: plainGet,
    listCommitments: plainGet,
    listReservableSizes: plainGet,
    getProvider: plainGet,
    listPermissions: plainGet,
    listEventGrid: plainGet,
    listNodeImages: plainGet,
    // The SDKs' own pagers take no time-out and hide the headers.
    link: plainGet,
  };
};
