import { nameIn, sameId } from "../../../shared/api/resource-id.ts";
import type { Call } from "../arm/call.ts";
import { hasGroup } from "../arm/fixtures.ts";
import { parsePath } from "../arm/path.ts";
import { checkLinked } from "../arm/permissions.ts";
import { checkTags } from "../arm/tags.ts";
import { invalid, Refusal } from "../refusal.ts";
import { checkImage } from "./images.ts";
import { checkNic } from "./nic-checks.ts";
import { checkFree, checkNicName, partId } from "./parts.ts";
import { quotaShortfall } from "./quota.ts";
import { checkReservation } from "./reservation-groups.ts";
import { ephemeralRoomGiB, lacks, type Size, sizesIn, unavailability } from "./sizes.ts";
import { IMAGE_SIZE_GB, isSpot, reservationGroupOf, type VmBody } from "./vm-body.ts";

type Properties = VmBody["properties"];

const RESERVED_USERS = ["root", "admin", "administrator", "user", "test", "guest"];

function checkOsProfile({
  computerName,
  adminUsername,
  adminPassword,
  customData,
  linuxConfiguration,
}: Properties["osProfile"]) {
  if (!/^[a-z0-9]([a-z0-9.-]{0,62}[a-z0-9])?$/i.test(computerName)) {
    throw invalid("osProfile.computerName", "A Linux host name is 1 to 64 letters, digits, dots and hyphens.");
  }
  if (RESERVED_USERS.includes(adminUsername)) throw invalid("adminUsername", "That user name is not allowed.");
  if (customData && Buffer.byteLength(customData, "base64") > 65_535) {
    throw invalid("customData", "Custom data must be in Base64 encoding, with a maximum length of 87380 characters.");
  }
  const keys = linuxConfiguration?.ssh?.publicKeys ?? [];
  if (linuxConfiguration?.disablePasswordAuthentication ? !keys.length : !adminPassword) {
    throw invalid("linuxConfiguration", "Authentication by SSH key or by password must be enabled in a Linux profile.");
  }
  for (const { path, keyData } of keys) {
    if (path !== `/home/${adminUsername}/.ssh/authorized_keys`) {
      throw invalid(
        "linuxConfiguration.ssh.publicKeys.path",
        "SSH keys can go only in the admin user's authorized_keys.",
      );
    }
    if (!/^ssh-(rsa|ed25519) AAAA[\w+/]+=*(\s|$)/.test(keyData)) {
      throw invalid("linuxConfiguration.ssh.publicKeys.keyData", "The key is not an RSA or Ed25519 public key.");
    }
  }
}

function checkDisk(call: Call, body: VmBody, size: Size): void {
  const {
    name,
    diffDiskSettings,
    diskSizeGB = IMAGE_SIZE_GB,
    caching,
    managedDisk,
  } = body.properties.storageProfile.osDisk;
  const id = partId(call, "disk", name ?? nameIn(call.id));
  checkLinked(call, "Microsoft.Compute/disks/write", id);
  if (name && call.state.parts.has(id.toLowerCase())) {
    throw new Refusal(409, "ConflictingUserInput", `Disk ${name} already exists, so it cannot be made from an image.`);
  }
  if (diskSizeGB < IMAGE_SIZE_GB) {
    throw invalid("osDisk.diskSizeGB", `The disk is smaller than the image's ${IMAGE_SIZE_GB} GB.`);
  }
  if (managedDisk?.storageAccountType?.startsWith("Premium") && lacks(size, "PremiumIO")) {
    throw invalid("osDisk.managedDisk.storageAccountType", `${size.shape.name} does not support premium storage.`);
  }
  if (!diffDiskSettings) return;
  const guestStateGB = body.properties.securityProfile?.securityType === "TrustedLaunch" ? 1 : 0;
  if (diskSizeGB + guestStateGB > ephemeralRoomGiB(size, diffDiskSettings.placement)) {
    throw new Refusal(
      400,
      "NotSupported",
      `${size.shape.name} has no room there for an ephemeral OS disk of ${diskSizeGB} GB.`,
    );
  }
  if (caching !== "ReadOnly") throw invalid("osDisk.caching", "An ephemeral OS disk needs ReadOnly caching.");
  if (isSpot(body) && body.properties.evictionPolicy !== "Delete") {
    throw invalid("evictionPolicy", "A spot VM with an ephemeral OS disk needs the Delete eviction policy.");
  }
}

function checkNetwork(call: Call, { location, properties }: VmBody, size: Size): void {
  const { networkInterfaces, networkInterfaceConfigurations = [], networkApiVersion } = properties.networkProfile;
  if (!networkInterfaces.length === !networkInterfaceConfigurations.length) {
    throw invalid("networkProfile", "Give either networkInterfaces or networkInterfaceConfigurations.");
  }
  for (const { id } of networkInterfaces) {
    checkLinked(call, "Microsoft.Network/networkInterfaces/join/action", id);
    const nic = call.state.parts.get(id.toLowerCase());
    if (
      nic?.kind !== "nic" ||
      nic.document.location !== location ||
      parsePath(id)?.subscriptionID !== call.subscriptionID
    ) {
      throw new Refusal(404, "NotFound", `Resource ${id} was not found in the VM's subscription and region.`);
    }
    // A reservation keeps a NIC for the VM that was refused, which the model does not tell from any other.
    checkFree(call.state, { ...nic, reservedUntilMs: 0 });
  }
  for (const nic of networkInterfaceConfigurations) {
    if (!networkApiVersion) throw invalid("networkProfile.networkApiVersion", "An inline NIC needs networkApiVersion.");
    checkLinked(call, "Microsoft.Network/networkInterfaces/write", partId(call, "nic", nic.name));
    checkNicName(nic.name);
    checkTags(nic.tags);
    checkNic(call, location, nic.properties);
    if (nic.properties.enableAcceleratedNetworking && lacks(size, "AcceleratedNetworkingEnabled")) {
      const message = `${size.shape.name} does not support accelerated networking.`;
      throw new Refusal(400, "VMSizeIsNotPermittedToEnableAcceleratedNetworking", message);
    }
  }
}

/** A resource group that exists is taken to hold every identity. */
function checkIdentities(call: Call, { identity }: VmBody): void {
  const ids = Object.keys(identity?.userAssignedIdentities ?? {});
  if (Boolean(identity?.type.includes("UserAssigned")) !== ids.length > 0) {
    throw invalid("identity", "The identity type UserAssigned and a list of identities go together.");
  }
  if (new Set(ids.map((id) => id.toLowerCase())).size < ids.length)
    throw invalid("identity", "An identity is given twice.");
  for (const id of ids) {
    checkLinked(call, "Microsoft.ManagedIdentity/userAssignedIdentities/assign/action", id);
    const path = parsePath(id);
    if (path?.shape !== "microsoft.managedidentity/userassignedidentities/*" || !hasGroup(call.state, path)) {
      throw new Refusal(400, "FailedIdentityOperation", `The identity '${id}' was not found.`);
    }
  }
}

function checkSize(call: Call, body: VmBody): Size {
  const { location, zones, properties } = body;
  const name = properties.hardwareProfile.vmSize;
  const size = sizesIn(call.state, location).get(name.toLowerCase());
  if (!size) throw invalid("vmSize", `The value ${name} provided for the VM size is not valid in ${location}.`);
  const problem = unavailability(call, location, size, zones?.[0]);
  if (problem === "noSuchZone")
    throw invalid("zones", `${name} is not offered in zone '${zones?.[0]}' of ${location}.`);
  if (problem || (isSpot(body) && lacks(size, "LowPriorityCapable"))) {
    const message = `The requested size ${name} is currently not available in location '${location}' zones '${zones?.[0] ?? ""}' for subscription '${call.subscriptionID}'.`;
    throw new Refusal(409, "SkuNotAvailable", message);
  }
  if (!isSpot(body) && (properties.evictionPolicy || properties.billingProfile)) {
    throw invalid("evictionPolicy", "Only a spot VM can have an eviction policy or a maximum price.");
  }
  if (properties.securityProfile?.encryptionAtHost && lacks(size, "EncryptionAtHostSupported")) {
    throw invalid("securityProfile.encryptionAtHost", `${name} does not support encryption at host.`);
  }
  return size;
}

export function checkNewVm(call: Call, body: VmBody): Size {
  if (call.state.unregistered.has(call.subscriptionID)) {
    const message = "The subscription is not registered to use namespace 'Microsoft.Compute'.";
    throw new Refusal(409, "MissingSubscriptionRegistration", message);
  }
  if (!/^[a-z0-9]([\w.-]{0,62}\w)?$/i.test(nameIn(call.id))) {
    throw invalid("vmName", "A VM's name is 1 to 64 letters, digits, dots, hyphens and underscores.");
  }
  const size = checkSize(call, body);
  checkImage(call, body, size);
  checkOsProfile(body.properties.osProfile);
  checkDisk(call, body, size);
  checkNetwork(call, body, size);
  checkIdentities(call, body);

  const { location } = body;
  const { subscriptionID } = call;
  const placement = {
    location,
    zone: body.zones?.[0],
    size: size.shape,
    spot: isSpot(body),
    reservationGroupID: reservationGroupOf(body),
  };
  checkReservation(call, placement);
  const short = quotaShortfall(call.state, { subscriptionID, ...placement });
  if (!short) return size;
  const message =
    `Operation could not be completed as it results in exceeding approved ${short.label} quota. Location: ${location}, ` +
    `Current Limit: ${short.limit}, Current Usage: ${short.used}, Additional Required: ${size.shape.vcpus}.`;
  throw new Refusal(409, "OperationNotAllowed", message);
}

const FIXED: Record<string, (body: VmBody) => unknown> = {
  location: (body) => body.location,
  zones: (body) => body.zones?.[0],
  priority: isSpot,
  customData: ({ properties }) => properties.osProfile.customData,
  "osProfile.computerName": ({ properties }) => properties.osProfile.computerName,
  adminUsername: ({ properties }) => properties.osProfile.adminUsername,
  imageReference: ({ properties }) => JSON.stringify(properties.storageProfile.imageReference).toLowerCase(),
};

export function checkUnchanged(before: VmBody, after: VmBody): void {
  for (const [target, read] of Object.entries(FIXED)) {
    // A GET never shows custom data, so a PUT may leave it out.
    if (read(before) === read(after) || (target === "customData" && !read(after))) continue;
    throw new Refusal(409, "PropertyChangeNotAllowed", `Changing property '${target}' is not allowed.`, { target });
  }
  if (!sameId(before.properties.hardwareProfile.vmSize, after.properties.hardwareProfile.vmSize)) {
    throw new Refusal(409, "OperationNotAllowed", "The VM cannot be resized where it runs.", { target: "vmSize" });
  }
}
