// The images of AzureNodeClasses, as they were last read.
import type { NodeClaim } from "../../api/resources/node-claim.ts";
import type { NodeClass } from "../../api/resources/node-class.ts";
import { sameId } from "../../api/resource-id.ts";
import { imageIdOf, splitImageId, withImage, type Image } from "../../catalog/image.ts";
import { createdAtMs } from "../../util/time.ts";
import { compareVersions } from "../../util/version.ts";
import { regionKey, type Facts } from "../facts.ts";
import { launchTemplateOf } from "../kinds/kinds.ts";
import type { LaunchTemplate } from "../kinds/machine-kind.ts";
import { keyOf } from "../ledger/ledger.ts";

/** `latest` differs by region, as a version reaches each in turn. */
export const imageRecordKey = ({ region, imageID }: LaunchTemplate): string => keyOf(`${regionKey(region)} ${imageID}`);

export const imageRecordOf = (facts: Facts, nodeClass: NodeClass) =>
  nodeClass.kind === "AzureNodeClass"
    ? facts.ledger.images[imageRecordKey(launchTemplateOf(nodeClass, facts.cluster))]
    : undefined;

export const imageOf = (facts: Facts, nodeClass: NodeClass): Image | undefined =>
  imageRecordOf(facts, nodeClass)?.image;

/** What a machine would be made from now, down to its version if that is known. */
export function launchImageId(facts: Facts, nodeClass: NodeClass): string | undefined {
  if (nodeClass.kind !== "AzureNodeClass") return launchTemplateOf(nodeClass, facts.cluster).imageID;
  return imageIdOf(withImage(nodeClass.spec, imageOf(facts, nodeClass)));
}

/** The version that `latest` has moved to, if the claim's machine is known to have an older one. */
export function newerImageVersion(facts: Facts, claim: NodeClaim, nodeClass: NodeClass): string | undefined {
  const { image, unpublishedAtMs = 0 } = imageRecordOf(facts, nodeClass) ?? {};
  if (!image?.version) return undefined;
  const [has, wants] = [claim.status?.imageID, launchImageId(facts, nodeClass)].map((id) => splitImageId(id ?? ""));
  if (!has || !sameId(has.definition, wants?.definition)) return undefined;
  // A machine that was made from `latest` itself does not say which version it got.
  const isOlder = has.version
    ? compareVersions(has.version, image.version) < 0
    : createdAtMs(claim, facts.nowMs) < unpublishedAtMs;
  return isOlder ? image.version : undefined;
}
