import type * as Compute from "@azure/arm-compute/models/compute";
import type { CapacityType } from "../api/names.ts";
import { nameIn, providerIdOf, regionName } from "../api/resource-id.ts";
import { usesTrustedLaunch } from "../api/resources/node-class.ts";
import { osDiskFor } from "../catalog/os-disk.ts";
import type { VmSpec } from "../model/kinds/vm.ts";
import type { Machine } from "../model/machines/machines.ts";
import { azureErrorFrom, mapRead, readResource, unsettledState, writeResultFrom, type Ask } from "./answers.ts";
import type { MachineAdapter } from "./machine-adapter.ts";
import { armZones, zoneLabel } from "./zones.ts";

export const vmAdapter = (ask: Ask): MachineAdapter<VmSpec> => ({
  create: (spec) => ask({ operation: "createVm", path: spec.id, ifNoneMatch: "*", body: vmBody(spec) }),
  redact: withoutCustomData,
  read: async (id) =>
    mapRead(await readResource<WireVm>(ask, { operation: "getVm", path: id }), (vm) => machineFrom(id, vm)),
  setTags: async (id, tags) => writeResultFrom(await ask({ operation: "tagVm", path: id, body: { tags } })),
  delete: (path) => ask({ operation: "deleteVm", path }),
});

const PRIORITIES: Record<CapacityType, Partial<Compute.VirtualMachine>> = {
  "on-demand": { priority: "Regular" },
  spot: { priority: "Spot", evictionPolicy: "Delete", billingProfile: { maxPrice: -1 } },
};

const ADMIN = "azureuser";

/**
 * Azure demands a key or a password. This Ed25519 key is the SHA-256 of "Nobody holds this key", so anyone can
 * check that it was not made from a private key.
 */
export const UNHELD_SSH_KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAINz6duNIAO1MwKfq7FGr/u4HQ5Y+TXwahOJl0tzxvu5k";

const reference = (id: string) => ({ id });

function imageReference({ imageID, marketplaceImage }: VmSpec["nodeClass"]): Compute.ImageReference | undefined {
  if (!imageID) return marketplaceImage;
  if (/^\/CommunityGalleries\//i.test(imageID)) return { communityGalleryImageId: imageID };
  if (/^\/SharedGalleries\//i.test(imageID)) return { sharedGalleryImageId: imageID };
  return reference(imageID);
}

function osDisk({ nodeClass, size }: VmSpec, name: string): Compute.OSDisk {
  const disk = osDiskFor(nodeClass, size);
  return {
    name,
    createOption: "FromImage",
    deleteOption: "Delete",
    diskSizeGB: disk.sizeGB,
    ...(disk.kind === "ephemeral"
      ? { caching: "ReadOnly", diffDiskSettings: { option: "Local", placement: disk.placement } }
      : { caching: "ReadWrite", managedDisk: { storageAccountType: disk.storageAccountType } }),
  };
}

/** Inline, so that no NIC can exist without its VM; tagged, so that one left behind is found. */
function networkProfile({ nodeClass, size, tags }: VmSpec, name: string): Compute.NetworkProfile {
  const { vnetSubnetID, networkSecurityGroupID, loadBalancerBackendPoolIDs } = nodeClass;
  const address: Compute.VirtualMachineNetworkInterfaceIPConfiguration = {
    name: "primary",
    primary: true,
    subnet: vnetSubnetID ? reference(vnetSubnetID) : undefined,
    loadBalancerBackendAddressPools: loadBalancerBackendPoolIDs?.map(reference),
  };
  const nic: Compute.VirtualMachineNetworkInterfaceConfiguration = {
    name,
    tags,
    primary: true,
    deleteOption: "Delete",
    enableAcceleratedNetworking: size.acceleratedNetworking,
    enableIPForwarding: nodeClass.enableIPForwarding,
    networkSecurityGroup: networkSecurityGroupID ? reference(networkSecurityGroupID) : undefined,
    ipConfigurations: [address],
  };
  return { networkApiVersion: "2022-11-01", networkInterfaceConfigurations: [nic] };
}

/** The type is always named, since Azure's default is changing to one with Secure Boot, which blocks some GPU drivers. */
function securityProfile({ nodeClass }: VmSpec): Compute.SecurityProfile {
  const { encryptionAtHost, trustedLaunch: { vtpm = false, secureBoot = false } = {} } = nodeClass.security ?? {};
  return {
    encryptionAtHost: encryptionAtHost || undefined,
    ...(usesTrustedLaunch(nodeClass)
      ? { securityType: "TrustedLaunch", uefiSettings: { vTpmEnabled: vtpm, secureBootEnabled: secureBoot } }
      : { securityType: "Standard" }),
  };
}

const base64 = (text: string) => Buffer.from(text).toString("base64");

function vmBody(spec: VmSpec): Compute.VirtualMachine {
  const { nodeClass, customData } = spec;
  const name = nameIn(spec.id);
  const identities = nodeClass.managedIdentities ?? [];
  const key = { path: `/home/${ADMIN}/.ssh/authorized_keys`, keyData: nodeClass.sshPublicKey || UNHELD_SSH_KEY };
  return {
    location: spec.location,
    zones: armZones(spec.zone),
    tags: spec.tags,
    ...(identities.length > 0 && {
      identity: { type: "UserAssigned", userAssignedIdentities: Object.fromEntries(identities.map((id) => [id, {}])) },
    }),
    hardwareProfile: { vmSize: spec.size.name },
    plan: nodeClass.plan,
    storageProfile: {
      imageReference: imageReference(nodeClass),
      osDisk: osDisk(spec, name),
      diskControllerType: spec.size.controllers === "nvme" ? "NVMe" : undefined,
    },
    networkProfile: networkProfile(spec, name),
    osProfile: {
      computerName: name,
      adminUsername: ADMIN,
      customData: customData ? base64(customData) : undefined,
      linuxConfiguration: { disablePasswordAuthentication: true, ssh: { publicKeys: [key] } },
    },
    securityProfile: securityProfile(spec),
    // The serial log is all that can be read of a VM that fails early. Azure keeps it at no charge.
    diagnosticsProfile: { bootDiagnostics: { enabled: true } },
    capacityReservation: spec.reservationGroupID
      ? { capacityReservationGroup: reference(spec.reservationGroupID) }
      : undefined,
    ...PRIORITIES[spec.capacityType],
  };
}

/** Azure may quote a value that it dislikes, whole or in part, and messages end up in events and logs. */
function withoutCustomData(message: string, { customData }: VmSpec): string {
  if (!customData) return message;
  const hidden = "[custom data]";
  const encoded = base64(customData);
  const lines = customData.split("\n").map((line) => line.trim());
  return [encoded, customData, ...lines]
    .filter((secret) => secret.length >= 12)
    .reduce((text, secret) => text.replaceAll(secret, hidden), message)
    .replace(/[A-Za-z0-9+/=]{16,}/g, (run) => (encoded.includes(run) ? hidden : run))
    .replace(/\b[a-z0-9]{6}\.[a-z0-9]{16}\b/g, hidden);
}

type WireVm = Pick<Compute.VirtualMachine, "location" | "zones" | "tags"> & {
  properties: Omit<Compute.VirtualMachineProperties, "timeCreated"> & {
    timeCreated?: string;
    hardwareProfile: { vmSize: string };
  };
};

export const isStopped = (powerCode: string) => /^PowerState\/(stopp|deallocat)/i.test(powerCode);

function settledState(provisioning: string | undefined, powerCode: string): Machine["state"] {
  if (isStopped(powerCode)) return "stopped";
  return provisioning === "succeeded" || /running$/i.test(powerCode) ? "running" : "creating";
}

function partsOf({ networkProfile, storageProfile }: WireVm["properties"]): string[] {
  const disk = storageProfile?.osDisk;
  // An ephemeral disk has an ID too, and cannot outlive its VM.
  const parts = [...(networkProfile?.networkInterfaces ?? []), disk?.diffDiskSettings ? undefined : disk?.managedDisk];
  return parts.flatMap((part) => part?.id ?? []);
}

function machineFrom(id: string, { properties, tags, zones, ...vm }: WireVm): Machine {
  const statusOf = (pattern: RegExp) => properties.instanceView?.statuses?.find(({ code }) => pattern.test(code ?? ""));
  const provisioning = properties.provisioningState?.toLowerCase();
  const state = unsettledState(provisioning) ?? settledState(provisioning, statusOf(/^PowerState\//i)?.code ?? "");
  const failed = statusOf(/^ProvisioningState\/failed/i);
  const location = regionName(vm.location);
  return {
    id,
    tags: tags ?? {},
    state,
    failure:
      state === "failed" ? azureErrorFrom({ code: failed?.code?.split("/")[2], message: failed?.message }) : undefined,
    createdAtMs: Date.parse(properties.timeCreated ?? "") || undefined,
    providerID: providerIdOf(id),
    location,
    size: properties.hardwareProfile.vmSize,
    zone: zoneLabel(location, zones),
    capacityType: /^(spot|low)$/i.test(properties.priority ?? "") ? "spot" : "on-demand",
    partIds: partsOf(properties),
  };
}
