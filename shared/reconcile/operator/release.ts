// Hands adopted machines back. Their controller runs throughout, so a run that is cut off leaves none without an owner.
import { isServed, machineOf } from "../../adoption/identify.ts";
import { isNamedByJoinery, planRelease, type Release } from "../../adoption/release.ts";
import type { Cluster } from "../../api/cluster.ts";
import { refOf } from "../../api/kinds.ts";
import type { NodeClaim } from "../../api/resources/node-claim.ts";
import { nameIn } from "../../api/resource-id.ts";
import { KARPENTER_LEASE, liveRivals, type Rivals } from "../../lifecycle/rivals.ts";
import { isOurs } from "../../model/claims.ts";
import { mayReach } from "../../model/kinds/kinds.ts";
import { mapConcurrent } from "../../util/concurrent.ts";
import type { Pass } from "../pass-state.ts";
import type { Ports } from "../ports.ts";
import { inspect } from "../read/inspect.ts";
import { asWhenRead } from "../read/leases.ts";
import { handOverEach, readParts, retag, unreadable, type AdoptionProblem } from "./handover.ts";

export interface ReleaseSurvey {
  releases: Release[];
  /** Adopted claims that cannot go back yet. They stop no other. */
  refusals: AdoptionProblem[];
  /** Claims whose machines Joinery made, and which it keeps. */
  kept: string[];
}

/** Works out what would be handed back. It changes nothing in the cluster or in Azure. */
export async function surveyRelease(ports: Ports, cluster: Cluster, skipped: string[] = []): Promise<ReleaseSurvey> {
  const pass = await inspect(ports, { ...cluster, mode: "observe" });
  const { facts } = pass;
  const { items: leases } = await pass.kube.list("Lease", { fieldSelector: `metadata.name=${KARPENTER_LEASE}` });
  const rivals = liveRivals(asWhenRead(pass), leases);

  const claims = [...facts.claims.values()].filter(
    (claim) => isServed(claim) && claim.status?.providerID && !skipped.includes(claim.metadata.name),
  );
  const plans = await mapConcurrent(claims, (claim) => planFor(pass, rivals, claim));
  const survey: ReleaseSurvey = { releases: [], refusals: [], kept: [] };
  for (const [index, plan] of plans.entries()) {
    const { name } = claims[index]!.metadata;
    if (plan === "kept") survey.kept.push(name);
    else if (plan && "refusal" in plan) survey.refusals.push({ claim: name, message: plan.refusal });
    else if (plan) survey.releases.push(plan);
  }
  return survey;
}

async function planFor({ ports: { cloud }, facts }: Pass, rivals: Rivals, claim: NodeClaim) {
  const named = machineOf(facts, claim);
  if (!("id" in named)) return isOurs(claim) ? named : undefined;
  if (isNamedByJoinery(facts, named.id)) return "kept";

  const read = await cloud.machine(named.id);
  if (read.state === "unknown") return unreadable(named.id, read.reason);
  if (read.state === "absent")
    return isOurs(claim) ? { refusal: "Its machine is gone. Wait until the claim is too." } : undefined;
  const found = await readParts(
    cloud,
    read.value.partIds?.filter((id) => mayReach(facts.cluster, id)),
  );
  return "refusal" in found ? found : planRelease(facts, rivals, claim, { machine: read.value, ...found });
}

/** Carries out a survey's releases, each on its own, and gives those that failed. */
export async function release(ports: Ports, cluster: Cluster, releases: Release[]): Promise<AdoptionProblem[]> {
  const kube = await ports.kube(cluster);
  return handOverEach(ports, cluster, releases, async ({ patches, taggings, machineId }) => {
    // The claim goes first. One that stayed Joinery's with a machine that was not could never be deleted.
    for (const { object, patch } of patches) await kube.patch(refOf(object), patch);
    for (const tagging of taggings) await retag(ports, cluster, tagging, undefined);
    const message = `Handed ${nameIn(machineId)} back to the controller that made it`;
    return { action: "release", reason: "Released", message };
  });
}
