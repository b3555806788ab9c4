import type { Cluster } from "../../api/cluster.ts";
import type { ConditionChange } from "../../api/core/conditions.ts";
import { nodeClassHashAnnotations } from "../../api/resources/hash.ts";
import { FINALIZER } from "../../api/names.ts";
import type { NodeClass } from "../../api/resources/node-class.ts";
import { parseResourceId, sameId } from "../../api/resource-id.ts";
import { imageProblems } from "../../catalog/image.ts";
import { annotate, inform, setFinalizer, setStatus, warn, type Effect } from "../../model/effects.ts";
import { classKey, regionKey, type Facts } from "../../model/facts.ts";
import { imageOf, imageRecordOf, launchImageId } from "../../model/machines/images.ts";
import { launchTemplateOf } from "../../model/kinds/kinds.ts";
import type { LaunchTemplate } from "../../model/kinds/machine-kind.ts";
import { keyOf } from "../../model/ledger/ledger.ts";
import { isDeleting } from "../../model/objects.ts";
import { refusalOf, reservationGroupOf, reservationsFor } from "../../model/machines/reservation-groups.ts";
import { shellWord } from "../../util/text.ts";
import { pinProblems, versionStatus, whyPinIsUnknown } from "../versions/class-versions.ts";

/** Whether Azure may be asked anything on this class's behalf. */
export const isAllowed = (nodeClass: NodeClass, cluster: Cluster): boolean =>
  launchTemplateOf(nodeClass, cluster).forbidden().length === 0;

export function decideClass(facts: Facts, nodeClass: NodeClass): Effect[] {
  if (isDeleting(nodeClass)) return release(facts, nodeClass);
  const template = launchTemplateOf(nodeClass, facts.cluster);
  const { hashKey, hash, versionKey, version } = nodeClassHashAnnotations(nodeClass);
  const zones = zoneAgreement(facts, template);
  return [
    ...setFinalizer(nodeClass, FINALIZER.nodeClass, true),
    ...annotate(nodeClass, { [hashKey]: hash, [versionKey]: version }),
    ...setStatus(
      nodeClass,
      [
        ...classConditions(facts, nodeClass, template),
        zones,
        imageRead(facts, nodeClass),
        reservationGroupRead(facts, nodeClass),
      ],
      facts.nowMs,
      nodeClass.kind === "AKSNodeClass" ? versionStatus(facts, nodeClass) : {},
    ),
    ...(zones.status === "False" ? [warn(nodeClass, "ZoneMappingDiffers", zones.message ?? "")] : []),
  ];
}

function release(facts: Facts, nodeClass: NodeClass): Effect[] {
  const key = classKey({ kind: nodeClass.kind, name: nodeClass.metadata.name });
  const users = [...facts.claims.values()].filter((claim) => classKey(claim.spec.nodeClassRef) === key);
  if (users.length === 0) return setFinalizer(nodeClass, FINALIZER.nodeClass, false);
  const names = users.slice(0, 5).map((claim) => claim.metadata.name);
  return [
    inform(nodeClass, "WaitingOnNodeClaimTermination", `Waiting on NodeClaim termination for ${names.join(", ")}`),
  ];
}

export interface Unready {
  /** Unknown may pass by itself. */
  status: "False" | "Unknown";
  reason: string;
  message: string;
  /** It follows from failures that have been counted already. */
  isKnown?: boolean;
}

const wrong = (reason: string, message: string): Unready => ({ status: "False", reason, message });
const unknown = (reason: string, message: string): Unready => ({ status: "Unknown", reason, message });

/** Worked out afresh, never taken from the class's status, which anyone in the cluster could write. */
export function classUnready(facts: Facts, nodeClass: NodeClass | undefined, name: string): Unready | undefined {
  if (!nodeClass) return wrong("NodeClassNotFound", `${name} does not exist`);
  if (facts.assumedClasses?.has(nodeClass)) return undefined;
  if (isDeleting(nodeClass)) return wrong("NodeClassTerminating", `${name} is being deleted`);
  const template = launchTemplateOf(nodeClass, facts.cluster);
  if (template.forbidden().length > 0) {
    // Every pool, claim and pod repeats this, so the IDs are left to the class's own status.
    const flags = [...new Set(unlistedIn(template).map(({ flag }) => flag))].join(" and ");
    const cure = `joinery cluster update ${flags}, which joinery doctor spells out`;
    return wrong("NotAllowed", `${name}: ${whyForbidden(template, cure)}`);
  }
  const conditions = classConditions(facts, nodeClass, template);
  const failed = conditions.find(({ status }) => status === "False");
  if (failed) return { status: "False", reason: failed.reason ?? failed.type, message: `${name}: ${failed.message}` };
  const open = conditions.find(({ status }) => status === "Unknown");
  return open && unknown("NodeClassReadinessUnknown", `${name}: ${open.message}`);
}

const unlistedIn = (template: LaunchTemplate) => template.forbidden().filter((each) => typeof each !== "string");

/** The command that would allow all that the class names, if the registry lacks any of it. */
export function allowCommand(template: LaunchTemplate, cluster: Cluster): string | undefined {
  // The values come from the cluster, and end up in an operator's shell.
  const flags = new Set(unlistedIn(template).map(({ flag, value }) => `${flag} ${shellWord(value)}`));
  return flags.size > 0 ? ["joinery cluster update", cluster.name, ...flags].join(" ") : undefined;
}

function whyForbidden(template: LaunchTemplate, cure: string | undefined): string {
  const fields = [...new Set(unlistedIn(template).map(({ field }) => field))];
  const unlisted = `the registry does not allow its ${fields.join(", ")}; an operator can allow that with ${cure}`;
  return [
    ...template.forbidden().filter((each) => typeof each === "string"),
    ...(fields.length > 0 ? [unlisted] : []),
  ].join("; ");
}

function classConditions(facts: Facts, nodeClass: NodeClass, template: LaunchTemplate): ConditionChange[] {
  if (template.forbidden().length > 0) {
    const message = whyForbidden(template, allowCommand(template, facts.cluster));
    return [
      { type: "ValidationSucceeded", status: "False", reason: "NotAllowed", message },
      { type: "SubnetsReady", status: "Unknown", reason: "NotChecked", message: "The class is not allowed" },
    ];
  }
  return [
    { type: "ValidationSucceeded", ...validation(facts, nodeClass, template) },
    { type: "SubnetsReady", ...subnet(facts, template) },
  ];
}

type ConditionState = Omit<ConditionChange, "type">;

function validation(facts: Facts, nodeClass: NodeClass, template: LaunchTemplate): ConditionState {
  const ofSoftware =
    nodeClass.kind === "AzureNodeClass"
      ? imageProblems(nodeClass.spec, imageOf(facts, nodeClass))
      : pinProblems(facts, nodeClass);
  const problems = [...template.problems(), ...ofSoftware];
  if (problems.length > 0) {
    const reason = template.lacksImage ? "ImageIDRequired" : "InvalidNodeClass";
    return { status: "False", reason, message: problems.join("; ") };
  }
  const unlisted = nodeClass.kind === "AKSNodeClass" && whyPinIsUnknown(facts, nodeClass);
  if (unlisted) return unknown("ImagesUnknown", unlisted);
  const catalog = facts.regions.get(regionKey(template.region))?.catalog;
  if (catalog?.state === "found") return { status: "True" };
  const cause = catalog?.state === "unknown" ? catalog.reason : "check spec.location";
  const message = `The VM sizes of ${regionKey(template.region)} cannot be read: ${cause}`;
  return unknown("SizesUnknown", message);
}

/** The subnet to read for a class, unless its ID alone already rules it out. */
export const subnetToCheck = (template: LaunchTemplate): string | undefined =>
  misplacedSubnet(template) ? undefined : template.subnetID;

function misplacedSubnet({ subnetID, region }: LaunchTemplate): ConditionState | undefined {
  if (!subnetID) return undefined;
  const parsed = parseResourceId(subnetID);
  if (parsed?.type !== "microsoft.network/virtualnetworks/subnets")
    return wrong("SubnetIDInvalid", `spec.vnetSubnetID ${subnetID} is not a subnet's ID`);
  if (sameId(parsed.subscriptionID, region.subscriptionID)) return undefined;
  const message = `Subnet ${subnetID} is not in the VMs' subscription ${region.subscriptionID}; set spec.vnetSubnetID to one that is`;
  return wrong("SubnetSubscriptionMismatch", message);
}

function subnet(facts: Facts, template: LaunchTemplate): ConditionState {
  const { subnetID, region } = template;
  if (!subnetID) return { status: "True" };
  const misplaced = misplacedSubnet(template);
  if (misplaced) return misplaced;

  const known = facts.ledger.subnets[keyOf(subnetID)];
  if (known?.problem) return unknown("SubnetUnknownError", `Subnet ${subnetID} cannot be read: ${known.problem}`);
  if (!known) return unknown("NotChecked", `Subnet ${subnetID} has not been read yet`);
  if (!known.location) return wrong("SubnetNotFound", `Subnet ${subnetID} does not exist; correct spec.vnetSubnetID`);
  if (sameId(known.location, region.location)) return { status: "True" };
  const message = `Subnet ${subnetID} is in ${known.location}, and the VMs in ${region.location}; change spec.location or spec.vnetSubnetID`;
  return wrong("SubnetRegionMismatch", message);
}

/** An image that cannot be read may still launch, so Ready does not depend on this. */
function imageRead(facts: Facts, nodeClass: NodeClass): ConditionChange {
  const [type, known, id] = ["ImageRead", imageRecordOf(facts, nodeClass), launchImageId(facts, nodeClass)];
  if (!known) return { type, status: "absent" };
  if (!known.problem) return { type, status: "True", message: `New nodes get ${id}` };
  const message = `Image ${id} cannot be read, so sizes that cannot boot it may be tried, and a new version is not noticed. Check its name, and run npm run onboard with its group among the --shared-groups. ${known.problem}`;
  return { type, status: "False", reason: "ImageUnreadable", message };
}

/** Nodes launch outside a group that cannot be used, so Ready does not depend on this. */
function reservationGroupRead(facts: Facts, nodeClass: NodeClass): ConditionChange {
  const [type, group] = ["CapacityReservationGroupUsable", reservationGroupOf(facts, nodeClass)];
  if (!group) return { type, status: "absent" };
  const refusal = refusalOf(facts, group);
  const problem = refusal ?? group.problem;
  if (problem)
    return {
      type,
      status: "False",
      reason: refusal ? "LaunchRefused" : "GroupUnusable",
      message: `spec.capacityReservationGroupID: ${problem}`,
    };
  const each = reservationsFor(facts, nodeClass).map(
    ({ size, zone, free, quantity }) => `${size} in zone ${zone}: ${Math.max(0, free)} of ${quantity} free`,
  );
  return { type, status: "True", message: each.join("; ") };
}

/** Zone "1" of one subscription may be zone "2" of another, and Kubernetes sees only the numbers. */
function zoneAgreement(facts: Facts, template: LaunchTemplate): ConditionChange {
  const type = "ZonesMatchCluster";
  const home = facts.cluster.defaults;
  const ours = facts.regions.get(regionKey(template.region))?.zones;
  const theirs = facts.regions.get(regionKey(home))?.zones;
  const differing = Object.entries(ours ?? {}).filter(
    ([zone, physical]) => theirs?.[zone] && theirs[zone] !== physical,
  );
  if (template.region.location !== home.location || differing.length === 0) return { type, status: "absent" };
  const zones = differing.map(([zone, physical]) => `zone ${zone} is ${physical} here and ${theirs?.[zone]} there`);
  const message = `This subscription numbers its zones differently from the cluster's (${zones.join("; ")}), so spreading by zone may not spread as it seems to`;
  return { type, status: "False", reason: "ZoneMappingDiffers", message };
}
