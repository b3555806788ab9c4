import { isDeepStrictEqual } from "node:util";
import type { Call } from "../arm/call.ts";
import { checkTags } from "../arm/tags.ts";
import { checkJoin, SUBNET } from "../compute/nic-checks.ts";
import { quotaShortfall } from "../compute/quota.ts";
import { checkReservation } from "../compute/reservation-groups.ts";
import { ephemeralRoomGiB, lacks, type Size, sizesIn, unavailability } from "../compute/sizes.ts";
import { invalid, notModelled, parseBody, Refusal } from "../refusal.ts";
import { clusterOf } from "./clusters.ts";
import { isSpotPool, type PoolProperties, poolSchema } from "./pool-body.ts";

const SPOT_KEY = "kubernetes.azure.com/scalesetpriority";
const SPOT_TAINT = `${SPOT_KEY}=spot:NoSchedule`;
export const DEFAULT_DISK_GB = 128;

const NAME = "[A-Za-z0-9](?:[\\w.-]{0,61}[A-Za-z0-9])?";
const KEY = `(?:[a-z0-9.-]{1,253}/)?${NAME}`;
const LABEL = new RegExp(`^${KEY}=(?:${NAME})?$`);
const TAINT = new RegExp(`^${KEY}(?:=(?:${NAME})?)?:(?:NoSchedule|PreferNoSchedule|NoExecute)$`);
const AKS_PREFIX = /^([^/]*\.)?kubernetes\.azure\.com\//;
const RESERVED_LABEL =
  /^((beta\.|failure-domain\.beta\.|topology\.)?kubernetes\.io\/|node\.kubernetes\.io\/instance-type$|(agentpool|storageprofile|storagetier|accelerator)$)/;

/** AKS puts its own label and taint on every spot pool, and accepts them back. */
function withSpotMarks(pool: PoolProperties): PoolProperties {
  if (!isSpotPool(pool)) return pool;
  return {
    ...pool,
    scaleSetEvictionPolicy: pool.scaleSetEvictionPolicy ?? "Delete",
    nodeLabels: { ...pool.nodeLabels, [SPOT_KEY]: "spot" },
    nodeTaints: [...new Set([...(pool.nodeTaints ?? []), SPOT_TAINT])],
  };
}

export function readPool(body: unknown): PoolProperties {
  const pool = parseBody(poolSchema, body).properties;
  checkTags(pool.tags);
  for (const [key, value] of Object.entries(pool.nodeLabels ?? {})) {
    if (isSpotPool(pool) && key === SPOT_KEY) continue;
    if (!LABEL.test(`${key}=${value}`) || AKS_PREFIX.test(key) || RESERVED_LABEL.test(key)) {
      throw new Refusal(
        400,
        "InvalidNodeLabelKey",
        `The node label '${key}' is malformed, or is reserved for the system.`,
      );
    }
  }
  for (const taint of pool.nodeTaints ?? []) {
    if (isSpotPool(pool) && taint === SPOT_TAINT) continue;
    if (!TAINT.test(taint) || AKS_PREFIX.test(taint)) {
      throw invalid("nodeTaints", `The taint '${taint}' is not key=value:Effect, or is reserved for the system.`);
    }
  }
  if (isSpotPool(pool) && pool.mode === "System") throw invalid("mode", "A system pool cannot be a spot pool.");
  return withSpotMarks(pool);
}

function checkFeatures(pool: PoolProperties, size: Size): void {
  const { name, vcpus } = size.shape;
  const diskGB = pool.osDiskSizeGB || DEFAULT_DISK_GB;
  if (vcpus < 2) throw new Refusal(400, "VMSizeNotSupported", `Virtual Machine size: '${name}' is too small for AKS.`);
  if (diskGB < 30) throw invalid("osDiskSizeGB", "The OS disk must be 30 GB or more.");
  if (pool.osDiskType === "Ephemeral" && diskGB > ephemeralRoomGiB(size)) {
    throw new Refusal(
      400,
      "VMCannotFitEphemeralOSDisk",
      `${name} has no room for an ephemeral OS disk of ${diskGB} GB.`,
    );
  }
  if (pool.enableEncryptionAtHost && lacks(size, "EncryptionAtHostSupported")) {
    throw invalid("enableEncryptionAtHost", `${name} does not support encryption at host.`);
  }
}

function checkUltraSsd({ enableUltraSSD, availabilityZones, vmSize }: PoolProperties, { sku }: Size): void {
  const zones = sku.locationInfo[0]?.zoneDetails?.flatMap(({ Name, capabilities }) =>
    capabilities?.some(({ name }) => name === "UltraSSDAvailable") ? (Name ?? []) : [],
  );
  if (enableUltraSSD && !zones?.includes(availabilityZones?.[0] ?? ""))
    throw invalid("enableUltraSSD", `Ultra SSD needs a zone in which ${vmSize} supports it.`);
}

function checkPodSubnet(call: Call, location: string, { podSubnetID, vnetSubnetID }: PoolProperties): void {
  if (Boolean(podSubnetID) !== Boolean(clusterOf(call).podSubnetID))
    throw invalid("podSubnetID", "All of a cluster's pools must have a pod subnet, or none.");
  if (podSubnetID && !vnetSubnetID) throw invalid("vnetSubnetID", "A pod subnet needs a node subnet.");
  checkJoin(call, location, SUBNET, podSubnetID);
}

export function checkNewPool(call: Call, location: string, pool: PoolProperties): Size {
  const { state, subscriptionID } = call;
  if (!/^[a-z][a-z0-9]{0,11}$/.test(call.names[1] ?? "")) {
    throw invalid("agentPoolProfile.name", "A pool's name is 1 to 12 lower-case letters and digits, a letter first.");
  }
  if (pool.count !== 1) throw notModelled("agent pools of any count but 1");
  checkJoin(call, location, SUBNET, pool.vnetSubnetID);
  const size = sizesIn(state, location).get(pool.vmSize.toLowerCase());
  const spot = isSpotPool(pool);
  if (!size || unavailability(call, location, size, undefined) || (spot && lacks(size, "LowPriorityCapable"))) {
    const message = `Virtual Machine size: '${pool.vmSize}' is not supported for subscription ${subscriptionID} in location '${location}'.`;
    throw new Refusal(400, "VMSizeNotSupported", message);
  }
  const zone = pool.availabilityZones?.find((zone) => unavailability(call, location, size, zone));
  if (zone !== undefined) {
    throw new Refusal(
      400,
      "AvailabilityZoneNotSupported",
      `The zone '${zone}' is not supported for ${pool.vmSize} in ${location}.`,
    );
  }
  checkFeatures(pool, size);
  checkUltraSsd(pool, size);
  checkPodSubnet(call, location, pool);
  const placement = {
    location,
    zone: pool.availabilityZones?.[0],
    size: size.shape,
    spot,
    reservationGroupID: pool.capacityReservationGroupID,
  };
  checkReservation(call, placement, pool.enableUltraSSD === true);
  const short = quotaShortfall(state, { subscriptionID, ...placement });
  if (!short) return size;
  const left = Math.max(0, short.limit - short.used);
  const message =
    short.bucket === size.shape.family
      ? `Insufficient vcpu quota requested ${size.shape.vcpus}, remaining ${left} for family ${short.bucket} for region ${location}.`
      : `Insufficient ${spot ? "low priority" : "regional"} vcpu quota left for location ${location}: ${left} left, ${size.shape.vcpus} requested.`;
  throw new Refusal(400, "ErrCode_InsufficientVCPUQuota", message);
}

const FIXED = [
  "vmSize",
  "availabilityZones",
  "scaleSetPriority",
  "osDiskSizeGB",
  "osDiskType",
  "maxPods",
  "vnetSubnetID",
  "kubeletConfig",
];

export function checkPoolUnchanged(before: PoolProperties, after: PoolProperties): void {
  const field = FIXED.find((field) => after[field] !== undefined && !isDeepStrictEqual(before[field], after[field]));
  if (!field) return;
  const target = `properties.${field}`;
  throw new Refusal(400, "PropertyChangeNotAllowed", `Changing property '${target}' is not allowed.`, { target });
}
